//! Device memory: pooled buffers, and copies to and from them.

use std::sync::{MutexGuard, PoisonError};

use super::{Device, Open};
use crate::error::{Error, Result};
use crate::log;
use crate::plugins::{Command, Memory};
use crate::pool::{Pool, size_class};
use crate::profile::Activity;
use crate::profile::recorder::Sample;

/// Memory on one device, aligned to at least 128 bytes. Dropping it returns it to the pool.
#[derive(Debug)]
pub struct Buffer {
    device: &'static Device,
    memory: Memory,
    bytes: usize,
}

impl Buffer {
    /// The size that was asked for.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.memory
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let device = self.device;
        // Commands run in order, so the next owner's come after any that still use this block.
        let evicted = device
            .pool()
            .put(device.block_size(self.bytes), self.memory);
        if !evicted.is_empty() {
            let _ = device.with_driver(|open| {
                device.free(open, evicted);
                Ok(())
            });
        }
    }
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
        Ok(Buffer {
            device: self,
            memory,
            bytes,
        })
    }

    /// Copies `data` to byte `offset` of `buffer`. `data` is free again on return.
    pub fn write(&self, buffer: &Buffer, offset: usize, data: &[u8]) -> Result<()> {
        let memory = buffer.memory;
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
        let memory = buffer.memory;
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
        let memory = buffer.memory;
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
            .is_none_or(|end| end > buffer.bytes)
        {
            let size = buffer.bytes;
            return Err(Error::new(format!(
                "{bytes} bytes at offset {offset} do not fit in a device buffer of {size} bytes"
            )));
        }
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the buffer is live and this device's, and the range is inside it and not empty.
        unsafe { self.submit(command, "") }
            .map_err(|error| error.context(format_args!("cannot transfer {bytes} bytes on {self}")))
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
            // An atomic on the last byte swaps the whole word.
            bytes.checked_next_multiple_of(4).unwrap_or(bytes)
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
            let memory = match open.context.allocate(size) {
                Err(error) if error.is_out_of_memory() => {
                    let idle = self.pool().shrink_to(0);
                    self.free(open, idle);
                    open.context.allocate(size)
                }
                outcome => outcome,
            }?;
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
