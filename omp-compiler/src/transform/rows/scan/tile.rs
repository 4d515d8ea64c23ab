//! One tile of a scan. Each member takes runs of adjacent iterations.
//!
//! It first runs only their steps, from nothing. The members scan those summaries, and each then
//! runs its iterations whole, from the state before them. All of that is one stretch of code, so an
//! element is loaded once, unless the summaries are so large that a run must be long.

use super::Scanner;
use super::predicate::write_flat;
use crate::analysis::interior::Settled;
use crate::collective::{self, Combiner, LookBack, Segments, select};
use crate::ir::BinaryOp::{Add, And, Div, Min, Mul, Or, Rem, Shl, Shr, Sub};
use crate::ir::CompareOp::{Eq, Gt, Le, Lt};
use crate::ir::loops::advanced;
use crate::ir::{Builder, Label, Scalar, Statement, UnaryOp, Value, Variable};
use crate::transform::parameters::rows::RowPhase;
use crate::transform::parameters::tiles::Side;
use crate::transform::parameters::unroll::Shortcuts;
use crate::transform::unroll::{self, Copier};

#[derive(Clone, Copy)]
pub(super) enum Task<'a> {
    /// Only adds its summary to the one in the variables.
    SumUp,
    /// Runs it from the state in the variables.
    Run,
    /// Runs it from what all earlier tiles make of that state.
    LookBack(&'a LookBack),
}

/// What the pieces of a tile's code hand to each other.
struct Tile<'a> {
    task: Task<'a>,
    is_full: bool,
    /// Its first iteration, and the end of those that the loop has.
    bounds: [Value; 2],
    /// The state before it.
    earlier: Vec<Value>,
    /// The same for the variables that run in order.
    earlier_in_order: Vec<Value>,
    /// The summary of each of this member's runs, and later of all that leads to each from `start`.
    runs: Vec<Vec<Value>>,
    start: Vec<Value>,
    /// For the state after the tile.
    next: Vec<Variable>,
    exit: Label,
}

