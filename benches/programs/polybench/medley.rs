//! PolyBench's medley: a recursive filter, all shortest paths, and a dynamic program by diagonals.

use omp_offload::prelude::*;

use super::noise;
use crate::support::{NO_GOAL, Timer, Workload, cells, hash, size};

pub const WORKLOADS: &[Workload] = &[
    ("deriche", NO_GOAL, deriche_case),
    ("floyd-warshall", NO_GOAL, floyd_warshall_case),
    ("nussinov", NO_GOAL, nussinov_case),
];

/// The weights of the inputs, forward and then backward, and of the last two outputs.
fn deriche_coefficients(alpha: f32) -> [f32; 6] {
    let (e1, e2) = ((-alpha).exp(), (-2.0 * alpha).exp());
    let k = (1.0 - e1) * (1.0 - e1) / (1.0 + 2.0 * alpha * e1 - e2);
    [
        k,
        k * e1 * (alpha - 1.0),
        k * e1 * (alpha + 1.0),
        -k * e2,
        2.0f32.powf(-alpha),
        -e2,
    ]
}

#[offload]
fn deriche(
    w: usize,
    h: usize,
    alpha: f32,
    image: &[f32],
    y1: &mut [f32],
    y2: &mut [f32],
    out: &mut [f32],
) {
    let [a1, a2, a3, a4, b1, b2] = deriche_coefficients(alpha);
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..w {
        let (mut xm1, mut ym1, mut ym2) = (0.0, 0.0, 0.0);
        for j in 0..h {
            let y = a1 * image[i * h + j] + a2 * xm1 + b1 * ym1 + b2 * ym2;
            y1[i * h + j] = y;
            (xm1, ym2, ym1) = (image[i * h + j], ym1, y);
        }
    }
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..w {
        let (mut xp1, mut xp2, mut yp1, mut yp2) = (0.0, 0.0, 0.0, 0.0);
        for j in (0..h).rev() {
            let y = a3 * xp1 + a4 * xp2 + b1 * yp1 + b2 * yp2;
            y2[i * h + j] = y;
            (xp2, xp1, yp2, yp1) = (xp1, image[i * h + j], yp1, y);
        }
    }
    add(y1, y2, out);
    #[target(teams, distribute, parallel_for, nowait)]
    for j in 0..h {
        let (mut xm1, mut ym1, mut ym2) = (0.0, 0.0, 0.0);
        for i in 0..w {
            let y = a1 * out[i * h + j] + a2 * xm1 + b1 * ym1 + b2 * ym2;
            y1[i * h + j] = y;
            (xm1, ym2, ym1) = (out[i * h + j], ym1, y);
        }
    }
    #[target(teams, distribute, parallel_for, nowait)]
    for j in 0..h {
        let (mut xp1, mut xp2, mut yp1, mut yp2) = (0.0, 0.0, 0.0, 0.0);
        for i in (0..w).rev() {
            let y = a3 * xp1 + a4 * xp2 + b1 * yp1 + b2 * yp2;
            y2[i * h + j] = y;
            (xp2, xp1, yp2, yp1) = (xp1, out[i * h + j], yp1, y);
        }
    }
    add(y1, y2, out);
    taskwait!();
}

#[offload]
fn add(y1: &[f32], y2: &[f32], out: &mut [f32]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for at in 0..out.len() {
        out[at] = y1[at] + y2[at];
    }
}

#[offload]
fn floyd_warshall(n: usize, path: &mut [i32]) {
    for k in 0..n {
        #[target(
            teams,
            distribute,
            parallel_for,
            collapse(2),
            independent(path),
            nowait
        )]
        for i in 0..n {
            for j in 0..n {
                path[i * n + j] = path[i * n + j].min(path[i * n + k] + path[k * n + j]);
            }
        }
    }
    taskwait!();
}

#[offload]
fn nussinov(n: usize, seq: &[u8], table: &mut [i32]) {
    for span in 1..n {
        #[target(teams, distribute, parallel_for, nowait)]
        for i in 0..n - span {
            let j = i + span;
            let pair = i32::from(span > 1 && seq[i] + seq[j] == 3);
            let mut best = table[i * n + j - 1]
                .max(table[(i + 1) * n + j])
                .max(table[(i + 1) * n + j - 1] + pair);
            for k in i + 1..j {
                best = best.max(table[i * n + k] + table[(k + 1) * n + j]);
            }
            table[i * n + j] = best;
        }
    }
    taskwait!();
}

