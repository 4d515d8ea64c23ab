//! The compiler behind `omp-offload`. It is pure: no drivers and no `unsafe`.
//!
//! This crate is internal to `omp-offload`, and any release may change it. Depend on that one.

#![forbid(unsafe_code)]

mod analysis;
pub mod data_type;
pub mod emit;
pub mod interpret;
pub mod ir;
pub mod legalize;
pub mod lower;
mod module;
pub mod plan;
mod region;
pub mod schedule;
mod target;
pub mod team;

pub use module::{Code, FpModel, Geometry, Interpreted, Module};
pub use region::{BufferSource, Location, Merge, Message, ParameterSource, Refusal, Region, Site};
pub use target::{DeviceClass, Language, Target, Vendor};
