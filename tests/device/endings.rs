//! Programs that must end: a fault has endless iterations behind it.

use omp_offload::prelude::*;

use crate::data_support::panic_of;
use crate::process::assert_contains;

/// Enough for the host to use its threads.
const N: usize = 100_000;
const FIRST: usize = 45_005;

/// Each node's parent is the root, up to one that is its own. All later ones are its children.
fn parents() -> Vec<usize> {
    Vec::from_iter((0..N).map(|i| if i < FIRST { 0 } else { FIRST }))
}

#[track_caller]
fn stops(run: impl FnOnce()) {
    let message = panic_of(run).expect("it panics");
    assert_contains(&message, &[&format!("node {FIRST} is in a cycle")]);
}

#[declare_target]
fn check(parent: &[usize], i: usize) {
    assert!(i == 0 || parent[i] < i, "node {i} is in a cycle");
}

#[declare_target]
fn depth(parent: &[usize], mut at: usize) -> u64 {
    let mut steps = 0_u64;
    while at != 0 {
        (at, steps) = (parent[at], steps.wrapping_add(1));
    }
    steps
}

#[test]
#[offload]
fn a_fault_stops_loops_with_no_count() {
    let (parent, mut out) = (parents(), vec![0; N]);
    stops(|| {
        #[target(teams, distribute, parallel_for)]
        for i in 0..N {
            check(&parent, i);
            let mut at = i;
            loop {
                at = parent[at];
                if at == 0 {
                    break;
                }
            }
            out[i] = (0_usize..).find(|k| parent[i] & (k | 1) == 0).unwrap_or(0);
        }
    });
    let mut total = 0;
    stops(|| {
        #[target(teams, distribute, parallel_for, reduction(+: total))]
        for i in 0..N {
            check(&parent, i);
            total += depth(&parent, i);
        }
    });
    stops(|| {
        #[target(teams, distribute, parallel_for, collapse(2))]
        for row in 0..N / 1000 {
            for column in 0..1000 {
                let i = row * 1000 + column;
                check(&parent, i);
                out[i] = depth(&parent, i) as usize;
            }
        }
    });
}

#[test]
#[offload]
fn a_fault_stops_counted_loops_that_are_all_but_endless() {
    let (parent, mut out) = (parents(), vec![0; N]);
    stops(|| {
        #[target(teams, distribute, parallel_for)]
        for i in 0..N {
            check(&parent, i);
            let mut noise = i as u64;
            for k in 0..(parent[i] as u64) << 40 {
                noise = noise.wrapping_mul(noise) ^ k;
            }
            out[i] = noise;
        }
    });
    // A CPU that passes for a GPU still runs its threads one after another.
    let is_disguised = std::env::var("OMPX_TEST_TARGET").is_ok_and(|target| target.contains("gpu"))
        || std::env::var_os("ZE_ENABLE_ALT_DRIVERS").is_some();
    let end = if is_disguised { N } else { usize::MAX };
    stops(|| {
        #[target(teams, distribute, parallel_for)]
        for i in 0..end {
            assert!(i.wrapping_mul(i) != FIRST * FIRST, "node {i} is in a cycle");
        }
    });
}

#[test]
#[offload]
fn a_fault_stops_other_teams_at_their_barriers() {
    let (parent, mut out) = (parents(), vec![0; N]);
    stops(|| {
        #[target(teams, distribute, num_teams(4), thread_limit(4))]
        for i in FIRST - 1..FIRST + 3 {
            check(&parent, i);
            let mut at = i;
            while at != 0 {
                #[omp(parallel)]
                {
                    if omp_get_thread_num() == 0 {
                        out[i] = at;
                    }
                    barrier!();
                }
                at = parent[at];
            }
        }
    });
}

#[test]
#[offload]
fn a_panic_stops_the_threads_of_a_parallel_block() {
    let parent = parents();
    stops(|| {
        #[omp(parallel, num_threads(4))]
        {
            #[omp(for, schedule(static, 7))]
            for i in 0..N {
                check(&parent, i);
                let mut at = i;
                while at != 0 {
                    at = parent[at];
                }
            }
        }
    });
}
