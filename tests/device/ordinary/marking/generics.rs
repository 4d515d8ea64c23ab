//! Generic code whose bounds name no trait of `omp-offload`.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Neg, Sub};

use num_complex::Complex;
use num_traits::{
    AsPrimitive, Float, FloatConst, FromPrimitive, Num, NumAssign, NumCast, PrimInt, Signed, Zero,
};
use omp_offload::prelude::*;
use rand::rngs::SmallRng;
use rand::{Rng, RngExt, SeedableRng};

#[declare_target]
fn polynomial<T: Float>(x: T) -> Option<T> {
    let half = T::from(0.5)?;
    Some((half * x + T::one()).powi(2).max(T::epsilon()) - Float::abs(-x).sqrt())
}

#[declare_target]
fn circle<T>(radius: T, count: usize) -> (T, Option<u32>)
where
    T: Float + FloatConst + FromPrimitive + NumAssign,
{
    let mut area = T::PI() * radius * radius;
    area /= T::from_usize(count).unwrap() + T::from_f64(0.25).unwrap();
    (area + polynomial(radius).unwrap(), area.to_u32())
}

#[declare_target]
fn gcd<T: PrimInt>(mut a: T, mut b: T) -> (T, u32) {
    while !b.is_zero() {
        (a, b) = (b, a % b);
    }
    (a << 1, a.count_ones())
}

#[declare_target]
fn square<T: Num + Copy>(x: T) -> T {
    x * x - T::one()
}

#[declare_target]
fn signs<T: Signed + Copy>(x: T) -> ([T; 3], bool, bool) {
    (
        [x.abs(), x.signum(), x.abs_sub(&T::one())],
        x.is_positive(),
        x.is_negative(),
    )
}

#[declare_target]
fn mean<T: AsPrimitive<f32>, U: NumCast + Copy + 'static>(values: &[T]) -> (Option<U>, U)
where
    usize: AsPrimitive<U>,
{
    (
        NumCast::from(values.iter().map(|x| x.as_()).sum::<f32>()),
        values.len().as_(),
    )
}

#[declare_target]
fn conversions<T: FromPrimitive + NumCast>(
    x: i64,
) -> (
    [Option<T>; 7],
    Option<i64>,
    Option<isize>,
    Option<u8>,
    Option<u64>,
) {
    let own = T::from_i64(x % 100).unwrap();
    (
        [
            T::from_f32(x as f32),
            T::from_i32(x as i32),
            T::from_i64(x),
            T::from_isize(x as isize),
            T::from_u8(x as u8),
            T::from_u32(x as u32),
            T::from_u64(x as u64),
        ],
        own.to_i64(),
        own.to_isize(),
        own.to_u8(),
        own.to_u64(),
    )
}

#[declare_target]
fn blend<T: Add<Output = T> + Mul<f32, Output = T> + Copy>(a: T, b: T, share: f32) -> T {
    a * (1.0 - share) + b * share
}

#[declare_target]
fn middle<T: Ord + Clone>(a: &T, b: &T, c: T) -> T {
    c.clamp(a.clone().min(b.clone()), a.clone().max(b.clone()))
}

#[declare_target]
fn widened<T: Into<i64> + Copy, U: From<u8> + Default + PartialEq>(x: T) -> (i64, bool) {
    (x.into(), U::from(0) == U::default())
}

/// It has no attribute, and stands for its supertraits.
trait Real: Float + AddAssign {}

impl<T: Float + AddAssign> Real for T {}

#[derive(Clone, Copy, Debug, DeviceCopy, PartialEq)]
struct Pair<T> {
    x: T,
    y: T,
}

#[declare_target]
impl<T: Real> Pair<T> {
    fn norm(self) -> T {
        let mut sum = self.x * self.x;
        sum += self.y * self.y;
        sum.sqrt()
    }
}

#[declare_target]
impl<T: Add<Output = T>> Add for Pair<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Pair {
            x: self.x + other.x,
            y: self.y + other.y,
        }
    }
}

#[declare_target]
impl<T: Float> Mul<f32> for Pair<T> {
    type Output = Self;

    fn mul(self, by: f32) -> Self {
        let by = T::from(by).unwrap();
        Self {
            x: self.x * by,
            y: self.y * by,
        }
    }
}

#[declare_target]
trait Body {
    type Scalar: Float;

    fn size(&self) -> Self::Scalar;

    fn jittered(&self, generator: &mut impl Rng) -> Self;
}

#[declare_target]
impl<T: Real> Body for Pair<T> {
    type Scalar = T;

    fn size(&self) -> Self::Scalar {
        self.norm() * T::from(2).unwrap()
    }

    fn jittered(&self, generator: &mut impl Rng) -> Self {
        Self {
            x: self.x + T::from(generator.random::<f32>()).unwrap(),
            ..*self
        }
    }
}

#[declare_target]
fn doubled_size<B: Body, R: Rng + ?Sized>(body: &B, mut generator: &mut R) -> B::Scalar {
    body.size() + body.jittered(&mut generator).size()
}

