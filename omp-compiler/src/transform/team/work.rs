//! Deals the iterations of shared loops out to teams and threads.

use std::collections::HashSet;

use super::Writer;
use crate::DeviceClass;
use crate::ir::loops::strided_trips;
use crate::ir::structure::{self, any};
use crate::ir::team::{Deal, Work};
use crate::ir::{BinaryOp, Block, CompareOp, For, Label, Operation, Scalar, Statement, Value};
use crate::transform::plain::{distance, index_at};
use crate::transform::redefine;

/// One team among the teams, or one thread among the threads. Both values are `U32`.
#[derive(Clone, Copy)]
pub struct Party {
    pub place: Value,
    pub count: Value,
}

/// Writes one iteration, given its number.
type Iteration<'a, 'w> = &'a mut dyn FnMut(&mut Writer<'w>, Value);

/// Collapsed loops, as one run of iterations.
struct Nest {
    /// Each loop's index, start and count, outermost first.
    levels: Vec<(Value, Value, Value)>,
    count: Value,
    /// That of the innermost loop.
    label: Label,
    body: Block,
    is_ordered: bool,
}

impl<'w> Writer<'w> {
    pub(super) fn whole_team(&mut self) -> Party {
        Party {
            place: self.thread,
            count: self.builder.number(Scalar::U32, self.plan.threads),
        }
    }

    fn league(&self) -> Party {
        Party {
            place: self.team,
            count: self.teams,
        }
    }

    fn trips(&mut self, range: &For) -> Value {
        let (start, end) = (self.current(range.start), self.current(range.end));
        let end = self.builder.binary(BinaryOp::Max, start, end);
        distance(&mut self.builder, start, end)
    }

    fn nest(&mut self, mut range: For) -> Nest {
        let depth = self
            .plan
            .depths
            .iter()
            .find(|(label, _)| *label == range.label);
        let depth = depth.map_or(1, |(_, depth)| *depth);
        let mut count = self.trips(&range);
        let mut levels = vec![(range.index, self.current(range.start), count)];
        while levels.len() < depth && self.collapse(&mut range, &levels) {
            let inner = self.trips(&range);
            levels.push((range.index, self.current(range.start), inner));
            let [outer, inner] = [count, inner].map(|own| self.builder.cast(own, Scalar::U64));
            count = self.builder.binary(BinaryOp::Mul, outer, inner);
        }
        let known = self.builder.kernel.as_constant(count);
        if known.is_some_and(|count| count.bits() <= u32::MAX.into()) {
            count = self.builder.cast(count, Scalar::U32);
        }
        Nest {
            levels,
            count,
            label: range.label,
            body: range.body,
            is_ordered: depth == 0,
        }
    }

    /// Replaces `range` by the loop that ends its body, if that has the same bounds every time and
    /// what comes before it may be repeated.
    fn collapse(&mut self, range: &mut For, outer: &[(Value, Value, Value)]) -> bool {
        let Some((Statement::For(inner), before)) = range.body.split_last() else {
            return false;
        };
        let kernel = &self.builder.kernel;
        let mut changing: HashSet<Value> = outer.iter().map(|level| level.0).collect();
        for statement in before {
            match statement {
                Statement::Let(value)
                    if !matches!(kernel.operation(*value), Operation::Atomic { .. }) =>
                {
                    let operation = kernel.operation(*value);
                    let may_trap = matches!(operation, Operation::Binary(BinaryOp::Div | BinaryOp::Rem, _, by)
                        if kernel.as_constant(*by).is_none_or(|by| by.as_integer() <= 0));
                    if may_trap
                        || !operation.is_pure()
                        || operation
                            .operands()
                            .iter()
                            .any(|from| changing.contains(from))
                    {
                        changing.insert(*value);
                    }
                }
                _ => return false,
            }
        }
        let skips_row = any(&inner.body, |own| *own == Statement::Continue(range.label));
        let is_fixed = !changing.contains(&inner.start) && !changing.contains(&inner.end);
        if !is_fixed
            || skips_row
            || structure::breaks_out(inner)
            || self.form.roles.contains_key(&inner.label)
        {
            return false;
        }
        let Some(Statement::For(mut inner)) = range.body.pop() else {
            unreachable!("it was matched above")
        };
        let (kept, hoisted): (Block, Block) = std::mem::take(&mut range.body)
            .into_iter()
            .partition(|own| matches!(own, Statement::Let(value) if changing.contains(value)));
        self.all_apart(hoisted);
        inner.body.splice(..0, kept);
        *range = inner;
        true
    }

