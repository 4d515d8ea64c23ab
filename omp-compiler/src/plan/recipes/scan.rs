//! The choices of the [row](super::row) recipe for loops that use their running values.

use super::Outcome;
use crate::DeviceClass;
use crate::analysis::LoopFacts;
use crate::analysis::recurrence::folds::Fold;
use crate::analysis::recurrence::scans::Scan;
use crate::ir::Label;
use crate::plan::obstacle::Obstacle::Unsuited;
use crate::plan::plain::{traffic, traffic_of};
use crate::plan::steps::LoopNest;
use crate::plan::steps::Step::{Split, Unroll};
use crate::plan::unroll::floor_power;

/// With fewer rows for each compute unit, a scan beats a thread for each. Large summaries need half.
const FEW_ROWS: u64 = 128;
/// The same where every thread of a row repeats the steps that run in order.
const FEW_ORDERED_ROWS: u64 = 32;
/// So many sub-groups keep a compute unit busy.
const BUSY_SUB_GROUPS: u64 = 16;
/// A shorter loop is scanned only if that spares it from reading across the rows.
const LEAST_TRIPS: u64 = 256;
/// A thread's adjacent iterations. With more, a sub-group would use too little of each line at once.
const ADJACENT: u32 = 4;
/// The iterations that a thread sums up in loops, where summaries are large. A team's tile must stay
/// in the cache until its second sweep.
const LONG_RUN: u64 = 64;
/// The rows of a team, where neighbouring threads take neighbouring rows.
const ROWS_ACROSS: u64 = 16;
/// One team takes fewer tiles sooner than the kernels of several could start.
const LEAST_TILES: u64 = 8;
/// What a CPU's thread takes at a time, and the fewest iterations that are worth another.
const CPU_RUN: u32 = 8;
const CPU_PART: u64 = 4096;

fn units(nest: &LoopNest) -> u64 {
    nest.problem.target.compute_units.into()
}

fn has(nest: &LoopNest, test: impl Fn(&Scan) -> bool) -> bool {
    nest.scans().flat_map(|own| &own.fold.scan).any(test)
}

/// Whether to scan a loop of about `trips` iterations, in the place of a thread for each row.
pub fn pays(nest: &LoopNest, label: Label, fold: &Fold, trips: u64) -> bool {
    let (problem, facts, rows) = (nest.problem, nest.problem.facts, nest.request.iterations);
    let (Some(scan), own) = (&fold.scan, &facts.loops[&label]) else {
        return false;
    };
    let sub_group = problem.target.sub_group_size;
    let is_along = traffic(problem, own) < traffic(problem, &facts.loops[&nest.request.axes[0]]);
    let mut accesses = facts.accesses[own.accesses.clone()].iter();
    let few = if scan.in_order.is_empty() {
        FEW_ROWS
    } else {
        FEW_ORDERED_ROWS
    };
    let is_starved = rows < (few >> u32::from(scan.affine.is_heavy())) * units(nest)
        && trips >= LEAST_TRIPS
        && (is_along || own.has_fixed_trips)
        && accesses.any(|access| facts.stride(access, own) != Some(0));
    let is_carrier = problem.region.teamwork.carrier == Some(label);
    match () {
        // Each sub-group takes all the steps that run in order, which is no gain for a lone row.
        () if !scan.in_order.is_empty() => is_starved && sub_group.is_some() && !is_carrier,
        () if is_carrier || is_starved => true,
        () => {
            let together = sub_group.unwrap_or(nest.team_size());
            scan.affine.state.is_empty() && is_along && trips >= u64::from(2 * together)
        }
    }
}

/// Whether neighbouring threads are to take neighbouring rows even though the loops run partly along
/// memory. A thread's adjacent iterations then still fill sectors.
pub fn lies_across(nest: &LoopNest) -> bool {
    let (problem, facts) = (nest.problem, nest.problem.facts);
    let loops = nest.scans().map(|own| &facts.loops[&own.label]);
    let moved =
        |own: &LoopFacts, along| traffic_of(problem, &facts.accesses[own.accesses.clone()], along);
    let rows = &facts.loops[&nest.request.axes[0]];
    let across = loops
        .clone()
        .map(|own| moved(own, rows))
        .fold(0, u128::saturating_add);
    let along = loops
        .clone()
        .map(|own| moved(own, own))
        .fold(0, u128::saturating_add);
    nest.request.iterations < FEW_ROWS * units(nest)
        && loops.clone().all(|own| own.has_fixed_trips)
        && across / 2 < along
}

