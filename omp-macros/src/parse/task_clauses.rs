//! `nowait`, `depend` and `taskwait!`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Error, Expr, Ident, Result, Token, parenthesized, token};

use crate::parse::map_clause::place_name;
use crate::parse::paths::{generated_at, private};

#[derive(Default)]
pub struct TaskClauses {
    pub nowait: Option<Span>,
    /// Each place, and whether it is `out` or `inout`.
    depend: Vec<(Expr, bool)>,
}

impl TaskClauses {
    /// Parses `nowait` or `depend(..)`, if one is next.
    pub fn parse_next(&mut self, input: ParseStream<'_>) -> Result<bool> {
        let Some((word, _)) = input.cursor().ident() else {
            return Ok(false);
        };
        if word == "nowait" {
            input.parse::<Ident>()?;
            if self.nowait.replace(word.span()).is_some() {
                return Err(Error::new(
                    word.span(),
                    "`nowait` is given twice: remove one",
                ));
            }
        } else if word == "depend" && input.peek2(token::Paren) {
            let content;
            input.parse::<Ident>()?;
            parenthesized!(content in input);
            self.parse_depend(&content)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// What is between the parentheses.
    pub fn parse_depend(&mut self, input: ParseStream<'_>) -> Result<()> {
        const KINDS: &str = "expected `in`, `out` or `inout` and a colon, as in `depend(in: a, b)`";
        let mut writes = parse_kind(input)?.ok_or_else(|| input.error(KINDS))?;
        loop {
            let place: Expr = input.parse()?;
            if place_name(&place).is_none() {
                let message = "expected a variable such as `a`, an element such as `a[i]`, or a section such as `a[lo..hi]`";
                return Err(Error::new_spanned(place, message));
            }
            self.depend.push((place, writes));
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
            if input.is_empty() {
                return Ok(());
            }
            writes = parse_kind(input)?.unwrap_or(writes);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.nowait.is_none() && self.depend.is_empty()
    }

    /// A `&[Access]`, which borrows none of the places.
    pub fn depend_tokens(&self) -> TokenStream {
        let private = private();
        let items = self.depend.iter().map(|(place, writes)| {
            let view = locate(place);
            quote!(#private::tasks::Access::depend(&#view, #writes))
        });
        quote!(&[#(#items),*])
    }

    /// A call of the runtime's `ordered`, unless there is neither clause.
    pub fn ordered(&self) -> Option<TokenStream> {
        let (depend, nowait) = (self.depend_tokens(), self.nowait.is_some());
        (!self.is_empty()).then(|| quote!(.ordered(#depend, #nowait)))
    }
}

/// A `View` that tells where `place` is.
pub fn locate(place: &Expr) -> TokenStream {
    let private = private();
    let view = quote_spanned!(generated_at(place.span())=> (#place).omp_locate());
    quote!({ use #private::routines::Locate as _; #view })
}

/// Whether the kind that is next, if any, writes.
fn parse_kind(input: ParseStream<'_>) -> Result<Option<bool>> {
    let is_separated =
        (input.peek2(Token![:]) && !input.peek2(Token![::])) || input.peek2(Token![=]);
    if !input.peek(Ident::peek_any) || !is_separated {
        return Ok(None);
    }
    let word = Ident::parse_any(input)?;
    input.parse::<TokenTree>()?;
    match word.to_string().as_str() {
        "in" => Ok(Some(false)),
        "out" | "inout" => Ok(Some(true)),
        _ => Err(Error::new(
            word.span(),
            format!("`depend` has no kind `{word}`: use `in`, `out` or `inout`"),
        )),
    }
}

pub fn expand_taskwait(arguments: TokenStream) -> Result<TokenStream> {
    let mut clauses = TaskClauses::default();
    let parse = |input: ParseStream<'_>| {
        while !input.is_empty() {
            let span = input.span();
            if !clauses.parse_next(input)? || clauses.nowait.is_some() {
                return Err(Error::new(
                    span,
                    "`taskwait!` takes only `depend(..)` clauses",
                ));
            }
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(())
    };
    parse.parse2(arguments)?;
    let (private, depend) = (private(), clauses.depend_tokens());
    Ok(match clauses.is_empty() {
        true => quote!(#private::mapping::raise(#private::tasks::taskwait())),
        false => quote!(#private::mapping::raise(#private::tasks::wait_for(#depend))),
    })
}
