//! PolyBench's linear algebra kernels and its data mining. atax and bicg are split in two, since
//! their fused nests race.

use omp_offload::prelude::*;

use super::{ALPHA, BETA, all_close, close, noise, restore, total};
use crate::support::{NO_GOAL, Timer, Workload, cells, size};

pub const WORKLOADS: &[Workload] = &[
    ("2mm", NO_GOAL, two_mm_case),
    ("3mm", NO_GOAL, three_mm_case),
    ("atax", NO_GOAL, atax_case),
    ("bicg", NO_GOAL, bicg_case),
    ("doitgen", NO_GOAL, doitgen_case),
    ("mvt", NO_GOAL, mvt_case),
    ("covariance", NO_GOAL, covariance_case),
    ("correlation", NO_GOAL, correlation_case),
];

#[offload]
fn two_mm(
    [ni, nj, nk, nl]: [usize; 4],
    alpha: f64,
    beta: f64,
    [a, b, c]: [&[f64]; 3],
    tmp: &mut [f64],
    d: &mut [f64],
) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..ni {
        for j in 0..nj {
            tmp[i * nj + j] = 0.0;
            for k in 0..nk {
                tmp[i * nj + j] += alpha * a[i * nk + k] * b[k * nj + j];
            }
        }
    }
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..ni {
        for j in 0..nl {
            d[i * nl + j] *= beta;
            for k in 0..nj {
                d[i * nl + j] += tmp[i * nj + k] * c[k * nl + j];
            }
        }
    }
    taskwait!();
}

#[offload]
fn product(rows: usize, columns: usize, depth: usize, a: &[f64], b: &[f64], c: &mut [f64]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..rows {
        for j in 0..columns {
            c[i * columns + j] = 0.0;
            for k in 0..depth {
                c[i * columns + j] += a[i * depth + k] * b[k * columns + j];
            }
        }
    }
}

fn three_mm(
    [ni, nj, nk, nl, nm]: [usize; 5],
    [a, b, c, d]: [&[f64]; 4],
    e: &mut [f64],
    f: &mut [f64],
    g: &mut [f64],
) {
    product(ni, nj, nk, a, b, e);
    product(nj, nl, nm, c, d, f);
    product(ni, nl, nj, e, f, g);
    taskwait!();
}

#[offload]
fn atax(m: usize, n: usize, a: &[f64], x: &[f64], tmp: &mut [f64], y: &mut [f64]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..m {
        tmp[i] = 0.0;
        for j in 0..n {
            tmp[i] += a[i * n + j] * x[j];
        }
    }
    #[target(teams, distribute, parallel_for, nowait)]
    for j in 0..n {
        y[j] = 0.0;
        for i in 0..m {
            y[j] += a[i * n + j] * tmp[i];
        }
    }
    taskwait!();
}

#[offload]
fn bicg(m: usize, n: usize, a: &[f64], p: &[f64], r: &[f64], s: &mut [f64], q: &mut [f64]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for j in 0..m {
        s[j] = 0.0;
        for i in 0..n {
            s[j] += r[i] * a[i * m + j];
        }
    }
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..n {
        q[i] = 0.0;
        for j in 0..m {
            q[i] += a[i * m + j] * p[j];
        }
    }
    taskwait!();
}

/// Out of place, as the peer is: PolyBench's one scratch row can't be shared by threads.
#[offload]
fn doitgen(nr: usize, nq: usize, np: usize, a: &[f64], c4: &[f64], out: &mut [f64]) {
    #[target(teams, distribute, parallel_for)]
    for r in 0..nr {
        for q in 0..nq {
            for p in 0..np {
                let mut sum = 0.0;
                for s in 0..np {
                    sum += a[(r * nq + q) * np + s] * c4[s * np + p];
                }
                out[(r * nq + q) * np + p] = sum;
            }
        }
    }
}

#[offload]
fn mvt(n: usize, a: &[f64], y1: &[f64], y2: &[f64], x1: &mut [f64], x2: &mut [f64]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..n {
        for j in 0..n {
            x1[i] += a[i * n + j] * y1[j];
        }
    }
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..n {
        for j in 0..n {
            x2[i] += a[j * n + i] * y2[j];
        }
    }
    taskwait!();
}

#[offload]
fn means(m: usize, n: usize, data: &[f64], mean: &mut [f64]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for j in 0..m {
        mean[j] = 0.0;
        for i in 0..n {
            mean[j] += data[i * m + j];
        }
        mean[j] /= n as f64;
    }
}

