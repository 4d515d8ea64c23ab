//! `#[omp(atomic)]`, with every statement form brought to one shape.

use nanoserde::{DeBin, SerBin};

use crate::{BinaryOperator, Comparison, Expr, Position, Slot};

/// Its value is what the place held before.
#[derive(Clone, Debug, SerBin, DeBin)]
pub struct Atomic {
    pub place: Expr,
    pub action: AtomicAction,
    /// For an update whose operator may be the user's.
    pub overload: Option<Slot>,
    /// Worked out once, before the place is touched.
    pub operands: Vec<Expr>,
    /// Other places, which are assigned afterwards.
    pub captures: Vec<(AtomicOutcome, Expr)>,
    pub at: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum AtomicAction {
    Read,
    Write,
    /// `x = x op e`.
    Update(BinaryOperator),
    /// `x = e op x`.
    UpdateReversed(BinaryOperator),
    Min,
    Max,
    /// If the place compares so with the first operand, it becomes the last.
    Replace(Comparison),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum AtomicOutcome {
    Old,
    New,
    /// Whether the comparison held.
    Replaced,
    /// The old value, which is assigned only if the comparison did not hold.
    Kept,
}
