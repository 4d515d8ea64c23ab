//! What the threads of a team share, and the constructs that keep them in step.

use omp_offload::prelude::*;

use super::granted;
use crate::data_support::by_memory;
use crate::process::printed_by;

/// Reverses `tile` into `out`, which needs every thread's part of it.
#[declare_target]
fn reverse_together(tile: &mut [i32; 64], input: &[i32], out: &mut [i32]) {
    #[omp(for)]
    for i in 0..64 {
        tile[i] += input[i];
    }
    #[omp(for, nowait)]
    for i in 0..64 {
        out[i] = tile[63 - i];
    }
}

#[test]
#[offload]
fn threads_share_the_teams_variables() {
    let input = Vec::from_iter(0..5 * 64);
    let (mut out, mut sums) = (vec![0; 5 * 64], [[0; 3]; 5]);
    #[target(teams, distribute, num_teams(2), thread_limit(16))]
    for block in 0..5 {
        let mut tile = [1000; 64];
        #[omp(allocate(omp_large_cap_mem_alloc))]
        let mut tree = [0; 16];
        let mut too_big = [1; 100_000];
        let (mut seed, mut sum) = (0, 0);
        #[omp(parallel)]
        {
            let (thread, threads) = (omp_get_thread_num(), omp_get_num_threads());
            reverse_together(&mut tile, &input[block * 64..], &mut out[block * 64..]);
            #[omp(single)]
            seed = block + 1;
            let mut own = 0;
            #[omp(for, nowait)]
            for i in 0..64 {
                own += seed;
                too_big[i * 1000] += seed;
            }
            tree[thread] = own;
            let mut half = threads / 2;
            while half > 0 {
                barrier!();
                if thread < half {
                    tree[thread] += tree[thread + half];
                }
                half /= 2;
            }
            barrier!();
            #[omp(for, reduction(+: sum))]
            for value in too_big.iter() {
                sum += *value;
            }
            #[omp(master)]
            sum += 1;
        }
        sums[block] = [seed, tree[0], sum];
    }
    assert_eq!(out, Vec::from_iter((0..5 * 64).map(|i| 1000 + (i ^ 63))));
    assert_eq!(
        sums,
        [1, 2, 3, 4, 5].map(|seed| [seed, 64 * seed, 100_001 + 64 * seed])
    );
}

#[test]
#[offload]
fn sections_and_single_run_once() {
    let (mut ran, mut owners, mut total) = ([0; 4], [9; 3], 0);
    let (mut sum, mut last) = (10, 0);
    #[target(parallel, num_threads(2), reduction(+: total))]
    {
        #[omp(sections)]
        {
            (ran[0], owners[0]) = (ran[0] + 1, omp_get_thread_num());
            #[omp(section)]
            {
                ran[1] += 1;
                owners[1] = omp_get_thread_num();
            }
            #[omp(section)]
            {
                ran[2] += 1;
                owners[2] = omp_get_thread_num();
            }
        }
        total += ran[0] + ran[1] + ran[2];
        #[omp(sections, reduction(+: sum), lastprivate(last))]
        {
            #[omp(section)]
            (sum, last) = (sum + 1, 1);
            #[omp(section)]
            (sum, last) = (sum + 2, 2 + omp_get_thread_num());
        }
        #[omp(single, nowait)]
        ran[3] += 1;
    }
    assert_eq!(
        (ran, owners, total),
        ([1; 4], [0, by_memory(1, 0), 0], 3 * granted(2))
    );
    assert_eq!((sum, last), (13, 1 + granted(2)));
}

#[test]
#[offload]
fn each_thread_may_sum_into_an_element_of_its_own() {
    let (mut sums, mut counts) = ([0; 4], [0; 4]);
    #[target(thread_limit(4))]
    {
        let mut own = [0; 4];
        #[omp(parallel)]
        {
            let thread = omp_get_thread_num();
            #[omp(for, schedule(static))]
            for i in 0..8 {
                sums[thread] += i;
                own[thread] += 1;
            }
        }
        counts = own;
    }
    assert_eq!(
        (sums, counts),
        by_memory(([1, 5, 9, 13], [2; 4]), ([28, 0, 0, 0], [8, 0, 0, 0]))
    );
}

