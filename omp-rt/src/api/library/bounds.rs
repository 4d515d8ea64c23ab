//! The bounds that the macros add to generic code, for its bounds of `std`, `num_traits` and `rand`.
//!
//! The traits of methods here are not in scope. Generic code finds them through those bounds, so they
//! can't clash with a trait of the user's.

use num_traits::AsPrimitive;
use omp_macros::device_library;

pub use super::float::FloatMethods;
pub use super::iterator::Yielding;
pub use super::number::{DeviceFloat, DeviceInt, DeviceNum};
#[cfg(feature = "rand")]
pub use super::rand::{DeviceRng, DeviceSeedableRng};
pub use super::value::GenericZeroMethods;
pub use crate::data::{Capturable, DeviceCopy};

pub(super) fn is_float<T: DeviceNum>() -> bool {
    !(T::one() / (T::one() + T::one())).is_zero()
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum> FromPrimitiveMethods<T> for T {
    fn from_f32(number: f32) -> Option<T> {
        number.omp_checked_cast()
    }

    fn from_f64(number: f64) -> Option<T> {
        number.omp_checked_cast()
    }

    fn from_i32(number: i32) -> Option<T> {
        number.omp_checked_cast()
    }

    fn from_i64(number: i64) -> Option<T> {
        number.omp_checked_cast()
    }

    fn from_isize(number: isize) -> Option<T> {
        number.omp_checked_cast()
    }

    fn from_u8(number: u8) -> Option<T> {
        number.omp_checked_cast()
    }

    fn from_u32(number: u32) -> Option<T> {
        number.omp_checked_cast()
    }

    fn from_u64(number: u64) -> Option<T> {
        number.omp_checked_cast()
    }

    fn from_usize(number: usize) -> Option<T> {
        number.omp_checked_cast()
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum> ToPrimitiveMethods<T> for T {
    fn to_i64(&self) -> Option<i64> {
        self.omp_checked_cast()
    }

    fn to_isize(&self) -> Option<isize> {
        self.omp_checked_cast()
    }

    fn to_u8(&self) -> Option<u8> {
        self.omp_checked_cast()
    }

    fn to_u32(&self) -> Option<u32> {
        self.omp_checked_cast()
    }

    fn to_u64(&self) -> Option<u64> {
        self.omp_checked_cast()
    }
}

/// This one is in scope, for `index.as_()`.
#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum> AsPrimitiveMethods<T> for T {
    fn as_<U: DeviceNum>(self) -> U
    where
        T: AsPrimitive<U>,
    {
        self.omp_cast()
    }
}

/// The lowering goes by the real types, so `f32` stands for any float and `i32` for any integer.
#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum> SignMethods<T> for T {
    fn is_negative(&self) -> bool {
        let (float, integer): (f32, i32) = assume!((*self, *self));
        if host!(is_float::<T>()) {
            float.omp_cast::<f32>().is_sign_negative()
        } else {
            integer < 0
        }
    }

    fn is_positive(&self) -> bool {
        !SignMethods::<T>::is_negative(self) && (host!(is_float::<T>()) || *self != T::zero())
    }

    #[inherit_overflow_checks]
    fn abs(&self) -> T {
        let own: i32 = assume!(*self);
        assume!(if SignMethods::<T>::is_negative(self) {
            -own
        } else {
            own
        })
    }

    #[inherit_overflow_checks]
    fn abs_sub(&self, other: &T) -> T {
        let (own, other): (i32, i32) = assume!((*self, *other));
        if own <= other {
            T::zero()
        } else {
            assume!(own - other)
        }
    }

    fn signum(&self) -> T {
        if *self != *self {
            *self
        } else if SignMethods::<T>::is_negative(self) {
            T::zero() - T::one()
        } else {
            (SignMethods::<T>::is_positive(self) as u8).omp_cast()
        }
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: Ord> OrdMethods<T> for T {
    fn min(self, other: T) -> T;
    fn max(self, other: T) -> T;

    fn clamp(self, min: T, max: T) -> T {
        assert!(min <= max, "assertion failed: min <= max");
        if self < min {
            min
        } else if self > max {
            max
        } else {
            self
        }
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: Clone> CloneMethods<T> for T {
    fn clone(&self) -> T {
        self.omp_clone()
    }
}
