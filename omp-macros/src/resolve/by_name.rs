//! Functions that have no sibling, passed by name: `map(Some)`, `map(f64::from)`, `reduce(Add::add)`.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::{Expr, parse_quote_spanned};

use super::Resolver;
use crate::paths::{generated_at, local};
use crate::syntax::unwrapped;

impl Resolver<'_> {
    pub(super) fn visit_arguments<'e>(
        &mut self,
        arguments: impl IntoIterator<Item = &'e mut Expr>,
    ) {
        for argument in arguments {
            if let Some(closure) = as_closure(argument) {
                *argument = closure;
            }
            self.visit_operand(argument);
        }
    }
}

/// The closure that does what the function that `argument` names does.
fn as_closure(argument: &Expr) -> Option<Expr> {
    let Expr::Path(path) = unwrapped(argument) else {
        return None;
    };
    let mut segments = path.path.segments.iter().map(|segment| &segment.ident);
    let (name, parent) = (segments.next_back()?, segments.next_back());
    let span = generated_at(name.span());
    let (first, second) = (local("first"), local("second"));
    let binary = |operator: TokenStream| {
        Some(parse_quote_spanned!(span=> |#first, #second| #first #operator #second))
    };
    let parent = parent.map(ToString::to_string).unwrap_or_default();
    let is_qualified = path.path.segments.len() > 1 || path.qself.is_some();
    match (parent.as_str(), name.to_string().as_str()) {
        (_, "from" | "into") if !is_qualified => None,
        (_, "from" | "into" | "Some" | "Ok" | "Err") => {
            Some(parse_quote_spanned!(span=> |#first| #path(#first)))
        }
        ("Add", "add") => binary(quote_spanned!(span=> +)),
        ("Sub", "sub") => binary(quote_spanned!(span=> -)),
        ("Mul", "mul") => binary(quote_spanned!(span=> *)),
        ("BitAnd", "bitand") => binary(quote_spanned!(span=> &)),
        ("BitOr", "bitor") => binary(quote_spanned!(span=> |)),
        ("BitXor", "bitxor") => binary(quote_spanned!(span=> ^)),
        _ => None,
    }
}
