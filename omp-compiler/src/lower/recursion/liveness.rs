//! What a recursive function still needs after each of its calls.

use std::collections::{BTreeSet, HashMap};

use super::Recursion;
use crate::ir::structure::{is_loop, operands, walk};
use crate::ir::{Block, For, Kernel, Label, Memory, Operation, Statement, Value, Variable};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Item {
    Value(Value),
    Variable(Variable),
    Memory(Memory),
}

type Items = BTreeSet<Item>;

fn reads(kernel: &Kernel, statement: &Statement) -> impl Iterator<Item = Item> + use<> {
    let place = match *statement {
        Statement::Let(value) => match *kernel.operation(value) {
            Operation::Get(variable) => Some(Item::Variable(variable)),
            Operation::Load { memory, .. } => Some(Item::Memory(memory)),
            _ => None,
        },
        // It leaves the rest as it was.
        Statement::Store { memory, .. } => Some(Item::Memory(memory)),
        _ => None,
    };
    (operands(kernel, statement).into_iter().map(Item::Value)).chain(place)
}

fn makes(statement: &Statement) -> Option<Item> {
    match *statement {
        Statement::Let(value) => Some(Item::Value(value)),
        Statement::Declare(variable) => Some(Item::Variable(variable)),
        Statement::Reserve(memory) => Some(Item::Memory(memory)),
        _ => None,
    }
}

fn sets(statement: &Statement) -> Option<Item> {
    match *statement {
        Statement::Set(variable, _) => Some(Item::Variable(variable)),
        _ => None,
    }
}

/// What the statement itself reads or writes.
pub fn mentions(kernel: &Kernel, statement: &Statement) -> impl Iterator<Item = Item> + use<> {
    reads(kernel, statement).chain(sets(statement))
}

#[derive(Default)]
pub struct Liveness {
    /// All that the body makes.
    pub made: Items,
    /// Each call in order, with those of them that are live after it.
    pub calls: Vec<(Label, Items)>,
    /// What is live after a `Break` to each label, and after a `Continue`.
    jumps: HashMap<Label, [Items; 2]>,
}

impl Liveness {
    pub fn of(kernel: &Kernel, recursion: &Recursion, body: &Block) -> Self {
        let mut liveness = Self::default();
        walk(body, |statement| {
            liveness.made.extend(makes(statement));
            let call = statement
                .label()
                .filter(|own| recursion.calls.contains_key(own));
            liveness.calls.extend(call.map(|own| (own, Items::new())));
        });
        // A loop's next pass is known only once the loop has been gone through.
        loop {
            let before = liveness.jumps.clone();
            liveness.block(kernel, body, Items::new());
            if liveness.jumps == before {
                liveness.forget_unwritten(body, &mut Items::new());
                return liveness;
            }
        }
    }

    /// An array holds nothing at a call that no store to it can come before.
    fn forget_unwritten(&mut self, block: &[Statement], written: &mut Items) {
        for statement in block {
            let mut stores = Items::new();
            statement.walk(&mut |own| {
                if let Statement::Store { memory, .. } = own {
                    stores.insert(Item::Memory(*memory));
                }
            });
            if is_loop(statement) {
                written.extend(&stores);
            }
            if let Some((_, live)) = self
                .calls
                .iter_mut()
                .find(|own| Some(own.0) == statement.label())
            {
                live.retain(|item| !matches!(item, Item::Memory(_)) || written.contains(item));
            }
            // The stores of a branch that jumps count where it lands.
            if let Statement::If { .. } = statement {
                stores.clear();
            }
            for inner in statement.blocks() {
                let mut own = written.clone();
                self.forget_unwritten(inner, &mut own);
                if !matches!(
                    inner.last(),
                    Some(Statement::Break(_) | Statement::Continue(_))
                ) {
                    stores.extend(own);
                }
            }
            written.extend(stores);
        }
    }

    /// What is live before the block, given what is after it.
    fn block(&mut self, kernel: &Kernel, block: &Block, mut live: Items) -> Items {
        for statement in block.iter().rev() {
            match statement {
                Statement::Break(label) => live = self.jumps[label][0].clone(),
                Statement::Continue(label) => live = self.jumps[label][1].clone(),
                Statement::If {
                    then, otherwise, ..
                } => {
                    let other = self.block(kernel, otherwise, live.clone());
                    live = &self.block(kernel, then, live) | &other;
                }
                Statement::Scope { label, body } => {
                    if let Some((_, after)) = self.calls.iter_mut().find(|own| own.0 == *label) {
                        after.clone_from(&live);
                    }
                    self.jumps.entry(*label).or_default()[0] = live.clone();
                    live = self.block(kernel, body, live);
                }
                Statement::Loop { label, body } | Statement::For(For { label, body, .. }) => {
                    let [after, next] = self.jumps.entry(*label).or_default();
                    after.clone_from(&live);
                    let next = next.clone();
                    let first = self.block(kernel, body, next);
                    live = match statement {
                        Statement::For(_) => &first | &live,
                        _ => first,
                    };
                    self.jumps.entry(*label).or_default()[1] = live.clone();
                }
                _ => {}
            }
            if let Some(item) = makes(statement).or(sets(statement)) {
                live.remove(&item);
            }
            live.extend(reads(kernel, statement).filter(|item| self.made.contains(item)));
        }
        live
    }
}
