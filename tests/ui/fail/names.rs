use std::ops::{Deref, DerefMut, Index, IndexMut};

use omp_offload::prelude::*;

/// It has a ghost cell at each end.
struct Field(Vec<i32>);

impl Deref for Field {
    type Target = [i32];

    fn deref(&self) -> &[i32] {
        &self.0
    }
}

impl DerefMut for Field {
    fn deref_mut(&mut self) -> &mut [i32] {
        &mut self.0
    }
}

impl Index<usize> for Field {
    type Output = i32;

    fn index(&self, cell: usize) -> &i32 {
        &self.0[cell + 1]
    }
}

impl IndexMut<usize> for Field {
    fn index_mut(&mut self, cell: usize) -> &mut i32 {
        &mut self.0[cell + 1]
    }
}

impl Field {
    fn len(&self) -> usize {
        self.0.len() - 2
    }
}

#[target(teams, distribute, parallel_for)]
fn method_of_a_wrapper(field: &Field, a: &mut [usize]) {
    for i in 0..a.len() {
        a[i] = field.len();
    }
}

#[target(teams, distribute, parallel_for)]
fn index_of_a_wrapper(field: &mut Field) {
    for i in 0..4 {
        field[i] = 1;
    }
}

trait Galois {
    fn mul(self, other: Self) -> Self;
}

impl Galois for u8 {
    fn mul(self, other: u8) -> u8 {
        self ^ other
    }
}

#[target(teams, distribute, parallel_for)]
fn trait_on_a_number(a: &mut [u8]) {
    for i in 0..a.len() {
        a[i] = a[i].mul(3);
    }
}

trait Taps {
    fn first(&self) -> Option<&i32>;
}

impl Taps for [i32; 3] {
    fn first(&self) -> Option<&i32> {
        Some(&self[1])
    }
}

#[target(teams, distribute, parallel_for)]
fn trait_on_an_array(taps: &[[i32; 3]], a: &mut [i32]) {
    for i in 0..a.len() {
        a[i] = *taps[i].first().unwrap();
    }
}

#[target(teams, distribute, parallel_for)]
fn own_primitive(a: &mut [f64]) {
    #[allow(non_camel_case_types)]
    type f32 = f64;
    for i in 0..a.len() {
        a[i] = i as f32;
    }
}

macro_rules! assert_eq {
    ($left:expr, $right:expr) => {
        assert!(($left - $right).abs() < 1e-3)
    };
}

#[target(teams, distribute, parallel_for)]
fn own_macro(a: &[f32]) {
    for i in 0..a.len() {
        assert_eq!(a[i], 1.0);
    }
}

fn main() {}
