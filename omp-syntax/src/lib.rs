//! The syntax tree that the macros hand to the compiler.
//!
//! A macro sees no types, so wherever the tree needs one it holds a [`Slot`]: a position in a table
//! that rustc's inference fills in. The tree travels as a byte string, which costs rustc nothing to
//! check or optimise.
//!
//! This crate is internal to `omp-offload`, and any release may change it. Depend on that one.

#![forbid(unsafe_code)]

mod atomic;
mod expression;
mod pattern;
pub mod team;

use nanoserde::{DeBin, SerBin};

pub use atomic::{Atomic, AtomicAction, AtomicOutcome};
pub use expression::{
    Arm, BinaryOperator, Callee, Closure, Combiner, Comparison, Directive, Expr, Format, Number,
    NumberType, Output, Primitive, Reduction, ReductionOperator, Statement, UnaryOperator,
};
pub use pattern::{Binding, Pattern, Variant};

/// A position in [`Body::slots`].
pub type Slot = u32;
/// A variable of the body. Every binding has its own, so nothing is shadowed.
pub type Local = u32;
/// A loop, a labelled block, or the body of a function or closure.
pub type Label = u32;

#[derive(Clone, Copy, Debug, Default, SerBin, DeBin)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// A region or a `#[declare_target]` function.
#[derive(Debug, SerBin, DeBin)]
pub struct Body {
    pub name: String,
    pub at: Position,
    /// How a method takes `self`, which is then its first parameter.
    pub receiver: Receiver,
    /// Whether it stands in for a function of `std`. Its panics then point at its caller.
    pub is_library: bool,
    pub parameters: Vec<Pattern>,
    pub value: Expr,
    pub closures: Vec<Closure>,
    /// Slots that each say whether the code at a position means what the tree does.
    pub confirmations: Vec<(Slot, Position)>,
    /// Where each slot is in the table of witnesses.
    pub slots: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum Receiver {
    Value,
    Shared,
    Mutable,
}

impl Body {
    pub fn to_bytes(&self) -> Vec<u8> {
        self.serialize_bin()
    }

    /// `None` unless the bytes came from [`Self::to_bytes`] of the same version.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::deserialize_bin(bytes).ok()
    }
}
