//! Sees a loop over `t` whose body uses `t / n` and `t % n` as the two loops that it stands for.

use super::finder;
use crate::analysis::nest::Level;
use crate::ir::{Handle, Kernel, Label};
use crate::plan::obstacle::Obstacle::{self, Unsuited};
use crate::plan::{Draft, Problem};
use crate::transform::parameters::contraction::{Contraction, Flat};

pub fn is_outer(kernel: &Kernel, label: Label) -> bool {
    label.index() == kernel.labels.len()
}

pub fn plan(problem: &Problem, draft: &mut Draft) -> Result<Contraction, Obstacle> {
    let mut nest = problem.nest.clone();
    let level = nest
        .levels
        .pop()
        .filter(|_| nest.twins.is_empty())
        .ok_or(Unsuited)?;
    let outer = Label::from_index(problem.region.kernel.labels.len());
    let facts = problem
        .facts
        .unflattened(level.label, outer)
        .ok_or(Unsuited)?;
    nest.levels.extend([
        Level {
            label: outer,
            ..level
        },
        level,
    ]);
    let split = Problem {
        facts: &facts,
        nest: &nest,
        ..*problem
    };
    let mut contraction = finder::plan(&split, draft)?;
    contraction.flat = Some(Flat {
        outer,
        inner: level.label,
        width: draft.extra(facts.loops[&level.label].most_trips),
    });
    Ok(contraction)
}