#[offload]
fn covariance(m: usize, n: usize, data: &mut [f64], mean: &mut [f64], cov: &mut [f64]) {
    means(m, n, data, mean);
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..n {
        for j in 0..m {
            data[i * m + j] -= mean[j];
        }
    }
    #[target(teams, distribute, parallel_for, independent(cov), nowait)]
    for i in 0..m {
        for j in i..m {
            let mut sum = 0.0;
            for k in 0..n {
                sum += data[k * m + i] * data[k * m + j];
            }
            cov[i * m + j] = sum / (n as f64 - 1.0);
            cov[j * m + i] = sum / (n as f64 - 1.0);
        }
    }
    taskwait!();
}

#[offload]
fn correlation(
    m: usize,
    n: usize,
    data: &mut [f64],
    mean: &mut [f64],
    stddev: &mut [f64],
    corr: &mut [f64],
) {
    means(m, n, data, mean);
    #[target(teams, distribute, parallel_for, nowait)]
    for j in 0..m {
        let mut sum = 0.0;
        for i in 0..n {
            sum += (data[i * m + j] - mean[j]) * (data[i * m + j] - mean[j]);
        }
        let deviation = (sum / n as f64).sqrt();
        stddev[j] = if deviation <= 0.1 { 1.0 } else { deviation };
    }
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..n {
        for j in 0..m {
            data[i * m + j] = (data[i * m + j] - mean[j]) / ((n as f64).sqrt() * stddev[j]);
        }
    }
    #[target(teams, distribute, parallel_for, independent(corr), nowait)]
    for i in 0..m {
        for j in i..m {
            let mut sum = 0.0;
            for k in 0..n {
                sum += data[k * m + i] * data[k * m + j];
            }
            let value = if i == j { 1.0 } else { sum };
            corr[i * m + j] = value;
            corr[j * m + i] = value;
        }
    }
    taskwait!();
}

/// The serial `x * a`, for a row `x`.
fn row_times(x: &[f64], a: &[f64]) -> Vec<f64> {
    let mut out = vec![0.0; a.len() / x.len()];
    for (x, row) in x.iter().zip(a.chunks(out.len())) {
        for (out, a) in out.iter_mut().zip(row) {
            *out += x * a;
        }
    }
    out
}

/// The serial `a * x`.
fn times_column(a: &[f64], x: &[f64]) -> Vec<f64> {
    a.chunks(x.len())
        .map(|row| total(0..x.len(), |j| row[j] * x[j]))
        .collect()
}

#[offload]
fn two_mm_case() -> f64 {
    let [ni, nj, nk, nl] = size([37, 45, 51, 67], [1600, 1800, 2200, 2400]);
    let (a, b, c, before) = (
        noise(1, ni * nk),
        noise(2, nk * nj),
        noise(3, nj * nl),
        noise(4, ni * nl),
    );
    let (mut tmp, mut d, mut timer) = (vec![0.0; ni * nj], before.clone(), Timer::default());
    #[target_data(map(to = a, b, c, before), map(alloc = tmp), map(tofrom = d))]
    while timer.again() {
        restore(&before, &mut d);
        timer.time(|| {
            two_mm(
                [ni, nj, nk, nl],
                ALPHA,
                BETA,
                [&a, &b, &c],
                &mut tmp,
                &mut d,
            )
        });
    }
    for (i, _) in cells(ni, 1, 12) {
        let row = row_times(&row_times(&a[i * nk..][..nk], &b), &c);
        for j in 0..nl {
            close(
                (i, j),
                d[i * nl + j],
                ALPHA * row[j] + BETA * before[i * nl + j],
            );
        }
    }
    timer.median()
}

#[offload]
fn three_mm_case() -> f64 {
    let [ni, nj, nk, nl, nm] = size([37, 45, 51, 67, 71], [1600, 1800, 2000, 2200, 2400]);
    let (a, b, c, d) = (
        noise(1, ni * nk),
        noise(2, nk * nj),
        noise(3, nj * nm),
        noise(4, nm * nl),
    );
    let (mut e, mut f, mut g, mut timer) = (
        vec![0.0; ni * nj],
        vec![0.0; nj * nl],
        vec![0.0; ni * nl],
        Timer::default(),
    );
    #[target_data(map(to = a, b, c, d), map(alloc = e, f), map(from = g))]
    while timer.again() {
        timer.time(|| {
            three_mm(
                [ni, nj, nk, nl, nm],
                [&a, &b, &c, &d],
                &mut e,
                &mut f,
                &mut g,
            )
        });
    }
    for (i, _) in cells(ni, 1, 12) {
        all_close(
            &g[i * nl..][..nl],
            &row_times(&row_times(&row_times(&a[i * nk..][..nk], &b), &c), &d),
        );
    }
    timer.median()
}

