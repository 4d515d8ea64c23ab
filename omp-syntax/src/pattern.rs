//! Patterns.

use nanoserde::{DeBin, SerBin};

use crate::{Expr, Local, Position};

#[derive(Clone, Debug, SerBin, DeBin)]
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
    /// The same pattern as alternatives, none of which holds an `|` that binds a variable.
    pub fn alternatives(mut self) -> Vec<Self> {
        let Some(Self::Or(cases)) = self.first_binding_or().map(|or| or.clone()) else {
            return vec![self];
        };
        let with_case = |case| {
            let mut whole = self.clone();
            *whole.first_binding_or().expect("it was found above") = case;
            whole.alternatives()
        };
        cases.into_iter().flat_map(with_case).collect()
    }

    fn first_binding_or(&mut self) -> Option<&mut Self> {
        if matches!(self, Self::Or(_)) {
            return (!self.locals().is_empty()).then_some(self);
        }
        match self {
            Self::Bind { inner, .. } | Self::Reference(inner) | Self::Coerced { inner, .. } => {
                inner.first_binding_or()
            }
            Self::Named { fields, .. } => fields
                .iter_mut()
                .find_map(|(_, field)| field.first_binding_or()),
            Self::Positional { first, last, .. } | Self::Slice { first, last, .. } => first
                .iter_mut()
                .chain(last)
                .find_map(Self::first_binding_or),
            _ => None,
        }
    }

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
