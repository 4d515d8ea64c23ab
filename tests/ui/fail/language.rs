use omp_offload::prelude::*;

macro_rules! twice {
    ($value:expr) => {
        2.0 * $value
    };
}

#[offload]
fn refused(n: usize, a: &mut [f32], shape: &dyn Fn(f32) -> f32) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        let scratch = vec![0.0; n];
        a[i] = scratch[i];
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        let scratch: Vec<f32> = (0..n).map(|k| k as f32).collect();
        a[i] = scratch[i];
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        a[i] = *Box::new(1.0);
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        let double: &dyn Fn(f32) -> f32 = &|x| x * 2.0;
        a[i] = double(a[i]);
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        a[i] = shape(a[i]);
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        a[i] = twice!(a[i]);
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        unsafe { *a.get_unchecked_mut(i) = 0.0 };
    }
}

#[declare_target]
fn factorial(n: u64) -> u64 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

fn main() {}
