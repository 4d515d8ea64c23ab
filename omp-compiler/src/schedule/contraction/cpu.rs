//! A contraction on a CPU: each work-item packs panels of the columns' operands, and runs a small
//! tile of vector registers over them. Between panels, results wait in private memory.

use super::lanes::{Carried, Lanes};
use super::replica::Replica;
use super::{Job, compose, div_ceil, scaled};
use crate::analysis::structure::outer_assignments;
use crate::ir::{BinaryOp, Builder, CompareOp, Memory, Operation, Scalar, Space, Statement, Value};
use crate::plan::contraction::{CpuTile, Operand, Side, Stride};
use crate::schedule::add_memory;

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
    /// For each operand of the columns: block by block, then depth by depth.
    panels: Vec<Option<Memory>>,
}

pub(super) fn write<'a>(builder: &mut Builder, job: &'a Job<'a>, tile: CpuTile) {
    builder.kernel.group_size = Some([1; 3]);
    let writer = Writer::new(builder, job, tile);
    let padded = [0, 1]
        .map(|side| builder.binary_with(BinaryOp::Mul, writer.blocks[side], writer.block[side]));
    writer.each_result(builder, padded, |builder, result, place| {
        for (carried, scalar, memory) in &writer.state {
            let value = builder.get(carried.of(result));
            let value = builder.cast(value, stored(*scalar));
            builder.store(*memory, place, value);
        }
    });
    let panels = div_ceil(builder, job.depth, tile.depth);
    repeat(builder, panels, |builder, panel| {
        let first = builder.binary_with(BinaryOp::Mul, panel, tile.depth);
        let left = builder.binary(BinaryOp::Sub, job.depth, first);
        let count = builder.binary_with(BinaryOp::Min, left, tile.depth);
        writer.pack(builder, first, count);
        repeat(builder, writer.blocks[0], |builder, row| {
            repeat(builder, writer.blocks[1], |builder, column| {
                writer.run_block(builder, [row, column], first, count);
            });
        });
    });
    writer.each_result(builder, writer.extents, |builder, result, place| {
        for (carried, scalar, memory) in &writer.state {
            let value = restore(builder, *scalar, 1, *memory, place);
            builder.set(carried.of(result), value);
        }
        result.finish(builder, |_| true);
    });
}

