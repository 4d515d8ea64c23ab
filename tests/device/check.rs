//! `LIBOMPTARGET_PLUGIN=CHECK` on programs with mistakes, and on right ones that look like them.

use omp_offload::prelude::*;

use crate::data_support::{add, panic_of, seen};
use crate::process::printed_by;

const CHECK: [(&str, &str); 3] = [
    ("LIBOMPTARGET_PLUGIN", "CHECK"),
    ("OMP_TARGET_OFFLOAD", "MANDATORY"),
    ("OMPX_TEST_TARGET", ""),
];

/// Expects one warning for each list of parts, in order. In a part, `@name` stands for the line of
/// this file that ends with `// name`.
#[track_caller]
fn assert_warns(expected: &[&[&str]], program: impl FnOnce()) {
    let stderr = printed_by(&CHECK, program).stderr;
    let warnings = Vec::from_iter(stderr.split("omptarget warning: ").skip(1));
    assert_eq!(warnings.len(), expected.len(), "{stderr}");
    for (warning, parts) in warnings.iter().zip(expected) {
        for part in parts.iter().map(|part| with_line(part)) {
            assert!(warning.contains(&part), "no {part:?} in:\n{warning}");
        }
    }
}

fn with_line(part: &str) -> String {
    let Some((text, name)) = part.split_once('@') else {
        return part.into();
    };
    let mut lines = include_str!("check.rs").lines();
    let line = lines.position(|line| line.ends_with(&format!("// {name}")));
    format!("{text}{}:{}:", file!(), line.unwrap() + 1)
}

#[offload]
fn scatter(index: &[usize], out: &mut [usize]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..index.len() {
        out[index[i]] = i + 1; // scatter
    }
}

#[test]
fn a_race_between_iterations_is_reported_once_with_both() {
    let race = [
        "data race on `out`",
        "_scatter_l",
        "iteration 1 writes it at @scatter",
        "iteration 3 writes it at @scatter",
    ];
    assert_warns(&[&race], || {
        scatter(&[3, 2, 1, 0], &mut [0; 4]);
        scatter(&[0, 2, 1, 2, 2, 0], &mut [0; 4]);
        scatter(&[1, 1], &mut [0; 4]);
    });
}

#[test]
#[offload]
fn reads_atomics_and_collapsed_loops_race_too() {
    let chase = [
        "data race on `a`",
        "iteration (0, 1) reads it at @chase",
        "iteration (1, 2) writes it at @settle",
    ];
    let peek = [
        "data race on `bins`",
        "iteration -2 uses it atomically at @count",
        "iteration -1 reads it at @peek",
    ];
    assert_warns(&[&chase, &peek], || {
        let (mut a, next) = (vec![1; 6], vec![0, 5, 2, 3, 4, 5]);
        #[target(teams, distribute, parallel_for, collapse(2))]
        for i in 0..2 {
            for j in 0..3 {
                let found = a[next[i * 3 + j]]; // chase
                a[i * 3 + j] = found + 1; // settle
            }
        }
        let (mut bins, keys) = (vec![0; 2], vec![1, 1]);
        #[target(teams, distribute, parallel_for)]
        for i in -2..0i32 {
            let key = keys[(i + 2) as usize];
            let is_empty = bins[key] == 0; // peek
            if is_empty {
                #[omp(atomic)]
                bins[key] += 1; // count
            }
        }
    });
}

#[test]
#[offload]
fn threads_race_on_team_memory_and_teams_on_global() {
    let tile = [
        "data race on a variable that is declared outside the parallel code",
        "in thread 3 of team 0, reads it at @mirror",
        "in thread 4 of team 0, writes it at @fill",
    ];
    let counter = [
        "thread 0 of team 0 writes it at @bump",
        "thread 1 of team 0",
    ];
    let teams = [
        "data race on `last`",
        "thread 0 of team 0 writes it at @sign",
        "thread 0 of team 1 writes it at @sign",
    ];
    assert_warns(&[&tile, &counter, &teams], || {
        let mut y = vec![0; 16];
        #[target(teams, distribute, thread_limit(8))]
        for block in 0..2 {
            let mut tile = [0; 8];
            #[omp(parallel)]
            {
                let own = omp_get_thread_num();
                tile[own] = own + 1; // fill
                y[block * 8 + own] = tile[7 - own]; // mirror
            }
        }
        #[target]
        {
            let mut count = 0;
            #[omp(parallel, num_threads(2))]
            {
                count += 1; // bump
            }
            y[0] = count;
        }
        let mut last = vec![9; 1];
        #[target(teams, num_teams(2))]
        {
            last[omp_get_team_num() / 2] = omp_get_team_num(); // sign
        }
    });
}

#[test]
#[offload]
fn a_divergent_barrier_names_its_line_and_two_threads() {
    let divergence = [
        "divergent barrier at @some",
        "thread 2 of team 0 and thread 0 of team 0",
    ];
    assert_warns(&[&divergence], || {
        let message = panic_of(|| {
            #[target(parallel, num_threads(4))]
            {
                if omp_get_thread_num() < 2 {
                    barrier!(); // some
                }
            }
        });
        let message = message.unwrap();
        assert!(message.contains(&with_line("at @some")), "{message}");
    });
}

