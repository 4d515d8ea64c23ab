//! The pinned buffers that CUDA's copies go through.

use std::ptr::null_mut;

use cudarc::driver::sys::CUevent_flags;

use super::Shared;
use super::event::Event;
use super::queue::Stream;
use crate::base::error::Result;
use crate::hal::Memory;
use crate::hal::staging::{self, Bus};

pub struct Slot {
    stream: Stream,
    bytes: Shared<u8>,
    /// Follows the last copy that uses the memory.
    idle: Event,
}

impl Bus for Stream {
    type Slot = Slot;

    fn join(&self) -> Result<()> {
        self.primary.bind()
    }

    fn slot(&self, length: usize) -> Result<Slot> {
        let idle = Event::new(CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        let mut bytes = null_mut();
        // SAFETY: `bytes` is writable.
        unsafe { call!(cuMemHostAlloc(&raw mut bytes, length, 0)) }?;
        Ok(Slot {
            stream: *self,
            bytes: Shared(bytes.cast()),
            idle,
        })
    }
}

impl Slot {
    /// If the event can't follow the copy, the copy must end before the slot passes for idle.
    fn started(&self) -> Result<()> {
        (self.idle.record(self.stream)).inspect_err(|_| _ = self.stream.primary.synchronize())
    }
}

// SAFETY: the slot owns the bytes that it was made with, and its event follows every copy.
unsafe impl staging::Slot for Slot {
    fn bytes(&self) -> *mut u8 {
        self.bytes.0
    }

    fn wait(&mut self) -> Result<()> {
        self.idle.wait()
    }

    unsafe fn send(&mut self, memory: Memory, offset: usize, length: usize) -> Result<()> {
        let (to, from) = (memory.0 + offset as u64, self.bytes.0.cast());
        // SAFETY: the caller vouches for both ranges.
        unsafe { call!(cuMemcpyHtoDAsync_v2(to, from, length, self.stream.raw())) }?;
        self.started()
    }

    unsafe fn fetch(&mut self, memory: Memory, offset: usize, length: usize) -> Result<()> {
        let (to, from) = (self.bytes.0.cast(), memory.0 + offset as u64);
        // SAFETY: the caller vouches for both ranges.
        unsafe { call!(cuMemcpyDtoHAsync_v2(to, from, length, self.stream.raw())) }?;
        self.started()
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if self.idle.wait().is_ok() {
            // SAFETY: the slot owns the memory, and no copy still uses it.
            let _ = unsafe { call!(cuMemFreeHost(self.bytes.0.cast())) };
        }
    }
}
