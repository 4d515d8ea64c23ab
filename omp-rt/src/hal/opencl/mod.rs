//! The OpenCL plugin: any vendor's driver, through the ICD loader.

mod async_queue;
mod discover;
mod driver;
mod held;
mod launches;
mod pinned;
mod program;
mod queue;
mod unified;

use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex, PoisonError};

use omp_compiler::{Module, Target};
use opencl3::error_codes::{self, ClError};
use opencl3::memory::{CL_MEM_READ_WRITE, create_buffer, release_mem_object};
use opencl3::types::{cl_int, cl_mem};

use super::{
    Adapter, AsyncQueue, Command, Context, Description, Memory, NativeKernel, Plugin, Queue,
    Unified, call_failed, quirks,
};
use crate::base::error::{Error, Result};
use crate::base::settings::PluginChoice;
use queue::ClQueue;

pub const PLUGIN: Plugin = Plugin {
    name: "OPENCL",
    choice: PluginChoice::OpenCl,
    discover: discover::devices,
};

struct ClAdapter {
    device: opencl3::device::Device,
    description: Description,
    /// The option for an OpenCL C whose fences have scopes.
    standard: Option<&'static str>,
}

impl Adapter for ClAdapter {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self) -> Result<Box<dyn Context>> {
        let context =
            opencl3::context::Context::from_device(&self.device).during("clCreateContext")?;
        let context = Arc::new(context);
        Ok(Box::new(ClContext {
            first_use: Mutex::new(ClQueue::new(Arc::clone(&context), false)?),
            context,
            target: self.description.target.clone(),
            standard: self.standard,
        }))
    }
}

struct ClContext {
    context: Arc<opencl3::context::Context>,
    target: Target,
    standard: Option<&'static str>,
    /// A driver may put off allocating until a buffer's first use, and a failure then takes other
    /// commands of that queue with it. So every buffer is first used here, one at a time.
    first_use: Mutex<ClQueue>,
}

impl Context for ClContext {
    fn create_queue(&self) -> Result<Box<dyn Queue>> {
        let stages = quirks::copies_pageable_memory_slowly(self.target.vendor);
        Ok(Box::new(ClQueue::new(Arc::clone(&self.context), stages)?))
    }

    fn allocate(&self, bytes: usize) -> Result<Memory> {
        // SAFETY: the context is live, and no host memory is lent.
        let buffer = unsafe {
            create_buffer(
                self.context.get(),
                CL_MEM_READ_WRITE,
                bytes,
                ptr::null_mut(),
            )
        };
        let memory = Memory(buffer.during("clCreateBuffer")?.expose_provenance() as u64);
        let queue = self
            .first_use
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the buffer is new and has at least one byte. If it is freed, nothing else has seen it.
        unsafe {
            let used = queue
                .submit(Command::Write {
                    memory,
                    offset: 0,
                    data: &[0],
                })
                .and_then(|()| queue.wait());
            used.inspect_err(|_| drop(self.free(memory)))?;
        }
        Ok(memory)
    }

    unsafe fn free(&self, memory: Memory) -> Result<()> {
        // SAFETY: the caller gives up the one reference. Commands in flight keep the buffer alive.
        unsafe { release_mem_object(handle(memory)) }.during("clReleaseMemObject")
    }

    fn allocate_unified(&self, bytes: usize, _: Unified) -> Result<(Memory, NonNull<u8>)> {
        unified::allocate(&self.context, bytes)
    }

    unsafe fn free_unified(&self, memory: Memory, address: NonNull<u8>, _: Unified) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { unified::free(&self.context, memory, address) }
    }

    fn create_async_queue(&self) -> Result<Box<dyn AsyncQueue>> {
        Ok(Box::new(async_queue::ClAsyncQueue::new(&self.context)?))
    }

    fn options(&self, module: &Module) -> String {
        program::options(module, &self.target, self.standard)
    }

    fn compile(&self, module: &Module) -> Result<(NativeKernel, Option<Vec<u8>>)> {
        program::compile(&self.context, module, &self.options(module))
    }

    unsafe fn load(&self, module: &Module, binary: &[u8]) -> Result<NativeKernel> {
        // SAFETY: the caller vouches for the binary.
        unsafe { program::load(&self.context, module, &self.options(module), binary) }
    }
}

fn handle(memory: Memory) -> cl_mem {
    ptr::with_exposed_provenance_mut(memory.0 as usize)
}

/// Names the call behind an OpenCL error code.
trait During<T> {
    fn during(self, call: &str) -> Result<T>;
}

impl<T, E: Into<ClError>> During<T> for std::result::Result<T, E> {
    fn during(self, call: &str) -> Result<T> {
        self.map_err(|code| failure(call, code.into().0))
    }
}

fn failure(call: &str, code: cl_int) -> Error {
    let out_of_memory = matches!(
        code,
        error_codes::CL_MEM_OBJECT_ALLOCATION_FAILURE
            | error_codes::CL_OUT_OF_RESOURCES
            | error_codes::CL_OUT_OF_HOST_MEMORY
    );
    call_failed(call, error_codes::error_text(code), code.into()).out_of_memory_if(out_of_memory)
}
