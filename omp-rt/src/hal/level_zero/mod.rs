//! The Level Zero plugin, for Intel's GPUs.
//!
//! It keeps to version 1.1 of the API and to what the specification promises. So events order the
//! commands, copies go through the driver's host memory, and nothing is destroyed while a command
//! may still use it.

/// Calls a function of the loader, which has been opened.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        use $crate::hal::level_zero::driver::{api, check};
        check(stringify!($function), (api().$function)($($argument),*))
    }};
}

mod clock;
mod discover;
mod driver;
mod event;
mod memory;
mod program;
mod queue;
mod replay;
mod staging;
mod stream;

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use level_zero_sys::{ze_context_desc_t, ze_context_handle_t};
use omp_compiler::Module;

use super::{
    Adapter, AsyncQueue, Context, Description, Memory, NativeKernel, Plugin, Queue, Unified,
};
use crate::base::error::Result;
use crate::base::settings::PluginChoice;
use discover::Hardware;
use driver::Owned;
use event::Signals;
use memory::Allocation;
use program::ZeKernel;
use queue::{ZeAsyncQueue, ZeQueue};
use stream::Stream;

pub const PLUGIN: Plugin = Plugin {
    name: "LEVEL0",
    choice: PluginChoice::LevelZero,
    discover: discover::devices,
};

struct ZeAdapter {
    hardware: Hardware,
    description: Description,
}

impl Adapter for ZeAdapter {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self) -> Result<Box<dyn Context>> {
        let (hardware, about) = (self.hardware, ze_context_desc_t::default());
        // SAFETY: the loader listed the driver, and `new` gives a writable handle.
        let context = unsafe {
            Owned::new(|context| call!(zeContextCreate(hardware.driver, &about, context)))
        }?;
        let gpu = Arc::new(Gpu {
            context,
            hardware,
            frees: AtomicU64::new(0),
        });
        let signals = Signals::new(&gpu);
        Ok(Box::new(ZeContext {
            stream: Stream::with_copy_engine(&gpu, &signals)?,
            async_queues: AtomicU32::new(0),
            signals,
            gpu,
        }))
    }
}

/// A device and its context. Whatever is made in the context holds this, and so goes first.
struct Gpu {
    context: Owned<ze_context_handle_t>,
    hardware: Hardware,
    /// While this count stays the same, an address stands for the same allocation.
    frees: AtomicU64,
}

struct ZeContext {
    gpu: Arc<Gpu>,
    signals: Signals,
    /// Behind every queue, so that `free` knows what to wait for.
    stream: Arc<Stream>,
    async_queues: AtomicU32,
}

impl Context for ZeContext {
    fn create_queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(ZeQueue::new(&self.gpu, &self.stream)?))
    }

    fn allocate(&self, bytes: usize) -> Result<Memory> {
        Allocation::on_device(&self.gpu, bytes).map(Allocation::into_memory)
    }

    unsafe fn free(&self, memory: Memory) -> Result<()> {
        // SAFETY: the caller gives the memory up.
        unsafe { self.abandon(memory) };
        // The caller may need the room at once.
        self.stream.wait()
    }

    unsafe fn abandon(&self, memory: Memory) {
        // SAFETY: the caller gives the memory up.
        let allocation = unsafe { Allocation::from_memory(&self.gpu, memory) };
        self.stream.discard(Arc::new(allocation));
    }

    fn allocate_unified(&self, bytes: usize, kind: Unified) -> Result<(Memory, NonNull<u8>)> {
        let allocation = Allocation::unified(&self.gpu, bytes, kind)?;
        let address = allocation.address();
        Ok((allocation.into_memory(), address))
    }

    unsafe fn free_unified(&self, memory: Memory, _: NonNull<u8>, _: Unified) -> Result<()> {
        // SAFETY: the caller gives the memory up, and nothing uses it.
        drop(unsafe { Allocation::from_memory(&self.gpu, memory) });
        Ok(())
    }

    fn create_async_queue(&self) -> Result<Box<dyn AsyncQueue>> {
        let engine = 1 + self.async_queues.fetch_add(1, Ordering::Relaxed);
        let stream = Stream::on_engine(&self.gpu, &self.signals, engine)?;
        Ok(Box::new(ZeAsyncQueue::new(stream)))
    }

    fn options(&self, module: &Module) -> String {
        program::options(&self.gpu, module)
    }

    fn compile(&self, module: &Module) -> Result<(NativeKernel, Option<Vec<u8>>)> {
        let (kernel, binary) = ZeKernel::compile(&self.gpu, module)?;
        Ok((Box::new(kernel), binary))
    }

    unsafe fn load(&self, module: &Module, binary: &[u8]) -> Result<NativeKernel> {
        // SAFETY: the caller vouches for the binary.
        let kernel = unsafe { ZeKernel::load(&self.gpu, module, binary) }?;
        Ok(Box::new(kernel))
    }
}
