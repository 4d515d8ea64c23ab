use std::ops::Range;

use num_traits::{ToPrimitive, Zero};
use omp_offload::prelude::*;

use crate::{Element, Error, Result};

/// The sum of all elements, which is zero for none.
#[offload]
pub fn sum<T: Element>(x: &[T]) -> Result<T::Sum> {
    let mut sum = T::Sum::zero();
    let outcome = #[target(teams, distribute, parallel_for, reduction(+: sum), fallible)]
    for x in x {
        sum += T::to_sum(*x);
    };
    Ok(outcome.map(|()| sum)?)
}

/// The greater of the two. A NaN loses to a number.
#[declare_target]
fn greater<T: Element>(one: T, other: T) -> T {
    if other > one || one.partial_cmp(&one).is_none() {
        other
    } else {
        one
    }
}

#[declare_target]
fn lesser<T: Element>(one: T, other: T) -> T {
    if other < one || one.partial_cmp(&one).is_none() {
        other
    } else {
        one
    }
}

/// `None` if `x` is empty. As with `f32::max`, a NaN loses to a number.
#[offload]
pub fn max<T: Element>(x: &[T]) -> Result<Option<T>> {
    let Some(mut most) = x.first().copied() else {
        return Ok(None);
    };
    let outcome = #[target(teams, distribute, parallel_for, reduction(max: most), fallible)]
    for x in x {
        most = greater(most, *x);
    };
    Ok(outcome.map(|()| Some(most))?)
}

/// `None` if `x` is empty. As with `f32::min`, a NaN loses to a number.
#[offload]
pub fn min<T: Element>(x: &[T]) -> Result<Option<T>> {
    let Some(mut least) = x.first().copied() else {
        return Ok(None);
    };
    let outcome = #[target(teams, distribute, parallel_for, reduction(min: least), fallible)]
    for x in x {
        least = lesser(least, *x);
    };
    Ok(outcome.map(|()| Some(least))?)
}

/// The sum of the magnitudes.
#[offload]
pub fn norm_1<T: Element<Sum = S>, S: DeviceFloat>(x: &[T]) -> Result<S> {
    let mut sum = S::zero();
    let outcome = #[target(teams, distribute, parallel_for, reduction(+: sum), fallible)]
    for x in x {
        sum += T::to_sum(*x).abs();
    };
    Ok(outcome.map(|()| sum)?)
}

/// The greatest magnitude, or NaN if any element is.
#[offload]
pub fn norm_max<T: Element<Sum = S>, S: DeviceFloat>(x: &[T]) -> Result<S> {
    let (mut most, mut has_nan) = (S::zero(), false);
    let outcome = #[target(teams, distribute, parallel_for, reduction(max: most), reduction(|: has_nan), fallible)]
    for x in x {
        most = most.max(T::to_sum(*x).abs());
        has_nan |= T::to_sum(*x).is_nan();
    };
    Ok(outcome.map(|()| if has_nan { S::nan() } else { most })?)
}

/// The Euclidean length. Squares that would overflow or underflow are scaled first.
pub fn norm_2<T: Element<Sum = S>, S: DeviceFloat>(x: &[T]) -> Result<S> {
    let squares = sum_of_squares(x, None)?;
    if squares.is_finite() && squares >= S::min_positive_value() / S::epsilon() {
        return Ok(squares.sqrt());
    }
    let unit = norm_max(x)?;
    if unit.is_zero() || !unit.is_finite() {
        return Ok(unit);
    }
    Ok(unit * sum_of_squares(x, Some(unit))?.sqrt())
}

#[offload]
fn sum_of_squares<T: Element<Sum = S>, S: DeviceFloat>(x: &[T], unit: Option<S>) -> Result<S> {
    let (mut sum, is_scaled, unit) = (S::zero(), unit.is_some(), unit.unwrap_or(S::one()));
    let outcome = #[target(teams, distribute, parallel_for, reduction(+: sum), fallible)]
    for x in x {
        let x = if is_scaled {
            T::to_sum(*x) / unit
        } else {
            T::to_sum(*x)
        };
        sum += x * x;
    };
    Ok(outcome.map(|()| sum)?)
}

/// Cuts `range` into as many equal parts as there are `bins`, and adds to each bin how many of the
/// values lie in its part. Values outside the range are left out.
#[offload]
pub fn histogram<T: Element + ToPrimitive>(
    values: &[T],
    range: Range<f32>,
    bins: &mut [u32],
) -> Result<()> {
    let Range { start, end } = range;
    let scale = bins.len() as f32 / (end - start);
    if !(scale.is_normal() && scale > 0.0) {
        let message = format!("{start}..{end} can't be cut into {} bins", bins.len());
        return Err(Error::Shape(message));
    }
    let last = bins.len() - 1;
    let outcome = #[target(teams, distribute, parallel_for, fallible)]
    for value in values {
        if let Some(value) = value.to_f32()
            && (start..end).contains(&value)
        {
            #[omp(atomic)]
            bins[last.min(((value - start) * scale) as usize)] += 1;
        }
    };
    Ok(outcome?)
}
