//! The contraction schedule: a thread computes a tile of results, which share what they load.
//!
//! Each result keeps the depth loop's order. Results past the edge repeat the last real one, and
//! are not stored, so the body only ever sees the data of a real iteration.

mod cpu;
mod fetcher;
mod gpu;
mod lanes;
mod replica;

use std::collections::HashMap;

use super::plain::builtin;
use super::{Context, reopen};
use crate::analysis::parts::Parts;
use crate::ir::{BinaryOp, Builder, Builtin, Kernel, Label, Memory, Operation, Scalar, Value};
use crate::plan::contraction::{Contraction, Extent, Stream, Stride, Tile};
use replica::Replica;

pub(super) fn run(source: Kernel, plan: &Contraction, context: &Context) -> Kernel {
    let parts = Parts::split(&source, plan.depth.label).expect("the planner split the same nest");
    let (mut builder, _) = reopen(source.clone());
    let results = match plan.tile {
        Tile::Gpu(tile) => tile.group,
        Tile::Cpu(tile) => tile.item,
    };
    let job = Job::new(&mut builder, &source, &parts, plan, context, results);
    match plan.tile {
        Tile::Gpu(tile) => gpu::write(&mut builder, &job, tile),
        Tile::Cpu(tile) => cpu::write(&mut builder, &job, tile),
    }
    builder.finish()
}

/// What stands in for one of the region's accesses.
#[derive(Clone, Copy)]
enum Role {
    Operand(usize),
    Cell(usize),
}

/// One group's work. Counts and positions are `U32`, and pairs are rows, then columns.
struct Job<'a> {
    source: &'a Kernel,
    parts: &'a Parts,
    plan: &'a Contraction,
    context: &'a Context<'a>,
    roles: HashMap<(Memory, Value, Scalar), Role>,
    counts: [Value; 2],
    depth: Value,
    /// The tile's first result.
    origin: [Value; 2],
    batch: Vec<(Label, Value)>,
}

impl<'a> Job<'a> {
    fn new(
        builder: &mut Builder,
        source: &'a Kernel,
        parts: &'a Parts,
        plan: &'a Contraction,
        context: &'a Context<'a>,
        results: [u32; 2],
    ) -> Self {
        let count = |builder: &mut Builder, extent: Extent| {
            context.extra(builder, extent.count, Scalar::U32)
        };
        let counts = [plan.rows, plan.columns].map(|extent| count(builder, extent));
        let mut rest = builtin(builder, Builtin::Group(0));
        let mut next_digit = |builder: &mut Builder, radix: Value| {
            let digit = builder.binary(BinaryOp::Rem, rest, radix);
            rest = builder.binary(BinaryOp::Div, rest, radix);
            digit
        };
        let [column, row] = [1, 0].map(|side| {
            let tiles = div_ceil(builder, counts[side], results[side]);
            let tile = next_digit(builder, tiles);
            builder.binary_with(BinaryOp::Mul, tile, results[side])
        });
        let batch = plan.batches.iter().map(|extent| {
            let radix = count(builder, *extent);
            (extent.label, next_digit(builder, radix))
        });
        let batch = batch.collect();
        let operands = (0..)
            .map(Role::Operand)
            .zip(plan.operands.iter().map(|one| &one.stream));
        let cells = (0..)
            .map(Role::Cell)
            .zip(plan.cells.iter().map(|one| &one.stream));
        let roles = operands.chain(cells).flat_map(|(role, stream)| {
            let indices = stream.indices.iter();
            indices.map(move |index| ((stream.memory, *index, stream.scalar), role))
        });
        Self {
            source,
            parts,
            plan,
            context,
            roles: roles.collect(),
            counts,
            depth: count(builder, plan.depth),
            origin: [row, column],
            batch,
        }
    }

    fn side_label(&self, side: usize) -> Label {
        [self.plan.rows.label, self.plan.columns.label][side]
    }

    /// The row or column `within` the tile, or else the last one at which `width` more exist.
    fn clamped(&self, builder: &mut Builder, side: usize, within: Value, width: u32) -> Value {
        let position = builder.binary(BinaryOp::Add, self.origin[side], within);
        let last = builder.binary_with(BinaryOp::Sub, self.counts[side], width);
        builder.binary(BinaryOp::Min, position, last)
    }

    /// How far `stream` moves in `count` iterations of a loop.
    fn travel(&self, builder: &mut Builder, stream: &Stream, label: Label, count: Value) -> Value {
        let index_type = self.plan.index_type;
        let count = builder.cast(count, index_type);
        match stream.strides.iter().find(|stride| stride.0 == label) {
            None => builder.number(index_type, 0),
            Some((_, Stride::One)) => count,
            Some((_, Stride::Other(slot))) => {
                let stride = self.context.extra(builder, *slot, index_type);
                builder.binary(BinaryOp::Mul, count, stride)
            }
        }
    }

    /// The index of `stream` in this batch, at these iterations and the first of any other loop.
    fn index(&self, builder: &mut Builder, stream: &Stream, at: &[(Label, Value)]) -> Value {
        let base = self
            .context
            .extra(builder, stream.base, self.plan.index_type);
        self.batch
            .iter()
            .chain(at)
            .fold(base, |index, (label, count)| {
                let travel = self.travel(builder, stream, *label, *count);
                builder.binary(BinaryOp::Add, index, travel)
            })
    }

    /// Starts the result at this place in the tile: all that comes before the depth loop.
    fn begin(&'a self, builder: &mut Builder, within: [Value; 2]) -> Replica<'a> {
        let position = [0, 1].map(|side| {
            (
                self.side_label(side),
                self.clamped(builder, side, within[side], 1),
            )
        });
        let mut replica = Replica::new(builder, self, position);
        replica.load_cells(builder, |cell| cell.is_early);
        replica.copy(builder, &self.parts.before);
        replica
    }
}

fn div_ceil(builder: &mut Builder, count: Value, by: u32) -> Value {
    let padded = builder.binary_with(BinaryOp::Add, count, by - 1);
    builder.binary_with(BinaryOp::Div, padded, by)
}

/// `value * factor + addend`.
fn scaled(builder: &mut Builder, value: Value, factor: u32, addend: Value) -> Value {
    let product = builder.binary_with(BinaryOp::Mul, value, factor);
    builder.binary(BinaryOp::Add, product, addend)
}

/// A scalar is its own only lane.
fn lane(builder: &mut Builder, vector: Value, lane: u32) -> Value {
    match builder.kernel.operation(vector) {
        _ if builder.kernel.type_of(vector).lanes == 1 => vector,
        Operation::Compose(scalars) => scalars[lane as usize],
        _ => builder.compute(
            builder.scalar_of(vector),
            Operation::Extract { vector, lane },
        ),
    }
}

fn compose(builder: &mut Builder, scalars: Vec<Value>) -> Value {
    let ty = builder.scalar_of(scalars[0]).vector(scalars.len() as u32);
    builder.compute(ty, Operation::Compose(scalars))
}
