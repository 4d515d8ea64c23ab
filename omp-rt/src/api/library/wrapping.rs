//! The operators of `std::num::Wrapping`.

use std::num::Wrapping;
use std::ops::{Add, Mul};

use omp_macros::device_library;

use super::iterator::Total;
use crate::api::library::number::DeviceInt;
use crate::witness::{DeviceOperator, operators};

impl<T: DeviceInt> Total for Wrapping<T> where Self: Add<Output = Self> + Mul<Output = Self> {}

macro_rules! binary {
    ($($operator:ident $assigning:ident($left:ident, $right:ident: $other:ty) $result:block)*) => {$(
        #[device_library]
        impl<T: DeviceInt> DeviceOperator<operators::$operator, $other> for Wrapping<T> {
            fn operator($left: Wrapping<T>, $right: $other) -> Wrapping<T> {
                Wrapping($result)
            }
        }

        #[device_library]
        impl<T: DeviceInt> DeviceOperator<operators::$assigning, $other> for Wrapping<T> {
            fn operator($left: &mut Wrapping<T>, $right: $other) {
                $left.0 = $result;
            }
        }
    )*};
}

binary! {
    Add AddAssign(a, b: Wrapping<T>) { a.0 + b.0 }
    Sub SubAssign(a, b: Wrapping<T>) { a.0 - b.0 }
    Mul MulAssign(a, b: Wrapping<T>) { a.0 * b.0 }
    Div DivAssign(a, b: Wrapping<T>) { a.0.wrapping_div(b.0) }
    Rem RemAssign(a, b: Wrapping<T>) { a.0.wrapping_rem(b.0) }
    BitAnd BitAndAssign(a, b: Wrapping<T>) { a.0 & b.0 }
    BitOr BitOrAssign(a, b: Wrapping<T>) { a.0 | b.0 }
    BitXor BitXorAssign(a, b: Wrapping<T>) { a.0 ^ b.0 }
    Shl ShlAssign(a, amount: usize) { a.0 << amount }
    Shr ShrAssign(a, amount: usize) { a.0 >> amount }
}

macro_rules! assigning_a_number {
    ($($operator:ident $symbol:tt)*) => {$(
        #[device_library]
        impl<T: DeviceInt> DeviceOperator<operators::$operator, T> for Wrapping<T> {
            fn operator(own: &mut Wrapping<T>, number: T) {
                own.0 = own.0 $symbol number;
            }
        }
    )*};
}

assigning_a_number!(AddAssign + SubAssign - MulAssign * BitAndAssign & BitOrAssign | BitXorAssign ^);

#[device_library]
impl<T: DeviceInt> DeviceOperator<operators::Not, ()> for Wrapping<T> {
    fn not(own: Wrapping<T>) -> Wrapping<T> {
        Wrapping(!own.0)
    }
}

#[device_library]
impl<T: DeviceInt> DeviceOperator<operators::Neg, ()> for Wrapping<T> {
    fn neg(own: Wrapping<T>) -> Wrapping<T> {
        Wrapping(own.0.wrapping_neg())
    }
}

#[device_library]
impl<T: DeviceInt> DeviceOperator<operators::Zero, ()> for Wrapping<T> {
    fn is_zero(own: &Wrapping<T>) -> bool {
        own.0.is_zero()
    }
}
