//! How generated code names the runtime and its own variables.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;

use proc_macro_crate::FoundCrate;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

/// What the user's manifest calls `omp-offload`.
pub fn crate_name() -> String {
    // An editor expands the macros of many packages in one process.
    thread_local!(static NAMES: RefCell<HashMap<Option<OsString>, String>> = RefCell::default());
    let look_up = || match proc_macro_crate::crate_name("omp-offload") {
        Ok(FoundCrate::Name(name)) => name,
        // Our own crates, and builds without Cargo.
        Ok(FoundCrate::Itself) | Err(_) => "omp_offload".to_owned(),
    };
    let package = std::env::var_os("CARGO_MANIFEST_DIR");
    NAMES.with_borrow_mut(|names| names.entry(package).or_insert_with(look_up).clone())
}

/// The path of `omp_offload`, for code whose errors should point at `span`.
pub fn root_at(span: Span) -> TokenStream {
    let name = Ident::new(&crate_name(), span);
    quote_spanned!(span=> ::#name)
}

/// The path of `omp_offload::__private`.
pub fn private() -> TokenStream {
    private_at(Span::call_site())
}

/// The same, for code whose errors should point at `span`.
pub fn private_at(span: Span) -> TokenStream {
    let root = root_at(span);
    quote_spanned!(span=> #root::__private)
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

/// The path of the runtime's side of the constructs of a team.
pub fn team_runtime() -> TokenStream {
    let private = private();
    quote!(#private::host::team)
}
