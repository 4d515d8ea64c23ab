//! What a region's directives say about teams and threads, beside its serial IR.
//!
//! The region's own kernel is what one team of one thread would run. Its [`Form`] spells out the
//! teams and the threads as loops, so that the analysis proves checks for every one of them.

mod form;
mod shared;
mod varying;

use std::collections::{BTreeMap, HashMap, HashSet};

use omp_syntax::team::Placement;

pub(crate) use form::{Form, SIZES};
pub(crate) use shared::{from_stored, to_stored};

use crate::ir::{Label, Memory, Reduction, SiteId, Value, Variable};

#[derive(Clone, Debug, Default)]
pub struct Teamwork {
    /// By the label of a loop or a scope.
    pub(crate) roles: BTreeMap<Label, Role>,
    /// The results of the routines, each a `U32` that the region's own kernel leaves opaque.
    pub(crate) queries: HashMap<Value, Query>,
    pub(crate) placements: HashMap<Memory, Placement>,
    /// Loops that fill or copy an array, whose iterations are independent.
    pub(crate) copies: HashSet<Label>,
    /// The parts of references and iterators, which are only valid together.
    pub(crate) tied: HashSet<Variable>,
    /// The memories that hold a copy of a team's variable while it is updated atomically.
    pub(crate) aliases: HashMap<Memory, Variable>,
    /// What is read from each of those afterwards, to assign to the variable.
    pub(crate) write_backs: HashSet<Value>,
    /// Where the source assigns each value to a team's variable.
    pub(crate) assignments: HashMap<(Variable, Value), SiteId>,
    /// Whether the region can tell how many threads run it.
    pub(crate) is_observed: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Role {
    /// A loop with one iteration for each team.
    Teams(Vec<Reduction>),
    /// A loop with one iteration for each thread. `wanted` is `num_threads`, or 0.
    Parallel {
        wanted: Value,
        reductions: Vec<Reduction>,
    },
    Work(Work),
    /// A scope for the thread with this number, modulo the number of threads.
    Turn(u32),
    Critical,
    /// An empty scope. The site has the message for threads that disagree on reaching it.
    Barrier(SiteId),
}

/// A loop whose iterations are dealt out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    pub opens_teams: bool,
    /// `num_threads` or 0, if the threads are made for this loop.
    pub opens_parallel: Option<Value>,
    pub teams: Option<Deal>,
    pub threads: Option<Deal>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Deal {
    Any,
    Blocks,
    Chunks(Value),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Query {
    Thread,
    Threads,
    Team,
    Teams,
    ThreadLimit,
    Processors,
}

impl Work {
    pub fn chunks(&self) -> impl Iterator<Item = Value> {
        [self.teams, self.threads]
            .into_iter()
            .filter_map(|deal| match deal? {
                Deal::Chunks(length) => Some(length),
                _ => None,
            })
    }
}
