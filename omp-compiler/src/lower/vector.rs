//! `Vec`s that device code makes. Each is an array of a fixed size in private memory, and a length.
//!
//! A move only passes the array on, unless the variable that it came from is assigned again.

use std::cell::Cell;
use std::rc::Rc;

use super::foresight::Key;
use super::memory::Address;
use super::object::Object;
use super::sequence::{Backing, Slice};
use super::storage::Anchor;
use super::{Flow, Lowerer, USIZE};
use crate::ir::{CompareOp, Value, Variable};
use crate::source::data_type::DataType;
use crate::source::parts::Kind;

enum Capacity {
    Private(usize),
    /// That of a chain's row, which lies in the output.
    Room(Value),
}

pub struct Vector {
    pub key: Key,
    anchor: Anchor,
    pub address: Address,
    pub element: DataType,
    capacity: Capacity,
    /// The length that it was made with, if it never has another.
    pub fixed_length: Option<Value>,
    pub length: Variable,
    is_moved: Cell<bool>,
    is_assigned_in_loop: Cell<bool>,
}

impl Lowerer {
    /// An empty one, which will have `length` elements before its length changes in any other way.
    pub(super) fn new_vector(
        &mut self,
        element: &DataType,
        length: Option<Value>,
        anchor: Anchor,
    ) -> Flow<Rc<Vector>> {
        if !element.is_plain() {
            return self.unsupported(
                "a `Vec` in device code can hold only plain data: keep indices in it, and make a table one flat `Vec`",
            );
        }
        self.require_no_drop(element)?;
        let key = self.key("vector");
        let known = length.and_then(|own| self.ir.kernel.as_constant(own));
        let known = known.map(|own| own.bits() as usize);
        let fixed_length = length.filter(|_| !self.foresight.resized.contains(&key));
        let (address, capacity) = if let Some(room) = self.room_of(key) {
            (room.address, Capacity::Room(room.size))
        } else {
            self.vector_lengths.extend(length);
            let capacity = match known {
                Some(known) if fixed_length.is_some() => known,
                _ => known.unwrap_or(0).max(self.limits.vector),
            };
            let array = DataType::Array(element.clone().into(), capacity);
            let Object::Stored(address, _) = self.private_memory(&array, anchor)? else {
                unreachable!("it is in memory")
            };
            (address, Capacity::Private(capacity))
        };
        Ok(Rc::new(Vector {
            key,
            anchor,
            address,
            element: element.clone(),
            capacity,
            fixed_length,
            length: self.tying(|this| this.new_variable(USIZE, anchor)),
            is_moved: Cell::new(false),
            is_assigned_in_loop: Cell::new(false),
        }))
    }

    pub(super) fn elements_of_vector(&mut self, vector: &Vector) -> Rc<Slice> {
        let length = (vector.fixed_length).unwrap_or_else(|| self.ir.get(vector.length));
        let backing = Backing::Memory {
            address: vector.address.clone(),
            element: vector.element.clone(),
        };
        Rc::new(Slice { backing, length })
    }

    pub(super) fn set_length(&mut self, vector: &Vector, length: Value) -> Flow<()> {
        match vector.capacity {
            // The host's are real ones, which grow.
            _ if self.for_host => {}
            Capacity::Room(size) => self.require_room(length, size)?,
            Capacity::Private(capacity) => {
                let fits = (self.ir).compare_with(CompareOp::Le, length, capacity as u64);
                let message = format!(
                    "a `Vec` on a device holds at most {capacity} elements, but this one needs {{}}: raise OMPX_VEC_LIMIT, or give each iteration a part of a captured buffer"
                );
                self.check(fits, &message, &[length])?;
            }
        }
        if vector.fixed_length.is_none() {
            self.ir.set(vector.length, length);
        }
        Ok(())
    }

    fn resize(&mut self, vector: &Vector, length: Value) -> Flow<()> {
        if vector.fixed_length.is_some() {
            self.foresight.resized.insert(vector.key);
            self.try_again("too many `Vec`s change their lengths");
            return Ok(());
        }
        self.set_length(vector, length)
    }

