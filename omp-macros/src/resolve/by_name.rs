//! Functions that have no sibling, passed by name: `map(Some)`, `map(f64::from)`, `reduce(Add::add)`.

use syn::{Expr, parse_quote_spanned};

use super::Resolver;
use crate::parse::paths::{generated_at, local};
use crate::parse::syntax::{operator_named, unwrapped};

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
    let name = &path.path.segments.last()?.ident;
    let span = generated_at(name.span());
    let (first, second) = (local("first"), local("second"));
    let is_qualified = path.path.segments.len() > 1 || path.qself.is_some();
    match name.to_string().as_str() {
        "from" | "into" if !is_qualified => None,
        "from" | "into" | "Some" | "Ok" | "Err" => {
            Some(parse_quote_spanned!(span=> |#first| #path(#first)))
        }
        _ if operator_named(&path.path).is_some() => {
            Some(parse_quote_spanned!(span=> |#first, #second| #path(#first, #second)))
        }
        _ => None,
    }
}
