//! Reductions with overflow checks, which must fail just where the serial loop's do.

use crate::ir::{Memory, Reduction, Value};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Prefixes {
    pub reductions: Vec<Reduction>,
    /// For each, what every thread's run adds.
    pub totals: Vec<Memory>,
    /// Their overflow checks, which the first kernel leaves out.
    pub checks: Vec<Value>,
}
