//! Spells out the tests for integer overflow, which no language has.

use super::rewrite::{Original, Rule, replace_values};
use crate::Target;
use crate::ir::BinaryOp::{Add, And, Div, Mul, MulHigh, Shr, Sub, Xor};
use crate::ir::CompareOp::{Eq, Ge};
use crate::ir::{Builder, Constant, Kernel, Operation, Value};

pub fn run(kernel: &mut Kernel, _: &Target) -> bool {
    replace_values(kernel, &SpellOut)
}

/// Comparing with the limits over `factor` costs less than a wide product.
fn is_small_enough(builder: &mut Builder, value: Value, factor: Constant) -> Value {
    let (least, most) = (
        Constant::min(factor.scalar()),
        Constant::max(factor.scalar()),
    );
    // Only the least number over -1 has no quotient.
    let mut limits = [least, most].map(|limit| limit.binary(Div, factor).unwrap_or(most));
    if factor.scalar().is_signed() && factor.as_integer() < 0 {
        limits.reverse();
    }
    let [low, high] = limits.map(|limit| builder.constant(limit));
    let (is_above, is_below) = (
        builder.compare(Ge, value, low),
        builder.compare(Ge, high, value),
    );
    builder.binary(And, is_above, is_below)
}

struct SpellOut;

impl Rule for SpellOut {
    fn wants(&self, old: &Kernel, value: Value) -> bool {
        matches!(old.operation(value), Operation::Fits(..))
    }

    fn replace(&self, builder: &mut Builder, _: &Kernel, original: Original) -> Value {
        let Operation::Fits(op, left, right) = original.operation else {
            unreachable!("only this is wanted")
        };
        let with_constant = |(value, other)| {
            let factor = builder.kernel.as_constant(other)?;
            (op == Mul && factor.bits() != 0).then_some((value, factor))
        };
        if let Some((value, factor)) = [(left, right), (right, left)]
            .into_iter()
            .find_map(with_constant)
        {
            return is_small_enough(builder, value, factor);
        }
        let (scalar, result) = (builder.scalar_of(left), builder.binary(op, left, right));
        match (op, scalar.is_signed()) {
            (Add, false) => builder.compare(Ge, result, left),
            (Sub, false) => builder.compare(Ge, left, right),
            (Mul, is_signed) => {
                let extension = match is_signed {
                    true => builder.binary_with(Shr, result, scalar.bits() - 1),
                    false => builder.number(scalar, 0),
                };
                let high = builder.binary(MulHigh, left, right);
                builder.compare(Eq, high, extension)
            }
            // A sum overflows if its sign differs from both terms'. `left` is the sum of a difference.
            _ => {
                let [sum, term] = if op == Add {
                    [result, left]
                } else {
                    [left, result]
                };
                let [one, other] = [term, right].map(|term| builder.binary(Xor, sum, term));
                let both = builder.binary(And, one, other);
                builder.compare_with(Ge, both, 0)
            }
        }
    }
}
