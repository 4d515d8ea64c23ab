//! The map and stencil schedules: a group takes a tile of the parallel loops, and a thread several
//! of its iterations.
//!
//! A thread whose copies are all in the interior runs them as one stretch. For any other
//! copy, the nest runs as it is written.

use super::parameters::tiles::{Side, Tiling};
use super::parameters::unroll::Shortcuts;
use super::plain::builtin;
use super::screen::Screen;
use super::unroll::{self, Copier, Position};
use super::{Context, records, transpose};
use crate::ir::BinaryOp::{Add, And, Div, Max, Min, Mul, Rem, Sub};
use crate::ir::CompareOp::{Eq, Lt};
use crate::ir::loops::{advanced, strided};
use crate::ir::walk::first_loop;
use crate::ir::{Block, Builder, Builtin, Scalar, Value, Variable};

pub(super) struct Tile<'a> {
    pub plan: &'a Tiling,
    pub context: &'a Context<'a>,
    /// Its first iteration along each axis. A shifted one may have wrapped below 0.
    pub origin: Vec<Value>,
}

/// One run of the group's threads over the tile.
pub(super) struct Sweep<'a> {
    pub nest: &'a Block,
    pub sides: &'a [Side],
    /// The axes, by how fast neighbouring threads move along them.
    pub order: Vec<usize>,
    pub shortcuts: &'a Shortcuts,
    /// A value of the nest that stands for the iteration's place in a padded copy of the tile.
    pub slot: Option<Value>,
    /// The results of atomics that the nest no longer has.
    pub dropped: &'a [Value],
}

pub(super) fn run(builder: &mut Builder, nest: Block, plan: &Tiling, context: &Context) {
    let take = |builder: &mut Builder, number: Value| {
        let tile = Tile {
            plan,
            context,
            origin: origin(builder, number, plan, context),
        };
        let sweep = Sweep {
            nest: &nest,
            sides: &plan.sides,
            order: (0..plan.sides.len()).collect(),
            shortcuts: &plan.shortcuts,
            slot: None,
            dropped: &[],
        };
        match &plan.staging {
            Some(staging) => transpose::run(builder, &tile, sweep, staging),
            None if !plan.records.is_empty() => records::run(builder, &tile, sweep),
            None => tile.sweep(builder, &sweep),
        }
    };
    let group = builtin(builder, Builtin::Group(0));
    match plan.tiles {
        None => take(builder, group),
        Some(tiles) => {
            let tiles = context.extra(builder, tiles, Scalar::U32);
            let groups = builtin(builder, Builtin::GroupCount(0));
            strided(builder, [group, tiles, groups], take);
        }
    }
}

/// The digits of `number`, lowest first. The last takes all that is left.
pub(super) fn digits(builder: &mut Builder, mut number: Value, radices: &[Value]) -> Vec<Value> {
    let mut digits = Vec::new();
    for radix in &radices[..radices.len() - 1] {
        digits.push(builder.binary(Rem, number, *radix));
        number = builder.binary(Div, number, *radix);
    }
    digits.push(number);
    digits
}

fn origin(builder: &mut Builder, tile: Value, plan: &Tiling, context: &Context) -> Vec<Value> {
    let counts = plan.axes.iter();
    let counts = Vec::from_iter(counts.map(|axis| context.extra(builder, axis.tiles, Scalar::U32)));
    let each = digits(builder, tile, &counts).into_iter();
    let each = each.zip(&plan.axes).zip(&plan.sides);
    let first = each.map(|((tile, axis), side)| {
        let tile = builder.cast(tile, plan.counter);
        let first = builder.binary_with(Mul, tile, side.extent());
        let shift = context.extra(builder, axis.shift, plan.counter);
        builder.binary(Sub, first, shift)
    });
    first.collect()
}

