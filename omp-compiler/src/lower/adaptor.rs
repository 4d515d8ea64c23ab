//! Iterator adaptors. Each keeps an iterator indexed if it can.

use std::rc::Rc;

use super::iterator::{Indexed, Iter, Sink};
use super::object::Object;
use super::resume::{NOT_RESUMED, Uses, adapted, per_item};
use super::{Flow, Lowerer};
use crate::ir::{BinaryOp, CompareOp, Statement, UnaryOp, Value, Variable};

const FORWARDS_ONLY: &str =
    "a device can't run this iterator backwards: put `rev` before the adaptors that count";

impl Lowerer {
    /// `None` if `name` is no adaptor.
    pub(super) fn adapt(
        &mut self,
        name: &str,
        source: Iter,
        argument: Option<Object>,
    ) -> Flow<Option<Iter>> {
        Ok(Some(match (name, argument) {
            ("into_iter", None) => source,
            ("copied", None) => mapped(source, false, |this, item| {
                this.deref(&item).and_then(|place| this.read(&place))
            }),
            ("cloned", None) => mapped(source, true, |this, item| {
                this.deref(&item).and_then(|place| this.cloned(&place))
            }),
            ("map", Some(function)) => mapped(source, true, move |this, item| {
                this.call(&function, vec![item])
            }),
            ("rev", None) => match source {
                Iter::Indexed(items) => Iter::Indexed(self.reversed(&items)),
                _ => adapted(
                    source,
                    |_, _| (),
                    |this, (source, ()), backwards, sink| this.drive(source, !backwards, sink),
                ),
            },
            ("enumerate", None) => {
                let endless = self.usize(usize::MAX);
                let positions =
                    Iter::Indexed(self.indexed(endless, |_, position| Ok(Object::Value(position))));
                self.zipped(positions, source)?
            }
            ("zip", Some(other)) => self
                .iterator(&other)
                .and_then(|other| self.zipped(source, other))?,
            ("take", Some(count)) => self.scalar(&count).map(|count| self.taken(source, count))?,
            ("skip", Some(count)) => self
                .scalar(&count)
                .and_then(|count| self.skipped(source, count))?,
            ("step_by", Some(step)) => self
                .scalar(&step)
                .and_then(|step| self.stepped(source, step))?,
            ("chain", Some(other)) => match (source, self.iterator(&other)?) {
                // A region has one shared loop.
                (Iter::Indexed(first), Iter::Indexed(second)) if self.is_in_chain_source() => {
                    Iter::Indexed(self.joined(&first, &second))
                }
                (first, second) => chained(first, second),
            },
            ("omp_product", Some(other)) => {
                let other = self.iterator(&other)?;
                self.product_of(source, other)?
            }
            ("cycle", None) => self.cycled(&source)?,
            ("flatten", None) => flattened(source),
            ("filter", Some(predicate)) => filtered(source, predicate),
            ("take_while" | "omp_take_each_while", Some(predicate)) => {
                taken_while(source, predicate, name == "take_while")
            }
            ("peekable", None) => self.peekable(source),
            ("omp_peeked", None) => {
                let peeked = self.peeked(&source)?;
                Iter::stream(move |this, _, sink| sink(this, peeked.clone()))
            }
            ("omp_tuple_windows" | "omp_tuples", Some(width)) => {
                self.tupled(source, &width, name == "omp_tuple_windows")?
            }
            ("skip_while", Some(predicate)) => skipped_while(source, predicate),
            _ => return Ok(None),
        }))
    }

