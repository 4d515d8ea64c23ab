//! Memory that a program allocates on a device for itself.

#![warn(missing_docs)]

use std::alloc::{self, Layout};
use std::any::type_name;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use memmap2::{MmapMut, MmapOptions};

use super::{DevicePtr, numbered};
use crate::base::error::caller;
use crate::base::error::{Error, Result};
use crate::data::{DeviceCopy, View, Viewable};
use crate::device::{Buffer, Device, Unified};
use crate::mapping::Mapped;
use crate::mapping::{self, Role};
use crate::witness::lookup::Plain;

/// What every driver aligns an allocation to.
const DEVICE_ALIGNMENT: usize = 128;

/// Zeroed elements at a host address, which the mapping table ties to the device's buffer.
struct Allocation<T> {
    elements: NonNull<[T]>,
    /// `None` on the host, and for no bytes.
    buffer: Option<Arc<Buffer>>,
    /// For memory that only the device can reach, these elements just give regions a slice to borrow.
    /// Nothing writes them, so they take addresses, and neither pages nor room in swap.
    _stand_in: Option<MmapMut>,
    device: usize,
}

// SAFETY: it owns its elements, as a `Box` does.
unsafe impl<T: Send> Send for Allocation<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Allocation<T> {}

impl<T: DeviceCopy> Allocation<T> {
    #[track_caller]
    fn new(routine: &str, length: usize, number: usize, kind: Option<Unified>) -> Result<Self> {
        let location = caller();
        let make = || {
            let device = numbered(routine, number)?;
            let allocation = Self::zeroed(length, device, number, kind)?;
            if let Some(buffer) = &allocation.buffer {
                let view = allocation.slice().omp_view();
                mapping::pin(view, buffer, 0, Role::Allocated, location)?;
            }
            Ok(allocation)
        };
        make().map_err(|error: Error| error.context(format_args!("{location}: {routine}")))
    }

    fn zeroed(
        length: usize,
        device: Option<&'static Device>,
        number: usize,
        kind: Option<Unified>,
    ) -> Result<Self> {
        let name = type_name::<T>();
        if !T::OMP_SHAPE.raw || align_of::<T>() > DEVICE_ALIGNMENT {
            return Err(Error::new(format!(
                "`{name}` does not lie on a device as it does on the host: use numbers, or \
                 arrays and structs of numbers with no padding, or else a `Mapped`"
            )));
        }
        let too_many = || Error::new(format!("there is no room for {length} of `{name}`"));
        let layout = Layout::array::<T>(length).map_err(|_| too_many())?;
        let bytes = layout.size();
        let buffer = match (device.filter(|_| bytes > 0), kind) {
            (None, _) => None,
            (Some(device), Some(kind)) => Some(device.allocate_unified(bytes, kind)?),
            (Some(device), None) => {
                let buffer = device.allocate(bytes)?;
                device.zero(&buffer, 0, bytes)?;
                Some(buffer)
            }
        };
        let mut stand_in = None;
        let first = match buffer.as_ref().map(Buffer::host_address) {
            Some(Some(shared)) => shared.cast(),
            Some(None) => {
                let pages = MmapOptions::new().len(bytes).no_reserve_swap().map_anon();
                let pages = pages.map_err(|error| {
                    Error::new(format!(
                        "cannot reserve {bytes} bytes of the host's addresses: {error}"
                    ))
                })?;
                NonNull::from(&mut stand_in.insert(pages)[..]).cast()
            }
            None if bytes == 0 => NonNull::dangling(),
            None => {
                // SAFETY: the size is not zero.
                NonNull::new(unsafe { alloc::alloc_zeroed(layout) }.cast()).ok_or_else(too_many)?
            }
        };
        Ok(Self {
            elements: NonNull::slice_from_raw_parts(first, length),
            buffer: buffer.map(Arc::new),
            _stand_in: stand_in,
            device: number,
        })
    }
}

impl<T> Allocation<T> {
    fn slice(&self) -> &[T] {
        // SAFETY: the elements are owned, and any bytes make a valid `T`. A device uses them only
        // during a region that borrows them.
        unsafe { self.elements.as_ref() }
    }

    fn slice_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `slice`.
        unsafe { self.elements.as_mut() }
    }
}

impl<T> Drop for Allocation<T> {
    fn drop(&mut self) {
        let (first, layout) = (self.elements.cast::<u8>(), Layout::for_value(self.slice()));
        mapping::forget(first.addr().get()..first.addr().get() + layout.size());
        if layout.size() > 0 && self.buffer.is_none() {
            // SAFETY: `zeroed` allocated it with this layout.
            unsafe { alloc::dealloc(first.as_ptr(), layout) };
        }
    }
}

/// Elements in one device's memory. Dropping it frees them.
///
/// A region uses them in place, as a slice, if its `is_device_ptr` clause names the buffer. The host
/// reaches them with [`omp_target_memcpy`](super::public::omp_target_memcpy).
pub struct DeviceBuffer<T>(Allocation<T>);

impl<T> DeviceBuffer<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.elements.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of the device that it was allocated on.
    pub fn device(&self) -> usize {
        self.0.device
    }

    /// `None` if the elements are in the host's memory.
    pub(super) fn buffer(&self) -> Option<&Arc<Buffer>> {
        self.0.buffer.as_ref()
    }
}

