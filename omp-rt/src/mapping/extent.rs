//! Stretches of host memory, and how one lies in the device's copy of another.

use std::ops::Range;

use crate::data::{Shape, View};

/// Values of one type, end to end. Arrays are flattened, so that an array, its rows and a slice of
/// it all have the same `leaf`.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub address: usize,
    pub leaf: &'static Shape,
    pub leaves: usize,
}

/// What two extents share, in device bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Overlap {
    /// Counted from the start of the user's extent.
    pub bytes: Range<usize>,
    /// Where the first of them is in the mapping's buffer.
    pub offset: usize,
}

impl Extent {
    pub fn of(view: &View<'_>) -> Self {
        Self {
            address: view.address(),
            leaf: view.leaf(),
            leaves: view.leaves(),
        }
    }

    pub fn host(&self) -> Range<usize> {
        self.address..self.address + self.leaves * self.leaf.host_size
    }

    /// The size on a device.
    pub fn bytes(&self) -> usize {
        self.leaves.saturating_mul(self.leaf.layout.size)
    }

    pub fn has_leaf(&self, leaf: &Shape) -> bool {
        (self.leaf.id)() == (leaf.id)()
    }

    /// Where `inner` is among this extent's device bytes, if it is wholly inside.
    pub fn find(&self, inner: &Self) -> Option<usize> {
        let offset = self.start_of(inner)?;
        (offset + inner.bytes() <= self.bytes()).then_some(offset)
    }

    /// The part of this extent that `mapped` holds. They share host memory, so `None` means that
    /// they give it different layouts.
    pub fn overlap(&self, mapped: &Self) -> Option<Overlap> {
        let (start, offset) = match mapped.start_of(self) {
            Some(offset) => (0, offset),
            None => (self.start_of(mapped)?, 0),
        };
        let end = self
            .bytes()
            .min(start + mapped.bytes().checked_sub(offset)?);
        Some(Overlap {
            bytes: start..end,
            offset,
        })
    }

    fn start_of(&self, inner: &Self) -> Option<usize> {
        let inside = self.host().contains(&inner.address);
        inside.then(|| device_offset(self.leaf, inner.address - self.address, inner))?
    }
}

/// The device offset of `inner`, which starts `host_offset` bytes into a run of `leaf`s.
fn device_offset(leaf: &Shape, host_offset: usize, inner: &Extent) -> Option<usize> {
    if leaf.raw && inner.leaf.raw {
        return Some(host_offset);
    }
    let element = host_offset / leaf.host_size * leaf.layout.size;
    let within = host_offset % leaf.host_size;
    if inner.has_leaf(leaf) {
        return (within == 0).then_some(element);
    }
    leaf.members.iter().find_map(|member| {
        let start = within.checked_sub(member.host_offset?)?;
        if start + inner.host().len() > member.shape.host_size {
            return None;
        }
        Some(element + member.offset + device_offset(member.shape.leaf(), start, inner)?)
    })
}
