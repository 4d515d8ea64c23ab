//! Whether the teams of a `teams` block, which never wait for each other, give the serial result.

use std::collections::HashSet;
use std::slice;

use super::dependence::{Question, Verdict};
use super::teams::{covered_loops, parallel_depth};
use super::{AccessKind, Facts, LoopFacts};
use crate::Region;
use crate::ir::structure::{self, any, outer_assignments, walk};
use crate::ir::team::{Role, Work};
use crate::ir::{For, Kernel, Memory, Operation, Statement, Variable};

struct Distributed<'a> {
    range: &'a For,
    work: Work,
    /// Whether a loop is around it.
    repeats: bool,
}

struct League<'a> {
    region: &'a Region,
    loops: Vec<Distributed<'a>>,
    /// What every team runs, apart from `critical`.
    common: Vec<&'a Statement>,
    has_critical: bool,
}

/// A warning, if only one team can run the region. `excused` has all of its directives.
pub fn obstacle(excused: &Region, facts: &Facts) -> Option<String> {
    let (kernel, teamwork) = (&excused.kernel, &excused.teamwork);
    let (label, reductions) = teamwork.roles.iter().find_map(|(label, role)| match role {
        Role::Teams(reductions) => Some((*label, reductions)),
        _ => None,
    })?;
    let span = facts.loops.get(&label)?.accesses.clone();
    let block = &structure::find_loop(&kernel.body, label).body;
    let mut league = League {
        region: excused,
        loops: Vec::new(),
        common: Vec::new(),
        has_critical: false,
    };
    league.survey(block, false, false);
    (league.loops).retain(|own| facts.loops.contains_key(&own.range.label));
    let first = league.loops.first()?;
    let warning = |own: &Distributed, problem: &str| {
        let at = excused.sites[own.range.sharing.as_ref()?.site].location;
        Some(format!(
            "one team runs the `distribute` loop at {at}, because {problem}"
        ))
    };

    let mut facts = facts.clone();
    let harmless = league.harmless(block, &facts);
    for access in facts.accesses.iter_mut() {
        if harmless.contains(&access.memory) {
            access.kind = AccessKind::Load;
        }
    }
    let inside = |own: &Distributed| facts.loops[&own.range.label].accesses.clone();
    let is_common = |at: &usize| league.loops.iter().all(|own| !inside(own).contains(at));
    let common = Vec::from_iter(span.filter(is_common).map(|at| facts.accesses[at].clone()));
    // Code that asks which team it is in means what OpenMP says.
    let is_serial = !teamwork.asks_for_teams();
    let is_atomic = |statement: &&Statement| {
        matches!(statement, Statement::Let(_)) && structure::writes(kernel, statement).is_some()
    };
    let gathers_itself = league.has_critical || league.common.iter().any(is_atomic);
    let is_reduced = |variable| reductions.iter().any(|own| own.variable == variable);
    for own in &league.loops {
        let question = Question {
            facts: &facts,
            range: &facts.loops[&own.range.label],
            equal: 0,
        };
        let meets = |other: &Distributed| {
            (own.repeats || own.range.label != other.range.label)
                && !question.spares(&facts.accesses[inside(other)])
                && !are_aligned(kernel, &facts, own, other)
        };
        if league.loops.iter().any(meets) {
            let problem = "it writes what other teams use in another `distribute` loop, or in another run of it";
            return warning(own, problem);
        }
        if is_serial && !question.spares(&common) {
            return warning(own, "it writes what the code around it uses");
        }
        if is_serial && !gathers_itself && league.leaves_state(own.range, &is_reduced) {
            return warning(own, "it sets a variable that is read outside it");
        }
    }
    let has_effect = |statement: &&Statement| match statement {
        Statement::Store { memory, .. } => !structure::is_private(kernel, *memory),
        Statement::Set(variable, _) => is_reduced(*variable),
        Statement::Print { .. } => true,
        _ => false,
    };
    (is_serial && league.common.iter().any(has_effect)).then_some(())?;
    warning(
        first,
        "the code around it writes or prints, which every team would repeat",
    )
}

