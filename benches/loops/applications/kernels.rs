//! The loops. Each one's first argument says whether to offload.

use omp_offload::prelude::*;

/// `affine` has a scale for each column, and then a shift.
#[offload]
pub fn layer_norm(offloads: bool, x: &[f32], affine: &[f32], y: &mut [f32]) {
    let d = affine.len() / 2;
    #[target(teams, distribute, parallel_for, if(offloads))]
    for i in 0..x.len() / d {
        let row = &x[i * d..(i + 1) * d];
        let mean = row.iter().sum::<f32>() / d as f32;
        let variance = row.iter().map(|v| (v - mean).powi(2)).sum::<f32>() / d as f32;
        let scale = 1.0 / (variance + 1e-5).sqrt();
        for j in 0..d {
            y[i * d + j] = (row[j] - mean) * scale * affine[j] + affine[d + j];
        }
    }
}

#[offload]
pub fn filter(offloads: bool, signal: &[f32], taps: &[f32], out: &mut [f32]) {
    #[target(teams, distribute, parallel_for, if(offloads))]
    for i in 0..out.len() {
        let mut sum = 0.0;
        for k in 0..taps.len() {
            sum += taps[k] * signal[i + k];
        }
        out[i] = sum;
    }
}

#[offload]
pub fn column_statistics(offloads: bool, a: &[f64], out: &mut [f64]) {
    let columns = out.len() / 2;
    let rows = a.len() / columns;
    #[target(teams, distribute, parallel_for, if(offloads))]
    for j in 0..columns {
        let (mut sum, mut squares) = (0.0, 0.0);
        for i in 0..rows {
            let x = a[i * columns + j];
            sum += x;
            squares += x * x;
        }
        let mean = sum / rows as f64;
        out[2 * j] = mean;
        out[2 * j + 1] = (squares / rows as f64 - mean * mean).sqrt();
    }
}

#[offload]
pub fn centre_columns(offloads: bool, columns: usize, a: &[f32], out: &mut [f32]) {
    let rows = a.len() / columns;
    #[target(teams, distribute, parallel_for, if(offloads))]
    for j in 0..columns {
        let mean = (0..rows).map(|i| a[i * columns + j]).sum::<f32>() / rows as f32;
        for i in 0..rows {
            out[i * columns + j] = a[i * columns + j] - mean;
        }
    }
}

#[offload]
pub fn row_argmax(offloads: bool, a: &[f32], places: &mut [u32]) {
    let n = a.len() / places.len();
    #[target(teams, distribute, parallel_for, if(offloads))]
    for (place, row) in places.iter_mut().zip(a.chunks(n)) {
        let mut best = 0;
        let mut peak = f32::NEG_INFINITY;
        for (j, &x) in row.iter().enumerate() {
            if x > peak {
                (peak, best) = (x, j);
            }
        }
        *place = best as u32;
    }
}

#[offload]
pub fn running_sums(offloads: bool, n: usize, a: &[f32], out: &mut [f32]) {
    #[target(teams, distribute, parallel_for, if(offloads))]
    for i in 0..a.len() / n {
        let mut sum = 0.0;
        for j in 0..n {
            sum += a[i * n + j];
            out[i * n + j] = sum;
        }
    }
}

#[offload]
pub fn small_matvecs(offloads: bool, n: usize, a: &[f32], x: &[f32], y: &mut [f32]) {
    #[target(teams, distribute, parallel_for, if(offloads))]
    for batch in 0..y.len() / n {
        for i in 0..n {
            y[batch * n + i] = (0..n)
                .map(|j| a[(batch * n + i) * n + j] * x[batch * n + j])
                .sum();
        }
    }
}

/// Where each row of a sparse matrix starts, and each entry's column.
pub struct Pattern {
    pub starts: Vec<u32>,
    pub columns: Vec<u32>,
}

#[offload]
pub fn sparse_matvec(offloads: bool, pattern: &Pattern, a: &[f64], x: &[f64], y: &mut [f64]) {
    let (starts, columns) = (&pattern.starts, &pattern.columns);
    #[target(teams, distribute, parallel_for, if(offloads))]
    for i in 0..y.len() {
        let mut sum = 0.0;
        for at in starts[i] as usize..starts[i + 1] as usize {
            sum += a[at] * x[columns[at] as usize];
        }
        y[i] = sum;
    }
}

#[offload]
pub fn gather_rows(offloads: bool, chosen: &[u32], table: &[f32], out: &mut [f32]) {
    let d = out.len() / chosen.len();
    #[target(teams, distribute, parallel_for, if(offloads))]
    for i in 0..chosen.len() {
        for j in 0..d {
            out[i * d + j] = table[chosen[i] as usize * d + j];
        }
    }
}

#[derive(Clone, Copy, Default, DeviceCopy)]
pub struct Particle {
    pub position: [f32; 3],
    pub velocity: [f32; 3],
    pub mass: f32,
}

#[offload]
pub fn push(offloads: bool, before: &[Particle], after: &mut [Particle]) {
    #[target(teams, distribute, parallel_for, if(offloads))]
    for (after, before) in after.iter_mut().zip(before) {
        let mut particle = *before;
        for axis in 0..3 {
            particle.velocity[axis] -= 0.01 * particle.position[axis] * particle.mass;
            particle.position[axis] += 0.01 * particle.velocity[axis];
        }
        *after = particle;
    }
}

