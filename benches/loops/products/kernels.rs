//! The loops, as a user would write them.

use std::ops::{Index, IndexMut};

use omp_offload::prelude::*;

/// Batches, rows, columns and depth.
pub type Sizes = [usize; 4];

macro_rules! plain_product {
    ($name:ident, $input:ty, $sum:ty $(, $($clause:tt)+)?) => {
        #[offload]
        pub fn $name([_, m, n, k]: Sizes, a: &[$input], b: &[$input], c: &mut [$sum]) {
            #[target(teams, distribute, parallel_for $(, $($clause)+)?)]
            for i in 0..m {
                for j in 0..n {
                    let mut sum: $sum = 0.0;
                    for p in 0..k {
                        sum += <$sum>::from(a[i * k + p]) * <$sum>::from(b[p * n + j]);
                    }
                    c[i * n + j] = sum;
                }
            }
        }
    };
}

plain_product!(single, f32, f32);
plain_product!(relaxed, f32, f32, fp_model(relaxed));
plain_product!(double, f64, f64);
plain_product!(half, f16, f32);
plain_product!(brain, bf16, f32);

#[offload]
pub fn a_turned([_, m, n, k]: Sizes, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..m {
        for j in 0..n {
            c[i * n + j] = (0..k).map(|p| a[p * m + i] * b[p * n + j]).sum();
        }
    }
}

#[offload]
pub fn b_turned([_, m, n, k]: Sizes, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..m {
        for j in 0..n {
            c[i * n + j] = (0..k).map(|p| a[i * k + p] * b[j * k + p]).sum();
        }
    }
}

#[offload]
pub fn half_to_half([batches, m, n, k]: Sizes, a: &[f16], b: &[f16], c: &mut [f16]) {
    #[target(teams, distribute, parallel_for)]
    for batch in 0..batches {
        for i in 0..m {
            for j in 0..n {
                let row = &a[(batch * m + i) * k..][..k];
                let column = &b[(batch * n + j) * k..][..k];
                let terms = row.iter().zip(column).map(|(x, y)| x.to_f32() * y.to_f32());
                c[(batch * m + i) * n + j] = f16::from_f32(terms.sum());
            }
        }
    }
}

/// The first row of `b` is the bias.
#[offload]
pub fn bias_and_relu([_, m, n, k]: Sizes, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for p in 0..k {
                sum += a[i * k + p] * b[p * n + j];
            }
            c[i * n + j] = (0.5 * sum + b[j]).max(0.0);
        }
    }
}

#[offload]
pub fn batched([batches, m, n, k]: Sizes, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for batch in 0..batches {
        for i in 0..m {
            for j in 0..n {
                let mut sum = 0.0;
                for p in 0..k {
                    sum += a[(batch * m + i) * k + p] * b[(batch * k + p) * n + j];
                }
                c[(batch * m + i) * n + j] = sum;
            }
        }
    }
}

#[offload]
pub fn min_plus([_, m, n, k]: Sizes, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..m {
        for j in 0..n {
            let mut best = f32::INFINITY;
            for p in 0..k {
                best = best.min(a[i * k + p] + b[p * n + j]);
            }
            c[i * n + j] = best;
        }
    }
}

#[offload]
pub fn lower_half([_, m, n, k]: Sizes, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..m {
        for j in 0..=i {
            c[i * n + j] = (0..k).map(|p| a[i * k + p] * b[j * k + p]).sum();
        }
    }
}

#[offload]
pub fn triangular([_, m, n, k]: Sizes, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..m {
        for j in 0..n {
            c[i * n + j] = (0..=i).map(|p| a[i * k + p] * b[p * n + j]).sum();
        }
    }
}

#[offload]
pub fn causal([heads, m, n, k]: Sizes, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for head in 0..heads {
        for i in 0..m {
            for j in 0..n {
                let mut score = -1e9;
                if j <= i {
                    let terms =
                        (0..k).map(|p| a[(head * m + i) * k + p] * b[(head * n + j) * k + p]);
                    score = 0.125 * terms.sum::<f32>();
                }
                c[(head * m + i) * n + j] = score;
            }
        }
    }
}

/// The side of the images in [`convolution`].
pub const SIDE: usize = 56;

/// `m` filters of 3 × 3 with `k / 9` channels, over padded images that have `n` pixels in all.
#[offload]
pub fn convolution([_, m, n, k]: Sizes, a: &[f32], b: &[f32], c: &mut [f32]) {
    let (images, channels) = (n / (SIDE * SIDE), k / 9);
    #[target(teams, distribute, parallel_for)]
    for filter in 0..m {
        for image in 0..images {
            for y in 0..SIDE {
                for x in 0..SIDE {
                    let mut sum = 0.0;
                    for channel in 0..channels {
                        for r in 0..3 {
                            for s in 0..3 {
                                let line = (image * channels + channel) * (SIDE + 2) + y + r;
                                sum += a[filter * k + channel * 9 + r * 3 + s]
                                    * b[line * (SIDE + 2) + x + s];
                            }
                        }
                    }
                    c[filter * n + (image * SIDE + y) * SIDE + x] = sum;
                }
            }
        }
    }
}

#[declare_target]
struct Matrix<D> {
    rows: usize,
    columns: usize,
    data: D,
}

#[declare_target]
impl Index<(usize, usize)> for Matrix<&[f32]> {
    type Output = f32;

    fn index(&self, (row, column): (usize, usize)) -> &f32 {
        &self.data[row * self.columns + column]
    }
}

#[declare_target]
impl Index<(usize, usize)> for Matrix<&mut [f32]> {
    type Output = f32;

    fn index(&self, (row, column): (usize, usize)) -> &f32 {
        &self.data[row * self.columns + column]
    }
}

#[declare_target]
impl IndexMut<(usize, usize)> for Matrix<&mut [f32]> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f32 {
        &mut self.data[row * self.columns + column]
    }
}

#[offload]
fn multiply(a: &Matrix<&[f32]>, b: &Matrix<&[f32]>, c: &mut Matrix<&mut [f32]>) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..a.rows {
        for j in 0..b.columns {
            c[(i, j)] = (0..a.columns).map(|p| a[(i, p)] * b[(p, j)]).sum();
        }
    }
}

#[offload]
pub fn own_matrix([_, m, n, k]: Sizes, a: &[f32], b: &[f32], c: &mut [f32]) {
    let a = Matrix {
        rows: m,
        columns: k,
        data: a,
    };
    let b = Matrix {
        rows: k,
        columns: n,
        data: b,
    };
    multiply(
        &a,
        &b,
        &mut Matrix {
            rows: m,
            columns: n,
            data: c,
        },
    );
}
