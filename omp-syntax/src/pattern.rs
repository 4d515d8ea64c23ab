//! Patterns.

use nanoserde::{DeBin, SerBin};

use crate::{Expr, Local, Position, Slot};

/// The path of a struct or of a variant. A tuple has the default.
#[derive(Clone, Debug, Default, SerBin, DeBin)]
pub struct Variant {
    /// Its last segment.
    pub name: String,
    /// The variant's own name, where a `use` may have given it another.
    pub witness: Option<Slot>,
    /// Whether it is a bare name in a pattern.
    pub may_be_constant: bool,
}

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
        variant: Variant,
        fields: Vec<(String, Pattern)>,
    },
    /// `Name(first, .., last)`, or a tuple.
    Positional {
        variant: Variant,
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
        let own = match self {
            Self::Bind { local, .. } => Some(*local),
            Self::Or(alternatives) => return alternatives[0].locals(),
            _ => None,
        };
        let inner = self.parts().into_iter().flat_map(Self::locals);
        own.into_iter().chain(inner).collect()
    }

    /// Whether it has a `ref mut`.
    pub fn borrows_mutably(&self) -> bool {
        matches!(self, Self::Bind { binding, .. } if *binding == Binding::RefMut)
            || self.parts().into_iter().any(Self::borrows_mutably)
    }

    fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Wild | Self::Assign { .. } | Self::Equals(_) | Self::Range { .. } => Vec::new(),
            Self::Bind { inner, .. } | Self::Reference(inner) | Self::Coerced { inner, .. } => {
                vec![inner]
            }
            Self::Named { fields, .. } => fields.iter().map(|(_, field)| field).collect(),
            Self::Positional { first, last, .. } => first.iter().chain(last).collect(),
            Self::Slice { first, rest, last } => {
                first.iter().chain(rest.as_deref()).chain(last).collect()
            }
            Self::Or(alternatives) => alternatives.iter().collect(),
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
