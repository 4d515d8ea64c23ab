//! Types with a `Deref` of the user's.

use std::ops::{Deref, DerefMut};

use omp_offload::prelude::*;

#[declare_target]
struct Samples(Vec<i32>);

#[declare_target]
impl Deref for Samples {
    type Target = [i32];

    fn deref(&self) -> &[i32] {
        &self.0[1..]
    }
}

#[declare_target]
impl DerefMut for Samples {
    fn deref_mut(&mut self) -> &mut [i32] {
        &mut self.0[1..]
    }
}

#[declare_target]
fn ends(values: &[i32]) -> i32 {
    values[0] + values[values.len() - 1]
}

#[test]
#[offload]
fn a_newtype_derefs_to_a_slice() {
    let samples = Samples(Vec::from_iter(0..101));
    let mut out = Samples(vec![-1; 101]);
    #[target(teams, distribute, parallel_for)]
    for i in 0..100 {
        let first: i32 = samples.iter().take(3).sum();
        out[i] = samples[i] * samples.len() as i32 + first + ends(&samples) + (*samples)[1];
    }
    let expected = (1..101).map(|own| own * 100 + 6 + 101 + 2);
    assert_eq!(out.0, Vec::from_iter([-1].into_iter().chain(expected)));
}

#[derive(Clone, Copy, DeviceCopy)]
struct Point {
    x: f32,
    y: f32,
}

#[declare_target]
impl Point {
    fn sum(&self) -> f32 {
        self.x + self.y
    }

    fn shift(&mut self, by: f32) {
        self.x += by;
    }
}

#[derive(Clone, Copy, DeviceCopy)]
struct Either {
    points: [Point; 2],
    is_second: bool,
}

#[declare_target]
impl Deref for Either {
    type Target = Point;

    fn deref(&self) -> &Point {
        &self.points[usize::from(self.is_second)]
    }
}

#[declare_target]
impl DerefMut for Either {
    fn deref_mut(&mut self) -> &mut Point {
        &mut self.points[usize::from(self.is_second)]
    }
}

#[derive(Clone, Copy, DeviceCopy)]
struct Metres(f32);

#[declare_target]
impl Deref for Metres {
    type Target = f32;

    fn deref(&self) -> &f32 {
        &self.0
    }
}

#[declare_target]
fn height(point: &Point) -> f32 {
    point.y
}

agree! {
    fn fields_and_methods_come_from_the_target(n in 0..6) {
        let points = [Point { x: 1.0, y: 2.0 }, Point { x: 30.0, y: 40.0 }];
        let mut either = Either { points, is_second: n % 2 == 0 };
        either.shift(n as f32);
        either.y *= 2.0;
        (either.x, either.sum(), height(&either), either.points[0].y)
    }

    fn a_newtype_derefs_to_a_number(n in 0..6) {
        let length = Metres(n as f32 * 4.0);
        *length + length.sqrt()
    }
}