impl<T: DeviceCopy> DeviceBuffer<T> {
    /// Where the elements are, for a vendor's library. It first waits for the `nowait` regions that
    /// use them, and fails if one did.
    pub fn device_ptr(&self) -> Result<DevicePtr> {
        let found = DevicePtr::find(
            self.buffer().map(|buffer| buffer.device()),
            self.omp_locate(),
        )?;
        Ok(found.expect("an allocation stays in the table"))
    }
}

impl<T> fmt::Debug for DeviceBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "[{}; {}] on device {}",
            type_name::<T>(),
            self.len(),
            self.device()
        )
    }
}

/// Elements that the host and one device both use in place. It derefs to a slice, and regions on
/// that device never copy it. Dropping it frees them.
pub struct SharedBuffer<T>(Allocation<T>);

impl<T> Deref for SharedBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0.slice()
    }
}

impl<T> DerefMut for SharedBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.0.slice_mut()
    }
}

impl<T> AsRef<[T]> for SharedBuffer<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T> AsMut<[T]> for SharedBuffer<T> {
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<T: fmt::Debug> fmt::Debug for SharedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}

/// What `is_device_ptr` can name. The region sees the slice in its place.
pub trait DeviceSlice<T> {
    #[doc(hidden)]
    fn omp_device_slice(&self) -> &[T];
    #[doc(hidden)]
    fn omp_device_slice_mut(&mut self) -> &mut [T];
}

impl<T: DeviceCopy> DeviceSlice<T> for Mapped<T> {
    fn omp_device_slice(&self) -> &[T] {
        self.omp_view();
        self.unwatched()
    }

    fn omp_device_slice_mut(&mut self) -> &mut [T] {
        self.omp_view_mut();
        self.unwatched_mut()
    }
}

impl<T> Plain<()> for SharedBuffer<T> {}

impl<T> DeviceSlice<T> for DeviceBuffer<T> {
    fn omp_device_slice(&self) -> &[T] {
        self.0.slice()
    }

    fn omp_device_slice_mut(&mut self) -> &mut [T] {
        self.0.slice_mut()
    }
}

impl<T> DeviceSlice<T> for [T] {
    fn omp_device_slice(&self) -> &[T] {
        self
    }

    fn omp_device_slice_mut(&mut self) -> &mut [T] {
        self
    }
}

/// What `depend` and `need_device_ptr` can name.
pub trait Locate {
    #[doc(hidden)]
    fn omp_locate(&self) -> View<'_>;
    #[doc(hidden)]
    fn omp_locate_mut(&mut self) -> View<'_>;
}

macro_rules! viewables {
    ($($viewable:ty),*) => {$(
        impl<T: DeviceCopy> Locate for $viewable {
            fn omp_locate(&self) -> View<'_> {
                self.omp_view()
            }

            fn omp_locate_mut(&mut self) -> View<'_> {
                self.omp_view_mut()
            }
        }
    )*};
}

viewables!(T, [T], Mapped<T>);

impl<T: DeviceCopy> Locate for DeviceBuffer<T> {
    fn omp_locate(&self) -> View<'_> {
        self.0.slice().omp_view()
    }

    fn omp_locate_mut(&mut self) -> View<'_> {
        self.0.slice_mut().omp_view_mut()
    }
}

/// Allocates `length` zeroed elements in the memory of a device, or of the host.
///
/// `T` is a number, or an array or struct of numbers with no padding.
#[track_caller]
pub fn omp_target_alloc<T: DeviceCopy>(length: usize, device: usize) -> Result<DeviceBuffer<T>> {
    Allocation::new("omp_target_alloc", length, device, None).map(DeviceBuffer)
}

/// Intel's name for [`omp_target_alloc`].
#[track_caller]
pub fn omp_target_alloc_device<T: DeviceCopy>(
    length: usize,
    device: usize,
) -> Result<DeviceBuffer<T>> {
    Allocation::new("omp_target_alloc_device", length, device, None).map(DeviceBuffer)
}

/// Allocates `length` zeroed elements that stay in the host's memory, where the device reaches them.
/// It fails on a device that can't.
#[track_caller]
pub fn omp_target_alloc_host<T: DeviceCopy>(
    length: usize,
    device: usize,
) -> Result<SharedBuffer<T>> {
    Allocation::new("omp_target_alloc_host", length, device, Some(Unified::Host)).map(SharedBuffer)
}

/// Allocates `length` zeroed elements that the driver moves to whichever side uses them. It fails on
/// a device that can't.
#[track_caller]
pub fn omp_target_alloc_shared<T: DeviceCopy>(
    length: usize,
    device: usize,
) -> Result<SharedBuffer<T>> {
    Allocation::new(
        "omp_target_alloc_shared",
        length,
        device,
        Some(Unified::Shared),
    )
    .map(SharedBuffer)
}

/// A [`DeviceBuffer`] or a [`SharedBuffer`].
pub trait Allocated {}

impl<T> Allocated for DeviceBuffer<T> {}
impl<T> Allocated for SharedBuffer<T> {}

/// Frees a [`DeviceBuffer`] or a [`SharedBuffer`], as dropping it does.
pub fn omp_target_free(buffer: impl Allocated) {
    drop(buffer);
}
