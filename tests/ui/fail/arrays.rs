use nalgebra::DVector;
use ndarray::ArrayD;
use omp_offload::prelude::*;

#[offload]
fn any_number_of_axes(a: &ArrayD<f32>, out: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..out.len() {
        out[i] = a[[i, 0]];
    }
}

#[offload]
fn allocating(a: &DVector<f32>, out: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..out.len() {
        out[i] = (a * 2.0)[i];
    }
}

fn main() {}
