//! The free functions of `libm`. `omp-macros` lists their names in `translate/foreign.rs`.

use omp_macros::device_library;

use super::float::HasBits;
use super::number::DeviceFloat;

/// `f32` or `f64`.
pub trait Ieee: HasBits + DeviceFloat {
    /// The bits of the significand, without its leading one.
    const FRACTION: u32;
    const BIAS: i32;
}

impl Ieee for f32 {
    const FRACTION: u32 = 23;
    const BIAS: i32 = 127;
}

impl Ieee for f64 {
    const FRACTION: u32 = 52;
    const BIAS: i32 = 1023;
}

#[device_library]
#[origin(Unprobed)]
impl<T: Ieee> LibmMethods<T> for T {
    fn omp_lgamma(self) -> T;
    fn omp_tgamma(self) -> T;

    /// The gamma function changes its sign at each of its poles.
    fn omp_lgamma_r(self) -> (T, i32) {
        let below = self.floor();
        let is_odd = below % (T::one() + T::one()) == -T::one();
        let is_negative = self < T::zero() && self != below && is_odd;
        (self.omp_lgamma(), if is_negative { -1 } else { 1 })
    }

    fn omp_fdim(self, other: T) -> T {
        if self <= other {
            T::zero()
        } else {
            self - other
        }
    }

    fn omp_modf(self) -> (T, T) {
        let fraction = if self.is_infinite() {
            T::zero()
        } else {
            self.fract()
        };
        (fraction.copysign(self), self.trunc())
    }

    fn omp_nextafter(self, goal: T) -> T {
        if self < goal {
            self.next_up()
        } else if self > goal {
            self.next_down()
        } else if self == goal {
            goal
        } else {
            self + goal
        }
    }

    /// Two to a power that is in the range of normal numbers.
    fn omp_power_of_two(exponent: i32) -> T {
        T::from_bits((((exponent + T::BIAS) as u64) << T::FRACTION).omp_cast())
    }

    fn omp_frexp(self) -> (T, i32) {
        if self == T::zero() || !self.is_finite() {
            return (self, 0);
        }
        let lift = if self.is_normal() {
            0
        } else {
            T::FRACTION as i32
        };
        let bits: u64 = (self.abs() * T::omp_power_of_two(lift))
            .to_bits()
            .omp_cast();
        let fraction = bits & ((1_u64 << T::FRACTION) - 1);
        let significand =
            T::from_bits((fraction | ((T::BIAS - 1) as u64) << T::FRACTION).omp_cast());
        (
            significand.copysign(self),
            (bits >> T::FRACTION) as i32 - (T::BIAS - 1) - lift,
        )
    }

    fn omp_ilogb(self) -> i32 {
        if self.is_infinite() {
            i32::MAX
        } else if self == T::zero() || self.is_nan() {
            i32::MIN
        } else {
            self.omp_frexp().1 - 1
        }
    }

    /// The significand is scaled in two halves, of which only the second can round.
    fn omp_ldexp(self, exponent: i32) -> T {
        let (significand, own) = self.omp_frexp();
        let limit = T::BIAS + T::FRACTION as i32 + 2;
        let total = own.saturating_add(exponent).max(-limit).min(limit);
        significand * T::omp_power_of_two(total / 2) * T::omp_power_of_two(total - total / 2)
    }

    /// The remainder of the nearest quotient, or of the even one of two. Each step is exact.
    fn omp_remainder(self, divisor: T) -> T {
        let size = divisor.abs();
        let rest = self.abs() % (size + size);
        let (rest, is_odd) = if rest >= size {
            (rest - size, true)
        } else {
            (rest, false)
        };
        let is_over = rest > size - rest || (rest == size - rest && is_odd);
        (if is_over { rest - size } else { rest }) * T::one().copysign(self)
    }
}

pub mod functions {
    use omp_macros::device_library;

    use crate::api::library::math;

    /// Each line has the names for `f64` and for `f32`, and the float's method that they call.
    macro_rules! methods {
        ($arguments:tt: $($double:ident $single:ident $method:ident,)*) => {$(
            methods!(@one $arguments f64, $double $method);
            methods!(@one $arguments f32, $single $method);
        )*};
        (@one [$($other:ident)*] $float:ident, $name:ident $method:ident) => {
            #[device_library]
            fn $name(x: $float $(, $other: $float)*) -> $float {
                x.$method($($other),*)
            }
        };
    }

    methods! { []:
        acos acosf acos, acosh acoshf acosh, asin asinf asin, asinh asinhf asinh, atan atanf atan,
        atanh atanhf atanh, cbrt cbrtf cbrt, ceil ceilf ceil, cos cosf cos, cosh coshf cosh, exp expf exp,
        exp2 exp2f exp2, expm1 expm1f exp_m1, fabs fabsf abs, floor floorf floor, lgamma lgammaf omp_lgamma,
        log logf ln, log10 log10f log10, log1p log1pf ln_1p, log2 log2f log2, rint rintf round_ties_even,
        round roundf round, roundeven roundevenf round_ties_even, sin sinf sin, sinh sinhf sinh,
        sqrt sqrtf sqrt, tan tanf tan, tanh tanhf tanh, tgamma tgammaf omp_tgamma, trunc truncf trunc,
    }
    methods! { [y]:
        atan2 atan2f atan2, copysign copysignf copysign, fdim fdimf omp_fdim, fmax fmaxf max, fmin fminf min,
        hypot hypotf hypot, nextafter nextafterf omp_nextafter, pow powf powf,
        remainder remainderf omp_remainder,
    }
    methods! { [y z]: fma fmaf mul_add, }

    macro_rules! others {
        ($float:ident: $erf:ident $erfc:ident $exp10:ident $fmod:ident $sincos:ident $modf:ident $frexp:ident
            $ilogb:ident $ldexp:ident $scalbn:ident $lgamma_r:ident) => {
            others! {
                fn $erf(x: $float) -> $float { math::erf(x) }
                fn $erfc(x: $float) -> $float { math::erfc(x) }
                fn $exp10(x: $float) -> $float { (10 as $float).powf(x) }
                fn $fmod(x: $float, y: $float) -> $float { x % y }
                fn $sincos(x: $float) -> ($float, $float) { x.sin_cos() }
                fn $modf(x: $float) -> ($float, $float) { x.omp_modf() }
                fn $frexp(x: $float) -> ($float, i32) { x.omp_frexp() }
                fn $ilogb(x: $float) -> i32 { x.omp_ilogb() }
                fn $ldexp(x: $float, exponent: i32) -> $float { x.omp_ldexp(exponent) }
                fn $scalbn(x: $float, exponent: i32) -> $float { x.omp_ldexp(exponent) }
                fn $lgamma_r(x: $float) -> ($float, i32) { x.omp_lgamma_r() }
            }
        };
        ($($function:item)*) => { $(#[device_library] $function)* };
    }

    others!(f64: erf erfc exp10 fmod sincos modf frexp ilogb ldexp scalbn lgamma_r);
    others!(f32: erff erfcf exp10f fmodf sincosf modff frexpf ilogbf ldexpf scalbnf lgammaf_r);
}
