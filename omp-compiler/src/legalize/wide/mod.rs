//! Turns each 128-bit integer into two `U64` lanes, the low one first.

mod arithmetic;
mod casts;

use super::rewrite::{Original, Place, Rule, rewrite};
use crate::Target;
use crate::ir::Scalar::U64;
use crate::ir::vectors::{from_lanes, lane_of};
use crate::ir::{BinaryOp, Builder, Constant, Kernel, Operation, Scalar, Type, Value};
use arithmetic::{Pair, Pairs};

pub fn run(kernel: &mut Kernel, _: &Target) -> bool {
    let has_values = kernel.values.iter().any(|(_, value)| is_wide(value.ty));
    if !(has_values || kernel.variables.iter().any(|(_, ty)| is_wide(*ty))) {
        return false;
    }
    *kernel = rewrite(kernel, &SplitWide);
    let memories: Vec<_> = kernel.memories.iter().map(|(memory, _)| memory).collect();
    for memory in memories {
        let element = &mut kernel.memories[memory].element;
        *element = element.map(|scalar| SplitWide.variable_type(scalar.into()).scalar);
    }
    true
}

fn is_wide(ty: Type) -> bool {
    ty.scalar.bits() == 128
}

/// Whether the value or one of its operands has 128 bits.
pub fn involves_wide(kernel: &Kernel, value: Value) -> bool {
    let mut involved = kernel
        .operation(value)
        .operands()
        .into_iter()
        .chain([value]);
    involved.any(|value| is_wide(kernel.type_of(value)))
}

struct SplitWide;

/// The same place, for an access to what had the type `ty`.
fn narrow_place(builder: &mut Builder, place: Place, ty: Type) -> Place {
    let mut index = lane_of(builder, place.index, 0);
    if is_wide(ty) {
        index = builder.cast(index, U64);
        index = builder.binary_with(BinaryOp::Mul, index, 2);
    }
    Place { index, ..place }
}

impl Rule for SplitWide {
    fn wants(&self, old: &Kernel, value: Value) -> bool {
        involves_wide(old, value)
    }

    fn variable_type(&self, ty: Type) -> Type {
        if is_wide(ty) {
            U64.vector(2 * ty.lanes)
        } else {
            ty
        }
    }

    fn constant(&self, builder: &mut Builder, constant: Constant) -> Value {
        if !is_wide(constant.scalar().into()) {
            return builder.constant(constant);
        }
        let mut pairs = Pairs(builder);
        let pair = pairs.constant(constant.bits());
        pairs.join(pair)
    }

    fn store(&self, builder: &mut Builder, place: Place, value: Value, ty: Type) {
        narrow_place(builder, place, ty).store(builder, value);
    }

    fn replace(&self, builder: &mut Builder, old: &Kernel, original: Original) -> Value {
        let (ty, mut operation) = (self.variable_type(original.ty), original.operation);
        if let Some(place) = Place::of(&operation) {
            return narrow_place(builder, place, original.ty).load(builder, ty);
        }
        match operation {
            Operation::Get(_) | Operation::Bitcast(_) => builder.compute(ty, operation),
            Operation::Atomic { ref mut index, .. } => {
                *index = lane_of(builder, *index, 0);
                builder.compute(ty, operation)
            }
            Operation::Compose(pairs) => from_lanes(builder, ty.lanes, |builder, lane| {
                lane_of(builder, pairs[lane as usize / 2], lane % 2)
            }),
            Operation::Extract { vector, lane } => from_lanes(builder, 2, |builder, half| {
                lane_of(builder, vector, 2 * lane + half)
            }),
            Operation::Select { .. } | Operation::ShuffleXor { .. } => {
                from_lanes(builder, 2, |builder, half| {
                    let mut operation = operation.clone();
                    operation.for_each_operand(|value| *value = lane_of(builder, *value, half));
                    builder.compute(U64, operation)
                })
            }
            _ => {
                let from = old.type_of(old.operation(original.value).operands()[0]);
                compute(
                    &mut Pairs(builder),
                    &operation,
                    from.scalar,
                    original.ty.scalar,
                )
            }
        }
    }
}

/// Arithmetic, a comparison or a cast, whose operands had the type `from`.
fn compute(pairs: &mut Pairs, operation: &Operation, from: Scalar, to: Scalar) -> Value {
    let signed = from.is_signed();
    let result: Pair = match *operation {
        Operation::Unary(op, value) => {
            let value = pairs.split(value);
            pairs.unary(op, value)
        }
        Operation::Binary(op, left, right) => {
            let (left, right) = (pairs.split(left), pairs.split(right));
            pairs.binary(op, signed, left, right)
        }
        Operation::Compare(op, left, right) => {
            let (left, right) = (pairs.split(left), pairs.split(right));
            return pairs.compare(op, signed, left, right);
        }
        Operation::Cast(value) if from.is_float() => pairs.saturate(value, to),
        Operation::Cast(value) if !is_wide(from.into()) => pairs.extend(value),
        Operation::Cast(value) => {
            let value = pairs.split(value);
            match to {
                _ if is_wide(to.into()) => value,
                _ if to.is_float() => return pairs.round(value, signed, to),
                _ => return pairs.0.cast(value.low, to),
            }
        }
        _ => unreachable!("no other operation takes or gives 128 bits"),
    };
    pairs.join(result)
}
