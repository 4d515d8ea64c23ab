//! What a plugin provides: a few primitives over one driver API.
//!
//! Checks, pooling, caching, logging and profiling are in [`crate::device`], above every plugin.
//!
//! May import: `base`.

pub(crate) mod check;
mod cuda;
mod level_zero;
#[cfg(test)]
pub mod mock;
mod opencl;
mod quirks;
mod staging;
#[cfg(feature = "testing")]
pub mod testing;

use std::any::Any;
use std::ops::Range;
use std::ptr::NonNull;
use std::time::Duration;

use omp_compiler::{Geometry, Module, Target};

use crate::base::error::{Error, Result};
use crate::base::settings::{PluginChoice, Settings};

/// Every plugin, best first: a device that two of them reach goes to the earlier.
pub const PLUGINS: &[Plugin] = &[
    cuda::PLUGIN,
    level_zero::PLUGIN,
    opencl::PLUGIN,
    check::PLUGIN,
];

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
    /// Set if the driver miscompiles a barrier inside an `if`, to the setting that cures it.
    pub barrier_cure: Option<&'static str>,
    /// The driver and its compiler, with their versions.
    pub driver: String,
    /// The same for one device under every driver.
    pub uuid: Option<[u8; 16]>,
    /// Whether it is a GPU whose memory is the host's.
    pub is_integrated: bool,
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

    /// Allocates `bytes > 0` bytes, aligned to at least 128, that the host can use at the address
    /// that comes with them. Or says what the device lacks.
    fn allocate_unified(&self, _bytes: usize, _: Unified) -> Result<(Memory, NonNull<u8>)> {
        Err(unsupported("unified memory"))
    }

    /// # Safety
    /// The arguments are those of one `allocate_unified`, and nothing uses the memory any more.
    unsafe fn free_unified(&self, _: Memory, _address: NonNull<u8>, _: Unified) -> Result<()> {
        Err(unsupported("unified memory"))
    }

    /// Takes memory that commands may still use, because waiting for them has failed. A plugin that
    /// can't find out when they end never frees it.
    ///
    /// # Safety
    /// `memory` is from this context, and is not used again.
    unsafe fn abandon(&self, _memory: Memory) {}

    fn create_async_queue(&self) -> Result<Box<dyn AsyncQueue>> {
        Err(unsupported("second queue"))
    }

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
    /// A launch that fails for lack of memory has not started, and may be tried again.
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

    /// The end of the commands that have been submitted so far. A plugin with async queues needs it.
    fn mark(&self) -> Result<Box<dyn Event>> {
        Err(unsupported("events"))
    }

    /// Whether every command has ended, where asking costs less than following a mark.
    fn is_known_idle(&self) -> bool {
        false
    }

    /// The driver's handles, ready for use on this thread.
    fn natives(&self) -> Result<Natives> {
        Err(unsupported("native handles"))
    }
}

/// Runs launches in order, beside the device's queue and its other async queues.
pub trait AsyncQueue: Send + Sync {
    /// Makes later launches wait for an event of the same device. The host doesn't.
    fn follow(&self, event: &dyn Event) -> Result<()>;

    /// # Safety
    /// As for [`Queue::submit`], and the command is a launch.
    unsafe fn start(&self, command: Command<'_>, is_timed: bool) -> Result<Box<dyn Event>>;

    /// Starts the launches in turn for less than each would cost, or else starts none.
    ///
    /// # Safety
    /// As for each of them in [`Queue::submit`].
    unsafe fn replay(&self, _: &[Launch<'_>]) -> Result<Option<Box<dyn Event>>> {
        Ok(None)
    }
}

/// The end of a command. It may be dropped before then.
pub trait Event: Any + Send + Sync {
    /// Also after a failure, which `wait` then gives.
    fn has_ended(&self) -> bool;
    fn wait(&self) -> Result<()>;
    /// When a timed command ran, from its submission and by the device's clock. It has ended.
    fn span(&self) -> Result<Range<Duration>>;
}

/// The kinds of memory that both the host and a device address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unified {
    /// It stays on the host.
    Host,
    /// The driver may move it.
    Shared,
}

#[derive(Clone, Copy, Debug)]
pub struct Natives {
    /// OpenMP's number and name for the driver's API.
    pub runtime: (usize, &'static str),
    pub platform: Option<Native>,
    pub device: Native,
    pub context: Native,
    pub queue: Native,
}

/// A value for interop. A number comes with its type in C.
#[derive(Clone, Copy, Debug)]
pub enum Native {
    Int(usize, &'static str),
    Ptr(usize, &'static str),
    Str(&'static str),
}

fn unsupported(feature: &str) -> Error {
    Error::new(format!("its plugin has no {feature}"))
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
    Launch(Launch<'a>),
}

#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub kernel: &'a NativeKernel,
    pub arguments: &'a [Argument<'a>],
    pub geometry: Geometry,
}

impl Launch<'_> {
    /// A number for each argument, to compare it with that of another launch of the kernel.
    fn words(&self) -> impl Iterator<Item = u64> {
        self.arguments.iter().map(|argument| match argument {
            Argument::Buffer(buffer) => buffer.memory.0,
            Argument::Scalar(bytes) => bytes
                .iter()
                .fold(0, |word, byte| word << 8 | u64::from(*byte)),
        })
    }
}

/// What a plugin knows of a buffer.
#[derive(Debug)]
pub struct Allocation {
    pub memory: Memory,
    /// The size that was asked for.
    pub bytes: usize,
    /// Unlike its memory, this is never another buffer's.
    pub identity: u64,
    /// The host's address of unified memory, which is never pooled.
    pub unified: Option<(usize, Unified)>,
}

/// One kernel parameter's value.
#[derive(Debug)]
pub enum Argument<'a, B = Allocation> {
    /// A pointer to the start of the buffer.
    Buffer(&'a B),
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

/// A schedule may lay a whole group along either of two axes, and 64 threads along the third.
fn max_group_size(total: u32, sides: impl IntoIterator<Item = u32>) -> u32 {
    let sides = (0..3).zip(sides);
    let limits = sides.filter_map(|(axis, side)| (axis < 2 || side < 64).then_some(side));
    limits.fold(total, u32::min)
}

/// A GPU's driver allocates a kernel's private memory for every thread that could be resident,
/// however few are launched. Those may take most of a card, but only a quarter of the host's memory.
fn memory_per_thread(memory_bytes: u64, is_integrated: bool, resident_threads: u64) -> u64 {
    let eighths = if is_integrated { 2 } else { 7 };
    let share = memory_bytes / 8 * eighths / resident_threads.max(1);
    share - share % 1024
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
                crate::base::log::debug(|| format!("passed over a device: {reason}"));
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
