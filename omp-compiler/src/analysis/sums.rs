//! Finds running sums: variables and elements that a loop only adds terms to.
//!
//! A sum that the loop reads for anything else, as Kahan's is, is not one.

use std::collections::{HashMap, HashSet};

use super::Facts;
use super::symbols::Varies;
use crate::ir::structure::{uses, walk, writes};
use crate::ir::{BinaryOp, Kernel, Label, MathFn, Memory, Operation, Statement, Value, Variable};
use crate::{DeviceClass, FpModel, Target};

/// With fewer iterations, a loop stands for a formula, such as a dot product of three terms.
const LEAST_TRIPS: u64 = 16;
/// The same where the source fixes the count, as it does for a stencil of 27 points.
pub const LEAST_CONSTANT_TRIPS: u64 = 32;
/// Short loops inside one another make a running sum if they have this many iterations in all.
const LEAST_NESTED_TRIPS: u64 = 128;
/// The most terms that one assignment is searched for.
const MOST_TERMS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    Variable(Variable),
    Memory(Memory),
}

/// One addition to a sum, or one subtraction from it.
#[derive(Clone, Debug)]
pub struct Step {
    pub value: Value,
    pub term: Value,
    /// Its overflow check.
    pub check: Option<Value>,
    pub storage: Storage,
    /// The loops that carry the sum, innermost first.
    pub loops: Vec<Label>,
}

#[derive(Clone, Debug, Default)]
pub struct Sums {
    /// Sorted by value.
    pub steps: Vec<Step>,
    /// The iterations of each loop that has constant bounds.
    constant_trips: HashMap<Label, u64>,
    /// The loops that have no count.
    uncounted: HashSet<Label>,
}

/// A CPU with narrower vectors may have no such instruction, and would call a slow routine.
pub fn has_multiply_add(target: &Target) -> bool {
    target.class == DeviceClass::Gpu || target.vector_bytes >= 32
}

impl Sums {
    pub fn find(kernel: &Kernel) -> Self {
        let mut finder = Finder {
            kernel,
            uses: uses(kernel, &kernel.body),
            written: HashSet::new(),
            loops: Vec::new(),
            reads: HashMap::new(),
            varies: HashMap::new(),
            mixed: HashSet::new(),
            updates: Vec::new(),
            checks: HashMap::new(),
            sums: Self::default(),
        };
        walk(&kernel.body, |statement| {
            finder.written.extend(writes(kernel, statement));
        });
        finder.block(&kernel.body);
        finder.finish()
    }

    pub fn step(&self, value: Value) -> Option<&Step> {
        let at = self.steps.binary_search_by_key(&value, |step| step.value);
        Some(&self.steps[at.ok()?])
    }

    /// Whether the model lets a float sum that these loops carry be reordered and fused.
    pub fn may_reorder(&self, model: FpModel, loops: &[Label], facts: &Facts) -> bool {
        let trips = |label| facts.loops.get(&label).map_or(0, |own| own.most_trips);
        model.contracts() || model == FpModel::Standard && self.are_long(loops, trips)
    }

    /// The steps that the default model fuses, each with its product, sorted. A model that fuses
    /// everything leaves that to the legaliser.
    pub fn fused(&self, kernel: &Kernel, facts: &Facts, target: &Target) -> Vec<[Value; 2]> {
        if kernel.fp_model != FpModel::Standard || !has_multiply_add(target) {
            return Vec::new();
        }
        let fuses = |step: &&Step| {
            kernel.type_of(step.value).scalar.is_float()
                && matches!(
                    kernel.operation(step.term),
                    Operation::Binary(BinaryOp::Mul, ..)
                )
                && self.may_reorder(kernel.fp_model, &step.loops, facts)
        };
        let steps = self.steps.iter().filter(fuses);
        steps.map(|step| [step.value, step.term]).collect()
    }

    /// `trips` gives the most iterations of a loop whose bounds are not constant.
    pub fn are_long(&self, loops: &[Label], trips: impl Fn(Label) -> u64) -> bool {
        let mut total = 1u64;
        let mut counted = loops.iter().filter(|own| !self.uncounted.contains(own));
        counted.any(|label| {
            let (own, least) = match self.constant_trips.get(label) {
                Some(own) => (*own, LEAST_CONSTANT_TRIPS),
                None => (trips(*label), LEAST_TRIPS),
            };
            total = total.saturating_mul(own);
            own >= least || total >= LEAST_NESTED_TRIPS
        })
    }
}

/// An assignment that adds terms to what its place held.
struct Update {
    storage: Storage,
    /// Each sum and its term.
    steps: Vec<[Value; 2]>,
    /// The loops around it, outermost first, and whether its place is the same all through each.
    loops: Vec<(Label, bool)>,
}

struct Finder<'a> {
    kernel: &'a Kernel,
    uses: HashMap<Value, usize>,
    written: HashSet<Memory>,
    loops: Vec<Label>,
    /// The loops around each read that no update has claimed.
    reads: HashMap<Value, (Storage, Vec<Label>)>,
    /// A bit for each loop that a value changes with, by depth.
    varies: HashMap<Value, u64>,
    /// The loops that do something else with a variable or a memory than update it.
    mixed: HashSet<(Storage, Label)>,
    updates: Vec<Update>,
    /// By the operation that each checks.
    checks: HashMap<Operation, Value>,
    sums: Sums,
}

