//! Fuses multiply-adds under the floating-point models that allow it anywhere.
//!
//! A driver need not fuse across statements, and every emitter writes one operation a statement.

use super::rewrite::{Original, Rule, replace_values};
use crate::Target;
use crate::analysis::recurrence::has_multiply_add;
use crate::ir::structure::{operands, walk};
use crate::ir::{BinaryOp, Builder, Handle, Kernel, MathFn, Operation, UnaryOp, Value};

pub fn run(kernel: &mut Kernel, target: &Target) -> bool {
    if !kernel.fp_model.contracts() || !has_multiply_add(target) {
        return false;
    }
    let mut uses = vec![0; kernel.values.len()];
    walk(&kernel.body, |statement| {
        for operand in operands(kernel, statement) {
            uses[operand.index()] += 1;
        }
    });
    replace_values(kernel, &Fuse { uses })
}

struct Fuse {
    uses: Vec<u32>,
}

impl Fuse {
    /// Which operand of a sum or a difference is a product that nothing else needs.
    fn product_side(&self, old: &Kernel, value: Value) -> Option<usize> {
        let Operation::Binary(BinaryOp::Add | BinaryOp::Sub, left, right) = *old.operation(value)
        else {
            return None;
        };
        // The right one first: a running sum is usually on the left.
        [left, right].iter().rposition(|side| {
            matches!(old.operation(*side), Operation::Binary(BinaryOp::Mul, ..))
                && self.uses[side.index()] == 1
        })
    }
}

impl Rule for Fuse {
    fn wants(&self, old: &Kernel, value: Value) -> bool {
        old.type_of(value).scalar.is_float() && self.product_side(old, value).is_some()
    }

    fn replace(&self, builder: &mut Builder, old: &Kernel, original: Original) -> Value {
        let side = (self.product_side(old, original.value)).expect("a wanted sum has a product");
        let terms = original.operation.operands();
        let factors = builder.kernel.operation(terms[side]).operands();
        let mut arguments = [factors[0], factors[1], terms[1 - side]];
        if let Operation::Binary(BinaryOp::Sub, ..) = original.operation {
            let subtracted = &mut arguments[[2, 0][side]];
            *subtracted = builder.unary(UnaryOp::Neg, *subtracted);
        }
        builder.math(MathFn::MulAdd, &arguments)
    }
}
