//! A contraction on a GPU: operands go through two buffers of local memory, and then registers.
//!
//! While a group computes from one buffer, it fetches the next slab for the other, and each thread
//! reads its next fragment while it uses the current one. A slab takes one barrier.

use std::ops::Range;

use super::fetcher::Fetcher;
use super::replica::Replica;
use super::survey::{clipped, reach};
use super::{Job, div_ceil, lane, padded, repeat, scaled, split};
use crate::collective::carrier;
use crate::ir::{BinaryOp, Builder, Builtin, CompareOp, Scalar, Statement, Value, Variable};
use crate::transform::parameters::contraction::{COLUMNS, GROUP_WIDTH, GpuTile, REDUCTION, ROWS};
use crate::transform::plain::builtin;

struct Writer<'a> {
    job: &'a Job<'a>,
    tile: GpuTile,
    fetchers: Vec<Fetcher<'a>>,
    /// This thread's first result in the tile.
    corner: [Value; 2],
    /// Row by row.
    results: Vec<Replica<'a>>,
}

/// For each operand, a vector for each square of results along its side.
type Fragments<T> = Vec<Vec<T>>;

pub(super) fn write(builder: &mut Builder, job: Job, tile: GpuTile) {
    builder.kernel.group_size = Some([tile.threads(), 1, 1]);
    builder.kernel.groups_per_unit = tile.groups_per_unit;
    let job = &job.at_tile(builder, tile.group, 1);
    let reach = reach(builder, job, tile.group, tile.threads());
    let thread = builtin(builder, Builtin::ThreadInGroup(0));
    let operands = job.plan.operands.iter();
    let mut writer = Writer {
        job,
        tile,
        fetchers: Vec::from_iter(
            operands.map(|operand| Fetcher::new(builder, job, tile, operand, thread)),
        ),
        corner: corner(builder, tile, thread),
        results: Vec::new(),
    };
    for row in 0..tile.thread[0] {
        for column in 0..tile.thread[1] {
            let within = [
                writer.place(builder, 0, row),
                writer.place(builder, 1, column),
            ];
            writer.results.push(job.start(builder, within));
        }
    }
    if job.plan.ranged_reduction().is_some() {
        let first = padded(builder, reach.all[0], tile.k);
        let end = builder.binary_with(BinaryOp::And, reach.all[1], !(tile.k - 1));
        let shared = clipped(builder, [first, end], reach.any);
        writer.fringe(builder, [reach.any[0], shared[0]]);
        writer.set_in_range(true);
        builder.push(Statement::Barrier);
        writer.reduction_loop(builder, shared);
        writer.set_in_range(false);
        writer.fringe(builder, [shared[1], reach.any[1]]);
    } else {
        writer.reduction_loop(builder, reach.any);
    }
    if job.plan.has_masked_operands() && job.plan.carried[0].1.is_float() {
        writer.repair(builder, reach.any);
    }
    writer.finish(builder);
}

fn corner(builder: &mut Builder, tile: GpuTile, thread: Value) -> [Value; 2] {
    let shape = tile.warp();
    let [in_warp, warp] = split(builder, thread, shape[0] * shape[1]);
    let [column, row] = split(builder, in_warp, shape[1]);
    let [warp_column, warp_row] = split(builder, warp, tile.group[1] / tile.thread[1] / shape[1]);
    [(0, warp_row, row), (1, warp_column, column)].map(|(side, warp, place)| {
        let place = builder.binary_with(BinaryOp::Mul, place, GROUP_WIDTH);
        scaled(builder, warp, shape[side] * tile.thread[side], place)
    })
}

/// How far a thread's `nth` row or column is from its first.
fn offset(tile: GpuTile, side: usize, nth: u32) -> u32 {
    nth / GROUP_WIDTH * tile.warp()[side] * GROUP_WIDTH + nth % GROUP_WIDTH
}

