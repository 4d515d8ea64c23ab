//! With no clause, a region's arithmetic is Rust's.

// The loops are spelt as a user of OpenMP spells them.
#![allow(clippy::needless_range_loop)]

mod floats;
mod least;
mod overflow;
