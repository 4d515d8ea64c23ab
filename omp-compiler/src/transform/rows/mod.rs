//! The row schedule: several threads, a row's members, share each long loop inside an iteration.
//!
//! Threads past the last row stand in for that row so as to reach every barrier. Their loops are
//! empty, and they touch no buffer that the region writes.

mod scan;
mod speculation;
mod state;

use std::slice;

use super::parameters::Purpose;
use super::parameters::rows::{Pass, RowPhase, RowThreads, Rows};
use super::parameters::unroll::Shortcuts;
use super::plain::{builtin, index_at, trips};
use super::report::Watch;
use super::tiles::digits;
use super::unroll::{self, Copier, Position};
use super::{Context, push_rewritten, redefine};
use crate::analysis::parts::flatten;
use crate::collective::{Group, Partials, Segments};
use crate::ir::BinaryOp::{Add, And, Div, Min, Mul, Rem, Sub};
use crate::ir::CompareOp::{Eq, Lt};
use crate::ir::loops::{advanced, strided};
use crate::ir::structure::{is_private, touched};
use crate::ir::{Block, Builder, Builtin, For, Label, Memory, Operation, Scalar, Statement, Value};
use speculation::Speculation;
use state::State;

/// This thread's place. Numbers are `U32`.
struct Member<'a> {
    plan: &'a Rows,
    context: &'a Context<'a>,
    phase: RowPhase,
    speculation: Option<Speculation>,
    row_threads: RowThreads,
    threads: u32,
    row: Value,
    /// Its row's iteration of each parallel loop.
    positions: Vec<(Label, Position)>,
    number: Value,
    /// Its group's part of the row, and how many there are.
    part: [Value; 2],
    has_row: Value,
    /// Whether it has a row, and is its first member.
    leads: Value,
}

pub(super) fn run(
    builder: &mut Builder,
    nest: Block,
    plan: &Rows,
    watch: Watch,
    context: &Context,
) {
    let mut head = flatten(&nest, &plan.outer).expect("the planner flattened the same nest");
    let last = head.iter().rposition(|one| pass_of(plan, one).is_some());
    let tail = head.split_off(last.expect("a plan has a pass") + 1);
    let phase = match context.purpose {
        Purpose::Row(phase) => phase,
        _ => RowPhase::Whole,
    };
    match phase {
        RowPhase::Whole | RowPhase::Part(0) => {}
        RowPhase::Totals(pass) => builder.kernel.name += &format!("_totals_{pass}"),
        RowPhase::Finish(0) => builder.kernel.name += "_finish",
        RowPhase::Part(pass) => builder.kernel.name += &format!("_pass_{pass}"),
        RowPhase::Finish(pass) => builder.kernel.name += &format!("_finish_{pass}"),
    }
    let member = Member::new(builder, plan, phase, context);
    if plan.speculates {
        return member.speculate(builder, [nest, head], watch);
    }
    if context.plan.faults.deferred.is_some() {
        // No fault comes before ordinal 0, so a thread with made-up data notes none.
        let (own, zero) = (builder.get(watch.ordinal), builder.number(Scalar::U64, 0));
        let earliest = builder.select(member.has_row, own, zero);
        builder.set(watch.ordinal, earliest);
    }
    let [_, written] = touched(&builder.kernel, &nest);
    for statement in head {
        let used = touched(&builder.kernel, slice::from_ref(&statement)).concat();
        match (pass_of(plan, &statement), statement) {
            (Some(at), Statement::For(range)) => {
                member.pass(builder, at, range);
                if !member.is_last() && phase.pass() == Some(at) {
                    return;
                }
            }
            (_, statement) => member.repeat(builder, vec![statement], &written),
        }
        if plan.shares_memory && used.iter().any(|memory| written.contains(memory)) {
            member.barrier(builder);
        }
    }
    builder.if_then(member.leads, |builder| {
        tail.into_iter()
            .for_each(|statement| builder.push(statement));
    });
}

fn pass_of(plan: &Rows, statement: &Statement) -> Option<usize> {
    let Statement::For(range) = statement else {
        return None;
    };
    plan.passes
        .iter()
        .position(|pass| pass.outermost == range.label)
}

