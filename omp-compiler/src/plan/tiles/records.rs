//! Loops that write an array of records, such as structs. Stores of one field each would touch every
//! sector and fill none, so a group keeps its records in local memory and copies them out in order.

use std::collections::BTreeMap;

use super::{Cut, Shape};
use crate::analysis::{Access, AccessKind};
use crate::ir::Statement;
use crate::ir::structure::{any, breaks_out};
use crate::plan::lanes::floor_power;
use crate::transform::parameters::tiles::{Records, Side};

/// What a group's records should take, and the most that they may.
const LOCAL_BYTES: u32 = 16 << 10;
const MOST_BYTES: u32 = 36 << 10;
const MOST_LANES: u32 = 4;

/// With the index at which each buffer's first record starts.
pub(super) type Placed = Vec<(Records, u64)>;

pub(super) fn cut(shape: &Shape) -> Option<Cut> {
    let (problem, facts) = (shape.problem, shape.problem.facts);
    let [axis] = shape.request.axes else {
        return None;
    };
    (!facts.reports() && problem.region.merges.is_empty()).then_some(())?;
    let mut written = BTreeMap::<_, Vec<_>>::new();
    for access in &facts.accesses[facts.loops[axis].accesses.clone()] {
        if problem.analyser.is_written(access.memory) {
            written.entry(access.memory).or_default().push(access);
        }
    }
    let records = Vec::from_iter(written.values().filter_map(|all| records(shape, all)));
    let each = records
        .iter()
        .map(|(own, _)| own.fields * own.scalar.bytes());
    let bytes = each.sum::<u32>() * shape.threads;
    let room = MOST_BYTES.min(problem.target.local_memory_bytes / 4 * 3);
    // A histogram's copies need the local memory.
    (bytes > 0 && bytes <= room && shape.request.name != Some("histogram")).then_some(())?;
    let lanes = floor_power((LOCAL_BYTES.min(room) / bytes).into());
    let repeats = lanes.min(MOST_LANES).min(shape.most_lanes());
    Some(Cut {
        records,
        ..shape.cut(
            "record",
            vec![Side {
                repeats,
                ..Side::ONE
            }],
        )
    })
}

/// `None` unless each iteration keeps to a record of its own, and stores several fields of it.
fn records(shape: &Shape, accesses: &[&Access]) -> Option<(Records, u64)> {
    let (problem, facts) = (shape.problem, shape.problem.facts);
    let (range, first) = (&facts.loops[&shape.request.axes[0]], accesses[0]);
    let (fields, size) = (facts.stride(first, range)?, first.scalar.bytes());
    let start = accesses.iter().map(|own| own.form.constant).min()?;
    ((2..=32).contains(&fields) && size >= 4 && start >= 0).then_some(())?;
    let (mut touched, mut stored) = (0, 0);
    for access in accesses {
        let is_alike = access.kind != AccessKind::Atomic
            && access.scalar.bytes() == size
            && facts.stride(access, range) == Some(fields);
        let own = places(shape, access, start, fields).filter(|_| is_alike)?;
        touched |= own;
        stored |= if access.writes() { own } else { 0 };
    }
    let last = start + fields * i128::from(range.most_trips - 1) + i128::from(touched.ilog2());
    let length = problem.buffer_bytes(first.memory) / size as usize;
    let bytes = fields as u32 * size;
    let is_vector = bytes.is_power_of_two() && bytes <= problem.target.vector_bytes;
    (last < length as i128 && stored.count_ones() > 1 && !is_vector).then_some(())?;
    let ends_early = |one: &Statement| matches!(one, Statement::For(inner) if breaks_out(inner));
    let records = Records {
        memory: first.memory,
        scalar: first.scalar,
        fields: fields as u32,
        touched,
        stored,
        is_fetched: accesses
            .iter()
            .any(|own| !own.writes() || own.is_conditional)
            || any(&shape.innermost.body, ends_early),
    };
    Some((records, start as u64))
}

/// A bit for each field that the access reaches as the short loops around it run.
fn places(shape: &Shape, access: &Access, start: i128, fields: i128) -> Option<u64> {
    let (facts, axis) = (shape.problem.facts, shape.request.axes[0]);
    let mut highest = Some(access.form.constant - start).filter(|at| *at < fields)?;
    let mut places = 1u64 << highest;
    for &(symbol, step) in &access.form.terms {
        if symbol != facts.loops[&axis].counter {
            let mut loops = facts.loops.values();
            let range = loops.find(|own| own.counter == symbol && own.has_fixed_trips)?;
            let trips = i128::from(range.most_trips);
            highest = step.checked_mul(trips - 1)?.checked_add(highest)?;
            (step > 0 && highest < fields).then_some(())?;
            places = (0..trips).fold(0, |all, nth| all | places << (step * nth));
        }
    }
    Some(places)
}
