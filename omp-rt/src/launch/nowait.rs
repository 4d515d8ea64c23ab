//! Starts a region as a task.

use std::sync::Arc;

use super::{Executable, Failure, Limits};
use crate::base::error::Error;
use crate::device::replay::Journal;
use crate::device::tasks::{self, Access};
use crate::device::{Buffer, Device};

impl Executable {
    /// Starts the region after the tasks that `accesses` conflict with, and returns. `explain` makes
    /// the error for whoever collects its fault.
    ///
    /// # Safety
    /// As for [`Self::run`]. `accesses` covers all that the region does to `buffers`, and `explain`
    /// keeps them alive.
    pub(crate) unsafe fn start(
        self: &Arc<Self>,
        device: &'static Device,
        scalars: &[u64],
        buffers: &[&Buffer],
        limits: Limits,
        accesses: Vec<Access>,
        explain: impl FnOnce(Failure) -> Error + Send + 'static,
    ) -> Result<(), Failure> {
        let staged = Arc::new(self.stage(device, scalars, buffers, limits)?);
        if staged.launches().next().is_none() {
            // What depends on this region must still follow what it depends on.
            return Ok(tasks::wait_for(&accesses)?);
        }
        let (executable, kept) = (Arc::clone(self), Arc::clone(&staged));
        let conclusion = Box::new(move || match kept.report() {
            Some(report) => executable
                .conclude(device, &kept, report)
                .map_err(|failure| explain(executable.blame(device, &Journal::default(), failure))),
            None => Ok(()),
        });
        let arguments = self.arguments(&staged, buffers);
        // SAFETY: as in `run`, and the conclusion holds every buffer until the flight has ended.
        Ok(tasks::start(
            device,
            accesses,
            conclusion,
            |async_queue, earlier| unsafe {
                device.start(async_queue, earlier, staged.launches(), &arguments)
            },
        )?)
    }
}
