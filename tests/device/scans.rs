//! Loops that use their running values run in parallel, and give what the serial loops do.

#![allow(clippy::needless_range_loop)] // These are the loops as people write them.

use std::ops::{Add, Mul};

use omp_offload::prelude::*;

use crate::data_support::{assert_refused_on_device, by_speed, panic_of};
use crate::process::printed_by;

/// From 0 to 100.
fn numbers(length: usize) -> Vec<u32> {
    Vec::from_iter((0..length as u64).map(|i| (i * i % 7919 * 31 % 101) as u32))
}

fn lengths() -> [usize; 4] {
    [0, 5, 1000, by_speed(1_200_007, 300)]
}

/// A device must have no loop that it runs in order.
#[track_caller]
fn assert_parallel(body: impl FnOnce()) {
    let stderr = printed_by(&[], body).stderr;
    assert!(
        omp_get_num_devices() == 0 || !stderr.contains("warning"),
        "{stderr}"
    );
}

#[test]
#[offload]
fn running_totals() {
    assert_parallel(|| {
        for x in lengths().map(numbers) {
            let (mut before, mut through) = (vec![0; x.len()], vec![0; x.len()]);
            let (mut total, mut mixed) = (3u64, 5u32);
            #[target(teams, distribute, parallel_for, reduction(inscan, +: total))]
            for i in 0..x.len() {
                before[i] = total;
                #[omp(scan, exclusive(total))]
                total += u64::from(x[i]);
            }
            #[target(teams, distribute, parallel_for, reduction(inscan, ^: mixed))]
            for (x, through) in x.iter().zip(&mut through) {
                mixed ^= x;
                #[omp(scan, inclusive(mixed))]
                {
                    *through = mixed;
                }
            }
            let mut serial = (3, 5);
            for i in 0..x.len() {
                assert_eq!((before[i], through[i]), (serial.0, serial.1 ^ x[i]));
                serial = (serial.0 + u64::from(x[i]), through[i]);
            }
            assert_eq!((total, mixed), serial);
        }
    });
}

#[test]
#[offload]
fn compaction_and_a_search() {
    assert_parallel(|| {
        for x in lengths().map(numbers) {
            let (mut kept, mut count) = (vec![(0, 0); x.len()], 0);
            let (mut least, mut place) = (u32::MAX, None);
            #[target(teams, distribute, parallel_for)]
            for i in 0..x.len() {
                if x[i] > 60 {
                    kept[count] = (i, x[i]);
                    count += 1;
                }
            }
            #[target(teams, distribute, parallel_for)]
            for i in 0..x.len() {
                if x[i] <= least {
                    (least, place) = (x[i], Some(i));
                }
            }
            let all = x.iter().copied().enumerate();
            assert!(
                all.clone()
                    .filter(|own| own.1 > 60)
                    .eq(kept[..count].iter().copied())
            );
            assert_eq!(
                place.map(|at| (at, least)),
                all.rev().min_by_key(|own| own.1)
            );
        }
    });
}

#[test]
#[offload]
fn the_first_fault_is_the_serial_one() {
    let x = numbers(by_speed(300_000, 300));
    let (mut out, mut count) = (vec![0; x.len() / 5], 0);
    let message = panic_of(|| {
        #[target(teams, distribute, parallel_for)]
        for i in 0..x.len() {
            if x[i] > 50 {
                out[count] = x[i];
                count += 1;
            }
        }
    });
    let wanted = format!("the len is {0} but the index is {0}", x.len() / 5);
    assert!(message.is_some_and(|own| own.contains(&wanted)));

    // The total comes back into range, but the serial loop has overflowed by then.
    let step = |i: usize| {
        [i32::MAX, 1, -5]
            .get(i.wrapping_sub(200))
            .copied()
            .unwrap_or(0)
    };
    let (steps, mut sums, mut sum) = (
        Vec::from_iter((0..x.len()).map(step)),
        vec![0; x.len()],
        0i32,
    );
    let message = panic_of(|| {
        #[target(teams, distribute, parallel_for)]
        for i in 0..steps.len() {
            sum += steps[i];
            sums[i] = sum;
        }
    });
    let serial = panic_of(|| _ = steps.iter().sum::<i32>());
    assert_eq!(message.is_some(), serial.is_some());
}

