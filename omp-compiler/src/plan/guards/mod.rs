//! Plans what keeps a loop right whose dependences are undecided: atomics, and claims on elements
//! or on ranges. Known dependences may call for a rewriting too, which lets threads scan a loop.

mod one_row;
mod ranges;

use std::collections::{BTreeMap, BTreeSet};

use super::checked::is_checking;
use super::{Draft, Launch, Phase, Planner, Problem};
use crate::analysis::nest::{Nest, Ordered};
use crate::analysis::recurrence::delays::{self, Delay};
use crate::analysis::repeats::{self, Repeats};
use crate::analysis::teams::{covered_loops, shared_loops};
use crate::analysis::undecided::{Search, Undecided};
use crate::analysis::{Access, AccessKind, Arguments, Facts, Interval};
use crate::ir::{For, Label, Memory, Scalar};
use crate::transform::guards::respell::has_hidden_search;
use crate::transform::parameters::Entry;
use crate::transform::parameters::guards::{Claims, Guard, Ranges, Shadow};
use crate::{BufferSource, DeviceClass, Refusal, Region, Target};

/// How far the planning of one launch has got with its undecided dependences.
#[derive(Clone)]
pub struct Progress {
    pub needs_guards: bool,
    pub needs_claims: bool,
    pub may_scan: bool,
    pub ordered: Vec<Ordered>,
}

impl Progress {
    pub fn new(needs_claims: bool) -> Self {
        Self {
            needs_guards: true,
            needs_claims,
            may_scan: true,
            ordered: Vec::new(),
        }
    }

    /// For a region that is to be planned as it stands.
    fn last() -> Self {
        Self {
            needs_guards: false,
            ..Self::new(false)
        }
    }
}

/// The indices that a loop may have.
fn indices(facts: &Facts, label: Label) -> Interval {
    let bounds = facts.loops[&label].bounds.each_ref();
    let [start, end] = bounds.map(|bound| bound.over(|symbol| facts.symbols[symbol].range));
    let any = Interval::of(Scalar::U64);
    let low = start.unwrap_or(any).low;
    Interval::new(low, low.max(end.unwrap_or(any).high - 1))
}

/// The type that numbers the iterations of these loops, if the device has atomics on one.
fn word(facts: &Facts, levels: &[Label], widest: u32) -> Option<Scalar> {
    let spans = levels.iter().map(|label| indices(facts, *label).span() + 1);
    let count = spans.fold(1, i128::saturating_mul);
    // One loop never gets that far, whatever its bounds allow.
    let fits =
        |word: &Scalar| count < 1 << (word.bits() - 2) || word.bytes() == 8 && levels.len() == 1;
    let mut words = [Scalar::U32, Scalar::U64].into_iter();
    words.find(|word| word.bytes() <= widest && fits(word))
}

fn widest_atomic(target: &Target) -> u32 {
    if target.has_64_bit_atomics { 8 } else { 4 }
}

/// An atomic whose result is used costs as much as several stores. A loop that reads nothing that it
/// writes can do without, since it takes the same way with no effects as with them.
fn is_better_run_twice(problem: &Problem) -> bool {
    let (facts, nest) = (problem.facts, problem.nest);
    let is_plain = |access: &Access| match access.kind {
        AccessKind::Load => !problem.analyser.is_written(access.memory),
        AccessKind::Store { .. } => true,
        AccessKind::Atomic => false,
    };
    !(facts.prints || nest.has_epilogue)
        && is_wholly_shared(problem)
        && facts.accesses.iter().all(is_plain)
}

/// Whether no directive's loop is kept in order. A test of the pass would hide why it is.
fn is_wholly_shared(problem: &Problem) -> bool {
    let is_parallel = |range: &For| {
        (problem.nest.levels.iter()).any(|level| level.label == range.label && level.is_parallel)
    };
    let directed = shared_loops(&problem.region.kernel.body).into_iter();
    directed.flat_map(covered_loops).all(is_parallel)
}

/// A GPU's thread would wait for each such store before it could load again.
fn find_delays(problem: &Problem) -> Option<Vec<Delay>> {
    let levels = &problem.nest.levels;
    (problem.target.class == DeviceClass::Gpu && !levels.is_empty()).then_some(())?;
    let is_inner = |label| levels.iter().all(|level| level.label != label);
    Some(delays::find(
        &problem.region.kernel,
        problem.facts,
        is_inner,
    ))
    .filter(|own| !own.is_empty())
}