#[offload]
fn atax_case() -> f64 {
    let (m, n) = size((117, 131), (1800, 2200));
    let (a, x) = (noise(1, m * n), noise(2, n));
    let (mut tmp, mut y, mut timer) = (vec![0.0; m], vec![0.0; n], Timer::default());
    #[target_data(map(to = a, x), map(alloc = tmp), map(from = y))]
    while timer.again() {
        timer.time(|| atax(m, n, &a, &x, &mut tmp, &mut y));
    }
    all_close(&y, &row_times(&times_column(&a, &x), &a));
    timer.median()
}

#[offload]
fn bicg_case() -> f64 {
    let (m, n) = size((117, 131), (1800, 2200));
    let (a, p, r) = (noise(1, n * m), noise(2, m), noise(3, n));
    let (mut s, mut q, mut timer) = (vec![0.0; m], vec![0.0; n], Timer::default());
    #[target_data(map(to = a, p, r), map(from = s, q))]
    while timer.again() {
        timer.time(|| bicg(m, n, &a, &p, &r, &mut s, &mut q));
    }
    all_close(&s, &row_times(&r, &a));
    all_close(&q, &times_column(&a, &p));
    timer.median()
}

#[offload]
fn doitgen_case() -> f64 {
    let (nq, nr, np) = size((11, 13, 37), (220, 250, 270));
    let (a, c4) = (noise(1, nr * nq * np), noise(2, np * np));
    let (mut out, mut timer) = (vec![0.0; a.len()], Timer::default());
    #[target_data(map(to = a, c4), map(from = out))]
    while timer.again() {
        timer.time(|| doitgen(nr, nq, np, &a, &c4, &mut out));
    }
    for (row, _) in cells(nr * nq, 1, 100) {
        all_close(
            &out[row * np..][..np],
            &row_times(&a[row * np..][..np], &c4),
        );
    }
    timer.median()
}

#[offload]
fn mvt_case() -> f64 {
    let n = size(131, 4000);
    let (a, y1, y2, before) = (noise(1, n * n), noise(2, n), noise(3, n), noise(4, n));
    let (mut x1, mut x2, mut timer) = (before.clone(), before.clone(), Timer::default());
    #[target_data(map(to = a, y1, y2, before), map(tofrom = x1, x2))]
    while timer.again() {
        restore(&before, &mut x1);
        restore(&before, &mut x2);
        timer.time(|| mvt(n, &a, &y1, &y2, &mut x1, &mut x2));
    }
    let (ay1, y2a) = (times_column(&a, &y1), row_times(&y2, &a));
    for i in 0..n {
        close(i, x1[i], before[i] + ay1[i]);
        close(i, x2[i], before[i] + y2a[i]);
    }
    timer.median()
}

/// The serial covariance of two columns.
fn moment(m: usize, n: usize, data: &[f64], i: usize, j: usize) -> f64 {
    let sum = |j: usize| total(0..n, |k| data[k * m + j]);
    (total(0..n, |k| data[k * m + i] * data[k * m + j]) - sum(i) * sum(j) / n as f64)
        / (n - 1) as f64
}

#[offload]
fn covariance_case() -> f64 {
    let (m, n) = size((67, 83), (2600, 3000));
    let before = noise(1, n * m);
    let (mut data, mut mean, mut cov, mut timer) = (
        before.clone(),
        vec![0.0; m],
        vec![0.0; m * m],
        Timer::default(),
    );
    #[target_data(map(to = before), map(alloc = data, mean), map(from = cov))]
    while timer.again() {
        restore(&before, &mut data);
        timer.time(|| covariance(m, n, &mut data, &mut mean, &mut cov));
    }
    for (i, j) in cells(m, m, 300) {
        close((i, j), cov[i * m + j], moment(m, n, &before, i, j));
    }
    timer.median()
}

#[offload]
fn correlation_case() -> f64 {
    let (m, n) = size((67, 83), (2600, 3000));
    let before = noise(1, n * m);
    let (mut data, mut mean, mut stddev) = (before.clone(), vec![0.0; m], vec![0.0; m]);
    let (mut corr, mut timer) = (vec![0.0; m * m], Timer::default());
    #[target_data(map(to = before), map(alloc = data, mean, stddev), map(from = corr))]
    while timer.again() {
        restore(&before, &mut data);
        timer.time(|| correlation(m, n, &mut data, &mut mean, &mut stddev, &mut corr));
    }
    let cov = |i: usize, j: usize| moment(m, n, &before, i, j);
    for (i, j) in cells(m, m, 300) {
        close(
            (i, j),
            corr[i * m + j],
            cov(i, j) / (cov(i, i) * cov(j, j)).sqrt(),
        );
    }
    timer.median()
}