#[declare_target]
fn dice<R: Rng + SeedableRng>(seed: u64) -> u32 {
    R::seed_from_u64(seed).random_range(1..=6)
}

agree! {
    fn the_traits_of_num_traits(i in -30..30_i32) {
        let x = i as f32 * 0.37;
        (
            (polynomial(x), polynomial(x as f64), circle(x, 3), circle(x as f64, 4)),
            (gcd(i.unsigned_abs(), 12), gcd(i as i64 * 7, 21)),
            (square(i), square(x), square(Complex::new(x, 2.0))),
            (signs(i), signs(x), signs(-(x as f64))),
            (mean::<_, i8>(&[i, i * 5]), mean::<_, f64>(&[x, 0.5])),
            conversions::<i16>(i as i64 * 2001),
        )
    }

    fn the_traits_of_std(i in -30..30_i32) {
        let (x, pair) = (i as f32 * 0.37, Pair { x: i as f64, y: 0.5 });
        (
            (blend(x, 2.0, 0.3), blend(pair, pair + pair, x), blend(glam::Vec2::X, glam::Vec2::Y, x)),
            (middle(&-3, &i, 9), middle(&(i, 1), &(0, 2), (5, 5)), widened::<_, u32>(i)),
            (pair == Pair { x: 3.0, y: 0.5 }, Some(Pair { x: i, y: 1 }) != Some(Pair { x: 2, y: 1 })),
        )
    }

    fn generic_impls_and_generators(seed in 0..40_u64) {
        let mut generator = SmallRng::seed_from_u64(seed);
        let (narrow, wide) = (Pair { x: seed as f32, y: 1.5 }, Pair { x: 0.25, y: seed as f64 });
        (narrow.norm(), doubled_size(&narrow, &mut generator), doubled_size(&wide, &mut generator), dice::<rand_pcg::Pcg32>(seed))
    }
}

#[declare_target]
trait Field:
    Copy
    + Send
    + Sync
    + PartialEq
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
    + Sum
{
    const ONE: Self;

    fn pow(self, exponent: u32) -> Self {
        (0..exponent).fold(Self::ONE, |product, _| product * self)
    }
}

#[derive(Clone, Copy, Debug, DeviceCopy, PartialEq)]
struct Residue<const P: u64>(u64);

/// A field with a square root of -1 added.
#[derive(Clone, Copy, Debug, DeviceCopy, PartialEq)]
struct Extension<F>(F, F);

macro_rules! operators {
    ($($name:ident $method:ident |$a:ident, $b:ident| $residue:expr, $extension:expr;)*) => {$(
        #[declare_target]
        impl<const P: u64> $name for Residue<P> {
            type Output = Self;

            fn $method(self, $b: Self) -> Self {
                let $a = self;
                Self($residue % P)
            }
        }

        #[declare_target]
        impl<F: Field> $name for Extension<F> {
            type Output = Self;

            fn $method(self, $b: Self) -> Self {
                let $a = self;
                $extension
            }
        }
    )*};
}

operators! {
    Add add |a, b| a.0 + b.0, Self(a.0 + b.0, a.1 + b.1);
    Sub sub |a, b| a.0 + P - b.0, Self(a.0 - b.0, a.1 - b.1);
    Mul mul |a, b| a.0 * b.0, Self(a.0 * b.0 - a.1 * b.1, a.0 * b.1 + a.1 * b.0);
}

#[declare_target]
impl<const P: u64> Neg for Residue<P> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(0) - self
    }
}

#[declare_target]
impl<F: Field> Neg for Extension<F> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

#[declare_target]
impl<const P: u64> Sum for Residue<P> {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self(0), |sum, term| sum + term)
    }
}

#[declare_target]
impl<F: Field> Sum for Extension<F> {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self(F::ONE - F::ONE, F::ONE - F::ONE), |sum, term| {
            sum + term
        })
    }
}

#[declare_target]
impl<const P: u64> Field for Residue<P> {
    const ONE: Self = Self(1);
}

#[declare_target]
impl<F: Field> Field for Extension<F> {
    const ONE: Self = Self(F::ONE, F::ONE);

    fn pow(self, exponent: u32) -> Self {
        (0..exponent).fold(self, |product, _| Self(product.0 * self.1, -product.1))
    }
}

#[offload]
fn evaluate<F: Field>(coefficients: &[F], points: &mut [F]) {
    #[target(teams, distribute, parallel_for)]
    for point in points.iter_mut() {
        let sum: F = coefficients
            .iter()
            .zip(0..)
            .map(|(c, power)| *c * point.pow(power))
            .sum();
        *point = if sum == F::ONE { sum } else { -sum - F::ONE };
    }
}

/// It has no attribute, and calls a function that has a region.
fn check_field<F: Field + std::fmt::Debug>(make: impl Fn(u64) -> F) {
    let (coefficients, start) = (
        Vec::from_iter((1..6).map(&make)),
        Vec::from_iter((0..60).map(&make)),
    );
    let mut points = start.clone();
    evaluate(&coefficients, &mut points);
    for (got, point) in points.into_iter().zip(start) {
        let sum: F = coefficients
            .iter()
            .zip(0..)
            .map(|(c, power)| *c * point.pow(power))
            .sum();
        assert_eq!(got, if sum == F::ONE { sum } else { -sum - F::ONE });
    }
}

