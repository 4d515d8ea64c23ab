//! Submits commands to a CUDA stream.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use cudarc::driver::sys::{self, CUevent_flags, CUstream_flags};
use omp_compiler::Geometry;
use smallvec::SmallVec;

use super::async_queue::CudaEvent;
use super::event::Event;
use super::{CudaKernel, Primary, Shared};
use crate::base::error::Result;
use crate::hal::staging::Staging;
use crate::hal::{self as plugins, Argument, Command, Launch, Native, Natives, Queue, downcast};

/// The address of each argument's value, as the driver takes them.
pub fn pointers(arguments: &[Argument<'_>]) -> SmallVec<[*mut c_void; 32]> {
    SmallVec::from_iter(arguments.iter().map(|argument| match argument {
        Argument::Buffer(buffer) => (&raw const buffer.memory.0).cast_mut().cast(),
        Argument::Scalar(bytes) => bytes.as_ptr().cast_mut().cast(),
    }))
}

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
    pub unsafe fn launch(self, launch: Launch<'_>) -> Result<()> {
        let (kernel, mut values) = (
            downcast::<CudaKernel>(launch.kernel),
            pointers(launch.arguments),
        );
        let Geometry {
            groups: [x, y, z],
            group_size: [width, height, depth],
        } = launch.geometry;
        let (function, bytes, values) =
            (kernel.function.0, kernel.local_bytes, values.as_mut_ptr());
        // SAFETY: the driver only reads the values, during the call. The caller vouches for the rest.
        unsafe {
            match kernel.is_cooperative {
                true => call!(cuLaunchCooperativeKernel(
                    function,
                    x,
                    y,
                    z,
                    width,
                    height,
                    depth,
                    bytes,
                    self.raw(),
                    values
                )),
                false => call!(cuLaunchKernel(
                    function,
                    x,
                    y,
                    z,
                    width,
                    height,
                    depth,
                    bytes,
                    self.raw(),
                    values,
                    null_mut()
                )),
            }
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
                Command::Launch(launch) => self.stream.launch(launch),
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

    fn is_known_idle(&self) -> bool {
        // SAFETY: the stream is live.
        self.stream.primary.bind().is_ok()
            && unsafe { status!(cuStreamQuery(self.stream.raw())) } == Ok(0)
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
