//! Small regions with known answers, one for each thing that a driver must get right.

use std::fmt::Debug;
use std::io::{self, Write};
use std::time::Instant;

use omp_offload::prelude::*;

type Outcome = Result<(), Box<dyn std::error::Error>>;
type Test = fn(usize) -> Outcome;

/// More than one team's worth, and no multiple of any team's size.
const N: usize = 5003;

/// Tests each device, or else the host, and gives whether all passed.
pub fn run_everywhere(out: &mut impl Write) -> io::Result<bool> {
    let devices = omp_offload::devices();
    let mut has_passed = true;
    for device in 0..devices.len().max(1) {
        let mut tests: Vec<(&str, Test)> = vec![
            ("a loop and its copies", copies),
            ("a reduction and atomics", sums),
            ("team memory and barriers", teams),
            ("a matrix product", product),
            ("a panic", fault),
        ];
        if devices.get(device).is_none_or(|own| own.has_f64) {
            tests.push(("f64", doubles));
        }
        writeln!(out, "\ntesting device {device}")?;
        for (name, test) in tests {
            write!(out, "  {name:<28}")?;
            // If the driver crashes, this shows where.
            out.flush()?;
            let start = Instant::now();
            let outcome = test(device);
            has_passed &= outcome.is_ok();
            match outcome {
                Ok(()) => writeln!(out, "ok ({:.2} s)", start.elapsed().as_secs_f64())?,
                Err(error) => writeln!(out, "FAILED: {error}")?,
            }
        }
    }
    Ok(has_passed)
}

fn expect<T: PartialEq + Debug>(got: &[T], expected: impl Fn(usize) -> T) -> Outcome {
    match (0..got.len()).find(|at| got[*at] != expected(*at)) {
        Some(at) => Err(format!("result {at} is {:?}, not {:?}", got[at], expected(at)).into()),
        None => Ok(()),
    }
}

#[offload]
fn copies(device: usize) -> Outcome {
    let x = Vec::from_iter((0..N).map(|i| i as f32));
    let (mut y, mut on_host) = (vec![1.0; N], vec![false; N]);
    let outcome = #[target(teams, distribute, parallel_for, device(device), fallible)]
    for i in 0..N {
        y[i] += 2.0 * x[i];
        on_host[i] = omp_is_initial_device();
    };
    outcome?;
    if on_host[0] && device < omp_get_num_devices() {
        return Err("it ran on the host".into());
    }
    expect(&y, |i| (2 * i + 1) as f32)
}

#[offload]
fn sums(device: usize) -> Outcome {
    let (mut total, mut counts) = (0, vec![0u32; 7]);
    let outcome = #[target(teams, distribute, parallel_for, reduction(+: total), device(device), fallible)]
    for i in 0..N {
        total += i;
        #[omp(atomic)]
        counts[i % 7] += 1;
    };
    outcome?;
    expect(&[total], |_| N * (N - 1) / 2)?;
    expect(&counts, |bin| (N - bin).div_ceil(7) as u32)
}

#[offload]
fn teams(device: usize) -> Outcome {
    let mut mirrored = vec![0; 64 * 9];
    let outcome = #[target(teams, distribute, thread_limit(64), device(device), fallible)]
    for block in 0..9 {
        let mut tile = [0; 64];
        #[omp(parallel)]
        {
            #[omp(for)]
            for i in 0..64 {
                tile[i] = block * 64 + i;
            }
            #[omp(for)]
            for i in 0..64 {
                mirrored[block * 64 + i] = tile[63 - i];
            }
        }
    };
    outcome?;
    expect(&mirrored, |at| at ^ 63)
}

#[offload]
fn product(device: usize) -> Outcome {
    let n = 67;
    let a = Vec::from_iter((0..n * n).map(|at| (at % 13) as f32));
    let b = Vec::from_iter((0..n * n).map(|at| (at % 7) as f32));
    let mut c = vec![0.0; n * n];
    let outcome = #[target(teams, distribute, parallel_for, device(device), fallible)]
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    };
    outcome?;
    expect(&c, |at| {
        (0..n).map(|k| a[at / n * n + k] * b[k * n + at % n]).sum()
    })
}

#[offload]
fn fault(device: usize) -> Outcome {
    let (mut out, indices) = (vec![0; 3], vec![2, 9, 0, 8]);
    // The host's own panic would be printed.
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| ()));
    let outcome = #[target(teams, distribute, parallel_for, device(device), fallible)]
    for i in 0..indices.len() {
        out[indices[i]] = i;
    };
    std::panic::set_hook(hook);
    match outcome {
        Err(error)
            if error
                .to_string()
                .contains("the len is 3 but the index is 9") =>
        {
            Ok(())
        }
        Err(error) => Err(error.into()),
        Ok(()) => Err("an index out of range went unnoticed".into()),
    }
}

#[offload]
fn doubles(device: usize) -> Outcome {
    let mut roots = vec![0.0; N];
    let outcome = #[target(
        teams,
        distribute,
        parallel_for,
        fp_model(precise),
        device(device),
        fallible
    )]
    for i in 0..N {
        roots[i] = (i as f64 / 3.0).sqrt();
    };
    outcome?;
    expect(&roots, |i| (i as f64 / 3.0).sqrt())
}
