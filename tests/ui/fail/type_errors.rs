use omp_offload::prelude::*;

#[target(teams, distribute, parallel_for)]
fn mixed_floats(a: &mut [f32], factor: f64) {
    for i in 0..a.len() {
        a[i] = factor * 2.0;
    }
}

#[target(teams, distribute, parallel_for)]
fn wrong_index(n: i32, a: &mut [f32], b: &[f32]) {
    for i in 0..n {
        a[i as usize] = b[i];
    }
}

#[target(teams, distribute, parallel_for)]
fn wrong_output_index(n: i32, a: &mut [f32]) {
    for i in 0..n {
        a[i] = 0.0;
    }
}

#[target(teams, distribute, parallel_for)]
fn integer_for_float(a: &mut [f32]) {
    for i in 0..a.len() {
        let half: f32 = 1;
        a[i] = half;
    }
}

#[target(teams, distribute, parallel_for)]
fn misspelt(a: &mut [f32], scale: f32) {
    for i in 0..a.len() {
        a[i] = scael * scale;
    }
}

#[declare_target]
fn square(x: f32) -> f32 {
    x * x
}

#[target(teams, distribute, parallel_for)]
fn wrong_argument(a: &mut [f32]) {
    for i in 0..a.len() {
        a[i] = square(i);
    }
}

#[declare_target]
fn wrong_result(x: f32) -> f64 {
    x.sqrt()
}

#[declare_target]
fn wrong_field(pair: (f32, f32)) -> f32 {
    pair.2
}

#[derive(Clone, Copy, DeviceCopy)]
struct Point(f32);

#[declare_target]
impl Point {
    fn moved(self, distance: f32) -> Self {
        Self(self.0 + distance)
    }
}

#[target(teams, distribute, parallel_for)]
fn wrong_method_argument(points: &mut [Point]) {
    for i in 0..points.len() {
        points[i] = points[i].moved(i);
    }
}

#[declare_target]
fn wrong_operands(point: Point, factor: f64) -> f32 {
    point.0 * factor
}

#[declare_target]
fn no_operator(points: &[Point]) -> Point {
    points[0] + points[1].moved(1.0)
}

fn main() {}
