//! The plain schedule, in which threads share out the iterations of the parallel loops.

use super::Slot;
use super::contraction::Contraction;
use super::histogram::Histograms;
use super::merge::Privatization;
use super::prefixes::Prefixes;
use super::rows::Rows;
use super::tiles::Tiling;
use crate::ir::{Label, Scalar};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Plain {
    pub division: Division,
    pub group_size: [u32; 3],
    /// One for each of the region's merges.
    pub privatizations: Vec<Privatization>,
    pub histograms: Histograms,
    pub prefixes: Prefixes,
}

/// How the threads divide the nest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Division {
    /// An iteration at a time. The axes are fastest first, and the first three are a group's.
    Iterations(Vec<Axis>, Spread),
    Tiles(Tiling),
    Rows(Rows),
    Contraction(Box<Contraction>),
}

impl Plain {
    pub fn is_unrolled(&self) -> bool {
        !matches!(self.division, Division::Iterations(..))
    }

    pub fn is_contraction(&self) -> bool {
        matches!(self.division, Division::Contraction(_))
    }

    pub fn shares_inner_loops(&self) -> bool {
        matches!(self.division, Division::Rows(_) | Division::Contraction(_))
    }

    /// Whether it compares indices as 64-bit numbers, which narrowing would hide from it.
    pub fn counts_wide(&self) -> bool {
        matches!(
            self.division,
            Division::Tiles(Tiling {
                counter: Scalar::U64,
                ..
            }) | Division::Rows(Rows {
                counter: Scalar::U64,
                ..
            })
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub label: Label,
    /// How many groups lie along it.
    pub groups: Slot,
}

/// Which of a loop's iterations a thread takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spread {
    /// One at most.
    Once,
    /// Every n-th, so that neighbouring threads read neighbouring memory.
    Strided,
    /// A run of them, which suits a CPU's caches.
    Chunked,
}
