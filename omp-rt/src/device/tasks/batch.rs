//! Short `nowait` regions that are held back, to start together.
//!
//! Starting a kernel costs more than a small one runs for, and a plugin can start a chain for less.

use super::access::{Access, conflict, merge};
use super::{Owner, Part};
use crate::device::{Chain, Device};

/// A device pauses between two batches, but it would run out of work while a longer one gathers.
const MOST_PARTS: usize = 36;
/// The same where no task is running. The device works on these while the host gathers the next.
const FIRST_PARTS: usize = 6;
/// A batch starts once it has this many microseconds of work.
const ENOUGH_WORK: f64 = 100.0;
/// A shorter region gains less from running beside a batch than from joining it.
const SHORT_WORK: f64 = 16.0;

/// Regions of one thread, which run in order.
pub(super) struct Batch {
    pub device: &'static Device,
    pub owner: Owner,
    /// Those of all its parts.
    pub accesses: Vec<Access>,
    pub parts: Vec<Part>,
    microseconds: f64,
    most_parts: usize,
}

impl Batch {
    pub fn new(device: &'static Device, owner: Owner, is_first: bool) -> Self {
        Self {
            device,
            owner,
            accesses: Vec::new(),
            parts: Vec::with_capacity(MOST_PARTS),
            microseconds: 0.0,
            most_parts: if is_first { FIRST_PARTS } else { MOST_PARTS },
        }
    }

    pub fn accepts(&self, device: &Device, owner: Owner, part: &Part) -> bool {
        std::ptr::eq(self.device, device)
            && self.owner == owner
            && (part.microseconds() < SHORT_WORK || conflict(&self.accesses, part.accesses()))
    }

    pub fn push(&mut self, part: Part) {
        merge(&mut self.accesses, part.accesses());
        self.microseconds += part.microseconds();
        self.parts.push(part);
    }

    pub fn is_full(&self) -> bool {
        self.parts.len() >= self.most_parts || self.microseconds >= ENOUGH_WORK
    }

    pub fn chain(&self) -> Chain<'_> {
        let mut chain = Chain::default();
        (self.parts.iter()).for_each(|part| part.record(&mut chain));
        chain
    }
}
