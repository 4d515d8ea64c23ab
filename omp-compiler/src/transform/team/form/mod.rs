//! A region with its teams and its threads written out as loops.

mod merge;
pub mod shared;
mod varying;

use std::collections::{BTreeMap, HashSet};

use crate::ir::structure::{self, any, walk};
use crate::ir::team::{Deal, Merged, Query, Role, Teamwork, Work};
use crate::ir::{
    BinaryOp, Block, Builder, CompareOp, For, Kernel, Label, Memory, Operation, Reduction, Scalar,
    SiteId, Space, Statement, Value,
};
use crate::transform::push_rewritten;
use crate::{Refusal, Region};
use merge::Copies;

/// The parameters that follow the region's: the teams, the threads in each, and the compute units.
pub const SIZES: usize = 3;

#[derive(Debug)]
pub struct Form {
    pub kernel: Kernel,
    /// No loop here opens teams or threads, and no scope is a turn.
    pub roles: BTreeMap<Label, Role>,
    /// The parameter for the threads in a team.
    pub threads: Value,
    /// The private memories that are declared at team level, and so are the team's.
    pub memories: Vec<Memory>,
    /// The values that may differ among the threads of a team.
    pub varying: HashSet<Value>,
    /// The buffers that follow the region's.
    pub copies: Vec<Copies>,
}

/// The loops around a statement.
#[derive(Clone, Default)]
pub(super) struct Place {
    is_nested: bool,
    pub team: Option<Value>,
    /// The thread's number, and how many there are.
    pub thread: Option<(Value, Value)>,
    /// Whether those are the lanes of a `simd` loop.
    is_simd: bool,
    /// What each thread already accumulates by itself.
    reduced: Vec<Reduction>,
    /// The `parallel` whose reductions in memory each thread has copies of.
    merged: Option<Label>,
}

pub(super) struct Former<'a> {
    teamwork: &'a Teamwork,
    pub roles: BTreeMap<Label, Role>,
    pub sizes: [Value; SIZES],
    pub copies: Vec<Copies>,
    /// The private memories that are declared inside a `parallel`.
    pub thread_memories: HashSet<Memory>,
}

impl Form {
    pub fn new(region: &Region) -> Result<Self, Refusal> {
        let mut kernel = region.kernel.clone();
        let mut body = std::mem::take(&mut kernel.body);
        region.teamwork.restore(&mut body, &|_| true);
        let mut builder = Builder::new(kernel);
        let mut former = Former {
            teamwork: &region.teamwork,
            roles: BTreeMap::new(),
            sizes: [(); SIZES].map(|()| builder.parameter(Scalar::U64)),
            copies: Vec::new(),
            thread_memories: HashSet::new(),
        };
        former.block(&mut builder, body, &Place::default());
        let Former {
            roles,
            sizes,
            copies,
            ..
        } = former;
        let kernel = shared::move_to_memory(builder.finish(), &roles, &region.teamwork)?;
        let mut form = Self {
            varying: HashSet::new(),
            memories: Vec::new(),
            threads: sizes[1],
            kernel,
            roles,
            copies,
        };
        form.refuse_escapes()?;
        form.memories = form.reserved_by_teams(&form.kernel.body);
        form.varying = varying::find(&form);
        Ok(form)
    }

    pub fn role(&self, statement: &Statement) -> Option<&Role> {
        match statement {
            Statement::For(For { label, .. }) | Statement::Scope { label, .. } => {
                self.roles.get(label)
            }
            _ => None,
        }
    }

    /// The position of the top-level loop over the teams, and its reductions.
    pub fn league(&self, body: &[Statement]) -> Option<(usize, &[Reduction])> {
        (body.iter().enumerate()).find_map(|(at, statement)| match self.role(statement)? {
            Role::Teams(reductions) => Some((at, &reductions[..])),
            _ => None,
        })
    }

    /// Each `parallel` in the region.
    pub fn parallels(&self) -> Vec<&For> {
        let mut found = Vec::new();
        walk(&self.kernel.body, |statement| {
            if let (Statement::For(range), Some(Role::Parallel { .. })) =
                (statement, self.role(statement))
            {
                found.push(range);
            }
        });
        found
    }

    /// The kernel with only a thread's own memory left private.
    pub fn without_team_memory(&self) -> Kernel {
        let mut kernel = self.kernel.clone();
        for memory in &self.memories {
            kernel.memories[*memory].space = Space::Local { bytes: 0 };
        }
        kernel
    }

    /// The site of the first barrier in `block`.
    pub fn first_barrier(&self, block: &[Statement]) -> Option<SiteId> {
        let mut first = None;
        walk(block, |statement| {
            if let Some(Role::Barrier(site)) = self.role(statement) {
                first.get_or_insert(*site);
            }
        });
        first
    }