    fn zipped(&mut self, left: Iter, right: Iter) -> Flow<Iter> {
        // Whether `std` asks the left for an item that has no partner depends on the types and the consumer.
        let may_outlast = match (&left, &right) {
            (_, Iter::Indexed(right)) if self.is_endless(right) => false,
            (Iter::Indexed(left), Iter::Indexed(right)) => {
                (left.start, left.end) != (right.start, right.end)
            }
            _ => true,
        };
        if may_outlast && self.effects_of(&left)?.keeps_state() {
            return self.unsupported("`zip` may take one item too many from its first iterator, which keeps a state: put that one second");
        }
        match (left, right) {
            (Iter::Indexed(left), Iter::Indexed(right)) => {
                let (left, right) = (
                    self.counted_from_zero(&left),
                    self.counted_from_zero(&right),
                );
                let count = if self.is_endless(&left) {
                    right.end
                } else {
                    self.ir.binary(BinaryOp::Min, left.end, right.end)
                };
                let dropped = [left.cut_at(count), right.cut_at(count)].concat();
                let calls = left.calls || right.calls;
                let pairs = self.indexed(count, move |this, index| {
                    Ok(Object::tuple([
                        (left.item)(this, index)?,
                        (right.item)(this, index)?,
                    ]))
                });
                Ok(Iter::Indexed(Indexed {
                    calls,
                    dropped,
                    ..pairs
                }))
            }
            (Iter::Indexed(left), right) => {
                let left = self.counted_from_zero(&left);
                // The right is not asked for an item once the left has ended.
                let right = if self.is_endless(&left) {
                    right
                } else {
                    self.taken(right, left.end)
                };
                Ok(self.zipped_with_stream(right, &left, |item, partner| [partner, item]))
            }
            (left, Iter::Indexed(right)) => {
                Ok(self.zipped_with_stream(left, &right, |item, partner| [item, partner]))
            }
            (left, right) => Ok(adapted(
                left,
                move |this, _| this.resumable(right.clone()),
                |this, (left, right), backwards, sink| {
                    if backwards {
                        return this.unsupported(FORWARDS_ONLY);
                    }
                    this.scope(|this, end| {
                        this.drive(left, false, &mut |this, first| {
                            this.pull(right, end, &mut |this, second| {
                                sink(this, Object::tuple([first.clone(), second]))
                            })
                        })
                    })
                },
            )),
        }
    }

    /// Tuples of `width` neighbours, which may overlap.
    fn tupled(&mut self, source: Iter, width: &Object, overlaps: bool) -> Flow<Iter> {
        let width = self.scalar(width)?;
        let known = self
            .ir
            .kernel
            .as_constant(width)
            .expect("it is a tuple's length");
        let (known, step) = (
            known.bits() as usize,
            if overlaps { self.usize(1) } else { width },
        );
        let overlap = self.ir.binary(BinaryOp::Sub, width, step);
        if let Iter::Indexed(items) = &source
            && !self.effects_of(&source)?.is_noticed()
        {
            let items = self.counted_from_zero(items);
            let count = self.saturating_sub(items.end, overlap);
            let (count, calls) = (self.ir.binary(BinaryOp::Div, count, step), items.calls);
            let tuples = self.indexed(count, move |this, position| {
                let first = this.ir.binary(BinaryOp::Mul, position, step);
                let each = (0..known).map(|at| {
                    let index = this.ir.binary_with(BinaryOp::Add, first, at as u64);
                    (items.item)(this, index)
                });
                Ok(Object::tuple(each.collect::<Flow<Vec<_>>>()?))
            });
            return Ok(Iter::Indexed(Indexed { calls, ..tuples }));
        }
        Ok(Iter::stream(move |this, backwards, sink| {
            let slots = Vec::from_iter((0..known).map(|_| this.late_variable()));
            let shifting = counting(
                source.clone(),
                None,
                move |this, position, item, _, sink| {
                    let is_first = this.ir.compare_with(CompareOp::Eq, position, 0);
                    this.when(is_first, |this| {
                        slots.iter().try_for_each(|slot| this.assign(slot, &item))
                    })?;
                    let mut all = slots[1..]
                        .iter()
                        .map(|slot| this.read(slot))
                        .collect::<Flow<Vec<_>>>()?;
                    all.push(item);
                    (slots.iter().zip(&all))
                        .try_for_each(|(slot, item)| this.assign(slot, item))?;
                    let count = this.ir.binary_with(BinaryOp::Add, position, 1);
                    let is_full = if overlaps {
                        this.ir.compare(CompareOp::Ge, count, width)
                    } else {
                        let spare = this.ir.binary(BinaryOp::Rem, count, width);
                        this.ir.compare_with(CompareOp::Eq, spare, 0)
                    };
                    this.when(is_full, |this| sink(this, Object::tuple(all)))
                },
            );
            this.drive(&shifting, backwards, sink)
        }))
    }

