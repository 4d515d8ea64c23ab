//! Has each iteration note the range that it fills, and checks afterwards that no two overlap.
//!
//! The loop never reads such a buffer, so a race can't change what else it does. Ranges that ascend
//! need one comparison each. Otherwise each stamps its elements in a shadow, and then looks for
//! another's stamp there.

use super::Recomputer;
use super::claims::add_race_site;
use crate::Region;
use crate::analysis::nest::root_position;
use crate::ir::BinaryOp::{Add, Div, Max, Min, Mul, Rem, Sub};
use crate::ir::CompareOp::{Eq, Lt, Ne};
use crate::ir::Scalar::{U32, U64};
use crate::ir::loops::{advanced, strided};
use crate::ir::{Builder, Builtin, Kernel, Statement, Value};
use crate::transform::parameters::guards::{Guard, RangeCheck, RangeClaim, Ranges};
use crate::transform::plain::{builtin, distance, finish, trips, watch};
use crate::transform::{Context, Stage, add_scratch, reopen};

/// The places in the header.
const COUNT: u32 = 0;
const START: u32 = 1;
const IS_UNSORTED: u32 = 2;

pub(super) fn insert(mut region: Region, ranges: &Ranges) -> Region {
    let root = root_position(&region.kernel).expect("the claims are a shared loop's");
    let (mut builder, mut body) = reopen(std::mem::take(&mut region.kernel));
    add_scratch(&mut builder.kernel, &ranges.scratch);
    let Statement::For(range) = &mut body[root] else {
        unreachable!("the planner found a loop")
    };
    let sharing = range.sharing.as_mut().expect("it has the directive");
    for claim in &ranges.claims {
        let name = &builder.kernel.memories[claim.cursor.memory].name;
        add_race_site(&mut region, name, &[ranges.shown], sharing.site);
        sharing
            .independent
            .extend([claim.cursor.memory, claim.table]);
    }
    sharing.independent.push(ranges.header);
    let statements = std::mem::take(&mut range.body);
    range.body = builder.block(|builder| {
        let mut filled = Vec::new();
        for (position, statement) in statements.into_iter().enumerate() {
            let claims = ranges.claims.iter().filter(|own| own.position == position);
            let starts = Vec::from_iter(claims.map(|own| (own, builder.get(own.cursor.variable))));
            builder.push(statement.clone());
            let each = starts.into_iter();
            filled.extend(
                each.map(|(claim, first)| (claim, bounds(builder, claim, &statement, first))),
            );
        }
        let number = distance(builder, range.start, range.index);
        for (claim, bounds) in filled {
            for (at, bound) in (0..).zip(bounds) {
                let index = place(builder, number, at);
                builder.store(claim.table, index, bound);
            }
        }
        let is_first = builder.compare(Eq, range.index, range.start);
        builder.if_then(is_first, |builder| {
            let count = trips(builder, range.start, range.end);
            for (at, value) in [(COUNT, count), (START, range.start)] {
                let (index, value) = (builder.number(U32, at), builder.cast(value, U64));
                builder.store(ranges.header, index, value);
            }
        });
    });
    body.into_iter().for_each(|own| builder.push(own));
    region.kernel = builder.finish();
    region
}

/// The start and the end of what `statement` has filled, if the cursor was `first` before it.
fn bounds(
    builder: &mut Builder,
    claim: &RangeClaim,
    statement: &Statement,
    first: Value,
) -> [Value; 2] {
    let filled = claim
        .cursor
        .filled
        .as_ref()
        .expect("the cursor leaves no gaps");
    let mut outside = Recomputer::new(std::slice::from_ref(statement), []);
    let mut base = builder.number(U32, filled.offset);
    for &(value, factor) in &filled.terms {
        let value = outside.value(builder, value);
        let (value, factor) = (builder.cast(value, U32), builder.number(U32, factor));
        base = advanced(builder, base, value, factor);
    }
    [first, builder.get(claim.cursor.variable)].map(|cursor| {
        let (cursor, scale) = (builder.cast(cursor, U32), builder.number(U32, filled.scale));
        advanced(builder, base, cursor, scale)
    })
}

