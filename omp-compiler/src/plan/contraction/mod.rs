//! Finds contractions: nests in which a row of results reads one stream, and a column another.
//!
//! A result is one iteration of all the parallel loops, and the reduction loop runs inside it. For
//! tiles in registers only the addresses are looked at: what is computed from them is copied,
//! whatever it is.

mod axes;
mod cost;
mod finder;
mod flat;
mod product;
mod registers;
mod streams;
mod tensor;
mod tile;

use super::faults::{self, Deferral};
use super::obstacle::Obstacle;
use super::{Draft, Problem};
use crate::ir::Label;
use crate::ir::structure::find_loop;
use crate::transform::parameters::contraction::Contraction;

/// Why a nest that looks like a contraction gets no tiles.
type Reason = &'static str;

const HAS_CHECKS: Reason = "it has a check that is not proved";

pub fn plan(problem: &Problem, draft: &mut Draft) -> Result<Contraction, Obstacle> {
    match find(problem, draft) {
        Err(Obstacle::Because(HAS_CHECKS)) => draft.restart(),
        other => return other,
    }
    let deferral = Deferral::find(problem)?;
    let problem = &deferral.problem(problem);
    let contraction = find(problem, draft).map_err(Deferral::blame)?;
    deferral.defer(problem, draft);
    let (code, levels) = (&problem.region.kernel.body, problem.nest.levels.iter());
    let has_checks = |label: &Label| problem.facts.may_fault(&find_loop(code, *label).body);
    let checked = levels.map(|level| level.label).filter(has_checks);
    faults::number(problem, code, &Vec::from_iter(checked), draft);
    Ok(contraction)
}

fn find(problem: &Problem, draft: &mut Draft) -> Result<Contraction, Obstacle> {
    match finder::plan(problem, draft) {
        Err(Obstacle::Unsuited) => flat::plan(problem, draft),
        other => other,
    }
}
