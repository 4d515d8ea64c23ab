//! Arrays, loads, stores and atomics.

use rspirv::dr::Operand;
use rspirv::spirv::{
    Capability, Decoration, MemoryAccess, Op, OpenclStd100Op as Function, Scope, StorageClass, Word,
};

use super::declarations::representation;
use super::{IN_ORDER, Writer, ids};
use crate::emit::usage::is_naturally_aligned;
use crate::ir::{AtomicOp, Handle, Memory, Scalar, Space, Type, Value};

impl Writer<'_> {
    fn class_of(&self, memory: Memory) -> StorageClass {
        match self.job.kernel.memories[memory].space {
            Space::Global { .. } => StorageClass::CrossWorkgroup,
            Space::Local { .. } => StorageClass::Workgroup,
            Space::Private { .. } => StorageClass::Function,
        }
    }

    /// The type of a memory's id: a pointer to a buffer's first element, or to a whole array.
    pub(super) fn memory_pointer(&mut self, memory: Memory) -> Word {
        let (usage, class) = (&self.job.usage.memories[memory], self.class_of(memory));
        match self.job.kernel.memories[memory].space {
            Space::Global { .. } => self.pointer_to(class, usage.element),
            Space::Local { bytes } | Space::Private { bytes } => {
                let array = self.array_type(usage.element, usage.length(bytes));
                self.pointer_type(class, array)
            }
        }
    }

    pub(super) fn declare_array(&mut self, memory: Memory) {
        let usage = &self.job.usage.memories[memory];
        if !usage.is_accessed() {
            return;
        }
        let (pointer, class) = (self.memory_pointer(memory), self.class_of(memory));
        let id = match class {
            StorageClass::Function => self.variable_behind(pointer),
            _ => self.global(Op::Variable, Some(pointer), vec![class.into()]),
        };
        let alignment = Operand::LiteralBit32(usage.alignment);
        self.module.decorate(id, Decoration::Alignment, [alignment]);
        self.memories[memory.index()] = id;
    }

    /// A pointer to a `ty` at `index`.
    fn address(&mut self, memory: Memory, index: Value, ty: Type) -> Word {
        let (class, element) = (
            self.class_of(memory),
            self.job.usage.memories[memory].element,
        );
        let scalars = self.pointer_to(class, ty.scalar);
        let mut start = self.memories[memory.index()];
        if class != StorageClass::CrossWorkgroup
            || representation(element.into()) != representation(ty.scalar.into())
        {
            start = self.instruction(Op::Bitcast, scalars, ids(&[start]));
        }
        // An access chain takes its index as signed.
        let index = self.cast(index, Scalar::I64.into());
        let first = self.instruction(Op::InBoundsPtrAccessChain, scalars, ids(&[start, index]));
        if ty.lanes == 1 {
            return first;
        }
        let vectors = self.pointer_to(class, ty);
        self.instruction(Op::Bitcast, vectors, ids(&[first]))
    }

    pub(super) fn load(
        &mut self,
        memory: Memory,
        index: Value,
        result: Value,
        aligned: bool,
    ) -> Word {
        let ty = self.job.kernel.type_of(result);
        let type_id = self.type_id(ty);
        if !is_naturally_aligned(ty, aligned) {
            let first = self.address(memory, index, ty.scalar.into());
            let mut operands = ids(&[self.number(Scalar::U64, 0), first]);
            operands.push(Operand::LiteralBit32(ty.lanes));
            return self.call(Function::vloadn, type_id, operands);
        }
        let mut access = MemoryAccess::ALIGNED;
        access.set(
            MemoryAccess::VOLATILE,
            self.job.usage.volatile.reads.contains(&result),
        );
        let (pointer, alignment) = (
            self.address(memory, index, ty),
            Operand::LiteralBit32(ty.bytes()),
        );
        (self
            .module
            .load(type_id, None, pointer, Some(access), [alignment]))
        .expect(IN_ORDER)
    }

    pub(super) fn store(&mut self, memory: Memory, index: Value, value: Value, aligned: bool) {
        let (ty, value) = (self.job.kernel.type_of(value), self.operand(value));
        if is_naturally_aligned(ty, aligned) {
            let (pointer, alignment) = (
                self.address(memory, index, ty),
                Operand::LiteralBit32(ty.bytes()),
            );
            (self
                .module
                .store(pointer, value, Some(MemoryAccess::ALIGNED), [alignment]))
            .expect(IN_ORDER);
        } else {
            let first = self.address(memory, index, ty.scalar.into());
            let operands = ids(&[value, self.number(Scalar::U64, 0), first]);
            self.call_for_effect(Function::vstoren, operands);
        }
    }

    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        memory: Memory,
        index: Value,
        value: Value,
    ) -> Word {
        let ty = self.job.kernel.type_of(value);
        if ty.bytes() == 8 {
            self.require(Capability::Int64Atomics);
        }
        let scope = match self.class_of(memory) {
            StorageClass::Workgroup => Scope::Workgroup,
            _ => Scope::Device,
        };
        let [scope, relaxed] = [scope as u32, 0].map(|word| self.number(Scalar::U32, word));
        let mut operands = vec![
            self.address(memory, index, ty),
            scope,
            relaxed,
            self.operand(value),
        ];
        let op = match (op, ty.scalar.is_signed()) {
            (AtomicOp::Add, _) => Op::AtomicIAdd,
            (AtomicOp::Min, true) => Op::AtomicSMin,
            (AtomicOp::Min, false) => Op::AtomicUMin,
            (AtomicOp::Max, true) => Op::AtomicSMax,
            (AtomicOp::Max, false) => Op::AtomicUMax,
            (AtomicOp::And, _) => Op::AtomicAnd,
            (AtomicOp::Or, _) => Op::AtomicOr,
            (AtomicOp::Xor, _) => Op::AtomicXor,
            (AtomicOp::Exchange, _) => Op::AtomicExchange,
            (AtomicOp::CompareExchange(expected), _) => {
                operands.insert(2, relaxed);
                operands.push(self.operand(expected));
                Op::AtomicCompareExchange
            }
        };
        self.compute(op, ty, &operands)
    }
}
