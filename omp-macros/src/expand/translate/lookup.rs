//! Has rustc confirm what the translation takes a name to mean. The runtime's `lookup` says how.

use std::collections::BTreeSet;

use omp_syntax::Primitive;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Expr, Type};

use super::Translator;
use crate::expand::declare::sibling_name;
use crate::parse::syntax::{name_of, unwrapped};
use crate::resolve::Meaning;
use crate::resolve::known::primitive_type;

pub const OPERATOR_METHODS: &[&str] = &["add", "sub", "mul", "div", "rem"];

/// The type and the value of a probe's argument. Only those that may meet an operator have one.
fn probe_parameter(method: &Ident) -> Option<TokenStream> {
    OPERATOR_METHODS
        .contains(&name_of(method).as_str())
        .then(|| quote!(()))
}

/// The methods and functions that a body declares for rustc to find when there are no others.
#[derive(Default)]
pub struct StandIns {
    siblings: BTreeSet<String>,
    /// Functions such as `zero`.
    constants: BTreeSet<String>,
    probes: BTreeSet<String>,
}

fn ident(name: &str) -> Ident {
    Ident::parse_any
        .parse_str(name)
        .expect("it was an identifier")
}

impl StandIns {
    pub fn add_sibling(&mut self, method: &Ident) {
        self.siblings.insert(sibling_name(method).to_string());
    }

    pub fn add_constant(&mut self, function: &Ident) {
        self.constants.insert(name_of(function));
    }

