//! `RngExt`, and the distributions that have no parameters.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::num::Wrapping;
use std::ops::{Range, RangeInclusive, RangeTo, RangeToInclusive};

use omp_macros::device_library;
use rand::distr::uniform::{SampleRange, SampleUniform};
use rand::distr::{Distribution, Open01, OpenClosed01, StandardUniform};
use rand::{Fill, RngExt, TryRng};

use super::DeviceRng;
use crate::api::library::bounds::is_float;
use crate::api::library::number::{DeviceFloat, DeviceInt, DeviceNum};
use crate::witness::DeviceOperator;
use crate::witness::operators::Operator;

/// The operator that draws a value from the distribution `D` with an `R`.
pub struct Draw<D, R: ?Sized>(PhantomData<(D, R)>);

#[device_library]
#[same_as(Operator<Draw<D, R>, T, ()>)]
fn omp_draw<T: DeviceOperator<Draw<D, R>, ()>, D, R: ?Sized>(generator: &mut R) -> T;

/// A float's high bits from a word of its own width, as a number below 1. `spare` bits of its
/// precision stay zero.
#[device_library]
fn omp_fraction<T: DeviceNum, R: DeviceRng + ?Sized>(generator: &mut R, spare: u32) -> T {
    if size_of::<T>() == 4 {
        let scale = (1.0_f32 / (1_u32 << (24 - spare)) as f32).omp_cast::<T>();
        (generator.next_u32() >> (8 + spare)).omp_cast::<T>() * scale
    } else {
        let scale = (1.0_f64 / (1_u64 << (53 - spare)) as f64).omp_cast::<T>();
        (generator.next_u64() >> (11 + spare)).omp_cast::<T>() * scale
    }
}

#[device_library]
fn omp_word<T: DeviceNum, R: DeviceRng + ?Sized>(generator: &mut R) -> T {
    if size_of::<T>() <= 4 {
        generator.next_u32().omp_cast()
    } else if size_of::<T>() == 8 {
        generator.next_u64().omp_cast()
    } else {
        (generator.next_u64() as u128 | (generator.next_u64() as u128) << 64).omp_cast()
    }
}

#[device_library]
impl<T: DeviceNum, R: DeviceRng + ?Sized> DeviceOperator<Draw<StandardUniform, R>, ()> for T {
    fn sample(generator: &mut R) -> T {
        if host!(is_float::<T>()) {
            omp_fraction(generator, 0)
        } else {
            omp_word(generator)
        }
    }
}

#[device_library]
impl<T: DeviceFloat, R: DeviceRng + ?Sized> DeviceOperator<Draw<OpenClosed01, R>, ()> for T {
    fn sample(generator: &mut R) -> T {
        omp_fraction::<T, R>(generator, 0) + T::epsilon() / (T::one() + T::one())
    }
}

#[device_library]
impl<T: DeviceFloat, R: DeviceRng + ?Sized> DeviceOperator<Draw<Open01, R>, ()> for T {
    fn sample(generator: &mut R) -> T {
        omp_fraction::<T, R>(generator, 1) + T::epsilon() / (T::one() + T::one())
    }
}

#[device_library]
impl<R: DeviceRng + ?Sized> DeviceOperator<Draw<StandardUniform, R>, ()> for bool {
    fn sample(generator: &mut R) -> bool {
        generator.next_u32() >> 31 == 1
    }
}

macro_rules! compounds {
    ($([$($part:ident)* $(; $length:ident)?] $ty:ty, |$generator:ident| $value:expr;)*) => {$(
        #[device_library]
        impl<R: ?Sized, $($part: DeviceOperator<Draw<StandardUniform, R>, ()> + crate::data::DeviceCopy,)* $(const $length: usize)?>
            DeviceOperator<Draw<StandardUniform, R>, ()> for $ty
        {
            fn sample($generator: &mut R) -> $ty {
                $value
            }
        }
    )*};
}

#[device_library]
fn omp_standard<T: DeviceOperator<Draw<StandardUniform, R>, ()>, R: ?Sized>(
    generator: &mut R,
) -> T {
    omp_draw::<T, StandardUniform, R>(generator)
}