/// Only a GPU shares inner loops.
fn has_searches(problem: &Problem) -> bool {
    problem.target.class == DeviceClass::Gpu
        && !is_checking(problem.target)
        && !problem.nest.levels.is_empty()
        && has_hidden_search(&problem.region.kernel)
}

impl Claims {
    /// Adds their parameters and buffers to `draft`.
    fn new(
        problem: &Problem,
        undecided: Undecided,
        word: Scalar,
        has_teams: bool,
        draft: &mut Draft,
    ) -> Self {
        let (region, accesses) = (problem.region, undecided.claims);
        let mut shadows = BTreeMap::<_, bool>::new();
        for ((memory, _, value), stores) in &accesses {
            let size = region.kernel.type_of(*value).bytes();
            *shadows.entry((*memory, size)).or_default() |= !stores;
        }
        let sources = region.kernel.buffers().zip(&region.buffers);
        let tables = sources.filter(|(_, source)| matches!(source, BufferSource::Table(_)));
        let tables = Vec::from_iter(tables.map(|(memory, _)| memory));
        let steering = problem.analyser.steering();
        let runs_twice = !has_teams && is_better_run_twice(problem);
        let parameters = region.kernel.parameters.len() + 2 * undecided.levels.len();
        let repeats = match repeats::find(&region.kernel, &accesses, steering, &tables) {
            Repeats::IfUnshared if runs_twice => Repeats::Always,
            other => other,
        };
        for label in &undecided.levels {
            let own = indices(problem.facts, *label);
            draft.extra(own.low as u64);
            draft.extra(u64::try_from(own.span() + 1).unwrap_or(u64::MAX));
        }
        draft.program.extras.extend(runs_twice.then_some(0));
        let mut words = |name, count: usize| {
            draft.scratch(name, Some(word), count as u64 * u64::from(word.bytes()))
        };
        let sharing = (repeats == Repeats::IfUnshared).then(|| words("sharing", 1));
        let shadows = shadows.into_iter().map(|((memory, size), has_readers)| {
            let scalars = problem.buffer_bytes(memory) / size as usize;
            Shadow {
                memory,
                size,
                has_readers,
                scratch: words("shadow", scalars.max(1) * (1 + usize::from(has_readers))),
            }
        });
        let shadows = shadows.collect();
        (draft.program.scratch.values_mut()).for_each(|own| own.is_zeroed = !runs_twice);
        Self {
            repeats,
            pass: runs_twice.then_some(parameters),
            shadows,
            sharing,
            scratch: draft.memories.clone(),
            accesses,
            levels: undecided.levels,
            word,
        }
    }
}

impl Guard {
    fn explain(&self, region: &Region) -> String {
        let name = |memory: Memory| &region.kernel.memories[memory].name;
        let parts: BTreeSet<_> = match self {
            Self::Atomics(loads) => (loads.iter())
                .map(|load| format!("; the updates of `{}` are atomic", name(load.0)))
                .collect(),
            Self::Marks(marks) => (marks.iter())
                .map(|own| format!("; any order marks the same elements of `{}`", name(own.1)))
                .collect(),
            Self::Claims(claims) => (claims.shadows.iter())
                .map(|own| format!("; `{}` is checked for races", name(own.memory)))
                .collect(),
            Self::Ranges(ranges) => (ranges.claims.iter())
                .map(|own| {
                    format!(
                        "; the ranges of `{}` are checked for races",
                        name(own.cursor.memory)
                    )
                })
                .collect(),
            Self::OneRow(_) => ["; the region's loop is its only row".into()].into(),
            Self::Searches => ["; an inner search is respelt".into()].into(),
            Self::Delays(_) => {
                ["; an inner loop keeps what it has stored in variables".into()].into()
            }
        };
        parts.into_iter().collect()
    }
}

impl Planner {
    pub(super) fn undecided(
        &self,
        facts: &Facts,
        nest: &Nest,
        scalars: Arguments,
        widest: u32,
    ) -> Undecided {
        let search = Search {
            region: self.teams.as_ref().map_or(&self.region, |own| &own.excused),
            analyser: &self.analyser,
            facts,
            nest,
            scalars,
            has_teams: self.teams.is_some(),
            widest,
        };
        search.run()
    }

