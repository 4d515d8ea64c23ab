use omp_offload::prelude::*;

fn helper(x: f32) -> f32 {
    x + 1.0
}

#[derive(Clone, Copy, DeviceCopy)]
struct Metres(f32);

impl Metres {
    fn doubled(self) -> Self {
        Self(self.0 * 2.0)
    }
}

impl std::ops::Add for Metres {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

#[target(teams, distribute, parallel_for)]
fn function(a: &mut [f32]) {
    for i in 0..a.len() {
        a[i] = helper(a[i]);
    }
}

#[target(teams, distribute, parallel_for)]
fn method(a: &mut [Metres]) {
    for i in 0..a.len() {
        a[i] = a[i].doubled();
    }
}

#[target(teams, distribute, parallel_for)]
fn operator(a: &mut [Metres]) {
    for i in 0..a.len() {
        a[i] = a[i] + a[i];
    }
}

#[target(teams, distribute, parallel_for)]
fn method_of_std(a: &mut [f32]) {
    for i in 0..a.len() {
        let _kind = a[i].classify();
    }
}

#[derive(Clone, Copy)]
struct Plain(f32);

#[target(teams, distribute, parallel_for)]
fn no_derive(points: &[Plain], a: &mut [f32]) {
    for i in 0..a.len() {
        a[i] = points[i].0;
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, DeviceCopy)]
struct Corner(i32, i32);

impl Corner {
    fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.min(other.1))
    }
}

#[target(teams, distribute, parallel_for)]
fn named_as_in_std(corners: &mut [Corner], limit: Corner) {
    for i in 0..corners.len() {
        corners[i] = corners[i].min(limit);
    }
}

#[declare_target]
fn operator_in_long_body(x: f32, length: Metres) -> Metres {
    let y = [x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x];
    let z = [y, y, y, y, y, y, y, y, y, y, y, y, y, y, y, y, y, y, y, y, y, y, y, y];
    let w = [z, z, z, z, z, z, z, z, z, z, z, z, z, z, z, z, z, z, z, z, z, z, z, z];
    let first = Metres(length.0 + w[0][0][0]);
    first + length
}

#[target(teams, distribute, parallel_for)]
fn method_through_a_reference(lengths: &[Metres], a: &mut [Metres]) {
    for (length, doubled) in lengths.iter().zip(a.iter_mut()) {
        *doubled = length.doubled();
    }
}

fn main() {}
