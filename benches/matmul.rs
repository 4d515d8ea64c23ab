//! Times the plain triple loop beside cuBLAS, on whichever plugin the environment selects.
//!
//! `cargo bench --bench matmul [-- SIZE...]`. `docs/performance.md` has the method.

use std::error::Error;
use std::time::Instant;

use cudarc::cublas::sys::{cublasMath_t, cublasOperation_t::CUBLAS_OP_N, cublasSetMathMode};
use cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use cudarc::driver::CudaContext;
use omp_offload::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SIZES: [usize; 3] = [4096, 1024, 4097];
/// The two take turns, so that a drift in the card's clock favours neither.
const ROUNDS: usize = 5;
const CALLS_IN_A_ROUND: usize = 20;
/// Summing in `f32` stays well under this, and TF32 does not.
const TOLERANCE: f64 = 2e-5;

#[offload]
fn matmul(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for, map(to = a, b), map(tofrom = c))]
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

fn main() -> Result<()> {
    let devices = omp_offload::devices();
    let Some(device) = devices
        .first()
        .filter(|device| device.is_gpu && device.name.contains("NVIDIA"))
    else {
        println!(
            "Nothing was measured: this benchmark needs an NVIDIA GPU as device 0.\n{devices}"
        );
        return Ok(());
    };
    // SAFETY: loading NVIDIA's libraries runs only their own initialisers.
    if !unsafe {
        cudarc::driver::sys::is_culib_present() && cudarc::cublas::sys::is_culib_present()
    } {
        return Err("the peer needs libcuda and libcublas on the library path".into());
    }
    let arguments = std::env::args().skip(1).filter(|word| word != "--bench");
    let sizes = arguments.map(|word| {
        word.parse()
            .ok()
            .filter(|n| *n > 0)
            .ok_or(format!("{word:?} is not a size"))
    });
    let sizes: Vec<usize> = sizes.collect::<std::result::Result<_, _>>()?;
    println!("{} through {}, f32", device.name, device.plugin);
    println!("    n   loop ms  TFLOP/s   cuBLAS ms  TFLOP/s   ratio");
    for &n in if sizes.is_empty() { &SIZES[..] } else { &sizes } {
        let [ours, theirs] = measure(n)?;
        let rate = |seconds: f64| 2e-12 * (n as f64).powi(3) / seconds;
        println!(
            "{n:5} {:9.3} {:8.1} {:11.3} {:8.1} {:7.3}",
            ours * 1e3,
            rate(ours),
            theirs * 1e3,
            rate(theirs),
            theirs / ours
        );
    }
    Ok(())
}

/// The median seconds of the loop and of cuBLAS, each from the call to the end of the wait.
#[offload]
fn measure(n: usize) -> Result<[f64; 2]> {
    let (a, b) = (random(n * n, 1), random(n * n, 2));
    let mut c = vec![f32::NAN; n * n];
    let stream = CudaContext::new(0)?.default_stream();
    let blas = CudaBlas::new(stream.clone())?;
    // SAFETY: the handle is live. This mode never uses TF32.
    unsafe { cublasSetMathMode(*blas.handle(), cublasMath_t::CUBLAS_DEFAULT_MATH) }.result()?;
    let (peer_a, peer_b) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    let mut peer_c = stream.clone_htod(&c)?;
    let config = square_product(n.try_into()?);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    #[target_data(map(to = a, b), map(tofrom = c))]
    {
        for _ in 0..ROUNDS {
            time_round(&mut ours, || {
                matmul(n, &a, &b, &mut c);
                Ok(())
            })?;
            time_round(&mut theirs, || {
                // SAFETY: each buffer holds n × n elements. cuBLAS is column-major, hence b first.
                unsafe { blas.gemm(config, &peer_b, &peer_a, &mut peer_c) }?;
                Ok(stream.synchronize()?)
            })?;
        }
    }
    check(n, &a, &b, &c, &stream.clone_dtoh(&peer_c)?)?;
    Ok([ours, theirs].map(|mut seconds| {
        seconds.sort_by(f64::total_cmp);
        seconds[seconds.len() / 2]
    }))
}

fn square_product(n: i32) -> GemmConfig<f32> {
    GemmConfig {
        transa: CUBLAS_OP_N,
        transb: CUBLAS_OP_N,
        m: n,
        n,
        k: n,
        alpha: 1.0,
        lda: n,
        ldb: n,
        beta: 0.0,
        ldc: n,
    }
}

/// One call that is not timed builds the kernel and warms the caches.
fn time_round(seconds: &mut Vec<f64>, mut call: impl FnMut() -> Result<()>) -> Result<()> {
    call()?;
    for _ in 0..CALLS_IN_A_ROUND {
        let start = Instant::now();
        call()?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    Ok(())
}

/// Uniform in `-1..1`.
fn random(length: usize, mut state: u64) -> Vec<f32> {
    let next = |_| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    (0..length).map(next).collect()
}

/// Compares every element with cuBLAS's, and the diagonal with a sum in `f64`.
fn check(n: usize, a: &[f32], b: &[f32], ours: &[f32], theirs: &[f32]) -> Result<()> {
    let limit = TOLERANCE * (n as f64).sqrt();
    let exact = |i: usize| {
        (0..n)
            .map(|k| f64::from(a[i * n + k]) * f64::from(b[k * n + i]))
            .sum()
    };
    let peer = theirs.iter().map(|value| f64::from(*value)).enumerate();
    for (at, wanted) in peer.chain((0..n).map(|i| (i * n + i, exact(i)))) {
        let is_close = (f64::from(ours[at]) - wanted).abs() <= limit;
        if !is_close {
            return Err(format!("n = {n}: element {at} is {}, not {wanted}", ours[at]).into());
        }
    }
    Ok(())
}
