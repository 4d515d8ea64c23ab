//! What keeps a loop right whose dependences are undecided.

use std::collections::BTreeSet;

use super::ScratchType;
use crate::analysis::recurrence::Key;
use crate::analysis::repeats::Repeats;
use crate::ir::{Label, Memory, Scalar};

/// A rewriting of the region, which is then planned anew.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Guard {
    /// The load of each update that becomes atomic.
    Atomics(BTreeSet<Key>),
    /// Each loop with a directive, and a memory through which its iterations can't disturb each other.
    Marks(BTreeSet<(Label, Memory)>),
    Claims(Claims),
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

impl Guard {
    /// See [`Claims::pass`].
    pub fn pass(&self) -> Option<usize> {
        match self {
            Self::Atomics(_) | Self::Marks(_) => None,
            Self::Claims(claims) => claims.pass,
        }
    }
}
