//! OpenMP's routines for the host: settings, device memory and interop.

mod allocation;
mod control;
mod copy;
pub mod dispatch;
mod interop;
mod presence;

/// What users see.
pub mod public {
    pub use super::allocation::{
        DeviceBuffer, SharedBuffer, omp_target_alloc, omp_target_alloc_device,
        omp_target_alloc_host, omp_target_alloc_shared, omp_target_free,
    };
    pub use super::control::{
        omp_get_initial_device, omp_get_wtime, omp_set_default_device, omp_set_num_threads,
    };
    pub use super::copy::{omp_target_memcpy, omp_target_memcpy_rect};
    pub use super::interop::{
        Interop, InteropProperty, InteropRc, omp_get_interop_int, omp_get_interop_name,
        omp_get_interop_ptr, omp_get_interop_rc_desc, omp_get_interop_str,
        omp_get_interop_type_desc, omp_get_num_interop_properties,
    };
    pub use super::presence::{
        DevicePtr, omp_get_mapped_ptr, omp_target_associate_ptr, omp_target_disassociate_ptr,
        omp_target_is_accessible, omp_target_is_present,
    };
}

pub use allocation::{DeviceSlice, Locate};
use public::{DeviceBuffer, DevicePtr, Interop};

use crate::base::error::Result;
use crate::device::{Device, Placement, select_for};

/// The device with the number that `routine` was given. `None` is the host.
fn numbered(routine: &str, number: usize) -> Result<Option<&'static Device>> {
    select_for(routine, number).map(Placement::device)
}
