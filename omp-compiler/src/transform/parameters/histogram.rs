//! Updates that a work-group first gathers in its local memory.

use super::Slot;
use crate::ir::{BinaryOp, Memory, Scalar, SiteId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Histogram {
    pub memory: Memory,
    pub scalar: Scalar,
    pub op: BinaryOp,
    /// How many scalars the buffer has, and a power of two that is no less.
    pub length: Slot,
    pub capacity: u32,
    pub copies: u32,
    /// The overflow check of its updates, which adding the copies makes too.
    pub check: Option<SiteId>,
}

/// The same for a buffer that does not fit there. A group keeps the lines that it updates first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub memory: Memory,
    pub scalar: Scalar,
    pub op: BinaryOp,
    /// A power of two, and at least 2.
    pub lines: u32,
}

impl Window {
    /// The scalars of a line.
    pub const LINE: u32 = 32;
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Histograms {
    pub whole: Vec<Histogram>,
    pub windows: Vec<Window>,
}
