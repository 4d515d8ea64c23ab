//! What the workloads of both suites share.

mod check;
mod data;
mod timer;

use std::sync::atomic::{AtomicBool, Ordering};

pub use check::{cells, close, print_checksum, samples};
pub use data::{hash, noise, random, resident};
pub use timer::{RUNS, Timer, time};

/// A name, the least ratio of its rate to its peer's, and a function that checks its answer and
/// gives the seconds of one run.
pub type Workload = (&'static str, f64, fn() -> f64);

pub const NO_GOAL: f64 = 0.0;

static IS_LARGE: AtomicBool = AtomicBool::new(false);

pub fn set_large(is_large: bool) {
    IS_LARGE.store(is_large, Ordering::Relaxed);
}

fn is_large() -> bool {
    IS_LARGE.load(Ordering::Relaxed)
}

/// The small size is ragged and checks every result. The large one is for timing on a GPU.
pub fn size<T>(small: T, large: T) -> T {
    if is_large() { large } else { small }
}
