//! Clauses are proved: a true fold stays parallel, and any other loop gives the serial result.

#![allow(clippy::needless_range_loop, clippy::assign_op_pattern)] // Each spelling is a case.

use std::ops::Add;

use omp_offload::prelude::*;

use crate::data_support::{assert_refused, by_memory, by_speed};
use crate::process::printed_by;

fn numbers() -> Vec<u64> {
    Vec::from_iter((0..by_speed(60_000, 300)).map(|i: u64| i * 7919 % 101))
}

/// Runs `body`, which must get one warning with each of `parts`, and no others.
#[track_caller]
fn assert_warns(parts: &[&str], body: impl FnOnce()) {
    let stderr = printed_by(&[], body).stderr;
    let warnings = Vec::from_iter(stderr.lines().filter(|line| line.contains("warning")));
    let is_found = |(line, part): (&&str, &&str)| line.contains(part) && line.contains("folds.rs:");
    assert!(
        warnings.len() == parts.len() && warnings.iter().zip(parts).all(is_found),
        "{stderr}"
    );
}

/// Runs the loop with the clauses and as plain Rust, and compares what they leave.
macro_rules! same {
    (for $i:ident in $x:ident, ($($name:ident = $start:expr),*), [$($clauses:tt)*], $body:block) => {{
        #[offload]
        fn run($x: &[u64], is_serial: bool) -> String {
            $(let mut $name = $start;)*
            if is_serial {
                for $i in 0..$x.len() $body
            } else {
                #[target(teams, distribute, parallel_for, $($clauses)*)]
                for $i in 0..$x.len() $body
            }
            format!("{:?}", ($($name,)*))
        }
        let x = numbers();
        assert!(run(&x, false) == run(&x, true), "{}", stringify!($body));
    }};
}

#[derive(Clone, Copy, Debug, DeviceCopy)]
struct Stats {
    sum: u64,
    least: u64,
}

const EMPTY: Stats = Stats {
    sum: 0,
    least: u64::MAX,
};

#[declare_target]
impl Add for Stats {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            sum: self.sum + other.sum,
            least: self.least.min(other.least),
        }
    }
}

#[declare_target]
fn first_largest(a: (f32, usize), b: (f32, usize)) -> (f32, usize) {
    if b.0 > a.0 || b.0 == a.0 && b.1 < a.1 {
        b
    } else {
        a
    }
}

#[declare_target]
fn any_largest(a: (u64, usize), b: (u64, usize)) -> (u64, usize) {
    if b.0 > a.0 { b } else { a }
}

#[declare_target]
fn larger(a: Option<(u64, usize)>, b: Option<(u64, usize)>) -> Option<(u64, usize)> {
    if b > a { b } else { a }
}

#[declare_target]
fn add_to(total: &mut u64, term: u64) {
    *total += term;
}

#[test]
fn true_folds_stay_parallel() {
    use num_complex::Complex;
    assert_warns(&[], || {
        same!(for i in x, (s = 5i64, t = 1u64, m = -1.0f32, k = 50u64, ok = true, any = false),
            [reduction(+: s, t), reduction(max: m), reduction(min: k), reduction(&&: ok), reduction(||: any)], {
            s = s + x[i] as i64 + 3;
            if x[i] > 9 { s -= 1 } else { s = 2 + s }
            add_to(&mut t, x[i]);
            t = x[i..].iter().take(3).fold(t, |sum, term| sum + term);
            let value = if x[i] == 4 { f32::NAN } else { x[i] as f32 };
            if value > m { m = value }
            k = if k < x[i] + 2 { k } else { x[i] + 2 };
            ok = ok && x[i] < 200;
            if any { continue }
            for j in 0..x[i] {
                if j == 99 { any = true; break }
            }
        });
        same!(for i in x, (peaks = vec![0u64; 7], z = Complex::new(1.0, 2f32), stats = EMPTY),
            [reduction(max: peaks), reduction(*: z), reduction(+, identity = EMPTY: stats)], {
            if x[i] > peaks[i % 7] { peaks[i % 7] = x[i] }
            peaks[3] = peaks[3].max(x[i] + 1);
            if x[i] > 50 { z *= Complex::new(0.0, 1.0) }
            stats = stats + Stats { sum: x[i], least: x[i] + 5 };
            stats.sum += 1;
        });
        same!(for i in x, (best = (-5.0f32, 0usize), each = [None::<(u64, usize)>; 3]),
            [reduction(first_largest, identity = (0.0, 0): best), reduction(larger, identity = None: each)], {
            best = first_largest(best, (-1.0 - x[i] as f32, i));
            each[i % 3] = larger(each[i % 3], Some((x[i], i)));
        });
    });
}

