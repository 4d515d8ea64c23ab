//! Loops whose dependences the analysis can't decide, and some that it only just can.

use std::fmt::Debug;
use std::hint::black_box;

use omp_offload::prelude::*;

use crate::data_support::{assert_refused, by_speed, is_checked, panic_of};
use crate::process::{assert_contains, printed_by};

const N: usize = 1024;

/// Compares the device with the host, where one thread runs a loop as short as these.
#[track_caller]
fn assert_serial<T: Clone + PartialEq + Debug>(start: Vec<T>, run: impl Fn(&mut [T], bool)) {
    let (mut serial, mut shared) = (start.clone(), start);
    run(&mut serial, false);
    run(&mut shared, true);
    assert_eq!(shared, serial);
}

fn keys(bins: usize) -> Vec<usize> {
    (0..N).map(|i| ((i * 2_654_435_761) >> 7) % bins).collect()
}

fn permutation() -> Vec<usize> {
    (0..N).map(|i| (i * 389 + 17) % N).collect()
}

fn has_threads() -> bool {
    omp_get_num_devices() > 0 && !is_checked()
}

fn checks_overflow() -> bool {
    panic_of(|| _ = black_box(black_box(u8::MAX) + 1)).is_some()
}

/// A device's threads find the race. The host and `CHECK` give the serial result.
#[track_caller]
fn assert_races<T: PartialEq + Debug>(parts: &[&str], serial: T, run: impl FnOnce() -> T) {
    match has_threads() {
        true => assert_refused(parts, || drop(run())),
        false => assert_eq!(run(), serial),
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceCopy)]
struct Cell {
    count: u32,
    most: u32,
    weight: f32,
}

#[test]
#[offload]
fn updates_at_unknown_indices_lose_nothing() {
    let keys = keys(5);
    assert_serial(vec![0; 5], |bins, offloads| {
        #[target(teams, distribute, parallel_for, if(offloads))]
        for i in 0..N {
            bins[keys[i]] += 1;
        }
    });
    assert_serial(vec![1_u16; 6], |bins, offloads| {
        #[target(teams, distribute, parallel_for, if(offloads))]
        for i in 0..N {
            bins[keys[i]] = 2 + bins[keys[i]] + (i % 3) as u16;
            bins[keys[i] + 1] += 1;
        }
    });
    assert_serial(vec![1_u32; 5], |products, offloads| {
        #[target(teams, distribute, parallel_for, if(offloads))]
        for i in 0..N {
            let product = &mut products[keys[i]];
            *product = product.wrapping_mul(2 * i as u32 + 1);
        }
    });
    assert_serial(vec![9e9_f32; 5], |least, offloads| {
        #[target(teams, distribute, parallel_for, if(offloads))]
        for i in 0..N {
            let value = (i * 37 % 101 + keys[i]) as f32;
            if value < least[keys[i]] {
                least[keys[i]] = value;
            }
        }
    });
    assert_serial(vec![0.0_f64; 10], |both, offloads| {
        let (sums, most) = both.split_at_mut(5);
        #[target(teams, distribute, parallel_for, if(offloads))]
        for (i, &key) in keys.iter().enumerate() {
            let mut sum = sums[key];
            sum += 1.0;
            sums[key] = (i as f64).mul_add(0.5, sum);
            let (old, new) = (most[key], (i * 37 % 101 + key) as f64);
            most[key] = if new > old { new } else { old };
        }
    });
    assert_serial(vec![false; 6], |seen, offloads| {
        #[target(teams, distribute, parallel_for, if(offloads))]
        for i in 0..N {
            seen[keys[i]] |= i == 700;
        }
    });
    assert_serial(vec![Cell::default(); 5], |cells, offloads| {
        #[target(teams, distribute, parallel_for, if(offloads))]
        for (i, &key) in keys.iter().enumerate() {
            cells[key].count += 1;
            cells[key].most = cells[key].most.max(i as u32);
            cells[key].weight -= 0.5;
        }
    });
}

#[test]
#[offload]
fn updates_that_saturate_lose_nothing() {
    let keys = keys(5);
    assert_serial(vec![0_u8, 40, 80, 200, 255], |bins, offloads| {
        #[target(teams, distribute, parallel_for, if(offloads))]
        for i in 0..N {
            bins[keys[i]] = bins[keys[i]].saturating_add((i % 3) as u8);
        }
    });
    assert_serial(vec![0_u32, 100, 300, 900, 9000], |stock, offloads| {
        #[target(teams, distribute, parallel_for, if(offloads))]
        for i in 0..N {
            stock[keys[i]] = stock[keys[i]].saturating_sub(i as u32 % 3);
        }
    });
    assert_serial(vec![i32::MAX - 300; 12], |both, offloads| {
        let (counts, capped) = both.split_at_mut(6);
        capped.fill(0);
        #[target(teams, distribute, parallel_for, if(offloads))]
        for &key in &keys {
            counts[key] = counts[key].saturating_add(1);
            counts[key + 1] = counts[key + 1].saturating_add(1);
            capped[key] = (capped[key] + 2).min(409);
        }
    });
}

