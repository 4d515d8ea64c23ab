//! The table of what each marker in resolved code stands for.

use std::rc::Rc;

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use syn::{Attribute, Expr, Ident, Member};

use crate::parse::reduction::Reduction;
use crate::parse::syntax::as_ident;
use crate::resolve::known::Known;
use crate::resolve::scope::DeclaredClosure;
use crate::resolve::written;

pub(super) const MARKER: &str = "__omp_use_";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    /// It is handed to code that the macro can't see into.
    Unseen,
    Write,
}

pub struct Use {
    /// What the marker replaced.
    pub original: TokenStream,
    pub known: Known,
    pub meaning: Meaning,
    /// The type of the variable or the field, if the user has written it out.
    pub written: Option<syn::Type>,
}

pub enum Meaning {
    Local(u32),
    Captured(Captured),
    /// A `#[declare_target]` closure from outside, with a resolved copy of its code.
    Closure(Rc<DeclaredClosure>, Box<Expr>),
    /// Wraps a statement that had this attribute.
    Atomic(crate::parse::atomic::Kind, Box<Attribute>),
    /// Wraps the assignments of a `lastprivate` clause.
    InLastIteration,
    /// Wraps a construct's arguments and its code.
    Team(omp_syntax::team::Construct),
    /// Wraps what a `for` with an inner directive runs over.
    Directive(Box<omp_syntax::Directive>, Vec<Reduction>, Vec<Expr>),
}

/// One mention of a variable from outside.
pub struct Captured {
    pub root: Ident,
    /// What messages call the root.
    pub root_name: String,
    /// Tells apart variables of one name.
    pub binding: Option<u32>,
    pub fields: Vec<Member>,
    pub access: Access,
    /// Whether it is only indexed, or asked for its shape.
    pub is_indexed: bool,
    pub asks_length: bool,
    pub part: Part,
}

/// Where in a region a variable is mentioned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// What the region's own loop runs over.
    Header,
    Body,
    /// A clause, or the copy of a closure. The host's copy of the code has neither.
    Elsewhere,
}

#[derive(Default)]
pub struct Names {
    pub uses: Vec<Use>,
    /// The macros that were taken for `std`'s by their bare names.
    pub macros: Vec<Ident>,
}

impl Names {
    pub fn position(ident: &Ident) -> Option<usize> {
        ident.to_string().strip_prefix(MARKER)?.parse().ok()
    }

    pub fn find(&self, expr: &Expr) -> Option<&Use> {
        Some(&self.uses[Self::position(as_ident(expr)?)?])
    }

    pub fn known(&self, expr: &Expr) -> Known {
        Known::of_expr(expr, &|ident| {
            Self::position(ident)
                .map(|position| self.uses[position].known.clone())
                .unwrap_or_default()
        })
    }

    /// The name of an expression's type, if the user has written that out.
    pub fn written_name(&self, expr: &Expr) -> Option<String> {
        let variable = |ident: &Ident| self.uses[Self::position(ident)?].written.clone();
        written::name(&written::of_expr(expr, &variable, &|index| {
            self.known(index) == Known::Integer
        })?)
    }

    /// Replaces each marker by what `replacement` gives for its position, or else by its original.
    pub fn restore(
        &self,
        tokens: TokenStream,
        replacement: &dyn Fn(usize, Span) -> Option<TokenStream>,
    ) -> TokenStream {
        let mut restored = Vec::new();
        for token in tokens {
            match token {
                TokenTree::Ident(ident) if let Some(position) = Self::position(&ident) => {
                    restored.extend(
                        replacement(position, ident.span())
                            .unwrap_or_else(|| self.uses[position].original.clone()),
                    );
                }
                TokenTree::Group(group) => {
                    let mut inner =
                        Group::new(group.delimiter(), self.restore(group.stream(), replacement));
                    inner.set_span(group.span());
                    restored.push(inner.into());
                }
                other => restored.push(other),
            }
        }
        restored.into_iter().collect()
    }
}
