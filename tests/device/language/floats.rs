//! Floats, at NaN, the infinities, the zeros and the subnormals.

use omp_offload::math::{erf, erfc, rsqrt};
use omp_offload::prelude::*;

use super::pairs;

macro_rules! floats {
    ($($exact:ident, $approximate:ident: $ty:ident;)*) => {$(
        agree! {
            fn $exact((a, b) in pairs(&[
                $ty::NAN, $ty::INFINITY, $ty::NEG_INFINITY, $ty::MIN, $ty::MAX, $ty::MIN_POSITIVE, $ty::MIN_POSITIVE / 8.0, 0.0, -0.0, 0.1, -1.5, 2.5, 3.0, 255.9, -3.0e9, 1.0e19,
            ])) {
                // Which zero `min` and `max` give is not specified, and adding zero hides it.
                let arithmetic = [a + b, a - b, a * b, a / b, a % b, -a, a * b + a, a.mul_add(b, a), a.sqrt(), a.recip(), a.min(b) + 0.0, a.max(b) + 0.0];
                let rounding = [a.abs(), a.floor(), a.ceil(), a.trunc(), a.round(), a.round_ties_even(), a.fract(), a.signum(), a.copysign(b), a.clamp(-1.0, 2.0), a.next_up(), a.next_down()];
                let derived = [a.powi(2), a.powi(-3), a.powi(b as i32 % 7), a.to_degrees(), a.to_radians(), a.rem_euclid(b), a.div_euclid(b)];
                let classes = [a.is_nan(), a.is_infinite(), a.is_finite(), a.is_normal(), a.is_subnormal(), a.is_sign_negative(), a.is_sign_positive()];
                let order = ([a < b, a <= b, a == b, a != b, a >= b, a > b], a.partial_cmp(&b), a.total_cmp(&b));
                let casts = (a as u8, a as i16, a as i32, a as u32, a as i64, a as u64, a as i128, a as f32, a as f64, a.to_bits(), $ty::from_bits(a.to_bits() ^ 1));
                (arithmetic, rounding, derived, classes, order, casts)
            }
        }

        #[test]
        #[offload]
        fn $approximate() {
            #[declare_target]
            fn functions(x: $ty) -> [$ty; 28] {
                let (sin, cos) = x.sin_cos();
                [
                    x.sin(), x.cos(), x.tan(), x.asin(), x.acos(), x.atan(), x.atan2(0.7), x.sinh(), x.cosh(), x.tanh(), x.asinh(), x.acosh(), x.atanh(), x.exp(), x.exp2(),
                    x.exp_m1(), x.ln(), x.log2(), x.log10(), x.ln_1p(), x.log(3.0), x.powf(1.7), x.cbrt(), x.hypot(2.0), sin * cos, erf(x), erfc(x), rsqrt(x),
                ]
            }
            let inputs = [$ty::NAN, $ty::INFINITY, $ty::NEG_INFINITY, $ty::MIN_POSITIVE / 8.0, 0.0, -0.4, 0.3, 1.0, 2.5, -7.0, 8.25];
            let mut results = [[0.0; 28]; 11];
            #[target(teams, distribute, parallel_for)]
            for (result, &x) in results.iter_mut().zip(&inputs) {
                *result = functions(x);
            }
            for (x, results) in inputs.into_iter().zip(results) {
                for (position, (got, wanted)) in results.into_iter().zip(functions(x)).enumerate() {
                    // OpenCL's loosest bound is 16 units in the last place.
                    let is_close = (got - wanted).abs() <= 16.0 * $ty::EPSILON * wanted.abs().max($ty::MIN_POSITIVE);
                    assert!(is_close || got == wanted || (got.is_nan() && wanted.is_nan()), "function {position} of {x}: {got}, not {wanted}");
                }
            }
        }
    )*};
}

floats! {
    f32_is_exact, f32_functions_are_close: f32;
    f64_is_exact, f64_functions_are_close: f64;
}

