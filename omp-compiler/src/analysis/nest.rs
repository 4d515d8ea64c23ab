//! Finds the loops whose iterations threads may share.
//!
//! Every thread runs the statements around a shared loop, so those may have no effect of their own.

use std::slice;

use super::dependence::{Question, Verdict};
use super::symbols::Varies;
use super::twins::{Search, Twins};
use super::{Facts, LoopFacts, races};
use crate::ir::structure::{self, any};
use crate::ir::{For, Kernel, Label, Memory, Operation, Reduction, Statement, Variable};
use crate::{Refusal, Region};

/// Deeper loops run in order.
const MAX_DEPTH: usize = 16;

/// Loops inside one another that hold all of a region's effects, apart from its epilogue's.
#[derive(Clone, Debug, Default)]
pub struct Nest {
    /// Outermost first. The last is parallel.
    pub levels: Vec<Level>,
    /// Loops beside the last level, each with that level's label. They share its threads.
    pub twins: Vec<(Label, Label)>,
    /// Whether one thread must run what follows the nest, after the others have finished.
    pub has_epilogue: bool,
    /// Why the first loop that runs in order does so.
    pub obstacle: Option<&'static str>,
    /// The loops that run in order with these parameters, though they have directives.
    pub ordered: Vec<Label>,
    /// Those of them that have no warning yet.
    pub reasons: Vec<Ordered>,
    /// One for each directive that is not followed.
    pub warnings: Vec<String>,
    /// Whether a level is parallel on its directive's word alone.
    pub is_undecided: bool,
}

/// A loop that must run in order, and why.
pub type Ordered = (Label, &'static str);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    pub label: Label,
    pub is_parallel: bool,
    /// Whether a directive covers it.
    pub is_directed: bool,
}

fn is_shared(statement: &Statement) -> bool {
    matches!(statement, Statement::For(range) if range.sharing.is_some())
}

/// The position of the first top-level statement that has a directive in it.
pub fn root_position(kernel: &Kernel) -> Option<usize> {
    let mut statements = kernel.body.iter();
    statements.position(|statement| any(slice::from_ref(statement), is_shared))
}

/// The reductions of that statement, if it is a loop.
pub fn root_reductions(kernel: &Kernel) -> &[Reduction] {
    match root_position(kernel).map(|root| &kernel.body[root]) {
        Some(Statement::For(For {
            sharing: Some(sharing),
            ..
        })) => &sharing.reductions,
        _ => &[],
    }
}

/// Whether `block` reads or sets one of their variables.
pub fn uses_reductions(kernel: &Kernel, block: &[Statement]) -> bool {
    let reductions = root_reductions(kernel);
    let is_reduced = |variable: &Variable| reductions.iter().any(|own| own.variable == *variable);
    any(block, |statement| match statement {
        Statement::Let(value) => {
            matches!(kernel.operation(*value), Operation::Get(own) if is_reduced(own))
        }
        other => matches!(other, Statement::Set(own, _) if is_reduced(own)),
    })
}

struct Finder<'a> {
    kernel: &'a Kernel,
    facts: &'a Facts,
    reduced: Vec<Variable>,
    harmless: Vec<Memory>,
    /// How many more loops the latest directive covers.
    collapsed: usize,
    /// The bits of the parallel loops so far.
    parallel: u64,
    nest: Nest,
}

pub fn find(region: &Region, facts: &Facts, ordered: &[Ordered]) -> Result<Nest, Refusal> {
    let mut finder = Finder {
        kernel: &region.kernel,
        facts,
        reduced: Vec::new(),
        harmless: Vec::new(),
        collapsed: 0,
        parallel: 0,
        nest: Nest::default(),
    };
    (finder.nest.ordered, finder.nest.warnings) = races::loops_that_may_race(region, facts)
        .into_iter()
        .unzip();
    (finder.nest.ordered).extend(ordered.iter().map(|own| own.0));
    finder.nest.reasons = ordered.to_vec();
    (finder.nest.warnings).extend_from_slice(&region.teamwork.clauses.warnings);
    let lost = root_position(&region.kernel).map_or(region.teamwork.obstacle, |_| None);
    let obstacle = lost.or(finder.descend().err());
    let mut nest = finder.nest;
    nest.obstacle = nest.obstacle.or(obstacle);
    while nest.levels.pop_if(|level| !level.is_parallel).is_some() {}
    if !nest
        .levels
        .iter()
        .any(|level| level.is_parallel && level.is_directed)
    {
        nest.levels.clear();
    }
    if nest.levels.is_empty() || nest.has_epilogue {
        races::judge(region, facts, &region.kernel.body, &mut nest.warnings)?;
    }
    Ok(nest)
}

impl<'a> Finder<'a> {
    fn has_effect(&self, block: &[Statement]) -> bool {
        any(block, |statement| match statement {
            Statement::Print { .. } | Statement::Barrier => true,
            Statement::Set(variable, _) => self.reduced.contains(variable),
            _ => structure::writes(self.kernel, statement)
                .is_some_and(|memory| !structure::is_private(self.kernel, memory)),
        })
    }

