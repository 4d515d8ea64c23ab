//! Puts a team's variables in local memory, or in its own part of a scratch buffer.

use std::collections::HashMap;

use super::Scratch;
use super::exchange::carrier;
use super::form::Form;
use crate::ir::{
    BinaryOp, Block, Builder, Builtin, Kernel, Memory, Operation, Scalar, Space, Statement, Value,
};
use crate::transform::parameters::team::Team;
use crate::transform::plain::builtin;
use crate::transform::{add_memory, push_rewritten, reopen};

type Spilled = HashMap<Memory, (Memory, u64)>;

/// Makes the team's memories local, and adds the scratch buffers in the plan's order.
pub(super) fn place(kernel: &mut Kernel, form: &Form, plan: &Team, locks: u32) -> Scratch {
    unreserve(&mut kernel.body, &form.memories);
    for memory in &form.memories {
        if let Space::Private { bytes } = kernel.memories[*memory].space {
            kernel.memories[*memory].space = Space::Local { bytes };
        }
    }
    let mut buffer =
        |name, element| add_memory(kernel, name, Space::Global { writable: true }, element);
    let spilled = plan.spilled.iter().map(|(memory, bytes)| {
        (
            *memory,
            (
                buffer("spilled", form.kernel.memories[*memory].element),
                *bytes,
            ),
        )
    });
    let spilled = spilled.collect();
    let reductions = form
        .league(&form.kernel.body)
        .map_or(&[][..], |league| league.1);
    let partials = reductions.iter().map(|reduction| {
        buffer(
            "partials",
            Some(carrier(form.kernel.variables[reduction.variable].scalar)),
        )
    });
    Scratch {
        spilled,
        partials: partials.collect(),
        lock: (locks > 0).then(|| buffer("locks", Some(Scalar::U32))),
    }
}

fn unreserve(block: &mut Block, memories: &[Memory]) {
    block.retain(
        |statement| !matches!(statement, Statement::Reserve(memory) if memories.contains(memory)),
    );
    for inner in block.iter_mut().flat_map(Statement::blocks_mut) {
        unreserve(inner, memories);
    }
}

/// Sends the accesses to spilled memories to their buffers.
pub fn spill(kernel: Kernel, spilled: &Spilled) -> Kernel {
    let (mut builder, body) = reopen(kernel);
    redirect_all(&mut builder, body, spilled);
    builder.finish()
}

fn redirect_all(builder: &mut Builder, block: Block, spilled: &Spilled) {
    for mut statement in block {
        match &mut statement {
            Statement::Store {
                memory,
                index,
                value,
                ..
            } => {
                redirect(builder, spilled, (memory, index), *value);
            }
            Statement::Let(value) => {
                let mut operation = builder.kernel.operation(*value).clone();
                if let Operation::Load { memory, index, .. }
                | Operation::Atomic { memory, index, .. } = &mut operation
                {
                    redirect(builder, spilled, (memory, index), *value);
                }
                builder.kernel.values[*value].operation = operation;
            }
            _ => {}
        }
        push_rewritten(builder, statement, |builder, inner| {
            redirect_all(builder, inner, spilled)
        });
    }
}

fn redirect(
    builder: &mut Builder,
    spilled: &Spilled,
    (memory, index): (&mut Memory, &mut Value),
    value: Value,
) {
    let Some((buffer, bytes)) = spilled.get(memory) else {
        return;
    };
    let stride = bytes / u64::from(builder.scalar_of(value).bytes());
    let team = builtin(builder, Builtin::Group(0));
    let [team, own] = [team, *index].map(|part| builder.cast(part, Scalar::U64));
    let start = builder.binary_with(BinaryOp::Mul, team, stride);
    (*memory, *index) = (*buffer, builder.binary(BinaryOp::Add, start, own));
}
