//! Finds the loops that threads can share though they use their running values, as a prefix sum does.
//!
//! A loop's *steps* are the statements that the variables which it carries need. Threads sum up what
//! the steps of their iterations do, and then run those iterations whole from the right values.

use std::collections::{BTreeSet, HashSet};

use super::affine::Affine;
use super::cursors::Cursor;
use super::folds::{Fold, Search};
use super::{Graph, Place, Recurrence, Step};
use crate::analysis::dependence::Verdict;
use crate::ir::structure::{self, any, is_loop, operands, outer_assignments, walk};
use crate::ir::walk::retain;
use crate::ir::{
    BinaryOp, CompareOp, For, Kernel, Operation, Scalar, Statement, Value, Variable,
    without_dead_code,
};

/// What a scan carries besides the recurrences of its [`Fold`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scan {
    pub affine: Affine,
    /// Variables that depend on no iteration's data. Every thread runs all their steps.
    pub in_order: Vec<Variable>,
    /// If it only counts, the most that an iteration adds.
    pub most_counted: Option<u32>,
    /// If it stores at a running index, the fewest bits in which one is computed.
    pub cursor_bits: Option<u32>,
    pub limits: Vec<Limit>,
}

/// A check of a running index, which holds all through a tile if `scale × cursor + offset` is at most
/// `bound` at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limit {
    pub check: Value,
    pub cursor: Variable,
    pub scale: i128,
    pub offset: i128,
    pub bound: Value,
}

/// The loop with no checks and no stores to buffers, and only what the `kept` variables need.
pub fn only_steps(kernel: &Kernel, range: &For, kept: impl IntoIterator<Item = Variable>) -> For {
    let mut body = range.body.clone();
    retain(&mut body, |statement| match statement {
        Statement::Store { memory, .. } => structure::is_private(kernel, *memory),
        _ => !matches!(statement, Statement::Check { .. }),
    });
    For {
        body: without_dead_code(kernel, body, kept),
        sharing: None,
        ..*range
    }
}

/// The values in `block` that may differ from one time to the next within one run of it.
pub fn varying(kernel: &Kernel, block: &[Statement]) -> HashSet<Value> {
    let (mut changed, mut values) = (HashSet::new(), HashSet::new());
    walk(block, |statement| {
        let written = Place::touched(kernel, statement).filter(|own| own.2);
        changed.extend(written.map(|own| own.0.storage()));
    });
    walk(block, |statement| match *statement {
        Statement::For(ref range) => drop(values.insert(range.index)),
        Statement::Let(value) => {
            let place = Place::touched(kernel, statement);
            let varies = place.is_some_and(|own| changed.contains(&own.0.storage()))
                || (operands(kernel, statement).iter()).any(|own| values.contains(own));
            values.extend(varies.then_some(value));
        }
        _ => {}
    });
    values
}

