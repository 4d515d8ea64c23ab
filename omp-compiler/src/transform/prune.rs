//! Removes the checks that are proved and the prints that are never reached.

use super::parameters::Plan;
use crate::ir::walk::retain;
use crate::ir::{Block, Kernel, Operation, Statement, Value};

pub fn run(mut kernel: Kernel, plan: &Plan) -> Kernel {
    let mut body = std::mem::take(&mut kernel.body);
    retain(&mut body, |statement| match statement {
        Statement::Check {
            condition, site, ..
        } => plan.checks.binary_search(&(*condition, *site)).is_ok(),
        Statement::Let(value) if matches!(kernel.operation(*value), Operation::Fits(..)) => {
            (plan.checks.binary_search_by_key(value, |check| check.0)).is_ok()
        }
        Statement::Print { .. } => plan.prints,
        _ => true,
    });
    kernel.body = body;
    kernel
}

/// A fault names at most this many indices.
pub const MAX_INDICES: usize = 8;

/// Gives each check, after its own operands, the indices of the shared loops around it.
pub fn add_indices(block: &mut Block) {
    add(block, &[], 0);
}

fn add(block: &mut Block, indices: &[Value], collapsed: usize) {
    for statement in block {
        match statement {
            Statement::Check { operands, .. } => operands.extend(indices.iter().take(MAX_INDICES)),
            Statement::For(range) => {
                let collapsed = collapsed.max(range.sharing.as_ref().map_or(0, |own| own.collapse));
                let own = (collapsed > 0).then_some(range.index);
                let indices = [indices, own.as_slice()].concat();
                add(&mut range.body, &indices, collapsed.saturating_sub(1));
            }
            _ => (statement.blocks_mut()).for_each(|inner| add(inner, indices, collapsed)),
        }
    }
}