#[offload]
fn keep_by_chunks(x: &[u32], starts: &[usize], out: &mut [u32]) {
    #[target(teams, distribute, parallel_for)]
    for chunk in 0..starts.len() {
        let mut at = starts[chunk];
        for i in chunk * 600..x.len().min((chunk + 1) * 600) {
            if x[i] > 50 {
                out[at] = x[i];
                at += 1;
            }
        }
    }
}

#[test]
fn chunks_fill_ranges_of_their_own() {
    let x = numbers(by_speed(50_001, 2001));
    let kept = Vec::from_iter(x.iter().copied().filter(|own| *own > 50));
    let before = |end: usize| x[..end].iter().filter(|own| **own > 50).count();
    let (mut starts, mut out) = (
        Vec::from_iter((0..x.len()).step_by(600).map(before)),
        vec![0; kept.len()],
    );
    keep_by_chunks(&x, &starts, &mut out);
    assert!(out == kept);
    if !crate::data_support::is_checked() {
        starts[2] -= 1;
        assert_refused_on_device(&["data race on `out`", "iterations 1 and 2"], || {
            keep_by_chunks(&x, &starts, &mut out)
        });
    }
}

/// Two poles and a zero.
#[offload]
fn filter([b1, b2]: [f32; 2], x: &[f32]) -> Vec<f32> {
    let (mut out, mut x1, mut y1, mut y2) = (vec![0.0; x.len()], 0.0, 0.0, 0.0);
    #[target(teams, distribute, parallel_for)]
    for i in 0..x.len() {
        let y = x[i] + 0.5 * x1 + b1 * y1 + b2 * y2;
        out[i] = y;
        (x1, y2, y1) = (x[i], y1, y);
    }
    out
}

fn serial_filter<T>([b1, b2]: [f32; 2], x: &[f32]) -> Vec<T>
where
    T: Copy + From<f32> + Add<Output = T> + Mul<Output = T>,
{
    let [half, b1, b2, mut x1, mut y1, mut y2] = [0.5, b1, b2, 0.0, 0.0, 0.0].map(T::from);
    Vec::from_iter(x.iter().map(|&x| {
        let y = T::from(x) + half * x1 + b1 * y1 + b2 * y2;
        (x1, y2, y1) = (x.into(), y1, y);
        y
    }))
}

#[test]
fn a_filter_errs_about_as_much_as_the_serial_loop() {
    let x = Vec::from_iter(
        numbers(by_speed(200_003, 300))
            .iter()
            .map(|own| *own as f32 / 7.0 - 7.0),
    );
    for (radius, angle) in [(0.8f32, 0.4f32), (0.99, 0.15), (0.97, 0.09), (0.999, 0.01)] {
        let b = [2.0 * radius * angle.cos(), -radius * radius];
        let exact = serial_filter::<f64>(b, &x);
        let [error, serial] = [filter(b, &x), serial_filter(b, &x)].map(|got| {
            let errors = got.into_iter().zip(&exact);
            errors
                .map(|(got, want)| (f64::from(got) - want).abs())
                .fold(0.0, f64::max)
        });
        assert!(
            error <= 8.0 * serial,
            "{error} against {serial} at {radius}"
        );
    }
}

#[test]
#[offload]
fn an_unstable_recurrence_keeps_its_fixed_point() {
    let a = vec![3.0f32; by_speed(100_000, 300)];
    let (mut out, mut y) = (vec![0.0; a.len()], 1.0);
    #[target(teams, distribute, parallel_for)]
    for i in 0..a.len() {
        y = a[i] * y - 2.0;
        out[i] = y;
    }
    assert!(y == 1.0 && out.iter().all(|own| *own == 1.0));
}

