use ndarray::{Array2, Zip};
use omp_offload::prelude::*;
use rayon::prelude::*;

#[offload]
fn an_exit_after_a_write(a: &mut [u32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..a.len() {
        if a[i] == 0 {
            break;
        }
        a[i] += 1;
    }
}

#[offload]
fn an_exit_from_a_sum(a: &[u32]) -> Option<u32> {
    let mut sum = 0;
    #[target(teams, distribute, parallel_for, reduction(+: sum))]
    for x in a {
        sum += x.checked_mul(2)?;
    }
    Some(sum)
}

#[offload]
fn two_directives(a: &[u32]) -> usize {
    a.iter()
        .map(#[target(teams, distribute, parallel_for)] |x| x + 1)
        .filter(#[target(teams, distribute, parallel_for)] |x| *x > 2)
        .count()
}

#[offload]
fn no_chain(a: Option<u32>) -> u32 {
    a.unwrap_or_else(#[target(teams, distribute, parallel_for)] || 1)
}

#[offload]
fn no_loop_construct(a: &[u32]) -> u32 {
    a.iter().map(#[target(teams)] |x| x + 1).sum()
}

#[offload]
fn a_source_with_no_positions(a: &[u32]) -> u32 {
    a.iter().par_bridge().map(#[target(teams, distribute, parallel_for)] |x| x + 1).sum()
}

#[offload]
fn a_call_of_host_code(a: &[u32]) -> Vec<u32> {
    a.par_iter().map(#[target(teams, distribute, parallel_for)] |x| on_host(*x)).collect()
}

fn on_host(x: u32) -> u32 {
    std::process::id() + x
}

#[offload]
fn a_closure_of_the_wrong_type(a: &[u32]) -> usize {
    a.iter().filter(#[target(teams, distribute, parallel_for)] |x| **x + 1).count()
}

#[offload]
fn a_fallible_chain_with_no_end(a: &[u32]) -> Option<u32> {
    a.iter().map(#[target(teams, distribute, parallel_for, fallible)] |x| x + 1).last()
}

#[offload]
fn a_write_that_may_not_be_wanted(a: &mut [u32]) -> Option<u32> {
    a.iter_mut().map(#[target(teams, distribute, parallel_for)] |x| std::mem::take(x)).nth(3)
}

#[offload]
fn a_zip_with_another_end(a: &Array2<u32>, b: &mut Array2<u32>) {
    Zip::from(a).map_assign_into(b, #[target(teams, distribute, parallel_for)] |x| x + 1);
}

fn main() {}
