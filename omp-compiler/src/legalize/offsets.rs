//! Moves the constant part of an `I32` index into the 64-bit address, where it costs nothing.
//!
//! A driver can't do this: since `x + 4` wraps, `buffer[x + 4]` need not be 4 past `buffer[x]`. But
//! a valid `I32` index is in `0..2^31`. So for a positive constant `x` is exact as a signed number,
//! and for a negative one as an unsigned number. A `U32` index has no such room: a schedule that
//! knows it to be under 2^31 casts it to `I32`.

use super::rewrite::{Original, Place, Rule, rewrite};
use crate::Target;
use crate::ir::{BinaryOp, Builder, Kernel, Operation, Scalar, Space, Type, Value};

/// How many operations deep a constant is looked for.
const SEARCH_DEPTH: u32 = 5;

pub fn run(kernel: &mut Kernel, _: &Target) -> bool {
    let may_apply = (kernel.values.iter()).any(|(_, value)| value.ty.scalar == Scalar::I32);
    if may_apply {
        *kernel = rewrite(kernel, &SplitOffsets);
    }
    may_apply
}

/// The constant that is added somewhere inside `value`, wrapping.
fn offset_of(kernel: &Kernel, value: Value, depth: u32) -> i32 {
    if !matches!(kernel.type_of(value).scalar, Scalar::I32 | Scalar::U32) {
        return 0;
    }
    let inner = |operand| offset_of(kernel, operand, depth - 1);
    match *kernel.operation(value) {
        Operation::Constant(constant) => constant.as_integer() as i32,
        _ if depth == 0 => 0,
        Operation::Cast(operand) => inner(operand),
        Operation::Binary(BinaryOp::Add, left, right) => inner(left).wrapping_add(inner(right)),
        Operation::Binary(BinaryOp::Sub, left, right) => inner(left).wrapping_sub(inner(right)),
        Operation::Binary(BinaryOp::Mul, left, right) if kernel.as_constant(right).is_some() => {
            inner(left).wrapping_mul(inner(right))
        }
        _ => 0,
    }
}

/// `value` less its [`offset_of`].
fn without_offset(builder: &mut Builder, value: Value, depth: u32) -> Value {
    match *builder.kernel.operation(value) {
        _ if offset_of(&builder.kernel, value, depth) == 0 => value,
        Operation::Binary(op, left, mut right) => {
            let left = without_offset(builder, left, depth - 1);
            if op != BinaryOp::Mul {
                right = without_offset(builder, right, depth - 1);
            }
            builder.binary(op, left, right)
        }
        Operation::Cast(operand) => {
            let operand = without_offset(builder, operand, depth - 1);
            builder.cast(operand, builder.scalar_of(value))
        }
        _ => builder.number(builder.scalar_of(value), 0),
    }
}

/// Local and private addresses have 32 bits on a GPU, so they wrap as the index does.
fn offset_to_split(kernel: &Kernel, place: Place) -> Option<i32> {
    let is_global = matches!(kernel.memories[place.memory].space, Space::Global { .. });
    let is_signed = kernel.type_of(place.index).scalar == Scalar::I32;
    let offset = offset_of(kernel, place.index, SEARCH_DEPTH);
    (is_global && is_signed && offset != 0).then_some(offset)
}

fn split(builder: &mut Builder, place: Place) -> Place {
    let Some(offset) = offset_to_split(&builder.kernel, place) else {
        return place;
    };
    let mut base = without_offset(builder, place.index, SEARCH_DEPTH);
    if offset < 0 {
        base = builder.cast(base, Scalar::U32);
    }
    let base = builder.cast(base, Scalar::I64);
    Place {
        index: builder.binary_with(BinaryOp::Add, base, offset),
        ..place
    }
}

struct SplitOffsets;

impl Rule for SplitOffsets {
    fn wants(&self, old: &Kernel, value: Value) -> bool {
        matches!(old.operation(value), Operation::Load { .. })
    }

    fn replace(&self, builder: &mut Builder, _: &Kernel, original: Original) -> Value {
        let place = Place::of(&original.operation).expect("only loads are wanted");
        split(builder, place).load(builder, original.ty)
    }

    fn store(&self, builder: &mut Builder, place: Place, value: Value, _: Type) {
        split(builder, place).store(builder, value);
    }
}
