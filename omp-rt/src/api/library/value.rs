//! Methods that values of many types have.

use std::cmp::Ordering;

use num_traits::ToPrimitive;
use omp_macros::device_library;

use crate::api::library::number::sealed::Sealed;
use crate::api::library::number::{DeviceInt, DeviceNum};
use crate::data::{Capturable, DeviceValue};
use crate::witness::{DeviceOperator, Type, operators};

#[device_library]
impl<T: ?Sized> ValueMethods<T> for T {
    /// What the type's own `Clone` gives.
    fn omp_clone(&self) -> T
    where
        T: Sized;

    /// Refuses a value, or a slice of values, whose `Clone` may do more than copy.
    fn omp_require_plain_clone(&self);

    /// Whether it is less, equal or greater by `PartialOrd`, and by `Ord`.
    fn omp_partial_order(&self, other: &T) -> (bool, bool, bool);
    fn omp_total_order(&self, other: &T) -> (bool, bool, bool);

    /// `self.cmp(other).is_gt()`.
    fn omp_follows(&self, other: &T) -> bool;
}

#[device_library]
impl<T: Capturable + Clone> CloneMethods<T> for T {
    fn clone(&self) -> T {
        self.omp_clone()
    }
}

#[device_library]
impl<T: Sealed> CastMethods<T> for T {
    /// `self as U`.
    #[giving(Type<U>)]
    fn omp_cast<U: DeviceNum>(self) -> U;

    /// Whether that neither wraps nor saturates.
    #[giving(Type<U>)]
    fn omp_fits<U: DeviceNum>(self) -> bool;

    fn omp_checked_cast<U: DeviceNum>(self) -> Option<U> {
        if self.omp_fits::<U>() {
            Some(self.omp_cast())
        } else {
            None
        }
    }
}

/// Methods of traits that are not in the prelude.
macro_rules! number_methods {
    ($name:ident, $origin:ident, $($receiver:tt)*) => {
        #[device_library]
        #[origin($origin)]
        impl<T: Sealed> $name<T> for T {
            fn to_i32(&self) -> Option<i32>
            where
                T: ToPrimitive,
            {
                self.omp_checked_cast()
            }

            fn to_usize(&self) -> Option<usize>
            where
                T: ToPrimitive,
            {
                self.omp_checked_cast()
            }

            #[inherit_overflow_checks]
            fn add($($receiver)* self, other: T) -> T {
                let own: T = assume!(self);
                own + other
            }

            #[inherit_overflow_checks]
            fn sub($($receiver)* self, other: T) -> T {
                let own: T = assume!(self);
                own - other
            }

            #[inherit_overflow_checks]
            fn mul($($receiver)* self, other: T) -> T {
                let own: T = assume!(self);
                own * other
            }

            #[inherit_overflow_checks]
            fn div($($receiver)* self, other: T) -> T {
                let own: T = assume!(self);
                own / other
            }

            #[inherit_overflow_checks]
            fn rem($($receiver)* self, other: T) -> T {
                let own: T = assume!(self);
                own % other
            }
        }
    };
}

// By reference, so that method lookup meets a declared trait's `mul` first.
number_methods!(NumberMethods, Imported, &);
// Never in scope: generic code finds these through its bound `DeviceNum`.
number_methods!(GenericNumberMethods, Unprobed,);

#[device_library]
impl<T: Sealed> DeviceOperator<operators::Zero, ()> for T {
    fn is_zero(own: &T) -> bool {
        *own == T::zero()
    }
}

macro_rules! zero_methods {
    ($($name:ident, $origin:ident;)*) => {$(
        #[device_library]
        #[origin($origin)]
        impl<T: DeviceOperator<operators::Zero, ()>> $name<T> for T {
            #[same_as(operators::Operator<operators::Zero, T, ()>)]
            fn is_zero(&self) -> bool;
        }
    )*};
}

