//! Takes vectors apart and puts them together. A scalar counts as a vector of one lane.

use crate::ir::{Builder, Constant, Operation, Type, Value};

/// A scalar is the same in every lane.
pub fn lane_of(builder: &mut Builder, vector: Value, lane: u32) -> Value {
    let ty = builder.kernel.type_of(vector);
    match builder.kernel.operation(vector) {
        _ if ty.lanes == 1 => vector,
        Operation::Compose(lanes) => lanes[lane as usize],
        _ => builder.compute(ty.scalar, Operation::Extract { vector, lane }),
    }
}

pub fn from_lanes(
    builder: &mut Builder,
    count: u32,
    mut lane: impl FnMut(&mut Builder, u32) -> Value,
) -> Value {
    let lanes: Vec<Value> = (0..count).map(|nth| lane(builder, nth)).collect();
    match lanes[..] {
        [only] => only,
        _ => {
            let ty = builder.scalar_of(lanes[0]).vector(count);
            builder.compute(ty, Operation::Compose(lanes))
        }
    }
}

pub fn splat(builder: &mut Builder, constant: Constant, lanes: u32) -> Value {
    from_lanes(builder, lanes, |builder, _| builder.constant(constant))
}

/// `number` in every lane of `ty`.
pub fn splat_number(builder: &mut Builder, ty: Type, number: impl Into<i128>) -> Value {
    let constant = Constant::from_integer(ty.scalar, number.into());
    splat(builder, constant, ty.lanes)
}
