//! What a region's directives say about teams and threads, beside its serial IR.
//!
//! The region's own kernel is what one team of one thread would run. `transform::team::form`
//! spells out the teams and the threads as loops.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use omp_syntax::team::Placement;

use super::walk::walk_mut;
use crate::ir::{
    Block, Label, Memory, Reduction, Scalar, Sharing, SiteId, Statement, Value, Variable,
};
use crate::{Merge, Region};

#[derive(Clone, Debug, Default)]
pub struct Teamwork {
    /// By the label of a loop or a scope.
    pub roles: BTreeMap<Label, Role>,
    /// The results of the routines, each a `U32` that the region's own kernel leaves opaque.
    pub queries: HashMap<Value, Query>,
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
    pub is_observed: bool,
    /// The reductions in memory of each loop or `parallel` block, for its threads.
    pub(crate) merges: BTreeMap<Label, Vec<Merged>>,
    /// Those of the region's own directive, for its teams.
    pub(crate) team_merges: Vec<Merged>,
    /// The directives that only real teams can follow, which the region's own kernel lacks.
    pub(crate) withheld: BTreeMap<Label, Sharing>,
    /// Those of them that one thread must run.
    pub(crate) ordered: BTreeSet<Label>,
    /// Why the first loop that has lost its directive did so.
    pub(crate) obstacle: Option<&'static str>,
    /// The name of each `critical`, and whether one with that name is inside or around another.
    pub criticals: BTreeMap<u32, bool>,
    /// The largest `simdlen`, or 0, if the region has a `simd` loop.
    pub(crate) simd: Option<u32>,
    pub(crate) clauses: Verified,
    /// If the region has been made into one row, the loop in that which had the directive.
    pub(crate) carrier: Option<Label>,
}

/// What the lowering has found out about the data clauses.
#[derive(Clone, Debug, Default)]
pub(crate) struct Verified {
    /// One for each construct that has lost its directive.
    pub warnings: Vec<String>,
    /// Whether the region's own loop is one of them.
    pub is_ordered: bool,
    /// That loop, and what it has lost.
    pub overruled: Option<(Label, Sharing)>,
    /// Whether the `teams` block is one of them.
    pub has_one_team: bool,
    /// Each loop that must run in order if this check may fail, and the warning for that.
    pub guarded: Vec<(Label, SiteId, String)>,
    /// For each capture of which the host's tasks have copies, whether they need no identity.
    pub starts_as_value: BTreeMap<u32, bool>,
    /// The type of number that each capture is made of, if an operator can reduce it as those.
    pub numbers: HashMap<Memory, Option<Scalar>>,
    /// Those that are not slices.
    pub variables: HashSet<Memory>,
}

/// A reduction in memory, as teams and their threads do it.
#[derive(Clone, Debug)]
pub(crate) struct Merged {
    pub merge: Merge,
    /// Whether the construct can reach nothing else in the variable's memory.
    pub is_whole: bool,
    /// For the barriers at which the threads meet to merge.
    pub site: SiteId,
}

impl Merged {
    /// Whether a copy of this is also one of `inner`.
    pub fn covers(&self, inner: &Self) -> bool {
        self.merge.memory == inner.merge.memory
            && (self.is_whole || self.merge.first_byte == inner.merge.first_byte)
    }

    pub fn has_floats(&self) -> bool {
        (self.merge.scalars.iter()).any(|(_, scalar)| scalar.is_float())
    }
}

impl Teamwork {
    /// Whether the region can tell how many teams run it.
    pub(crate) fn asks_for_teams(&self) -> bool {
        (self.queries.values()).any(|query| matches!(query, Query::Team | Query::Teams))
    }

    /// Whether the region uses only `teams` and shared loops, and so promises the serial result.
    pub(crate) fn has_serial_meaning(&self) -> bool {
        let is_plain = |role: &Role| matches!(role, Role::Teams(_) | Role::Work(_));
        !self.is_observed || self.queries.is_empty() && self.roles.values().all(is_plain)
    }

    /// Puts back the withheld directives on the loops that pass `test`.
    pub(crate) fn restore(&self, block: &mut Block, test: &impl Fn(&Label) -> bool) {
        walk_mut(block, &mut |statement| {
            if let Statement::For(range) = statement
                && let Some(sharing) = self.withheld.get(&range.label)
                && test(&range.label)
            {
                range.sharing = Some(sharing.clone());
            }
        });
    }

    /// The number of a name's lock. Names that nest share the first, so no order can deadlock.
    pub(crate) fn lock_of(&self, name: u32) -> u32 {
        if self.criticals[&name] {
            return 0;
        }
        let apart = self.criticals.range(..name).filter(|(_, nests)| !**nests);
        u32::from(self.criticals.values().any(|nests| *nests)) + apart.count() as u32
    }

    pub(crate) fn locks(&self) -> u32 {
        let each = self.criticals.keys().map(|name| self.lock_of(*name) + 1);
        each.max().unwrap_or(0)
    }

    /// The fewest threads in a group that run `simdlen` iterations side by side.
    pub(crate) fn lanes(&self) -> u32 {
        self.simd.unwrap_or(0).min(1 << 16).next_power_of_two()
    }
}

impl Region {
    /// A copy with the directives that one team can follow, and none on the loop that stands for the teams.
    pub(crate) fn with_every_directive(&self) -> Self {
        let (mut region, teamwork) = (self.clone(), &self.teamwork);
        teamwork.restore(&mut region.kernel.body, &|label| {
            !teamwork.ordered.contains(label)
        });
        walk_mut(&mut region.kernel.body, &mut |statement| {
            if let Statement::For(range) = statement
                && let Some(Role::Teams(_)) = teamwork.roles.get(&range.label)
            {
                range.sharing = None;
            }
        });
        region
    }
}

#[derive(Clone, Debug)]
pub enum Role {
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
    /// With a hash of its name.
    Critical(u32),
    /// An empty scope. The site has the message for threads that disagree on reaching it.
    Barrier(SiteId),
}

/// A loop whose iterations are dealt out.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub opens_teams: bool,
    /// `num_threads` or 0, if the threads are made for this loop.
    pub opens_parallel: Option<Value>,
    pub teams: Option<Deal>,
    pub threads: Option<Deal>,
    /// Whether the threads are only the lanes of a `simd` loop, and all pass for one.
    pub is_simd: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deal {
    Any,
    Blocks,
    Chunks(Value),
    /// To whichever thread is free.
    Dynamic(Value),
    Guided(Value),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Query {
    Thread,
    Threads,
    Team,
    Teams,
    ThreadLimit,
    Processors,
}

impl Work {
    pub fn is_dynamic(&self) -> bool {
        matches!(self.threads, Some(Deal::Dynamic(_) | Deal::Guided(_)))
    }

    pub fn chunks(&self) -> impl Iterator<Item = Value> {
        [self.teams, self.threads]
            .into_iter()
            .filter_map(|deal| match deal? {
                Deal::Chunks(length) | Deal::Dynamic(length) | Deal::Guided(length) => Some(length),
                _ => None,
            })
    }
}
