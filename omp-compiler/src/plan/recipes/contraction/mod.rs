//! Nests like a matrix product, in which a row of results reads one stream and a column another.

mod cost;
mod registers;
mod tensor;
mod tile;

use std::collections::BTreeSet;

use super::Outcome;
use crate::ir::structure::{self, any, find_loop, outer_assignments, walk};
use crate::ir::{For, Label, Operation, Statement};
use crate::plan::Problem;
use crate::plan::obstacle::Obstacle::{self, Unsuited};
use crate::plan::steps::Step::{Bind, Contract, Tensorize, Tile};
use crate::plan::steps::{LoopNest, Workers};

pub fn contraction(nest: &mut LoopNest) -> Outcome {
    let loops = reduction_loops(nest.problem).ok_or_else(|| lost_columns(nest))?;
    over(nest, &loops).or_else(|obstacle| match loops.len() {
        1 => Err(obstacle),
        _ => over(nest, &loops[..1]).map_err(|own| if own == Unsuited { obstacle } else { own }),
    })
}

/// Says so if other work in a row keeps threads from sharing what looks like its columns.
fn lost_columns(nest: &LoopNest) -> Obstacle {
    let (kernel, body) = (&nest.problem.region.kernel, &nest.innermost.body);
    let is_columns = |one: &Statement| {
        matches!(one, Statement::For(own) if any(&own.body, structure::is_loop)
            && outer_assignments(&own.body).is_empty()
            && !structure::touched(kernel, &own.body)[1].is_empty())
    };
    let is_work =
        |one: &&Statement| structure::is_loop(one) || structure::writes(kernel, one).is_some();
    match body.iter().any(is_columns) && body.iter().filter(is_work).count() > 1 {
        true => "a loop or a store beside the loop over its columns can't move into that".into(),
        false => Unsuited,
    }
}

fn over(nest: &mut LoopNest, reduction: &[Label]) -> Outcome {
    nest.apply(Contract(reduction))?;
    let slice = |nest: &mut LoopNest, slices| match slices {
        1 => Ok(()),
        _ => nest.apply(Bind(reduction[0], Workers::Teams(slices))),
    };
    match on_matrix_units(nest) {
        Ok(slices) => return slice(nest, slices),
        Err(obstacle) => nest.decline("on tensor cores", obstacle),
    }
    let (mut tile, slices) = tile::choose(nest.contraction()?, true)?;
    if let Err(obstacle) = slice(nest, slices) {
        nest.decline("in slices of its inner loop", obstacle);
        (tile, _) = tile::choose(nest.contraction()?, false)?;
    }
    nest.apply(Tile(tile))
}

/// Gives the slices of the reduction loop that suit them.
fn on_matrix_units(nest: &mut LoopNest) -> Result<u64, Obstacle> {
    let (shape, slices) = tensor::choose(nest.contraction()?)?;
    nest.apply(Tensorize(shape))?;
    Ok(slices)
}

/// The loop that does most of a result's work, and those that it is made of.
fn reduction_loops(problem: &Problem) -> Option<Vec<Label>> {
    let (body, loops) = (&problem.region.kernel.body, &problem.facts.loops);
    let levels = |is_parallel: bool| {
        let levels = problem.nest.levels.iter();
        let chosen = levels.filter(|level| level.is_parallel == is_parallel);
        Vec::from_iter(chosen.map(|level| level.label))
    };
    let (parallel, ordered) = (levels(true), levels(false));
    if parallel.len() < 2 || ordered.len() > 1 {
        return None;
    }
    if !ordered.is_empty() {
        return Some(ordered);
    }
    let heaviest_in = |label: Label| {
        let mut inner = Vec::new();
        walk(&find_loop(body, label).body, |statement| {
            if let Statement::For(range) = statement
                && let Some(facts) = loops.get(&range.label)
                && facts.depth == loops[&label].depth + 1
            {
                inner.push(((facts.work * facts.most_trips as f64) as u128, range));
            }
        });
        inner.into_iter().max_by_key(|one| one.0).map(|one| one.1)
    };
    let outermost = heaviest_in(*parallel.last()?)?;
    let chain = std::iter::successors(Some(outermost), |outer| {
        heaviest_in(outer.label).filter(|inner| is_only_work(problem, outer, inner))
    });
    Some(chain.map(|range| range.label).collect())
}

/// Whether the rest of `outer` could run again for each iteration of `inner`, to the same effect.
fn is_only_work(problem: &Problem, outer: &For, inner: &For) -> bool {
    let kernel = &problem.region.kernel;
    let (assigned, outlasting) = (
        outer_assignments(&inner.body),
        outer_assignments(&outer.body),
    );
    let mut inside = BTreeSet::new();
    walk(&inner.body, |statement| {
        inside.insert(std::ptr::from_ref(statement));
    });
    let interferes = |statement: &Statement| match statement {
        _ if inside.contains(&std::ptr::from_ref(statement)) => false,
        Statement::For(range) => range.label != inner.label,
        Statement::Set(variable, _) => outlasting.contains(variable),
        Statement::Let(value) => match *kernel.operation(*value) {
            Operation::Get(variable) => outlasting.contains(&variable),
            Operation::Load { memory, .. } => problem.analyser.is_written(memory),
            ref operation => matches!(operation, Operation::Atomic { .. }),
        },
        _ => structure::is_loop(statement) || structure::writes(kernel, statement).is_some(),
    };
    assigned.is_subset(&outlasting)
        && !structure::breaks_out(inner)
        && !structure::writes_outer_private(kernel, &inner.body)
        && !any(&outer.body, interferes)
}
