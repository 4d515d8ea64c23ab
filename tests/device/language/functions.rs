//! `#[declare_target]`.

use std::ops::{Add, AddAssign, Index, IndexMut, Mul, Neg};

use omp_offload::prelude::*;

use self::geometry::{Vector, dot as inner_product};
use super::{pairs, rows};

mod geometry {
    use super::*;

    #[derive(Clone, Copy, Debug, DeviceCopy)]
    pub struct Vector<T, const N: usize>(pub [T; N]);

    #[declare_target]
    pub fn dot<T: DeviceNum, const N: usize>(a: &Vector<T, N>, b: &Vector<T, N>) -> T {
        let mut total = T::zero();
        for i in 0..N {
            total += a[i] * b[i];
        }
        total
    }

    #[declare_target]
    impl<T: DeviceFloat, const N: usize> Vector<T, N> {
        pub fn splat(value: T) -> Self {
            Self([value; N])
        }

        pub fn norm(&self) -> T {
            dot(self, self).sqrt()
        }

        pub fn halve(&mut self) -> &mut Self {
            *self = *self * T::from(0.5).unwrap();
            self
        }
    }

    #[declare_target]
    impl<T: DeviceNum, const N: usize> Add for Vector<T, N> {
        type Output = Self;

        fn add(self, other: Self) -> Self::Output {
            Self(std::array::from_fn(|i| self.0[i] + other.0[i]))
        }
    }

    #[declare_target]
    impl<T: DeviceNum, const N: usize> AddAssign<&Self> for Vector<T, N> {
        fn add_assign(&mut self, other: &Self) {
            *self = *self + *other;
        }
    }

    #[declare_target]
    impl<T: DeviceNum, const N: usize> Mul<T> for Vector<T, N> {
        type Output = Self;

        fn mul(self, factor: T) -> Self {
            Self(self.0.map(|part| part * factor))
        }
    }

    #[declare_target]
    impl<const N: usize> Mul<Vector<f32, N>> for f32 {
        type Output = Vector<f32, N>;

        fn mul(self, vector: Vector<f32, N>) -> Self::Output {
            vector * self
        }
    }

    #[declare_target]
    impl<const N: usize> Neg for &Vector<f32, N> {
        type Output = Vector<f32, N>;

        fn neg(self) -> Self::Output {
            *self * -1.0
        }
    }

    #[declare_target]
    impl<T: DeviceCopy, const N: usize> Index<usize> for Vector<T, N> {
        type Output = T;

        fn index(&self, index: usize) -> &T {
            &self.0[index]
        }
    }

    #[declare_target]
    impl<T: DeviceCopy, const N: usize> IndexMut<usize> for Vector<T, N> {
        fn index_mut(&mut self, index: usize) -> &mut T {
            &mut self.0[index]
        }
    }

    #[declare_target]
    impl From<(f32, f32)> for Vector<f32, 2> {
        fn from((x, y): (f32, f32)) -> Self {
            Self([x, y])
        }
    }
}

#[declare_target]
trait Body: Copy {
    const SIDES: u32;

    fn area(&self) -> f32;

    fn weight(&self, density: f32) -> f32 {
        self.area() * density + Self::SIDES as f32
    }
}

#[derive(Clone, Copy, DeviceCopy)]
struct Square(f32);

#[derive(Clone, Copy, DeviceCopy)]
struct Disc {
    radius: f32,
}

#[declare_target]
impl Body for Square {
    const SIDES: u32 = 4;

    fn area(&self) -> f32 {
        self.0 * self.0
    }
}

#[declare_target]
impl Body for Disc {
    const SIDES: u32 = 0;

    fn area(&self) -> f32 {
        3.0 * self.radius.powi(2)
    }

    fn weight(&self, _: f32) -> f32 {
        -self.area()
    }
}

/// Its methods have the names of `std`'s, and other meanings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, DeviceCopy)]
struct Corner(i32, i32);

#[declare_target]
impl Corner {
    fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.min(other.1))
    }

    fn sqrt(self) -> i32 {
        self.0 - self.1
    }
}

#[declare_target]
fn max(a: i32, b: i32) -> i32 {
    a + b
}

#[derive(Clone, Copy, DeviceCopy)]
struct Generator(u64);

#[declare_target]
impl Generator {
    fn next(&mut self) -> u32 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        ((self.0 as u128 * 1000) >> 64) as u32
    }
}

#[declare_target]
fn heavier(a: &impl Body, b: impl Body) -> f32 {
    a.weight(2.0).max(Body::weight(&b, 2.0))
}

#[declare_target]
fn integrate(f: impl Fn(f32) -> f32, steps: usize) -> f32 {
    (0..steps).map(|step| f(step as f32)).sum()
}

#[declare_target]
fn repeat<F: FnMut(usize), const N: usize>(mut body: F) {
    for pass in 0..N {
        body(pass);
    }
}

#[declare_target]
fn square(x: f32) -> f32 {
    x * x
}

#[declare_target]
fn scaled_by(factor: f32) -> impl Fn(f32) -> f32 {
    move |x| (x * factor).abs()
}

#[declare_target]
fn large_multiples(count: usize) -> impl Iterator<Item = u64> {
    (1..).map(|n| n * 3_000_000_000).take(count)
}