impl Sweep<'_> {
    fn copies(&self) -> u32 {
        self.sides.iter().map(|side| side.copies()).product()
    }

    /// How far a copy is from the first, along each axis.
    fn offsets(&self, mut copy: u32) -> Vec<u32> {
        let offset = |side: &Side| {
            let own = copy % side.copies();
            copy /= side.copies();
            side.offset(own)
        };
        self.sides.iter().map(offset).collect()
    }

    /// The same, for a copy that is a value.
    fn computed_offsets(&self, builder: &mut Builder, mut copy: Value) -> Vec<(Value, u32)> {
        let offset = |side: &Side| {
            let own = builder.binary_with(Rem, copy, side.copies());
            copy = builder.binary_with(Div, copy, side.copies());
            let [turn, within] = [Div, Rem].map(|op| builder.binary_with(op, own, side.run));
            let step = builder.number(Scalar::U32, side.threads * side.run);
            (advanced(builder, within, turn, step), 0)
        };
        self.sides.iter().map(offset).collect()
    }

    /// Where in the tile this thread's first copy is.
    fn corner(&self, builder: &mut Builder) -> Vec<Value> {
        let thread = builtin(builder, Builtin::ThreadInGroup(0));
        let radix = |at: &usize| builder.number(Scalar::U32, self.sides[*at].threads);
        let radices = Vec::from_iter(self.order.iter().map(radix));
        let mut corner = vec![builder.number(Scalar::U32, 0); self.sides.len()];
        for (at, digit) in self.order.iter().zip(digits(builder, thread, &radices)) {
            if self.sides[*at].threads > 1 {
                corner[*at] = builder.binary_with(Mul, digit, self.sides[*at].run);
            }
        }
        corner
    }
}

