//! Rewrites a region that has dependences, or may have, into one that threads may share.

mod claims;
mod delays;
mod one_row;
pub(super) mod ranges;
pub(crate) mod respell;
pub(super) mod updates;

use std::collections::{HashMap, HashSet};

use super::parameters::guards::Guard;
use crate::Region;
use crate::ir::structure::walk;
use crate::ir::walk::walk_mut;
use crate::ir::{Builder, Constant, Definition, Kernel, Operation, Scalar, Statement, Value};

/// The buffers and the parameters that it adds follow the region's.
pub(crate) fn apply(region: &Region, guard: &Guard) -> Region {
    match guard {
        Guard::Atomics(loads) => updates::guard(region.clone(), loads),
        Guard::Marks(marks) => {
            let mut region = region.clone();
            walk_mut(&mut region.kernel.body, &mut |statement| {
                if let Statement::For(range) = statement
                    && let Some(sharing) = &mut range.sharing
                {
                    let own = marks.iter().filter(|own| own.0 == range.label);
                    sharing.independent.extend(own.map(|own| own.1));
                }
            });
            region
        }
        Guard::Claims(claims) => claims::insert(region.clone(), claims),
        Guard::Ranges(ranges) => ranges::insert(region.clone(), ranges),
        Guard::OneRow(row) => one_row::wrap(region.clone(), row),
        Guard::Searches => respell::searches(region.clone()),
        Guard::Delays(delays) => delays::forward(region.clone(), delays),
    }
}

/// Computes values of a block again, outside it.
struct Recomputer {
    inside: HashSet<Value>,
    copies: HashMap<Value, Value>,
}

impl Recomputer {
    fn new(block: &[Statement], copies: impl IntoIterator<Item = (Value, Value)>) -> Self {
        let mut inside = HashSet::new();
        walk(block, |statement| {
            if let Statement::Let(value) = statement {
                inside.insert(*value);
            }
        });
        let copies = copies.into_iter().collect();
        Self { inside, copies }
    }

    fn value(&mut self, builder: &mut Builder, value: Value) -> Value {
        if self.inside.remove(&value) {
            let Definition { ty, mut operation } = builder.kernel.values[value].clone();
            operation.for_each_operand(|own| *own = self.value(builder, *own));
            self.copies.insert(value, builder.compute(ty, operation));
        }
        self.copies.get(&value).copied().unwrap_or(value)
    }
}

/// If the claims take two runs, makes the kernel one of the first or of the second.
pub(super) fn select_run(mut kernel: Kernel, guards: &[Guard], only_claims: bool) -> Kernel {
    if let Some(position) = guards.iter().find_map(Guard::pass) {
        let pass =
            (kernel.values.iter()).find(|(_, own)| own.operation == Operation::Parameter(position));
        let (pass, _) = pass.expect("the claims have added it");
        let run = Constant::from_integer(Scalar::U64, (!only_claims).into());
        kernel.values[pass].operation = Operation::Constant(run);
        kernel.name += if only_claims { "_claims" } else { "" };
    }
    kernel
}
