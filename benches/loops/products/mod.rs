//! The rows that arithmetic limits: matrix products and their kin. An NVIDIA GPU's peer is cuBLAS,
//! and a CPU device's is the faster of OpenBLAS and faer.

mod host;
mod kernels;
mod peers;

use std::time::Duration;

use cudarc::cublas::sys::cublasComputeType_t::*;
use omp_offload::prelude::*;
use rayon::prelude::*;

use crate::cuda::Cuda;
use crate::frame::{Bench, NO_GOAL, Result, Row, Work, random};
use kernels::{SIDE, Sizes};
use peers::{Element, Gemm};

/// How many of a result's elements are compared with a sum in `f64`.
const SAMPLES: usize = 4096;
/// What the output holds before the loop runs.
const UNTOUCHED: f64 = 30_000.0;

/// An input's elements, by index.
type Input<'a> = &'a (dyn Fn(usize) -> f64 + Sync);
/// What the element at a batch, a row and a column should be.
type Wanted = fn(&Case, [Input; 2], [usize; 3]) -> f64;

const BIAS_AND_RELU: Wanted =
    |case, inputs, at| (0.5 * case.sum(inputs, at, usize::MAX) + inputs[1](at[2])).max(0.0);
const MIN_PLUS: Wanted = |case, inputs, at| {
    let terms = case.terms(inputs, at);
    terms.map(|[x, y]| x + y).fold(f64::INFINITY, f64::min)
};

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    sizes: Sizes,
    least: f64,
    /// The peer's product, which has as many terms.
    gemm: Gemm,
    wanted: Wanted,
    /// For each square root of the depth.
    tolerance: f64,
}

fn case(name: &'static str, sizes: Sizes, least: f64) -> Case {
    Case {
        name,
        sizes,
        least,
        gemm: Gemm {
            sizes,
            turned: [false; 2],
            compute: CUBLAS_COMPUTE_32F,
        },
        wanted: |case, inputs, at| case.terms(inputs, at).map(|[x, y]| x * y).sum(),
        // Summing in `f32` stays well under this, and TF32 does not.
        tolerance: 2e-5,
    }
}

impl Case {
    fn turned(mut self, turned: [bool; 2]) -> Self {
        self.gemm.turned = turned;
        self
    }

    fn computed(
        mut self,
        compute: cudarc::cublas::sys::cublasComputeType_t,
        tolerance: f64,
    ) -> Self {
        (self.gemm.compute, self.tolerance) = (compute, tolerance);
        self
    }

    fn wanting(self, wanted: Wanted) -> Self {
        Self { wanted, ..self }
    }

    /// A triangle has half of the terms.
    fn halved(mut self) -> Self {
        self.gemm.sizes[1] /= 2;
        self
    }

    fn terms(
        &self,
        [a, b]: [Input; 2],
        [batch, i, j]: [usize; 3],
    ) -> impl Iterator<Item = [f64; 2]> {
        let ([_, m, n, k], turned) = (self.sizes, self.gemm.turned);
        (0..k).map(move |p| {
            let x = batch * m * k + if turned[0] { p * m + i } else { i * k + p };
            let y = batch * k * n + if turned[1] { j * k + p } else { p * n + j };
            [a(x), b(y)]
        })
    }

    fn sum(&self, inputs: [Input; 2], at: [usize; 3], terms: usize) -> f64 {
        self.terms(inputs, at).take(terms).map(|[x, y]| x * y).sum()
    }

    /// The last element is always among the samples.
    fn check<I: Element, O: Element>(&self, [a, b]: [&[I]; 2], c: &[O]) -> Result<()> {
        let [_, m, n, k] = self.sizes;
        let inputs: [Input; 2] = [&|at| a[at].into(), &|at| b[at].into()];
        let mut samples = random(SAMPLES.min((1 << 24) / k), 3, |x| {
            (x * c.len() as f64) as usize
        });
        samples.push(c.len() - 1);
        let wrong = samples.into_par_iter().find_map_any(|at| {
            let wanted = (self.wanted)(self, inputs, [at / (m * n), at / n % m, at % n]);
            let found: f64 = c[at].into();
            let is_close = (found - wanted).abs() <= self.tolerance * (k as f64).sqrt();
            (!is_close).then(|| format!("{}: element {at} is {found}, not {wanted}", self.name))
        });
        wrong.map_or(Ok(()), |message| Err(message.into()))
    }
}