impl<'a> Member<'a> {
    fn new(
        builder: &mut Builder,
        plan: &'a Rows,
        phase: RowPhase,
        context: &'a Context<'a>,
    ) -> Self {
        let threads = builder.kernel.group_size.map_or(1, |size| size[0]);
        let finishers = plan.split.filter(|_| matches!(phase, RowPhase::Finish(_)));
        let row_threads = finishers.map_or(plan.row_threads, |split| split.row_threads);
        let thread = builtin(builder, Builtin::ThreadInGroup(0));
        let rows_in_group = threads / row_threads.members;
        let [slot, number] = match row_threads.is_across {
            true => [Rem, Div].map(|op| builder.binary_with(op, thread, rows_in_group)),
            false => [Div, Rem].map(|op| builder.binary_with(op, thread, row_threads.members)),
        };
        let [zero, one] = [0, 1].map(|number| builder.number(Scalar::U32, number));
        let (mut group, mut part) = (builtin(builder, Builtin::Group(0)), [zero, one]);
        if let Some(split) = plan.split {
            part[1] = context.extra(builder, split.parts, Scalar::U32);
        }
        if let RowPhase::Totals(at) | RowPhase::Part(at) = phase {
            if let Some(chain) = plan.passes[at].chain.filter(|own| own.looks_back) {
                group = scan::take_ticket(builder, chain, context);
            }
            // Groups that run at the same time read neighbouring memory.
            let groups = builtin(builder, Builtin::GroupCount(0));
            let for_each_part = builder.binary(Div, groups, part[1]);
            [group, part[0]] = match row_threads.is_across {
                true => [Rem, Div].map(|op| builder.binary(op, group, for_each_part)),
                false => [Div, Rem].map(|op| builder.binary(op, group, part[1])),
            };
        }
        let step = builder.number(Scalar::U32, rows_in_group);
        let wanted = advanced(builder, slot, group, step);
        let rows = context.extra(builder, plan.count, Scalar::U32);
        let has_row = builder.compare(Lt, wanted, rows);
        let last = builder.binary(Sub, rows, one);
        let row = builder.binary(Min, wanted, last);
        let lengths = plan.axes.iter();
        let lengths = Vec::from_iter(lengths.map(|own| context.extra(builder, own.1, Scalar::U32)));
        let each = plan.axes.iter().zip(digits(builder, row, &lengths));
        let is_first = builder.compare(Eq, number, zero);
        Self {
            plan,
            context,
            phase,
            speculation: None,
            row_threads,
            threads,
            row,
            positions: Vec::from_iter(each.map(|(axis, iteration)| {
                (
                    axis.0,
                    Position {
                        iteration,
                        offset: 0,
                    },
                )
            })),
            number,
            part,
            has_row,
            leads: builder.binary(And, has_row, is_first),
        }
    }

    fn barrier(&self, builder: &mut Builder) {
        if self.row_threads.members > 1 {
            builder.push(Statement::Barrier);
        }
    }

    /// Writes statements that every member runs. Only the first stores.
    fn repeat(&self, builder: &mut Builder, block: Block, written: &[Memory]) {
        for statement in block {
            match statement {
                Statement::For(range) if self.plan.outer.contains(&range.label) => {
                    self.open(builder, &range)
                }
                Statement::Store { memory, .. } if !is_private(&builder.kernel, memory) => {
                    if self.is_last() {
                        builder.if_then(self.leads, |builder| builder.push(statement));
                    }
                }
                Statement::Let(value)
                    if matches!(builder.kernel.operation(value), Operation::Load { memory, .. }
                        if written.contains(memory)) =>
                {
                    let (scalar, load) = (
                        builder.scalar_of(value),
                        builder.kernel.operation(value).clone(),
                    );
                    let nothing = builder.number(scalar, 0);
                    let held = builder.variable(nothing);
                    builder.if_then(self.has_row, |builder| {
                        let loaded = builder.compute(scalar, load);
                        builder.set(held, loaded);
                    });
                    let loaded = builder.get(held);
                    redefine(builder, value, loaded);
                }
                other => push_rewritten(builder, other, |builder, inner| {
                    self.repeat(builder, inner, written)
                }),
            }
        }
    }

    /// Whether this kernel is the one that runs the row to its end.
    fn is_last(&self) -> bool {
        [
            RowPhase::Whole,
            RowPhase::Finish(self.plan.passes.len() - 1),
        ]
        .contains(&self.phase)
    }

    /// Makes a parallel loop's index that of the row.
    fn open(&self, builder: &mut Builder, range: &For) {
        let own = self.positions.iter().find(|own| own.0 == range.label);
        let (_, position) = own.expect("each parallel loop is an axis");
        let index = index_at(builder, range.start, position.iteration);
        redefine(builder, range.index, index);
    }

    /// Where a part's result is in the scratch buffers. The row's total follows the last.
    fn place(&self, builder: &mut Builder, part: Value) -> Value {
        let pitch = builder.binary_with(Add, self.part[1], 1);
        advanced(builder, part, self.row, pitch)
    }

