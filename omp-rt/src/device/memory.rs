//! Device memory: pooled buffers, and copies to and from them.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, MutexGuard, PoisonError};

use super::{Device, Open};
use crate::base::error::{Error, Result};
use crate::base::log;
use crate::device::pool::{Pool, size_class};
use crate::device::profile::Activity;
use crate::device::profile::recorder::Sample;
use crate::device::replay::Mirror;
use crate::device::tasks::{self, Access};
use crate::hal::{Allocation, Command, Memory, Unified};

/// Memory on one device, aligned to at least 128 bytes. Dropping it returns it to the pool.
#[derive(Debug)]
pub struct Buffer {
    device: &'static Device,
    allocation: Allocation,
    mirror: Option<Arc<Mirror>>,
}

impl Buffer {
    fn new(device: &'static Device, memory: Memory, bytes: usize) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self {
            device,
            allocation: Allocation {
                memory,
                bytes,
                identity: NEXT.fetch_add(1, Ordering::Relaxed),
                unified: None,
            },
            mirror: Mirror::new(memory, bytes),
        }
    }

    pub(crate) fn device(&self) -> &'static Device {
        self.device
    }

    pub(crate) fn allocation(&self) -> &Allocation {
        &self.allocation
    }

    pub(crate) fn identity(&self) -> u64 {
        self.allocation.identity
    }

    pub(crate) fn is_unified(&self) -> bool {
        self.allocation.unified.is_some()
    }

    pub(crate) fn host_address(&self) -> Option<NonNull<u8>> {
        NonNull::new(ptr::with_exposed_provenance_mut(self.allocation.unified?.0))
    }

    /// The size that was asked for.
    pub fn bytes(&self) -> usize {
        self.allocation.bytes
    }

    pub(crate) fn mirror(&self) -> Option<&Arc<Mirror>> {
        self.mirror.as_ref()
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.allocation.memory
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let device = self.device;
        self.mirror().inspect(|mirror| mirror.close());
        if let Some(((_, kind), address)) = self.allocation.unified.zip(self.host_address()) {
            let _ = device.with_driver(|open| {
                // SAFETY: the buffer owns the memory, and no task holds the buffer. It is freed only
                // if the queue is empty.
                unsafe {
                    let waited = open.queue.wait();
                    waited.inspect_err(|_| open.context.abandon(self.allocation.memory))?;
                    open.context
                        .free_unified(self.allocation.memory, address, kind)
                }
            });
            return;
        }
        // Commands run in order, so the next owner's come after any that still use this block.
        let evicted = device.pool().put(
            device.block_size(self.allocation.bytes),
            self.allocation.memory,
        );
        if !evicted.is_empty() {
            let _ = device.with_driver(|open| {
                device.free(open, evicted);
                Ok(())
            });
        }
    }
}

/// An atomic on the last byte swaps the whole word.
fn whole_words(bytes: usize) -> usize {
    bytes.checked_next_multiple_of(4).unwrap_or(bytes)
}

impl Device {
    /// A buffer with unspecified contents. One of no bytes is still a valid kernel argument.
    pub fn allocate(&'static self, bytes: usize) -> Result<Buffer> {
        let size = self.block_size(bytes);
        let pooled = self.pool().take(size);
        let memory = match pooled {
            Some(memory) => memory,
            None => self.allocate_block(size).map_err(|error| {
                error.context(format_args!("cannot allocate {bytes} bytes on {self}"))
            })?,
        };
        Ok(Buffer::new(self, memory, bytes))
    }

    /// A buffer of `bytes > 0` zeros that the host can use in place.
    pub(crate) fn allocate_unified(&'static self, bytes: usize, kind: Unified) -> Result<Buffer> {
        let allocated = self.with_driver(|open| {
            // A driver may promise more, and then hang when it is touched.
            if bytes as u64 > self.description.max_allocation_bytes {
                return Err(Error::new("that is more than the device can hold"));
            }
            let sample = Sample::start(Activity::DataAlloc, "", bytes);
            let allocated = open.context.allocate_unified(whole_words(bytes), kind)?;
            sample.finish(self);
            Ok(allocated)
        });
        let (memory, address) = allocated.map_err(|error| {
            let kind = format!("{kind:?}").to_lowercase();
            Error::new(format!(
                "cannot allocate {bytes} bytes of {kind} memory on {self}: {error}. \
                 Use a `map` clause or `omp_target_alloc` instead"
            ))
        })?;
        // SAFETY: the memory is new, and has that many bytes.
        unsafe { address.write_bytes(0, whole_words(bytes)) };
        let mut buffer = Buffer::new(self, memory, bytes);
        buffer.allocation.unified = Some((address.expose_provenance().get(), kind));
        Ok(buffer)
    }

