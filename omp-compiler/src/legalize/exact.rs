//! Rounds `f32` division and square roots correctly on a device that does so only for `f64`.
//!
//! `f64` has over twice the digits, so rounding its result again gives the right `f32`. The operands
//! are scaled by a power of two, which changes no digit, or a compiler would narrow it all again.

use super::rewrite::{Original, Rule, replace_values};
use crate::Target;
use crate::ir::Scalar::{F32, F64};
use crate::ir::vectors::splat;
use crate::ir::{BinaryOp, Builder, Constant, Kernel, MathFn, Operation, Value};

pub fn run(kernel: &mut Kernel, target: &Target) -> bool {
    !kernel.fp_model.contracts()
        && !target.has_exact_f32_division
        && target.has_f64
        && replace_values(kernel, &ThroughF64)
}

struct ThroughF64;

fn scaled(builder: &mut Builder, value: Value, factor: f64) -> Value {
    let value = builder.cast(value, F64);
    let lanes = builder.kernel.type_of(value).lanes;
    let factor = splat(builder, Constant::from_float(F64, factor), lanes);
    builder.binary(BinaryOp::Mul, value, factor)
}

impl Rule for ThroughF64 {
    fn wants(&self, old: &Kernel, value: Value) -> bool {
        old.type_of(value).scalar == F32
            && matches!(
                old.operation(value),
                Operation::Binary(BinaryOp::Div, ..) | Operation::Math(MathFn::Sqrt, _)
            )
    }

    fn replace(&self, builder: &mut Builder, _: &Kernel, original: Original) -> Value {
        let mut operation = original.operation;
        let is_root = matches!(operation, Operation::Math(..));
        operation.for_each_operand(|operand| *operand = scaled(builder, *operand, 4.0));
        let mut result = builder.compute(F64.vector(original.ty.lanes), operation);
        if is_root {
            result = scaled(builder, result, 0.5);
        }
        builder.cast(result, F32)
    }
}
