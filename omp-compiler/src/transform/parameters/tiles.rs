//! The schedules in which a work-group takes a tile of iterations.

use super::Slot;
use super::unroll::Shortcuts;
use crate::ir::{Label, Memory, Scalar, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    /// Fastest first.
    pub axes: Vec<Axis>,
    /// One for each axis.
    pub sides: Vec<Side>,
    /// They hold where all of a thread's copies are in the interior.
    pub shortcuts: Shortcuts,
    pub counter: Scalar,
    /// How many tiles there are, if each group takes several.
    pub tiles: Option<Slot>,
    /// The innermost loop of the nest.
    pub innermost: Label,
    /// Whether the loops run all of their iterations every time.
    pub is_rectangular: bool,
    pub staging: Option<Staging>,
    /// With the index at which each buffer's first record starts.
    pub records: Vec<(Records, Slot)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub label: Label,
    pub tiles: Slot,
    pub trips: Slot,
    /// How many iterations at each end are not in the interior.
    pub margin: Slot,
    /// The first tile starts this many iterations early, so that tiles are aligned in memory.
    pub shift: Slot,
    /// Each step along this axis starts the fastest axis so many iterations later, modulo its run.
    /// Rows of any length then have aligned vectors.
    pub skew: u32,
}

/// How the threads of a group cover a tile along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Side {
    pub threads: u32,
    /// Each takes this many adjacent iterations,
    pub run: u32,
    /// this many times, in turn with the others.
    pub repeats: u32,
}

impl Side {
    pub const ONE: Self = Self {
        threads: 1,
        run: 1,
        repeats: 1,
    };

    pub fn copies(self) -> u32 {
        self.run * self.repeats
    }

    pub fn extent(self) -> u32 {
        self.threads * self.copies()
    }

    /// How far a copy is from its thread's first.
    pub fn offset(self, copy: u32) -> u32 {
        copy / self.run * self.threads * self.run + copy % self.run
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Records {
    pub memory: Memory,
    /// A type with the size of every field.
    pub scalar: Scalar,
    pub fields: u32,
    /// Bits for the fields that the loop touches, and for those that it may store.
    pub touched: u64,
    pub stored: u64,
    /// Whether the records must be copied in first.
    pub is_fetched: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Staging {
    /// The loads that go through local memory.
    pub loads: Vec<Value>,
    /// How the group covers the same tile to fetch them, with the second axis fastest.
    pub sides: Vec<Side>,
}
