//! `#[declare_variant]`, `#[omp(dispatch)]` and `#[declare_simd]`.

mod dispatch;
mod parse;
mod simd;

use std::cmp::Reverse;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Error, FnArg, Item, ItemFn, Pat, Result, Signature, Stmt, parse_quote};

pub use dispatch::expand_dispatch;
pub use simd::expand_simd;

use self::parse::Variant;
use crate::parse::paths::{local, private, root_at};
use crate::parse::syntax::{arguments_of, is_named, may_mention, name_of, take_attribute};
use crate::parse::task_clauses::locate;
use crate::resolve::flow::with_program;

/// Expands all of a function's `#[declare_variant]`s, and its `#[declare_target]`.
pub fn expand(arguments: TokenStream, tokens: TokenStream) -> Result<TokenStream> {
    let misplaced = |_| {
        Error::new_spanned(
            &tokens,
            "`#[declare_variant]` goes on a function with a body",
        )
    };
    let mut function: ItemFn = syn::parse2(tokens.clone()).map_err(misplaced)?;
    let mut variants = vec![Variant::parse(arguments, &function.sig)?];
    while let Some(attribute) = take_attribute(&mut function.attrs, "declare_variant") {
        variants.push(Variant::parse(arguments_of(&attribute), &function.sig)?);
    }
    // The most particular goes first, and of equals the first that is written.
    variants.sort_by_key(|variant| Reverse(variant.selectors()));
    let (dispatched, always): (Vec<_>, Vec<_>) =
        variants.iter().partition(|variant| variant.needs_dispatch);
    let choices = always.iter().map(|variant| choice(variant, &function.sig));
    let choices = choices.collect::<Result<Vec<_>>>()?;
    function.block.stmts.splice(..0, choices);

    // Devices get the function as it is now, since only the host can dispatch.
    let mut beside = Vec::new();
    if take_attribute(&mut function.attrs, "declare_target").is_some() {
        let declared =
            crate::expand::declare::expand(TokenStream::new(), function.to_token_stream())?;
        beside = syn::parse2::<syn::File>(declared)?.items.split_off(1);
    }
    if !dispatched.is_empty() {
        let choices = dispatched
            .iter()
            .map(|variant| choice(variant, &function.sig));
        let choices = choices.collect::<Result<Vec<_>>>()?;
        let (private, offer, name) = (private(), local("offer"), name_of(&function.sig.ident));
        let fallbacks = fallbacks(&dispatched, &function.sig)?;
        let taken = parse_quote! {
            if let ::core::option::Option::Some(#offer) = #private::routines::dispatch::Offer::take(#name) {
                #(#choices)*
                #fallbacks
            }
        };
        function.block.stmts.insert(0, taken);
    }
    Ok(quote!(#function #(#beside)*))
}

/// For `#[declare_target]` above `#[declare_variant]` or `#[declare_simd]`: the function with the two
/// the other way round.
pub fn reordered(tokens: TokenStream) -> Option<TokenStream> {
    let Some(Ok(Item::Fn(mut function))) =
        may_mention(&tokens, "declare_").then(|| syn::parse2(tokens))
    else {
        return None;
    };
    function.attrs.iter().find(|attribute| {
        is_named(attribute, "declare_variant") || is_named(attribute, "declare_simd")
    })?;
    let root = root_at(Span::call_site());
    function.attrs.push(parse_quote!(#[#root::declare_target]));
    Some(function.into_token_stream())
}

/// The statement that hands the call over to `variant`, if it matches.
fn choice(variant: &Variant, signature: &Signature) -> Result<Stmt> {
    let (private, offer) = (private(), local("offer"));
    let root = root_at(Span::call_site());
    let traits = variant
        .traits
        .iter()
        .map(|word| match word.to_string().as_str() {
            word if variant.needs_dispatch => quote!(#offer.has(#word)),
            "host" => quote!(#root::omp_is_initial_device()),
            "nohost" => quote!(!#root::omp_is_initial_device()),
            _ => quote!(true),
        });
    let mut tests =
        Vec::from_iter(traits.chain(variant.condition.iter().map(|test| quote!((#test)))));
    if tests.is_empty() {
        tests.push(quote!(true));
    }
    let mut returns = TokenStream::new();
    let pass = |(name, parameter): (Ident, &FnArg)| {
        if !variant.device_pointers.contains(&name) {
            return name.into_token_stream();
        }
        let (text, view) = (name_of(&name), view_of(&name, parameter));
        if is_mutable(parameter) {
            returns.extend(quote!(#private::mapping::raise(#offer.returned(#text, #view));));
        }
        quote!(#private::mapping::raise(#offer.device_ptr(#text, #view)))
    };
    let parameters = parameters(signature)?.into_iter().zip(&signature.inputs);
    let mut arguments = Vec::from_iter(parameters.map(pass));
    if variant.takes_interop {
        arguments.push(quote!(&#private::mapping::raise(#offer.interop())));
    }
    let (callee, value) = (&variant.callee, local("value"));
    Ok(parse_quote! {
        if #(#tests)&&* {
            let #value = #callee(#(#arguments),*);
            #returns
            return #value;
        }
    })
}

/// For when no variant matches: the caller has left device pointers' data on the device.
fn fallbacks(variants: &[&Variant], signature: &Signature) -> Result<TokenStream> {
    let (private, offer, function) = (private(), local("offer"), name_of(&signature.ident));
    let parameters = parameters(signature)?.into_iter().zip(&signature.inputs);
    let needed = parameters.enumerate().filter(|(position, (name, _))| {
        variants
            .iter()
            .any(|own| own.device_pointers.contains(name))
            && with_program(|program| program.base_uses_host(&function, *position))
    });
    let each = needed.map(|(_, (name, parameter))| {
        let (text, view) = (name_of(&name), view_of(&name, parameter));
        quote!(#private::mapping::raise(#offer.fall_back(#text, #view));)
    });
    Ok(each.collect())
}

fn is_mutable(parameter: &FnArg) -> bool {
    matches!(parameter, FnArg::Typed(typed)
        if matches!(&*typed.ty, syn::Type::Reference(own) if own.mutability.is_some()))
}

fn view_of(name: &Ident, parameter: &FnArg) -> TokenStream {
    let private = private();
    match is_mutable(parameter) {
        true => quote!({ use #private::routines::Locate as _; #name.omp_locate_mut() }),
        false => locate(&parse_quote!(#name)),
    }
}

fn parameters(signature: &Signature) -> Result<Vec<Ident>> {
    let name = |parameter| {
        let message = "this parameter is passed on, so give it a plain name";
        parameter_name(parameter).ok_or_else(|| Error::new_spanned(parameter, message))
    };
    signature.inputs.iter().map(name).collect()
}

fn parameter_name(parameter: &FnArg) -> Option<Ident> {
    match parameter {
        FnArg::Receiver(own) => Some(own.self_token.into()),
        FnArg::Typed(typed) if let Pat::Ident(plain) = &*typed.pat => Some(plain.ident.clone()),
        FnArg::Typed(_) => None,
    }
}

/// Fails unless `name` is one of the function's parameters.
fn check_parameter(name: &Ident, signature: &Signature) -> Result<()> {
    match signature
        .inputs
        .iter()
        .filter_map(parameter_name)
        .any(|own| own == *name)
    {
        true => Ok(()),
        false => Err(Error::new(
            name.span(),
            format!("`{}` has no parameter `{name}`", signature.ident),
        )),
    }
}
