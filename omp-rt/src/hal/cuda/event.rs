//! Points in a CUDA stream.

use std::ptr::null_mut;
use std::time::Duration;

use cudarc::driver::sys::{self, CUevent_flags, CUresult};

use super::Shared;
use super::entry::check;
use super::queue::Stream;
use crate::base::error::Result;

pub struct Event(Shared<sys::CUevent_st>);

impl Event {
    /// An event in the current context.
    pub fn new(flags: CUevent_flags) -> Result<Self> {
        let mut event = null_mut();
        // SAFETY: `event` is writable.
        unsafe { call!(cuEventCreate(&raw mut event, flags as u32)) }?;
        Ok(Self(Shared(event)))
    }

    pub fn record(&self, stream: Stream) -> Result<()> {
        // SAFETY: the event and the stream are live.
        unsafe { call!(cuEventRecord(self.0.0, stream.raw())) }
    }

    /// Returns at once if the event was never recorded.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(cuEventSynchronize(self.0.0)) }
    }

    /// Also after a failure.
    pub fn has_ended(&self) -> bool {
        // SAFETY: the event is live.
        let status = unsafe { status!(cuEventQuery(self.0.0)) };
        status != Ok(CUresult::CUDA_ERROR_NOT_READY as u32)
    }

    /// Makes the stream's later commands wait for the event.
    pub fn hold_up(&self, stream: Stream) -> Result<()> {
        // SAFETY: the event and the stream are live.
        unsafe { call!(cuStreamWaitEvent(stream.raw(), self.0.0, 0)) }
    }

    pub fn since(&self, start: &Self) -> Result<Duration> {
        const NAME: &str = crate::hal::quirks::CUDA_ELAPSED_TIME;
        let mut milliseconds = 0.0;
        // SAFETY: the two names have one signature, both events are live, and the output is writable.
        let status = unsafe {
            status!(cuEventElapsedTime_v2 as NAME => (&raw mut milliseconds, start.0.0, self.0.0))
        };
        check(NAME, status)?;
        Ok(Duration::from_secs_f64(
            f64::from(milliseconds.max(0.0)) / 1e3,
        ))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the event's only owner.
        let _ = unsafe { call!(cuEventDestroy_v2(self.0.0)) };
    }
}
