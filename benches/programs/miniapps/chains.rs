//! Long chains of small regions with `nowait`: a multigrid solver, and a transformer's decode step.

use omp_offload::prelude::*;

use crate::support::{Workload, close, noise, print_checksum, resident, size, time};

pub const WORKLOADS: &[Workload] = &[("multigrid", 0.50, multigrid), ("decode", 0.55, decode)];

// multigrid: 10 V(2,2) cycles of 2-D Poisson from 1025² down to 3², with the residual's norm after
// each, f64.

struct Level {
    n: usize,
    u: Mapped<f64>,
    f: Mapped<f64>,
    t: Mapped<f64>,
}

#[offload]
fn clear(u: &mut [f64]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..u.len() {
        u[i] = 0.0;
    }
}

#[offload]
fn smooth(n: usize, f: &[f64], u: &[f64], out: &mut [f64]) {
    #[target(teams, distribute, parallel_for, collapse(2), nowait)]
    for j in 1..n - 1 {
        for i in 1..n - 1 {
            let a = j * n + i;
            out[a] = 0.2 * (u[a] + u[a - 1] + u[a + 1] + u[a - n] + u[a + n] + f[a]);
        }
    }
}

#[offload]
fn v_cycle(levels: &mut [Level]) {
    let (Level { n, u, f, t }, coarser) = levels.split_first_mut().unwrap();
    let n = *n;
    smooth(n, f, u, t);
    smooth(n, f, t, u);
    if !coarser.is_empty() {
        #[target(teams, distribute, parallel_for, collapse(2), nowait)]
        for j in 1..n - 1 {
            for i in 1..n - 1 {
                let a = j * n + i;
                t[a] = f[a] - 4.0 * u[a] + u[a - 1] + u[a + 1] + u[a - n] + u[a + n];
            }
        }
        let (m, rhs) = (coarser[0].n, &mut coarser[0].f);
        #[target(teams, distribute, parallel_for, collapse(2), nowait)]
        for j in 1..m - 1 {
            for i in 1..m - 1 {
                let a = 2 * j * n + 2 * i;
                rhs[j * m + i] = t[a]
                    + 0.5 * (t[a - 1] + t[a + 1] + t[a - n] + t[a + n])
                    + 0.25 * (t[a - n - 1] + t[a - n + 1] + t[a + n - 1] + t[a + n + 1]);
            }
        }
        clear(&mut coarser[0].u);
        v_cycle(coarser);
        let e = &coarser[0].u;
        #[target(teams, distribute, parallel_for, collapse(2), nowait)]
        for j in 1..n - 1 {
            for i in 1..n - 1 {
                let (j0, j1, i0, i1) = (j / 2, (j + 1) / 2, i / 2, (i + 1) / 2);
                u[j * n + i] +=
                    0.25 * (e[j0 * m + i0] + e[j0 * m + i1] + e[j1 * m + i0] + e[j1 * m + i1]);
            }
        }
    }
    smooth(n, f, u, t);
    smooth(n, f, t, u);
}

#[offload]
fn residual_norm(n: usize, f: &[f64], u: &[f64]) -> f64 {
    let mut sum = 0.0f64;
    #[target(teams, distribute, parallel_for, collapse(2), reduction(+: sum))]
    for j in 1..n - 1 {
        for i in 1..n - 1 {
            let a = j * n + i;
            let r = f[a] - 4.0 * u[a] + u[a - 1] + u[a + 1] + u[a - n] + u[a + n];
            sum += r * r;
        }
    }
    sum.sqrt()
}

