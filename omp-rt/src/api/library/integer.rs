//! The methods of integers.

use std::ops::Neg;

use omp_macros::device_library;

use crate::api::library::number::DeviceInt;

fn bits<T>() -> u32 {
    8 * size_of::<T>() as u32
}

fn is_signed<T: DeviceInt>() -> bool {
    T::min_value() < T::zero()
}

#[device_library]
impl<T: DeviceInt> IntegerMethods<T> for T {
    fn min(self, other: T) -> T;
    fn max(self, other: T) -> T;
    fn pow(self, exponent: u32) -> T;
    #[inherent]
    fn wrapping_pow(self, exponent: u32) -> T;
    fn count_ones(self) -> u32;
    fn leading_zeros(self) -> u32;
    fn trailing_zeros(self) -> u32;
    fn omp_mul_high(self, other: T) -> T;

    fn clamp(self, min: T, max: T) -> T {
        assert!(min <= max, "min > max. min = {min:?}, max = {max:?}");
        self.max(min).min(max)
    }

    fn count_zeros(self) -> u32 {
        (!self).count_ones()
    }

    fn leading_ones(self) -> u32 {
        (!self).leading_zeros()
    }

    fn trailing_ones(self) -> u32 {
        (!self).trailing_zeros()
    }

    #[inherent]
    fn wrapping_add(self, other: T) -> T {
        self + other
    }

    #[inherent]
    fn wrapping_sub(self, other: T) -> T {
        self - other
    }

    #[inherent]
    fn wrapping_mul(self, other: T) -> T {
        self * other
    }

    #[inherent]
    fn wrapping_neg(self) -> T {
        T::zero() - self
    }

    #[inherent]
    fn wrapping_div(self, other: T) -> T {
        if self.omp_division_overflows(other) {
            self
        } else {
            self / other
        }
    }

    #[inherent]
    fn wrapping_rem(self, other: T) -> T {
        if self.omp_division_overflows(other) {
            T::zero()
        } else {
            self % other
        }
    }

    #[inherent]
    fn wrapping_shl(self, amount: u32) -> T {
        self << amount as usize
    }

    #[inherent]
    fn wrapping_shr(self, amount: u32) -> T {
        self >> amount as usize
    }

    #[inherent]
    fn overflowing_add(self, other: T) -> (T, bool) {
        let sum = self + other;
        (sum, (sum < self) != (other < T::zero()))
    }

    #[inherent]
    fn overflowing_sub(self, other: T) -> (T, bool) {
        let difference = self - other;
        (difference, (self < other) != (difference < T::zero()))
    }

    #[inherent]
    fn overflowing_mul(self, other: T) -> (T, bool) {
        let product = self * other;
        let extension = if product < T::zero() {
            !T::zero()
        } else {
            T::zero()
        };
        (product, self.omp_mul_high(other) != extension)
    }

    fn checked_add(self, other: T) -> Option<T> {
        let (result, overflows) = self.overflowing_add(other);
        (!overflows).then_some(result)
    }

    fn checked_sub(self, other: T) -> Option<T> {
        let (result, overflows) = self.overflowing_sub(other);
        (!overflows).then_some(result)
    }

    fn checked_mul(self, other: T) -> Option<T> {
        let (result, overflows) = self.overflowing_mul(other);
        (!overflows).then_some(result)
    }

    fn omp_division_overflows(self, other: T) -> bool {
        host!(is_signed::<T>()) && self == T::min_value() && other == !T::zero()
    }

    fn checked_div(self, other: T) -> Option<T> {
        (other != T::zero() && !self.omp_division_overflows(other)).then(|| self / other)
    }

    #[inherent]
    fn checked_rem(self, other: T) -> Option<T> {
        (other != T::zero() && !self.omp_division_overflows(other)).then(|| self % other)
    }

    #[inherent]
    fn checked_neg(self) -> Option<T> {
        T::zero().checked_sub(self)
    }

