//! Asking about the mapping table, and adding to it.

#![warn(missing_docs)]

use std::ffi::c_void;
use std::ptr;

use super::copy::check_range;
use super::{DeviceBuffer, numbered};
use crate::base::error::caller;
use crate::base::error::{Error, Result};
use crate::data::{DeviceCopy, View, Viewable};
use crate::device::Device;
use crate::device::tasks::{self, Access};
use crate::mapping::Mapped;
use crate::mapping::host::{Foreign, lend_to_foreign};
use crate::mapping::{self, Item, Role, raise};

/// Where some data is on a device, for a vendor's library. It is valid while the data stays mapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DevicePtr {
    /// The allocation that holds the data: a `cl_mem` on OpenCL, and elsewhere an address.
    pub base: *mut c_void,
    /// How many bytes into the allocation the data starts.
    pub offset: usize,
    /// The size of the data.
    pub bytes: usize,
}

impl DevicePtr {
    /// `base` plus `offset`, for CUDA, Level Zero and the host. An OpenCL library takes the two apart.
    pub fn as_ptr<T>(self) -> *mut T {
        self.base.wrapping_byte_add(self.offset).cast()
    }

    /// Waits for the tasks that use the data, so that work in the device's queue comes after them.
    pub(super) fn find(device: Option<&'static Device>, view: View<'_>) -> Result<Option<Self>> {
        let bytes = view.bytes();
        let new = |base, offset| {
            let base = ptr::with_exposed_provenance_mut(base);
            Ok(Some(Self {
                base,
                offset,
                bytes,
            }))
        };
        let Some(device) = device else {
            return new(view.exposed_address(), 0);
        };
        if bytes == 0 {
            return new(0, 0);
        }
        let Some((buffer, offset)) = mapping::locate(device, view) else {
            return Ok(None);
        };
        tasks::wait_for(&[Access::of(&buffer, offset..offset + bytes, true)])?;
        new(buffer.memory().0 as usize, offset)
    }
}

/// Where `data` is on a device, if all of it is there. It first waits for the `nowait` regions that
/// use the data. What other code writes through the pointer comes back only with an update or an exit.
///
/// # Panics
/// If there is no such device, or one of those regions failed.
#[track_caller]
pub fn omp_get_mapped_ptr<T: DeviceCopy>(data: &[T], device: usize) -> Option<DevicePtr> {
    let device = raise(numbered("omp_get_mapped_ptr", device));
    if let Some(device) = device {
        let mut item = Item::implicit("", data.omp_view());
        raise(lend_to_foreign(
            device,
            Foreign::Address,
            &mut item,
            caller(),
        ));
    }
    raise(DevicePtr::find(device, data.omp_view()))
}

/// Whether all of `data` is mapped on a device. On the host, everything is.
///
/// # Panics
/// If there is no such device.
#[track_caller]
pub fn omp_target_is_present<T: DeviceCopy>(data: &[T], device: usize) -> bool {
    raise(numbered("omp_target_is_present", device)).is_none_or(|device| {
        size_of_val(data) == 0 || mapping::locate(device, data.omp_view()).is_some()
    })
}

/// Whether a device can use `data` where it is, with no copy.
///
/// # Panics
/// If there is no such device.
#[track_caller]
pub fn omp_target_is_accessible<T: DeviceCopy>(data: &[T], device: usize) -> bool {
    raise(numbered("omp_target_is_accessible", device)).is_none_or(|device| {
        let found = mapping::locate(device, data.omp_view());
        size_of_val(data) == 0 || found.is_some_and(|(buffer, _)| buffer.is_unified())
    })
}

/// Makes `buffer`, from element `offset`, its device's copy of `host`. Nothing is copied.
///
/// That lasts until [`omp_target_disassociate_ptr`] or until `host` is dropped, whatever directives
/// do, and it keeps the buffer's memory alive. The host itself has only one copy, so a buffer that
/// was allocated there is refused.
#[track_caller]
pub fn omp_target_associate_ptr<T: DeviceCopy>(
    host: &Mapped<T>,
    buffer: &DeviceBuffer<T>,
    offset: usize,
) -> Result<()> {
    let location = caller();
    check_range("buffer", offset, host.len(), buffer.len())
        .and_then(|()| match buffer.buffer() {
            _ if host.len() * size_of::<T>() == 0 => Ok(()),
            Some(buffer) => {
                let offset = offset * size_of::<T>();
                mapping::pin(host.omp_view(), buffer, offset, Role::Associated, location)
            }
            None => Err(Error::new(
                "the buffer is on the host, which has no second copy of any data: allocate it on a device",
            )),
        })
        .map_err(|error| error.context(format_args!("{location}: omp_target_associate_ptr")))
}

/// Undoes [`omp_target_associate_ptr`]. Nothing is copied, and the buffer keeps its elements.
#[track_caller]
pub fn omp_target_disassociate_ptr<T: DeviceCopy>(host: &Mapped<T>, device: usize) -> Result<()> {
    const ROUTINE: &str = "omp_target_disassociate_ptr";
    let unpin = |device| mapping::unpin(device, host.omp_view());
    match numbered(ROUTINE, device)?.is_some_and(unpin) || host.len() * size_of::<T>() == 0 {
        true => Ok(()),
        false => Err(Error::new(format!(
            "{}: {ROUTINE}: the data is not associated with a buffer of device {device}",
            caller()
        ))),
    }
}
