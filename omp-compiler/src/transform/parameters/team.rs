//! The team schedule, in which a team is a work-group and its threads are real.

use crate::ir::{Label, Memory};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Team {
    pub threads: u32,
    /// For each shared loop, how many loops of its nest are shared. With none, it runs in order.
    pub depths: Vec<(Label, usize)>,
    /// Each `parallel` that may leave some of the threads idle.
    pub partial: Vec<Label>,
    pub spilled: Vec<Spill>,
    /// For each of the teams' reductions, a result from each team.
    pub partials: Vec<Memory>,
    pub locks: Option<Memory>,
}

/// One of the team's memories that goes in a scratch buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spill {
    pub memory: Memory,
    pub scratch: Memory,
    /// Each team's part of that.
    pub bytes: u64,
}