    /// Gives each index of the nest its value in iteration `number`.
    fn enter(&mut self, levels: &[(Value, Value, Value)], mut number: Value) {
        let builder = &mut self.builder;
        for (depth, (index, start, count)) in levels.iter().enumerate().rev() {
            let mut offset = number;
            if depth > 0 {
                let count = builder.cast(*count, builder.scalar_of(number));
                let count = builder.binary_with(BinaryOp::Max, count, 1);
                offset = builder.binary(BinaryOp::Rem, number, count);
                number = builder.binary(BinaryOp::Div, number, count);
            }
            let own = index_at(builder, *start, offset);
            redefine(builder, *index, own);
        }
    }

    /// A loop that the threads of a `parallel` share, perhaps with the other teams'.
    pub(super) fn work(&mut self, range: For, work: &Work) {
        let mut nest = self.nest(range);
        let threads = Party {
            place: self.thread,
            count: self.parallel.expect("a `parallel` is around it").threads,
        };
        let (count, label, is_ordered) = (nest.count, nest.label, nest.is_ordered);
        let iteration: Iteration = &mut |this, number| {
            this.mark(number);
            this.enter(&nest.levels, number);
            this.all_apart(std::mem::take(&mut nest.body));
        };
        let deal = work.threads.expect("its threads share it");
        let everyone = if work.teams.is_some() {
            self.everyone(threads)
        } else {
            threads
        };
        let is_gpu = self.context.target.class == DeviceClass::Gpu;
        match work.teams {
            _ if is_ordered => self.first_only(count, everyone, label, iteration),
            None => self.deal(count, deal, threads, label, iteration),
            Some(Deal::Any) if deal == Deal::Any && is_gpu => {
                self.cyclic(count, everyone, label, iteration)
            }
            Some(among_teams) => self.runs(
                count,
                among_teams,
                self.league(),
                &mut |this, first, length| {
                    this.deal(length, deal, threads, label, &mut |this, offset| {
                        let number = this.builder.binary(BinaryOp::Add, first, offset);
                        iteration(this, number);
                    });
                },
            ),
        }
        self.tick(count);
    }

    /// This thread among those of all teams.
    fn everyone(&mut self, threads: Party) -> Party {
        let before = self.builder.binary(BinaryOp::Mul, self.team, threads.count);
        Party {
            place: self.builder.binary(BinaryOp::Add, before, threads.place),
            count: self
                .builder
                .binary(BinaryOp::Mul, self.teams, threads.count),
        }
    }

    /// A loop that teams share, and each team's threads run together.
    pub(super) fn distribute(&mut self, range: For, work: &Work) {
        let mut nest = self.nest(range);
        let (count, label, is_ordered) = (nest.count, nest.label, nest.is_ordered);
        // Each iteration gets an equal part of half the ticks that are left.
        let last = self.last_tick();
        let builder = &mut self.builder;
        let now = builder.get(self.clock);
        let start = builder.binary(BinaryOp::Min, now, last);
        let left = builder.binary(BinaryOp::Sub, last, start);
        let half = builder.binary_with(BinaryOp::Shr, left, 1);
        let parts = builder.cast(count, Scalar::U64);
        let parts = builder.binary_with(BinaryOp::Max, parts, 1);
        let span = builder.binary(BinaryOp::Div, half, parts);
        let span = builder.binary_with(BinaryOp::Max, span, 1);
        let iteration: Iteration = &mut |this, number| {
            let wide = this.builder.cast(number, Scalar::U64);
            let skipped = this.builder.binary(BinaryOp::Mul, wide, span);
            let now = this.builder.binary(BinaryOp::Add, start, skipped);
            this.builder.set(this.clock, now);
            this.enter(&nest.levels, number);
            this.together(
                std::mem::take(&mut nest.body),
                Some(Statement::Continue(label)),
            );
        };
        match work.teams.expect("teams share it") {
            _ if is_ordered => self.first_only(count, self.league(), label, iteration),
            deal => self.deal(count, deal, self.league(), label, iteration),
        }
        let end = self.builder.binary(BinaryOp::Add, start, half);
        self.builder.set(self.clock, end);
    }

    /// A loop that fills an array.
    pub(super) fn copy(&mut self, range: For) {
        let (mut nest, party) = (self.nest(range), self.whole_team());
        self.cyclic(nest.count, party, nest.label, &mut |this, number| {
            this.mark(number);
            this.enter(&nest.levels, number);
            this.all_apart(std::mem::take(&mut nest.body));
        });
    }

