//! Plans the reductions whose variables stay in memory: arrays, slices and structs.

use std::slice;

use super::prefixes::checks_on;
use super::{Draft, Problem, Slot};
use crate::analysis::structure::{self, walk};
use crate::analysis::sums::Storage;
use crate::analysis::{Facts, nest};
use crate::ir::{AtomicOp, BinaryOp, Kernel, Operation, SiteId, Statement, Value};
use crate::{DeviceClass, Merge, Region};

/// The most that the threads' copies take together, unless one alone is larger.
const COPIES_BYTES: u64 = 128 << 20;
const MAX_COPIES: u64 = 1 << 16;
/// One thread merges up to this many copies of an element. More take two steps.
const ONE_STEP: u64 = 128;
/// Up to this size, a copy for each thread of a GPU beats atomics.
const SMALL_BYTES: u64 = 64;
const GROUP_SIZE: u32 = 64;

/// Where the threads put their updates of one [`Merge`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Keeping {
    /// Each has a copy of the buffer, this many bytes after the last.
    ///
    /// With a site, sums of copies have the overflow check that the loop has there.
    Copies { stride: Slot, check: Option<SiteId> },
    /// Integers give one result in any order, so atomics update the buffer itself.
    Atomics,
    /// The same, with the loop's overflow checks on what each atomic finds.
    CheckedAtomics,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Merging {
    /// One for each of the region's merges.
    pub keepings: Vec<Keeping>,
    /// The kernels that merge the copies.
    pub steps: Vec<Step>,
}

/// Merges `from` copies into the first `to`, or into the buffer itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub from: Slot,
    pub to: Option<Slot>,
    pub group_size: u32,
}

impl Merging {
    pub fn explain(&self, region: &Region) -> String {
        let each = region
            .merges
            .iter()
            .zip(&self.keepings)
            .map(|(merge, keeping)| {
                let way = match keeping {
                    Keeping::Copies { .. } => "a copy for each thread",
                    Keeping::Atomics | Keeping::CheckedAtomics => "atomics",
                };
                format!(
                    "; `{}` is reduced through {way}",
                    region.kernel.memories[merge.memory].name
                )
            });
        each.collect()
    }
}

/// The analysis doesn't see the code that merges, so all of its checks stay.
pub fn keep_checks(region: &Region, facts: &mut Facts) {
    for merge in &region.merges {
        for block in merge.identity.iter().chain([&merge.combine]) {
            walk(block, |statement| match statement {
                Statement::Check {
                    condition, site, ..
                } => drop(facts.unproved.insert((*condition, *site))),
                Statement::Print { .. } => facts.prints = true,
                _ => {}
            });
        }
    }
}

/// A merge's choices, before the threads are known.
pub struct Sketch {
    pub keepings: Vec<Keeping>,
    strides: Vec<u64>,
    /// Of the variables that are copied.
    elements: u64,
    /// Few enough that their copies fit, and cost less than the loop itself.
    pub most_threads: u64,
}

fn most_copies(problem: &Problem, bytes: u64, elements: u64) -> u64 {
    let worthwhile = problem.facts.work as u64 / (4 * elements).max(1);
    (COPIES_BYTES / bytes.max(1))
        .min(worthwhile)
        .clamp(1, MAX_COPIES)
}

pub fn sketch(problem: &Problem, draft: &mut Draft) -> Sketch {
    let (mut keepings, mut strides, mut elements) = (Vec::new(), Vec::new(), 0);
    let target = problem.target;
    let is_gpu = target.class == DeviceClass::Gpu;
    for merge in &problem.region.merges {
        let (bytes, size) = (
            problem.buffer_bytes(merge.memory) as u64,
            merge.element_bytes as u64,
        );
        let is_large = match is_gpu {
            true => bytes > SMALL_BYTES,
            false => most_copies(problem, bytes, bytes / size) < target.compute_units.into(),
        };
        let has_atomics = size <= 4 || size == 8 && target.has_64_bit_atomics;
        let checks = checks_on(
            &problem.region.kernel,
            problem.facts,
            Storage::Memory(merge.memory),
        );
        let check = checks.first().map(|first| first.site);
        keepings.push(
            if !(is_large && has_atomics && updates(&problem.region.kernel, merge).is_some()) {
                // A CPU's threads must not share a cache line.
                let stride = bytes.max(1).next_multiple_of(if is_gpu { 16 } else { 64 });
                strides.push(stride);
                elements += bytes / size;
                Keeping::Copies {
                    stride: draft.extra(stride),
                    check: check.filter(|_| merge.integer_op == Some(BinaryOp::Add)),
                }
            } else if check.is_some() {
                Keeping::CheckedAtomics
            } else {
                Keeping::Atomics
            },
        );
    }
    Sketch {
        most_threads: match strides.iter().sum() {
            0 => u64::MAX,
            bytes => most_copies(problem, bytes, elements),
        },
        keepings,
        strides,
        elements,
    }
}

