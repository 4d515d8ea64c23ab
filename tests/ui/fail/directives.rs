use omp_offload::prelude::*;

#[offload]
fn clauses(n: usize, a: &mut [f32]) {
    #[target(teams, distribute, paralel_for)]
    for i in 0..n {
        a[i] = 0.0;
    }
    #[target(teams distribute)]
    for i in 0..n {
        a[i] = 0.0;
    }
    #[target(teams, distribute, collapse(2))]
    for i in 0..n {
        a[i] = 0.0;
    }
    #[target(teams, distribute, map(to = a[0:n]))]
    for i in 0..n {
        a[i] = 0.0;
    }
    #[target(teams, distribute, map(to = a), map(alloc = a))]
    for i in 0..n {
        a[i] = 0.0;
    }
    #[target(teams, distribute, fp_model(strict))]
    for i in 0..n {
        a[i] = 0.0;
    }
    #[target(teams, distribute, parallel_for)]
    while a[0] < 1.0 {
        a[0] += 0.1;
    }
    #[target(teams, distribute)]
    for i in 0..n {
        #[target(parallel_for)]
        for _ in 0..n {
            a[i] = 0.0;
        }
    }
}

#[target(teams, distribute, parallel_for)]
fn two_loops(a: &mut [f32]) {
    for i in 0..2 {
        a[i] = 0.0;
    }
    for i in 2..4 {
        a[i] = 1.0;
    }
}

#[offload]
fn jumps(n: usize, a: &mut [u32]) -> Option<()> {
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        a[i] = a[i].checked_add(1)?;
    }
    #[target]
    {
        if n == 0 {
            return None;
        }
    }
    Some(())
}

fn main() {}
