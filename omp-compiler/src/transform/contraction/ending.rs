//! What becomes of results after the reduction loop: they run to their end, or leave a slice's totals.

use super::replica::{Outcome, Replica};
use super::{Job, compose, lane, provided, scaled, take_digit};
use crate::collective::carrier;
use crate::ir::{BinaryOp, Builder, Builtin, CompareOp, Constant, Value};
use crate::transform::parameters::contraction::{
    BATCH, COLUMNS, Cell, GATHERERS, GROUP_WIDTH, ROWS, Split,
};
use crate::transform::plain::builtin;

/// What combines two totals that a thing takes in by `op`.
fn among_totals(op: BinaryOp) -> BinaryOp {
    if op == BinaryOp::Sub {
        BinaryOp::Add
    } else {
        op
    }
}

impl<'a> Job<'a> {
    /// Begins a result that will go through the reduction loop. A slice starts from nothing.
    pub fn start(&'a self, builder: &mut Builder, within: [Value; 2]) -> Replica<'a> {
        let result = self.begin(builder, within);
        let ops = self.plan.split.iter().flat_map(|split| &split.ops);
        for ((carried, scalar), op) in self.plan.carried.iter().zip(ops) {
            let nothing = builder.constant(Constant::identity(*op, *scalar));
            builder.set(result.holder(*carried), nothing);
        }
        result
    }

    /// Ends neighbouring columns that have gone through the reduction loop: one, or
    /// [`GROUP_WIDTH`]. The first exists.
    pub fn end(&'a self, builder: &mut Builder, run: &mut [Replica<'a>]) {
        let state = |builder: &mut Builder, result: &Replica| {
            let carried = self.plan.carried.iter();
            Vec::from_iter(carried.map(|(carried, _)| builder.get(result.holder(*carried))))
        };
        if self.plan.split.is_some() {
            for result in run {
                let exists = self.exists(builder, COLUMNS, result.within[COLUMNS]);
                let totals = state(builder, result);
                builder.if_then(exists, |builder| {
                    self.leave(builder, result.within, &totals)
                });
            }
            return;
        }
        for result in run.iter_mut().filter(|_| self.plan.is_gated) {
            let outcome = state(builder, result)
                .into_iter()
                .map(|value| (None, value));
            *result = Replica::again(builder, self, result.within, outcome.collect());
        }
        self.load_vectors(builder, run);
        self.finish(builder, run);
    }

    /// The place of one result's totals for a slice.
    fn total_index(&self, builder: &mut Builder, slice: Value, within: [Value; 2]) -> Value {
        let [row, column] =
            [0, 1].map(|side| builder.binary(BinaryOp::Add, self.origin[side], within[side]));
        let digits = [(BATCH, self.batch), (ROWS, row), (COLUMNS, column)];
        digits.into_iter().fold(slice, |index, (axis, position)| {
            let earlier = builder.binary(BinaryOp::Mul, index, self.counts[axis]);
            builder.binary(BinaryOp::Add, earlier, position)
        })
    }

    /// Stores what this slice has of a result.
    pub fn leave(&self, builder: &mut Builder, within: [Value; 2], totals: &[Value]) {
        let index = self.total_index(builder, self.slice, within);
        self.totals.store(builder, index, totals);
    }

    /// The cells that a run moves as vectors, with their positions.
    fn vectors(&self, run: &[Replica]) -> Vec<(usize, &Cell)> {
        let cells = self.plan.cells.iter().enumerate();
        Vec::from_iter(cells.filter(|(_, cell)| cell.is_aligned && run.len() > 1))
    }

    pub fn load_vectors(&self, builder: &mut Builder, run: &mut [Replica]) {
        for (at, cell) in self.vectors(run) {
            if run[0].lacks(at) {
                let index = run[0].cell_index(builder, cell);
                let ty = cell.stream.scalar.vector(GROUP_WIDTH);
                let vector = builder.load(ty, cell.stream.memory, index);
                for (nth, result) in (0..).zip(&mut *run) {
                    let value = lane(builder, vector, nth);
                    result.fill(builder, at, value);
                }
            }
        }
    }

    /// Runs all that is left of a run whose first result exists. So do the rest, if a cell is aligned.
    pub fn finish(&self, builder: &mut Builder, run: &mut [Replica]) {
        let vectors = self.vectors(run);
        for (nth, result) in run.iter_mut().enumerate() {
            let may_be_missing = nth > 0 && vectors.is_empty();
            let exists =
                may_be_missing.then(|| self.exists(builder, COLUMNS, result.within[COLUMNS]));
            provided(builder, exists, |builder| {
                result.finish(builder);
                let singles =
                    (0..self.plan.cells.len()).filter(|at| vectors.iter().all(|one| one.0 != *at));
                singles.for_each(|at| result.store_cell(builder, at));
            });
        }
        for (at, cell) in vectors.into_iter().filter(|(_, cell)| cell.is_stored) {
            let store_all = |builder: &mut Builder| {
                let values = run
                    .iter()
                    .map(|result| builder.get(result.cells[at]))
                    .collect();
                let (vector, index) = (compose(builder, values), run[0].cell_index(builder, cell));
                builder.store(cell.stream.memory, index, vector);
            };
            let changes = Vec::from_iter(run.iter().filter_map(|one| one.has_changed(builder, at)));
            let all = changes
                .into_iter()
                .reduce(|all, one| builder.binary(BinaryOp::And, all, one));
            match all {
                None => store_all(builder),
                Some(all) => builder.if_else(all, store_all, |builder| {
                    run.iter().for_each(|result| result.store_cell(builder, at));
                }),
            }
        }
    }
}

/// The kernel in which each thread combines one result's totals, slice by slice, and ends it.
pub(super) fn gather(builder: &mut Builder, mut job: Job, split: &Split) {
    builder.kernel.group_size = Some([GATHERERS, 1, 1]);
    let [group, thread] =
        [Builtin::Group(0), Builtin::ThreadInGroup(0)].map(|one| builtin(builder, one));
    let mut rest = scaled(builder, group, GATHERERS, thread);
    let [column, row] =
        [COLUMNS, ROWS].map(|side| take_digit(builder, &mut rest, job.counts[side]));
    job.batch = rest;
    let exists = builder.compare(CompareOp::Lt, rest, job.counts[BATCH]);
    builder.if_then(exists, |builder| {
        let outcome = combined(builder, &job, split, [row, column]);
        let result = Replica::again(builder, &job, [row, column], outcome);
        job.finish(builder, &mut [result]);
    });
}

fn combined(builder: &mut Builder, job: &Job, split: &Split, within: [Value; 2]) -> Outcome {
    let slices = job.count(builder, split.slices);
    let ops = Vec::from_iter(split.ops.iter().copied().map(among_totals));
    let each = ops.iter().zip(&job.plan.carried);
    let nothing =
        each.map(|(op, (_, scalar))| builder.constant(Constant::identity(*op, carrier(*scalar))));
    let nothing = Vec::from_iter(nothing);
    let totals = job
        .totals
        .fold_in_batches(builder, (&ops, nothing), slices, |builder, slice| {
            job.total_index(builder, slice, within)
        });
    split.ops.iter().copied().map(Some).zip(totals).collect()
}
