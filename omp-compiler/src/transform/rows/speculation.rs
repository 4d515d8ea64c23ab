//! Rows with checks that are not proved, as those of a sparse matrix.
//!
//! The members take the row's loop in the hope that no check fails. One that does is only noted.
//! The first member then runs the row as it is written, with their total in place of the loop, or
//! with the loop itself if any noted a failure. So it meets the fault that the serial loop would.

use std::collections::BTreeSet;

use super::Member;
use super::state::{self, State};
use crate::analysis::recurrence::folds::Fold;
use crate::collective::select;
use crate::ir::BinaryOp::{Add, And, Or, Sub};
use crate::ir::CompareOp::{Eq, Ge, Le, Lt};
use crate::ir::loops::strided;
use crate::ir::structure::{any, is_private};
use crate::ir::walk::splice;
use crate::ir::{
    Block, Builder, Constant, For, Label, Scalar, Statement, UnaryOp, Value, Variable,
};
use crate::transform::parameters::unroll::Site;
use crate::transform::plain::trips;
use crate::transform::push_rewritten;
use crate::transform::report::{Watch, defuse};
use crate::transform::unroll::{self, Copier};

/// What members do about a check that fails.
#[derive(Clone, Copy)]
pub struct Speculation {
    pub failed: Variable,
    /// The scope that holds their attempt.
    exit: Label,
}

impl Speculation {
    /// The bounds of the loop may be nonsense too, so nobody goes on for long.
    pub fn give_up_if_failed(self, builder: &mut Builder) {
        let failed = builder.get(self.failed);
        builder.if_then(failed, |builder| builder.push(Statement::Break(self.exit)));
    }

    fn note(self, builder: &mut Builder, condition: Value) {
        let (before, fails) = (
            builder.get(self.failed),
            builder.unary(UnaryOp::Not, condition),
        );
        let after = builder.binary(Or, before, fails);
        builder.set(self.failed, after);
    }

    /// Notes a member's sum that is over its share of the type's range. If none ever is, then no
    /// total of the serial loop overflows, since each is a sum of one from each member.
    fn limit(self, builder: &mut Builder, sum: Value, members: u32) {
        let share = Constant::max(builder.scalar_of(sum)).as_integer() / i128::from(members);
        let is_below = builder.compare_with(Le, sum, share);
        self.note(builder, is_below);
        if builder.scalar_of(sum).is_signed() {
            let is_above = builder.compare_with(Ge, sum, -share);
            self.note(builder, is_above);
        }
    }

    fn limit_each(self, builder: &mut Builder, block: Block, fold: &Fold, members: u32) {
        for statement in block {
            let sum = match statement {
                Statement::Let(value) => Some(value),
                _ => None,
            };
            push_rewritten(builder, statement, |builder, inner| {
                self.limit_each(builder, inner, fold, members)
            });
            let is_checked = |sum: &Value| fold.checked.iter().any(|own| own.1.contains(sum));
            if let Some(sum) = sum.filter(is_checked) {
                self.limit(builder, sum, members);
            }
        }
    }

    /// Writes what comes before the loop, with no effects.
    fn prepare(self, builder: &mut Builder, block: Block) {
        for statement in block {
            match statement {
                Statement::Store { memory, .. } if !is_private(&builder.kernel, memory) => {}
                Statement::Check { condition, .. } => {
                    self.note(builder, condition);
                    self.give_up_if_failed(builder);
                }
                other => push_rewritten(builder, other, |builder, inner| {
                    self.prepare(builder, inner)
                }),
            }
        }
    }

    /// Writes the loop's body with no branch at a check, so that the loads of several iterations can
    /// start together. Once `holds` is false, indices are 0.
    fn go_on(self, builder: &mut Builder, block: Block, holds: Variable) {
        let confine = |builder: &mut Builder, (_, index, _): Site| {
            let (zero, holds) = (
                builder.number(builder.scalar_of(index), 0),
                builder.get(holds),
            );
            builder.select(holds, index, zero)
        };
        for statement in block {
            match statement {
                Statement::Check { condition, .. } => {
                    let before = builder.get(holds);
                    let after = builder.binary(And, before, condition);
                    builder.set(holds, after);
                    self.note(builder, condition);
                }
                Statement::Let(_) | Statement::Store { .. } => {
                    defuse(builder, statement, (holds, &BTreeSet::new()), confine);
                }
                _ => push_rewritten(builder, statement, |builder, own| {
                    self.go_on(builder, own, holds)
                }),
            }
        }
    }
}