    /// Each outer item with each inner one. A region's own loop needs them numbered, and any other is
    /// quicker as two loops.
    fn product_of(&mut self, outer: Iter, inner: Iter) -> Flow<Iter> {
        if self.effects_of(&inner)?.keeps_state() || matches!(inner, Iter::Cursor { .. }) {
            return self.unsupported(
                "a device can't repeat an iterator that keeps a state: write two loops",
            );
        }
        if let (Iter::Indexed(outer), Iter::Indexed(inner), 0) = (&outer, &inner, self.loop_depth)
            && !self.has_effects(outer)?
        {
            let [outer, inner] = [outer, inner].map(|own| self.counted_from_zero(own));
            let (count, calls) = (
                self.ir.binary(BinaryOp::Mul, outer.end, inner.end),
                inner.calls,
            );
            let pairs = self.indexed(count, move |this, position| {
                let [row, column] = [BinaryOp::Div, BinaryOp::Rem]
                    .map(|op| this.ir.binary(op, position, inner.end));
                Ok(Object::tuple([
                    (outer.item)(this, row)?,
                    (inner.item)(this, column)?,
                ]))
            });
            return Ok(Iter::Indexed(Indexed { calls, ..pairs }));
        }
        Ok(Iter::stream(move |this, backwards, sink| {
            this.drive(&outer, backwards, &mut |this, first| {
                this.drive(&inner, backwards, &mut |this, second| {
                    sink(this, Object::tuple([first.clone(), second]))
                })
            })
        }))
    }

    /// `first.chain(second)`, as one loop.
    fn joined(&mut self, first: &Indexed, second: &Indexed) -> Indexed {
        let [first, second] = [first, second].map(|own| self.counted_from_zero(own));
        let room = self.ir.unary(UnaryOp::Not, first.end);
        let more = self.ir.binary(BinaryOp::Min, second.end, room);
        let (count, calls) = (
            self.ir.binary(BinaryOp::Add, first.end, more),
            first.calls || second.calls,
        );
        let both = self.indexed(count, move |this, position| {
            let is_first = this.ir.compare(CompareOp::Lt, position, first.end);
            let later = |this: &mut Self| {
                let position = this.ir.binary(BinaryOp::Sub, position, first.end);
                (second.item)(this, position)
            };
            this.branch(is_first, |this| (first.item)(this, position), later)
        });
        Indexed { calls, ..both }
    }

    fn is_endless(&mut self, items: &Indexed) -> bool {
        items.start == self.usize(0) && items.end == self.usize(usize::MAX)
    }

    fn zipped_with_stream(
        &mut self,
        stream: Iter,
        partners: &Indexed,
        pair: fn(Object, Object) -> [Object; 2],
    ) -> Iter {
        let partners = self.counted_from_zero(partners);
        let may_end = !self.is_endless(&partners);
        counting(stream, None, move |this, position, item, stop, sink| {
            if may_end {
                let exhausted = this.ir.compare(CompareOp::Ge, position, partners.end);
                this.when(exhausted, |this| this.jump(stop))?;
            }
            let partner = (partners.item)(this, position)?;
            sink(this, Object::tuple(pair(item, partner)))
        })
    }

    fn taken(&mut self, source: Iter, count: Value) -> Iter {
        if let Iter::Indexed(items) = &source {
            let items = self.counted_from_zero(items);
            let end = self.ir.binary(BinaryOp::Min, items.end, count);
            let dropped = items.cut_at(end);
            return Iter::Indexed(Indexed {
                end,
                dropped,
                ..items
            });
        }
        // It stops as soon as it has enough, without asking the source for one more.
        counting(
            source,
            Some(count),
            move |this, position, item, stop, sink| {
                sink(this, item)?;
                let taken = this.ir.binary_with(BinaryOp::Add, position, 1);
                let enough = this.ir.compare(CompareOp::Ge, taken, count);
                this.when(enough, |this| this.jump(stop))
            },
        )
    }

    fn skipped(&mut self, source: Iter, count: Value) -> Flow<Iter> {
        let is_wanted =
            move |this: &mut Self, position| this.ir.compare(CompareOp::Ge, position, count);
        let Iter::Indexed(items) = &source else {
            return Ok(passing_over(source, is_wanted));
        };
        let all = self.counted_from_zero(items);
        let rest = Iter::Indexed(Indexed {
            start: count,
            ..all.clone()
        });
        if !self.has_effects(&all)? {
            return Ok(rest);
        }
        // From the back, the items that are skipped are never reached.
        let forwards = passing_over(Iter::Indexed(all), is_wanted);
        Ok(Iter::stream(move |this, backwards, sink| {
            this.drive(if backwards { &rest } else { &forwards }, backwards, sink)
        }))
    }

