//! Turns a branch that only chooses a variable's value into a selection.
//!
//! A tiled schedule may copy such a branch thousands of times, and some drivers can't cope with
//! that many blocks.

use crate::Target;
use crate::ir::{Block, Definition, Kernel, Operation, Statement, Value};

pub fn run(kernel: &mut Kernel, _: &Target) -> bool {
    let body = std::mem::take(&mut kernel.body);
    kernel.body = flatten(kernel, body);
    true
}

fn flatten(kernel: &mut Kernel, block: Block) -> Block {
    let mut flat = Vec::with_capacity(block.len());
    for mut statement in block {
        if let Statement::If {
            condition,
            then,
            otherwise,
        } = &statement
            && let ([Statement::Set(variable, first)], [Statement::Set(same, second)]) =
                (&then[..], &otherwise[..])
            && variable == same
            && kernel.type_of(*first).lanes == 1
        {
            let choice = select(kernel, *condition, *first, *second);
            flat.extend([Statement::Let(choice), Statement::Set(*variable, choice)]);
            continue;
        }
        for inner in statement.blocks_mut() {
            *inner = flatten(kernel, std::mem::take(inner));
        }
        flat.push(statement);
    }
    flat
}

fn select(kernel: &mut Kernel, condition: Value, then: Value, otherwise: Value) -> Value {
    kernel.values.push(Definition {
        ty: kernel.type_of(then),
        operation: Operation::Select {
            condition,
            then,
            otherwise,
        },
    })
}
