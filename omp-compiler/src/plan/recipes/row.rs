//! Nests with long inner loops that accumulate, as sums along an axis do: several threads share each.

use std::iter::successors;

use super::{Outcome, any_of, scan};
use crate::DeviceClass;
use crate::analysis::LoopFacts;
use crate::ir::structure::{breaks_out, walk};
use crate::ir::{For, Label, Statement};
use crate::plan::obstacle::Obstacle::Unsuited;
use crate::plan::obstacle::require;
use crate::plan::plain::traffic;
use crate::plan::steps::Step::{Bind, Privatize, Reorder, Scan, Split, Vectorize};
use crate::plan::steps::{LoopNest, Workers, only_loop};
use crate::plan::unroll::{floor_power, is_unrolled};

/// A shorter loop is unrolled, or left as it is.
const LEAST_TRIPS: u64 = 17;
/// The same for a row of a sparse matrix. A short one gets one thread, which still starts its loads together.
const LEAST_SPARSE_TRIPS: u64 = 3;
/// The most iterations that a thread takes at once.
const MOST_COPIES: u32 = 16;
/// Rows of unknown length waste less with short steps. A light body has the registers for twice this.
const SPECULATING_COPIES: u32 = 2;
const MOST_STATEMENTS: f64 = 1024.0;
/// With fewer for each compute unit, much of the device is idle.
const FEW_TEAMS: u64 = 3;
/// The most rows of a team, where neighbouring threads take neighbouring rows of a few.
const ROWS_ACROSS: u32 = 64;
/// Teams that split ragged rows among them share sectors through the cache, so they must keep in step.
/// There are so many times as many, and each ends before it has drifted far.
const RAGGED_FACTOR: u64 = 4;
/// The fewest iterations for each thread of a row that is read again: three vectors of four.
const CACHED_STEPS: u64 = 12;

pub fn row(nest: &mut LoopNest) -> Outcome {
    let loops = &nest.problem.facts.loops;
    let mut choices = choices(nest);
    if choices.len() > 1 {
        choices.retain(|own| typical_trips(nest, &loops[&own[0]]) >= LEAST_TRIPS);
    }
    let choices = choices.into_iter();
    any_of(choices.map(|own| {
        let mut outcomes = own.into_iter().map(|label| share(nest, label));
        let best = outcomes.next().ok_or(Unsuited)?;
        best.or_else(|obstacle| outcomes.find(Result::is_ok).unwrap_or(Err(obstacle)))
    }))?;
    let shared = Vec::from_iter(nest.shared.iter().map(|own| own.label));
    let main = (nest.shared.iter()).max_by_key(|own| work(&loops[&own.outermost]) as u128);
    let main = main.ok_or(Unsuited)?.label;
    let fastest = &loops[&nest.request.axes[0]];
    let is_across = traffic(nest.problem, fastest) < traffic(nest.problem, &loops[&main])
        || scan::lies_across(nest);
    if !is_across {
        nest.apply(Reorder(&shared))?;
    }
    let trips = typical_trips(nest, &loops[&main]);
    let is_short = trips < LEAST_TRIPS;
    require(!is_short || nest.has_light_sparse_row(), Unsuited)?;
    let mut threads = if is_short {
        1
    } else {
        threads(nest, trips, is_across)
    };
    if nest.has_scan() {
        threads = scan::threads(nest, threads, is_across);
    }
    for label in shared {
        nest.apply(Bind(label, Workers::Threads(threads)))?;
        take_several(nest, label, is_across)?;
    }
    let (units, at_once) = (
        u64::from(nest.problem.target.compute_units),
        nest.side(main).extent(),
    );
    let (side, width) = (
        nest.trips(nest.request.axes[0]),
        u64::from(nest.team_size() / threads),
    );
    let teams = nest.request.iterations.div_ceil(width);
    let is_ragged = is_across && side > width && !side.is_multiple_of(width);
    let wanted = units * nest.tuning().saturating_groups / teams;
    let parts = match nest.has_scan() {
        true => scan::parts(nest, teams, trips),
        false if is_ragged && wanted >= 2 => {
            (RAGGED_FACTOR * wanted).min(trips / u64::from(4 * at_once))
        }
        false => wanted.min(trips / u64::from(4 * at_once)),
    };
    // In one kernel, a later loop may find its row in the cache.
    let pays = parts >= 2 && (nest.is_one_sum() && !nest.has_scan() || teams < FEW_TEAMS * units);
    let is_spread = pays && nest.apply(Bind(main, Workers::Teams(parts))).is_ok();
    require(at_once > 1 || is_spread, Unsuited)
}

