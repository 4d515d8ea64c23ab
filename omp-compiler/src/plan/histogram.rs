//! Plans tallies: buffers that a loop only updates by atomics whose results it ignores. Each group
//! updates copies in local memory, and adds them to the buffer once.

use std::slice;

use super::lanes::floor_power;
use super::{Draft, Problem};
use crate::analysis::{AccessKind, Interval, nest};
use crate::ir::structure::{self, any, walk};
use crate::ir::{BinaryOp, Kernel, Memory, Operation, Scalar, SiteId, Statement, Value};
use crate::transform::merge::atomic_op;
use crate::transform::parameters::histogram::Tally;
use crate::transform::parameters::merge::Keeping;
use crate::{DeviceClass, FpModel, Region};

/// With a copy for each of a GPU's memory banks, neighbouring threads never wait for each other.
const BANKS: u32 = 32;
/// What the copies of all tallies may take. A lone copy may take more.
const COPIES_BYTES: u64 = 32 << 10;
/// Local memory that is left to reductions.
const SPARE_BYTES: u64 = 16 << 10;
/// A group must make this many updates for each element that it clears and adds.
const UPDATES_AN_ELEMENT: u64 = 4;

/// Also gives how many groups are worth their copies.
pub fn plan(problem: &Problem, keepings: &[Keeping], draft: &mut Draft) -> (Vec<Tally>, u64) {
    let target = problem.target;
    let mut candidates = candidates(problem, keepings);
    // Under one lock a group would make one update at a time.
    candidates.retain(|(_, scalar, _)| !(target.locks_64_bit_local_atomics && scalar.bits() == 64));
    let spare = u64::from(problem.nest.has_epilogue) * SPARE_BYTES;
    let mut room = u64::from(target.local_memory_bytes).saturating_sub(spare);
    let share = COPIES_BYTES.min(room) / candidates.len().max(1) as u64;
    let (mut tallies, mut most_groups) = (Vec::new(), u64::MAX);
    for (memory, scalar, op) in candidates {
        let size = u64::from(scalar.bytes());
        let length = problem.buffer_bytes(memory) as u64 / size;
        let capacity = length.next_power_of_two();
        let own = problem.facts.accesses.iter();
        let updates = own.filter(|access| access.memory == memory && access.writes());
        let updates: f64 = updates.map(|access| access.executions).sum();
        let groups = updates as u64 / (UPDATES_AN_ELEMENT * capacity);
        let copies = match target.class {
            DeviceClass::Gpu => floor_power(share / (capacity * size)).min(BANKS),
            DeviceClass::Cpu => 1,
        };
        let bytes = capacity * size * u64::from(copies);
        if bytes <= room && groups >= target.compute_units.into() {
            room -= bytes;
            most_groups = most_groups.min(groups / u64::from(copies));
            tallies.push(Tally {
                memory,
                scalar,
                op,
                length: draft.extra(length),
                capacity: capacity as u32,
                copies,
                check: overflow_check(problem, memory).flatten(),
            });
        }
    }
    (tallies, most_groups.max(target.compute_units.into()))
}

fn candidates(problem: &Problem, keepings: &[Keeping]) -> Vec<(Memory, Scalar, BinaryOp)> {
    let (region, kernel) = (problem.region, &problem.region.kernel);
    let Some(root) = nest::root_position(kernel) else {
        return Vec::new();
    };
    let merged = region.merges.iter().zip(keepings);
    let mut found: Vec<_> = merged
        .filter(|(_, keeping)| **keeping == Keeping::Atomics)
        .filter_map(|(own, _)| Some((own.memory, own.scalars[0].1, atomic_op(own)?.binary()?)))
        .collect();
    let nest = slice::from_ref(&kernel.body[root]);
    let is_atomic = |access: &crate::analysis::Access| access.kind == AccessKind::Atomic;
    if !problem.facts.accesses.iter().any(is_atomic) || any(nest, |one| *one == Statement::Fence) {
        return found;
    }
    let is_merged = |memory: &Memory| region.merges.iter().any(|own| own.memory == *memory);
    let others = kernel.buffers().filter(|memory| !is_merged(memory));
    let others = others.filter(|memory| overflow_check(problem, *memory).is_some());
    found.extend(others.filter_map(|memory| update_of(region, nest, memory)));
    found
}

/// The overflow checks on what the atomics on `memory` find there.
pub(super) fn overflow_checks(kernel: &Kernel, memory: Memory) -> Vec<Value> {
    let mut checks = Vec::new();
    walk(&kernel.body, |statement| {
        if let Statement::Let(check) = *statement
            && let Operation::Fits(_, old, _) = *kernel.operation(check)
            && matches!(*kernel.operation(old), Operation::Atomic { memory: own, .. } if own == memory)
        {
            checks.push(check);
        }
    });
    checks
}

/// The site of one of those, if there are any. `None` if a copy could overflow while the total doesn't.
fn overflow_check(problem: &Problem, memory: Memory) -> Option<Option<SiteId>> {
    let (kernel, facts) = (&problem.region.kernel, problem.facts);
    let checks = overflow_checks(kernel, memory);
    let Some(first) = checks.first() else {
        return Some(None);
    };
    let only_rises = |check: &Value| {
        let Operation::Fits(BinaryOp::Add, old, _) = *kernel.operation(*check) else {
            return false;
        };
        let scalar = kernel.type_of(old).scalar;
        let room = Interval::of(scalar).high / checks.len() as i128;
        scalar.is_unsigned() || facts.most_added_by(*check).is_some_and(|most| most <= room)
    };
    let mut updates = 0;
    walk(&kernel.body, |statement| {
        updates += usize::from(structure::writes(kernel, statement) == Some(memory));
    });
    (updates == checks.len() && checks.iter().all(only_rises)).then_some(())?;
    let (_, site) = facts.unproved.iter().find(|own| own.0 == *first)?;
    Some(Some(*site))
}

/// The one way in which `nest` touches `memory`, if that is an atomic whose order never shows.
pub(super) fn update_of(
    Region { kernel, .. }: &Region,
    nest: &[Statement],
    memory: Memory,
) -> Option<(Memory, Scalar, BinaryOp)> {
    let (uses, mut ways) = (structure::uses(kernel, nest), Vec::new());
    walk(nest, |statement| match *statement {
        Statement::Store { memory: own, .. } if own == memory => ways.push(None),
        Statement::Let(value) => match *kernel.operation(value) {
            Operation::Load { memory: own, .. } if own == memory => ways.push(None),
            Operation::Atomic {
                memory: own, op, ..
            } if own == memory => {
                let scalar = kernel.type_of(value).scalar;
                let is_free = !(scalar.is_float() && kernel.fp_model == FpModel::Precise);
                let op = op
                    .binary()
                    .filter(|_| is_free && !uses.contains_key(&value));
                ways.push(op.map(|op| (memory, scalar, op)));
            }
            _ => {}
        },
        _ => {}
    });
    ways.dedup();
    *ways.first().filter(|_| ways.len() == 1)?
}

pub fn explain(tallies: &[Tally], region: &Region) -> String {
    let each = tallies.iter().map(|tally| {
        let name = &region.kernel.memories[tally.memory].name;
        format!("; each team updates `{name}` in its local memory")
    });
    each.collect()
}