    /// The site of a barrier that threads may disagree on reaching.
    pub fn divergent_barrier(&self) -> Option<SiteId> {
        let may_diverge = |statement: &Statement| {
            let whole = std::slice::from_ref(statement);
            let inputs = structure::inputs(statement);
            statement.blocks().next().is_some()
                && inputs.iter().any(|input| self.varying.contains(input))
                && (self.first_barrier(whole).is_some() || structure::jumps_out(whole, None))
        };
        let mut divergent = self.parallels();
        divergent.retain(|range| any(&range.body, may_diverge));
        (divergent.iter()).find_map(|range| self.first_barrier(&range.body))
    }

    fn reserved_by_teams(&self, block: &[Statement]) -> Vec<Memory> {
        let reserved = |statement: &Statement| match (statement, self.role(statement)) {
            (Statement::Reserve(memory), _) => vec![*memory],
            (_, Some(Role::Parallel { .. })) => Vec::new(),
            _ => Vec::from_iter(
                statement
                    .blocks()
                    .flat_map(|inner| self.reserved_by_teams(inner)),
            ),
        };
        block.iter().flat_map(reserved).collect()
    }

    /// Teams share nothing but buffers, so only a reduction carries a variable out of them.
    fn refuse_escapes(&self) -> Result<(), Refusal> {
        let Some((at, reductions)) = self.league(&self.kernel.body) else {
            return Ok(());
        };
        let teams = &self.kernel.body[at..=at];
        let mut assigned = structure::outer_assignments(teams);
        assigned.retain(|variable| reductions.iter().all(|own| own.variable != *variable));
        if assigned.is_empty() && !structure::writes_outer_private(&self.kernel, teams) {
            return Ok(());
        }
        Err(Refusal::Unsupported(
            "its teams set a variable that outlives them, other than by a reduction. \
             Write the value to a slice"
                .into(),
        ))
    }
}

impl<'a> Former<'a> {
    pub(super) fn block(&mut self, builder: &mut Builder, block: Block, place: &Place) {
        let teamwork = self.teamwork;
        let nested = Place {
            is_nested: true,
            ..place.clone()
        };
        for statement in block {
            match statement {
                Statement::Let(value) if let Some(query) = teamwork.queries.get(&value) => {
                    let answer = self.answer(builder, *query, place);
                    builder.kernel.values[value].operation = Operation::Cast(answer);
                    builder.push(statement);
                }
                Statement::For(range) if let Some(role) = teamwork.roles.get(&range.label) => {
                    self.directed_loop(builder, range, role, place);
                }
                Statement::Scope { label, body }
                    if let Some(Role::Turn(turn)) = teamwork.roles.get(&label) =>
                {
                    let [thread, threads] = [Query::Thread, Query::Threads]
                        .map(|query| self.answer(builder, query, place));
                    let mut owner = builder.number(Scalar::U64, *turn);
                    if *turn > 0 {
                        owner = builder.binary(BinaryOp::Rem, owner, threads);
                    }
                    let is_own = builder.compare(CompareOp::Eq, thread, owner);
                    builder.if_then(is_own, |builder| self.block(builder, body, &nested));
                }
                Statement::Reserve(memory) if place.thread.is_some() => {
                    self.thread_memories.insert(memory);
                    builder.push(statement);
                }
                other => {
                    if let Statement::Scope { label, .. } = &other {
                        let role = teamwork.roles.get(label);
                        self.roles.extend(role.map(|role| (*label, role.clone())));
                    }
                    push_rewritten(builder, other, |builder, inner| {
                        self.block(builder, inner, &nested)
                    });
                }
            }
        }
    }

    fn answer(&self, builder: &mut Builder, query: Query, place: &Place) -> Value {
        let [teams, threads, units] = self.sizes;
        let [zero, one] = [0, 1].map(|number| builder.number(Scalar::U64, number));
        let thread = place.thread.filter(|_| !place.is_simd);
        match query {
            Query::Thread => thread.map_or(zero, |(thread, _)| thread),
            Query::Threads => thread.map_or(one, |(_, threads)| threads),
            Query::Team => place.team.unwrap_or(zero),
            Query::Teams => teams,
            Query::ThreadLimit => threads,
            Query::Processors => units,
        }
    }

    fn directed_loop(&mut self, builder: &mut Builder, range: For, role: &Role, place: &Place) {
        let inside = |this: &mut Self, builder: &mut Builder, place: &Place| {
            this.block(builder, range.body.clone(), place);
        };
        match role {
            Role::Teams(reductions) => self.teams(builder, reductions, place, inside),
            Role::Parallel { wanted, reductions } => {
                self.parallel(
                    builder,
                    *wanted,
                    (reductions, Some(range.label)),
                    place,
                    inside,
                );
            }
            Role::Work(work) if range.sharing.is_some() => self.work(builder, range, *work, place),
            // A loop around it runs in order, and has taken its directive away.
            Role::Work(_) => self.counted_loop(builder, range, place),
            _ => unreachable!("the other roles are those of scopes"),
        }
    }

