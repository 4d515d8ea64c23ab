//! Reductions with overflow checks, which must fail just where the serial loop's do.

use crate::ir::{Reduction, Value};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Prefixes {
    pub reductions: Vec<Reduction>,
    /// Their overflow checks, which the first kernel leaves out.
    pub checks: Vec<Value>,
}
