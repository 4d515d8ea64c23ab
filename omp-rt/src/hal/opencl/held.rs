//! Objects whose release may fail, as it can once a device is lost. `opencl3` would panic then.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

use opencl3::event::{CL_COMPLETE, Event};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, ClMem};
use opencl3::program::Program;

use super::During;
use crate::base::error::Result;

pub trait Object {
    /// # Safety
    /// The object is neither used nor dropped afterwards.
    unsafe fn release(&self);
}

macro_rules! objects {
    ($($object:ty: $release:path;)*) => {$(
        impl Object for $object {
            unsafe fn release(&self) {
                // SAFETY: the caller gives up the object's reference.
                let _ = unsafe { $release(self.get()) };
            }
        }
    )*};
}

objects! {
    Event: cl3::event::release_event;
    Kernel: cl3::kernel::release_kernel;
    Program: cl3::program::release_program;
    Buffer<u8>: cl3::memory::release_mem_object;
}

/// The object's own `drop` never runs, so a program's list of kernel names is leaked.
pub struct Held<T: Object>(ManuallyDrop<T>);

impl<T: Object> Held<T> {
    pub fn new(object: T) -> Self {
        Self(ManuallyDrop::new(object))
    }
}

impl<T: Object> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Object> DerefMut for Held<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: Object> Drop for Held<T> {
    fn drop(&mut self) {
        // SAFETY: this is the object's last use, and its own `drop` never runs.
        unsafe { self.0.release() };
    }
}

impl Held<Event> {
    /// How the command has ended, if it has. One that the driver stopped has a negative status.
    pub fn outcome(&self) -> Option<Result<()>> {
        match self.command_execution_status().during("clGetEventInfo") {
            Ok(status) if status.0 > CL_COMPLETE => None,
            Ok(status) if status.0 == CL_COMPLETE => Some(Ok(())),
            Ok(status) => Some(Err(super::failure("a command in the queue", status.0))),
            Err(error) => Some(Err(error)),
        }
    }
}