type Kernel<I, O> = fn(Sizes, &[I], &[I], &mut [O]);

#[offload]
fn measure<I: Element, O: Element, P: FnMut() -> Result<Duration>>(
    bench: &mut Bench,
    case: Case,
    kernel: Kernel<I, O>,
    peer: (&'static str, impl FnOnce([&[I]; 2]) -> Result<P>),
) -> Result<()> {
    let [batches, m, n, k] = case.sizes;
    let size = match batches {
        1 if m == n && n == k => n.to_string(),
        1 => format!("{m}×{n}×{k}"),
        _ => format!("{batches} of {m}×{n}×{k}"),
    };
    if !bench.wants(&format!("{} {size}", case.name)) {
        return Ok(());
    }
    let input = |length, seed| random(batches * length, seed, |x| I::nearest(2.0 * x - 1.0));
    let (a, b) = (input(m * k, 1), input(k * n, 2));
    let mut c = vec![O::nearest(UNTOUCHED); batches * m * n];
    let row = Row {
        name: case.name.into(),
        size,
        work: Work::Operations(2.0 * case.gemm.sizes.iter().product::<usize>() as f64),
        peer: peer.0,
        least: case.least,
    };
    let peer = peer.1([&a, &b])?;
    let (mut record, stopwatch) = (None, bench.stopwatch()?);
    #[target_data(map(to = a, b), map(tofrom = c))]
    {
        let ours = || stopwatch(&mut || kernel(case.sizes, &a, &b, &mut c));
        record.replace(bench.measure(row, ours, peer)?);
    }
    case.check([&a, &b], &c)?;
    record.inspect(|record| bench.accept(record));
    Ok(())
}

fn row<I: Element, O: Element>(bench: &mut Bench, case: Case, kernel: Kernel<I, O>) -> Result<()> {
    let cuda = bench.cuda.clone().ok_or("cuBLAS needs an NVIDIA GPU")?;
    let name = match case.gemm.compute {
        CUBLAS_COMPUTE_32F_FAST_TF32 => "cuBLAS with TF32",
        _ => "cuBLAS",
    };
    let peer = |inputs: [&[I]; 2]| peers::cublas::<I, O>(cuda, case.gemm, inputs);
    measure(bench, case, kernel, (name, peer))
}

const fn square(n: usize) -> Sizes {
    [1, n, n, n]
}

pub fn run(bench: &mut Bench) -> Result<()> {
    if bench.cuda.is_some() {
        singles(bench)?;
        tensor_cores(bench)?;
        shapes(bench)?;
        triangles(bench)
    } else if bench.device.as_ref().is_some_and(|device| !device.is_gpu) {
        [1536, 2048].into_iter().try_for_each(|n| {
            let peer = ("OpenBLAS or faer", |inputs: [&[f32]; 2]| {
                peers::on_cpu(n, inputs)
            });
            measure(
                bench,
                case("matmul f32", square(n), 0.75),
                kernels::single,
                peer,
            )
        })
    } else if bench.device.is_none() {
        host::run(bench)
    } else {
        Ok(())
    }
}

/// What cuBLAS takes for so many operations, at its rate in a large `f32` product.
pub fn cublas_pace(cuda: Cuda, operations: f64) -> Result<impl FnMut() -> Result<Duration>> {
    const N: usize = 4096;
    let input = random(N * N, 1, |x| x as f32 - 0.5);
    let gemm = case("", square(N), NO_GOAL).gemm;
    let mut time = peers::cublas::<f32, f32>(cuda, gemm, [&input; 2])?;
    Ok(move || Ok(time()?.mul_f64(operations / (2 * N.pow(3)) as f64)))
}

fn singles(bench: &mut Bench) -> Result<()> {
    for (n, least) in [(4096, 0.95), (1024, 0.85), (4097, 0.85)] {
        row(bench, case("matmul f32", square(n), least), kernels::single)?;
    }
    let own = case(
        "matmul f32, on a `Matrix` of the user's",
        square(4096),
        0.95,
    );
    row(bench, own, kernels::own_matrix)?;
    let large = |name| case(name, square(4096), 0.85);
    row(
        bench,
        large("matmul f32, a transposed").turned([true, false]),
        kernels::a_turned,
    )?;
    row(
        bench,
        large("matmul f32, b transposed").turned([false, true]),
        kernels::b_turned,
    )?;
    let fused = large("matmul f32, bias and ReLU").wanting(BIAS_AND_RELU);
    row(bench, fused, kernels::bias_and_relu)?;
    for sizes in [
        [64, 512, 512, 512],
        [4096, 64, 64, 64],
        [65_536, 16, 16, 16],
    ] {
        row(
            bench,
            case("matmul f32, batched", sizes, 0.85),
            kernels::batched,
        )?;
    }
    let min_plus = case("min-plus product f32", square(4096), 0.45).wanting(MIN_PLUS);
    row(bench, min_plus, kernels::min_plus)
}

fn tensor_cores(bench: &mut Bench) -> Result<()> {
    // Tensor cores round their sums toward zero.
    let halves = |name, sizes, least| case(name, sizes, least).computed(CUBLAS_COMPUTE_32F, 1e-4);
    for (n, least) in [(4096, 0.8), (8192, 0.8), (1024, NO_GOAL), (4097, NO_GOAL)] {
        row(bench, halves("matmul f16", square(n), least), kernels::half)?;
    }
    row(
        bench,
        halves("matmul bf16", square(4096), 0.8),
        kernels::brain,
    )?;
    for (sizes, least) in [(square(4096), 0.8), ([32, 2048, 2048, 64], NO_GOAL)] {
        let narrow = case("matmul f16 to f16, b transposed", sizes, least).turned([false, true]);
        row(
            bench,
            narrow.computed(CUBLAS_COMPUTE_32F, 1e-3),
            kernels::half_to_half,
        )?;
    }
    for (n, least) in [(4096, 0.8), (1024, NO_GOAL)] {
        let double = case("matmul f64", square(n), least).computed(CUBLAS_COMPUTE_64F, 1e-13);
        row(bench, double, kernels::double)?;
    }
    let relaxed = case("matmul f32, relaxed", square(4096), 0.7);
    row(
        bench,
        relaxed.computed(CUBLAS_COMPUTE_32F_FAST_TF32, 2e-3),
        kernels::relaxed,
    )
}

fn shapes(bench: &mut Bench) -> Result<()> {
    for (name, [m, n, k]) in [
        ("tall product f32", [262_144, 64, 64]),
        ("skinny product f32", [8192, 16, 4096]),
        ("wide product f32", [8, 8192, 4096]),
        ("deep product f32", [64, 64, 262_144]),
    ] {
        row(bench, case(name, [1, m, n, k], NO_GOAL), kernels::single)?;
    }
    let sizes = [1, 128, 16 * SIDE * SIDE, 128 * 9];
    let layer = case("convolution layer f32", sizes, NO_GOAL).wanting(|case, [a, b], [_, i, j]| {
        let (k, [image, y, x]) = (
            case.sizes[3],
            [j / (SIDE * SIDE), j / SIDE % SIDE, j % SIDE],
        );
        let line = |p: usize| (image * (k / 9) + p / 9) * (SIDE + 2) + y + p / 3 % 3;
        (0..k)
            .map(|p| a(i * k + p) * b(line(p) * (SIDE + 2) + x + p % 3))
            .sum()
    });
    row(bench, layer, kernels::convolution)
}

fn triangles(bench: &mut Bench) -> Result<()> {
    let half = |name, sizes| case(name, sizes, NO_GOAL).halved();
    let lower = half("lower half of a product f32", square(4096)).wanting(|case, inputs, at| {
        if at[2] <= at[1] {
            case.sum(inputs, at, usize::MAX)
        } else {
            UNTOUCHED
        }
    });
    row(bench, lower.turned([false, true]), kernels::lower_half)?;
    let triangular = half("triangular product f32", square(4096))
        .wanting(|case, inputs, at| case.sum(inputs, at, at[1] + 1));
    row(bench, triangular, kernels::triangular)?;
    let causal = half("causal scores f32", [16, 2048, 2048, 128]).wanting(|case, inputs, at| {
        if at[2] <= at[1] {
            0.125 * case.sum(inputs, at, usize::MAX)
        } else {
            -1e9
        }
    });
    row(bench, causal.turned([false, true]), kernels::causal)
}