    fn counted_loop(&mut self, builder: &mut Builder, mut range: For, place: &Place) {
        let inside = Place {
            is_nested: true,
            ..place.clone()
        };
        let body = std::mem::take(&mut range.body);
        range.body = builder.block(|builder| self.block(builder, body, &inside));
        builder.push(Statement::For(range));
    }

    fn merges_of(&self, label: Option<Label>) -> Vec<&'a Merged> {
        let merges = label.and_then(|label| self.teamwork.merges.get(&label));
        merges.into_iter().flatten().collect()
    }

    fn work(&mut self, builder: &mut Builder, mut range: For, mut work: Work, place: &Place) {
        let sharing = range.sharing.as_mut().expect("the loop has a directive");
        let reductions = sharing.reductions.clone();
        if std::mem::take(&mut work.opens_teams) && !place.is_nested {
            return self.teams(builder, &reductions, place, |this, builder, place| {
                this.work(builder, range.clone(), work, place);
            });
        }
        if let Some(wanted) = work.opens_parallel.take() {
            let place = &Place {
                is_simd: work.is_simd,
                ..place.clone()
            };
            let reduced = (&reductions[..], Some(range.label));
            return self.parallel(builder, wanted, reduced, place, |this, builder, place| {
                this.work(builder, range.clone(), work, place);
            });
        }
        (sharing.reductions).retain(|own| work.threads.is_some() && !place.reduced.contains(own));
        let (mut merges, outer) = (
            self.merges_of(Some(range.label)),
            self.merges_of(place.merged),
        );
        merges.retain(|own| work.threads.is_some() && !outer.iter().any(|outer| outer.covers(own)));

        // Only integers give the same bits whichever thread takes an iteration.
        let is_float = |own: &Reduction| builder.kernel.variables[own.variable].scalar.is_float();
        let shows_order = reductions.iter().chain(&place.reduced).any(is_float)
            || merges.iter().chain(&outer).any(|own| own.has_floats());
        if let Some(Deal::Dynamic(chunk) | Deal::Guided(chunk)) = work.threads
            && (shows_order || matches!(work.teams, Some(Deal::Chunks(_))))
        {
            work.threads = Some(Deal::Chunks(chunk));
        }
        self.roles.insert(range.label, Role::Work(work));
        self.merging_threads(builder, &merges, place, &mut |this, builder| {
            this.counted_loop(builder, range.clone(), place);
        });
    }

    fn teams(
        &mut self,
        builder: &mut Builder,
        reductions: &[Reduction],
        place: &Place,
        fill: impl Fn(&mut Self, &mut Builder, &Place),
    ) {
        let (role, merges) = (Role::Teams(reductions.to_vec()), &self.teamwork.team_merges);
        let mut copies = Vec::new();
        self.each(builder, self.sizes[0], role, |this, builder, team| {
            let inside = Place {
                is_nested: true,
                team: Some(team),
                ..place.clone()
            };
            copies = this.merging_teams(builder, merges, &inside, &mut |this, builder| {
                fill(this, builder, &inside)
            });
        });
        for (merged, memory) in merges.iter().zip(copies) {
            self.fold_teams(builder, merged, memory);
        }
    }

    pub(super) fn all_threads(
        &mut self,
        builder: &mut Builder,
        place: &Place,
        fill: impl Fn(&mut Self, &mut Builder, &Place),
    ) {
        let wanted = builder.number(Scalar::U64, 0);
        self.parallel(builder, wanted, (&[], None), place, fill);
    }

    /// `merged` is the construct whose reductions in memory the threads have copies of.
    fn parallel(
        &mut self,
        builder: &mut Builder,
        wanted: Value,
        (reductions, merged): (&[Reduction], Option<Label>),
        place: &Place,
        fill: impl Fn(&mut Self, &mut Builder, &Place),
    ) {
        let (all, asked) = (self.sizes[1], builder.cast(wanted, Scalar::U64));
        let is_absent = builder.compare_with(CompareOp::Eq, asked, 0);
        let granted = builder.binary(BinaryOp::Min, asked, all);
        let threads = builder.select(is_absent, all, granted);
        let role = Role::Parallel {
            wanted,
            reductions: reductions.to_vec(),
        };
        self.each(builder, threads, role, |this, builder, thread| {
            let inside = Place {
                is_nested: true,
                thread: Some((thread, threads)),
                reduced: reductions.to_vec(),
                merged,
                ..place.clone()
            };
            let merges = this.merges_of(merged);
            this.merging_threads(builder, &merges, &inside, &mut |this, builder| {
                fill(this, builder, &inside)
            });
        });
    }

    fn each(
        &mut self,
        builder: &mut Builder,
        count: Value,
        role: Role,
        fill: impl FnOnce(&mut Self, &mut Builder, Value),
    ) {
        let zero = builder.number(Scalar::U64, 0);
        let mut range = builder.empty_loop(zero, count);
        self.roles.insert(range.label, role);
        range.body = builder.block(|builder| fill(self, builder, range.index));
        builder.push(Statement::For(range));
    }
}
