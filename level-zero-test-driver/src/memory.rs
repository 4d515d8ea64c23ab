//! Allocations.
//!
//! A device's address is one that the host can't touch, and the bytes are elsewhere. They end at a
//! page that nobody can touch, so a kernel that runs past them crashes.

use std::ptr::{self, null_mut};

use level_zero_sys::*;

use crate::cards::{CARD, MAX_ALLOCATION};
use crate::control::broken;
use crate::state::{Driver, Handle, Home, Outcome, check, check_stype, enter, release, require};

const PAGE: usize = 4096;
/// New memory holds rubbish, this far. Beyond that, touching it would cost too much.
const SPOILT_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    Host,
    Shared,
}

pub struct Allocation {
    pub context: Handle,
    /// Host memory has none.
    device: Option<Handle>,
    pub kind: Kind,
    pub bytes: usize,
    /// Where the bytes really are.
    storage: usize,
    is_resident: bool,
    _pages: Pages,
}

struct Pages {
    start: usize,
    bytes: usize,
}

impl Pages {
    /// Only the first `open` bytes can be touched.
    fn new(open: usize, bytes: usize) -> Outcome<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the mapping is new, and the second call stays inside it.
        unsafe {
            let start = libc::mmap(null_mut(), bytes, libc::PROT_NONE, flags, -1, 0);
            let error = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
            check(start != libc::MAP_FAILED, error)?;
            let pages = Self {
                start: start.expose_provenance(),
                bytes,
            };
            let status = libc::mprotect(start, open, libc::PROT_READ | libc::PROT_WRITE);
            check(status == 0, error).map(|()| pages)
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this owns the mapping.
        unsafe { libc::munmap(pointer(self.start).cast(), self.bytes) };
    }
}

pub fn pointer(address: usize) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address)
}

/// Repeats `pattern` over a range.
///
/// # Safety
/// The range is in an allocation's storage.
pub unsafe fn fill(mut start: usize, mut bytes: usize, pattern: &[u8]) {
    // SAFETY: the caller's promise. Pages that are given back read as zeros, and take no memory.
    unsafe {
        if pattern == [0] && bytes > SPOILT_BYTES {
            let head = start.next_multiple_of(PAGE) - start;
            let whole = (bytes - head) / PAGE * PAGE;
            pointer(start).write_bytes(0, head);
            libc::madvise(pointer(start + head).cast(), whole, libc::MADV_DONTNEED);
            (start, bytes) = (start + head + whole, bytes - head - whole);
        }
        if let [byte] = pattern {
            return pointer(start).write_bytes(*byte, bytes);
        }
        (0..bytes).for_each(|at| pointer(start + at).write(pattern[at % pattern.len()]));
    }
}

/// A range that a command uses.
#[derive(Clone, Copy)]
pub struct Span {
    /// The address of its allocation.
    pub base: usize,
    pub storage: usize,
    /// How far it is from the range's start to the allocation's end.
    pub room: usize,
}

impl Driver {
    /// Finds a range that a command at `home` is given.
    pub fn span(&self, home: Home, address: usize, bytes: usize) -> Span {
        let found = self.memory.range(..=address).next_back();
        let Some((&base, allocation)) = found.filter(|(base, it)| address < *base + it.bytes)
        else {
            broken("a command was given memory that the driver did not allocate")
        };
        let offset = address - base;
        require!(
            offset + bytes <= allocation.bytes,
            "a command runs past the end of an allocation"
        );
        require!(
            allocation.context == home.context
                && allocation.device.is_none_or(|device| device == home.device),
            "a command was given memory of another context or device"
        );
        let storage = allocation.storage + offset;
        Span {
            base,
            storage,
            room: allocation.bytes - offset,
        }
    }

