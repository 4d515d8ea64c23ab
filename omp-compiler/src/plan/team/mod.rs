//! Plans the team schedule, in which a team is a work-group and its threads are real.

mod size;

use std::collections::HashSet;

use super::plain::traffic;
use super::polls::{self, Runs};
use super::{Draft, Launch, Problem};
use crate::analysis::{Analyser, Arguments, LoopFacts, league, teams};
use crate::collective::{BROADCAST_BYTES, carrier};
use crate::ir::structure::{self, any};
use crate::ir::team::Role;
use crate::ir::{For, Handle, Kernel, Scalar, Space};
use crate::transform::parameters::team::{Spill, Team};
use crate::transform::parameters::{Purpose, Schedule};
use crate::transform::team::form::{Form, SIZES};
use crate::{DeviceClass, Refusal, Region, Target};
use size::Sizer;

/// The widest scalar, and what local memory is aligned to.
const SLOT_BYTES: u64 = 16;

/// What planning teams needs, whatever the parameters are.
#[derive(Debug)]
pub struct TeamPlanner {
    /// The region, as the search for races should see it.
    pub excused: Region,
    form: Result<(Form, Analyser), Refusal>,
    /// If the team has arrays, the excused kernel with those where the analysis sees them.
    in_memory: Option<(Kernel, Analyser)>,
}

impl TeamPlanner {
    /// `None` if only the region's own loop has a directive, and nothing observes threads.
    pub fn new(region: &Region) -> Option<Self> {
        let is_inner = |role: &Role| matches!(role, Role::Work(work) if !work.opens_teams);
        let teamwork = &region.teamwork;
        (teamwork.is_observed || teamwork.roles.values().any(is_inner)).then_some(())?;
        let (excused, form) = (teams::excuse(region), Form::new(region));
        let all = form.iter().flat_map(|form| &form.memories);
        let arrays = Vec::from_iter(all.filter(|own| own.index() < region.kernel.memories.len()));
        let in_memory = (!arrays.is_empty()).then(|| {
            let mut kernel = excused.kernel.clone();
            for array in arrays {
                kernel.memories[*array].space = Space::Local { bytes: 0 };
            }
            let analyser = Analyser::new(&kernel);
            (kernel, analyser)
        });
        Some(Self {
            excused,
            in_memory,
            form: form.map(|form| {
                let analyser = Analyser::new(&form.kernel);
                (form, analyser)
            }),
        })
    }

    pub fn steering(&self) -> impl Iterator<Item = usize> {
        let own = self.excused.kernel.parameters.len();
        let all = self
            .form
            .iter()
            .flat_map(|(_, analyser)| analyser.steering());
        all.copied().filter(move |position| *position < own)
    }

    pub fn hide(&mut self, hidden: &[usize]) {
        let formed = self.form.iter_mut().map(|own| &mut own.1);
        let all = formed.chain(self.in_memory.iter_mut().map(|own| &mut own.1));
        all.for_each(|analyser| analyser.hide(hidden));
    }

    pub fn check_support(&self, target: &Target) -> Result<(), Refusal> {
        let (form, _) = self.form.as_ref().map_err(Refusal::clone)?;
        crate::target::check_support(&form.without_team_memory(), target)
    }

