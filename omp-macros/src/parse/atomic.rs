//! The directive `#[omp(atomic)]` and its clauses.

use proc_macro2::TokenTree;
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Expr, Ident, Result, Token};

use crate::parse::syntax::{arguments_of, attributes_mut, is_named};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Read,
    /// `read` on a `let`, whose value is all that is left of the statement.
    Load,
    Write,
    Update,
    Capture,
    Compare,
    CompareCapture,
}

pub const MISPLACED: &str =
    "`atomic` goes alone on a statement, inside a region or a `#[declare_target]` function";

fn is_atomic(attribute: &Attribute) -> bool {
    is_named(attribute, "omp")
        && matches!(arguments_of(attribute).into_iter().next(), Some(TokenTree::Ident(word)) if word == "atomic")
}

pub fn take_from(attributes: &mut Vec<Attribute>) -> Option<Attribute> {
    let position = attributes.iter().position(is_atomic)?;
    Some(attributes.remove(position))
}

/// Removes the statement's directive, which the parser gives to the left side of an assignment.
pub fn take(statement: &mut Expr) -> Option<Attribute> {
    let own = match &mut *statement {
        Expr::Group(group) => take_from(&mut group.attrs),
        other => attributes_mut(other).and_then(take_from),
    };
    own.or_else(|| match statement {
        Expr::Assign(syn::ExprAssign { left, .. }) | Expr::Binary(syn::ExprBinary { left, .. }) => {
            take(left)
        }
        _ => None,
    })
}

impl Kind {
    pub fn parse(attribute: &Attribute) -> Result<Self> {
        let words = attribute.parse_args_with(Punctuated::<Ident, Token![,]>::parse_terminated);
        let mut words = Vec::from_iter(words.iter().flatten().map(Ident::to_string));
        words.sort();
        Ok(match words.join(" ").as_str() {
            "atomic read" => Self::Read,
            "atomic write" => Self::Write,
            "atomic" | "atomic update" => Self::Update,
            "atomic capture" | "atomic capture update" => Self::Capture,
            "atomic compare" | "atomic compare update" => Self::Compare,
            "atomic capture compare" | "atomic capture compare update" => Self::CompareCapture,
            _ => {
                let message = "`atomic` takes `read`, `write`, `update`, `capture`, `compare`, or `compare, capture`";
                return Err(Error::new_spanned(attribute, message));
            }
        })
    }

    /// The error for a statement of another form.
    pub fn forms(self) -> String {
        let (name, forms) = match self {
            Self::Read | Self::Load => ("atomic, read", "`v = x;` or `let v = x;`"),
            Self::Write => ("atomic, write", "`x = e;`"),
            Self::Update => (
                "atomic",
                "`x op= e;`, `x = x op e;`, `x = e op x;`, `x = x.min(e);` or `x = x.max(e);`",
            ),
            Self::Capture => (
                "atomic, capture",
                "`{ v = x; x op= e; }` or `{ x op= e; v = x; }` with any form of update, or `{ v = x; x = e; }`",
            ),
            Self::Compare => (
                "atomic, compare",
                "`if x < e { x = e; }`, `if x > e { x = e; }`, `if x == e { x = d; }`, or one of those as `x = if x == e { d } else { x };`",
            ),
            Self::CompareCapture => (
                "atomic, compare, capture",
                "`{ v = x; if .. }` or `{ if ..; v = x; }` with any form of compare, `if x == e { x = d; } else { v = x; }`, or `{ r = x == e; if r { x = d; } }` with or without that `else`",
            ),
        };
        format!(
            "`{name}` takes {forms}. Nothing else in the statement may use `x` or what it captures"
        )
    }
}
