//! OpenMP's routines about teams and threads. Each works on the host and in device code.

#![warn(missing_docs)]

use omp_macros::device_library;

use crate::device::omp_get_num_devices;
use crate::host::{self, team, threads};

/// The number of the device that runs this code. The host's is [`omp_get_num_devices`].
pub fn omp_get_device_num() -> usize {
    omp_get_num_devices()
}

/// How many threads a `parallel` here may have.
pub fn omp_get_max_threads() -> usize {
    team::place().map_or_else(host::max_threads, |_| 1)
}

/// The device's compute units, or the host's hardware threads.
pub fn omp_get_num_procs() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// How many teams run this region, or 1 outside one.
pub fn omp_get_num_teams() -> usize {
    team::place().map_or(1, |place| place.teams)
}

/// How many threads the innermost `parallel` has, or 1 outside one.
pub fn omp_get_num_threads() -> usize {
    threads::position().1
}

/// The number of this team, from 0.
pub fn omp_get_team_num() -> usize {
    team::place().map_or(0, |place| place.team)
}

/// How many threads the `parallel` at this level of nesting has. The outermost is at level 1, and
/// level 0 has one thread. A level that is deeper than the caller has none, where C gives -1.
pub fn omp_get_team_size(level: usize) -> usize {
    match (level.checked_sub(1), team::place()) {
        (None, _) => 1,
        (_, Some(_)) => usize::from(level <= team::level()),
        (Some(outer), None) => threads::threads_inside(outer).unwrap_or(0),
    }
}

/// The most threads that this team can have.
pub fn omp_get_thread_limit() -> usize {
    team::place().map_or(threads::MAX_THREADS, |_| 1)
}

/// The number of this thread in the innermost `parallel`, from 0.
pub fn omp_get_thread_num() -> usize {
    threads::position().0
}

/// Whether a `parallel` with several threads is around this code.
pub fn omp_in_parallel() -> bool {
    omp_get_team_size(1) > 1
}

#[device_library]
fn omp_get_device_num() -> usize;
#[device_library]
fn omp_get_max_threads() -> usize;
#[device_library]
fn omp_get_num_procs() -> usize;
#[device_library]
fn omp_get_num_teams() -> usize;
#[device_library]
fn omp_get_num_threads() -> usize;
#[device_library]
fn omp_get_team_num() -> usize;
#[device_library]
fn omp_get_team_size(level: usize) -> usize;
#[device_library]
fn omp_get_thread_limit() -> usize;
#[device_library]
fn omp_get_thread_num() -> usize;
#[device_library]
fn omp_in_parallel() -> bool;
