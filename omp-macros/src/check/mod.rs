//! Refuses the races and the misplaced constructs that syntax alone shows.
//!
//! May import: `parse`, `resolve`.

pub mod misplaced;
pub mod races;
pub mod undeclared;
