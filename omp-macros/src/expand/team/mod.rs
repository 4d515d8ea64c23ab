//! Teams and threads on the host.

pub mod host;
pub mod threads;
