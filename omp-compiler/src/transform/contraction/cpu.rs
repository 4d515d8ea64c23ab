//! A contraction on a CPU: each work-item packs panels of the columns' operands, and runs a small
//! tile of vector registers over them. Between panels, results wait in private memory.

use super::lanes::Lanes;
use super::replica::Replica;
use super::survey::reach;
use super::{Job, compose, div_ceil, repeat, scaled};
use crate::ir::{BinaryOp, Builder, CompareOp, Memory, Operation, Scalar, Space, Statement, Value};
use crate::transform::add_memory;
use crate::transform::parameters::contraction::{
    COLUMNS, Carried, CpuTile, REDUCTION, ROWS, Stream,
};

/// A vector of results in registers.
struct Held<'a> {
    results: Lanes<'a>,
    /// Its first row and column in its block, and its place in the state.
    offset: [u32; 2],
    place: Value,
}

struct Writer<'a> {
    job: &'a Job<'a>,
    tile: CpuTile,
    /// The results of one tile of registers.
    block: [u32; 2],
    /// How many of this item's rows and columns exist, and the blocks that cover them.
    extents: [Value; 2],
    blocks: [Value; 2],
    /// Row by row, for each thing that results carry.
    state: Vec<(Carried, Scalar, Memory)>,
    /// For each operand. That of the columns goes block by block, and then one `k` after another.
    /// That of the rows has one block, row by row, and is only used if they are out of order where
    /// they are.
    panels: Vec<Memory>,
}

pub(super) fn write(builder: &mut Builder, job: Job, tile: CpuTile) {
    builder.kernel.group_size = Some([1; 3]);
    let job = &job.at_tile(builder, tile.item, 1);
    let [from, to] = reach(builder, job, tile.item, 1).any;
    let writer = Writer::new(builder, job, tile);
    let padded = [0, 1]
        .map(|side| builder.binary_with(BinaryOp::Mul, writer.blocks[side], writer.block[side]));
    writer.each_result(builder, padded, |builder, result, place| {
        for (carried, scalar, memory) in &writer.state {
            let value = builder.get(result.holder(*carried));
            let value = builder.cast(value, stored(*scalar));
            builder.store(*memory, place, value);
        }
    });
    let length = builder.binary(BinaryOp::Sub, to, from);
    let panels = div_ceil(builder, length, tile.k);
    repeat(builder, panels, |builder, panel| {
        let first = scaled(builder, panel, tile.k, from);
        let left = builder.binary(BinaryOp::Sub, to, first);
        let count = builder.binary_with(BinaryOp::Min, left, tile.k);
        for at in writer.operands(COLUMNS) {
            writer.pack_columns(builder, at, first, count);
        }
        repeat(builder, writer.blocks[0], |builder, row| {
            for at in writer.operands(ROWS).filter(|at| !writer.is_in_order(*at)) {
                writer.pack_rows(builder, at, row, first, count);
            }
            repeat(builder, writer.blocks[1], |builder, column| {
                writer.run_block(builder, [row, column], first, count);
            });
        });
    });
    writer.each_result(builder, writer.extents, |builder, result, place| {
        for (carried, scalar, memory) in &writer.state {
            let value = restore(builder, *scalar, 1, *memory, place);
            builder.set(result.holder(*carried), value);
        }
        job.end(builder, std::slice::from_mut(result));
    });
}

/// The type that holds `scalar` in memory.
fn stored(scalar: Scalar) -> Scalar {
    if scalar == Scalar::Bool {
        Scalar::U8
    } else {
        scalar
    }
}

fn restore(
    builder: &mut Builder,
    scalar: Scalar,
    lanes: u32,
    memory: Memory,
    index: Value,
) -> Value {
    let value = builder.load(stored(scalar).vector(lanes), memory, index);
    if scalar != Scalar::Bool {
        return value;
    }
    let zero = builder.binary(BinaryOp::Xor, value, value);
    builder.compare(CompareOp::Ne, value, zero)
}

/// The iterations that a panel has room for. The spare one keeps its lines in different sets of the
/// cache.
fn pitch(tile: CpuTile) -> u32 {
    tile.k + 1
}

/// Neighbours that need not be aligned.
fn load(builder: &mut Builder, stream: &Stream, index: Value, lanes: u32) -> Value {
    let load = Operation::Load {
        memory: stream.memory,
        index,
        aligned: lanes == 1,
    };
    builder.compute(stream.scalar.vector(lanes), load)
}

fn reserve(builder: &mut Builder, name: &str, scalar: Scalar, count: u32) -> Memory {
    let space = Space::Private {
        bytes: count * scalar.bytes(),
    };
    let memory = add_memory(&mut builder.kernel, name, space, Some(scalar));
    builder.push(Statement::Reserve(memory));
    memory
}

