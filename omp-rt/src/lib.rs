//! The runtime behind `omp-offload`.
//!
//! This crate is internal to `omp-offload`, and any release may change it. Depend on that one.

// The device library is written with the macros, which name the runtime as users do.
extern crate self as omp_offload;

pub mod api;
pub mod base;
pub mod data;
pub mod device;
mod hal;
pub mod host;
pub mod launch;
pub mod mapping;
mod witness;

pub use base::error::Error;
pub use device::{Absence, DeviceInfo, Devices, devices, omp_get_num_devices};
#[cfg(feature = "testing")]
pub use hal::testing;

/// What the macros expand to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use inventory;
    pub use omp_compiler::data_type::DataType;
    pub use omp_compiler::{FpModel, Location};

    pub use crate::api::region::{
        Captured, Clauses, ReferenceKind, RegionSite, ValueKind, chain, host_loop,
        require_one_target,
    };
    pub use crate::api::{library, routines};
    pub use crate::device::tasks;
    pub use crate::host::Host;
    pub use crate::witness::*;
    pub use crate::{data, host, mapping};
}