    fn allocate(
        &mut self,
        (context, device, kind): (Handle, Option<Handle>, Kind),
        extension: *const ze_relaxed_allocation_limits_exp_desc_t,
        bytes: usize,
        alignment: usize,
    ) -> Outcome<usize> {
        self.contexts.get(context);
        // SAFETY: every extension starts as this one does, and it is the only one that we offer.
        let is_relaxed = unsafe { extension.as_ref() }.is_some_and(|relaxed| {
            let stype = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC;
            check_stype(relaxed.stype, stype);
            require!(CARD.has_relaxed_limits(), "the extension is not on offer");
            relaxed.flags == ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE
        });
        let is_allowed = bytes > 0 && (is_relaxed || (bytes as u64) < MAX_ALLOCATION);
        check(is_allowed, ZE_RESULT_ERROR_UNSUPPORTED_SIZE)?;
        let alignment = alignment.max(1);
        let is_possible = alignment.is_power_of_two() && alignment <= PAGE;
        check(is_possible, ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT)?;
        let fits = bytes as u64 <= CARD.memory_bytes;
        check(fits, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)?;

        let open = bytes.next_multiple_of(PAGE);
        let pages = Pages::new(open, 2 * open + PAGE)?;
        let storage = pages.start + open - bytes.next_multiple_of(alignment);
        // SAFETY: the range is in the new storage.
        unsafe { fill(storage, bytes.min(SPOILT_BYTES), &[0xA5]) };
        let address = storage + if kind == Kind::Device { open + PAGE } else { 0 };
        let allocation = Allocation {
            context,
            device,
            kind,
            bytes,
            storage,
            is_resident: false,
            _pages: pages,
        };
        self.memory.insert(address, allocation);
        Ok(address)
    }
}

pub extern "C" fn allocate_device(
    context: Handle,
    about: &ze_device_mem_alloc_desc_t,
    bytes: usize,
    alignment: usize,
    device: Handle,
    address: &mut usize,
) -> ze_result_t {
    check_stype(about.stype, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
    require!(about.ordinal == 0, "the device has only one memory");
    enter("zeMemAllocDevice", |driver| {
        let place = (context, Some(device), Kind::Device);
        *address = driver.allocate(place, about.pNext.cast(), bytes, alignment)?;
        Ok(())
    })
}

pub extern "C" fn allocate_host(
    context: Handle,
    about: &ze_host_mem_alloc_desc_t,
    bytes: usize,
    alignment: usize,
    address: &mut usize,
) -> ze_result_t {
    check_stype(about.stype, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
    enter("zeMemAllocHost", |driver| {
        let place = (context, None, Kind::Host);
        *address = driver.allocate(place, about.pNext.cast(), bytes, alignment)?;
        Ok(())
    })
}

pub extern "C" fn allocate_shared(
    context: Handle,
    about: &ze_device_mem_alloc_desc_t,
    on_host: &ze_host_mem_alloc_desc_t,
    bytes: usize,
    alignment: usize,
    device: Handle,
    address: &mut usize,
) -> ze_result_t {
    check_stype(about.stype, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
    check_stype(on_host.stype, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
    enter("zeMemAllocShared", |driver| {
        let place = (context, Some(device), Kind::Shared);
        *address = driver.allocate(place, about.pNext.cast(), bytes, alignment)?;
        Ok(())
    })
}

/// Only here does the driver find out that a device is full.
pub extern "C" fn make_resident(
    context: Handle,
    device: Handle,
    address: usize,
    bytes: usize,
) -> ze_result_t {
    enter("zeContextMakeMemoryResident", |driver| {
        let home = driver.home(context, device);
        let base = driver.span(home, address, bytes).base;
        let resident = driver.memory.values();
        let resident = resident.filter(|one| one.is_resident && one.device == Some(device));
        let total = resident.map(|one| one.bytes).sum::<usize>() + bytes;
        let fits = total as u64 <= CARD.memory_bytes;
        check(fits, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)?;
        driver.memory.get_mut(&base).unwrap().is_resident = true;
        Ok(())
    })
}

pub extern "C" fn free(context: Handle, address: usize) -> ze_result_t {
    release("zeMemFree", |driver| {
        driver.forget(address, "memory was freed");
        let freed = driver.memory.remove(&address);
        require!(
            freed.is_some_and(|freed| freed.context == context),
            "the address is not that of a live allocation of the context"
        );
    })
}
