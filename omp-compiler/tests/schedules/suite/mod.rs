//! Regions that must do under every schedule what the interpreter's serial run does.
//!
//! The test binary that includes this gives `runs`, which runs a case on each of its targets.

pub mod composition;
pub mod contraction;
mod faults;
pub mod plain;
mod reduction;
pub mod shapes;
pub mod writer;

use omp_compiler::interpret::{Outcome, Report, run_serial};
use omp_compiler::ir::Constant;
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

impl Case {
    pub fn plan(&self, target: &Target) -> Result<Launch, Refusal> {
        let sizes: Vec<usize> = self.buffers.iter().map(Vec::len).collect();
        Planner::new(self.region.clone()).plan(target, &self.scalars, &sizes, self.limits)
    }

    pub fn serial(&self) -> (Vec<Vec<u8>>, Outcome) {
        let typed = self.region.kernel.parameters.iter().zip(&self.scalars);
        let scalars: Vec<_> = typed
            .map(|(scalar, bits)| Constant::from_bits(*scalar, (*bits).into()))
            .collect();
        let mut buffers = self.buffers.clone();
        let outcome = run_serial(&self.region.kernel, &mut buffers, &scalars).unwrap();
        (buffers, outcome)
    }

    /// Compares each run with the serial one, and its explanation with `parts`.
    #[track_caller]
    pub fn agrees(&self, parts: &[&str]) -> Vec<Run> {
        self.agrees_in(runs(self), parts)
    }

    #[track_caller]
    pub fn agrees_in(&self, runs: Vec<Run>, parts: &[&str]) -> Vec<Run> {
        let (buffers, outcome) = self.serial();
        let text = |report: &Report| self.region.sites[report.site].text(&report.operands);
        for run in &runs {
            let explanation = self.plan(&run.target).unwrap().explanation;
            let context = format!(
                "{:?} with {:?}: {explanation}",
                run.target.class, self.scalars
            );
            assert!(
                parts.iter().all(|part| explanation.contains(part)),
                "{context}"
            );
            let message = run.fault.as_ref().map(|fault| fault.0.clone());
            assert_eq!(message, outcome.fault.as_ref().map(text), "{context}");
            assert!(
                message.is_some() || run.buffers == buffers,
                "wrong results on {context}"
            );
            if let Some(printed) = &run.printed {
                assert_eq!(
                    *printed,
                    String::from_iter(outcome.prints.iter().map(text)),
                    "{context}"
                );
            }
        }
        runs
    }
}
