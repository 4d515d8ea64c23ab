//! OpenMP offload for stable Rust. Put an attribute on an ordinary loop, and it runs on the GPU,
//! or on the host's threads if there is none.
//!
//! ```
//! use omp_offload::prelude::*;
//!
//! #[offload]
//! fn dot(x: &[f64], y: &[f64]) -> f64 {
//!     let mut sum = 0.0;
//!     #[target(teams, distribute, parallel_for, reduction(+: sum))]
//!     for (x, y) in x.iter().zip(y) {
//!         sum += x * y;
//!     }
//!     sum
//! }
//!
//! assert_eq!(dot(&[1.0, 2.0], &[3.0, 4.0]), 11.0);
//! ```
//!
//! Start from [`macro@target`]. [`macro@target_data`] keeps data on the device between regions, and
//! [`macro@declare_target`] lets regions call your own functions. The manual is in `docs/`.

pub use half::{bf16, f16};
pub use omp_macros::{DeviceCopy, barrier, declare_target, offload, omp, target};
pub use omp_macros::{declare_simd, declare_variant, taskwait};
pub use omp_macros::{target_data, target_enter_data, target_exit_data, target_update};
#[doc(hidden)]
pub use omp_rt::__private;
pub use omp_rt::data::{DeviceCopy, DeviceFloat, DeviceInt, DeviceNum, Mapped};
pub use omp_rt::library::math;
pub use omp_rt::library::routines::{
    omp_get_default_device, omp_get_num_devices, omp_is_initial_device,
};
pub use omp_rt::library::threads::*;
pub use omp_rt::routines::public::*;
pub use omp_rt::{Absence, DeviceInfo, Devices, Error, devices, profile};

/// The attributes, macros, types and routines that a program with regions uses.
pub mod prelude {
    pub use omp_rt::routines::public::*;

    pub use crate::{DeviceCopy, DeviceFloat, DeviceInt, DeviceNum, Mapped, bf16, f16};
    pub use crate::{barrier, declare_target, offload, omp, target};
    pub use crate::{declare_simd, declare_variant, taskwait};
    pub use crate::{omp_get_default_device, omp_get_num_devices, omp_is_initial_device};
    pub use crate::{target_data, target_enter_data, target_exit_data, target_update};
    pub use omp_rt::library::threads::*;
}
