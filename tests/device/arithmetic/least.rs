//! Negations that drivers get wrong. Intel's CPU runtime forgets that the least integer is its own.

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

/// NVIDIA's assembler fuses two extremes, and would lose the sign.
#[test]
#[offload]
fn a_negation_keeps_its_sign_in_a_chain_of_extremes() {
    #[declare_target]
    let extremes = |[x, y, z]: [i32; 3]| {
        let (mut turned, mut shifted) = (z, z);
        for k in 0..3 {
            turned = turned.max((k - 1_i32).wrapping_mul(x));
            shifted = shifted.min(k.wrapping_sub(y).min(x));
        }
        let chosen = if x > -y { x } else { -y };
        [
            z.max(x.abs()),
            z.min(x.min(-y)),
            z.max(chosen),
            turned,
            shifted,
        ]
    };
    let triples = Vec::from_iter((0..1000).map(|i| [i / 100 - 5, i / 10 % 10 - 5, i % 10 - 5]));
    let (mut results, mut most) = (vec![[0; 5]; 1000], 0);
    #[target(teams, distribute, parallel_for, reduction(max: most))]
    for i in 0..1000 {
        results[i] = extremes(triples[i]);
        most = most.max(triples[i][0].abs());
    }
    assert_eq!(results, Vec::from_iter(triples.into_iter().map(extremes)));
    assert_eq!(most, 5);
}
