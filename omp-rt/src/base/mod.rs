//! Errors, settings and logs, which every other layer uses.
//!
//! May import: no other layer.

pub(crate) mod choices;
pub mod dump;
pub mod error;
pub(crate) mod fork;
#[cfg(test)]
pub(crate) mod fuzz;
pub(crate) mod linkage;
pub mod log;
pub(crate) mod memo;
pub mod settings;