    /// Whether a region that can't tell is faster with teams: it has a long inner shared loop that
    /// the plain schedule would run in one thread.
    pub fn pays(&self, problem: &Problem) -> bool {
        let Ok((form, _)) = &self.form else {
            return false;
        };
        let (nest, facts) = (problem.nest, problem.facts);
        let outer = || nest.levels.iter().map(|level| &facts.loops[&level.label]);
        let iterations = outer()
            .map(|level| level.most_trips)
            .fold(1, u64::saturating_mul);
        let tuning = &problem.target.tuning;
        let lockstep = u64::from(tuning.lockstep_threads);
        let is_few = iterations < u64::from(problem.target.compute_units) * lockstep;
        let reads_better = |own: &LoopFacts| {
            is_few || outer().all(|level| traffic(problem, own) < traffic(problem, level))
        };
        let is_one_team = form.league(&form.kernel.body).is_none();
        // A region with no teams has one, which slows the nest that the whole device could share.
        let work = |own: &LoopFacts| own.work * own.most_trips as f64;
        let outweighs_nest = |own: &LoopFacts| {
            let is_after = |first: &LoopFacts| first.accesses.end <= own.accesses.start;
            outer().next().is_none_or(|first| {
                is_after(first) && work(own) * f64::from(tuning.group_size) > work(first)
            })
        };
        let is_left_out = |range: &&For| {
            let role = self.excused.teamwork.roles.get(&range.label);
            matches!(role, Some(Role::Work(work)) if work.opens_parallel.is_some() && !work.opens_teams)
                && !(nest.levels.iter())
                    .any(|level| level.is_parallel && level.label == range.label)
                && nest.twins.iter().all(|(twin, _)| *twin != range.label)
                && teams::parallel_depth(&self.excused.kernel, facts, range) > 0
                && (facts.loops.get(&range.label)).is_some_and(|own| {
                    own.most_trips >= lockstep
                        && if is_one_team {
                            outweighs_nest(own)
                        } else {
                            reads_better(own)
                        }
                })
        };
        let writes_team_memory = |range: &&For| {
            any(&range.body, |statement| {
                structure::writes(&form.kernel, statement).is_some_and(|memory| {
                    form.memories.contains(&memory)
                        && form.copies.iter().all(|own| own.source != memory)
                })
            })
        };
        problem.target.class == DeviceClass::Gpu
            && (is_one_team
                || !nest.levels.is_empty() && nest.levels.iter().all(|level| level.is_directed))
            && !super::prefixes::any_stays(&self.excused, facts)
            && form.copies.iter().all(|own| own.is_small)
            && !form.parallels().iter().any(writes_team_memory)
            && teams::shared_loops(&self.excused.kernel.body)
                .iter()
                .any(is_left_out)
    }

    pub fn plan(&self, problem: &Problem) -> Result<Launch, Refusal> {
        let scalars = problem.scalars;
        let (form, analyser) = self.form.as_ref().map_err(Refusal::clone)?;
        let target = problem.target;
        let facts_for = |sizes: [u64; SIZES]| {
            let bits = &[scalars.bits, &sizes].concat();
            analyser.facts(&form.kernel, Arguments { bits, ..scalars })
        };
        let units = u64::from(target.compute_units.max(1));
        let room = room(form, problem);
        let sizer = Sizer {
            form,
            problem,
            facts: &facts_for([units, room, units]),
        };
        let threads = sizer.threads(room).min(sizer.most_copies());
        let spilled = sizer.spilled(threads);
        let league = form.league(&form.kernel.body);
        let alone = league::obstacle(&self.excused, problem.facts);
        let teams = league
            .filter(|_| alone.is_none())
            .map_or(1, |(_, reductions)| {
                sizer.teams(threads, &spilled, !reductions.is_empty())
            });
        let sizes = [teams, threads, units];
        let facts = facts_for(sizes);
        let is_partial = |range: &&For| {
            let own = facts.loops.get(&range.label);
            !own.is_some_and(|own| own.is_uniform && own.most_trips == threads)
                && range.end != form.threads
        };
        let in_memory =
            (self.in_memory.as_ref()).map(|(kernel, analyser)| analyser.facts(kernel, scalars));
        let depth = |range: &For| {
            let has_threads = matches!(form.roles.get(&range.label), Some(Role::Work(work)) if work.threads.is_some());
            let shared = in_memory.iter().filter(|_| has_threads);
            let depths = shared.map(|facts| teams::depth_in_team_memory(facts, range));
            let depth = teams::parallel_depth(&self.excused.kernel, problem.facts, range);
            let is_free = !problem.nest.ordered.contains(&range.label);
            (
                range.label,
                depths.fold(depth * usize::from(is_free), usize::min),
            )
        };
        let shared = teams::shared_loops(&self.excused.kernel.body);
        let teamwork = &problem.region.teamwork;
        let ordered = teamwork.ordered.iter().map(|label| (*label, 0));
        let mut draft = Draft::new(&form.kernel);
        draft.program.extras = sizes.to_vec();
        let spilled = Vec::from_iter(spilled.into_iter().map(|(memory, bytes)| Spill {
            memory,
            scratch: draft.scratch(
                "spilled",
                form.kernel.memories[memory].element,
                bytes * teams,
            ),
            bytes,
        }));
        let partials = league.iter().flat_map(|league| league.1).map(|own| {
            let scalar = carrier(form.kernel.variables[own.variable].scalar);
            draft.scratch("partials", Some(scalar), SLOT_BYTES * teams)
        });
        let locks = u64::from(teamwork.locks());
        let team = Team {
            threads: threads as u32,
            depths: shared.into_iter().map(depth).chain(ordered).collect(),
            partial: Vec::from_iter(
                form.parallels()
                    .into_iter()
                    .filter(is_partial)
                    .map(|range| range.label),
            ),
            spilled,
            partials: partials.collect(),
            locks: (locks > 0)
                .then(|| draft.scratch("locks", Some(Scalar::U32), SLOT_BYTES * locks)),
        };
        if locks > 0 {
            draft.launch(Purpose::Unlock, 1, [1; 3]);
        }
        draft.launch(Purpose::Main, teams, [team.threads, 1, 1]);
        if league.is_some_and(|(at, _)| at + 1 < form.kernel.body.len()) {
            draft.launch(Purpose::Epilogue, 1, [team.threads, 1, 1]);
        }
        draft.explanation = explain(form, &team, teams, locks) + &lanes(problem, threads);
        let sizer = Sizer {
            facts: &facts,
            ..sizer
        };
        for (own, bytes) in form.copies.iter().zip(sizer.copies(threads)) {
            draft.allocate(own.scratch, "copies", bytes.saturating_mul(teams));
        }
        let runs = |range: &For| match form.roles.get(&range.label) {
            Some(Role::Teams(_) | Role::Parallel { .. }) => Runs::Once,
            Some(Role::Work(_)) => Runs::Shared,
            _ => Runs::Alone,
        };
        draft.polls = polls::find(&form.kernel, &form.kernel.body, &facts, &runs);
        let mut launch = Launch::new(problem, &facts, Schedule::Team(team), draft);
        // The schedule makes this check, so any value stands for its condition.
        let checks = &mut launch.plan.checks;
        checks.extend(form.divergent_barrier().map(|site| (form.threads, site)));
        checks.sort_unstable();
        launch.warnings.extend(alone);
        Ok(launch)
    }
}