// The second is never in scope: generic code finds it through a bound.
zero_methods! {
    ZeroMethods, Imported;
    GenericZeroMethods, Unprobed;
}

/// The numbers whose only `to_f32` is `ToPrimitive`'s. A half has its own, which must win even
/// through a reference.
pub trait NotHalf: Sealed {}

impl<T: DeviceInt> NotHalf for T {}
impl NotHalf for f32 {}
impl NotHalf for f64 {}

macro_rules! to_floats {
    ($name:ident, $origin:ident, $bound:ident) => {
        #[device_library]
        #[origin($origin)]
        impl<T: $bound> $name<T> for T {
            fn to_f32(&self) -> Option<f32>
            where
                T: ToPrimitive,
            {
                self.omp_checked_cast()
            }

            fn to_f64(&self) -> Option<f64>
            where
                T: ToPrimitive,
            {
                self.omp_checked_cast()
            }
        }
    };
}

to_floats!(ToFloatMethods, Imported, NotHalf);
to_floats!(GenericToFloatMethods, Unprobed, Sealed);

/// `num_traits::NumCast::from`.
#[device_library]
impl<Old: DeviceNum, New: DeviceNum> DeviceOperator<operators::From, Old> for Option<New> {
    fn from(value: Old) -> Option<New> {
        value.omp_checked_cast()
    }
}

#[device_library]
impl<T: PartialOrd> OrderMethods<T> for T {
    fn partial_cmp(&self, other: &T) -> Option<Ordering> {
        match self.omp_partial_order(other) {
            (true, ..) => Some(Ordering::Less),
            (.., true) => Some(Ordering::Greater),
            (_, true, _) => Some(Ordering::Equal),
            _ => None,
        }
    }

    fn cmp(&self, other: &T) -> Ordering
    where
        T: Ord,
    {
        match self.omp_total_order(other) {
            (true, ..) => Ordering::Less,
            (.., true) => Ordering::Greater,
            _ => Ordering::Equal,
        }
    }
}

/// `std`'s ordered types, other than the integers. A user's type may have a `min` of its own, which
/// must never lose to `Ord`'s.
pub trait Ordered: Ord {}

impl Ordered for bool {}
impl Ordered for char {}
impl Ordered for Ordering {}
impl<T: DeviceInt> Ordered for &T {}
impl<T: Ord> Ordered for Option<T> {}
impl<A: Ord, B: Ord> Ordered for (A, B) {}
impl<A: Ord, B: Ord, C: Ord> Ordered for (A, B, C) {}
impl<T: Ord, const N: usize> Ordered for [T; N] {}

#[device_library]
impl<T: Ordered> TotalOrderMethods<T> for T {
    fn min(self, other: T) -> T;
    fn max(self, other: T) -> T;
}

#[device_library]
impl OrderingMethods for Ordering {
    fn is_eq(self) -> bool {
        self == Ordering::Equal
    }

    fn is_ne(self) -> bool {
        self != Ordering::Equal
    }

    fn is_lt(self) -> bool {
        self == Ordering::Less
    }

    fn is_le(self) -> bool {
        self != Ordering::Greater
    }

    fn is_gt(self) -> bool {
        self == Ordering::Greater
    }

    fn is_ge(self) -> bool {
        self != Ordering::Less
    }

    fn reverse(self) -> Ordering {
        Ordering::Equal.cmp(&self)
    }

    fn then(self, other: Ordering) -> Ordering {
        self.then_with(|| other)
    }

    fn then_with<F: FnOnce() -> Ordering>(self, other: F) -> Ordering {
        if self.is_eq() { other() } else { self }
    }
}

#[device_library]
impl BoolMethods for bool {
    fn then<T: DeviceValue, F: FnOnce() -> T>(self, make: F) -> Option<T> {
        if self { Some(make()) } else { None }
    }

    fn then_some<T: DeviceValue>(self, value: T) -> Option<T> {
        self.then(|| value)
    }
}
