//! PolyBench's BLAS kernels. symm and trmm leave its nests, whose outer loops carry a dependence,
//! and syr2k sums in a variable.

use omp_offload::prelude::*;

use super::{ALPHA, BETA, all_close, close, noise, restore, total};
use crate::support::{NO_GOAL, Timer, Workload, cells, size};

pub const WORKLOADS: &[Workload] = &[
    ("gemm", NO_GOAL, gemm_case),
    ("gemver", NO_GOAL, gemver_case),
    ("gesummv", NO_GOAL, gesummv_case),
    ("symm", NO_GOAL, symm_case),
    ("syrk", NO_GOAL, syrk_case),
    ("syr2k", 0.70, syr2k_case),
    ("trmm", 0.60, trmm_case),
];

#[offload]
#[allow(clippy::too_many_arguments)]
fn gemm(
    ni: usize,
    nj: usize,
    nk: usize,
    alpha: f64,
    beta: f64,
    a: &[f64],
    b: &[f64],
    c: &mut [f64],
) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..ni {
        for j in 0..nj {
            c[i * nj + j] *= beta;
        }
        for k in 0..nk {
            for j in 0..nj {
                c[i * nj + j] += alpha * a[i * nk + k] * b[k * nj + j];
            }
        }
    }
}

#[offload]
fn gemver(
    n: usize,
    alpha: f64,
    beta: f64,
    a: &mut [f64],
    [u1, v1, u2, v2, y, z]: [&[f64]; 6],
    x: &mut [f64],
    w: &mut [f64],
) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..n {
        for j in 0..n {
            a[i * n + j] += u1[i] * v1[j] + u2[i] * v2[j];
        }
    }
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..n {
        for j in 0..n {
            x[i] += beta * a[j * n + i] * y[j];
        }
        x[i] += z[i];
    }
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..n {
        for j in 0..n {
            w[i] += alpha * a[i * n + j] * x[j];
        }
    }
    taskwait!();
}

#[offload]
fn gesummv(n: usize, alpha: f64, beta: f64, a: &[f64], b: &[f64], x: &[f64], y: &mut [f64]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        let (mut ax, mut bx) = (0.0, 0.0);
        for j in 0..n {
            ax += a[i * n + j] * x[j];
            bx += b[i * n + j] * x[j];
        }
        y[i] = alpha * ax + beta * bx;
    }
}

/// Only the lower triangle of the symmetric `a` is read.
#[offload]
fn symm(m: usize, n: usize, alpha: f64, beta: f64, a: &[f64], b: &[f64], c: &mut [f64]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..m {
                let aik = if k <= i { a[i * m + k] } else { a[k * m + i] };
                sum += aik * b[k * n + j];
            }
            c[i * n + j] = alpha * sum + beta * c[i * n + j];
        }
    }
}

#[offload]
fn syrk(n: usize, m: usize, alpha: f64, beta: f64, a: &[f64], c: &mut [f64]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        for j in 0..=i {
            c[i * n + j] *= beta;
        }
        for k in 0..m {
            for j in 0..=i {
                c[i * n + j] += alpha * a[i * m + k] * a[j * m + k];
            }
        }
    }
}

#[offload]
fn syr2k(n: usize, m: usize, alpha: f64, beta: f64, a: &[f64], b: &[f64], c: &mut [f64]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        for j in 0..=i {
            let mut sum = 0.0;
            for k in 0..m {
                sum += a[j * m + k] * b[i * m + k] + b[j * m + k] * a[i * m + k];
            }
            c[i * n + j] = alpha * sum + beta * c[i * n + j];
        }
    }
}

/// `out = alpha * a^T * b` for a unit lower `a`. Out of place, as cuBLAS has it.
#[offload]
fn trmm(m: usize, n: usize, alpha: f64, a: &[f64], b: &[f64], out: &mut [f64]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..m {
        for j in 0..n {
            let mut sum = b[i * n + j];
            for k in i + 1..m {
                sum += a[k * m + i] * b[k * n + j];
            }
            out[i * n + j] = alpha * sum;
        }
    }
}

#[offload]
fn gemm_case() -> f64 {
    let (ni, nj, nk) = size((67, 75, 83), (2000, 2300, 2600));
    let (a, b, before) = (noise(1, ni * nk), noise(2, nk * nj), noise(3, ni * nj));
    let (mut c, mut timer) = (before.clone(), Timer::default());
    #[target_data(map(to = a, b, before), map(tofrom = c))]
    while timer.again() {
        restore(&before, &mut c);
        timer.time(|| gemm(ni, nj, nk, ALPHA, BETA, &a, &b, &mut c));
    }
    for (i, j) in cells(ni, nj, 300) {
        close(
            (i, j),
            c[i * nj + j],
            BETA * before[i * nj + j] + ALPHA * total(0..nk, |k| a[i * nk + k] * b[k * nj + j]),
        );
    }
    timer.median()
}

