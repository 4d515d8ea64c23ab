//! Making variables, and reading and assigning places.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::object::{Late, Object};
use super::strided::is_view;
use super::{Flow, Lowerer};
use crate::ir::walk::splice;
use crate::ir::{Block, Label, Memory, Scalar, Statement, Variable};
use crate::source::data_type::{DataType, Record};

/// An array of up to this many scalars is read into plain values.
pub const SMALL_ARRAY: usize = 16;

/// A spot in the IR where declarations can be added after the code that uses them is written. Of two
/// that are both in reach, the lesser encloses the other.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Anchor {
    label: Label,
    pub loop_depth: usize,
}

/// Replaces each anchor with what was declared at it.
pub fn place_declarations(block: &mut Block, declarations: &mut HashMap<Label, Block>) {
    splice(block, &mut |statement, placed| match statement {
        Statement::Scope { label, .. } if let Some(declared) = declarations.remove(&label) => {
            placed.extend(declared);
        }
        _ => placed.push(statement),
    });
}

impl Lowerer {
    pub(super) fn anchor(&mut self) -> Anchor {
        let label = self.ir.label();
        self.late_declarations.insert(label, Block::new());
        self.ir.push(Statement::Scope {
            label,
            body: Block::new(),
        });
        Anchor {
            label,
            loop_depth: self.loop_depth,
        }
    }

    pub(super) fn is_unused_anchor(&self, statement: &Statement) -> bool {
        matches!(statement, Statement::Scope { label, .. } if self.late_declarations.get(label).is_some_and(Vec::is_empty))
    }

    pub(super) fn declare(&mut self, anchor: Anchor, declaration: Statement) {
        self.late_declarations
            .entry(anchor.label)
            .or_default()
            .push(declaration);
    }

    pub(super) fn reserve(&mut self, memory: Memory, anchor: Anchor) {
        self.reservations.insert(memory, anchor.label);
        self.declare(anchor, Statement::Reserve(memory));
    }

    /// Makes private memory last at least as long as what is declared at `anchor`.
    pub(super) fn extend_reservation(&mut self, memory: Memory, anchor: Anchor) {
        if let Some(later) = self
            .reservations
            .get(&memory)
            .filter(|label| **label > anchor.label)
        {
            let declarations = self.late_declarations.entry(*later).or_default();
            declarations.retain(|declaration| *declaration != Statement::Reserve(memory));
            self.reserve(memory, anchor);
        }
    }

    pub(super) fn new_variable(&mut self, scalar: Scalar, anchor: Anchor) -> Variable {
        let variable = self.ir.kernel.variables.push(scalar.into());
        self.declare(anchor, Statement::Declare(variable));
        variable
    }

    pub(super) fn late_variable(&mut self) -> Object {
        Object::Late(Rc::new(Late {
            anchor: self.anchor(),
            storage: OnceCell::new(),
        }))
    }

    /// `let mut variable = value;`
    pub(super) fn mutable(&mut self, value: Object) -> Flow<Object> {
        match value {
            Object::Iterator(iterator) => Ok(Object::Iterator(
                self.tying(|this| this.resumable(iterator)),
            )),
            Object::Closure(_) | Object::Function(..) | Object::Vector(_) => Ok(value),
            // Nothing can be assigned to these, so the reference never changes.
            Object::Reference { ref target, .. }
                if matches!(**target, Object::Closure(_) | Object::Iterator(_)) =>
            {
                Ok(value)
            }
            // A view is `mut` for its elements' sake. As plain values, its strides stay known.
            _ if is_view(&value) => Ok(value),
            _ => {
                let anchor = self.anchor();
                let storage = self.storage_like(&value, anchor)?;
                self.assign(&storage, &value)?;
                Ok(storage)
            }
        }
    }

    pub(super) fn storage_like(&mut self, value: &Object, anchor: Anchor) -> Flow<Object> {
        match value {
            Object::Value(value) => Ok(Object::Variable(self.new_variable(self.ir.scalar_of(*value), anchor))),
            _ if self.is_small_matrix(value) => self.variables_like(value, anchor),
            Object::Array(_) | Object::Stored(..) if let Some(ty) = self.storable_type(value) => self.private_memory(&ty, anchor),
            Object::Array(_) | Object::Record(_) | Object::Enum(_) => value.map_parts(|part| self.storage_like(part, anchor)),
            Object::Vector(vector) => self.new_vector(&vector.element, None, anchor).map(Object::Vector),
            Object::Absent(DataType::Vector(element)) => self.new_vector(element, None, anchor).map(Object::Vector),
            Object::Reference { .. } | Object::Function(..) => self.tying(|this| this.new_pointer(anchor)).map(Object::Pointer),
            _ => self.unsupported(format!(
                "a device can't keep {} in a variable that changes, nor choose one as it runs: use it where it is made",
                value.description()
            )),
        }
    }

