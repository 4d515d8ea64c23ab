//! What each host thread can set for itself, and the clock.

#![warn(missing_docs)]

use std::sync::LazyLock;
use std::time::Instant;

use crate::base::choices::{DEVICE, THREADS};
use crate::device::omp_get_num_devices;

/// The host's device number, which is the number of devices.
pub fn omp_get_initial_device() -> usize {
    omp_get_num_devices()
}

/// Chooses the device for this thread's constructs that have no `device` clause. Other threads keep
/// `OMP_DEFAULT_DEVICE`. A number out of range fails the constructs that use it.
pub fn omp_set_default_device(device: usize) {
    DEVICE.set(Some(device));
}

/// Sets how many host threads share this thread's later regions. Other threads keep
/// `OMP_NUM_THREADS`.
///
/// # Panics
/// If `threads` is zero.
#[track_caller]
pub fn omp_set_num_threads(threads: usize) {
    assert!(threads > 0, "omp_set_num_threads needs at least 1 thread");
    THREADS.set(Some(threads));
}

/// Seconds since a fixed moment, the same for every thread. It never goes back.
pub fn omp_get_wtime() -> f64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_secs_f64()
}