    /// Copies `data` to byte `offset` of `buffer`. `data` is free again on return.
    pub fn write(&self, buffer: &Buffer, offset: usize, data: &[u8]) -> Result<()> {
        let memory = buffer.allocation.memory;
        self.access(
            buffer,
            offset,
            data.len(),
            Command::Write {
                memory,
                offset,
                data,
            },
        )
    }

    /// Fills `data` from byte `offset` of `buffer`, after waiting for everything submitted so far.
    pub fn read(&self, buffer: &Buffer, offset: usize, data: &mut [u8]) -> Result<()> {
        let memory = buffer.allocation.memory;
        self.access(
            buffer,
            offset,
            data.len(),
            Command::Read {
                memory,
                offset,
                data,
            },
        )
    }

    /// Clears `bytes` bytes from byte `offset` of `buffer`.
    pub fn zero(&self, buffer: &Buffer, offset: usize, bytes: usize) -> Result<()> {
        let memory = buffer.allocation.memory;
        self.access(
            buffer,
            offset,
            bytes,
            Command::Zero {
                memory,
                offset,
                bytes,
            },
        )
    }

    fn access(
        &self,
        buffer: &Buffer,
        offset: usize,
        bytes: usize,
        command: Command<'_>,
    ) -> Result<()> {
        self.check_owns(buffer)?;
        if offset
            .checked_add(bytes)
            .is_none_or(|end| end > buffer.allocation.bytes)
        {
            let size = buffer.allocation.bytes;
            return Err(Error::new(format!(
                "{bytes} bytes at offset {offset} do not fit in a device buffer of {size} bytes"
            )));
        }
        if bytes == 0 {
            return Ok(());
        }
        let writes = !matches!(command, Command::Read { .. });
        let access = Access::of(buffer, offset..offset + bytes, writes);
        let submit = || {
            buffer.mirror().inspect(|mirror| mirror.note(&command));
            // SAFETY: the buffer is live and this device's, and the range is inside it and not empty.
            unsafe { self.submit(command, "") }.map_err(|error| {
                error.context(format_args!("cannot transfer {bytes} bytes on {self}"))
            })
        };
        match writes {
            true => tasks::submit_alone(&[access], submit),
            false => tasks::wait_for(&[access]).and_then(|()| submit()),
        }
    }

    /// Reads the start of `memory` after a failure, with no wait for any task.
    ///
    /// # Safety
    /// `memory` is this device's and live, and has as many bytes as `data`.
    pub(crate) unsafe fn salvage(&self, memory: Memory, data: &mut [u8]) -> Result<()> {
        if data.is_empty() {
            return Ok(());
        }
        let offset = 0;
        // SAFETY: the caller's promise.
        unsafe {
            self.submit(
                Command::Read {
                    memory,
                    offset,
                    data,
                },
                "",
            )
        }
    }

    pub(super) fn check_owns(&self, buffer: &Buffer) -> Result<()> {
        if std::ptr::eq(buffer.device, self) {
            return Ok(());
        }
        Err(Error::new(format!(
            "a buffer of {} was used on {self}",
            buffer.device
        )))
    }

    /// Rounding up must not push a request past the device's limit.
    fn block_size(&self, bytes: usize) -> usize {
        let size = size_class(bytes);
        if size as u64 > self.description.max_allocation_bytes {
            whole_words(bytes)
        } else {
            size
        }
    }

    fn allocate_block(&self, size: usize) -> Result<Memory> {
        log::debug(|| format!("allocating {size} bytes on {self}"));
        let allocated = self.with_driver(|open| {
            let sample = Sample::start(Activity::DataAlloc, "", size);
            let surplus = self.pool().make_room(size);
            self.free(open, surplus);
            let memory = self.with_all_memory(open, || open.context.allocate(size))?;
            self.pool().add_used(size);
            sample.finish(self);
            Ok(memory)
        });
        // Some drivers exceed the limit that they report, so it only explains a failure.
        allocated.map_err(|error| match self.description.max_allocation_bytes {
            limit if size as u64 > limit => error.context(format_args!(
                "the driver promises at most {limit} bytes in one buffer"
            )),
            _ => error,
        })
    }

    /// If `attempt` lacks memory, gives the driver the pool's idle blocks and tries once more.
    pub(super) fn with_all_memory<T>(
        &self,
        open: &Open,
        attempt: impl Fn() -> Result<T>,
    ) -> Result<T> {
        match attempt() {
            Err(error) if error.is_out_of_memory() => {
                let idle = self.pool().shrink_to(0);
                self.free(open, idle);
                attempt()
            }
            outcome => outcome,
        }
    }

    fn free(&self, open: &Open, blocks: Vec<Memory>) {
        for memory in blocks {
            // SAFETY: the pool has given the block up, and no buffer owns it.
            if let Err(error) = unsafe { open.context.free(memory) } {
                log::debug(|| format!("cannot free memory on {self}: {error}"));
            }
        }
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
