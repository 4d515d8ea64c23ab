//! Long chains of small `nowait` regions from separate calls.

use omp_offload::prelude::*;
use omp_offload::profile::{self, Activity};

use crate::data_support::{by_memory, by_speed, panic_of};
use crate::process::{assert_contains, printed_by};

#[offload]
fn shift(from: usize, amount: u32, old: &[u32], new: &mut [u32]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in from..new.len() {
        new[i] = old[i - from].wrapping_mul(3).wrapping_add(amount);
    }
}

#[offload]
fn gather(indices: &[usize], old: &[u32], new: &mut [u32]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..indices.len() {
        new[i] = old[indices[i]];
    }
}

fn resident<T: DeviceCopy>(data: Vec<T>) -> Mapped<T> {
    let data = Mapped::from(data);
    target_enter_data!(map(to = data));
    data
}

/// Each step has other integers than the last.
fn chain(steps: usize) {
    let mut want = [vec![1u32; 700], vec![2; 700]];
    let [mut a, mut b] = want.clone().map(resident);
    for step in 0..steps {
        shift(step, step as u32, &a, &mut b);
        std::mem::swap(&mut a, &mut b);
        for i in step..700 {
            want[1][i] = want[0][i - step].wrapping_mul(3).wrapping_add(step as u32);
        }
        want.swap(0, 1);
    }
    assert_eq!([a.into_vec(), b.into_vec()], want);
}

/// A dump follows each launch, so no regions are batched while it is on.
const LOG_OF_BATCHES: [(&str, &str); 3] = [
    ("LIBOMPTARGET_INFO", "16"),
    ("LIBOMPTARGET_DEBUG", "1"),
    ("OMPX_DUMP_DIR", ""),
];

#[test]
fn a_counter_is_planned_for_once_and_a_chain_is_replayed() {
    let log = printed_by(&LOG_OF_BATCHES, || chain(by_speed(650, 150))).stderr;
    let plans = log.matches("analyse").count();
    assert!(by_memory((1..30).contains(&plans), true), "{plans} plans");
    let has_graphs = omp_offload::devices()
        .iter()
        .any(|own| own.plugin == "CUDA");
    assert_eq!(log.contains("launches are replayed as one"), has_graphs);
}

#[test]
fn a_chain_that_repeats_exactly_is_replayed_through_level_zero_too() {
    let program = || {
        let [mut a, mut b] = [vec![1u32; 70], vec![2; 70]].map(resident);
        for _ in 0..100 {
            shift(0, 1, &a, &mut b);
            shift(0, 2, &b, &mut a);
        }
        let step = |x: u32, _| x.wrapping_mul(9).wrapping_add(5);
        assert_eq!(a.into_vec(), [(0..100).fold(1, step); 70]);
    };
    let log = printed_by(&LOG_OF_BATCHES, program).stderr;
    let replays = |own: &omp_offload::DeviceInfo| matches!(own.plugin, "CUDA" | "LEVEL0");
    let is_expected = omp_offload::devices().iter().next().is_some_and(replays);
    assert_eq!(log.contains("launches are replayed as one"), is_expected);
}

#[test]
fn the_host_too_plans_once_for_a_counter() {
    #[offload]
    fn sweeps() {
        let (n, mut u) = (5, [1u32; 25]);
        let mut want = u;
        for sweep in 0..300 {
            #[target(teams, distribute, parallel_for, if(false))]
            for i in 1..n - 1 {
                for j in 0..n {
                    if (i + j) % 2 == sweep % 2 {
                        u[i * n + j] = u[(i - 1) * n + j] ^ u[(i + 1) * n + j] ^ sweep as u32;
                    }
                }
            }
            for at in (n..n * (n - 1)).filter(|at| at % 2 == sweep % 2) {
                want[at] = want[at - n] ^ want[at + n] ^ sweep as u32;
            }
        }
        assert_eq!(u, want);
    }
    let log = printed_by(&[("LIBOMPTARGET_DEBUG", "1")], sweeps).stderr;
    assert!((1..16).contains(&log.matches("analyse").count()), "{log}");
}

#[test]
fn the_first_fault_of_a_chain_is_raised_once() {
    let (good, bad) = (resident(vec![1, 0, 2]), resident(vec![1, 77, 88]));
    let worse = resident(vec![99, 0, 0]);
    let [mut a, mut b] = [vec![1, 2, 3], vec![0; 3]].map(resident);
    let message = panic_of(|| {
        for step in 0..40 {
            let indices = [&bad, &worse]
                .get((step as usize).wrapping_sub(21))
                .copied();
            gather(indices.unwrap_or(&good), &a, &mut b);
            std::mem::swap(&mut a, &mut b);
        }
        taskwait!();
    });
    let message = message.unwrap();
    assert_contains(&message, &["the len is 3 but the index is 77"]);
    assert!(!message.contains("99"), "{message}");
    taskwait!();
}

#[test]
fn a_warm_chain_allocates_nothing() {
    printed_by(&[], || {
        let indices = resident(vec![1, 0, 2]);
        let [mut a, mut b] = [vec![1, 2, 3], vec![0; 3]].map(resident);
        let mut run = |steps| {
            for _ in 0..steps {
                gather(&indices, &a, &mut b);
                gather(&indices, &b, &mut a);
            }
            taskwait!();
        };
        run(8);
        profile::enable();
        run(2);
        let is_allocation = |row: &profile::Row| row.activity == Activity::DataAlloc;
        assert!(!profile::rows().iter().any(is_allocation));
        assert_eq!(a.into_vec(), [1, 2, 3]);
    });
}

/// A region that comes again on the same data is started from memory, unless anything has touched that.
#[test]
fn a_repeated_region_sees_whatever_came_between() {
    const LENGTH: usize = 40;
    let mut want = [vec![1u32; LENGTH], vec![2; LENGTH]];
    let [mut a, mut b] = want.clone().map(resident);
    let mut seed = 1u32;
    for step in 0..by_speed(1500, 200) {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let (at, value) = ((seed >> 8) as usize % LENGTH, seed >> 16);
        match seed >> 27 {
            0 => (a[at], want[0][at]) = (value, value),
            1 => (b[at], want[1][at]) = (value, value),
            2 => assert_eq!(a[at], want[0][at], "at step {step}"),
            3 => assert_eq!(b[..], want[1], "at step {step}"),
            4 => target_update!(from = a),
            5 => {
                target_exit_data!(map(from = b));
                (b[at], want[1][at]) = (value, value);
                target_enter_data!(map(to = b));
            }
            _ => {}
        }
        let (from, amount) = (step / 90 % 3, u32::from(value % 7 == 0));
        shift(from, amount, &a, &mut b);
        shift(from, amount, &b, &mut a);
        for to in [1, 0] {
            for i in from..LENGTH {
                want[to][i] = want[1 - to][i - from].wrapping_mul(3).wrapping_add(amount);
            }
        }
    }
    assert_eq!([a.into_vec(), b.into_vec()], want);
}
