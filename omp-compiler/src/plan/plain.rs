//! Plans the plain schedule, in which threads share out the iterations of the parallel loops.

use super::{Draft, Problem, faults, histogram, merge, polls, prefixes, recipes};
use crate::DeviceClass;
use crate::analysis::nest::{self, Level};
use crate::analysis::{Access, LoopFacts};
use crate::ir::Label;
use crate::ir::structure::find_loop;
use crate::transform::parameters::Purpose;
use crate::transform::parameters::histogram::Histograms;
use crate::transform::parameters::merge::Privatization;
use crate::transform::parameters::plain::{Axis, Division, Plain, Spread};
use crate::transform::parameters::prefixes::Prefixes;
use crate::transform::report::ORDINALS;

/// A loop without a directive and with fewer iterations stays inside its thread, once there are
/// [`ENOUGH_THREADS`] without it.
const SHORT_LOOP: u64 = 8;
const ENOUGH_THREADS: u64 = 4096;
/// More iterations than any device gets through.
const ENDLESS_ITERATIONS: u64 = 1 << 50;
/// The most iterations of a reduction that can each have a thread, with a result from each group.
const MOST_REDUCED_SINGLY: u64 = 1 << 28;

/// The loops to divide.
pub(super) struct Request<'a> {
    pub levels: &'a [Level],
    /// The parallel ones, fastest first, and the product of their lengths.
    pub axes: &'a [Label],
    pub iterations: u64,
    /// The schedule's name, if what the threads accumulate gives it one.
    pub name: Option<&'static str>,
    /// Whether groups keep histograms in their local memory.
    pub has_histograms: bool,
    /// Whether they keep only windows there, which need a group's iterations to be adjacent.
    pub has_windows: bool,
    /// Whether a group has results to combine, so that few groups should do all the work.
    pub is_persistent: bool,
    /// Whether iterations must start in their serial order. One that never ends could otherwise keep
    /// an earlier one, whose fault would stop it, from ever starting.
    pub is_in_order: bool,
    /// Whether a thread may fault, or be told to stop, inside the nest.
    pub has_checks: bool,
    pub group_size: u32,
    most_threads: u64,
    most_groups: u64,
}

impl Request<'_> {
    pub fn most_groups(&self, problem: &Problem, threads: u32) -> u64 {
        let for_each_unit = problem.target.tuning.saturating_groups
            * u64::from(problem.target.tuning.group_size)
            / u64::from(self.group_size);
        let enough = u64::from(problem.target.compute_units) * for_each_unit;
        let most = problem
            .max_groups()
            .min(self.most_threads / u64::from(threads));
        if self.is_persistent {
            most.min(enough).min(self.most_groups)
        } else {
            most
        }
    }
}

/// A division, whose kernels the draft now launches.
pub(super) struct Shared {
    pub division: Division,
    pub group_size: [u32; 3],
    /// Those of its first kernel that runs the nest.
    pub groups: u64,
    pub explanation: String,
}

