//! PolyBench's solvers. Its row-by-row orders have no parallel loop, so these take the textbook's
//! orders by columns.

use omp_offload::prelude::*;

use super::{close, noise, total};
use crate::support::{NO_GOAL, Timer, Workload, cells, size};

pub const WORKLOADS: &[Workload] = &[
    ("cholesky", NO_GOAL, cholesky_case),
    ("durbin", 0.30, durbin_case),
    ("gramschmidt", NO_GOAL, gramschmidt_case),
    ("lu", NO_GOAL, lu_case),
    ("ludcmp", NO_GOAL, ludcmp_case),
    ("trisolv", NO_GOAL, trisolv_case),
];

/// By columns, left-looking. The lower triangle becomes the factor.
#[offload]
fn cholesky(n: usize, a: &mut [f64]) {
    for j in 0..n {
        #[target(teams, distribute, parallel_for, nowait)]
        for i in j..n {
            let mut sum = 0.0;
            for k in 0..j {
                sum += a[i * n + k] * a[j * n + k];
            }
            a[i * n + j] -= sum;
        }
        #[target(nowait)]
        {
            a[j * n + j] = a[j * n + j].sqrt();
        }
        #[target(teams, distribute, parallel_for, nowait)]
        for i in j + 1..n {
            a[i * n + j] /= a[j * n + j];
        }
    }
    taskwait!();
}

#[offload]
fn durbin(n: usize, r: &[f64], y: &mut [f64], z: &mut [f64]) {
    let (mut alpha, mut beta) = (-r[0], 1.0);
    #[target(nowait)]
    {
        y[0] = -r[0];
    }
    for k in 1..n {
        beta *= 1.0 - alpha * alpha;
        let mut sum = 0.0;
        #[target(teams, distribute, parallel_for, reduction(+: sum))]
        for i in 0..k {
            sum += r[k - i - 1] * y[i];
        }
        alpha = -(r[k] + sum) / beta;
        #[target(teams, distribute, parallel_for, nowait)]
        for i in 0..k {
            z[i] = y[i] + alpha * y[k - i - 1];
        }
        #[target(teams, distribute, parallel_for, nowait)]
        for i in 0..=k {
            y[i] = if i < k { z[i] } else { alpha };
        }
    }
    taskwait!();
}

#[offload]
fn gramschmidt(m: usize, n: usize, a: &mut [f64], q: &mut [f64], r: &mut [f64]) {
    for k in 0..n {
        let mut squares = 0.0f64;
        #[target(teams, distribute, parallel_for, reduction(+: squares))]
        for i in 0..m {
            squares += a[i * n + k] * a[i * n + k];
        }
        let norm = squares.sqrt();
        #[target(teams, distribute, parallel_for, nowait)]
        for i in 0..m {
            q[i * n + k] = a[i * n + k] / norm;
            if i == 0 {
                r[k * n + k] = norm;
            }
        }
        #[target(teams, distribute, parallel_for, nowait)]
        for j in k + 1..n {
            let mut sum = 0.0;
            for i in 0..m {
                sum += q[i * n + k] * a[i * n + j];
            }
            r[k * n + j] = sum;
            for i in 0..m {
                a[i * n + j] -= q[i * n + k] * sum;
            }
        }
    }
    taskwait!();
}

/// Right-looking, with no pivots.
#[offload]
fn lu(n: usize, a: &mut [f64]) {
    for k in 0..n {
        #[target(teams, distribute, parallel_for, nowait)]
        for i in k + 1..n {
            a[i * n + k] /= a[k * n + k];
        }
        #[target(teams, distribute, parallel_for, collapse(2), nowait)]
        for i in k + 1..n {
            for j in k + 1..n {
                a[i * n + j] -= a[i * n + k] * a[k * n + j];
            }
        }
    }
    taskwait!();
}

/// Doolittle's dot products, a row and a column at a time, and then both substitutions. `b` becomes
/// the solution's scratch.
#[offload]
fn ludcmp(n: usize, a: &mut [f64], b: &mut [f64], x: &mut [f64]) {
    for k in 0..n {
        #[target(teams, distribute, parallel_for, nowait)]
        for j in k..n {
            let mut w = a[k * n + j];
            for p in 0..k {
                w -= a[k * n + p] * a[p * n + j];
            }
            a[k * n + j] = w;
        }
        #[target(teams, distribute, parallel_for, nowait)]
        for i in k + 1..n {
            let mut w = a[i * n + k];
            for p in 0..k {
                w -= a[i * n + p] * a[p * n + k];
            }
            a[i * n + k] = w / a[k * n + k];
        }
    }
    for j in 0..n {
        #[target(teams, distribute, parallel_for, nowait)]
        for i in j + 1..n {
            b[i] -= a[i * n + j] * b[j];
        }
    }
    for j in (0..n).rev() {
        #[target(teams, distribute, parallel_for, nowait)]
        for i in 0..j {
            b[i] -= a[i * n + j] * (b[j] / a[j * n + j]);
        }
    }
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..n {
        x[i] = b[i] / a[i * n + i];
    }
    taskwait!();
}

