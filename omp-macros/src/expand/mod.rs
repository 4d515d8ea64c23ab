//! Writes the code that the macros give: the host's copy, the witnesses, the launch and the derives.
//!
//! May import: `parse`, `resolve`, `check`.

pub mod data;
pub mod declare;
pub mod derive;
#[cfg(test)]
mod fuzz;
pub mod host_loop;
pub mod offload;
pub mod overflow;
pub mod polls;
mod reduction;
pub mod region;
pub mod team;
pub mod translate;
pub mod variant;