compounds! {
    [T; N] [T; N], |own| std::array::from_fn(|_| omp_standard::<T, R>(own));
    [T] Wrapping<T>, |own| Wrapping(omp_standard::<T, R>(own));
    [A B] (A, B), |own| (omp_standard::<A, R>(own), omp_standard::<B, R>(own));
    [A B C] (A, B, C), |own| (omp_standard::<A, R>(own), omp_standard::<B, R>(own), omp_standard::<C, R>(own));
    [A B C D] (A, B, C, D), |own| (omp_standard::<A, R>(own), omp_standard::<B, R>(own), omp_standard::<C, R>(own), omp_standard::<D, R>(own));
}

/// Whether `rand` has its feature `unbiased`. Only then does it draw a third word for these two.
fn is_unbiased() -> bool {
    struct Scripted(u32);
    impl TryRng for Scripted {
        type Error = Infallible;

        fn try_next_u32(&mut self) -> Result<u32, Infallible> {
            self.0 += 1;
            // Times 3, it is the largest `u32`, with no carry.
            Ok(0x5555_5555 * u32::from(self.0 <= 2))
        }

        fn try_next_u64(&mut self) -> Result<u64, Infallible> {
            self.try_next_u32().map(u64::from)
        }

        fn try_fill_bytes(&mut self, _: &mut [u8]) -> Result<(), Infallible> {
            Ok(())
        }
    }
    let mut script = Scripted(0);
    script.random_range(0..3_u32);
    script.0 > 2
}

/// Canon's method, with words of the type `W`: the high half of a word times the count, and the
/// carry from further words if the low half leaves room for one.
#[device_library]
fn omp_between<W: DeviceInt, T: DeviceNum, R: DeviceRng + ?Sized>(
    generator: &mut R,
    first: T,
    last: T,
) -> T {
    let unused = 8 * size_of::<W>().saturating_sub(size_of::<T>());
    let count = ((last - first + T::one()).omp_cast::<W>() << unused) >> unused;
    let word: W = omp_word(generator);
    if count == W::zero() {
        return word.omp_cast();
    }
    let (mut offset, mut low) = (word.omp_mul_high(count), word * count);
    if host!(is_unbiased()) {
        while low > count.wrapping_neg() {
            let next: W = omp_word(generator);
            let (sum, carries) = low.overflowing_add(next.omp_mul_high(count));
            offset += (carries as u8).omp_cast::<W>();
            low = if !carries && sum == W::max_value() {
                next * count
            } else {
                W::zero()
            };
        }
    } else if low > count.wrapping_neg() {
        let carries = low
            .overflowing_add(omp_word::<W, R>(generator).omp_mul_high(count))
            .1;
        offset += (carries as u8).omp_cast::<W>();
    }
    first + offset.omp_cast::<T>()
}

/// A range that `random_range` takes. Each has the fields of a `Range` that it needs.
pub trait Ends {
    const HAS_START: bool;
    const IS_INCLUSIVE: bool;
}

macro_rules! ends {
    ($($range:ident $has_start:literal $is_inclusive:literal)*) => {$(
        impl<T> Ends for $range<T> {
            const HAS_START: bool = $has_start;
            const IS_INCLUSIVE: bool = $is_inclusive;
        }
    )*};
}

ends!(Range true false RangeInclusive true true RangeTo false false RangeToInclusive false true);

/// A distribution that a device has, or a reference to one.
#[diagnostic::on_unimplemented(
    message = "a device doesn't have the distribution `{Self}`",
    note = "it has `StandardUniform`, `Open01`, `OpenClosed01`, `Bernoulli`, and `Uniform` of numbers"
)]
pub trait Known {
    type Itself;
}

#[diagnostic::do_not_recommend]
impl<D: Known> Known for &D {
    type Itself = D::Itself;
}

/// The same as [`Draw`], from a value of the distribution.
pub struct Sample<D, R: ?Sized>(PhantomData<(D, R)>);

#[device_library]
#[same_as(Operator<Sample<D, R>, T, ()>)]
fn omp_sample<T: DeviceOperator<Sample<D, R>, ()>, D, R: ?Sized>(own: &D, generator: &mut R) -> T;

