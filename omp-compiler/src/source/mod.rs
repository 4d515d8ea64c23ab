//! What the macros' code hands to the lowering: a syntax tree, and what rustc inferred about it.
//!
//! May import: `ir`.

pub mod data_type;
pub mod host_loop;
pub mod parts;

use std::any::TypeId;
use std::sync::{Arc, OnceLock, Weak};

use crate::FpModel;
use crate::ir::Scalar;
use data_type::{DataType, Library, Methods};
use parts::Parts;

/// A region, or one instance of a function.
#[derive(Debug)]
pub struct Source {
    /// An [`omp_syntax::Body`].
    pub syntax: &'static [u8],
    pub file: &'static str,
    /// The same for every description of one instance of a function.
    pub instance: TypeId,
    /// Whether integer overflow panics. In the library it does so only if it also does in the caller.
    pub checks_overflow: bool,
    /// For an operator with a built-in number as one operand: its type, which a literal there takes.
    pub number: Option<Scalar>,
    /// The types of a user's function's parameters, each with whether it is a `&mut`.
    pub parameters: Vec<(TypeId, bool)>,
    /// One for each of the tree's slots.
    pub witnesses: Vec<Witness>,
}

#[derive(Clone, Debug)]
pub enum Witness {
    Type(DataType),
    /// An array's length.
    Length(usize),
    /// A value in its device layout.
    Constant {
        ty: DataType,
        bytes: Vec<u8>,
    },
    /// A constant that owns or borrows data, with a constant for each piece. The bytes of a slice start
    /// with its length.
    Parts(Arc<Parts>, Vec<Witness>),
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
    /// A function that calls itself, and so is not described until later.
    Recursive(Arc<OnceLock<Weak<Source>>>),
    /// A method of a trait object, with the impl for each type that may be coerced to that.
    Dynamic(fn(TypeId) -> Option<Methods>),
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
    /// For a variable that owns or borrows data: its parts, and the capture that each piece is. The
    /// first is this one, and the rest come after those that the region names.
    pub parts: Option<(Arc<Parts>, Vec<usize>)>,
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
    /// A piece that the region never reads or writes. Only its length is passed.
    Unused,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// The kernel's name.
    pub name: String,
    pub fp_model: FpModel,
    /// Whether the IR only serves to plan a run on the host.
    pub for_host: bool,
    pub capacities: Capacities,
}

/// How much room each thread gets for what the host would allocate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacities {
    /// The elements of a `Vec`.
    pub vector: usize,
    /// The recursive calls that are unfinished at once.
    pub recursion: usize,
    /// Whether a loop that writes a private `Vec` from its start is taken to reach its end.
    pub assumes_lengths: bool,
}

impl Default for Capacities {
    fn default() -> Self {
        Self {
            vector: 1024,
            recursion: 256,
            assumes_lengths: true,
        }
    }
}
