//! `#[declare_simd]`. Device code is always inlined, and the host's vectoriser needs only that too.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, ItemFn, LitInt, Result, Signature, Token, parse_quote};

use super::check_parameter;
use super::parse::{in_parentheses, unknown, words};
use crate::parse::syntax::is_named;

const CLAUSES: &[&str] = &[
    "simdlen",
    "uniform",
    "linear",
    "aligned",
    "inbranch",
    "notinbranch",
];

pub fn expand_simd(arguments: TokenStream, tokens: TokenStream) -> Result<TokenStream> {
    let misplaced =
        |_| Error::new_spanned(&tokens, "`#[declare_simd]` goes on a function with a body");
    let mut function: ItemFn = syn::parse2(tokens.clone()).map_err(misplaced)?;
    let mut lanes = None;
    let parse = |input: ParseStream<'_>| {
        words(input, |word, input| match word.to_string().as_str() {
            "simdlen" => in_parentheses(input, parse_length).map(|length| lanes = Some(length)),
            "uniform" | "linear" | "aligned" => {
                in_parentheses(input, |input| parse_parameters(input, &function.sig))
            }
            "inbranch" | "notinbranch" => Ok(()),
            _ => Err(unknown(&word, CLAUSES)),
        })
    };
    parse.parse2(arguments)?;
    if let Some(lanes) = lanes {
        let private = crate::parse::paths::private();
        let ask = parse_quote!(#private::library::routines::omp_simdlen(#lanes););
        function.block.stmts.insert(0, ask);
    }
    if !function
        .attrs
        .iter()
        .any(|attribute| is_named(attribute, "inline"))
    {
        function.attrs.extend([
            parse_quote!(#[allow(clippy::inline_always)]),
            parse_quote!(#[inline(always)]),
        ]);
    }
    Ok(function.into_token_stream())
}

fn parse_length(input: ParseStream<'_>) -> Result<u32> {
    let length: LitInt = input.parse()?;
    match length.base10_parse::<u32>()? {
        0 => Err(Error::new(length.span(), "`simdlen` must be at least 1")),
        length => Ok(length),
    }
}

/// `a, b`, perhaps with `: step` or `: alignment`.
fn parse_parameters(input: ParseStream<'_>, signature: &Signature) -> Result<()> {
    words(input, |name, input| {
        if input.parse::<Option<Token![:]>>()?.is_some() {
            input.parse::<Expr>()?;
        }
        check_parameter(&name, signature)
    })
}
