//! A contraction on a GPU's matrix units.
//!
//! Slabs of both factors are copied into a ring of stages in local memory, several ahead of the
//! products, with one barrier for each. At the end the sums take the slabs' place, and threads pick
//! them up again along the rows, to run the rest of the nest's body.
//!
//! Each product of the sum takes a pass over the reduction loop. Where the loop skips a term, a mask
//! makes one of its factors zero.

mod copier;
mod repair;
mod sums;

use super::survey::{Reach, reach};
use super::{Job, div_ceil, provided, repeat, scaled, split};
use crate::ir::{
    Address, BinaryOp, Builder, Builtin, CompareOp, Matrix, MatrixUnit, Memory, Scalar, Slab,
    Space, Statement, UnaryOp, Value,
};
use crate::transform::add_memory;
use crate::transform::parameters::contraction::{Condition, ROWS};
use crate::transform::parameters::tensor::{Factor, Shape, TensorTile};
use crate::transform::plain::builtin;
use copier::Copier;

/// How many rows of tiles run together.
const BAND: u32 = 16;

/// Local memory is counted in words, which have the type of the sums.
struct Writer<'a> {
    job: &'a Job<'a>,
    tile: &'a TensorTile,
    shape: Shape,
    local: Memory,
    sums: Memory,
    thread: Value,
    /// The first result of this thread's 32 neighbours.
    corner: [Value; 2],
    /// Its place among them, divided by 4, and the remainder.
    place: [Value; 2],
}

pub(super) fn write(builder: &mut Builder, job: Job, tile: &TensorTile) {
    let shape = tile.shape;
    builder.kernel.group_size = Some([shape.threads(), 1, 1]);
    builder.kernel.groups_per_unit = (shape.ahead() == 1).then_some(2);
    // The rows whose reduction loops are longest go first.
    let band = if tile.ranged_side == Some(ROWS) {
        1
    } else {
        BAND
    };
    let job = job.at_tile(builder, shape.group, band);
    let reach = reach(builder, &job, shape.group, shape.threads());
    provided(builder, reach.is_needed, |builder| {
        let writer = Writer::new(builder, &job, tile);
        for (at, (factors, op)) in tile.terms.iter().enumerate() {
            if at > 0 && tile.terms[at - 1].1 != *op {
                writer.negate(builder);
            }
            writer.reduction_loop(builder, factors, &reach);
        }
        writer.spill(builder);
        if tile.skips && shape.sum.is_float() {
            writer.repair(builder, reach.any);
        }
        builder.push(Statement::Barrier);
        writer.finish(builder);
    });
}

fn push(builder: &mut Builder, matrix: Matrix) {
    builder.push(Statement::Matrix(matrix));
}

impl<'a> Writer<'a> {
    fn new(builder: &mut Builder, job: &'a Job<'a>, tile: &'a TensorTile) -> Self {
        let shape = tile.shape;
        let count = shape.sums();
        let spaces = [
            (
                "slabs",
                Space::Local {
                    bytes: shape.local_bytes(),
                },
            ),
            (
                "sums",
                Space::Private {
                    bytes: count * shape.sum.bytes(),
                },
            ),
        ];
        let [local, sums] = spaces
            .map(|(name, space)| add_memory(&mut builder.kernel, name, space, Some(shape.sum)));
        builder.push(Statement::Reserve(sums));
        for at in 0..count {
            let (at, zero) = (
                builder.number(Scalar::U32, at),
                builder.number(shape.sum, 0),
            );
            builder.store(sums, at, zero);
        }
        let thread = builtin(builder, Builtin::ThreadInGroup(0));
        let [in_warp, warp] = split(builder, thread, 32);
        let [column, row] = split(builder, warp, shape.group[1] / shape.warp[1]);
        let [low, high] = split(builder, in_warp, 4);
        Self {
            job,
            tile,
            shape,
            local,
            sums,
            thread,
            corner: [(row, 0), (column, 1)]
                .map(|(warp, side)| builder.binary_with(BinaryOp::Mul, warp, shape.warp[side])),
            place: [high, low],
        }
    }