    fn stepped(&mut self, source: Iter, step: Value) -> Flow<Iter> {
        let nonzero = self.ir.compare_with(CompareOp::Ne, step, 0);
        self.check(nonzero, "assertion failed: step != 0", &[])?;
        let is_wanted = move |this: &mut Self, position| {
            let phase = this.ir.binary(BinaryOp::Rem, position, step);
            this.ir.compare_with(CompareOp::Eq, phase, 0)
        };
        let Iter::Indexed(items) = &source else {
            return Ok(passing_over(source, is_wanted));
        };
        let items = self.counted_from_zero(items);
        if self.has_effects(&items)? {
            return Ok(passing_over(Iter::Indexed(items), is_wanted));
        }
        let count = self.divide_rounding_up(items.end, step);
        Ok(Iter::Indexed(self.indexed(count, move |this, position| {
            let index = this.ir.binary(BinaryOp::Mul, position, step);
            (items.item)(this, index)
        })))
    }

    fn cycled(&mut self, source: &Iter) -> Flow<Iter> {
        self.require_plain_items(source)?;
        let items = match source {
            Iter::Indexed(items) if !self.effects_of(source)?.keeps_state() => {
                self.counted_from_zero(items)
            }
            _ => return self.unsupported(
                "a device can't repeat an iterator that filters or keeps a state: put `cycle` first",
            ),
        };
        let any = self.ir.binary_with(BinaryOp::Min, items.end, 1);
        let count = self.ir.binary_with(BinaryOp::Mul, any, u64::MAX);
        // A driver may divide before it knows that the loop runs.
        let period = self.ir.binary_with(BinaryOp::Max, items.end, 1);
        let calls = items.calls;
        let repeated = self.indexed(count, move |this, position| {
            let index = this.ir.binary(BinaryOp::Rem, position, period);
            (items.item)(this, index)
        });
        Ok(Iter::Indexed(Indexed { calls, ..repeated }))
    }

    fn satisfies(&mut self, predicate: &Object, item: &Object) -> Flow<Value> {
        let verdict = self.call(predicate, vec![item.clone().borrowed(false)])?;
        self.scalar(&verdict)
    }

    pub(super) fn increment(&mut self, counter: Variable) -> Value {
        let before = self.ir.get(counter);
        let after = self.ir.binary_with(BinaryOp::Add, before, 1);
        self.ir.set(counter, after);
        before
    }
}

/// With `calls`, `change` may run the user's code.
fn mapped(
    source: Iter,
    calls: bool,
    change: impl Fn(&mut Lowerer, Object) -> Flow<Object> + 'static,
) -> Iter {
    let Iter::Indexed(items) = source else {
        return per_item(source, move |this, item, sink| {
            change(this, item).and_then(|item| sink(this, item))
        });
    };
    let item = Rc::clone(&items.item);
    Iter::Indexed(Indexed {
        item: Rc::new(move |this, index| item(this, index).and_then(|item| change(this, item))),
        calls: calls || items.calls,
        ..items
    })
}

/// A stream that makes every item, and gives those whose position is wanted. An indexed source
/// counts from 0, and needs no counter, which would keep a parallel loop in order.
fn passing_over(
    source: Iter,
    is_wanted: impl Fn(&mut Lowerer, Value) -> Value + Copy + 'static,
) -> Iter {
    let Iter::Indexed(items) = source else {
        return counting(source, None, move |this, position, item, _, sink| {
            let wanted = is_wanted(this, position);
            this.when(wanted, |this| sink(this, item))
        });
    };
    let item = Rc::clone(&items.item);
    let marked = Iter::Indexed(Indexed {
        item: Rc::new(move |this, position| {
            let wanted = Object::Value(is_wanted(this, position));
            Ok(Object::tuple([wanted, item(this, position)?]))
        }),
        ..items
    });
    per_item(marked, |this, pair, sink| {
        let (wanted, item) = (this.field(&pair, "0")?, this.field(&pair, "1")?);
        let wanted = this.scalar(&wanted)?;
        this.when(wanted, |this| sink(this, item))
    })
}

