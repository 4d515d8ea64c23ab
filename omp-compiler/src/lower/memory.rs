//! Addresses, loads and stores.

use std::rc::Rc;

use super::object::Object;
use super::storage::Anchor;
use super::{Flow, Lowerer, USIZE};
use crate::ir::{BinaryOp, CompareOp, Handle, Memory, MemoryInfo, Scalar, Space, Statement, Value};
use crate::source::data_type::DataType;
use crate::{BufferSource, Message};

/// The most that one local array may take.
const MAX_PRIVATE_BYTES: usize = 1 << 24;

/// A byte offset, kept as a sum so that each access can count in its own scalar's units.
#[derive(Clone, PartialEq)]
pub struct Address {
    pub memories: Rc<[Memory]>,
    /// The handle's index of the one in use, if there are several.
    pub selector: Option<Value>,
    /// Each an index, and the bytes that it steps by.
    terms: Vec<(Value, usize)>,
    offset: usize,
}

impl Address {
    pub fn start_of(memory: Memory) -> Self {
        Self::start_of_one(Rc::new([memory]), None)
    }

    pub fn start_of_one(memories: Rc<[Memory]>, selector: Option<Value>) -> Self {
        Self {
            memories,
            selector,
            terms: Vec::new(),
            offset: 0,
        }
    }

    /// Whether it is the same wherever it is used.
    pub fn is_fixed(&self) -> bool {
        self.selector.is_none() && self.terms.is_empty()
    }

    /// The values that it depends on.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        (self.terms.iter().map(|(index, _)| *index)).chain(self.selector)
    }

    pub fn plus(&self, bytes: usize) -> Self {
        Self {
            offset: self.offset + bytes,
            ..self.clone()
        }
    }

    pub fn stepped(&self, index: Value, stride: usize) -> Self {
        let mut address = self.clone();
        address.terms.push((index, stride));
        address
    }
}

/// The part of a capture that is on the device, in bytes.
#[derive(Clone, Copy)]
pub struct Window {
    pub start: Value,
    pub end: Value,
    pub shift: Value,
    pub element_bytes: usize,
    /// Whether a `reduction` clause's section bounds it.
    pub is_reduced: bool,
}

impl Lowerer {
    /// The address in units of `unit` bytes, which must divide every part of it.
    pub(super) fn index_of(&mut self, address: &Address, unit: usize) -> Value {
        let mut index = self.usize(0);
        for (term, stride) in &address.terms {
            let scaled = self
                .ir
                .binary_with(BinaryOp::Mul, *term, (stride / unit) as u64);
            index = self.ir.binary(BinaryOp::Add, index, scaled);
        }
        self.ir
            .binary_with(BinaryOp::Add, index, (address.offset / unit) as u64)
    }

    pub(super) fn usize(&mut self, value: usize) -> Value {
        self.ir.number(USIZE, value as u64)
    }

    pub(super) fn load(&mut self, address: &Address, scalar: Scalar) -> Flow<Value> {
        let stored = scalar.in_memory();
        let loaded = self.access(address, stored, &mut |this, memory, index| {
            Object::Value(this.ir.load(stored, memory, index))
        })?;
        let value = self.scalar(&loaded)?;
        Ok(if scalar == Scalar::Bool {
            self.ir.compare_with(CompareOp::Ne, value, 0)
        } else {
            value
        })
    }

    pub(super) fn store(&mut self, address: &Address, value: Value) -> Flow<()> {
        let stored = self.ir.scalar_of(value).in_memory();
        let value = self.ir.cast(value, stored);
        if let [memory] = *address.memories
            && self.ir.kernel.memories[memory].space == (Space::Global { writable: false })
        {
            let name = &self.ir.kernel.memories[memory].name;
            return self.unsupported(format!(
                "`{name}` is written in a way that the macro can't see: add `map(tofrom = {name})`"
            ));
        }
        self.access(address, stored, &mut |this, memory, index| {
            let space = this.ir.kernel.memories[memory].space;
            // A slice that may lie in either of two buffers is only written in a writable one.
            if space != (Space::Global { writable: false }) {
                let is_shared =
                    matches!(space, Space::Global { .. }) || this.is_team_memory(memory);
                let site = is_shared.then(|| this.site(Message::None, &[]));
                this.ir.push(Statement::Store {
                    memory,
                    index,
                    value,
                    aligned: true,
                    site,
                });
            }
            Object::unit()
        })?;
        Ok(())
    }

