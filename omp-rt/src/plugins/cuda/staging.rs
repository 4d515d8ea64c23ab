//! Copies between pageable memory and a GPU, through a bounded set of pinned buffers.
//!
//! One thread's `memcpy` is several times slower than the bus, so several lanes take a large copy's
//! chunks. Each has a thread and two buffers: the thread works on one while the GPU works on the other.
//! The GPU never sees the user's memory, so no failure can leave it using a borrow that has ended.

use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};
use std::thread;

use cudarc::driver::sys::{CUdeviceptr, CUevent_flags};

use super::Shared;
use super::event::Event;
use super::queue::Stream;
use crate::error::Result;

const MAX_LANES: usize = 16;
/// A lane's buffers stay in its core's cache. With smaller ones, the driver's calls cost too much.
const SLOT_BYTES: usize = 1 << 20;
/// What one thread copies in the time that it takes to start another.
const THREAD_COST_BYTES: usize = 1 << 20;
const MIN_CHUNK_BYTES: usize = 256 << 10;

pub struct Staging {
    stream: Stream,
    max_lanes: usize,
    /// Made when a copy first needs them, and kept.
    lanes: Vec<Lane>,
}

impl Staging {
    pub fn new(stream: Stream) -> Result<Self> {
        let max_lanes =
            thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_LANES));
        Ok(Self {
            stream,
            max_lanes,
            lanes: vec![Lane::new(stream)?],
        })
    }

    /// Returns once `data` has been read, which may be before it has all arrived.
    ///
    /// # Safety
    /// The device has `data.len() > 0` bytes at `address`.
    pub unsafe fn upload(&mut self, address: CUdeviceptr, data: &[u8]) -> Result<()> {
        let size = chunk_size(data.len());
        let chunks = (address..).step_by(size).zip(data.chunks(size));
        // SAFETY: each chunk fits in a slot, and lies inside the caller's range.
        self.spread(data.len(), chunks, |lane, chunks| unsafe {
            lane.upload(chunks)
        })
    }

    /// # Safety
    /// As for [`Self::upload`].
    pub unsafe fn download(&mut self, address: CUdeviceptr, data: &mut [u8]) -> Result<()> {
        let (bytes, size) = (data.len(), chunk_size(data.len()));
        let chunks = (address..).step_by(size).zip(data.chunks_mut(size));
        // SAFETY: each chunk fits in a slot, and lies inside the caller's range.
        self.spread(bytes, chunks, |lane, chunks| unsafe {
            lane.download(chunks)
        })
    }

    /// The lanes that a copy is worth. It adds those that are missing.
    fn lanes_for(&mut self, bytes: usize) -> &mut [Lane] {
        // Each lane shortens the copy and lengthens the start. The sum is least at the square root.
        let wanted = (bytes / THREAD_COST_BYTES).isqrt().clamp(1, self.max_lanes);
        while self.lanes.len() < wanted {
            // Pinned memory can run short, and fewer lanes are only slower.
            let Ok(lane) = Lane::new(self.stream) else {
                break;
            };
            self.lanes.push(lane);
        }
        let count = wanted.min(self.lanes.len());
        &mut self.lanes[..count]
    }

    /// Has each lane take the next chunk whenever it is free.
    fn spread<C>(
        &mut self,
        bytes: usize,
        chunks: impl Iterator<Item = C> + Send,
        copy: impl Fn(&mut Lane, &mut dyn Iterator<Item = C>) -> Result<()> + Sync,
    ) -> Result<()> {
        let (chunks, primary) = (Mutex::new(chunks), self.stream.primary);
        let next = || chunks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = |lane: &mut Lane| copy(lane, &mut std::iter::from_fn(next));
        let (own, others) = self
            .lanes_for(bytes)
            .split_first_mut()
            .expect("there is always a lane");
        if others.is_empty() {
            return work(own);
        }
        thread::scope(|scope| {
            // If a thread cannot start, the others take more.
            let spawn = |lane| {
                let help = move || primary.bind().and_then(|()| work(lane));
                thread::Builder::new().spawn_scoped(scope, help).ok()
            };
            let helpers: Vec<_> = others.iter_mut().filter_map(spawn).collect();
            let outcome = work(own);
            let join = |helper: thread::ScopedJoinHandle<'_, _>| {
                helper.join().expect("a copy does not panic")
            };
            helpers.into_iter().map(join).fold(outcome, Result::and)
        })
    }
}