    pub(super) fn storage_of(&mut self, ty: &DataType, anchor: Anchor) -> Flow<Object> {
        let (_, blank) = self.block(|this| this.zero(ty))?;
        self.storage_like(&blank.expect("a zero has no jumps"), anchor)
    }

    /// The type of a value that can be in memory.
    pub(super) fn storable_type(&self, value: &Object) -> Option<DataType> {
        self.type_of(value).filter(DataType::is_plain)
    }

    /// The type of a value that can be in a variable, without what its references point at.
    pub(super) fn type_of(&self, value: &Object) -> Option<DataType> {
        Some(match value {
            Object::Value(value) => DataType::Scalar(self.ir.scalar_of(*value)),
            Object::Stored(_, ty) | Object::Absent(ty @ DataType::Vector(_)) => ty.clone(),
            Object::Vector(vector) => DataType::Vector(vector.element.clone().into()),
            Object::Reference { .. } => DataType::Reference(DataType::Opaque.into()),
            Object::Array(items) => {
                DataType::Array(self.type_of(items.first()?)?.into(), items.len())
            }
            Object::Enum(choice) => DataType::Enum(choice.ty.clone()),
            Object::Record(record) => DataType::Record(match &record.ty {
                Some(ty) => ty.clone(),
                None => {
                    let fields = record
                        .fields
                        .iter()
                        .map(|(name, field)| Some((*name, self.type_of(field)?)));
                    Record::in_order(record.name, fields.collect::<Option<Vec<_>>>()?).into()
                }
            }),
            _ => return None,
        })
    }

    /// The value in `place` now.
    pub(super) fn read(&mut self, place: &Object) -> Flow<Object> {
        match place {
            Object::Variable(variable) => Ok(Object::Value(self.ir.get(*variable))),
            Object::Stored(address, DataType::Scalar(scalar)) => {
                Ok(Object::Value(self.load(address, *scalar)?))
            }
            Object::Stored(_, ty @ DataType::Array(_, length))
                if ty.scalar_count() <= SMALL_ARRAY && *length <= SMALL_ARRAY =>
            {
                Object::Array(self.elements(place, *length)?.into())
                    .map_parts(|element| self.read(element))
            }
            Object::Stored(address, DataType::Array(..)) if self.is_frozen(address) => {
                Ok(place.clone())
            }
            Object::Stored(_, DataType::Array(..)) => {
                let copy = self.mutable(place.clone())?;
                Ok(self.freeze(copy))
            }
            Object::Record(_) | Object::Enum(_) | Object::Array(_) => {
                place.map_parts(|part| self.read(part))
            }
            Object::Choice { selector, options } => self.read_choice(*selector, options),
            Object::Member(member) => self.read_member(member),
            Object::Vector(vector) => self.read_vector(vector),
            Object::Absent(DataType::Vector(_) | DataType::Opaque) => Ok(place.clone()),
            Object::Late(late) if let Some(storage) = late.storage.get() => self.read(storage),
            Object::Stored(..) | Object::Late(_) | Object::Absent(_) | Object::Pointer(_) => {
                let expanded = self.expand(place)?;
                self.read(&expanded)
            }
            Object::Iterator(iterator) => self.remainder(iterator).map(Object::Iterator),
            Object::Closure(closure) => self.copied_closure(closure),
            Object::Value(_)
            | Object::Slice(_)
            | Object::Reference { .. }
            | Object::Function(..)
            | Object::Text(_) => Ok(place.clone()),
        }
    }

