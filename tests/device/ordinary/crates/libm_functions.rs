//! The free functions of `libm`, by their paths and by imported names.

use libm::erf;
use omp_offload::prelude::*;

fn ordinary() -> impl Iterator<Item = (f64, f64)> {
    let mut next = super::numbers(5);
    (0..200).map(move |_| (next(), next()))
}

fn awkward() -> Vec<(f64, f64)> {
    let edges = [
        0.0,
        -0.0,
        0.5,
        -1.5,
        2.5,
        3.0,
        1e-40,
        -1e-310,
        1e38,
        1.7e308,
        f64::INFINITY,
        f64::NAN,
    ];
    let pairs = edges.into_iter().flat_map(|x| edges.map(|y| (x, y)));
    pairs.chain(ordinary()).collect()
}

agree! {
    fn exact_doubles((x, y) in awkward()) {
        let power = (y * 300.0) as i32;
        (
            [libm::fabs(x), libm::floor(x), libm::ceil(x), libm::trunc(x), libm::round(x), libm::rint(x), libm::roundeven(x), libm::sqrt(x)],
            [libm::copysign(x, y), libm::fdim(x, y), libm::fmod(x, y), libm::remainder(x, y), libm::nextafter(x, y), libm::fma(x, y, 1.0)],
            [libm::ldexp(x, power), libm::scalbn(x, -power), libm::fmax(x, y + 0.1), libm::fmin(x, y + 0.1)],
            (libm::modf(x), libm::frexp(x), libm::ilogb(x)),
        )
    }

    fn exact_singles((x, y) in awkward()) {
        let (x, y, power) = (x as f32, y as f32, (y * 50.0) as i32);
        (
            [libm::fabsf(x), libm::floorf(x), libm::ceilf(x), libm::truncf(x), libm::roundf(x), libm::rintf(x), libm::roundevenf(x), libm::sqrtf(x)],
            [libm::copysignf(x, y), libm::fdimf(x, y), libm::fmodf(x, y), libm::remainderf(x, y), libm::nextafterf(x, y), libm::fmaf(x, y, 1.0)],
            [libm::ldexpf(x, power), libm::scalbnf(x, -power), libm::fmaxf(x, y + 0.1), libm::fminf(x, y + 0.1)],
            (libm::modff(x), libm::frexpf(x), libm::ilogbf(x)),
        )
    }
}

nearly_agree! { 1e-13;
    fn doubles((x, y) in ordinary()) {
        let (unit, size) = (x / 4.0, x.abs());
        (
            [libm::sin(x), libm::cos(x), libm::tan(x), libm::asin(unit), libm::acos(unit), libm::atan(x), libm::atan2(x, y)],
            [libm::sinh(x), libm::cosh(x), libm::tanh(x), libm::asinh(x), libm::acosh(size + 1.0), libm::atanh(unit)],
            [libm::exp(x), libm::exp2(x), libm::exp10(x), libm::expm1(x), libm::pow(size, y), libm::cbrt(x), libm::hypot(x, y)],
            [libm::log(size), libm::log2(size), libm::log10(size), libm::log1p(size)],
            [erf(x), libm::erfc(x), libm::lgamma(x * 9.0), libm::tgamma(x)],
            (libm::sincos(x), libm::lgamma_r(x), [x, y].map(libm::exp)),
        )
    }
}

nearly_agree! { 1e-5;
    fn singles((x, y) in ordinary()) {
        let (x, y) = (x as f32, y as f32);
        let (unit, size) = (x / 4.0, x.abs());
        (
            [libm::sinf(x), libm::cosf(x), libm::tanf(x), libm::asinf(unit), libm::acosf(unit), libm::atanf(x), libm::atan2f(x, y)],
            [libm::sinhf(x), libm::coshf(x), libm::tanhf(x), libm::asinhf(x), libm::acoshf(size + 1.0), libm::atanhf(unit)],
            [libm::expf(x), libm::exp2f(x), libm::exp10f(x), libm::expm1f(x), libm::powf(size, y), libm::cbrtf(x), libm::hypotf(x, y)],
            [libm::logf(size), libm::log2f(size), libm::log10f(size), libm::log1pf(size)],
            [libm::erff(x), libm::erfcf(x), libm::lgammaf(x * 9.0), libm::tgammaf(x)],
            (libm::sincosf(x), libm::lgammaf_r(x)),
        )
    }
}

/// It has the name and the signature of one of `libm`'s.
#[declare_target]
fn cbrt(x: f64) -> f64 {
    x + 1.0
}

agree! {
    fn a_declared_function_keeps_its_name((x, _) in ordinary()) {
        cbrt(x)
    }
}
