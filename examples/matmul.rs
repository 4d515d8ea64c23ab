//! Multiplies two matrices with the plain triple loop, on the best device or else on the host.
//!
//! `cargo run --release --example matmul [SIZE]`

use std::process::ExitCode;
use std::time::{Duration, Instant};

use omp_offload::prelude::*;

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

fn serial_matmul(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            c[i * n + j] = (0..n).map(|k| a[i * n + k] * b[k * n + j]).sum();
        }
    }
}

fn timed(run: impl FnOnce()) -> Duration {
    let start = Instant::now();
    run();
    start.elapsed()
}

fn main() -> ExitCode {
    let Ok(n) = std::env::args()
        .nth(1)
        .map_or(Ok(1000), |size| size.parse::<usize>())
    else {
        eprintln!("usage: matmul [SIZE], where SIZE is a whole number");
        return ExitCode::FAILURE;
    };
    let matrix = |step: usize| {
        Vec::from_iter((0..n * n).map(|index| (index * step % 1009) as f32 / 1009.0 - 0.5))
    };
    let (a, b) = (matrix(31), matrix(57));
    let (mut expected, mut c) = (vec![0.0; n * n], vec![0.0; n * n]);

    let devices = omp_offload::devices();
    match devices.get(omp_get_default_device()) {
        Some(device) => println!("device:              {} ({})", device.name, device.plugin),
        None => println!("device:              the host"),
    }
    println!("size:                {n} x {n}");
    println!(
        "serial:              {:.2?}",
        timed(|| serial_matmul(n, &a, &b, &mut expected))
    );
    println!(
        "offloaded, first:    {:.2?} (builds the kernel)",
        timed(|| matmul(n, &a, &b, &mut c))
    );
    println!(
        "offloaded, again:    {:.2?} (with copies)",
        timed(|| matmul(n, &a, &b, &mut c))
    );

    let differences = c
        .iter()
        .zip(&expected)
        .map(|(got, wanted)| (got - wanted).abs());
    let largest = differences.max_by(f32::total_cmp).unwrap_or(0.0);
    println!("largest difference:  {largest:e}");
    // Fused multiply-adds round each of the `n` terms differently.
    if largest <= n as f32 * f32::EPSILON {
        println!("PASSED");
        ExitCode::SUCCESS
    } else {
        println!("FAILED");
        ExitCode::FAILURE
    }
}
