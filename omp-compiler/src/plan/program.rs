//! What one launch of a region allocates, and which kernels it then runs.

use std::collections::{BTreeMap, BTreeSet};

use super::Problem;
use super::formula::Trips;
use super::obstacle::Obstacle;
use crate::Geometry;
use crate::ir::{Handle, Kernel, Label, Memory, Scalar, Value};
use crate::transform::parameters::faults::Faults;
use crate::transform::parameters::polls::Poll;
use crate::transform::parameters::{Entry, Epilogue, Purpose, ScratchType, Slot};

/// Every kernel takes the region's buffers and then the scratch, in the order of their memories.
#[derive(Clone, Debug, Default)]
pub struct LaunchProgram {
    /// By the memory through which the kernels use it.
    pub scratch: BTreeMap<Memory, Scratch>,
    /// The arguments that follow the region's parameters. One that has a formula is at most this.
    pub(crate) extras: Vec<u64>,
    /// The position of each that is the product of some loops' lengths, where those vary.
    formulas: Vec<(usize, Vec<Trips>)>,
    /// Empty if the region would do nothing.
    pub body: Vec<Phase>,
}

/// A buffer that lasts for one launch.
#[derive(Clone, Debug)]
pub struct Scratch {
    pub name: &'static str,
    pub bytes: usize,
    /// Whether it must start as zeros. Otherwise its contents don't matter.
    pub is_zeroed: bool,
}

#[derive(Clone, Debug)]
pub enum Phase {
    /// `kernel` is a position in [`Program::kernels`](crate::transform::Program::kernels).
    Launch { kernel: usize, geometry: Geometry },
}

impl LaunchProgram {
    /// The arguments that follow the region's parameters, whose bits are `scalars`.
    pub fn extras(&self, scalars: &[u64]) -> impl Iterator<Item = u64> {
        self.extras.iter().enumerate().map(move |(at, &most)| {
            let formula = self.formulas.iter().find(|own| own.0 == at);
            formula.map_or(most, |(_, loops)| {
                let each = loops.iter().map(|own| own.value(scalars));
                each.fold(1, u64::saturating_mul).min(most)
            })
        })
    }

    pub(super) fn prepend_extras(&mut self, extras: Vec<u64>) {
        (self.formulas.iter_mut()).for_each(|own| own.0 += extras.len());
        self.extras.splice(..0, extras);
    }

    /// In the order in which they run.
    pub fn launches(&self) -> impl Iterator<Item = (usize, &Geometry)> {
        (self.body.iter()).map(|Phase::Launch { kernel, geometry }| (*kernel, geometry))
    }
}

/// The part of a launch that a schedule decides.
#[derive(Clone, Default)]
pub(crate) struct Draft {
    pub program: LaunchProgram,
    /// What the program's kernels do, and the memories that they add to the region's.
    pub kernels: Vec<Entry>,
    pub memories: Vec<ScratchType>,
    pub epilogue: Option<Epilogue>,
    first_memory: usize,
    pub explanation: String,
    pub declined: Vec<String>,
    pub polls: Vec<Poll>,
    pub faults: Faults,
    /// If faults are deferred, the 64-bit integers that may then not fit in 32 bits.
    pub wide: Option<BTreeSet<Value>>,
    /// Why one thread runs the region.
    pub obstacle: Option<&'static str>,
}

impl Draft {
    /// For kernels that are made from `source`.
    pub fn new(source: &Kernel) -> Self {
        Self {
            first_memory: source.memories.len(),
            ..Self::default()
        }
    }

    /// Notes why the loop is not run in the way that `how` says.
    pub fn decline(&mut self, how: &str, obstacle: Obstacle) {
        if let Obstacle::Because(reason) = obstacle {
            let sentence = format!("not run {how}, because {reason}");
            self.declined.retain(|own| *own != sentence);
            self.declined.push(sentence);
        }
    }

    pub fn extra(&mut self, value: u64) -> Slot {
        self.program.extras.push(value);
        Slot(self.program.extras.len() - 1)
    }

    /// An extra for the iterations that some [rectangular](Problem::is_rectangular) loops have together.
    pub(super) fn trips(&mut self, problem: &Problem, labels: &[Label]) -> Slot {
        let loops = labels.iter().map(|label| &problem.facts.loops[label]);
        let slot = self.extra(loops.clone().map(|own| own.most_trips).product());
        if !loops.clone().all(|own| own.is_uniform) {
            let formulas = labels.iter().map(|label| problem.trips(*label));
            let formulas = formulas.collect::<Option<_>>();
            (self.program.formulas).extend(formulas.map(|own| (slot.0, own)));
        }
        slot
    }

    /// Adds a memory to every kernel, and a buffer for it to the launch.
    pub fn scratch(&mut self, name: &'static str, element: Option<Scalar>, bytes: u64) -> Memory {
        let memory = Memory::from_index(self.first_memory + self.memories.len());
        self.memories.push(ScratchType { name, element });
        self.allocate(memory, name, bytes);
        memory
    }

    /// The same for `length` numbers that start as zeros.
    pub fn zeroed_scratch(&mut self, name: &'static str, element: Scalar, length: u64) -> Memory {
        let memory = self.scratch(name, Some(element), length * u64::from(element.bytes()));
        (self.program.scratch.entry(memory)).and_modify(|own| own.is_zeroed = true);
        memory
    }

    /// Gives a memory that the kernels already have a buffer of this size.
    pub fn allocate(&mut self, memory: Memory, name: &'static str, bytes: u64) {
        let scratch = Scratch {
            name,
            bytes: bytes as usize,
            is_zeroed: false,
        };
        self.program.scratch.insert(memory, scratch);
    }

    /// Adds a kernel, and runs it after those so far.
    pub fn launch(&mut self, purpose: Purpose, groups: u64, group_size: [u32; 3]) {
        let groups = u32::try_from(groups).expect("schedules keep to the device's limits");
        let geometry = Geometry {
            groups: [groups, 1, 1],
            group_size,
        };
        let kernel = self.kernels.len();
        self.program.body.push(Phase::Launch { kernel, geometry });
        self.kernels.push(Entry {
            purpose,
            only_claims: false,
        });
    }
}