struct Lane {
    stream: Stream,
    /// The first is the one to use next.
    slots: [Slot; 2],
}

impl Lane {
    fn new(stream: Stream) -> Result<Self> {
        Ok(Self {
            stream,
            slots: [Slot::new()?, Slot::new()?],
        })
    }

    /// # Safety
    /// Each chunk fits in a slot, and the device has as many bytes at its address.
    unsafe fn upload(
        &mut self,
        chunks: &mut dyn Iterator<Item = (CUdeviceptr, &[u8])>,
    ) -> Result<()> {
        for (address, chunk) in chunks {
            let slot = &self.slots[0];
            slot.idle.wait()?;
            // SAFETY: the slot is idle and holds a chunk, and the caller vouches for the address.
            unsafe {
                slot.bytes
                    .0
                    .copy_from_nonoverlapping(chunk.as_ptr(), chunk.len());
                call!(cuMemcpyHtoDAsync_v2(
                    address,
                    slot.bytes.0.cast(),
                    chunk.len(),
                    self.stream.raw()
                ))?;
            }
            slot.idle.record(self.stream)?;
            self.slots.swap(0, 1);
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::upload`].
    unsafe fn download(
        &mut self,
        chunks: &mut dyn Iterator<Item = (CUdeviceptr, &mut [u8])>,
    ) -> Result<()> {
        let mut arriving = None;
        for (address, chunk) in chunks {
            let [slot, previous] = &self.slots;
            // SAFETY: the slot holds a chunk, the stream orders this after any upload from it, and
            // the caller vouches for the address.
            unsafe {
                call!(cuMemcpyDtoHAsync_v2(
                    slot.bytes.0.cast(),
                    address,
                    chunk.len(),
                    self.stream.raw()
                ))
            }?;
            slot.idle.record(self.stream)?;
            if let Some(earlier) = arriving.replace(chunk) {
                previous.empty_into(earlier)?;
            }
            self.slots.swap(0, 1);
        }
        arriving.map_or(Ok(()), |last| self.slots[1].empty_into(last))
    }
}

/// Several chunks even for a modest copy, so that the host and the bus overlap.
fn chunk_size(bytes: usize) -> usize {
    (bytes / 8)
        .next_multiple_of(4096)
        .clamp(MIN_CHUNK_BYTES, SLOT_BYTES)
}

/// `SLOT_BYTES` of pinned memory.
struct Slot {
    bytes: Shared<u8>,
    /// Follows the last copy that uses the memory.
    idle: Event,
}

impl Slot {
    fn new() -> Result<Self> {
        let idle = Event::new(CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        let mut bytes = null_mut();
        // SAFETY: `bytes` is writable.
        unsafe { call!(cuMemHostAlloc(&raw mut bytes, SLOT_BYTES, 0)) }?;
        Ok(Self {
            bytes: Shared(bytes.cast()),
            idle,
        })
    }

    /// Waits for the download of `chunk`, and hands it over.
    fn empty_into(&self, chunk: &mut [u8]) -> Result<()> {
        assert!(chunk.len() <= SLOT_BYTES);
        self.idle.wait()?;
        // SAFETY: the download has filled this many bytes of the slot, and has finished.
        unsafe {
            self.bytes
                .0
                .copy_to_nonoverlapping(chunk.as_mut_ptr(), chunk.len())
        };
        Ok(())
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
