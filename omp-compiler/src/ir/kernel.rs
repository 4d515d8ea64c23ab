//! A kernel and the tables that its statements point into.

use super::arena::handle;
use super::{Arena, Block, Constant, Notes, Operation, Scalar, Type};
use std::hash::Hash;

handle! {
    /// An immutable result.
    Value
}
handle! {
    /// One thread's mutable scalar or vector.
    Variable
}
handle! {
    /// An array of bytes. Distinct memories never share a byte that either writes.
    Memory
}
handle! {
    /// Names a loop or a scope.
    Label
}

handle! {
    /// Names a [`Function`].
    FunctionId
}

/// Its arguments are its global memories in order, then its parameters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kernel {
    /// Free text. Emitters make an identifier of it.
    pub name: String,
    pub fp_model: FpModel,
    /// None is `Bool` or wider than 64 bits.
    pub parameters: Vec<Scalar>,
    pub memories: Arena<Memory, MemoryInfo>,
    pub variables: Arena<Variable, Type>,
    pub values: Arena<Value, Definition>,
    pub labels: Arena<Label, ()>,
    pub body: Block,
    /// Each calls only earlier ones.
    pub functions: Arena<FunctionId, Function>,
    /// The only group size that it is launched with, if the schedule fixes one.
    pub group_size: Option<[u32; 3]>,
    /// Asks the driver to use few enough registers that this many groups fit in a compute unit.
    /// One asks for as many as a thread can have.
    pub groups_per_unit: Option<u32>,
    /// Whether its groups wait for each other, so that all must be resident at once.
    pub is_cooperative: bool,
    /// The memory that loops poll, if the target has `Quirks::diverges_in_loops_that_wait`. A plain
    /// load of it may be stale for a while.
    pub polled: Option<Memory>,
    /// Only the interpreter reads these.
    pub notes: Notes,
}

/// Code that a [`Call`](super::Call) runs. Its names are in the kernel's tables, but of its
/// caller's it sees only constants and `memories`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    /// Variables that start as the call's arguments.
    pub parameters: Vec<Variable>,
    /// Variables whose last values go to the call's results. One that is no parameter starts as zero.
    pub results: Vec<Variable>,
    pub memories: Vec<Memory>,
    pub body: Block,
}

impl Function {
    /// The results that are not parameters too.
    pub fn zeroed(&self) -> impl Iterator<Item = Variable> {
        (self.results.iter().copied()).filter(|result| !self.parameters.contains(result))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub ty: Type,
    pub operation: Operation,
}

/// Each byte of a memory is accessed as one scalar type only, though a struct's bytes differ.
#[derive(Clone, Debug, PartialEq)]
pub struct MemoryInfo {
    /// The user's name for it. This is free text, for messages.
    pub name: String,
    pub space: Space,
    /// The type of all of its scalars, if they have the same one.
    pub element: Option<Scalar>,
}

/// Every memory starts aligned for any vector of 64 bytes or fewer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// A buffer argument.
    Global { writable: bool },
    /// Shared by a group.
    Local { bytes: u32 },
    /// One thread's.
    Private { bytes: u32 },
}

impl Kernel {
    pub fn type_of(&self, value: Value) -> Type {
        self.values[value].ty
    }

    pub fn operation(&self, value: Value) -> &Operation {
        &self.values[value].operation
    }

    pub fn as_constant(&self, value: Value) -> Option<Constant> {
        match self.operation(value) {
            Operation::Constant(constant) => Some(*constant),
            _ => None,
        }
    }

    /// The buffer arguments, in order.
    pub fn buffers(&self) -> impl Iterator<Item = Memory> {
        let is_global = |(memory, info): (Memory, &MemoryInfo)| {
            matches!(info.space, Space::Global { .. }).then_some(memory)
        };
        self.memories.iter().filter_map(is_global)
    }
}

/// How far floating-point results may stray from the serial loop's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FpModel {
    /// The serial bits for `+ - * /` and `sqrt`.
    Precise,
    /// The same, but a loop's running sum may be reordered, and fused with its product.
    #[default]
    Standard,
    /// May also fuse any other multiply and add. Keeps NaN, infinity and subnormals.
    Fast,
    /// Also allows approximate functions and TF32.
    Relaxed,
}

impl FpModel {
    /// Whether any multiply may be fused with any add, by us or by a driver.
    pub fn contracts(self) -> bool {
        matches!(self, Self::Fast | Self::Relaxed)
    }
}

/// The threads of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
}
