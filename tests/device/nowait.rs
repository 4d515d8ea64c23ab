//! `nowait`, `depend` and `taskwait!`. Where a fault is raised shows what waited for what.

use std::{mem, thread};

use omp_offload::prelude::*;
use omp_offload::profile::{self, Activity};

use crate::data_support::*;
use crate::process::{child, finish, in_child, printed_by};

const FAULT: &str = "a negative element";

/// `a[i] = 3 * a[i] + amount`, slowly enough that what fails to wait sees the old values.
#[offload]
fn step(a: &mut [i32], amount: i32, rounds: u32, token: &u8) {
    let rounds = by_speed(rounds, rounds / 1000);
    #[target(teams, distribute, parallel_for, nowait, depend(out: *token))]
    for i in 0..a.len() {
        assert!(a[i] >= 0, "a negative element");
        let mut noise = a[i] as u32 | 1;
        for _ in 0..rounds {
            noise = noise.wrapping_mul(noise) ^ 2;
        }
        a[i] = (3 * a[i] + amount) % 1000 * (noise & 1) as i32;
    }
}

const SLOW: u32 = 3_000_000;

fn resident(elements: &[i32]) -> Mapped<i32> {
    let mapped = Mapped::from(elements);
    target_enter_data!(map(to = mapped));
    mapped
}

/// Starts a region that faults, and says whether it returned, as it does only on a device.
fn start_failing(a: &mut [i32], token: &u8) -> bool {
    let panic = panic_of(|| step(a, 0, 0, token));
    assert_eq!(
        panic.as_ref().map(|text| text.contains(FAULT)),
        by_memory(None, Some(true))
    );
    panic.is_none()
}

#[test]
#[offload]
fn whatever_needs_the_results_waits_for_them() {
    let (mut a, mut b, mut sum) = (vec![1; 4], vec![2; 4], vec![0; 4]);
    let tokens = [0; 3];
    #[target_data(map(tofrom = a, b, sum))]
    {
        step(&mut a, 1, SLOW, &tokens[0]);
        assert_eq!(seen(&a), [4; 4]);
        step(&mut a, 1, SLOW, &tokens[0]);
        target_update!(from = a[..1]);
        assert_eq!(a[0], 13);
        step(&mut a, 1, SLOW, &tokens[0]);
        step(&mut b, 1, 2 * SLOW, &tokens[1]);
        #[target(teams, distribute, parallel_for, nowait)]
        for i in 0..4 {
            sum[i] = a[i] + b[i];
        }
        // Neither may overtake the region that reads its data.
        step(&mut a, 0, 0, &tokens[2]);
        b.fill(0);
        target_update!(to = b, nowait);
        step(&mut b, 5, SLOW, &tokens[1]);
    }
    assert_eq!([a, b, sum], [[120; 4], [5; 4], [47; 4]]);
}

#[test]
#[offload]
fn a_region_whose_data_is_not_resident_waits() {
    let (mut a, mut total) = (vec![1; 4], 0);
    step(&mut a, 1, SLOW, &0);
    #[target(teams, distribute, parallel_for, reduction(+: total), nowait)]
    for i in 0..4 {
        total += a[i];
    }
    assert_eq!(total, 16);
    assert_refused(&[FAULT], || step(&mut [-1], 0, 0, &0));
}

#[test]
#[offload]
fn a_long_pipeline_of_sections_keeps_its_order() {
    let mut a = Mapped::from(vec![0; 8]);
    let mut expected = [0; 8];
    target_enter_data!(map(to = a), nowait, depend(out: a));
    let tokens = [0; 7];
    for round in 0..1500 {
        let part = round % 7..round % 7 + 2;
        step(&mut a[part.clone()], round as i32, 0, &tokens[round % 7]);
        expected[part]
            .iter_mut()
            .for_each(|x| *x = (3 * *x + round as i32) % 1000);
    }
    target_exit_data!(map(from = a), nowait, depend(in: a[..4], inout = tokens));
    taskwait!();
    assert_eq!(a, expected);
}

#[test]
fn taskwait_raises_this_threads_faults_once() {
    let (mut a, mut other, tokens) = (resident(&[1, -1]), resident(&[1]), [0; 2]);
    if start_failing(&mut a, &tokens[0]) {
        step(&mut other, 1, 0, &tokens[1]);
        assert_eq!(seen(&other), [4]);
        thread::scope(|scope| {
            scope.spawn(|| {
                taskwait!();
                taskwait!(depend(in: tokens));
                assert_refused(&[FAULT], || _ = seen(&a));
            });
        });
        assert_refused(&[FAULT, "nowait.rs", "iteration 1"], || taskwait!());
    }
    taskwait!();
}

