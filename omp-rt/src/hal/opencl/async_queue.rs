//! Queues for `nowait` launches, and their events.

use std::any::Any;
use std::ops::Range;
use std::ptr::null_mut;
use std::time::Duration;

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;

use super::During;
use super::held::Held;
use super::queue::{create, enqueue};
use crate::base::error::Result;
use crate::hal::{AsyncQueue, Command, Event};

pub struct ClAsyncQueue(CommandQueue);

impl ClAsyncQueue {
    pub fn new(context: &Context) -> Result<Self> {
        create(context, CL_QUEUE_PROFILING_ENABLE).map(Self)
    }
}

impl AsyncQueue for ClAsyncQueue {
    fn follow(&self, event: &dyn Event) -> Result<()> {
        let ClEvent(event) = (event as &dyn Any)
            .downcast_ref()
            .expect("an async queue follows only its own device's events");
        // SAFETY: the event is live, and of this queue's context.
        unsafe { self.0.enqueue_barrier_with_wait_list(&[event.get()]) }
            .during("clEnqueueBarrierWithWaitList")
            .map(|barrier| drop(Held::new(barrier)))
    }

    unsafe fn start(&self, command: Command<'_>, _: bool) -> Result<Box<dyn Event>> {
        let mut event = null_mut();
        // SAFETY: the caller vouches for the command, and `event` outlives the call.
        unsafe { enqueue(self.0.get(), command, &raw mut event) }?;
        flushed(&self.0, opencl3::event::Event::new(event))
    }
}

/// A driver may hold commands back until a flush, and another queue would then wait for ever.
pub fn flushed(queue: &CommandQueue, event: opencl3::event::Event) -> Result<Box<dyn Event>> {
    let event = Held::new(event);
    // After a failure the caller takes the command for absent, and may reuse its memory.
    (queue.flush().during("clFlush")).inspect_err(|_| _ = event.wait())?;
    Ok(Box::new(ClEvent(event)))
}

struct ClEvent(Held<opencl3::event::Event>);

impl Event for ClEvent {
    fn has_ended(&self) -> bool {
        self.0.outcome().is_some()
    }

    fn wait(&self) -> Result<()> {
        self.0.wait().during("clWaitForEvents")
    }

    fn span(&self) -> Result<Range<Duration>> {
        const CALL: &str = "clGetEventProfilingInfo";
        let queued = self.0.profiling_command_queued().during(CALL)?;
        let since = |time: u64| Duration::from_nanos(time.saturating_sub(queued));
        let start = self.0.profiling_command_start().during(CALL)?;
        Ok(since(start)..since(self.0.profiling_command_end().during(CALL)?))
    }
}
