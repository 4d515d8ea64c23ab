//! faer's matrix product, as a library that the benchmark of loops loads.

use std::slice;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

/// `c = a * b` on every core, for `n × n` matrices.
///
/// # Safety
/// Each pointer is to `n * n` numbers, and nothing else touches those of `c`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn square_product(n: usize, a: *const f32, b: *const f32, c: *mut f32) {
    // SAFETY: the caller's promise.
    let ([a, b], c) = unsafe {
        let inputs = [a, b].map(|input| slice::from_raw_parts(input, n * n));
        (inputs, slice::from_raw_parts_mut(c, n * n))
    };
    // faer prefers columns, and read by columns these are the transposes.
    let [a, b] = [a, b].map(|input| MatRef::from_column_major_slice(input, n, n));
    let c = MatMut::from_column_major_slice_mut(c, n, n);
    matmul(c, Accum::Replace, b, a, 1.0, Par::rayon(0));
}
