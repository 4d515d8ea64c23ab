//! What the host path needs to know to share a loop among its threads.

use super::{histogram, prefixes};
use crate::analysis::nest::{self, Nest};
use crate::analysis::{Access, Analyser, Facts, Footprint};
use crate::ir::{BinaryOp, Memory, Scalar, Statement};
use crate::{BufferSource, Region};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HostPlan {
    /// Each capture that the loop writes, by its number, and its windows if they are proved.
    pub windows: Vec<(usize, Option<Window>)>,
    /// The captures that it only updates by atomics whose results it ignores, and how.
    pub histograms: Vec<(usize, (BinaryOp, Scalar))>,
    /// For the runtime: the array captures whose windows count with this axis outermost.
    pub slowest_axes: Vec<(usize, usize)>,
    /// The same plan for the loop directly inside, with its length, if tasks may share that one.
    pub inner: Option<Box<(HostPlan, usize)>>,
    /// Whether the outer loop's iterations may run at once.
    pub is_parallel: bool,
    /// Whether a check on the loop counters alone is sure or likely to fail.
    pub likely_fault: bool,
    /// Whether any check is unproved.
    pub may_fault: bool,
    pub prints: bool,
    /// Whether the region can tell which team runs an iteration.
    pub is_observed: bool,
    /// Roughly how many operations an iteration of the outer loop does.
    pub work: u64,
    /// Whether one team must run a `teams` block.
    pub has_one_team: bool,
    /// For each variable of which tasks have copies, whether they start as its value.
    pub starts_as_value: Vec<bool>,
    /// Whether adding up the tasks' integers must check for overflow.
    pub checks_sums: bool,
    pub warnings: Vec<String>,
}

/// The outer loop's `t`-th iteration touches only the `stride` bytes from `first + t * stride`.
/// The last window may reach past the capture's end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub first: usize,
    pub stride: usize,
}

/// `atomic` is the region with the updates made atomic that need to be.
pub fn plan(
    [region, atomic]: [&Region; 2],
    analyser: &Analyser,
    facts: &Facts,
    nest: &Nest,
) -> HostPlan {
    let (kernel, clauses) = (&region.kernel, &region.teamwork.clauses);
    let range = nest::root_position(kernel).and_then(|root| match &kernel.body[root] {
        Statement::For(range) => facts.loops.get(&range.label),
        _ => None,
    });
    let accesses = range.map_or(&[][..], |range| &facts.accesses[range.accesses.clone()]);
    let mut by_memory = std::collections::HashMap::<_, Vec<_>>::new();
    for access in accesses {
        by_memory.entry(access.memory).or_default().push(access);
    }
    let written: Vec<(usize, Memory)> = (kernel.buffers().zip(&region.buffers))
        .filter_map(|(memory, source)| match source {
            BufferSource::Capture(capture) if analyser.is_written(memory) => {
                Some((*capture, memory))
            }
            _ => None,
        })
        .collect();
    let windows = |footprint: &dyn Fn(&Access) -> Option<Footprint>| {
        let each = written.iter().map(|(capture, memory)| {
            let all = by_memory.get(memory).into_iter().flatten();
            let whole = Footprint::disjoint(all.map(|access| footprint(access)));
            (*capture, whole.and_then(window))
        });
        each.collect()
    };
    let graph = histogram::graph(&atomic.kernel, &atomic.kernel.body);
    let histograms = written.iter().filter_map(|(capture, memory)| {
        let (scalar, op, steps) = histogram::atomics(kernel, graph.as_ref()?, *memory)?;
        // The tasks' copies are added up with no check.
        let is_unchecked = steps.iter().all(|step| step.check.is_none());
        (is_unchecked && kernel.memories[*memory].element == Some(scalar))
            .then_some((*capture, (op, scalar)))
    });
    let checks_sums = prefixes::checks_partial_sums(region, facts);
    let mut plan = HostPlan {
        windows: windows(&|access| Footprint::within(access, range?, access.inner_offsets?)),
        histograms: histograms.collect(),
        slowest_axes: Vec::new(),
        inner: None,
        is_observed: region.teamwork.is_observed,
        has_one_team: clauses.has_one_team,
        starts_as_value: clauses.starts_as_value.values().copied().collect(),
        checks_sums: checks_sums == Some(true),
        warnings: nest.warnings.clone(),
        is_parallel: !region.teamwork.is_observed
            && !clauses.is_ordered
            && checks_sums.is_some()
            && nest.levels.first().is_some_and(|level| level.is_parallel),
        likely_fault: facts.likely_fault,
        may_fault: !facts.unproved.is_empty(),
        prints: facts.prints,
        work: range.map_or(0.0, |range| range.work) as u64,
    };
    // Tasks that each run every outer iteration would meet their faults in another order.
    if let (Some(outer), [_, level, ..]) = (range, &nest.levels[..])
        && let inner = &facts.loops[&level.label]
        && level.is_parallel
        && inner.is_uniform
        && nest.twins.is_empty()
        && !(plan.may_fault || plan.is_observed || clauses.is_ordered)
    {
        let inwards = HostPlan {
            windows: windows(&|access| Footprint::of(facts, access, inner, |_| false)),
            is_parallel: true,
            work: (inner.work * outer.most_trips as f64) as u64,
            ..plan.clone()
        };
        plan.inner = Some(Box::new((inwards, inner.most_trips as usize)));
    }
    plan
}

fn window(footprint: Footprint) -> Option<Window> {
    let (stride, touched) = (footprint.stride, footprint.offsets);
    // Starting on a multiple of the stride keeps whole rows and whole structs together.
    let aligned = touched.low - touched.low.rem_euclid(stride);
    let is_aligned = touched.high - aligned < stride;
    Some(Window {
        first: usize::try_from(if is_aligned { aligned } else { touched.low }).ok()?,
        stride: usize::try_from(stride).ok()?,
    })
}
