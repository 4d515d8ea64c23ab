//! Where in a contraction a group works, and how places there become indices.

use std::ops::Deref;

use super::replica::Replica;
use super::{div_ceil, take_digit};
use crate::analysis::Anchor;
use crate::analysis::parts::Parts;
use crate::collective::Partials;
use crate::ir::structure::find_loop;
use crate::ir::{BinaryOp, Builder, Builtin, CompareOp, Kernel, Label, Scalar, Value};
use crate::transform::Context;
use crate::transform::parameters::Slot;
use crate::transform::parameters::contraction::{
    BATCH, COLUMNS, Contraction, REDUCTION, ROWS, Roles, Stream, Stride,
};
use crate::transform::plain::builtin;

/// What all of a contraction's kernels are made from.
pub(super) struct Nest<'a> {
    pub source: &'a Kernel,
    pub parts: Parts,
    /// For masks and matrix units, the way through the reduction loop to its products.
    pub way: Parts,
    pub plan: &'a Contraction,
    pub context: &'a Context<'a>,
    pub roles: Roles,
    /// If the reduction loop is split, where the slices leave each carried thing.
    pub totals: Partials,
}

/// One group's work. Counts and positions are `U32`, and pairs are rows, then columns.
pub(super) struct Job<'a> {
    nest: &'a Nest<'a>,
    /// For each axis.
    pub counts: [Value; 4],
    /// The tile's first result.
    pub origin: [Value; 2],
    pub batch: Value,
    pub slice: Value,
}

impl<'a> Deref for Job<'a> {
    type Target = Nest<'a>;

    fn deref(&self) -> &Nest<'a> {
        self.nest
    }
}

impl<'a> Job<'a> {
    /// At the very first result.
    pub fn new(builder: &mut Builder, nest: &'a Nest<'a>) -> Self {
        let zero = builder.number(Scalar::U32, 0);
        let axes = nest.plan.axes.each_ref();
        Self {
            nest,
            counts: axes.map(|axis| nest.context.extra(builder, axis.count, Scalar::U32)),
            origin: [zero; 2],
            batch: zero,
            slice: zero,
        }
    }

    pub fn count(&self, builder: &mut Builder, slot: Slot) -> Value {
        self.context.extra(builder, slot, Scalar::U32)
    }

    /// At this group's tile. Groups go down `band` rows of tiles before they go on to the next
    /// column, so that those that run together share their operands in the cache.
    pub fn at_tile(mut self, builder: &mut Builder, results: [u32; 2], band: u32) -> Self {
        let mut rest = builtin(builder, Builtin::Group(0));
        // A reduction loop that starts with the first row most likely grows, and long tiles should
        // go first.
        if (self.plan.ranged_reduction()).is_some_and(|k| self.starts_alike(k.label)) {
            let count = builtin(builder, Builtin::GroupCount(0));
            let last = builder.binary_with(BinaryOp::Sub, count, 1);
            rest = builder.binary(BinaryOp::Sub, last, rest);
        }
        let tiles = [ROWS, COLUMNS].map(|side| div_ceil(builder, self.counts[side], results[side]));
        let [column, row] = [COLUMNS, ROWS].map(|side| take_digit(builder, &mut rest, tiles[side]));
        let tile = match band {
            1 => [row, column],
            _ => banded(builder, [row, column], tiles, band),
        };
        self.origin =
            [0, 1].map(|side| builder.binary_with(BinaryOp::Mul, tile[side], results[side]));
        if let Some(split) = &self.plan.split {
            let slices = self.count(builder, split.slices);
            self.slice = take_digit(builder, &mut rest, slices);
        }
        if !self.plan.axes[BATCH].loops.is_empty() {
            self.batch = rest;
        }
        self
    }

    fn starts_alike(&self, k: Label) -> bool {
        let range = find_loop(&self.parts.step, k);
        let anchor = self.plan.extent(k).and_then(|extent| extent.anchor);
        matches!(anchor, Some(Anchor::Index(_))) && self.source.as_constant(range.start).is_some()
    }

    /// The part of the reduction loop that this group's slice covers.
    pub fn own_k(&self, builder: &mut Builder) -> [Value; 2] {
        let Some(split) = &self.plan.split else {
            return [builder.number(Scalar::U32, 0), self.counts[REDUCTION]];
        };
        let length = self.count(builder, split.length);
        let first = builder.binary(BinaryOp::Mul, self.slice, length);
        let end = builder.binary(BinaryOp::Add, first, length);
        [
            first,
            builder.binary(BinaryOp::Min, end, self.counts[REDUCTION]),
        ]
    }

    /// The row or column `within` the tile, or else the last one at which `width` more exist.
    pub fn clamped(&self, builder: &mut Builder, side: usize, within: Value, width: u32) -> Value {
        let position = builder.binary(BinaryOp::Add, self.origin[side], within);
        let last = builder.binary_with(BinaryOp::Sub, self.counts[side], width);
        builder.binary(BinaryOp::Min, position, last)
    }

