//! Loops of the same classes in other spellings, types and shapes, at a size that is not aligned.
//! They show how far the schedules carry. The host's run of the same loop is the wanted result.

use std::cell::Cell;

use omp_offload::prelude::*;

use crate::frame::{NO_GOAL, Result};
use crate::streams::{Case, Input, Output, Pass, case};

#[declare_target]
fn gelu(x: f32) -> f32 {
    0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x * x * x)).tanh())
}

#[offload]
fn bias_and_gelu(offloads: bool, a: &[f32], bias: &[f32], out: &mut [f32]) {
    #[target(teams, distribute, parallel_for, if(offloads))]
    for (out, row) in out
        .chunks_exact_mut(bias.len())
        .zip(a.chunks_exact(bias.len()))
    {
        for ((out, a), bias) in out.iter_mut().zip(row).zip(bias) {
            *out = gelu(a + bias);
        }
    }
}

#[offload]
fn masked_mean(offloads: bool, x: &[f32], mask: &[f32], mean: &mut [f32]) {
    let (mut sum, mut count) = (0.0, 0u32);
    #[target(teams, distribute, parallel_for, reduction(+: sum, count), if(offloads))]
    for i in 0..x.len() {
        if mask[i] > 0.0 {
            sum += x[i];
            count += 1;
        }
    }
    mean[0] = sum / count as f32;
}

#[offload]
fn triangular_matvec(offloads: bool, a: &[f32], x: &[f32], y: &mut [f32]) {
    let n = x.len();
    #[target(teams, distribute, parallel_for, if(offloads))]
    for i in 0..n {
        for j in 0..=i {
            y[i] += a[i * n + j] * x[j];
        }
    }
}

#[offload]
fn softmax(offloads: bool, n: usize, a: &[f32], out: &mut [f32]) {
    #[target(teams, distribute, parallel_for, if(offloads))]
    for (out, row) in out.chunks_exact_mut(n).zip(a.chunks_exact(n)) {
        let peak = row.iter().fold(f32::MIN, |peak, x| peak.max(*x));
        let total: f32 = row.iter().map(|x| (x - peak).exp()).sum();
        for (out, x) in out.iter_mut().zip(row) {
            *out = (x - peak).exp() / total;
        }
    }
}

#[offload]
fn flat_heat(offloads: bool, n: usize, u: &[f32], next: &mut [f32]) {
    #[target(teams, distribute, parallel_for, if(offloads))]
    for (at, next) in next.iter_mut().enumerate() {
        let (i, j) = (at / n, at % n);
        *next = if i == 0 || j == 0 || i == n - 1 || j == n - 1 {
            u[at]
        } else {
            0.2 * (u[at] + u[at - n] + u[at + n] + u[at - 1] + u[at + 1])
        };
    }
}

/// A sweep with its test for convergence. Each cell looks up its rate, by an index that nothing proves.
#[offload]
fn relax(offloads: bool, n: usize, u: &[f32], grain: &[f32], next: &mut [f32]) -> f32 {
    const RATES: [f32; 4] = [0.25, 0.2, 0.125, 0.05];
    let mut change = 0.0f32;
    #[target(teams, distribute, parallel_for, collapse(2), reduction(max: change), if(offloads))]
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            let at = i * n + j;
            let flow = u[at - n] + u[at + n] + u[at - 1] + u[at + 1] - 4.0 * u[at];
            let step = RATES[(grain[at].abs() * 3.5) as usize] * flow;
            next[at] = u[at] + step;
            change = change.max(step.abs());
        }
    }
    change
}