impl<'a> Writer<'a> {
    fn new(builder: &mut Builder, job: &'a Job<'a>, tile: CpuTile) -> Self {
        let block = [tile.registers[0], tile.registers[1] * tile.lanes];
        let extents = [0, 1].map(|side| {
            let left = builder.binary(BinaryOp::Sub, job.counts[side], job.origin[side]);
            builder.binary_with(BinaryOp::Min, left, tile.item[side])
        });
        let state = job.plan.carried.iter().map(|&(carried, scalar)| {
            (
                carried,
                scalar,
                reserve(
                    builder,
                    "results",
                    stored(scalar),
                    tile.item[0] * tile.item[1],
                ),
            )
        });
        let state = state.collect();
        let panels = job.plan.operands.iter().map(|operand| {
            let width = [block[ROWS], tile.item[COLUMNS]][operand.side];
            reserve(builder, "panel", operand.stream.scalar, pitch(tile) * width)
        });
        Self {
            job,
            tile,
            block,
            extents,
            state,
            panels: panels.collect(),
            blocks: [0, 1].map(|side| div_ceil(builder, extents[side], block[side])),
        }
    }

    /// Visits each result, freshly begun, with its place in the state.
    fn each_result(
        &self,
        builder: &mut Builder,
        [rows, columns]: [Value; 2],
        visit: impl FnOnce(&mut Builder, &mut Replica<'a>, Value),
    ) {
        repeat(builder, rows, |builder, row| {
            repeat(builder, columns, |builder, column| {
                let mut result = self.job.start(builder, [row, column]);
                let place = scaled(builder, row, self.tile.item[1], column);
                visit(builder, &mut result, place);
            });
        });
    }

    /// The positions of one side's operands.
    fn operands(&self, side: usize) -> impl Iterator<Item = usize> {
        (0..self.panels.len()).filter(move |at| self.job.plan.operands[*at].side == side)
    }

    /// Where a block of columns has its operands for a `k` of the panel.
    fn packed_place(&self, builder: &mut Builder, block: Value, k: Value) -> Value {
        let [block, k] = [block, k].map(|value| builder.cast(value, Scalar::U64));
        let line = scaled(builder, block, pitch(self.tile), k);
        builder.binary_with(BinaryOp::Mul, line, self.block[COLUMNS])
    }

    fn pack_columns(&self, builder: &mut Builder, at: usize, first: Value, count: Value) {
        let operand = &self.job.plan.operands[at];
        let pack = |builder: &mut Builder, block: Value, within: Value| {
            let line = [
                self.packed_place(builder, block, within),
                builder.binary_with(BinaryOp::Mul, block, self.block[COLUMNS]),
                builder.binary(BinaryOp::Add, first, within),
            ];
            let copy =
                |lanes| move |builder: &mut Builder| self.pack_line(builder, at, line, lanes);
            if !operand.stream.is_dense(COLUMNS) {
                return copy(1)(builder);
            }
            let end = builder.binary_with(BinaryOp::Add, line[1], self.block[COLUMNS]);
            let is_whole = builder.compare(CompareOp::Le, end, self.extents[COLUMNS]);
            builder.if_else(is_whole, copy(self.tile.lanes), copy(1));
        };
        // The inner loop follows memory.
        if operand.runs_along_k {
            repeat(builder, self.blocks[COLUMNS], |builder, block| {
                repeat(builder, count, |builder, within| {
                    pack(builder, block, within)
                });
            });
        } else {
            repeat(builder, count, |builder, within| {
                repeat(builder, self.blocks[COLUMNS], |builder, block| {
                    pack(builder, block, within)
                });
            });
        }
    }

    fn pack_line(
        &self,
        builder: &mut Builder,
        at: usize,
        [place, column, k]: [Value; 3],
        lanes: u32,
    ) {
        let stream = &self.job.plan.operands[at].stream;
        for further in (0..self.block[COLUMNS]).step_by(lanes as usize) {
            let within = builder.binary_with(BinaryOp::Add, column, further);
            let index = self.job.operand_index(builder, at, [within, k]);
            let value = load(builder, stream, index, lanes);
            let place = builder.binary_with(BinaryOp::Add, place, further);
            builder.store(self.panels[at], place, value);
        }
    }

    fn is_in_order(&self, at: usize) -> bool {
        self.job.plan.operands[at].stream.is_dense(REDUCTION)
    }

    /// The index of an operand in the `nth` row of a block.
    fn row_index(
        &self,
        builder: &mut Builder,
        at: usize,
        block: Value,
        nth: u32,
        k: Value,
    ) -> Value {
        let nth = builder.number(Scalar::U32, nth);
        let row = scaled(builder, block, self.block[ROWS], nth);
        self.job.operand_index(builder, at, [row, k])
    }

    fn pack_rows(
        &self,
        builder: &mut Builder,
        at: usize,
        block: Value,
        first: Value,
        count: Value,
    ) {
        repeat(builder, count, |builder, within| {
            let k = builder.binary(BinaryOp::Add, first, within);
            for nth in 0..self.block[ROWS] {
                let index = self.row_index(builder, at, block, nth, k);
                let value = load(builder, &self.job.plan.operands[at].stream, index, 1);
                let place = builder.binary_with(BinaryOp::Add, within, nth * pitch(self.tile));
                builder.store(self.panels[at], place, value);
            }
        });
    }

    /// Runs `count` iterations of the reduction loop for one tile of registers.
    fn run_block(&self, builder: &mut Builder, block: [Value; 2], first: Value, count: Value) {
        let corner =
            [0, 1].map(|side| builder.binary_with(BinaryOp::Mul, block[side], self.block[side]));
        let columns = (0..self.block[COLUMNS]).step_by(self.tile.lanes as usize);
        let offsets =
            (0..self.block[ROWS]).flat_map(|row| columns.clone().map(move |column| [row, column]));
        let mut held = Vec::from_iter(offsets.map(|offset| self.resume(builder, corner, offset)));
        // In 64 bits the counter can't wrap, so the driver steps each address.
        let mut step = |builder: &mut Builder, within: Value| {
            let k = builder.cast(within, Scalar::U32);
            let k = builder.binary(BinaryOp::Add, first, k);
            for one in &mut held {
                let operands = (0..self.panels.len())
                    .map(|at| self.operand(builder, at, block, one.offset, [first, within]));
                let operands = operands.collect();
                one.results.step(builder, k, operands);
            }
        };
        let (count, unrolled) = (builder.cast(count, Scalar::U64), self.tile.unrolled);
        let rounds = builder.binary_with(BinaryOp::Div, count, unrolled);
        repeat(builder, rounds, |builder, round| {
            for nth in 0..unrolled {
                let nth = builder.number(Scalar::U64, nth);
                let within = scaled(builder, round, unrolled, nth);
                step(builder, within);
            }
        });
        let done = builder.binary_with(BinaryOp::Mul, rounds, unrolled);
        builder.for_range(done, count, step);
        for one in &held {
            for (carried, scalar, memory) in &self.state {
                let value = builder.get(one.results.vectors[carried]);
                let value = builder.cast(value, stored(*scalar));
                builder.store(*memory, one.place, value);
            }
        }
    }

    /// An operand's vector for the results at `offset` in a block, `within` the panel at `first`.
    fn operand(
        &self,
        builder: &mut Builder,
        at: usize,
        block: [Value; 2],
        offset: [u32; 2],
        [first, within]: [Value; 2],
    ) -> Value {
        let (operand, lanes) = (&self.job.plan.operands[at], self.tile.lanes);
        if operand.side == COLUMNS {
            let line = self.packed_place(builder, block[COLUMNS], within);
            let index = builder.binary_with(BinaryOp::Add, line, offset[COLUMNS]);
            return builder.load(operand.stream.scalar.vector(lanes), self.panels[at], index);
        }
        let (memory, start) = match self.is_in_order(at) {
            true => (
                operand.stream.memory,
                self.row_index(builder, at, block[ROWS], offset[ROWS], first),
            ),
            false => (
                self.panels[at],
                builder.number(Scalar::U64, offset[ROWS] * pitch(self.tile)),
            ),
        };
        let index = builder.binary(BinaryOp::Add, start, within);
        let value = builder.load(operand.stream.scalar, memory, index);
        compose(builder, vec![value; lanes as usize])
    }

    /// A vector of results, as the last panel left them.
    fn resume(&self, builder: &mut Builder, corner: [Value; 2], offset: [u32; 2]) -> Held<'a> {
        let [row, column] =
            [0, 1].map(|side| builder.binary_with(BinaryOp::Add, corner[side], offset[side]));
        let place = scaled(builder, row, self.tile.item[1], column);
        let results = (0..self.tile.lanes).map(|lane| {
            let column = builder.binary_with(BinaryOp::Add, column, lane);
            self.job.begin(builder, [row, column])
        });
        let mut lanes = Lanes::new(self.job, results.collect());
        for (carried, scalar, memory) in &self.state {
            let value = restore(builder, *scalar, self.tile.lanes, *memory, place);
            lanes.vectors.insert(*carried, builder.variable(value));
        }
        Held {
            results: lanes,
            offset,
            place,
        }
    }
}