impl<'a> League<'a> {
    fn survey(&mut self, block: &'a [Statement], repeats: bool, is_critical: bool) {
        let roles = &self.region.teamwork.roles;
        for statement in block {
            match statement {
                Statement::For(range)
                    if let Some(Role::Work(work)) = roles.get(&range.label)
                        && work.teams.is_some() =>
                {
                    let work = *work;
                    self.loops.push(Distributed {
                        range,
                        work,
                        repeats,
                    });
                }
                _ => {
                    let is_critical = is_critical || self.is_critical(statement);
                    self.has_critical |= is_critical;
                    self.common.extend((!is_critical).then_some(statement));
                    for inner in statement.blocks() {
                        self.survey(inner, repeats || structure::is_loop(statement), is_critical);
                    }
                }
            }
        }
    }

    fn is_critical(&self, statement: &Statement) -> bool {
        matches!(statement, Statement::Scope { label, .. }
            if matches!(self.region.teamwork.roles.get(label), Some(Role::Critical(_))))
    }

    /// The buffers that the teams reduce, or use only under `atomic` or `critical`.
    fn harmless(&self, block: &[Statement], facts: &Facts) -> HashSet<Memory> {
        let mut harmless = HashSet::from_iter(self.region.kernel.buffers());
        for access in facts
            .accesses
            .iter()
            .filter(|own| own.kind != AccessKind::Atomic)
        {
            harmless.remove(&access.memory);
        }
        harmless.extend((self.region.teamwork.team_merges.iter()).map(|own| own.merge.memory));
        walk(block, |statement| {
            if self.is_critical(statement) {
                let [_, written] =
                    structure::touched(&self.region.kernel, slice::from_ref(statement));
                harmless.extend(written);
            }
        });
        harmless
    }

    /// Whether the rest of the block reads a team's variable or array that `range` changes.
    fn leaves_state(&self, range: &For, is_reduced: &impl Fn(Variable) -> bool) -> bool {
        let (kernel, variables) = (&self.region.kernel, outer_assignments(&range.body));
        let mut arrays = HashSet::new();
        walk(&range.body, |one| {
            arrays.extend(structure::writes(kernel, one))
        });
        arrays.retain(|memory| structure::is_private(kernel, *memory));
        let reads = |statement: &Statement| match statement {
            Statement::Let(value) => match *kernel.operation(*value) {
                Operation::Get(read) => variables.contains(&read) && !is_reduced(read),
                Operation::Load { memory, .. } => arrays.contains(&memory),
                _ => false,
            },
            _ => false,
        };
        let mut others = self
            .loops
            .iter()
            .filter(|own| own.range.label != range.label);
        self.common.iter().any(|own| reads(own)) || others.any(|own| any(&own.range.body, reads))
    }
}

/// Whether the loops are dealt out alike, and only their iterations with one number meet.
fn are_aligned(kernel: &Kernel, facts: &Facts, one: &Distributed, other: &Distributed) -> bool {
    let deal = |own: &Distributed| (own.work.teams, own.work.threads, own.work.opens_parallel);
    let is_shared = |own: &Distributed| {
        let sharing = own.range.sharing.as_ref();
        sharing.is_some_and(|all| parallel_depth(kernel, facts, own.range) == all.collapse)
    };
    let [levels, twins] = [one, other].map(|own| covered_loops(own.range));
    if deal(one) != deal(other)
        || levels.len() != twins.len()
        || !is_shared(one)
        || !is_shared(other)
    {
        return false;
    }
    let mut joint = facts.clone();
    for (level, twin) in levels.iter().zip(&twins) {
        let [Some(own), Some(theirs)] = [level, twin].map(|own| facts.loops.get(&own.label)) else {
            return false;
        };
        if !(own.is_uniform && theirs.is_uniform && own.bounds == theirs.bounds) {
            return false;
        }
        joint.merge_counters(twin.label, level.label);
    }
    let parts =
        [one, other].map(|own| &joint.accesses[facts.loops[&own.range.label].accesses.clone()]);
    joint.accesses = parts.concat();
    // The loops may lie at different depths, so no symbol is taken to be the same in both.
    levels.iter().all(|level| {
        let range = &LoopFacts {
            accesses: 0..joint.accesses.len(),
            ..facts.loops[&level.label].clone()
        };
        let question = Question {
            facts: &joint,
            range,
            equal: 0,
        };
        question.carried(&[]) == Verdict::None
    })
}
