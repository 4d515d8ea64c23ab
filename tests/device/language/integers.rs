//! Integers of every width, at their limits.

use omp_offload::prelude::*;

use super::pairs;

macro_rules! integers {
    ($($name:ident: $ty:ty, |$a:ident, $b:ident| $own:expr;)*) => {$(
        agree! {
            fn $name(($a, $b) in pairs(&[<$ty>::MIN, <$ty>::MIN + 1, <$ty>::MAX / 3, <$ty>::MAX, !0, !6, 0, 1, 2, 7, 100])) {
                let (a, b, amount) = ($a, $b, $b as u32);
                let wrapping = [a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_neg(), a.wrapping_shl(amount), a.wrapping_shr(amount), a.wrapping_pow(amount % 9)];
                let checked = [a.checked_add(b), a.checked_sub(b), a.checked_mul(b), a.checked_div(b), a.checked_rem(b), a.checked_neg(), a.checked_shl(amount), a.checked_shr(amount), a.checked_pow(amount % 9)];
                let saturating = [a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b), a.saturating_pow(amount % 9)];
                let overflowing = [a.overflowing_add(b), a.overflowing_sub(b), a.overflowing_mul(b)];
                let counts = [a.count_ones(), a.count_zeros(), a.leading_zeros(), a.trailing_zeros(), a.leading_ones(), a.trailing_ones(), a.max(1).ilog2(), a.max(1).ilog10()];
                let bits = [a & b, a | b, a ^ b, !a, a >> 3, a << 2, a.rotate_left(amount), a.rotate_right(amount), a.swap_bytes(), a.reverse_bits(), <$ty>::from_be_bytes(a.to_le_bytes()), <$ty>::from_le_bytes(a.to_be_bytes())];
                let division = a.checked_div(b).map(|_| [a / b, a % b, a.div_euclid(b), a.rem_euclid(b)]);
                let order = ([a.min(b), a.max(b), a.clamp(2, 50), a.max(0).isqrt()], a.abs_diff(b), a.cmp(&b), [a < b, a <= b, a == b]);
                let casts = (a as i8, a as u16, a as i32, a as u64, a as i128, a as f32, a as f64);
                let others = [a.midpoint(b), a.unbounded_shl(amount), a.unbounded_shr(amount)];
                let wrapped_division = (b != 0).then(|| (a.wrapping_div(b), a.wrapping_rem(b)));
                (wrapping, checked, saturating, overflowing, counts, bits, division, order, casts, wrapped_division, others, $own)
            }
        }
    )*};
    (signed: $($name:ident: $ty:ty),*) => {
        integers!($($name: $ty, |a, b| (a.wrapping_abs(), a.checked_abs(), a.unsigned_abs(), (a / 2).abs(), a.signum(), a.is_positive(), b.is_negative(), (a % 5).pow(3));)*);
    };
    (unsigned: $($name:ident: $ty:ty),*) => {
        integers!($($name: $ty, |a, b| (
            a.div_ceil(b.max(1)), (a / 2).next_multiple_of(b % 9 + 1), a.is_multiple_of(b), a.is_power_of_two(), (a / 2).next_power_of_two(), a.checked_next_power_of_two(),
            a.wrapping_add_signed(b as _), a.checked_add_signed(b as _), a.saturating_add_signed(b as _),
        );)*);
    };
}

integers!(signed: of_i8: i8, of_i16: i16, of_i32: i32, of_i64: i64, of_i128: i128);
integers!(unsigned: of_u8: u8, of_u16: u16, of_u32: u32, of_usize: usize, of_u128: u128);

type Wide = u64;

agree! {
    fn the_low_bits_of_an_unwrapped_option(k in (0..9).chain(u32::MAX - 70..=u32::MAX)) {
        (7 - (k.checked_add(63).unwrap_or(u32::MAX) & 3)) / 2 + 1
    }

    fn the_low_bits_of_an_option_in_a_variable(k in (0..9).chain(u32::MAX - 70..=u32::MAX)) {
        let mut sum = k.checked_add(63);
        (7 - (sum.take().unwrap_or(u32::MAX) & 3)) / 2 + 1
    }

    fn literals_get_the_types_that_rustc_gives_them(k in 0..40_u32) {
        let bit: u64 = 1 << k;
        let casts = (3_000_000_000 as u64, 3_000_000_000 as Wide, !0 as u64, !0xFFFF_FFFF as u64, 16_777_217 as f32, 0.1 as f32, 300.7 as u8, -1i8 as u32);
        let mut small = 250;
        small += k as u8 % 5;
        (bit, casts, small, -128_i8, i64::MIN + 1, u128::MAX >> k, b'a' + (k % 26) as u8, (b'a' + 1) as char, 'λ' as u32, 1_f32 / 3.0, 1.0 / 3.0)
    }

    fn conversions_widen(n in [0, 1, 200, u8::MAX]) {
        let wide: i64 = n.into();
        (wide, u32::from(n), f32::from(n), f64::from(f32::from(n) / 3.0), usize::from(n > 100), char::from(n), (n > 0) as i8, i16::from(n) - 300)
    }
}