#[test]
#[offload]
fn a_construct_may_be_all_that_is_in_another() {
    let (mut visits, mut sum) = ([0; 8], 0);
    #[target(parallel, num_threads(4))]
    {
        #[omp(single)]
        {
            for visit in &mut visits {
                *visit += 1;
            }
        }
    }
    #[target(parallel, sections, num_threads(4), if(parallel: sum == 0), reduction(+: sum))]
    {
        sum += 1;
        #[omp(section)]
        sum += 10 * omp_get_num_threads();
    }
    assert_eq!((visits, sum), ([1; 8], 1 + 10 * granted(4)));
}

#[test]
#[offload]
fn allocate_and_unroll_reach_the_kernel() {
    let dump = tempfile::tempdir().unwrap();
    let environment = [
        ("LIBOMPTARGET_INFO", "16"),
        ("OMPX_DUMP_DIR", dump.path().to_str().unwrap()),
    ];
    let printed = printed_by(&environment, || {
        let mut out = [0; 2];
        #[target(teams, distribute, thread_limit(4))]
        for team in 0..2 {
            #[omp(allocate(far), allocator(omp_large_cap_mem_alloc))]
            let (mut near, mut far) = ([1; 20], [2; 20]);
            #[omp(loop, if(team == 1))]
            for j in 0..20 {
                (near[j], far[j]) = (near[j] + team, far[j] + omp_get_num_threads());
            }
            #[omp(unroll)]
            for j in 0..3 {
                out[team] += near[j] * far[j];
            }
        }
        assert_eq!(out, [9, 6 * (2 + granted(4))]);
    });
    let files = std::fs::read_dir(&dump)
        .unwrap()
        .map(|file| file.unwrap().path());
    let mut kernels = files.filter(|path| path.to_string_lossy().ends_with("scheduled.ir"));
    let found = [
        printed.stderr.contains("in local memory and 1 in global"),
        kernels.any(|path| std::fs::read_to_string(path).unwrap().contains(" unroll {")),
    ];
    assert_eq!(found, [by_memory(true, false); 2], "{}", printed.stderr);
}

#[test]
#[offload]
fn team_level_code_steers_the_threads() {
    let (mut values, mut rounds) = (Vec::from_iter(0..2 * 40), [0; 2]);
    #[target(teams, distribute, thread_limit(8))]
    for team in 0..2 {
        loop {
            let mut changed = false;
            #[omp(parallel_for)]
            for i in 0..40 {
                if values[team * 40 + i] > 0 && omp_get_num_threads() > 0 {
                    values[team * 40 + i] /= 2;
                    changed = true;
                }
            }
            if !changed {
                break;
            }
            rounds[team] += 1;
        }
    }
    assert_eq!((values, rounds), (vec![0; 80], [6, 7]));
}

#[test]
#[offload]
fn critical_and_atomic_lose_no_update() {
    let (mut order, mut next, mut best) = (vec![0; 3000], 0, (0, 0));
    #[target(teams, distribute, parallel_for)]
    for i in 0..3000 {
        #[omp(critical(queue))]
        {
            order[next] = i;
            next += 1;
            #[omp(critical)]
            if i * 7 % 3000 > best.0 {
                best = (i * 7 % 3000, i);
            }
        }
        // The other order of nesting must not deadlock.
        #[omp(critical)]
        #[omp(critical(queue))]
        assert!(next > 0);
    }
    order.sort_unstable();
    assert_eq!((order, best), (Vec::from_iter(0..3000), (2999, 857)));

    let mut results = [(0, 0, 0.0, [0; 20]); 3];
    #[target(teams, distribute, thread_limit(64))]
    for team in 0..3 {
        let (mut locked, mut counted, mut weight, mut bins) = (0, 0, 0.0f32, [0u32; 20]);
        let mut other = 0;
        #[omp(parallel_for)]
        for i in 0..400 {
            #[omp(critical)]
            locked += i;
            #[omp(critical(other))]
            other += 1;
            #[omp(atomic)]
            counted += 2;
            #[omp(atomic)]
            weight += 0.5;
            #[omp(atomic)]
            bins[i % 20] += 1;
        }
        results[team] = (locked + other, counted, weight, bins);
    }
    assert_eq!(results, [(80_200, 800, 200.0, [20; 20]); 3]);
}