/// The levels of a search from node 0, where node `u` leads to three others.
#[offload]
fn search(level: &mut [i32], edges: &[usize], offloads: bool) {
    for depth in 0.. {
        let mut has_grown = false;
        #[target(teams, distribute, parallel_for, reduction(||: has_grown), if(offloads))]
        for u in 0..level.len() {
            if level[u] == depth {
                for &v in &edges[3 * u..3 * u + 3] {
                    if level[v] < 0 {
                        level[v] = depth + 1;
                        has_grown = true;
                    }
                }
            }
        }
        if !has_grown {
            break;
        }
    }
}

#[test]
#[offload]
fn any_order_marks_the_same_elements() {
    let printed = printed_by(&[], || {
        let (edges, keys) = (keys(N / 3), keys(50));
        let start = Vec::from_iter((0..N / 3).map(|u| -i32::from(u > 0)));
        assert_serial(start, |level, offloads| search(level, &edges, offloads));
        let start = Vec::from_iter((0..120).map(|at| at % 7 == 0));
        assert_serial(start, |both, offloads| {
            let (seen, is_new) = both.split_at_mut(60);
            #[target(teams, distribute, parallel_for, if(offloads))]
            for i in 0..N {
                if i % 5 > 0 && !seen[keys[i]] {
                    seen[keys[i]] = true;
                    is_new[keys[i]] = true;
                }
            }
        });
        assert_serial(Vec::from_iter(0..50), |owners, offloads| {
            #[target(teams, distribute, parallel_for, if(offloads))]
            for &key in &keys {
                if owners[key] > 20 {
                    continue;
                }
                owners[key] = 99;
            }
        });
    });
    assert!(!printed.stderr.contains("warning"), "{}", printed.stderr);
}

#[test]
#[offload]
fn marks_whose_order_shows_are_a_race() {
    printed_by(&[], || {
        let keys = keys(50);
        // The first to mark an element leaves its number.
        assert_races(&["data race"], 0, || {
            let (mut seen, mut first) = (vec![false; 50], vec![0; 50]);
            #[target(teams, distribute, parallel_for)]
            for i in 0..N {
                if !seen[keys[i]] {
                    seen[keys[i]] = true;
                    first[keys[i]] = i;
                }
            }
            first[keys[0]]
        });
        // A mark makes a later iteration mark.
        let next = Vec::from_iter((1..=N).map(|u| u % N));
        assert_races(&["data race", "`level`"], 1, || {
            let mut level = Vec::from_iter((0..N).map(|u| -i32::from(u > 0)));
            #[target(teams, distribute, parallel_for)]
            for u in 0..N {
                if level[u] >= 0 && level[next[u]] < 0 {
                    level[next[u]] = 1;
                }
            }
            level[N - 1]
        });
    });
}

#[test]
#[offload]
fn an_update_overflows_just_where_the_serial_one_does() {
    let keys = keys(2);
    let message = panic_of(|| {
        let mut bins = vec![0_u8; 2];
        #[target(teams, distribute, parallel_for)]
        for i in 0..N {
            bins[keys[i]] += 1;
        }
    });
    let overflows = message.is_some_and(|text| text.contains("attempt to add with overflow"));
    assert_eq!(overflows, checks_overflow());
    // No team's copy of a histogram overflows here, but their total may.
    let n = by_speed(1 << 18, N);
    let keys = Vec::from_iter((0..n).map(|i| i % 2));
    for room in [n / 2, n / 2 - 1] {
        let mut bins = vec![i32::MAX - room as i32; 2];
        let message = panic_of(|| {
            #[target(teams, distribute, parallel_for)]
            for &key in &keys {
                bins[key] += 1;
            }
        });
        assert_eq!(message.is_some(), room < n / 2 && checks_overflow());
        assert!(room < n / 2 || bins == [i32::MAX; 2]);
    }
    // Any other order would go below zero.
    let chain = Vec::from_iter(0..=N);
    assert_serial(
        Vec::from_iter((0..=N).map(|at| u32::from(at == 0))),
        |tokens, offloads| {
            #[target(teams, distribute, parallel_for, if(offloads))]
            for i in 0..N {
                tokens[chain[i]] -= 1;
                tokens[chain[i + 1]] += 1;
            }
        },
    );
}

