//! Launches that the host doesn't wait for. They run in async queues, beside the device's own queue.

use std::sync::Arc;
use std::time::Instant;

use omp_compiler::Geometry;

use super::{Argument, Chain, Device, Kernel, exit};
use crate::base::error::{Error, Result};
use crate::base::fork::{self, State};
use crate::base::{dump, log};
use crate::device::profile::recorder::{self, Launched};
use crate::device::replay::Journal;
use crate::hal::{AsyncQueue, Event, Launch};

pub const ASYNC_QUEUES: usize = 4;

/// Whether each launch must start by itself, to be timed or to be written down for a replay.
pub(super) fn watches_launches() -> bool {
    recorder::is_enabled() || dump::is_on()
}

/// Work that a device has been given.
pub struct Flight {
    pub device: &'static Device,
    /// `None` is the device's own queue.
    pub async_queue: Option<usize>,
    /// One for each launch, with what the profiler needs if it was on. The last ends the flight.
    events: Vec<(Box<dyn Event>, Option<Launched>)>,
    /// The regions whose launches these are, for when they fail.
    regions: Vec<Arc<str>>,
    journal: Journal,
}

impl Flight {
    pub fn has_ended(&self) -> bool {
        fork::has_lost(State::Drivers)
            || exit::in_driver(|| self.events.last().is_none_or(|(end, _)| end.has_ended()))
    }

    pub fn wait(&self) -> Result<()> {
        fork::require_drivers()?;
        exit::in_driver(|| self.events.last().map_or(Ok(()), |(end, _)| end.wait()))
            .map_err(|error| error.context(self.device))
    }

    /// Has a failure of the flight name its regions, and leaves the file that replays it.
    pub fn blame(&self, error: Error) -> Error {
        match self.regions.is_empty() {
            false => (self.journal).blame(self.device, &self.regions.join(" or "), error),
            true => error,
        }
    }

    /// Gives the profiler the launches of a flight that has ended.
    pub fn record(&self) -> Result<()> {
        for (event, launched) in &self.events {
            if let Some(launched) = launched {
                launched.finish(self.device, exit::in_driver(|| event.span())?);
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Device::launch`].
    unsafe fn add(
        &mut self,
        async_queue: &dyn AsyncQueue,
        kernel: &Kernel,
        arguments: &[Argument<'_>],
        geometry: Geometry,
    ) -> Result<()> {
        let (is_timed, started) = (recorder::is_enabled(), Instant::now());
        self.device
            .with_launch(kernel, arguments, geometry, |command, region| {
                // SAFETY: the kernel and the buffers are this device's, and the caller vouches for
                // the rest.
                let event = exit::in_driver(|| unsafe { async_queue.start(command, is_timed) })?;
                let launched = || Launched::new(region, self.async_queue.unwrap_or(0), started);
                self.events.push((event, is_timed.then(launched)));
                Ok(())
            })
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        exit::release(std::mem::take(&mut self.events));
    }
}

impl Device {
    /// Without async queues, `nowait` regions wait.
    pub fn has_async_queues(&self) -> bool {
        self.open_async_queues()
            .is_ok_and(|async_queues| !async_queues.is_empty())
    }

    fn open_async_queues(&self) -> Result<&[Box<dyn AsyncQueue>]> {
        self.with_driver(|open| {
            let create = || {
                let async_queues: Result<_> = (0..ASYNC_QUEUES)
                    .map(|_| open.context.create_async_queue())
                    .collect();
                async_queues
                    .inspect_err(|error| {
                        log::debug(|| format!("{self} has no async queues: {error}"))
                    })
                    .unwrap_or_default()
            };
            Ok(&open.async_queues.get_or_init(create)[..])
        })
    }

    /// What is in the device's own queue now.
    pub fn queued(&'static self) -> Result<Flight> {
        Ok(Flight {
            device: self,
            async_queue: None,
            events: vec![(self.with_driver(|open| open.queue.mark())?, None)],
            regions: Vec::new(),
            journal: Journal::default(),
        })
    }

    /// Starts the kernels in turn, after `earlier` and after what is in the device's own queue.
    ///
    /// # Safety
    /// As for [`Self::launch`]. The buffers live until the flight has ended, and `earlier` is this
    /// device's.
    pub unsafe fn start(
        &'static self,
        async_queue: usize,
        earlier: &[&Flight],
        chain: &Chain<'_>,
    ) -> Result<Flight> {
        let mut flight = Flight {
            device: self,
            async_queue: Some(async_queue),
            events: Vec::new(),
            regions: Vec::new(),
            journal: Journal::default(),
        };
        let async_queue = &*self.open_async_queues()?[async_queue];
        let is_idle = self.with_driver(|open| Ok(open.queue.is_known_idle()))?;
        let queued = (!is_idle).then(|| self.queued()).transpose()?;
        for earlier in earlier.iter().copied().chain(&queued) {
            if let Some((end, _)) = earlier.events.last() {
                exit::in_driver(|| async_queue.follow(&**end))?;
            }
        }
        flight.regions = chain.regions();
        // SAFETY: the caller's promise.
        let replay =
            |launches: &[Launch<'_>]| exit::in_driver(|| unsafe { async_queue.replay(launches) });
        if chain.launches().len() > 1
            && !watches_launches()
            && let Some(end) = self.with_launches(chain, replay)?
        {
            flight.events.push((end, None));
            return Ok(flight);
        }
        for (kernel, arguments, geometry) in chain.launches() {
            // SAFETY: the caller's promise. After a failure nothing keeps the buffers, hence the wait.
            unsafe { flight.add(async_queue, kernel, arguments, geometry) }
                .inspect_err(|_| drop(flight.wait()))?;
        }
        flight.journal = Journal::take();
        Ok(flight)
    }
}
