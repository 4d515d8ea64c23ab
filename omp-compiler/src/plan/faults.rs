//! Plans how a nest finds the fault that the serial loop would hit first, whatever its schedule.
//!
//! Each fault carries its iteration's *ordinal*, and the least wins. A thread that keeps the serial
//! order *stops* at its first. Any other *defers* its faults: it notes the earliest, and goes on.
//! Nothing may then rely on a check, so the nest is analysed again as if it had none.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use super::obstacle::{Obstacle, require};
use super::{Draft, Problem, polls, unroll};
use crate::analysis::nest::Level;
use crate::analysis::{AccessKind, Facts, Interval, LoopFacts, Scope, nest};
use crate::ir::structure::any;
use crate::ir::{Label, Memory, Space, Statement};
use crate::transform::parameters::faults::{Deferred, Numbered};
use crate::transform::parameters::unroll::Site;
use crate::transform::report::ORDINALS;

/// What holds of a nest that goes on after its checks fail.
pub struct Deferral {
    facts: Facts,
    /// The accesses that could then leave their memory, each with the last index there.
    clamped: Vec<(Site, u64)>,
    /// The buffers in which an iteration could then write another's element.
    pub guarded: BTreeSet<Memory>,
}

impl Deferral {
    pub fn find(problem: &Problem) -> Result<Self, Obstacle> {
        let (region, kernel, trusted) = (problem.region, &problem.region.kernel, problem.facts);
        require(!trusted.prints, "it prints")?;
        let scope = Scope {
            limits: None,
            trusts_checks: false,
        };
        let mut facts = problem
            .analyser
            .facts_within(kernel, problem.scalars, scope);
        (facts.unproved, facts.prints) = (trusted.unproved.clone(), false);
        let code = &kernel.body[..=nest::root_position(kernel).ok_or(Obstacle::Unsuited)?];
        let is_as_long = |(label, own): (&Label, &LoopFacts)| {
            (facts.loops.get(label)).is_some_and(|other| other.most_trips == own.most_trips)
        };
        let levels = &problem.nest.levels;
        let carrier = region
            .teamwork
            .carrier
            .map(|label| Level { label, ..levels[0] });
        let shared = Vec::from_iter(levels.iter().copied().chain(carrier));
        let is_unknown = |one: &Statement| matches!(one, Statement::For(own) if facts.loops.get(&own.label).is_some_and(|own| !own.is_known));
        require(
            !any(code, is_unknown)
                && trusted.loops.iter().all(is_as_long)
                && polls::in_nest(kernel, code, &facts, &shared).is_empty(),
            "it has a check that is not proved, and a loop that could run long after that has failed",
        )?;
        let mut clamped = Vec::new();
        for (&site @ (memory, _, scalar), &reach) in &facts.reach {
            let bytes = match kernel.memories[memory].space {
                Space::Private { bytes } => bytes as usize,
                _ => problem.buffer_bytes(memory),
            };
            let length = bytes as u64 / u64::from(scalar.bytes());
            if !Interval::new(0, i128::from(length) - 1).contains(reach) {
                clamped.push((
                    site,
                    length.checked_sub(1).ok_or("it indexes an empty buffer")?,
                ));
            }
        }
        let is_independent = nest::find(region, &facts, &problem.nest.reasons)
            .is_ok_and(|own| own.levels == *levels && !own.is_undecided);
        let inside = facts.loops[&levels[0].label].accesses.clone();
        let guarded = facts.accesses[inside].iter().filter(|access| {
            let site = (access.memory, access.index, access.scalar);
            let is_own = is_independent
                && access.kind != AccessKind::Atomic
                && region.merges.iter().all(|own| own.memory != access.memory)
                && clamped.iter().all(|own| own.0 != site);
            access.writes() && !is_own
        });
        Ok(Self {
            guarded: guarded.map(|access| access.memory).collect(),
            clamped,
            facts,
        })
    }

    pub fn problem<'a>(&'a self, trusted: &Problem<'a>) -> Problem<'a> {
        Problem {
            facts: &self.facts,
            deferral: Some(self),
            ..*trusted
        }
    }

    pub fn is_clamped(&self, site: &Site) -> bool {
        self.clamped.iter().any(|own| own.0 == *site)
    }

    /// For a schedule that suits the nest only while its checks hold.
    pub fn blame(obstacle: Obstacle) -> Obstacle {
        match obstacle {
            Obstacle::Unsuited => "its indices rely on a check that is not proved".into(),
            other => other,
        }
    }

    /// Has the launch defer its faults. `problem` is this one's.
    pub fn defer(&self, problem: &Problem, draft: &mut Draft) {
        let mut slots = BTreeMap::new();
        let clamped = (self.clamped.iter()).map(|&(site, last)| {
            let slot = slots
                .entry((site.0, site.2))
                .or_insert_with(|| draft.extra(last));
            (site, *slot)
        });
        draft.faults.deferred = Some(Deferred {
            clamped: clamped.collect(),
            index_type: unroll::counter_type(problem),
            guarded: self.guarded.clone(),
        });
        draft.wide = Some(self.facts.wide.clone());
    }
}

/// Gives ordinals to the iterations of the `shared` loops in `block`, and of the loops around them.
/// The result is how many ordinals `block` takes.
pub fn number(problem: &Problem, block: &[Statement], shared: &[Label], draft: &mut Draft) -> u64 {
    let is_shared =
        |one: &Statement| matches!(one, Statement::For(own) if shared.contains(&own.label));
    let mut taken = 0u64;
    for statement in block
        .iter()
        .filter(|one| any(slice::from_ref(one), is_shared))
    {
        let inside = (statement.blocks()).map(|inner| number(problem, inner, shared, draft));
        let mut ordinals = inside.fold(0, u64::saturating_add);
        if let Statement::For(range) = statement {
            // A thread that has deferred a fault in an inner loop may meet another after it.
            let defers = draft.faults.deferred.is_some();
            let span = ordinals.saturating_add((defers || ordinals == 0).into());
            let trips = (problem.facts.loops.get(&range.label)).map_or(0, |own| own.most_trips);
            ordinals = span.saturating_mul(trips);
            let numbered = Numbered {
                label: range.label,
                span: draft.extra(span),
                whole: defers.then(|| draft.extra(ordinals)),
                is_too_long: trips > ORDINALS,
            };
            draft.faults.numbered.push(numbered);
        }
        taken = taken.saturating_add(ordinals);
    }
    taken
}
