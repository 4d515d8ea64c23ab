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
//! | To | Use |
//! |---|---|
//! | Run a loop on a device | [`macro@target`], in a function with [`macro@offload`] |
//! | Use your own functions and types there | [`macro@declare_target`], [`derive@DeviceCopy`] |
//! | Keep data on the device | [`macro@target_data`], or [`Mapped`] with [`target_enter_data!`] |
//! | Use atomics, teams and threads | [`macro@omp`], [`barrier!`] |
//! | See what runs where, and for how long | [`devices`], [`profile`] |
//! | Call a vendor's library | [`Interop`], [`macro@declare_variant`] |
//!
//! The manual is in `docs/`, in the repository and in this package. It starts at `docs/guide.md`.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub use half::{bf16, f16};
pub use omp_macros::{DeviceCopy, barrier, declare_target, offload, omp, target};
pub use omp_macros::{declare_simd, declare_variant, taskwait};
pub use omp_macros::{target_data, target_enter_data, target_exit_data, target_update};
#[doc(hidden)]
pub use omp_rt::__private;
pub use omp_rt::api::library::math;
pub use omp_rt::api::library::number::{DeviceFloat, DeviceInt, DeviceNum};
pub use omp_rt::api::library::routines::{
    omp_get_default_device, omp_get_num_devices, omp_is_initial_device,
};
pub use omp_rt::api::library::threads::*;
pub use omp_rt::api::routines::public::*;
pub use omp_rt::data::{DeviceCopy, DeviceValue};
pub use omp_rt::device::profile;
pub use omp_rt::mapping::Mapped;
pub use omp_rt::{Absence, DeviceInfo, Devices, Error, devices};

/// The attributes, macros, types and routines that a program with regions uses.
pub mod prelude {
    #[doc(no_inline)]
    pub use crate::{
        DeviceCopy, DeviceFloat, DeviceInt, DeviceNum, DeviceValue, Mapped, barrier, bf16,
        declare_simd, declare_target, declare_variant, f16, offload, omp, omp_get_default_device,
        omp_get_num_devices, omp_is_initial_device, target, target_data, target_enter_data,
        target_exit_data, target_update, taskwait,
    };
    #[doc(inline)]
    pub use omp_rt::api::{library::threads::*, routines::public::*};
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/guide.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../docs/arrays.md")]
struct Arrays;

#[cfg(doctest)]
#[doc = include_str!("../docs/iterators.md")]
struct Iterators;

#[cfg(doctest)]
#[doc = include_str!("../docs/values.md")]
struct Values;