fn repeat(builder: &mut Builder, count: Value, body: impl FnOnce(&mut Builder, Value)) {
    let zero = builder.number(builder.scalar_of(count), 0);
    builder.for_range(zero, count, body);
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
        let variables = outer_assignments(&job.parts.step).into_iter();
        let variables =
            variables.map(|one| (Carried::Variable(one), job.source.variables[one].scalar));
        let cells = job
            .plan
            .cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| cell.is_early);
        let cells = cells.map(|(at, cell)| (Carried::Cell(at), cell.stream.scalar));
        let state = variables.chain(cells).map(|(carried, scalar)| {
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
            (operand.side == Side::Columns).then(|| {
                reserve(
                    builder,
                    "panel",
                    operand.stream.scalar,
                    tile.depth * tile.item[1],
                )
            })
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
        visit: impl FnOnce(&mut Builder, &mut Replica, Value),
    ) {
        repeat(builder, rows, |builder, row| {
            repeat(builder, columns, |builder, column| {
                let mut result = self.job.begin(builder, [row, column]);
                let place = scaled(builder, row, self.tile.item[1], column);
                visit(builder, &mut result, place);
            });
        });
    }

    /// The index of `operand` at a place along its side of the tile.
    fn index(
        &self,
        builder: &mut Builder,
        operand: &Operand,
        within: Value,
        depth: Value,
    ) -> Value {
        let (job, side) = (self.job, operand.side as usize);
        let position = job.clamped(builder, side, within, 1);
        let at = [
            (job.side_label(side), position),
            (job.plan.depth.label, depth),
        ];
        job.index(builder, &operand.stream, &at)
    }

    /// Where a block of columns has its operands for a depth of the panel.
    fn packed_place(&self, builder: &mut Builder, block: Value, depth: Value) -> Value {
        let [block, depth] = [block, depth].map(|value| builder.cast(value, Scalar::U64));
        let line = scaled(builder, block, self.tile.depth, depth);
        builder.binary_with(BinaryOp::Mul, line, self.block[1])
    }

    fn pack(&self, builder: &mut Builder, first: Value, count: Value) {
        let packed = self.job.plan.operands.iter().zip(&self.panels);
        for (operand, panel) in packed.filter_map(|(operand, panel)| Some((operand, (*panel)?))) {
            repeat(builder, count, |builder, within| {
                let depth = builder.binary(BinaryOp::Add, first, within);
                repeat(builder, self.blocks[1], |builder, block| {
                    let place = self.packed_place(builder, block, within);
                    let column = builder.binary_with(BinaryOp::Mul, block, self.block[1]);
                    let copy = |lanes| {
                        move |builder: &mut Builder| {
                            self.pack_line(builder, operand, panel, [place, column, depth], lanes)
                        }
                    };
                    let is_dense = operand
                        .stream
                        .strides
                        .contains(&(self.job.plan.columns.label, Stride::One));
                    if !is_dense {
                        return copy(1)(builder);
                    }
                    let end = builder.binary_with(BinaryOp::Add, column, self.block[1]);
                    let is_whole = builder.compare(CompareOp::Le, end, self.extents[1]);
                    builder.if_else(is_whole, copy(self.tile.lanes), copy(1));
                });
            });
        }
    }

    fn pack_line(
        &self,
        builder: &mut Builder,
        operand: &Operand,
        panel: Memory,
        [place, column, depth]: [Value; 3],
        lanes: u32,
    ) {
        for further in (0..self.block[1]).step_by(lanes as usize) {
            let within = builder.binary_with(BinaryOp::Add, column, further);
            let load = Operation::Load {
                memory: operand.stream.memory,
                index: self.index(builder, operand, within, depth),
                aligned: lanes == 1,
            };
            let value = builder.compute(operand.stream.scalar.vector(lanes), load);
            let place = builder.binary_with(BinaryOp::Add, place, further);
            builder.store(panel, place, value);
        }
    }

    /// Runs `count` iterations of the depth loop for one tile of registers.
    fn run_block(&self, builder: &mut Builder, block: [Value; 2], first: Value, count: Value) {
        let lanes = self.tile.lanes;
        let corner =
            [0, 1].map(|side| builder.binary_with(BinaryOp::Mul, block[side], self.block[side]));
        let mut vectors = Vec::new();
        for row in 0..self.block[0] {
            let row = builder.binary_with(BinaryOp::Add, corner[0], row);
            for further in (0..self.block[1]).step_by(lanes as usize) {
                let column = builder.binary_with(BinaryOp::Add, corner[1], further);
                let place = scaled(builder, row, self.tile.item[1], column);
                vectors.push((
                    self.resume(builder, row, column, place),
                    row,
                    further,
                    place,
                ));
            }
        }
        repeat(builder, count, |builder, within| {
            let depth = builder.binary(BinaryOp::Add, first, within);
            let packed = self.packed_place(builder, block[1], within);
            for (results, row, further, _) in &mut vectors {
                let sources = self.job.plan.operands.iter().zip(&self.panels);
                let operands = sources.map(|(operand, panel)| {
                    let scalar = operand.stream.scalar;
                    if let Some(panel) = panel {
                        let index = builder.binary_with(BinaryOp::Add, packed, *further);
                        return builder.load(scalar.vector(lanes), *panel, index);
                    }
                    let index = self.index(builder, operand, *row, depth);
                    let value = builder.load(scalar, operand.stream.memory, index);
                    compose(builder, vec![value; lanes as usize])
                });
                let operands = operands.collect();
                results.step(builder, depth, operands);
            }
        });
        for (results, _, _, place) in &vectors {
            for (carried, scalar, memory) in &self.state {
                let value = builder.get(results.vectors[carried]);
                let value = builder.cast(value, stored(*scalar));
                builder.store(*memory, *place, value);
            }
        }
    }

    /// A vector of results, as the last panel left them.
    fn resume(&self, builder: &mut Builder, row: Value, column: Value, place: Value) -> Lanes<'a> {
        let results = (0..self.tile.lanes).map(|lane| {
            let column = builder.binary_with(BinaryOp::Add, column, lane);
            self.job.begin(builder, [row, column])
        });
        let mut lanes = Lanes::new(self.job, results.collect());
        for (carried, scalar, memory) in &self.state {
            let value = restore(builder, *scalar, self.tile.lanes, *memory, place);
            lanes.vectors.insert(*carried, builder.variable(value));
        }
        lanes
    }
}
