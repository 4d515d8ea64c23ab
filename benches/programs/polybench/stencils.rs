//! PolyBench's stencils. At the large size, two steps are checked against the serial loops, and the
//! whole run must stay bounded.

use omp_offload::prelude::*;

use super::{all_close, noise};
use crate::support::{NO_GOAL, Timer, Workload, size};

pub const WORKLOADS: &[Workload] = &[
    ("adi", 0.25, adi_case),
    ("fdtd-2d", NO_GOAL, fdtd_2d_case),
    ("heat-3d", NO_GOAL, || {
        star_case(heat_sweep, size((5, 5, 19), (1000, 2, 200)), 3, 0.25, 0.125)
    }),
    ("jacobi-1d", NO_GOAL, || {
        star_case(
            jacobi_1d_sweep,
            size((5, 5, 131), (1000, 1000, 4000)),
            1,
            0.33333,
            0.33333,
        )
    }),
    ("jacobi-2d", NO_GOAL, || {
        star_case(
            jacobi_2d_sweep,
            size((5, 5, 37), (1000, 2, 2800)),
            2,
            0.2,
            0.2,
        )
    }),
    ("seidel-2d", NO_GOAL, seidel_2d_case),
];

/// The off-diagonal and diagonal of the column systems, and of the row systems.
fn adi_coefficients(n: usize) -> [f64; 4] {
    let (dx, dt) = (1.0 / n as f64, 1e-3);
    let (mul1, mul2) = (2.0 * dt / (dx * dx), dt / (dx * dx));
    [-mul1 / 2.0, 1.0 + mul1, -mul2 / 2.0, 1.0 + mul2]
}

#[offload]
fn adi(steps: usize, n: usize, u: &mut [f64], v: &mut [f64], p: &mut [f64], q: &mut [f64]) {
    let [a, b, d, e] = adi_coefficients(n);
    for _ in 0..steps {
        #[target(teams, distribute, parallel_for, nowait)]
        for i in 1..n - 1 {
            v[i] = 1.0;
            p[i * n] = 0.0;
            q[i * n] = 1.0;
            for j in 1..n - 1 {
                let pivot = a * p[i * n + j - 1] + b;
                p[i * n + j] = -a / pivot;
                q[i * n + j] = (-d * u[j * n + i - 1] + (1.0 + 2.0 * d) * u[j * n + i]
                    - d * u[j * n + i + 1]
                    - a * q[i * n + j - 1])
                    / pivot;
            }
            v[(n - 1) * n + i] = 1.0;
            for j in (1..n - 1).rev() {
                v[j * n + i] = p[i * n + j] * v[(j + 1) * n + i] + q[i * n + j];
            }
        }
        #[target(teams, distribute, parallel_for, nowait)]
        for i in 1..n - 1 {
            u[i * n] = 1.0;
            p[i * n] = 0.0;
            q[i * n] = 1.0;
            for j in 1..n - 1 {
                let pivot = d * p[i * n + j - 1] + e;
                p[i * n + j] = -d / pivot;
                q[i * n + j] = (-a * v[(i - 1) * n + j] + (1.0 + 2.0 * a) * v[i * n + j]
                    - a * v[(i + 1) * n + j]
                    - d * q[i * n + j - 1])
                    / pivot;
            }
            u[i * n + n - 1] = 1.0;
            for j in (1..n - 1).rev() {
                u[i * n + j] = p[i * n + j] * u[i * n + j + 1] + q[i * n + j];
            }
        }
    }
    taskwait!();
}

#[offload]
#[allow(clippy::needless_range_loop)]
fn fdtd_2d(
    steps: usize,
    nx: usize,
    ny: usize,
    source: &[f64],
    ex: &mut [f64],
    ey: &mut [f64],
    hz: &mut [f64],
) {
    for t in 0..steps {
        let edge = source[t];
        #[target(teams, distribute, parallel_for, nowait)]
        for j in 0..ny {
            ey[j] = edge;
        }
        #[target(teams, distribute, parallel_for, nowait)]
        for i in 1..nx {
            for j in 0..ny {
                ey[i * ny + j] -= 0.5 * (hz[i * ny + j] - hz[(i - 1) * ny + j]);
            }
        }
        #[target(teams, distribute, parallel_for, nowait)]
        for i in 0..nx {
            for j in 1..ny {
                ex[i * ny + j] -= 0.5 * (hz[i * ny + j] - hz[i * ny + j - 1]);
            }
        }
        #[target(teams, distribute, parallel_for, nowait)]
        for i in 0..nx - 1 {
            for j in 0..ny - 1 {
                hz[i * ny + j] -= 0.7
                    * (ex[i * ny + j + 1] - ex[i * ny + j] + ey[(i + 1) * ny + j] - ey[i * ny + j]);
            }
        }
    }
    taskwait!();
}