impl Member<'_> {
    /// `head` is the flattened `nest` up to the end of its one pass.
    pub(super) fn speculate(
        mut self,
        builder: &mut Builder,
        [nest, mut head]: [Block; 2],
        watch: Watch,
    ) {
        let pass = &self.plan.passes[0];
        let zero = |builder: &mut Builder, scalar: Scalar| {
            let zero = builder.number(scalar, 0);
            builder.variable(zero)
        };
        let scalars = pass.fold.scalars(&builder.kernel, self.plan.counter);
        let totals = Vec::from_iter(scalars.into_iter().map(|scalar| zero(builder, scalar)));
        let speculation = Speculation {
            failed: zero(builder, Scalar::Bool),
            exit: builder.label(),
        };
        self.speculation = Some(speculation);
        // This is copied first, because the attempt changes the nest's own values.
        let ending = builder.block(|builder| self.conclude(builder, nest, speculation, &totals));
        head.retain(|one| !matches!(one, Statement::Set(own, _) if *own == watch.ordinal));
        let Some(Statement::For(range)) = head.pop() else {
            unreachable!("a head ends with a pass")
        };
        builder.open_block();
        let mut state = self.attempt(builder, head, range, speculation);
        let is_declaration = |one: &Statement| matches!(one, Statement::Declare(_));
        let (variables, body): (Block, _) =
            builder.close_block().into_iter().partition(is_declaration);
        variables.into_iter().for_each(|one| builder.push(one));
        let label = speculation.exit;
        builder.if_then(self.has_row, |builder| {
            builder.push(Statement::Scope { label, body })
        });
        state.include(speculation.failed, Or);
        self.combine(builder, &state);
        for (total, value) in totals.iter().zip(state.get(builder)) {
            builder.set(*total, value);
        }
        if self.plan.shares_memory {
            self.barrier(builder);
        }
        builder.if_then(self.leads, |builder| {
            ending.into_iter().for_each(|one| builder.push(one))
        });
    }

    fn attempt(
        &self,
        builder: &mut Builder,
        before: Block,
        mut range: For,
        speculation: Speculation,
    ) -> State {
        for statement in before {
            match statement {
                Statement::For(range) if self.plan.outer.contains(&range.label) => {
                    self.open(builder, &range)
                }
                other => speculation.prepare(builder, vec![other]),
            }
        }
        let (pass, is_first) = (
            &self.plan.passes[0],
            builder.compare_with(Eq, self.number, 0),
        );
        let state = State::start(builder, &pass.fold, is_first, self.plan.counter);
        for (variable, _) in &pass.fold.checked {
            let initial = builder.get(*variable);
            speculation.limit(builder, initial, self.row_threads.members);
        }
        let body = std::mem::take(&mut range.body);
        let body = builder.block(|builder| {
            speculation.limit_each(builder, body, &pass.fold, self.row_threads.members)
        });
        let mut body = builder.block(|builder| state.redirect(builder, body, &range));
        range.body = builder.block(|builder| {
            let is_check = |one: &Statement| matches!(one, Statement::Check { .. });
            let first = body.chunks(1).position(|one| any(one, is_check));
            let speculated = body.split_off(first.unwrap_or(body.len()));
            body.into_iter().for_each(|one| builder.push(one));
            let holds = builder.boolean(true);
            let holds = builder.variable(holds);
            speculation.go_on(builder, speculated, holds);
        });
        match pass.side.run {
            1 => self.share_in_full_steps(builder, range, &state, speculation),
            _ => self.share(builder, pass, range),
        }
        state
    }

    /// Most such rows are shorter than a few steps, so no iterations are left to run one by one. A copy
    /// past the end runs the step's first iteration again, and drops what that adds.
    fn share_in_full_steps(
        &self,
        builder: &mut Builder,
        mut range: For,
        state: &State,
        speculation: Speculation,
    ) {
        let (pass, mut counter) = (&self.plan.passes[0], self.plan.counter);
        let (mut first, mut end) = (self.number, trips(builder, range.start, range.end));
        // With bounds in 32 bits, it has the registers for more threads.
        if self.plan.hopes_for_low_bounds && builder.scalar_of(range.start) == Scalar::U64 {
            let either = builder.binary(Or, range.start, range.end);
            let are_low = builder.compare_with(Le, either, i32::MAX);
            speculation.note(builder, are_low);
            speculation.give_up_if_failed(builder);
            let start = builder.cast(range.start, Scalar::U32);
            (first, end, counter) = (builder.binary(Add, start, first), range.end, Scalar::U32);
            range.start = builder.number(Scalar::U64, 0);
        }
        builder.kernel.groups_per_unit = self.plan.groups_per_unit;
        let [first, end] = [first, end].map(|own| builder.cast(own, counter));
        let (length, copies) = (
            builder.number(counter, pass.side.extent()),
            pass.side.copies(),
        );
        let (range, shortcuts) = ([Statement::For(range)], pass.shortcuts.unaligned());
        strided(builder, [first, end, length], |builder, first| {
            let left = builder.binary(Sub, end, first);
            unroll::run(builder, self.context, (copies, counter), |builder, copy| {
                let (zero, offset) = (
                    builder.number(counter, 0),
                    builder.number(counter, pass.side.offset(copy)),
                );
                let exists = if copy == 0 {
                    builder.boolean(true)
                } else {
                    builder.compare(Lt, offset, left)
                };
                let offset = builder.select(exists, offset, zero);
                let (at, before) = (builder.binary(Add, first, offset), state.get(builder));
                let mut copier = self.copier(builder, pass, (at, 0), &shortcuts);
                copier.copy(builder, &range);
                let after = state.get(builder);
                let kept = select(builder, exists, [&after, &before]);
                state.set(builder, &kept);
                copier
            });
            speculation.give_up_if_failed(builder);
        });
    }

    fn conclude(
        &self,
        builder: &mut Builder,
        mut nest: Block,
        speculation: Speculation,
        totals: &[Variable],
    ) {
        let pass = &self.plan.passes[0];
        let condition = builder.get(speculation.failed);
        let otherwise = builder.block(|builder| state::hand_over(builder, &pass.fold, totals));
        splice(&mut nest, &mut |statement, new| {
            new.push(match statement.label() == Some(pass.outermost) {
                true => Statement::If {
                    condition,
                    then: vec![statement],
                    otherwise: otherwise.clone(),
                },
                false => statement,
            });
        });
        Copier::new(None, self.positions.iter().copied()).copy(builder, &nest);
    }
}
