//! The operators and methods of `num_complex::Complex`. Each rounds in the order that the host's
//! does, so `fp_model(precise)` gives the same bits.

use num_complex::Complex;
use omp_macros::device_library;

use super::iterator::Total;
use crate::api::library::number::DeviceFloat;
use crate::witness::operators::{self, Add, Arithmetic, Div, Mul, Neg, Rem, Sub};
use crate::witness::{Describe, DeviceOperator};

impl<T: DeviceFloat> Total for Complex<T> {}

/// The bodies only take fields of their operands and compute on numbers. Both see through
/// references, so one body serves the borrowed forms too.
macro_rules! borrowed {
    ($($left:ty, $right:ty;)*) => {$(
        borrowed!($left, $right => &$left, $right);
        borrowed!($left, $right => $left, &$right);
        borrowed!($left, $right => &$left, &$right);
    )*};
    ($left:ty, $right:ty => $own:ty, $other:ty) => {
        #[diagnostic::do_not_recommend]
        impl<Op: Arithmetic, T: DeviceFloat> DeviceOperator<Op, $other> for $own
        where
            $left: DeviceOperator<Op, $right>,
        {
            fn describer() -> impl Describe {
                <$left as DeviceOperator<Op, $right>>::describer()
            }
        }
    };
}

borrowed! {
    Complex<T>, Complex<T>;
    Complex<T>, T;
    T, Complex<T>;
}
borrowed!(Complex<T>, () => &Complex<T>, ());

macro_rules! binary {
    ($($operator:ident($left:ident: $own:ty, $right:ident: $other:ty) $body:block)*) => {$(
        #[device_library]
        impl<T: DeviceFloat> DeviceOperator<$operator, $other> for $own {
            fn operator($left: $own, $right: $other) -> Complex<T> $body
        }
    )*};
}

binary! {
    Add(z: Complex<T>, w: Complex<T>) { Complex::new(z.re + w.re, z.im + w.im) }
    Sub(z: Complex<T>, w: Complex<T>) { Complex::new(z.re - w.re, z.im - w.im) }
    Mul(z: Complex<T>, w: Complex<T>) {
        Complex::new(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)
    }
    Div(z: Complex<T>, w: Complex<T>) {
        Complex::new(z.re * w.re + z.im * w.im, z.im * w.re - z.re * w.im) / w.norm_sqr()
    }
    Rem(z: Complex<T>, w: Complex<T>) {
        let quotient = z / w;
        z - w * (quotient - quotient % T::one())
    }

    Add(z: Complex<T>, x: T) { Complex::new(z.re + x, z.im) }
    Sub(z: Complex<T>, x: T) { Complex::new(z.re - x, z.im) }
    Mul(z: Complex<T>, x: T) { Complex::new(z.re * x, z.im * x) }
    Div(z: Complex<T>, x: T) { Complex::new(z.re / x, z.im / x) }
    Rem(z: Complex<T>, x: T) { Complex::new(z.re % x, z.im % x) }

    Add(x: T, z: Complex<T>) { z + x }
    Sub(x: T, z: Complex<T>) { Complex::new(x - z.re, T::zero() - z.im) }
    Mul(x: T, z: Complex<T>) { z * x }
    Div(x: T, z: Complex<T>) {
        let scaled = z * x / z.norm_sqr();
        Complex::new(scaled.re, T::zero() - scaled.im)
    }
    // The product reads the number, which may be borrowed.
    Rem(x: T, z: Complex<T>) { Complex::from(x * T::one()) % z }
}

macro_rules! assigning {
    ($($operator:ident $symbol:tt)*) => {$(
        assigning!(@with Complex<T>, $operator $symbol);
        assigning!(@with T, $operator $symbol);
    )*};
    (@with $other:ty, $operator:ident $symbol:tt) => {
        #[device_library]
        impl<T: DeviceFloat> DeviceOperator<operators::$operator, $other> for Complex<T> {
            fn operator(z: &mut Complex<T>, other: $other) {
                *z = *z $symbol other;
            }
        }
    };
}

assigning!(AddAssign + SubAssign - MulAssign * DivAssign / RemAssign %);

#[device_library]
impl<T: DeviceFloat> DeviceOperator<Neg, ()> for Complex<T> {
    fn neg(z: Complex<T>) -> Complex<T> {
        Complex::new(-z.re, -z.im)
    }
}

#[device_library]
impl<T: DeviceFloat> DeviceOperator<operators::From, T> for Complex<T> {
    fn from(re: T) -> Complex<T> {
        Complex::new(re, T::zero())
    }
}

