//! Plans histograms: buffers that a loop only updates by atomics whose results it ignores. Each group
//! updates copies in local memory, and adds them to the buffer once. Of a large buffer, it has a window.

use super::unroll::{counter_type, floor_power};
use super::{Draft, Problem};
use crate::analysis::recurrence::{Graph, Step, Usage};
use crate::analysis::{Interval, nest};
use crate::ir::structure::any;
use crate::ir::{BinaryOp, Kernel, Memory, Operation, Scalar, SiteId, Statement, Value};
use crate::transform::parameters::histogram::{Histogram, Histograms, Window};
use crate::transform::parameters::merge::Privatization;
use crate::{DeviceClass, FpModel, Region};

/// What the copies of all histograms may take. A lone copy may take more.
const COPIES_BYTES: u64 = 32 << 10;
/// A group must make this many updates for each element that it clears and adds.
const UPDATES_AN_ELEMENT: u64 = 4;

/// What the windows of a group take together.
const WINDOW_BYTES: u64 = 16 << 10;

const HOW: &str = "as a histogram";

/// Also gives how many groups are worth their copies.
pub fn plan(
    problem: &Problem,
    privatizations: &[Privatization],
    draft: &mut Draft,
) -> (Histograms, u64) {
    let target = problem.target;
    let mut candidates = candidates(problem, privatizations);
    // Under one lock a group would make one update at a time.
    let is_locked = |own: &mut Candidate| target.locks_64_bit_local_atomics && own.1.bits() == 64;
    if candidates.extract_if(.., is_locked).count() > 0 {
        draft.decline(
            HOW,
            "this device has no fast 64-bit atomics in local memory".into(),
        );
    }
    let spare = u64::from(super::epilogue::local_bytes(problem));
    let mut room = u64::from(target.local_memory_bytes).saturating_sub(spare);
    let share = COPIES_BYTES.min(room) / candidates.len().max(1) as u64;
    let window_bytes = WINDOW_BYTES.min(room / 2) / candidates.len().max(1) as u64;
    let (mut histograms, mut most_groups) = (Histograms::default(), u64::MAX);
    for (memory, scalar, op, check) in candidates {
        let size = u64::from(scalar.bytes());
        let length = problem.buffer_bytes(memory) as u64 / size;
        let capacity = length.next_power_of_two();
        let own = problem.facts.accesses.iter();
        let own = own.filter(|access| access.memory == memory && access.writes());
        let updates: f64 = own.clone().map(|access| access.executions).sum();
        let groups = updates as u64 / (UPDATES_AN_ELEMENT * capacity);
        let copies = match target.class {
            DeviceClass::Gpu => {
                floor_power(share / (capacity * size)).min(target.tuning.local_banks)
            }
            DeviceClass::Cpu => 1,
        };
        let bytes = capacity * size * u64::from(copies);
        let lines = floor_power(window_bytes / (u64::from(Window::LINE) * size));
        let taken = u64::from(lines) * (u64::from(Window::LINE) * size + 4);
        // Only data can bring a group's updates together, and only if elements get several each.
        let may_cluster = own
            .clone()
            .all(|own| problem.facts.symbols.varies(&own.form).data)
            && updates as u64 >= UPDATES_AN_ELEMENT * length;
        let has_window = target.class == DeviceClass::Gpu
            && counter_type(problem) == Scalar::U32
            && check.is_none()
            && size >= 4
            && lines >= 2
            && taken <= room;
        if bytes > room && may_cluster && has_window {
            room -= taken;
            histograms.windows.push(Window {
                memory,
                scalar,
                op,
                lines,
            });
        } else if bytes > room {
            draft.decline(
                HOW,
                "the buffer that it updates does not fit in local memory".into(),
            );
        } else if groups < target.compute_units.into() {
            draft.decline(
                HOW,
                "it makes too few updates to pay for copies of the buffer".into(),
            );
        } else {
            room -= bytes;
            most_groups = most_groups.min(groups / u64::from(copies));
            histograms.whole.push(Histogram {
                memory,
                scalar,
                op,
                length: draft.extra(length),
                capacity: capacity as u32,
                copies,
                check,
            });
        }
    }
    (histograms, most_groups.max(target.compute_units.into()))
}