impl Sketch {
    /// Adds the launches that follow one of `threads` threads, and their buffers.
    pub fn finish(self, problem: &Problem, threads: u64, draft: &mut Draft) -> Merging {
        let sizes = self
            .strides
            .iter()
            .map(|stride| (stride * threads) as usize);
        draft.scratch_bytes.extend(sizes);
        let group_size = 1 << problem.max_group_size().min(GROUP_SIZE).ilog2();
        let mut step = |from, to: Option<u64>| {
            let groups = (self.elements * to.unwrap_or(1)).div_ceil(group_size.into());
            draft.launch(groups.clamp(1, u16::MAX.into()), [group_size, 1, 1]);
            Step {
                from: draft.extra(from),
                to: to.map(|to| draft.extra(to)),
                group_size,
            }
        };
        let steps = match threads {
            _ if self.strides.is_empty() => Vec::new(),
            ..=ONE_STEP => vec![step(threads, None)],
            _ => vec![
                step(threads, Some(threads.isqrt())),
                step(threads.isqrt(), None),
            ],
        };
        Merging {
            keepings: self.keepings,
            steps,
        }
    }
}

pub fn atomic_op(merge: &Merge) -> Option<AtomicOp> {
    AtomicOp::of(merge.integer_op?)
}

/// If the root loop only ever does `x[k] = x[k] op e`: each new value, and the atomic that can
/// replace it and its store.
pub fn updates(kernel: &Kernel, merge: &Merge) -> Option<Vec<(Value, Operation)>> {
    let op = atomic_op(merge)?;
    let root = slice::from_ref(&kernel.body[nest::root_position(kernel)?]);
    let (uses, mut blocks) = (structure::uses(kernel, root), Vec::new());
    walk(root, |statement| blocks.extend(statement.blocks()));
    let mut found = Vec::new();
    for block in blocks {
        // The load that waits for its store, and its index.
        let mut pending = None;
        for statement in block {
            match *statement {
                Statement::Let(value) => match *kernel.operation(value) {
                    Operation::Load { memory, index, .. } if memory == merge.memory => {
                        (pending.replace((value, index)).is_none() && uses.get(&value) == Some(&1))
                            .then_some(())?;
                    }
                    Operation::Atomic { memory, .. } if memory == merge.memory => return None,
                    _ => {}
                },
                Statement::Store {
                    memory,
                    index,
                    value,
                    ..
                } if memory == merge.memory => {
                    let (old, _) = pending
                        .take()
                        .filter(|load| load.1 == index && uses[&value] == 1)?;
                    let operand = other_operand(kernel.operation(value), op.binary()?, old)?;
                    found.push((
                        value,
                        Operation::Atomic {
                            op,
                            memory,
                            index,
                            value: operand,
                        },
                    ));
                }
                Statement::Check { .. } | Statement::Declare(_) | Statement::Set(..) => {}
                _ if pending.is_some() => return None,
                _ => {}
            }
        }
        pending.is_none().then_some(())?;
    }
    Some(found)
}

fn other_operand(operation: &Operation, wanted: BinaryOp, old: Value) -> Option<Value> {
    match *operation {
        Operation::Binary(op, left, right) if op == wanted && left == old => Some(right),
        Operation::Binary(op, left, right) if op == wanted && right == old => Some(left),
        _ => None,
    }
}
