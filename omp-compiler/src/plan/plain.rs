//! Plans the plain schedule, in which threads share out the iterations of the parallel loops.

use super::merge::{self, Merging};
use super::{Draft, Problem, Slot};
use crate::DeviceClass;
use crate::analysis::nest::{self, Level};
use crate::analysis::{Access, LoopFacts};
use crate::ir::{Label, Reduction, Statement};
use crate::schedule::report::ORDINALS;

const GROUP_SIZE: u32 = 256;
/// A loop without a directive and with fewer iterations stays inside its thread, once there are
/// [`ENOUGH_THREADS`] without it.
const SHORT_LOOP: u64 = 8;
const ENOUGH_THREADS: u64 = 4096;
/// How many groups a compute unit gets when each thread takes many iterations.
const GROUPS_PER_UNIT: u64 = 8;
/// Accesses this many bytes apart share no memory transaction.
const SECTOR: i128 = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Plain {
    /// Fastest first. The first three lie along a group's three axes.
    pub axes: Vec<Axis>,
    pub group_size: [u32; 3],
    pub spread: Spread,
    /// If there is a report, each loop of the nest and the ordinals that one iteration spans.
    pub ordinals: Vec<(Label, Slot)>,
    /// Whether a second kernel combines the reductions and runs the epilogue.
    pub has_epilogue: bool,
    pub total_groups: Slot,
    pub merging: Merging,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub label: Label,
    /// How many groups lie along it.
    pub groups: Slot,
}

/// Which of a loop's iterations a thread takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spread {
    /// One at most.
    Once,
    /// Every n-th, so that neighbouring threads read neighbouring memory.
    Strided,
    /// A run of them, which suits a CPU's caches.
    Chunked,
}

pub fn plan(problem: &Problem, draft: &mut Draft) -> Option<Plain> {
    let levels = useful_levels(problem);
    let facts = |level: &Level| &problem.facts.loops[&level.label];
    let parallel = levels.iter().filter(|level| level.is_parallel);
    let mut axes: Vec<_> = parallel.map(|level| (level.label, facts(level))).collect();
    if axes.is_empty() {
        return None;
    }
    axes.reverse();
    axes.sort_by_cached_key(|(_, range)| traffic(problem, range));
    let trips: Vec<u64> = axes.iter().map(|(_, range)| range.most_trips).collect();
    let reductions = reductions(problem);
    let is_known = axes.iter().all(|(_, range)| range.is_known);
    let reduces = !(reductions.is_empty() && problem.region.merges.is_empty());
    let sketch = merge::sketch(problem, draft);
    let (spread, group_size, groups) =
        spread(problem, &trips, is_known && !reduces, sketch.most_threads);
    let (total, threads): (u64, u32) = (groups.iter().product(), group_size.iter().product());
    draft.launch(total, group_size);
    // A partial result takes 16 bytes at most.
    draft.scratch_bytes = vec![16 * total as usize; reductions.len()];
    let merging = sketch.finish(problem, total * u64::from(threads), draft);
    if problem.nest.has_epilogue {
        draft.launch(1, [if reductions.is_empty() { 1 } else { threads }, 1, 1]);
    }
    draft.explanation = explain(problem, axes.len(), reduces) + &merging.explain(problem.region);
    draft.explanation += &super::team::lanes(problem, threads.into());
    let axes = axes.iter().zip(groups).map(|((label, _), groups)| Axis {
        label: *label,
        groups: draft.extra(groups),
    });
    let axes = axes.collect();
    let (mut ordinals, mut span) = (Vec::new(), 1u64);
    for level in levels.iter().rev().filter(|_| problem.facts.reports()) {
        ordinals.push((level.label, draft.extra(span)));
        span = span.saturating_mul(facts(level).most_trips);
    }
    Some(Plain {
        axes,
        group_size,
        spread,
        ordinals,
        has_epilogue: problem.nest.has_epilogue,
        total_groups: draft.extra(total),
        merging,
    })
}

/// The reductions whose results the epilogue needs.
fn reductions<'a>(problem: &Problem<'a>) -> &'a [Reduction] {
    let kernel = &problem.region.kernel;
    match nest::root_position(kernel).map(|root| &kernel.body[root]) {
        Some(Statement::For(range)) if problem.nest.has_epilogue => range
            .sharing
            .as_ref()
            .map_or(&[], |sharing| &sharing.reductions),
        _ => &[],
    }
}

