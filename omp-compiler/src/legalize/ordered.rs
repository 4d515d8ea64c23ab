//! Keeps Intel's CPU runtime from reordering a loop's sum or product under `fp_model(precise)`.
//!
//! It shares one among a vector's lanes whatever the build options say. It leaves a fused
//! multiply-add alone, and one with a factor of 1 or a term of -0 gives the plain operation's bits.

use super::rewrite::{Original, Rule, replace_values};
use crate::analysis::structure::{any, is_loop};
use crate::ir::{BinaryOp, Builder, Constant, Kernel, MathFn, Operation, Scalar, Value};
use crate::{DeviceClass, FpModel, Target, Vendor};

pub fn run(kernel: &mut Kernel, target: &Target) -> bool {
    kernel.fp_model == FpModel::Precise
        && (target.vendor, target.class) == (Vendor::Intel, DeviceClass::Cpu)
        && any(&kernel.body, is_loop)
        && replace_values(kernel, &AsMultiplyAdd)
}

struct AsMultiplyAdd;

impl Rule for AsMultiplyAdd {
    fn wants(&self, old: &Kernel, value: Value) -> bool {
        use BinaryOp::{Add, Mul, Sub};
        let ty = old.type_of(value);
        matches!((ty.scalar, ty.lanes), (Scalar::F32 | Scalar::F64, 1))
            && matches!(old.operation(value), Operation::Binary(Add | Sub | Mul, ..))
    }

    fn replace(&self, builder: &mut Builder, _: &Kernel, original: Original) -> Value {
        let Operation::Binary(op, left, right) = original.operation else {
            unreachable!("only these are wanted")
        };
        let mut number = |value| builder.constant(Constant::from_float(original.ty.scalar, value));
        let arguments = match op {
            BinaryOp::Add => [right, number(1.0), left],
            BinaryOp::Sub => [right, number(-1.0), left],
            _ => [left, right, number(-0.0)],
        };
        builder.math(MathFn::MulAdd, &arguments)
    }
}
