//! Keeps a loop's sum or product in order where the model requires it, for
//! `Quirks::reorders_float_reductions`.
//!
//! A fused multiply-add with a factor of 1 or a term of -0 gives the plain operation's bits.

use std::collections::HashSet;

use super::rewrite::{Original, Rule, replace_values};
use crate::analysis::recurrence::Sums;
use crate::ir::structure::{any, is_loop};
use crate::ir::{BinaryOp, Builder, Constant, Kernel, MathFn, Operation, Scalar, Value};
use crate::{FpModel, Target};

pub fn run(kernel: &mut Kernel, target: &Target) -> bool {
    if kernel.fp_model.contracts()
        || !target.quirks.reorders_float_reductions
        || !any(&kernel.body, is_loop)
    {
        return false;
    }
    let mut free = HashSet::new();
    if kernel.fp_model == FpModel::Standard {
        let sums = Sums::find(kernel);
        let terms = sums.terms.iter();
        let running = terms.filter(|term| sums.are_long(&term.loops[..1], |_| u64::MAX));
        free.extend(running.map(|term| term.step.value));
    }
    replace_values(kernel, &AsMultiplyAdd { free })
}

struct AsMultiplyAdd {
    /// The steps of running sums, which may be reordered.
    free: HashSet<Value>,
}

impl Rule for AsMultiplyAdd {
    fn wants(&self, old: &Kernel, value: Value) -> bool {
        use BinaryOp::{Add, Mul, Sub};
        let ty = old.type_of(value);
        matches!((ty.scalar, ty.lanes), (Scalar::F32 | Scalar::F64, 1))
            && matches!(old.operation(value), Operation::Binary(Add | Sub | Mul, ..))
            && !self.free.contains(&value)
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
