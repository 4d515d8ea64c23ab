use num_traits::Zero;
use omp_offload::prelude::*;

use crate::error::check_length;
use crate::{Element, Error, Matrix, Result};

/// Writes the columns of `a` as the rows of `out`.
#[offload]
pub fn transpose<T: DeviceCopy>(a: Matrix<T>, out: &mut [T]) -> Result<()> {
    check_length("out", out, &[a.columns, a.rows])?;
    let outcome = #[target(teams, distribute, parallel_for, collapse(2), fallible)]
    for j in 0..a.columns {
        for i in 0..a.rows {
            out[j * a.rows + i] = a.elements[i * a.down + j * a.right];
        }
    };
    Ok(outcome?)
}

/// `centre` times each point, plus `around` times its four neighbours. The edges are copied.
#[offload]
pub fn stencil_2d<T: Element>(u: Matrix<T>, centre: T, around: T, out: &mut [T]) -> Result<()> {
    check_length("out", out, &[u.rows, u.columns])?;
    let outcome = #[target(teams, distribute, parallel_for, collapse(2), fallible)]
    for i in 0..u.rows {
        for j in 0..u.columns {
            let at = |i: usize, j: usize| T::to_sum(u.elements[i * u.down + j * u.right]);
            let mut value = at(i, j);
            if i > 0 && j > 0 && i + 1 < u.rows && j + 1 < u.columns {
                let neighbours = at(i - 1, j) + at(i + 1, j) + at(i, j - 1) + at(i, j + 1);
                value = T::to_sum(centre) * value + T::to_sum(around) * neighbours;
            }
            out[i * u.columns + j] = T::from_sum(value);
        }
    };
    Ok(outcome?)
}

/// Each point's six neighbours, less six times the point, in a periodic box of this `shape`.
#[offload]
pub fn laplacian_3d<T: Element>(u: &[T], shape: [usize; 3], out: &mut [T]) -> Result<()> {
    check_length("u", u, &shape)?;
    check_length("out", out, &shape)?;
    let [l, m, n] = shape;
    let outcome = #[target(teams, distribute, parallel_for, collapse(3), fallible)]
    for i in 0..l {
        for j in 0..m {
            for k in 0..n {
                let at =
                    |i: usize, j: usize, k: usize| T::to_sum(u[(i % l * m + j % m) * n + k % n]);
                let twice = at(i, j, k) + at(i, j, k);
                let along_i = at(i + l - 1, j, k) + at(i + 1, j, k) - twice;
                let along_j = at(i, j + m - 1, k) + at(i, j + 1, k) - twice;
                let along_k = at(i, j, k + n - 1) + at(i, j, k + 1) - twice;
                out[(i * m + j) * n + k] = T::from_sum(along_i + along_j + along_k);
            }
        }
    };
    Ok(outcome?)
}

/// The sum of the pixels around each one, times `weights`, which is not flipped and has odd sides.
/// The pixels at the edges repeat outwards.
#[offload]
pub fn convolve<T: Element>(image: Matrix<T>, weights: Matrix<T>, out: &mut [T]) -> Result<()> {
    check_length("out", out, &[image.rows, image.columns])?;
    let (height, width, zero) = (weights.rows, weights.columns, T::Sum::zero());
    if height.is_multiple_of(2) || width.is_multiple_of(2) {
        let message = format!("`weights` is {height} × {width}, but its sides must be odd");
        return Err(Error::Shape(message));
    }
    let outcome = #[target(teams, distribute, parallel_for, collapse(2), fallible)]
    for y in 0..image.rows {
        for x in 0..image.columns {
            let mut sum = zero;
            for dy in 0..height {
                for dx in 0..width {
                    let row = (y + dy).saturating_sub(height / 2).min(image.rows - 1);
                    let column = (x + dx).saturating_sub(width / 2).min(image.columns - 1);
                    sum += T::to_sum(weights.elements[dy * weights.down + dx * weights.right])
                        * T::to_sum(image.elements[row * image.down + column * image.right]);
                }
            }
            out[y * image.columns + x] = T::from_sum(sum);
        }
    };
    Ok(outcome?)
}
