//! Multiplies mapped matrices with cuBLAS where the device is CUDA's, and with a region anywhere
//! else. The call site is the same for both.
//!
//! `cargo run --release --example dispatch_cublas`

use std::error::Error;

use cudarc::cublas::result as cublas;
use cudarc::cublas::sys::{cublasOperation_t::CUBLAS_OP_N, is_culib_present};
use omp_offload::prelude::*;

/// The name of what did the work.
type Outcome = Result<&'static str, Box<dyn Error>>;

/// `c = a × b`, for row-major `n × n` matrices.
#[declare_variant(
    gemm_cublas,
    match(construct = {dispatch}, device = {plugin(cuda)}, user = {condition(has_cublas())}),
    adjust_args(need_device_ptr: a, b, c),
    append_args(interop(targetsync))
)]
#[offload]
fn gemm(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) -> Outcome {
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        for j in 0..n {
            c[i * n + j] = (0..n).map(|k| a[i * n + k] * b[k * n + j]).sum();
        }
    }
    Ok("the portable region")
}

fn has_cublas() -> bool {
    // SAFETY: loading NVIDIA's library runs only its own initialisers.
    unsafe { is_culib_present() }
}

fn gemm_cublas(n: usize, a: DevicePtr, b: DevicePtr, c: DevicePtr, interop: &Interop) -> Outcome {
    assert!(
        [a, b, c]
            .iter()
            .all(|matrix| matrix.bytes == n * n * size_of::<f32>())
    );
    let stream = omp_get_interop_ptr(interop, InteropProperty::Targetsync)?;
    let (n, handle) = (n.try_into()?, cublas::create_handle()?);
    let (a, b, c) = (a.as_ptr(), b.as_ptr(), c.as_ptr());
    // SAFETY: each matrix is n × n elements on the stream's device. cuBLAS is column-major, hence b
    // first. In that stream, the product runs after earlier regions and before later ones.
    unsafe {
        let product = cublas::set_stream(handle, stream.cast()).and_then(|()| {
            cublas::sgemm(
                handle,
                CUBLAS_OP_N,
                CUBLAS_OP_N,
                n,
                n,
                n,
                &1.0,
                b,
                n,
                a,
                n,
                &0.0,
                c,
                n,
            )
        });
        product.and(cublas::destroy_handle(handle))?;
    }
    Ok("cuBLAS")
}

#[offload]
fn main() -> Result<(), Box<dyn Error>> {
    let n = 200;
    let (mut a, mut c) = (vec![0.0f32; n * n], vec![0.0f32; n * n]);
    let b = Vec::from_iter((0..n * n).map(|at| (at % 5) as f32));
    let worker = #[target_data(map(alloc = a), map(to = b), map(from = c))]
    {
        #[target(teams, distribute, parallel_for, nowait)]
        for at in 0..n * n {
            a[at] = (at % 7) as f32;
        }
        let worker = #[omp(dispatch)]
        gemm(n, &a, &b, &mut c)?;
        #[target(teams, distribute, parallel_for)]
        for at in 0..n * n {
            c[at] += 1.0;
        }
        worker
    };
    println!("multiplied by {worker}");
    // Small whole numbers, so every order of summing is exact.
    for (at, &got) in c.iter().enumerate() {
        let terms = (0..n).map(|k| (at / n * n + k) % 7 * ((k * n + at % n) % 5));
        assert_eq!(got, (terms.sum::<usize>() + 1) as f32);
    }
    println!("PASSED");
    Ok(())
}
