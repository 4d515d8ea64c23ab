//! The constructs that say which of a team's threads run what.

use nanoserde::{DeBin, SerBin};

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum Construct {
    /// A block, written as a loop of one iteration that carries the block's data clauses.
    Teams,
    /// The same. Its argument is `num_threads`, or 0.
    Parallel,
    /// A loop with a directive. Its arguments are `num_threads`, the chunk of `schedule`, that
    /// of `dist_schedule` and `simdlen`, each 0 if it is not given.
    Loop(Worksharing),
    /// Code for one thread: the one with this number, modulo the number of threads.
    Turn(u32),
    /// With a hash of its name.
    Critical(u32),
    Barrier,
    /// Its arguments are references to the variables.
    Allocate(Placement),
    Unroll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub struct Worksharing {
    /// Whether it is the region's own loop, for which the teams are made.
    pub opens_teams: bool,
    /// How teams share it, if they do.
    pub teams: Option<Split>,
    pub threads: Threads,
    pub schedule: Split,
    pub nowait: bool,
    pub simd: bool,
}

/// Which threads share a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum Threads {
    None,
    /// `parallel_for`.
    Own,
    /// `for`.
    Enclosing,
    /// `loop`: the enclosing ones if there are any.
    Either,
    /// `simd` alone: threads that stand for the lanes of one.
    Lanes,
}

/// How iterations are dealt out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum Split {
    Any,
    /// One run to each.
    Blocks,
    /// Runs of a given length, to each in turn.
    Chunks,
    /// Runs of a given length, to whichever is free.
    Dynamic,
    /// The same, with runs that shrink to that length.
    Guided,
}

/// Where a team's variable should live. The earlier ones get local memory first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, SerBin, DeBin)]
pub enum Placement {
    Local,
    Any,
    Global,
}
