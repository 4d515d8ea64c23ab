//! Submits commands to OpenCL.
//!
//! The calls go straight to the loader, because `opencl3`'s wrappers ask for an event every time.

use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use omp_compiler::Geometry;
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::error_codes::{CL_SUCCESS, DLOPEN_FUNCTION_NOT_AVAILABLE};
use opencl3::event::Event;
use opencl3::types::{CL_BLOCKING, cl_command_queue, cl_event, cl_mem};

use super::held::Held;
use super::launches::Launches;
use super::pinned::Link;
use super::program::ClKernel;
use super::{During, async_queue, failure, handle};
use crate::base::error::{Error, Result};
use crate::hal::staging::Staging;
use crate::hal::{self as plugins, Argument, Command, Launch, Native, Natives, Queue, downcast};

/// Calls a function of the loader that returns a status.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let loader = cl3::load_library().as_ref().ok();
        match loader.and_then(|loader| loader.$function($($argument),*)) {
            Some(CL_SUCCESS) => Ok(()),
            status => Err(failure(stringify!($function), status.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE))),
        }
    }};
}

/// The driver is as fast with a smaller copy.
const LEAST_STAGED_BYTES: usize = 4 << 20;

pub struct ClQueue {
    context: Arc<Context>,
    plain: Arc<CommandQueue>,
    staging: Option<Mutex<Staging<Link>>>,
    launches: Mutex<Launches>,
    /// Timestamps slow every command of a queue, so timed commands get one of their own.
    timed: OnceLock<Result<CommandQueue>>,
}

impl ClQueue {
    /// `stages` says whether large copies go through pinned buffers.
    pub fn new(context: Arc<Context>, stages: bool) -> Result<Self> {
        let plain = Arc::new(create(&context, 0)?);
        let link = stages.then(|| Link {
            context: Arc::clone(&context),
            queue: Arc::clone(&plain),
        });
        Ok(Self {
            plain,
            staging: link.map(Staging::new).transpose()?.map(Mutex::new),
            launches: Mutex::default(),
            timed: OnceLock::new(),
            context,
        })
    }

    fn launches(&self) -> MutexGuard<'_, Launches> {
        self.launches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn staging_for(&self, command: &Command<'_>) -> Option<&Mutex<Staging<Link>>> {
        let bytes = match command {
            Command::Write { data, .. } => data.len(),
            Command::Read { data, .. } => data.len(),
            _ => 0,
        };
        (self.staging.as_ref()).filter(|_| bytes >= LEAST_STAGED_BYTES)
    }
}

pub fn create(context: &Context, properties: u64) -> Result<CommandQueue> {
    CommandQueue::create_default(context, properties).during("clCreateCommandQueue")
}

impl Queue for ClQueue {
    unsafe fn submit(&self, command: Command<'_>) -> Result<()> {
        // What a stopped launch has left must not reach the host.
        if matches!(command, Command::Read { .. }) && !self.launches().are_all_well() {
            self.wait()?;
        }
        let staging = self.staging_for(&command);
        let staging = staging.map(|own| own.lock().unwrap_or_else(PoisonError::into_inner));
        // SAFETY: the caller vouches for the command.
        unsafe {
            match (staging, command) {
                (
                    Some(mut staging),
                    Command::Write {
                        memory,
                        offset,
                        data,
                    },
                ) => staging.upload(memory, offset, data),
                (
                    Some(mut staging),
                    Command::Read {
                        memory,
                        offset,
                        data,
                    },
                ) => staging.download(memory, offset, data),
                (_, command @ Command::Launch(_)) => {
                    // The lock keeps the events in the queue's order.
                    let (mut launches, mut event) = (self.launches(), null_mut());
                    enqueue(self.plain.get(), command, &raw mut event)?;
                    launches.add(Held::new(Event::new(event)));
                    Ok(())
                }
                (_, command) => enqueue(self.plain.get(), command, null_mut()),
            }
        }
    }

    unsafe fn time(&self, command: Command<'_>) -> Result<Duration> {
        let timed = self
            .timed
            .get_or_init(|| create(&self.context, CL_QUEUE_PROFILING_ENABLE));
        let timed = timed.as_ref().map_err(Error::clone)?;
        self.wait()?;
        if self.staging_for(&command).is_some() {
            // The host does much of such a copy, so its clock times it.
            let start = Instant::now();
            // SAFETY: the caller vouches for the command.
            unsafe { self.submit(command) }?;
            return self.wait().map(|()| start.elapsed());
        }
        let mut event = null_mut();
        // SAFETY: the caller vouches for the command, and `event` outlives the call.
        unsafe { enqueue(timed.get(), command, &raw mut event) }?;
        let event = Held::new(Event::new(event));
        event.wait().during("clWaitForEvents")?;
        let start = event
            .profiling_command_start()
            .during("clGetEventProfilingInfo")?;
        let end = event
            .profiling_command_end()
            .during("clGetEventProfilingInfo")?;
        Ok(Duration::from_nanos(end.saturating_sub(start)))
    }

