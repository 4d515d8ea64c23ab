//! What a plan asks of each schedule: only the choices that change the generated code.

pub mod contraction;
pub mod guards;
pub mod histogram;
pub mod lanes;
pub mod merge;
pub mod plain;
pub mod polls;
pub mod prefixes;
pub mod rows;
pub mod team;
pub mod tensor;
pub mod tiles;

use crate::ir::{Label, SiteId, Value};
use guards::Guard;

/// With the region and the target, this alone determines the kernels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Plan {
    /// The condition and site of each check that stays, sorted.
    pub(crate) checks: Vec<(Value, SiteId)>,
    pub(crate) prints: bool,
    pub(crate) polls: Vec<polls::Poll>,
    /// The only 64-bit integers that keep their width, sorted. `None` keeps all.
    pub(crate) wide: Option<Vec<Value>>,
    /// Each step of a running sum that is fused, and its product, sorted.
    pub(crate) fused: Vec<[Value; 2]>,
    pub(crate) schedule: Schedule,
    /// Loops that share the threads of another, each with that other's label.
    pub(crate) twins: Vec<(Label, Label)>,
    /// How many `U64` arguments follow the region's parameters.
    pub(crate) extras: usize,
    /// How many times the region's outermost loop is first cut in two.
    pub(crate) cuts: usize,
    /// What is done to the region before that, in order.
    pub(crate) guards: Vec<Guard>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Schedule {
    /// One thread runs the region as it is written.
    Serial,
    /// The same in the interpreter, which watches these loops for races between their iterations.
    Checked(Vec<Label>),
    Plain(plain::Plain),
    Contraction(contraction::Contraction),
    Team(team::Team),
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