fn current(builder: &mut Builder, held: &Fragments<Variable>) -> Fragments<Value> {
    let get = |fragment: &Vec<Variable>| fragment.iter().map(|one| builder.get(*one)).collect();
    held.iter().map(get).collect()
}

impl<'a> Writer<'a> {
    /// The place in the tile of this thread's `nth` row or column.
    fn place(&self, builder: &mut Builder, side: usize, nth: u32) -> Value {
        builder.binary_with(
            BinaryOp::Add,
            self.corner[side],
            offset(self.tile, side, nth),
        )
    }

    /// Copies one side's operands of the slab at `k` to `buffer`, and does `meanwhile` while
    /// the loads are on their way.
    fn refill(
        &mut self,
        builder: &mut Builder,
        side: usize,
        k: Value,
        buffer: Value,
        meanwhile: impl FnOnce(&mut Self, &mut Builder),
    ) {
        let own = self
            .fetchers
            .iter()
            .enumerate()
            .filter(|(_, fetcher)| fetcher.operand.side == side);
        let fetched: Vec<_> = own
            .map(|(at, fetcher)| (at, fetcher.fetch(builder, self.job, k)))
            .collect();
        meanwhile(self, builder);
        for (at, fetched) in fetched {
            self.fetchers[at].stash(builder, &fetched, buffer);
        }
    }

    /// The local `k` at which the buffer of slab number `slab` starts.
    fn buffer(&self, builder: &mut Builder, slab: Value) -> Value {
        let parity = builder.binary_with(BinaryOp::And, slab, 1);
        builder.binary_with(BinaryOp::Mul, parity, self.tile.k)
    }

    fn read(&self, builder: &mut Builder, buffer: Value, k: Value) -> Fragments<Value> {
        let fragment = |fetcher: &Fetcher| {
            let side = fetcher.operand.side;
            let start = scaled(builder, buffer, fetcher.pitch, self.corner[side]);
            let [start, k] = [start, k].map(|value| builder.cast(value, Scalar::U64));
            let start = scaled(builder, k, fetcher.pitch, start);
            let ty = fetcher.operand.stream.scalar.vector(GROUP_WIDTH);
            let squares = (0..self.tile.thread[side]).step_by(GROUP_WIDTH as usize);
            Vec::from_iter(squares.map(|nth| {
                let index = builder.binary_with(BinaryOp::Add, start, offset(self.tile, side, nth));
                builder.load(ty, fetcher.local, index)
            }))
        };
        self.fetchers.iter().map(fragment).collect()
    }

    /// Runs iteration `first + k` of the reduction loop for every result.
    fn step(
        &mut self,
        builder: &mut Builder,
        fragments: &Fragments<Value>,
        first: Value,
        k: Value,
    ) {
        let k = builder.binary(BinaryOp::Add, first, k);
        let columns = self.tile.thread[1];
        for nth in 0..self.tile.thread[0] * columns {
            // Odd rows go backwards, so that each result shares an operand's register with the last.
            let (row, along) = (nth / columns, nth % columns);
            let column = if row % 2 == 0 {
                along
            } else {
                columns - 1 - along
            };
            let operands = self
                .fetchers
                .iter()
                .zip(fragments)
                .map(|(fetcher, fragment)| {
                    let nth = [row, column][fetcher.operand.side];
                    lane(
                        builder,
                        fragment[(nth / GROUP_WIDTH) as usize],
                        nth % GROUP_WIDTH,
                    )
                });
            let operands = operands.collect();
            let result = &mut self.results[(row * columns + column) as usize];
            match self.job.plan.has_masked_operands() {
                true => result.step_past_gates(builder, k, operands),
                false => result.step(builder, k, operands),
            }
        }
    }

    /// Reads the next fragments into `held`.
    fn advance(&self, builder: &mut Builder, held: &Fragments<Variable>, buffer: Value, k: Value) {
        let next = self.read(builder, buffer, k);
        for (variable, value) in held.iter().flatten().zip(next.concat()) {
            builder.set(*variable, value);
        }
    }