    /// Runs `access` on whichever memory the address is in.
    pub(super) fn access(
        &mut self,
        address: &Address,
        scalar: Scalar,
        access: &mut dyn FnMut(&mut Self, Memory, Value) -> Object,
    ) -> Flow<Object> {
        let index = self.index_of(address, scalar.bytes() as usize);
        for memory in address.memories.iter() {
            assert!(!self.unused.contains(memory), "what is used is passed");
            self.used.insert(*memory);
        }
        let keys: Vec<_> = address
            .memories
            .iter()
            .map(|memory| memory.index())
            .collect();
        self.switch(address.selector, &keys, &mut |this, position| {
            let memory = address.memories[position];
            let index = this.index_in_buffer(memory, index, scalar)?;
            Ok(access(this, memory, index))
        })
    }

    fn index_in_buffer(&mut self, memory: Memory, index: Value, scalar: Scalar) -> Flow<Value> {
        let Some(window) = self.windows.get(&memory).copied() else {
            return Ok(index);
        };
        let [start, end, shift] = [window.start, window.end, window.shift].map(|bytes| {
            self.ir
                .binary_with(BinaryOp::Shr, bytes, scalar.bytes().ilog2())
        });
        let element = self.ir.binary_with(
            BinaryOp::Div,
            index,
            (window.element_bytes / scalar.bytes() as usize) as u64,
        );
        let name = &self.ir.kernel.memories[memory].name;
        let (state, clause) = if window.is_reduced {
            ("reduced", "reduction")
        } else {
            ("mapped", "map")
        };
        let message = format!(
            "element {{}} of `{name}` is outside the section that is {state}: widen the section in its `{clause}` clause"
        );
        let from_start = self.ir.compare(CompareOp::Ge, index, start);
        self.check(from_start, &message, &[element])?;
        let before_end = self.ir.compare(CompareOp::Lt, index, end);
        self.check(before_end, &message, &[element])?;
        let index = self.ir.cast(index, Scalar::I64);
        Ok(self.ir.binary(BinaryOp::Add, index, shift))
    }

    pub(super) fn new_memory(&mut self, name: &str, space: Space, ty: &DataType) -> Memory {
        let (key, name, element) = (self.key(name), name.to_owned(), ty.only_scalar());
        self.keyed_memory(
            key,
            MemoryInfo {
                name,
                space,
                element,
            },
        )
    }

    pub(super) fn private_bytes(&self, bytes: usize) -> Flow<u32> {
        if bytes > MAX_PRIVATE_BYTES {
            return self.unsupported(format!("every thread would need an array of {bytes} bytes: capture a buffer, or borrow the array in place of copying it"));
        }
        Ok(bytes.max(1) as u32)
    }

    pub(super) fn private_memory(&mut self, ty: &DataType, anchor: Anchor) -> Flow<Object> {
        let size = ty.layout().size;
        let bytes = self.private_bytes(size)?;
        let memory = self.new_memory("array", Space::Private { bytes }, ty);
        if !self.reservations.contains_key(&memory) {
            self.reserve(memory, anchor);
        }
        Ok(Object::Stored(
            self.address_in_frame(memory, size, anchor),
            ty.clone(),
        ))
    }

    /// A read-only buffer that holds a large constant.
    pub(super) fn table(&mut self, ty: &DataType, bytes: &[u8]) -> Object {
        let key = (ty.only_scalar(), bytes.to_vec());
        let memory = self.tables.get(&key).copied().unwrap_or_else(|| {
            let memory = self.new_memory("constant", Space::Global { writable: false }, ty);
            self.buffers.push(BufferSource::Table(bytes.to_vec()));
            self.frozen.insert(memory);
            self.tables.insert(key, memory);
            memory
        });
        Object::Stored(Address::start_of(memory), ty.clone())
    }

    pub(super) fn is_frozen(&self, address: &Address) -> bool {
        address
            .memories
            .iter()
            .all(|memory| self.frozen.contains(memory))
    }

    /// Promises that the array that was just filled is never written again.
    pub(super) fn freeze(&mut self, array: Object) -> Object {
        if let Object::Stored(address, _) = &array {
            self.frozen.extend(address.memories.iter());
        }
        array
    }
}
