//! Turns short branches into selections, and into stores that have a condition each.
//!
//! In a compaction, some thread of a sub-group takes every branch, so the branching is all waste.

use crate::ir::structure::{any, is_private, may_trap, touched, walk};
use crate::ir::{BinaryOp, Block, Builder, Kernel, Operation, Statement, UnaryOp, Value};

const MOST_STATEMENTS: usize = 32;

/// Writes an iteration, less those of its own branches that store, are short, and may run either way.
pub fn write_flat(builder: &mut Builder, iteration: Block) {
    let ([_, written], mut loads) = (touched(&builder.kernel, &iteration), Vec::new());
    for statement in iteration {
        if is_flat(&builder.kernel, &statement, &loads) {
            let always = builder.boolean(true);
            write(builder, statement, always);
            continue;
        }
        if let Statement::Let(value) = statement
            && let load @ Operation::Load { memory, .. } = builder.kernel.operation(value)
            && !written.contains(memory)
            && !is_private(&builder.kernel, *memory)
        {
            loads.push(load.clone());
        }
        builder.push(statement);
    }
}

/// `loads` have been made already, so they may be made again.
fn is_flat(kernel: &Kernel, statement: &Statement, loads: &[Operation]) -> bool {
    let stores = |block: &Block| any(block, |one| matches!(one, Statement::Store { .. }));
    let (mut count, mut is_safe) = (0, statement.blocks().any(stores));
    walk(std::slice::from_ref(statement), |one| {
        count += 1;
        is_safe &= match *one {
            Statement::Let(value) => {
                !may_trap(kernel, value) || loads.contains(kernel.operation(value))
            }
            Statement::Declare(_)
            | Statement::Set(..)
            | Statement::Store { .. }
            | Statement::If { .. } => true,
            _ => false,
        };
    });
    is_safe && count <= MOST_STATEMENTS
}

fn write(builder: &mut Builder, statement: Statement, runs: Value) {
    let branch = |builder: &mut Builder, block: Block, condition| {
        let runs = builder.binary(BinaryOp::And, runs, condition);
        block.into_iter().for_each(|one| write(builder, one, runs));
    };
    match statement {
        Statement::If {
            condition,
            then,
            otherwise,
        } => {
            branch(builder, then, condition);
            let fails = builder.unary(UnaryOp::Not, condition);
            branch(builder, otherwise, fails);
        }
        Statement::Set(variable, value) => {
            let old = builder.get(variable);
            let new = builder.select(runs, value, old);
            builder.set(variable, new);
        }
        Statement::Store { .. } => builder.if_then(runs, |builder| builder.push(statement)),
        _ => builder.push(statement),
    }
}
