//! The team schedule: a team is a work-group, and all of its threads run the whole kernel.
//!
//! Code splits into statements that the threads must meet together, and the segments between them.
//! Only a segment can be skipped, and every branch around a barrier is on a value that all threads
//! hold, so nothing that the user's code does can leave a thread waiting.

mod critical;
mod dynamic;
mod exchange;
pub mod form;
mod memory;
mod segment;
mod work;

use std::collections::HashMap;
use std::slice;

use self::segment::{Runner, Uses};
use super::parameters::team::Team;
use super::parameters::{Purpose, Slot};
use super::plain::builtin;
use super::report::Watch;
use super::{Context, Stage, redefine, reopen};
use crate::collective::{Clauses, Group, Partials, Vote};
use crate::ir::structure::any;
use crate::ir::team::Role;
use crate::ir::{
    BinaryOp, Block, Builder, Builtin, CompareOp, Constant, For, Kernel, Label, Memory, Operation,
    Reduction, Scalar, SiteId, Statement, Value, Variable,
};
use crate::{Refusal, Region};
use form::Form;

/// The kernel that the passes start from, without the extra arguments.
pub(super) fn start(region: &Region, plan: &Team) -> Result<Kernel, Refusal> {
    let Form {
        mut kernel,
        threads,
        ..
    } = Form::new(region)?;
    let count = Constant::from_integer(Scalar::U64, plan.threads.into());
    kernel.values[threads].operation = Operation::Constant(count);
    kernel.parameters.truncate(region.kernel.parameters.len());
    Ok(kernel)
}

pub(super) fn run(mut kernel: Kernel, plan: &Team, context: &Context) -> Stage {
    let form = &Form::new(context.region).expect("it was made for the plan");
    let league = form.league(&kernel.body);
    memory::place(&mut kernel, form);
    kernel.group_size = Some([plan.threads, 1, 1]);
    if let (Purpose::Unlock, Some(locks)) = (context.purpose, plan.locks) {
        return critical::unlocker(kernel, locks, context.region.teamwork.locks());
    }
    let (uses, is_later) = (
        Uses::of(&kernel, form, &kernel.body),
        context.purpose == Purpose::Epilogue,
    );
    let (mut builder, mut body) = reopen(kernel);
    if is_later {
        builder.kernel.name += "_epilogue";
    } else if let Some((at, _)) = league {
        body.truncate(at + 1);
    }
    Writer::new(builder, context, (form, plan), uses, is_later).kernel(body)
}

/// The `parallel` around the code in hand.
#[derive(Clone, Copy)]
struct Parallel {
    /// How many threads it has, as `U32`.
    threads: Value,
    /// Whether this thread is one of them, unless all are.
    is_active: Option<Value>,
    /// The nearest barrier, to blame if they part ways.
    barrier: Option<SiteId>,
}

struct Writer<'a> {
    builder: Builder,
    context: &'a Context<'a>,
    form: &'a Form,
    plan: &'a Team,
    uses: Uses,
    /// What stands for each value that was computed inside a segment's guard.
    renamed: HashMap<Value, Value>,
    /// These three are `U32`.
    thread: Value,
    team: Value,
    teams: Value,
    parallel: Option<Parallel>,
    group: Group,
    /// Whether a thread has faulted, if one may.
    flag: Option<Vote>,
    watch: Watch,
    /// Counts the iterations and the segments so far, to put faults and prints in order.
    clock: Variable,
    /// The scope that the whole team leaves after a fault.
    exit: Label,
    /// Whether nothing has touched memory since the last barrier.
    is_synced: bool,
    /// The number of the lock that the thread holds.
    held_lock: Option<u32>,
    /// Counts the runs of a `dynamic` loop that have been taken.
    tickets: Option<Memory>,
}

impl<'a> Writer<'a> {
    fn new(
        mut builder: Builder,
        context: &'a Context<'a>,
        (form, plan): (&'a Form, &'a Team),
        uses: Uses,
        is_later_kernel: bool,
    ) -> Self {
        let zero = builder.number(Scalar::U64, 0);
        let start = builder.number(Scalar::U64, u64::from(is_later_kernel) << 62);
        let thread = builtin(&mut builder, Builtin::ThreadInGroup(0));
        Self {
            thread,
            team: builtin(&mut builder, Builtin::Group(0)),
            teams: context.extra(&mut builder, Slot(0), Scalar::U32),
            watch: Watch {
                scope: builder.label(),
                ordinal: builder.variable(zero),
                is_later_kernel,
            },
            clock: builder.variable(start),
            exit: builder.label(),
            group: Group::new(thread, plan.threads, context.target).reusing_memory(),
            flag: None,
            renamed: HashMap::new(),
            parallel: None,
            is_synced: true,
            held_lock: None,
            tickets: None,
            builder,
            context,
            form,
            plan,
            uses,
        }
    }

