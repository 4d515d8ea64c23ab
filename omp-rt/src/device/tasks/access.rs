//! What a piece of work reads and writes.

use std::ops::Range;

use super::Owner;
use crate::data::View;
use crate::device::Buffer;

pub(crate) type Accesses = smallvec::SmallVec<[Access; 4]>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    space: Space,
    bytes: Range<usize>,
    writes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Space {
    /// By its identity.
    Buffer(u64),
    /// The host's addresses. As in OpenMP, `depend` orders only one thread's work.
    Depend(Owner),
}

impl Access {
    /// An item of a `depend` clause. One of no size still has an address.
    pub fn depend(view: &View<'_>, writes: bool) -> Self {
        let leaves = view.gaps().map_or(view.leaves(), |gaps| gaps.span());
        let bytes = leaves * view.leaf().host_size;
        Self {
            space: Space::Depend(Owner::current()),
            bytes: view.address()..view.address() + bytes.max(1),
            writes,
        }
    }

    pub(crate) fn of(buffer: &Buffer, bytes: Range<usize>, writes: bool) -> Self {
        Self {
            space: Space::Buffer(buffer.identity()),
            bytes,
            writes,
        }
    }

    pub(crate) fn is_depend(&self) -> bool {
        matches!(self.space, Space::Depend(_))
    }

    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        self.space == other.space
            && (self.writes || other.writes)
            && self.bytes.start.max(other.bytes.start) < self.bytes.end.min(other.bytes.end)
    }
}

/// Whether two pieces of work must keep their order.
pub(super) fn conflict(these: &[Access], those: &[Access]) -> bool {
    these
        .iter()
        .any(|this| those.iter().any(|that| this.conflicts_with(that)))
}

/// Makes `all` conflict with whatever `more` does.
pub(crate) fn merge(all: &mut Vec<Access>, more: &[Access]) {
    for new in more {
        let is_same = |own: &&mut Access| own.space == new.space && own.bytes == new.bytes;
        match all.iter_mut().find(is_same) {
            Some(own) => own.writes |= new.writes,
            None => all.push(new.clone()),
        }
    }
}