fn explain(form: &Form, team: &Team, teams: u64, locks: u64) -> String {
    let mut text = format!("team schedule: {teams} teams of {} threads", team.threads);
    if !form.memories.is_empty() {
        let global = team.spilled.len();
        let local = form.memories.len() - global;
        text += &format!(", with {local} variables in local memory and {global} in global");
    }
    let is_dynamic = |role: &&Role| matches!(role, Role::Work(work) if work.is_dynamic());
    for (what, count) in [
        (
            "loops that deal to whichever thread is free",
            form.roles.values().filter(is_dynamic).count(),
        ),
        ("reductions through copies", form.copies.len()),
        ("locks for `critical`", locks as usize),
    ] {
        text.extend((count > 0).then(|| format!("; {what}: {count}")));
    }
    text
}

/// What became of `simd`, in groups of this many threads.
pub(super) fn lanes(problem: &Problem, threads: u64) -> String {
    match problem.region.teamwork.simd {
        None => String::new(),
        Some(0) => format!("; `simd` has {threads} lanes"),
        Some(length) => format!("; `simd` has {threads} lanes for `simdlen({length})`"),
    }
}

/// The most threads that a team may have.
fn room(form: &Form, problem: &Problem) -> u64 {
    let kernel = form.without_team_memory();
    let mut room = u64::from(crate::target::max_group_size(&kernel, problem.target));
    while room > 1 && exchange_bytes(form, room) > problem.target.local_memory_bytes.into() {
        room /= 2;
    }
    let limit = problem.limits.thread_limit.unwrap_or(usize::MAX);
    room.min(limit.max(1) as u64)
}

/// The local memory through which the threads combine and broadcast, at most.
fn exchange_bytes(form: &Form, threads: u64) -> u64 {
    let mut scalars = HashSet::new();
    let reduced = teams::shared_loops(&form.kernel.body).into_iter();
    let in_loops = reduced.flat_map(|range| range.sharing.iter().flat_map(|own| &own.reductions));
    let in_blocks = form.roles.values().flat_map(|role| match role {
        Role::Teams(reductions) | Role::Parallel { reductions, .. } => &reductions[..],
        _ => &[],
    });
    for reduction in in_loops.chain(in_blocks) {
        scalars.insert(form.kernel.variables[reduction.variable].scalar);
    }
    let each = scalars
        .iter()
        .map(|scalar| u64::from(scalar.bytes().max(4)));
    threads * each.sum::<u64>() + BROADCAST_BYTES
}
