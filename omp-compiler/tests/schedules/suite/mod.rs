//! Regions that must do under every schedule what the interpreter's serial run does.
//!
//! The test binary that includes this gives `runs`, which runs a case on each of its targets.

pub mod contraction;
mod faults;
mod plain;
mod reduction;
pub mod shapes;
pub mod writer;

use omp_compiler::interpret::{Outcome, Report, run_serial};
use omp_compiler::plan::{Launch, Planner};
use omp_compiler::{Refusal, Target};
use writer::Case;

use super::runs;

/// What a case did on one target.
pub struct Run {
    pub target: Target,
    pub buffers: Vec<Vec<u8>>,
    /// The message, and the indices of the shared loops.
    pub fault: Option<(String, Vec<i128>)>,
    /// `None` if the prints went to the process's output.
    pub printed: Option<String>,
}
