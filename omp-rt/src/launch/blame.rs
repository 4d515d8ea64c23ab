//! Ties a driver's failure to the region that it happened in.

use super::{Executable, Failure};
use crate::device::Device;
use crate::device::replay::Journal;

impl Executable {
    /// Runs `launch`. A driver's failure in it names this region, and can leave a file to replay.
    #[inline]
    pub(crate) fn blaming(
        &self,
        device: &Device,
        launch: impl FnOnce() -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (outcome, journal) = Journal::keep(launch);
        outcome.map_err(|failure| self.blame(device, &journal, failure))
    }

    pub(super) fn blame(&self, device: &Device, journal: &Journal, failure: Failure) -> Failure {
        match failure {
            Failure::Driver(error) => journal.blame(device, self.name(), error).into(),
            other => other,
        }
    }
}
