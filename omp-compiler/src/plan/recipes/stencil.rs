//! Nests in which neighbouring rows read the same elements: a thread takes several rows, and loads
//! what they share once.

use super::{Outcome, short_body};
use crate::ir::Label;
use crate::plan::obstacle::Obstacle::Unsuited;
use crate::plan::obstacle::require;
use crate::plan::steps::LoopNest;
use crate::plan::steps::Step::{Skew, Unroll, Vectorize};
use crate::plan::unroll::floor_power;

/// The thread at each end of a row runs its iterations one by one, so a row gets vectors only if it
/// would take this many sub-groups.
const LEAST_VECTOR_SUB_GROUPS: u64 = 4;
const LONGEST_RUN: u32 = 8;
/// With room for fewer iterations in a thread, skewed vectors would take the place of its rows.
const LEAST_SKEWED_COPIES: u32 = 16;
/// A stencil with more points is limited by its loads from the cache, and gains from more rows.
const MANY_LOADS: u64 = 16;

pub fn stencil(nest: &mut LoopNest) -> Outcome {
    let (axes, stretch) = (nest.request.axes, short_body(nest)?);
    let streams = stretch.streams();
    let shares_rows = |label: &&Label| {
        let counter = nest.facts().loops[*label].counter;
        streams.iter().any(|stream| {
            let stride = stream.first.form.coefficient(counter).abs();
            !stream.first.writes() && (1..=stream.offsets.span()).contains(&stride)
        })
    };
    let shared = Vec::from_iter(axes[1..].iter().filter(shares_rows));
    require(!shared.is_empty(), Unsuited)?;
    if nest
        .trips(axes[0])
        .div_ceil(nest.tuning().lockstep_threads.into())
        >= LEAST_VECTOR_SUB_GROUPS
    {
        // Rows of an odd length have vectors only if each starts where it is aligned.
        if stretch.run() == 1 && nest.most_copies() >= LEAST_SKEWED_COPIES {
            _ = nest.apply(Skew);
        }
        let run = nest
            .stretch()
            .run()
            .min(LONGEST_RUN)
            .min(nest.most_copies());
        nest.apply(Vectorize(axes[0], run))?;
    }
    let rows: &[u32] = match (shared.len(), nest.copies()) {
        (1, 1) if stretch.loads() > MANY_LOADS => &[16],
        (1, 1) => &[8],
        (1, _) => &[4],
        (_, 1) => &[2, 4],
        _ => &[2, 2],
    };
    let is_solid = shared.len() > 1;
    for (&label, rows) in shared.into_iter().zip(rows).rev() {
        let room = floor_power(nest.trips(label) / 4).min(nest.most_copies() / nest.copies());
        nest.apply(Unroll(label, room.min(*rows)))?;
    }
    // With nothing to share, a second copy of the body for the edges only splits sub-groups.
    require(nest.copies() > 1, Unsuited)?;
    // Such a thread has many registers, and smaller groups leave fewer of a compute unit's unused.
    match is_solid && nest.copies() >= LEAST_SKEWED_COPIES {
        true => nest.bind_at_most(nest.tuning().group_size / 2),
        false => nest.bind_threads(),
    }
}