    #[inherent]
    fn checked_shl(self, amount: u32) -> Option<T> {
        (amount < host!(bits::<T>())).then_some(self.wrapping_shl(amount))
    }

    #[inherent]
    fn checked_shr(self, amount: u32) -> Option<T> {
        (amount < host!(bits::<T>())).then_some(self.wrapping_shr(amount))
    }

    #[inherent]
    fn unbounded_shl(self, amount: u32) -> T {
        self.checked_shl(amount).unwrap_or(T::zero())
    }

    #[inherent]
    fn unbounded_shr(self, amount: u32) -> T {
        let sign = if self < T::zero() {
            !T::zero()
        } else {
            T::zero()
        };
        self.checked_shr(amount).unwrap_or(sign)
    }

    #[inherent]
    fn midpoint(self, other: T) -> T {
        let rounded_down = (self & other) + (self ^ other).wrapping_shr(1);
        if rounded_down < T::zero() {
            rounded_down + ((self ^ other) & T::one())
        } else {
            rounded_down
        }
    }

    #[inherent]
    fn checked_pow(self, exponent: u32) -> Option<T> {
        let (mut product, mut square, mut left) = (T::one(), self, exponent);
        while left > 0 {
            if left & 1 == 1 {
                product = product.checked_mul(square)?;
            }
            left >>= 1;
            if left > 0 {
                square = square.checked_mul(square)?;
            }
        }
        Some(product)
    }

    fn omp_limit(negative: bool) -> T {
        if negative {
            T::min_value()
        } else {
            T::max_value()
        }
    }

    // With one use of `self`, these two can be made atomic.
    fn saturating_add(self, other: T) -> T {
        if host!(is_signed::<T>()) {
            let least = T::min_value() - other.min(T::zero());
            self.max(least).min(T::max_value() - other.max(T::zero())) + other
        } else {
            self.min(!other) + other
        }
    }

    fn saturating_sub(self, other: T) -> T {
        if host!(is_signed::<T>()) {
            let least = T::min_value() + other.max(T::zero());
            self.max(least).min(T::max_value() + other.min(T::zero())) - other
        } else {
            self.max(other) - other
        }
    }

    #[inherent]
    fn saturating_mul(self, other: T) -> T {
        self.checked_mul(other)
            .unwrap_or(T::omp_limit((self ^ other) < T::zero()))
    }

    #[inherent]
    fn saturating_pow(self, exponent: u32) -> T {
        self.checked_pow(exponent)
            .unwrap_or(T::omp_limit(self < T::zero() && exponent & 1 == 1))
    }

    #[inherent]
    fn div_euclid(self, divisor: T) -> T {
        let quotient = self / divisor;
        if self % divisor >= T::zero() {
            quotient
        } else if divisor > T::zero() {
            quotient - T::one()
        } else {
            quotient + T::one()
        }
    }

    #[inherent]
    fn rem_euclid(self, divisor: T) -> T {
        let remainder = self % divisor;
        if remainder < T::zero() {
            remainder + divisor.max(T::zero() - divisor)
        } else {
            remainder
        }
    }

    fn rotate_left(self, amount: u32) -> T {
        let wrapped = self.wrapping_shr(amount.wrapping_neg());
        // A signed shift brings in copies of the sign.
        let kept = if host!(is_signed::<T>()) {
            !(!T::zero()).wrapping_shl(amount)
        } else {
            !T::zero()
        };
        self.wrapping_shl(amount) | (wrapped & kept)
    }

    fn rotate_right(self, amount: u32) -> T {
        self.rotate_left(amount.wrapping_neg())
    }

    /// Reverses the order of the pieces that are `width` bits wide.
    fn omp_mirror(self, width: u32) -> T {
        let mask = T::one().wrapping_shl(width - 1).wrapping_shl(1) - T::one();
        (0..host!(bits::<T>()) / width).fold(T::zero(), |mirrored, piece| {
            mirrored.wrapping_shl(width) | (self.wrapping_shr(piece * width) & mask)
        })
    }

    fn swap_bytes(self) -> T {
        self.omp_mirror(8)
    }

