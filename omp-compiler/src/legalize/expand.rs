//! Spells out the operations that languages lack, leave undefined, or have only at some widths.

use super::rewrite::{Original, Rule, replace_values};
use crate::Target;
use crate::ir::BinaryOp::{Add, And, Mul, MulHigh, Or, Shl, Shr, Sub, Xor};
use crate::ir::Scalar::{BF16, Bool, F32, I32, U16, U32};
use crate::ir::vectors::{from_lanes, lane_of, splat, splat_number};
use crate::ir::{
    BinaryOp, Builder, CompareOp, Constant, Kernel, Operation, Scalar, Type, UnaryOp, Value,
};

pub fn run(kernel: &mut Kernel, target: &Target) -> bool {
    replace_values(kernel, &Expand { target })
}

struct Expand<'a> {
    target: &'a Target,
}

impl Rule for Expand<'_> {
    fn wants(&self, old: &Kernel, value: Value) -> bool {
        let ty = old.type_of(value);
        match *old.operation(value) {
            Operation::Unary(UnaryOp::TrailingZeros, _) => true,
            Operation::Unary(UnaryOp::Not, _) | Operation::Binary(Xor, ..) => {
                ty.scalar == Bool && self.target.quirks.fails_on_logical_operators
            }
            Operation::Unary(UnaryOp::CountOnes | UnaryOp::LeadingZeros, _)
            | Operation::Binary(MulHigh, ..) => ty.scalar.bits() < 32,
            Operation::Compare(_, left, _) => old.type_of(left).scalar == Bool,
            Operation::Select { condition, .. } => old.type_of(condition).lanes != ty.lanes,
            Operation::ShuffleXor { .. } => ty.scalar != U32,
            Operation::Cast(operand) => match (old.type_of(operand).scalar, ty.scalar) {
                (Bool | BF16, _) => true,
                (_, BF16) => !self.target.has_bf16_rounding(),
                (from, to) => from.is_float() && to.is_integer(),
            },
            _ => false,
        }
    }

    fn replace(&self, builder: &mut Builder, _: &Kernel, original: Original) -> Value {
        let ty = original.ty;
        match original.operation {
            Operation::Unary(UnaryOp::Not, value) => not(builder, value),
            Operation::Binary(Xor, left, right) => {
                let opposite = not(builder, right);
                builder.select(left, opposite, right)
            }
            Operation::Unary(op, value) => count_bits(builder, op, value),
            Operation::Binary(_, left, right) => narrow_high_product(builder, left, right),
            Operation::Compare(op, left, right) => {
                let [left, right] = [left, right].map(|side| from_bool(builder, side, U32));
                builder.compare(op, left, right)
            }
            Operation::Select {
                condition,
                then,
                otherwise,
            } => {
                let conditions = from_lanes(builder, ty.lanes, |_, _| condition);
                builder.select(conditions, then, otherwise)
            }
            Operation::ShuffleXor { value, mask } => shuffle_words(builder, value, mask),
            Operation::Cast(value) => match (builder.scalar_of(value), ty.scalar) {
                (Bool, to) => from_bool(builder, value, to),
                (BF16, _) => from_bf16(builder, value, ty),
                (_, BF16) => to_bf16(builder, value, ty),
                _ => saturate(builder, value, ty),
            },
            _ => unreachable!("no other operation is wanted"),
        }
    }
}

/// `left op right`, with `right` in every lane.
fn with(builder: &mut Builder, op: BinaryOp, left: Value, right: u32) -> Value {
    let right = splat_number(builder, builder.kernel.type_of(left), right);
    builder.binary(op, left, right)
}

fn not(builder: &mut Builder, value: Value) -> Value {
    let ty = builder.kernel.type_of(value);
    let [no, yes] = [0, 1].map(|number| splat_number(builder, ty, number));
    builder.select(value, no, yes)
}

fn count_bits(builder: &mut Builder, op: UnaryOp, value: Value) -> Value {
    let scalar = builder.scalar_of(value);
    if op == UnaryOp::TrailingZeros {
        let (below, zeros) = (
            with(builder, Sub, value, 1),
            builder.unary(UnaryOp::Not, value),
        );
        let trailing = builder.binary(And, below, zeros);
        return count_bits(builder, UnaryOp::CountOnes, trailing);
    }
    if scalar.bits() >= 32 {
        return builder.unary(op, value);
    }
    let unsigned = builder.cast(value, scalar.unsigned());
    let word = builder.cast(unsigned, U32);
    let mut count = builder.unary(op, word);
    if op == UnaryOp::LeadingZeros {
        count = with(builder, Sub, count, 32 - scalar.bits());
    }
    builder.cast(count, scalar)
}

