//! Patterns.

use nanoserde::{DeBin, SerBin};

use crate::{Expr, Local, Position};

#[derive(Debug, SerBin, DeBin)]
pub enum Pattern {
    Wild,
    /// `local @ inner`.
    Bind {
        local: Local,
        binding: Binding,
        inner: Box<Pattern>,
    },
    /// A place on the left of a destructuring assignment.
    Assign {
        place: Expr,
        at: Position,
    },
    /// A literal or a constant.
    Equals(Expr),
    Range {
        start: Option<Expr>,
        end: Option<Expr>,
        inclusive: bool,
    },
    /// `Name { a, b, .. }`, or a bare `Name`.
    Named {
        name: String,
        fields: Vec<(String, Pattern)>,
    },
    /// `Name(first, .., last)`. A tuple's name is empty.
    Positional {
        name: String,
        first: Vec<Pattern>,
        last: Vec<Pattern>,
    },
    /// `[first, rest @ .., last]`.
    Slice {
        first: Vec<Pattern>,
        rest: Option<Box<Pattern>>,
        last: Vec<Pattern>,
    },
    Reference(Box<Pattern>),
    Or(Vec<Pattern>),
    /// A pattern annotated with a reference type, to which rustc coerces the value.
    Coerced {
        to_slice: bool,
        inner: Box<Pattern>,
    },
}

impl Pattern {
    /// The variables that it binds.
    pub fn locals(&self) -> Vec<Local> {
        match self {
            Self::Wild | Self::Assign { .. } | Self::Equals(_) | Self::Range { .. } => Vec::new(),
            Self::Bind { local, inner, .. } => [vec![*local], inner.locals()].concat(),
            Self::Named { fields, .. } => fields
                .iter()
                .flat_map(|(_, field)| field.locals())
                .collect(),
            Self::Positional { first, last, .. } => {
                first.iter().chain(last).flat_map(Self::locals).collect()
            }
            Self::Slice { first, rest, last } => first
                .iter()
                .chain(rest.as_deref())
                .chain(last)
                .flat_map(Self::locals)
                .collect(),
            Self::Reference(inner) | Self::Coerced { inner, .. } => inner.locals(),
            Self::Or(alternatives) => alternatives[0].locals(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum Binding {
    Value,
    Mut,
    Ref,
    RefMut,
}
