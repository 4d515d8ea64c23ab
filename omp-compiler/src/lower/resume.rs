//! Iterators that go on from where their last use stopped, and so keep their state in variables.

use std::cell::Cell;
use std::rc::Rc;

use super::iterator::{Iter, Sink, Stream};
use super::object::Object;
use super::{Flow, Lowerer};
use crate::ir::{CompareOp, Label, Scalar, Statement, Variable};

pub const NOT_RESUMED: &str = "a device can't resume an iterator that flattens or has windows: go through it in one `for` loop";

#[derive(Clone)]
pub enum Resuming {
    Never,
    /// Makes the variables, and gives the stream that uses them.
    With(Rc<dyn Fn(&mut Lowerer) -> Iter>),
    Already,
    /// The same, with what `peek` has taken from its source.
    Peekable(Rc<Ahead>),
}

pub struct Ahead {
    source: Iter,
    /// A [`Peeked`].
    state: Variable,
    item: Object,
}

#[derive(Clone, Copy)]
enum Peeked {
    Nothing,
    Item,
    End,
}

/// Tells whether the code in hand may run after an earlier use of a stream.
pub struct Uses {
    is_used: Cell<bool>,
    loop_depth: usize,
}

impl Uses {
    pub fn new(lowerer: &Lowerer) -> Self {
        Self {
            is_used: Cell::new(false),
            loop_depth: lowerer.loop_depth,
        }
    }

    pub fn is_again(&self, lowerer: &Lowerer) -> bool {
        let was_used = self.is_used.get();
        self.is_used.set(was_used || lowerer.trial.is_none());
        was_used || lowerer.loop_depth > self.loop_depth
    }
}

/// An adaptor. `start` makes its state, and learns whether that must last from one use to the next.
pub fn adapted<State: 'static>(
    source: Iter,
    start: impl Fn(&mut Lowerer, bool) -> State + 'static,
    drive: impl Fn(&mut Lowerer, (&Iter, &State), bool, Sink<'_>) -> Flow<()> + 'static,
) -> Iter {
    let parts = Rc::new((source, start, drive));
    let own = Rc::clone(&parts);
    let resume = move |this: &mut Lowerer| {
        let (source, state) = (this.resumable(own.0.clone()), own.1(this, true));
        let own = Rc::clone(&own);
        Iter::resuming(Resuming::Already, move |this, backwards, sink| {
            own.2(this, (&source, &state), backwards, sink)
        })
    };
    Iter::resuming(
        Resuming::With(Rc::new(resume)),
        move |this, backwards, sink| {
            let state = parts.1(this, false);
            parts.2(this, (&parts.0, &state), backwards, sink)
        },
    )
}

/// An adaptor with no state.
pub fn per_item(
    source: Iter,
    step: impl Fn(&mut Lowerer, Object, Sink<'_>) -> Flow<()> + 'static,
) -> Iter {
    adapted(
        source,
        |_, _| (),
        move |this, (source, ()), backwards, sink| {
            this.drive(source, backwards, &mut |this, item| step(this, item, sink))
        },
    )
}

impl Lowerer {
    /// What `let mut` makes of an iterator.
    pub(super) fn resumable(&mut self, iterator: Iter) -> Iter {
        match iterator {
            Iter::Indexed(items) => {
                let bounds =
                    [items.start, items.end].map(|bound| Object::Variable(self.ir.variable(bound)));
                let bounds = Rc::new(bounds);
                Iter::Cursor { items, bounds }
            }
            Iter::Stream(Stream {
                resuming: Resuming::With(resume),
                ..
            }) => resume(self),
            Iter::Stream(Stream {
                resuming: Resuming::Never,
                drive,
            }) => {
                let uses = Uses::new(self);
                Iter::resuming(Resuming::Already, move |this, backwards, sink| {
                    match uses.is_again(this) {
                        true => this.unsupported(NOT_RESUMED),
                        false => drive(this, backwards, sink),
                    }
                })
            }
            resumable => resumable,
        }
    }

    /// Hands the next item of a resumable iterator to `sink`, or else breaks out of `end`.
    pub(super) fn pull(&mut self, source: &Iter, end: Label, sink: Sink<'_>) -> Flow<()> {
        self.scope(|this, pulled| {
            this.drive(source, false, &mut |this, item| {
                sink(this, item)?;
                this.jump(Statement::Break(pulled))
            })?;
            this.jump(Statement::Break(end))
        })
    }

    pub(super) fn peekable(&mut self, source: Iter) -> Iter {
        let nothing = self.ir.number(Scalar::U32, Peeked::Nothing as u64);
        let ahead = self.tying(|this| {
            Rc::new(Ahead {
                source: this.resumable(source),
                state: this.ir.variable(nothing),
                item: this.late_variable(),
            })
        });
        Iter::resuming(
            Resuming::Peekable(Rc::clone(&ahead)),
            move |this, backwards, sink| {
                if backwards {
                    return this.unsupported(
                        "a device can't run this iterator backwards: put `rev` before `peekable`",
                    );
                }
                let label = this.ir.label();
                let body = this.loop_body(|this| {
                    let has_item = this.look_ahead(&ahead)?;
                    this.set_peeked(&ahead, Peeked::Nothing);
                    let has_ended = this.ir.unary(crate::ir::UnaryOp::Not, has_item);
                    this.when(has_ended, |this| this.jump(Statement::Break(label)))?;
                    this.read(&ahead.item).and_then(|item| sink(this, item))
                })?;
                this.ir.push(Statement::Loop { label, body });
                Ok(())
            },
        )
    }

    fn set_peeked(&mut self, ahead: &Ahead, peeked: Peeked) {
        let peeked = self.ir.number(Scalar::U32, peeked as u64);
        self.ir.set(ahead.state, peeked);
    }

    /// Gives whether there is an item.
    fn look_ahead(&mut self, ahead: &Ahead) -> Flow<crate::ir::Value> {
        let is = |this: &mut Self, wanted: Peeked| {
            let state = this.ir.get(ahead.state);
            this.ir.compare_with(CompareOp::Eq, state, wanted as u64)
        };
        let is_empty = is(self, Peeked::Nothing);
        self.when(is_empty, |this| {
            this.set_peeked(ahead, Peeked::End);
            this.scope(|this, end| {
                this.pull(&ahead.source, end, &mut |this, item| {
                    this.set_peeked(ahead, Peeked::Item);
                    this.assign(&ahead.item, &item)
                })
            })
        })?;
        Ok(is(self, Peeked::Item))
    }

    /// Whether a `Peekable` has an item, and a reference to that.
    pub(super) fn peeked(&mut self, iterator: &Iter) -> Flow<Object> {
        let Iter::Stream(Stream {
            resuming: Resuming::Peekable(ahead),
            ..
        }) = iterator
        else {
            return self.unsupported(
                "a device can't `peek` at a clone of an iterator: clone it before `peekable`",
            );
        };
        let has_item = Object::Value(self.look_ahead(ahead)?);
        Ok(Object::tuple([has_item, ahead.item.clone().borrowed(true)]))
    }
}
