//! Nests that read along one loop and write along another. A team reads its tile in the first
//! order into local memory, and computes in the second.

use std::collections::BTreeSet;

use super::{Outcome, short_body};
use crate::ir::Label;
use crate::plan::obstacle::Obstacle::Unsuited;
use crate::plan::steps::Step::{Bind, Reorder, Split, Stage};
use crate::plan::steps::{LoopNest, Workers, cover};

/// A tile's sides: the usual one, and that along a short loop.
const SIDE: u32 = 64;
const SHORT_SIDE: u32 = 16;
const MOST_COPIES: u32 = 32;

pub fn transpose(nest: &mut LoopNest) -> Outcome {
    short_body(nest)?;
    let axes = nest.request.axes;
    let mut stores = nest.accesses().iter().filter(|access| access.writes());
    let along = stores
        .find_map(|own| nest.direction(own))
        .unwrap_or(axes[0]);
    let crossing = axes.iter().flat_map(|&across| {
        let loads = nest.crossing([along, across]);
        loads.map(move |load| (load, across))
    });
    let first = crossing.min_by_key(|(load, _)| (!nest.runs_once(load), std::ptr::from_ref(*load)));
    let (first, across) = first.ok_or(Unsuited)?;
    let loads = nest
        .crossing([along, across])
        .filter(|own| nest.runs_once(own));
    let memories = BTreeSet::from_iter(loads.chain([first]).map(|load| load.memory));
    nest.apply(Reorder(&[along, across]))?;
    (memories.into_iter()).try_for_each(|memory| nest.apply(Stage(memory, across)))?;
    let tile = tile(nest, [along, across]).ok_or("its tiles would be too large for a team")?;
    for (label, side) in [along, across].into_iter().zip(cover(tile, nest.threads())) {
        nest.apply(Split(label, side.repeats))?;
        nest.apply(Bind(label, Workers::Threads(side.threads)))?;
    }
    Ok(())
}

/// The largest tile that fits, with a spare element in each row.
fn tile(nest: &LoopNest, labels: [Label; 2]) -> Option<[u32; 2]> {
    let full = match labels.map(|label| nest.trips(label) < u64::from(SIDE / 2)) {
        [true, true] => [SHORT_SIDE; 2],
        [true, false] => [SHORT_SIDE, SIDE * SIDE / SHORT_SIDE],
        [false, true] => [SIDE * SIDE / SHORT_SIDE, SHORT_SIDE],
        [false, false] => [SIDE; 2],
    };
    let fits = |[width, height]: &[u32; 2]| {
        (width + 1) * height * nest.staged_bytes <= nest.tuning().staging_bytes
            && (1..=nest.most_copies().min(MOST_COPIES))
                .contains(&(width * height / nest.threads()))
    };
    [full, full.map(|side| side / 2)].into_iter().find(fits)
}
