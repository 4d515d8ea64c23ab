//! Adds up again each sum that a mask may have spoilt.
//!
//! A masked factor is zero, and zero times an infinity is NaN, though the loop skips that term. A NaN
//! stays to the end of a sum, so every other sum is right.

use super::super::{provided, repeat, scaled, split};
use super::Writer;
use crate::ir::{BinaryOp, Builder, CompareOp, Matrix, Scalar, UnaryOp, Value};
use crate::transform::parameters::contraction::{COLUMNS, ROWS};

fn if_nan(builder: &mut Builder, value: Value, then: impl FnOnce(&mut Builder)) {
    let is_nan = builder.compare(CompareOp::Ne, value, value);
    builder.if_then(is_nan, then);
}

impl Writer<'_> {
    /// Each thread sees to the sums that it has spilt. They are of the iterations `range`.
    pub(super) fn repair(&self, builder: &mut Builder, range: [Value; 2]) {
        let shape = self.shape;
        let sums = Vec::from_iter((0..shape.sums()).map(|at| self.sum(builder, at)));
        let all = (sums.into_iter()).reduce(|all, one| builder.binary(BinaryOp::Add, all, one));
        if_nan(builder, all.expect("a thread has sums"), |builder| {
            let (first, count) = (
                self.first_sum(builder),
                builder.number(Scalar::U32, shape.sums()),
            );
            repeat(builder, count, |builder, at| {
                let [right, rest] = split(builder, at, 2);
                let [lower, patch] = split(builder, rest, 2);
                let [across, down] =
                    split(builder, patch, shape.warp[COLUMNS] / Matrix::PATCH[COLUMNS]);
                let row = scaled(builder, down, Matrix::PATCH[ROWS], first[ROWS]);
                let row = scaled(builder, lower, Matrix::PATCH[ROWS] / 2, row);
                let column = scaled(builder, across, Matrix::PATCH[COLUMNS], first[COLUMNS]);
                let column = builder.binary(BinaryOp::Add, column, right);
                let index = scaled(builder, row, shape.sum_pitch(), column);
                let sum = builder.load(shape.sum, self.local, index);
                if_nan(builder, sum, |builder| {
                    self.add_up(builder, [row, column], range, index)
                });
            });
        });
    }

    /// Runs the reduction loop of one result as it is written, and leaves its sum at `index`.
    fn add_up(&self, builder: &mut Builder, within: [Value; 2], range: [Value; 2], index: Value) {
        let (job, (carried, scalar)) = (self.job, self.job.plan.carried[0]);
        let mut result = job.begin(builder, within);
        provided(builder, result.passes.take(), |builder| {
            let (holder, zero) = (result.holder(carried), builder.number(scalar, 0));
            builder.set(holder, zero);
            builder.for_range(range[0], range[1], |builder, k| {
                let operands = job.load_operands(builder, within, k);
                result.step(builder, k, operands);
            });
            let total = builder.get(holder);
            let mut total = builder.cast(total, self.shape.sum);
            if self.tile.op() == BinaryOp::Sub {
                total = builder.unary(UnaryOp::Neg, total);
            }
            builder.store(self.local, index, total);
        });
    }
}
