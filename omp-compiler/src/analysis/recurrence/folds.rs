//! Finds the inner loops whose iterations several threads can share, though no directive says so:
//! those that carry nothing from one iteration to the next but recurrences.

use std::collections::BTreeSet;

use super::scans::Scan;
use super::{Combine, Graph, Place, Recurrence, Usage};
use crate::FpModel;
use crate::analysis::dependence::{Question, Verdict};
use crate::analysis::symbols::Varies;
use crate::analysis::{Access, AccessKind, Facts};
use crate::ir::structure;
use crate::ir::{BinaryOp, For, Kernel, Label, Operation, Scalar, Value, Variable};

/// All that a loop carries. An element's index does not change in the loop.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fold {
    pub recurrences: Vec<Recurrence>,
    /// The integer sums whose overflow checks stay, each with its running values.
    pub checked: Vec<(Variable, Vec<Value>)>,
    /// Set if threads are to scan the loop, so that each iteration sees the serial values.
    pub scan: Option<Scan>,
}

pub struct Search<'a> {
    pub kernel: &'a Kernel,
    pub facts: &'a Facts,
    /// The parallel loops. Each is at one iteration, whether it is outside the loop or inside.
    pub axes: &'a [Label],
}

impl Search<'_> {
    /// `None` if the iterations of this loop must run in order.
    pub fn fold(&self, range: &For) -> Option<Fold> {
        if structure::breaks_out(range) || structure::writes_outer_private(self.kernel, &range.body)
        {
            return None;
        }
        let variables = structure::outer_assignments(&range.body).into_iter();
        let places = Vec::from_iter(variables.map(Place::Variable).chain(self.cells(range)?));
        let graph = Graph::of_loop(self.kernel, range);
        let total = |own: &Place| graph.total(own.storage(), |place| place == *own);
        let mut fold = Fold {
            recurrences: places.iter().filter_map(total).collect(),
            ..Fold::default()
        };
        let found = fold.recurrences.iter().flat_map(|own| &own.state);
        (found.count() == places.len()).then_some(())?;
        for own in &fold.recurrences {
            self.may_reorder(range, own).then_some(())?;
            match (own.state[0], own.operator(), &own.usage) {
                (.., Usage::Total { values, .. }) if !self.checks_any(values) => {}
                (Place::Variable(sum), Some(BinaryOp::Add), Usage::Total { values, .. }) => {
                    fold.checked.push((sum, values.clone()))
                }
                _ => return None,
            }
        }
        let scalars = fold.scalars(self.kernel, Scalar::U64);
        scalars.iter().all(|one| one.bytes() <= 8).then_some(fold)
    }

    /// Whether an overflow check stays on one of these values.
    fn checks_any(&self, values: &[Value]) -> bool {
        self.facts.unproved.iter().any(|(check, _)| {
            matches!(self.kernel.operation(*check), Operation::Fits(_, left, right)
                if values.contains(left) || values.contains(right))
        })
    }

    pub(super) fn may_reorder(&self, range: &For, recurrence: &Recurrence) -> bool {
        let mut clauses = range.sharing.iter().flat_map(|own| &own.reductions);
        let place = recurrence.state[0];
        match recurrence.combine {
            // Threads break ties by the iteration.
            Combine::Selection(_) => matches!(place, Place::Variable(_)),
            _ if place.scalar(self.kernel).is_half() => false,
            _ if recurrence.commutes => true,
            Combine::Operator(BinaryOp::Add) if self.kernel.fp_model != FpModel::Precise => true,
            _ => clauses.any(|reduction| Place::Variable(reduction.variable) == place),
        }
    }

    pub(super) fn question(&self, range: &For) -> Question<'_> {
        let range = &self.facts.loops[&range.label];
        Question {
            facts: self.facts,
            range,
            equal: Varies::loops_above(range.depth),
        }
    }

    /// None at all if the iterations touch different places.
    pub fn cells(&self, range: &For) -> Option<BTreeSet<Place>> {
        let (facts, own) = (self.facts, &self.facts.loops[&range.label]);
        if self.question(range).carried(&[]) == Verdict::None {
            return Some(BTreeSet::new());
        }
        let inside = &facts.accesses[own.accesses.clone()];
        let is_written = |access: &&Access| {
            (inside.iter()).any(|other| other.writes() && other.memory == access.memory)
        };
        let touched: Vec<_> = inside.iter().filter(is_written).collect();
        let bit = |label: &Label| Varies::loop_bit(facts.loops[label].depth);
        let fixed = self.axes.iter().map(bit).sum();
        let is_apart = |one: &Access, other: &Access| {
            (one.memory, one.scalar) != (other.memory, other.scalar)
                || one.index == other.index
                || one.form.terms == other.form.terms && one.form != other.form
        };
        let is_cell = |access: &&Access| {
            access.kind != AccessKind::Atomic
                && facts.symbols.varies(&access.form).fixed_by(fixed)
                && touched.iter().all(|other| is_apart(access, other))
        };
        let cell = |access: &&Access| Place::Element(access.memory, access.index, access.scalar);
        (touched.iter().all(is_cell)).then(|| touched.iter().map(cell).collect())
    }
}

impl Fold {
    /// The types of what a thread hands over. An element comes with its index, and a selection with
    /// the iteration that made it, both of the type `counter`. A linear recurrence is last: `b`, then `A`.
    pub fn scalars(&self, kernel: &Kernel, counter: Scalar) -> Vec<Scalar> {
        let each = self.recurrences.iter().flat_map(|own| {
            let is_plain = own.operator().is_some() && matches!(own.state[0], Place::Variable(_));
            let state = own.state.iter().map(|place| place.scalar(kernel));
            state.chain((!is_plain).then_some(counter))
        });
        let linear = self.scan.iter().flat_map(|Scan { affine, .. }| {
            let rows = (0..affine.state.len()).chain(affine.entries().map(|own| own.0));
            rows.map(|row| kernel.variables[affine.state[row]].scalar)
        });
        each.chain(linear).collect()
    }

    /// Whether both keep the same state, and combine it alike.
    pub fn is_like(&self, other: &Self) -> bool {
        let [one, other] =
            [self, other].map(|fold| fold.recurrences.iter().map(|own| (&own.state, own.combine)));
        one.eq(other)
    }

    /// Whether it has a linear recurrence whose floats a scan rounds differently.
    pub fn scales_floats(&self) -> bool {
        self.scan.as_ref().is_some_and(|own| !own.affine.is_exact)
    }

    pub fn adds_floats(&self) -> bool {
        let adds = |own: &Recurrence| own.operator() == Some(BinaryOp::Add) && !own.commutes;
        self.scales_floats() || self.recurrences.iter().any(adds)
    }

    pub fn has_selections(&self) -> bool {
        (self.recurrences.iter()).any(|own| own.operator().is_none())
    }

    pub fn has_cells(&self) -> bool {
        (self.recurrences.iter()).any(|own| matches!(own.state[0], Place::Element(..)))
    }
}
