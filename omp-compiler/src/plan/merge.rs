//! Plans the reductions whose variables stay in memory: arrays, slices and structs.

use super::prefixes::checks_on;
use super::{Draft, Problem};
use crate::analysis::Facts;
use crate::analysis::recurrence::Storage;
use crate::ir::structure::walk;
use crate::ir::{BinaryOp, Memory, Statement};
use crate::transform::merge::updates;
use crate::transform::parameters::Purpose;
use crate::transform::parameters::merge::{Privatization, Step};
use crate::{DeviceClass, Region};

/// The most that the threads' copies take together, unless one alone is larger.
const COPIES_BYTES: u64 = 128 << 20;
const MAX_COPIES: u64 = 1 << 16;
/// One thread merges up to this many copies of an element. More take two steps.
const ONE_STEP: u64 = 128;
/// Up to this size, a copy for each thread of a GPU beats atomics.
const SMALL_BYTES: u64 = 64;
const GROUP_SIZE: u32 = 64;

pub fn explain(privatizations: &[Privatization], region: &Region) -> String {
    let each = region
        .merges
        .iter()
        .zip(privatizations)
        .map(|(merge, privatization)| {
            let way = match privatization {
                Privatization::Copies { .. } => "a copy for each thread",
                Privatization::Atomics | Privatization::CheckedAtomics => "atomics",
            };
            let name = &region.kernel.memories[merge.memory].name;
            format!("; `{name}` is reduced through {way}")
        });
    each.collect()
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
    pub privatizations: Vec<Privatization>,
    /// The bytes that each thread takes of each scratch buffer.
    strides: Vec<(Memory, u64)>,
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
    let (mut privatizations, mut strides, mut elements) = (Vec::new(), Vec::new(), 0);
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
        privatizations.push(
            if !(is_large && has_atomics && updates(&problem.region.kernel, merge).is_some()) {
                // A CPU's threads must not share a cache line.
                let stride = bytes.max(1).next_multiple_of(if is_gpu { 16 } else { 64 });
                let element = problem.region.kernel.memories[merge.memory].element;
                let scratch = draft.scratch("copies", element, stride);
                strides.push((scratch, stride));
                elements += bytes / size;
                Privatization::Copies {
                    scratch,
                    stride: draft.extra(stride),
                    check: check.filter(|_| merge.integer_op == Some(BinaryOp::Add)),
                }
            } else if check.is_some() {
                Privatization::CheckedAtomics
            } else {
                Privatization::Atomics
            },
        );
    }
    Sketch {
        most_threads: match strides.iter().map(|own| own.1).sum() {
            0 => u64::MAX,
            bytes => most_copies(problem, bytes, elements),
        },
        privatizations,
        strides,
        elements,
    }
}

impl Sketch {
    /// Sizes the copies for `threads` threads, and adds the launches that merge them.
    pub fn finish(self, problem: &Problem, threads: u64, draft: &mut Draft) -> Vec<Privatization> {
        for (scratch, stride) in &self.strides {
            draft.allocate(*scratch, "copies", stride * threads);
        }
        let group_size = 1 << problem.max_group_size().min(GROUP_SIZE).ilog2();
        let steps = match threads {
            _ if self.strides.is_empty() => Vec::new(),
            ..=ONE_STEP => vec![(threads, None)],
            _ => vec![(threads, Some(threads.isqrt())), (threads.isqrt(), None)],
        };
        for (from, to) in steps {
            let groups = (self.elements * to.unwrap_or(1)).div_ceil(group_size.into());
            let step = Step {
                from: draft.extra(from),
                to: to.map(|to| draft.extra(to)),
                group_size,
            };
            draft.launch(
                Purpose::Merge(step),
                groups.clamp(1, u16::MAX.into()),
                [group_size, 1, 1],
            );
        }
        self.privatizations
    }
}
