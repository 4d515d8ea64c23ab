//! Copies between pageable memory and a GPU, through a bounded set of pinned buffers.
//!
//! One thread's `memcpy` is several times slower than the bus, so several workers take a large copy's
//! chunks. Each has a thread and two buffers: the thread works on one while the GPU works on the other.
//! The GPU never sees the user's memory, so no failure can leave it using a borrow that has ended.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Memory;
use crate::base::error::Result;

const MAX_WORKERS: usize = 16;
/// A worker's buffers stay in its core's cache. With smaller ones, the driver's calls cost too much.
const SLOT_BYTES: usize = 1 << 20;
/// What one thread copies in the time that it takes to start another.
const THREAD_COST_BYTES: usize = 1 << 20;
const MIN_CHUNK_BYTES: usize = 256 << 10;

/// A queue that runs copies in order.
pub trait Bus: Sync {
    type Slot: Slot;

    /// Lets the calling thread use the slots.
    fn join(&self) -> Result<()>;

    fn slot(&self, length: usize) -> Result<Self::Slot>;
}

/// Pinned memory.
///
/// # Safety
/// `bytes` points to as many as the slot was made with, which only its own copies use, and none of
/// those after `wait` has succeeded.
pub unsafe trait Slot: Send {
    fn bytes(&self) -> *mut u8;

    fn wait(&mut self) -> Result<()>;

    /// Starts a copy to the device.
    ///
    /// # Safety
    /// The slot has `length` bytes, and `memory` has as many at `offset`.
    unsafe fn send(&mut self, memory: Memory, offset: usize, length: usize) -> Result<()>;

    /// Starts a copy from the device.
    ///
    /// # Safety
    /// As for [`Self::send`].
    unsafe fn fetch(&mut self, memory: Memory, offset: usize, length: usize) -> Result<()>;
}

pub struct Staging<B: Bus> {
    bus: B,
    max_workers: usize,
    /// Made when a copy first needs them, and kept.
    workers: Vec<Worker<B::Slot>>,
}

impl<B: Bus> Staging<B> {
    pub fn new(bus: B) -> Result<Self> {
        Ok(Self {
            workers: vec![Worker::new(&bus)?],
            bus,
            max_workers: most_workers(),
        })
    }

    /// Returns once `data` has been read, which may be before it has all arrived.
    ///
    /// # Safety
    /// `memory` has `data.len() > 0` bytes at `offset`.
    pub unsafe fn upload(&mut self, memory: Memory, offset: usize, data: &[u8]) -> Result<()> {
        let size = chunk_size(data.len());
        let chunks = (offset..).step_by(size).zip(data.chunks(size));
        // SAFETY: each chunk fits in a slot, and lies inside the caller's range.
        self.spread(data.len(), chunks, |worker, chunks| unsafe {
            worker.upload(memory, chunks)
        })
    }

    /// # Safety
    /// As for [`Self::upload`].
    pub unsafe fn download(
        &mut self,
        memory: Memory,
        offset: usize,
        data: &mut [u8],
    ) -> Result<()> {
        let (bytes, size) = (data.len(), chunk_size(data.len()));
        let chunks = (offset..).step_by(size).zip(data.chunks_mut(size));
        // SAFETY: each chunk fits in a slot, and lies inside the caller's range.
        self.spread(bytes, chunks, |worker, chunks| unsafe {
            worker.download(memory, chunks)
        })
    }

    /// How many workers a copy is worth. It adds those that are missing.
    fn workers_for(&mut self, bytes: usize) -> usize {
        // Each worker shortens the copy and lengthens the start. The sum is least at the square root.
        let wanted = (bytes / THREAD_COST_BYTES)
            .isqrt()
            .clamp(1, self.max_workers);
        while self.workers.len() < wanted {
            // Pinned memory can run short, and fewer workers are only slower.
            let Ok(worker) = Worker::new(&self.bus) else {
                break;
            };
            self.workers.push(worker);
        }
        wanted.min(self.workers.len())
    }