pub fn plan(problem: &Problem, mut prefixes: Prefixes, draft: &mut Draft) -> Option<Plain> {
    let has_runs = !prefixes.reductions.is_empty();
    let levels = match has_runs {
        true => &problem.nest.levels[..1],
        false => useful_levels(problem),
    };
    let facts = |level: &Level| &problem.facts.loops[&level.label];
    let parallel = levels.iter().filter(|level| level.is_parallel);
    let mut axes: Vec<_> = parallel.map(|level| (level.label, facts(level))).collect();
    if axes.is_empty() {
        return None;
    }
    axes.reverse();
    let root = nest::root_position(&problem.region.kernel)?;
    let code = &problem.region.kernel.body[root..=root];
    let polls = polls::in_nest(&problem.region.kernel, code, problem.facts, levels);
    let has_checks = problem.facts.may_fault(code) || !polls.is_empty();
    let is_in_order = polls.iter().any(|poll| poll.is_open_ended);
    if !is_in_order {
        axes.sort_by_cached_key(|(_, range)| traffic(problem, range));
    }
    let trips = axes.iter().map(|(_, range)| range.most_trips);
    let has_totals = !nest::root_reductions(&problem.region.kernel).is_empty();
    let reduces = has_totals && problem.nest.has_epilogue || !problem.region.merges.is_empty();
    let sketch = merge::sketch(problem, draft);
    let request = Request {
        levels,
        axes: &Vec::from_iter(axes.iter().map(|(label, _)| *label)),
        iterations: trips.fold(1, u64::saturating_mul),
        name: reduces.then_some("reduction"),
        is_persistent: reduces,
        is_in_order,
        has_checks,
        has_histograms: false,
        has_windows: false,
        group_size: problem.target.tuning.group_size,
        most_threads: sketch.most_threads,
        most_groups: u64::MAX,
    };
    let (shared, histograms) = match has_runs {
        true => (
            prefixes::divide(problem, sketch.most_threads, draft),
            Histograms::default(),
        ),
        false => divide(problem, request, &sketch.privatizations, draft),
    };
    let division = shared.division;
    // A row's threads meet at barriers, and none of their loops is open-ended.
    if !matches!(division, Division::Rows(_)) {
        draft.polls = polls;
    }
    let group_size = shared.group_size;
    let threads: u32 = group_size.iter().product();
    let all = shared.groups * u64::from(threads);
    prefixes.totals = Vec::from_iter(prefixes.reductions.iter().map(|own| {
        let scalar = problem.region.kernel.variables[own.variable].scalar;
        draft.scratch("totals", Some(scalar), all * u64::from(scalar.bytes()))
    }));
    let privatizations = sketch.finish(problem, all, draft);
    draft.explanation = shared.explanation + &merge::explain(&privatizations, problem.region);
    draft.explanation += &histogram::explain(&histograms, problem.region);
    let mut numbered = Vec::from_iter(levels.iter().map(|level| level.label));
    match &division {
        Division::Contraction(_) => {
            let all = problem.nest.levels.iter().map(|level| level.label);
            let checked = |label: &Label| problem.facts.may_fault(&find_loop(code, *label).body);
            numbered = all.filter(checked).collect();
        }
        Division::Rows(rows) if !rows.speculates => {
            numbered.extend(rows.passes.iter().map(|pass| pass.shared));
        }
        _ => {}
    }
    if !matches!(division, Division::Contraction(_)) {
        draft.explanation += &super::team::lanes(problem, threads.into());
    }
    if has_checks || problem.facts.prints {
        faults::number(problem, code, &numbered, draft);
    }
    Some(Plain {
        division,
        group_size,
        privatizations,
        histograms,
        prefixes,
    })
}

fn divide(
    problem: &Problem,
    mut request: Request,
    privatizations: &[Privatization],
    draft: &mut Draft,
) -> (Shared, Histograms) {
    let is_gpu = problem.target.class == DeviceClass::Gpu;
    if is_gpu && request.is_in_order && request.iterations <= MOST_REDUCED_SINGLY {
        request.is_persistent = !problem.region.merges.is_empty();
    }
    let findings = recipes::Findings::default();
    if problem.region.teamwork.carrier.is_some() {
        request.group_size = if is_gpu { request.group_size } else { 1 };
        let shared = recipes::first(recipes::ONE_ROW, (problem, &request), &findings, draft);
        return (
            shared.unwrap_or_else(|| iterations(problem, &request, draft)),
            Histograms::default(),
        );
    }
    let contraction = recipes::first(recipes::CONTRACTION, (problem, &request), &findings, draft);
    let follow = |recipes, request: &Request, draft: &mut Draft| {
        is_gpu.then(|| recipes::first(recipes, (problem, request), &findings, draft))?
    };
    if let Some(shared) = contraction.or_else(|| follow(recipes::SHARING, &request, draft)) {
        return (shared, Histograms::default());
    }
    let (histograms, most_groups) = histogram::plan(problem, privatizations, draft);
    if !histograms.whole.is_empty() {
        request.name = request.name.or(Some("histogram"));
        (request.has_histograms, request.is_persistent) = (true, true);
        (request.group_size, request.most_groups) =
            (problem.target.tuning.large_group_size, most_groups);
    } else if !histograms.windows.is_empty() {
        request.name = request.name.or(Some("histogram"));
        (request.has_histograms, request.has_windows) = (true, true);
        request.group_size = problem.target.tuning.large_group_size / 2;
    }
    let tiled = follow(recipes::TILING, &request, draft);
    (
        tiled.unwrap_or_else(|| iterations(problem, &request, draft)),
        histograms,
    )
}

