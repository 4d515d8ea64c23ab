//! Finds running sums: variables and elements that a loop only adds terms to.
//!
//! A sum that the loop reads for anything else, as Kahan's is, is not one.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use super::graph::{Accesses, within};
use super::path::Path;
use super::{Graph, Place, Step, Storage};
use crate::analysis::Facts;
use crate::analysis::symbols::Varies;
use crate::ir::{BinaryOp, Handle, Kernel, Label, Operation, Statement, Value};
use crate::{DeviceClass, FpModel, Target};

/// With fewer terms, a sum stands for a formula, such as a dot product of three, and keeps its bits.
const LEAST_FUSED_TERMS: u64 = 8;
/// The same where the source fixes every count, as it does for a 4 × 4 matrix.
const LEAST_FUSED_CONSTANT_TERMS: u64 = 17;
/// With fewer iterations, a loop keeps the order of its sum.
const LEAST_TRIPS: u64 = 16;
/// The same where the source fixes the count, as it does for a stencil of 27 points.
pub const LEAST_CONSTANT_TRIPS: u64 = 32;
/// The same for short loops inside one another, by their iterations in all.
const LEAST_NESTED_TRIPS: u64 = 128;

/// One addition to a sum, or one subtraction from it.
#[derive(Clone, Debug)]
pub struct Term {
    pub step: Step,
    pub storage: Storage,
    /// The loops that carry the sum, innermost first.
    pub loops: Vec<Label>,
}

#[derive(Clone, Debug, Default)]
pub struct Sums {
    /// Sorted by the step's value.
    pub terms: Vec<Term>,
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
        let (graph, mut sums) = (Graph::new(kernel, &kernel.body), Self::default());
        for node in &graph.nodes {
            match node.statement {
                Statement::For(range)
                    if let [Some(start), Some(end)] =
                        [range.start, range.end].map(|at| kernel.as_constant(at)) =>
                {
                    let trips = (end.as_integer() - start.as_integer()).max(0);
                    sums.constant_trips.insert(range.label, trips as u64);
                }
                Statement::Loop { label, .. } => drop(sums.uncounted.insert(*label)),
                _ => {}
            }
        }
        let varies = LazyCell::new(|| varies(&graph));
        for accesses in (graph.accesses.iter()).filter(|own| may_be_carried(&graph, own)) {
            let (additions, mixed) = additions(&graph, accesses);
            for Path { steps, writes, .. } in additions {
                let place = graph.place(writes[0]);
                let moves = match place {
                    Place::Element(_, index, _) => varies[index.index()],
                    Place::Variable(_) => 0,
                };
                let carries =
                    |at: &usize| !mixed.contains(at) && moves & loop_bit(&graph, *at) == 0;
                let loops = graph.loops(writes[0]).filter(carries);
                let loops = Vec::from_iter(loops.map(|at| graph.label(at)));
                let steps = steps
                    .into_iter()
                    .filter(|step| step.factor.is_none() && !loops.is_empty());
                sums.terms.extend(steps.map(|step| Term {
                    step,
                    storage: place.storage(),
                    loops: loops.clone(),
                }));
            }
        }
        sums.terms.sort_by_key(|term| term.step.value);
        sums
    }

    pub fn term(&self, value: Value) -> Option<&Term> {
        let at = (self.terms).binary_search_by_key(&value, |term| term.step.value);
        Some(&self.terms[at.ok()?])
    }

    /// Whether the model lets a float sum that these loops carry be reordered.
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
        let fuses = |term: &&Term| {
            let Step { value, operand, .. } = term.step;
            let counted = term.loops.iter().filter_map(|own| facts.loops.get(own));
            let terms = counted.fold(1, |all, own| own.most_trips.saturating_mul(all));
            let least = match (term.loops.iter()).all(|own| self.constant_trips.contains_key(own)) {
                true => LEAST_FUSED_CONSTANT_TERMS,
                false => LEAST_FUSED_TERMS,
            };
            kernel.type_of(value).scalar.is_float()
                && matches!(
                    kernel.operation(operand),
                    Operation::Binary(BinaryOp::Mul, ..)
                )
                && terms >= least
        };
        let steps = self.terms.iter().filter(fuses).map(|term| term.step);
        steps.map(|step| [step.value, step.operand]).collect()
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

/// Whether a loop writes it, other than one that declares it.
fn may_be_carried(graph: &Graph, accesses: &Accesses) -> bool {
    let home = accesses.declaration.and_then(|at| graph.nodes[at].repeat);
    (accesses.writes.iter()).any(|at| graph.nodes[*at].repeat != home)
}

/// The updates that only add terms, and the loops that do something else with the same storage.
fn additions(graph: &Graph, accesses: &Accesses) -> (Vec<Path>, HashSet<usize>) {
    let declared = accesses.declaration.iter().flat_map(|at| graph.loops(*at));
    let (mut found, mut mixed) = (Vec::<Path>::new(), HashSet::from_iter(declared));
    for &read in &accesses.reads {
        if (graph.nodes[read].repeat).is_none_or(|own| mixed.contains(&own)) {
            continue;
        }
        // A half is rounded after each step.
        let is_half = graph.place(read).scalar(graph.kernel).is_half();
        let adds = |step: &Step| step.kind() == BinaryOp::Add && !is_half;
        match (graph.update(read)).filter(|path| path.steps.iter().all(adds)) {
            Some(path) => found.push(path),
            None => mixed.extend(graph.loops(read)),
        }
    }
    // In `sum = sum + sum`, two reads lead to one write.
    found.sort_by_key(|path| path.writes[0]);
    let updated = Vec::from_iter(found.iter().map(|path| path.writes[0]));
    let others = (accesses.writes.iter()).filter(|at| within(&updated, **at..**at + 1).len() != 1);
    mixed.extend(others.flat_map(|at| graph.loops(*at)));
    (found, mixed)
}

fn loop_bit(graph: &Graph, repeat: usize) -> u64 {
    Varies::loop_bit(graph.loops(repeat).count())
}

/// For each value, a bit for each loop that it changes with, by depth.
fn varies(graph: &Graph) -> Vec<u64> {
    let mut all = vec![0; graph.kernel.values.len()];
    for (at, node) in graph.nodes.iter().enumerate() {
        let of = |value: &Value| all[value.index()];
        let is_changed = |place: Place| !graph.accesses(place.storage()).writes.is_empty();
        let (value, bits) = match *node.statement {
            Statement::For(ref range) => (range.index, loop_bit(graph, at) | of(&range.start)),
            Statement::Let(value) if graph.access(at).is_some_and(|own| is_changed(own.0)) => {
                (value, Varies::loops_above(graph.loops(at).count()))
            }
            Statement::Let(value) => {
                let operands = graph.kernel.operation(value).operands();
                (value, operands.iter().fold(0, |bits, one| bits | of(one)))
            }
            _ => continue,
        };
        all[value.index()] = bits;
    }
    all
}
