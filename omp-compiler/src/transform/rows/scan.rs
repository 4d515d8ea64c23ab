//! Rows whose loop uses its running totals, as a prefix sum does.
//!
//! Each member takes a run of adjacent iterations. It first runs only their steps, from nothing. The
//! members scan those totals, and each then runs its iterations whole, from the total before them.

use super::Member;
use crate::analysis::recurrence::Place;
use crate::analysis::recurrence::folds::only_steps;
use crate::collective::{self, Combiner, Group};
use crate::ir::BinaryOp::{Div, Mul};
use crate::ir::CompareOp::Lt;
use crate::ir::loops::{advanced, strided};
use crate::ir::{Builder, Builtin, Constant, For, Statement, Value};
use crate::transform::parameters::rows::Pass;
use crate::transform::parameters::unroll::Shortcuts;
use crate::transform::plain::{builtin, trips};

impl Member<'_> {
    /// Leaves every member with the loop's totals.
    pub(super) fn scan(&self, builder: &mut Builder, pass: &Pass, range: For) {
        let each = pass.fold.recurrences.iter();
        let (variables, ops): (Vec<_>, Vec<_>) = each
            .map(|own| match (own.state[0], own.operator()) {
                (Place::Variable(variable), Some(op)) => (variable, op),
                _ => unreachable!("a scan combines variables by operators"),
            })
            .unzip();
        let identity = Vec::from_iter(variables.iter().zip(&ops).map(|(variable, op)| {
            builder.constant(Constant::identity(
                *op,
                builder.kernel.variables[*variable].scalar,
            ))
        }));
        let (counter, members) = (self.plan.counter, self.row_threads.members);
        let count = trips(builder, range.start, range.end);
        let [count, number] = [count, self.number].map(|one| builder.cast(one, counter));
        let [steps, whole] = [only_steps(&builder.kernel, &range), range].map(Statement::For);
        let thread = builtin(builder, Builtin::ThreadInGroup(0));
        let mut group = Group::new(thread, self.threads, self.context.target).reusing_memory();

        // Every member reaches the scan, whether or not it has an iteration.
        let mut round = |builder: &mut Builder, start: Value, copies: (u32, &Shortcuts)| {
            let run = builder.number(counter, copies.0);
            let first = advanced(builder, start, number, run);
            let has_work = match copies.0 {
                1 => builder.compare(Lt, first, count),
                _ => builder.boolean(true),
            };
            let take = |builder: &mut Builder, range: &Statement, from: &[Value]| {
                collective::set(builder, &variables, from);
                builder.if_then(has_work, |builder| {
                    self.copies(builder, pass, std::slice::from_ref(range), first, copies)
                });
            };
            let earlier = collective::get(builder, &variables);
            take(builder, &steps, &identity);
            let own = collective::get(builder, &variables);
            let scanned = group.scan(builder, (&ops, identity.clone()), own, members);
            let [before, after] = scanned.map(|own| ops.combine(builder, &earlier, &own));
            take(builder, &whole, &before);
            collective::set(builder, &variables, &after);
        };
        let [zero, length, members] =
            [0, members * pass.side.run, members].map(|one| builder.number(counter, one));
        let full = builder.binary(Div, count, length);
        let done = builder.binary(Mul, full, length);
        strided(builder, [zero, done, length], |builder, start| {
            round(builder, start, (pass.side.run, &pass.shortcuts))
        });
        strided(builder, [done, count, members], |builder, start| {
            round(builder, start, (1, &pass.shortcuts.unaligned()))
        });
    }
}
