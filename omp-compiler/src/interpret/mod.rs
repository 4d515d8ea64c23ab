//! Runs a kernel on byte buffers, as strictly as the IR is defined: the oracle for every pass.
//!
//! Groups run one after another. A group's threads take turns, each running to its next barrier or
//! shuffle. Local and private memory start full of a junk pattern.

mod group;
mod math;
mod matrix;
mod program;
#[cfg(test)]
mod tests;
mod thread;

use std::fmt;

use crate::Geometry;
use crate::ir::{Constant, Kernel, SiteId, verify};
use group::Launch;
use program::Program;

/// What a `Check` or a `Print` reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub site: SiteId,
    pub operands: Vec<Constant>,
}

/// What a run did besides writing its buffers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub prints: Vec<Report>,
    /// The failed `Check` that stopped it.
    pub fault: Option<Report>,
}

/// The kernel did what the IR leaves undefined, or was given the wrong arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InterpretError(pub String);

impl fmt::Display for InterpretError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for InterpretError {}

/// Runs a region's own kernel: on one thread, with its directives ignored.
pub fn run_serial(
    kernel: &Kernel,
    buffers: &mut [impl AsMut<[u8]>],
    parameters: &[Constant],
) -> Result<Outcome, InterpretError> {
    let one_thread = Geometry {
        groups: [1; 3],
        group_size: [1; 3],
    };
    run(kernel, one_thread, buffers, parameters)
}

/// Verifies `kernel` and runs it. The buffers are in the order of [`Kernel::buffers`].
pub fn run(
    kernel: &Kernel,
    geometry: Geometry,
    buffers: &mut [impl AsMut<[u8]>],
    parameters: &[Constant],
) -> Result<Outcome, InterpretError> {
    verify(kernel).map_err(|error| InterpretError(error.to_string()))?;
    check_arguments(kernel, geometry, buffers.len(), parameters).map_err(InterpretError)?;
    let program = Program::new(kernel, parameters);
    let buffers = buffers.iter_mut().map(AsMut::as_mut).collect();
    Launch::new(&program, geometry, buffers).run()
}

fn check_arguments(
    kernel: &Kernel,
    geometry: Geometry,
    buffers: usize,
    parameters: &[Constant],
) -> Result<(), String> {
    let wanted = kernel.buffers().count();
    if wanted != buffers {
        return Err(format!("the kernel takes {wanted} buffers, not {buffers}"));
    }
    let given: Vec<_> = parameters.iter().map(|value| value.scalar()).collect();
    if given != kernel.parameters {
        let wanted = &kernel.parameters;
        return Err(format!("the kernel takes {wanted:?}, not {given:?}"));
    }
    match kernel.group_size {
        Some(wanted) if wanted != geometry.group_size => Err(format!(
            "the kernel needs groups of {wanted:?}, not {:?}",
            geometry.group_size
        )),
        _ => Ok(()),
    }
}
