//! The team schedule, in which a team is a work-group and its threads are real.

use crate::ir::{Label, Memory};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Team {
    pub threads: u32,
    /// For each shared loop, how many loops of its nest are shared. With none, it runs in order.
    pub depths: Vec<(Label, usize)>,
    /// Each `parallel` that may leave some of the threads idle.
    pub partial: Vec<Label>,
    /// The team's memories that go in a scratch buffer, and each team's bytes of it.
    pub spilled: Vec<(Memory, u64)>,
    /// Whether a later kernel combines the teams' reductions and runs the epilogue.
    pub has_epilogue: bool,
}
