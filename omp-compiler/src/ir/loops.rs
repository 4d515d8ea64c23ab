//! Writes the loops by which threads take turns.

use super::BinaryOp::{Add, Div, Mul, Sub};
use super::{Builder, CompareOp, Value};

/// Runs `body` for `first`, `first + step` and so on below `end`.
pub fn strided(
    builder: &mut Builder,
    [first, end, step]: [Value; 3],
    body: impl FnOnce(&mut Builder, Value),
) {
    let has_work = builder.compare(CompareOp::Lt, first, end);
    builder.if_then(has_work, |builder| {
        let zero = builder.number(builder.scalar_of(first), 0);
        let trips = strided_trips(builder, end, first, step);
        builder.for_range(zero, trips, |builder, trip| {
            let index = advanced(builder, first, trip, step);
            body(builder, index);
        });
    });
}

/// How many of `first`, `first + step` and so on are below `end`, given that the first is.
pub fn strided_trips(builder: &mut Builder, end: Value, first: Value, step: Value) -> Value {
    let left = builder.binary(Sub, end, first);
    let after_first = builder.binary_with(Sub, left, 1);
    let later = builder.binary(Div, after_first, step);
    builder.binary_with(Add, later, 1)
}

/// `start + count * step`.
pub fn advanced(builder: &mut Builder, start: Value, count: Value, step: Value) -> Value {
    let distance = builder.binary(Mul, count, step);
    builder.binary(Add, start, distance)
}