#[test]
fn other_loops_give_the_serial_result() {
    let parts = [
        "change `modular`",
        "change `flipped`",
        "change `clamped`",
        "change `summed`",
        "change `poisoned`",
        "uses the running value of `total`",
        "the running value of `best` decides",
        "uses the running value of `counts`",
        "`reduction` of `unordered` is not proved",
    ];
    // A device scans the rest.
    let on_device = [0, 2, 4, 7, 8].map(|at| parts[at]);
    assert_warns(by_memory(&on_device, &parts), || {
        same!(for i in x, (modular = 3u64), [reduction(+: modular)], { modular = (modular + x[i] * x[i]) % 1009 });
        same!(for i in x, (flipped = 3i64), [reduction(+: flipped)], { flipped = x[i] as i64 - flipped });
        same!(for i in x, (clamped = [3u8; 2]), [reduction(+: clamped)], { clamped[i % 2] = clamped[i % 2].saturating_add(x[i] as u8 / 99) });
        same!(for i in x, (summed = 3u64), [reduction(max: summed)], { add_to(&mut summed, x[i]) });
        same!(for i in x, (poisoned = 0.0f32), [reduction(max: poisoned)], {
            let value = if x[i] == 4 { f32::NAN } else { (x.len() - i) as f32 };
            poisoned = if poisoned > value { poisoned } else { value };
        });
        same!(for i in x, (total = 0u64, out = numbers()), [reduction(+: total)], { out[i] = total; total += x[i] });
        same!(for i in x, (best = 0u64, at = 0usize), [reduction(max: best)], { if x[i] > best { best = x[i]; at = i } });
        same!(for i in x, (counts = [0u64; 4], ranks = numbers()), [reduction(+: counts)], { ranks[i] = counts[i % 4]; counts[i % 4] += 1 });
        same!(for i in x, (unordered = (0u64, 0usize)), [reduction(any_largest, identity = (0, 0): unordered)], { unordered = any_largest(unordered, (x[i], i)) });
    });
}

#[test]
fn a_wrong_identity_is_not_used() {
    let on_host = [
        "`reduction` of `stats` starts",
        "`reduction` of `biased` starts",
    ];
    assert_warns(by_memory(&[], &on_host), || {
        same!(for i in x, (stats = EMPTY), [reduction(+: stats)], { stats = stats + Stats { sum: x[i], least: x[i] + 5 } });
        same!(for i in x, (biased = 0u64), [reduction(+, identity = 1: biased)], { biased += x[i] });
    });
}

#[test]
fn a_panic_that_the_serial_loop_skips_is_skipped() {
    assert_warns(&["decides whether the code"], || {
        same!(for i in x, (ok = true), [reduction(&&: ok)], { ok = ok && i != 2 && 100 / (x[i] + u64::from(i < 2)) < 999 });
    });
}

#[test]
fn a_running_value_needs_no_clause() {
    assert_warns(
        by_memory(&[], &["through `total`", "through `count`", "through `at`"]),
        || {
            same!(for i in x, (total = 0u64, out = numbers()), [], { out[i] = total; total += x[i] });
            same!(for i in x, (count = 0usize, out = numbers()), [], { if x[i] > 50 { out[count] = x[i]; count += 1 } });
            same!(for i in x, (best = 0u64, at = 0usize), [], { if x[i] > best { best = x[i]; at = i } });
        },
    );
}

