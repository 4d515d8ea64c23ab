//! The schedules of a nest. Each recipe chooses [steps](super::steps) and their
//! sizes, and the steps say whether they are legal.

mod contraction;
mod map;
mod record;
mod row;
mod scan;
mod scatter;
mod stencil;
mod strip;
mod transpose;

use std::cell::OnceCell;

use super::faults::Deferral;
use super::obstacle::{Obstacle, require};
use super::plain::{Request, Shared};
use super::steps::{Interior, LoopNest};
use super::unroll::Stretch;
use super::{Draft, Problem};

type Outcome = Result<(), Obstacle>;
/// Its name, the words for running a loop in its way, and its steps. A map is named after what its
/// threads accumulate, if anything.
type Recipe = (
    Option<&'static str>,
    &'static str,
    fn(&mut LoopNest) -> Outcome,
);

/// The one that suits a CPU too.
pub const CONTRACTION: &[Recipe] = &[(None, "as a contraction", contraction::contraction)];
/// Those in which threads take long inner loops together, fastest first.
pub const SHARING: &[Recipe] = &[
    (Some("strip"), "in strips", strip::shared_strips),
    (Some("row"), "with several threads to a row", row::row),
];
/// The one for a region that has been made into one row, which suits a CPU too.
pub const ONE_ROW: &[Recipe] = &[(Some("row"), "as a scan", row::row)];
/// Those that go with a histogram too.
pub const TILING: &[Recipe] = &[
    (
        None,
        "with adjacent iterations in each thread",
        scatter::window,
    ),
    (None, "with several rows in each thread", scatter::rows),
    (Some("strip"), "in strips", strip::own_strips),
    (Some("transpose"), "as a transpose", transpose::transpose),
    (
        Some("record"),
        "with its records in local memory",
        record::record,
    ),
    (Some("stencil"), "as a stencil", stencil::stencil),
    (None, "as a map", map::map),
];

const TOO_FEW: Obstacle = Obstacle::Because("it has too few iterations to fill the device");

/// What is found once for all the recipes.
#[derive(Default)]
pub struct Findings {
    interior: OnceCell<Interior>,
    deferral: OnceCell<Result<(Deferral, OnceCell<Interior>), Obstacle>>,
}

/// The launch from the first recipe whose steps all apply.
pub fn first(
    recipes: &[Recipe],
    (problem, request): (&Problem, &Request),
    findings: &Findings,
    draft: &mut Draft,
) -> Option<Shared> {
    for recipe in recipes {
        match attempt(recipe, (problem, request), findings, draft) {
            Ok((shared, launched)) => {
                *draft = launched;
                return Some(shared);
            }
            Err(obstacle) => {
                draft.decline(recipe.1, obstacle);
                // More threads then do better than any tile.
                if obstacle == TOO_FEW {
                    break;
                }
            }
        }
    }
    None
}

fn attempt(
    &(name, _, recipe): &Recipe,
    (problem, request): (&Problem, &Request),
    findings: &Findings,
    draft: &Draft,
) -> Result<(Shared, Draft), Obstacle> {
    let name = name.or(request.name).unwrap_or("map");
    let follow = |nest: &mut LoopNest| {
        recipe(nest)?;
        require(nest.fills_device(), TOO_FEW)
    };
    let mut nest = LoopNest::new(problem, request, &findings.interior, draft);
    follow(&mut nest)?;
    if !nest.must_defer() {
        return nest.finish(name);
    }
    // The same recipe again, on what still holds after a check has failed.
    let deferral =
        (findings.deferral).get_or_init(|| Ok((Deferral::find(problem)?, OnceCell::new())));
    let (deferral, interior) = deferral.as_ref().map_err(|obstacle| *obstacle)?;
    let problem = &deferral.problem(problem);
    let mut nest = LoopNest::new(problem, request, interior, draft);
    follow(&mut nest).map_err(Deferral::blame)?;
    let (shared, mut draft) = nest.finish(name)?;
    deferral.defer(problem, &mut draft);
    Ok((shared, draft))
}

/// The code of one iteration, if it has no long loop.
fn short_body<'a>(nest: &LoopNest<'a>) -> Result<Stretch<'a>, Obstacle> {
    let stretch = Some(nest.stretch()).filter(|own| own.long_loops.is_empty());
    stretch.ok_or(Obstacle::Unsuited)
}

/// Takes all the outcomes. If none is good, gives the first reason.
fn any_of(outcomes: impl Iterator<Item = Outcome>) -> Outcome {
    let telling = outcomes.filter(|own| *own != Err(Obstacle::Unsuited));
    (telling.reduce(|best, next| next.or(best))).unwrap_or(Err(Obstacle::Unsuited))
}
