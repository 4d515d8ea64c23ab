//! Removes the checks that are proved and the prints that are never reached.

use super::parameters::Plan;
use crate::ir::{Block, Kernel, Operation, Statement, Value};

/// Each check that stays also gets, after its own operands, the indices of the shared loops.
pub fn run(mut kernel: Kernel, plan: &Plan) -> Kernel {
    let mut body = std::mem::take(&mut kernel.body);
    prune(&kernel, &mut body, plan, &mut Vec::new(), 0);
    kernel.body = body;
    kernel
}

/// A fault names at most this many indices.
pub const MAX_INDICES: usize = 8;

fn prune(
    kernel: &Kernel,
    block: &mut Block,
    plan: &Plan,
    indices: &mut Vec<Value>,
    collapsed: usize,
) {
    block.retain_mut(|statement| match statement {
        Statement::Check {
            condition,
            site,
            operands,
        } => {
            operands.extend(indices.iter().take(MAX_INDICES));
            plan.checks.binary_search(&(*condition, *site)).is_ok()
        }
        Statement::Let(value) if matches!(kernel.operation(*value), Operation::Fits(..)) => {
            (plan.checks.binary_search_by_key(value, |check| check.0)).is_ok()
        }
        Statement::Print { .. } => plan.prints,
        Statement::For(range) => {
            let own = range.sharing.as_ref().map_or(0, |sharing| sharing.collapse);
            let (collapsed, outer) = (collapsed.max(own), indices.len());
            indices.extend((collapsed > 0).then_some(range.index));
            prune(
                kernel,
                &mut range.body,
                plan,
                indices,
                collapsed.saturating_sub(1),
            );
            indices.truncate(outer);
            true
        }
        _ => {
            for inner in statement.blocks_mut() {
                prune(kernel, inner, plan, indices, collapsed);
            }
            true
        }
    });
}
