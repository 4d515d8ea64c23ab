//! Nests whose iterations share nothing: lanes only put more bytes in flight.

use super::{Cut, Shape};
use crate::plan::lanes::floor_power;
use crate::transform::parameters::tiles::Side;

/// What a thread moves at once. One that takes many tiles waits for each, so it moves more.
const BYTES: u32 = 64;
const PERSISTENT_BYTES: u32 = 128;
const MOST_LANES: u32 = 32;

pub(super) fn cut(shape: &Shape) -> Option<Cut> {
    let (request, bytes) = (shape.request, shape.stretch.bytes());
    let wanted = match request.is_persistent {
        true => PERSISTENT_BYTES,
        false => BYTES,
    };
    let lanes = floor_power(wanted.checked_div(bytes)?.into()).min(MOST_LANES);
    let run = shape.stretch.run();
    let run = if run <= shape.most_lanes() { run } else { 1 };
    let more = (lanes.min(shape.most_lanes()) / run).max(1);
    let mut sides = vec![Side { run, ..Side::ONE }];
    // The threads of a tile that the end of a row cuts short run their lanes one by one.
    let has_long_rows = shape.trips(request.axes[0]) >= u64::from(8 * run * more * shape.threads);
    let has_rows = |label: &_| shape.trips(*label) >= u64::from(8 * more);
    if request.axes.len() == 1 || has_long_rows {
        sides[0].repeats = more;
    } else if !shape.problem.facts.reports()
        && let Some(at) = request.axes[1..].iter().position(has_rows)
    {
        sides.resize(at + 2, Side::ONE);
        sides[at + 1].repeats = more;
    }
    let has_lanes = sides.iter().any(|side| side.lanes() > 1);
    let has_vectors = !shape.stretch.shortcuts(run, 0).phases.is_empty();
    (has_lanes || has_vectors).then(|| shape.cut(request.name.unwrap_or("map"), sides))
}