    fn wait(&self) -> Result<()> {
        self.plain.finish().during("clFinish")?;
        self.launches().check()
    }

    fn mark(&self) -> Result<Box<dyn plugins::Event>> {
        // SAFETY: the list is empty.
        let marker = unsafe { self.plain.enqueue_marker_with_wait_list(&[]) };
        async_queue::flushed(&self.plain, marker.during("clEnqueueMarkerWithWaitList")?)
    }

    fn natives(&self) -> Result<Natives> {
        let device = self.context.default_device();
        let platform = opencl3::device::Device::new(device)
            .platform()
            .during("clGetDeviceInfo")?;
        let native =
            |handle: *mut std::ffi::c_void, name| Native::Ptr(handle.expose_provenance(), name);
        Ok(Natives {
            runtime: (3, "opencl"),
            platform: Some(native(platform, "cl_platform_id")),
            device: native(device, "cl_device_id"),
            context: native(self.context.get(), "cl_context"),
            queue: native(self.plain.get(), "cl_command_queue"),
        })
    }
}

/// # Safety
/// As for [`Queue::submit`]. `event` is null or writable.
pub unsafe fn enqueue(
    queue: cl_command_queue,
    command: Command<'_>,
    event: *mut cl_event,
) -> Result<()> {
    match command {
        Command::Write {
            memory,
            offset,
            data,
        } => call!(clEnqueueWriteBuffer(
            queue,
            handle(memory),
            CL_BLOCKING,
            offset,
            data.len(),
            data.as_ptr().cast(),
            0,
            null(),
            event,
        )),
        Command::Read {
            memory,
            offset,
            data,
        } => call!(clEnqueueReadBuffer(
            queue,
            handle(memory),
            CL_BLOCKING,
            offset,
            data.len(),
            data.as_mut_ptr().cast(),
            0,
            null(),
            event,
        )),
        Command::Zero {
            memory,
            offset,
            bytes,
        } => {
            static ZEROS: [u32; 4] = [0; 4];
            // The pattern's size must divide both the offset and the length.
            let pattern = 1 << (offset | bytes | size_of_val(&ZEROS)).trailing_zeros();
            call!(clEnqueueFillBuffer(
                queue,
                handle(memory),
                ZEROS.as_ptr().cast(),
                pattern,
                offset,
                bytes,
                0,
                null(),
                event,
            ))
        }
        Command::Launch(Launch {
            kernel,
            arguments,
            geometry,
        }) => {
            let kernel = downcast::<ClKernel>(kernel)
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            for (index, argument) in (0..).zip(arguments) {
                set_argument(&kernel, index, argument)
                    .map_err(|error| error.context(format_args!("argument {index}")))?;
            }
            let (global, local) = work_sizes(geometry)?;
            call!(clEnqueueNDRangeKernel(
                queue,
                kernel.get(),
                3,
                null(),
                global.as_ptr(),
                local.as_ptr(),
                0,
                null(),
                event,
            ))
            .map_err(|error| explain_launch(error, &kernel, local.iter().product()))
        }
    }
}

/// A kernel that needs many registers may take smaller teams than its device does.
fn explain_launch(error: Error, kernel: &opencl3::kernel::Kernel, threads: usize) -> Error {
    // With no device named, it is the context's only one.
    match kernel.get_work_group_size(null_mut()) {
        Ok(most) if most < threads => error.with_note(format_args!(
            "the driver promises this kernel only {most} threads in a team: add `thread_limit({most})`"
        )),
        _ => error,
    }
}

fn set_argument(
    kernel: &opencl3::kernel::Kernel,
    index: u32,
    argument: &Argument<'_>,
) -> Result<()> {
    let memory: cl_mem;
    let (size, value) = match argument {
        Argument::Buffer(buffer) => {
            memory = handle(buffer.memory);
            (size_of::<cl_mem>(), (&raw const memory).cast())
        }
        Argument::Scalar(bytes) => (bytes.len(), bytes.as_ptr().cast()),
    };
    call!(clSetKernelArg(kernel.get(), index, size, value))
}

/// The threads along each axis, in all and in one group.
fn work_sizes(geometry: Geometry) -> Result<([usize; 3], [usize; 3])> {
    let local = geometry.group_size.map(|size| size as usize);
    let mut global = local;
    for (threads, groups) in global.iter_mut().zip(geometry.groups) {
        let too_many = || Error::new("there are more threads than a size_t can count");
        *threads = threads.checked_mul(groups as usize).ok_or_else(too_many)?;
    }
    Ok((global, local))
}