#[test]
fn the_last_of_several_assignments_wins() {
    assert_warns(
        by_memory(&[], &["several iterations may assign `root`"]),
        || {
            same!(for i in x, (root = 0usize), [], { if i * i % 100 == 1 { root = i } });
        },
    );
}

#[test]
#[offload]
fn a_teams_threads_find_a_float_extreme_by_comparing() {
    let (x, mut best) = (numbers(), 4.0);
    #[target(teams, num_teams(2), thread_limit(8), reduction(max: best))]
    {
        let count = 200;
        #[omp(distribute, parallel_for, reduction(max: best))]
        for i in 0..count {
            if x[i] as f32 > best {
                best = x[i] as f32;
            }
        }
    }
    assert_eq!(best, 100.0);
}

#[test]
#[offload]
fn the_advised_reductions_are_the_cure() {
    let (x, mut least, mut bins) = (numbers(), 50, [0; 2]);
    assert_refused(&["`reduction(min: least)`", "`reduction(+: bins)`"], || {
        #[target(teams, distribute, parallel_for)]
        for i in 0..x.len() {
            if x[i] < least {
                least = x[i];
            }
            bins[1] += x[i];
        }
    });
    same!(for i in x, (least = 50u64, bins = [0u64; 2]), [reduction(min: least), reduction(+: bins)], {
        if x[i] < least { least = x[i] }
        bins[1] += x[i];
    });
    let mut y = x.clone();
    assert_refused(&["Remove the directive"], || {
        #[target(teams, distribute, parallel_for)]
        for i in 2..x.len() {
            y[i] += y[i - 2];
        }
    });
}

#[test]
fn scratch_variables_stay_parallel_and_keep_their_last_value() {
    assert_warns(&[], || {
        same!(for i in x, (t = 1u64, u = 2u64, row = [9u64; 40], pair = (1u64, 2u64), out = numbers()),
            [private(t, row), lastprivate(u), firstprivate(pair)], {
            t = x[i] * 2;
            pair.0 = t + pair.1;
            for k in 0..x.len() % 7 + 2 { row[k] = t + k as u64; u = t }
            for k in 0..x.len() % 7 + 2 { out[i] += row[k] * pair.0 }
            if i % 2 == 1 { continue }
            t += 1;
        });
        unread_scratch();
    });
}

#[offload]
fn unread_scratch() {
    let (mut out, mut half, mut scale) = (numbers(), 0, 2);
    scale += 1;
    #[target(teams, distribute, parallel_for, private(half), firstprivate(scale))]
    for i in 0..out.len() {
        if out[i] > 50 {
            half = out[i] / 2;
            out[i] = half * scale;
        }
    }
    let expected = numbers()
        .into_iter()
        .map(|x| if x > 50 { x / 2 * 3 } else { x });
    assert!(expected.eq(out));
}

#[test]
fn private_state_is_carried() {
    let parts = ["left in `seed`", "last to assign `found`", "left in `seen`"];
    assert_warns(by_memory(&[parts[0], parts[2]], &parts), || {
        same!(for i in x, (seed = 1u64, out = numbers()), [firstprivate(seed)], { seed = seed * 5 % 1009; out[i] = seed + x[i] });
        same!(for i in x, (found = 0usize), [lastprivate(found)], { if x[i] == 7 { found = i } });
        same!(for i in x, (seen = [0u64; 20], out = numbers()), [private(seen)], { seen[i % 20] = x[i]; out[i] = seen[0] });
    });
}

