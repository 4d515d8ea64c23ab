//! The CUDA plugin: the driver API, with NVRTC as its compiler.

#[macro_use]
mod entry;

mod async_queue;
mod discover;
mod event;
mod graph;
pub(super) mod nvrtc;
mod pinned;
mod queue;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod unified;

use std::ffi::CString;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{self, CUfunction_attribute};
use omp_compiler::{Code, Module};

use super::{
    Adapter, AsyncQueue, Context, Description, Memory, NativeKernel, Plugin, Queue, Unified,
};
use crate::base::error::{Error, Result};
use crate::base::settings::PluginChoice;
use nvrtc::Nvrtc;
use queue::Stream;

pub const PLUGIN: Plugin = Plugin {
    name: "CUDA",
    choice: PluginChoice::Cuda,
    discover: discover::devices,
};

struct CudaAdapter {
    device: sys::CUdevice,
    capability: (u32, u32),
    nvrtc: Arc<Nvrtc>,
    description: Description,
}

impl Adapter for CudaAdapter {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self) -> Result<Box<dyn Context>> {
        let mut context = null_mut();
        // SAFETY: the driver listed the device, and `context` is writable.
        unsafe { call!(cuDevicePrimaryCtxRetain(&raw mut context, self.device)) }?;
        Ok(Box::new(CudaContext {
            device: self.device,
            clock: OnceLock::new(),
            graphs: Arc::new(graph::Graphs::new()),
            primary: Primary(Shared(context)),
            capability: self.capability,
            nvrtc: Arc::clone(&self.nvrtc),
        }))
    }
}

/// One of the driver's handles.
struct Shared<T>(*mut T);

// SAFETY: the driver API is thread-safe, and only the driver reads through its handles.
unsafe impl<T> Send for Shared<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Copy for Shared<T> {}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        *self
    }
}

/// A device's primary context, which CUDA's libraries share. It is never released.
#[derive(Clone, Copy)]
struct Primary(Shared<sys::CUctx_st>);

impl Primary {
    /// Comes before every other call, since the thread may have used another device in between.
    fn bind(self) -> Result<()> {
        let mut current = std::ptr::null_mut();
        // SAFETY: `current` is writable, and the context is live.
        unsafe {
            call!(cuCtxGetCurrent(&raw mut current))?;
            match current == self.0.0 {
                true => Ok(()),
                false => call!(cuCtxSetCurrent(self.0.0)),
            }
        }
    }

    fn synchronize(self) -> Result<()> {
        self.bind()?;
        // SAFETY: a context is current.
        unsafe { call!(cuCtxSynchronize()) }
    }
}

struct CudaContext {
    device: sys::CUdevice,
    /// The async queues share these two.
    clock: OnceLock<Result<Stream>>,
    graphs: Arc<graph::Graphs>,
    primary: Primary,
    capability: (u32, u32),
    nvrtc: Arc<Nvrtc>,
}

impl Context for CudaContext {
    fn create_queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(queue::CudaQueue::new(self.primary, self.device)?))
    }

    fn allocate(&self, bytes: usize) -> Result<Memory> {
        self.primary.bind()?;
        let mut address = 0;
        // SAFETY: `address` is writable.
        unsafe { call!(cuMemAlloc_v2(&raw mut address, bytes)) }?;
        Ok(Memory(address))
    }

    unsafe fn free(&self, memory: Memory) -> Result<()> {
        self.primary.synchronize()?;
        // SAFETY: the caller gives the allocation up, and no command still uses it.
        unsafe { call!(cuMemFree_v2(memory.0)) }
    }

    fn allocate_unified(&self, bytes: usize, kind: Unified) -> Result<(Memory, NonNull<u8>)> {
        self.primary.bind()?;
        unified::allocate(self.device, bytes, kind)
    }

    unsafe fn free_unified(
        &self,
        memory: Memory,
        address: NonNull<u8>,
        kind: Unified,
    ) -> Result<()> {
        self.primary.bind()?;
        // SAFETY: the caller's promise.
        unsafe { unified::free(self.device, memory, address, kind) }
    }

    fn create_async_queue(&self) -> Result<Box<dyn AsyncQueue>> {
        Ok(Box::new(async_queue::CudaAsyncQueue {
            stream: Stream::new(self.primary)?,
            graphs: Arc::clone(&self.graphs),
            clock: self
                .clock
                .get_or_init(|| Stream::new(self.primary))
                .clone()?,
        }))
    }

    fn options(&self, module: &Module) -> String {
        nvrtc::options(module, self.capability)
    }

    fn compile(&self, module: &Module) -> Result<(NativeKernel, Option<Vec<u8>>)> {
        let Code::CudaC(source) = &module.code else {
            return Err(Error::new("CUDA can build only CUDA C"));
        };
        let cubin = self.nvrtc.compile(source, &self.options(module))?;
        // SAFETY: the cubin was just built for this module and device.
        Ok((unsafe { self.load(module, &cubin) }?, Some(cubin)))
    }

    unsafe fn load(&self, module: &Module, binary: &[u8]) -> Result<NativeKernel> {
        const LOCAL_LIMIT: CUfunction_attribute =
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        self.primary.bind()?;
        let entry = c_string(&module.entry)?;
        let mut loaded = null_mut();
        // SAFETY: the caller vouches for the cubin, and `loaded` is writable.
        unsafe { call!(cuModuleLoadData(&raw mut loaded, binary.as_ptr().cast())) }?;
        static BUILT: AtomicU64 = AtomicU64::new(0);
        let mut kernel = CudaKernel {
            identity: BUILT.fetch_add(1, Ordering::Relaxed),
            primary: self.primary,
            module: Shared(loaded),
            function: Shared(null_mut()),
            local_bytes: module.dynamic_local_bytes,
            is_cooperative: module.is_cooperative(),
            waits_by_itself: module.waits_by_itself(),
        };
        let local_bytes = kernel.local_bytes.try_into().unwrap_or(i32::MAX);
        // SAFETY: the module is loaded, the name ends with a zero, and the handle is writable.
        unsafe {
            call!(cuModuleGetFunction(
                &raw mut kernel.function.0,
                loaded,
                entry.as_ptr()
            ))?;
            // Without this a launch can have only 48 KiB.
            call!(cuFuncSetAttribute(
                kernel.function.0,
                LOCAL_LIMIT,
                local_bytes
            ))?;
        }
        Ok(Box::new(kernel))
    }
}

struct CudaKernel {
    /// Unlike its handles, this is never another kernel's.
    identity: u64,
    primary: Primary,
    module: Shared<sys::CUmod_st>,
    function: Shared<sys::CUfunc_st>,
    local_bytes: u32,
    is_cooperative: bool,
    waits_by_itself: bool,
}

impl Drop for CudaKernel {
    fn drop(&mut self) {
        if self.primary.synchronize().is_ok() {
            // SAFETY: this kernel owns the module, and none of its launches is still running.
            let _ = unsafe { call!(cuModuleUnload(self.module.0)) };
        }
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| Error::new(error.to_string()))
}