fn serial_cycle(n: usize, f: &[f64], u: &mut Vec<f64>) {
    let inside = |n: usize| (1..n - 1).flat_map(move |j| (1..n - 1).map(move |i| (j, i)));
    let residual = |u: &[f64]| {
        let mut r = vec![0.0; n * n];
        inside(n).map(|(j, i)| j * n + i).for_each(|a| {
            r[a] = f[a]
                + [a - 1, a + 1, a - n, a + n]
                    .iter()
                    .map(|&b| u[b] - u[a])
                    .sum::<f64>()
        });
        r
    };
    let relax = |u: &mut Vec<f64>| {
        for _ in 0..2 {
            residual(u)
                .iter()
                .zip(u.iter_mut())
                .for_each(|(r, u)| *u += r / 5.0)
        }
    };
    relax(u);
    if n > 3 {
        let (m, r) = (n / 2 + 1, residual(u));
        let hat = |j: usize, i: usize| {
            (0..9).map(move |k| {
                (
                    (2 * j + k / 3 - 1) * n + 2 * i + k % 3 - 1,
                    [0.5, 1.0, 0.5][k / 3] * [0.5, 1.0, 0.5][k % 3],
                )
            })
        };
        let (mut rhs, mut e) = (vec![0.0; m * m], vec![0.0; m * m]);
        inside(m).for_each(|(j, i)| rhs[j * m + i] = hat(j, i).map(|(a, w)| w * r[a]).sum());
        serial_cycle(m, &rhs, &mut e);
        inside(m).for_each(|(j, i)| hat(j, i).for_each(|(a, w)| u[a] += w * e[j * m + i]));
    }
    relax(u);
}

fn multigrid() -> f64 {
    let (depth, cycles) = size((5, 3), (10, 10));
    let level = |n: usize| Level {
        n,
        u: resident(vec![0.0; n * n]),
        f: resident(noise(1, n * n, f64::from)),
        t: resident(vec![0.0; n * n]),
    };
    let mut levels = Vec::from_iter((1..=depth).rev().map(|l| level((1 << l) + 1)));
    let (n, mut norm) = (levels[0].n, 0.0);
    let seconds = time(|| {
        clear(&mut levels[0].u);
        for _ in 0..cycles {
            v_cycle(&mut levels);
            norm = residual_norm(n, &levels[0].f, &levels[0].u);
            if norm < 1e-30 {
                break;
            }
        }
    });
    let Level { u, f, .. } = &mut levels[0];
    target_update!(from = u);
    let mut want = vec![0.0; n * n];
    (0..cycles).for_each(|_| serial_cycle(n, f, &mut want));
    (0..n * n).for_each(|a| close(a, u[a], want[a], 1e-8));
    assert!(norm < size(0.2, 1e-4), "the residual is {norm}");
    print_checksum(u);
    seconds
}

// decode: 16 tokens through 8 layers of TinyLlama's shape, after about 1,000 cached tokens, f32.

#[derive(Clone, Copy)]
struct Shape {
    dim: usize,
    hidden: usize,
    head: usize,
    kv: usize,
    seq: usize,
}

struct Layer {
    norm1: Mapped<f32>,
    norm2: Mapped<f32>,
    wq: Mapped<f32>,
    wk: Mapped<f32>,
    wv: Mapped<f32>,
    wo: Mapped<f32>,
    gate: Mapped<f32>,
    up: Mapped<f32>,
    down: Mapped<f32>,
    keys: Mapped<f32>,
    values: Mapped<f32>,
}

struct State {
    x: Mapped<f32>,
    xb: Mapped<f32>,
    q: Mapped<f32>,
    att: Mapped<f32>,
    hb: Mapped<f32>,
}

/// Written over rows, of which there is one, so that the sum never comes back to the host.
#[offload]
fn rmsnorm(weight: &[f32], x: &[f32], out: &mut [f32]) {
    let dim = weight.len();
    #[target(teams, distribute, parallel_for, nowait)]
    for row in 0..x.len() / dim {
        let mut sum = 0.0f32;
        for i in 0..dim {
            sum += x[row * dim + i] * x[row * dim + i];
        }
        let scale = 1.0 / (sum / dim as f32 + 1e-5).sqrt();
        for i in 0..dim {
            out[row * dim + i] = weight[i] * scale * x[row * dim + i];
        }
    }
}

#[offload]
fn matvec(w: &[f32], x: &[f32], add: bool, out: &mut [f32]) {
    let n = x.len();
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..out.len() {
        let mut sum = 0.0;
        for j in 0..n {
            sum += w[i * n + j] * x[j];
        }
        out[i] = if add { out[i] + sum } else { sum };
    }
}

