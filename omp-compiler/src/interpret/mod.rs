//! Runs a kernel on byte buffers, as strictly as the IR is defined: the oracle for every pass,
//! and the device behind the `CHECK` plugin.
//!
//! Groups run one after another. A group's threads take turns, each running to its next barrier or
//! shuffle. Local and private memory start full of a junk pattern.
//!
//! May import: `ir`.

mod group;
mod math;
mod matrix;
mod memory;
mod program;
mod quick;
#[cfg(test)]
mod tests;
mod thread;
mod watcher;

use std::fmt;

use crate::Geometry;
use crate::ir::{Constant, Kernel, SiteId, verify};
use group::Launch;
pub use program::Program;

/// Marks a byte of which the host has a newer value.
pub const STALE: u8 = 1;
/// Marks a byte that a kernel has written, and none has read since.
pub const UNREAD: u8 = 2;

/// A device's buffer.
pub struct Storage<'a> {
    pub bytes: &'a mut [u8],
    /// If the buffer is a copy of the host's data.
    pub marks: Option<Marks<'a>>,
}

pub struct Marks<'a> {
    /// One for each byte of the buffer: [`STALE`], [`UNREAD`] or 0.
    bytes: &'a mut [u8],
    /// Gets the first access of the launch that changes the buffer, in words.
    writer: &'a mut String,
    is_changed: bool,
}

impl<'a> Marks<'a> {
    pub fn new(bytes: &'a mut [u8], writer: &'a mut String) -> Self {
        Self {
            bytes,
            writer,
            is_changed: false,
        }
    }
}

/// A likely mistake in the user's program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// The same for the same mistake, whichever iterations make it.
    pub topic: String,
    pub text: String,
}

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
    pub warnings: Vec<Warning>,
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
    let places = Vec::from_iter(0..buffers.len());
    let storages = buffers.iter_mut().map(|bytes| Storage {
        bytes: bytes.as_mut(),
        marks: None,
    });
    Program::flatten(kernel.clone(), false).run(geometry, storages.collect(), &places, parameters)
}

impl Program {
    /// Prepares a valid kernel to run with a watch for races.
    pub fn watched(kernel: Kernel) -> Self {
        Self::flatten(kernel, true)
    }

    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// `places` has the position in `storages` of each buffer argument. Two may share one.
    pub fn run<'a>(
        &'a self,
        geometry: Geometry,
        storages: Vec<Storage<'a>>,
        places: &'a [usize],
        parameters: &[Constant],
    ) -> Result<Outcome, InterpretError> {
        check_arguments(&self.kernel, geometry, places.len(), parameters)
            .map_err(InterpretError)?;
        let parameters = Vec::from_iter(parameters.iter().map(|value| value.bits()));
        Launch::new(self, geometry, (storages, places), &parameters).run()
    }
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
