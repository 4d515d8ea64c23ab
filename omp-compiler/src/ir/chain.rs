//! What the runtime and the lowering agree on about a region that is an iterator chain.
//!
//! The runtime adds five captures after the user's:
//!
//! | Capture | Holds |
//! |---|---|
//! | Window | Three `usize`s: the first and the end of the source's positions to run, and the room that each has for its items |
//! | Header | One `usize`: how many items are [`Packed`](Output::Packed), or a [`Found`] |
//! | Output | The items, their positions or the result. Its name says which [`Request`] it is for. |
//! | Counts | For each position, how many items it has given, as `u32`s. For [`Rows`](Output::Rows), one more than its row's length. |
//! | Scratch | [`SCRATCH_BYTES`] of zeros |

use super::formula::Formula;
use super::{BinaryOp, Scalar};

pub const SCRATCH_BYTES: usize = 4096;

/// What the runtime wants of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// What the chain's consumer gives.
    Result,
    /// For a consumer that picks an item which can't be copied back: the source's position for it.
    ResultPosition,
    /// Every item, for the host to consume.
    Items,
    /// The same, unless one is a `None` or an `Err`. The first of those is then the exit.
    ItemsUntilFailure,
    /// The source's position for every item.
    Positions,
    /// The elements of every item, which is a `Vec`.
    Rows,
    /// What every `Ok` holds, unless there is an `Err`. The first one's position is then the exit.
    Successes,
}

impl Request {
    const ALL: [Self; 7] = [
        Self::Result,
        Self::ResultPosition,
        Self::Items,
        Self::ItemsUntilFailure,
        Self::Positions,
        Self::Rows,
        Self::Successes,
    ];

    /// The output's name, which no variable can have.
    pub fn name(self) -> &'static str {
        match self {
            Self::Result => "the result",
            Self::ResultPosition => "the result's position",
            Self::Items => "the items",
            Self::ItemsUntilFailure => "the items before a failure",
            Self::Positions => "the items' positions",
            Self::Rows => "the rows",
            Self::Successes => "the values before a failure",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|own| own.name() == name)
    }

    pub fn is_for_positions(self) -> bool {
        matches!(self, Self::ResultPosition | Self::Positions)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Chain {
    /// How many positions the kernel runs. Without it, a kernel whose output has too little room
    /// exits at once with that number.
    pub count: Option<Formula>,
    /// Whether it runs only the window's positions.
    pub has_window: bool,
    pub output: Output,
    /// What its closures do besides giving items.
    pub writes: bool,
    pub prints: bool,
}

/// How a kernel gives what was requested.
#[derive(Clone, Debug, Default)]
pub enum Output {
    /// By an exit, if there is a result.
    #[default]
    Exit,
    /// Each position gives as many items as the product of these, and they lie in order.
    Dense(Vec<Formula>),
    /// The items lie end to end, and the header counts them.
    Packed,
    /// Each position fills its own room, and counts its items even if they don't fit.
    Counted {
        /// Whether a position may give more than one.
        may_overflow: bool,
    },
    /// Each position has one row in its room, or none. A row that doesn't fit exits with its length.
    Rows,
    /// The output has an item if the header says so.
    Item,
    /// The output has the result.
    Total {
        /// Whether threads share the loop.
        is_parallel: bool,
        /// How two results combine, if every number of one is a running total.
        folds: Option<Vec<Fold>>,
    },
    /// The consumer must see the items in order, so the kernel gives nothing.
    Declined,
}

/// The number at an offset in a result, and the operator that folds it.
pub type Fold = (usize, Scalar, BinaryOp);

/// The header of an [`Output::Item`].
#[derive(Clone, Copy)]
pub enum Found {
    Nothing,
    Item,
    /// A NaN has left the items with no order, or every key is the one that the search starts from.
    Doubt,
}
