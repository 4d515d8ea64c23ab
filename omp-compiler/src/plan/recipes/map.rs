//! Nests whose iterations share nothing: a thread takes several, only to put more bytes in flight.

use super::{Outcome, short_body};
use crate::plan::obstacle::Obstacle::Unsuited;
use crate::plan::obstacle::require;
use crate::plan::plain::group_shape;
use crate::plan::steps::LoopNest;
use crate::plan::steps::Step::{Split, Vectorize};
use crate::plan::unroll::floor_power;

const MOST_COPIES: u32 = 32;
/// Fewer threads along a row would not fill a cache line.
const LEAST_WIDTH: u32 = 8;

pub fn map(nest: &mut LoopNest) -> Outcome {
    let (request, stretch) = (nest.request, short_body(nest)?);
    let wanted = match request.is_persistent {
        true => nest.tuning().looping_bytes_in_flight,
        false => nest.tuning().bytes_in_flight,
    };
    let copies = wanted.checked_div(stretch.bytes()).ok_or(Unsuited)?;
    let copies = floor_power(copies.into()).min(MOST_COPIES);
    let (along, most) = (request.axes[0], nest.most_copies());
    let run = Some(stretch.run()).filter(|run| *run <= most).unwrap_or(1);
    nest.apply(Vectorize(along, run))?;
    let more = (copies.min(most) / run).max(1);
    // The threads of a tile that the end of a row cuts short run their iterations one by one.
    let has_long_rows = nest.trips(along) >= u64::from(8 * run * more * nest.threads());
    let has_rows = |label: &&_| nest.trips(**label) >= u64::from(8 * more);
    // To stop at a fault costs less than to defer it, but a thread must then stay in one row.
    let stops = request.has_checks && nest.keeps_order();
    let fills_rows = |more: &u32| {
        let each = u64::from(run * more);
        let width = group_shape(
            &[nest.trips(along).div_ceil(each), u64::MAX],
            nest.threads(),
        )[0];
        run * more <= most
            && width >= LEAST_WIDTH
            && nest.trips(along).is_multiple_of(each * u64::from(width))
    };
    if request.axes.len() == 1 || has_long_rows {
        nest.apply(Split(along, more))?;
    } else if stops {
        let whole = [more, 2 * more].into_iter().find(fills_rows);
        nest.apply(Split(along, whole.unwrap_or(1)))?;
    } else if let Some(rows) = request.axes[1..].iter().find(has_rows) {
        nest.apply(Split(*rows, more))?;
    }
    require(
        nest.copies() > 1 || !stretch.shortcuts(run, 0).alignments.is_empty(),
        Unsuited,
    )?;
    nest.bind_threads()
}