#[test]
#[offload]
fn loops_with_no_race_raise_no_alarm() {
    let (order, keys) = (permutation(), keys(8));
    assert_serial(vec![0; N], |out, offloads| {
        #[target(teams, distribute, parallel_for, if(offloads))]
        for i in 0..N {
            out[order[i]] = 7;
            out[order[i]] = out[order[i]] * 3 + i;
        }
    });
    let rows = Vec::from_iter((0..=40).map(|row| row * row / 2));
    assert_serial(vec![1; 800], |entries, offloads| {
        #[target(teams, distribute, parallel_for, if(offloads))]
        for row in 0..40 {
            for k in rows[row]..rows[row + 1] {
                entries[k] = entries[k] * 2 + row;
            }
        }
    });
    assert_serial(Vec::from_iter(0..N + 8), |read_by_many, offloads| {
        #[target(teams, distribute, parallel_for, if(offloads))]
        for i in 0..N {
            read_by_many[order[i] + 8] = read_by_many[keys[i]] + 1;
        }
    });
    assert_serial(vec![0; 8], |doubles, offloads| {
        #[target(teams, distribute, parallel_for, if(offloads))]
        for i in 0..N {
            doubles[keys[i]] = 2 * keys[i];
        }
    });
    let start = |count| Cell {
        count,
        ..Cell::default()
    };
    assert_serial(
        Vec::from_iter((0..N as u32).map(start)),
        |cells, offloads| {
            #[target(teams, distribute, parallel_for, if(offloads))]
            for i in 0..N {
                let (mut own, other) = (cells[i], cells[keys[i]]);
                own.most = own.count + other.count;
                cells[i] = own;
            }
        },
    );
}

#[test]
#[offload]
fn a_race_names_its_variable_and_two_iterations() {
    // CHECK's own warnings have their own tests.
    printed_by(&[], || {
        let mut order = permutation();
        order[900] = order[5];
        let parts = ["`out`", "iterations 5 and 900", "`independent(out)`"];
        assert_races(&parts, 900, || {
            let mut out = vec![0; N];
            #[target(teams, distribute, parallel_for)]
            for i in 0..N {
                out[order[i]] = i;
            }
            out[order[5]]
        });
        let mut from = Vec::from_iter(0..N);
        from[32 * 7 + 3] = 32 * 2 + 1;
        assert_races(&["`a`", "iterations (-3, 1) and (2, 3)"], 2, || {
            let mut a = vec![0; N];
            #[target(teams, distribute, parallel_for, collapse(2))]
            for i in -5..27_i32 {
                for j in 0..32 {
                    let own = (i + 5) as usize * 32 + j;
                    a[own] = a[from[own]] + 1;
                }
            }
            a[32 * 7 + 3]
        });
        let mut out = vec![0; N];
        #[target(teams, distribute, parallel_for, independent(out))]
        for i in 0..N {
            out[order[i]] = i;
        }
        assert!([5, 900].contains(&out[order[5]]));
    });
}

#[offload]
fn reverse_bits(input: &[usize], out: &mut [usize], shift: u32) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..input.len() {
        out[((i as u32).reverse_bits() >> shift) as usize] = input[i];
    }
}

#[offload]
fn order_pairs(a: &mut [usize], mask: usize) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..a.len() {
        let j = i ^ mask;
        if j > i && a[i] > a[j] {
            (a[i], a[j]) = (a[j], a[i]);
        }
    }
}

#[test]
fn indices_that_only_integers_decide_are_checked_once() {
    let printed = printed_by(&[("LIBOMPTARGET_INFO", "16")], || {
        let (input, mut out) = (permutation(), vec![0; N]);
        for _ in 0..3 {
            reverse_bits(&input, &mut out, 22);
            assert_eq!(out[1], input[N / 2]);
            order_pairs(&mut out, 5);
            assert!((0..N).all(|i| i ^ 5 < i || out[i] <= out[i ^ 5]));
        }
        if has_threads() {
            assert_refused(&["independent"], || reverse_bits(&input, &mut out, 23));
            assert_refused(&["independent"], || reverse_bits(&input, &mut out, 23));
        }
    });
    let checks = |name| {
        let part = format!("`{name}` is checked for races");
        printed.stderr.matches(&part).count()
    };
    let expected = if has_threads() { [3, 1] } else { [0, 0] };
    assert_eq!(["out", "a"].map(checks), expected, "{}", printed.stderr);
}

#[offload]
fn scatter_in_teams(places: &[usize], out: &mut [usize]) {
    #[target(teams)]
    {
        let n = places.len();
        #[omp(distribute, parallel_for)]
        for i in 0..n {
            out[places[i]] = i;
        }
    }
}

