//! Hides negations, and shifts that spread a number's sign, for `Quirks::misfolds_sign_shifts`.
//!
//! The driver makes such a shift of a sign test, and a negation of other sums, so both are hidden.

use super::rewrite::{Original, Rule, replace_values};
use crate::Target;
use crate::ir::BinaryOp::{Mul, Shr, Sub};
use crate::ir::{Builder, Builtin, Constant, Kernel, Operation, Scalar, UnaryOp, Value};

pub fn run(kernel: &mut Kernel, target: &Target) -> bool {
    target.quirks.misfolds_sign_shifts && replace_values(kernel, &HideConstant)
}

struct HideConstant;

/// The number that the operation takes to 0 minus itself.
fn negated(kernel: &Kernel, operation: &Operation) -> Option<Value> {
    let is_zero = |own: Constant| own.bits() == 0;
    let is_minus_one = |own: Constant| own.unary(UnaryOp::Not).bits() == 0;
    let is = |value, test: &dyn Fn(Constant) -> bool| kernel.as_constant(value).is_some_and(test);
    match *operation {
        Operation::Unary(UnaryOp::Neg, own) => Some(own),
        Operation::Binary(Sub, zero, own) if is(zero, &is_zero) => Some(own),
        Operation::Binary(Mul, own, factor) | Operation::Binary(Mul, factor, own)
            if is(factor, &is_minus_one) =>
        {
            Some(own)
        }
        _ => None,
    }
}

impl Rule for HideConstant {
    fn wants(&self, old: &Kernel, value: Value) -> bool {
        let (ty, operation) = (old.type_of(value), old.operation(value));
        let is_whole = |amount| {
            (old.as_constant(amount)).is_some_and(|own| own.bits() + 1 == ty.scalar.bits().into())
        };
        match *operation {
            Operation::Binary(Shr, _, amount) => ty.scalar.is_signed() && is_whole(amount),
            _ => ty.scalar.is_integer() && ty.lanes == 1 && negated(old, operation).is_some(),
        }
    }

    fn replace(&self, builder: &mut Builder, _: &Kernel, original: Original) -> Value {
        let scalar = original.ty.scalar;
        // No launch has more than one group along this axis.
        let one = builder.compute(Scalar::U32, Operation::Builtin(Builtin::GroupCount(2)));
        let one = builder.cast(one, scalar);
        if let Some(number) = negated(&builder.kernel, &original.operation) {
            let zero = builder.binary_with(Sub, one, 1);
            return builder.binary(Sub, zero, number);
        }
        let width = builder.number(scalar, scalar.bits());
        let amount = builder.binary(Sub, width, one);
        builder.binary(Shr, original.operation.operands()[0], amount)
    }
}
