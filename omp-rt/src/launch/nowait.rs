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

/// Makes the error for whoever collects a fault.
pub(crate) trait Explain: Sync {
    fn explain(&self, failure: Failure, device: &Device) -> Error;
}

/// A region with its data on a device.
pub(crate) struct Bound {
    pub executable: Arc<Executable>,
    pub device: &'static Device,
    pub buffers: Buffers,
    pub accesses: Accesses,
    pub limits: Limits,
    pub site: &'static dyn Explain,
}

/// A run that holds all that it uses.
pub(crate) struct Ready {
    bound: Arc<Bound>,
    staged: Staged,
}

// SAFETY: it holds its buffers, and `Bound::ready`'s caller vouches for the launches.
unsafe impl Job for Ready {
    fn accesses(&self) -> &[Access] {
        &self.bound.accesses
    }

    fn microseconds(&self) -> f64 {
        self.staged.prepared.microseconds
    }

    fn record<'a>(&'a self, chain: &mut Chain<'a>) {
        let buffers = self.bound.buffers.iter().map(|own| &**own);
        self.bound.executable.record(&self.staged, buffers, chain);
    }

    fn conclude(&self) -> Result<(), Error> {
        let (executable, device) = (&self.bound.executable, self.bound.device);
        self.staged.report().map_or(Ok(()), |report| {
            (executable.conclude(device, &self.staged, report)).map_err(|failure| {
                (self.bound.site).explain(
                    executable.blame(device, &Journal::default(), failure),
                    device,
                )
            })
        })
    }
}

impl Bound {
    /// # Safety
    /// As for [`Executable::run`]. The accesses cover all that the region does to the buffers.
    pub unsafe fn ready(self: &Arc<Self>, scalars: &[u64]) -> Result<Arc<Ready>, Failure> {
        let buffers = SmallVec::<[_; 8]>::from_iter(self.buffers.iter().map(|own| &**own));
        Ok(Arc::new(Ready {
            staged: (self.executable).stage(self.device, scalars, &buffers, self.limits)?,
            bound: Arc::clone(self),
        }))
    }
}

impl Ready {
    /// Whether it has no memory of its own, and so can run again.
    pub fn is_reusable(&self) -> bool {
        self.staged.own.is_empty()
    }

    /// Whether it may fault or print.
    pub fn reports(&self) -> bool {
        self.staged.report().is_some()
    }

    /// Starts the region after the tasks that it conflicts with, and returns.
    pub fn start(self: Arc<Self>) -> Result<(), Failure> {
        if self.staged.prepared.program.body.is_empty() {
            // What depends on this region must still follow what it depends on.
            let has_depend = self.accesses().iter().any(Access::is_depend);
            return Ok(tasks::wait_for(if has_depend {
                self.accesses()
            } else {
                &[]
            })?);
        }
        Ok(tasks::start(self.bound.device, self)?)
    }
}