fn share(nest: &mut LoopNest, label: Label) -> Outcome {
    let problem = nest.problem;
    // Only a scan spreads over teams under a check, and gives a CPU's threads a run each.
    let must_scan = problem.region.teamwork.carrier.is_some()
        && (nest.request.has_checks || problem.target.class == DeviceClass::Cpu);
    let privatized = if must_scan {
        Err(Unsuited)
    } else {
        nest.apply(Privatize(label))
    };
    privatized.or_else(|obstacle| {
        let fold = nest.scanned(label).ok_or(obstacle)?;
        let trips = typical_trips(nest, &problem.facts.loops[&label]);
        require(scan::pays(nest, label, &fold, trips), Unsuited)?;
        nest.apply(Scan(label))
    })
}

/// For each statement of the row, its long loops, with the best to share first.
fn choices(nest: &LoopNest) -> Vec<Vec<Label>> {
    let (problem, axes) = (nest.problem, nest.request.axes);
    let facts = |range: &For| problem.facts.loops.get(&range.label);
    let is_long = |range: &&For| {
        !axes.contains(&range.label)
            && facts(range).is_some_and(|own| {
                typical_trips(nest, own)
                    >= if nest.has_bounds_from_data(own) {
                        LEAST_SPARSE_TRIPS
                    } else {
                        LEAST_TRIPS
                    }
                    && !is_unrolled(&problem.region.kernel, range, own)
            })
    };
    let mut choices = Vec::from_iter(nest.row().iter().filter_map(|statement| {
        let Statement::For(outermost) = statement else {
            return None;
        };
        let chain = successors(Some(outermost), |range| only_loop(range));
        let mut long = Vec::from_iter(chain.filter(is_long));
        long.sort_by_cached_key(|range| facts(range).map(|own| traffic(problem, own)));
        (!long.is_empty()).then(|| long.iter().map(|range| range.label).collect())
    }));
    // The step says why a long loop anywhere else can't be shared.
    walk(&nest.innermost.body, |statement| match statement {
        Statement::For(range) if choices.is_empty() && is_long(&range) => {
            choices.push(vec![range.label])
        }
        _ => {}
    });
    choices
}

/// Roughly how many statements the loop runs.
fn work(range: &LoopFacts) -> f64 {
    range.work * range.most_trips as f64
}

/// About how long the loop is in a row. Where data give its bounds, the rows are taken to share out
/// the shortest buffer that it walks through.
fn typical_trips(nest: &LoopNest, range: &LoopFacts) -> u64 {
    let facts = nest.problem.facts;
    if !nest.has_bounds_from_data(range) {
        return if range.is_known { range.most_trips } else { 0 };
    }
    let steps = (facts.accesses[range.accesses.clone()].iter()).filter_map(|access| {
        let stride = u64::try_from(facts.stride(access, range)?.abs()).ok()?;
        let length = nest.problem.buffer_bytes(access.memory) / access.scalar.bytes() as usize;
        (length as u64).checked_div(stride)
    });
    let shared = steps.min().unwrap_or(0) / nest.request.iterations.max(1);
    shared.min(range.most_trips)
}

