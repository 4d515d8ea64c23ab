//! Finds the part of the reduction loop that a tile's results need, where gates and bounds make
//! that differ.

use super::{Job, repeat, scaled, split};
use crate::collective::{self, Group};
use crate::ir::{BinaryOp, Builder, Builtin, CompareOp, Scalar, UnaryOp, Value};
use crate::transform::plain::builtin;

/// Each is a first `k` and an end, which is not before it, inside the group's slice.
pub(super) struct Reach {
    /// What any result runs.
    pub any: [Value; 2],
    /// The part of that which every result that passes its gates runs.
    pub all: [Value; 2],
}

/// A group of `threads` threads has a tile of `results`.
pub(super) fn reach(builder: &mut Builder, job: &Job, results: [u32; 2], threads: u32) -> Reach {
    let own = job.own_k(builder);
    if !job.plan.is_gated && job.plan.ranged_reduction().is_none() {
        return Reach { any: own, all: own };
    }
    let zero = builder.number(Scalar::U32, 0);
    let most = [zero; 4].map(|zero| builder.variable(zero));
    let thread = builtin(builder, Builtin::ThreadInGroup(0));
    let turns = builder.number(Scalar::U32, results[0] * results[1] / threads);
    repeat(builder, turns, |builder, turn| {
        let number = scaled(builder, turn, threads, thread);
        let [column, row] = split(builder, number, results[1]);
        for (most, bid) in most.into_iter().zip(bids(builder, job, [row, column])) {
            let old = builder.get(most);
            let new = builder.binary(BinaryOp::Max, old, bid);
            builder.set(most, new);
        }
    });
    let [not_first, end, common_first, not_common_end] = match threads {
        1 => most.map(|one| builder.get(one)),
        _ => {
            let group = Group::new(thread, threads, job.context.target);
            let vote = group.open_vote(builder, "reach", 4);
            let own = collective::get(builder, &most);
            vote.bid(builder, &own);
            let outcome = group.count(builder, vote);
            std::array::from_fn(|at| outcome[at])
        }
    };
    let [first, common_end] =
        [not_first, not_common_end].map(|one| builder.unary(UnaryOp::Not, one));
    let any = clipped(builder, [first, end], own);
    let all = clipped(builder, [common_first, common_end], any);
    Reach { any, all }
}

/// One result's first `k` and end, twice, with those inverted of which the least is wanted.
fn bids(builder: &mut Builder, job: &Job, within: [Value; 2]) -> [Value; 4] {
    let result = job.begin(builder, within);
    let [first, trips] = result.reduction_span(builder);
    let end = builder.binary(BinaryOp::Add, first, trips);
    let [not_first, not_end] = [first, end].map(|one| builder.unary(UnaryOp::Not, one));
    let passes = result.passes.unwrap_or_else(|| builder.boolean(true));
    let has_trips = builder.compare_with(CompareOp::Gt, trips, 0);
    let runs = builder.binary(BinaryOp::And, passes, has_trips);
    let zero = builder.number(Scalar::U32, 0);
    [
        (runs, not_first),
        (runs, end),
        (passes, first),
        (passes, not_end),
    ]
    .map(|(counts, bid)| builder.select(counts, bid, zero))
}

/// The part of `range` inside `limits`, or an empty range inside them.
pub(super) fn clipped(builder: &mut Builder, range: [Value; 2], limits: [Value; 2]) -> [Value; 2] {
    let mut clamp = |value, least| {
        let raised = builder.binary(BinaryOp::Max, value, least);
        builder.binary(BinaryOp::Min, raised, limits[1])
    };
    let first = clamp(range[0], limits[0]);
    [first, clamp(range[1], first)]
}
