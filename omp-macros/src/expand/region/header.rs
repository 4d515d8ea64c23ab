//! What a region's own loop runs over.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, RangeLimits, Token};

use crate::parse::chain::{LANES, PER_ITEM, SOURCES, SPLITTABLE, VIEWS};
use crate::parse::paths::{generated_at, local, private};
use crate::parse::syntax::{as_ident, ident_expr, start_of, unwrapped, unwrapped_mut};
use crate::resolve::known::Known;
use crate::resolve::scope::Scopes;

const TAKES_COUNT: &[&str] = &[
    "chunks",
    "chunks_mut",
    "chunks_exact",
    "chunks_exact_mut",
    "windows",
    "take",
    "skip",
    "step_by",
];

/// Whether the host's threads put a method of their own in place of one with this name.
pub fn is_replaced(method: &str) -> bool {
    SOURCES.contains(&method) || SPLITTABLE.contains(&method)
}

/// Has the host work out the loop's bounds and counts, so that they can be any Rust code and the
/// size of the launch is known. Gives the statements that do so, and their variables.
pub fn hoist(source: &mut Expr, scopes: &mut Scopes) -> (TokenStream, Vec<Ident>) {
    let (mut statements, mut names) = (TokenStream::new(), Vec::new());
    visit_hoisted(source, &mut |count| {
        let name = local(&format!("count_{}", scopes.next_id()));
        statements.extend(quote!(#[allow(unused_parens)] let #name = #count;));
        scopes.bind(&name, Known::Integer).shown_as = Some("the loop's bound".to_owned());
        *count = ident_expr(name.clone());
        names.push(name);
    });
    (statements, names)
}

/// Visits the parts of `source` that the host works out.
pub fn visit_hoisted(source: &mut Expr, visit: &mut dyn FnMut(&mut Expr)) {
    visit_counts(source, &mut |count| {
        if !is_plain(count) {
            visit(count);
        }
    });
}

/// The binding of the `x` in `start..x.len()`, if it is a slice or the like.
pub fn bounding_slice(source: &Expr, scopes: &Scopes) -> Option<u32> {
    if let Expr::Range(range) = unwrapped(source)
        && let RangeLimits::HalfOpen(_) = range.limits
        && let Expr::MethodCall(call) = unwrapped(range.end.as_ref()?)
        && call.method == "len"
        && let Some(slice) = scopes.find(as_ident(&call.receiver)?)
    {
        return slice.known.may_be_sequence().then_some(slice.id);
    }
    None
}

fn is_plain(expr: &Expr) -> bool {
    match unwrapped(expr) {
        Expr::Field(field) => is_plain(&field.base),
        Expr::Unary(unary) => matches!(unwrapped(&unary.expr), Expr::Lit(_)),
        other => matches!(other, Expr::Lit(_) | Expr::Path(_)),
    }
}

fn visit_counts(source: &mut Expr, visit: &mut dyn FnMut(&mut Expr)) {
    match unwrapped_mut(source) {
        Expr::Range(range) => [&mut range.start, &mut range.end]
            .into_iter()
            .flatten()
            .for_each(|bound| visit(bound)),
        Expr::Reference(reference) => visit_counts(&mut reference.expr, visit),
        Expr::Index(index) => {
            visit_counts(&mut index.expr, visit);
            visit_counts(&mut index.index, visit);
        }
        Expr::MethodCall(call) => {
            visit_counts(&mut call.receiver, visit);
            match call.args.first_mut() {
                Some(other) if is_pairing(&call.method) => visit_counts(other, visit),
                Some(count) if TAKES_COUNT.iter().any(|name| call.method == name) => visit(count),
                _ => {}
            }
        }
        _ => {}
    }
}

/// Whether the adaptor's argument is a second source.
fn is_pairing(method: &Ident) -> bool {
    ["zip", "omp_zip_eq", "omp_product", "cartesian_product"]
        .iter()
        .any(|name| method == name)
}

/// Whether a loop that takes this variable by value must take the variable itself.
pub type IsOwned<'a> = &'a dyn Fn(&Expr) -> bool;

/// An adaptor that each task applies to its share.
pub struct Adaptor(pub Ident, pub Punctuated<Expr, Token![,]>);

impl ToTokens for Adaptor {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self(name, arguments) = self;
        tokens.extend(quote!(.#name(#arguments)));
    }
}

/// The part of `chain` that [`split`] makes the source.
pub fn source_in(chain: &mut Expr) -> Option<&mut Expr> {
    let (_, adaptors) = split(chain, &|_| false)?;
    adaptors
        .iter()
        .try_fold(chain, |link, _| match unwrapped_mut(link) {
            Expr::MethodCall(call) => Some(&mut *call.receiver),
            _ => None,
        })
}

/// The source as one that the host's threads can split, and the adaptors that each then applies.
pub fn split(source: &Expr, is_owned: IsOwned<'_>) -> Option<(TokenStream, Vec<Adaptor>)> {
    if let Some(whole) = splittable(source, is_owned) {
        return Some((whole, Vec::new()));
    }
    match unwrapped(source) {
        Expr::MethodCall(call)
            if PER_ITEM.iter().any(|name| call.method == name)
                && call.args.iter().all(is_stateless) =>
        {
            let (whole, mut adaptors) = split(&call.receiver, is_owned)?;
            adaptors.push(Adaptor(call.method.clone(), call.args.clone()));
            Some((whole, adaptors))
        }
        _ => None,
    }
}

/// Whether a function can be called from several threads, as far as syntax shows.
fn is_stateless(function: &Expr) -> bool {
    matches!(unwrapped(function), Expr::Closure(_) | Expr::Path(_))
}

/// Whether a `map` in the chain has at least `links` adaptors after it.
fn maps_before(source: &Expr, links: usize) -> bool {
    let Expr::MethodCall(call) = unwrapped(source) else {
        return false;
    };
    let zipped = call.args.first().filter(|_| is_pairing(&call.method));
    (call.method == "map" && links == 0)
        || (zipped.into_iter().chain([&*call.receiver]))
            .any(|inner| maps_before(inner, links.saturating_sub(1)))
}

fn splittable(source: &Expr, is_owned: IsOwned<'_>) -> Option<TokenStream> {
    let (private, splittable) = (private(), |source| splittable(source, is_owned));
    match unwrapped(source) {
        Expr::MethodCall(call) => {
            let (receiver, name, arguments) = (&call.receiver, call.method.to_string(), &call.args);
            let method = format_ident!("omp_{name}", span = call.method.span());
            let stem = name.trim_end_matches("_mut");
            match name.as_str() {
                _ if VIEWS.contains(&stem) || (LANES.contains(&stem) && arguments.is_empty()) => {
                    Some(quote!(#private::host::collected(#call)))
                }
                // `std` calls a closure for the items that these pass over, and a split would not.
                "skip" | "step_by" if maps_before(receiver, 0) => None,
                "rev" if maps_before(receiver, 1) => None,
                "into_iter" => splittable(receiver),
                _ if is_pairing(&call.method) => splittable(receiver)
                    .zip(splittable(arguments.first()?))
                    .map(|(left, right)| quote!(#left.#method(#right))),
                _ if SOURCES.contains(&name.as_str()) => {
                    Some(quote_spanned!(call.method.span()=> #receiver.#method(#arguments)))
                }
                _ if SPLITTABLE.contains(&name.as_str()) => {
                    splittable(receiver).map(|inner| quote!(#inner.#method(#arguments)))
                }
                _ => None,
            }
        }
        variable @ (Expr::Path(_) | Expr::Field(_)) if !is_owned(variable) => Some(
            quote_spanned!(generated_at(start_of(variable))=> #private::host::lent(&#variable)),
        ),
        leaf @ (Expr::Range(_)
        | Expr::Path(_)
        | Expr::Field(_)
        | Expr::Index(_)
        | Expr::Reference(_)
        | Expr::Array(_)) => Some(quote!(#private::host::source(#leaf))),
        _ => None,
    }
}
