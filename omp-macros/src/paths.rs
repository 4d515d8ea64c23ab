//! How generated code names the runtime and its own variables.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

/// The path of `omp_offload::__private`.
pub fn private() -> TokenStream {
    private_at(Span::call_site())
}

/// The same, for code whose errors should point at `span`.
pub fn private_at(span: Span) -> TokenStream {
    quote_spanned!(span=> ::omp_offload::__private)
}

/// Errors point at `span`, but lints know that the code is generated.
pub fn generated_at(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// A variable that the user's code can neither see nor shadow. The prefix keeps it from being read
/// as one of the user's constants, which hygiene does not cover.
pub fn local(name: &str) -> Ident {
    Ident::new(&format!("__omp_{name}"), Span::mixed_site())
}

/// A `Location` of the user's token at `span`.
pub fn location(span: Span) -> TokenStream {
    let private = private();
    let fields = quote_spanned! {span=>
        file: ::core::file!(), line: ::core::line!(), column: ::core::column!()
    };
    quote!(#private::Location { #fields })
}
