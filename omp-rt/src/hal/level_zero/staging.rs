//! Copies between the program's memory and a device's.
//!
//! A device need not be able to reach ordinary memory, so copies go in chunks through the driver's
//! host memory. The host fills or empties one slot while the device copies another.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::Gpu;
use super::event::Signal;
use super::memory::{Allocation, pointer};
use super::stream::{Engine, Stream};
use crate::base::error::Result;
use crate::hal::Memory;
use crate::hal::quirks::SEAM_STEP;

const SLOTS: usize = 4;
const SLOT_BYTES: usize = SEAM_STEP;
/// A smaller copy stays on the compute engine, and saves a handover between engines.
const COPY_ENGINE_FROM: usize = 64 << 10;

pub struct Staging {
    /// The copy that last used each slot, until it is known to have ended.
    copies: [Option<Arc<Signal>>; SLOTS],
    next: usize,
    /// One allocation each, since the host and a device may not both be in one at once.
    memory: Vec<Allocation>,
}

/// One copy, in all its chunks.
pub struct Transfer<'a> {
    pub staging: &'a mut Staging,
    pub stream: &'a Stream,
    /// If it is timed: the device's time for the chunks that have ended.
    pub time: Option<Duration>,
}

impl Staging {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let slots = (0..SLOTS).map(|_| Allocation::on_host(gpu, SLOT_BYTES));
        Ok(Self {
            copies: Default::default(),
            next: 0,
            memory: slots.collect::<Result<_>>()?,
        })
    }

    fn address(&self, slot: usize) -> *mut u8 {
        self.memory[slot].address().as_ptr()
    }
}

/// Cuts a copy of `bytes` bytes at `offset` wherever its allocation may have a seam. The ranges count
/// from the start of the copy, and each fits in a slot.
fn chunks(offset: usize, bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let lead = offset % SEAM_STEP;
    let steps = (0..lead + bytes).step_by(SEAM_STEP);
    steps.map(move |step| step.saturating_sub(lead)..bytes.min(step + SEAM_STEP - lead))
}

impl Transfer<'_> {
    /// Returns once `data` is in the slots, or if it is timed, once it is on the device.
    ///
    /// # Safety
    /// The range is inside `memory`, which lives until the stream has passed the copy.
    pub unsafe fn write(&mut self, memory: Memory, offset: usize, data: &[u8]) -> Result<()> {
        self.begin()?;
        for range in chunks(offset, data.len()) {
            let (to, chunk) = (pointer(memory, offset + range.start), &data[range]);
            let slot = self.staging.next;
            self.finish(slot)?;
            let (staged, bytes) = (self.staging.address(slot), chunk.len());
            // SAFETY: the slot is idle and has room. The caller vouches for the device's range.
            unsafe {
                staged.copy_from_nonoverlapping(chunk.as_ptr(), bytes);
                self.start(to, staged.cast(), bytes)?;
            }
        }
        if self.time.is_some() {
            (0..SLOTS).try_for_each(|slot| self.finish(slot))?;
        }
        Ok(())
    }

    /// Only chunks that have arrived whole reach `data`.
    ///
    /// # Safety
    /// As for [`Self::write`].
    pub unsafe fn read(&mut self, memory: Memory, offset: usize, data: &mut [u8]) -> Result<()> {
        self.begin()?;
        let (mut unstarted, first) = (chunks(offset, data.len()), self.staging.next);
        for (nth, range) in chunks(offset, data.len()).enumerate() {
            // Every slot at first, and then the one that has just been emptied.
            for next in unstarted.by_ref().take(if nth == 0 { SLOTS } else { 1 }) {
                let staged = self.staging.address(self.staging.next).cast();
                // SAFETY: the slot has room, and the stream puts this after its earlier copies.
                unsafe { self.start(staged, pointer(memory, offset + next.start), next.len()) }?;
            }
            let slot = (first + nth) % SLOTS;
            self.finish(slot)?;
            let (staged, chunk) = (self.staging.address(slot), &mut data[range]);
            // SAFETY: the device has filled that much of the slot, and has finished with it.
            unsafe { staged.copy_to_nonoverlapping(chunk.as_mut_ptr(), chunk.len()) };
        }
        Ok(())
    }

    /// Keeps earlier copies out of this one's time.
    fn begin(&mut self) -> Result<()> {
        if self.time.is_some() {
            self.stream.wait()?;
            self.staging.copies = Default::default();
        }
        Ok(())
    }

    /// # Safety
    /// One side is the next slot, and the device can reach `bytes` bytes on both.
    unsafe fn start(&mut self, to: *mut c_void, from: *const c_void, bytes: usize) -> Result<()> {
        let engine = match bytes >= COPY_ENGINE_FROM {
            true => Engine::Copy,
            false => Engine::Compute,
        };
        let (stream, staging) = (self.stream, &mut *self.staging);
        // SAFETY: the caller's promise.
        let appended = stream.append(engine, self.time.is_some(), None, |at| unsafe {
            call!(zeCommandListAppendMemoryCopy(
                at.list, to, from, bytes, at.signal, at.count, at.waits
            ))
        });
        staging.copies[staging.next] = Some(appended?);
        staging.next = (staging.next + 1) % SLOTS;
        Ok(())
    }

    fn finish(&mut self, slot: usize) -> Result<()> {
        if let Some(copy) = &self.staging.copies[slot] {
            self.stream.wait_for(copy)?;
            if let Some(time) = &mut self.time {
                *time += copy.duration()?;
            }
            self.staging.copies[slot] = None;
        }
        Ok(())
    }
}
