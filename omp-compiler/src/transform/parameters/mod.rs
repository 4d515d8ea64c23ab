//! What a plan asks of each schedule: only the choices that change the generated code.

pub mod contraction;
pub mod faults;
pub mod guards;
pub mod histogram;
pub mod merge;
pub mod persistent;
pub mod plain;
pub mod polls;
pub mod prefixes;
pub mod rows;
pub mod team;
pub mod tensor;
pub mod tiles;
pub mod unroll;

use crate::analysis::reshape::Reshape;
use crate::ir::{Label, Memory, Scalar, SiteId, Value};
use guards::Guard;

/// With the region and the target, this alone determines the kernels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Plan {
    /// The condition and site of each check that stays, sorted.
    pub(crate) checks: Vec<(Value, SiteId)>,
    pub(crate) prints: bool,
    pub(crate) faults: faults::Faults,
    pub(crate) polls: Vec<polls::Poll>,
    /// The only 64-bit integers that keep their width, sorted. `None` keeps all.
    pub(crate) wide: Option<Vec<Value>>,
    /// Each step of a running sum that is fused, and its product, sorted.
    pub(crate) fused: Vec<[Value; 2]>,
    pub(crate) schedule: Schedule,
    /// A team schedule has its own.
    pub(crate) epilogue: Option<Epilogue>,
    pub(crate) kernels: Vec<Entry>,
    /// The memories that follow the region's.
    pub(crate) scratch: Vec<ScratchType>,
    /// Loops that share the threads of another, each with that other's label.
    pub(crate) twins: Vec<(Label, Label)>,
    /// How many `U64` arguments follow the region's parameters.
    pub(crate) extras: usize,
    /// What is first done to the nest, in order.
    pub(crate) reshapes: Vec<Reshape>,
    /// What is done to the region before that, in order.
    pub(crate) guards: Vec<Guard>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Schedule {
    /// One thread runs the region as it is written.
    Serial,
    /// The same in the interpreter, which watches these loops for races between their iterations.
    Checked(Vec<Label>),
    Plain(Box<plain::Plain>),
    Team(team::Team),
    Persistent(persistent::Persistent),
}

/// One of a plan's kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Entry {
    pub purpose: Purpose,
    /// Whether it is in the first run of a loop that [runs twice](guards::Claims::pass).
    pub only_claims: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    /// Runs the prologue and the nest.
    Main,
    /// Does part of that, where several teams share each row.
    Row(rows::RowPhase),
    /// Finds what each thread's run adds to the reductions that have overflow checks.
    Totals,
    /// Checks that the ranges which the iterations have filled do not overlap.
    Ranges(guards::RangeCheck),
    /// Merges the threads' copies of the reductions in memory.
    Merge(merge::Step),
    /// Combines the reductions, and runs what follows the nest.
    Epilogue,
    /// Computes this factor of the products, two to each, in the layout that tensor cores take.
    Pack(usize),
    /// Adds up the slices of a contraction.
    Gather,
    /// Opens the locks of `critical`.
    Unlock,
}

/// The kernel that combines a nest's reductions, and runs what follows it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Epilogue {
    /// The nest's last kernel.
    pub follows: Purpose,
    /// For each reduction, a result from each of that kernel's groups.
    pub partials: Vec<Memory>,
    pub groups: Slot,
    pub threads: u32,
}

/// What a kernel knows of a scratch buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScratchType {
    pub name: &'static str,
    pub element: Option<Scalar>,
}

impl Plan {
    /// Whether the kernels write a report that the host must read.
    pub fn reports(&self) -> bool {
        self.prints || !self.checks.is_empty()
    }
}

/// The position of an extra argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slot(pub usize);
