//! Puts a team's variables in local memory, or in its own part of a scratch buffer.

use super::form::Form;
use crate::ir::{BinaryOp, Block, Builtin, Kernel, Memory, Scalar, Space, Statement};
use crate::transform::merge::redirect;
use crate::transform::parameters::team::Spill;
use crate::transform::plain::builtin;
use crate::transform::reopen;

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
    redirect(&mut builder, body, &|builder, memory, index, scalar| {
        let spill = spilled.iter().find(|own| own.memory == memory)?;
        let stride = spill.bytes / u64::from(scalar.bytes());
        let team = builtin(builder, Builtin::Group(0));
        let [team, own] = [team, index].map(|part| builder.cast(part, Scalar::U64));
        let start = builder.binary_with(BinaryOp::Mul, team, stride);
        Some((spill.scratch, builder.binary(BinaryOp::Add, start, own)))
    });
    builder.finish()
}