    /// Computes from slab number `slab` that starts at `first`, and fills the other buffer from
    /// `next`.
    fn slab(
        &mut self,
        builder: &mut Builder,
        held: &Fragments<Variable>,
        slab: Value,
        [first, next]: [Value; 2],
    ) {
        let size = self.tile.k;
        let buffer = self.buffer(builder, slab);
        let other = builder.binary_with(BinaryOp::Xor, buffer, size);
        let step = |this: &mut Self, builder: &mut Builder, ahead: u32, from: Value| {
            let [k, ahead] = [ahead - 1, ahead % size].map(|at| builder.number(Scalar::U32, at));
            let fragments = current(builder, held);
            // Two fragments at once would not fit in few registers.
            if this
                .job
                .context
                .target
                .tuning
                .registers_per_thread
                .is_some()
            {
                this.step(builder, &fragments, first, k);
                this.advance(builder, held, from, ahead);
            } else {
                this.advance(builder, held, from, ahead);
                this.step(builder, &fragments, first, k);
            }
        };
        // Unrolled here and not by the driver, which then keeps one address for all the reads.
        let steps = |aheads: Range<u32>| {
            move |this: &mut Self, builder: &mut Builder| {
                aheads.for_each(|ahead| step(this, builder, ahead, buffer))
            }
        };
        if self
            .fetchers
            .iter()
            .all(|fetcher| fetcher.operand.is_aligned)
        {
            // The sides take turns, so that they share the registers that hold what is fetched.
            self.refill(builder, COLUMNS, next, other, steps(1..size / 2));
            self.refill(builder, ROWS, next, other, steps(size / 2..size));
        } else {
            // Many single loads need the whole slab's time to arrive.
            self.refill(builder, ROWS, next, other, |this, builder| {
                this.refill(builder, COLUMNS, next, other, steps(1..size));
            });
        }
        builder.push(Statement::Barrier);
        step(self, builder, size, other);
    }

    /// Fills the first buffer with the slab at `k`, and gives where that really starts. A slab
    /// that would pass the end starts earlier instead, so no fetch needs a condition.
    fn fill(&mut self, builder: &mut Builder, k: Value) -> Value {
        let zero = builder.number(Scalar::U32, 0);
        let start = if k == zero {
            zero
        } else {
            self.start_for(builder, k)
        };
        self.refill(builder, COLUMNS, start, zero, |this, builder| {
            this.refill(builder, ROWS, start, zero, |_, _| {});
        });
        builder.push(Statement::Barrier);
        start
    }

    fn latest_start(&self, builder: &mut Builder) -> Value {
        builder.binary_with(BinaryOp::Sub, self.job.counts[REDUCTION], self.tile.k)
    }

    fn start_for(&self, builder: &mut Builder, k: Value) -> Value {
        let latest_start = self.latest_start(builder);
        builder.binary(BinaryOp::Min, k, latest_start)
    }

    /// Takes the iterations `range` of the slab in `buffer`, which starts at `start`, one by one.
    fn crawl(&mut self, builder: &mut Builder, buffer: Value, start: Value, range: [Value; 2]) {
        builder.for_range(range[0], range[1], |builder, k| {
            let fragments = self.read(builder, buffer, k);
            self.step(builder, &fragments, start, k);
        });
    }