/// The wanted bits of a product of two 16-bit numbers are the same whether `I32` wraps or not.
fn narrow_high_product(builder: &mut Builder, left: Value, right: Value) -> Value {
    let scalar = builder.scalar_of(left);
    let [left, right] = [left, right].map(|factor| builder.cast(factor, I32));
    let product = builder.binary(Mul, left, right);
    let high = with(builder, Shr, product, scalar.bits());
    builder.cast(high, scalar)
}

fn from_bool(builder: &mut Builder, value: Value, to: Scalar) -> Value {
    let ty = to.vector(builder.kernel.type_of(value).lanes);
    let [one, zero] = [1, 0].map(|number| splat_number(builder, ty, number));
    builder.select(value, one, zero)
}

fn from_bf16(builder: &mut Builder, value: Value, to: Type) -> Value {
    let bits = builder.bitcast(value, U16.vector(to.lanes));
    let bits = builder.cast(bits, U32);
    let bits = with(builder, Shl, bits, 16);
    builder.bitcast(bits, F32.vector(to.lanes))
}

/// Rounds to nearest even. A NaN is made quiet, so that it stays one without its low bits.
fn to_bf16(builder: &mut Builder, value: Value, to: Type) -> Value {
    let bits = builder.bitcast(value, U32.vector(to.lanes));
    let high = with(builder, Shr, bits, 16);
    let is_odd = with(builder, And, high, 1);
    let bias = with(builder, Add, is_odd, 0x7FFF);
    let rounded = builder.binary(Add, bits, bias);
    let rounded = with(builder, Shr, rounded, 16);
    let quiet = with(builder, Or, high, 0x40);
    let is_nan = builder.compare(CompareOp::Ne, value, value);
    let result = builder.select(is_nan, quiet, rounded);
    let result = builder.cast(result, U16);
    builder.bitcast(result, to)
}

/// Rust's `as` from a float, through a conversion that is only given numbers in its range.
fn saturate(builder: &mut Builder, value: Value, to: Type) -> Value {
    let from = builder.scalar_of(value);
    let (min, max) = (Constant::min(to.scalar), Constant::max(to.scalar));
    // Both limits are 0 or powers of two, which every float type holds exactly.
    let [low, high, zero] = [min.as_integer(), max.as_integer() + 1, 0]
        .map(|limit| splat_number(builder, from.vector(to.lanes), limit));
    let is_above_low = builder.compare(CompareOp::Gt, value, low);
    let is_below_high = builder.compare(CompareOp::Lt, value, high);
    let is_inside = builder.binary(And, is_above_low, is_below_high);
    let inside = builder.select(is_inside, value, zero);
    let mut result = builder.cast(inside, to.scalar);
    for (op, limit, end) in [(CompareOp::Ge, high, max), (CompareOp::Le, low, min)] {
        if end.bits() != 0 {
            let (is_past, end) = (
                builder.compare(op, value, limit),
                splat(builder, end, to.lanes),
            );
            result = builder.select(is_past, end, result);
        }
    }
    result
}

fn shuffle_words(builder: &mut Builder, value: Value, mask: u32) -> Value {
    let shuffle =
        |builder: &mut Builder, value| builder.compute(U32, Operation::ShuffleXor { value, mask });
    let scalar = builder.scalar_of(value);
    if scalar == Bool {
        let word = from_bool(builder, value, U32);
        let word = shuffle(builder, word);
        return builder.compare_with(CompareOp::Ne, word, 0);
    }
    let received = if scalar.bytes() == 8 {
        let words = builder.bitcast(value, U32.vector(2));
        from_lanes(builder, 2, |builder, lane| {
            let word = lane_of(builder, words, lane);
            shuffle(builder, word)
        })
    } else {
        let bits = builder.bitcast(value, scalar.unsigned());
        let word = builder.cast(bits, U32);
        let word = shuffle(builder, word);
        builder.cast(word, scalar.unsigned())
    };
    builder.bitcast(received, scalar)
}