impl Tile<'_> {
    pub fn sweep(&self, builder: &mut Builder, sweep: &Sweep) {
        let corner = sweep.corner(builder);
        if self.most_lateness() == 0 {
            return self.sweep_from(builder, sweep, corner);
        }
        let firsts =
            Vec::from_iter((0..corner.len()).map(|at| self.iteration(builder, at, corner[at])));
        let (mut origin, late) = (self.origin.clone(), self.lateness(builder, &firsts));
        origin[0] = builder.binary(Add, origin[0], late);
        Tile { origin, ..*self }.sweep_from(builder, sweep, corner);
    }

    /// How much later the fastest axis starts, after so many steps along each.
    fn lateness(&self, builder: &mut Builder, steps: &[Value]) -> Value {
        let mut sum = builder.number(self.plan.counter, 0);
        for (axis, steps) in self
            .plan
            .axes
            .iter()
            .zip(steps)
            .filter(|own| own.0.skew > 0)
        {
            let (steps, skew) = (
                builder.cast(*steps, self.plan.counter),
                builder.number(self.plan.counter, axis.skew),
            );
            sum = advanced(builder, sum, steps, skew);
        }
        builder.binary_with(And, sum, self.plan.sides[0].run - 1)
    }

    /// The most that a thread's other rows start after its first.
    fn most_lateness(&self) -> u32 {
        let is_skewed = self.plan.axes.iter().any(|axis| axis.skew > 0);
        if is_skewed {
            self.plan.sides[0].run - 1
        } else {
            0
        }
    }

    fn sweep_from(&self, builder: &mut Builder, sweep: &Sweep, corner: Vec<Value>) {
        let fixed = |builder: &mut Builder, copy: u32| {
            let offsets = sweep.offsets(copy).into_iter();
            Vec::from_iter(offsets.map(|offset| (builder.number(Scalar::U32, offset), offset)))
        };
        let [mut is_inside, has_work] = self.reach(builder, sweep, &corner, 0);
        if !self.plan.is_rectangular {
            let reached = builder.number(Scalar::U32, 0);
            let reached = builder.variable(reached);
            let probe = self.probe(builder, sweep.nest, reached);
            builder.if_then(is_inside, |builder| {
                for copy in 0..sweep.copies() {
                    let offsets = fixed(builder, copy);
                    self.start_copy(builder, sweep, &corner, &offsets, None)
                        .copy(builder, &probe);
                }
            });
            let reached = builder.get(reached);
            is_inside = builder.compare_with(Eq, reached, sweep.copies());
        }
        let stretch = |builder: &mut Builder, nest: &Block| {
            let copies = (sweep.copies(), self.plan.counter);
            unroll::run(builder, self.context, copies, |builder, copy| {
                let offsets = fixed(builder, copy);
                let mut copier =
                    self.start_copy(builder, sweep, &corner, &offsets, Some(sweep.shortcuts));
                copier.copy(builder, nest);
                copier
            });
        };
        let stops = self.context.plan.faults.stop_threads();
        let screen = (stops && sweep.copies() > 1)
            .then(|| Screen::of(builder, sweep.nest, self.plan.innermost))
            .flatten();
        if let Some(screen) = &screen {
            builder.if_then(is_inside, |builder| stretch(builder, &screen.test));
            let holds = builder.get(screen.holds);
            is_inside = builder.binary(And, is_inside, holds);
        }
        let nest = screen.as_ref().map_or(sweep.nest, |own| &own.unchecked);
        let together = |builder: &mut Builder| stretch(builder, nest);
        let side = sweep.sides[0];
        let is_free = !stops && sweep.slot.is_none();
        if is_free && self.plan.is_rectangular && side.repeats == 1 && sweep.copies() > 1 {
            builder.if_then(is_inside, together);
            return self.share_edges(builder, sweep, &corner);
        }
        let in_turn = |builder: &mut Builder| {
            let [first, end] = [0, sweep.copies()].map(|copy| builder.number(Scalar::U32, copy));
            builder.for_range(first, end, |builder, copy| {
                let offsets = sweep.computed_offsets(builder, copy);
                self.start_copy(builder, sweep, &corner, &offsets, None)
                    .copy(builder, sweep.nest);
            });
        };
        builder.if_else(is_inside, together, |builder| {
            builder.if_then(has_work, in_turn)
        });
    }

    /// The threads of a row share the copies of those among them that are not inside, so that the
    /// one at its end does not keep its whole sub-group waiting.
    fn share_edges(&self, builder: &mut Builder, sweep: &Sweep, corner: &[Value]) {
        let (side, axis, counter) = (sweep.sides[0], &self.plan.axes[0], self.plan.counter);
        let [trips, margin, shift] = [axis.trips, axis.margin, axis.shift]
            .map(|at| self.context.extra(builder, at, counter));
        let start = builder.binary(Add, self.origin[0], shift);
        let column_of = |builder: &mut Builder, iteration: Value| {
            let place = builder.binary(Add, iteration, shift);
            let place = builder.binary(Max, place, start);
            let column = builder.binary(Sub, place, start);
            let column = builder.binary_with(Min, column, side.extent());
            builder.cast(column, Scalar::U32)
        };
        let inner_end = builder.binary(Sub, trips, margin);
        let inner_end = builder.binary_with(Sub, inner_end, self.most_lateness());
        let [low, high, end] = [margin, inner_end, trips].map(|at| column_of(builder, at));
        // The threads that are inside have the columns from `low` to `high`.
        let low = builder.binary_with(Add, low, side.run - 1);
        let [low, high] = [low, high].map(|at| builder.binary_with(And, at, !(side.run - 1)));
        let high = builder.binary(Max, low, high);
        let [are_rows_inside, has_work] = self.reach(builder, sweep, corner, 1);
        let high = builder.select(are_rows_inside, high, low);
        let (skipped, end) = (
            builder.binary(Sub, high, low),
            builder.binary(Max, high, end),
        );
        let (columns, rows) = (builder.binary(Sub, end, skipped), sweep.copies() / side.run);
        let range = [
            builder.binary_with(Div, corner[0], side.run),
            builder.binary_with(Mul, columns, rows),
            builder.number(Scalar::U32, side.threads),
        ];
        let mut corner = corner.to_vec();
        let take = |builder: &mut Builder, number: Value| {
            let [column, row] = [Div, Rem].map(|op| builder.binary_with(op, number, rows));
            let (is_early, late) = (
                builder.compare(Lt, column, low),
                builder.binary(Add, column, skipped),
            );
            corner[0] = builder.select(is_early, column, late);
            let copy = builder.binary_with(Mul, row, side.run);
            let offsets = sweep.computed_offsets(builder, copy);
            self.start_copy(builder, sweep, &corner, &offsets, None)
                .copy(builder, sweep.nest);
        };
        builder.if_then(has_work, |builder| strided(builder, range, take));
    }

    /// Whether all of this thread's copies are inside the margins, and whether any may be in the
    /// nest, by the axes from `first` on.
    fn reach(
        &self,
        builder: &mut Builder,
        sweep: &Sweep,
        corner: &[Value],
        first: usize,
    ) -> [Value; 2] {
        let mut found = [builder.boolean(true); 2];
        let mut spans = sweep.offsets(sweep.copies() - 1);
        spans[0] += self.most_lateness();
        for (at, axis) in self.plan.axes.iter().enumerate().skip(first) {
            let [trips, margin, shift] = [axis.trips, axis.margin, axis.shift]
                .map(|slot| self.context.extra(builder, slot, self.plan.counter));
            let first = self.iteration(builder, at, corner[at]);
            // Below the margin, these wrap to more than any count.
            let from = builder.binary(Sub, first, margin);
            let to = builder.binary_with(Add, from, spans[at]);
            let margins = builder.binary_with(Mul, margin, 2);
            let room = builder.binary(Sub, trips, margins);
            let [unshifted, end] = [first, trips].map(|value| builder.binary(Add, value, shift));
            for (which, value, limit) in [(0, from, room), (0, to, room), (1, unshifted, end)] {
                let holds = builder.compare(Lt, value, limit);
                found[which] = builder.binary(And, found[which], holds);
            }
        }
        found
    }

    fn iteration(&self, builder: &mut Builder, axis: usize, within: Value) -> Value {
        let within = builder.cast(within, self.plan.counter);
        builder.binary(Add, self.origin[axis], within)
    }

    /// The nest with a body that only counts.
    fn probe(&self, builder: &mut Builder, nest: &Block, count: Variable) -> Block {
        let mut probe = nest.clone();
        let innermost = first_loop(&mut probe, &|range| range.label == self.plan.innermost)
            .expect("the plan found it there");
        innermost.body = builder.block(|builder| {
            let before = builder.get(count);
            let after = builder.binary_with(Add, before, 1);
            builder.set(count, after);
        });
        probe
    }

    /// Starts a copy. Each offset is a value, and the same as a number if it is one.
    fn start_copy<'s>(
        &self,
        builder: &mut Builder,
        sweep: &Sweep,
        corner: &[Value],
        offsets: &[(Value, u32)],
        shortcuts: Option<&'s Shortcuts>,
    ) -> Copier<'s> {
        let mut positions = Vec::new();
        let late = self.lateness(builder, &Vec::from_iter(offsets.iter().map(|own| own.0)));
        for (at, (axis, &(distance, offset))) in self.plan.axes.iter().zip(offsets).enumerate() {
            let first = self.iteration(builder, at, corner[at]);
            let mut distance = builder.cast(distance, self.plan.counter);
            if at == 0 {
                distance = builder.binary(Add, distance, late);
            }
            let iteration = builder.binary(Add, first, distance);
            positions.push((axis.label, Position { iteration, offset }));
        }
        let mut copier = Copier::new(shortcuts, positions);
        for value in sweep.dropped {
            copier.substitute(*value, builder.number(builder.scalar_of(*value), 0));
        }
        if let Some(slot) = sweep.slot {
            let [column, row] = [0, 1].map(|at| builder.binary(Add, corner[at], offsets[at].0));
            let pitch = builder.number(Scalar::U32, sweep.sides[0].extent() + 1);
            copier.substitute(slot, advanced(builder, column, row, pitch));
        }
        copier
    }
}
