//! Reductions whose variables stay in memory: arrays, slices and structs.

use super::Slot;
use crate::ir::{Memory, SiteId};

/// Where the threads put their updates of one [`Merge`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Privatization {
    /// Each has a copy of the buffer in `scratch`, `stride` bytes after the last.
    ///
    /// With a site, sums of copies have the overflow check that the loop has there.
    Copies {
        scratch: Memory,
        stride: Slot,
        check: Option<SiteId>,
    },
    /// Integers give one result in any order, so atomics update the buffer itself.
    Atomics,
    /// The same, with the loop's overflow checks on what each atomic finds.
    CheckedAtomics,
}

/// Merges `from` copies into the first `to`, or into the buffer itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub from: Slot,
    pub to: Option<Slot>,
    pub group_size: u32,
}
