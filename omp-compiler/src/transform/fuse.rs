//! Fuses the plan's running sums with their products.
//!
//! It comes before the schedule, whose copies no longer show which loop a sum belongs to.

use super::{push_rewritten, reopen};
use crate::ir::{BinaryOp, Block, Builder, Kernel, MathFn, Operation, Statement, UnaryOp, Value};

/// `fused` has each sum or difference and its product, sorted.
pub fn run(kernel: Kernel, fused: &[[Value; 2]]) -> Kernel {
    if fused.is_empty() {
        return kernel;
    }
    let (mut builder, body) = reopen(kernel);
    block(&mut builder, body, fused);
    builder.finish()
}

fn block(builder: &mut Builder, statements: Block, fused: &[[Value; 2]]) {
    for statement in statements {
        if let Statement::Let(value) = statement
            && let Ok(at) = fused.binary_search_by_key(&value, |own| own[0])
        {
            fuse(builder, fused[at]);
        }
        push_rewritten(builder, statement, |builder, inner| {
            block(builder, inner, fused)
        });
    }
}

fn fuse(builder: &mut Builder, [value, product]: [Value; 2]) {
    // Teams pass some values through memory, and such a product stays as it is.
    if let Operation::Binary(op, left, right) = *builder.kernel.operation(value)
        && let Operation::Binary(BinaryOp::Mul, mut one, other) = *builder.kernel.operation(product)
        && [left, right].contains(&product)
    {
        if op == BinaryOp::Sub {
            one = builder.unary(UnaryOp::Neg, one);
        }
        let sum = if right == product { left } else { right };
        builder.kernel.values[value].operation =
            Operation::Math(MathFn::MulAdd, vec![one, other, sum]);
    }
}
