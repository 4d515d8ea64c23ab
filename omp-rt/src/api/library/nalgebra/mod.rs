//! The operators and methods of `nalgebra`'s matrices, vectors and points. Each rounds in the order
//! that the host's does, so `fp_model(precise)` gives the same bits.

mod any_size;
mod fixed;
mod operators;
mod points;

pub mod methods {
    pub use super::any_size::{FloatMatrixMethods as _, MatrixMethods as _};
    pub use super::any_size::{MutableMatrixMethods as _, NumberMatrixMethods as _};
    pub use super::fixed::methods::*;
    pub use super::points::methods::*;
}
