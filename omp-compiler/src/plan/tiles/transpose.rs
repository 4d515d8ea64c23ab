//! Nests that read along one loop and write along another. A group reads its tile in the first
//! order into local memory, and computes in the second.

use super::{Cut, Shape};
use crate::analysis::{Access, AccessKind};
use crate::ir::structure::{any, is_loop, walk};
use crate::ir::{Label, Statement, Value};
use crate::plan::lanes::SECTOR;
use crate::transform::parameters::tiles::{Side, Staging};

/// A tile's sides: the usual one, and that along a short loop.
const SIDE: u32 = 64;
const SHORT_SIDE: u32 = 16;
const LEAST_TRIPS: u64 = 8;
/// What a group's tiles may take, so that several groups fit in a compute unit.
const LOCAL_BYTES: u32 = 36 << 10;

pub(super) fn cut(shape: &Shape) -> Option<Cut> {
    let (problem, facts) = (shape.problem, shape.problem.facts);
    let inside = &facts.accesses[facts.loops[&shape.innermost.label].accesses.clone()];
    let is_atomic = |access: &Access| access.kind == AccessKind::Atomic;
    // The fetch runs a second copy of the body, without its stores.
    if facts.reports() || !problem.region.merges.is_empty() || inside.iter().any(is_atomic) {
        return None;
    }
    let step = |access: &Access, label: &Label| {
        let stride = facts.stride(access, &facts.loops[label])?;
        stride.abs().checked_mul(access.scalar.bytes().into())
    };
    let axes = shape.request.axes;
    let long = || {
        axes.iter()
            .filter(|label| shape.trips(**label) >= LEAST_TRIPS)
    };
    let fastest = |access: &Access| {
        let steps = long().filter_map(|label| Some((step(access, label)?, *label)));
        steps.filter(|(step, _)| (1..SECTOR).contains(step)).min()
    };
    let mut stores = inside.iter().filter(|access| access.writes());
    let along = stores.find_map(fastest).map_or(axes[0], |(_, label)| label);
    let crossing = inside.iter().filter(|access| {
        !problem.analyser.is_written(access.memory)
            && !access.is_conditional
            && !facts.symbols.varies(&access.form).data
            && step(access, &along).is_some_and(|step| step >= SECTOR)
            && !is_in_inner_loop(shape, access.value)
    });
    let (_, across) = crossing.clone().find_map(fastest)?;
    let staged = crossing.filter(|access| fastest(access).is_some_and(|own| own.1 == across));
    let bytes = staged.clone().map(|access| access.scalar.bytes()).sum();
    let [width, height] = tile(shape, [along, across], bytes)?;
    let rest = axes.iter().filter(|label| ![along, across].contains(label));
    let axes: Vec<_> = [along, across].into_iter().chain(rest.copied()).collect();
    let sides = |[first, second]: [Side; 2]| {
        let mut sides = vec![first, second];
        sides.resize(axes.len(), Side::ONE);
        sides
    };
    let [fast, slow] = cover([height, width], shape.threads);
    Some(Cut {
        name: "transpose",
        sides: sides(cover([width, height], shape.threads)),
        staging: Some(Staging {
            loads: staged.map(|access| access.value).collect(),
            sides: sides([slow, fast]),
        }),
        axes,
        records: Vec::new(),
    })
}

fn is_in_inner_loop(shape: &Shape, value: Value) -> bool {
    let mut found = false;
    walk(&shape.innermost.body, |statement| {
        let has_it = |block: &Vec<_>| any(block, |inner| *inner == Statement::Let(value));
        found |= is_loop(statement) && statement.blocks().any(has_it);
    });
    found
}

/// The largest tile whose elements, of `bytes` each, fit.
fn tile(shape: &Shape, labels: [Label; 2], bytes: u32) -> Option<[u32; 2]> {
    let is_short = labels.map(|label| shape.trips(label) < u64::from(SIDE / 2));
    let full = match is_short {
        [true, true] => [SHORT_SIDE; 2],
        [true, false] => [SHORT_SIDE, SIDE * SIDE / SHORT_SIDE],
        [false, true] => [SIDE * SIDE / SHORT_SIDE, SHORT_SIDE],
        [false, false] => [SIDE; 2],
    };
    let room = LOCAL_BYTES.min(shape.problem.target.local_memory_bytes * 3 / 4);
    let fits = |[width, height]: &[u32; 2]| {
        let lanes = width * height / shape.threads;
        (width + 1) * height * bytes <= room && (1..=shape.most_lanes().min(32)).contains(&lanes)
    };
    [full, full.map(|side| side / 2)].into_iter().find(fits)
}

/// Neighbouring threads lie along the first side.
fn cover([fast, slow]: [u32; 2], threads: u32) -> [Side; 2] {
    let first = fast.min(SIDE).min(threads).max(threads / slow);
    [(fast, first), (slow, threads / first)].map(|(extent, threads)| Side {
        threads,
        run: 1,
        repeats: extent / threads,
    })
}
