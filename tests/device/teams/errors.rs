//! Faults in a team, and bad use of its constructs.

use omp_offload::prelude::*;

use crate::data_support::{assert_refused, assert_refused_on_device, by_memory, panic_of};
use crate::process::printed_by;

#[offload]
fn gather(indices: &[usize], out: &mut [usize]) {
    #[target(teams, distribute, thread_limit(8), num_teams(2))]
    for block in 0..4 {
        let mut tile = [0; 32];
        #[omp(parallel)]
        {
            #[omp(for)]
            for i in 0..32 {
                #[omp(critical)]
                tile[indices[block * 32 + i]] = i;
            }
            #[omp(for)]
            for i in 0..32 {
                out[block * 32 + i] = tile[tile[i]];
            }
        }
    }
}

#[test]
fn a_fault_ends_the_team_and_names_the_first_iteration() {
    let (mut indices, mut out) = (Vec::from_iter((0..128).map(|i| i % 32)), [0; 128]);
    (indices[32 + 21], indices[32 + 25], indices[64]) = (77, 88, 99);
    let parts = [
        "the len is 32 but the index is 77",
        by_memory("iteration (1, 21)", "on the host"),
    ];
    assert_refused(&parts, || gather(&indices, &mut out));
    let indices = Vec::from_iter((0..128).map(|i| i % 32));
    gather(&indices, &mut out);
    assert_eq!(out[..], indices);
}

#[test]
#[offload]
fn teams_print_in_serial_order_up_to_a_panic() {
    let printed = printed_by(&[], || {
        assert_refused(&["row 2 is bad"], || {
            #[target(teams, distribute, num_teams(2), thread_limit(2))]
            for row in 0..4 {
                print!("row {row}:");
                #[omp(parallel)]
                {
                    #[omp(for)]
                    for column in 0..3 {
                        print!(" {column}");
                    }
                    #[omp(single)]
                    if row == 2 {
                        panic!("row {row} is bad");
                    }
                }
                println!();
            }
        });
    });
    assert_eq!(printed.stdout, "row 0: 0 1 2\nrow 1: 0 1 2\nrow 2: 0 1 2");
}

#[test]
#[offload]
fn a_negative_number_of_threads_is_an_error() {
    let (wanted, mut threads) = (-1, 0);
    assert_refused(&["`num_threads` was given a negative number"], || {
        #[target(teams, num_teams(1))]
        {
            #[omp(parallel, num_threads(wanted), reduction(+: threads))]
            {
                threads += 1;
            }
        }
    });
    assert_refused(&["`num_threads` was given a negative number"], || {
        #[omp(parallel, num_threads(wanted))]
        {}
    });
}

#[offload]
fn barrier_below(limit: usize) {
    #[target(parallel, num_threads(4))]
    {
        if omp_get_thread_num() < limit {
            barrier!();
        }
    }
}
const BARRIER_LINE: u32 = line!() - 4;

#[offload]
fn reduce_below(limit: usize) -> usize {
    let mut sum = 0;
    #[target(parallel, num_threads(4))]
    {
        if omp_get_thread_num() < limit {
            #[omp(for, nowait, reduction(+: sum))]
            for i in 0..10 {
                sum += i;
            }
        }
    }
    sum
}

#[declare_target]
fn wait() {
    barrier!();
}

#[test]
#[offload]
fn a_barrier_that_some_threads_miss_is_an_error() {
    barrier_below(4);
    assert_eq!(reduce_below(4), 45);
    assert_refused_on_device(&["only some"], || assert_eq!(reduce_below(3), 45));
    let line = format!("errors.rs:{BARRIER_LINE}:");
    assert_refused_on_device(&["only some", "the same for all", &line], || {
        barrier_below(3)
    });
    assert_refused(&["only some", "move it out"], || {
        #[target(teams, distribute, parallel_for)]
        for _ in 0..8 {
            wait();
        }
    });
}

#[test]
#[offload]
fn a_visible_dependence_runs_in_order_or_is_refused() {
    let mut out = [0; 9];
    #[target(teams, distribute)]
    for team in 0..2 {
        let mut sum = 0;
        #[omp(parallel_for)]
        for i in 0..100 {
            sum += i + omp_get_team_num() / 2;
        }
        let (mut temporary, mut squares) = (0, [0; 100]);
        #[omp(parallel_for)]
        for i in 0..100 {
            temporary = i;
            squares[i] = i * i - temporary * temporary;
        }
        let (mut running, mut pair) = ([0; 100], [0; 2]);
        #[omp(parallel_for)]
        for i in 1..100 {
            running[i] = running[i - 1] + 1;
        }
        #[omp(parallel_for)]
        for i in 0..100 {
            pair[0] = i;
            pair[1] = running[i];
            squares[i] += pair[0] - pair[1];
        }
        out[team] = sum + squares.iter().sum::<usize>() + temporary - 99;
    }
    assert_eq!(out[..2], [4950; 2]);
    assert_refused(&["depend on each other", "`out`"], || {
        #[target(parallel)]
        {
            barrier!();
            #[omp(for)]
            for i in 1..9 {
                out[i] = out[i - 1];
            }
        }
    });
}

#[test]
#[offload]
fn a_driver_that_miscompiles_a_conditional_barrier_gets_no_such_kernel() {
    let environment = [
        ("POCL_WORK_GROUP_METHOD", "loopvec"),
        ("OMP_TARGET_OFFLOAD", "MANDATORY"),
    ];
    let is_pocl = (omp_offload::devices().first())
        .is_some_and(|device| device.driver.contains("Portable Computing Language"));
    let printed = printed_by(&environment[..1 + usize::from(is_pocl)], || {
        println!("{:?}", panic_of(|| barrier_below(4)));
    });
    let is_refused = printed.stdout.contains("set POCL_WORK_GROUP_METHOD=cbs");
    assert_eq!(
        (is_refused, printed.stdout == "None\n"),
        (is_pocl, !is_pocl),
        "{}",
        printed.stdout
    );
}
