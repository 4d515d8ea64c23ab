//! Finds the loads from rings: memory that a loop writes, and indexes by a small remainder.
//!
//! See `Quirks::misvectorises_circular_buffers`.

use std::collections::HashSet;

use super::Name;
use crate::ir::structure::{any, is_loop, walk};
use crate::ir::{BinaryOp, Block, Kernel, Operation, Statement, Value};

/// No vectorised loop takes more iterations at once.
const LONGEST_RING: i128 = 256;

pub fn loads(kernel: &Kernel) -> HashSet<Value> {
    let mut found = HashSet::new();
    search(kernel, &kernel.body, &mut found);
    found
}

/// Takes the outermost loops that have no barrier, since a driver may unroll those inside.
fn search(kernel: &Kernel, block: &Block, found: &mut HashSet<Value>) {
    for statement in block {
        for inner in statement.blocks() {
            if is_loop(statement) && !any(inner, |own| *own == Statement::Barrier) {
                found.extend(loads_in_loop(kernel, inner));
            } else {
                search(kernel, inner, found);
            }
        }
    }
}

fn loads_in_loop(kernel: &Kernel, body: &Block) -> Vec<Value> {
    let wrapping = wrapping(kernel, body);
    let (mut loads, mut written, mut rings) = (Vec::new(), HashSet::new(), HashSet::new());
    walk(body, |statement| {
        let (memory, index) = match *statement {
            Statement::Let(value)
                if let Operation::Load { memory, index, .. } = *kernel.operation(value) =>
            {
                loads.push((memory, value));
                (memory, index)
            }
            Statement::Store { memory, index, .. } => {
                written.insert(memory);
                (memory, index)
            }
            _ => return,
        };
        rings.extend(wrapping.contains(&Name::Value(index)).then_some(memory));
    });
    loads.retain(|(memory, _)| rings.contains(memory) && written.contains(memory));
    loads.into_iter().map(|(_, value)| value).collect()
}

/// The values and variables that come from a small remainder.
fn wrapping(kernel: &Kernel, body: &Block) -> HashSet<Name> {
    let is_small = |value| {
        (kernel.as_constant(value)).is_some_and(|own| {
            own.scalar().is_integer() && (0..=LONGEST_RING).contains(&own.as_integer())
        })
    };
    let mut names = HashSet::new();
    // The second round carries a variable into the next iteration.
    for _ in 0..2 {
        walk(body, |statement| match *statement {
            Statement::Set(variable, value) if names.contains(&Name::Value(value)) => {
                names.insert(Name::Variable(variable));
            }
            Statement::Let(value) => {
                let wraps = match *kernel.operation(value) {
                    Operation::Binary(BinaryOp::Rem | BinaryOp::And, left, right)
                        if is_small(left) || is_small(right) =>
                    {
                        true
                    }
                    Operation::Get(variable) => names.contains(&Name::Variable(variable)),
                    Operation::Load { .. } => false,
                    ref other => (other.operands().into_iter())
                        .any(|operand| names.contains(&Name::Value(operand))),
                };
                names.extend(wraps.then_some(Name::Value(value)));
            }
            _ => {}
        });
    }
    names
}
