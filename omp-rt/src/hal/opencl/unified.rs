//! Memory that the host and an OpenCL device share: fine-grained SVM, inside an ordinary buffer.

use std::ptr::NonNull;

use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_SVM_FINE_GRAIN_BUFFER, Device};
use opencl3::memory::{
    CL_MEM_READ_WRITE, CL_MEM_SVM_FINE_GRAIN_BUFFER, CL_MEM_USE_HOST_PTR, create_buffer,
    release_mem_object,
};

use super::{During, handle};
use crate::base::error::{Error, Result};
use crate::hal::Memory;

pub fn allocate(context: &Context, bytes: usize) -> Result<(Memory, NonNull<u8>)> {
    let abilities = Device::new(context.default_device()).svm_mem_capability();
    if abilities & CL_DEVICE_SVM_FINE_GRAIN_BUFFER == 0 {
        return Err(Error::new(
            "its OpenCL driver has no fine-grained shared virtual memory",
        ));
    }
    let flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER;
    // SAFETY: the context is live. The buffer is given all of the new allocation, which OpenCL then
    // uses as its storage. If that fails, nothing else has seen the allocation.
    unsafe {
        let address = cl3::memory::svm_alloc(context.get(), flags, bytes, 128)
            .ok()
            .and_then(NonNull::new)
            .ok_or_else(|| Error::new("clSVMAlloc gave no memory"))?;
        let flags = CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR;
        let buffer = create_buffer(context.get(), flags, bytes, address.as_ptr())
            .during("clCreateBuffer")
            .inspect_err(|_| _ = cl3::memory::svm_free(context.get(), address.as_ptr()))?;
        Ok((Memory(buffer.expose_provenance() as u64), address.cast()))
    }
}

/// # Safety
/// Both are from one call of `allocate`, and nothing uses them any more.
pub unsafe fn free(context: &Context, memory: Memory, address: NonNull<u8>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        release_mem_object(handle(memory)).during("clReleaseMemObject")?;
        cl3::memory::svm_free(context.get(), address.as_ptr().cast()).during("clSVMFree")
    }
}
