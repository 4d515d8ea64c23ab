//! OpenMP target offload for stable Rust.

pub use half::{bf16, f16};
pub use omp_macros::{DeviceCopy, declare_target, offload, omp, target};
pub use omp_macros::{target_data, target_enter_data, target_exit_data, target_update};
#[doc(hidden)]
pub use omp_rt::__private;
pub use omp_rt::data::{DeviceCopy, DeviceFloat, DeviceInt, DeviceNum, Mapped};
pub use omp_rt::library::math;
pub use omp_rt::library::routines::{
    omp_get_default_device, omp_get_num_devices, omp_is_initial_device,
};
pub use omp_rt::{Absence, DeviceInfo, Devices, Error, devices, profile};

/// The attributes, macros, types and routines that a program with regions uses.
pub mod prelude {
    pub use crate::{DeviceCopy, DeviceFloat, DeviceInt, DeviceNum, Mapped, bf16, f16};
    pub use crate::{declare_target, offload, omp, target};
    pub use crate::{omp_get_default_device, omp_get_num_devices, omp_is_initial_device};
    pub use crate::{target_data, target_enter_data, target_exit_data, target_update};
}
