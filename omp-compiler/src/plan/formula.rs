//! Sizes that each launch works out from its parameters, where one plan serves many launches.

use crate::ir::formula::Formula;
use crate::ir::{For, Kernel};

/// A deeper one would cost a launch too much.
const MOST_DEPTH: u32 = 8;

/// The number of a loop's iterations.
#[derive(Clone, Debug)]
pub struct Trips([Formula; 2]);

impl Trips {
    /// `None` unless parameters alone give its bounds.
    pub(super) fn of(kernel: &Kernel, range: &For) -> Option<Self> {
        let [start, end] =
            [range.start, range.end].map(|own| Formula::within(kernel, own, MOST_DEPTH));
        Some(Self([start?, end?]))
    }

    /// It is for a loop that is proved to have an iteration, if no check fails before it.
    pub(super) fn value(&self, scalars: &[u64]) -> u64 {
        let [start, end] = self.0.each_ref().map(|own| own.value(scalars));
        let count = start
            .zip(end)
            .map(|own| own.1.as_integer() - own.0.as_integer());
        count.map_or(1, |count| count.max(1) as u64)
    }
}
