//! Conjugate gradient on a CSR matrix, Jacobi with a convergence test, lattice Boltzmann, and a
//! CloverLeaf-like hydro step.

use std::mem::swap;

use omp_offload::prelude::*;

use crate::support::{
    NO_GOAL, RUNS, Workload, close, noise, print_checksum, resident, samples, size, time,
};

pub const WORKLOADS: &[Workload] = &[
    ("cg", NO_GOAL, cg),
    ("jacobi", 0.50, jacobi),
    ("lbm", 0.90, lbm),
    ("hydro", NO_GOAL, hydro),
];

// cg: 25 iterations on HPCG's 27-point matrix, f64.

struct Csr {
    start: Vec<u32>,
    column: Vec<u32>,
    value: Vec<f64>,
}

#[offload]
fn spmv(a: &Csr, x: &[f64], y: &mut [f64]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..y.len() {
        let mut sum = 0.0;
        for k in a.start[i] as usize..a.start[i + 1] as usize {
            sum += a.value[k] * x[a.column[k] as usize];
        }
        y[i] = sum;
    }
}

#[offload]
fn dot(x: &[f64], y: &[f64]) -> f64 {
    let mut sum = 0.0;
    #[target(teams, distribute, parallel_for, reduction(+: sum))]
    for i in 0..x.len() {
        sum += x[i] * y[i];
    }
    sum
}

#[offload]
fn cg_solve(
    steps: usize,
    a: &Csr,
    b: &[f64],
    x: &mut [f64],
    r: &mut [f64],
    p: &mut [f64],
    ap: &mut [f64],
) -> f64 {
    let n = b.len();
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        x[i] = 0.0;
        r[i] = b[i];
        p[i] = b[i];
    }
    let mut rr = dot(r, r);
    for _ in 0..steps {
        spmv(a, p, ap);
        let alpha = rr / dot(p, ap);
        let mut next = 0.0;
        #[target(teams, distribute, parallel_for, reduction(+: next))]
        for i in 0..n {
            x[i] += alpha * p[i];
            r[i] -= alpha * ap[i];
            next += r[i] * r[i];
        }
        let beta = next / rr;
        rr = next;
        #[target(teams, distribute, parallel_for)]
        for i in 0..n {
            p[i] = r[i] + beta * p[i];
        }
    }
    rr
}

#[offload]
fn cg() -> f64 {
    let ((nx, ny, nz), steps) = size(((13usize, 11usize, 7usize), 9), ((160, 160, 160), 25));
    let n = nx * ny * nz;
    let near = |c: usize, len: usize| c.saturating_sub(1)..(c + 2).min(len);
    let around = |i: usize| {
        near(i / nx / ny, nz).flat_map(move |z| {
            near(i / nx % ny, ny)
                .flat_map(move |y| near(i % nx, nx).map(move |x| (z * ny + y) * nx + x))
        })
    };
    let mut a = Csr {
        start: vec![0],
        column: Vec::with_capacity(27 * n),
        value: Vec::with_capacity(27 * n),
    };
    for i in 0..n {
        around(i).for_each(|j| {
            a.column.push(j as u32);
            a.value.push(if i == j { 26.0 } else { -1.0 })
        });
        a.start.push(a.column.len() as u32);
    }
    let b = noise(1, n, f64::from);
    let (mut x, mut r, mut p, mut ap, mut rr) =
        (vec![0.0; n], vec![0.0; n], vec![0.0; n], vec![0.0; n], 0.0);
    let seconds = #[target_data(map(to = a.start, a.column, a.value, b), map(from = x, r), map(alloc = p, ap))]
    {
        time(|| rr = cg_solve(steps, &a, &b, &mut x, &mut r, &mut p, &mut ap))
    };
    let apply = |v: &[f64], i: usize| 27.0 * v[i] - around(i).map(|j| v[j]).sum::<f64>();
    let inner = |u: &[f64], v: &[f64]| u.iter().zip(v).map(|(u, v)| u * v).sum::<f64>();
    samples(n, 500)
        .into_iter()
        .for_each(|i| close(i, r[i], b[i] - apply(&x, i), 1e-11));
    close(0, rr, inner(&r, &r), 1e-9 * rr);
    assert!(rr < 1e-2 * inner(&b, &b));
    if size(true, false) {
        let (mut want, mut r, mut p) = (vec![0.0; n], b.clone(), b.clone());
        for _ in 0..steps {
            let ap = Vec::from_iter((0..n).map(|i| apply(&p, i)));
            let before = inner(&r, &r);
            let alpha = before / inner(&p, &ap);
            (0..n).for_each(|i| {
                want[i] += alpha * p[i];
                r[i] -= alpha * ap[i]
            });
            let beta = inner(&r, &r) / before;
            (0..n).for_each(|i| p[i] = r[i] + beta * p[i]);
        }
        (0..n).for_each(|i| close(i, x[i], want[i], 1e-11));
    }
    print_checksum(&x);
    seconds
}

