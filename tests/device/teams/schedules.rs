//! Which thread runs which iteration.

use omp_offload::prelude::*;

use super::{granted, position};
use crate::data_support::by_memory;
use crate::process::printed_by;

#[test]
#[offload]
fn loops_follow_their_schedules() {
    const N: usize = 50;
    let mut owners = [[0; 4]; N];
    let chunk = std::hint::black_box(12);
    #[target(
        teams,
        distribute,
        parallel_for,
        num_teams(3),
        thread_limit(4),
        dist_schedule(static, chunk),
        schedule(static, 2)
    )]
    for i in 0..N {
        owners[i] = position();
    }
    let threads = granted(4);
    assert_eq!(
        owners,
        std::array::from_fn(|i| [i / 12 % 3, 3, i % 12 / 2 % threads, threads])
    );

    let (mut dealt, mut visits) = ([[0; 3]; N], [[0; 5]; 7]);
    #[target(teams, num_teams(2), thread_limit(4))]
    {
        #[omp(distribute, dist_schedule(static))]
        for i in 0..N {
            dealt[i][0] = omp_get_team_num();
        }
        if omp_get_team_num() == 1 {
            #[omp(parallel)]
            {
                #[omp(for, schedule(static), nowait)]
                for i in 0..N {
                    dealt[i][1] = omp_get_thread_num();
                }
                #[omp(for, simd, simdlen(4), schedule(dynamic, 3), nowait)]
                for i in (0..N).rev() {
                    dealt[i][2] += 1;
                }
                #[omp(for, collapse(2), schedule(static, 1))]
                for i in 0..7 {
                    for j in 0..5 {
                        visits[i][j] += 1 + omp_get_thread_num();
                    }
                }
            }
        }
    }
    assert_eq!(
        dealt,
        std::array::from_fn(|i| [i / 25, i / N.div_ceil(threads), 1])
    );
    assert_eq!(
        visits.as_flattened(),
        Vec::from_iter((0..35).map(|k| 1 + k % threads))
    );
}

/// The lengths of the runs that have one owner.
fn runs(owners: &[usize]) -> Vec<usize> {
    owners.chunk_by(|a, b| a == b).map(<[_]>::len).collect()
}

#[test]
#[offload]
fn dynamic_loops_go_to_whichever_thread_is_free() {
    const N: usize = 1000;
    let printed = printed_by(&[("LIBOMPTARGET_INFO", "16")], || {
        let (mut owners, mut visits, mut sums) = ([[0; N]; 3], [0; N], (0, 0.0));
        #[target(parallel, num_threads(4))]
        {
            for _round in 0..2 {
                #[omp(for, schedule(dynamic, 7), reduction(+: sums.0), nowait)]
                for i in 0..N {
                    owners[0][i] = omp_get_thread_num();
                    sums.0 += i;
                }
            }
            #[omp(for, schedule(nonmonotonic: guided, 5))]
            for i in 0..N {
                owners[1][i] = omp_get_thread_num();
                visits[i] += 1;
            }
            // The bits of this sum would show the order, so it is fixed.
            #[omp(for, schedule(dynamic, 7), reduction(+: sums.1))]
            for i in 0..N {
                owners[2][i] = omp_get_thread_num();
                sums.1 += 0.5;
            }
        }
        assert_eq!((visits, sums), ([1; N], (999_000, 500.0)));
        let dynamic = runs(&owners[0]);
        assert!(dynamic.iter().rev().skip(1).all(|length| length % 7 == 0));
        assert!(runs(&owners[1])[0] >= N / 4);
        assert_eq!(owners[2], std::array::from_fn(|i| i / 7 % granted(4)));
    });
    let said = printed.stderr.contains("whichever thread is free: 2");
    assert_eq!(said, by_memory(true, false), "{}", printed.stderr);
}

#[declare_target]
#[declare_simd(simdlen(128), uniform(scale), notinbranch)]
fn scaled(value: u32, scale: u32) -> u32 {
    value * scale
}

#[test]
#[offload]
fn simd_loops_are_spread_over_lanes() {
    let environment = [("LIBOMPTARGET_INFO", "16"), ("OMPX_TEST_TARGET", "gpu")];
    let printed = printed_by(&environment, || {
        let order = Vec::from_iter((0..240).rev());
        let (mut out, mut sum, mut last) = (vec![0; 240], 0_u32, 0);
        #[target(simd, simdlen(64), reduction(+: sum), lastprivate(last))]
        for i in 0..240 {
            last = order[i] as u32 + 1;
            out[order[i]] = last;
            sum = sum.wrapping_add(last);
        }
        assert_eq!((&out, sum, last), (&Vec::from_iter(1..=240), 28_920, 1));

        let mut rows = [(0, 0); 3];
        #[target(teams, distribute)]
        for row in 0..3 {
            let (mut sum, mut threads, mut before) = (0, 0, 0);
            #[omp(simd, reduction(+: sum), reduction(max: threads))]
            for j in 0..80 {
                sum += scaled(out[row * 80 + j], 2);
                threads = threads.max(omp_get_num_threads() + omp_get_thread_num());
            }
            // A dependence that shows keeps the lanes in order.
            #[omp(simd)]
            for j in 0..80 {
                before = before / 2 + j;
            }
            rows[row] = (sum, threads + before + omp_get_num_teams().min(1));
        }
        assert_eq!(rows, [6480, 19_280, 32_080].map(|sum| (sum, 158)));
    });
    for text in [
        "threads share 1 loop; `simd` has 64 lanes for `simdlen(64)`",
        "`simd` has 256 lanes for `simdlen(128)`",
    ] {
        let said = printed.stderr.contains(text);
        assert_eq!(said, by_memory(true, false), "{}", printed.stderr);
    }
}

#[test]
#[offload]
fn the_log_says_which_loops_are_shared() {
    let environment = [("LIBOMPTARGET_INFO", "16"), ("OMPX_TEST_TARGET", "gpu")];
    let printed = printed_by(&environment, || {
        let (n, mut a, mut b, mut last) = (40, vec![0; 1600], vec![0; 1600], 0);
        #[target(teams, distribute, parallel_for, collapse(2))]
        for i in 0..n {
            for j in 0..=i {
                a[i * n + j] = 1;
            }
        }
        #[target]
        {
            #[omp(parallel_for)]
            for i in 0..n * n {
                a[i] += 1;
            }
            #[omp(parallel_for, if(n > 8))]
            for i in 0..n * n {
                b[i] = a[n * n - 1 - i];
            }
        }
        #[target(teams, distribute, parallel_for, lastprivate(last))]
        for i in (0..n * n).filter(|i| b[*i] == 1) {
            last = i;
        }
        assert_eq!((b.iter().sum::<i32>(), last), (1600 + 820, 1598));
    });
    for text in [
        "plain schedule: threads share 2 loops",
        "team schedule: 1 teams of",
        "the region's loop is its only row",
    ] {
        let said = printed.stderr.contains(text);
        assert_eq!(said, by_memory(true, false), "{}", printed.stderr);
    }
}
