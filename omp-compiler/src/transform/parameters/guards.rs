//! What keeps a loop right whose dependences are undecided, or lets threads share one that has some.

use std::collections::BTreeSet;

use super::ScratchType;
use crate::analysis::recurrence::Key;
use crate::analysis::recurrence::cursors::Cursor;
use crate::analysis::recurrence::delays::Delay;
use crate::analysis::repeats::Repeats;
use crate::ir::{Label, Memory, Scalar, SiteId};
use crate::{DeviceClass, Target};

/// A rewriting of the region, which is then planned anew.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Guard {
    /// The load of each update that becomes atomic.
    Atomics(BTreeSet<Key>),
    /// Each loop with a directive, and a memory through which its iterations can't disturb each other.
    Marks(BTreeSet<(Label, Memory)>),
    Claims(Claims),
    Ranges(Ranges),
    /// The region's loop, which carries variables, becomes the inner loop of its only row.
    OneRow(OneRow),
    /// Variables carry what inner loops would store and load again.
    Delays(Vec<Delay>),
    /// Inner loops that search for an extreme are respelt, so that threads can share them.
    Searches,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OneRow {
    pub carrier: Label,
    /// The memory, index and type of each scalar that moves to a variable.
    pub cells: BTreeSet<(Memory, u64, Scalar)>,
    /// Whether the loop inside it becomes one with it.
    pub collapses: bool,
    /// Whether its flags, searches and counts are spelt as the analysis knows them.
    pub is_respelt: bool,
}

/// Claims on the range that each iteration of the region's loop fills through a cursor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ranges {
    pub claims: Vec<RangeClaim>,
    /// Zeros at first. It gets the loop's length and its start, and a flag if the ranges don't ascend.
    pub header: Memory,
    /// The type of the loop's index in a message.
    pub shown: Scalar,
    /// The memories that follow the region's.
    pub scratch: Vec<ScratchType>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RangeClaim {
    pub cursor: Cursor,
    /// The position in the loop's body of the statement that has all the stores.
    pub position: usize,
    /// The start and the end of each iteration's range.
    pub table: Memory,
    /// An iteration's number for each scalar of the buffer.
    pub shadow: Memory,
    /// That of the message, which the guard adds to the region's.
    pub site: SiteId,
}

/// The kernels that follow the loop. The last two do nothing if the ranges ascend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RangeCheck {
    Order,
    Stamp,
    Compare,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Claims {
    /// Each with whether it stores.
    pub accesses: BTreeSet<(Key, bool)>,
    /// The loops whose iterations claim. Each has two parameters: its lowest index, and its span.
    pub levels: Vec<Label>,
    /// Holds an iteration's number and two more bits.
    pub word: Scalar,
    pub shadows: Vec<Shadow>,
    pub repeats: Repeats,
    /// Becomes nonzero if an element has two readers.
    pub sharing: Option<Memory>,
    /// The memories that follow the region's.
    pub scratch: Vec<ScratchType>,
    /// If the loop runs twice and takes no atomics, the position of a last parameter that says which
    /// run it is. The first only writes the shadows, and the second compares them.
    pub pass: Option<usize>,
}

/// The claims on a memory's scalars of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shadow {
    pub memory: Memory,
    pub size: u32,
    pub has_readers: bool,
    pub scratch: Memory,
}

impl Ranges {
    /// That of the kernels which compare them.
    pub fn group_size(target: &Target) -> u32 {
        let usual = target.tuning.group_size.min(target.max_group_size);
        if target.class == DeviceClass::Gpu {
            1 << usual.ilog2()
        } else {
            1
        }
    }
}

impl Guard {
    /// See [`Claims::pass`].
    pub fn pass(&self) -> Option<usize> {
        match self {
            Self::Claims(claims) => claims.pass,
            _ => None,
        }
    }
}