    fn words(&self, bytes: u32) -> u32 {
        bytes / self.shape.sum.bytes()
    }

    fn address(&self, index: Value) -> Address {
        Address {
            memory: self.local,
            scalar: self.shape.sum,
            index,
        }
    }

    /// Where each factor of slab number `slab` starts.
    fn stage(&self, builder: &mut Builder, slab: Value) -> [Value; 2] {
        let stage = builder.binary_with(BinaryOp::Rem, slab, self.shape.stages);
        let first = builder.binary_with(BinaryOp::Mul, stage, self.words(self.shape.stage_bytes()));
        [
            first,
            builder.binary_with(BinaryOp::Add, first, self.words(self.shape.slab_bytes(0))),
        ]
    }

    /// One of this thread's sums.
    fn sum(&self, builder: &mut Builder, at: u32) -> Value {
        let at = builder.number(Scalar::U32, at);
        builder.load(self.shape.sum, self.sums, at)
    }

    fn negate(&self, builder: &mut Builder) {
        for at in 0..self.shape.sums() {
            let (sum, at) = (self.sum(builder, at), builder.number(Scalar::U32, at));
            let negated = builder.unary(UnaryOp::Neg, sum);
            builder.store(self.sums, at, negated);
        }
    }

    /// Whether masks may change anything in the `size` iterations from `k`. `None` if they always may.
    fn is_fringe(
        &self,
        builder: &mut Builder,
        factors: &[Factor; 2],
        [first, end]: [Value; 2],
        (k, size): (Value, u32),
    ) -> Option<Value> {
        let ranged = self.job.plan.ranged_reduction()?.label;
        let is_bound = |condition: &Condition| {
            matches!(*condition, Condition::Within(own) | Condition::FromStart(own) | Condition::BeforeEnd(own)
                if own == ranged)
        };
        let mut conditions = factors.iter().flat_map(|factor| &factor.element_mask);
        conditions.all(is_bound).then(|| {
            let next = builder.binary_with(BinaryOp::Add, k, size);
            let [is_early, is_late] =
                [[k, first], [end, next]].map(|own| builder.compare(CompareOp::Lt, own[0], own[1]));
            builder.binary(BinaryOp::Or, is_early, is_late)
        })
    }

    fn reduction_loop(&self, builder: &mut Builder, factors: &[Factor; 2], reach: &Reach) {
        let size = Matrix::LINE_BYTES / factors[0].stream.scalar.bytes();
        let [mut first, end] = reach.any;
        if self.job.plan.ranged_reduction().is_some() {
            // Chunks stay aligned, and the masks see to what comes too early.
            let aligned = builder.binary_with(BinaryOp::And, first, !(size - 1));
            let has_terms = builder.compare(CompareOp::Lt, first, end);
            first = builder.select(has_terms, aligned, end);
        }
        let copiers = [0, 1].map(|side| Copier::new(builder, self, side, &factors[side]));
        let copy = |builder: &mut Builder, slab: Value| {
            let k = scaled(builder, slab, size, first);
            for (copier, stage) in copiers.iter().zip(self.stage(builder, slab)) {
                copier.copy(builder, self, [k, end], stage);
            }
            push(builder, Matrix::EndBatch);
        };
        let (ahead, is_late) = (self.shape.ahead(), self.shape.unit == MatrixUnit::Slabs);
        for slab in 0..ahead {
            let slab = builder.number(Scalar::U32, slab);
            copy(builder, slab);
        }
        let length = builder.binary(BinaryOp::Sub, end, first);
        let (slabs, sums) = (div_ceil(builder, length, size), self.sums);
        repeat(builder, slabs, |builder, slab| {
            let arrival = Matrix::AwaitCopies { pending: ahead - 1 };
            push(builder, arrival.clone());
            if factors.iter().any(|factor| !factor.element_mask.is_empty()) {
                let k = scaled(builder, slab, size, first);
                let is_fringe = self.is_fringe(builder, factors, reach.all, (k, size));
                provided(builder, is_fringe, |builder| {
                    for (copier, stage) in copiers.iter().zip(self.stage(builder, slab)) {
                        copier.mask(builder, self, k, stage);
                    }
                    // This also shows the thread's stores to the matrix units.
                    push(builder, arrival);
                });
            }
            builder.push(Statement::Barrier);
            let (stage, next) = (
                self.stage(builder, slab),
                builder.binary_with(BinaryOp::Add, slab, ahead),
            );
            if is_late {
                // Starting a product takes almost as long as the product does.
                copy(builder, next);
                self.multiply_slabs(builder, factors, stage);
                push(builder, Matrix::AwaitProducts { sums, pending: 1 });
            } else {
                self.multiply_fragments(builder, factors, stage, 0);
                copy(builder, next);
                for step in 1..self.words(Matrix::LINE_BYTES) / 8 {
                    self.multiply_fragments(builder, factors, stage, step);
                }
            }
        });
        if is_late {
            push(builder, Matrix::AwaitProducts { sums, pending: 0 });
        }
        push(builder, Matrix::AwaitCopies { pending: 0 });
        builder.push(Statement::Barrier);
    }