#[offload]
fn rope(head: usize, pos: usize, x: &mut [f32]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..x.len() / 2 {
        let (sin, cos) =
            (pos as f32 * 10000f32.powf(-((2 * i % head) as f32) / head as f32)).sin_cos();
        let (a, b) = (x[2 * i], x[2 * i + 1]);
        x[2 * i] = a * cos - b * sin;
        x[2 * i + 1] = a * sin + b * cos;
    }
}

#[offload]
fn forward(shape: Shape, pos: usize, embedding: &[f32], layers: &mut [Layer], state: &mut State) {
    let Shape {
        dim,
        hidden,
        head,
        kv,
        seq,
    } = shape;
    let State { x, xb, q, att, hb } = state;
    let (heads, group, scale) = (dim / head, dim / kv, 1.0 / (head as f32).sqrt());
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..dim {
        x[i] = embedding[i];
    }
    for l in layers {
        rmsnorm(&l.norm1, x, xb);
        matvec(&l.wq, xb, false, q);
        matvec(&l.wk, xb, false, &mut l.keys[pos * kv..][..kv]);
        matvec(&l.wv, xb, false, &mut l.values[pos * kv..][..kv]);
        rope(head, pos, q);
        rope(head, pos, &mut l.keys[pos * kv..][..kv]);
        #[target(teams, distribute, parallel_for, nowait)]
        for h in 0..heads {
            for t in 0..=pos {
                let mut sum = 0.0;
                for i in 0..head {
                    sum += q[h * head + i] * l.keys[t * kv + h / group * head + i];
                }
                att[h * seq + t] = sum * scale;
            }
        }
        #[target(teams, distribute, parallel_for, nowait)]
        for h in 0..heads {
            let mut top = f32::NEG_INFINITY;
            for t in 0..=pos {
                top = top.max(att[h * seq + t]);
            }
            let mut sum = 0.0;
            for t in 0..=pos {
                sum += (att[h * seq + t] - top).exp();
            }
            for t in 0..=pos {
                att[h * seq + t] = (att[h * seq + t] - top).exp() / sum;
            }
        }
        #[target(teams, distribute, parallel_for, nowait)]
        for h in 0..heads {
            for i in 0..head {
                let mut sum = 0.0;
                for t in 0..=pos {
                    sum += att[h * seq + t] * l.values[t * kv + h / group * head + i];
                }
                xb[h * head + i] = sum;
            }
        }
        matvec(&l.wo, xb, true, x);
        rmsnorm(&l.norm2, x, xb);
        #[target(teams, distribute, parallel_for, nowait)]
        for i in 0..hidden {
            let (mut gate, mut up) = (0.0f32, 0.0f32);
            for j in 0..dim {
                gate += l.gate[i * dim + j] * xb[j];
                up += l.up[i * dim + j] * xb[j];
            }
            hb[i] = up * gate / (1.0 + (-gate).exp());
        }
        matvec(&l.down, hb, true, x);
    }
    // The host samples the next token.
    target_update!(from = x);
}