    /// `None` if the region can be planned as it stands.
    pub(super) fn plan_guarded(
        &self,
        problem: &Problem,
        buffer_bytes: &[usize],
        progress: &Progress,
    ) -> Option<Result<Launch, Refusal>> {
        progress.needs_guards.then_some(())?;
        if let Some(launch) = self.plan_one_row(problem, buffer_bytes, progress) {
            return Some(launch);
        }
        let (target, widest) = (problem.target, widest_atomic(problem.target));
        let mut found = self.undecided(problem.facts, problem.nest, problem.scalars, widest);
        // The interpreter has its own watcher, and goes on after a race.
        let claims = progress.needs_claims && !found.claims.is_empty() && !is_checking(target);
        let (word, mut next) = (word(problem.facts, &found.levels, widest), progress.clone());
        if claims && word.is_none() {
            let reason = "it has too many iterations to check for races, which `independent` \
                          would vouch for";
            found.ordered.push((found.levels[0], reason));
        }
        (found.ordered).retain(|own| !problem.nest.ordered.contains(&own.0));
        if !found.ordered.is_empty() {
            next.ordered.extend(found.ordered);
            return Some(self.plan_from(
                target,
                problem.scalars,
                buffer_bytes,
                problem.limits,
                &next,
            ));
        }
        let mut draft = Draft::new(&self.region.kernel);
        let guard = if !found.updates.is_empty() {
            Guard::Atomics(found.updates)
        } else if !found.marks.is_empty() {
            Guard::Marks(found.marks)
        } else {
            next.needs_guards = false;
            let has_teams = self.teams.is_some();
            match word.filter(|_| claims) {
                None if !has_teams && has_searches(problem) => Guard::Searches,
                None => Guard::Delays(find_delays(problem).filter(|_| !has_teams)?),
                Some(_) if !has_teams && let Some(ranges) = Ranges::find(problem, &found) => {
                    draft = ranges.1;
                    Guard::Ranges(ranges.0)
                }
                Some(word) => {
                    Guard::Claims(Claims::new(problem, found, word, has_teams, &mut draft))
                }
            }
        };
        Some(self.plan_with((guard, draft), problem, buffer_bytes, &next))
    }

    fn plan_with(
        &self,
        (guard, Draft { program: added, .. }): (Guard, Draft),
        problem: &Problem,
        buffer_bytes: &[usize],
        progress: &Progress,
    ) -> Result<Launch, Refusal> {
        let mut planner = Self::new(crate::transform::guards::apply(&self.region, &guard));
        // These two know the loop by its place in the nest.
        if matches!(guard, Guard::Ranges(_) | Guard::OneRow(_)) {
            planner.alternatives.clear();
        }
        // A launch is remembered by this region's steering parameters alone.
        let all = (0..self.region.kernel.parameters.len()).chain(guard.pass());
        planner.hide(&Vec::from_iter(
            all.filter(|at| !self.steering.contains(at)),
        ));
        let scalars = Arguments {
            bits: &[problem.scalars.bits, &added.extras].concat(),
            ..problem.scalars
        };
        let sizes = added.scratch.values().map(|own| own.bytes);
        let sizes = Vec::from_iter(buffer_bytes.iter().copied().chain(sizes));
        let mut launch =
            planner.plan_from(problem.target, scalars, &sizes, problem.limits, progress)?;
        let (program, kernels) = (&mut launch.program, &mut launch.plan.kernels);
        if guard.pass().is_some() {
            let claiming = program.launches().map(|(own, &geometry)| {
                kernels.push(Entry {
                    only_claims: true,
                    ..kernels[own]
                });
                Phase::Launch {
                    kernel: kernels.len() - 1,
                    geometry,
                }
            });
            program.body = [Vec::from_iter(claiming), program.body.clone()].concat();
        }
        program.prepend_extras(added.extras);
        program.scratch.extend(added.scratch);
        launch.explanation += &guard.explain(&self.region);
        match &guard {
            Guard::Claims(claims) => {
                (launch.repeats, launch.sharing) = (claims.repeats, claims.sharing)
            }
            Guard::Ranges(ranges) => ranges.add_checks(problem, &mut launch),
            _ => {}
        }
        launch.plan.guards.insert(0, guard);
        Ok(launch)
    }

    fn hide(&mut self, hidden: &[usize]) {
        self.analyser.hide(hidden);
        self.steering.retain(|at| !hidden.contains(at));
        self.teams.iter_mut().for_each(|own| own.hide(hidden));
        (self.alternatives.iter_mut()).for_each(|own| own.planner.hide(hidden));
    }
}
