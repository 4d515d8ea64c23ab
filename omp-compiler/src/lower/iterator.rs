//! Iterators, and their sources.
//!
//! Most iterators can give their n-th item directly. Those become one counted loop, just as the
//! index loop that they stand for would. The rest push their items at a consumer.

use std::rc::Rc;

use super::effects::Trial;
use super::object::{Object, Record};
use super::resume::Resuming;
use super::sequence::Slice;
use super::{Flow, Lowerer, USIZE};
use crate::ir::{BinaryOp, Block, CompareOp, Constant, For, Scalar, Statement, Value};
use crate::source::data_type::DataType;

#[derive(Clone)]
pub enum Iter {
    Indexed(Indexed),
    Stream(Stream),
    /// An indexed iterator in a `mut` variable, with the places of the first index that is left
    /// and of the end.
    Cursor {
        items: Indexed,
        bounds: Rc<[Object; 2]>,
    },
}

/// `(start..end).map(item)`.
#[derive(Clone)]
pub struct Indexed {
    pub start: Value,
    pub end: Value,
    pub item: Rc<Item>,
    /// Whether making an item may run the user's code, and so have effects.
    pub calls: bool,
    /// Such items that `take` or `zip` has cut off the end. Going backwards makes them first.
    pub dropped: Vec<Indexed>,
}

impl Indexed {
    fn new(
        start: Value,
        end: Value,
        item: impl Fn(&mut Lowerer, Value) -> Flow<Object> + 'static,
    ) -> Self {
        Self {
            start,
            end,
            item: Rc::new(item),
            calls: false,
            dropped: Vec::new(),
        }
    }

    /// What is [`dropped`](Self::dropped) once it ends at `end`.
    pub fn cut_at(&self, end: Value) -> Vec<Self> {
        let tail = (self.calls && end != self.end).then(|| Self {
            start: end,
            dropped: Vec::new(),
            ..self.clone()
        });
        self.dropped.iter().cloned().chain(tail).collect()
    }
}