    pub fn exists(&self, builder: &mut Builder, side: usize, within: Value) -> Value {
        let position = builder.binary(BinaryOp::Add, self.origin[side], within);
        builder.compare(CompareOp::Lt, position, self.counts[side])
    }

    /// The iteration of each of an axis's loops at a position along it.
    pub fn digits(
        &self,
        builder: &mut Builder,
        axis: usize,
        position: Value,
    ) -> Vec<(Label, Value)> {
        let (mut digits, mut rest) = (Vec::new(), position);
        for extent in self.plan.axes[axis].loops.iter().rev() {
            let mut digit = rest;
            if let Some(reciprocal) = extent.reciprocal {
                let [factor, shift] = reciprocal.map(|slot| self.count(builder, slot));
                let doubled = builder.binary_with(BinaryOp::Shl, rest, 1);
                let product = builder.binary(BinaryOp::MulHigh, doubled, factor);
                rest = builder.binary(BinaryOp::Shr, product, shift);
                let count = self.count(builder, extent.count);
                let whole = builder.binary(BinaryOp::Mul, rest, count);
                digit = builder.binary(BinaryOp::Sub, digit, whole);
            }
            digits.insert(0, (extent.label, digit));
        }
        digits
    }

    /// How far `stream` is from its start at a position along an axis.
    pub fn travel(
        &self,
        builder: &mut Builder,
        stream: &Stream,
        axis: usize,
        position: Value,
    ) -> Value {
        let (strides, index_type) = (&stream.strides[axis], self.plan.index_type);
        let counts = match strides.len() {
            1 => vec![position],
            _ => Vec::from_iter(
                self.digits(builder, axis, position)
                    .iter()
                    .map(|digit| digit.1),
            ),
        };
        let mut travel = builder.number(index_type, 0);
        for (count, stride) in counts.into_iter().zip(strides) {
            let stride = match stride {
                Stride::Zero => builder.number(index_type, 0),
                Stride::One => builder.number(index_type, 1),
                Stride::Other(slot) => self.context.extra(builder, *slot, index_type),
            };
            let count = builder.cast(count, index_type);
            let term = builder.binary(BinaryOp::Mul, count, stride);
            travel = builder.binary(BinaryOp::Add, travel, term);
        }
        travel
    }

    /// The index of `stream` in this batch, at these positions and the first of any other axis.
    pub fn index(&self, builder: &mut Builder, stream: &Stream, at: &[(usize, Value)]) -> Value {
        let base = self
            .context
            .extra(builder, stream.base, self.plan.index_type);
        let batch = [(BATCH, self.batch)];
        batch
            .iter()
            .chain(at)
            .fold(base, |index, (axis, position)| {
                let travel = self.travel(builder, stream, *axis, *position);
                builder.binary(BinaryOp::Add, index, travel)
            })
    }

    /// Any index inside the buffer serves for one outside, whose value the region never uses.
    pub fn confined(&self, builder: &mut Builder, stream: &Stream, index: Value) -> Value {
        stream.last.map_or(index, |last| {
            let last = self.context.extra(builder, last, self.plan.index_type);
            builder.binary(BinaryOp::Min, index, last)
        })
    }

    /// The index of an operand at a place along its side of the tile, and a `k`.
    pub fn operand_index(
        &self,
        builder: &mut Builder,
        at: usize,
        [within, k]: [Value; 2],
    ) -> Value {
        let operand = &self.plan.operands[at];
        let position = self.clamped(builder, operand.side, within, 1);
        let index = self.index(
            builder,
            &operand.stream,
            &[(operand.side, position), (REDUCTION, k)],
        );
        self.confined(builder, &operand.stream, index)
    }

    /// Starts the result at this place in the tile: all that comes before the reduction loop.
    pub fn begin(&'a self, builder: &mut Builder, within: [Value; 2]) -> Replica<'a> {
        let mut replica = Replica::new(builder, self, within);
        replica.load_cells(builder, |cell| cell.is_early);
        replica.approach(builder);
        replica
    }
}

/// The tile that takes the turn of `[row, column]`.
fn banded(
    builder: &mut Builder,
    [row, column]: [Value; 2],
    tiles: [Value; 2],
    band: u32,
) -> [Value; 2] {
    let in_band = builder.binary_with(BinaryOp::Rem, row, band);
    let top = builder.binary(BinaryOp::Sub, row, in_band);
    let left = builder.binary(BinaryOp::Sub, tiles[ROWS], top);
    let height = builder.binary_with(BinaryOp::Min, left, band);
    let earlier = builder.binary(BinaryOp::Mul, in_band, tiles[COLUMNS]);
    let mut turn = builder.binary(BinaryOp::Add, earlier, column);
    let down = take_digit(builder, &mut turn, height);
    [builder.binary(BinaryOp::Add, top, down), turn]
}