// jacobi: a 512² plate, swept until no point moves by the tolerance (about 970 sweeps), f64.

#[offload]
fn jacobi_solve(n: usize, tolerance: f64, old: &mut Vec<f64>, new: &mut Vec<f64>) -> usize {
    #[target(teams, distribute, parallel_for)]
    for i in 0..n * n {
        old[i] = if i < n { 1.0 } else { 0.0 };
        new[i] = old[i];
    }
    for sweep in 1.. {
        let mut change = 0.0f64;
        #[target(teams, distribute, parallel_for, collapse(2), reduction(max: change))]
        for j in 1..n - 1 {
            for i in 1..n - 1 {
                let at = j * n + i;
                new[at] = 0.25 * (old[at - 1] + old[at + 1] + old[at - n] + old[at + n]);
                change = change.max((new[at] - old[at]).abs());
            }
        }
        swap(old, new);
        if change < tolerance {
            return sweep;
        }
    }
    unreachable!()
}

#[offload]
fn jacobi() -> f64 {
    let (n, tolerance) = size((37, 5e-3), (512, 2.5e-4));
    let (mut old, mut new, mut sweeps) = (vec![0.0; n * n], vec![0.0; n * n], 0);
    let seconds = #[target_data(map(tofrom = old, new))]
    {
        time(|| sweeps = jacobi_solve(n, tolerance, &mut old, &mut new))
    };
    let mut want = Vec::from_iter((0..n * n).map(|i| f64::from(i < n)));
    let mut count = 0;
    loop {
        let was = want.clone();
        (1..n - 1).for_each(|j| {
            (j * n + 1..j * n + n - 1)
                .for_each(|c| want[c] = (was[c - 1] + was[c + 1] + was[c - n] + was[c + n]) / 4.0)
        });
        count += 1;
        if want
            .iter()
            .zip(&was)
            .all(|(a, b)| (a - b).abs() < tolerance)
        {
            break;
        }
    }
    assert_eq!(sweeps, count);
    (0..n * n).for_each(|i| close(i, old[i], want[i], 1e-12));
    print_checksum(&old);
    seconds
}

// lbm: 4 steps of D3Q19 with BGK collisions, periodic, with solid cells that bounce back, f32.

const C: [[i32; 3]; 19] = [
    [0, 0, 0],
    [1, 0, 0],
    [-1, 0, 0],
    [0, 1, 0],
    [0, -1, 0],
    [0, 0, 1],
    [0, 0, -1],
    [1, 1, 0],
    [-1, -1, 0],
    [1, -1, 0],
    [-1, 1, 0],
    [1, 0, 1],
    [-1, 0, -1],
    [1, 0, -1],
    [-1, 0, 1],
    [0, 1, 1],
    [0, -1, -1],
    [0, 1, -1],
    [0, -1, 1],
];
const OPPOSITE: [usize; 19] = [
    0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15, 18, 17,
];
const W: [f32; 19] = {
    let (a, b) = (1.0 / 18.0, 1.0 / 36.0);
    [
        1.0 / 3.0,
        a,
        a,
        a,
        a,
        a,
        a,
        b,
        b,
        b,
        b,
        b,
        b,
        b,
        b,
        b,
        b,
        b,
        b,
    ]
};