    pub(super) fn assign(&mut self, place: &Object, value: &Object) -> Flow<()> {
        match (place, value) {
            (Object::Absent(_), _) | (_, Object::Absent(DataType::Opaque)) => Ok(()),
            (Object::Member(member), _) => self.assign_member(member, value),
            (Object::Vector(vector), _) => self.assign_vector(vector, value),
            (Object::Slice(_), _) => self.unsupported(
                "a device can't replace a `Vec` or a slice that comes from the host: assign its elements, as `copy_from_slice` does",
            ),
            (Object::Record(view), _)
                if is_view(place) && matches!(view.fields[0].1, Object::Reference { .. }) =>
            {
                self.unsupported("a device can't assign to a whole array or view: assign its elements, or give the new view a `let` of its own")
            }
            (Object::Late(late), _) => {
                if late.storage.get().is_none() {
                    let storage = self.storage_like(value, late.anchor)?;
                    late.storage.get_or_init(|| storage);
                }
                self.assign(
                    &late.storage.get().expect("it was just made").clone(),
                    value,
                )
            }
            (Object::Choice { selector, options }, _) => {
                let keys: Vec<_> = (0..options.len()).collect();
                self.switch(Some(*selector), &keys, &mut |this, position| {
                    this.assign(&options[position], value)
                        .map(|()| Object::unit())
                })
                .map(drop)
            }
            (Object::Pointer(pointer), Object::Reference { .. }) => {
                self.assign_pointer(pointer, value)
            }
            // Deref coercions are not in the tree, so either side can have a reference too many.
            (Object::Pointer(pointer), _) if !pointer.is_mutable() => {
                self.assign_pointer(pointer, &value.clone().borrowed(false))
            }
            (Object::Pointer(_) | Object::Reference { mutable: true, .. }, _) => {
                let target = self.deref(place)?;
                self.assign(&target, value)
            }
            (_, Object::Reference { target, .. }) => {
                let value = self.read(target)?;
                self.assign(place, &value)
            }
            (Object::Variable(variable), Object::Value(value))
                if self.ir.kernel.variables[*variable] == self.ir.kernel.type_of(*value) =>
            {
                if self.is_team_variable(*variable) {
                    let site = self.site(crate::Message::None, &[]);
                    self.teamwork.assignments.insert((*variable, *value), site);
                }
                self.ir.set(*variable, *value);
                Ok(())
            }
            (Object::Stored(address, DataType::Scalar(scalar)), Object::Value(value))
                if *scalar == self.ir.scalar_of(*value) =>
            {
                self.store(address, *value)
            }
            (Object::Stored(_, DataType::Array(..)), _)
            | (_, Object::Stored(_, DataType::Array(..))) => self.assign_array(place, value),
            _ => {
                let expanded = self.expand(place)?;
                match expanded.paired_parts(value) {
                    Some(pairs) => pairs
                        .into_iter()
                        .try_for_each(|(part, value)| self.assign(part, value)),
                    None => self.unexpected(
                        &format!("{} of the same type as before", place.description()),
                        value,
                    ),
                }
            }
        }
    }

    fn assign_array(&mut self, place: &Object, value: &Object) -> Flow<()> {
        let (to, from) = (self.slice(place)?, self.slice(value)?);
        let mut copy = |this: &mut Self, index| {
            let (to, from) = (this.element(&to, index)?, this.element(&from, index)?);
            // An inner array goes straight across, with no copy between.
            let value = if matches!(from, Object::Stored(_, DataType::Array(..))) {
                from
            } else {
                this.read(&from)?
            };
            this.assign(&to, &value)
        };
        match (place, value) {
            (Object::Array(items), _) | (_, Object::Array(items)) => {
                (0..items.len()).try_for_each(|index| {
                    let index = self.usize(index);
                    copy(self, index)
                })
            }
            _ => self.copying(|this| this.count_to(to.length, &mut copy)),
        }
    }

    /// A value that fills the payload of a variant that is not the active one.
    pub(super) fn zero(&mut self, ty: &DataType) -> Flow<Object> {
        match ty {
            DataType::Scalar(Scalar::Bool) => Ok(Object::Value(self.ir.boolean(false))),
            DataType::Scalar(scalar) => Ok(Object::Value(self.ir.number(*scalar, 0))),
            DataType::Array(element, length) => {
                let element = self.zero(element)?;
                self.repeat(element, *length)
            }
            DataType::Record(_) | DataType::Enum(_) => Object::assemble(ty, |ty, _| self.zero(ty)),
            DataType::Reference(target) => Ok(Object::Absent((**target).clone()).borrowed(false)),
            DataType::Slice(_) => Ok(Object::Slice(self.slice(&Object::Array(Rc::new([])))?)),
            DataType::Vector(_) | DataType::Opaque => Ok(Object::Absent(ty.clone())),
        }
    }
}