#[offload]
fn scatter_twice_in_teams(places: &[usize], out: &mut [usize]) {
    #[target(teams)]
    for round in 0..2 {
        #[omp(distribute, parallel_for)]
        for i in 0..places.len() {
            out[places[i]] = out[places[i]] % 7 * 3 + i + round;
        }
    }
}

#[test]
fn a_teams_block_hides_no_race() {
    let n = 5000;
    for (step, length) in [(7, n), (3, 10)] {
        let places = Vec::from_iter((0..n).map(|i| i * step % length));
        let (mut out, mut serial) = (vec![0; n], vec![0; n]);
        for round in 0..2 {
            (0..n).for_each(|i| serial[places[i]] = serial[places[i]] % 7 * 3 + i + round);
        }
        scatter_twice_in_teams(&places, &mut out);
        assert_eq!(out, serial);

        // `CHECK` gives a team real threads too, and only warns of their race.
        if length < n && is_checked() {
            continue;
        }
        if length < n && has_threads() {
            assert_refused(&["data race on `out`"], || {
                scatter_in_teams(&places, &mut out)
            });
            continue;
        }
        (0..n).for_each(|i| serial[places[i]] = i);
        scatter_in_teams(&places, &mut out);
        assert_eq!(out, serial);
    }
}

#[test]
#[offload]
fn a_refusal_says_how_far_apart_the_iterations_are() {
    let add = |from: usize, to: usize| {
        let mut x = vec![1; 400];
        #[target(teams, distribute, parallel_for)]
        for i in 0..100 {
            x[2 * i + to] = x[2 * i + from] + 1;
        }
    };
    assert_refused(&["what the next reads"], || add(0, 2));
    assert_refused(&["what the previous one reads"], || add(2, 0));
    assert_refused(&["what the one 37 after it reads"], || add(1, 75));
    assert_refused(&["what the one 99 before it reads"], || add(198, 0));
    assert_refused(&["what the one 3 after it writes too"], || {
        let mut x = vec![0; 400];
        #[target(teams, distribute, parallel_for)]
        for i in 0..100 {
            (x[i + 3], x[i]) = (i, 2 * i);
        }
    });
}

#[test]
#[offload]
fn a_while_loop_with_a_counter_is_a_for_loop() {
    let (rows, n) = (black_box(40), black_box(9));
    assert_refused(&["`sums`", "depend on each other"], || {
        let mut sums = vec![0; n];
        #[target(teams, distribute, parallel_for)]
        for i in 0..rows {
            let mut j = 0;
            while j < n {
                sums[j] += i;
                j += 1;
            }
        }
    });
    assert_serial(vec![0_usize; rows * 16], |out, offloads| {
        #[target(teams, distribute, parallel_for, if(offloads))]
        for i in 0..rows {
            let mut j = i % 12;
            while j < n {
                out[i * 16 + j] = j + 1;
                j += 1;
            }
            out[i * 16 + 12] = j;
            while j > i % 7 {
                j -= 1;
                out[i * 16 + j] += 100;
            }
            out[i * 16 + 13] = j;
            while j <= n {
                out[i * 16 + j] *= 3;
                j += 2;
            }
            out[i * 16 + 14] = j;
            let mut k = 11 - i as i8 % 14;
            while k >= 0 {
                if out[i * 16 + k as usize] == 104 {
                    break;
                }
                k -= 3;
            }
            out[i * 16 + 15] = (k + 3) as usize;
        }
    });
}

#[test]
#[offload]
fn only_a_loop_that_one_thread_runs_gets_a_warning() {
    let printed = printed_by(&[("LIBOMPTARGET_INFO", "16")], || {
        for n in [black_box(37), 260] {
            let n = if is_checked() { n.min(40) } else { n };
            assert_serial(vec![0; n * n], |c, offloads| {
                #[target(teams, distribute, parallel_for, if(offloads))]
                for i in 0..n {
                    for j in i..n {
                        c[i * n + j] = i * 1000 + j;
                        c[j * n + i] = i * 1000 + j;
                    }
                }
            });
        }
        let keys = keys(3);
        for _ in 0..2 {
            let mut sums = vec![0.0_f32; 3];
            #[target(teams, distribute, parallel_for, fp_model(precise))]
            for i in 0..N {
                sums[keys[i]] += 1.0 / (i + 1) as f32;
            }
            let terms = (0..N).filter(|i| keys[*i] == 1);
            assert_eq!(sums[1], terms.map(|i| 1.0 / (i + 1) as f32).sum::<f32>());
        }
    });
    let log = printed.stderr;
    assert!(!log.contains("checked for races"), "{log}");
    let warnings = log.matches("omptarget warning").count();
    assert_eq!(warnings, usize::from(has_threads()), "{log}");
    if has_threads() {
        assert_contains(&log, &["on one thread of the device, because", "precise"]);
    }
}
