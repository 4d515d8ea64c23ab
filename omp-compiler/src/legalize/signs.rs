//! Hides negations from the drivers that get them wrong.
//!
//! For `Quirks::misfolds_sign_shifts`, it also hides the shifts that spread a number's sign, since the
//! driver makes such a shift of a sign test, and a negation of other sums. For
//! `Quirks::drops_negations_in_extremes`, it also hides what unrolling could turn into a negation.

use super::rewrite::{Original, Rule, replace_values};
use crate::Target;
use crate::ir::BinaryOp::{Add, Max, Min, Mul, Shr, Sub};
use crate::ir::{Builder, Builtin, Constant, Kernel, Operation, Scalar, UnaryOp, Value};

pub fn run(kernel: &mut Kernel, target: &Target) -> bool {
    let hides_shifts = target.quirks.misfolds_sign_shifts;
    let guards_extremes = target.quirks.drops_negations_in_extremes;
    let is_guarded = guards_extremes && replace_values(kernel, &GuardExtremes);
    (hides_shifts || guards_extremes) && replace_values(kernel, &HideConstant { hides_shifts })
        || is_guarded
}

fn hidden_one(builder: &mut Builder, scalar: Scalar) -> Value {
    // No launch has more than one group along this axis.
    let one = builder.compute(Scalar::U32, Operation::Builtin(Builtin::GroupCount(2)));
    builder.cast(one, scalar)
}

fn hidden_zero(builder: &mut Builder, scalar: Scalar) -> Value {
    let one = hidden_one(builder, scalar);
    builder.binary_with(Sub, one, 1)
}

struct HideConstant {
    hides_shifts: bool,
}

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
            Operation::Binary(Shr, _, amount) => {
                self.hides_shifts && ty.scalar.is_signed() && is_whole(amount)
            }
            _ => {
                let is_at_risk =
                    ty.scalar.is_signed() || self.hides_shifts && ty.scalar.is_integer();
                is_at_risk && ty.lanes == 1 && negated(old, operation).is_some()
            }
        }
    }

    fn replace(&self, builder: &mut Builder, _: &Kernel, original: Original) -> Value {
        let scalar = original.ty.scalar;
        if let Some(number) = negated(&builder.kernel, &original.operation) {
            let zero = hidden_zero(builder, scalar);
            return builder.binary(Sub, zero, number);
        }
        let one = hidden_one(builder, scalar);
        let width = builder.number(scalar, scalar.bits());
        let amount = builder.binary(Sub, width, one);
        builder.binary(Shr, original.operation.operands()[0], amount)
    }
}

struct GuardExtremes;

/// Whether it is an unsigned negation, or `k - x` or `k * x`, where the driver may come to know `k`.
fn may_become_negation(kernel: &Kernel, value: Value) -> bool {
    let varies = |own| kernel.as_constant(own).is_none();
    let (scalar, operation) = (kernel.type_of(value).scalar, kernel.operation(value));
    scalar.is_integer()
        && match *operation {
            // `HideConstant` takes the signed ones.
            _ if negated(kernel, operation).is_some() => !scalar.is_signed(),
            Operation::Binary(Sub | Mul, left, right) => varies(left) && varies(right),
            Operation::Cast(own) | Operation::Bitcast(own) => may_become_negation(kernel, own),
            _ => false,
        }
}

impl Rule for GuardExtremes {
    fn wants(&self, old: &Kernel, value: Value) -> bool {
        old.type_of(value).scalar.is_signed()
            && matches!(*old.operation(value), Operation::Binary(Min | Max, left, right)
                if may_become_negation(old, left) || may_become_negation(old, right))
    }

    fn replace(&self, builder: &mut Builder, _: &Kernel, original: Original) -> Value {
        let (zero, mut operation) = (hidden_zero(builder, original.ty.scalar), original.operation);
        operation.for_each_operand(|operand| {
            if may_become_negation(&builder.kernel, *operand) {
                *operand = builder.binary(Add, *operand, zero);
            }
        });
        builder.compute(original.ty, operation)
    }
}
