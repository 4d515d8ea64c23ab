//! Spellings that working programs use.

use std::f32::consts::TAU;
use std::mem;
use std::ops::{Index, IndexMut, Range, Sub};
use std::sync::Arc;

use num_traits::FloatConst;
use omp_offload::prelude::*;

use super::{pairs, rows};

type Real = f32;

#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceCopy)]
struct Point {
    x: Real,
    y: Real,
}

impl Point {
    #[declare_target]
    const fn new(x: Real, y: Real) -> Self {
        Self { x, y }
    }

    #[declare_target]
    fn axis_mut(&mut self, axis: usize) -> &mut Real {
        match axis {
            0 => &mut self.x,
            _ => &mut self.y,
        }
    }
}

#[declare_target]
impl<'a> Sub<&'a Point> for &'a Point {
    type Output = Point;

    fn sub(self, other: Self) -> Point {
        Point::new(self.x - other.x, self.y - other.y)
    }
}

#[derive(Clone, Copy, Debug, DeviceCopy)]
struct Matrix<const R: usize, const C: usize>([[i32; C]; R]);

#[declare_target]
impl<const R: usize, const C: usize> Index<(usize, usize)> for Matrix<R, C> {
    type Output = i32;

    fn index(&self, (row, column): (usize, usize)) -> &i32 {
        &self.0[row][column]
    }
}

#[declare_target]
impl<const R: usize, const C: usize> IndexMut<(usize, usize)> for Matrix<R, C> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut i32 {
        &mut self.0[row][column]
    }
}

#[derive(Clone, Copy, DeviceCopy)]
struct Stack {
    items: [i32; 8],
    depth: usize,
}

#[declare_target]
impl Stack {
    fn push(&mut self, item: i32) {
        self.items[self.depth] = item;
        self.depth += 1;
    }

    fn pop(&mut self) -> Option<i32> {
        self.depth = self.depth.checked_sub(1)?;
        Some(self.items[self.depth])
    }

    fn as_array(&self) -> &[i32; 8] {
        &self.items
    }
}

/// A numeric trait of the user's, whose methods have `std`'s names.
#[declare_target]
trait Field: DeviceNum {
    fn sqrt(self) -> Self;
    fn half() -> Self;
}

#[declare_target]
impl Field for f64 {
    fn sqrt(self) -> Self {
        f64::sqrt(self)
    }

    fn half() -> Self {
        0.5
    }
}

#[declare_target]
fn root<F: Field>(x: F) -> F {
    x.sqrt() * F::half()
}

#[declare_target]
fn circle<T: DeviceFloat + FloatConst>(radius: T) -> T {
    T::PI() * radius * radius
}

#[declare_target]
fn total(values: &[i32]) -> i32 {
    values.iter().sum()
}

#[declare_target]
fn peak(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |peak, value| peak.max(*value))
}

agree! {
    fn aliases_and_associated_functions((x, y) in pairs(&[-1.5, 4.0])) {
        let mut point = Point { y, ..Default::default() };
        *point.axis_mut((x > 0.0) as usize) += Real::max(x, 1 as Real) * TAU;
        (point, &point - &Point::new(x, y), Real::from(3_u8), Real::EPSILON, root(x as f64), circle(y), peak(&[x, y]), &x > &0.0, -&x)
    }

    fn containers_of_the_users_own(row in rows()) {
        let mut stack = Stack { items: [0; 8], depth: 0 };
        let mut matrix = Matrix([[0; 3]; 2]);
        row.into_iter().filter(|x| x % 2 == 0).for_each(|x| stack.push(x));
        let sum = total(stack.as_array());
        while let Some(item) = stack.pop() {
            matrix[(stack.depth % 2, item.rem_euclid(3) as usize)] += item;
        }
        (matrix, sum, mem::take(&mut stack.items[0]))
    }

    fn two_rows_take_turns(row in rows()) {
        let (mut first, mut second) = ([0; 20], [1; 20]);
        let (mut previous, mut current) = (&mut first[..], &mut second[..]);
        for value in row {
            for i in 1..current.len() {
                current[i] = previous[i - 1] + previous[i] + value;
            }
            mem::swap(&mut previous, &mut current);
        }
        (previous[19], current[19], first[5], second[5])
    }

    fn pieces_of_a_slice_are_compared(row in rows()) {
        let mut rotated = row;
        rotated.rotate_left(row[0].unsigned_abs() as usize % 7);

        rotated[..4].rotate_right(1);
        let best = rotated.windows(3).max_by_key(|window| total(window)).map(|window| window[0]);
        let picked = if row[0] > 4 { &row[..2] } else if row[1] > 4 { &row[3..] } else { &[row[2], 9] };
        let mut sorted = row;
        sorted.sort();
        (best, total(picked), rotated, row.is_sorted(), sorted.binary_search(&3), sorted.binary_search_by(|x| (x * 2).cmp(&7)), row.ends_with(&[0]))
    }

    fn iterators_come_from_functions(n in 1..20_u32) {
        let digits = std::iter::successors(Some(n * 997), |&n| (n >= 10).then_some(n / 10)).count();
        let padded: u32 = std::iter::once(n).chain(std::iter::repeat(2)).take(4).sum();
        (digits, padded, std::iter::repeat_n(n, 3).product::<u32>())
    }
}

#[offload]
fn fill_rows(rows: Range<usize>, shared: &Arc<Vec<i32>>, boxed: Box<[i32; 4]>, out: &mut [i32]) {
    let columns = 1..3;
    #[target(teams, distribute, parallel_for)]
    for row in rows {
        out[row] =
            shared[row] + columns.clone().map(|column| boxed[column]).sum::<i32>() + total(shared);
    }
}

#[test]
fn ranges_and_smart_pointers_are_captured() {
    let mut out = [0; 4];
    fill_rows(
        1..3,
        &Arc::new(vec![1, 2, 3, 4]),
        Box::new([10, 20, 30, 40]),
        &mut out,
    );
    assert_eq!(out, [0, 62, 63, 0]);
}

#[offload]
trait Scaled: Sized {
    fn factor(&self) -> f32;

    fn scale<const N: usize>(&self, mut values: [f32; N]) -> [f32; N] {
        let factor = self.factor();
        let mut apply = |offset: f32| {
            #[target(teams, distribute, parallel_for)]
            'values: for i in 0..N {
                for _ in 0..2 {
                    if values[i] < 0.0 {
                        continue 'values;
                    }
                }
                values[i] = values[i] * factor + offset;
            }
        };
        apply(1.0);
        values
    }
}

impl Scaled for f32 {
    fn factor(&self) -> f32 {
        *self
    }
}

#[test]
fn a_region_can_be_in_a_closure_in_a_trait() {
    assert_eq!(2.0.scale([1.0, -1.0, 3.0]), [3.0, -1.0, 7.0]);
}
