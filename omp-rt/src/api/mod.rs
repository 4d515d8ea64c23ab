//! What programs call: a region's entry, OpenMP's routines, and `std` for devices.
//!
//! May import: `base`, `data`, `hal`, `device`, `mapping`, `witness`, `host`, `launch`.

pub mod library;
pub(crate) mod region;
pub mod routines;
