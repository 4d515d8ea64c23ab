use omp_offload::prelude::*;

#[target(teams, distribute, parallel_for)]
fn not_mutable(a: &[f32]) {
    for i in 0..a.len() {
        a[i] = 0.0;
    }
}

#[target(teams, distribute, parallel_for)]
fn two_borrows(a: &mut [f32]) {
    for i in 0..a.len() {
        let mut pair = [a[i]; 2];
        let (first, second) = (&mut pair[0], &mut pair[1]);
        a[i] = *first + *second;
    }
}

fn main() {}
