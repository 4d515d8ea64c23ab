//! Only running sums may be fused or reordered.

use nalgebra::{SVector, Vector3};
use num_complex::Complex;
use omp_offload::prelude::*;

/// Fractions whose products all round.
fn fractions(length: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| random.f32() + 0.1).collect()
}

/// Runs `$body` for each `$i` below `$count`, as plain Rust and in a region, and compares the bits.
macro_rules! same_bits {
    ($(fn $name:ident($i:ident in ..$count:expr, $x:ident) $body:block)*) => {$(
        #[test]
        #[offload]
        fn $name() {
            let $x = fractions(400);
            let expected = Vec::from_iter((0..$count).map(|$i: usize| Some($body)));
            let mut results = vec![None; $count];
            #[target(teams, distribute, parallel_for)]
            for $i in 0..results.len() {
                results[$i] = Some($body);
            }
            assert_eq!(format!("{results:?}"), format!("{expected:?}"));
        }
    )*};
}

same_bits! {
    fn formulas_are_not_fused(i in ..64, x) {
        let (a, b, c) = (x[i], x[i + 1], x[i + 2]);
        let (u, z) = (Vector3::new(a, b, c), Complex::new(a, b));
        let wide = f64::from(a) / 3.0;
        let half = f16::from_f32(a) * f16::from_f32(b) + f16::from_f32(c);
        let turned = z * z.conj() / Complex::new(c, a);
        (
            [(a * b - x[i] * x[i + 1]).sqrt(), a * b + c, a / b - c.sqrt(), a.powi(3) - b],
            [u.cross(&u).norm(), u.dot(&u), turned.re, turned.im, half.to_f32()],
            wide * wide - 0.1,
        )
    }

    fn short_loops_are_not_running_sums(i in ..64, x) {
        let [mut three, mut near, mut taps, mut points] = [0.0; 4];
        for k in 0..3 {
            three += x[i + k] * x[k];
        }
        for k in i..=i + 4 {
            near -= x[k] * x[k + 9];
        }
        for row in 0..3 {
            for column in 0..3 {
                taps += x[row * 5 + column] * x[i + row * 20 + column];
            }
        }
        for k in 0..16 {
            points += x[k] * x[i + k];
        }
        let v = SVector::<f32, 9>::from_fn(|k, _| x[i + k]);
        let pair: f32 = x[i..i + 2].iter().map(|term| term * term).sum();
        [three, near, taps, points, pair, v.dot(&v)]
    }

    fn sums_of_a_few_dozen_terms_keep_their_order(i in ..64, x) {
        let [mut taps, mut points] = [0.0; 2];
        for row in 0..5 {
            for column in 0..5 {
                taps += x[i + row * 20 + column];
            }
        }
        for k in 0..27 {
            points += x[i + k];
        }
        [taps, points]
    }

    fn other_recurrences_keep_their_bits(i in ..8, x) {
        let (mut sum, mut lost, mut product) = (0.0, 0.0, 1.0);
        let (mut place, mut speed, mut each) = (x[i], 0.0, [1.0; 40]);
        for k in 0..x.len() {
            let term = x[k] * x[i] - lost;
            let next = sum + term;
            (sum, lost) = (next, next - sum - term);
            product *= 0.6 + x[k] * 0.7;
            speed -= 0.1 * (place * place * place);
            place += 0.1 * speed;
        }
        for k in 0..40 {
            each[k] += x[i] * x[k];
        }
        [sum, product, place, each[i], each[39 - i]]
    }

    fn a_search_keeps_the_first_of_two_zeros(i in ..8, x) {
        let mut best = -1.0;
        for k in 0..x.len() {
            let value = if x[k] > 0.6 { -0.5 } else { 0f32.copysign(x[k] - 0.2 - 0.05 * i as f32) };
            best = if value > best { value } else { best };
        }
        best
    }
}

#[test]
#[offload]
fn what_follows_a_product_is_not_fused() {
    let n = 24;
    let (whole, x) = (
        Vec::from_iter((0..n * n).map(|k| (k % 7) as f32)),
        fractions(n),
    );
    let mut c = vec![0.0; n * n];
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        for j in 0..n {
            let sum: f32 = (0..n).map(|p| whole[i * n + p] * whole[p * n + j]).sum();
            c[i * n + j] = x[i] * sum + x[j];
        }
    }
    for (i, j) in (0..n * n).map(|at| (at / n, at % n)) {
        let sum: f32 = (0..n).map(|p| whole[i * n + p] * whole[p * n + j]).sum();
        assert_eq!(c[i * n + j], x[i] * sum + x[j]);
    }
}