agree! {
    fn operators_find_the_users_impls((x, y) in pairs(&[-1.5_f32, 0.0, 2.25])) {
        let a: Vector<f32, 2> = (x, y).into();
        let mut b = 2.0 * a + Vector::splat(y) * x;
        b += &-&a;
        b[(x > y) as usize] += 1.0;
        b.halve().halve();
        (b, b.norm(), inner_product(&a, &Vector::from((1.0, 2.0))), geometry::dot(&Vector([1, 2, x as i32]), &Vector([4, 5, 6])))
    }

    fn traits_dispatch_to_each_impl((side, radius) in pairs(&[0.5, 3.0])) {
        (Square(side).weight(3.0), Disc { radius }.weight(3.0), heavier(&Square(side), Disc { radius }))
    }

    fn a_users_name_is_not_taken_for_stds((a, b) in pairs(&[-2, 5])) {
        (Corner(a, b).min(Corner(b, a)), Corner(a, b).sqrt(), max(a, b), std::cmp::max(a, b), std::cmp::min(a, b))
    }

    fn methods_change_their_receiver(seed in 0..9) {
        let mut generator = Generator(seed);
        let drawn: [u32; 20] = std::array::from_fn(|_| generator.next());
        (drawn, generator.next(), Generator(seed + 1).next(), (0..9).map(|_| generator.next()).skip(3).step_by(2).last(), generator.next())
    }

    fn closures_and_functions_are_arguments(row in rows()) {
        let offset = row[0] as f32;
        let mut log = [0; 3];
        repeat::<_, 3>(|pass| log[pass] = row[pass] + log[pass.saturating_sub(1)]);
        let mut count = 0;
        let mut counter = move || {
            count += 1;
            count
        };
        count += 10;
        let named = [integrate(square, 4), integrate(f32::sqrt, 5), integrate(scaled_by(offset), 3), integrate(|x| if x > 1.0 { return offset } else { x }, 4)];
        (named, log, counter() + counter(), count, large_multiples(row[1].unsigned_abs() as usize).sum::<u64>())
    }
}

#[offload]
fn axpy<T: DeviceNum>(factor: T, x: &[T], y: &mut [T]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..y.len() {
        y[i] += factor * x[i] + T::one();
    }
}

#[offload]
fn norm<T: DeviceFloat>(x: &[T]) -> T {
    let mut total = T::zero();
    #[target(teams, distribute, parallel_for, reduction(+: total))]
    for &value in x {
        total += value.abs().powi(2);
    }
    total.sqrt()
}

#[offload]
fn set_bits<T: DeviceInt, const SHIFT: usize>(x: &mut [T]) {
    #[target(teams, distribute, parallel_for)]
    for value in x.iter_mut() {
        *value = T::from((*value >> SHIFT).count_ones()).unwrap();
    }
}

#[test]
fn each_instance_of_a_generic_region_has_its_own_kernel() {
    let (mut integers, mut floats) = ([1, 2], [0.5, 0.25]);
    axpy(3_i16, &[10, 20], &mut integers);
    axpy(0.5, &[1.0, 2.0], &mut floats);
    assert_eq!((integers, floats), ([32, 63], [2.0, 2.25]));
    assert_eq!(
        (norm(&[3.0_f32, -4.0]), norm(&[f16::from_f32(-2.0)])),
        (5.0, f16::from_f32(2.0))
    );
    let (mut low, mut high) = ([0xFF_u8, 3], [0xFF_u8, 3]);
    set_bits::<_, 0>(&mut low);
    set_bits::<_, 4>(&mut high);
    assert_eq!((low, high), ([8, 2], [4, 0]));
}

#[test]
#[offload]
fn declared_closures_see_what_they_captured() {
    let (table, mut offset) = (vec![10.0, 20.0, 30.0], 1.0_f32);
    #[declare_target]
    let shift = move |x| x + offset;
    #[declare_target]
    let look_up = |i: usize| shift(table[i]);
    offset = 100.0;
    let table = [0.5];
    let mut results = [0.0; 3];
    #[target(teams, distribute, parallel_for)]
    for i in 0..3 {
        results[i] = look_up(i) + integrate(shift, 2) + offset + table[0];
    }
    assert_eq!(results, [114.5, 124.5, 134.5]);
    assert_eq!(look_up(0), 11.0);
}

#[test]
#[offload]
fn functions_come_from_other_crates() {
    use omp_test_crate::{Interval, clamped_sum};
    let mut results = [0.0; 3];
    #[target(teams, distribute, parallel_for)]
    for (i, result) in results.iter_mut().enumerate() {
        *result = clamped_sum(&[1.0, 2.0, 4.0][..=i], Interval::new(0.0, 2.0) + 3.0);
    }
    assert_eq!(results, [3.0, 3.0, 5.0]);
}

macro_rules! with_own_variable {
    ($name:ident, $i:ident, $value:expr) => {
        #[offload]
        fn $name() -> [usize; 3] {
            let mut results = [0; 3];
            #[target(teams, distribute, parallel_for)]
            for $i in 0..3 {
                let i = 10;
                results[$i] = $value + i;
            }
            results
        }
    };
}

with_own_variable!(doubled_plus_ten, i, i * 2);

#[test]
fn a_macros_variables_stay_apart_from_its_callers() {
    assert_eq!(doubled_plus_ten(), [10, 12, 14]);
}
