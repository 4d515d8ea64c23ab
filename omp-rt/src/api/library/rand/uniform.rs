//! `Uniform` and `Bernoulli`.

use omp_macros::device_library;
use rand::distr::uniform::{Error, SampleBorrow, SampleUniform};
use rand::distr::{Bernoulli, BernoulliError, Uniform};

use super::DeviceRng;
use super::distributions::{Known, Sample, TWO_TO_THE_64, omp_fraction, omp_word};
use crate::api::library::bounds::is_float;
use crate::api::library::number::{DeviceInt, DeviceNum};
use crate::api::library::parts::omp_reshaped;
use crate::data::DeviceValue;
use crate::witness::{DeviceOperator, is_same};

#[diagnostic::do_not_recommend]
impl<T: DeviceNum + SampleUniform> Known for Uniform<T> {
    type Itself = Self;
}

#[diagnostic::do_not_recommend]
impl Known for Bernoulli {
    type Itself = Self;
}

/// Whether `rand` has debug assertions, with which it looks for a NaN before it compares the ends.
fn checks_ends() -> bool {
    Uniform::new(f32::NAN, 0.0) == Err(Error::NonFinite)
}

/// The largest fraction that can be drawn.
fn almost_one<T: DeviceNum>() -> f64 {
    1.0 - if size_of::<T>() == 4 {
        f64::from(f32::EPSILON)
    } else {
        f64::EPSILON
    }
}

#[device_library]
fn omp_next_down<T: DeviceNum>(positive: T) -> T {
    if size_of::<T>() == 4 {
        f32::from_bits(positive.omp_cast::<f32>().to_bits() - 1).omp_cast()
    } else {
        f64::from_bits(positive.omp_cast::<f64>().to_bits() - 1).omp_cast()
    }
}

/// For integers it holds both ends. For floats it holds the low one, and the largest scale with
/// which no draw is above the other.
#[device_library]
fn omp_uniform<T: DeviceNum + SampleUniform>(
    low: T,
    high: T,
    is_inclusive: bool,
) -> Result<Uniform<T>, Error>
where
    Uniform<T>: DeviceValue,
{
    let is_finite = |number: T| number - number == T::zero();
    // The lowering compares them by their real types.
    let is_above = |left: T, right: T| {
        let (left, right): (f64, f64) = assume!((left, right));
        left > right
    };
    if host!(checks_ends()) && !(is_finite(low) && is_finite(high)) {
        return Err(Error::NonFinite);
    }
    if !(is_above(high, low) || (is_inclusive && low == high)) {
        return Err(Error::EmptyRange);
    }
    if !host!(is_float::<T>()) {
        return Ok(omp_reshaped((
            low,
            if is_inclusive { high } else { high - T::one() },
        )));
    }
    if !is_finite(high - low) {
        return Err(Error::NonFinite);
    }
    let most: T = host!(almost_one::<T>()).omp_cast();
    let mut scale = if is_inclusive {
        (high - low) / most
    } else {
        high - low
    };
    while is_above(scale * most + low, high) {
        scale = omp_next_down(scale);
    }
    Ok(omp_reshaped((low, scale)))
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum + SampleUniform> UniformMethods<T> for Uniform<T>
where
    Uniform<T>: DeviceValue,
{
    fn new<A: SampleBorrow<T>, B: SampleBorrow<T>>(low: A, high: B) -> Result<Uniform<T>, Error> {
        omp_uniform::<T>(omp_reshaped(low), omp_reshaped(high), false)
    }

    fn new_inclusive<A: SampleBorrow<T>, B: SampleBorrow<T>>(
        low: A,
        high: B,
    ) -> Result<Uniform<T>, Error> {
        omp_uniform::<T>(omp_reshaped(low), omp_reshaped(high), true)
    }
}

/// Lemire's method, with words of the type `W`: the high half of a word times the count, unless the
/// low half is one of the few that would bias it.
#[device_library]
fn omp_rejecting<W: DeviceInt, T: DeviceNum, R: DeviceRng + ?Sized>(
    generator: &mut R,
    first: T,
    last: T,
) -> T {
    let unused = 8 * size_of::<W>().saturating_sub(size_of::<T>());
    let count = ((last - first + T::one()).omp_cast::<W>() << unused) >> unused;
    let mut word: W = omp_word(generator);
    if count == W::zero() {
        return word.omp_cast();
    }
    while word * count < count && word * count < count.wrapping_neg() % count {
        word = omp_word(generator);
    }
    first + word.omp_mul_high(count).omp_cast::<T>()
}

#[device_library]
impl<T: DeviceNum + SampleUniform, R: DeviceRng + ?Sized> DeviceOperator<Sample<Uniform<T>, R>, ()>
    for T
{
    fn sample(own: &Uniform<T>, generator: &mut R) -> T {
        let (low, other): (T, T) = omp_reshaped(own);
        if host!(is_float::<T>()) {
            omp_fraction::<T, R>(generator, 1) * other + low
        } else if size_of::<T>() <= 4
            || (host!(is_same::<T, usize>()) && other.omp_cast::<u64>() <= u32::MAX as u64)
        {
            omp_rejecting::<u32, T, R>(generator, low, other)
        } else if size_of::<T>() == 8 {
            omp_rejecting::<u64, T, R>(generator, low, other)
        } else {
            omp_rejecting::<u128, T, R>(generator, low, other)
        }
    }
}

#[device_library]
#[origin(Unprobed)]
impl BernoulliMethods for Bernoulli {
    fn new(p: f64) -> Result<Bernoulli, BernoulliError> {
        if p >= 0.0 && p <= 1.0 {
            // It keeps 64 bits after the point, which `==` would show.
            Ok(omp_reshaped((p * TWO_TO_THE_64).trunc() / TWO_TO_THE_64))
        } else {
            Err(BernoulliError::InvalidProbability)
        }
    }

    fn from_ratio(numerator: u32, denominator: u32) -> Result<Bernoulli, BernoulliError> {
        Bernoulli::new(numerator as f64 / denominator as f64)
    }
}

#[device_library]
impl<R: DeviceRng + ?Sized> DeviceOperator<Sample<Bernoulli, R>, ()> for bool {
    fn sample(own: &Bernoulli, generator: &mut R) -> bool {
        generator.random_bool(omp_reshaped(own))
    }
}
