//! The device's queue and its async queues, each on a stream.

use std::any::Any;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use level_zero_sys::ZE_RESULT_NOT_READY;

use super::Gpu;
use super::event::Signal;
use super::memory::pointer;
use super::program::ZeKernel;
use super::replay::Recordings;
use super::staging::{Staging, Transfer};
use super::stream::{Engine, Stream};
use crate::base::error::{Error, Result};
use crate::base::log;
use crate::hal::{AsyncQueue, Command, Event, Launch, Native, Natives, Queue, downcast};

pub struct ZeQueue {
    stream: Arc<Stream>,
    staging: Mutex<Staging>,
}

impl ZeQueue {
    pub fn new(gpu: &Arc<Gpu>, stream: &Arc<Stream>) -> Result<Self> {
        Ok(Self {
            stream: Arc::clone(stream),
            staging: Mutex::new(Staging::new(gpu)?),
        })
    }

    /// Starts `command`. If it is timed, also waits for it and gives its time.
    ///
    /// # Safety
    /// As for [`Queue::submit`].
    unsafe fn run(&self, command: Command<'_>, is_timed: bool) -> Result<Duration> {
        // SAFETY: the caller vouches for the command.
        unsafe {
            match command {
                Command::Write {
                    memory,
                    offset,
                    data,
                } => self.transfer(is_timed, |transfer| transfer.write(memory, offset, data)),
                Command::Read {
                    memory,
                    offset,
                    data,
                } => self.transfer(is_timed, |transfer| transfer.read(memory, offset, data)),
                command => match start(&self.stream, command, is_timed)? {
                    end if is_timed => self.stream.wait_for(&end).and_then(|()| end.duration()),
                    _ => Ok(Duration::ZERO),
                },
            }
        }
    }

    fn transfer(
        &self,
        is_timed: bool,
        copy: impl FnOnce(&mut Transfer<'_>) -> Result<()>,
    ) -> Result<Duration> {
        let mut staging = self.staging.lock().unwrap_or_else(PoisonError::into_inner);
        let mut transfer = Transfer {
            staging: &mut staging,
            stream: &self.stream,
            time: is_timed.then_some(Duration::ZERO),
        };
        copy(&mut transfer).map(|()| transfer.time.unwrap_or_default())
    }
}

/// # Safety
/// As for [`Queue::submit`], and the command is a fill or a launch.
unsafe fn start(stream: &Stream, command: Command<'_>, is_timed: bool) -> Result<Arc<Signal>> {
    static ZERO: u8 = 0;
    match command {
        Command::Zero {
            memory,
            offset,
            bytes,
        } => {
            let (to, zero) = (pointer(memory, offset), (&raw const ZERO).cast());
            // SAFETY: the caller vouches for the range.
            stream.append(Engine::Compute, is_timed, None, |at| unsafe {
                call!(zeCommandListAppendMemoryFill(
                    at.list, to, zero, 1, bytes, at.signal, at.count, at.waits
                ))
            })
        }
        Command::Launch(Launch {
            kernel,
            arguments,
            geometry,
        }) => {
            let built = downcast::<ZeKernel>(kernel).for_arguments(arguments)?;
            // SAFETY: the caller vouches for the launch, and the stream keeps the kernel to its end.
            stream.append(
                Engine::Compute,
                is_timed,
                Some(built.clone()),
                |at| unsafe { built.append(at, arguments, geometry) },
            )
        }
        Command::Write { .. } | Command::Read { .. } => unreachable!("copies are staged"),
    }
}

impl Queue for ZeQueue {
    unsafe fn submit(&self, command: Command<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the command.
        unsafe { self.run(command, false) }.map(drop)
    }

    unsafe fn time(&self, command: Command<'_>) -> Result<Duration> {
        // SAFETY: the caller vouches for the command.
        unsafe { self.run(command, true) }
    }

    fn wait(&self) -> Result<()> {
        self.stream.wait()
    }

    fn mark(&self) -> Result<Box<dyn Event>> {
        Ok(Box::new(ZeEvent {
            end: self.stream.mark()?,
            stream: Arc::clone(&self.stream),
            submitted: None,
        }))
    }

