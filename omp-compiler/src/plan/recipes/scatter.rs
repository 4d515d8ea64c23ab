//! Nests that update copies in local memory, where it matters which updates meet there.

use super::{Outcome, short_body};
use crate::analysis::AccessKind;
use crate::plan::obstacle::Obstacle::Unsuited;
use crate::plan::obstacle::require;
use crate::plan::steps::Step::{Bind, Split, Unroll, Vectorize};
use crate::plan::steps::{LoopNest, Workers};

/// Threads that are this far apart seldom update one element of a window at once.
const ADJACENT: u32 = 8;
/// The rows whose loads a thread starts together.
const ROWS: u32 = 8;

/// A team takes so many adjacent iterations that it pays to gather their updates in a window.
pub fn window(nest: &mut LoopNest) -> Outcome {
    require(
        nest.request.has_windows && nest.request.axes.len() == 1,
        Unsuited,
    )?;
    let (along, most) = (nest.request.axes[0], nest.most_copies());
    let run = Some(short_body(nest)?.run())
        .filter(|run| *run <= most)
        .unwrap_or(1);
    nest.apply(Vectorize(along, run))?;
    nest.apply(Unroll(along, ADJACENT.clamp(run, most)))?;
    nest.bind_threads()
}

/// Each iteration of the outer loop updates a row that data pick, as k-means does. Neighbouring
/// threads take its neighbouring elements, which are in different banks.
pub fn rows(nest: &mut LoopNest) -> Outcome {
    let (&[along, rows], true) = (nest.request.axes, nest.request.has_histograms) else {
        return Err(Unsuited);
    };
    let facts = nest.facts();
    let mut updates = short_body(nest)?
        .accesses
        .iter()
        .filter(|own| own.kind == AccessKind::Atomic);
    require(
        updates.any(|own| facts.stride(own, &facts.loops[&along]) == Some(1)),
        Unsuited,
    )?;
    let width = nest
        .trips(along)
        .next_power_of_two()
        .min(nest.threads().into()) as u32;
    nest.apply(Split(rows, ROWS.min(nest.most_copies())))?;
    nest.apply(Bind(along, Workers::Threads(width)))?;
    nest.apply(Bind(rows, Workers::Threads(nest.threads() / width)))
}
