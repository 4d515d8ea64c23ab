//! Writes out `itertools`' `izip!` and `iproduct!`.

use proc_macro2::Ident;
use quote::quote;
use syn::{Error, Expr, Macro, Result, parse_quote_spanned};

use super::macro_name;
use crate::parse::paths::local;

/// The adaptor that the macro of this name pairs its sources by.
pub fn pairing(name: &Ident) -> Option<Ident> {
    let method = match name.to_string().as_str() {
        "izip" => "zip",
        "iproduct" => "omp_product",
        _ => return None,
    };
    Some(Ident::new(method, name.span()))
}

/// The sources paired by `method`, with a flat tuple for each item. There is at least one.
pub fn nested(sources: Vec<Expr>, method: &Ident) -> Expr {
    let (span, (first, others)) = (
        method.span(),
        sources.split_first().expect("there is a source"),
    );
    let mut all: Expr = parse_quote_spanned!(span=> (#first).into_iter() #(.#method(#others))*);
    if sources.len() != 2 {
        let names = Vec::from_iter((0..sources.len()).map(|at| local(&format!("item_{at}"))));
        let pattern = names
            .iter()
            .map(|name| quote!(#name))
            .reduce(|left, right| quote!((#left, #right)));
        all = parse_quote_spanned!(span=> #all.map(|#pattern| (#(#names,)*)));
    }
    all
}

pub fn paired(call: &Macro, sources: Vec<Expr>, method: &Ident) -> Result<Expr> {
    let (name, span) = (macro_name(call), method.span());
    match &sources[..] {
        [] => Err(Error::new_spanned(
            call,
            format!("device code needs an iterator in `{name}!`"),
        )),
        [only] if name == "izip" => Ok(parse_quote_spanned!(span=> (#only).into_iter())),
        _ => Ok(nested(sources, method)),
    }
}
