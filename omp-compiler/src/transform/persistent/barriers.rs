//! Puts a barrier wherever threads could otherwise touch a buffer out of the serial order.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use crate::ir::structure::touched;
use crate::ir::{Block, For, Kernel, Label, Memory, Statement};

/// How a buffer has been used since the last barrier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Read,
    Written,
    /// Outside the phases, only the first thread stores.
    WrittenByFirst,
}

type Uses = BTreeSet<(Memory, Use)>;

struct Placer<'a> {
    kernel: &'a Kernel,
    /// For a phase, whether its threads meet at its end anyway.
    meets: &'a dyn Fn(&For) -> Option<bool>,
    /// What the `Break`s and the `Continue`s to each label bring along.
    jumps: BTreeMap<(Label, bool), Uses>,
}

pub fn place(kernel: &Kernel, block: &[Statement], meets: &dyn Fn(&For) -> Option<bool>) -> Block {
    let jumps = BTreeMap::new();
    Placer {
        kernel,
        meets,
        jumps,
    }
    .block(block, &mut Uses::new())
}

impl Placer<'_> {
    fn block(&mut self, block: &[Statement], pending: &mut Uses) -> Block {
        let mut placed = Block::new();
        for statement in block {
            let meets = match statement {
                Statement::For(range) => (self.meets)(range),
                _ => None,
            };
            if meets.is_none() && statement.blocks().next().is_some() {
                placed.push(self.compound(statement, pending));
                continue;
            }
            if let Statement::Break(label) | Statement::Continue(label) = *statement {
                let key = (label, matches!(statement, Statement::Continue(_)));
                self.jumps.entry(key).or_default().append(pending);
            }
            let [loaded, stored] = touched(self.kernel, slice::from_ref(statement));
            let writing = meets.map_or(Use::WrittenByFirst, |_| Use::Written);
            let loaded = loaded.into_iter().map(|memory| (memory, Use::Read));
            let uses = Uses::from_iter(loaded.chain(stored.into_iter().map(|own| (own, writing))));
            let clashes = |new: &(Memory, Use)| {
                (pending.iter())
                    .any(|old| old.0 == new.0 && (old.1 != new.1 || new.1 == Use::Written))
            };
            if uses.iter().any(clashes) {
                placed.push(Statement::Barrier);
                pending.clear();
            }
            match meets {
                Some(true) => pending.clear(),
                _ => pending.extend(uses),
            }
            placed.push(statement.clone());
        }
        placed
    }

    fn compound(&mut self, statement: &Statement, pending: &mut Uses) -> Statement {
        let (mut placed, mut entry) = (statement.without_blocks(), std::mem::take(pending));
        for (new, old) in placed.blocks_mut().zip(statement.blocks()) {
            loop {
                let mut end = entry.clone();
                *new = self.block(old, &mut end);
                let (Statement::For(For { label, .. }) | Statement::Loop { label, .. }) =
                    *statement
                else {
                    pending.append(&mut end);
                    break;
                };
                end.extend(self.jumps.remove(&(label, true)).into_iter().flatten());
                if end.is_subset(&entry) {
                    pending.append(&mut entry);
                    break;
                }
                entry.append(&mut end);
            }
        }
        let breaks = statement
            .label()
            .and_then(|label| self.jumps.remove(&(label, false)));
        pending.extend(breaks.into_iter().flatten());
        placed
    }
}
