//! Device, host and shared memory.

use std::ffi::c_void;
use std::ptr::{self, NonNull, null, null_mut};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use level_zero_sys::*;

use super::Gpu;
use super::driver::{api, released};
use crate::base::error::{Error, Result};
use crate::hal::quirks::SEAM_STEP;
use crate::hal::{Memory, Unified};

const ALIGNMENT: usize = 128;

/// Frees its memory when it is dropped, so a command that uses the memory must hold it.
pub struct Allocation {
    /// `None` once it has been handed on.
    address: Option<NonNull<u8>>,
    gpu: Arc<Gpu>,
}

// SAFETY: the memory belongs to no thread, and this type never follows the address.
unsafe impl Send for Allocation {}
// SAFETY: the same.
unsafe impl Sync for Allocation {}

/// What an allocating call takes besides the size and the device.
struct Request<'a> {
    context: ze_context_handle_t,
    on_device: &'a ze_device_mem_alloc_desc_t,
    on_host: &'a ze_host_mem_alloc_desc_t,
    address: &'a mut *mut c_void,
}

impl Allocation {
    pub fn on_device(gpu: &Arc<Gpu>, bytes: usize) -> Result<Self> {
        let (device, bytes) = (gpu.hardware.device, with_aligned_seams(bytes));
        // SAFETY: the request is valid for the call.
        let allocation = Self::new(gpu, bytes, |it| unsafe {
            call!(zeMemAllocDevice(
                it.context,
                it.on_device,
                bytes,
                ALIGNMENT,
                device,
                it.address
            ))
        })?;
        // A driver may otherwise look for the room only when a command uses the memory.
        let (context, address) = (gpu.context.get(), allocation.address().as_ptr().cast());
        // SAFETY: the range is the new allocation's.
        unsafe { call!(zeContextMakeMemoryResident(context, device, address, bytes)) }?;
        Ok(allocation)
    }

    pub fn on_host(gpu: &Arc<Gpu>, bytes: usize) -> Result<Self> {
        let bytes = with_aligned_seams(bytes);
        // SAFETY: the request is valid for the call.
        Self::new(gpu, bytes, |it| unsafe {
            call!(zeMemAllocHost(
                it.context, it.on_host, bytes, ALIGNMENT, it.address
            ))
        })
    }

    /// Where atomics don't work on the host's memory, shared memory stands in for it.
    pub fn unified(gpu: &Arc<Gpu>, bytes: usize, kind: Unified) -> Result<Self> {
        let (hardware, bytes) = (&gpu.hardware, with_aligned_seams(bytes));
        if kind == Unified::Host && hardware.has_host_memory {
            return Self::on_host(gpu, bytes);
        }
        if !hardware.has_shared_memory {
            return Err(Error::new("its Level Zero driver has no shared memory"));
        }
        // SAFETY: the request is valid for the call.
        Self::new(gpu, bytes, |it| unsafe {
            call!(zeMemAllocShared(
                it.context,
                it.on_device,
                it.on_host,
                bytes,
                ALIGNMENT,
                hardware.device,
                it.address
            ))
        })
    }

    fn new(
        gpu: &Arc<Gpu>,
        bytes: usize,
        allocate: impl FnOnce(Request<'_>) -> Result<()>,
    ) -> Result<Self> {
        let relaxed = ze_relaxed_allocation_limits_exp_desc_t {
            flags: ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE,
            ..Default::default()
        };
        let extension = match gpu.hardware.relaxed_from {
            Some(limit) if bytes as u64 >= limit => (&raw const relaxed).cast(),
            _ => null(),
        };
        let mut address = null_mut();
        allocate(Request {
            context: gpu.context.get(),
            on_device: &ze_device_mem_alloc_desc_t {
                pNext: extension,
                ..Default::default()
            },
            on_host: &ze_host_mem_alloc_desc_t {
                pNext: extension,
                ..Default::default()
            },
            address: &mut address,
        })?;
        Ok(Self {
            address: NonNull::new(address.cast()),
            gpu: Arc::clone(gpu),
        })
    }

    /// # Safety
    /// `memory` is from `into_memory`, with this `gpu`, and has no other owner.
    pub unsafe fn from_memory(gpu: &Arc<Gpu>, memory: Memory) -> Self {
        Self {
            address: NonNull::new(pointer(memory, 0).cast()),
            gpu: Arc::clone(gpu),
        }
    }

    pub fn into_memory(mut self) -> Memory {
        let address = self.address().expose_provenance();
        self.address = None;
        Memory(address.get() as u64)
    }

    pub fn address(&self) -> NonNull<u8> {
        self.address.expect("a call that succeeds gives an address")
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(address) = self.address {
            let context = self.gpu.context.get();
            self.gpu.frees.fetch_add(1, Ordering::SeqCst);
            // SAFETY: this is the last owner, so no command uses the memory.
            let result = unsafe { (api().zeMemFree)(context, address.as_ptr().cast()) };
            released("zeMemFree", result);
        }
    }
}

fn with_aligned_seams(bytes: usize) -> usize {
    match u32::try_from(bytes) {
        Ok(_) => bytes,
        Err(_) => bytes.checked_next_multiple_of(SEAM_STEP).unwrap_or(bytes),
    }
}

pub fn pointer(memory: Memory, offset: usize) -> *mut c_void {
    ptr::with_exposed_provenance_mut(memory.0 as usize + offset)
}