#[offload]
fn lbm_step(
    nx: usize,
    ny: usize,
    nz: usize,
    omega: f32,
    solid: &[u8],
    old: &[f32],
    new: &mut [f32],
) {
    let cells = nx * ny * nz;
    #[target(teams, distribute, parallel_for, collapse(3))]
    for z in 0..nz {
        for y in 0..ny {
            for x in 0..nx {
                let cell = (z * ny + y) * nx + x;
                let mut f = [0.0f32; 19];
                let (mut rho, mut ux, mut uy, mut uz) = (0.0f32, 0.0f32, 0.0f32, 0.0f32);
                for q in 0..19 {
                    let xs = ((x + nx) as i32 - C[q][0]) as usize % nx;
                    let ys = ((y + ny) as i32 - C[q][1]) as usize % ny;
                    let zs = ((z + nz) as i32 - C[q][2]) as usize % nz;
                    f[q] = old[q * cells + (zs * ny + ys) * nx + xs];
                    rho += f[q];
                    ux += C[q][0] as f32 * f[q];
                    uy += C[q][1] as f32 * f[q];
                    uz += C[q][2] as f32 * f[q];
                }
                let (ux, uy, uz) = (ux / rho, uy / rho, uz / rho);
                let uu = 1.5 * (ux * ux + uy * uy + uz * uz);
                for q in 0..19 {
                    let cu =
                        3.0 * (C[q][0] as f32 * ux + C[q][1] as f32 * uy + C[q][2] as f32 * uz);
                    let equilibrium = W[q] * rho * (1.0 + cu + 0.5 * cu * cu - uu);
                    new[q * cells + cell] = if solid[cell] != 0 {
                        f[OPPOSITE[q]]
                    } else {
                        f[q] + omega * (equilibrium - f[q])
                    };
                }
            }
        }
    }
}

#[offload]
fn lbm() -> f64 {
    let (nx, ny, nz) = size((19, 7, 5), (256, 256, 192));
    let (cells, omega) = (nx * ny * nz, 1.2f32);
    let solid = noise(1, cells, |r| u8::from(r > 0.9));
    let mut old = noise(2, 19 * cells, |r| 1.0 + 0.1 * r);
    old.chunks_mut(cells)
        .zip(W)
        .for_each(|(plane, w)| plane.iter_mut().for_each(|f| *f *= w));
    let mut want = size(old.len(), 0)
        .checked_sub(1)
        .map(|_| Vec::from_iter(old.iter().map(|&f| f as f64)));
    let mass = |f: &[f32]| f.iter().map(|&f| f as f64).sum::<f64>();
    let (before, mut new) = (mass(&old), vec![0.0; 19 * cells]);
    let seconds = #[target_data(map(to = solid), map(tofrom = old), map(alloc = new))]
    {
        time(|| {
            for _ in 0..2 {
                lbm_step(nx, ny, nz, omega, &solid, &old, &mut new);
                lbm_step(nx, ny, nz, omega, &solid, &new, &mut old);
            }
        })
    };
    close(0, mass(&old), before, 1e-5 * before);
    if let Some(f) = &mut want {
        for _ in 0..4 * RUNS {
            let mut moved = f.clone();
            for (q, cell) in (0..19).flat_map(|q| (0..cells).map(move |cell| (q, cell))) {
                let to = |at: usize, axis: usize, len: usize| {
                    (at as i32 + C[q][axis]).rem_euclid(len as i32) as usize
                };
                moved[q * cells
                    + (to(cell / nx / ny, 2, nz) * ny + to(cell / nx % ny, 1, ny)) * nx
                    + to(cell % nx, 0, nx)] = f[q * cells + cell];
            }
            for cell in 0..cells {
                let g = |q: usize| moved[q * cells + cell];
                let rho: f64 = (0..19).map(g).sum();
                let u =
                    [0, 1, 2].map(|d| (0..19).map(|q| g(q) * C[q][d] as f64).sum::<f64>() / rho);
                for q in 0..19 {
                    let cu: f64 = (0..3).map(|d| C[q][d] as f64 * u[d]).sum();
                    let eq = W[q] as f64
                        * rho
                        * (1.0 + 3.0 * cu + 4.5 * cu * cu
                            - 1.5 * u.iter().map(|u| u * u).sum::<f64>());
                    f[q * cells + cell] = if solid[cell] == 1 {
                        g(OPPOSITE[q])
                    } else {
                        g(q) + omega as f64 * (eq - g(q))
                    };
                }
            }
        }
        (0..f.len()).for_each(|i| close(i, old[i] as f64, f[i], 1e-5));
    }
    print_checksum(&old);
    seconds
}