fn iterations(problem: &Problem, request: &Request, draft: &mut Draft) -> Shared {
    let ranges = request.axes.iter().map(|label| &problem.facts.loops[label]);
    let trips: Vec<u64> = ranges.clone().map(|range| range.most_trips).collect();
    let may_run_once = !request.is_persistent && ranges.clone().all(|range| range.is_known);
    let (spread, group_size, groups) = spread(problem, &trips, may_run_once, request);
    let axes = request
        .axes
        .iter()
        .zip(&groups)
        .map(|(label, groups)| Axis {
            label: *label,
            groups: draft.extra(*groups),
        });
    let (axes, groups) = (axes.collect(), groups.iter().product());
    draft.launch(Purpose::Main, groups, group_size);
    Shared {
        division: Division::Iterations(axes, spread),
        group_size,
        groups,
        explanation: explain(problem, trips.len(), request.name.unwrap_or("plain")),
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
    traffic_of(problem, &problem.facts.accesses, range)
}

/// The same for some of the accesses.
pub(super) fn traffic_of(problem: &Problem, accesses: &[Access], range: &LoopFacts) -> u128 {
    if range.most_trips == 1 {
        return u128::MAX;
    }
    let cost = |access: &Access| {
        let stride = problem
            .facts
            .stride(access, range)
            .unwrap_or(problem.sector())
            .abs();
        let bytes = stride
            .saturating_mul(access.scalar.bytes().into())
            .min(problem.sector());
        access.executions * bytes as f64 * if access.writes() { 2.0 } else { 1.0 }
    };
    accesses.iter().map(cost).sum::<f64>() as u128
}

/// The spread, the group's shape, and the groups along each axis.
fn spread(
    problem: &Problem,
    trips: &[u64],
    may_run_once: bool,
    request: &Request,
) -> (Spread, [u32; 3], Vec<u64>) {
    let (most_threads, most_groups) = (request.most_threads, request.most_groups);
    let threads = group_size(problem, trips, most_threads);
    let mut shape = group_shape(trips, threads);
    // A group's iterations are consecutive if it ends with the first axis that it does not cover.
    let is_cut = |at: &usize| u64::from(shape[*at]) < trips[*at];
    if let Some(cut) = (0..trips.len().min(3) - 1)
        .find(is_cut)
        .filter(|_| request.is_in_order)
    {
        shape[cut..].fill(1);
        shape[cut] = threads / shape.iter().product::<u32>();
    }
    let needed = |shape: [u32; 3]| {
        let sizes = shape.into_iter().chain(std::iter::repeat(1));
        let each = trips.iter().zip(sizes);
        Vec::from_iter(each.map(|(trips, size)| trips.div_ceil(size.into())))
    };
    let total = needed(shape).into_iter().fold(1, u64::saturating_mul);
    if may_run_once && total <= problem.max_groups() && trips.iter().all(|trips| *trips < 1 << 31) {
        return (Spread::Once, shape, needed(shape));
    }
    // Only a fault ends such a loop, so no group may have to wait until another has ended.
    let is_endless = problem.facts.reports() && request.iterations >= ENDLESS_ITERATIONS;
    let for_each_unit = if is_endless {
        1
    } else {
        problem.target.tuning.resident_groups
    };
    let most = u64::from(problem.target.compute_units.max(1)) * for_each_unit;
    let taking = |group_size: u32| {
        let mut left = most
            .min(problem.max_groups().min(most_groups))
            .min(most_threads / u64::from(group_size));
        move |groups: &mut u64| {
            *groups = left.min(*groups);
            left /= *groups;
        }
    };
    let is_free = problem.limits.thread_limit.is_none() && problem.region.teamwork.lanes() == 1;
    let is_chunked = problem.target.class == DeviceClass::Cpu && (is_free || request.is_in_order);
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
        < u64::from(problem.target.tuning.group_size) * u64::from(problem.target.compute_units);
    let wanted = match problem.target.class {
        _ if !is_few => problem.target.tuning.group_size,
        DeviceClass::Gpu => problem.target.tuning.lockstep_threads,
        DeviceClass::Cpu => 8,
    };
    let wanted = wanted.max(problem.region.teamwork.lanes());
    1 << u64::from(problem.max_group_size().min(wanted))
        .min(most_threads)
        .ilog2()
}

/// Sides are powers of 4, so that few shapes exist, and the slowest axis takes what is left.
pub(super) fn group_shape(trips: &[u64], mut threads: u32) -> [u32; 3] {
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

pub(super) fn explain(problem: &Problem, axes: usize, name: &str) -> String {
    let loops = if axes == 1 { "loop" } else { "loops" };
    let mut text = format!("{name} schedule: threads share {axes} {loops}");
    if let Some(obstacle) = problem.nest.obstacle {
        text += &format!(", and another runs in order because {obstacle}");
    }
    text
}
