//! The loops that memory limits, as a user writes them. `clang.c` has the same ones.

use omp_offload::prelude::*;

#[offload]
pub fn triad<T: DeviceFloat>(scale: T, b: &[T], c: &[T], a: &mut [T]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..a.len() {
        a[i] = b[i] + scale * c[i];
    }
}

#[offload]
pub fn dot<T: DeviceFloat>(x: &[T], y: &[T]) -> T {
    let mut sum = T::zero();
    #[target(teams, distribute, parallel_for, reduction(+: sum))]
    for i in 0..x.len() {
        sum += x[i] * y[i];
    }
    sum
}

#[offload]
pub fn matvec(n: usize, a: &[f32], x: &[f32], y: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        let mut sum = 0.0;
        for j in 0..n {
            sum += a[i * n + j] * x[j];
        }
        y[i] = sum;
    }
}

#[offload]
pub fn matvec_transposed(n: usize, a: &[f32], x: &[f32], y: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for j in 0..n {
        let mut sum = 0.0;
        for i in 0..n {
            sum += a[i * n + j] * x[i];
        }
        y[j] = sum;
    }
}

#[offload]
pub fn row_sums(columns: usize, a: &[f32], sums: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for (sum, row) in sums.iter_mut().zip(a.chunks_exact(columns)) {
        *sum = row.iter().sum();
    }
}

/// Sums the middle axis of an array of `outer × middle × inner` elements.
#[offload]
pub fn axis_sums([outer, middle, inner]: [usize; 3], a: &[f32], sums: &mut [f32]) {
    #[target(teams, distribute, parallel_for, collapse(2))]
    for i in 0..outer {
        for k in 0..inner {
            let mut sum = 0.0;
            for j in 0..middle {
                sum += a[(i * middle + j) * inner + k];
            }
            sums[i * inner + k] = sum;
        }
    }
}

#[offload]
pub fn jacobi(n: usize, u: &[f32], next: &mut [f32]) {
    #[target(teams, distribute, parallel_for, collapse(2))]
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            let at = i * n + j;
            next[at] = 0.25 * (u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
        }
    }
}

#[offload]
pub fn transpose(n: usize, a: &[f32], t: &mut [f32]) {
    #[target(teams, distribute, parallel_for, collapse(2))]
    for i in 0..n {
        for j in 0..n {
            t[j * n + i] = a[i * n + j];
        }
    }
}

#[offload]
pub fn seven_points(n: usize, u: &[f32], next: &mut [f32]) {
    #[target(teams, distribute, parallel_for, collapse(3))]
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            for k in 1..n - 1 {
                let at = (i * n + j) * n + k;
                let around =
                    u[at - 1] + u[at + 1] + u[at - n] + u[at + n] + u[at - n * n] + u[at + n * n];
                next[at] = 0.4 * u[at] + 0.1 * around;
            }
        }
    }
}

/// Leaves out the `K / 2` pixels at each edge.
#[offload]
pub fn convolve<const K: usize>(n: usize, image: &[f32], weights: &[f32], out: &mut [f32]) {
    #[target(teams, distribute, parallel_for, collapse(2))]
    for y in K / 2..n - K / 2 {
        for x in K / 2..n - K / 2 {
            let mut sum = 0.0;
            for dy in 0..K {
                for dx in 0..K {
                    sum += weights[dy * K + dx] * image[(y + dy - K / 2) * n + x + dx - K / 2];
                }
            }
            out[y * n + x] = sum;
        }
    }
}

/// A 3 × 3 mean that repeats the pixels at the edges.
#[offload]
pub fn clamped_blur(n: usize, image: &[f32], out: &mut [f32]) {
    let last = n as i32 - 1;
    #[target(teams, distribute, parallel_for, collapse(2))]
    for y in 0..n {
        for x in 0..n {
            let mut sum = 0.0;
            for dy in -1..=1 {
                for dx in -1..=1 {
                    let row = (y as i32 + dy).clamp(0, last) as usize;
                    let column = (x as i32 + dx).clamp(0, last) as usize;
                    sum += image[row * n + column];
                }
            }
            out[y * n + x] = sum * (1.0 / 9.0);
        }
    }
}

#[offload]
pub fn histogram(bytes: &[u8], bins: &mut [u32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..bytes.len() {
        #[omp(atomic)]
        bins[bytes[i] as usize] += 1;
    }
}