    fn multiply_slabs(
        &self,
        builder: &mut Builder,
        factors: &[Factor; 2],
        [rows, columns]: [Value; 2],
    ) {
        let block = builder.binary_with(BinaryOp::Div, self.thread, 128);
        let starts = [
            scaled(builder, block, self.words(64 * Matrix::LINE_BYTES), rows),
            columns,
        ];
        let factors = [0, 1].map(|side| Slab {
            start: self.address(starts[side]),
            element: factors[side].stream.scalar,
            is_turned: factors[side].is_turned,
        });
        let product = Matrix::MultiplySlabs {
            sums: self.sums,
            columns: self.shape.group[1],
            factors,
        };
        push(builder, product);
    }

    /// Loads the word of a slab that is `further` from this thread's first: along the side, and
    /// along the reduction loop.
    fn word(
        &self,
        builder: &mut Builder,
        (side, is_turned): (usize, bool),
        start: Value,
        further: [u32; 2],
    ) -> Value {
        let pitch = self.words(self.shape.pitch(side, is_turned));
        let steps = if is_turned { [1, pitch] } else { [pitch, 1] };
        let own = builder.binary(BinaryOp::Add, self.corner[side], self.place[0]);
        let first = scaled(builder, own, steps[0], start);
        let first = scaled(builder, self.place[1], steps[1], first);
        let index = super::fetcher::displaced(
            builder,
            first,
            further[0] * steps[0] + further[1] * steps[1],
        );
        builder.load(self.shape.sum, self.local, index)
    }

    /// Takes 8 words of the reduction loop for every patch.
    fn multiply_fragments(
        &self,
        builder: &mut Builder,
        factors: &[Factor; 2],
        stage: [Value; 2],
        step: u32,
    ) {
        let (k, sides) = (8 * step, [0, 1].map(|side| (side, factors[side].is_turned)));
        let firsts = |side: usize| (0..self.shape.warp[side]).step_by(Matrix::PATCH[side] as usize);
        let all_columns = Vec::from_iter(firsts(1).map(|first| {
            [0, 4].map(|deeper| self.word(builder, sides[1], stage[1], [first, k + deeper]))
        }));
        let mut patches = 0..;
        for first in firsts(0) {
            let rows = [[0, 0], [8, 0], [0, 4], [8, 4]].map(|[lower, deeper]| {
                self.word(builder, sides[0], stage[0], [first + lower, k + deeper])
            });
            for (columns, patch) in all_columns.iter().zip(&mut patches) {
                let product = Matrix::MultiplyFragments {
                    sums: self.sums,
                    patch,
                    elements: factors.each_ref().map(|factor| factor.stream.scalar),
                    rows,
                    columns: *columns,
                };
                push(builder, product);
            }
        }
    }
}
