//! XSBench-style cross-section lookups, a prefix sum, stream compaction, and a k-means iteration.

use omp_offload::prelude::*;

use crate::support::{NO_GOAL, Workload, close, hash, noise, print_checksum, samples, size, time};

pub const WORKLOADS: &[Workload] = &[
    ("xsbench", NO_GOAL, xsbench),
    ("scan", 0.75, scan),
    ("compact", 0.65, compact),
    ("kmeans", 0.35, kmeans),
];

// xsbench: 2^24 lookups on a unionised grid of 68 nuclides × 11,303 points, in 12 materials, f64.

#[derive(Clone, Copy, DeviceCopy)]
struct Point {
    energy: f64,
    xs: [f64; 5],
}

struct Reactor {
    nuclides: usize,
    points: usize,
    grid: Vec<Point>,
    union: Vec<f64>,
    index: Vec<u32>,
    first: Vec<u32>,
    member: Vec<u32>,
    density: Vec<f64>,
}

#[offload]
fn look_up(r: &Reactor, energy: &[f64], material: &[u8], total: &mut [f64]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..energy.len() {
        let (e, m) = (energy[i], material[i] as usize);
        let row = r.union.partition_point(|&u| u <= e) - 1;
        let mut sum = [0.0f64; 5];
        for k in r.first[m] as usize..r.first[m + 1] as usize {
            let nuclide = r.member[k] as usize;
            let at = nuclide * r.points + r.index[row * r.nuclides + nuclide] as usize;
            let (low, high) = (r.grid[at], r.grid[at + 1]);
            let f = (e - low.energy) / (high.energy - low.energy);
            for c in 0..5 {
                sum[c] += r.density[k] * (low.xs[c] + f * (high.xs[c] - low.xs[c]));
            }
        }
        total[i] = sum.iter().fold(0.0, |best, &x| x.max(best));
    }
}

#[offload]
fn xsbench() -> f64 {
    let (nuclides, points, lookups) = size((37, 53, 1009), (68, 11303, 1 << 24));
    let unit = |seed: u64, at: usize| (hash(seed, at) >> 11) as f64 / (1u64 << 53) as f64;
    let grid = Vec::from_iter((0..nuclides * points).map(|a| Point {
        energy: match a % points {
            0 => 0.0,
            g if g == points - 1 => 1.0,
            g => (g as f64 + unit(1, a)) / points as f64,
        },
        xs: [0, 1, 2, 3, 4].map(|c| unit(2, 5 * a + c)),
    }));
    let mut union = Vec::from_iter(grid.iter().map(|p| p.energy));
    union.sort_by(f64::total_cmp);
    let (mut index, mut now) = (vec![], vec![0; nuclides]);
    for &u in &union {
        for (nuclide, g) in now.iter_mut().enumerate() {
            while *g + 2 < points && grid[nuclide * points + *g + 1].energy <= u {
                *g += 1;
            }
            index.push(*g as u32);
        }
    }
    let first = vec![0, 34, 39, 43, 47, 74, 95, 116, 137, 158, 179, 188, 197];
    let member = Vec::from_iter((0..197).map(|k| (k * 7 % nuclides) as u32));
    let r = Reactor {
        nuclides,
        points,
        grid,
        union,
        index,
        first,
        member,
        density: (0..197).map(|k| unit(3, k)).collect(),
    };
    let energy = Vec::from_iter((0..lookups).map(|i| unit(4, i)));
    let shares = [
        0.140, 0.192, 0.467, 0.601, 0.755, 0.819, 0.885, 0.940, 0.948, 0.963, 0.988,
    ];
    let material = Vec::from_iter((0..lookups).map(|i| {
        let u = unit(5, i);
        shares.iter().filter(|&&s| s <= u).count() as u8
    }));
    let mut total = vec![0.0; lookups];
    let seconds = #[target_data(map(to = r.grid, r.union, r.index, r.first, r.member, r.density, energy, material), map(from = total))]
    {
        time(|| look_up(&r, &energy, &material, &mut total))
    };
    for i in samples(lookups, 100) {
        let (e, m) = (energy[i], material[i] as usize);
        let channel = |c: usize| {
            (r.first[m] as usize..r.first[m + 1] as usize)
                .map(|k| {
                    let pair = r.grid[r.member[k] as usize * points..]
                        .windows(2)
                        .find(|pair| pair[1].energy > e)
                        .unwrap();
                    r.density[k]
                        * (pair[0].xs[c] * (pair[1].energy - e)
                            + pair[1].xs[c] * (e - pair[0].energy))
                        / (pair[1].energy - pair[0].energy)
                })
                .sum::<f64>()
        };
        close(i, total[i], (0..5).map(channel).fold(0.0, f64::max), 1e-9);
    }
    print_checksum(&total);
    seconds
}

// scan: the exclusive prefix sum of 2^27 u32. It goes by chunks, recursively.

const CHUNK: usize = 256;

fn scratch(mut n: usize) -> Vec<Mapped<u32>> {
    let mut levels = vec![];
    while n > 1 {
        n = n.div_ceil(CHUNK);
        for _ in 0..2 {
            let level = Mapped::from(vec![0u32; n]);
            target_enter_data!(map(to = level));
            levels.push(level);
        }
    }
    levels
}

