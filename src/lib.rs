//! OpenMP target offload for stable Rust.

pub use half::{bf16, f16};
pub use omp_macros::{DeviceCopy, target_data, target_enter_data, target_exit_data, target_update};
pub use omp_rt::data::{DeviceCopy, DeviceFloat, DeviceInt, DeviceNum, Mapped};
pub use omp_rt::{Absence, DeviceInfo, Devices, Error, devices, omp_get_num_devices, profile};

/// The attributes, macros, types and routines that a program with regions uses.
pub mod prelude {
    pub use crate::omp_get_num_devices;
    pub use crate::{DeviceCopy, DeviceFloat, DeviceInt, DeviceNum, Mapped, bf16, f16};
    pub use crate::{target_data, target_enter_data, target_exit_data, target_update};
}

/// What the macros expand to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use omp_compiler::Location;
    pub use omp_compiler::data_type::DataType;
    pub use omp_rt::{data, mapping};
}
