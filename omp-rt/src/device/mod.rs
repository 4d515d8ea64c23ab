//! Devices: the code that every plugin shares.
//!
//! A [`Device`] runs its copies and launches in order, whichever threads they come from.

mod listing;
mod memory;
mod registry;

use std::sync::{Mutex, OnceLock};

use omp_compiler::{Geometry, Module, Target};

pub use crate::plugins::Argument;
pub use listing::{Absence, DeviceInfo, Devices, devices};
pub use memory::Buffer;
pub use registry::{Placement, omp_get_num_devices, select};

use crate::dump;
use crate::error::{Error, Result};
use crate::plugins::{Adapter, Command, Context, Description, NativeKernel, Queue};
use crate::pool::Pool;

/// One OpenMP device. It lives as long as the process, and opens its driver at first use.
pub struct Device {
    number: usize,
    plugin: &'static str,
    description: Description,
    adapter: Box<dyn Adapter>,
    open: OnceLock<Result<Open>>,
    pool: Mutex<Pool>,
}

struct Open {
    context: Box<dyn Context>,
    queue: Box<dyn Queue>,
}

/// A built kernel, for the device that built it.
pub struct Kernel {
    device: usize,
    region: String,
    native: NativeKernel,
}

impl Device {
    fn new(
        number: usize,
        plugin: &'static str,
        description: Description,
        adapter: Box<dyn Adapter>,
    ) -> Self {
        let pool = Mutex::new(Pool::new(usize::MAX));
        Self {
            number,
            plugin,
            description,
            adapter,
            open: OnceLock::new(),
            pool,
        }
    }

    /// The OpenMP device number.
    pub fn number(&self) -> usize {
        self.number
    }

    pub fn name(&self) -> &str {
        &self.description().name
    }

    pub fn target(&self) -> &Target {
        &self.description().target
    }

    /// Builds `module`. `region` names it in errors, logs, dumps and the profile.
    pub fn build(&self, module: &Module, region: &str) -> Result<Kernel> {
        dump::module(region, module);
        let (native, _) = self.open()?.context.compile(module)?;
        Ok(Kernel {
            device: self.number,
            region: region.to_owned(),
            native,
        })
    }

    /// Starts `kernel` after everything already submitted. A geometry with no threads does nothing.
    ///
    /// The buffers may be dropped as soon as this returns. A fault may show only in [`Self::wait`].
    ///
    /// # Safety
    /// `arguments` match the kernel's parameters, and with `geometry` it stays inside its buffers.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        arguments: &[Argument<'_>],
        geometry: Geometry,
    ) -> Result<()> {
        assert_eq!(kernel.device, self.number);
        let command = Command::Launch {
            kernel: &kernel.native,
            arguments,
            geometry,
        };
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.open()?.queue.submit(command) }.map_err(|error| error.context(&kernel.region))
    }

    /// Waits for everything submitted so far.
    pub fn wait(&self) -> Result<()> {
        self.open()?.queue.wait()
    }

    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self) -> Result<&Open> {
        let open = || {
            let context = self.adapter.open()?;
            Ok(Open {
                queue: context.create_queue()?,
                context,
            })
        };
        self.open.get_or_init(open).as_ref().map_err(Error::clone)
    }
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "device {} ({}, {})",
            self.number,
            self.name(),
            self.plugin
        )
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