#[offload]
fn heat_sweep(n: usize, a: &[f64], b: &mut [f64]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            for k in 1..n - 1 {
                let at = (i * n + j) * n + k;
                b[at] = 0.125 * (a[at + n * n] - 2.0 * a[at] + a[at - n * n])
                    + 0.125 * (a[at + n] - 2.0 * a[at] + a[at - n])
                    + 0.125 * (a[at + 1] - 2.0 * a[at] + a[at - 1])
                    + a[at];
            }
        }
    }
}

#[offload]
fn jacobi_1d_sweep(n: usize, a: &[f64], b: &mut [f64]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 1..n - 1 {
        b[i] = 0.33333 * (a[i - 1] + a[i] + a[i + 1]);
    }
}

#[offload]
fn jacobi_2d_sweep(n: usize, a: &[f64], b: &mut [f64]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            b[i * n + j] = 0.2
                * (a[i * n + j]
                    + a[i * n + j - 1]
                    + a[i * n + j + 1]
                    + a[(i + 1) * n + j]
                    + a[(i - 1) * n + j]);
        }
    }
}

fn there_and_back(
    sweep: fn(usize, &[f64], &mut [f64]),
    steps: usize,
    n: usize,
    a: &mut [f64],
    b: &mut [f64],
) {
    for _ in 0..steps {
        sweep(n, a, b);
        sweep(n, b, a);
    }
    taskwait!();
}

/// The cells with one value of `2 i + j` are independent, and the wavefronts keep the serial
/// order's answer.
#[offload]
fn seidel_2d(steps: usize, n: usize, a: &mut [f64]) {
    for _ in 0..steps {
        for wave in 3..=3 * (n - 2) {
            let (first, last) = (
                wave.saturating_sub(n - 2).div_ceil(2).max(1),
                ((wave - 1) / 2).min(n - 2),
            );
            #[target(teams, distribute, parallel_for, nowait)]
            for i in first..=last {
                let j = wave - 2 * i;
                a[i * n + j] = (a[(i - 1) * n + j - 1]
                    + a[(i - 1) * n + j]
                    + a[(i - 1) * n + j + 1]
                    + a[i * n + j - 1]
                    + a[i * n + j]
                    + a[i * n + j + 1]
                    + a[(i + 1) * n + j - 1]
                    + a[(i + 1) * n + j]
                    + a[(i + 1) * n + j + 1])
                    / 9.0;
            }
        }
    }
    taskwait!();
}

fn bounded(field: &[f64], bound: f64) {
    assert!(
        field.iter().all(|x| x.abs() <= bound),
        "the field has left {bound}"
    );
}

#[offload]
fn adi_case() -> f64 {
    let (steps, checked, n) = size((5, 5, 37), (100, 2, 2000));
    let mut want = noise(1, n * n);
    let (mut u, mut early, mut timer) = (want.clone(), want.clone(), Timer::default());
    let [mut v, mut p, mut q] = [(); 3].map(|_| vec![0.0; n * n]);
    #[target_data(map(alloc = v, p, q), map(from = u), map(tofrom = early))]
    {
        while timer.again() {
            u.copy_from_slice(&want);
            target_update!(to = u);
            timer.time(|| adi(steps, n, &mut u, &mut v, &mut p, &mut q));
        }
        adi(checked, n, &mut early, &mut v, &mut p, &mut q);
    }
    // Thomas's algorithm on each line, whose elements are `along` apart.
    let sweep = |from: &[f64],
                 to: &mut [f64],
                 along: usize,
                 across: usize,
                 off: f64,
                 diagonal: f64,
                 other: f64| {
        let (mut pivots, mut rights) = (vec![diagonal; n], vec![0.0; n]);
        for i in 1..n - 1 {
            let at = |j: usize| i * across + j * along;
            for j in 1..n - 1 {
                rights[j] = from[at(j)]
                    - other * (from[at(j) - across] - 2.0 * from[at(j)] + from[at(j) + across]);
                rights[j] -= if j == 1 {
                    off
                } else {
                    off / pivots[j - 1] * rights[j - 1]
                };
                if j > 1 {
                    pivots[j] = diagonal - off * off / pivots[j - 1];
                }
            }
            (to[at(0)], to[at(n - 1)]) = (1.0, 1.0);
            for j in (1..n - 1).rev() {
                to[at(j)] = (rights[j] - off * to[at(j + 1)]) / pivots[j];
            }
        }
    };
    let [a, b, d, e] = adi_coefficients(n);
    for _ in 0..checked {
        sweep(&want, &mut v, n, 1, a, b, d);
        sweep(&v, &mut want, 1, n, d, e, a);
    }
    all_close(&early, &want);
    bounded(&u, 1e5);
    timer.median()
}

