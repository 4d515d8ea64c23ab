//! A declared closure that is passed on, perhaps to a region in another function.
//!
//! The runtime must find what it captures, whose layout rustc doesn't tell. So the closure is
//! rewritten to capture one list, and is described as a function that takes the list's items first.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprClosure, Pat, Result, ReturnType, parse_quote};

use super::closure::{for_host, refuse_write};
use super::sibling::Sibling;
use crate::expand::translate::{allow_all, imports};
use crate::parse::paths::{local, private, private_at};
use crate::parse::visitors::visit_mut::VisitMut;
use crate::resolve::known::Known;
use crate::resolve::scope::Scopes;
use crate::resolve::{Meaning, Names, Resolver};

/// One item of the list.
struct Carried {
    place: TokenStream,
    is_function: bool,
}

/// What the closure captures, and the text of each use.
fn carried(names: &Names, is_moved: bool) -> Result<(Vec<Carried>, Vec<Option<TokenStream>>)> {
    let (mut list, mut keys, mut uses) = (Vec::new(), Vec::new(), Vec::new());
    for found in &names.uses {
        refuse_write(found)?;
        let (place, below) = match &found.meaning {
            // Nothing can be moved out of a field that lies behind a reference.
            Meaning::Captured(own) if is_moved && !own.fields.is_empty() => {
                (own.root.to_token_stream(), &own.fields[..])
            }
            Meaning::Captured(_) | Meaning::Closure(..) => (found.original.clone(), &[][..]),
            other => {
                uses.push(match other {
                    Meaning::Atomic(_, attribute) => Some(attribute.to_token_stream()),
                    _ => None,
                });
                continue;
            }
        };
        let is_function = below.is_empty()
            && (found.known == Known::Function || matches!(found.meaning, Meaning::Closure(..)));
        let key = place.to_string();
        let position = keys.iter().position(|own| *own == key).unwrap_or_else(|| {
            keys.push(key);
            list.push(Carried { place, is_function });
            list.len() - 1
        });
        let name = item_name(position);
        uses.push(Some(quote!((*#name) #(.#below)*)));
    }
    Ok((list, uses))
}

fn item_name(position: usize) -> syn::Ident {
    local(&format!("carried_{position}"))
}

/// `(a, (b, ()))`.
fn nested(items: impl DoubleEndedIterator<Item = TokenStream>) -> TokenStream {
    items.rfold(quote!(()), |rest, item| quote!((#item, #rest)))
}

/// Gives the expression that replaces the closure. With `has_own_use`, a region beside it has a copy,
/// so it is no error if a device can't hold the list. `is_argument` keeps the type that is expected.
pub fn expand(
    closure: &ExprClosure,
    scopes: &mut Scopes,
    has_own_use: bool,
    is_argument: bool,
) -> Result<Expr> {
    let (mut copy, mut resolver) = (Expr::Closure(closure.clone()), Resolver::capturing(scopes));
    resolver.leaves_closures = true;
    resolver.visit_expr_mut(&mut copy);
    let (names, is_moved) = (resolver.finish()?, closure.capture.is_some());
    let (list, uses) = carried(&names, is_moved)?;
    let mut copy: ExprClosure =
        syn::parse2(names.restore(copy.into_token_stream(), &|position, _| {
            uses[position].clone()
        }))?;
    let describer = describer(&copy, list.len())?;

    let [carrier, own, items, described, value] =
        ["carrier", "own", "items", "described", "value"].map(local);
    let (private, allow, imports) = (private(), allow_all(), imports());
    let taken = nested(list.iter().map(|Carried { place, is_function }| {
        let place = if is_moved {
            place.clone()
        } else {
            quote!(&#place)
        };
        match is_function {
            true => quote!(#private::functions::Held(#place)),
            false => place,
        }
    }));
    let pattern = nested(list.iter().enumerate().map(|(position, own)| {
        let name = item_name(position);
        match own.is_function {
            true => quote!(#private::functions::Held(#name)),
            false => name.into_token_stream(),
        }
    }));
    let borrow = (!is_moved).then(|| quote!(&));
    let unpack = quote!(let #borrow #pattern = #carrier.get(););
    if !list.is_empty() {
        let body = &copy.body;
        copy.capture = Some(Default::default());
        copy.body = parse_quote!({ #unpack #body });
    }
    let host = for_host(copy.into_token_stream());

    let item_slots = (0..list.len()).map(|position| {
        let (slot, name) = (parameter_slot(position), item_name(position));
        (
            quote!(let #slot = __omp::slot();),
            quote!(__omp::functions::tie(#slot, #name);),
        )
    });
    let (item_slots, ties): (Vec<_>, Vec<_>) = item_slots.unzip();
    let (arity, result) = (closure.inputs.len(), local("result"));
    let inputs = Vec::from_iter((0..arity).map(|input| format_ident!("A{input}")));
    let slots = (0..arity).map(|input| parameter_slot(list.len() + input));
    let bound = (!has_own_use).then(|| {
        let each = list.iter().enumerate().filter(|(_, own)| !own.is_function);
        let each = each.map(|(position, Carried { place, .. })| {
            let (private, name) = (private_at(place.span()), item_name(position));
            quote_spanned!(place.span()=> #private::functions::require_value(&*#name);)
        });
        TokenStream::from_iter(each)
    });
    let describe = quote! {
        #imports
        fn __omp_parts<#(#inputs,)* R, F: Fn(#(#inputs),*) -> R>(_: __omp::Slot<F>) -> (#(__omp::Slot<#inputs>,)* __omp::Slot<R>) { (#(__omp::slot::<#inputs>(),)* __omp::slot()) }
        let (#(#slots,)* #result) = __omp_parts(#own);
        #(#item_slots)*
        if false { __omp::never(); #unpack #(#ties)* #bound }
        __omp::functions::tie(#described, #describer);
    };
    let register = quote! {
        use #private::functions::{Lends as _, LendsNothing as _};
        #private::functions::closure(#own, #items, (&&#items).omp_lender(), #described);
    };
    let start = quote! {
        let #carrier = #private::functions::Carrier::new(#taken);
        let (#own, #items, #described) = (#private::slot(), #carrier.slot(), #private::slot());
    };
    let is_typed = |input: &Pat| matches!(input, Pat::Type(_));
    if is_argument && !closure.inputs.iter().all(is_typed) {
        // The expected type reaches through a `break`, and the description must come after it.
        let label = syn::Lifetime::new("'__omp_closure", proc_macro2::Span::mixed_site());
        return Ok(Expr::Verbatim(quote!((#label: {
            #start
            #allow
            { #register }
            if true { break #label (#host); }
            #allow
            { #private::never(); if true { break #label #private::value_of(#own); } #describe #private::never() }
        }))));
    }
    let pointer = list.is_empty().then(|| as_pointer(closure, &value));
    Ok(Expr::Verbatim(quote!({
        #start
        let #value = #host;
        #allow
        { if false { #private::never(); #private::functions::tie(#own, #value); } #describe #register #pointer }
        #value
    })))
}

fn parameter_slot(position: usize) -> syn::Ident {
    local(&format!("input_{position}"))
}

fn describer(closure: &ExprClosure, carried: usize) -> Result<TokenStream> {
    let own = closure.inputs.iter().map(|input| match input {
        Pat::Type(_) => input.to_token_stream(),
        _ => quote!(#input: _),
    });
    let (items, body) = ((0..carried).map(item_name), &closure.body);
    let name = syn::Ident::new("closure", closure.or1_token.span);
    let output = match &closure.output {
        ReturnType::Default => quote!(-> _),
        written => written.to_token_stream(),
    };
    let signature = parse_quote!(fn #name(#(#items: _,)* #(#own),*) #output);
    let body = parse_quote!({ #body });
    let mut sibling = Sibling::function(&signature, Some(&body));
    sibling.result_slot = Some(local("result"));
    sibling.describer(|position| parameter_slot(position).into_token_stream())
}

/// A closure that captures nothing may be coerced to a `fn`.
fn as_pointer(closure: &ExprClosure, value: &syn::Ident) -> TokenStream {
    let inputs = closure.inputs.iter().map(|input| match input {
        Pat::Type(typed) => typed.ty.to_token_stream(),
        _ => quote!(_),
    });
    quote!(__omp::functions::add_pointer(&#value, #value as fn(#(#inputs),*) -> _);)
}
