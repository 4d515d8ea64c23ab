//! Finds launches that the driver has stopped, as a watchdog does. `clFinish` need not report them.

use std::collections::VecDeque;

use opencl3::event::Event;

use super::held::Held;
use crate::base::error::{Error, Result};

/// So many unchecked launches may gather before a wait.
const MOST_UNCHECKED: usize = 64;

#[derive(Default)]
pub struct Launches {
    unchecked: VecDeque<Held<Event>>,
    /// OpenCL promises nothing of a context after this, so every thread gets it from then on.
    stopped: Option<Error>,
}

impl Launches {
    pub fn add(&mut self, launch: Held<Event>) {
        if self.unchecked.len() >= MOST_UNCHECKED {
            self.retire();
        }
        self.unchecked.push_back(launch);
    }

    pub fn are_all_well(&self) -> bool {
        self.unchecked.is_empty() && self.stopped.is_none()
    }

    /// Fails if any launch that has ended was stopped.
    pub fn check(&mut self) -> Result<()> {
        self.retire();
        self.stopped.clone().map_or(Ok(()), Err)
    }

    fn retire(&mut self) {
        while let Some(outcome) = self.unchecked.front().and_then(Held::outcome) {
            self.unchecked.pop_front();
            self.stopped = self.stopped.take().or(outcome.err());
        }
    }
}