/// A buffer, the type and the operator of its updates, and their overflow check.
type Candidate = (Memory, Scalar, BinaryOp, Option<SiteId>);

fn candidates(problem: &Problem, privatizations: &[Privatization]) -> Vec<Candidate> {
    let (region, kernel) = (problem.region, &problem.region.kernel);
    let Some(root) = nest::root_position(kernel) else {
        return Vec::new();
    };
    let merged = region.merges.iter().zip(privatizations);
    let mut found: Vec<_> = merged
        .filter(|(_, privatization)| **privatization == Privatization::Atomics)
        .filter_map(|(own, _)| Some((own.memory, own.scalars[0].1, own.integer_op?, None)))
        .collect();
    let nest = &kernel.body[root..=root];
    let is_fenced = |_: &Graph| any(nest, |one| *one == Statement::Fence);
    let Some(graph) = graph(kernel, nest).filter(|own| !is_fenced(own)) else {
        return found;
    };
    let is_merged = |memory: &Memory| region.merges.iter().any(|own| own.memory == *memory);
    found.extend(
        kernel
            .buffers()
            .filter(|own| !is_merged(own))
            .filter_map(|memory| {
                let (scalar, op, steps) = atomics(kernel, &graph, memory)?;
                Some((memory, scalar, op, overflow_check(problem, scalar, &steps)?))
            }),
    );
    found
}

/// The site of one of the steps' checks, if they have any. `None` if a copy could overflow while
/// the total doesn't.
fn overflow_check(problem: &Problem, scalar: Scalar, steps: &[Step]) -> Option<Option<SiteId>> {
    let (kernel, facts) = (&problem.region.kernel, problem.facts);
    let Some(first) = steps.iter().find_map(|step| step.check) else {
        return Some(None);
    };
    let room = Interval::of(scalar).high / steps.len() as i128;
    let only_rises = |(check, _): (Value, SiteId)| {
        matches!(kernel.operation(check), Operation::Fits(BinaryOp::Add, ..))
            && (scalar.is_unsigned() || facts.most_added_by(check).is_some_and(|most| most <= room))
    };
    let all_rise = steps.iter().all(|step| step.check.is_some_and(only_rises));
    (all_rise && facts.unproved.contains(&first)).then_some(Some(first.1))
}

/// The graph of a block that has atomics.
pub(super) fn graph<'a>(kernel: &'a Kernel, block: &'a [Statement]) -> Option<Graph<'a>> {
    let is_atomic = |one: &Statement| matches!(one, Statement::Let(own) if matches!(kernel.operation(*own), Operation::Atomic { .. }));
    any(block, is_atomic).then(|| Graph::new(kernel, block))
}

/// The type, the operator and the steps of a buffer that only atomics update, if their order never shows.
pub(super) fn atomics(
    kernel: &Kernel,
    graph: &Graph,
    memory: Memory,
) -> Option<(Scalar, BinaryOp, Vec<Step>)> {
    let scatter = graph.scatter(memory)?;
    let is_free = scatter.commutes || kernel.fp_model != FpModel::Precise;
    (is_free && scatter.usage == Usage::Scatter(Vec::new())).then_some(())?;
    Some((
        scatter.state[0].scalar(kernel),
        scatter.operator()?,
        scatter.steps,
    ))
}

pub fn explain(histograms: &Histograms, region: &Region) -> String {
    let whole = histograms.whole.iter().map(|own| ("", own.memory));
    let windows = histograms
        .windows
        .iter()
        .map(|own| ("a window of ", own.memory));
    let each = whole.chain(windows).map(|(part, memory)| {
        let name = &region.kernel.memories[memory].name;
        format!("; each team updates {part}`{name}` in its local memory")
    });
    each.collect()
}
