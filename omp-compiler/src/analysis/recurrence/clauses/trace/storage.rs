//! What the variables and memories of a traced iteration hold.

use std::collections::BTreeSet;

use super::{Holder, Outcome, Point, Tracer};
use crate::analysis::recurrence::clauses::law::{Group, Law};
use crate::analysis::recurrence::clauses::terms::{Linear, Node, Term};
use crate::analysis::recurrence::clauses::{Obstacle, Place};
use crate::ir::{BinaryOp, Memory, Operation, Scalar, SiteId, Variable};

/// An element's number, and a field.
type Cell = (usize, usize);

impl<'a> Tracer<'a> {
    fn law(&self) -> &'a Law {
        self.state.expect("only a loop has state").1
    }

    pub(super) fn is_state(&self, variable: Variable) -> bool {
        matches!(self.state, Some((Place::Variable(own), _)) if own == variable)
    }

    pub(super) fn held(&mut self, holder: Holder, scalar: Scalar, point: &mut Point) -> Term {
        if let Some(term) = point.held.get(&holder) {
            return *term;
        }
        let Holder::State(element, field) = holder else {
            return *point.held.entry(holder).or_insert(self.terms.input(scalar));
        };
        let (law, group) = (self.law(), self.law().group_of(field));
        let values = match point.has_stored {
            true => law.advanced(self.terms, group, element),
            false => law.initial(self.terms, group, element),
        };
        let holders = group.fields.iter().map(|own| Holder::State(element, *own));
        point.held.extend(holders.zip(values));
        point.held[&holder]
    }

    /// The groups of fields that `point` holds, each with its element.
    fn open_groups(&self, point: &Point) -> Vec<(usize, &'a Group)> {
        let cells = point.held.range(Holder::State(0, 0)..);
        let each = cells.filter_map(|(holder, _)| match *holder {
            Holder::State(element, field) => {
                let group = self.law().group_of(field);
                (group.fields[0] == field).then_some((element, group))
            }
            _ => None,
        });
        each.collect()
    }

    fn is_folded(&mut self, element: usize, group: &Group, point: &Point) -> bool {
        let each = group.fields.iter();
        let values = Vec::from_iter(each.map(|own| point.held[&Holder::State(element, *own)]));
        self.law().is_fold(self.terms, group, element, &values)
    }

    /// Loses sight of the elements that pass `test`.
    pub(super) fn forget(
        &mut self,
        point: &mut Point,
        test: impl Fn(&Self, usize) -> bool,
    ) -> Outcome {
        let is_decided = self.has_state(&point.path);
        let is_variable = matches!(self.state, Some((Place::Variable(_), _)));
        if is_decided && is_variable && test(self, 0) {
            self.fetch((0, 0), point)?;
        }
        let mut groups = self.open_groups(point);
        groups.retain(|(element, _)| test(self, *element));
        for (element, group) in groups {
            if is_decided && !is_variable {
                return Err(Obstacle::Condition(None));
            }
            if !self.is_folded(element, group, point) {
                return Err(Obstacle::Update);
            }
            for field in &group.fields {
                point.held.remove(&Holder::State(element, *field));
            }
        }
        point.has_stored = true;
        // Where the state has chosen the way, the ways must still be compared when they meet.
        if is_decided && is_variable && test(self, 0) {
            self.fetch((0, 0), point)?;
        }
        Ok(())
    }

    /// Forgets the numbers that are folded so far, so that the terms of many updates don't pile up.
    pub(super) fn tidy(&mut self, point: &mut Point) {
        if !point.has_stored || self.has_state(&point.path) {
            return;
        }
        for (element, group) in self.open_groups(point) {
            if group.fields.len() == 1 && self.is_folded(element, group, point) {
                point.held.remove(&Holder::State(element, group.fields[0]));
            }
        }
    }

    fn may_be_same(&self, one: usize, other: usize) -> bool {
        one != other && self.elements[one].0 != self.elements[other].0
    }

    pub(super) fn fetch(&mut self, (element, field): Cell, point: &mut Point) -> Outcome<Term> {
        for (other, group) in self.open_groups(point) {
            if self.may_be_same(element, other) && !self.is_folded(other, group, point) {
                return Err(Obstacle::Update);
            }
        }
        let scalar = self.law().fields[field].scalar;
        Ok(self.held(Holder::State(element, field), scalar, point))
    }

    pub(super) fn update(&mut self, cell: Cell, value: Term, point: &mut Point) -> Outcome {
        let old = self.fetch(cell, point)?;
        let value = self.terms.convert(value, self.terms.scalar(old));
        if value != old {
            self.forget(point, |this, other| this.may_be_same(cell.0, other))?;
            point.held.insert(Holder::State(cell.0, cell.1), value);
            self.tidy(point);
        }
        Ok(())
    }

    /// Which field an access is to, if it is to the state.
    fn cell(&mut self, memory: Memory, index: Term, scalar: Scalar) -> Outcome<Option<Cell>> {
        let Some((Place::Memory(own, origin), law)) = self.state else {
            return Ok(None);
        };
        if own != memory {
            return Ok(None);
        }
        // Only a section's indices are signed. They end in a shift, the same for every address.
        let index = match self.terms.node(index) {
            Node::Apply(Operation::Binary(BinaryOp::Add, ..), parts)
                if self.terms.scalar(index) == Scalar::I64 =>
            {
                parts[0]
            }
            _ => index,
        };
        let mut bytes = Linear::default();
        self.terms
            .add_index(index, scalar.bytes().into(), &mut bytes);
        if let Some(origin) = origin.map(|origin| self.term(origin)) {
            self.terms.add_index(origin, -1, &mut bytes);
        }
        let field = law.alike.get(&scalar).copied().or_else(|| {
            let size = law.element_bytes as i128;
            let offset = bytes.1.rem_euclid(size);
            bytes.1 -= offset;
            bytes
                .0
                .values()
                .all(|factor| factor % size == 0)
                .then_some(())?;
            let mut fields = law.fields.iter();
            fields.position(|own| (own.offset as i128, own.scalar.in_memory()) == (offset, scalar))
        });
        let known = self.elements.iter().position(|own| *own == bytes);
        let element = known.unwrap_or_else(|| {
            self.elements.push(bytes);
            self.elements.len() - 1
        });
        Ok(Some((element, field.ok_or(Obstacle::Update)?)))
    }

    fn private(&self, memory: Memory, index: Term, scalar: Scalar) -> Option<Holder> {
        let byte = self.terms.as_constant(index)?.as_integer() * i128::from(scalar.bytes());
        Some(Holder::Private(memory, byte))
    }

    fn cells_of(memory: Memory, point: &Point) -> BTreeSet<Holder> {
        let all = Holder::Private(memory, i128::MIN)..=Holder::Private(memory, i128::MAX);
        point.held.range(all).map(|(holder, _)| *holder).collect()
    }

    fn holds_state(&self, memory: Memory, point: &Point) -> bool {
        let mut cells = Self::cells_of(memory, point).into_iter();
        cells.any(|cell| self.terms.has_state(point.held[&cell]))
    }

    pub(super) fn overwrite(&mut self, memory: Memory, point: &mut Point) {
        *self.versions.entry(memory).or_default() += 1;
        for cell in Self::cells_of(memory, point) {
            point.held.remove(&cell);
        }
    }

    fn loaded(&mut self, memory: Memory, index: Term, scalar: Scalar) -> Term {
        let version = self.versions.get(&memory).copied().unwrap_or(0);
        self.terms.add(Node::Load(memory, version, index), scalar)
    }

    pub(super) fn load(
        &mut self,
        memory: Memory,
        index: Term,
        scalar: Scalar,
        point: &mut Point,
    ) -> Outcome<Term> {
        if self.terms.has_state(index) {
            return Err(Obstacle::Read(None));
        }
        if let Some(cell) = self.cell(memory, index, scalar)? {
            let value = self.fetch(cell, point)?;
            return Ok(self.terms.convert(value, scalar));
        }
        Ok(match self.private(memory, index, scalar) {
            _ if !self.reserved.contains(&memory) => self.loaded(memory, index, scalar),
            Some(holder) => self.held(holder, scalar, point),
            None if self.holds_state(memory, point) => self.terms.add(Node::Lost, scalar),
            None => self.loaded(memory, index, scalar),
        })
    }

    pub(super) fn store(
        &mut self,
        memory: Memory,
        [index, value]: [Term; 2],
        site: Option<SiteId>,
        point: &mut Point,
    ) -> Outcome {
        let scalar = self.terms.scalar(value);
        if self.terms.has_state(index) {
            return Err(Obstacle::Read(site));
        }
        if let Some(cell) = self.cell(memory, index, scalar)? {
            return self.update(cell, value, point);
        }
        // The host's form of a region stores back what it only reads.
        if value == self.loaded(memory, index, scalar) {
            return Ok(());
        }
        let holder = self.private(memory, index, scalar);
        if let Some(holder) = holder.filter(|_| self.reserved.contains(&memory)) {
            *self.versions.entry(memory).or_default() += 1;
            point.held.insert(holder, value);
            return Ok(());
        }
        self.effect(point, &[value], site)?;
        if self.holds_state(memory, point) {
            return Err(Obstacle::Update);
        }
        self.overwrite(memory, point);
        Ok(())
    }
}
