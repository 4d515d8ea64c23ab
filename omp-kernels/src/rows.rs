use num_traits::Zero;
use omp_offload::prelude::*;

use crate::error::check_length;
use crate::{Element, Matrix, Result};

/// How many elements one iteration of a scan takes.
const BLOCK: usize = 16;

/// For the sums of the columns, give it `a.transposed()`.
#[offload]
pub fn row_sums<T: Element>(a: Matrix<T>, sums: &mut [T::Sum]) -> Result<()> {
    check_length("sums", sums, &[a.rows])?;
    let zero = T::Sum::zero();
    let outcome = #[target(teams, distribute, parallel_for, fallible)]
    for i in 0..a.rows {
        let mut sum = zero;
        for j in 0..a.columns {
            sum += T::to_sum(a.elements[i * a.down + j * a.right]);
        }
        sums[i] = sum;
    };
    Ok(outcome?)
}

/// Each row's exponentials, scaled so that they sum to 1.
#[offload]
pub fn softmax<T: Element<Sum = S>, S: DeviceFloat>(a: Matrix<T>, out: &mut [T]) -> Result<()> {
    check_length("out", out, &[a.rows, a.columns])?;
    let lowest = S::neg_infinity();
    let outcome = #[target(teams, distribute, parallel_for, fallible)]
    for i in 0..a.rows {
        let at = |j: usize| T::to_sum(a.elements[i * a.down + j * a.right]);
        let peak = (0..a.columns).fold(lowest, |peak, j| peak.max(at(j)));
        let total = (0..a.columns).fold(S::zero(), |total, j| total + (at(j) - peak).exp());
        let share = S::one() / total;
        for j in 0..a.columns {
            out[i * a.columns + j] = T::from_sum((at(j) - peak).exp() * share);
        }
    };
    Ok(outcome?)
}

/// `out[i] = x[0] + .. + x[i]`
#[offload]
pub fn scan<T: Element>(x: &[T], out: &mut [T]) -> Result<()> {
    check_length("out", out, &[x.len()])?;
    let (n, zero) = (x.len(), T::Sum::zero());
    let blocks = n.div_ceil(BLOCK);
    // The sum of each block but the last, and then their running sum.
    let mut totals = vec![zero; blocks.saturating_sub(1)];
    let mut carried = totals.clone();
    #[target_data(map(to = x), map(alloc = totals, carried))]
    {
        if blocks > 1 {
            let outcome = #[target(teams, distribute, parallel_for, fallible)]
            for (total, block) in totals.iter_mut().zip(x.chunks_exact(BLOCK)) {
                *total = block.iter().fold(zero, |sum, x| sum + T::to_sum(*x));
            };
            outcome?;
            scan(&totals, &mut carried)?;
        }
        let outcome = #[target(teams, distribute, parallel_for, fallible)]
        for block in 0..blocks {
            let mut sum = if block == 0 { zero } else { carried[block - 1] };
            for i in block * BLOCK..n.min((block + 1) * BLOCK) {
                sum += T::to_sum(x[i]);
                out[i] = T::from_sum(sum);
            }
        };
        Ok(outcome?)
    }
}
