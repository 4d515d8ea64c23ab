use omp_offload::prelude::*;

#[offload]
fn races(n: usize, a: &mut [f32]) -> f32 {
    let (mut sum, mut largest) = (0.0, 0.0_f32);
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        sum += a[i];
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        largest = largest.max(a[i]);
    }
    #[target(teams, distribute, parallel_for)]
    for i in 1..n {
        a[i] = a[i - 1] + 1.0;
    }
    sum + largest
}

fn main() {}