/// How many share a row, of which a loop that only adds would get `wanted`.
pub fn threads(nest: &LoopNest, wanted: u32, is_across: bool) -> u32 {
    let (rows, team) = (nest.request.iterations, nest.team_size());
    let has_maps = has(nest, |own| !own.affine.state.is_empty());
    let repeats_steps = has(nest, |own| !own.in_order.is_empty());
    match nest.problem.target.sub_group_size {
        _ if nest.problem.target.class == DeviceClass::Cpu => 1,
        _ if is_across => {
            let side = nest.trips(nest.request.axes[0]).next_power_of_two();
            (team / side.min(ROWS_ACROSS >> u32::from(repeats_steps)) as u32)
                .max(2)
                .min(team)
        }
        Some(width)
            if wanted <= width
                || repeats_steps
                || has_maps && rows >= BUSY_SUB_GROUPS * units(nest) =>
        {
            width.min(team)
        }
        _ => wanted.max(team),
    }
}

/// Has a thread take about `copies` iterations of a tile, where `vector` of them make whole vectors.
pub fn take_several(
    nest: &mut LoopNest,
    label: Label,
    [copies, vector]: [u32; 2],
    (trips, is_across): (u64, bool),
) -> Outcome {
    let fold = &nest
        .scans()
        .find(|own| own.label == label)
        .ok_or(Unsuited)?
        .fold;
    let scan = fold.scan.as_ref().ok_or(Unsuited)?;
    let (target, threads) = (nest.problem.target, u64::from(nest.side(label).threads));
    let copies = copies.min(floor_power(trips / threads));
    let takes_turns = target.sub_group_size.is_some() && !is_across && scan.in_order.is_empty();
    let run = match () {
        () if target.class == DeviceClass::Cpu => CPU_RUN,
        // Neighbouring threads then store to neighbouring elements.
        () if scan.cursor_bits.is_some() && takes_turns => 1,
        () if is_across => copies,
        () if fold.scales_floats() => copies.min(2 * ADJACENT).max(vector),
        () => copies.min(ADJACENT).max(vector),
    };
    // A team that waits for others has no loads in flight, so it must start more of them.
    let will_wait = target.lets_groups_wait()
        && nest.request.iterations < units(nest)
        && trips >= BUSY_SUB_GROUPS * units(nest) * threads * u64::from(copies);
    let most = match () {
        () if scan.affine.is_heavy() => floor_power(LONG_RUN.min(trips / threads)),
        () if takes_turns => copies << u32::from(will_wait),
        () => run,
    };
    // The last tile takes no vectors, so it must be absent or a small part of the row.
    let suits = |repeats: &u32| {
        let tile = threads * u64::from(run * repeats);
        trips.is_multiple_of(tile) || 4 * tile <= trips || run == 1 || scan.affine.is_heavy()
    };
    let most = (most / run).max(1);
    let repeats = (0..=most.ilog2()).map(|power| most >> power).find(suits);
    nest.apply(Unroll(label, run))?;
    nest.apply(Split(label, repeats.unwrap_or(1)))
}

/// How many teams share each row, where the rows make so many `teams`.
pub fn parts(nest: &LoopNest, teams: u64, trips: u64) -> u64 {
    let (target, tiles) = (nest.problem.target, nest.scans().map(|own| nest.tiles(own)));
    let extents = nest.scans().map(|own| nest.side(own.label).extent());
    let typical = trips / u64::from(extents.min().unwrap_or(1));
    let (tiles, most) = (tiles.max().unwrap_or(0), nest.problem.max_groups() / teams);
    let enough = units(nest) * nest.tuning().saturating_groups / teams;
    match target.class {
        _ if typical < LEAST_TILES => 1,
        DeviceClass::Cpu => enough.min(trips / CPU_PART).min(most),
        _ if target.lets_groups_wait() && tiles <= most.min(2 * typical) => tiles,
        _ => enough.min(typical / 2).min(most),
    }
}
