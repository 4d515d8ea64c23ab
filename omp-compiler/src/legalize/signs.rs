//! Hides that a shift spreads a number's sign, for `Quirks::misfolds_sign_shifts`.

use super::rewrite::{Original, Rule, replace_values};
use crate::Target;
use crate::ir::BinaryOp::{Shr, Sub};
use crate::ir::{Builder, Builtin, Kernel, Operation, Scalar, Value};

pub fn run(kernel: &mut Kernel, target: &Target) -> bool {
    target.quirks.misfolds_sign_shifts && replace_values(kernel, &HideAmount)
}

struct HideAmount;

impl Rule for HideAmount {
    fn wants(&self, old: &Kernel, value: Value) -> bool {
        let scalar = old.type_of(value).scalar;
        let is_whole = |amount| {
            (old.as_constant(amount)).is_some_and(|own| own.bits() + 1 == scalar.bits().into())
        };
        scalar.is_signed()
            && matches!(*old.operation(value), Operation::Binary(Shr, _, amount) if is_whole(amount))
    }

    fn replace(&self, builder: &mut Builder, _: &Kernel, original: Original) -> Value {
        let scalar = original.ty.scalar;
        // No launch has more than one group along this axis.
        let one = builder.compute(Scalar::U32, Operation::Builtin(Builtin::GroupCount(2)));
        let (width, one) = (
            builder.number(scalar, scalar.bits()),
            builder.cast(one, scalar),
        );
        let amount = builder.binary(Sub, width, one);
        builder.binary(Shr, original.operation.operands()[0], amount)
    }
}
