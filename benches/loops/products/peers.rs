//! The libraries that products are timed beside.

use std::ffi::{c_int, c_void};
use std::time::Duration;

use cudarc::cublas::sys::cublasComputeType_t::{self, *};
use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::sys::cudaDataType_t::{self, *};
use cudarc::cublas::{CudaBlas, result, sys};
use cudarc::driver::DevicePtr;
use libloading::Library;
use omp_offload::prelude::*;

use super::kernels::Sizes;
use crate::cuda::Cuda;
use crate::frame::{Result, wall_time};

/// A float with no padding, which cuBLAS knows.
pub trait Element: DeviceCopy + Into<f64> + Send + Sync {
    const CUDA: cudaDataType_t;

    fn nearest(number: f64) -> Self;
}

macro_rules! elements {
    ($($type:ty, $cuda:ident, $nearest:expr;)*) => {$(
        impl Element for $type {
            const CUDA: cudaDataType_t = $cuda;

            fn nearest(number: f64) -> Self {
                $nearest(number)
            }
        }
    )*};
}

elements! {
    f16, CUDA_R_16F, f16::from_f64;
    bf16, CUDA_R_16BF, bf16::from_f64;
    f32, CUDA_R_32F, |number| number as f32;
    f64, CUDA_R_64F, |number| number;
}

/// The product that cuBLAS is given.
#[derive(Clone, Copy)]
pub struct Gemm {
    pub sizes: Sizes,
    pub turned: [bool; 2],
    pub compute: cublasComputeType_t,
}

pub fn cublas<I: Element, O: Element>(
    cuda: Cuda,
    gemm: Gemm,
    inputs: [&[I]; 2],
) -> Result<impl FnMut() -> Result<Duration> + use<I, O>> {
    // SAFETY: loading NVIDIA's library runs only its own initialisers.
    if !unsafe { sys::is_culib_present() } {
        return Err("the peer needs libcublas on the library path".into());
    }
    let [batches, m, n, k] = gemm.sizes;
    let upload = |input: &[I]| {
        // SAFETY: an element has no padding.
        let bytes = unsafe { input.align_to::<u8>() }.1;
        cuda.stream.clone_htod(bytes)
    };
    let a = upload(&inputs[0][..batches * m * k])?;
    let b = upload(&inputs[1][..batches * k * n])?;
    let c = (cuda.stream).alloc_zeros::<u8>(batches * m * n * size_of::<O>())?;
    let blas = CudaBlas::new(cuda.stream.clone())?;
    let [batches, m, n, k] = gemm.sizes.map(|size| size as c_int);
    let layout = |side: usize, [across, along]: [c_int; 2]| match gemm.turned[side] {
        true => (CUBLAS_OP_T, across),
        false => (CUBLAS_OP_N, along),
    };
    let ((a_op, a_pitch), (b_op, b_pitch)) = (layout(0, [m, k]), layout(1, [k, n]));
    let submit = move |cuda: &Cuda| {
        let [a, b, c] = [&a, &b, &c].map(|one| one.device_ptr(&cuda.stream).0 as *mut c_void);
        let (one, zero): (*const c_void, *const c_void) = match gemm.compute {
            CUBLAS_COMPUTE_64F => (
                std::ptr::from_ref(&1f64).cast(),
                std::ptr::from_ref(&0f64).cast(),
            ),
            _ => (
                std::ptr::from_ref(&1f32).cast(),
                std::ptr::from_ref(&0f32).cast(),
            ),
        };
        let [a_size, b_size, c_size] = [m * k, k * n, m * n].map(i64::from);
        // SAFETY: the buffers have these sizes and types. cuBLAS is column-major, hence b first.
        #[rustfmt::skip]
        let launched = unsafe {
            result::gemm_strided_batched_ex(
                *blas.handle(), b_op, a_op, n, m, k, one,
                b, I::CUDA, b_pitch, b_size,
                a, I::CUDA, a_pitch, a_size, zero,
                c, O::CUDA, n, c_size,
                batches, gemm.compute, sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )
        };
        Ok(launched?)
    };
    Ok(move || cuda.time(|| submit(&cuda)))
}

type Int = c_int;
type Input = *const f32;
#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(Int, Int, Int, Int, Int, Int, f32, Input, Int, Input, Int, f32, *mut f32, Int);
type SquareProduct = unsafe extern "C" fn(usize, Input, Input, *mut f32);

/// The time of the faster of OpenBLAS and faer, for `n × n` matrices.
pub fn on_cpu(n: usize, [a, b]: [&[f32]; 2]) -> Result<impl FnMut() -> Result<Duration> + use<>> {
    const ROW_MAJOR: Int = 101;
    const AS_IT_IS: Int = 111;
    let load = |name: &str| {
        // SAFETY: loading either runs only its own initialisers.
        unsafe { Library::new(name) }
            .map_err(|error| format!("the peer needs {name}, as docs/benchmarks.md says: {error}"))
    };
    // Their threads outlive any call, so they are never unloaded.
    let [blas, faer] = &*Box::leak(Box::new([
        load("libopenblas.so.0")?,
        load("libfaer_peer.so")?,
    ]));
    // SAFETY: these are the functions' signatures.
    let (blas, faer) = unsafe {
        (
            *blas.get::<Sgemm>("cblas_sgemm")?,
            *faer.get::<SquareProduct>("square_product")?,
        )
    };
    let (a, b, mut c) = (a[..n * n].to_vec(), b[..n * n].to_vec(), vec![0.0; n * n]);
    let side = Int::try_from(n)?;
    Ok(move || {
        let (a, b, c) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr());
        // SAFETY: each matrix has `n × n` numbers.
        let faer = wall_time(|| unsafe { faer(n, a, b, c) });
        // SAFETY: as above.
        #[rustfmt::skip]
        let blas = wall_time(|| unsafe {
            blas(ROW_MAJOR, AS_IT_IS, AS_IT_IS, side, side, side, 1.0, a, side, b, side, 0.0, c, side)
        });
        // OpenBLAS's threads spin for a while after a call, on the cores that the next turn needs.
        std::thread::sleep(Duration::from_millis(150));
        Ok(blas.min(faer))
    })
}
