//! Removes the values, variables and empty control flow that no effect depends on.

use std::collections::HashSet;

use crate::ir::structure::{backward_slice, inputs, walk};
use crate::ir::{Block, Handle, Kernel, Operation, Statement, Variable};

pub fn run(kernel: Kernel) -> Kernel {
    // The second sweep takes the conditions and bounds of what the first one emptied.
    sweep(sweep(kernel))
}

fn sweep(mut kernel: Kernel) -> Kernel {
    let mut roots = Vec::from_iter(kernel.notes.indices.keys().copied());
    walk(&kernel.body, |statement| match statement {
        Statement::Let(value) if matches!(kernel.operation(*value), Operation::Atomic { .. }) => {
            roots.push(*value);
        }
        Statement::Set(..) => {}
        _ => roots.extend(inputs(statement)),
    });
    let live = backward_slice(&kernel, roots, |_| true);
    let reads = kernel
        .values
        .iter()
        .filter(|(value, _)| live[value.index()]);
    let read = reads.filter_map(|(_, definition)| match definition.operation {
        Operation::Get(variable) => Some(variable),
        _ => None,
    });
    let read = read.collect();
    retain(&mut kernel.body, &live, &read);
    kernel
}

fn retain(block: &mut Block, live: &[bool], read: &HashSet<Variable>) {
    block.retain_mut(|statement| {
        for inner in statement.blocks_mut() {
            retain(inner, live, read);
        }
        match statement {
            Statement::Let(value) => live[value.index()],
            Statement::Declare(variable) | Statement::Set(variable, _) => read.contains(variable),
            Statement::If { .. } | Statement::For(_) | Statement::Scope { .. } => {
                statement.blocks().any(|inner| !inner.is_empty())
            }
            _ => true,
        }
    });
}