impl Finder<'_> {
    fn varies(&self, value: Value) -> u64 {
        self.varies.get(&value).copied().unwrap_or(0)
    }

    fn mix(&mut self, storage: Storage) {
        (self.mixed).extend(self.loops.iter().map(|label| (storage, *label)));
    }

    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            match *statement {
                Statement::Let(value) => self.compute(value),
                Statement::Declare(variable) => self.mix(Storage::Variable(variable)),
                Statement::Reserve(memory) => self.mix(Storage::Memory(memory)),
                Statement::Set(variable, value) => {
                    self.assign(Storage::Variable(variable), None, value);
                }
                Statement::Store {
                    memory,
                    index,
                    value,
                    ..
                } => self.assign(Storage::Memory(memory), Some(index), value),
                Statement::For(ref range) => {
                    let own = Varies::loop_bit(self.loops.len());
                    (self.varies).insert(range.index, own | self.varies(range.start));
                    let bounds = [range.start, range.end].map(|at| self.kernel.as_constant(at));
                    if let [Some(start), Some(end)] = bounds {
                        let trips = (end.as_integer() - start.as_integer()).max(0);
                        self.sums.constant_trips.insert(range.label, trips as u64);
                    }
                    self.repeat(range.label, &range.body);
                }
                Statement::Loop { label, ref body } => {
                    self.sums.uncounted.insert(label);
                    self.repeat(label, body);
                }
                _ => statement.blocks().for_each(|inner| self.block(inner)),
            }
        }
    }

    fn repeat(&mut self, label: Label, body: &[Statement]) {
        self.loops.push(label);
        self.block(body);
        self.loops.pop();
    }

    fn compute(&mut self, value: Value) {
        let operation = self.kernel.operation(value);
        if let Operation::Fits(op, left, right) = *operation {
            self.checks
                .insert(Operation::Binary(op, left, right), value);
        }
        let read = match *operation {
            Operation::Get(variable) => Some(Storage::Variable(variable)),
            Operation::Load { memory, .. } | Operation::Atomic { memory, .. } => {
                (self.written.contains(&memory)).then_some(Storage::Memory(memory))
            }
            _ => None,
        };
        let varies = match read {
            Some(_) => Varies::loops_above(self.loops.len()),
            None => (operation.operands().iter()).fold(0, |all, one| all | self.varies(*one)),
        };
        self.varies.insert(value, varies);
        if let Some(storage) = read.filter(|_| self.uses.contains_key(&value)) {
            self.reads.insert(value, (storage, self.loops.clone()));
        }
    }

    fn assign(&mut self, storage: Storage, index: Option<Value>, value: Value) {
        let mut steps = Vec::new();
        let Some(read) = self.trace((storage, index), value, MOST_TERMS, &mut steps) else {
            return self.mix(storage);
        };
        self.reads.remove(&read);
        let moves = index.map_or(0, |index| self.varies(index));
        let loops = self.loops.iter().enumerate();
        let loops = loops.map(|(depth, label)| (*label, moves & Varies::loop_bit(depth) == 0));
        self.updates.push(Update {
            storage,
            steps,
            loops: loops.collect(),
        });
    }

    /// The read of `place` that `value` adds terms to, if nothing else uses what lies between.
    fn trace(
        &self,
        place @ (storage, index): (Storage, Option<Value>),
        value: Value,
        most: usize,
        steps: &mut Vec<[Value; 2]>,
    ) -> Option<Value> {
        (self.uses.get(&value) == Some(&1)).then_some(())?;
        let read_at = |own: Option<Value>| {
            let (read, loops) = self.reads.get(&value)?;
            (*read == storage && own == index && *loops == self.loops).then_some(value)
        };
        let mut through = |sum: Value, term: Value| {
            let read = self.trace(place, sum, most.checked_sub(1)?, steps)?;
            steps.push([value, term]);
            Some(read)
        };
        match *self.kernel.operation(value) {
            Operation::Get(_) => read_at(None),
            Operation::Load { index, .. } => read_at(Some(index)),
            Operation::Binary(BinaryOp::Add, left, right) => {
                through(left, right).or_else(|| through(right, left))
            }
            Operation::Binary(BinaryOp::Sub, left, right) => through(left, right),
            Operation::Math(MathFn::MulAdd, ref all) => {
                self.trace(place, all[2], most.checked_sub(1)?, steps)
            }
            _ => None,
        }
    }

    fn finish(mut self) -> Sums {
        for (storage, loops) in self.reads.into_values() {
            (self.mixed).extend(loops.into_iter().map(|label| (storage, label)));
        }
        for Update {
            storage,
            steps,
            mut loops,
        } in self.updates
        {
            loops.retain(|(label, stays)| *stays && !self.mixed.contains(&(storage, *label)));
            let loops = Vec::from_iter(loops.into_iter().rev().map(|own| own.0));
            let steps = steps.into_iter().filter(|_| !loops.is_empty());
            self.sums.steps.extend(steps.map(|[value, term]| Step {
                value,
                term,
                check: self.checks.get(self.kernel.operation(value)).copied(),
                storage,
                loops: loops.clone(),
            }));
        }
        self.sums.steps.sort_by_key(|step| step.value);
        self.sums
    }
}
