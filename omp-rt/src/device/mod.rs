//! Devices: the code that every plugin shares.
//!
//! A [`Device`] runs its copies and launches in order, whichever threads they come from. Only
//! `nowait` launches run beside them.
//!
//! May import: `base`, `data`, `hal`.

mod async_queues;
mod cache;
mod exit;
mod kernel;
mod listing;
mod memory;
mod pool;
pub mod profile;
mod registry;
pub mod replay;
pub(crate) mod stack;
pub mod tasks;
#[cfg(test)]
pub(crate) mod tests;

use std::fmt;
use std::sync::{Mutex, OnceLock, PoisonError};

use omp_compiler::{DeviceClass, Target};

pub use crate::hal::{Native, Natives, Unified};
pub use async_queues::{ASYNC_QUEUES, Flight};
pub use kernel::{Chain, Kernel};
pub use listing::{Absence, DeviceInfo, Devices, devices};
pub use memory::Buffer;
pub use registry::{Placement, omp_get_num_devices, select, select_for};

use self::cache::Cache;
use self::pool::Pool;
use self::profile::Activity;
use self::profile::recorder::{self, Sample};
use crate::base::error::{Error, Result};
use crate::base::log;
use crate::base::settings::Settings;
use crate::hal::{Adapter, AsyncQueue, Command, Context, Description, Queue};

/// One kernel parameter's value.
pub type Argument<'a> = crate::hal::Argument<'a, Buffer>;

/// One OpenMP device. It lives as long as the process, and opens its driver at first use.
pub struct Device {
    number: usize,
    plugin: &'static str,
    description: Description,
    adapter: Box<dyn Adapter>,
    open: OnceLock<Result<Open>>,
    pool: Mutex<Pool>,
    cache: Option<Cache>,
    /// Held while a command is timed, so that no other thread's is counted with it.
    stopwatch: Mutex<()>,
}

struct Open {
    context: Box<dyn Context>,
    queue: Box<dyn Queue>,
    /// Made for the first `nowait` region.
    async_queues: OnceLock<Vec<Box<dyn AsyncQueue>>>,
}

impl Device {
    fn new(
        number: usize,
        plugin: &'static str,
        adapter: Box<dyn Adapter>,
        settings: &Settings,
    ) -> Self {
        let description = adapter.description().clone();
        // The program needs the host's memory too.
        let is_the_hosts =
            description.is_integrated || description.target.class == DeviceClass::Cpu;
        let idle_share = if is_the_hosts { 4 } else { 2 };
        let memory_bytes = description.memory_bytes.try_into().unwrap_or(usize::MAX);
        #[cfg(feature = "testing")]
        let (adapter, description) = crate::hal::testing::alter(adapter, description, settings);
        Self {
            number,
            plugin,
            description,
            adapter,
            open: OnceLock::new(),
            pool: Mutex::new(Pool::new(memory_bytes, memory_bytes / idle_share)),
            cache: Cache::new(settings),
            stopwatch: Mutex::new(()),
        }
    }

    /// The OpenMP device number.
    pub fn number(&self) -> usize {
        self.number
    }

    pub fn name(&self) -> &str {
        &self.description.name
    }

    /// The plugin's name, as `LIBOMPTARGET_PLUGIN` spells it.
    pub fn plugin(&self) -> &'static str {
        self.plugin
    }

    pub(crate) fn barrier_cure(&self) -> Option<&'static str> {
        self.description.barrier_cure
    }

    /// Whether it is the `CHECK` plugin's interpreter.
    pub(crate) fn is_checked(&self) -> bool {
        self.target().language == omp_compiler::Language::Ir
    }

    pub fn target(&self) -> &Target {
        &self.description.target
    }

    /// Waits for everything submitted so far.
    pub fn wait(&self) -> Result<()> {
        self.with_driver(|open| open.queue.wait())
            .map_err(|error| error.context(self))
    }

    pub fn natives(&self) -> Result<Natives> {
        self.with_driver(|open| open.queue.natives())
            .map_err(|error| error.context(self))
    }

    /// # Safety
    /// As for [`Queue::submit`].
    unsafe fn submit(&self, command: Command<'_>, region: &str) -> Result<()> {
        // SAFETY: the caller vouches for the command.
        self.with_driver(|open| unsafe {
            match command {
                _ if recorder::is_enabled() => self.submit_timed(&*open.queue, command, region),
                // A driver allocates the threads' stacks at the launch.
                Command::Launch(launch) => {
                    self.with_all_memory(open, || open.queue.submit(Command::Launch(launch)))
                }
                _ => open.queue.submit(command),
            }
        })
    }

    /// # Safety
    /// As for [`Queue::submit`].
    #[cold]
    unsafe fn submit_timed(
        &self,
        queue: &dyn Queue,
        command: Command<'_>,
        region: &str,
    ) -> Result<()> {
        let (activity, bytes) = match &command {
            Command::Write { data, .. } => (Activity::DataWrite, data.len()),
            Command::Read { data, .. } => (Activity::DataRead, data.len()),
            Command::Zero { bytes, .. } => (Activity::DataZero, *bytes),
            Command::Launch(_) => (Activity::Kernel, 0),
        };
        let _alone = self
            .stopwatch
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let mut sample = Sample::start(activity, region, bytes);
        // SAFETY: the caller vouches for the command.
        sample.device_time = Some(unsafe { queue.time(command) }?);
        sample.finish(self);
        Ok(())
    }

    /// The one way into the driver. It must not be nested.
    fn with_driver<'a, T>(&'a self, calls: impl FnOnce(&'a Open) -> Result<T>) -> Result<T> {
        crate::base::fork::require_drivers()?;
        exit::in_driver(|| {
            calls(
                self.open
                    .get_or_init(|| self.connect())
                    .as_ref()
                    .map_err(Error::clone)?,
            )
        })
    }

    fn connect(&self) -> Result<Open> {
        log::debug(|| format!("opening {self}"));
        let sample = Sample::start(Activity::OffloadEntriesInit, "", 0);
        let (context, queue) = stack::with_room_if_possible(stack::FOR_A_DRIVER, || {
            let context = self.adapter.open()?;
            context.create_queue().map(|queue| (context, queue))
        })?;
        exit::go_first();
        sample.finish(self);
        Ok(Open {
            context,
            queue,
            async_queues: OnceLock::new(),
        })
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "device {} ({}, {})",
            self.number,
            self.name(),
            self.plugin
        )
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
