//! The runtime behind `omp-offload`.
//!
//! This crate is internal to `omp-offload`, and any release may change it. Depend on that one.

// The device library is written with the macros, which name the runtime as users do.
extern crate self as omp_offload;

mod cache;
pub mod data;
pub mod device;
pub mod dump;
pub mod error;
pub mod execute;
mod fork;
#[cfg(test)]
mod fuzz;
pub mod host;
pub mod library;
mod linkage;
pub mod log;
pub mod mapping;
mod plugins;
mod pool;
pub mod profile;
mod region;
pub mod replay;
pub mod routines;
pub mod settings;
mod stack;
pub mod tasks;
mod witness;

pub use device::{Absence, DeviceInfo, Devices, devices, omp_get_num_devices};
pub use error::Error;
#[cfg(feature = "testing")]
pub use plugins::testing;

/// What the macros expand to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use omp_compiler::data_type::DataType;
    pub use omp_compiler::{FpModel, Location};

    pub use crate::host::Host;
    pub use crate::region::{
        Captured, Clauses, ReferenceKind, RegionSite, ValueKind, require_one_target,
    };
    pub use crate::witness::*;
    pub use crate::{data, host, library, mapping, routines, tasks};
}