#[test]
#[offload]
fn inner_constructs_are_proved_too() {
    let parts = ["to change `hash`", "left in `seed`", "value of `total`"];
    assert_warns(&parts, || {
        let (x, mut out) = (numbers(), [(0, 0); 3]);
        #[target(teams, distribute, thread_limit(8))]
        for row in 0..3 {
            let (mut hash, mut seed) = (row as u64, 1);
            #[omp(parallel)]
            {
                #[omp(for, reduction(+: hash))]
                for j in 0..100 {
                    hash = (hash * 3 + x[j]) % 1009;
                }
            }
            #[omp(parallel_for, firstprivate(seed))]
            for j in 0..100 {
                seed = (seed * 3 + x[j]) % 1009;
            }
            out[row] = (hash, seed);
        }
        let hash = |start| x[..100].iter().fold(start, |h, x| (h * 3 + x) % 1009);
        assert_eq!(out, [0, 1, 2].map(|row| (hash(row), hash(1))));

        let (mut total, mut before) = (5, vec![0; 100]);
        #[target(teams, num_teams(4), reduction(+: total))]
        {
            let first = 0;
            #[omp(distribute, parallel_for, reduction(+: total))]
            for i in first..100 {
                before[i] = total;
                total += x[i];
            }
        }
        assert_eq!(before[99], 5 + x[..99].iter().sum::<u64>());
        assert_eq!(total, before[99] + x[99]);
    });
}

#[test]
#[offload]
fn distribute_loops_that_depend_on_each_other_get_one_team() {
    let parts = [
        "another `distribute` loop",
        "read outside it",
        "code around it",
    ];
    assert_warns(&parts, || {
        let (n, mut x) = (200, numbers()[..200].to_vec());
        let (mut y, mut want, mut other) = (x.clone(), x.clone(), x.clone());
        for _ in 0..3 {
            (1..n - 1).for_each(|i| other[i] = want[i - 1] + want[i + 1]);
            (1..n - 1).for_each(|i| want[i] = other[i - 1] + other[i + 1]);
        }
        #[target(teams, num_teams(4))]
        for _ in 0..3 {
            #[omp(distribute, parallel_for)]
            for i in 1..n - 1 {
                y[i] = x[i - 1] + x[i + 1];
            }
            #[omp(distribute, parallel_for)]
            for i in 1..n - 1 {
                x[i] = y[i - 1] + y[i + 1];
            }
        }
        assert_eq!(x, want);

        // Each element stays with one team here.
        #[target(teams, num_teams(4))]
        for _ in 0..3 {
            #[omp(distribute, parallel_for)]
            for i in 0..n {
                y[i] = x[i] + 1;
            }
            #[omp(distribute, parallel_for)]
            for i in 0..n {
                x[i] = y[i];
            }
        }
        assert!(x.iter().zip(&want).all(|(x, want)| *x == want + 3));

        #[target(teams, num_teams(4))]
        {
            let mut sum = 0;
            #[omp(distribute, parallel_for, reduction(+: sum))]
            for i in 0..n {
                sum += x[i];
            }
            #[omp(distribute, parallel_for)]
            for i in 0..n {
                y[i] = sum;
            }
        }
        assert_eq!(y, vec![x.iter().sum::<u64>(); n]);

        let mut runs = 0;
        #[target(teams, num_teams(4))]
        {
            runs += 1;
            #[omp(distribute)]
            for i in 0..n {
                y[i] = 0;
            }
        }
        assert_eq!((runs, y), (1, vec![0; n]));
    });
}

#[test]
#[offload]
fn running_totals_of_rows_are_the_serial_ones() {
    for (rows, n) in [(300, 70), (33, 1027), (2, 9000)] {
        let x = Vec::from_iter((0..rows * n).map(|at| (at * at % 23) as u32));
        let run = |offloads: bool| {
            let (mut offsets, mut ends) = (vec![0; x.len()], vec![0; rows]);
            let mut heights = Vec::from_iter(x.iter().map(|own| *own as f32 - 11.0));
            #[target(teams, distribute, parallel_for, if(offloads))]
            for i in 0..rows {
                let (mut count, mut most) = (i as u32, 0_u32);
                for at in i * n..(i + 1) * n {
                    offsets[at] = count ^ most;
                    if x[at] > 9 {
                        count = count.wrapping_add(x[at]);
                    }
                    most = most.max(x[at] ^ at as u32);
                }
                ends[i] = count;
            }
            #[target(teams, distribute, parallel_for, if(offloads))]
            for row in heights.chunks_exact_mut(n) {
                let mut height = 0.5;
                for step in row {
                    height += *step;
                    *step = height;
                }
            }
            (offsets, ends, heights)
        };
        assert!(run(true) == run(false), "{rows} rows of {n}");
    }
}
