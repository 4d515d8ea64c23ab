//! Loops that write an array of records, such as structs. Stores of one field each would touch every
//! sector and fill none, so a team keeps its records in local memory and copies them out in order.

use std::collections::BTreeSet;

use super::{Outcome, any_of, short_body};
use crate::plan::steps::LoopNest;
use crate::plan::steps::Step::{Split, Stage};
use crate::plan::unroll::floor_power;

/// What a team's records should take.
const LOCAL_BYTES: u32 = 16 << 10;
const MOST_COPIES: u32 = 4;

pub fn record(nest: &mut LoopNest) -> Outcome {
    short_body(nest)?;
    let along = nest.request.axes[0];
    let stores = nest.accesses().iter().filter(|own| own.writes());
    let written = BTreeSet::from_iter(stores.map(|own| own.memory));
    any_of(written.into_iter().map(|own| nest.apply(Stage(own, along))))?;
    let room = LOCAL_BYTES.min(nest.tuning().staging_bytes);
    let copies = floor_power((room / (nest.staged_bytes * nest.threads())).into());
    nest.apply(Split(
        along,
        copies.min(MOST_COPIES).min(nest.most_copies()),
    ))?;
    nest.bind_threads()
}
