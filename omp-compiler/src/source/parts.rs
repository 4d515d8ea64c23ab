//! How a value that owns or borrows data lies among plain *pieces*, which are captures or constants.
//!
//! What the value has only one of is a piece by itself. The elements of all the `Vec`s that it reaches
//! by one path lie end to end in one piece, a *pool*, and a part of theirs stands for each element's.

use super::Witness;
use super::data_type::{DataType, Methods};

#[derive(Clone, Debug)]
pub struct Parts {
    pub all: Vec<Part>,
    pub root: usize,
}

#[derive(Clone, Debug)]
pub struct Part {
    /// Its path from the variable, for messages.
    pub name: String,
    pub ty: DataType,
    pub kind: Kind,
    /// The pool, if this is all of an element.
    pub pool: Option<usize>,
}

#[derive(Clone, Debug, Hash)]
pub enum Kind {
    Piece(usize),
    /// Plain data at this offset in each element of a pool.
    Field {
        pool: usize,
        offset: usize,
    },
    /// The fields of a record, or the elements of an array.
    Compound(Vec<usize>),
    /// With the fields of all the variants in a row. A variant that can't occur has none.
    Enum {
        tag: Tag,
        fields: Vec<Option<usize>>,
    },
    /// A pointer. `borrow` says whether a reference is mutable, and an owner has none.
    Link {
        borrow: Option<bool>,
        target: Target,
    },
    /// A trait object or a function. An index counts in steps of the number of these, and what is left
    /// over chooses one.
    Dynamic(Vec<(usize, Behaviour)>),
    /// What a device can't hold, with the reason and the cure.
    Opaque(String),
}

#[derive(Clone, Copy, Debug, Hash)]
pub enum Tag {
    Known(usize),
    Part(usize),
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct Target {
    pub part: usize,
    pub is_slice: bool,
    pub spans: Spans,
}

/// Where the elements of each pointer are among those of its target.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Spans {
    /// One, with the pointer's own index.
    Aligned,
    /// They follow each other, and this piece has the length of each.
    Even(usize),
    /// The piece `table` has each one's start and length. If no other pointer shares their pool, the
    /// piece `longest` has the greatest length.
    Listed {
        table: usize,
        longest: Option<usize>,
    },
}

/// The code that goes with one type of a [`Kind::Dynamic`].
#[derive(Clone, Copy, Debug, Hash)]
pub enum Behaviour {
    Methods(Methods),
    /// A function, or a closure whose part has what it captures.
    Call(fn() -> Witness),
}
