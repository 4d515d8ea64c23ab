//! With no clause, a region's arithmetic is Rust's.

mod floats;
mod overflow;
