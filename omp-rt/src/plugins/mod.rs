//! What a plugin provides: a few primitives over one driver API.
//!
//! Checks, pooling, caching, logging and profiling are in [`crate::device`], above every plugin.

mod cuda;
#[cfg(test)]
pub mod mock;
mod opencl;

use std::any::Any;
use std::time::Duration;

use omp_compiler::{Geometry, Module, Target};

use crate::error::{Error, Result};
use crate::settings::{PluginChoice, Settings};

/// Every plugin, best first: a device that two of them reach goes to the earlier.
pub const PLUGINS: &[Plugin] = &[cuda::PLUGIN, opencl::PLUGIN];

pub struct Plugin {
    pub name: &'static str,
    pub choice: PluginChoice,
    /// Lists devices of every class, or says why there are none and what to install.
    pub discover: fn(&Settings) -> Result<Adapters>,
}

pub type Adapters = Vec<Box<dyn Adapter>>;

/// A device that has been found. It costs nothing until it is opened.
pub trait Adapter: Send + Sync {
    fn description(&self) -> &Description;
    fn open(&self) -> Result<Box<dyn Context>>;
}

#[derive(Clone, Debug, Hash)]
pub struct Description {
    pub name: String,
    /// The driver and its compiler, with their versions.
    pub driver: String,
    /// The same for one device under every driver.
    pub uuid: Option<[u8; 16]>,
    pub memory_bytes: u64,
    pub max_allocation_bytes: u64,
    pub target: Target,
}

/// An open device. It and its queues last as long as the process.
pub trait Context: Send + Sync {
    fn create_queue(&self) -> Result<Box<dyn Queue>>;

    /// Allocates `bytes > 0` bytes, aligned to at least 128. No later use may find them missing.
    fn allocate(&self, bytes: usize) -> Result<Memory>;

    /// Frees `memory` once the commands that were already submitted have finished with it.
    ///
    /// # Safety
    /// `memory` is from this context's `allocate`, and is not used again.
    unsafe fn free(&self, memory: Memory) -> Result<()>;

    /// The options that `compile` gives the driver for `module`.
    fn options(&self, module: &Module) -> String;

    /// Builds a kernel. With it comes a binary for `load`, if the driver gives one.
    fn compile(&self, module: &Module) -> Result<(NativeKernel, Option<Vec<u8>>)>;

    /// # Safety
    /// `binary` is what `compile` gave for `module`, with this device and driver.
    unsafe fn load(&self, module: &Module, binary: &[u8]) -> Result<NativeKernel>;
}

/// Runs commands in the order of their submission, from any thread.
pub trait Queue: Send + Sync {
    /// Starts `command`, and returns once it has finished with any host memory that it borrows.
    ///
    /// # Safety
    /// The command's memory and kernel are live and from this queue's context. A copy or fill is
    /// not empty and lies inside its allocation. A launch has the arguments that its kernel
    /// declares, and the kernel stays inside them.
    unsafe fn submit(&self, command: Command<'_>) -> Result<()>;

    /// Runs `command` to its end, and returns how long it took by the device's clock.
    ///
    /// # Safety
    /// As for `submit`.
    unsafe fn time(&self, command: Command<'_>) -> Result<Duration>;

    /// Waits for every submitted command.
    fn wait(&self) -> Result<()>;
}

/// The driver's handle or address for one allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory(pub u64);

/// A plugin's own kernel type. It may be dropped while a launch of it is still running.
pub type NativeKernel = Box<dyn Any + Send + Sync>;

pub enum Command<'a> {
    Write {
        memory: Memory,
        offset: usize,
        data: &'a [u8],
    },
    Read {
        memory: Memory,
        offset: usize,
        data: &'a mut [u8],
    },
    Zero {
        memory: Memory,
        offset: usize,
        bytes: usize,
    },
    Launch {
        kernel: &'a NativeKernel,
        arguments: &'a [Argument<'a>],
        geometry: Geometry,
    },
}

/// One kernel parameter's value.
#[derive(Clone, Copy, Debug)]
pub enum Argument<'a> {
    /// A pointer to the start of the buffer.
    Buffer(&'a crate::device::Buffer),
    /// A value, as exactly the parameter's size in native-endian bytes.
    Scalar(&'a [u8]),
}

fn downcast<T: Any>(kernel: &NativeKernel) -> &T {
    kernel
        .downcast_ref()
        .expect("a device launches only the kernels that it built")
}

fn call_failed(call: &str, error_name: &str, code: i64) -> Error {
    Error::new(format!("{call} failed with {error_name} ({code})"))
}

fn with_build_log(error: Error, log: &str) -> Error {
    match log.trim_matches(|c: char| c == '\0' || c.is_whitespace()) {
        "" => error,
        log => Error::new(format!("{error}. Build log:\n{log}")),
    }
}

/// Keeps the devices that are usable. With none, it gives every reason, or else `advice`.
fn usable(
    candidates: impl Iterator<Item = Result<Box<dyn Adapter>>>,
    advice: &str,
) -> Result<Adapters> {
    let (mut adapters, mut reasons) = (Vec::new(), Vec::new());
    for candidate in candidates {
        match candidate {
            Ok(adapter) => adapters.push(adapter),
            Err(reason) => {
                crate::log::debug(|| format!("passed over a device: {reason}"));
                reasons.push(reason.to_string());
            }
        }
    }
    match (adapters.is_empty(), reasons.is_empty()) {
        (false, _) => Ok(adapters),
        (true, false) => Err(Error::new(reasons.join("; "))),
        (true, true) => Err(Error::new(advice)),
    }
}
