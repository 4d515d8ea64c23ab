//! Fits a kernel's arguments into the device's limit.

use super::{add_memory, reopen};
use crate::ir::{Kernel, Operation, Scalar, Space, Statement};
use crate::{Language, Refusal, Target};

/// No argument takes more, padding included.
const ARGUMENT_BYTES: usize = 8;
/// One of SPIR-V's universal limits, and OpenCL's whatever the bytes.
const MOST_PARAMETERS: usize = 255;

fn most_arguments(target: &Target) -> usize {
    let room = target.max_argument_bytes as usize / ARGUMENT_BYTES;
    match target.language {
        Language::SpirV | Language::OpenClC => room.min(MOST_PARAMETERS),
        _ => room,
    }
}

fn fits(kernel: &Kernel, target: &Target) -> bool {
    kernel.buffers().count() + kernel.parameters.len() <= most_arguments(target)
}

/// Moves all scalars into one more buffer, if they don't fit.
pub fn pack(mut kernel: Kernel, target: &Target) -> Kernel {
    if fits(&kernel, target) {
        return kernel;
    }
    let space = Space::Global { writable: false };
    let memory = add_memory(&mut kernel, "arguments", space, None);
    let parameters = kernel.values.iter().filter_map(|(value, definition)| {
        let Operation::Parameter(position) = definition.operation else {
            return None;
        };
        Some((
            value,
            position * ARGUMENT_BYTES / definition.ty.bytes() as usize,
        ))
    });
    let parameters: Vec<_> = parameters.collect();
    kernel.parameters.clear();
    let (mut builder, body) = reopen(kernel);
    for (value, index) in parameters {
        let index = builder.number(Scalar::U32, index as u64);
        builder.kernel.values[value].operation = Operation::Load {
            memory,
            index,
            aligned: true,
        };
        builder.push(Statement::Let(value));
    }
    body.into_iter()
        .for_each(|statement| builder.push(statement));
    let mut kernel = builder.finish();
    crate::ir::remove_dead_code(&mut kernel);
    kernel
}

pub fn check(kernel: &Kernel, target: &Target) -> Result<(), Refusal> {
    if fits(kernel, target) {
        return Ok(());
    }
    Err(Refusal::Unsupported(format!(
        "the region needs {} buffers, and the device takes {} at most. Put small arrays together \
         in a struct",
        kernel.buffers().count(),
        most_arguments(target)
    )))
}