#[offload]
fn gemver_case() -> f64 {
    let n = size(131, 4000);
    let [u1, v1, u2, v2, y, z, x0, w0] = [1, 2, 3, 4, 5, 6, 7, 8].map(|seed| noise(seed, n));
    let before = noise(9, n * n);
    let (mut a, mut x, mut w, mut timer) =
        (before.clone(), x0.clone(), w0.clone(), Timer::default());
    #[target_data(map(to = u1, v1, u2, v2, y, z, before, x0, w0), map(tofrom = a, x, w))]
    while timer.again() {
        for (from, to) in [(&before, &mut a), (&x0, &mut x), (&w0, &mut w)] {
            restore(from, to);
        }
        timer.time(|| {
            gemver(
                n,
                ALPHA,
                BETA,
                &mut a,
                [&u1, &v1, &u2, &v2, &y, &z],
                &mut x,
                &mut w,
            )
        });
    }
    let want_a = |i: usize, j: usize| before[i * n + j] + u1[i] * v1[j] + u2[i] * v2[j];
    let want_x =
        Vec::from_iter((0..n).map(|i| x0[i] + z[i] + BETA * total(0..n, |j| want_a(j, i) * y[j])));
    all_close(&x, &want_x);
    all_close(
        &w,
        &Vec::from_iter((0..n).map(|i| w0[i] + ALPHA * total(0..n, |j| want_a(i, j) * want_x[j]))),
    );
    for (i, j) in cells(n, n, 300) {
        close((i, j), a[i * n + j], want_a(i, j));
    }
    timer.median()
}

#[offload]
fn gesummv_case() -> f64 {
    let n = size(131, 2800);
    let (a, b, x) = (noise(1, n * n), noise(2, n * n), noise(3, n));
    let (mut y, mut timer) = (vec![0.0; n], Timer::default());
    #[target_data(map(to = a, b, x), map(from = y))]
    while timer.again() {
        timer.time(|| gesummv(n, ALPHA, BETA, &a, &b, &x, &mut y));
    }
    for i in 0..n {
        close(
            i,
            y[i],
            total(0..n, |j| {
                (ALPHA * a[i * n + j] + BETA * b[i * n + j]) * x[j]
            }),
        );
    }
    timer.median()
}

#[offload]
fn symm_case() -> f64 {
    let (m, n) = size((67, 83), (2000, 2600));
    let (a, b, before) = (noise(1, m * m), noise(2, m * n), noise(3, m * n));
    let (mut c, mut timer) = (before.clone(), Timer::default());
    #[target_data(map(to = a, b, before), map(tofrom = c))]
    while timer.again() {
        restore(&before, &mut c);
        timer.time(|| symm(m, n, ALPHA, BETA, &a, &b, &mut c));
    }
    for (i, j) in cells(m, n, 300) {
        close(
            (i, j),
            c[i * n + j],
            BETA * before[i * n + j]
                + ALPHA * total(0..m, |k| a[i.max(k) * m + i.min(k)] * b[k * n + j]),
        );
    }
    timer.median()
}

#[offload]
fn syrk_case() -> f64 {
    let (m, n) = size((67, 83), (2000, 2600));
    let (a, before) = (noise(1, n * m), noise(3, n * n));
    let (mut c, mut timer) = (before.clone(), Timer::default());
    #[target_data(map(to = a, before), map(tofrom = c))]
    while timer.again() {
        restore(&before, &mut c);
        timer.time(|| syrk(n, m, ALPHA, BETA, &a, &mut c));
    }
    for (i, j) in cells(n, n, 600) {
        let old = before[i * n + j];
        close(
            (i, j),
            c[i * n + j],
            if j > i {
                old
            } else {
                BETA * old + ALPHA * total(0..m, |k| a[i * m + k] * a[j * m + k])
            },
        );
    }
    timer.median()
}

#[offload]
fn syr2k_case() -> f64 {
    let (m, n) = size((67, 83), (2000, 2600));
    let (a, b, before) = (noise(1, n * m), noise(2, n * m), noise(3, n * n));
    let (mut c, mut timer) = (before.clone(), Timer::default());
    #[target_data(map(to = a, b, before), map(tofrom = c))]
    while timer.again() {
        restore(&before, &mut c);
        timer.time(|| syr2k(n, m, ALPHA, BETA, &a, &b, &mut c));
    }
    let ab = |i: usize, j: usize| total(0..m, |k| a[i * m + k] * b[j * m + k]);
    for (i, j) in cells(n, n, 600) {
        let old = before[i * n + j];
        close(
            (i, j),
            c[i * n + j],
            if j > i {
                old
            } else {
                BETA * old + ALPHA * (ab(i, j) + ab(j, i))
            },
        );
    }
    timer.median()
}

#[offload]
fn trmm_case() -> f64 {
    let (m, n) = size((67, 83), (2000, 2600));
    let (a, b) = (noise(1, m * m), noise(2, m * n));
    let (mut out, mut timer) = (vec![0.0; m * n], Timer::default());
    #[target_data(map(to = a, b), map(from = out))]
    while timer.again() {
        timer.time(|| trmm(m, n, ALPHA, &a, &b, &mut out));
    }
    let lower = |i: usize, j: usize| {
        if i > j {
            a[i * m + j]
        } else {
            f64::from(i == j)
        }
    };
    for (i, j) in cells(m, n, 300) {
        close(
            (i, j),
            out[i * n + j],
            ALPHA * total(0..m, |k| lower(k, i) * b[k * n + j]),
        );
    }
    timer.median()
}
