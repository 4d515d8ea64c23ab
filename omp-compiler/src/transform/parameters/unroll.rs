//! What lets a thread run several iterations as one stretch of code with no branches.

use crate::analysis::interior::Settled;
use crate::ir::{Label, Memory, Scalar, Value};

/// An access's memory, index and type.
pub type Site = (Memory, Value, Scalar);

/// What holds in every copy of a stretch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shortcuts {
    /// Sorted.
    pub settled: Vec<(Value, Settled)>,
    /// Inner loops that always have this many iterations.
    pub unrolled: Vec<(Label, u32)>,
    /// Longer ones, and how many iterations a strip of each has.
    pub strips: Vec<(Label, u32)>,
    pub alignments: Vec<Alignment>,
    /// Loads under a condition that do no harm without it.
    pub harmless: Vec<Site>,
}

/// An access's index modulo a vector's length, which tells where aligned vectors start.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Alignment {
    pub access: Site,
    pub modulus: u32,
    /// In a thread's first copy, and the first iteration of each unrolled loop.
    pub residue: u32,
    /// What each further copy along a loop, or each further iteration of one, adds.
    pub steps: Vec<(Label, u32)>,
}

impl Shortcuts {
    /// For copies that may start anywhere.
    pub fn unaligned(&self) -> Self {
        Self {
            alignments: Vec::new(),
            ..self.clone()
        }
    }
}