#[test]
#[offload]
fn ordered_and_harmless_accesses_get_no_warning() {
    assert_warns(&[], || {
        let keys = Vec::from_iter((0..100).map(|i| i * 7 % 5));
        let (mut flags, mut sums, mut bins) = (vec![false; 5], vec![0.0; 5], vec![0; 5]);
        #[target(teams, distribute, parallel_for, reduction(+: bins))]
        for i in 0..100 {
            let mut own = [0; 40];
            own[keys[i]] = 1;
            flags[keys[i]] = true;
            bins[keys[i]] += own[keys[i]];
            #[omp(atomic)]
            sums[keys[i]] += 0.5;
        }
        assert_eq!(
            (flags, sums, bins),
            (vec![true; 5], vec![10.0; 5], vec![20; 5])
        );

        // The last thread through the lock may read what all the others wrote before it.
        let (mut parts, mut arrived, mut total) = (vec![0; 12], 0, 0);
        #[target(teams, parallel, num_teams(3), thread_limit(4))]
        {
            parts[omp_get_team_num() * 4 + omp_get_thread_num()] = 2;
            #[omp(critical)]
            {
                arrived += 1;
                if arrived == 12 {
                    total = parts.iter().sum();
                }
            }
        }
        assert_eq!(total, 24);

        let (mut found, mut last) = ([0; 3], 7);
        #[target(parallel, num_threads(2))]
        {
            #[omp(for, schedule(static, 1), firstprivate(last), lastprivate(last))]
            for i in 0..3 {
                last = i;
                found[i] = last;
            }
        }
        assert_eq!((found, last), ([0, 1, 2], 2));
    });
}

#[test]
#[offload]
fn a_thread_may_wait_for_a_later_one() {
    assert_warns(&[], || {
        let mut turn = 3;
        #[target(parallel, num_threads(4))]
        {
            loop {
                #[omp(atomic, read)]
                let now = turn;
                if now == omp_get_thread_num() as i32 {
                    break;
                }
            }
            #[omp(atomic)]
            turn -= 1;
        }
        assert_eq!(turn, -1);
    });
}

#[test]
#[offload]
fn stale_device_copies_are_reported_where_they_are_read() {
    let element = ["stale device copy of `a`", "iteration 2 reads it at @old"];
    let scalar = ["stale device copy of `factor`, by the region at @scale"];
    let returned = ["stale device copy of `b`, by the copy back at @both"];
    assert_warns(&[&element, &scalar, &returned], || {
        let (mut a, mut b, mut factor) = (vec![1; 4], vec![0; 4], 2);
        #[target_data(map(close, to = a, factor), map(close, tofrom = b))] // both
        {
            a[2] = 5;
            for count in [2, 4] {
                #[target(teams, distribute, parallel_for)]
                for i in 0..count {
                    b[i] = a[i]; // old
                }
            }
            factor = 3;
            #[target(teams, distribute, parallel_for)] // scale
            for x in b.iter_mut() {
                *x *= factor;
            }
            b[0] = 7;
        }
        assert_eq!(b, [2; 4]);
    });
}

#[test]
#[offload]
fn a_region_on_the_host_is_told_of_newer_data_on_the_device() {
    let stale = [
        "stale host copy of `a`: the region at @on the host",
        "iteration 0 writes it at ",
    ];
    assert_warns(&[&stale], || {
        let (mut a, mut sum) = (vec![1; 4], 0);
        #[target_data(map(close, tofrom = a))]
        {
            add(&mut a, 1);
            #[target(teams, distribute, parallel_for, reduction(+: sum), if(false))] // on the host
            for x in a.iter() {
                sum += x;
            }
        }
        assert_eq!(sum, 4);
    });
}

#[test]
#[offload]
fn writes_that_never_come_back_are_reported() {
    let region = [
        "a write to `a` is lost: its mapping at @only to",
        "iteration 1 writes it at @double",
    ];
    let block = ["a write to `b` is lost: its mapping at @block"];
    let taken = ["a write to `c` is lost: its mapping at @enter"];
    assert_warns(&[&region, &block, &taken], || {
        let (mut a, mut b) = (vec![0, 1, 2], vec![1; 3]);
        #[target(teams, distribute, parallel_for, map(to = a))] // only to
        for i in 0..3 {
            a[i] *= 2; // double
        }
        #[target_data(map(close, to = b))] // block
        {
            add(&mut b, 1);
        }
        let mut c = Mapped::from(vec![1; 3]);
        target_enter_data!(map(close, to = c)); // enter
        add(&mut c, 1);
        assert_eq!(c.into_vec(), [1; 3]);
    });
}

#[test]
#[offload]
fn data_that_is_kept_up_to_date_gets_no_warning() {
    assert_warns(&[], || {
        let (mut a, mut staged, mut out) = (vec![1; 4], vec![1; 4], vec![-1; 4]);
        let mut pairs = vec![(true, 1u32); 4];
        #[target_data(map(close, to = a, staged), map(close, from = out), map(close, tofrom = pairs))]
        {
            a[1] = 5;
            pairs[3] = (false, 2);
            target_update!(to = a[1..2], pairs);
            add(&mut staged, 1);
            #[target(teams, distribute, parallel_for)]
            for i in 0..4 {
                out[i] = 0;
                out[i] += a[i] * staged[i];
                pairs[i].1 += 1;
            }
            add(&mut a, 1);
            target_update!(from = a);
            assert_eq!(seen(&a), a);
        }
        assert_eq!((out, pairs[3]), (vec![2, 10, 2, 2], (false, 3)));
    });
}
