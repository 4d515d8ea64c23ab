//! Loads and faults that must lose nothing. With `OMPX_TEST_SECONDS` set, each runs at its full size,
//! and those with no fixed size go on for that long.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use std::{env, thread};

use omp_offload::prelude::*;
use omp_rt::testing::faults::{Fault, counts, inject};

use crate::data_support::{add, by_memory, is_checked, panic_of, seen};
use crate::process::{assert_contains, child, finish, in_child, printed_by};

fn seconds() -> Option<u64> {
    let text = env::var("OMPX_TEST_SECONDS").ok()?;
    Some(text.parse().expect("OMPX_TEST_SECONDS is a whole number"))
}

fn by_size<T>(quick: T, full: T) -> T {
    if seconds().is_some() { full } else { quick }
}

/// At least `count` rounds, and more while there is time.
fn rounds(count: i32) -> impl Iterator<Item = i32> {
    let end = Instant::now() + Duration::from_secs(seconds().unwrap_or(0));
    (0..).take_while(move |round| *round < count || Instant::now() < end)
}

/// Runs `body` in a process whose driver calls are counted, and can be made to fail.
fn behind_faults(body: impl FnOnce()) {
    in_child(body);
    let targets = match env::var("OMPX_TEST_TARGET").unwrap_or_default() {
        none if none.is_empty() => "faults".to_owned(),
        others => others + ",faults",
    };
    let cache = tempfile::tempdir().unwrap();
    // With an empty cache the driver compiles, and with no dumps nothing is mirrored.
    let variables = [
        ("OMPX_TEST_TARGET", &*targets),
        ("OMPX_CACHE_DIR", cache.path().to_str().unwrap()),
        ("OMPX_DUMP_DIR", ""),
        ("RUST_BACKTRACE", "0"),
    ];
    finish(child(&variables), 0);
}

#[offload]
fn accumulate(from: &[i32], into: &mut [i32]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..from.len() {
        into[i] = into[i].wrapping_add(from[i]);
    }
}

#[test]
#[offload]
fn many_threads_launch_on_shared_and_separate_data() {
    let shared = &Vec::from_iter(0..100)[..];
    let work = |thread: i32| {
        let (mut own, mut total) = (Mapped::from(vec![thread; 100]), 0);
        target_enter_data!(map(to = own));
        for round in rounds(6) {
            // Every thread counts on the one mapping, which comes and goes.
            #[target_data(map(to = shared))]
            {
                accumulate(shared, &mut own);
                assert_eq!(seen(&shared[10..20]), &shared[10..20]);
            }
            let mut unmapped = vec![thread; 50];
            add(&mut unmapped, round);
            assert_eq!(unmapped, [thread + round; 50]);
            total += 1;
        }
        target_exit_data!(map(from = own));
        assert!(
            own.iter()
                .zip(shared)
                .all(|(own, each)| *own == thread + total * each)
        );
        assert_eq!(omp_target_is_present(&own, 0), by_memory(false, true));
    };
    thread::scope(|scope| (0..32).for_each(|thread| drop(scope.spawn(move || work(thread)))));
    assert_eq!(omp_target_is_present(shared, 0), by_memory(false, true));
}

#[cfg(target_os = "linux")]
fn resident_kibibytes() -> i64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"));
    line.unwrap().trim_end_matches("kB").trim().parse().unwrap()
}

/// Runs `step` `count` times after a start that fills the pools, and gives how often it ran in all.
#[cfg(target_os = "linux")]
#[track_caller]
fn assert_flat(count: i32, mut step: impl FnMut()) -> i32 {
    let start = count / 4;
    (0..start).for_each(|_| step());
    let (host, device) = (resident_kibibytes(), counts());
    (0..count).for_each(|_| step());
    assert_eq!(counts(), device);
    // At the full size, a leak of the smallest allocation each time would be more.
    let growth = resident_kibibytes() - host;
    assert!(growth < 2048, "{count} steps took {growth} KiB");
    start + count
}

#[test]
#[cfg(target_os = "linux")]
#[offload]
fn launches_and_map_cycles_keep_memory_flat() {
    behind_faults(|| {
        let (mut counts, ones) = (Mapped::from(vec![0; 16]), Mapped::from(vec![1; 16]));
        target_enter_data!(map(to = counts, ones));
        let mut steps = assert_flat(by_size(2000, 1_000_000), || add(&mut counts, 1));
        steps += assert_flat(by_size(200, 100_000), || {
            (0..2).for_each(|_| accumulate(&ones, &mut counts));
            taskwait!();
        }) * 2;
        target_exit_data!(map(from = counts));
        steps += assert_flat(by_size(400, 100_000), || {
            #[target_data(map(tofrom = counts))]
            {
                add(&mut counts, 1);
            }
        });
        assert_eq!(counts[..], [steps; 16]);
    });
}

#[test]
#[offload]
fn a_loop_counts_past_32_bits() {
    let end = (1u64 << 32) + 5;
    let (start, mut count, mut last) = (by_size(end - 1000, 0), 0u64, 0);
    #[target(teams, distribute, parallel_for, reduction(+: count), reduction(max: last))]
    for i in start..end {
        count += 1;
        last = last.max(i);
    }
    assert_eq!((count, last), (by_size(1000, 4_294_967_301), end - 1));
}

