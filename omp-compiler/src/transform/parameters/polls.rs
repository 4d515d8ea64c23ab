//! Loops that could outlast a fault.

use crate::ir::Label;

/// A test for an earlier fault, at the start of each iteration of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Poll {
    pub label: Label,
    /// Whether a few iterations take long enough to pay for reading the report.
    pub is_heavy: bool,
    /// Whether it can make one iteration of the shared loops endless, while others are short.
    pub is_open_ended: bool,
    /// Whether it is in an iteration of a shared loop, and so has a place in the serial order.
    pub is_ordered: bool,
}
