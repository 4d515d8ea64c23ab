//! What the macros' code hands to the lowering: a syntax tree, and what rustc inferred about it.
//!
//! May import: `ir`.

pub mod data_type;
pub mod host_loop;

use std::any::TypeId;
use std::sync::Arc;

use crate::FpModel;
use crate::ir::Scalar;
use data_type::{DataType, Library, Methods};

/// A region, or one instance of a function.
#[derive(Debug)]
pub struct Source {
    /// An [`omp_syntax::Body`].
    pub syntax: &'static [u8],
    pub file: &'static str,
    /// Whether integer overflow panics. In the library it does so only if it also does in the caller.
    pub checks_overflow: bool,
    /// For an operator with a built-in number as one operand: its type, which a literal there takes.
    pub number: Option<Scalar>,
    /// The types of a user's function's parameters.
    pub parameters: Vec<TypeId>,
    /// One for each of the tree's slots.
    pub witnesses: Vec<Witness>,
}

#[derive(Clone, Debug)]
pub enum Witness {
    Type(DataType),
    /// An array's length.
    Length(usize),
    /// A value in its device layout. A slice's `ty` is a reference to an array.
    Constant {
        ty: DataType,
        bytes: Vec<u8>,
    },
    /// A variant with no fields, of an enum that has no device layout.
    Variant(DataType, &'static str),
    /// A struct that has no device layout, with a constant for each field.
    Fields(DataType, Vec<Witness>),
    /// An operator or a function that the lowering itself provides.
    Builtin,
    /// The same, where the arguments don't determine the result's type or length.
    BuiltinGiving(Box<Witness>),
    Function(Arc<Source>),
    /// A built-in function or a variant under its own name, whatever a `use` has called it.
    Named(&'static str, Box<Witness>),
    /// A declared `Index`, with the `IndexMut` beside it if that is declared too.
    Indexing(Box<Witness>, Option<Methods>),
    /// The declared impl behind a comparison, with its [`Source::number`].
    Comparison(Methods, Option<Scalar>),
    /// A function that is already being described, and so calls itself.
    Recursive,
    /// A function or a constant that no device can use, with the reason and the cure.
    Unavailable(String),
    /// Code whose meaning only the host is sure to have, with the reason and the cure.
    HostOnly(String),
    /// Formats the arguments of a print or a panic from their scalars, laid end to end.
    Formatter(fn(&[u8]) -> String),
}

/// One variable or field path that a region names.
#[derive(Clone, Debug)]
pub struct Capture {
    pub name: &'static str,
    /// Of the value, or of a slice's elements.
    pub ty: DataType,
    pub is_slice: bool,
    /// Whether the name holds a reference to the data.
    pub is_reference: bool,
    pub passing: Passing,
    /// For another crate's array, whose elements lie in the slice.
    pub axes: Option<Axes>,
}

#[derive(Clone, Debug)]
pub struct Axes {
    pub library: Library,
    /// For each axis, the length that the array's type gives it.
    pub fixed_lengths: Vec<Option<usize>>,
    /// The axis whose stride is 1. Schedules make vectors only of what the code shows to be adjacent.
    pub unit_stride: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// As kernel parameters, which the analysis can see.
    Value,
    /// With `windowed`, only a part is on the device, or it lies inside a larger buffer.
    Buffer { writable: bool, windowed: bool },
}

#[derive(Clone, Debug)]
pub struct Options {
    /// The kernel's name.
    pub name: String,
    pub fp_model: FpModel,
    /// Whether the IR only serves to plan a run on the host.
    pub for_host: bool,
}