/// A stream that gives `step` each item with its position, and the jump that ends the stream. It
/// asks for no item from position `limit` on.
fn counting(
    source: Iter,
    limit: Option<Value>,
    step: impl Fn(&mut Lowerer, Value, Object, Statement, Sink<'_>) -> Flow<()> + 'static,
) -> Iter {
    let start = |this: &mut Lowerer, is_resumed| {
        let zero = this.usize(0);
        (this.ir.variable(zero), is_resumed)
    };
    adapted(
        source,
        start,
        move |this, (source, &(counter, is_resumed)), backwards, sink| {
            if backwards {
                return this.unsupported(FORWARDS_ONLY);
            }
            let first = if is_resumed {
                this.ir.get(counter)
            } else {
                this.usize(0)
            };
            let any = match limit {
                Some(limit) => this.ir.compare(CompareOp::Lt, first, limit),
                None => this.ir.boolean(true),
            };
            this.when(any, |this| {
                this.scope(|this, exit| {
                    this.drive(source, false, &mut |this, item| {
                        let position = this.increment(counter);
                        this.scope(|this, _| {
                            step(this, position, item, Statement::Break(exit), sink)
                        })
                    })
                })
            })
        },
    )
}

fn chained(first: Iter, second: Iter) -> Iter {
    let start = move |this: &mut Lowerer, is_resumed| match is_resumed {
        true => this.resumable(second.clone()),
        false => second.clone(),
    };
    adapted(first, start, |this, (first, second), backwards, sink| {
        let order = if backwards {
            [second, first]
        } else {
            [first, second]
        };
        (order.into_iter()).try_for_each(|part| this.drive(part, backwards, sink))
    })
}

fn flattened(source: Iter) -> Iter {
    let start = |this: &mut Lowerer, _| Uses::new(this);
    adapted(source, start, |this, (source, uses), backwards, sink| {
        let is_again = uses.is_again(this);
        this.drive(source, backwards, &mut |this, item| {
            // Only an `Option` or a `Result` has nothing left after its first item.
            let (place, _) = this.follow(&item)?;
            if is_again && (place.is_own_type() || !matches!(place, Object::Enum(_))) {
                return this.unsupported(NOT_RESUMED);
            }
            this.iterator(&item)
                .and_then(|inner| this.drive(&inner, backwards, sink))
        })
    })
}

fn filtered(source: Iter, predicate: Object) -> Iter {
    per_item(source, move |this, item, sink| {
        let wanted = this.satisfies(&predicate, &item)?;
        this.when(wanted, |this| sink(this, item))
    })
}

/// Unless it `stays_ended`, its next use goes on after the item that has ended this one.
fn taken_while(source: Iter, predicate: Object, stays_ended: bool) -> Iter {
    let start = move |this: &mut Lowerer, is_resumed| {
        let at_first = this.ir.boolean(true);
        (is_resumed && stays_ended).then(|| this.ir.variable(at_first))
    };
    adapted(source, start, move |this, (source, is_open), _, sink| {
        let any = match is_open {
            Some(is_open) => this.ir.get(*is_open),
            None => this.ir.boolean(true),
        };
        this.when(any, |this| {
            this.scope(|this, end| {
                this.drive(source, false, &mut |this, item| {
                    let wanted = this.satisfies(&predicate, &item)?;
                    is_open.inspect(|is_open| this.ir.set(*is_open, wanted));
                    let unwanted = this.ir.unary(UnaryOp::Not, wanted);
                    this.when(unwanted, |this| this.jump(Statement::Break(end)))?;
                    sink(this, item)
                })
            })
        })
    })
}

fn skipped_while(source: Iter, predicate: Object) -> Iter {
    let start = |this: &mut Lowerer, _| {
        let at_first = this.ir.boolean(true);
        this.ir.variable(at_first)
    };
    adapted(source, start, move |this, (source, &skipping), _, sink| {
        this.drive(source, false, &mut |this, item| {
            let was_skipping = this.ir.get(skipping);
            let skips = this.and_then(was_skipping, |this| this.satisfies(&predicate, &item))?;
            this.ir.set(skipping, skips);
            let wanted = this.ir.unary(UnaryOp::Not, skips);
            this.when(wanted, |this| sink(this, item))
        })
    })
}
