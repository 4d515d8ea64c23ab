//! Streams for `nowait` launches, and their events.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::CUevent_flags::{self, CU_EVENT_DEFAULT, CU_EVENT_DISABLE_TIMING};

use super::graph::Graphs;
use super::queue::Stream;
use super::{Primary, event};
use crate::base::error::{Error, Result};
use crate::base::log;
use crate::hal::{AsyncQueue, Command, Event, Launch};

pub struct CudaAsyncQueue {
    pub stream: Stream,
    /// Always idle, so that an event in it tells the device's time now.
    pub clock: Stream,
    pub graphs: Arc<Graphs>,
}

impl AsyncQueue for CudaAsyncQueue {
    fn follow(&self, event: &dyn Event) -> Result<()> {
        let event: &CudaEvent = (event as &dyn Any)
            .downcast_ref()
            .expect("an async queue follows only its own device's events");
        self.stream.primary.bind()?;
        event.end.hold_up(self.stream)
    }

    unsafe fn start(&self, command: Command<'_>, is_timed: bool) -> Result<Box<dyn Event>> {
        let Command::Launch(launch) = command else {
            unreachable!("an async queue takes only launches")
        };
        self.stream.primary.bind()?;
        let stamp = |stream| recorded(stream, CU_EVENT_DEFAULT);
        let stamps = match is_timed {
            true => Some([stamp(self.clock)?, stamp(self.stream)?]),
            false => None,
        };
        // SAFETY: the caller vouches for the launch.
        unsafe { self.stream.launch(launch) }?;
        self.ending(stamps)
    }

    unsafe fn replay(&self, launches: &[Launch<'_>]) -> Result<Option<Box<dyn Event>>> {
        self.stream.primary.bind()?;
        // SAFETY: the caller vouches for the launches.
        let replayed = unsafe { self.graphs.replay(self.stream, launches) };
        // If the cause is not the graph, the launches will fail by themselves.
        let replayed = replayed.inspect_err(|error| log::debug(|| format!("no graph: {error}")));
        (replayed == Ok(true))
            .then(|| self.ending(None))
            .transpose()
    }
}

impl CudaAsyncQueue {
    /// After a failure the caller takes its launches for absent, and may reuse their memory.
    fn ending(&self, stamps: Option<[event::Event; 2]>) -> Result<Box<dyn Event>> {
        CudaEvent::ending(self.stream, stamps)
            .inspect_err(|_| _ = self.stream.primary.synchronize())
    }
}

fn recorded(stream: Stream, flags: CUevent_flags) -> Result<event::Event> {
    let event = event::Event::new(flags)?;
    event.record(stream).map(|()| event)
}

pub struct CudaEvent {
    primary: Primary,
    /// When a timed command was submitted, and when it started.
    stamps: Option<[event::Event; 2]>,
    end: event::Event,
}

impl CudaEvent {
    /// The end of what is in the stream now. The stream's context must be current.
    pub fn ending(stream: Stream, stamps: Option<[event::Event; 2]>) -> Result<Box<dyn Event>> {
        let flags = match stamps {
            Some(_) => CU_EVENT_DEFAULT,
            None => CU_EVENT_DISABLE_TIMING,
        };
        Ok(Box::new(Self {
            primary: stream.primary,
            stamps,
            end: recorded(stream, flags)?,
        }))
    }
}

impl Event for CudaEvent {
    fn has_ended(&self) -> bool {
        self.primary.bind().is_err() || self.end.has_ended()
    }

    fn wait(&self) -> Result<()> {
        self.primary.bind()?;
        self.end.wait()
    }

    fn span(&self) -> Result<Range<Duration>> {
        let untimed = || Error::new("the launch was not timed");
        let [submitted, start] = self.stamps.as_ref().ok_or_else(untimed)?;
        submitted.wait()?;
        let delay = start.since(submitted)?;
        Ok(delay..delay + self.end.since(start)?)
    }
}
