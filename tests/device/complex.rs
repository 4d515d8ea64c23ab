//! `Complex` in a region, against `num-complex` on the host.

use num_complex::{Complex, Complex32, Complex64};
use omp_offload::prelude::*;

fn pairs<T: DeviceFloat>() -> Vec<(Complex<T>, Complex<T>)> {
    let parts = [
        0.0,
        -0.0,
        0.75,
        -2.5,
        f64::INFINITY,
        -f64::INFINITY,
        f64::NAN,
    ];
    let parts = parts.map(|part| T::from(part).unwrap());
    let numbers = parts
        .map(|re| parts.map(|im| Complex::new(re, im)))
        .concat();
    let with_each = |z| numbers.iter().map(move |&w| (z, w));
    numbers.iter().copied().flat_map(with_each).collect()
}

fn compare<T: DeviceFloat, const N: usize>(
    tolerance: T,
    on_device: impl Fn(&[(Complex<T>, Complex<T>)], &mut [[Complex<T>; N]]),
    on_host: impl Fn(Complex<T>, Complex<T>) -> [Complex<T>; N],
) {
    let pairs = pairs();
    let mut results = vec![[Complex::from(T::zero()); N]; pairs.len()];
    on_device(&pairs, &mut results);
    for (&(z, w), results) in pairs.iter().zip(results) {
        for (position, (got, wanted)) in results.into_iter().zip(on_host(z, w)).enumerate() {
            let agrees = |got: T, exact: T| match exact.is_finite() && tolerance > T::zero() {
                true => (got - exact).abs() <= tolerance * wanted.norm().max(T::one()),
                false if exact.is_nan() => got.is_nan(),
                false => got.integer_decode() == exact.integer_decode(),
            };
            assert!(
                agrees(got.re, wanted.re) && agrees(got.im, wanted.im),
                "result {position} of {z:?} and {w:?} is {got:?}, and should be {wanted:?}"
            );
        }
    }
}

macro_rules! agrees {
    ($name:ident: $float:ty, $tolerance:expr, |$z:ident, $w:ident| [$($result:expr),* $(,)?]) => {
        #[test]
        #[offload]
        #[allow(clippy::op_ref)]
        fn $name() {
            let on_device = |pairs: &[(Complex<$float>, Complex<$float>)], results: &mut [_]| {
                #[target(teams, distribute, parallel_for, fp_model(precise))]
                for (results, &($z, $w)) in results.iter_mut().zip(pairs) {
                    *results = [$($result),*];
                }
            };
            compare::<$float, _>($tolerance, on_device, |$z, $w| [$($result),*]);
        }
    };
}

agrees!(operators_give_the_hosts_bits: f32, 0.0, |z, w| [
    z + w, z - w, z * w, z / w, z % w, -z,
    z + w.re, z - w.re, z * w.re, z / w.re, z % w.re,
    w.re + z, w.re - z, w.re * z, w.re / z, w.re % z,
    2.0 * z + 1.0,
]);

agrees!(operators_take_references: f64, 0.0, |z, w| [
    &z + w, z - &w, &z * &w, &z / &w, &z % w, -&z,
    &z + w.re, z - &w.re, &z * &w.re,
    &w.re + z, w.re - &z, &w.re / &z, &w.re % &z,
]);

agrees!(assignments_give_the_hosts_bits: f64, 0.0, |z, w| [
    { let mut z = z; z += w; z -= &w.im; z },
    { let mut z = z; z -= &w; z += w.im; z },
    { let mut z = z; z *= w; z /= w.re; z },
    { let mut z = z; z /= w; z *= 2.0; z },
    { let mut z = z; z %= w; z %= w.re; z },
]);

agrees!(algebra_gives_the_hosts_bits: f32, 0.0, |z, w| [
    z.conj(), z.inv(), z.scale(w.re), z.unscale(w.re),
    z.powu(0), z.powu(1), z.powu(6), z.powi(-3), z.powi(w.re.clamp(-9.0, 9.0) as i32),
    Complex32::new(z.norm_sqr(), z.l1_norm()),
    z * Complex32::i() * Complex32::from(z.re), w.im.into(), Complex32::I,
    Complex { im: w.re, ..z },
    [z, w].iter().sum(), [z, w, z].into_iter().product(),
    if z == w || z.is_nan() { z } else { w },
    if z.is_finite() || w.is_infinite() { z } else { w },
]);

agrees!(functions_of_f64_are_close: f64, 1e-14, |z, w| [
    z.exp(), z.ln(), z.sqrt(), z.sin(), z.cos(), z.sinh(), z.cosh(), z.powf(w.re), z.powc(w),
    Complex64::new(z.norm(), z.arg()), Complex64::cis(z.re), Complex64::from_polar(z.re, z.im),
    { let (radius, angle) = z.to_polar(); Complex::new(angle, radius) },
]);

agrees!(functions_of_f32_are_close: f32, 1e-5, |z, w| [
    z.exp(), z.ln(), z.sqrt(), z.sin(), z.cos(), z.powf(w.re),
]);