// hydro: 5 steps of 7 loops on a staggered grid, f64. Every array is n × n, with a fixed rim.

struct Hydro {
    n: usize,
    rho: Mapped<f64>,
    e: Mapped<f64>,
    u: Mapped<f64>,
    v: Mapped<f64>,
    p: Mapped<f64>,
    c: Mapped<f64>,
    q: Mapped<f64>,
    rho1: Mapped<f64>,
    e1: Mapped<f64>,
    u1: Mapped<f64>,
    v1: Mapped<f64>,
    fx: Mapped<f64>,
    fy: Mapped<f64>,
}

#[offload]
impl Hydro {
    fn step(&mut self) {
        let n = self.n;
        // The equation of state.
        #[target(teams, distribute, parallel_for)]
        for a in 0..n * n {
            self.p[a] = 0.4 * self.rho[a] * self.e[a];
            self.c[a] = (1.4 * self.p[a] / self.rho[a]).sqrt();
        }
        // Artificial viscosity.
        #[target(teams, distribute, parallel_for, collapse(2))]
        for j in 0..n - 1 {
            for i in 0..n - 1 {
                let a = j * n + i;
                let div = 0.5
                    * (self.u[a + 1] + self.u[a + n + 1] - self.u[a] - self.u[a + n]
                        + self.v[a + n]
                        + self.v[a + n + 1]
                        - self.v[a]
                        - self.v[a + 1]);
                self.q[a] = if div < 0.0 {
                    2.0 * self.rho[a] * div * div
                } else {
                    0.0
                };
            }
        }
        // The time step.
        let mut dt = f64::MAX;
        #[target(teams, distribute, parallel_for, collapse(2), reduction(min: dt))]
        for j in 0..n - 1 {
            for i in 0..n - 1 {
                let a = j * n + i;
                let speed = (self.c[a] * self.c[a] + 2.0 * self.q[a] / self.rho[a]).sqrt()
                    + self.u[a].abs()
                    + self.v[a].abs();
                dt = dt.min(0.1 / speed);
            }
        }
        // Accelerate the nodes.
        #[target(teams, distribute, parallel_for, collapse(2))]
        for j in 1..n - 1 {
            for i in 1..n - 1 {
                let a = j * n + i;
                let push = 2.0 * dt
                    / (self.rho[a] + self.rho[a - 1] + self.rho[a - n] + self.rho[a - n - 1]);
                let (ne, nw) = (self.p[a] + self.q[a], self.p[a - 1] + self.q[a - 1]);
                let (se, sw) = (
                    self.p[a - n] + self.q[a - n],
                    self.p[a - n - 1] + self.q[a - n - 1],
                );
                self.u1[a] = self.u[a] - push * (ne + se - nw - sw);
                self.v1[a] = self.v[a] - push * (ne + nw - se - sw);
            }
        }
        // PdV work.
        #[target(teams, distribute, parallel_for, collapse(2))]
        for j in 0..n - 1 {
            for i in 0..n - 1 {
                let a = j * n + i;
                let div = 0.5
                    * (self.u1[a + 1] + self.u1[a + n + 1] - self.u1[a] - self.u1[a + n]
                        + self.v1[a + n]
                        + self.v1[a + n + 1]
                        - self.v1[a]
                        - self.v1[a + 1]);
                self.e1[a] = self.e[a] - dt * div * (self.p[a] + self.q[a]) / self.rho[a];
                self.rho1[a] = self.rho[a] / (1.0 + dt * div);
            }
        }
        // Volume fluxes through the faces.
        #[target(teams, distribute, parallel_for, collapse(2))]
        for j in 0..n - 1 {
            for i in 0..n - 1 {
                let a = j * n + i;
                self.fx[a] = 0.5 * dt * (self.u1[a] + self.u1[a + n]);
                self.fy[a] = 0.5 * dt * (self.v1[a] + self.v1[a + 1]);
            }
        }
        // Donor-cell advection.
        #[target(teams, distribute, parallel_for, collapse(2))]
        for j in 1..n - 2 {
            for i in 1..n - 2 {
                let a = j * n + i;
                let (w, e, s, t) = (
                    self.fx[a].max(0.0),
                    (-self.fx[a + 1]).max(0.0),
                    self.fy[a].max(0.0),
                    (-self.fy[a + n]).max(0.0),
                );
                let stay = 1.0 - w - e - s - t;
                self.rho[a] = stay * self.rho1[a]
                    + w * self.rho1[a - 1]
                    + e * self.rho1[a + 1]
                    + s * self.rho1[a - n]
                    + t * self.rho1[a + n];
                self.e[a] = stay * self.e1[a]
                    + w * self.e1[a - 1]
                    + e * self.e1[a + 1]
                    + s * self.e1[a - n]
                    + t * self.e1[a + n];
            }
        }
        swap(&mut self.u, &mut self.u1);
        swap(&mut self.v, &mut self.v1);
    }
}