    fn pass(&self, builder: &mut Builder, at: usize, mut range: For) {
        let pass = &self.plan.passes[at];
        if pass.fold.scan.is_some() {
            return self.scan(builder, at, range);
        }
        let scalars = pass.fold.scalars(&builder.kernel, self.plan.counter);
        let scratch = Partials::new(&pass.scratch, scalars);
        let is_first = match self.phase {
            RowPhase::Totals(_) | RowPhase::Part(_) => builder.boolean(false),
            _ => builder.compare_with(Eq, self.number, 0),
        };
        let state = State::start(builder, &pass.fold, is_first, self.plan.counter);
        match self.phase {
            phase if phase.pass() > Some(at) => {
                let index = self.place(builder, self.part[1]);
                let total = scratch.load(builder, index);
                return state.set(builder, &total);
            }
            RowPhase::Finish(_) => {
                let members = builder.number(Scalar::U32, self.row_threads.members);
                let (parts, own) = ([self.number, self.part[1], members], state.get(builder));
                let total = scratch.fold(builder, (&state, own), parts, |builder, part| {
                    self.place(builder, part)
                });
                state.set(builder, &total);
            }
            _ => {
                let body = std::mem::take(&mut range.body);
                range.body = builder.block(|builder| state.redirect(builder, body, &range));
                let whole = vec![Statement::For(range)];
                builder.if_then(self.has_row, |builder| self.descend(builder, pass, whole));
            }
        }
        self.combine(builder, &state);
        builder.if_then(self.leads, |builder| {
            if self.is_last() {
                return state.write_cells(builder);
            }
            let part = self.part[usize::from(self.phase == RowPhase::Finish(at))];
            let (index, values) = (self.place(builder, part), state.get(builder));
            scratch.store(builder, index, &values);
        });
    }

    /// Where this row's members are in their team.
    fn segments(&self) -> Segments {
        let RowThreads { members, is_across } = self.row_threads;
        let stride = if is_across { self.threads / members } else { 1 };
        Segments { members, stride }
    }

    fn group(&self, builder: &mut Builder) -> Group {
        let thread = builtin(builder, Builtin::ThreadInGroup(0));
        Group::new(thread, self.threads, self.context.target)
    }

    fn combine(&self, builder: &mut Builder, state: &State) {
        let (mut group, own) = (self.group(builder), state.get(builder));
        let totals = group.reduce_segments(builder, state, own, self.segments());
        state.set(builder, &totals);
    }

    fn descend(&self, builder: &mut Builder, pass: &Pass, block: Block) {
        for statement in block {
            match statement {
                Statement::For(range) if range.label == pass.shared => {
                    self.share(builder, pass, range)
                }
                other => push_rewritten(builder, other, |builder, inner| {
                    self.descend(builder, pass, inner)
                }),
            }
        }
    }

    /// The threads of all parts take turns at full steps. The first finishes in ever shorter ones.
    fn share(&self, builder: &mut Builder, pass: &Pass, range: For) {
        let counter = self.plan.counter;
        let count = trips(builder, range.start, range.end);
        let [count, number, part, parts] =
            [count, self.number, self.part[0], self.part[1]].map(|one| builder.cast(one, counter));
        let (members, range) = (self.row_threads.members, [Statement::For(range)]);
        let step = |builder: &mut Builder, start: Value, copies: u32| {
            let run = builder.number(counter, pass.side.run);
            let first = advanced(builder, start, number, run);
            self.copies(builder, pass, &range, first, (copies, &pass.shortcuts));
        };
        let length = builder.number(counter, members * pass.side.copies());
        let steps = builder.binary(Div, count, length);
        strided(builder, [part, steps, parts], |builder, at| {
            let start = builder.binary(Mul, at, length);
            step(builder, start, pass.side.copies());
            if let Some(speculation) = self.speculation {
                speculation.give_up_if_failed(builder);
            }
        });
        let is_first = builder.compare_with(Eq, part, 0);
        builder.if_then(is_first, |builder| {
            let mut done = builder.binary(Mul, steps, length);
            let shorter = (0..pass.side.copies().ilog2())
                .rev()
                .map(|power| 1 << power);
            for copies in shorter.take_while(|copies| *copies >= pass.side.run.max(2)) {
                // What is left is less than twice this step, so one bit of the count tells.
                let taken = builder.binary_with(And, count, members * copies);
                let is_taken = builder.compare_with(Eq, taken, members * copies);
                builder.if_then(is_taken, |builder| step(builder, done, copies));
                done = builder.binary(Add, done, taken);
            }
            let unaligned = pass.shortcuts.unaligned();
            let (first, members) = (
                builder.binary(Add, done, number),
                builder.number(counter, members),
            );
            strided(builder, [first, count, members], |builder, at| {
                self.copies(builder, pass, &range, at, (1, &unaligned));
            });
        });
    }

    fn copies(
        &self,
        builder: &mut Builder,
        pass: &Pass,
        range: &[Statement],
        first: Value,
        (copies, shortcuts): (u32, &Shortcuts),
    ) {
        unroll::run(
            builder,
            self.context,
            (copies, self.plan.counter),
            |builder, copy| {
                let mut copier =
                    self.copier(builder, pass, (first, pass.side.offset(copy)), shortcuts);
                copier.copy(builder, range);
                copier
            },
        );
    }

    /// For the iteration that is `offset` after `first`.
    fn copier<'s>(
        &self,
        builder: &mut Builder,
        pass: &Pass,
        (first, offset): (Value, u32),
        shortcuts: &'s Shortcuts,
    ) -> Copier<'s> {
        let iteration = builder.binary_with(Add, first, offset);
        let own = [(pass.shared, Position { iteration, offset })];
        Copier::new(Some(shortcuts), self.positions.iter().copied().chain(own))
    }
}
