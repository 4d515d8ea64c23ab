//! Takes the sums out of the matrix units' order, and hands each to the rest of its result.

use super::super::fetcher::displaced;
use super::super::replica::Replica;
use super::super::{compose, lane, repeat, scaled, split};
use super::Writer;
use crate::ir::{BinaryOp, Builder, Matrix, Scalar, Value};
use crate::transform::parameters::contraction::{COLUMNS, GROUP_WIDTH, ROWS};

/// How many runs of results a thread ends together, so that their loads overlap.
const TOGETHER: u32 = 8;

impl Writer<'_> {
    /// The row and column of this thread's first sum.
    pub(super) fn first_sum(&self, builder: &mut Builder) -> [Value; 2] {
        let row = builder.binary(BinaryOp::Add, self.corner[ROWS], self.place[0]);
        [row, scaled(builder, self.place[1], 2, self.corner[COLUMNS])]
    }

    /// Stores the sums in local memory, row by row.
    pub(super) fn spill(&self, builder: &mut Builder) {
        let (shape, pitch) = (self.shape, self.shape.sum_pitch());
        let [row, column] = self.first_sum(builder);
        let first = scaled(builder, row, pitch, column);
        let across = shape.warp[COLUMNS] / Matrix::PATCH[COLUMNS];
        for at in (0..shape.sums()).step_by(2) {
            let pair = [at, at + 1].map(|at| self.sum(builder, at));
            let (patch, [lower, _]) = (at / 4, Matrix::place_in_patch(0, at % 4));
            let row = patch / across * Matrix::PATCH[ROWS] + lower;
            let index = displaced(
                builder,
                first,
                row * pitch + patch % across * Matrix::PATCH[COLUMNS],
            );
            let pair = compose(builder, pair.to_vec());
            builder.store(self.local, index, pair);
        }
    }

    /// Each thread takes a run of neighbouring columns, in evenly spaced rows.
    pub(super) fn finish(&self, builder: &mut Builder) {
        let (job, group) = (self.job, self.shape.group);
        let has_vectors =
            job.plan.split.is_none() && job.plan.cells.iter().any(|cell| cell.is_aligned);
        let width = if has_vectors { GROUP_WIDTH } else { 1 };
        let [run, top] = split(builder, self.thread, group[COLUMNS] / width);
        let column = builder.binary_with(BinaryOp::Mul, run, width);
        let spacing = self.shape.threads() / (group[COLUMNS] / width);
        let together = TOGETHER.min(group[ROWS] / spacing);
        let rounds = builder.number(Scalar::U32, group[ROWS] / spacing / together);
        let has_column = job.exists(builder, COLUMNS, column);
        let round = |builder: &mut Builder, round: Value| {
            let first = scaled(builder, round, together * spacing, top);
            let rows =
                (0..together).map(|nth| builder.binary_with(BinaryOp::Add, first, nth * spacing));
            let rows = Vec::from_iter(rows);
            let has_all = job.exists(builder, ROWS, rows[rows.len() - 1]);
            let one_by_one = |builder: &mut Builder| {
                let count = builder.number(Scalar::U32, together);
                repeat(builder, count, |builder, nth| {
                    let row = scaled(builder, nth, spacing, first);
                    let exists = job.exists(builder, ROWS, row);
                    builder.if_then(exists, |builder| self.end(builder, &[row], column, width));
                });
            };
            builder.if_else(
                has_all,
                |builder| self.end(builder, &rows, column, width),
                one_by_one,
            );
        };
        builder.if_then(has_column, |builder| repeat(builder, rounds, round));
    }

    /// Ends a run in each of `rows`. All of them exist.
    fn end(&self, builder: &mut Builder, rows: &[Value], column: Value, width: u32) {
        let job = self.job;
        let mut runs = Vec::new();
        for row in rows {
            let index = scaled(builder, *row, self.shape.sum_pitch(), column);
            let sums = builder.load(self.shape.sum.vector(width), self.local, index);
            if job.plan.split.is_some() {
                job.leave(builder, [*row, column], &[sums]);
                continue;
            }
            let mut run = Vec::from_iter((0..width).map(|nth| {
                let within = [*row, builder.binary_with(BinaryOp::Add, column, nth)];
                let outcome = vec![(Some(self.tile.op()), lane(builder, sums, nth))];
                Replica::again(builder, job, within, outcome)
            }));
            job.load_vectors(builder, &mut run);
            run.iter_mut()
                .for_each(|result| result.load_cells(builder, |_| true));
            runs.push(run);
        }
        runs.iter_mut().for_each(|run| job.finish(builder, run));
    }
}
