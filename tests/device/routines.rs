//! The routines that choose devices and threads, and the variables behind them.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use omp_offload::prelude::*;
use omp_offload::profile::{self, Activity};

use crate::data_support::*;
use crate::process::printed_by;

#[offload]
fn runs_on_host() -> bool {
    #[target]
    {
        omp_is_initial_device()
    }
}

#[test]
fn the_default_device_is_each_threads_own() {
    let host = omp_get_initial_device();
    assert_eq!(host, omp_get_num_devices());
    assert_eq!(runs_on_host(), host == 0);
    omp_set_default_device(host);
    assert_eq!((omp_get_default_device(), runs_on_host()), (host, true));
    let other = thread::spawn(|| (omp_get_default_device(), runs_on_host()));
    assert_eq!(other.join().unwrap(), (0, host == 0));
    omp_set_default_device(host + 1);
    assert_eq!(omp_get_default_device(), host + 1);
    if host > 0 {
        assert_refused(&["omp_set_default_device", "highest number"], || {
            _ = runs_on_host()
        });
    }
}

#[test]
fn the_variable_sets_the_default_device() {
    let host = omp_get_initial_device().to_string();
    let printed = printed_by(
        &[("OMP_DEFAULT_DEVICE", &host), ("OMP_DISPLAY_ENV", "true")],
        || {
            assert_eq!(omp_get_default_device(), omp_get_initial_device());
            assert!(runs_on_host());
        },
    );
    let line = format!("OMP_DEFAULT_DEVICE='{host}'");
    assert!(printed.stderr.contains(&line), "{}", printed.stderr);
}

#[test]
#[offload]
fn each_device_has_a_copy_of_its_own() {
    let host = omp_get_initial_device();
    let mut a = Mapped::from(vec![1; 3]);
    for device in 0..host {
        target_enter_data!(map(close, to = a), device(device));
    }
    for device in 0..=host {
        let amount = 10 * (device as i32 + 1);
        #[target(teams, distribute, parallel_for, device(device), nowait, depend(inout: a))]
        for i in 0..3 {
            a[i] += amount;
        }
    }
    for device in (0..=host).rev() {
        target_exit_data!(map(from = a), device(device));
        assert_eq!(a, [1 + 10 * (device as i32 + 1); 3]);
    }
}

/// Compares what a loop's launch says with the limits in the environment.
#[test]
fn the_variables_limit_teams_and_their_threads() {
    let variables = [
        ("OMP_NUM_TEAMS", "3"),
        ("OMP_TEAMS_THREAD_LIMIT", "1"),
        ("LIBOMPTARGET_INFO", "16"),
    ];
    let printed = printed_by(&variables, || {
        let mut a = vec![1; 100_000];
        add(&mut a, 1);
        assert_eq!(a, [2; 100_000]);
    });
    let launch = format!("with [{}, 1, 1] teams of [1, 1, 1] threads", by_speed(3, 1));
    let is_limited = printed.stderr.contains(&launch);
    assert_eq!(is_limited, omp_get_num_devices() > 0, "{}", printed.stderr);
}

/// The threads that a long host loop starts.
#[cfg(target_os = "linux")]
#[offload]
fn threads_started() -> usize {
    let threads = || {
        let entries = std::fs::read_dir("/proc/self/task").unwrap();
        BTreeSet::from_iter(entries.map(|entry| entry.unwrap().file_name()))
    };
    let (before, mut a) = (threads(), vec![0; 1 << 20]);
    #[omp(parallel_for)]
    for i in 0..a.len() {
        a[i] = i;
    }
    assert_eq!(a[12_345], 12_345);
    threads().difference(&before).count()
}

#[cfg(target_os = "linux")]
#[test]
fn the_variable_and_then_the_routine_set_the_hosts_threads() {
    printed_by(
        &[("OMP_NUM_THREADS", "5"), ("OMP_TARGET_OFFLOAD", "DISABLED")],
        || {
            // The compiler's own thread may not have left the list yet.
            assert!((5..=6).contains(&threads_started()));
            omp_set_num_threads(3);
            assert_eq!([threads_started(), threads_started()], [3, 0]);
            assert_refused(&["at least 1"], || omp_set_num_threads(0));
        },
    );
}

#[test]
fn the_clock_counts_seconds() {
    let start = omp_get_wtime();
    thread::sleep(Duration::from_millis(20));
    let later = thread::spawn(omp_get_wtime).join().unwrap();
    assert!((0.02..1000.0).contains(&(later - start)), "{start} {later}");
}

#[test]
fn jacobi_moves_only_its_residual_each_step() {
    use crate::examples::jacobi::{boundary, solve};
    printed_by(&[], || {
        const N: usize = 64;
        profile::enable();
        let (_, steps) = solve(N, boundary(N), 1e-2);
        let bytes = |activity| {
            let rows = profile::rows().into_iter();
            rows.filter(|row| row.activity == activity)
                .map(|row| row.bytes as usize)
                .sum::<usize>()
        };
        assert!(steps > 10);
        let expected = by_memory((2 * N * N + steps) * size_of::<f32>(), 0);
        assert_eq!(
            [bytes(Activity::DataWrite), bytes(Activity::DataRead)],
            [expected; 2]
        );
    });
}
