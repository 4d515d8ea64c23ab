//! How a kernel uses its memories, which decides how they are declared.

use crate::Target;
use crate::ir::structure::walk;
use crate::ir::{Arena, Kernel, Matrix, Memory, Operation, Scalar, Space, Statement, Type};
use crate::legalize::Volatile;

/// The alignment that every buffer starts with.
const GREATEST_ALIGNMENT: u32 = 64;

pub struct Usage {
    pub memories: Arena<Memory, MemoryUsage>,
    /// All local memory, laid end to end.
    pub local_bytes: u64,
    pub has_barrier: bool,
    /// Whether matrix units read local memory themselves.
    pub has_slabs: bool,
    pub volatile: Volatile,
}

pub struct MemoryUsage {
    /// The type to declare it with: bytes, unless all its scalars have one type.
    pub element: Scalar,
    /// What its accesses need. It is 0 if there are none.
    pub alignment: u32,
    pub is_written: bool,
    /// Where it starts among the local memories.
    pub local_offset: u64,
}

impl MemoryUsage {
    pub fn is_accessed(&self) -> bool {
        self.alignment > 0
    }

    /// How many elements hold `bytes`. No language has empty arrays.
    pub fn length(&self, bytes: u32) -> u32 {
        bytes.div_ceil(self.element.bytes()).max(1)
    }
}

/// Whether an access may go through a pointer to its own type.
pub fn is_naturally_aligned(ty: Type, aligned: bool) -> bool {
    ty.lanes == 1 || (aligned && ty.bytes() <= GREATEST_ALIGNMENT)
}

impl Usage {
    pub fn of(kernel: &Kernel, target: &Target) -> Self {
        let mut usage = Self {
            memories: Arena::default(),
            local_bytes: 0,
            has_barrier: false,
            has_slabs: false,
            volatile: Volatile::of(kernel, target),
        };
        for _ in kernel.memories.iter() {
            usage.memories.push(MemoryUsage {
                element: Scalar::U8,
                alignment: 0,
                is_written: false,
                local_offset: 0,
            });
        }
        walk(&kernel.body, |statement| usage.note(kernel, statement));
        for (memory, info) in kernel.memories.iter() {
            let entry = &mut usage.memories[memory];
            if let (Space::Local { bytes }, true) = (info.space, entry.is_accessed()) {
                entry.local_offset = usage.local_bytes.next_multiple_of(entry.alignment.into());
                usage.local_bytes = entry.local_offset + u64::from(bytes);
            }
        }
        usage
    }

    fn note(&mut self, kernel: &Kernel, statement: &Statement) {
        let (memory, value, writes) = match *statement {
            Statement::Store { memory, value, .. } => (memory, value, true),
            Statement::Let(value) => match *kernel.operation(value) {
                Operation::Load { memory, .. } => (memory, value, false),
                Operation::Atomic { memory, .. } => (memory, value, true),
                _ => return,
            },
            Statement::Barrier | Statement::Fence => return self.has_barrier = true,
            Statement::Matrix(ref matrix) => return self.note_matrix(kernel, matrix),
            _ => return,
        };
        let alignment = kernel.type_of(value).bytes().min(GREATEST_ALIGNMENT);
        self.note_access(kernel, memory, alignment, writes);
    }

    fn note_matrix(&mut self, kernel: &Kernel, matrix: &Matrix) {
        let has_slabs = matches!(matrix, Matrix::MultiplySlabs { .. });
        self.has_slabs |= has_slabs;
        for (memory, writes) in matrix.memories() {
            let alignment = match kernel.memories[memory].space {
                Space::Local { .. } if has_slabs => Matrix::SLAB_ALIGNMENT,
                _ => Matrix::CHUNK_BYTES,
            };
            self.note_access(kernel, memory, alignment, writes);
        }
    }

    fn note_access(&mut self, kernel: &Kernel, memory: Memory, alignment: u32, writes: bool) {
        let entry = &mut self.memories[memory];
        entry.element = kernel.memories[memory].element.unwrap_or(Scalar::U8);
        entry.alignment = entry.alignment.max(alignment);
        entry.is_written |= writes;
    }

    /// Whether a buffer may be declared `restrict`. That would let a compiler move its accesses
    /// across a barrier, which then fails to order them with other threads' writes.
    pub fn is_restrict(&self, memory: Memory) -> bool {
        !(self.has_barrier && self.memories[memory].is_written)
    }
}