/// How many share a row whose main loop has `trips` iterations.
fn threads(nest: &LoopNest, trips: u64, is_across: bool) -> u32 {
    let (loops, team) = (&nest.problem.facts.loops, nest.team_size());
    let (rows, side) = (nest.request.iterations, nest.trips(nest.request.axes[0]));
    let enough = u64::from(nest.problem.target.compute_units) * nest.tuning().saturating_groups / 2
        * u64::from(team);
    // A triangle's rows are half as long on average, and each has a remainder to pay for too.
    let mut bounds = nest.shared.iter().flat_map(|own| &loops[&own.label].bounds);
    let varies = |bound| nest.problem.facts.symbols.varies(bound);
    let is_ragged = bounds.any(|own| varies(own).loops != 0 && !varies(own).data);
    let (lockstep, cached) = (
        nest.tuning().lockstep_threads,
        floor_power(trips / CACHED_STEPS / if is_ragged { 4 } else { 1 }),
    );
    // The iterations that each thread would get of a sub-group, and of a whole team.
    let wanted = match (trips / u64::from(lockstep), trips / u64::from(team)) {
        _ if is_across && rows >= enough && side >= 8 => 1,
        _ if is_across => team / (side.min(ROWS_ACROSS.into()) as u32).next_power_of_two(),
        (..2, _) => lockstep / 8,
        (..8, _) if nest.has_light_sparse_row() => lockstep / 2,
        (..8, _) => lockstep / 4,
        // Where rows are plenty, fewer threads spend less on combining their sums.
        (..16, _) if nest.is_one_sum() && !nest.has_scan() && rows >= enough => lockstep / 4,
        // With more threads to a row, a compute unit has fewer rows to keep in its cache.
        _ if nest.shared.len() > 1 && cached > lockstep => cached,
        (_, 32..) => team,
        (_, 4..) if rows.saturating_mul(lockstep.into()) < enough => team,
        _ => lockstep,
    };
    let shared: f64 = (nest.shared.iter().map(|own| work(&loops[&own.outermost]))).sum();
    let repeated = nest.repeated().map(|statement| match &statement[0] {
        // One that runs until a flag is set mostly ends at once.
        Statement::For(range)
            if nest.problem.region.teamwork.carrier.is_some() && breaks_out(range) =>
        {
            1.0
        }
        Statement::For(range) if !range.body.is_empty() => {
            loops.get(&range.label).map_or(0.0, work)
        }
        _ => 1.0,
    });
    let worthwhile = floor_power((4.0 * shared / repeated.sum::<f64>().max(1.0)) as u64);
    let largest = (nest.tuning().most_row_threads).min(nest.problem.max_group_size());
    wanted
        .clamp(1, team.max(floor_power(largest.into())))
        .min(worthwhile)
        .min(floor_power(trips / 4))
}

/// Has each thread take enough iterations of a shared loop at once to keep memory busy.
fn take_several(nest: &mut LoopNest, label: Label, is_across: bool) -> Outcome {
    let (loops, stretch) = (&nest.problem.facts.loops, nest.stretch_of(label));
    let range = &loops[&label];
    let inner = nest.request.axes.iter().map(|own| &loops[own]);
    let inner = inner.filter(|own| own.depth > range.depth);
    let work = inner.fold(range.work, |work, own| work / own.most_trips as f64);
    let most = match nest.speculates() {
        _ if !stretch.long_loops.is_empty() => 1,
        true if nest.has_light_sparse_row() => 2 * SPECULATING_COPIES,
        true => SPECULATING_COPIES,
        false => MOST_COPIES,
    };
    let most = most.min(floor_power((MOST_STATEMENTS / work.max(1.0)) as u64));
    let copies =
        floor_power((nest.tuning().looping_bytes_in_flight / stretch.bytes().max(1)).into())
            .min(most);
    let run = Some(nest.longest_vector(label))
        .filter(|run| *run <= most)
        .unwrap_or(1);
    nest.apply(Vectorize(label, run))?;
    if nest.scans().any(|own| own.label == label) {
        let trips = typical_trips(nest, range);
        return scan::take_several(nest, label, [copies, run], (trips, is_across));
    }
    nest.apply(Split(label, copies.max(run) / run))
}