/// Each has a position and a velocity.
#[offload]
pub fn drift(offloads: bool, particles: &mut [f32]) {
    #[target(teams, distribute, parallel_for, if(offloads))]
    for particle in particles.chunks_exact_mut(6) {
        for axis in 0..3 {
            particle[3 + axis] += 0.01 * (1.0 - particle[axis]);
            particle[axis] += 0.01 * particle[3 + axis];
        }
    }
}

#[offload]
pub fn grey(offloads: bool, rgb: &[u8], out: &mut [u8]) {
    #[target(teams, distribute, parallel_for, if(offloads))]
    for (out, pixel) in out.iter_mut().zip(rgb.chunks_exact(3)) {
        let sum = 77 * pixel[0] as u32 + 150 * pixel[1] as u32 + 29 * pixel[2] as u32;
        *out = (sum >> 8) as u8;
    }
}

#[offload]
pub fn max_pool(offloads: bool, n: usize, image: &[f32], out: &mut [f32]) {
    #[target(teams, distribute, parallel_for, collapse(2), if(offloads))]
    for y in 0..n / 2 {
        for x in 0..n / 2 {
            let mut peak = f32::MIN;
            for dy in 0..2 {
                for dx in 0..2 {
                    peak = peak.max(image[(2 * y + dy) * n + 2 * x + dx]);
                }
            }
            out[y * (n / 2) + x] = peak;
        }
    }
}

/// Leaves the largest change in the corner.
#[offload]
pub fn nine_points(offloads: bool, n: usize, u: &[f64], next: &mut [f64]) {
    let mut change = 0f64;
    #[target(teams, distribute, parallel_for, collapse(2), reduction(max: change), if(offloads))]
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            let at = |i: usize, j: usize| u[i * n + j];
            let sides = at(i - 1, j) + at(i + 1, j) + at(i, j - 1) + at(i, j + 1);
            let corners = at(i - 1, j - 1) + at(i - 1, j + 1) + at(i + 1, j - 1) + at(i + 1, j + 1);
            next[i * n + j] = (4.0 * sides + corners) / 20.0;
            change = change.max((next[i * n + j] - at(i, j)).abs());
        }
    }
    next[0] = change;
}

#[offload]
pub fn twenty_seven_points(offloads: bool, n: usize, u: &[f32], w: &[f32], next: &mut [f32]) {
    #[target(teams, distribute, parallel_for, collapse(3), if(offloads))]
    for z in 1..n - 1 {
        for y in 1..n - 1 {
            for x in 1..n - 1 {
                let mut sum = 0.0;
                for dz in 0..3 {
                    for dy in 0..3 {
                        for dx in 0..3 {
                            sum += w[dz * 9 + dy * 3 + dx]
                                * u[((z + dz - 1) * n + y + dy - 1) * n + x + dx - 1];
                        }
                    }
                }
                next[(z * n + y) * n + x] = sum;
            }
        }
    }
}

#[declare_target]
fn squared_distance(x: &[f32], y: &[f32]) -> f32 {
    x.iter().zip(y).map(|(x, y)| (x - y) * (x - y)).sum()
}

#[offload]
pub fn distances(offloads: bool, d: usize, x: &[f32], y: &[f32], out: &mut [f32]) {
    let (m, n) = (x.len() / d, y.len() / d);
    #[target(teams, distribute, parallel_for, if(offloads))]
    for i in 0..m {
        for j in 0..n {
            out[i * n + j] = squared_distance(&x[i * d..][..d], &y[j * d..][..d]).sqrt();
        }
    }
}

/// Gives each point's nearest centre, and the distance to it.
#[offload]
pub fn nearest(offloads: bool, points: &[f32], centres: &[f32], out: &mut [f32]) {
    let d = points.len() / (out.len() / 2);
    #[target(teams, distribute, parallel_for, if(offloads))]
    for i in 0..out.len() / 2 {
        let (mut least, mut best) = (f32::INFINITY, 0);
        for c in 0..centres.len() / d {
            let distance = squared_distance(&points[i * d..][..d], &centres[c * d..][..d]);
            if distance < least {
                (least, best) = (distance, c);
            }
        }
        // Rounding may choose between two that are as near, so the check goes by the distance.
        out[2 * i] = least;
        out[2 * i + 1] = best as f32 * 1e-9;
    }
}

/// A body is three coordinates and a mass.
#[offload]
pub fn gravity(offloads: bool, bodies: &[f32], pull: &mut [f32]) {
    let n = bodies.len() / 4;
    #[target(teams, distribute, parallel_for, if(offloads))]
    for i in 0..n {
        let mut sum = [0.0; 3];
        for j in 0..n {
            let apart = [0, 1, 2].map(|axis| bodies[4 * j + axis] - bodies[4 * i + axis]);
            let squared = apart.iter().map(|x| x * x).sum::<f32>() + 0.01;
            let strength = bodies[4 * j + 3] / (squared * squared.sqrt());
            for axis in 0..3 {
                sum[axis] += strength * apart[axis];
            }
        }
        for axis in 0..3 {
            pull[3 * i + axis] = sum[axis] / n as f32;
        }
    }
}