#[test]
#[offload]
fn tridiagonal_systems_down_the_columns() {
    let (m, n) = (13, by_speed(700, 20));
    let right = Vec::from_iter(numbers(m * n).into_iter().map(f64::from));
    let [mut p, mut q, mut x] = [(); 3].map(|()| vec![0.0; m * n]);
    #[target(teams, distribute, parallel_for)]
    for i in 0..m {
        for j in 1..n - 1 {
            let pivot = 2.1 - p[i * n + j - 1];
            p[i * n + j] = 1.0 / pivot;
            q[i * n + j] = (right[j * m + i] + q[i * n + j - 1]) / pivot;
        }
        for j in (1..n - 1).rev() {
            x[j * m + i] = p[i * n + j] * x[(j + 1) * m + i] + q[i * n + j];
        }
    }
    for at in m..m * (n - 1) {
        assert!((2.1 * x[at] - x[at - m] - x[at + m] - right[at]).abs() < 1e-10);
    }
}

#[test]
#[offload]
fn a_scatter_into_a_large_buffer() {
    let cells = by_speed(70_001, 101);
    let x = numbers(5 * cells);
    for stride in [1, 7919] {
        let (mut grid, mut serial) = (vec![0.0f32; cells], vec![0.0f32; cells]);
        let places =
            Vec::from_iter((0..x.len()).map(|p| (p / 5 * stride + x[p] as usize % 3) % cells));
        #[target(teams, distribute, parallel_for)]
        for p in 0..x.len() {
            grid[places[p]] += x[p] as f32;
        }
        (0..x.len()).for_each(|p| serial[places[p]] += x[p] as f32);
        assert!(grid == serial);
    }
}

#[test]
#[offload]
fn searches_as_people_spell_them() {
    assert_parallel(|| {
        for x in lengths().map(numbers) {
            let (mut least, mut best, mut odd) = (0, None::<(usize, u32)>, None::<u32>);
            #[target(teams, distribute, parallel_for)]
            for i in 1..x.len() {
                if x[i] <= x[least] {
                    least = i;
                }
            }
            #[target(teams, distribute, parallel_for)]
            for (i, &value) in x.iter().enumerate() {
                match best {
                    Some((_, top)) if top >= value => {}
                    _ => best = Some((i, value)),
                }
            }
            #[target(teams, distribute, parallel_for)]
            for i in 0..x.len() {
                if x[i] % 2 == 1 && odd.is_none_or(|top| x[i] > top) {
                    odd = Some(x[i]);
                }
            }
            let (width, mut top, mut place) = (50, 0, (0, 0));
            #[target(teams, distribute, parallel_for)]
            for i in 0..x.len() / width {
                for j in 0..width {
                    if x[i * width + j] >= top {
                        (top, place) = (x[i * width + j], (i, j));
                    }
                }
            }
            let all = || x.iter().copied().enumerate();
            assert_eq!(
                least,
                all().rev().min_by_key(|own| own.1).map_or(0, |own| own.0)
            );
            assert_eq!(best, all().rev().max_by_key(|own| own.1));
            assert_eq!(odd, x.iter().copied().filter(|own| own % 2 == 1).max());
            let whole = all().take(x.len() / width * width).max_by_key(|own| own.1);
            assert_eq!((place.0 * width + place.1, top), whole.unwrap_or_default());
        }
    });
}

#[test]
#[offload]
fn a_compaction_with_no_branch() {
    assert_parallel(|| {
        for x in lengths().map(numbers) {
            let (mut out, mut kept) = (vec![0; x.len()], 0);
            let mut serial = (out.clone(), 0);
            #[target(teams, distribute, parallel_for)]
            for i in 0..x.len() {
                out[kept] = x[i];
                kept += usize::from(x[i] > 60);
            }
            for &value in &x {
                serial.0[serial.1] = value;
                serial.1 += usize::from(value > 60);
            }
            assert_eq!((out, kept), serial);
        }
    });
}
