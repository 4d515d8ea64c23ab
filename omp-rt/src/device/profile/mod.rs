//! The profiler: where each device's time went.
//!
//! `LIBOMPTARGET_PLUGIN_PROFILE=T` turns it on and prints its table at exit. A program can also
//! call [`enable`] and read [`rows`]. While it is on, each copy and launch runs to its end before
//! the next starts, except for `nowait` launches.

#![warn(missing_docs)]

pub(crate) mod recorder;
mod table;
mod trace;

use std::time::Duration;

/// Starts recording, on every device and thread. It prints nothing.
pub fn enable() {
    recorder::enable();
}

/// Forgets every row. Recording goes on if it was on.
pub fn reset() {
    recorder::lock().reset();
}

/// What has been recorded since the last [`reset`], by device, then thread, then activity.
pub fn rows() -> Vec<Row> {
    recorder::lock().rows()
}

/// The sums for one activity of one host thread on one device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// The OpenMP device number.
    pub device: usize,
    /// Host threads are numbered in the order in which they are first recorded.
    pub thread: usize,
    /// What was done.
    pub activity: Activity,
    /// The region's name for a kernel. For `Coherence`, the variable, the direction and the place in
    /// the source. Otherwise the row's name in the table.
    pub name: String,
    /// How many times it was done.
    pub count: u64,
    /// The bytes that were allocated, copied or cleared.
    pub bytes: u64,
    /// How long the host thread waited.
    pub host_time: Duration,
    /// By the device's clock. For work that the host does, it equals `host_time`.
    pub device_time: Duration,
}

/// What a [`Row`] measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Activity {
    /// The copies of one variable, for one place in the source, that no clause asked for. They are
    /// also counted in `DataRead` or `DataWrite`.
    Coherence,
    /// Building a kernel, or loading it from the cache.
    Compiling,
    /// An allocation by the driver. Memory that is reused from the pool is not counted.
    DataAlloc,
    /// A copy from the device to the host.
    DataRead,
    /// A copy from the host to the device.
    DataWrite,
    /// Clearing device memory.
    DataZero,
    /// The launches of one region.
    Kernel,
    /// Opening the device.
    OffloadEntriesInit,
}

impl Activity {
    fn label(self) -> &'static str {
        match self {
            Self::Coherence => "Coherence",
            Self::Compiling => "Compiling",
            Self::DataAlloc => "DataAlloc",
            Self::DataRead => "DataRead (Device to Host)",
            Self::DataWrite => "DataWrite (Host to Device)",
            Self::DataZero => "DataZero",
            Self::Kernel => "Kernel",
            Self::OffloadEntriesInit => "OffloadEntriesInit",
        }
    }
}
