//! One matrix product, written on slices, on `ndarray` and on `nalgebra`. The three take turns. Then
//! the iterator chains of `chains.rs`.
//!
//! `cargo bench --bench arrays -- [SIZE]`

mod chains;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use nalgebra::DMatrix;
use ndarray::Array2;
use omp_offload::prelude::*;
use omp_offload::profile::{self, Activity};

const ROUNDS: usize = 15;

#[offload]
fn of_slices(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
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

#[offload]
fn of_arrays(a: &Array2<f32>, b: &Array2<f32>, c: &mut Array2<f32>) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..c.nrows() {
        for j in 0..c.ncols() {
            let mut sum = 0.0;
            for k in 0..a.ncols() {
                sum += a[[i, k]] * b[[k, j]];
            }
            c[[i, j]] = sum;
        }
    }
}

#[offload]
fn of_matrices(a: &DMatrix<f32>, b: &DMatrix<f32>, c: &mut DMatrix<f32>) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..c.nrows() {
        for j in 0..c.ncols() {
            let mut sum = 0.0;
            for k in 0..a.ncols() {
                sum += a[(i, k)] * b[(k, j)];
            }
            c[(i, j)] = sum;
        }
    }
}

/// By the device's clock, or by the host's if it has no device.
fn time_of(product: impl FnOnce()) -> Duration {
    profile::reset();
    let start = Instant::now();
    product();
    let (elapsed, rows) = (start.elapsed(), profile::rows());
    let kernels = rows.iter().filter(|row| row.activity == Activity::Kernel);
    match omp_get_num_devices() {
        0 => elapsed,
        _ => kernels.map(|row| row.device_time).sum(),
    }
}

/// Whether `c` is the product, tried on a vector. The numbers are small integers, so all is exact.
fn is_product(a: &Array2<f32>, b: &Array2<f32>, c: &Array2<f32>) -> bool {
    let times = |matrix: &Array2<f32>, vector: &[f64]| -> Vec<f64> {
        let rows = matrix.rows().into_iter();
        rows.map(|row| row.iter().zip(vector).map(|(x, y)| f64::from(*x) * y).sum())
            .collect()
    };
    let vector = Vec::from_iter((0..c.ncols()).map(|_| fastrand::u8(1..).into()));
    times(a, &times(b, &vector)) == times(c, &vector)
}

#[offload]
fn main() -> ExitCode {
    let size = std::env::args().skip(1).find(|word| word != "--bench");
    let Ok(n @ 1..) = size.map_or(Ok(4096), |size| size.parse::<usize>()) else {
        eprintln!("usage: arrays [SIZE], where the size is a whole number above 0");
        return ExitCode::FAILURE;
    };
    let [a, b] =
        [0; 2].map(|_| Array2::from_shape_simple_fn((n, n), || fastrand::i8(-4..5).into()));
    let [first, second] = [&a, &b].map(|own| DMatrix::from_fn(n, n, |i, j| own[[i, j]]));
    let (mut flat, mut array, mut matrix) = (
        vec![0.0; n * n],
        Array2::zeros((n, n)),
        DMatrix::zeros(n, n),
    );
    let mut times = [const { Vec::new() }; 3];
    profile::enable();
    #[target_data(map(to = a, b, first, second), map(from = flat, array, matrix))]
    for _ in 0..=ROUNDS {
        let slices = [&a, &b].map(|own| own.as_slice().expect("it is in order"));
        times[0].push(time_of(|| of_slices(n, slices[0], slices[1], &mut flat)));
        times[1].push(time_of(|| of_arrays(&a, &b, &mut array)));
        times[2].push(time_of(|| of_matrices(&first, &second, &mut matrix)));
    }
    assert!(is_product(&a, &b, &array), "the product on arrays is wrong");
    assert!(array.iter().eq(&flat), "the product on slices is wrong");
    assert!(
        matrix.transpose().iter().eq(&flat),
        "the product on matrices is wrong"
    );

    let devices = omp_offload::devices();
    let device = devices.get(omp_get_default_device());
    let device = device.map_or("the host", |device| &device.name);
    println!(
        "f32 product of {n} x {n} on {device}: the median of {ROUNDS} turns, after one to warm up"
    );
    let medians = times.map(|mut times| times[1..].select_nth_unstable(ROUNDS / 2).1.as_secs_f64());
    for (name, median) in ["slices", "ndarray", "nalgebra"].into_iter().zip(medians) {
        let (rate, ratio) = (2e-9 * (n as f64).powi(3) / median, medians[0] / median);
        println!(
            "{name:<9}{:>10.3} ms{rate:>10.1} GFLOP/s{ratio:>7.3} of slices",
            1e3 * median
        );
    }
    chains::report(n);
    ExitCode::SUCCESS
}