impl Scanner<'_> {
    /// Leaves every member with the state after the tile that has this number.
    pub(super) fn tile(&mut self, builder: &mut Builder, number: Value, task: Task, is_full: bool) {
        let (member, side, scan) = (self.member, self.pass.side, self.scan);
        let first = builder.binary_with(Mul, number, side.extent());
        let end = match is_full {
            true => builder.binary_with(Add, first, side.extent()),
            false => self.count,
        };
        if side.threads == 1 && matches!(task, Task::Run) {
            return builder.if_then(member.has_row, |builder| {
                self.sweep(builder, &self.whole, [first, end])
            });
        }
        let earlier = self.summary.get(builder);
        let mut tile = Tile {
            task,
            is_full,
            bounds: [first, end],
            next: Vec::from_iter(earlier.iter().map(|own| builder.variable(*own))),
            earlier,
            earlier_in_order: collective::get(builder, &scan.in_order),
            runs: Vec::new(),
            start: Vec::new(),
            exit: builder.label(),
        };
        let (side, own) = self.own_side(builder, &tile);
        let [own_in_order, next_in_order] = self.step_in_order(builder, [first, end], own[0]);
        let body = builder.block(|builder| match scan.affine.is_heavy() {
            true => self.in_loops(builder, &mut tile, (side, own), &own_in_order),
            false => self.in_one_stretch(builder, &mut tile, (side, own[0]), &own_in_order),
        });
        let (label, next) = (tile.exit, tile.next);
        builder.push(Statement::Scope { label, body });
        let next = collective::get(builder, &next);
        self.summary.set(builder, &next);
        collective::set(builder, &scan.in_order, &next_in_order);
    }

    /// Sets the variables for a run: to nothing for its steps, and later to the state before it.
    fn start_run(&self, builder: &mut Builder, tile: &Tile, run: u32, in_order: &[Value]) {
        let start = match tile.runs.get(run as usize) {
            Some(lead) => self.summary.apply(builder, &tile.start, lead),
            None => self.nothing.clone(),
        };
        self.summary.set(builder, &start);
        collective::set(builder, &self.scan.in_order, in_order);
    }

    fn in_loops(
        &mut self,
        builder: &mut Builder,
        tile: &mut Tile,
        (side, own): (Side, [Value; 2]),
        in_order: &[Value],
    ) {
        self.start_run(builder, tile, 0, in_order);
        self.sweep(builder, &self.steps, own);
        tile.runs.push(self.summary.get(builder));
        self.meet(builder, tile, side);
        if !matches!(tile.task, Task::SumUp) {
            self.start_run(builder, tile, 0, in_order);
            self.sweep(builder, &self.whole, own);
        }
    }

    fn in_one_stretch(
        &mut self,
        builder: &mut Builder,
        tile: &mut Tile,
        (side, own): (Side, Value),
        in_order: &[Value],
    ) {
        let (member, pass, copies) = (self.member, self.pass, side.copies());
        let mut shortcuts = match tile.is_full {
            true => pass.shortcuts.clone(),
            false => Shortcuts {
                harmless: Vec::new(),
                ..pass.shortcuts.unaligned()
            },
        };
        let checks = self.scan.limits.iter();
        (shortcuts.settled).extend(checks.map(|own| (own.check, Settled::Truth(true))));
        shortcuts.settled.sort_by_key(|own| own.0);
        let only_steps = matches!(tile.task, Task::SumUp);
        let pieces = (
            copies + 1 + if only_steps { 0 } else { copies },
            member.plan.counter,
        );
        unroll::run(builder, member.context, pieces, |builder, piece| {
            if piece == copies {
                self.meet(builder, tile, side);
                return Copier::default();
            }
            let (copy, is_step) = (piece % (copies + 1), piece < copies);
            if copy % side.run == 0 {
                self.start_run(builder, tile, copy / side.run, in_order);
            }
            let code = if is_step { &self.steps } else { &self.whole };
            let mut copier = member.copier(builder, pass, (own, side.offset(copy)), &shortcuts);
            if tile.is_full {
                let iteration = builder.block(|builder| _ = copier.copy(builder, code));
                write_flat(builder, iteration);
            } else {
                let iteration = builder.binary_with(Add, own, side.offset(copy));
                let exists = builder.compare(Lt, iteration, tile.bounds[1]);
                builder.if_then(exists, |builder| _ = copier.copy(builder, code));
            }
            if is_step && (copy + 1) % side.run == 0 {
                tile.runs.push(self.summary.get(builder));
            }
            copier
        });
    }

    /// Has the first member run the tile in order.
    fn run_alone(&self, builder: &mut Builder, tile: &Tile) {
        self.summary.set(builder, &tile.earlier);
        collective::set(builder, &self.scan.in_order, &tile.earlier_in_order);
        builder.if_then(self.member.leads, |builder| {
            self.sweep(builder, &self.whole, tile.bounds)
        });
    }

    /// Leaves the tile to the first member unless its cursors stay below their limits, up to `next`.
    fn test_limits(&self, builder: &mut Builder, tile: &Tile, next: &[Value]) {
        let (mut is_over, most) = (builder.boolean(false), i32::MAX);
        for limit in &self.scan.limits {
            let at = self.summary.position(limit.cursor);
            let [first, last, bound] =
                [tile.earlier[at], next[at], limit.bound].map(|own| builder.cast(own, Scalar::U64));
            let [scale, offset] =
                [limit.scale, limit.offset].map(|own| builder.number(Scalar::U64, own));
            let (end, bound) = (
                advanced(builder, offset, last, scale),
                builder.binary_with(Min, bound, most),
            );
            for test in [
                builder.compare_with(Gt, first, most),
                builder.compare(Gt, end, bound),
            ] {
                is_over = builder.binary(Or, is_over, test);
            }
        }
        builder.if_then(is_over, |builder| {
            self.run_alone(builder, tile);
            builder.push(Statement::Break(tile.exit));
        });
    }

    /// How the members that take turns at runs cover their share, and this one's first iteration and
    /// the end of its run. A sub-group's share is all of a piece, so that it meets the others only once.
    fn own_side(&self, builder: &mut Builder, tile: &Tile) -> (Side, [Value; 2]) {
        let (member, mut side, [first, end]) = (self.member, self.pass.side, tile.bounds);
        let counter = member.plan.counter;
        let mut run = builder.number(counter, side.run);
        if self.scan.affine.is_heavy() {
            let length = builder.binary(Sub, end, first);
            let padded = builder.binary_with(Add, length, side.threads * side.run - 1);
            let strips = builder.binary_with(Div, padded, side.threads * side.run);
            run = builder.binary(Mul, strips, run);
        } else if let Some(width) = member
            .context
            .target
            .sub_group_size
            .filter(|_| side.repeats > 1)
        {
            side.threads = side.threads.min(width);
        }
        let number = builder.cast(member.number, counter);
        let [share, turn] = [Div, Rem].map(|op| builder.binary_with(op, number, side.threads));
        let extent = builder.number(counter, side.extent());
        let start = advanced(builder, first, share, extent);
        let own = advanced(builder, start, turn, run);
        let next = builder.binary(Add, own, run);
        (side, [own, builder.binary(Min, next, end)])
    }

    /// The variables that run in order, before the iteration `own` and after all of these.
    fn step_in_order(
        &self,
        builder: &mut Builder,
        [first, end]: [Value; 2],
        own: Value,
    ) -> [Vec<Value>; 2] {
        let variables = &self.scan.in_order;
        let now = collective::get(builder, variables);
        let kept = Vec::from_iter(now.into_iter().map(|own| builder.variable(own)));
        let mut range = builder.empty_loop(first, end);
        range.body = builder.block(|builder| {
            let [old, held] = [variables, &kept].map(|own| collective::get(builder, own));
            let is_before = builder.compare(Le, range.index, own);
            let held = select(builder, is_before, [&old, &held]);
            collective::set(builder, &kept, &held);
            let (at, shortcuts) = ((range.index, 0), &self.pass.shortcuts);
            (self.member.copier(builder, self.pass, at, shortcuts)).copy(builder, &self.in_order);
            // Every iteration takes the same step, so none follows one that changes nothing.
            let mut rests = builder.boolean(true);
            for pair in old.into_iter().zip(collective::get(builder, variables)) {
                let [old, new] = <[Value; 2]>::from(pair).map(|own| match builder.scalar_of(own) {
                    scalar if scalar.is_float() => builder.bitcast(own, scalar.unsigned()),
                    _ => own,
                });
                let is_same = builder.compare(Eq, old, new);
                rests = builder.binary(And, rests, is_same);
            }
            builder.if_then(rests, |builder| builder.push(Statement::Break(range.label)));
        });
        if !variables.is_empty() {
            builder.push(Statement::For(range));
        }
        [&kept, variables].map(|own| collective::get(builder, own))
    }

    /// The code between the steps and the whole iterations.
    fn meet(&mut self, builder: &mut Builder, tile: &mut Tile, side: Side) {
        let (member, Segments { members, stride }) = (self.member, self.member.segments());
        let (summary, group, nothing) = (&self.summary, &mut self.group, &self.nothing[..]);
        let [turns, shares] = [
            (side.threads, stride),
            (members / side.threads, stride * side.threads),
        ]
        .map(|(members, stride)| Segments { members, stride });
        let share = match self.scan.most_counted {
            Some(most) => {
                let scan = |builder: &mut Builder, word| {
                    let zero = builder.number(Scalar::U32, 0);
                    group
                        .scan(builder, (&vec![Add], &[zero]), vec![word], turns)
                        .map(|own| own[0])
                };
                link_counts(
                    builder,
                    &mut tile.runs,
                    most * side.threads * side.run,
                    scan,
                )
            }
            None => {
                let mut scan = |builder: &mut Builder, own: &[Value]| {
                    group.scan(builder, (summary, nothing), own.to_vec(), turns)
                };
                let (first, later) = tile.runs.split_first_mut().expect("a member has a run");
                let mut all;
                [*first, all] = scan(builder, first);
                for run in later {
                    let [before, total] = scan(builder, run);
                    *run = summary.combine(builder, &all, &before);
                    all = summary.combine(builder, &all, &total);
                }
                all
            }
        };
        let [before, total] = group.scan(builder, (summary, nothing), share, shares);
        match tile.task {
            Task::SumUp => {
                let both = summary.combine(builder, &tile.earlier, &total);
                return collective::set(builder, &tile.next, &both);
            }
            Task::Run => {}
            Task::LookBack(tiles) => {
                let before = tiles.run(builder, group, (summary, nothing), &total);
                tile.earlier = summary.apply(builder, &tile.earlier, &before);
            }
        }
        let next = summary.apply(builder, &tile.earlier, &total);
        collective::set(builder, &tile.next, &next);
        tile.start = match shares.members {
            1 => tile.earlier.clone(),
            _ => summary.apply(builder, &tile.earlier, &before),
        };
        if !self.scan.affine.is_exact && !matches!(member.phase, RowPhase::Part(_)) {
            self.settle_doubt(builder, tile);
        }
        if !self.scan.limits.is_empty() {
            self.test_limits(builder, tile, &next);
        }
        if member.row_threads.is_across {
            let stands_in = builder.unary(UnaryOp::Not, member.has_row);
            builder.if_then(stands_in, |builder| {
                builder.push(Statement::Break(tile.exit))
            });
        }
    }

    /// If any member has a float in doubt, the first runs the tile alone.
    fn settle_doubt(&mut self, builder: &mut Builder, tile: &Tile) {
        let (member, segments) = (self.member, self.member.segments());
        for lead in &tile.runs {
            self.summary.apply(builder, &tile.start, lead);
        }
        let voters = if member.meets_team() {
            self.group.whole()
        } else {
            segments
        };
        let own = Vec::from_iter(self.summary.doubt(builder));
        let none = builder.boolean(false);
        let doubts = self.group.scan(builder, (&vec![Or], &[none]), own, voters)[1][0];
        builder.if_then(doubts, |builder| {
            self.summary.forget_doubt(builder);
            self.run_alone(builder, tile);
            let reached = self.summary.get(builder);
            let reached = self.group.first_of(builder, &reached, segments);
            collective::set(builder, &tile.next, &reached);
            builder.push(Statement::Break(tile.exit));
        });
    }
}