    pub fn code(&self) -> TokenStream {
        let mut code = TokenStream::new();
        // No type has these methods, but rustc names the unmet bound when it finds no others.
        // Only with `&mut self` does it also give the bound's own message for a reference.
        let siblings = self.siblings.iter().map(|name| ident(name));
        code.extend((!self.siblings.is_empty()).then(|| {
            quote! {
                trait __OmpUndeclared { #(fn #siblings(&mut self) {})* }
                impl<T: __omp::Declared + ?Sized> __OmpUndeclared for T {}
            }
        }));
        for function in &self.constants {
            let (name, sibling) = (
                ident(&format!("__Omp_{function}")),
                sibling_name(&ident(function)),
            );
            let (bound, maker) = match function.as_str() {
                "default" => (quote!(Default), quote!(ByType)),
                "one" => (quote!(One), quote!(ByHost)),
                _ => (quote!(Zero), quote!(ByHost)),
            };
            code.extend(quote! {
                trait #name: Sized { fn #sibling() -> __omp::#maker<Self> { __omp::never() } }
                impl<T: __omp::lookup::std_traits::#bound> #name for T {}
            });
        }
        let probes = self.probes.iter().map(|name| {
            let name = ident(name);
            let parameter = probe_parameter(&name).into_iter();
            quote!(fn #name(self #(, _: #parameter)*) -> __omp::lookup::Unasked { __omp::lookup::Unasked })
        });
        code.extend(
            (!self.probes.is_empty())
                .then(|| quote!(struct __OmpStandIns; impl __OmpStandIns { #(#probes)* })),
        );
        code
    }
}

/// Statements that rustc rejects unless each of these macros is `std`'s.
pub fn std_macros(names: &[Ident]) -> TokenStream {
    let mut seen = BTreeSet::new();
    let distinct = names.iter().filter(|name| seen.insert(name.to_string()));
    let check = |name: &Ident| match name.to_string().as_str() {
        // `core` and `std` each have one, and either will do.
        "panic" => {
            quote_spanned!(name.span()=> let _ = || -> ::core::convert::Infallible { #name!() };)
        }
        // The check's own import hides the user's, which would then count as unused.
        "s" => {
            quote!({ use #name as _; __omp::lookup::write_out_your_own_macro_or_make_it_a_function!(use #name as _); })
        }
        // An import would find the attribute of this name too.
        "cfg" => {
            quote!(__omp::lookup::write_out_your_own_macro_or_make_it_a_function!(#name!(unix));)
        }
        _ => {
            quote!(__omp::lookup::write_out_your_own_macro_or_make_it_a_function!(use #name as _);)
        }
    };
    distinct.map(check).collect()
}

/// A method call whose receiver's type a probe needs.
pub struct Probe {
    method: Ident,
    /// The slot for that type.
    slot: Ident,
    /// Fills the slot, unless the receiver's copy does.
    fill: Option<TokenStream>,
}

impl Translator<'_> {
    /// What takes a pointer to `expr`. A field may be packed, and so have no reference.
    pub(super) fn address_of(&self, expr: &Expr) -> TokenStream {
        let (mut root, mut has_field) = (unwrapped(expr), false);
        let is_place = loop {
            match root {
                Expr::Field(field) => (root, has_field) = (unwrapped(&field.base), true),
                Expr::Index(index) => root = unwrapped(&index.expr),
                Expr::Unary(unary) => break matches!(unary.op, syn::UnOp::Deref(_)),
                _ => match self.names.find(root).map(|found| &found.meaning) {
                    Some(Meaning::Captured(captured)) => {
                        has_field |= !captured.fields.is_empty();
                        break captured.binding.is_some();
                    }
                    meaning => break matches!(meaning, Some(Meaning::Local(_))),
                },
            }
        };
        if is_place && has_field {
            quote!(&raw const)
        } else {
            quote!(&)
        }
    }

    /// The primitive type that `ty` is spelt as, which rustc then confirms.
    pub(super) fn written_primitive(&mut self, ty: &Type) -> Option<Primitive> {
        let primitive = primitive_type(ty)?;
        let name = Ident::new(&ty.to_token_stream().to_string(), ty.span());
        if self.is_unchecked(format!("type {name}")) {
            self.hoist(quote_spanned! {name.span()=>
                __omp::lookup::same_type::<#ty, ::core::primitive::#name>()
            });
        }
        Some(primitive)
    }

    /// Has rustc confirm that `path` is the function `standard`.
    pub(super) fn require_same(&mut self, path: &syn::Path, standard: TokenStream) {
        if self.is_unchecked(format!("function {}", path.to_token_stream())) {
            self.hoist(quote_spanned!(path.span()=> __omp::lookup::same(#path, #standard)));
        }
    }

    /// Makes ready to probe a call, before its receiver is translated. A variable needs one probe
    /// for each method.
    pub(super) fn plan_probe(&mut self, receiver: &Expr, method: &Ident) -> Option<Probe> {
        let (span, address) = (method.span(), self.address_of(receiver));
        let variable = match self.names.find(receiver).map(|found| &found.meaning) {
            Some(Meaning::Local(local)) => Some((local.to_string(), receiver.to_token_stream())),
            // In the copy, a window may stand for a capture.
            _ => self
                .captured_chain(receiver)
                .map(|chain| (chain.key, chain.original)),
        };
        let is_wanted = match &variable {
            Some((key, _)) => self.is_unchecked(format!("method {key}.{method}")),
            None => !self.is_library,
        };
        let slot = Ident::new("__omp_receiver", span);
        is_wanted.then(|| {
            Probe {
            method: method.clone(),
            fill: variable.map(|(_, variable)| {
                quote_spanned!(span=> __omp::lookup::place(#slot, #address (#variable));)
            }),
            slot,
        }
        })
    }

    /// Adds the probe to the copy of a call. The type of `origin` says whose the method is.
    pub(super) fn add_probe(
        &mut self,
        Probe { method, slot, fill }: Probe,
        call: &mut Expr,
        origin: TokenStream,
        keeps_expectation: bool,
    ) {
        self.stand_ins.probes.insert(method.to_string());
        let (span, argument) = (method.span(), probe_parameter(&method));
        let probe = quote_spanned! {span=>
            use __omp::{library::probes::*, lookup::probes::*};
            #fill
            __omp::lookup::confirm(&#origin, #slot, __omp::lookup::probe(&#origin, #slot, __OmpStandIns).#method(#argument));
        };
        // The type that is expected of the call reaches into a branch, but not into a tuple.
        let both = match keeps_expectation {
            true => quote_spanned!(span=> if true { #call } else { #probe __omp::never() }),
            false => quote_spanned!(span=> (#call, { #probe }).0),
        };
        *call = Expr::Verbatim(quote_spanned!(span=> ({ let #slot = __omp::slot(); #both })));
    }
}

impl Probe {
    /// Has the receiver's copy fill the slot, if nothing else does.
    pub fn wrap_receiver(&self, address: &TokenStream, receiver: &mut Expr) {
        let slot = &self.slot;
        if self.fill.is_none() {
            *receiver = Expr::Verbatim(
                quote_spanned!(slot.span()=> (*__omp::lookup::place(#slot, #address #receiver))),
            );
        }
    }
}
