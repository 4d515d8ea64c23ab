//! A closure's effects happen as often as they do in the serial chain.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use omp_offload::prelude::*;
use rayon::prelude::*;

use super::numbers;
use crate::data_support::by_speed;
use crate::process::{assert_contains, printed_by};

#[declare_target]
fn tick<T>(calls: &AtomicU32, value: T) -> T {
    calls.fetch_add(1, Relaxed);
    value
}

as_written! {
    for $region;

    fn atomics_count_each_item_once(seen) {
        let (a, calls) = (numbers(by_speed(7000, 40)), &AtomicU32::new(0));
        let mut add = |value: &dyn std::fmt::Debug| seen.add((calls.swap(0, Relaxed), value));
        add(&a.par_iter().map(#[$region] |&x| tick(calls, x)).collect::<Vec<_>>());
        add(&a.par_iter().map(#[$region] |&x| tick(calls, x)).sum::<i32>());
        add(&a.par_iter().map(#[$region] |&x| tick(calls, x)).max());
        add(&a.iter().map(#[$region] |&x| tick(calls, (x, x))).unzip::<_, _, Vec<_>, Vec<_>>());
        add(&a.par_iter().filter(#[$region] |&&x| tick(calls, x > 5)).count());
        add(&a.par_iter().filter(#[$region] |&&x| tick(calls, x > 5)).collect::<Vec<_>>());
        add(&a.iter().copied().partition::<Vec<_>, _>(#[$region] |&x| tick(calls, x > 5)));
        add(&a.par_iter().max_by_key(#[$region] |&&x| tick(calls, x)));
        add(&a.iter().copied().min_by_key(#[$region] |&x| tick(calls, x)));
        add(&a.iter().copied().skip(1).map(|x| x / 2).step_by(2).min_by_key(#[$region] |&x| tick(calls, x)));
        add(&a.iter().copied().reduce(#[$region] |x, y| tick(calls, x + y)));
        add(&a.iter().copied().max_by(#[$region] |x, y| tick(calls, *x).cmp(&tick(calls, *y))));
        add(&a.iter().map(#[$region] |&x| tick(calls, x as f32 / 0.0 * 0.0)).max_by(|x, y| x.partial_cmp(y).unwrap_or(std::cmp::Ordering::Less)));
        add(&a.iter().flat_map(#[$region] |&x| 0..tick(calls, x % 7)).collect::<Vec<_>>());
        add(&a.iter().map(#[$region] |&x| vec![x; tick(calls, x & 7) as usize]).collect::<Vec<_>>());
        add(&ndarray::Array1::from(a.clone()).mapv(#[$region] |x| tick(calls, x)));
    }

    fn a_search_may_load_an_atomic(seen) {
        let (a, limit) = (numbers(300), AtomicU32::new(450));
        seen.add(a.iter().position(#[$region] |&x| x > limit.load(Relaxed) as i32));
    }

    fn a_breadth_first_search_claims_each_node_once(seen) {
        let edges = Vec::from_iter((0..200).map(|i| Vec::from_iter((0..=i % 6).map(|k| (i * 37 + k * 11 + 1) % 200))));
        let reached = Vec::from_iter((0..200).map(|i| AtomicU32::new(u32::from(i == 0))));
        let mut frontier = vec![0_usize];
        while !frontier.is_empty() {
            frontier = (frontier.par_iter().flat_map_iter(|&v| edges[v].iter().copied()))
                .filter(#[$region] |&w| reached[w].swap(1, Relaxed) == 0)
                .collect();
            frontier.sort_unstable();
            seen.add(&frontier);
        }
        seen.add(reached);
    }

    fn the_data_of_a_lazy_chain_is_made_once(seen) {
        let calls = AtomicU32::new(0);
        let load = || tick(&calls, vec![1_u64, 2]);
        let items = (0..u64::MAX).zip(load().iter()).map(#[$region] |(i, x)| i + x).last();
        let far = load().into_iter().flat_map(#[$region] |x| 0..x).nth(2);
        seen.add((items, far, calls));
    }
}

#[offload]
fn early_endings() {
    let (a, calls) = (Vec::from_iter(0..300_000), &AtomicU32::new(0));
    let taken = || calls.swap(0, Relaxed);
    assert!(a.par_iter().any(
        #[target(teams, distribute, parallel_for)]
        |&x| tick(calls, x == 99)
    ));
    assert_eq!(taken(), 100);
    let tried = a.par_iter().try_for_each(
        #[target(teams, distribute, parallel_for)]
        |&x| tick(calls, (x < 99).then_some(())),
    );
    assert_eq!((tried, taken()), (None, 100));
    let sum: Option<i32> = a
        .par_iter()
        .map(
            #[target(teams, distribute, parallel_for)]
            |&x| tick(calls, (x < 99).then_some(x)),
        )
        .sum();
    assert_eq!((sum, taken()), (None, 100));
    let load = || tick(calls, &a);
    let lazy = load().iter().map(
        #[target(teams, distribute, parallel_for)]
        |&x| tick(calls, x),
    );
    assert_eq!((lazy.take_while(|x| *x < 99).count(), taken()), (99, 101));
    let largest = a
        .iter()
        .map(
            #[target(teams, distribute, parallel_for)]
            |x| tick(calls, x),
        )
        .max();
    assert_eq!((largest, taken()), (a.last(), 300_000));
    #[target(teams, distribute, parallel_for)]
    for &x in &a {
        if tick(calls, x == 99) {
            break;
        }
    }
    assert_eq!(taken(), 100);

    #[target(teams, distribute, parallel_for)]
    for &x in &a {
        println!("loop {x}");
        if x == 1 {
            break;
        }
    }
    let found = a.iter().find(
        #[target(teams, distribute, parallel_for)]
        |&&x| {
            println!("find {x}");
            x == 1
        },
    );
    assert_eq!(found, Some(&1));

    let mut sizes = [1, 3];
    let all = sizes
        .iter_mut()
        .flat_map(
            #[target(teams, distribute, parallel_for)]
            |size| {
                *size += 1;
                0..*size
            },
        )
        .collect::<Vec<_>>();
    assert_eq!((all, sizes), (vec![0, 1, 0, 1, 2, 3], [2, 4]));
}

#[test]
fn what_would_run_too_often_runs_on_the_host_in_order() {
    let printed = printed_by(&[("OMP_TARGET_OFFLOAD", "DEFAULT")], early_endings);
    assert_eq!(printed.stdout, "loop 0\nloop 1\nfind 0\nfind 1\n");
    if omp_get_num_devices() > 0 {
        let reasons = [
            "also writes",
            "also prints",
            "making them again",
            "a second run",
        ];
        assert_contains(&printed.stderr, &reasons);
    }
}
