//! Raw bindings to the part of oneAPI Level Zero that omp-offload calls.
//!
//! Nothing is linked: [`Api::load`] opens the loader at run time. Names are those of `ze_api.h`, and
//! every function is in version 1.1 of the API.
//!
//! [`CONSTANTS`], [`RESULTS`], [`STRUCTURES`] and [`FUNCTIONS`] describe the bindings, so that a test
//! can have a C compiler compare them with the header.
//!
//! This crate is internal to `omp-offload`, and any release may change it. Depend on that one.

#![allow(non_camel_case_types, non_snake_case)]

mod constants;
mod functions;
mod types;

pub use constants::*;
pub use functions::*;
pub use types::*;