#[offload]
fn sobel(offloads: bool, n: usize, image: &[u8], out: &mut [u8]) {
    #[target(teams, distribute, parallel_for, collapse(2), if(offloads))]
    for y in 1..n - 1 {
        for x in 1..n - 1 {
            let at = |dy: usize, dx: usize| i32::from(image[(y + dy - 1) * n + x + dx - 1]);
            let across = at(0, 2) + 2 * at(1, 2) + at(2, 2) - at(0, 0) - 2 * at(1, 0) - at(2, 0);
            let down = at(2, 0) + 2 * at(2, 1) + at(2, 2) - at(0, 0) - 2 * at(0, 1) - at(0, 2);
            out[y * n + x] = (across.abs() + down.abs()).min(255) as u8;
        }
    }
}

#[offload]
fn channels_last(offloads: bool, channels: usize, pixels: usize, a: &[f64], out: &mut [f64]) {
    #[target(teams, distribute, parallel_for, if(offloads))]
    for image in 0..a.len() / (channels * pixels) {
        for c in 0..channels {
            for p in 0..pixels {
                out[(image * pixels + p) * channels + c] = a[(image * channels + c) * pixels + p];
            }
        }
    }
}

#[offload]
fn binned(offloads: bool, samples: &[f32], bins: &mut [u32]) {
    #[target(teams, distribute, parallel_for, if(offloads))]
    for sample in samples {
        #[omp(atomic)]
        bins[(sample.abs() * 999.0) as usize] += 1;
    }
}

/// `kernel`'s first argument says whether to offload.
pub fn row<I: Input, O: Output>(
    pass: &mut Pass,
    case: Case,
    kernel: impl Fn(bool, &[I], &[I], &mut [O]),
) -> Result<()> {
    pass.row(
        case,
        |a, b, out| kernel(true, a, b, out),
        |_, a, b, out| kernel(false, a, b, out),
    )
}

pub fn run(pass: &mut Pass, even: usize) -> Result<()> {
    let (n, width) = (even - 1, even / 16 - 1);
    let (all, rows) = (n * n, n * n / width);
    let square = |name, lengths| case(name, format!("{n}²"), lengths, NO_GOAL);
    let oblong = |name, other| {
        let size = format!("{rows} × {width}");
        case(name, size, [rows * width, other, rows * width], NO_GOAL)
    };
    row(pass, oblong("bias and GELU", width), bias_and_gelu)?;
    row(pass, oblong("softmax", 0), |on, a, _, out| {
        softmax(on, width, a, out)
    })?;
    let mean = Case {
        tolerance: 1e-6,
        ..square("masked mean", [all, all, 1])
    };
    row(pass, mean, masked_mean)?;
    let triangle = Case {
        unread: all / 2,
        ..square("triangular matvec", [all, n, n])
    };
    row(pass, triangle, triangular_matvec)?;
    let heat = square("flat stencil with edges", [all, 0, all]);
    row(pass, heat, |on, u, _, next| flat_heat(on, n, u, next))?;
    let (size, changes) = (format!("{even}²"), Cell::new(None));
    let checked = case(
        "stencil with a reduction and a check",
        size,
        [even * even; 3],
        0.85,
    );
    row(pass, checked, |on, u, grain, next| {
        let change = relax(on, even, u, grain, next);
        let earlier = changes.replace(Some(change));
        assert_eq!(
            change,
            earlier.unwrap_or(change),
            "the host and the device differ"
        );
    })?;
    let bytes = case(
        "Sobel on bytes",
        format!("{even}²"),
        [even * even, 0, even * even],
        NO_GOAL,
    );
    row(pass, bytes, |on, image, _, out| sobel(on, even, image, out))?;
    let (images, channels) = (even / 128, 65);
    let (size, length) = (
        format!("{images} × {channels} × {n}"),
        images * channels * n,
    );
    let permutation = case("channels last f64", size, [length, 0, length], NO_GOAL);
    row(pass, permutation, |on, a, _, out| {
        channels_last(on, channels, n, a, out)
    })?;
    let floats = Case {
        tolerance: 0.0,
        ..square("histogram of floats", [all, 0, 1000])
    };
    row(pass, floats, |on, samples, _, bins| {
        binned(on, samples, bins)
    })
}