/// One token on the host's copies, whose caches hold every earlier token.
fn serial_forward(
    Shape { dim, head, kv, .. }: Shape,
    pos: usize,
    embedding: &[f32],
    layers: &[Layer],
) -> Vec<f64> {
    let wide = |v: &[f32]| Vec::from_iter(v.iter().map(|&v| v as f64));
    let times = |w: &[f32], x: &[f64]| {
        Vec::from_iter(
            w.chunks(x.len())
                .map(|row| row.iter().zip(x).map(|(&w, x)| w as f64 * x).sum::<f64>()),
        )
    };
    let norm = |w: &[f32], x: &[f64]| {
        let rms = (x.iter().map(|x| x * x).sum::<f64>() / dim as f64 + 1e-5).sqrt();
        Vec::from_iter(x.iter().zip(w).map(|(x, &w)| w as f64 * x / rms))
    };
    let turn = |v: Vec<f64>| {
        Vec::from_iter((0..v.len()).map(|i| {
            let angle = pos as f64 / 1e4f64.powf((i % head / 2 * 2) as f64 / head as f64);
            v[i] * angle.cos() + v[i ^ 1] * angle.sin() * if i % 2 == 0 { -1.0 } else { 1.0 }
        }))
    };
    let mut x = wide(embedding);
    for l in layers {
        let xb = norm(&l.norm1, &x);
        let q = turn(times(&l.wq, &xb));
        let keys = [wide(&l.keys[..pos * kv]), turn(times(&l.wk, &xb))].concat();
        let values = [wide(&l.values[..pos * kv]), times(&l.wv, &xb)].concat();
        let mut mixed = vec![];
        for (h, q) in q.chunks(head).enumerate() {
            let first = h * kv / dim * head;
            let weights = Vec::from_iter(keys.chunks(kv).map(|k| {
                (q.iter().zip(&k[first..]).map(|(q, k)| q * k).sum::<f64>() / (head as f64).sqrt())
                    .exp()
            }));
            let total: f64 = weights.iter().sum();
            mixed.extend((0..head).map(|i| {
                weights
                    .iter()
                    .zip(values.chunks(kv))
                    .map(|(w, v)| w * v[first + i])
                    .sum::<f64>()
                    / total
            }));
        }
        x.iter_mut()
            .zip(times(&l.wo, &mixed))
            .for_each(|(x, d)| *x += d);
        let xb = norm(&l.norm2, &x);
        let hb = Vec::from_iter(
            times(&l.gate, &xb)
                .iter()
                .zip(times(&l.up, &xb))
                .map(|(g, u)| u * g / (1.0 + (-g).exp())),
        );
        x.iter_mut()
            .zip(times(&l.down, &hb))
            .for_each(|(x, d)| *x += d);
    }
    x
}

fn decode() -> f64 {
    let (shape, count, tokens, mut pos) = size(
        (
            Shape {
                dim: 108,
                hidden: 131,
                head: 18,
                kv: 36,
                seq: 61,
            },
            2,
            2,
            23,
        ),
        (
            Shape {
                dim: 2048,
                hidden: 5632,
                head: 64,
                kv: 256,
                seq: 2048,
            },
            8,
            16,
            960,
        ),
    );
    let Shape {
        dim,
        hidden,
        head,
        kv,
        seq,
    } = shape;
    let mut layers = Vec::from_iter((0..count).map(|l: u64| {
        let matrix = |k: u64, rows: usize, columns: usize| {
            let scale = (3.0 / columns as f32).sqrt();
            resident(noise(16 * l + k, rows * columns, |r| r * scale))
        };
        let gain = |k: u64| resident(noise(16 * l + k, dim, |r| 1.0 + 0.1 * r));
        let cache = |k: u64| resident(noise(16 * l + k, seq * kv, |r| r));
        Layer {
            norm1: gain(1),
            norm2: gain(2),
            wq: matrix(3, dim, dim),
            wk: matrix(4, kv, dim),
            wv: matrix(5, kv, dim),
            wo: matrix(6, dim, dim),
            gate: matrix(7, hidden, dim),
            up: matrix(8, hidden, dim),
            down: matrix(9, dim, hidden),
            keys: cache(10),
            values: cache(11),
        }
    }));
    let embeddings = resident(noise(0, seq * dim, |r| r));
    let zero = |len: usize| resident(vec![0.0f32; len]);
    let mut state = State {
        x: zero(dim),
        xb: zero(dim),
        q: zero(dim),
        att: zero(dim / head * seq),
        hb: zero(hidden),
    };
    let seconds = time(|| {
        for _ in 0..tokens {
            forward(
                shape,
                pos,
                &embeddings[pos * dim..][..dim],
                &mut layers,
                &mut state,
            );
            pos += 1;
        }
    });
    for l in &mut layers {
        target_update!(from = l.keys, l.values);
    }
    let want = serial_forward(
        shape,
        pos - 1,
        &embeddings[(pos - 1) * dim..][..dim],
        &layers,
    );
    (0..dim).for_each(|i| close(i, state.x[i] as f64, want[i], size(1e-4, 2e-3)));
    print_checksum(&state.x);
    seconds
}