pub type Item = dyn Fn(&mut Lowerer, Value) -> Flow<Object>;
pub type Sink<'a> = &'a mut dyn FnMut(&mut Lowerer, Object) -> Flow<()>;
/// Writes code that hands each item to the sink: last first, if the flag is set.
pub type Drive = dyn Fn(&mut Lowerer, bool, Sink<'_>) -> Flow<()>;

#[derive(Clone)]
pub struct Stream {
    pub drive: Rc<Drive>,
    pub resuming: Resuming,
}

impl Iter {
    pub fn stream(drive: impl Fn(&mut Lowerer, bool, Sink<'_>) -> Flow<()> + 'static) -> Self {
        Self::resuming(Resuming::Never, drive)
    }

    pub fn resuming(
        resuming: Resuming,
        drive: impl Fn(&mut Lowerer, bool, Sink<'_>) -> Flow<()> + 'static,
    ) -> Self {
        let drive = Rc::new(drive);
        Self::Stream(Stream { drive, resuming })
    }
}

impl Lowerer {
    /// `(0..count).map(item)`.
    pub(super) fn indexed(
        &mut self,
        count: Value,
        item: impl Fn(&mut Self, Value) -> Flow<Object> + 'static,
    ) -> Indexed {
        Indexed::new(self.usize(0), count, item)
    }

    pub(super) fn is_iterator(&self, object: &Object) -> bool {
        object.is_range() || matches!(object, Object::Iterator(_))
    }

    /// `IntoIterator::into_iter`.
    pub(super) fn iterator(&mut self, source: &Object) -> Flow<Iter> {
        let (place, borrow) = self.follow(source)?;
        match &place {
            Object::Iterator(iterator) => Ok(iterator.clone()),
            Object::Record(range) if place.is_range() => self.range_iterator(range),
            Object::Enum(_) if !place.is_own_type() => Ok(Iter::stream(move |this, _, sink| {
                let (is_present, value) = this.success(&place)?;
                this.when(is_present, |this| this.yielded(value, borrow).and_then(|item| sink(this, item)))
            })),
            Object::Slice(_) | Object::Array(_) | Object::Stored(_, DataType::Array(..)) => {
                let slice = self.slice(&place)?;
                Ok(Iter::Indexed(self.slice_items(slice, borrow)))
            }
            _ if let Some(array) = self.strided(&place)? => Ok(Iter::Indexed(self.strided_items(array, borrow))),
            _ if place.is_own_type() => self.own_iterator(&place, borrow),
            _ => self.unsupported(format!("a device can't loop over {}: use a range, a slice or an array, with `std`'s adaptors", place.description())),
        }
    }

    fn yielded(&mut self, place: Object, borrow: Option<bool>) -> Flow<Object> {
        match borrow {
            Some(mutable) => Ok(place.borrowed(mutable)),
            None => {
                let value = self.read(&place)?;
                if self.trial == Some(Trial::Clone) {
                    self.require_plain_clone(&value)?;
                }
                Ok(value)
            }
        }
    }

    pub(super) fn slice_items(&mut self, slice: Rc<Slice>, borrow: Option<bool>) -> Indexed {
        self.indexed(slice.length, move |this, index| {
            this.element(&slice, index)
                .and_then(|place| this.yielded(place, borrow))
        })
    }

    /// `chunks`, `chunks_exact` and `windows`.
    pub(super) fn slice_pieces(
        &mut self,
        slice: Rc<Slice>,
        size: Value,
        method: &str,
    ) -> Flow<Indexed> {
        let (overlaps, exact, mutable) = (
            method == "windows",
            method.contains("exact"),
            method.ends_with("_mut"),
        );
        let nonzero = self.ir.compare_with(CompareOp::Ne, size, 0);
        self.check(
            nonzero,
            if overlaps {
                "window size must be non-zero"
            } else {
                "chunk size must be non-zero"
            },
            &[],
        )?;
        let count = if overlaps {
            let overlap = self.ir.binary_with(BinaryOp::Sub, size, 1);
            self.saturating_sub(slice.length, overlap)
        } else if exact {
            self.ir.binary(BinaryOp::Div, slice.length, size)
        } else {
            self.divide_rounding_up(slice.length, size)
        };
        Ok(self.indexed(count, move |this, index| {
            let start = if overlaps {
                index
            } else {
                this.ir.binary(BinaryOp::Mul, index, size)
            };
            let length = if overlaps || exact {
                size
            } else {
                let left = this.ir.binary(BinaryOp::Sub, slice.length, start);
                this.ir.binary(BinaryOp::Min, size, left)
            };
            Ok(this.subslice(&slice, start, length).borrowed(mutable))
        }))
    }

    pub(super) fn saturating_sub(&mut self, left: Value, right: Value) -> Value {
        if self
            .ir
            .kernel
            .as_constant(right)
            .is_some_and(|known| known.bits() == 0 && known.scalar().is_unsigned())
        {
            return left;
        }
        let larger = self.ir.binary(BinaryOp::Max, left, right);
        self.ir.binary(BinaryOp::Sub, larger, right)
    }

    /// Written so that nothing can wrap, which would hide the result from the analysis.
    pub(super) fn divide_rounding_up(&mut self, count: Value, divisor: Value) -> Value {
        let one = self.usize(1);
        let (rest, first) = (
            self.saturating_sub(count, one),
            self.ir.binary(BinaryOp::Min, count, one),
        );
        let further = self.ir.binary(BinaryOp::Div, rest, divisor);
        self.ir.binary(BinaryOp::Add, further, first)
    }

    fn range_iterator(&mut self, range: &Record) -> Flow<Iter> {
        let (Some(first), last) = (range.field("start"), range.field("end")) else {
            unreachable!("only a range with a start is an iterator")
        };
        let (start, is_place) = (self.scalar(first)?, !matches!(first, Object::Value(_)));
        let scalar = self.ir.scalar_of(start);
        let itself = move |this: &mut Self, index| Ok(Object::Value(this.ir.cast(index, scalar)));
        // An endless range has worked out the next number before it gives one.
        let is_checked = last.is_none() && self.checks_overflow(start);
        let counting = move |this: &mut Self, index| {
            let step = this.ir.cast(index, scalar);
            let number = this.ir.binary(BinaryOp::Add, start, step);
            if is_checked {
                let one = this.ir.number(scalar, 1);
                this.check_overflow(BinaryOp::Add, number, one)?;
            }
            Ok(Object::Value(number))
        };
        let end = last.map(|last| self.scalar(last)).transpose()?;
        let items = match (range.name, end) {
            ("Range", Some(end)) if scalar.bits() <= 64 => {
                let items = Indexed::new(start, end, itself);
                if let Some(last) = last.filter(|_| is_place) {
                    let bounds = Rc::new([first.clone(), last.clone()]);
                    return Ok(Iter::Cursor { items, bounds });
                }
                items
            }
            _ if is_place => {
                return self.unsupported(
                    "a device can only step through a half-open range by hand: write `start..end`",
                );
            }
            ("RangeInclusive", Some(last)) if scalar.bits() < 64 => {
                let [start, last] = [start, last].map(|bound| self.ir.cast(bound, Scalar::I64));
                Indexed::new(start, self.ir.binary_with(BinaryOp::Add, last, 1), itself)
            }
            ("RangeInclusive", Some(last)) => {
                let (gaps, any) = (
                    self.distance(start, last),
                    self.ir.compare(CompareOp::Le, start, last),
                );
                // No loop gets through all 2^64 numbers, so one fewer changes nothing.
                let gaps =
                    self.ir
                        .binary_with(BinaryOp::Min, gaps, Constant::max(USIZE).as_integer() - 1);
                let any = self.ir.cast(any, USIZE);
                let count = self.ir.binary(BinaryOp::Add, gaps, any);
                self.indexed(count, counting)
            }
            _ => {
                let count = end.map_or(self.usize(usize::MAX), |end| self.distance(start, end));
                self.indexed(count, counting)
            }
        };
        Ok(Iter::Indexed(items))
    }

    /// How many numbers are in `start..end`, or as many as a `usize` can count.
    pub(super) fn distance(&mut self, start: Value, end: Value) -> Value {
        let count = self.saturating_sub(end, start);
        let mut count = self.ir.cast(count, self.ir.scalar_of(count).unsigned());
        if self.ir.scalar_of(count).bits() > USIZE.bits() {
            count = self
                .ir
                .binary_with(BinaryOp::Min, count, Constant::max(USIZE).as_integer());
        }
        self.ir.cast(count, USIZE)
    }

    /// The same items, with indices that are `usize`s from 0.
    pub(super) fn counted_from_zero(&mut self, items: &Indexed) -> Indexed {
        let (count, inner) = (self.distance(items.start, items.end), items.clone());
        let counted = self.indexed(count, move |this, position| {
            let step = this.ir.cast(position, this.ir.scalar_of(inner.start));
            let index = this.ir.binary(BinaryOp::Add, inner.start, step);
            (inner.item)(this, index)
        });
        Indexed {
            calls: items.calls,
            dropped: items.dropped.clone(),
            ..counted
        }
    }

    pub(super) fn reversed(&mut self, items: &Indexed) -> Indexed {
        let inner = self.counted_from_zero(items);
        let reversed = self.indexed(inner.end, move |this, position| {
            for tail in &inner.dropped {
                if this.has_effects(tail)? {
                    let is_first = this.ir.compare_with(CompareOp::Eq, position, 0);
                    let tail = Iter::Indexed(tail.clone());
                    this.when(is_first, |this| this.drive(&tail, true, &mut |_, _| Ok(())))?;
                }
            }
            let remaining = this.ir.binary(BinaryOp::Sub, inner.end, position);
            let index = this.ir.binary_with(BinaryOp::Sub, remaining, 1);
            (inner.item)(this, index)
        });
        Indexed {
            calls: items.calls,
            ..reversed
        }
    }

    /// The loop over `items`, with no body yet.
    pub(super) fn counted_loop(&mut self, items: &Indexed) -> For {
        For {
            sharing: self.next_loop_sharing.take(),
            ..self.ir.empty_loop(items.start, items.end)
        }
    }

    pub(super) fn drive(&mut self, iterator: &Iter, backwards: bool, sink: Sink<'_>) -> Flow<()> {
        match iterator {
            Iter::Stream(own) => (own.drive)(self, backwards, sink),
            Iter::Indexed(items) => {
                let items = if backwards {
                    self.reversed(items)
                } else {
                    items.clone()
                };
                let mut range = self.counted_loop(&items);
                self.driven.push([range.index, range.start, range.end]);
                let body = self.loop_body(|this| {
                    if range.sharing.is_some() {
                        this.start_position([range.index, range.start, range.end])?;
                    }
                    (items.item)(this, range.index).and_then(|item| sink(this, item))
                });
                self.driven.pop();
                range.body = body?;
                self.ir.push(Statement::For(range));
                Ok(())
            }
            Iter::Cursor { items, bounds } => {
                let (label, [front, back]) = (self.ir.label(), &**bounds);
                let body = self.loop_body(|this| {
                    let (first, end) = (this.scalar(front)?, this.scalar(back)?);
                    let condition = this.ir.compare(CompareOp::Ge, first, end);
                    this.ir.push(Statement::If {
                        condition,
                        then: vec![Statement::Break(label)],
                        otherwise: Block::new(),
                    });
                    let moved = if backwards {
                        this.ir.binary_with(BinaryOp::Sub, end, 1)
                    } else {
                        this.ir.binary_with(BinaryOp::Add, first, 1)
                    };
                    this.assign(if backwards { back } else { front }, &Object::Value(moved))?;
                    (items.item)(this, if backwards { moved } else { first })
                        .and_then(|item| sink(this, item))
                })?;
                self.ir.push(Statement::Loop { label, body });
                Ok(())
            }
        }
    }

    /// The items that an iterator has left, as moving it out of its variable gives.
    pub(super) fn remainder(&mut self, iterator: &Iter) -> Flow<Iter> {
        Ok(match iterator {
            Iter::Cursor { items, bounds } => Iter::Indexed(Indexed {
                start: self.scalar(&bounds[0])?,
                end: self.scalar(&bounds[1])?,
                ..items.clone()
            }),
            _ => iterator.clone(),
        })
    }
}
