//! The compiler behind `omp-offload`. It is pure: no drivers and no `unsafe`.
//!
//! A region goes through [`lower()`], [`plan::Planner`], [`transform::generate`] and [`emit::emit`].
//! Each folder is a layer, whose `mod.rs` says which others it may import.
//!
//! This crate is internal to `omp-offload`, and any release may change it. Depend on that one.

#![forbid(unsafe_code)]

mod analysis;
mod collective;
pub mod emit;
pub mod interpret;
pub mod ir;
pub mod legalize;
pub mod lower;
pub mod plan;
mod source;
pub mod target;
pub mod transform;

use std::sync::Arc;

pub use emit::module::{Code, Interpreted, Module};
pub use ir::chain;
pub use ir::region::{
    BufferSource, Location, Merge, Message, ParameterSource, Refusal, Region, Site,
};
pub use ir::{FpModel, Geometry};
pub use source::{data_type, host_loop, parts};
pub use target::{Capabilities, DeviceClass, Language, Target, Vendor};

/// Turns a region's syntax tree into the IR that is planned.
pub fn lower(
    source: &Arc<source::Source>,
    captures: &[source::Capture],
    options: &source::Options,
) -> Result<Region, Refusal> {
    let region = lower::region(source, captures, options)?;
    Ok(match options.for_host {
        true => region,
        false => transform::arrays::scalarize(region),
    })
}