    /// One with `length` elements, which the library then writes. Room for `wanted` is a hint.
    pub(super) fn made_vector(
        &mut self,
        element: &DataType,
        [length, wanted]: [Value; 2],
    ) -> Flow<Object> {
        let anchor = self.anchor();
        self.vector_lengths.push(wanted);
        let vector = self.new_vector(element, Some(length), anchor)?;
        self.set_length(&vector, length)?;
        Ok(Object::Vector(vector))
    }

    /// `Vec::set_len`.
    pub(super) fn resize_vector(&mut self, reference: &Object, length: Value) -> Flow<Object> {
        match self.referent(reference)?.0 {
            Object::Vector(vector) => self.resize(&vector, length).map(|()| Object::unit()),
            Object::Choice { selector, options } => {
                let keys = Vec::from_iter(0..options.len());
                self.switch(Some(selector), &keys, &mut |this, which| {
                    this.resize_vector(&options[which], length)
                })
            }
            Object::Absent(_) => Ok(Object::unit()),
            _ => self.unsupported(
                "a device can't change the length of a `Vec` that comes from the host: in place of `push`, write the loop as a chain that ends in `collect`, such as `(0..n).filter(#[target(..)] |i| ..).collect()`",
            ),
        }
    }

    /// The type of a slice's elements, if they are plain.
    pub(super) fn element_type(&mut self, slice: &Slice) -> Flow<DataType> {
        let first = self.first_element(slice);
        match first.and_then(|first| self.storable_type(&first)) {
            Some(element) => Ok(element),
            None => self.unsupported(
                "a device can't copy a `Vec` whose elements are more than plain data: borrow it",
            ),
        }
    }

    pub(super) fn copy_elements(&mut self, to: &Object, from: &Slice) -> Flow<()> {
        let to = self.slice(to)?;
        self.count_to(from.length, &mut |this, index| {
            let value = this.element(from, index).and_then(|own| this.read(&own))?;
            let place = this.element(&to, index)?;
            this.assign(&place, &value)
        })
    }

    fn copied_vector(&mut self, sequence: &Object) -> Flow<Object> {
        let from = self.slice(sequence)?;
        let (element, anchor) = (self.element_type(&from)?, self.anchor());
        let copy = self.new_vector(&element, Some(from.length), anchor)?;
        self.set_length(&copy, from.length)?;
        let copy = Object::Vector(copy);
        self.copy_elements(&copy, &from)?;
        Ok(copy)
    }

    pub(super) fn read_vector(&mut self, vector: &Rc<Vector>) -> Flow<Object> {
        let itself = Object::Vector(Rc::clone(vector));
        if vector.is_assigned_in_loop.get() || self.foresight.reassigned.contains(&vector.key) {
            return self.copied_vector(&itself);
        }
        vector.is_moved.set(true);
        Ok(itself)
    }

    pub(super) fn assign_vector(&mut self, vector: &Rc<Vector>, value: &Object) -> Flow<()> {
        if vector.is_moved.get() && self.foresight.reassigned.insert(vector.key) {
            self.try_again("too many `Vec`s are assigned");
        }
        if self.loop_depth > vector.anchor.loop_depth {
            vector.is_assigned_in_loop.set(true);
        }
        let from = self.slice(value)?;
        self.resize(vector, from.length)?;
        self.copy_elements(&Object::Vector(Rc::clone(vector)), &from)
    }

    /// A value with its own copy of all that it owns.
    pub(super) fn duplicated(&mut self, value: &Object) -> Flow<Object> {
        match value {
            Object::Vector(_) | Object::Slice(_) => self.copied_vector(value),
            Object::Member(member) => {
                let place = self.expand(value)?;
                match self.part(member.id).kind {
                    Kind::Link { target, .. } if target.is_slice => self.copied_vector(&place),
                    Kind::Link { .. } if matches!(place, Object::Slice(_)) => {
                        self.copied_vector(&place)
                    }
                    _ => self.unsupported(format!(
                        "a device can't clone `{}`: borrow it",
                        self.part(member.id).name
                    )),
                }
            }
            _ if value.parts().is_some() => value.map_parts(|part| self.duplicated(part)),
            _ => Ok(value.clone()),
        }
    }
}
