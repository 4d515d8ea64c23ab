//! Teams with real threads. A device gives a team the threads that it asks for, and the host one.

mod errors;
mod host;
mod reductions;
mod schedules;
mod sharing;

use omp_offload::prelude::*;

use crate::data_support::by_memory;

/// How many threads a team has when it asks for `wanted`.
fn granted(wanted: usize) -> usize {
    by_memory(wanted, 1)
}

#[declare_target]
fn position() -> [usize; 4] {
    let teams = omp_get_num_teams();
    [
        omp_get_team_num(),
        teams,
        omp_get_thread_num(),
        omp_get_num_threads(),
    ]
}

#[test]
#[offload]
fn blocks_run_once_in_each_team_and_thread() {
    let (mut outer, mut inner) = ([[0; 4]; 3], [[0; 4]; 3 * 8]);
    let (mut visits, mut levels, mut total) = ([0; 3], [[0; 7]; 3], 100);
    #[target(teams, num_teams(3), thread_limit(8), reduction(+: total))]
    {
        let team = omp_get_team_num();
        visits[team] += 1;
        outer[team] = position();
        levels[team][0] = omp_in_parallel() as usize + omp_get_team_size(1);
        levels[team][1] = omp_get_thread_limit();
        levels[team][2] = omp_get_max_threads();
        total += 1000;
        #[omp(parallel, num_threads(5), reduction(+: total))]
        {
            inner[team * 8 + omp_get_thread_num()] = position();
            total += 1;
            #[omp(master)]
            #[omp(parallel)]
            {
                levels[team][3] = omp_in_parallel() as usize;
                levels[team][4] = omp_get_num_threads();
                levels[team][5] = omp_get_team_size(1);
                levels[team][6] = omp_get_team_size(2) * 10 + omp_get_team_size(3);
            }
        }
    }
    let (limit, threads) = (granted(8), granted(5));
    assert_eq!((visits, total), ([1; 3], 3100 + 3 * threads));
    for team in 0..3 {
        assert_eq!(outer[team], [team, 3, 0, 1]);
        assert_eq!(
            levels[team],
            [0, limit, limit, by_memory(1, 0), 1, threads, 10]
        );
        for thread in 0..8 {
            let expected = if thread < threads {
                [team, 3, thread, threads]
            } else {
                [0; 4]
            };
            assert_eq!(inner[team * 8 + thread], expected);
        }
    }
}

#[test]
#[offload]
fn a_thread_limit_is_lowered_to_the_devices() {
    let (mut counted, mut reported) = (0, [0; 3]);
    #[target(teams, parallel, num_teams(2), thread_limit(1 << 30), reduction(+: counted))]
    {
        counted += 1;
        if omp_get_team_num() + omp_get_thread_num() == 0 {
            reported = [
                omp_get_num_threads(),
                omp_get_device_num(),
                omp_get_num_procs(),
            ];
        }
    }
    let [threads, device, processors] = reported;
    assert_eq!((counted, device), (2 * threads, omp_get_default_device()));
    assert!(
        by_memory((64..1 << 20).contains(&threads), threads == 1),
        "{threads}"
    );
    assert!(processors > 0);
}