#[offload]
fn deriche_case() -> f64 {
    let (w, h) = size((83, 67), (7680, 4320));
    let image = Vec::from_iter(noise(1, w * h).iter().map(|&x| x as f32));
    let ([mut y1, mut y2, mut out], mut timer) =
        ([(); 3].map(|_| vec![0.0; w * h]), Timer::default());
    #[target_data(map(to = image), map(alloc = y1, y2), map(from = out))]
    while timer.again() {
        timer.time(|| deriche(w, h, 0.25, &image, &mut y1, &mut y2, &mut out));
    }
    let [a1, a2, a3, a4, b1, b2] = deriche_coefficients(0.25).map(f64::from);
    let filter = |line: &mut dyn Iterator<Item = f64>| {
        let x = Vec::from_iter([0.0; 2].into_iter().chain(line).chain([0.0; 2]));
        let (mut ahead, mut back, inside) =
            (vec![0.0; x.len()], vec![0.0; x.len()], 2..x.len() - 2);
        for t in inside.clone() {
            ahead[t] = a1 * x[t] + a2 * x[t - 1] + b1 * ahead[t - 1] + b2 * ahead[t - 2];
        }
        for t in inside.clone().rev() {
            back[t] = a3 * x[t + 1] + a4 * x[t + 2] + b1 * back[t + 1] + b2 * back[t + 2];
        }
        Vec::from_iter(inside.map(|t| ahead[t] + back[t]))
    };
    let rows = Vec::from_iter(
        image
            .chunks(h)
            .map(|row| filter(&mut row.iter().map(|&x| x.into()))),
    );
    for (j, _) in cells(h, 1, 40) {
        for (i, want) in filter(&mut rows.iter().map(|row| row[j]))
            .into_iter()
            .enumerate()
        {
            assert!(
                (out[i * h + j] as f64 - want).abs() < 1e-6,
                "at {i}, {j}: {}, not {want}",
                out[i * h + j]
            );
        }
    }
    timer.median()
}

#[offload]
fn floyd_warshall_case() -> f64 {
    let n = size(53, 5600);
    let edges = Vec::from_iter((0..n * n).map(|at| {
        if at / n == at % n {
            0
        } else {
            1 + (hash(1, at) >> 44) as i32
        }
    }));
    let (mut path, mut timer) = (edges.clone(), Timer::default());
    #[target_data(map(from = path))]
    while timer.again() {
        path.copy_from_slice(&edges);
        target_update!(to = path);
        timer.time(|| floyd_warshall(n, &mut path));
    }
    // Dijkstra's algorithm.
    for (from, _) in cells(n, 1, 3) {
        let (mut far, mut done) = (edges[from * n..][..n].to_vec(), vec![false; n]);
        while let Some(next) = (0..n).filter(|&v| !done[v]).min_by_key(|&v| far[v]) {
            done[next] = true;
            for v in 0..n {
                far[v] = far[v].min(far[next] + edges[next * n + v]);
            }
        }
        assert!(path[from * n..][..n] == far, "the paths from {from}");
    }
    timer.median()
}

#[offload]
fn nussinov_case() -> f64 {
    let n = size(83, 5500);
    let seq = Vec::from_iter((0..n).map(|at| (hash(1, at) >> 62) as u8));
    let (mut table, mut timer) = (vec![0; n * n], Timer::default());
    #[target_data(map(to = seq), map(from = table))]
    while timer.again() {
        table.fill(0);
        target_update!(to = table);
        timer.time(|| nussinov(n, &seq, &mut table));
    }
    // The last base is free, or pairs with base k. That is another recurrence for the same table.
    let score = |i: usize, end: usize| if end > i { table[i * n + end - 1] } else { 0 };
    for (i, j) in cells(n, n, 2000) {
        let pairs = (i..j.saturating_sub(1))
            .filter(|&k| seq[k] + seq[j] == 3)
            .map(|k| score(i, k) + 1 + score(k + 1, j));
        assert_eq!(
            table[i * n + j],
            pairs.fold(score(i, j), i32::max),
            "at {i}, {j}"
        );
    }
    timer.median()
}
