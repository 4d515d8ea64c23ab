//! The methods of floats.

use std::cmp::Ordering;

use half::{bf16, f16};
use num_traits::One;
use omp_macros::device_library;

use crate::api::library::number::{DeviceFloat, DeviceInt};
use crate::witness::Type;

#[device_library]
impl<T: DeviceFloat> FloatMethods<T> for T {
    fn abs(self) -> T;
    fn floor(self) -> T;
    fn ceil(self) -> T;
    fn trunc(self) -> T;
    fn round(self) -> T;
    #[inherent]
    fn round_ties_even(self) -> T;
    fn sqrt(self) -> T;
    fn cbrt(self) -> T;
    fn exp(self) -> T;
    fn exp2(self) -> T;
    fn exp_m1(self) -> T;
    fn ln(self) -> T;
    fn log2(self) -> T;
    fn log10(self) -> T;
    fn ln_1p(self) -> T;
    fn sin(self) -> T;
    fn cos(self) -> T;
    fn tan(self) -> T;
    fn asin(self) -> T;
    fn acos(self) -> T;
    fn atan(self) -> T;
    fn sinh(self) -> T;
    fn cosh(self) -> T;
    fn tanh(self) -> T;
    fn asinh(self) -> T;
    fn acosh(self) -> T;
    fn atanh(self) -> T;
    fn atan2(self, other: T) -> T;
    fn hypot(self, other: T) -> T;
    fn powf(self, other: T) -> T;
    fn copysign(self, other: T) -> T;
    fn min(self, other: T) -> T;
    fn max(self, other: T) -> T;
    fn powi(self, exponent: i32) -> T;
    fn mul_add(self, factor: T, addend: T) -> T;

    fn recip(self) -> T {
        T::one() / self
    }

    fn fract(self) -> T {
        self - self.trunc()
    }

    fn signum(self) -> T {
        if self.is_nan() {
            T::nan()
        } else {
            T::one().copysign(self)
        }
    }

    fn clamp(self, min: T, max: T) -> T {
        assert!(
            min <= max,
            "min > max, or either was NaN. min = {min:?}, max = {max:?}"
        );
        let raised = if self < min { min } else { self };
        if raised > max { max } else { raised }
    }

    #[inherent]
    fn midpoint(self, other: T) -> T {
        let half = host!((T::one() + T::one()).recip());
        let sum = self + other;
        if sum.is_infinite() {
            self * half + other * half
        } else {
            sum * half
        }
    }

    fn log(self, base: T) -> T {
        self.ln() / base.ln()
    }

    fn sin_cos(self) -> (T, T) {
        (self.sin(), self.cos())
    }

    fn to_degrees(self) -> T {
        self * host!(T::one().to_degrees())
    }

    fn to_radians(self) -> T {
        self * host!(T::one().to_radians())
    }

    #[inherent]
    fn rem_euclid(self, divisor: T) -> T {
        let remainder = self % divisor;
        if remainder < T::zero() {
            remainder + divisor.abs()
        } else {
            remainder
        }
    }

    #[inherent]
    fn div_euclid(self, divisor: T) -> T {
        let quotient = (self / divisor).trunc();
        if self % divisor < T::zero() {
            quotient - divisor.signum()
        } else {
            quotient
        }
    }

    fn is_nan(self) -> bool {
        self != self
    }

    fn is_infinite(self) -> bool {
        self.abs() == T::infinity()
    }

    fn is_finite(self) -> bool {
        self.abs() < T::infinity()
    }

    fn is_normal(self) -> bool {
        self.is_finite() && self.abs() >= T::min_positive_value()
    }

    fn is_subnormal(self) -> bool {
        self != T::zero() && self.abs() < T::min_positive_value()
    }

    fn is_sign_negative(self) -> bool {
        T::one().copysign(self) < T::zero()
    }

    fn is_sign_positive(self) -> bool {
        !self.is_sign_negative()
    }
}

pub trait HasBits: DeviceFloat {
    type Bits: DeviceInt;
}

impl HasBits for f16 {
    type Bits = u16;
}

impl HasBits for bf16 {
    type Bits = u16;
}

impl HasBits for f32 {
    type Bits = u32;
}

impl HasBits for f64 {
    type Bits = u64;
}

#[device_library]
impl<T: HasBits> BitMethods<T> for T {
    #[giving(Type<T::Bits>)]
    fn to_bits(self) -> T::Bits;

    #[giving(Type<T>)]
    fn from_bits(bits: T::Bits) -> T;

    fn total_cmp(&self, other: &T) -> Ordering {
        let sign = T::neg_zero().to_bits();
        let key = |bits: T::Bits| if bits >= sign { !bits } else { bits | sign };
        key(self.to_bits()).cmp(&key(other.to_bits()))
    }

    fn next_up(self) -> T {
        let (bits, step) = (self.to_bits(), T::Bits::one());
        if self.is_nan() || self == T::infinity() {
            self
        } else if bits == T::neg_zero().to_bits() {
            T::from_bits(step)
        } else if self.is_sign_negative() {
            T::from_bits(bits - step)
        } else {
            T::from_bits(bits + step)
        }
    }

    fn next_down(self) -> T {
        -(-self).next_up()
    }
}

pub trait Half: DeviceFloat {}

impl Half for f16 {}
impl Half for bf16 {}

#[device_library]
impl<T: Half> HalfMethods<T> for T {
    #[giving(Type<T>)]
    fn from_f32(value: f32) -> T;

    #[giving(Type<T>)]
    fn from_f64(value: f64) -> T;

    #[giving(Type<f32>)]
    fn to_f32(self) -> f32;

    #[giving(Type<f64>)]
    fn to_f64(self) -> f64;
}
