//! Ready kernels for any number type, each a plain loop under an `omp-offload` directive.
//!
//! ```
//! use omp_kernels::{Matrix, gemv};
//!
//! let a = Matrix::new(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 2, 3)?;
//! let mut y = [0.0; 3];
//! gemv(1.0, a.transposed(), &[1.0, 10.0], 0.0, &mut y)?;
//! assert_eq!(y, [41.0, 52.0, 63.0]);
//! # Ok::<(), omp_kernels::Error>(())
//! ```
//!
//! They run on the default device, or on the host if there is none. Each call copies its data there
//! and back, unless the caller keeps it resident with `target_data`. Outputs are row-major.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod blas;
mod element;
mod error;
mod grids;
mod matrix;
mod reductions;
mod rows;

pub use blas::{axpy, dot, gemm, gemv};
pub use element::Element;
pub use error::{Error, Result};
pub use grids::{convolve, laplacian_3d, stencil_2d, transpose};
pub use matrix::Matrix;
pub use reductions::{histogram, max, min, norm_1, norm_2, norm_max, sum};
pub use rows::{row_sums, scan, softmax};
