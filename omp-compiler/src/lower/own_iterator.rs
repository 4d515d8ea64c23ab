//! The user's own impls of `Iterator` and `IntoIterator`.

use std::rc::Rc;

use super::iterator::{Iter, Sink};
use super::object::Object;
use super::resume::Resuming;
use super::{Flow, Lowerer};
use crate::ir::{Statement, UnaryOp};
use crate::source::data_type::Iteration;

impl Lowerer {
    pub(super) fn is_own_iterator(&self, place: &Object) -> bool {
        (place.impls()).is_some_and(|(_, impls)| impls.iteration.next.is_some())
    }

    /// `borrow` is how the value is borrowed, if it is.
    pub(super) fn own_iterator(&mut self, place: &Object, borrow: Option<bool>) -> Flow<Iter> {
        let (name, impls) = place.impls().expect("its type is the user's");
        let iteration = impls.iteration;
        let [by_value, shared, mutable] = iteration.into_iter;
        if let Some(methods) = borrow.map_or(by_value, |own| if own { mutable } else { shared }) {
            let value = match borrow {
                Some(mutable) => place.clone().borrowed(mutable),
                None => self.read(place)?,
            };
            let items = self.call_declared(methods, "into_iter", vec![value])?;
            return self.iterator(&items);
        }
        if iteration.next.is_none() || borrow == Some(false) {
            return self.unsupported(format!(
                "a device can't loop over a `{name}`: put `#[declare_target]` on its impl of `Iterator` or `IntoIterator`"
            ));
        }
        let over = move |state: Object| {
            Iter::resuming(Resuming::Already, move |this, backwards, sink| {
                this.drive_own((name, iteration), &state, backwards, sink)
            })
        };
        if borrow.is_some() {
            return Ok(over(place.clone()));
        }
        // Each use starts from a copy, as those of `std`'s iterators do.
        let value = self.read(place)?;
        let start = Rc::new(move |this: &mut Self| match this.mutable(value.clone()) {
            Ok(state) => over(state),
            Err(stop) => Iter::stream(move |_, _, _| Err(stop.clone())),
        });
        Ok(Iter::resuming(
            Resuming::With(start.clone()),
            move |this, backwards, sink| {
                let items = start(this);
                this.drive(&items, backwards, sink)
            },
        ))
    }

    fn drive_own(
        &mut self,
        (name, iteration): (&str, Iteration),
        state: &Object,
        backwards: bool,
        sink: Sink<'_>,
    ) -> Flow<()> {
        if self.next_loop_sharing.is_some() {
            return self.unsupported(format!(
                "threads can't share the items of a `{name}`, which come one after another: collect them first"
            ));
        }
        let (methods, method) = match backwards {
            true => (iteration.next_back, "next_back"),
            false => (iteration.next, "next"),
        };
        let Some(methods) = methods else {
            return self.unsupported(format!(
                "a device can't run a `{name}` backwards: put `#[declare_target]` on its impl of `DoubleEndedIterator`"
            ));
        };
        let label = self.ir.label();
        let body = self.loop_body(|this| {
            let next = this.call_declared(methods, method, vec![state.clone().borrowed(true)])?;
            let (has_item, item) = this.success(&next)?;
            let has_ended = this.ir.unary(UnaryOp::Not, has_item);
            this.when(has_ended, |this| this.jump(Statement::Break(label)))?;
            sink(this, item)
        })?;
        self.ir.push(Statement::Loop { label, body });
        Ok(())
    }
}