#[offload]
#[allow(clippy::needless_range_loop)]
fn fdtd_2d_case() -> f64 {
    let (steps, checked, nx, ny) = size((5, 5, 37, 45), (1000, 2, 2000, 2600));
    let source = noise(4, steps);
    let fields = || [1, 2, 3].map(|seed| noise(seed, nx * ny));
    let ([mut ex, mut ey, mut hz], mut timer) = (fields(), Timer::default());
    #[target_data(map(from = ex, ey, hz))]
    while timer.again() {
        let [x, y, z] = fields();
        ex.copy_from_slice(&x);
        ey.copy_from_slice(&y);
        hz.copy_from_slice(&z);
        target_update!(to = ex, ey, hz);
        timer.time(|| fdtd_2d(steps, nx, ny, &source, &mut ex, &mut ey, &mut hz));
    }
    bounded(&hz, 1e3);
    let ([mut ex, mut ey, mut hz], [mut x, mut y, mut z]) = (fields(), fields());
    #[target_data(map(tofrom = ex, ey, hz))]
    {
        fdtd_2d(checked, nx, ny, &source, &mut ex, &mut ey, &mut hz);
    }
    for t in 0..checked {
        for at in 0..nx * ny {
            y[at] = if at < ny {
                source[t]
            } else {
                y[at] - 0.5 * (z[at] - z[at - ny])
            };
            if at % ny > 0 {
                x[at] -= 0.5 * (z[at] - z[at - 1]);
            }
        }
        for at in (0..(nx - 1) * ny).filter(|at| at % ny < ny - 1) {
            z[at] -= 0.7 * (x[at + 1] - x[at] + y[at + ny] - y[at]);
        }
    }
    for (got, want) in [(ex, x), (ey, y), (hz, z)] {
        all_close(&got, &want);
    }
    timer.median()
}

/// A star stencil on a cube of `axes` dimensions, with one weight for the centre and one for the
/// arms.
#[offload]
fn star_case(
    sweep: fn(usize, &[f64], &mut [f64]),
    (steps, checked, n): (usize, usize, usize),
    axes: u32,
    centre: f64,
    arm: f64,
) -> f64 {
    let mut want = noise(1, n.pow(axes));
    let (mut a, mut b, mut early, mut timer) =
        (want.clone(), want.clone(), want.clone(), Timer::default());
    #[target_data(map(to = b), map(from = a), map(tofrom = early))]
    {
        while timer.again() {
            a.copy_from_slice(&want);
            target_update!(to = a);
            timer.time(|| there_and_back(sweep, steps, n, &mut a, &mut b));
        }
        there_and_back(sweep, checked, n, &mut early, &mut b);
    }
    let strides = Vec::from_iter((0..axes).map(|axis| n.pow(axis)));
    let inside = Vec::from_iter(
        (0..want.len()).filter(|at| strides.iter().all(|s| (1..n - 1).contains(&(at / s % n)))),
    );
    for _ in 0..2 * checked {
        let old = want.clone();
        for &at in &inside {
            want[at] = centre * old[at]
                + arm
                    * strides
                        .iter()
                        .map(|s| old[at - s] + old[at + s])
                        .sum::<f64>();
        }
    }
    all_close(&early, &want);
    bounded(&a, 1.0);
    timer.median()
}

#[offload]
fn seidel_2d_case() -> f64 {
    let (steps, n) = size((3, 37), (1, 4000));
    let mut want = noise(1, n * n);
    let (mut a, mut timer) = (want.clone(), Timer::default());
    #[target_data(map(from = a))]
    while timer.again() {
        a.copy_from_slice(&want);
        target_update!(to = a);
        timer.time(|| seidel_2d(steps, n, &mut a));
    }
    for _ in 0..steps {
        for i in 1..n - 1 {
            for at in i * n + 1..i * n + n - 1 {
                let three = |at: usize| want[at - 1] + want[at] + want[at + 1];
                want[at] = (three(at - n) + three(at + n) + want[at] + want[at + 1] + want[at - 1])
                    * (1.0 / 9.0);
            }
        }
    }
    all_close(&a, &want);
    timer.median()
}
