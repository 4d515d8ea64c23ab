//! `private`, `firstprivate` and `lastprivate`.

use omp_offload::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Point {
    x: i32,
    y: f32,
}

#[test]
#[offload]
fn private_copies_leave_the_originals_alone() {
    let (scratch, start, row, point) = (-1, 10, [1; 40], Point { x: 3, y: 0.5 });
    let mut out = vec![0; 5000];
    #[target(
        teams,
        distribute,
        parallel_for,
        private(scratch, i),
        firstprivate(start, row, point)
    )]
    for i in 0..out.len() {
        scratch = i as i32 * 2;
        start += scratch;
        row[i % 40] += 4;
        point.x *= 2;
        out[i] = start + row.iter().sum::<i32>() + point.x;
    }
    assert_eq!(out, Vec::from_iter((0..5000).map(|i| 60 + 2 * i)));
    assert_eq!((scratch, start, row, point.x), (-1, 10, [1; 40], 3));

    #[target(firstprivate(start))]
    {
        start += 1;
        out[0] = start;
    }
    assert_eq!((out[0], start), (11, 10));

    let mut steps = 3;
    #[target(firstprivate(steps))]
    {
        steps += 1;
        out[0] = steps;
    }
    assert_eq!((out[0], steps), (4, 4));
}

#[offload]
fn last_of(count: usize) -> (usize, Point, [u16; 30], i32) {
    let (mut last, mut point, mut row, mut both) = (77, Point { x: -1, y: -1.0 }, [9; 30], 100);
    #[target(
        teams,
        distribute,
        parallel_for,
        lastprivate(last, point, row, both),
        firstprivate(both)
    )]
    for i in (0..count).rev().step_by(3) {
        last = i;
        both += i as i32;
        point = Point {
            x: i as i32,
            y: 2.0,
        };
        row = [i as u16; 30];
        if i % 2 == 1 {
            continue;
        }
        point.y = 4.0;
    }
    (last, point, row, both)
}

#[test]
fn lastprivate_has_the_last_iterations_values() {
    assert_eq!(
        last_of(30_000),
        (2, Point { x: 2, y: 4.0 }, [2; 30], 150_005_100)
    );
    assert_eq!(
        last_of(30_002),
        (1, Point { x: 1, y: 2.0 }, [1; 30], 150_025_101)
    );
    assert_eq!(last_of(0), (77, Point { x: -1, y: -1.0 }, [9; 30], 100));
}

#[test]
#[offload]
fn lastprivate_follows_collapsed_and_filtered_loops() {
    let (n, mut square, mut triangle, mut filtered) = (90, (0, 0), (0, 0), 0);
    #[target(teams, distribute, parallel_for, collapse(2), lastprivate(square))]
    for i in 0..n {
        for j in 0..n + 1 {
            square = (i, j);
        }
    }
    #[target(teams, distribute, parallel_for, collapse(2), lastprivate(triangle))]
    for i in 0..n {
        for j in i + 1..n {
            triangle = (i, j);
        }
    }
    #[target(teams, distribute, parallel_for, lastprivate(filtered))]
    for i in (0..n).filter(|i| i % 7 == 0) {
        filtered = i;
    }
    assert_eq!((square, triangle, filtered), ((89, 90), (88, 89), 84));
}

#[test]
#[offload]
fn inner_loops_take_the_clauses() {
    let mut out = vec![(0, 0); 100];
    #[target(teams, distribute)]
    for row in 0..out.len() {
        let (base, mut last) = (row, 0);
        #[omp(parallel_for, firstprivate(base), lastprivate(last))]
        for column in 0..row {
            base += column;
            last = base;
        }
        out[row] = (base, last);
    }
    assert_eq!(
        out,
        Vec::from_iter((0..100usize).map(|row| (row, (2 * row).saturating_sub(1))))
    );
}

#[test]
#[allow(unused_assignments, clippy::needless_range_loop)]
#[offload]
fn a_for_in_a_parallel_block_keeps_serial_values() {
    let n = 100usize;
    let (mut out, mut pre) = (vec![0u64; n], vec![0u64; n]);
    let (mut seed, mut last, mut t) = (1u64, 0usize, 0u64);
    #[target]
    {
        #[omp(parallel)]
        {
            let mut own = 0u64;
            #[omp(for, private(t, own))]
            for i in 0..n {
                own = i as u64;
                t = own * 2;
                pre[i] = t;
            }
            #[omp(for, firstprivate(seed))]
            for i in 0..n {
                seed = seed * 5 % 1009;
                out[i] = seed + pre[n - 1 - i];
            }
            #[omp(for, lastprivate(last), nowait)]
            for i in 0..n {
                if i % 7 == 3 {
                    last = i
                }
            }
        }
    }
    let mut s = 1u64;
    for i in 0..n {
        s = s * 5 % 1009;
        assert_eq!(out[i], s + 2 * (n - 1 - i) as u64);
    }
    assert_eq!((seed, last), (s, 94));
    let mut ends = [0usize; 3];
    #[target(teams, distribute, thread_limit(8))]
    for team in 0..3 {
        let (mut l, mut k) = (0, team);
        #[omp(parallel)]
        {
            #[omp(for, lastprivate(l))]
            for j in 0..50 {
                l = team + j;
            }
            #[omp(for, firstprivate(k), lastprivate(k))]
            for j in 0..5 {
                k = k * 2 + j;
            }
        }
        ends[team] = l + 1000 * k;
    }
    assert_eq!(ends, [26049, 58050, 90051]);
}