#[test]
#[offload]
fn what_depends_on_a_fault_raises_it() {
    let (mut a, mut b, tokens) = (resident(&[-1]), resident(&[1]), [0u8; 3]);
    let mut check = |wait: &mut dyn FnMut(&mut Mapped<i32>)| {
        a[0] = -1;
        target_update!(to = a);
        if start_failing(&mut a, &tokens[1]) {
            taskwait!(depend(inout: tokens[0], tokens[2..]));
            assert_refused(&[FAULT], || wait(&mut a));
        }
        taskwait!();
    };
    check(&mut |a| _ = seen(a));
    check(&mut |a| target_update!(from = a));
    check(&mut |a| _ = omp_get_mapped_ptr(a, 0));
    check(&mut |_| taskwait!(depend(in: tokens[1])));
    check(&mut |_| target_update!(to = b, depend(in: tokens)));
    check(&mut |_| {
        #[target(depend(in: tokens[1]), if(false))]
        {
            b[0] = 1;
        }
    });
    check(&mut |_| {
        #[target(depend(in: tokens[1]))]
        {
            b[0] = 1;
        }
    });
    // Through a task that shares only a `depend` item with the one that fails.
    check(&mut |_| {
        step(&mut b, 0, 0, &tokens[1]);
        target_update!(from = b);
    });
}

#[test]
#[offload]
fn an_exit_waits_unless_it_is_nowait() {
    let mut a = vec![-1];
    assert_refused(&[FAULT], || {
        #[target_data(map(to = a))]
        {
            step(&mut a, 0, SLOW, &0);
        }
    });
    let (mut b, token) = (resident(&[-1]), 0);
    if start_failing(&mut b, &token) {
        target_exit_data!(map(release = b), nowait);
        assert!(!omp_target_is_present(&b, 0));
        assert_refused(&[FAULT], || taskwait!());
    }
}

#[test]
#[offload]
fn nothing_of_the_hosts_is_used_after_the_call() {
    let mut sum = resident(&[0; 64]);
    step(&mut sum, 0, SLOW, &0);
    for round in 1..=20 {
        let passing = vec![round; 64];
        #[target(teams, distribute, parallel_for, nowait)]
        for i in 0..64 {
            sum[i] += passing[i];
        }
        let mut doomed = resident(&[0; 64]);
        step(&mut doomed, 1, 1000, &(round as u8));
        match round % 2 {
            0 => mem::forget(doomed),
            _ => target_exit_data!(map(delete = doomed), nowait),
        }
    }
    assert_eq!(seen(&sum), [210; 64]);
}

#[test]
fn a_fault_that_nobody_collects_is_reported() {
    in_child(|| {
        // By a thread that ends, by one that is still there at exit, and by the one that exits.
        let fail = || _ = start_failing(&mut resident(&[-1]), Box::leak(Box::new(0)));
        thread::spawn(fail).join().unwrap();
        let (started, has_started) = std::sync::mpsc::channel();
        thread::spawn(move || {
            let mut a = resident(&[-1]);
            started
                .send(start_failing(&mut a, Box::leak(Box::new(0))))
                .unwrap();
            loop {
                thread::park();
            }
        });
        has_started.recv().unwrap();
        fail();
    });
    let printed = finish(child(&[]), by_memory(101, 0));
    let lines = printed.stderr.lines();
    let reports = lines.filter(|line| line.contains("no `taskwait!()`") && line.contains(FAULT));
    assert_eq!(reports.count(), by_memory(3, 0), "{}", printed.stderr);
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_fault_that_nobody_collects_leaves_a_chosen_status() {
    in_child(|| {
        let fail = || _ = start_failing(&mut resident(&[-1]), &0);
        thread::spawn(fail).join().unwrap();
        std::process::exit(std::env::var("STATUS").unwrap().parse().unwrap());
    });
    finish(child(&[("STATUS", "7")]), 7);
    finish(child(&[("STATUS", "256")]), by_memory(101, 0));
}

#[test]
fn the_profiler_lets_tasks_run_beside_copies_and_each_other() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    printed_by(&[("LIBOMPTARGET_PROFILE", path.to_str().unwrap())], || {
        let launches = || {
            let rows = profile::rows().into_iter();
            let timed =
                rows.filter(|row| row.activity == Activity::Kernel && !row.device_time.is_zero());
            timed.map(|row| row.count).sum::<u64>()
        };
        let (mut a, tokens) = (resident(&[1; 3]), [0; 2]);
        step(&mut a[..1], 1, SLOW, &tokens[0]);
        step(&mut a[1..2], 2, SLOW, &tokens[1]);
        target_update!(to = a[2..]);
        target_update!(from = a[2..]);
        assert_eq!(launches(), 0);
        drop(a);
        assert_eq!(launches(), by_memory(2, 0));
    });
    let trace = std::fs::read_to_string(path).unwrap();
    assert_eq!(
        trace.matches("Kernels (nowait").count(),
        by_memory(2, 0),
        "{trace}"
    );
}
