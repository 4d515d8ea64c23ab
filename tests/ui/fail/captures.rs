use std::collections::HashMap;

use omp_offload::prelude::*;

struct Table {
    values: Vec<f32>,
}

#[declare_target]
impl Table {
    fn new() -> Self {
        Self { values: vec![1.0] }
    }

    fn at(&self, i: usize) -> f32 {
        self.values[i]
    }
}

#[offload]
fn struct_with_no_attribute(a: &mut [f32]) {
    let table = Table::new();
    #[target(teams, distribute, parallel_for)]
    for i in 0..a.len() {
        a[i] = table.at(i) + table.at(0);
    }
}

#[offload]
impl Table {
    fn mapped(&self) {
        #[target_data(map(to = self))]
        {}
    }
}

#[offload]
fn hash_map(a: &mut [f32]) {
    let masses = HashMap::from([(1, 1.0), (6, 12.0)]);
    #[target(teams, distribute, parallel_for)]
    for i in 0..a.len() {
        a[i] = masses.get(&i).copied().unwrap_or(0.0);
    }
}

struct Model {
    table: Table,
    masses: std::collections::HashMap<usize, f32>,
}

#[offload]
impl Model {
    fn written_field(&mut self) {
        #[target(teams, distribute, parallel_for)]
        for i in 0..4 {
            self.table[i] = 0.0;
        }
    }

    fn hash_map_in_a_field(&self, a: &mut [f32]) {
        #[target(teams, distribute, parallel_for)]
        for i in 0..a.len() {
            a[i] = self.masses[&i] + self.masses.get(&0).unwrap();
        }
    }

    fn mapped_field(&self) {
        #[target_data(map(to = self.table))]
        {}
    }
}

impl std::ops::Index<usize> for Table {
    type Output = f32;

    fn index(&self, i: usize) -> &f32 {
        &self.values[i]
    }
}

impl std::ops::IndexMut<usize> for Table {
    fn index_mut(&mut self, i: usize) -> &mut f32 {
        &mut self.values[i]
    }
}

#[declare_target]
fn other_generator(seed: u64) -> f32 {
    let mut generator = fastrand::Rng::with_seed(seed);
    generator.f32() + generator.f32()
}

/// The source doesn't show this type at the region.
fn tables() -> (Table, Table) {
    (Table::new(), Table::new())
}

#[offload]
fn inferred_type(a: &mut [f32]) {
    let (table, _) = tables();
    #[target(teams, distribute, parallel_for)]
    for i in 0..a.len() {
        a[i] = table.at(i);
    }
}

#[offload]
fn fill<T: Copy + Send + Sync>(a: &mut [T], value: T) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..a.len() {
        a[i] = value;
    }
}

fn generic_caller_with_no_attribute<T: Copy + Send + Sync>(a: &mut [T]) {
    fill(a, a[0]);
}

fn main() {}
