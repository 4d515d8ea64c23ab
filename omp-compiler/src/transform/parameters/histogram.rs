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