/// The nest without the inner loops that are not worth sharing, or too long to number.
fn useful_levels<'a>(problem: &Problem<'a>) -> &'a [Level] {
    let trips = |level: &Level| problem.facts.loops[&level.label].most_trips;
    let product = |levels: &[Level]| levels.iter().map(trips).fold(1, u64::saturating_mul);
    let mut levels = &problem.nest.levels[..];
    while let Some((last, outer)) = levels.split_last() {
        let is_short = !last.is_directed
            && trips(last) < SHORT_LOOP
            && outer.iter().all(|level| level.is_parallel)
            && product(outer) >= ENOUGH_THREADS;
        let overflows = problem.facts.reports() && !outer.is_empty() && product(levels) > ORDINALS;
        if last.is_parallel && !is_short && !overflows {
            break;
        }
        levels = outer;
    }
    levels
}

/// Roughly the bytes that move if neighbouring threads take neighbouring iterations of `range`.
pub(super) fn traffic(problem: &Problem, range: &LoopFacts) -> u128 {
    if range.most_trips == 1 {
        return u128::MAX;
    }
    let cost = |access: &Access| {
        let stride = problem.facts.stride(access, range).unwrap_or(SECTOR).abs();
        let bytes = stride
            .saturating_mul(access.scalar.bytes().into())
            .min(SECTOR);
        access.executions * bytes as f64 * if access.writes() { 2.0 } else { 1.0 }
    };
    problem.facts.accesses.iter().map(cost).sum::<f64>() as u128
}

/// The spread, the group's shape, and the groups along each axis.
fn spread(
    problem: &Problem,
    trips: &[u64],
    may_run_once: bool,
    most_threads: u64,
) -> (Spread, [u32; 3], Vec<u64>) {
    let shape = group_shape(trips, group_size(problem, trips, most_threads));
    let needed = |shape: [u32; 3]| {
        let sizes = shape.into_iter().chain(std::iter::repeat(1));
        let each = trips.iter().zip(sizes);
        Vec::from_iter(each.map(|(trips, size)| trips.div_ceil(size.into())))
    };
    let total = needed(shape).into_iter().fold(1, u64::saturating_mul);
    if may_run_once && total <= problem.max_groups() && trips.iter().all(|trips| *trips < 1 << 31) {
        return (Spread::Once, shape, needed(shape));
    }
    let most = u64::from(problem.target.compute_units.max(1)) * GROUPS_PER_UNIT;
    let taking = |group_size: u32| {
        let mut left = most
            .min(problem.max_groups())
            .min(most_threads / u64::from(group_size));
        move |groups: &mut u64| {
            *groups = left.min(*groups);
            left /= *groups;
        }
    };
    // A run that starts at a huge ordinal could not number its faults.
    let is_chunked = problem.target.class == DeviceClass::Cpu
        && problem.limits.thread_limit.is_none()
        && problem.region.teamwork.lanes() == 1
        && trips.iter().all(|trips| *trips <= ORDINALS);
    if is_chunked {
        let mut groups = trips.to_vec();
        groups.iter_mut().rev().for_each(taking(1));
        return (Spread::Chunked, [1; 3], groups);
    }
    let mut groups = needed(shape);
    groups.iter_mut().for_each(taking(shape.iter().product()));
    (Spread::Strided, shape, groups)
}

/// Few iterations get small groups, so that every compute unit has some.
fn group_size(problem: &Problem, trips: &[u64], most_threads: u64) -> u32 {
    let iterations = trips.iter().copied().fold(1, u64::saturating_mul);
    let is_few = iterations.min(most_threads)
        < u64::from(GROUP_SIZE) * u64::from(problem.target.compute_units);
    let wanted = match problem.target.class {
        _ if !is_few => GROUP_SIZE,
        DeviceClass::Gpu => 32,
        DeviceClass::Cpu => 8,
    };
    let wanted = wanted.max(problem.region.teamwork.lanes());
    1 << u64::from(problem.max_group_size().min(wanted))
        .min(most_threads)
        .ilog2()
}

/// Sides are powers of 4, so that few shapes exist, and the slowest axis takes what is left.
fn group_shape(trips: &[u64], mut threads: u32) -> [u32; 3] {
    let mut shape = [1; 3];
    let last = trips.len().min(3) - 1;
    for (side, trips) in shape.iter_mut().zip(&trips[..last]) {
        let covering = [1, 4, 16]
            .into_iter()
            .find(|side| u64::from(*side) >= *trips);
        *side = covering.unwrap_or(64).min(threads);
        threads /= *side;
    }
    // Drivers allow a group only 64 threads along its third axis.
    shape[last] = if last == 2 { threads.min(64) } else { threads };
    shape
}

fn explain(problem: &Problem, axes: usize, reduces: bool) -> String {
    let name = if reduces { "reduction" } else { "plain" };
    let loops = if axes == 1 { "loop" } else { "loops" };
    let mut text = format!("{name} schedule: threads share {axes} {loops}");
    if let Some(obstacle) = problem.nest.obstacle {
        text += &format!(", and another runs in order because {obstacle}");
    }
    text
}
