//! Memory that the host and a GPU both address: managed memory, and pinned host memory.

use std::ptr::{self, NonNull, null_mut};

use cudarc::driver::sys::{self, CUdevice_attribute::*, CUmemAttach_flags};

use super::discover::attribute;
use crate::base::error::{Error, Result};
use crate::hal::{Memory, Unified};

/// The kind of memory that serves for `wanted`. Without concurrent managed access, as on Windows and
/// WSL2, the host crashes if it touches managed memory while any kernel runs. Pinned memory is safe.
fn served_by(device: sys::CUdevice, wanted: Unified) -> Result<Unified> {
    let has = |ability| attribute(device, ability).map(|value| value != 0);
    if wanted == Unified::Shared && has(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)? {
        Ok(Unified::Shared)
    } else if has(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)? {
        Ok(Unified::Host)
    } else {
        Err(Error::new("it can't address the host's memory"))
    }
}

/// In the current context.
pub fn allocate(
    device: sys::CUdevice,
    bytes: usize,
    kind: Unified,
) -> Result<(Memory, NonNull<u8>)> {
    let (mut address, mut pinned) = (0, null_mut());
    let global = CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;
    let mapped = sys::CU_MEMHOSTALLOC_DEVICEMAP;
    // SAFETY: both outputs are writable.
    unsafe {
        match served_by(device, kind)? {
            Unified::Shared => call!(cuMemAllocManaged(&raw mut address, bytes, global))?,
            Unified::Host => {
                call!(cuMemHostAlloc(&raw mut pinned, bytes, mapped))?;
                address = pinned.expose_provenance() as u64;
            }
        }
    }
    let host = NonNull::new(ptr::with_exposed_provenance_mut(address as usize));
    Ok((Memory(address), host.expect("the driver gave memory")))
}

/// # Safety
/// The memory is from `allocate` with this device and kind, and nothing uses it any more.
pub unsafe fn free(
    device: sys::CUdevice,
    memory: Memory,
    address: NonNull<u8>,
    kind: Unified,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match served_by(device, kind)? {
            Unified::Shared => call!(cuMemFree_v2(memory.0)),
            Unified::Host => call!(cuMemFreeHost(address.as_ptr().cast())),
        }
    }
}