    /// Runs a range that is empty, or else starts with a slab, and ends with one or with the
    /// reduction loop.
    fn reduction_loop(&mut self, builder: &mut Builder, [from, to]: [Value; 2]) {
        let (size, zero) = (self.tile.k, builder.number(Scalar::U32, 0));
        let start = builder.binary_with(BinaryOp::And, from, !(size - 1));
        self.fill(builder, start);
        let first_fragments = self.read(builder, zero, zero);
        let hold = |fragment: Vec<Value>| {
            fragment
                .into_iter()
                .map(|one| builder.variable(one))
                .collect()
        };
        let held: Fragments<Variable> = first_fragments.into_iter().map(hold).collect();
        let length = builder.binary(BinaryOp::Sub, to, from);
        let [rest, slabs] = split(builder, length, size);
        repeat(builder, slabs, |builder, slab| {
            let first = scaled(builder, slab, size, start);
            let next = builder.binary_with(BinaryOp::Add, first, size);
            let next = self.start_for(builder, next);
            self.slab(builder, &held, slab, [first, next]);
        });
        let (buffer, end) = (
            self.buffer(builder, slabs),
            builder.number(Scalar::U32, size),
        );
        let unseen = builder.binary(BinaryOp::Sub, end, rest);
        let latest_start = self.latest_start(builder);
        self.crawl(builder, buffer, latest_start, [unseen, end]);
    }

    fn set_in_range(&mut self, is_in_range: bool) {
        (self.results.iter_mut()).for_each(|result| result.is_in_range = is_in_range);
    }

    /// Runs any range, slowly. It is for where only some results take part.
    fn fringe(&mut self, builder: &mut Builder, range: [Value; 2]) {
        let (size, zero) = (self.tile.k, builder.number(Scalar::U32, 0));
        let first = builder.binary_with(BinaryOp::Div, range[0], size);
        let end = div_ceil(builder, range[1], size);
        builder.for_range(first, end, |builder, slab| {
            let first = builder.binary_with(BinaryOp::Mul, slab, size);
            let end = builder.binary_with(BinaryOp::Add, first, size);
            builder.push(Statement::Barrier);
            let start = self.fill(builder, first);
            let ks = clipped(builder, range, [first, end]);
            let ks = ks.map(|k| builder.binary(BinaryOp::Sub, k, start));
            self.crawl(builder, zero, start, ks);
        });
    }

    /// Runs the thread's results again as they are written, if a masked zero may have changed one. It
    /// makes NaN of an infinity, and `0.0` of a sum that would have stayed `-0.0`.
    fn repair(&mut self, builder: &mut Builder, [from, to]: [Value; 2]) {
        let (job, (carried, scalar)) = (self.job, self.job.plan.carried[0]);
        let mut is_spoilt = builder.boolean(false);
        for result in &self.results {
            let restarted = job.start(builder, result.within);
            let [start, sum] = [&restarted, result].map(|own| builder.get(own.holder(carried)));
            let (start, sum) = (
                builder.bitcast(start, scalar.unsigned()),
                builder.cast(sum, carrier(scalar)),
            );
            let was_negative =
                builder.compare_with(CompareOp::Eq, start, 1u64 << (scalar.bits() - 1));
            let is_zero = builder.compare_with(CompareOp::Eq, sum, 0);
            let has_lost_sign = builder.binary(BinaryOp::And, was_negative, is_zero);
            let is_nan = builder.compare(CompareOp::Ne, sum, sum);
            let is_wrong = builder.binary(BinaryOp::Or, is_nan, has_lost_sign);
            is_spoilt = builder.binary(BinaryOp::Or, is_spoilt, is_wrong);
        }
        builder.if_then(is_spoilt, |builder| {
            for result in &self.results {
                let restarted = job.start(builder, result.within);
                let start = builder.get(restarted.holder(carried));
                builder.set(result.holder(carried), start);
            }
            builder.for_range(from, to, |builder, k| {
                for result in &mut self.results {
                    let operands = job.load_operands(builder, result.within, k);
                    result.step(builder, k, operands);
                }
            });
        });
        // Results past the edge have read the cells of real ones, which must not be stored before.
        builder.push(Statement::Barrier);
    }

    fn finish(mut self, builder: &mut Builder) {
        for run in self.results.chunks_mut(GROUP_WIDTH as usize) {
            let [has_row, has_column] =
                [ROWS, COLUMNS].map(|side| self.job.exists(builder, side, run[0].within[side]));
            let exists = builder.binary(BinaryOp::And, has_row, has_column);
            builder.if_then(exists, |builder| self.job.end(builder, run));
        }
    }
}