/// Gives each run the counts before it, from the first turn on, and gives those of all turns. No turn
/// counts over `most`, so several share a word, and one `scan` and one product add up all of them.
fn link_counts(
    builder: &mut Builder,
    runs: &mut [Vec<Value>],
    most: u32,
    mut scan: impl FnMut(&mut Builder, Value) -> [Value; 2],
) -> Vec<Value> {
    let fits = |bits: &u32| u64::from(most) * u64::from(32 / bits) < 1 << bits;
    let bits = [8, 16].into_iter().find(fits).unwrap_or(32);
    let (shifts, zero) = (
        (0..32).step_by(bits as usize),
        builder.number(Scalar::U32, 0),
    );
    let ones: u32 = shifts.clone().map(|shift| 1 << shift).sum();
    Vec::from_iter((0..runs[0].len()).map(|at| {
        let (scalar, mut all) = (builder.scalar_of(runs[0][at]), zero);
        for turns in runs.chunks_mut((32 / bits) as usize) {
            let word = turns
                .iter()
                .zip(shifts.clone())
                .fold(zero, |word, (run, shift)| {
                    let count = builder.cast(run[at], scalar.unsigned());
                    let count = builder.cast(count, Scalar::U32);
                    let field = builder.binary_with(Shl, count, shift);
                    builder.binary(Add, word, field)
                });
            let [before, total] = scan(builder, word);
            let earlier_turns = builder.binary_with(Mul, total, ones - 1);
            let leads = builder.binary(Add, before, earlier_turns);
            for (run, shift) in turns.iter_mut().zip(shifts.clone()) {
                let lead = builder.binary_with(Shr, leads, shift);
                let lead = builder.binary_with(And, lead, u32::MAX >> (32 - bits));
                let lead = builder.binary(Add, all, lead);
                run[at] = builder.cast(lead, scalar);
            }
            let sums = builder.binary_with(Mul, total, ones);
            let sum = builder.binary_with(Shr, sums, 32 - bits);
            all = builder.binary(Add, all, sum);
        }
        builder.cast(all, scalar)
    }))
}
