//! The persistent schedule, in which one kernel runs many parallel loops with barriers between them.

use super::Slot;
use crate::ir::{Label, Memory};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Persistent {
    pub threads: u32,
    pub phases: Vec<Phase>,
    /// If there are several teams, the count of their arrivals at barriers.
    pub arrivals: Option<Memory>,
}

/// A nest of parallel loops.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Phase {
    /// Outermost first, each with the number of threads that lie along it.
    pub levels: Vec<(Label, Slot)>,
    /// Whether its threads must agree afterwards on whether any has faulted.
    pub may_fault: bool,
    /// If there are several teams, where they leave each reduction, and then that answer.
    pub partials: Vec<Memory>,
}
