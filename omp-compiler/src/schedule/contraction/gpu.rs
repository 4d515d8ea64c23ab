//! A contraction on a GPU: operands go through two buffers of local memory, and then registers.
//!
//! While a group computes from one buffer, it fetches the next slab for the other, and each thread
//! reads its next fragment while it uses the current one. A slab takes one barrier.

use std::ops::Range;

use super::fetcher::{Fetcher, split};
use super::replica::Replica;
use super::{Job, compose, lane, scaled};
use crate::ir::{BinaryOp, Builder, Builtin, CompareOp, Scalar, Statement, Value, Variable};
use crate::plan::contraction::{GROUP_WIDTH, GpuTile, Side};
use crate::schedule::plain::builtin;

/// The rows and columns of threads in 32 neighbours, which keeps their reads of local memory few.
const WARP: [u32; 2] = [4, 8];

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

pub(super) fn write<'a>(builder: &mut Builder, job: &'a Job<'a>, tile: GpuTile) {
    builder.kernel.group_size = Some([tile.threads(), 1, 1]);
    builder.kernel.groups_per_unit = tile.groups_per_unit;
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
            writer.results.push(job.begin(builder, within));
        }
    }
    writer.depth_loop(builder);
    writer.finish(builder);
}

fn corner(builder: &mut Builder, tile: GpuTile, thread: Value) -> [Value; 2] {
    let [in_warp, warp] = split(builder, thread, WARP[0] * WARP[1]);
    let [column, row] = split(builder, in_warp, WARP[1]);
    let [warp_column, warp_row] = split(builder, warp, tile.group[1] / tile.thread[1] / WARP[1]);
    [(0, warp_row, row), (1, warp_column, column)].map(|(side, warp, place)| {
        let place = builder.binary_with(BinaryOp::Mul, place, GROUP_WIDTH);
        scaled(builder, warp, WARP[side] * tile.thread[side], place)
    })
}

/// How far a thread's `nth` row or column is from its first.
fn offset(side: usize, nth: u32) -> u32 {
    nth / GROUP_WIDTH * WARP[side] * GROUP_WIDTH + nth % GROUP_WIDTH
}