    fn kernel(mut self, body: Block) -> Stage {
        let body = self.block(|this| {
            if any(&body, |statement| {
                matches!(statement, Statement::Check { .. })
            }) || this.form.divergent_barrier().is_some()
            {
                this.lower_flag();
            }
            this.together(body, None);
        });
        let label = self.exit;
        self.builder.push(Statement::Scope { label, body });
        Stage {
            kernel: memory::spill(self.builder.finish(), &self.plan.spilled),
            watch: Some(self.watch),
        }
    }

    fn block(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        self.builder.open_block();
        self.is_synced = false;
        fill(self);
        self.is_synced = false;
        self.builder.close_block()
    }

    fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let then = self.block(then);
        self.builder.push(Statement::If {
            condition,
            then,
            otherwise: Block::new(),
        });
    }

    fn is_leader(&mut self) -> Value {
        self.builder.compare_with(CompareOp::Eq, self.thread, 0)
    }

    fn sync(&mut self) {
        if !std::mem::replace(&mut self.is_synced, true) && self.plan.threads > 1 {
            self.builder.push(Statement::Barrier);
        }
    }

    fn current(&self, value: Value) -> Value {
        self.renamed.get(&value).copied().unwrap_or(value)
    }

    /// Whether the threads must meet this statement together.
    fn is_collective(&self, statement: &Statement) -> bool {
        let is_meeting = |statement: &Statement| match (self.form.role(statement), statement) {
            (Some(Role::Teams(_) | Role::Parallel { .. } | Role::Barrier(_)), _) => true,
            (Some(Role::Work(work)), Statement::For(range)) => {
                work.threads.is_none() || work.is_dynamic() || !reductions_of(range).is_empty()
            }
            _ => false,
        };
        matches!(statement, Statement::Break(_) | Statement::Continue(_))
            || self.is_copy(statement)
            || any(slice::from_ref(statement), is_meeting)
    }

    /// Whether it fills an array at team level, which all of the threads can help with.
    fn is_copy(&self, statement: &Statement) -> bool {
        let copies = &self.context.region.teamwork.copies;
        self.parallel.is_none()
            && matches!(statement, Statement::For(range) if copies.contains(&range.label))
    }

    /// Writes a block that every thread enters. `tail` is the jump that just goes to its end.
    fn together(&mut self, block: Block, tail: Option<Statement>) {
        let mut run = Block::new();
        for statement in block {
            if !self.is_collective(&statement) {
                run.push(statement);
                continue;
            }
            let barrier = self.form.first_barrier(slice::from_ref(&statement));
            if let Some(parallel) = &mut self.parallel {
                parallel.barrier = barrier.or(parallel.barrier);
            }
            self.straight(std::mem::take(&mut run), None);
            self.collective(statement);
        }
        self.straight(run, tail);
    }

    fn collective(&mut self, statement: Statement) {
        let form = self.form;
        let is_copy = self.is_copy(&statement);
        match (form.role(&statement), statement) {
            (Some(Role::Barrier(_)), _) => self.sync(),
            (Some(Role::Teams(reductions)), Statement::For(range)) => self.teams(range, reductions),
            (Some(Role::Parallel { reductions, .. }), Statement::For(range)) => {
                self.parallel(range, reductions);
            }
            (Some(Role::Work(work)), Statement::For(range)) if work.threads.is_none() => {
                self.distribute(range, work);
            }
            (Some(Role::Work(work)), Statement::For(range)) => {
                if work.is_dynamic() {
                    self.reset_tickets();
                }
                let reductions = reductions_of(&range).to_vec();
                self.reducing(&reductions, |this| {
                    this.straight(vec![Statement::For(range)], None)
                });
            }
            (_, statement) if is_copy => self.segment(vec![statement], Runner::Helpers, None),
            (_, Statement::For(mut range)) => {
                [range.start, range.end] = self.agree([range.start, range.end]);
                let (body, tail) = (
                    std::mem::take(&mut range.body),
                    Statement::Continue(range.label),
                );
                range.body = self.block(|this| this.together(body, Some(tail)));
                range.sharing = None;
                self.builder.push(Statement::For(range));
            }
            (_, mut other) => {
                let tail = match &mut other {
                    Statement::If { condition, .. } => {
                        [*condition] = self.agree([*condition]);
                        None
                    }
                    Statement::Loop { label, .. } => Some(Statement::Continue(*label)),
                    Statement::Scope { label, .. } => Some(Statement::Break(*label)),
                    _ => None,
                };
                for inner in other.blocks_mut() {
                    let old = std::mem::take(inner);
                    *inner = self.block(|this| this.together(old, tail.clone()));
                }
                self.builder.push(other);
            }
        }
    }

    fn teams(&mut self, range: For, reductions: &[Reduction]) {
        if self.watch.is_later_kernel {
            return self.reducing(reductions, |this| this.gather_partials(reductions));
        }
        Clauses(reductions).start(&mut self.builder);
        redefine(&mut self.builder, range.index, self.team);
        self.together(range.body, None);
        let is_leader = self.is_leader();
        self.when(is_leader, |this| {
            let totals = Clauses(reductions).get(&mut this.builder);
            let partials = Partials::stored_in(&this.builder.kernel, &this.plan.partials);
            partials.store(&mut this.builder, this.team, &totals);
        });
    }

    fn parallel(&mut self, range: For, reductions: &[Reduction]) {
        let mut parallel = Parallel {
            threads: self.builder.number(Scalar::U32, self.plan.threads),
            is_active: None,
            barrier: self.form.first_barrier(&range.body),
        };
        if self.plan.partial.contains(&range.label) {
            parallel.threads = self.builder.cast(self.current(range.end), Scalar::U32);
            let is_active = (self.builder).compare(CompareOp::Lt, self.thread, parallel.threads);
            parallel.is_active = Some(is_active);
        }
        redefine(&mut self.builder, range.index, self.thread);
        self.reducing(reductions, |this| {
            this.parallel = Some(parallel);
            this.together(range.body, None);
            this.parallel = None;
        });
        self.sync();
    }

    /// Gives the faults and prints that follow the place `ticks` after the clock. No two threads
    /// ever have the same ordinal, so the bytes of their faults never mix.
    fn mark(&mut self, ticks: Value) {
        if self.context.report.is_none() {
            return;
        }
        let last = self.last_tick();
        let builder = &mut self.builder;
        let (clock, ticks) = (builder.get(self.clock), builder.cast(ticks, Scalar::U64));
        let now = builder.binary(BinaryOp::Add, clock, ticks);
        let now = builder.binary(BinaryOp::Min, now, last);
        let [thread, team, teams] =
            [self.thread, self.team, self.teams].map(|own| builder.cast(own, Scalar::U64));
        let mut ordinal = now;
        let threads = builder.number(Scalar::U64, self.plan.threads);
        for (count, own) in [(teams, team), (threads, thread)] {
            ordinal = builder.binary(BinaryOp::Mul, ordinal, count);
            ordinal = builder.binary(BinaryOp::Add, ordinal, own);
        }
        builder.set(self.watch.ordinal, ordinal);
    }

    fn last_tick(&mut self) -> Value {
        let builder = &mut self.builder;
        let per_team = super::report::ORDINALS / 2 / u64::from(self.plan.threads);
        let (per_team, teams) = (
            builder.number(Scalar::U64, per_team),
            builder.cast(self.teams, Scalar::U64),
        );
        builder.binary(BinaryOp::Div, per_team, teams)
    }

    /// Moves the clock on, and marks that place.
    fn tick(&mut self, ticks: Value) {
        let builder = &mut self.builder;
        let (clock, ticks) = (builder.get(self.clock), builder.cast(ticks, Scalar::U64));
        let later = builder.binary(BinaryOp::Add, clock, ticks);
        builder.set(self.clock, later);
        let zero = builder.number(Scalar::U64, 0);
        self.mark(zero);
    }
}

fn reductions_of(range: &For) -> &[Reduction] {
    range
        .sharing
        .as_ref()
        .map_or(&[], |sharing| &sharing.reductions)
}
