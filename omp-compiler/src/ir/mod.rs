//! The typed, structured IR that every pass reads and writes.
//!
//! A [`Kernel`] is a tree of [`Statement`]s. A [`Value`] is computed once, where its
//! [`Statement::Let`] stands, and is visible to the end of that block. Constants and parameters are
//! visible everywhere. What changes lives in a [`Variable`] or a [`Memory`].
//!
//! May import: no other layer.

mod arena;
mod builder;
pub mod chain;
pub(crate) mod cloner;
mod constant;
mod dead_code;
pub mod formula;
mod kernel;
pub(crate) mod loops;
mod matrix;
mod notes;
mod operation;
mod print;
pub(crate) mod region;
mod statement;
pub(crate) mod structure;
pub mod team;
mod types;
pub(crate) mod vectors;
mod verify;
pub(crate) mod walk;

pub use arena::{Arena, Handle};
pub use builder::Builder;
pub use constant::Constant;
pub(crate) use dead_code::{remove_dead_code, without_dead_code};
pub use kernel::{
    Definition, FpModel, Function, FunctionId, Geometry, Kernel, Label, Memory, MemoryInfo, Space,
    Value, Variable,
};
pub use matrix::{Address, Matrix, MatrixUnit, Slab};
pub use notes::Notes;
pub use operation::{AtomicOp, BinaryOp, Builtin, CompareOp, MathFn, Operation, UnaryOp};
pub(crate) use print::Line;
pub use statement::{Block, Call, For, Reduction, Sharing, SiteId, Statement};
pub use types::{Scalar, Type};
pub use verify::{VerifyError, verify};
