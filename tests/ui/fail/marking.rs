use std::collections::HashMap;
use std::ops::Add;

use omp_offload::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
struct Colour(u8);

fn unmarked(x: u8) -> u8 {
    x
}

#[declare_target]
impl Colour {
    fn hex(&self) -> String {
        format!("{:x}", self.0)
    }

    fn digits(&self) -> usize {
        self.hex().len()
    }

    fn darker(self) -> Self {
        Self(unmarked(self.0))
    }

    fn lookup(names: &HashMap<u8, u8>) -> u8 {
        names[&0]
    }
}

#[target(teams, distribute, parallel_for)]
fn through_another_method(colours: &[Colour], out: &mut [usize]) {
    for i in 0..out.len() {
        out[i] = colours[i].digits();
    }
}

#[target(teams, distribute, parallel_for)]
fn by_its_path(colours: &mut [Colour]) {
    for i in 0..colours.len() {
        colours[i] = Colour::darker(colours[i]);
    }
}

#[offload]
mod clock {
    fn now() -> u64 {
        std::time::Instant::now().elapsed().as_secs()
    }

    pub fn stamp(out: &mut [u64]) {
        #[target(teams, distribute, parallel_for)]
        for i in 0..out.len() {
            out[i] = now();
        }
    }
}

#[declare_target]
fn has_a_mistake(x: u8) -> usize {
    x.to_string().len()
}

#[target(teams, distribute, parallel_for)]
fn its_callers_add_no_error(out: &mut [usize]) {
    for i in 0..out.len() {
        out[i] = has_a_mistake(1) + has_a_mistake(2);
    }
}

macro_rules! plain {
    ($x:expr) => {
        $x + 1
    };
}

#[target(teams, distribute, parallel_for)]
fn undeclared_macro(out: &mut [usize]) {
    for i in 0..out.len() {
        out[i] = plain!(i);
    }
}

#[offload]
fn hidden_variable(out: &mut [usize], step: usize) {
    macro_rules! stepped {
        ($x:expr) => {
            $x * step
        };
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..out.len() {
        let step = 2;
        out[i] = stepped!(i) + step;
    }
}

#[offload]
fn closure_that_writes(out: &mut [usize]) {
    let mut calls = 0;
    let mut count = |x: usize| {
        calls += 1;
        x
    };
    #[target(teams, distribute, parallel_for)]
    for i in 0..out.len() {
        out[i] = count(i);
    }
}

#[derive(Clone, Copy, DeviceCopy)]
struct Metres(f32);

impl Add for Metres {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

#[declare_target]
fn twice<T: Add<Output = T> + Copy>(x: T) -> T {
    x + x
}

#[target(teams, distribute, parallel_for)]
fn undeclared_operator_behind_a_bound(lengths: &mut [Metres]) {
    for i in 0..lengths.len() {
        lengths[i] = twice(lengths[i]);
    }
}

#[target(teams, distribute, parallel_for)]
fn the_same_operator_many_times(lengths: &mut [Metres]) {
    for i in 0..lengths.len() {
        lengths[i] = lengths[i] + lengths[i] + lengths[i] + lengths[i];
    }
}

impl Metres {
    fn abs(self) -> Self {
        Self(self.0.abs())
    }

    fn new(length: f32) -> Self {
        Self(length)
    }
}

#[target(teams, distribute, parallel_for)]
fn a_name_that_the_library_has(lengths: &mut [Metres]) {
    for i in 0..lengths.len() {
        lengths[i] = lengths[i].abs().abs();
    }
}

#[target(teams, distribute, parallel_for)]
fn an_associated_function(lengths: &mut [Metres]) {
    for i in 0..lengths.len() {
        lengths[i] = Metres::new(1.0);
    }
}

#[target(teams, distribute, parallel_for)]
fn a_method_of_another_crate(out: &mut [glam::Quat]) {
    for i in 0..out.len() {
        out[i].x = out[i].to_euler(glam::EulerRot::XYZ).0;
    }
}

#[target(teams, distribute, parallel_for)]
fn a_function_of_another_crate(out: &mut [f64]) {
    for i in 0..out.len() {
        out[i] = libm::j0(out[i]);
    }
}

#[target(teams, distribute, parallel_for)]
fn a_method_of_a_host_type(names: &HashMap<usize, u8>, out: &mut [u8]) {
    for i in 0..out.len() {
        out[i] = *names.get(&i).unwrap();
    }
}

#[declare_target]
impl std::hash::Hash for Colour {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u8(self.0);
    }
}

#[target(teams, distribute, parallel_for)]
fn squares<T: num_traits::Float + Send + Sync>(numbers: &mut [T]) {
    for i in 0..numbers.len() {
        numbers[i] = numbers[i] * numbers[i];
    }
}

fn a_generic_caller<T: num_traits::Float + Send + Sync>(numbers: &mut [T]) {
    squares(numbers);
}

#[declare_target(remote = libm::j1)]
fn j1(x: f32) -> f32 {
    x / 2.0
}

#[target(teams, distribute, parallel_for)]
fn a_description_with_another_signature(out: &mut [f64]) {
    for i in 0..out.len() {
        out[i] = libm::j1(out[i]);
    }
}

#[target(teams, distribute, parallel_for)]
fn a_distribution_that_a_device_lacks(out: &mut [u8]) {
    use rand::{RngExt, SeedableRng};
    for i in 0..out.len() {
        let mut generator = rand::rngs::SmallRng::seed_from_u64(i as u64);
        out[i] = generator.sample(rand::distr::Alphanumeric);
    }
}

#[target(teams, distribute, parallel_for)]
fn an_operator_by_its_name(lengths: &mut [Metres], more: Metres) {
    for i in 0..lengths.len() {
        lengths[i] = more.add(lengths[i]);
    }
}

fn main() {}
