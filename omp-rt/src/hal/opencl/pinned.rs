//! The pinned buffers that large copies go through, for a driver that is slow with other memory.

use std::ptr::{self, NonNull, null_mut};
use std::sync::Arc;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::memory::{Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, ClMem};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_event};

use super::held::Held;
use super::{During, handle};
use crate::base::error::{Error, Result};
use crate::hal::Memory;
use crate::hal::staging::{self, Bus};

pub struct Link {
    pub context: Arc<Context>,
    pub queue: Arc<CommandQueue>,
}

pub struct Slot {
    queue: Arc<CommandQueue>,
    buffer: Held<Buffer<u8>>,
    /// Where the buffer is mapped.
    bytes: NonNull<u8>,
    /// The last copy that uses the memory.
    copy: Option<Held<Event>>,
}

// SAFETY: the mapping belongs to the slot, and any thread may use it.
unsafe impl Send for Slot {}

impl Bus for Link {
    type Slot = Slot;

    fn join(&self) -> Result<()> {
        Ok(())
    }

    fn slot(&self, length: usize) -> Result<Slot> {
        let (mut bytes, access) = (null_mut(), CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: no host memory is lent, and the whole of the new buffer is mapped.
        let buffer = unsafe {
            let buffer = Buffer::create(&self.context, CL_MEM_ALLOC_HOST_PTR, length, null_mut())
                .during("clCreateBuffer")
                .map(Held::new)?;
            (self.queue)
                .enqueue_map_buffer(&*buffer, CL_BLOCKING, access, 0, length, &mut bytes, &[])
                .during("clEnqueueMapBuffer")
                .map(Held::new)?;
            buffer
        };
        let unmapped = || Error::new("clEnqueueMapBuffer gave no address");
        Ok(Slot {
            queue: Arc::clone(&self.queue),
            buffer,
            bytes: NonNull::new(bytes.cast()).ok_or_else(unmapped)?,
            copy: None,
        })
    }
}

impl Slot {
    fn started(&mut self, copy: Result<cl_event>) -> Result<()> {
        self.copy = Some(Held::new(Event::new(copy?)));
        self.queue.flush().during("clFlush")
    }
}

// SAFETY: the slot keeps the bytes that it was made with mapped. The queue runs in order, so the
// last copy ends last.
unsafe impl staging::Slot for Slot {
    fn bytes(&self) -> *mut u8 {
        self.bytes.as_ptr()
    }

    fn wait(&mut self) -> Result<()> {
        let waited = self.copy.as_ref().map_or(Ok(()), |copy| copy.wait());
        // The wait itself may fail, and leave the copy running.
        self.copy
            .take_if(|copy| waited.is_ok() || copy.outcome().is_some());
        waited.during("clWaitForEvents")
    }

    unsafe fn send(&mut self, memory: Memory, offset: usize, length: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        let copy = unsafe {
            cl3::command_queue::enqueue_write_buffer(
                self.queue.get(),
                handle(memory),
                CL_NON_BLOCKING,
                offset,
                length,
                self.bytes().cast(),
                0,
                ptr::null(),
            )
        };
        self.started(copy.during("clEnqueueWriteBuffer"))
    }

    unsafe fn fetch(&mut self, memory: Memory, offset: usize, length: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        let copy = unsafe {
            cl3::command_queue::enqueue_read_buffer(
                self.queue.get(),
                handle(memory),
                CL_NON_BLOCKING,
                offset,
                length,
                self.bytes().cast(),
                0,
                ptr::null(),
            )
        };
        self.started(copy.during("clEnqueueReadBuffer"))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // SAFETY: this is the buffer's one mapping, and the queue ends any copy first.
        let _ = unsafe {
            (self.queue).enqueue_unmap_mem_object(
                self.buffer.get(),
                self.bytes.as_ptr().cast(),
                &[],
            )
        }
        .map(Held::new);
    }
}
