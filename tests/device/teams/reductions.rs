//! Reductions by the threads of a team, and by teams.

use omp_offload::prelude::*;

use super::granted;
use crate::data_support::by_memory;
use crate::process::printed_by;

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
    for schedule in ["row schedule: 256 threads share", "contraction schedule"] {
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

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Best {
    value: u32,
    at: usize,
    seen: [u16; 2],
}

const NONE: Best = Best {
    value: 0,
    at: usize::MAX,
    seen: [0; 2],
};

#[declare_target]
fn better(a: Best, b: Best) -> Best {
    let seen = [a.seen[0] + b.seen[0], a.seen[1] + b.seen[1]];
    let a_wins = a.value > b.value || a.value == b.value && a.at < b.at;
    Best {
        seen,
        ..if a_wins { a } else { b }
    }
}

#[declare_target]
fn candidate(at: usize) -> Best {
    let seen = [(at % 2) as u16, 1];
    Best {
        value: (at * 37 % 101) as u32,
        at,
        seen,
    }
}

fn best_of(range: std::ops::Range<usize>) -> Best {
    range.map(candidate).fold(NONE, better)
}

#[test]
#[offload]
fn teams_and_their_threads_reduce_arrays_slices_and_structs() {
    let (mut bins, mut most, mut best) = (vec![1.0f32; 100], [-5; 3], NONE);
    let (mut owners, mut on_device) = ([0; 40], false);
    #[target(teams, num_teams(3), thread_limit(37), reduction(+: bins, owners), reduction(max: most), reduction(better, identity = NONE: best))]
    {
        if omp_get_team_num() == 0 {
            on_device = !omp_is_initial_device();
        }
        bins[99] += 1000.0;
        #[omp(distribute, parallel_for, reduction(+: bins), reduction(max: most), reduction(better, identity = NONE: best))]
        for i in 0..2000 {
            bins[i % 100] += 0.5;
            most[i % 2] = most[i % 2].max(-(i as i32));
            best = better(best, candidate(i));
        }
        #[omp(parallel, num_threads(20), reduction(+: owners))]
        {
            owners[omp_get_thread_num()] += 1;
        }
    }
    assert_eq!((&bins[..99], bins[99]), (&[11.0; 99][..], 3011.0));
    assert_eq!((most, best), ([0, -1, -5], best_of(0..2000)));
    assert_eq!(
        owners,
        std::array::from_fn(|thread| if thread < granted(20) { 3 } else { 0 })
    );
    assert_eq!(on_device, by_memory(true, false));
}

/// Only `counts` is reduced, though `others` lies in the same array.
#[declare_target]
fn count_together(counts: &mut [usize], others: &mut [usize]) {
    #[omp(for, reduction(+: counts))]
    for j in 0..others.len() {
        counts[j % 2] += others[j];
        others[j] = 7;
    }
}

#[test]
#[offload]
fn a_teams_own_variables_and_sections_are_reduced_by_its_threads() {
    let (mut out, mut table) = ([(NONE, NONE, [0; 3], 0); 4], vec![1; 4 * 5]);
    #[target(teams, distribute, num_teams(2), thread_limit(24))]
    for row in 0..4 {
        let (mut first, mut pair, mut threads) = (NONE, (NONE, 0), [0; 1]);
        let mut both = [row; 32];
        #[omp(parallel_for, reduction(better, identity = NONE: first), reduction(+: table[row * 5..row * 5 + 3]), reduction(max: threads))]
        for j in 0..300 {
            first = better(first, candidate(row * 300 + j));
            table[row * 5 + j % 3] += row;
            threads[0] = threads[0].max(omp_get_thread_num() + 1);
        }
        #[omp(parallel)]
        {
            #[omp(for, reduction(better, identity = NONE: pair.0))]
            for j in 0..row {
                pair.0 = better(pair.0, candidate(j));
            }
            let (counts, others) = both.split_at_mut(2);
            count_together(counts, others);
        }
        out[row] = (first, pair.0, [both[0], both[1], both[31]], threads[0]);
    }
    for row in 0..4 {
        let (first, counted) = (best_of(row * 300..row * 300 + 300), [16 * row, 16 * row, 7]);
        assert_eq!(out[row], (first, best_of(0..row), counted, granted(24)));
        let sum = 1 + 100 * row;
        assert_eq!(table[row * 5..][..5], [sum, sum, sum, 1, 1]);
    }
}
