//! Puts a team's variables in local memory, or in its own part of a scratch buffer.

use super::form::Form;
use crate::ir::{
    BinaryOp, Block, Builder, Builtin, Kernel, Memory, Operation, Scalar, Space, Statement, Value,
};
use crate::transform::parameters::team::Spill;
use crate::transform::plain::builtin;
use crate::transform::{push_rewritten, reopen};

/// Makes the team's memories local.
pub(super) fn place(kernel: &mut Kernel, form: &Form) {
    unreserve(&mut kernel.body, &form.memories);
    for memory in &form.memories {
        if let Space::Private { bytes } = kernel.memories[*memory].space {
            kernel.memories[*memory].space = Space::Local { bytes };
        }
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
pub fn spill(kernel: Kernel, spilled: &[Spill]) -> Kernel {
    let (mut builder, body) = reopen(kernel);
    redirect_all(&mut builder, body, spilled);
    builder.finish()
}

fn redirect_all(builder: &mut Builder, block: Block, spilled: &[Spill]) {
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
    spilled: &[Spill],
    (memory, index): (&mut Memory, &mut Value),
    value: Value,
) {
    let Some(Spill { scratch, bytes, .. }) = spilled.iter().find(|own| own.memory == *memory)
    else {
        return;
    };
    let stride = bytes / u64::from(builder.scalar_of(value).bytes());
    let team = builtin(builder, Builtin::Group(0));
    let [team, own] = [team, *index].map(|part| builder.cast(part, Scalar::U64));
    let start = builder.binary_with(BinaryOp::Mul, team, stride);
    (*memory, *index) = (*scratch, builder.binary(BinaryOp::Add, start, own));
}
