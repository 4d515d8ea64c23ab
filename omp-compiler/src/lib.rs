//! The compiler behind `omp-offload`. It is pure: no drivers and no `unsafe`.

#![forbid(unsafe_code)]

mod module;
mod target;

pub use module::{Code, FpModel, Geometry, Module};
pub use target::{DeviceClass, Language, Target, Vendor};
