//! Finds the updates that one atomic could make: an element is loaded only to be changed and stored.

use std::collections::BTreeMap;

use super::graph::{Graph, within};
use super::path::Path;
use super::{Place, Step, Storage};
use crate::ir::{BinaryOp, Memory, Operation, Statement, Value};

/// The most statements that one update is searched for.
const MOST_STATEMENTS: usize = 128;

/// An access: its memory, its index, and what it loads or stores.
pub type Key = (Memory, Value, Value);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Update {
    pub load: Key,
    pub store: Key,
    /// The condition of the `If` that holds only the store, as in `if v > x[k] { x[k] = v }`.
    pub condition: Option<Value>,
    /// None at all, if the element is stored as it was.
    pub steps: Vec<Step>,
    /// What only the update uses, from the load on.
    pub values: Vec<Value>,
}

impl Graph<'_> {
    pub fn updates(&self, memory: Memory) -> Vec<Update> {
        let own = self.accesses(Storage::Memory(memory));
        let reads = own.reads.iter().filter(|_| !own.writes.is_empty());
        let mut by_write = BTreeMap::new();
        for (read, path) in reads.filter_map(|at| Some((*at, self.update(*at)?))) {
            // In `x[k] = x[k] + x[k]`, each load is the other's operand.
            (by_write.entry(path.writes[0]).and_modify(|own| *own = None))
                .or_insert(Some((read, path)));
        }
        let paths = by_write.into_values().flatten();
        Vec::from_iter(paths.filter_map(|(read, path)| self.element_update(read, path)))
    }

    /// The path from one read, if it leads straight to a write of that place in the same iteration.
    pub(super) fn update(&self, read: usize) -> Option<Path> {
        let is_own = |place| self.are_same(self.place(read), place);
        let path = self.follow(&[read], &is_own, MOST_STATEMENTS)?;
        let repeat = |at: usize| self.nodes[at].repeat;
        (!path.forks && path.merged.is_empty() && repeat(read) == repeat(path.writes[0]))
            .then_some(path)
    }

    fn element_update(&self, read: usize, path: Path) -> Option<Update> {
        let key = |at| match self.access(at)? {
            (Place::Element(memory, index, _), value, _) => Some((memory, index, value)),
            _ => None,
        };
        let (load, write, guard) = (key(read)?, path.writes[0], path.guards.first());
        let is_rounded = self.kernel.type_of(load.2).scalar.is_half() && !path.steps.is_empty();
        let is_alone =
            |at: &usize| (at + 1..self.nodes[*at].end).all(|own| own == write || self.is_idle(own));
        let is_current = self.overwrites(read, write).all(|at| self.is_idle(at));
        (!is_rounded && is_current && guard.is_none_or(is_alone)).then_some(())?;
        let checks = path.steps.iter().filter_map(|step| Some(step.check?.0));
        let values = Vec::from_iter(path.values.into_iter().chain(path.tests).chain(checks));
        Some(Update {
            load,
            store: key(write)?,
            condition: guard.map(|_| path.steps[0].value),
            steps: path.steps,
            values,
        })
    }

    /// The writes between a load and `later` that may be to its element.
    fn overwrites(&self, load: usize, later: usize) -> impl Iterator<Item = usize> {
        let own = self.place(load);
        let between = within(&self.accesses(own.storage()).changes, load..later);
        (between.iter().copied()).filter(move |at| !self.are_apart(own, self.place(*at)))
    }

    fn are_same(&self, one: Place, other: Place) -> bool {
        let (Place::Element(memory, index, scalar), Place::Element(its, at, ty)) = (one, other)
        else {
            return one == other;
        };
        (memory, scalar) == (its, ty) && self.are_equal(index, at)
    }

    /// Whether two elements of one memory are sure to differ, as two fields of a struct do.
    fn are_apart(&self, one: Place, other: Place) -> bool {
        let (Place::Element(_, one, scalar), Place::Element(_, other, ty)) = (one, other) else {
            return false;
        };
        let [one, other] = [one, other].map(|index| match *self.kernel.operation(index) {
            Operation::Binary(BinaryOp::Add, base, offset)
                if let Some(offset) = self.kernel.as_constant(offset) =>
            {
                (base, offset.bits())
            }
            _ => (index, 0),
        });
        scalar.bytes() != ty.bytes() || one.1 != other.1 && self.are_equal(one.0, other.0)
    }

    /// Whether a statement could be left out: it repeats a check, or stores what is there.
    fn is_idle(&self, at: usize) -> bool {
        match (self.nodes[at].statement, self.access(at)) {
            (Statement::Let(_), access) => access.is_none_or(|(.., writes)| !writes),
            (&Statement::Check { condition, .. }, _) => (0..at).rev().any(|earlier| {
                matches!(*self.nodes[earlier].statement, Statement::Check { condition: passed, .. }
                    if self.dominates(earlier, at) && self.are_equal(passed, condition))
            }),
            (Statement::Store { .. }, Some((place, value, _))) => {
                self.read(self.origin(value)).is_some_and(|load| {
                    self.are_same(self.place(load), place)
                        && self.nodes[load].repeat == self.nodes[at].repeat
                        && self.overwrites(load, at).next().is_none()
                })
            }
            _ => false,
        }
    }
}
