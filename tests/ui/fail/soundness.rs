use std::cell::Cell;

use omp_offload::prelude::*;

#[offload]
fn two_names_for_one_buffer(a: &mut [u32]) {
    let alias = &a[..];
    #[target]
    {
        a[0] = 1;
        a[1] = alias[0];
    }
}

#[offload]
fn freed_while_mapped(a: Vec<u32>) {
    #[target_data(map(to = a))]
    {
        drop(a);
    }
}

#[offload]
fn copied_back_under_a_reader(mut a: Vec<u32>) -> u32 {
    let first = &a[0];
    target_update!(from = a);
    *first
}

fn read_after_free() -> u32 {
    let shared = omp_target_alloc_shared::<u32>(1, 0).unwrap();
    let first = &shared[0];
    omp_target_free(shared);
    *first
}

#[offload]
fn shared_by_host_threads(count: &Cell<u32>) {
    #[omp(parallel)]
    {
        count.set(1);
    }
}

#[derive(Clone, Copy, DeviceCopy)]
struct Borrows(&'static u32);

fn main() {}