    fn natives(&self) -> Result<Natives> {
        let Gpu {
            context, hardware, ..
        } = &*self.stream.gpu;
        let native = |handle: *mut c_void, name| Native::Ptr(handle.expose_provenance(), name);
        Ok(Natives {
            runtime: (6, "level_zero"),
            platform: Some(native(hardware.driver.0, "ze_driver_handle_t")),
            device: native(hardware.device.0, "ze_device_handle_t"),
            context: native(context.get().0, "ze_context_handle_t"),
            queue: native(self.stream.lend()?.0, "ze_command_list_handle_t"),
        })
    }
}

pub struct ZeAsyncQueue {
    recordings: Mutex<Recordings>,
    stream: Arc<Stream>,
}

impl ZeAsyncQueue {
    pub fn new(stream: Arc<Stream>) -> Self {
        Self {
            recordings: Mutex::new(Recordings::new()),
            stream,
        }
    }
}

impl AsyncQueue for ZeAsyncQueue {
    fn follow(&self, event: &dyn Event) -> Result<()> {
        let event: &ZeEvent = (event as &dyn Any)
            .downcast_ref()
            .expect("an async queue follows only its own device's events");
        if let Some(end) = &event.end {
            self.stream.follow(Arc::clone(end));
        }
        Ok(())
    }

    unsafe fn start(&self, command: Command<'_>, is_timed: bool) -> Result<Box<dyn Event>> {
        let submitted = is_timed.then(|| now(&self.stream.gpu)).transpose()?;
        Ok(Box::new(ZeEvent {
            // SAFETY: the caller vouches for the launch.
            end: Some(unsafe { start(&self.stream, command, is_timed) }?),
            stream: Arc::clone(&self.stream),
            submitted,
        }))
    }

    unsafe fn replay(&self, launches: &[Launch<'_>]) -> Result<Option<Box<dyn Event>>> {
        let mut recordings = (self.recordings.lock()).unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the caller vouches for the launches.
        let end = unsafe { recordings.replay(&self.stream, launches) };
        // If the cause is not the list, the launches will fail by themselves.
        let end = end.inspect_err(|error| log::debug(|| format!("no command list: {error}")));
        Ok(end.ok().flatten().map(|end| {
            Box::new(ZeEvent {
                end: Some(end),
                stream: Arc::clone(&self.stream),
                submitted: None,
            }) as _
        }))
    }
}

/// By the host's clock, and by the device's.
fn now(gpu: &Gpu) -> Result<(Instant, u64)> {
    let (device, instant) = (gpu.hardware.device, Instant::now());
    let (mut host, mut ticks) = (0, 0);
    // SAFETY: the driver listed the device, and both results are writable.
    unsafe { call!(zeDeviceGetGlobalTimestamps(device, &mut host, &mut ticks)) }?;
    Ok((instant, ticks))
}

struct ZeEvent {
    /// `None` for the end of a stream that was idle.
    end: Option<Arc<Signal>>,
    stream: Arc<Stream>,
    submitted: Option<(Instant, u64)>,
}

impl Event for ZeEvent {
    fn has_ended(&self) -> bool {
        let end = self.end.as_ref();
        end.is_none_or(|end| end.status() != ZE_RESULT_NOT_READY)
    }

    fn wait(&self) -> Result<()> {
        let end = self.end.as_ref();
        end.map_or(Ok(()), |end| self.stream.wait_for(end))
    }

    fn span(&self) -> Result<Range<Duration>> {
        let timed = self.end.as_ref().zip(self.submitted);
        let (end, (instant, submitted)) =
            timed.ok_or_else(|| Error::new("the launch was not timed"))?;
        let (clock, ticks) = (self.stream.gpu.hardware.clock, end.timestamps()?);
        let duration = clock.between(ticks.start, ticks.end);
        // Global and kernel timestamps need not share an origin, so the host's clock bounds this.
        let latest = instant.elapsed().saturating_sub(duration);
        let delay = clock.since_global(submitted, ticks.start).min(latest);
        Ok(delay..delay + duration)
    }
}
