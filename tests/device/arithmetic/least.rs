//! The least integer is its own negation, which Intel's CPU runtime forgets.

use std::panic::catch_unwind;

use omp_offload::prelude::*;

#[offload]
fn times_minus_one(mut numbers: [i64; 2]) -> [i64; 2] {
    #[target(teams, distribute, parallel_for)]
    for number in &mut numbers {
        *number *= -1;
    }
    numbers
}

#[test]
fn its_product_with_minus_one_overflows() {
    for number in [i64::MIN + 1, i64::MIN, i64::MAX] {
        let expected = catch_unwind(|| [-number, 5]).ok();
        assert_eq!(
            catch_unwind(|| times_minus_one([number, -5])).ok(),
            expected
        );
    }
}

#[test]
#[offload]
fn its_negation_is_negative() {
    let numbers = [1 << 63, -(1 << 63), (1 << 63) - 1, 5, -5, 0_i128];
    let mut results = [(None, 0, 0); 6];
    #[declare_target]
    let signs = |wide: i128| {
        let (long, short) = (wide as i64, (wide >> 32) as i32);
        (
            wide.checked_mul(-(1 << 64)),
            if long.wrapping_neg() < 0 { -1 } else { 0_i64 },
            if 0_i32.wrapping_sub(short) < 0 { -1 } else { 0 },
        )
    };
    #[target(teams, distribute, parallel_for)]
    for i in 0..6 {
        results[i] = signs(numbers[i]);
    }
    assert_eq!(results, numbers.map(signs));
}
