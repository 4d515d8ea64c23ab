//! What making an iterator's items does besides giving them, found by lowering them once on trial.

use std::rc::Rc;

use super::iterator::{Indexed, Iter};
use super::{Flow, Lowerer};
use crate::ir::{Block, Handle, Operation, Statement, Variable};

#[derive(Default)]
pub struct Effects {
    /// The variables from before the iterator ran that it sets.
    variables: Vec<Variable>,
    /// Whether it writes such memory.
    stores: bool,
    may_panic: bool,
    /// Whether it prints or uses an atomic.
    is_counted: bool,
}

impl Effects {
    /// Whether making an item twice could be told from making it once.
    pub fn is_noticed(&self) -> bool {
        self.is_counted || self.keeps_state()
    }

    /// Whether making one item may change the next.
    pub fn keeps_state(&self) -> bool {
        self.stores || !self.variables.is_empty()
    }
}

/// Why an iterator is being lowered to code that is then thrown away.
#[derive(Clone, Copy, PartialEq)]
pub enum Trial {
    Effects,
    Clone,
}

impl Lowerer {
    fn try_out(&mut self, iterator: &Iter, purpose: Trial) -> Flow<Block> {
        let (sharing, outer) = (self.next_loop_sharing.take(), self.trial.replace(purpose));
        let code = self.block(|this| this.drive(iterator, false, &mut |_, _| Ok(())));
        (self.next_loop_sharing, self.trial) = (sharing, outer);
        Ok(code?.0)
    }

    /// A clone of an iterator clones the elements that it owns.
    pub(super) fn require_plain_items(&mut self, iterator: &Iter) -> Flow<()> {
        self.try_out(iterator, Trial::Clone).map(drop)
    }

    pub(super) fn effects_of(&mut self, iterator: &Iter) -> Flow<Effects> {
        let mut effects = Effects::default();
        if matches!(iterator, Iter::Indexed(items) if !items.calls) {
            return Ok(effects);
        }
        let (variables, memories) = (
            self.ir.kernel.variables.len(),
            self.ir.kernel.memories.len(),
        );
        let trial = self.try_out(iterator, Trial::Effects)?;
        let mut note = |statement: &Statement| match statement {
            Statement::Set(variable, _) if variable.index() < variables => {
                effects.variables.push(*variable);
            }
            Statement::Store { memory, .. } => effects.stores |= memory.index() < memories,
            Statement::Check { .. } => effects.may_panic = true,
            Statement::Print { .. } => effects.is_counted = true,
            Statement::Let(value) => {
                effects.is_counted |=
                    matches!(self.ir.kernel.operation(*value), Operation::Atomic { .. });
            }
            _ => {}
        };
        (trial.iter()).for_each(|statement| statement.walk(&mut note));
        effects.variables.sort_by_key(|variable| variable.index());
        effects.variables.dedup();
        Ok(effects)
    }

    /// Whether items that are passed over must still be made.
    pub(super) fn has_effects(&mut self, items: &Indexed) -> Flow<bool> {
        let effects = self.effects_of(&Iter::Indexed(items.clone()))?;
        Ok(effects.may_panic || effects.is_noticed())
    }

    /// `iterator.clone()`. What can be cloned holds no `&mut`, so all that it sets is its own. The
    /// clone keeps copies, and exchanges them with the originals while it makes an item.
    pub(super) fn forked(&mut self, iterator: Iter) -> Flow<Iter> {
        self.require_plain_items(&iterator)?;
        let effects = self.effects_of(&iterator)?;
        if effects.stores {
            return self.unsupported(
                "a device can't `clone` an iterator whose state holds an array: make the iterator twice",
            );
        }
        if effects.variables.is_empty() {
            return Ok(iterator);
        }
        let with_copy = |original: Variable| {
            let value = self.ir.get(original);
            (original, self.ir.variable(value))
        };
        let pairs = Vec::from_iter(effects.variables.into_iter().map(with_copy));
        let exchange = move |this: &mut Self| {
            for (original, copy) in pairs.iter().copied() {
                let (old, own) = (this.ir.get(original), this.ir.get(copy));
                this.ir.set(original, own);
                this.ir.set(copy, old);
            }
        };
        let Iter::Indexed(items) = iterator else {
            return Ok(Iter::stream(move |this, backwards, sink| {
                exchange(this);
                this.drive(&iterator, backwards, &mut |this, item| {
                    exchange(this);
                    sink(this, item).map(|()| exchange(this))
                })?;
                exchange(this);
                Ok(())
            }));
        };
        let item = Rc::clone(&items.item);
        Ok(Iter::Indexed(Indexed {
            item: Rc::new(move |this, index| {
                exchange(this);
                item(this, index).inspect(|_| exchange(this))
            }),
            ..items
        }))
    }
}