#[test]
#[offload]
fn a_huge_buffer_is_right_at_both_ends() {
    let boundary: usize = by_size(1 << 14, 1 << 32);
    let mut bytes = vec![0u8; boundary + 4099];
    let places = [0, 1, boundary / 2, boundary - 1, boundary, bytes.len() - 1];
    places.iter().for_each(|at| bytes[*at] = 100);
    let mut sum = 0u64;
    // An index that wrapped would reach a place with another remainder.
    #[target(teams, distribute, parallel_for, reduction(+: sum))]
    for i in 0..bytes.len() {
        sum += u64::from(bytes[i]);
        bytes[i] += (i % 101) as u8;
    }
    assert_eq!(sum, 600);
    for at in (0..4099).chain(boundary - 4099..bytes.len()).chain(places) {
        let before = if places.contains(&at) { 100 } else { 0 };
        assert_eq!(bytes[at], before + (at % 101) as u8, "at {at}");
    }
}

/// Uses every kind of driver call. Doubles `values`, and gives their sum in `total`.
#[offload]
fn workload(indices: &[usize], values: &mut [i32], total: &mut [i32]) {
    let mut scratch = vec![0; values.len()];
    #[target_data(map(to = values), map(alloc = scratch))]
    {
        accumulate(values, &mut scratch);
        accumulate(values, &mut scratch);
        #[target(teams, distribute, parallel_for, reduction(+: total))]
        for i in 0..indices.len() {
            total[0] = total[0].wrapping_add(scratch[indices[i]]);
        }
        target_update!(from = scratch);
    }
    values.copy_from_slice(&scratch);
}

/// Gives the error, if there is one, and the calls that failed.
fn suffer(plan: Option<(Fault, usize)>) -> (Option<String>, Vec<&'static str>) {
    let (indices, mut values, mut total) = ([2, 0, 1], [1, 2, 3], [5]);
    inject(plan);
    let error = panic_of(|| workload(&indices, &mut values, &mut total));
    let late = panic_of(|| taskwait!());
    let failed = counts().failed;
    inject(None);
    match error.as_ref().or(late.as_ref()) {
        None => assert_eq!((values, total), ([2, 4, 6], [17])),
        Some(error) => {
            assert_contains(error, &["failed with Injected", "device 0 ("]);
            assert!(
                error.contains("stress.rs:") || error.contains("__omp_offloading_"),
                "{error}"
            );
            assert!(
                values == [1, 2, 3] && [[5], [17]].contains(&total),
                "{error}"
            );
        }
    }
    assert_eq!(omp_target_is_present(&values, 0), by_memory(false, true));
    (error.or(late), failed)
}

#[test]
fn a_failure_of_each_driver_call_in_turn_loses_nothing() {
    behind_faults(|| {
        // A device that can't be opened stays so, which the next test shows.
        accumulate(&[1], &mut [1]);
        let mut opener = Mapped::from(vec![1]);
        target_enter_data!(map(to = opener));
        accumulate(&[1], &mut opener);
        drop(opener);
        let mut calls = BTreeSet::new();
        // A run may get over a single error, and would then have built every kernel.
        for fault in [Fault::DeviceLost, Fault::Error, Fault::OutOfMemory] {
            empty_the_pool();
            let (mut grace, mut previous) = (0, None);
            // What has been built or pooled is not asked for again, so a call's place can move up.
            while let outcome = suffer(Some((fault, grace)))
                && let Some(call) = outcome.1.first()
            {
                calls.insert(*call);
                grace += usize::from(previous.as_ref() == Some(&outcome));
                previous = Some(outcome);
            }
            assert_eq!(suffer(None), (None, vec![]));
        }
        let all = [
            "allocate", "compile", "event", "fill", "follow", "launch", "read", "write",
        ];
        assert_eq!(
            all.map(|call| calls.contains(call)),
            [by_memory(true, false); 8],
            "{calls:?}"
        );
        empty_the_pool();
        assert_eq!(counts().live_bytes, 0);
    });
}

/// The pool gives everything back before it reports that there is no memory.
fn empty_the_pool() {
    inject(Some((Fault::OutOfMemory, 0)));
    let refusal = omp_target_alloc::<u8>(1 << 20, 0).err();
    inject(None);
    assert_eq!(refusal.is_some(), by_memory(true, false));
}

#[test]
fn a_device_that_cannot_be_opened_keeps_saying_why() {
    behind_faults(|| {
        for plan in [Some((Fault::Error, 0)), None] {
            let mut values = [1; 4];
            inject(plan);
            let error = panic_of(|| add(&mut values, 1));
            let names_it = error.map(|error| error.contains("open failed with InjectedError"));
            assert_eq!(
                (names_it, values),
                by_memory((Some(true), [1; 4]), (None, [2; 4]))
            );
        }
    });
}

#[test]
fn more_than_the_device_holds_is_an_error() {
    printed_by(&[], || {
        let refusal = omp_target_alloc::<u8>(1 << 46, 0).unwrap_err().to_string();
        assert_contains(&refusal, &[by_memory("cannot allocate", "no room")]);
        assert_eq!(seen(&[1, 2]), [1, 2]);
    });
}

#[test]
fn processes_share_the_cache_while_some_are_killed() {
    in_child(|| assert_eq!(seen(&[1, 2]), [1, 2]));
    for _ in rounds(1) {
        let cache = tempfile::tempdir().unwrap();
        let cache = ("OMPX_CACHE_DIR", cache.path().to_str().unwrap());
        thread::scope(|scope| {
            let mut victims = Vec::new();
            for _ in 0..by_size(2, 8) {
                let writer = child(&[cache]);
                scope.spawn(|| finish(writer, 0));
                victims.push(
                    child(&[cache])
                        .stdout(std::process::Stdio::null())
                        .spawn()
                        .unwrap(),
                );
            }
            for mut victim in victims {
                thread::sleep(Duration::from_millis(fastrand::u64(..300)));
                victim.kill().and_then(|()| victim.wait()).unwrap();
            }
        });
        let log = finish(child(&[cache, ("LIBOMPTARGET_DEBUG", "1")]), 0).stderr;
        assert_eq!(log.contains("--> compiling"), is_checked(), "{log}");
    }
}