#[offload]
fn prefix_sum(x: &[u32], out: &mut [u32], scratch: &mut [Mapped<u32>]) {
    let [sums, offsets, rest @ ..] = scratch else {
        return;
    };
    let n = x.len();
    #[target(teams, distribute, parallel_for)]
    for chunk in 0..n.div_ceil(CHUNK) {
        let mut sum = 0;
        for i in chunk * CHUNK..n.min((chunk + 1) * CHUNK) {
            sum += x[i];
        }
        sums[chunk] = sum;
    }
    prefix_sum(sums, offsets, rest);
    #[target(teams, distribute, parallel_for)]
    for chunk in 0..n.div_ceil(CHUNK) {
        let mut sum = offsets[chunk];
        for i in chunk * CHUNK..n.min((chunk + 1) * CHUNK) {
            out[i] = sum;
            sum += x[i];
        }
    }
}

#[offload]
fn scan() -> f64 {
    let n = size(70_001, 1 << 27);
    let x = Vec::from_iter((0..n).map(|i| (hash(1, i) >> 60) as u32));
    let (mut out, mut levels) = (vec![0; n], scratch(n));
    let seconds = #[target_data(map(to = x), map(from = out))]
    {
        time(|| prefix_sum(&x, &mut out, &mut levels))
    };
    assert!(out[0] == 0 && (1..n).all(|i| out[i] == out[i - 1] + x[i - 1]));
    print_checksum(&out);
    seconds
}

// compact: keep the positive half of 2^27 f32, in order.

#[offload]
fn keep_positive(x: &[f32], out: &mut [f32], scratch: &mut [Mapped<u32>]) -> usize {
    let [counts, offsets, rest @ ..] = scratch else {
        unreachable!()
    };
    let (n, mut kept) = (x.len(), 0);
    #[target(teams, distribute, parallel_for, reduction(+: kept))]
    for chunk in 0..n.div_ceil(CHUNK) {
        let mut count = 0;
        for i in chunk * CHUNK..n.min((chunk + 1) * CHUNK) {
            if x[i] > 0.0 {
                count += 1;
            }
        }
        counts[chunk] = count;
        kept += count as usize;
    }
    prefix_sum(counts, offsets, rest);
    #[target(teams, distribute, parallel_for)]
    for chunk in 0..n.div_ceil(CHUNK) {
        let mut at = offsets[chunk] as usize;
        for i in chunk * CHUNK..n.min((chunk + 1) * CHUNK) {
            if x[i] > 0.0 {
                out[at] = x[i];
                at += 1;
            }
        }
    }
    kept
}

#[offload]
fn compact() -> f64 {
    let n = size(70_001, 1 << 27);
    let x = noise(1, n, |r| r);
    let (mut out, mut levels, mut kept) = (vec![0.0; n], scratch(n), 0);
    let seconds = #[target_data(map(to = x), map(from = out))]
    {
        time(|| kept = keep_positive(&x, &mut out, &mut levels))
    };
    assert!(x.iter().filter(|&&x| x > 0.0).eq(&out[..kept]));
    print_checksum(&out[..kept]);
    seconds
}

// kmeans: one Lloyd iteration, 2^21 points of 32 dimensions, 128 centres, f32.

#[offload]
fn lloyd(
    d: usize,
    points: &[f32],
    centres: &[f32],
    label: &mut [u32],
    counts: &mut [u32],
    next: &mut [f32],
) {
    let (n, k) = (label.len(), counts.len());
    #[target(teams, distribute, parallel_for)]
    for c in 0..k {
        counts[c] = 0;
        for j in 0..d {
            next[c * d + j] = 0.0;
        }
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        let (mut best, mut nearest) = (f32::INFINITY, 0);
        for c in 0..k {
            let mut distance = 0.0;
            for j in 0..d {
                let apart = points[i * d + j] - centres[c * d + j];
                distance += apart * apart;
            }
            if distance < best {
                best = distance;
                nearest = c;
            }
        }
        label[i] = nearest as u32;
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        let c = label[i] as usize;
        #[omp(atomic)]
        counts[c] += 1;
        for j in 0..d {
            #[omp(atomic)]
            next[c * d + j] += points[i * d + j];
        }
    }
    #[target(teams, distribute, parallel_for)]
    for c in 0..k {
        for j in 0..d {
            next[c * d + j] /= counts[c].max(1) as f32;
        }
    }
}

#[offload]
fn kmeans() -> f64 {
    let (n, d, k) = size((1013, 19, 21), (1 << 21, 32, 128));
    let (points, centres) = (noise(1, n * d, |r| r), noise(2, k * d, |r| r));
    let (mut label, mut counts, mut next) = (vec![0u32; n], vec![0u32; k], vec![0.0f32; k * d]);
    let seconds = #[target_data(map(to = points, centres), map(from = label, counts, next))]
    {
        time(|| lloyd(d, &points, &centres, &mut label, &mut counts, &mut next))
    };
    for i in samples(n, 500) {
        let distance = |c: usize| {
            (0..d)
                .map(|j| (points[i * d + j] as f64 - centres[c * d + j] as f64).powi(2))
                .sum::<f64>()
        };
        close(
            i,
            distance(label[i] as usize),
            (0..k).map(distance).fold(f64::MAX, f64::min),
            1e-4,
        );
    }
    let (mut sums, mut members) = (vec![0.0; k * d], vec![0u32; k]);
    for (point, &c) in points.chunks(d).zip(&label) {
        members[c as usize] += 1;
        sums[c as usize * d..]
            .iter_mut()
            .zip(point)
            .for_each(|(sum, &x)| *sum += x as f64);
    }
    assert_eq!(counts, members);
    (0..k * d).for_each(|a| {
        close(
            a,
            next[a] as f64,
            sums[a] / members[a / d].max(1) as f64,
            1e-4,
        )
    });
    print_checksum(&next);
    seconds
}
