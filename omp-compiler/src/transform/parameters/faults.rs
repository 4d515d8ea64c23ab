//! How the kernels find the fault that the serial loop would hit first.

use std::collections::{BTreeMap, BTreeSet};

use super::Slot;
use super::unroll::Site;
use crate::ir::{Label, Memory, Scalar};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Faults {
    /// The loops whose iterations have ordinals. There are none if the nest reports nothing.
    pub numbered: Vec<Numbered>,
    /// Set if a thread goes on after a fault.
    pub deferred: Option<Deferred>,
}

impl Faults {
    /// Whether a thread may leave the nest, and so must meet its iterations in their serial order.
    pub fn stop_threads(&self) -> bool {
        !self.numbered.is_empty() && self.deferred.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Numbered {
    pub label: Label,
    /// The ordinals that one iteration takes, and those that all do, if a fault can follow the loop.
    pub span: Slot,
    pub whole: Option<Slot>,
    /// Whether it has more iterations than there are ordinals.
    pub is_too_long: bool,
}

/// What keeps an iteration harmless after one of its checks has failed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Deferred {
    /// The accesses that could leave their memory, each with the last index there.
    pub clamped: BTreeMap<Site, Slot>,
    /// It holds any index that is in range.
    pub index_type: Scalar,
    /// The buffers that the iteration must no longer write.
    pub guarded: BTreeSet<Memory>,
}