impl Writer<'_> {
    /// The place in the tile of this thread's `nth` row or column.
    fn place(&self, builder: &mut Builder, side: usize, nth: u32) -> Value {
        builder.binary_with(BinaryOp::Add, self.corner[side], offset(side, nth))
    }

    /// Copies one side's operands of the slab at `depth` to `buffer`, and does `meanwhile` while
    /// the loads are on their way.
    fn refill(
        &mut self,
        builder: &mut Builder,
        side: Side,
        depth: Value,
        buffer: Value,
        meanwhile: impl FnOnce(&mut Self, &mut Builder),
    ) {
        let own = self
            .fetchers
            .iter()
            .enumerate()
            .filter(|(_, fetcher)| fetcher.operand.side == side);
        let fetched: Vec<_> = own
            .map(|(at, fetcher)| (at, fetcher.fetch(builder, self.job, depth)))
            .collect();
        meanwhile(self, builder);
        for (at, fetched) in fetched {
            self.fetchers[at].stash(builder, &fetched, buffer);
        }
    }

    /// The local depth at which the buffer of slab number `slab` starts.
    fn buffer(&self, builder: &mut Builder, slab: Value) -> Value {
        let parity = builder.binary_with(BinaryOp::And, slab, 1);
        builder.binary_with(BinaryOp::Mul, parity, self.tile.depth)
    }

    fn read(&self, builder: &mut Builder, buffer: Value, depth: Value) -> Fragments<Value> {
        let fragment = |fetcher: &Fetcher| {
            let side = fetcher.operand.side as usize;
            let start = scaled(builder, buffer, fetcher.pitch, self.corner[side]);
            let [start, depth] = [start, depth].map(|value| builder.cast(value, Scalar::U64));
            let start = scaled(builder, depth, fetcher.pitch, start);
            let ty = fetcher.operand.stream.scalar.vector(GROUP_WIDTH);
            let squares = (0..self.tile.thread[side]).step_by(GROUP_WIDTH as usize);
            Vec::from_iter(squares.map(|nth| {
                let index = builder.binary_with(BinaryOp::Add, start, offset(side, nth));
                builder.load(ty, fetcher.local, index)
            }))
        };
        self.fetchers.iter().map(fragment).collect()
    }

    /// Runs iteration `first + depth` of the depth loop for every result.
    fn step(
        &mut self,
        builder: &mut Builder,
        fragments: &Fragments<Value>,
        first: Value,
        depth: Value,
    ) {
        let depth = builder.binary(BinaryOp::Add, first, depth);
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
                    let nth = [row, column][fetcher.operand.side as usize];
                    lane(
                        builder,
                        fragment[(nth / GROUP_WIDTH) as usize],
                        nth % GROUP_WIDTH,
                    )
                });
            let operands = operands.collect();
            self.results[(row * columns + column) as usize].step(builder, depth, operands);
        }
    }

    /// Gives the fragments that `held` has, and reads the next ones into it.
    fn advance(
        &self,
        builder: &mut Builder,
        held: &Fragments<Variable>,
        buffer: Value,
        depth: Value,
    ) -> Fragments<Value> {
        let current = held
            .iter()
            .map(|fragment| fragment.iter().map(|one| builder.get(*one)).collect());
        let current = current.collect();
        let next = self.read(builder, buffer, depth);
        for (variable, value) in held.iter().flatten().zip(next.concat()) {
            builder.set(*variable, value);
        }
        current
    }

    /// Computes from slab number `slab`, and fills the other buffer with the one at depth `next`.
    fn slab(
        &mut self,
        builder: &mut Builder,
        held: &Fragments<Variable>,
        slab: Value,
        next: Value,
    ) {
        let size = self.tile.depth;
        let first = builder.binary_with(BinaryOp::Mul, slab, size);
        let buffer = self.buffer(builder, slab);
        let other = builder.binary_with(BinaryOp::Xor, buffer, size);
        let step = |this: &mut Self, builder: &mut Builder, ahead: u32, from: Value| {
            let [depth, ahead] =
                [ahead - 1, ahead % size].map(|at| builder.number(Scalar::U32, at));
            let fragments = this.advance(builder, held, from, ahead);
            this.step(builder, &fragments, first, depth);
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
            self.refill(builder, Side::Columns, next, other, steps(1..size / 2));
            self.refill(builder, Side::Rows, next, other, steps(size / 2..size));
        } else {
            // Many single loads need the whole slab's time to arrive.
            self.refill(builder, Side::Rows, next, other, |this, builder| {
                this.refill(builder, Side::Columns, next, other, steps(1..size));
            });
        }
        builder.push(Statement::Barrier);
        step(self, builder, size, other);
    }

    /// A last slab that would pass the end starts earlier instead, so no fetch needs a condition.
    fn depth_loop(&mut self, builder: &mut Builder) {
        let (size, zero) = (self.tile.depth, builder.number(Scalar::U32, 0));
        let latest_start = builder.binary_with(BinaryOp::Sub, self.job.depth, size);
        self.refill(builder, Side::Columns, zero, zero, |this, builder| {
            this.refill(builder, Side::Rows, zero, zero, |_, _| {});
        });
        builder.push(Statement::Barrier);
        let first_fragments = self.read(builder, zero, zero);
        let hold = |fragment: Vec<Value>| {
            fragment
                .into_iter()
                .map(|one| builder.variable(one))
                .collect()
        };
        let held: Fragments<Variable> = first_fragments.into_iter().map(hold).collect();
        let [rest, slabs] = split(builder, self.job.depth, size);
        builder.for_range(zero, slabs, |builder, slab| {
            let first = builder.binary_with(BinaryOp::Mul, slab, size);
            let next = builder.binary_with(BinaryOp::Add, first, size);
            let next = builder.binary(BinaryOp::Min, next, latest_start);
            self.slab(builder, &held, slab, next);
        });
        let (buffer, end) = (
            self.buffer(builder, slabs),
            builder.number(Scalar::U32, size),
        );
        let unseen = builder.binary(BinaryOp::Sub, end, rest);
        builder.for_range(unseen, end, |builder, depth| {
            let fragments = self.read(builder, buffer, depth);
            self.step(builder, &fragments, latest_start, depth);
        });
    }

    fn finish(mut self, builder: &mut Builder) {
        let mut results = std::mem::take(&mut self.results);
        let columns = self.tile.thread[1];
        let firsts = (0..).step_by(GROUP_WIDTH as usize);
        for (at, run) in firsts.zip(results.chunks_mut(GROUP_WIDTH as usize)) {
            let has_row = self.exists(builder, 0, at / columns);
            let has_column = self.exists(builder, 1, at % columns);
            let exists = builder.binary(BinaryOp::And, has_row, has_column);
            builder.if_then(exists, |builder| {
                self.finish_run(builder, run, at % columns)
            });
        }
    }

    fn exists(&self, builder: &mut Builder, side: usize, nth: u32) -> Value {
        let within = self.place(builder, side, nth);
        let position = builder.binary(BinaryOp::Add, self.job.origin[side], within);
        builder.compare(CompareOp::Lt, position, self.job.counts[side])
    }

    /// Finishes neighbouring columns, of which the first exists. So do the rest, if a cell is aligned.
    fn finish_run(&self, builder: &mut Builder, run: &mut [Replica], first: u32) {
        let cells = self.job.plan.cells.iter().enumerate();
        let aligned: Vec<_> = cells.filter(|(_, cell)| cell.is_aligned).collect();
        for (at, cell) in aligned.iter().filter(|(_, cell)| !cell.is_early) {
            let index = run[0].cell_index(builder, cell);
            let vector = builder.load(
                cell.stream.scalar.vector(GROUP_WIDTH),
                cell.stream.memory,
                index,
            );
            for (nth, result) in (0..).zip(&*run) {
                let value = lane(builder, vector, nth);
                builder.set(result.cells[*at], value);
            }
        }
        for (nth, result) in (first..).zip(&mut *run) {
            let mut finish =
                |builder: &mut Builder| result.finish(builder, |cell| !cell.is_aligned);
            if nth == first || !aligned.is_empty() {
                finish(builder);
            } else {
                let exists = self.exists(builder, 1, nth);
                builder.if_then(exists, finish);
            }
        }
        for (at, cell) in aligned.iter().filter(|(_, cell)| cell.is_stored) {
            let values = run
                .iter()
                .map(|result| builder.get(result.cells[*at]))
                .collect();
            let (vector, index) = (compose(builder, values), run[0].cell_index(builder, cell));
            builder.store(cell.stream.memory, index, vector);
        }
    }
}