#[declare_target]
fn through_traits<T: DeviceFloat>(
    x: T,
    y: T,
) -> (bool, Option<i32>, Option<usize>, Option<f64>, [T; 5]) {
    (
        x.is_zero(),
        x.to_i32(),
        x.to_usize(),
        x.to_f64(),
        [x.add(y), x.sub(y), x.mul(y), x.div(y), x.rem(y)],
    )
}

agree! {
    fn generic_floats_have_num_traits_methods(x in [f32::NAN, -0.0, -0.9, 7.5, -2_147_483_648.0, 2_147_483_648.0, 2.0e19]) {
        through_traits(x, 2.0)
    }

    fn a_dropped_iterator_ends_its_borrow(x in [0.5_f32, -3.0]) {
        let mut pair = [x, 1.0];
        let mut each = pair.iter_mut();
        *each.next().unwrap() += 1.0;
        drop(each);
        pair
    }
}

macro_rules! halves {
    ($($name:ident: $ty:ident;)*) => {$(
        agree! {
            fn $name((x, y) in pairs(&[f32::NAN, f32::INFINITY, 65_520.0, 1.0e-7, 1.0e-40, -0.0, 0.1, 1.000_488_3, -2.5, 300.0])) {
                let (a, b) = ($ty::from_f32(x), $ty::from_f64(y as f64));
                let mut total = $ty::ONE;
                total += a * b;
                ([a + b, a - b, a / b, -a, total], a.to_f32(), b.to_f64(), f32::from(b), a < b, a == b, a.is_nan(), $ty::from_bits(0x3c01).to_bits())
            }
        }
    )*};
}

halves! {
    f16_rounds_as_half_does: f16;
    bf16_rounds_as_half_does: bf16;
}

#[offload]
fn cancelling_products(a: &[f32], b: &[f32]) -> [Vec<f32>; 3] {
    let [mut precise, mut fast, mut relaxed] = [(); 3].map(|()| vec![0.0; a.len()]);
    #[target(teams, distribute, parallel_for, fp_model(precise))]
    for i in 0..a.len() {
        precise[i] = a[i] * a[i] - b[i];
    }
    #[target(teams, distribute, parallel_for, fp_model(fast))]
    for i in 0..a.len() {
        fast[i] = a[i] * a[i] - b[i];
    }
    #[target(teams, distribute, parallel_for, fp_model(relaxed))]
    for i in 0..a.len() {
        relaxed[i] = a[i].sin();
    }
    [precise, fast, relaxed]
}

#[test]
fn only_precise_promises_the_serial_bits() {
    let a = [1.0 + f32::EPSILON, 0.1, f32::NAN, f32::INFINITY, 1.0e-20];
    let b = [a[0] * a[0], a[1] * a[1], 0.0, 0.0, 0.0];
    let [precise, fast, relaxed] = cancelling_products(&a, &b);
    assert_eq!(precise[..2], [0.0, 0.0]);
    for i in 0..2 {
        assert!(fast[i] == 0.0 || fast[i] == a[i].mul_add(a[i], -b[i]));
        assert!((relaxed[i] - a[i].sin()).abs() < 1e-3);
    }
    assert!(fast[2].is_nan() && fast[3] == f32::INFINITY && fast[4].is_subnormal());
}

/// Intel's CPU runtime splits such a sum or product among a vector's lanes, if it can see it.
#[test]
#[offload]
fn a_precise_sum_keeps_its_order() {
    let terms = Vec::from_iter((1..102).map(|n| f64::from(n).sin()));
    let mut sums = vec![(0.0, 0.0); terms.len()];
    #[target(teams, distribute, parallel_for, fp_model(precise))]
    for i in 0..terms.len() {
        let (mut sum, mut product) = (0.0, 1.0);
        for term in &terms {
            sum += term / (terms[i] + 2.0);
            product *= term + terms[i];
        }
        if terms[i] < 0.9 {
            sums[i] = (sum, product);
        }
    }
    for (own, (sum, product)) in terms.iter().zip(sums).filter(|(own, _)| **own < 0.9) {
        assert_eq!(
            sum,
            terms.iter().map(|term| term / (own + 2.0)).sum::<f64>()
        );
        assert_eq!(
            product,
            terms.iter().map(|term| term + own).product::<f64>()
        );
    }
}