    fn descend(&mut self) -> Result<(), &'static str> {
        let body = &self.kernel.body;
        let root = root_position(self.kernel).ok_or("no loop has a directive")?;
        if self.has_effect(&body[..root]) || structure::jumps_out(body, None) {
            return Err("a statement before the shared loop writes or prints");
        }
        let epilogue = &body[root + 1..];
        self.nest.has_epilogue = self.has_effect(epilogue) || self.facts.may_fault(epilogue);
        self.reduced = Vec::from_iter(root_reductions(self.kernel).iter().map(|own| own.variable));
        if self.nest.has_epilogue && self.writes_outer_state(&body[root..=root]) {
            return Err("it sets a variable that outlives it");
        }
        let mut next = Some(&body[root]);
        while let Some(statement) = next {
            if let Statement::For(range) = statement {
                self.add_level(range)?;
            }
            next = match self.only_carrier(statement) {
                Err(obstacle) => return self.add_twins(statement).ok_or(obstacle),
                Ok(next) => next,
            };
        }
        Ok(())
    }

    fn add_twins(&mut self, parent: &Statement) -> Option<()> {
        let Statement::For(parent) = parent else {
            return None;
        };
        // Their iterations have no one serial order to report in.
        if self.facts.reports() || !self.reduced.is_empty() {
            return None;
        }
        let search = Search {
            kernel: self.kernel,
            facts: self.facts,
            parallel: self.parallel,
        };
        let Twins { mut loops, ordered } = search.inside(parent)?;
        let main = loops.pop()?;
        let levels = ordered.into_iter().chain([main]).map(|label| Level {
            label,
            is_parallel: label == main,
            is_directed: false,
        });
        self.nest.levels.extend(levels);
        self.nest.twins = loops.into_iter().map(|twin| (twin, main)).collect();
        Some(())
    }

    /// The one statement directly inside that holds every effect, if it leads to a loop.
    fn only_carrier(&self, parent: &'a Statement) -> Result<Option<&'a Statement>, &'static str> {
        if matches!(parent, Statement::Loop { .. }) {
            return Err("it is inside a `while` or `loop`");
        }
        let inside: Vec<_> = parent.blocks().flatten().map(slice::from_ref).collect();
        let has_loop = |statement: &[Statement]| any(statement, structure::is_loop);
        let Some(at) = inside.iter().position(|statement| has_loop(statement)) else {
            return Ok(None);
        };
        let is_busy = |statement: &&[Statement]| has_loop(statement) || self.has_effect(statement);
        let (before, after) = (&inside[..at], &inside[at + 1..]);
        if before.iter().chain(after).any(is_busy)
            || after
                .iter()
                .any(|statement| self.facts.may_fault(statement))
        {
            return Err(match structure::outer_assignments(inside[at]).is_empty() {
                true => "other statements beside it write, print, loop or may panic",
                false => "it sets a variable that outlives it",
            });
        }
        Ok(inside[at].first())
    }

    fn writes_outer_state(&self, block: &[Statement]) -> bool {
        let assigned = structure::outer_assignments(block);
        assigned
            .iter()
            .any(|variable| !self.reduced.contains(variable))
            || structure::writes_outer_private(self.kernel, block)
    }

    fn add_level(&mut self, range: &For) -> Result<(), &'static str> {
        let facts = self.facts.loops.get(&range.label);
        let facts = facts.ok_or("it has no iterations")?;
        if self.nest.ordered.contains(&range.label) {
            let own = self.nest.reasons.iter().find(|own| own.0 == range.label);
            return Err(own.map_or("sharing it might not give the serial result", |own| own.1));
        }
        if facts.depth >= MAX_DEPTH {
            return Err("it is nested too deeply");
        }
        if facts.depth > 0 && !facts.is_known {
            return Err("its bounds are not known at launch");
        }
        if let Some(sharing) = &range.sharing {
            self.collapsed = self.collapsed.max(sharing.collapse);
            self.harmless.clone_from(&sharing.independent);
        }
        let is_directed = self.collapsed > 0;
        self.collapsed = self.collapsed.saturating_sub(1);
        let obstacle = self.obstacle(range, facts, is_directed);
        if obstacle.is_none() {
            self.parallel |= Varies::loop_bit(facts.depth);
        }
        self.nest.obstacle = self.nest.obstacle.or(obstacle);
        self.nest.levels.push(Level {
            label: range.label,
            is_parallel: obstacle.is_none(),
            is_directed,
        });
        Ok(())
    }

    fn obstacle(
        &mut self,
        range: &For,
        facts: &LoopFacts,
        is_directed: bool,
    ) -> Option<&'static str> {
        if structure::breaks_out(range) {
            return Some("it may end early");
        }
        if self.writes_outer_state(&range.body) {
            return Some("it sets a variable that outlives it");
        }
        let question = Question {
            facts: self.facts,
            range: facts,
            equal: self.parallel,
        };
        // A directive says nothing about different iterations of an ordered loop around it.
        let is_trusted = is_directed && self.parallel == Varies::loops_above(facts.depth);
        match question.carried(&self.harmless) {
            Verdict::Visible(_) => return Some("its iterations depend on each other"),
            Verdict::None => {}
            _ if is_trusted => self.nest.is_undecided = true,
            _ => return Some("its iterations are not proved independent"),
        }
        let root = self.nest.levels.first();
        let root = root.map_or(facts, |level| &self.facts.loops[&level.label]);
        let before = &self.facts.accesses[..facts.accesses.start];
        let mut after = &self.facts.accesses[facts.accesses.end..root.accesses.end];
        if !self.nest.has_epilogue || !self.is_top_level(root) {
            after = &self.facts.accesses[facts.accesses.end..];
        }
        (!question.spares(before) || !question.spares(after))
            .then_some("it may write what the statements around it read")
    }

    fn is_top_level(&self, range: &LoopFacts) -> bool {
        self.kernel.body.iter().any(|statement| {
            matches!(statement, Statement::For(top)
                if self.facts.loops.get(&top.label).is_some_and(|top| top.counter == range.counter))
        })
    }
}