    fn deal(
        &mut self,
        count: Value,
        deal: Deal,
        party: Party,
        label: Label,
        iteration: Iteration<'_, 'w>,
    ) {
        // A CPU runs one party after another, and must not start an endless iteration before an
        // earlier one that faults.
        let takes_blocks =
            self.context.target.class == DeviceClass::Cpu && !self.context.polls.is_empty();
        if deal == Deal::Any && !takes_blocks {
            return self.cyclic(count, party, label, iteration);
        }
        let run = &mut |this: &mut Self, first, length| {
            this.count_to(length, label, &mut |this, offset| {
                let number = this.builder.binary(BinaryOp::Add, first, offset);
                iteration(this, number);
            });
        };
        match deal {
            Deal::Dynamic(chunk) => self.taken_runs(count, chunk, None, run),
            Deal::Guided(chunk) => self.taken_runs(count, chunk, Some(party.count), run),
            _ => self.runs(count, deal, party, run),
        }
    }

    fn first_only(
        &mut self,
        count: Value,
        party: Party,
        label: Label,
        iteration: Iteration<'_, 'w>,
    ) {
        let is_first = self.builder.compare_with(CompareOp::Eq, party.place, 0);
        let none = self.builder.number(self.builder.scalar_of(count), 0);
        let own = self.builder.select(is_first, count, none);
        self.count_to(own, label, iteration);
    }

    /// Calls `run` with the start and the length of each of the party's runs of iterations.
    fn runs(
        &mut self,
        count: Value,
        deal: Deal,
        party: Party,
        run: &mut dyn FnMut(&mut Self, Value, Value),
    ) {
        let scalar = self.builder.scalar_of(count);
        let chunk = match deal {
            Deal::Chunks(length) => {
                let [length, most] =
                    [self.current(length), count].map(|own| self.builder.cast(own, Scalar::U64));
                let length = self.builder.binary(BinaryOp::Min, length, most);
                self.builder.cast(length, scalar)
            }
            _ => {
                let parties = self.builder.cast(party.count, scalar);
                self.divide_up(count, parties)
            }
        };
        let chunk = self.builder.binary_with(BinaryOp::Max, chunk, 1);
        let (chunks, label) = (self.divide_up(count, chunk), self.builder.label());
        self.cyclic(chunks, party, label, &mut |this, number| {
            let first = this.builder.binary(BinaryOp::Mul, number, chunk);
            let left = this.builder.binary(BinaryOp::Sub, count, first);
            let length = this.builder.binary(BinaryOp::Min, chunk, left);
            run(this, first, length);
        });
    }

    pub(super) fn divide_up(&mut self, count: Value, by: Value) -> Value {
        let zero = self.builder.number(self.builder.scalar_of(count), 0);
        self.share_of(count, zero, by)
    }

    /// How many of `place`, `place + step` and so on are below `count`.
    fn share_of(&mut self, count: Value, place: Value, step: Value) -> Value {
        let builder = &mut self.builder;
        let has_work = builder.compare(CompareOp::Lt, place, count);
        let (trips, none) = (
            strided_trips(builder, count, place, step),
            builder.number(builder.scalar_of(count), 0),
        );
        builder.select(has_work, trips, none)
    }

    /// Every n-th iteration, so that neighbouring threads read neighbouring memory.
    pub(super) fn cyclic(
        &mut self,
        count: Value,
        party: Party,
        label: Label,
        iteration: Iteration<'_, 'w>,
    ) {
        let scalar = self.builder.scalar_of(count);
        let [place, step] = [party.place, party.count].map(|own| self.builder.cast(own, scalar));
        let trips = self.share_of(count, place, step);
        self.count_to(trips, label, &mut |this, trip| {
            let skipped = this.builder.binary(BinaryOp::Mul, trip, step);
            let number = this.builder.binary(BinaryOp::Add, place, skipped);
            iteration(this, number);
        });
    }

    pub(super) fn count_to(&mut self, end: Value, label: Label, iteration: Iteration<'_, 'w>) {
        let scalar = self.builder.scalar_of(end);
        let index = self.builder.kernel.values.push(crate::ir::Definition {
            ty: scalar.into(),
            operation: Operation::LoopIndex(label),
        });
        let range = For {
            label,
            index,
            start: self.builder.number(scalar, 0),
            end,
            body: self.block(|this| iteration(this, index)),
            sharing: None,
            unroll: false,
        };
        self.builder.push(Statement::For(range));
    }
}
