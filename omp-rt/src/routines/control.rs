//! What each host thread can set for itself, and the clock.

#![warn(missing_docs)]

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::Instant;

use crate::device::omp_get_num_devices;

thread_local! {
    pub(super) static DEVICE: Cell<Option<usize>> = const { Cell::new(None) };
    static THREADS: Cell<Option<usize>> = const { Cell::new(None) };
}

/// What this thread gave to [`omp_set_default_device`].
pub fn chosen_device() -> Option<usize> {
    DEVICE.get()
}

/// What this thread gave to [`omp_set_num_threads`].
pub fn chosen_threads() -> Option<usize> {
    THREADS.get()
}

/// All that a thread has set, which the threads of its `parallel` blocks start with.
#[derive(Clone, Copy)]
pub struct Choices(Option<usize>, Option<usize>);

impl Choices {
    pub fn of_this_thread() -> Self {
        Self(DEVICE.get(), THREADS.get())
    }

    pub fn adopt(self) {
        DEVICE.set(self.0);
        THREADS.set(self.1);
    }
}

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