impl Search<'_> {
    /// `None` if the iterations of this loop must run in order, or if it carries no variable.
    pub fn scan(&self, range: &For) -> Option<Fold> {
        let (kernel, carried) = (self.kernel, outer_assignments(&range.body));
        let is_storable = |own: &Variable| {
            let scalar = kernel.variables[*own].scalar;
            scalar.bytes() <= 8 && !scalar.is_half()
        };
        let is_plain = !carried.is_empty()
            && carried.iter().all(is_storable)
            && !structure::breaks_out(range)
            && !structure::writes_outer_private(kernel, &range.body);
        let steps = is_plain.then(|| only_steps(kernel, range, carried.iter().copied()))?;
        may_run_first(kernel, &steps, range).then_some(())?;
        let cursors = self.cursors(range)?;

        let graph = Graph::of_loop(kernel, &steps);
        let total = |own: Place| graph.total(own.storage(), |place| place == own);
        let totals = carried
            .iter()
            .filter_map(|own| total(Place::Variable(*own)));
        let mut recurrences = Vec::from_iter(totals.filter(|own| self.may_reorder(&steps, own)));
        let is_in = |own: &Recurrence, variable| own.state.contains(&Place::Variable(variable));
        let mut rest = Vec::from_iter(carried);
        rest.retain(|variable| !recurrences.iter().any(|own| is_in(own, *variable)));
        let mut in_order = Vec::new();
        let affine = Affine::find(kernel, &steps, rest.clone()).or_else(|| {
            in_order = rest
                .extract_if(.., |own| is_autonomous(kernel, &steps, *own))
                .collect();
            Affine::find(kernel, &steps, rest)
        })?;
        // A sum of the linear state is part of it.
        let is_affine = |own: &mut Recurrence| affine.state.iter().any(|one| is_in(own, *one));
        let mut joined = recurrences.extract_if(.., is_affine);
        joined.all(|own| own.operator().is_some()).then_some(())?;
        drop(joined);
        (!recurrences.is_empty() || !affine.state.is_empty()).then_some(())?;
        let counts = affine.state.is_empty() && !any(&steps.body, is_loop);
        let most_counted = most_counted(kernel, &recurrences).filter(|_| counts);
        let counters = cursors.iter().filter(|_| most_counted.is_some());
        Some(Fold {
            scan: Some(Scan {
                limits: Vec::from_iter(counters.flat_map(|own| self.limits(range, own))),
                cursor_bits: cursors.iter().map(|own| own.bits).min(),
                most_counted,
                affine,
                in_order,
            }),
            recurrences,
            checked: Vec::new(),
        })
    }

    fn limits(&self, range: &For, cursor: &Cursor) -> Vec<Limit> {
        let filled = (cursor.filled.as_ref()).filter(|own| own.only_adds && own.terms.is_empty());
        let is_inside = |value| any(&range.body, |one| *one == Statement::Let(value));
        let stores_at = |at| {
            any(
                &range.body,
                |one| matches!(*one, Statement::Store { memory, index, .. } if (memory, index) == (cursor.memory, at)),
            )
        };
        let checks = self.facts.unproved.iter().map(|own| own.0);
        Vec::from_iter(checks.filter_map(|check| {
            let Operation::Compare(CompareOp::Lt, index, bound) = *self.kernel.operation(check)
            else {
                return None;
            };
            let is_fixed = !is_inside(bound)
                && bound != range.index
                && self.kernel.type_of(bound).scalar.is_unsigned();
            filled
                .filter(|_| stores_at(index) && is_fixed)
                .map(|own| Limit {
                    check,
                    cursor: cursor.variable,
                    scale: own.scale,
                    offset: own.offset,
                    bound,
                })
        }))
    }

    /// One for each buffer that only a cursor keeps the iterations apart in. `None` if they may meet.
    fn cursors(&self, range: &For) -> Option<Vec<Cursor>> {
        let (question, whole) = (self.question(range), [Statement::For(range.clone())]);
        let [_, written] = structure::touched(self.kernel, &range.body);
        (BTreeSet::from_iter(written).into_iter())
            .filter(|memory| question.carried_by(*memory) != Verdict::None)
            .map(|memory| Cursor::find(self.kernel, &whole, memory))
            .collect()
    }
}

/// Whether the steps have no effect, and need none of their iteration's stores.
fn may_run_first(kernel: &Kernel, steps: &For, whole: &For) -> bool {
    let [loaded, written] = structure::touched(kernel, &steps.body);
    let (mut stored, has_loop) = (BTreeSet::new(), any(&whole.body, is_loop));
    let is_stale = |statement: &Statement| match Place::touched(kernel, statement) {
        Some((Place::Element(memory, ..), _, true)) if loaded.contains(&memory) => {
            stored.insert(memory);
            has_loop
        }
        Some((Place::Element(memory, ..), ..)) => stored.contains(&memory),
        _ => false,
    };
    written.is_empty() && !any(&whole.body, is_stale)
}

/// Whether the variable takes the same step in every iteration, as the pivot of a tridiagonal system
/// with constant coefficients does.
fn is_autonomous(kernel: &Kernel, steps: &For, variable: Variable) -> bool {
    let is_special = |one: &Statement| is_loop(one) || operands(kernel, one).contains(&steps.index);
    !any(&only_steps(kernel, steps, [variable]).body, is_special)
}

fn most_counted(kernel: &Kernel, recurrences: &[Recurrence]) -> Option<u32> {
    let most = |step: &Step| match *kernel.operation(step.operand) {
        _ if step.op != BinaryOp::Add || !kernel.type_of(step.value).scalar.is_integer() => None,
        Operation::Constant(term) => u8::try_from(term.as_integer()).ok().map(u32::from),
        Operation::Cast(from) => (kernel.type_of(from).scalar == Scalar::Bool).then_some(1),
        _ => None,
    };
    let steps = recurrences.iter().flat_map(|own| &own.steps);
    steps.map(most).sum()
}