/// Where an iteration's start (0) or end (1) is in a table.
fn place(builder: &mut Builder, number: Value, at: u32) -> Value {
    let first = builder.binary_with(Mul, number, 2);
    builder.binary_with(Add, first, at)
}

pub(in crate::transform) fn check(kernel: Kernel, step: RangeCheck, context: &Context) -> Stage {
    let Some(Guard::Ranges(ranges)) = context.plan.guards.last() else {
        unreachable!("no guard follows the claims")
    };
    let (mut builder, _) = reopen(kernel);
    let (size, lockstep) = (
        Ranges::group_size(context.target),
        context.target.tuning.lockstep_threads,
    );
    builder.kernel.name += &format!("_{step:?}_ranges").to_lowercase();
    builder.kernel.group_size = Some([size, 1, 1]);
    let watch = watch(&mut builder, true, context);
    let body = builder.block(|builder| {
        let [thread, group, groups] = [
            Builtin::ThreadInGroup(0),
            Builtin::Group(0),
            Builtin::GroupCount(0),
        ]
        .map(|own| builtin(builder, own));
        let [count, start, flag] = [COUNT, START, IS_UNSORTED].map(|at| builder.number(U32, at));
        let count = builder.load(U64, ranges.header, count);
        let (count, side) = (builder.cast(count, U32), builder.number(U32, size));
        let (thread, threads) = (
            advanced(builder, thread, group, side),
            builder.binary(Mul, groups, side),
        );
        let range_of = |builder: &mut Builder, claim: &RangeClaim, number| {
            [0, 1].map(|at| {
                let index = place(builder, number, at);
                builder.load(U32, claim.table, index)
            })
        };
        if step == RangeCheck::Order {
            let later = builder.binary_with(Add, thread, 1);
            return strided(builder, [later, count, threads], |builder, number| {
                let previous = builder.binary_with(Sub, number, 1);
                for claim in &ranges.claims {
                    let [[_, end], [start, _]] =
                        [previous, number].map(|own| range_of(builder, claim, own));
                    let (is_early, raised) =
                        (builder.compare(Lt, start, end), builder.number(U64, 1));
                    builder.if_then(is_early, |builder| {
                        builder.store(ranges.header, flag, raised)
                    });
                }
            });
        }
        // Threads that fault at once must have different ordinals.
        let ordinal = builder.cast(thread, U64);
        builder.set(watch.ordinal, ordinal);
        let flag = builder.load(U64, ranges.header, flag);
        let is_unsorted = builder.compare_with(Ne, flag, 0);
        let (zero, width) = (
            builder.number(U32, 0),
            builder.number(U32, lockstep.min(size)),
        );
        let count = builder.select(is_unsorted, count, zero);
        let [first, step_over] = [thread, threads].map(|own| builder.binary(Div, own, width));
        let turn = builder.binary(Rem, thread, width);
        strided(builder, [first, count, step_over], |builder, number| {
            for claim in &ranges.claims {
                let [from, end] = range_of(builder, claim, number);
                // An empty range may be anywhere.
                let length = builder.binary(Sub, end, from);
                strided(builder, [turn, length, width], |builder, offset| {
                    let element = builder.binary(Add, from, offset);
                    if step == RangeCheck::Stamp {
                        return builder.store(claim.shadow, element, number);
                    }
                    let other = builder.load(U32, claim.shadow, element);
                    let start = builder.load(U64, ranges.header, start);
                    let operands = [Min, Max].map(|op| {
                        let own = builder.binary(op, number, other);
                        let own = builder.cast(own, U64);
                        let index = builder.binary(Add, start, own);
                        builder.cast(index, ranges.shown)
                    });
                    let condition = builder.compare(Eq, number, other);
                    builder.push(Statement::Check {
                        condition,
                        site: claim.site,
                        operands: operands.into(),
                    });
                });
            }
        });
    });
    let label = watch.scope;
    builder.push(Statement::Scope { label, body });
    finish(builder, watch)
}