fn hydro() -> f64 {
    let n = size(29, 3840);
    let (mut rho, mut e) = (
        noise(1, n * n, |r| 1.0 + 0.2 * r as f64),
        noise(2, n * n, |r| 2.5 + 0.5 * r as f64),
    );
    let zero = || resident(vec![0.0; n * n]);
    let mut h = Hydro {
        n,
        rho: resident(rho.clone()),
        e: resident(e.clone()),
        u: zero(),
        v: zero(),
        p: zero(),
        c: zero(),
        q: zero(),
        rho1: zero(),
        e1: zero(),
        u1: zero(),
        v1: zero(),
        fx: zero(),
        fy: zero(),
    };
    let seconds = time(|| (0..5).for_each(|_| h.step()));
    target_update!(from = h.rho, h.e);
    let mass: f64 = rho.iter().sum();
    close(0, h.rho.iter().sum(), mass, 2e-2 * mass);
    if size(true, false) {
        let (mut u, mut v) = (vec![0.0f64; n * n], vec![0.0f64; n * n]);
        let inside = |lo: usize, hi: usize| {
            (lo..n - hi).flat_map(move |j| (lo..n - hi).map(move |i| j * n + i))
        };
        let div = |u: &[f64], v: &[f64], a: usize| {
            ((u[a + 1] - u[a])
                + (u[a + n + 1] - u[a + n])
                + (v[a + n] - v[a])
                + (v[a + n + 1] - v[a + 1]))
                / 2.0
        };
        for _ in 0..5 * RUNS {
            let (mut stress, mut dt) = (vec![0.0; n * n], f64::MAX);
            for a in inside(0, 1) {
                let q = 2.0 * div(&u, &v, a).min(0.0).powi(2);
                stress[a] = rho[a] * (0.4 * e[a] + q);
                dt = dt.min(0.1 / ((0.56 * e[a] + 2.0 * q).sqrt() + u[a].abs() + v[a].abs()));
            }
            for a in inside(1, 1) {
                let mass = [0, 1, n, n + 1].map(|d| rho[a - d]).iter().sum::<f64>() / 4.0;
                u[a] -= dt / mass * (stress[a] - stress[a - 1] + stress[a - n] - stress[a - n - 1])
                    / 2.0;
                v[a] -= dt / mass * (stress[a] - stress[a - n] + stress[a - 1] - stress[a - n - 1])
                    / 2.0;
            }
            let (mut rho1, mut e1) = (rho.clone(), e.clone());
            inside(0, 1).for_each(|a| {
                e1[a] -= dt * div(&u, &v, a) * stress[a] / rho[a];
                rho1[a] /= 1.0 + dt * div(&u, &v, a)
            });
            for a in inside(1, 2) {
                let faces = [
                    (a - 1, u[a] + u[a + n]),
                    (a + 1, -u[a + 1] - u[a + n + 1]),
                    (a - n, v[a] + v[a + 1]),
                    (a + n, -v[a + n] - v[a + n + 1]),
                ];
                let mix = |f: &[f64]| {
                    f[a] + faces
                        .iter()
                        .map(|&(b, inflow)| dt / 2.0 * inflow.max(0.0) * (f[b] - f[a]))
                        .sum::<f64>()
                };
                (rho[a], e[a]) = (mix(&rho1), mix(&e1));
            }
        }
        (0..n * n).for_each(|a| {
            close(a, h.rho[a], rho[a], 1e-10);
            close(a, h.e[a], e[a], 1e-10)
        });
    }
    print_checksum(&h.e);
    seconds
}
