//! Starts a region as a task.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Executable, Failure, Limits, Staged};
use crate::base::error::Error;
use crate::device::replay::Journal;
use crate::device::tasks::{self, Access, Accesses, Job};
use crate::device::{Buffer, Chain, Device};

/// One for each of a region's captures that is in a buffer.
pub type Buffers = SmallVec<[Arc<Buffer>; 6]>;

/// A run that holds all that it uses.
struct Started<Explain> {
    executable: Arc<Executable>,
    device: &'static Device,
    staged: Staged,
    buffers: Buffers,
    explain: Explain,
}

// SAFETY: it holds its buffers, and `Executable::start`'s caller vouches for the launches.
unsafe impl<Explain: Fn(Failure) -> Error + Send + Sync> Job for Started<Explain> {
    fn microseconds(&self) -> f64 {
        self.staged.prepared.microseconds
    }

    fn record<'a>(&'a self, chain: &mut Chain<'a>) {
        let buffers = self.buffers.iter().map(|own| &**own);
        self.executable.record(&self.staged, buffers, chain);
    }

    fn conclude(&self) -> Result<(), Error> {
        let (executable, device) = (&self.executable, self.device);
        self.staged.report().map_or(Ok(()), |report| {
            (executable.conclude(device, &self.staged, report)).map_err(|failure| {
                (self.explain)(executable.blame(device, &Journal::default(), failure))
            })
        })
    }
}

impl Executable {
    /// Starts the region after the tasks that `accesses` conflict with, and returns. `explain` makes
    /// the error for whoever collects its fault.
    ///
    /// # Safety
    /// As for [`Self::run`]. `accesses` covers all that the region does to `buffers`.
    pub(crate) unsafe fn start(
        self: Arc<Self>,
        device: &'static Device,
        scalars: &[u64],
        (buffers, accesses): (Buffers, Accesses),
        limits: Limits,
        explain: impl Fn(Failure) -> Error + Send + Sync + 'static,
    ) -> Result<(), Failure> {
        let borrowed = SmallVec::<[_; 8]>::from_iter(buffers.iter().map(|own| &**own));
        let staged = self.stage(device, scalars, &borrowed, limits)?;
        drop(borrowed);
        if staged.prepared.program.body.is_empty() {
            // What depends on this region must still follow what it depends on.
            let has_depend = accesses.iter().any(Access::is_depend);
            return Ok(tasks::wait_for(if has_depend { &accesses } else { &[] })?);
        }
        let job = Box::new(Started {
            executable: self,
            device,
            staged,
            buffers,
            explain,
        });
        Ok(tasks::start(device, accesses, job)?)
    }
}
