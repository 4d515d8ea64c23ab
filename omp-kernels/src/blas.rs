use num_traits::Zero;
use omp_offload::prelude::*;

use crate::error::check_length;
use crate::{Element, Error, Matrix, Result};

/// `y += alpha * x`
#[offload]
pub fn axpy<T: Element>(alpha: T, x: &[T], y: &mut [T]) -> Result<()> {
    check_length("y", y, &[x.len()])?;
    let outcome = #[target(teams, distribute, parallel_for, fallible)]
    for (y, x) in y.iter_mut().zip(x) {
        *y += alpha * *x;
    };
    Ok(outcome?)
}

/// The sum of `x[i] * y[i]`.
#[offload]
pub fn dot<T: Element>(x: &[T], y: &[T]) -> Result<T::Sum> {
    check_length("y", y, &[x.len()])?;
    let mut sum = T::Sum::zero();
    let outcome = #[target(teams, distribute, parallel_for, reduction(+: sum), fallible)]
    for (x, y) in x.iter().zip(y) {
        sum += T::to_sum(*x) * T::to_sum(*y);
    };
    Ok(outcome.map(|()| sum)?)
}

/// `alpha * sum + beta * old`. As in BLAS, a `beta` of zero ignores `old`, even if that is NaN.
#[declare_target]
fn scaled<T: Element>(alpha: T, sum: T::Sum, beta: T, old: T) -> T {
    let kept = if beta == T::zero() { beta } else { old };
    T::from_sum(T::to_sum(alpha) * sum + T::to_sum(beta) * T::to_sum(kept))
}

/// `y = alpha * a * x + beta * y`
#[offload]
pub fn gemv<T: Element>(alpha: T, a: Matrix<T>, x: &[T], beta: T, y: &mut [T]) -> Result<()> {
    check_length("x", x, &[a.columns])?;
    check_length("y", y, &[a.rows])?;
    let zero = T::Sum::zero();
    let outcome = #[target(teams, distribute, parallel_for, fallible)]
    for i in 0..a.rows {
        let mut sum = zero;
        for j in 0..a.columns {
            sum += T::to_sum(a.elements[i * a.down + j * a.right]) * T::to_sum(x[j]);
        }
        y[i] = scaled(alpha, sum, beta, y[i]);
    };
    Ok(outcome?)
}

/// `c = alpha * a * b + beta * c`
#[offload]
pub fn gemm<T: Element>(alpha: T, a: Matrix<T>, b: Matrix<T>, beta: T, c: &mut [T]) -> Result<()> {
    if a.columns != b.rows {
        let message = format!("`a` has {} columns, but `b` has {} rows", a.columns, b.rows);
        return Err(Error::Shape(message));
    }
    check_length("c", c, &[a.rows, b.columns])?;
    let zero = T::Sum::zero();
    let outcome = #[target(teams, distribute, parallel_for, collapse(2), fallible)]
    for i in 0..a.rows {
        for j in 0..b.columns {
            let mut sum = zero;
            for k in 0..a.columns {
                sum += T::to_sum(a.elements[i * a.down + k * a.right])
                    * T::to_sum(b.elements[k * b.down + j * b.right]);
            }
            c[i * b.columns + j] = scaled(alpha, sum, beta, c[i * b.columns + j]);
        }
    };
    Ok(outcome?)
}
