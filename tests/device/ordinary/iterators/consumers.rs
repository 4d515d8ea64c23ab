//! Each consumer of `std`'s chains gives what the serial chain gives.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use omp_offload::prelude::*;

use super::numbers;
use crate::data_support::{assert_refused, by_speed};

#[derive(Clone, Copy, Debug, DeviceCopy)]
struct Point {
    x: f32,
    id: u32,
}

fn points(count: usize) -> Vec<Point> {
    let each = numbers(count).into_iter().zip(0..);
    Vec::from_iter(each.map(|(x, id)| Point { x: x as f32, id }))
}

#[declare_target]
fn steps(mut n: u64) -> u32 {
    let mut count = 0;
    while n > 1 {
        n = if n.is_multiple_of(2) {
            n / 2
        } else {
            3 * n + 1
        };
        count += 1;
    }
    count
}

as_written! {
    for $region;

    fn collect_keeps_the_order(seen) {
        for n in [0, 1, 1500] {
            let a = numbers(n);
            seen.add(a.iter().map(#[$region] |x| x * 2).collect::<Vec<_>>());
            seen.add((0..n as u64).map(#[$region] |i| (steps(i), i as u8)).collect::<Vec<_>>());
            seen.add(a.iter().rev().step_by(3).enumerate().map(#[$region] |(i, x)| [i as i32, *x]).collect::<Vec<_>>());
            seen.add(a.windows(3).map(#[$region] |w| w.iter().sum::<i32>()).collect::<Vec<_>>());
            seen.add(a.chunks(7).map(#[$region] |c| c.iter().copied().max()).collect::<Vec<_>>());
            seen.add(numbers(n).into_iter().map(#[$region] |x| x + 1).collect::<Vec<_>>());
            seen.add(a.into_iter().map(#[$region] |x| x > 0).collect::<Vec<_>>());
        }
    }

    fn collect_drops_and_multiplies_items(seen) {
        for n in [0, 1500] {
            let a = numbers(n);
            seen.add(a.iter().copied().filter(#[$region] |x| x % 3 == 0).collect::<Vec<_>>());
            seen.add(a.iter().filter(#[$region] |x| **x > 400).collect::<Vec<_>>());
            seen.add(a.iter().enumerate().filter_map(#[$region] |(i, x)| (*x < 0).then_some(i)).collect::<Vec<_>>());
            seen.add((0..n as u64).filter(#[$region] |&i| steps(i) > 100).map(|i| i * i).collect::<Vec<_>>());
            seen.add((0..n).flat_map(#[$region] |i| (0..3).map(move |j| i * 3 + j)).collect::<Vec<_>>());
            seen.add(a.iter().flat_map(#[$region] |&x| 0..x % 5).collect::<Vec<_>>());
            seen.add(a.iter().flat_map(#[$region] |&x| [x, -x]).collect::<Vec<_>>());
        }
    }

    fn collect_fills_any_container(seen) {
        let a = numbers(700);
        seen.add(a.iter().map(#[$region] |x| x % 7).collect::<BTreeSet<_>>());
        seen.add(a.iter().enumerate().map(#[$region] |(i, x)| (x % 7, i)).collect::<BTreeMap<_, _>>());
        seen.add(a.iter().map(#[$region] |x| x + 1).collect::<VecDeque<_>>());
        seen.add(a.iter().map(#[$region] |x| x + 1).collect::<Box<[_]>>());
        seen.add(a.iter().map(#[$region] |x| (b'a' + x.rem_euclid(26) as u8) as char).collect::<String>());
        let both: (Vec<_>, Vec<_>) = a.iter().map(#[$region] |&x| (x / 2, x as f32)).unzip();
        seen.add(both);
        let halves: (Vec<i32>, Vec<i32>) = a.iter().copied().partition(#[$region] |x| x % 2 == 0);
        seen.add(halves);
    }

    fn only_the_container_may_settle_the_items_type(seen) {
        let a = numbers(700);
        let sums: Vec<i32> = a.chunks(7).map(#[$region] |row| row.iter().sum()).collect();
        seen.add(sums);
    }

    fn a_source_may_own_its_rows(seen) {
        let rows = Vec::from_iter((0..50).map(numbers));
        let words = Vec::from_iter((0..90).map(|i| format!("w{}", i * i)));
        seen.add(rows.iter().map(#[$region] |row| row.iter().sum::<i32>()).collect::<Vec<_>>());
        seen.add(words.iter().max_by_key(#[$region] |word| word.bytes().filter(|b| *b == b'1').count()));
    }

    fn collect_stops_at_the_first_failure(seen) {
        let a = numbers(900);
        for limit in [450, 500] {
            seen.add(a.iter().map(#[$region] |&x| (x < limit).then_some(x)).collect::<Option<Vec<_>>>());
            seen.add(a.iter().enumerate().map(#[$region] |(i, &x)| if x < limit { Ok(x) } else { Err(i) }).collect::<Result<Vec<_>, _>>());
            seen.add(a.iter().map(#[$region] |&x| (x < limit).then_some(x)).collect::<Vec<_>>());
            seen.add(a.iter().try_for_each(#[$region] |&x| if x < limit { Ok(()) } else { Err(x) }));
        }
        // The items after the failure would panic.
        seen.add((0..2000).map(#[$region] |i| (i != 800).then_some(a[i])).collect::<Option<Vec<_>>>());
    }

    fn totals_are_the_serial_ones(seen) {
        for n in [0, 1, 3000] {
            let a = numbers(n);
            seen.add(a.iter().map(#[$region] |&x| i64::from(x * x)).sum::<i64>());
            seen.add(a.iter().map(#[$region] |&x| x as f64 / 4.0).sum::<f64>());
            seen.add(a.iter().filter(#[$region] |x| **x > 0).sum::<i32>());
            seen.add(a.iter().map(#[$region] |&x| if x < 0 { -1 } else { 1 }).product::<i32>());
            seen.add(a.iter().filter(#[$region] |x| **x % 2 != 0).count());
            seen.add(a.iter().fold((0, i32::MIN), #[$region] |(sum, most), &x| (sum + x, most.max(x))));
            seen.add(a.iter().fold(7_u32, #[$region] |hash, &x| hash.wrapping_mul(31).wrapping_add(x as u32)));
            seen.add(a.iter().map(#[$region] |&x| x as u32).fold(7_u32, |hash, x| hash.rotate_left(5) ^ x));
            seen.add(a.iter().map(#[$region] |&x| x + 1).reduce(|left, right| left - right));
            seen.add(a.iter().copied().reduce(#[$region] |left, right| left + right));
            seen.add(a.iter().fold([0_u32; 16], #[$region] |mut bins, x| {
                bins[(x & 15) as usize] += 1;
                bins
            }));
        }
    }

    fn extremes_are_the_same_of_equal_items(seen) {
        for n in [0, 1, 3000] {
            let (a, p) = (numbers(n), points(n));
            seen.add(a.iter().map(#[$region] |x| x.abs()).max());
            seen.add(a.iter().map(#[$region] |x| x * 3).min());
            seen.add(a.iter().enumerate().map(#[$region] |(i, x)| (*x, i)).min());
            seen.add(a.iter().enumerate().max_by_key(#[$region] |(_, x)| **x));
            seen.add(a.iter().copied().enumerate().min_by_key(#[$region] |(_, x)| *x));
            seen.add(a.iter().copied().enumerate().min_by_key(#[$region] |(_, x)| Reverse(*x)));
            seen.add(a.iter().map(#[$region] |x| Reverse(*x)).max());
            seen.add((0..n as u64).max_by_key(#[$region] |&i| steps(i)));
            seen.add(p.iter().min_by(#[$region] |l, r| l.x.total_cmp(&r.x)));
            seen.add(p.iter().copied().max_by(#[$region] |l, r| l.x.partial_cmp(&r.x).unwrap()));
            seen.add(p.iter().copied().max_by(#[$region] |l, r| r.x.partial_cmp(&l.x).unwrap_or(Ordering::Equal)));
            seen.add(p.iter().map(#[$region] |p| p.x * 2.0).max_by(f32::total_cmp));
            seen.add(p.iter().copied().min_by(#[$region] |l, r| l.x.total_cmp(&r.x).then(r.id.cmp(&l.id))));
        }
    }

    fn a_nan_counts_as_it_does_in_order(seen) {
        for at in [0, 700, 1499] {
            let mut p = points(1500);
            p[at].x = f32::NAN;
            seen.add(p.iter().copied().max_by(#[$region] |l, r| l.x.partial_cmp(&r.x).unwrap_or(Ordering::Equal)));
            seen.add(p.iter().copied().max_by(#[$region] |l, r| l.x.total_cmp(&r.x)));
            seen.add(p.iter().map(#[$region] |p| p.x).fold(f32::MIN, f32::max));
        }
    }

    fn searches_find_the_first(seen) {
        let a = numbers(2500);
        for wanted in [a[0], a[1234], 777] {
            seen.add(a.iter().any(#[$region] |&x| x == wanted));
            seen.add(a.iter().all(#[$region] |&x| x != wanted));
            seen.add(a.iter().position(#[$region] |&x| x == wanted));
            seen.add(a.iter().enumerate().find(#[$region] |(_, x)| **x == wanted));
            seen.add((0..a.len()).find(#[$region] |&i| a[i] == wanted));
            seen.add((0..a.len()).rfind(#[$region] |&i| a[i] == wanted));
            seen.add(a.iter().zip(0_u32..).find_map(#[$region] |(&x, i)| (x == wanted).then(|| i * 2)));
            seen.add(a.iter().filter(|x| **x % 2 == 0).position(#[$region] |&x| x == wanted));
        }
        // The items after the find would panic, or never end.
        seen.add((0..usize::MAX).find(#[$region] |&i| a[i] == a[2000]));
        seen.add((1_u64..).find(#[$region] |&i| steps(i) > 120));
    }

    fn other_code_may_take_the_items(seen) {
        let a = numbers(1200);
        let mut all = vec![1];
        all.extend(a.iter().map(#[$region] |x| x * 2));
        seen.add(all);
        seen.add(Vec::from_iter(a.iter().copied().filter(#[$region] |x| *x > 0)));
        seen.add(a.iter().map(#[$region] |x| x + 1).last());
        seen.add((1_u64..).filter(#[$region] |i| i % 1000 == 7).take(5).collect::<Vec<_>>());
        seen.add((0..5000).map(#[$region] |i| a[i]).take_while(|x| *x != a[1100]).count());
        for x in a.iter().map(#[$region] |x| x - 1) {
            seen.add(x.to_string());
        }
    }

    fn a_chain_may_write_its_own_elements(seen) {
        let mut a = numbers(1500);
        seen.add(a.iter_mut().map(#[$region] |x| { *x += 1; *x }).sum::<i32>());
        seen.add(a.chunks_mut(10).map(#[$region] |c| { c[0] = 0; c[1] }).collect::<Vec<_>>());
        a.iter_mut().filter(|x| **x < 0).for_each(#[$region] |x| *x = 0);
        a.iter_mut().map(#[$region] |x| (*x * 2, x)).for_each(|(twice, x)| *x = twice);
        seen.add(a);
    }

    fn many_items_take_many_teams_and_tasks(seen) {
        let (a, limit) = (numbers(by_speed(300_000, 2000)), 499);
        seen.add(a.iter().map(#[$region] |&x| i64::from(x)).sum::<i64>());
        seen.add(a.iter().copied().filter(#[$region] |&x| x >= limit - 5).collect::<Vec<_>>());
        seen.add(a.iter().copied().enumerate().max_by_key(#[$region] |(_, x)| *x));
        seen.add(a.iter().enumerate().position(#[$region] |(i, &x)| i > 200_000 && x > 0));
    }
}

#[test]
#[offload]
fn a_panic_before_the_end_is_the_serial_one() {
    let a = numbers(1000);
    assert_refused(&["the len is 1000 but the index is 1000"], || {
        let _ = (0..5000).find(
            #[target(teams, distribute, parallel_for)]
            |&i| a[i] > 500,
        );
    });
    assert_refused(&["the len is 1000 but the index is 1000"], || {
        let _: Vec<_> = (0..5000)
            .map(
                #[target(teams, distribute, parallel_for)]
                |i| a[i],
            )
            .collect();
    });
    let floats = [1.0, f32::NAN, 2.0];
    assert_refused(&["`None`"], || {
        let _ = floats.iter().copied().max_by(
            #[target(teams, distribute, parallel_for)]
            |l, r| l.partial_cmp(r).unwrap(),
        );
    });
}

#[test]
#[offload]
fn a_sum_overflows_as_the_serial_one_does() {
    let a = vec![u32::MAX / 600; 1000];
    let on_device = std::panic::catch_unwind(|| {
        a.iter()
            .map(
                #[target(teams, distribute, parallel_for)]
                |x| *x,
            )
            .sum::<u32>()
    });
    assert_eq!(
        on_device.ok(),
        std::panic::catch_unwind(|| a.iter().sum::<u32>()).ok()
    );
}

#[test]
#[offload]
fn a_chain_reads_what_a_data_block_has_on_the_device() {
    let mut a = vec![1_u32; 1000];
    let (mut total, mut large) = (0, Vec::new());
    #[target_data(map(tofrom = a))]
    {
        a.iter_mut().enumerate().for_each(
            #[target(teams, distribute, parallel_for)]
            |(i, x)| *x += i as u32,
        );
        total += a
            .iter()
            .map(
                #[target(teams, distribute, parallel_for)]
                |x| *x,
            )
            .sum::<u32>();
        large.extend(
            a.iter()
                .copied()
                .filter(
                    #[target(teams, distribute, parallel_for)]
                    |x| *x > 998,
                )
                .collect::<Vec<_>>(),
        );
    }
    assert_eq!((total, large), (500_500, vec![999, 1000]));
}

#[test]
#[offload]
fn a_fallible_chain_gives_a_result() {
    let a = numbers(100);
    let total = |n| {
        (0..n)
            .map(
                #[target(teams, distribute, parallel_for, fallible)]
                |i| a[i],
            )
            .sum::<i32>()
    };
    assert_eq!(total(100).unwrap(), a.iter().sum::<i32>());
    assert!(
        total(101)
            .unwrap_err()
            .to_string()
            .contains("the index is 100")
    );
}