macro_rules! without_parameters {
    ($($ty:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Known for $ty {
            type Itself = Self;
        }

        #[device_library]
        impl<T: DeviceOperator<Draw<$ty, R>, ()>, R: ?Sized> DeviceOperator<Sample<$ty, R>, ()> for T {
            fn sample(_: &$ty, generator: &mut R) -> T {
                omp_draw::<T, $ty, R>(generator)
            }
        }
    )*};
}

without_parameters!(StandardUniform Open01 OpenClosed01);

pub(super) const TWO_TO_THE_64: f64 = 18_446_744_073_709_551_616.0;

#[device_library]
#[origin(Unprobed)]
impl<R: DeviceRng + ?Sized> RngExtMethods<R> for R {
    fn random<T: DeviceOperator<Draw<StandardUniform, R>, ()>>(&mut self) -> T {
        omp_standard::<T, R>(self)
    }

    fn sample<T: DeviceOperator<Sample<D::Itself, R>, ()>, D: Distribution<T> + Known>(
        &mut self,
        distribution: D,
    ) -> T {
        omp_sample::<T, D::Itself, R>(assume!(&distribution), self)
    }

    /// With the bytes of `fill_bytes`.
    fn fill<T: DeviceInt + Fill>(&mut self, numbers: &mut [T]) {
        let (mut word, mut left) = (0_u64, 0_usize);
        for number in numbers {
            *number = T::zero();
            for at in 0..size_of::<T>() {
                if left == 0 {
                    (word, left) = (super::omp_step(self).omp_cast(), size_of::<R::Word>());
                }
                *number = *number | (word as u8).omp_cast::<T>() << (8 * at);
                (word, left) = (word >> 8, left - 1);
            }
        }
    }

    fn random_range<T: DeviceNum + SampleUniform, S: SampleRange<T> + Ends>(
        &mut self,
        range: S,
    ) -> T {
        let ends: Range<T> = assume!(range);
        let (start, end) = (if S::HAS_START { ends.start } else { T::zero() }, ends.end);
        // The lowering compares them by their real types.
        let (low, high): (f64, f64) = assume!((start, end));
        assert!(
            if S::IS_INCLUSIVE {
                low <= high
            } else {
                low < high
            },
            "cannot sample empty range"
        );
        if host!(is_float::<T>()) {
            let width = end - start;
            assert!(
                width - width == T::zero(),
                "called `Result::unwrap()` on an `Err` value: NonFinite"
            );
            return omp_fraction::<T, R>(self, 1) * width + start;
        }
        let last = if S::IS_INCLUSIVE { end } else { end - T::one() };
        // A `usize` gives the same numbers on every host, where it fits in 32 bits.
        let is_usize = host!(crate::witness::is_same::<T, usize>());
        if size_of::<T>() <= 4 || (is_usize && end.omp_cast::<u64>() <= u32::MAX as u64) {
            omp_between::<u32, T, R>(self, start, last)
        } else if size_of::<T>() == 8 {
            omp_between::<u64, T, R>(self, start, last)
        } else {
            omp_between::<u128, T, R>(self, start, last)
        }
    }

    /// A certainty draws nothing.
    fn random_bool(&mut self, p: f64) -> bool {
        assert!(p >= 0.0 && p <= 1.0, "p={p:?} is outside range [0.0, 1.0]");
        p == 1.0 || self.next_u64() < (p * TWO_TO_THE_64) as u64
    }

    fn random_ratio(&mut self, numerator: u32, denominator: u32) -> bool {
        assert!(
            numerator <= denominator && denominator != 0,
            "p={numerator}/{denominator} is outside range [0.0, 1.0]"
        );
        self.random_bool(numerator as f64 / denominator as f64)
    }
}

#[device_library]
#[origin(Unprobed)]
impl<D: Known<Itself = D>> DistributionMethods<D> for D {
    fn sample<T: DeviceOperator<Sample<D, R>, ()>, R: ?Sized>(&self, generator: &mut R) -> T
    where
        D: Distribution<T>,
    {
        omp_sample::<T, D, R>(self, generator)
    }
}