    /// Every host and device has its low byte first.
    fn to_le(self) -> T {
        self
    }

    fn to_be(self) -> T {
        self.swap_bytes()
    }

    fn from_le(number: T) -> T {
        number
    }

    fn from_be(number: T) -> T {
        number.swap_bytes()
    }

    #[inherent]
    fn checked_rem_euclid(self, other: T) -> Option<T> {
        self.checked_rem(other).map(|_| self.rem_euclid(other))
    }

    #[inherent]
    fn checked_ilog10(self) -> Option<u32> {
        (self > T::zero()).then(|| self.ilog10())
    }

    fn reverse_bits(self) -> T {
        self.omp_mirror(1)
    }

    #[inherent]
    fn ilog2(self) -> u32 {
        assert!(
            self > T::zero(),
            "argument of integer logarithm must be positive"
        );
        host!(bits::<T>()) - 1 - self.leading_zeros()
    }

    #[inherent]
    fn checked_ilog2(self) -> Option<u32> {
        (self > T::zero()).then(|| self.ilog2())
    }

    #[inherent]
    fn ilog10(self) -> u32 {
        self.ilog(10_u8.omp_cast())
    }

    #[inherent]
    fn ilog(self, base: T) -> u32 {
        assert!(
            base > T::one(),
            "base of integer logarithm must be at least 2"
        );
        assert!(
            self > T::zero(),
            "argument of integer logarithm must be positive"
        );
        let (mut rest, mut digits) = (self, 0);
        while rest >= base {
            rest /= base;
            digits += 1;
        }
        digits
    }

    #[inherent]
    fn isqrt(self) -> T {
        assert!(
            self >= T::zero(),
            "argument of integer square root cannot be negative"
        );
        (0..host!(bits::<T>()) / 2)
            .rev()
            .fold(T::zero(), |root, bit| {
                let tried = root | T::one().wrapping_shl(bit);
                if tried
                    .checked_mul(tried)
                    .is_some_and(|square| square <= self)
                {
                    tried
                } else {
                    root
                }
            })
    }
}

/// An integer type, and the other one of its width.
pub trait Width: DeviceInt {
    type Signed: Signed;
    type Unsigned: Unsigned;
}

pub trait Signed: Width + Neg<Output = Self> {}
pub trait Unsigned: Width {}
pub trait HasBytes<const N: usize>: DeviceInt {}

macro_rules! widths {
    ($($signed:ty, $unsigned:ty;)*) => {$(
        widths!($signed: Signed, $signed, $unsigned);
        widths!($unsigned: Unsigned, $signed, $unsigned);
    )*};
    ($ty:ty: $kind:ident, $signed:ty, $unsigned:ty) => {
        impl Width for $ty {
            type Signed = $signed;
            type Unsigned = $unsigned;
        }
        impl $kind for $ty {}
        impl HasBytes<{ size_of::<$ty>() }> for $ty {}
    };
}

widths!(i8, u8; i16, u16; i32, u32; i64, u64; i128, u128; isize, usize;);

#[device_library]
impl<T: Width> WidthMethods<T> for T {
    fn abs_diff(self, other: T) -> T::Unsigned {
        (self.max(other) - self.min(other)).omp_cast()
    }
}

#[device_library]
impl<T: Signed> SignedMethods<T> for T {
    #[inherit_overflow_checks]
    fn abs(self) -> T {
        self.max(-self)
    }

    fn wrapping_abs(self) -> T {
        self.max(-self)
    }

    fn saturating_abs(self) -> T {
        self.checked_abs().unwrap_or(T::max_value())
    }

    fn saturating_neg(self) -> T {
        T::zero().saturating_sub(self)
    }

    fn cast_unsigned(self) -> T::Unsigned {
        self.omp_cast()
    }

    fn checked_abs(self) -> Option<T> {
        (self != T::min_value()).then_some(self.wrapping_abs())
    }

    fn unsigned_abs(self) -> T::Unsigned {
        self.wrapping_abs().omp_cast()
    }

