//! The row schedule, in which threads share an iteration's inner loops.

use super::Slot;
use super::tiles::Side;
use super::unroll::Shortcuts;
use crate::analysis::recurrence::folds::Fold;
use crate::ir::{Label, Memory, Scalar};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rows {
    /// The parallel loops, fastest first, with their lengths.
    pub axes: Vec<(Label, Slot)>,
    /// Those that are outside the passes.
    pub outer: Vec<Label>,
    pub count: Slot,
    pub passes: Vec<Pass>,
    pub row_threads: RowThreads,
    /// Set if several groups share a row, so that each pass takes a kernel, and another to end it.
    pub split: Option<Split>,
    /// Whether members see each other's stores, so that barriers must order them.
    pub shares_memory: bool,
    /// Whether they run the only pass past checks that fail, and the first then runs it again.
    pub speculates: bool,
    /// Whether they then hope too that its bounds, which come from data, fit in 31 bits.
    pub hopes_for_low_bounds: bool,
    /// The kernel's own, if it speculates. A driver would spend registers on the row's second run.
    pub groups_per_unit: Option<u32>,
    pub counter: Scalar,
}

/// What one kernel does of each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RowPhase {
    Whole,
    /// Sums up a part of this pass, which is a scan that takes two kernels.
    Totals(usize),
    /// A part of this pass, whose result goes to the scratch buffers.
    Part(usize),
    /// Combines the parts of this pass. After the last, it runs the rest of the row.
    Finish(usize),
}

impl RowPhase {
    pub fn pass(self) -> Option<usize> {
        match self {
            Self::Whole => None,
            Self::Totals(at) | Self::Part(at) | Self::Finish(at) => Some(at),
        }
    }
}

/// A statement of the row's body with a loop that the members share.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pass {
    pub outermost: Label,
    /// The same loop, or one inside it.
    pub shared: Label,
    pub fold: Fold,
    pub side: Side,
    pub shortcuts: Shortcuts,
    /// If the row is split, where its parts leave each scalar of the fold.
    pub scratch: Vec<Memory>,
    /// Set if it is a scan, and the row is split.
    pub chain: Option<Chain>,
}

/// How the parts of a scan learn what comes before them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Chain {
    /// 64-bit words that start as zeros.
    pub board: Memory,
    /// Whether each part is one tile, and waits for the earlier ones. Otherwise a kernel of its own
    /// finds their totals first.
    pub looks_back: bool,
}

impl Chain {
    /// The word that numbers the teams as they start.
    pub const TICKETS: u32 = 0;
    /// The word that is set if the parts' floats can't be trusted.
    pub const DOUBT: u32 = 1;
    /// Where the parts' totals start.
    pub const SLOTS: u32 = 16;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RowThreads {
    pub members: u32,
    /// Whether neighbouring threads take neighbouring rows, and not neighbouring parts of one.
    pub is_across: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Split {
    pub parts: Slot,
    /// Those that combine the parts.
    pub row_threads: RowThreads,
}
