//! Teams with real threads. A device gives a team the threads that it asks for, and the host one.

use omp_offload::prelude::*;

use crate::data_support::{assert_refused, assert_refused_on_device, by_memory};
use crate::process::printed_by;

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
    let (mut visits, mut levels, mut total) = ([0; 3], [[0; 6]; 3], 100);
    #[target(teams, num_teams(3), thread_limit(8), reduction(+: total))]
    {
        let team = omp_get_team_num();
        visits[team] += 1;
        outer[team] = position();
        levels[team][0] = omp_in_parallel() as usize;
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
            }
        }
    }
    let (limit, threads) = (granted(8), granted(5));
    assert_eq!((visits, total), ([1; 3], 3100 + 3 * threads));
    for team in 0..3 {
        assert_eq!(outer[team], [team, 3, 0, 1]);
        assert_eq!(levels[team], [0, limit, limit, by_memory(1, 0), 1, threads]);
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

#[offload]
fn row_sums(x: &[f32], rows: usize, cols: usize) -> Vec<f32> {
    let mut sums = vec![-1.0; rows];
    #[target(teams, distribute, map(to = x), map(from = sums))]
    for row in 0..rows {
        let mut sum = 0.0;
        #[omp(parallel_for, reduction(+: sum))]
        for j in 0..cols {
            sum += x[row * cols + j];
        }
        sums[row] = sum;
    }
    sums
}

#[test]
fn row_sums_are_right_and_repeatable() {
    for (rows, cols) in [(37, 1000), (3, 0), (0, 5), (5, 4099)] {
        let whole = Vec::from_iter((0..rows * cols).map(|i| (i % 13) as f32));
        let expected =
            Vec::from_iter((0..rows).map(|row| whole[row * cols..][..cols].iter().sum::<f32>()));
        assert_eq!(row_sums(&whole, rows, cols), expected);
        let inexact = Vec::from_iter(whole.iter().map(|x| x / 7.0));
        assert_eq!(
            row_sums(&inexact, rows, cols),
            row_sums(&inexact, rows, cols)
        );
    }
}

#[test]
#[offload]
fn a_gpu_gives_a_row_a_team_and_still_tiles_a_product() {
    let printed = printed_by(
        &[("LIBOMPTARGET_INFO", "16"), ("OMPX_TEST_TARGET", "gpu")],
        || {
            let (n, a, mut c) = (128, vec![1.0f32; 128 * 128], vec![0.0; 128 * 128]);
            assert_eq!(row_sums(&a, 4, 4096), [4096.0; 4]);
            #[target(teams, distribute)]
            for i in 0..n {
                #[omp(parallel_for)]
                for j in 0..n {
                    let mut sum = 0.0;
                    for k in 0..n {
                        sum += a[i * n + k] * a[k * n + j];
                    }
                    c[i * n + j] = sum;
                }
            }
            assert_eq!(c, [128.0; 128 * 128]);
        },
    );
    for schedule in [
        "team schedule: 4 teams of 256 threads",
        "contraction schedule",
    ] {
        assert_eq!(
            printed.stderr.contains(schedule),
            by_memory(true, false),
            "{}",
            printed.stderr
        );
    }
}

#[test]
#[offload]
fn inner_reductions_take_every_operator() {
    let x = Vec::from_iter((0..4 * 300).map(|i| (i * 37 % 101) - 50));
    let (mut rows, mut total) = ([(0, 0.0, 0, false, 0); 4], 7i64);
    #[target(teams, distribute, thread_limit(37), reduction(+: total))]
    for row in 0..4 {
        let (mut least, mut most, mut bits, mut all, mut last) = (9, -99.0f32, 0u8, true, 0);
        #[omp(parallel_for, reduction(min: least), reduction(max: most, last), reduction(^: bits), reduction(&&: all), reduction(+: total))]
        for j in 0..300 {
            let value: i32 = x[row * 300 + j];
            least = least.min(value);
            most = most.max(value as f32);
            bits ^= value as u8;
            all = all && (row != 2 || j != 123);
            last = last.max(omp_get_thread_num());
            total += value as i64;
        }
        rows[row] = (least, most, bits, all, last);
    }
    let bits = |row: usize| {
        x[row * 300..][..300]
            .iter()
            .fold(0, |bits, x| bits ^ *x as u8)
    };
    assert_eq!(
        rows,
        std::array::from_fn(|row| (-50, 50.0, bits(row), row != 2, granted(37) - 1))
    );
    assert_eq!(total, 7 + i64::from(x.iter().sum::<i32>()));
}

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
        #[omp(single, nowait)]
        ran[3] += 1;
    }
    assert_eq!(
        (ran, owners, total),
        ([1; 4], [0, by_memory(1, 0), 0], 3 * granted(2))
    );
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
    }
    order.sort_unstable();
    assert_eq!((order, best), (Vec::from_iter(0..3000), (2999, 857)));

    let mut results = [(0, 0, 0.0, [0; 20]); 3];
    #[target(teams, distribute, thread_limit(64))]
    for team in 0..3 {
        let (mut locked, mut counted, mut weight, mut bins) = (0, 0, 0.0f32, [0u32; 20]);
        #[omp(parallel_for)]
        for i in 0..400 {
            #[omp(critical)]
            locked += i;
            #[omp(atomic)]
            counted += 2;
            #[omp(atomic)]
            weight += 0.5;
            #[omp(atomic)]
            bins[i % 20] += 1;
        }
        results[team] = (locked, counted, weight, bins);
    }
    assert_eq!(results, [(79_800, 800, 200.0, [20; 20]); 3]);
}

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
    let line = format!("teams.rs:{BARRIER_LINE}:");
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
        out[team] = sum;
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
fn a_parallel_block_outside_a_region_has_host_threads() {
    let identities = std::sync::Mutex::new(std::collections::HashSet::new());
    let (mut owners, mut count, mut sum, mut once) = (vec![9; 10], 0, 5, 0);
    #[omp(parallel, num_threads(3), reduction(+: sum))]
    {
        identities
            .lock()
            .unwrap()
            .insert(std::thread::current().id());
        barrier!();
        assert_eq!(identities.lock().unwrap().len(), 3);
        assert!(omp_in_parallel());
        #[omp(for, schedule(static, 2))]
        for i in 0..10 {
            owners[i] = omp_get_thread_num();
            sum += i;
        }
        #[omp(critical)]
        {
            count += omp_get_num_threads();
        }
        #[omp(single)]
        once += 1;
    }
    assert_eq!(
        (owners, count, sum, once),
        (vec![0, 0, 1, 1, 2, 2, 0, 0, 1, 1], 9, 50, 1)
    );
    assert_eq!((position(), omp_in_parallel()), ([0, 1, 0, 1], false));
    assert_refused(&["only some"], || {
        #[omp(parallel, num_threads(2))]
        {
            if omp_get_thread_num() == 1 {
                barrier!();
            }
        }
    });
    assert_refused(&["thread 2 failed"], || {
        #[omp(parallel, num_threads(3))]
        {
            assert!(omp_get_thread_num() != 2, "thread 2 failed");
            barrier!();
        }
    });
}