#[test]
fn a_trait_of_ones_own_brings_its_operators() {
    check_field(Residue::<65537>);
    check_field(|x| Extension(Residue::<103>(x), Residue(x * 7 % 103)));
}

struct Signal<T> {
    samples: Vec<T>,
}

impl<T: Float + Send + Sync> Signal<T> {
    #[offload]
    fn amplify(&mut self, gain: T, generator: &mut impl Rng) {
        let offset = T::from(generator.next_u32() % 2).unwrap() * T::zero();
        #[target(teams, distribute, parallel_for)]
        for i in 0..self.samples.len() {
            self.samples[i] = self.samples[i].abs() * gain + offset;
        }
    }
}

#[offload]
fn total<T: Zero + Copy + Send + Sync + AddAssign>(values: &[T]) -> T {
    let mut sum = T::zero();
    #[target(teams, distribute, parallel_for, reduction(+: sum))]
    for value in values {
        sum += *value;
    }
    sum
}

#[test]
fn a_generic_function_holds_a_region() {
    let mut signal = Signal {
        samples: Vec::from_iter((-50..50).map(|x| x as f64)),
    };
    signal.amplify(2.0, &mut SmallRng::seed_from_u64(1));
    assert_eq!(total(&signal.samples), 5000.0);
    assert_eq!(total(&[1_u8, 2, 3]), 6);
}

#[derive(Clone, Copy, Debug, DeviceCopy, PartialEq)]
enum Fault {
    Negative(i32),
    TooLarge,
}

#[derive(Clone, Copy, DeviceCopy)]
struct Negative(i32);

#[declare_target]
impl From<Negative> for Fault {
    fn from(error: Negative) -> Fault {
        Fault::Negative(error.0 * 2)
    }
}

#[declare_target]
impl From<std::num::TryFromIntError> for Fault {
    fn from(_: std::num::TryFromIntError) -> Fault {
        Fault::TooLarge
    }
}

#[declare_target]
fn checked(x: i32) -> Result<u8, Fault> {
    let size = if x < 0 { Err(Negative(x)) } else { Ok(x) }?;
    let byte = u8::try_from(size * 10)?;
    Ok(Ok::<u8, Fault>(byte)? + 1)
}

agree! {
    fn the_question_mark_converts(x in -5..40_i32) {
        let widen = |small: Result<i32, u8>| -> Result<i32, u64> { Ok(small? + 1) };
        (checked(x), widen(if x % 2 == 0 { Ok(x) } else { Err(x as u8) }))
    }
}

/// It has no region, and gets the bounds of the functions that it calls.
#[offload]
fn doubled_total<T: Float + AddAssign + Send + Sync>(samples: Vec<T>) -> T {
    let mut signal = Signal { samples };
    signal.amplify(T::one() + T::one(), &mut SmallRng::seed_from_u64(1));
    total(&signal.samples)
}

#[offload]
fn check_total<T: Float + AddAssign + Send + Sync + std::fmt::Debug>() {
    assert_eq!(doubled_total(vec![-T::one(); 8]), T::from(16).unwrap());
}

#[test]
fn generic_callers_need_only_the_attribute() {
    check_total::<f32>();
    check_total::<f64>();
}

/// A number with its slope.
#[derive(Clone, Copy, Debug, DeviceCopy, PartialEq)]
struct Dual<T>(T, T);

#[declare_target]
impl<T: Float> Add for Dual<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Dual(self.0 + other.0, self.1 + other.1)
    }
}

#[declare_target]
impl<T: Float> Zero for Dual<T> {
    fn zero() -> Self {
        Dual(T::zero(), T::zero())
    }

    fn is_zero(&self) -> bool {
        self.0.is_zero()
    }
}

#[declare_target]
fn twice_or_zero<T: Zero + Copy>(x: T) -> T {
    if x.is_zero() { T::zero() } else { x + x }
}

/// It needs what the function that it calls does.
#[declare_target]
fn four_times<T: Zero + Copy>(x: T) -> T {
    twice_or_zero(twice_or_zero(x))
}

agree! {
    fn zero_is_what_the_type_says(x in -2..3) {
        let (dual, complex) = (Dual(x as f32, 1.0), Complex::new(0.0, x as f64));
        (four_times(dual), twice_or_zero(complex), twice_or_zero(x), [dual.is_zero(), complex.is_zero(), x.is_zero(), std::num::Wrapping(x).is_zero()])
    }
}

agree! {
    fn operators_by_their_paths(x in 1..9_u32) {
        use std::ops::{Div, Rem, Shl, Shr};
        [Div::div(50_u32, x), Rem::rem(50_u32, x), Shl::shl(3_u32, x), Shr::shr(999_u32, x)]
    }
}
