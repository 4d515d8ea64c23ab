//! OpenMP's routines that take no data. Those with a `#[device_library]` twin work in regions too.

#![warn(missing_docs)]

use omp_macros::device_library;

use crate::base::settings::settings;
pub use crate::device::omp_get_num_devices;
use crate::mapping::raise;

#[device_library]
fn omp_get_num_devices() -> usize;

/// The number of the device that a construct with no `device` clause uses. With no device, that is
/// the host's number, [`omp_get_num_devices`].
///
/// # Panics
/// If one of the runtime's environment variables has a value that is not valid.
pub fn omp_get_default_device() -> usize {
    crate::base::choices::chosen_device().unwrap_or(raise(settings()).default_device)
}

/// Whether this code is running on the host.
pub fn omp_is_initial_device() -> bool {
    true
}

#[device_library]
fn omp_is_initial_device() -> bool;

/// What `#[declare_simd(simdlen(..))]` calls, to ask a `simd` loop around it for that many lanes.
#[inline(always)]
pub const fn omp_simdlen(length: u32) -> u32 {
    length
}

#[device_library]
fn omp_simdlen(length: u32) -> u32;
