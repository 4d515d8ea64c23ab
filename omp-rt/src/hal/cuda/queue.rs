//! Submits commands to a CUDA stream.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use cudarc::driver::sys::{self, CUevent_flags, CUstream_flags};
use omp_compiler::Geometry;

use super::async_queue::CudaEvent;
use super::event::Event;
use super::{CudaKernel, Primary, Shared};
use crate::base::error::Result;
use crate::hal::staging::Staging;
use crate::hal::{self as plugins, Argument, Command, Native, Natives, Queue, downcast};

/// A launch with up to this many arguments allocates nothing.
const INLINE_ARGUMENTS: usize = 32;

/// A stream, which is never destroyed, and its context.
#[derive(Clone, Copy)]
pub struct Stream {
    pub primary: Primary,
    handle: Shared<sys::CUstream_st>,
}

impl Stream {
    pub fn raw(self) -> sys::CUstream {
        self.handle.0
    }

    pub fn new(primary: Primary) -> Result<Self> {
        primary.bind()?;
        let mut handle = null_mut();
        // SAFETY: `handle` is writable.
        unsafe {
            call!(cuStreamCreate(
                &raw mut handle,
                CUstream_flags::CU_STREAM_NON_BLOCKING as u32
            ))
        }?;
        Ok(Self {
            primary,
            handle: Shared(handle),
        })
    }

    /// # Safety
    /// As for a launch in [`Queue::submit`].
    pub unsafe fn launch(
        self,
        kernel: &CudaKernel,
        arguments: &[Argument<'_>],
        geometry: Geometry,
    ) -> Result<()> {
        let (mut inline, mut spilled) = ([null_mut::<c_void>(); INLINE_ARGUMENTS], Vec::new());
        let values = inline.get_mut(..arguments.len()).unwrap_or_else(|| {
            spilled.resize(arguments.len(), null_mut());
            &mut spilled
        });
        for (value, argument) in values.iter_mut().zip(arguments) {
            *value = match argument {
                Argument::Buffer(buffer) => (&raw const buffer.memory.0).cast_mut().cast(),
                Argument::Scalar(bytes) => bytes.as_ptr().cast_mut().cast(),
            };
        }
        let Geometry {
            groups: [x, y, z],
            group_size: [width, height, depth],
        } = geometry;
        // SAFETY: the driver only reads the values, during the call. The caller vouches for the rest.
        unsafe {
            call!(cuLaunchKernel(
                kernel.function.0,
                x,
                y,
                z,
                width,
                height,
                depth,
                kernel.local_bytes,
                self.raw(),
                values.as_mut_ptr(),
                null_mut(),
            ))
        }
    }
}

pub struct CudaQueue {
    device: sys::CUdevice,
    stream: Stream,
    staging: Mutex<Staging<Stream>>,
}

impl CudaQueue {
    pub fn new(primary: Primary, device: sys::CUdevice) -> Result<Self> {
        let stream = Stream::new(primary)?;
        Ok(Self {
            device,
            stream,
            staging: Mutex::new(Staging::new(stream)?),
        })
    }
}

impl Queue for CudaQueue {
    unsafe fn submit(&self, command: Command<'_>) -> Result<()> {
        self.stream.primary.bind()?;
        let staging = || self.staging.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the caller vouches for the command.
        unsafe {
            match command {
                Command::Write {
                    memory,
                    offset,
                    data,
                } => staging().upload(memory, offset, data),
                Command::Read {
                    memory,
                    offset,
                    data,
                } => staging().download(memory, offset, data),
                Command::Zero {
                    memory,
                    offset,
                    bytes,
                } => {
                    call!(cuMemsetD8Async(
                        memory.0 + offset as u64,
                        0,
                        bytes,
                        self.stream.raw()
                    ))
                }
                Command::Launch {
                    kernel,
                    arguments,
                    geometry,
                } => self.stream.launch(downcast(kernel), arguments, geometry),
            }
        }
    }

    unsafe fn time(&self, command: Command<'_>) -> Result<Duration> {
        self.stream.primary.bind()?;
        let start = Event::new(CUevent_flags::CU_EVENT_DEFAULT)?;
        let end = Event::new(CUevent_flags::CU_EVENT_DEFAULT)?;
        start.record(self.stream)?;
        // SAFETY: the caller vouches for the command.
        unsafe { self.submit(command) }?;
        end.record(self.stream)?;
        end.wait()?;
        end.since(&start)
    }

    fn wait(&self) -> Result<()> {
        self.stream.primary.bind()?;
        // SAFETY: the stream is live.
        unsafe { call!(cuStreamSynchronize(self.stream.raw())) }
    }

    fn mark(&self) -> Result<Box<dyn plugins::Event>> {
        self.stream.primary.bind()?;
        CudaEvent::ending(self.stream, None)
    }

    fn natives(&self) -> Result<Natives> {
        self.stream.primary.bind()?;
        Ok(Natives {
            runtime: (2, "cuda_driver"),
            platform: None,
            device: Native::Int(self.device as usize, "CUdevice"),
            context: Native::Ptr(self.stream.primary.0.0.expose_provenance(), "CUcontext"),
            queue: Native::Ptr(self.stream.raw().expose_provenance(), "CUstream"),
        })
    }
}
