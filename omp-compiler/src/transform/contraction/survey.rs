//! Finds the part of the reduction loop that a tile's results need, where gates and bounds make
//! that differ.

use super::{Job, repeat, scaled, split};
use crate::collective::{self, Group};
use crate::ir::{BinaryOp, Builder, Builtin, CompareOp, Scalar, UnaryOp, Value};
use crate::transform::parameters::contraction::Tile;
use crate::transform::plain::builtin;

/// Each is a first `k` and an end, which is not before it, inside the group's slice.
pub(super) struct Reach {
    /// What any result runs.
    pub any: [Value; 2],
    /// The part of that which every result that passes its gates runs.
    pub all: [Value; 2],
    /// Whether any result has anything to do, unless that is sure.
    pub is_needed: Option<Value>,
}

/// A group of `threads` threads has a tile of `results`.
pub(super) fn reach(builder: &mut Builder, job: &Job, results: [u32; 2], threads: u32) -> Reach {
    let own = job.own_k(builder);
    if !job.plan.is_gated && job.plan.ranged_reduction().is_none() {
        return Reach {
            any: own,
            all: own,
            is_needed: None,
        };
    }
    let zero = builder.number(Scalar::U32, 0);
    let most = [zero; 4].map(|zero| builder.variable(zero));
    let thread = builtin(builder, Builtin::ThreadInGroup(0));
    let ask = |builder: &mut Builder, within: [Value; 2]| {
        for (most, bid) in most.into_iter().zip(bids(builder, job, within)) {
            let old = builder.get(most);
            let new = builder.binary(BinaryOp::Max, old, bid);
            builder.set(most, new);
        }
    };
    // One row or column speaks for all, if the other side changes nothing.
    let mut asked = results;
    if let Tile::Tensor(tile) = &job.plan.tile
        && let Some(side) = tile.ranged_side.filter(|_| !job.plan.is_gated)
    {
        asked[1 - side] = 1;
    }
    let mut turns = builder.number(Scalar::U32, (asked[0] * asked[1]).div_ceil(threads));
    if job.plan.ranged_reduction().is_none() {
        // So does any one result that passes, and in a triangle that is one of these corners.
        for corner in [[results[0] - 1, 0], [0, results[1] - 1]] {
            let corner = corner.map(|at| builder.number(Scalar::U32, at));
            ask(builder, corner);
        }
        let end = builder.get(most[1]);
        let is_settled = builder.compare_with(CompareOp::Gt, end, 0);
        turns = builder.select(is_settled, zero, turns);
    }
    repeat(builder, turns, |builder, turn| {
        let number = scaled(builder, turn, threads, thread);
        let [column, row] = split(builder, number, asked[1]);
        let row = builder.binary_with(BinaryOp::Min, row, asked[0] - 1);
        ask(builder, [row, column]);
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
    // A result that an `if` stops still has the rest to run, and a slice has its totals to leave.
    let may_be_idle = job.plan.is_gated && job.parts.gates.is_empty() && job.plan.split.is_none();
    let is_needed = may_be_idle.then(|| builder.compare_with(CompareOp::Ne, not_common_end, 0));
    Reach {
        any,
        all,
        is_needed,
    }
}

/// One result's first `k` and end, twice, with those inverted of which the least is wanted.
fn bids(builder: &mut Builder, job: &Job, within: [Value; 2]) -> [Value; 4] {
    let result = job.begin(builder, within);
    let [first, trips] = result.reduction_span(builder);
    let end = builder.binary(BinaryOp::Add, first, trips);
    let [not_first, not_end] = [first, end].map(|one| builder.unary(UnaryOp::Not, one));
    // An empty loop may be anywhere, and its bid must still show that the result passes.
    let not_end = builder.binary_with(BinaryOp::Or, not_end, 1u32 << 31);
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