    /// Has each worker take the next chunk whenever it is free.
    fn spread<C>(
        &mut self,
        bytes: usize,
        chunks: impl Iterator<Item = C> + Send,
        copy: impl Fn(&mut Worker<B::Slot>, &mut dyn Iterator<Item = C>) -> Result<()> + Sync,
    ) -> Result<()> {
        let (chunks, count) = (Mutex::new(chunks), self.workers_for(bytes));
        let bus = &self.bus;
        let next = || chunks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = |worker: &mut Worker<B::Slot>| copy(worker, &mut std::iter::from_fn(next));
        let (own, others) = self.workers[..count]
            .split_first_mut()
            .expect("there is always a worker");
        if others.is_empty() {
            return work(own);
        }
        let Some(pool) = helpers() else {
            return work(own);
        };
        let help = |worker: &mut Worker<B::Slot>| bus.join().and_then(|()| work(worker));
        let help = || pool.install(|| others.par_iter_mut().with_max_len(1).try_for_each(help));
        thread::scope(|scope| {
            // A new thread waits for the pool. One of rayon's would run other regions meanwhile,
            // whose copies need these workers. If it cannot start, this one takes every chunk.
            let foreman = thread::Builder::new().spawn_scoped(scope, help);
            let outcome = work(own);
            let helped = foreman.map_or(Ok(Ok(())), thread::ScopedJoinHandle::join);
            outcome.and(helped.expect("a copy does not panic"))
        })
    }
}

fn most_workers() -> usize {
    thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_WORKERS))
}

/// Starting their threads for each copy would take a tenth of a large one's time.
fn helpers() -> Option<&'static ThreadPool> {
    static POOL: OnceLock<Option<ThreadPool>> = OnceLock::new();
    let build = || {
        let named = ThreadPoolBuilder::new().thread_name(|_| "omp-copy".into());
        named.num_threads(most_workers() - 1).build().ok()
    };
    POOL.get_or_init(build).as_ref()
}

struct Worker<S> {
    /// The first is the one to use next.
    slots: [S; 2],
}

impl<S: Slot> Worker<S> {
    fn new(bus: &impl Bus<Slot = S>) -> Result<Self> {
        Ok(Self {
            slots: [bus.slot(SLOT_BYTES)?, bus.slot(SLOT_BYTES)?],
        })
    }

    /// # Safety
    /// Each chunk fits in a slot, and `memory` has as many bytes at its offset.
    unsafe fn upload(
        &mut self,
        memory: Memory,
        chunks: &mut dyn Iterator<Item = (usize, &[u8])>,
    ) -> Result<()> {
        for (offset, chunk) in chunks {
            let slot = &mut self.slots[0];
            slot.wait()?;
            // SAFETY: the slot is idle and holds a chunk, and the caller vouches for the offset.
            unsafe {
                (slot.bytes()).copy_from_nonoverlapping(chunk.as_ptr(), chunk.len());
                slot.send(memory, offset, chunk.len())?;
            }
            self.slots.swap(0, 1);
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::upload`].
    unsafe fn download(
        &mut self,
        memory: Memory,
        chunks: &mut dyn Iterator<Item = (usize, &mut [u8])>,
    ) -> Result<()> {
        let empty = |slot: &mut S, chunk: &mut [u8]| {
            slot.wait()?;
            // SAFETY: the download has filled this many bytes of the slot, and has finished.
            unsafe { (slot.bytes()).copy_to_nonoverlapping(chunk.as_mut_ptr(), chunk.len()) };
            Ok(())
        };
        let mut arriving = None;
        for (offset, chunk) in chunks {
            let [slot, previous] = &mut self.slots;
            // SAFETY: the slot holds a chunk, the bus orders this after any upload from it, and the
            // caller vouches for the offset.
            unsafe { slot.fetch(memory, offset, chunk.len()) }?;
            if let Some(earlier) = arriving.replace(chunk) {
                empty(previous, earlier)?;
            }
            self.slots.swap(0, 1);
        }
        arriving.map_or(Ok(()), |last| empty(&mut self.slots[1], last))
    }
}

/// Several chunks even for a modest copy, so that the host and the bus overlap.
fn chunk_size(bytes: usize) -> usize {
    (bytes / 8)
        .next_multiple_of(4096)
        .clamp(MIN_CHUNK_BYTES, SLOT_BYTES)
}