    fn signum(self) -> T {
        self.max(-T::one()).min(T::one())
    }

    fn is_positive(self) -> bool {
        self > T::zero()
    }

    fn is_negative(self) -> bool {
        self < T::zero()
    }
}

#[device_library]
impl<T: Unsigned> UnsignedMethods<T> for T {
    fn cast_signed(self) -> T::Signed {
        self.omp_cast()
    }

    fn div_ceil(self, divisor: T) -> T {
        self / divisor + (self % divisor).min(T::one())
    }

    #[inherit_overflow_checks]
    fn next_multiple_of(self, step: T) -> T {
        self + (step - self % step) % step
    }

    fn is_multiple_of(self, divisor: T) -> bool {
        if divisor == T::zero() {
            self == T::zero()
        } else {
            self % divisor == T::zero()
        }
    }

    fn carrying_add(self, other: T, carry: bool) -> (T, bool) {
        let sum = self + other + u8::from(carry).omp_cast();
        (sum, sum < self || (carry && sum == self))
    }

    fn borrowing_sub(self, other: T, borrow: bool) -> (T, bool) {
        let difference = self - other - u8::from(borrow).omp_cast();
        (difference, self < other || (borrow && self == other))
    }

    fn carrying_mul(self, other: T, carry: T) -> (T, T) {
        self.carrying_mul_add(other, carry, T::zero())
    }

    fn carrying_mul_add(self, other: T, carry: T, term: T) -> (T, T) {
        let first = self * other + carry;
        let low = first + term;
        let carries = u8::from(first < carry) + u8::from(low < term);
        (low, self.omp_mul_high(other) + carries.omp_cast())
    }

    fn is_power_of_two(self) -> bool {
        self.count_ones() == 1
    }

    #[inherit_overflow_checks]
    fn next_power_of_two(self) -> T {
        self.omp_below_next_power() + T::one()
    }

    fn omp_below_next_power(self) -> T {
        if self <= T::one() {
            T::zero()
        } else {
            T::max_value().wrapping_shr((self - T::one()).leading_zeros())
        }
    }

    fn checked_next_power_of_two(self) -> Option<T> {
        self.omp_below_next_power().checked_add(T::one())
    }

    fn wrapping_add_signed(self, other: T::Signed) -> T {
        self + other.omp_cast()
    }

    fn checked_add_signed(self, other: T::Signed) -> Option<T> {
        let sum = self.wrapping_add_signed(other);
        ((sum < self) == other.is_negative()).then_some(sum)
    }

    fn saturating_add_signed(self, other: T::Signed) -> T {
        self.checked_add_signed(other)
            .unwrap_or(T::omp_limit(other.is_negative()))
    }
}

#[device_library]
impl<T: HasBytes<N>, const N: usize> ByteMethods<T, N> for T {
    fn to_le_bytes(self) -> [u8; N] {
        std::array::from_fn(|byte| (self >> (8 * byte)).omp_cast())
    }

    fn to_be_bytes(self) -> [u8; N] {
        std::array::from_fn(|byte| (self >> (8 * (N - 1 - byte))).omp_cast())
    }

    fn from_le_bytes(bytes: [u8; N]) -> T {
        bytes.into_iter().rev().fold(T::zero(), |high, byte| {
            high.wrapping_shl(8) | byte.omp_cast()
        })
    }

    fn to_ne_bytes(self) -> [u8; N] {
        if cfg!(target_endian = "little") {
            self.to_le_bytes()
        } else {
            self.to_be_bytes()
        }
    }

    fn from_ne_bytes(bytes: [u8; N]) -> T {
        if cfg!(target_endian = "little") {
            T::from_le_bytes(bytes)
        } else {
            T::from_be_bytes(bytes)
        }
    }

    fn from_be_bytes(bytes: [u8; N]) -> T {
        bytes.into_iter().fold(T::zero(), |high, byte| {
            high.wrapping_shl(8) | byte.omp_cast()
        })
    }
}
