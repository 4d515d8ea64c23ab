//! Calls each mathematical function on a device, and compares it with the host's.
//!
//! The bounds are OpenCL's, in units in the last place (ULP). The reference for `f32` is the host's
//! `f64` function. For `f64` the host has an error of its own, which gets 2 ULP more.

use omp_offload::math::{erf, erfc, rsqrt};
use omp_offload::prelude::*;

const SAMPLES: usize = 200;
const SPECIAL: [f64; 7] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    f64::INFINITY,
    -f64::INFINITY,
    f64::NAN,
];

/// Makes `FUNCTIONS`, with each one's name, range and bound, and `apply`, which calls one by number.
macro_rules! functions {
    ($x:ident, $y:ident: $($number:literal $call:expr, $range:expr, $bound:expr;)*) => {
        const FUNCTIONS: &[(&str, std::ops::Range<f64>, f64)] =
            &[$((stringify!($call), $range, $bound)),*];

        #[declare_target]
        fn apply<T: DeviceFloat>(function: usize, $x: T, $y: T) -> T {
            match function {
                $($number => $call,)*
                _ => unreachable!("there is no function {function}"),
            }
        }
    };
}

functions! { x, y:
    0 x.sin(), -100.0..100.0, 4.0;
    1 x.cos(), -100.0..100.0, 4.0;
    2 x.tan(), -100.0..100.0, 5.0;
    3 x.asin(), -1.0..1.0, 4.0;
    4 x.acos(), -1.0..1.0, 4.0;
    5 x.atan(), -50.0..50.0, 5.0;
    6 x.atan2(y), -5.0..5.0, 6.0;
    7 x.sinh(), -20.0..20.0, 4.0;
    8 x.cosh(), -20.0..20.0, 4.0;
    9 x.tanh(), -5.0..5.0, 5.0;
    10 x.asinh(), -50.0..50.0, 4.0;
    11 x.acosh(), 1.5..50.0, 4.0;
    12 x.atanh(), -0.5..0.99, 5.0;
    13 x.exp(), -80.0..80.0, 3.0;
    14 x.exp2(), -100.0..100.0, 3.0;
    15 x.exp_m1(), -1.0..1.0, 3.0;
    16 x.ln(), 0.0..100.0, 3.0;
    17 x.log2(), 0.0..100.0, 3.0;
    18 x.log10(), 0.0..100.0, 3.0;
    19 x.ln_1p(), -0.9..1.0, 2.0;
    20 x.log(y), 2.0..100.0, 15.0;
    21 x.powf(y), 0.0..10.0, 16.0;
    22 x.powi(-5), -10.0..10.0, 16.0;
    23 x.sqrt(), 0.0..100.0, 3.0;
    24 x.cbrt(), -100.0..100.0, 2.0;
    25 x.hypot(y), -100.0..100.0, 4.0;
    26 x.recip(), -10.0..10.0, 2.5;
    27 rsqrt(x), 0.0..100.0, 2.0;
    28 erf(x), -4.0..4.0, 16.0;
    29 erfc(x), -4.0..8.0, 16.0;
    30 x.mul_add(y, x), -10.0..10.0, 0.5;
    31 x.to_degrees(), -10.0..10.0, 2.0;
    32 x.to_radians(), -360.0..360.0, 2.0;
    33 x.abs(), -10.0..10.0, 0.0;
    34 x.floor(), -10.0..10.0, 0.0;
    35 x.ceil(), -10.0..10.0, 0.0;
    36 x.round(), -10.0..10.0, 0.0;
    37 x.trunc(), -10.0..10.0, 0.0;
    38 x.fract(), -10.0..10.0, 0.0;
    39 x.signum(), -10.0..10.0, 0.0;
    40 x.copysign(y), -10.0..10.0, 0.0;
    41 x.min(y), -10.0..10.0, 0.0;
    42 x.max(y), -10.0..10.0, 0.0;
    43 x.clamp(-T::one(), T::one()), -2.0..2.0, 0.0;
    44 x % y, -10.0..10.0, 0.0;
}

#[target(teams, distribute, parallel_for)]
fn apply_all<T: DeviceFloat>(function: usize, arguments: &[(T, T)], results: &mut [T]) {
    for (result, &(x, y)) in results.iter_mut().zip(arguments) {
        *result = apply(function, x, y);
    }
}

fn ulps<T: DeviceFloat>(got: T, exact: f64) -> f64 {
    let wide = |x: T| x.to_f64().unwrap();
    if got == T::from(exact).unwrap() || (got.is_nan() && exact.is_nan()) {
        return 0.0;
    }
    let unit = exact.abs().log2().floor().exp2() * wide(T::epsilon());
    // A NaN or an infinity on one side only is as wrong as can be.
    ((wide(got) - exact).abs() / unit).min(f64::INFINITY)
}

fn largest_error<T: DeviceFloat>(function: usize) -> f64 {
    let range = &FUNCTIONS[function].1;
    let sample = |i: usize| range.start + (range.end - range.start) * (i as f64 * 0.618034).fract();
    let ordinary = (0..SAMPLES).map(|i| (sample(i), sample(3 * i + 1)));
    let special = SPECIAL.into_iter().flat_map(|x| [(x, 2.0), (2.0, x)]);
    let narrow = |(x, y)| (T::from::<f64>(x).unwrap(), T::from::<f64>(y).unwrap());
    let arguments = Vec::from_iter(ordinary.chain(special).map(narrow));

    let mut results = vec![T::zero(); arguments.len()];
    apply_all(function, &arguments, &mut results);
    let exact = |(x, y): (T, T)| apply(function, x.to_f64().unwrap(), y.to_f64().unwrap());
    let errors = std::iter::zip(results, arguments).map(|(got, pair)| ulps(got, exact(pair)));
    errors.fold(0.0, f64::max)
}

pub fn main() {
    let mut failed = Vec::new();
    println!("{:30}{:>7}{:>7}{:>7}", "ULP", "f32", "f64", "bound");
    for (function, &(name, _, bound)) in FUNCTIONS.iter().enumerate() {
        let single = largest_error::<f32>(function);
        let double = largest_error::<f64>(function);
        println!("{name:30}{single:7.1}{double:7.1}{bound:7.1}");
        let host_error = if bound < 1.0 { 0.0 } else { 2.0 };
        if single > bound || double > bound + host_error {
            failed.push(name);
        }
    }
    assert!(failed.is_empty(), "out of bounds: {failed:?}");
    println!("PASSED");
}
