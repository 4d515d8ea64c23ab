//! Drops the values that nothing uses.

use crate::Target;
use crate::ir::structure::inputs;
use crate::ir::{Block, Handle, Kernel, Operation, Statement, Value};

pub fn run(kernel: &mut Kernel, _: &Target) -> bool {
    let mut body = std::mem::take(&mut kernel.body);
    prune(kernel, &mut body, &mut vec![false; kernel.values.len()]);
    kernel.body = body;
    true
}

/// Goes backwards, so that a value's uses are seen before it.
fn prune(kernel: &Kernel, block: &mut Block, used: &mut [bool]) {
    block.reverse();
    block.retain_mut(|statement| {
        if let Statement::Let(value) = *statement
            && !used[value.index()]
            && !matches!(kernel.operation(value), Operation::Atomic { .. })
        {
            return false;
        }
        for inner in statement.blocks_mut() {
            prune(kernel, inner, used);
        }
        for operand in operands(kernel, statement) {
            used[operand.index()] = true;
        }
        true
    });
    block.reverse();
}

/// The values that a statement uses, apart from those in its blocks.
pub fn operands(kernel: &Kernel, statement: &Statement) -> Vec<Value> {
    match *statement {
        Statement::Let(value) => kernel.operation(value).operands(),
        _ => inputs(statement),
    }
}
