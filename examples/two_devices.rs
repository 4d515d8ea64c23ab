//! Shares one job among all devices, with a host thread for each. With none, the host does it all.
//!
//! `scripts/with-device both cargo run --example two_devices` gives it two without a GPU.

use std::thread;

use omp_offload::prelude::*;

/// How many steps Collatz's rule takes from `n` to 1.
#[declare_target]
fn steps_from(mut n: u64) -> u32 {
    let mut steps = 0;
    while n > 1 {
        n = if n.is_multiple_of(2) {
            n / 2
        } else {
            3 * n + 1
        };
        steps += 1;
    }
    steps
}

/// Gives the number of the device that did the work.
#[offload]
fn count_steps(device: usize, first: usize, steps: &mut [u32]) -> usize {
    let mut ran_on = usize::MAX;
    #[target(teams, distribute, parallel_for, device(device), reduction(min: ran_on))]
    for (i, steps) in steps.iter_mut().enumerate() {
        *steps = steps_from((first + i) as u64);
        ran_on = ran_on.min(omp_get_device_num());
    }
    ran_on
}

fn main() {
    let mut steps = vec![0; 100_000];
    // The host's number follows the devices', so with no device it is 0.
    let share = steps.len().div_ceil(omp_get_num_devices().max(1));
    thread::scope(|scope| {
        for (device, part) in steps.chunks_mut(share).enumerate() {
            scope.spawn(move || {
                assert_eq!(count_steps(device, device * share, part), device);
                println!("device {device} did {} numbers", part.len());
            });
        }
    });
    assert!(steps.iter().zip(0..).all(|(&got, n)| got == steps_from(n)));
    println!("PASSED");
}
