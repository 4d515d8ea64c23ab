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