/// By columns, in place, with the divisions put off so that a step is one region.
#[offload]
fn trisolv(n: usize, l: &[f64], x: &mut [f64]) {
    for j in 0..n {
        #[target(teams, distribute, parallel_for, nowait)]
        for i in j + 1..n {
            x[i] -= l[i * n + j] * (x[j] / l[j * n + j]);
        }
    }
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..n {
        x[i] /= l[i * n + i];
    }
    taskwait!();
}

/// Noise with a diagonal of 4 sqrt(n), which is clear of the noise's spectrum. Its lower triangle
/// is positive definite.
fn regular(n: usize) -> Vec<f64> {
    let mut a = noise(1, n * n);
    for i in 0..n {
        a[i * n + i] = 4.0 * (n as f64).sqrt();
    }
    a
}

#[offload]
fn cholesky_case() -> f64 {
    let n = size(53, 4000);
    let before = regular(n);
    let (mut a, mut timer) = (before.clone(), Timer::default());
    #[target_data(map(from = a))]
    while timer.again() {
        a.copy_from_slice(&before);
        target_update!(to = a);
        timer.time(|| cholesky(n, &mut a));
    }
    for (i, j) in cells(n, n, 2000) {
        close(
            (i, j),
            if j > i {
                a[i * n + j]
            } else {
                total(0..j + 1, |k| a[i * n + k] * a[j * n + k])
            },
            before[i * n + j],
        );
        assert!(a[i * n + i] > 0.0);
    }
    timer.median()
}

#[offload]
fn durbin_case() -> f64 {
    let n = size(53, 4000);
    let r = Vec::from_iter(noise(1, n).iter().map(|r| r * 0.1 / (n as f64).sqrt()));
    let (mut y, mut z, mut timer) = (vec![0.0; n], vec![0.0; n], Timer::default());
    #[target_data(map(to = r), map(alloc = z), map(from = y))]
    while timer.again() {
        timer.time(|| durbin(n, &r, &mut y, &mut z));
    }
    // The Yule-Walker equations.
    for i in 0..n {
        close(
            i,
            total(0..n, |j| {
                y[j] * if i == j { 1.0 } else { r[i.abs_diff(j) - 1] }
            }),
            -r[i],
        );
    }
    timer.median()
}

#[offload]
fn gramschmidt_case() -> f64 {
    // PolyBench's 2000 x 2600 has more columns than can be orthogonal, so the sides are swapped.
    let (m, n) = size((67, 43), (2600, 2000));
    let before = noise(1, m * n);
    let (mut a, mut q, mut r, mut timer) = (
        before.clone(),
        vec![0.0; m * n],
        vec![0.0; n * n],
        Timer::default(),
    );
    #[target_data(map(alloc = a), map(from = q, r))]
    while timer.again() {
        a.copy_from_slice(&before);
        target_update!(to = a);
        timer.time(|| gramschmidt(m, n, &mut a, &mut q, &mut r));
    }
    for (i, j) in cells(m, n, 500) {
        close(
            (i, j),
            total(0..j + 1, |k| q[i * n + k] * r[k * n + j]),
            before[i * n + j],
        );
    }
    for (i, j) in cells(n, n, 500) {
        close(
            (i, j),
            total(0..m, |k| q[k * n + i] * q[k * n + j]),
            f64::from(i == j),
        );
    }
    timer.median()
}

fn check_factors(n: usize, a: &[f64], before: &[f64]) {
    for (i, j) in cells(n, n, 1000) {
        close(
            (i, j),
            total(0..i.min(j) + 1, |k| {
                a[k * n + j] * if k == i { 1.0 } else { a[i * n + k] }
            }),
            before[i * n + j],
        );
    }
}

#[offload]
fn lu_case() -> f64 {
    let n = size(53, 4000);
    let before = regular(n);
    let (mut a, mut timer) = (before.clone(), Timer::default());
    #[target_data(map(from = a))]
    while timer.again() {
        a.copy_from_slice(&before);
        target_update!(to = a);
        timer.time(|| lu(n, &mut a));
    }
    check_factors(n, &a, &before);
    timer.median()
}

#[offload]
fn ludcmp_case() -> f64 {
    let n = size(53, 4000);
    let (before, right) = (regular(n), noise(2, n));
    let (mut a, mut b, mut x, mut timer) = (
        before.clone(),
        right.clone(),
        vec![0.0; n],
        Timer::default(),
    );
    #[target_data(map(alloc = b), map(from = a, x))]
    while timer.again() {
        a.copy_from_slice(&before);
        b.copy_from_slice(&right);
        target_update!(to = a, b);
        timer.time(|| ludcmp(n, &mut a, &mut b, &mut x));
    }
    check_factors(n, &a, &before);
    for i in 0..n {
        close(i, total(0..n, |j| before[i * n + j] * x[j]), right[i]);
    }
    timer.median()
}

#[offload]
fn trisolv_case() -> f64 {
    let n = size(53, 4000);
    let (l, b) = (regular(n), noise(2, n));
    let (mut x, mut timer) = (b.clone(), Timer::default());
    #[target_data(map(to = l), map(from = x))]
    while timer.again() {
        x.copy_from_slice(&b);
        target_update!(to = x);
        timer.time(|| trisolv(n, &l, &mut x));
    }
    for i in 0..n {
        close(i, total(0..i + 1, |j| l[i * n + j] * x[j]), b[i]);
    }
    timer.median()
}