#[device_library]
impl<T: DeviceFloat> ComplexMethods<T> for Complex<T> {
    fn new(re: T, im: T) -> Complex<T> {
        Complex { re, im }
    }

    fn cis(angle: T) -> Complex<T> {
        Complex::new(angle.cos(), angle.sin())
    }

    fn from_polar(radius: T, angle: T) -> Complex<T> {
        Complex::cis(angle) * radius
    }

    fn to_polar(self) -> (T, T) {
        (self.norm(), self.arg())
    }

    fn norm(self) -> T {
        self.re.hypot(self.im)
    }

    fn arg(self) -> T {
        self.im.atan2(self.re)
    }

    fn norm_sqr(&self) -> T {
        self.re * self.re + self.im * self.im
    }

    fn l1_norm(&self) -> T {
        self.re.abs() + self.im.abs()
    }

    fn conj(&self) -> Complex<T> {
        Complex::new(self.re, -self.im)
    }

    fn scale(&self, factor: T) -> Complex<T> {
        *self * factor
    }

    fn unscale(&self, divisor: T) -> Complex<T> {
        *self / divisor
    }

    fn inv(&self) -> Complex<T> {
        self.conj() / self.norm_sqr()
    }

    fn is_nan(self) -> bool {
        self.re.is_nan() || self.im.is_nan()
    }

    fn is_finite(self) -> bool {
        self.re.is_finite() && self.im.is_finite()
    }

    fn is_infinite(self) -> bool {
        !self.is_nan() && !self.is_finite()
    }

    /// The special values are those of C's `cexp`.
    fn exp(self) -> Complex<T> {
        let (radius, has_angle) = (self.re.exp(), self.im.is_finite());
        if self.re.is_infinite() && !has_angle {
            Complex::new(radius, if radius.is_zero() { radius } else { T::nan() })
        } else if self.im.is_zero() && !(self.re < T::infinity()) {
            self
        } else {
            Complex::from_polar(radius, self.im)
        }
    }

    fn ln(self) -> Complex<T> {
        Complex::new(self.norm().ln(), self.arg())
    }

    /// On the axes it needs no angle, so the root of -4 is exactly 2i.
    fn sqrt(self) -> Complex<T> {
        let two = T::one() + T::one();
        if self.im.is_zero() {
            let root = self.re.abs().sqrt();
            if self.re.is_sign_negative() {
                Complex::new(T::zero(), root.copysign(self.im))
            } else {
                Complex::new(root, self.im)
            }
        } else if self.re.is_zero() {
            let part = (self.im.abs() / two).sqrt();
            Complex::new(part, part.copysign(self.im))
        } else {
            Complex::from_polar(self.norm().sqrt(), self.arg() / two)
        }
    }

    /// The first factor is taken as it is, since a product with one would make NaN of an infinity.
    fn powu(&self, exponent: u32) -> Complex<T> {
        let (mut product, mut square) = (Complex::from(T::one()), *self);
        for bit in 0..u32::BITS - exponent.leading_zeros() {
            if bit == exponent.trailing_zeros() {
                product = square;
            } else if (exponent >> bit) & 1 == 1 {
                product *= square;
            }
            square *= square;
        }
        product
    }

    fn powi(&self, exponent: i32) -> Complex<T> {
        let base = if exponent < 0 { self.inv() } else { *self };
        base.powu(exponent.unsigned_abs())
    }

    fn powf(self, exponent: T) -> Complex<T> {
        if exponent.is_zero() {
            Complex::from(T::one())
        } else {
            Complex::from_polar(self.norm().powf(exponent), self.arg() * exponent)
        }
    }

    fn powc(self, exponent: Complex<T>) -> Complex<T> {
        if exponent.is_zero() {
            Complex::from(T::one())
        } else {
            (exponent * self.ln()).exp()
        }
    }

    fn sin(self) -> Complex<T> {
        let (sin, cos) = self.re.sin_cos();
        Complex::new(sin * self.im.cosh(), cos * self.im.sinh())
    }

    fn cos(self) -> Complex<T> {
        let (sin, cos) = self.re.sin_cos();
        Complex::new(cos * self.im.cosh(), -sin * self.im.sinh())
    }

    fn sinh(self) -> Complex<T> {
        let turned = Complex::new(self.im, self.re).sin();
        Complex::new(turned.im, turned.re)
    }

    fn cosh(self) -> Complex<T> {
        Complex::new(self.im, self.re).cos().conj()
    }
}

#[device_library]
impl<T: DeviceFloat> DeviceOperator<operators::Zero, ()> for Complex<T> {
    fn is_zero(own: &Complex<T>) -> bool {
        own.re.is_zero() && own.im.is_zero()
    }
}
