//! `#[declare_target]`.

mod bounds;
mod closure;
pub mod coverage;
mod escaping;
mod foreign_traits;
pub mod generic_host;
mod held;
mod helpers;
pub mod inherent;
pub mod library;
mod objects;
mod pointers;
mod remote;
mod sibling;
mod std_traits;
mod value_type;

use std::sync::atomic::{AtomicUsize, Ordering};

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{Error, ImplItem, Item, ItemFn, ItemImpl, ItemTrait, Result, TraitItem, parse_quote};

pub use closure::{declare_argument, declare_closure};

use self::bounds::Bounds;
use self::coverage::Verdicts;
use self::sibling::{Owner, Sibling};
use crate::expand::polls;
use crate::parse::paths::private;
use crate::parse::syntax::{has_word, is_named, may_mention, name_of, take_attribute};
use crate::resolve::macros::{self, expand_macros};
use crate::resolve::survey::{Marking, survey};

/// The name of the method that describes `method`. rustc's error for a missing one names the cure.
pub fn sibling_name(method: &Ident) -> Ident {
    format_ident!("declare_target_{}", name_of(method), span = method.span())
}

pub fn expand(arguments: TokenStream, tokens: TokenStream) -> Result<TokenStream> {
    let verdicts = Verdicts::given(&arguments);
    match arguments.to_string().replace(' ', "").as_str() {
        _ if verdicts.is_some() => {}
        "" | "device_type(any)" => {}
        text if text.starts_with("remote") => return remote::expand(arguments, tokens),
        "device_type(host)" => return Ok(tokens),
        text if let Some(marking) = coverage::marking_by_macro(text) => {
            return coverage::cover_written(tokens, marking);
        }
        _ => {
            let message = "`#[declare_target]` takes only `device_type(host)`, `device_type(any)` or `remote`";
            return Err(Error::new_spanned(arguments, message));
        }
    }
    let tokens = crate::resolve::scan::without_scans(tokens);
    const PLACES: &str = "`#[declare_target]` goes on a function, an `impl`, a trait, a type, a `static`, a `macro_rules!` or an inline module; on a `let` closure it needs `#[offload]` on the enclosing function";
    let mut item = syn::parse2(tokens.clone()).map_err(|_| Error::new_spanned(&tokens, PLACES))?;
    if !survey().is_complete || matches!(item, Item::Macro(_)) {
        survey().note(&item);
    }
    let is_covered = verdicts.is_some();
    let verdicts = |item: &Item| verdicts.unwrap_or_else(|| Verdicts::surveyed(item));
    match item {
        Item::Fn(ref function) if is_covered => Ok(covered_function(function, &verdicts(&item))),
        Item::Fn(function) => Ok(of_function(&function, tokens)),
        Item::Impl(ref block) if let Some(beside) = of_std_trait(block)? => {
            let host = for_host(tokens);
            Ok(quote!(#host #beside))
        }
        Item::Impl(ref block) => Ok(of_impl(block.clone(), &verdicts(&item))),
        Item::Trait(ref definition) => Ok(of_trait(definition.clone(), &verdicts(&item))),
        Item::Mod(syn::ItemMod {
            content: Some(_), ..
        }) => {
            coverage::cover(&mut item, Marking::Covered);
            Ok(item.into_token_stream())
        }
        Item::Macro(definition) if definition.ident.is_some() => Ok(macros::declare(
            definition,
            &coverage::attribute_by_macro(is_covered),
        )),
        Item::Static(item) if !matches!(item.mutability, syn::StaticMutability::None) => {
            Err(Error::new_spanned(
                item.mutability,
                "safe code can't use a `static mut`: make it a variable that the region captures",
            ))
        }
        // A region copies any constant or static that it names.
        Item::Static(_) | Item::Const(_) => Ok(tokens),
        Item::Struct(_) | Item::Enum(_) => {
            let value_impl = value_type::expand(&syn::parse2(tokens.clone())?)?;
            crate::expand::derive::remove_field_attributes(&mut item);
            Ok(quote!(#item #value_impl))
        }
        _ => Err(Error::new(proc_macro2::Span::call_site(), PLACES)),
    }
}

/// The host's copy of a function that is device code.
fn for_host(tokens: TokenStream) -> TokenStream {
    polls::in_items(match may_mention(&tokens, "omp") {
        true => crate::expand::team::host::strip(without_directives(tokens)),
        false => tokens,
    })
}

/// Marks the helpers that a function's device code uses, and expands its macros. Each may lead to
/// more of the other. With `is_device_code`, all of the body is.
pub fn prepare_body(
    signature: &syn::Signature,
    body: &mut syn::Block,
    is_device_code: bool,
) -> Result<()> {
    let text = body.to_token_stream().to_string();
    let has_helpers = text.contains("fn ") || (!is_device_code && text.contains('|'));
    let mut is_first = true;
    loop {
        let has_marked = has_helpers && helpers::declare_helpers(signature, body, is_device_code);
        if !text.contains('!') || !(has_marked || std::mem::take(&mut is_first)) {
            return Ok(());
        }
        expand_macros(signature, body, is_device_code)?;
    }
}

fn mentions(tokens: TokenStream, word: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        proc_macro2::TokenTree::Ident(ident) => ident == word,
        proc_macro2::TokenTree::Group(group) => mentions(group.stream(), word),
        _ => false,
    })
}

/// The host runs declared code as it is written, on one thread.
pub fn without_directives(tokens: TokenStream) -> TokenStream {
    without_attributes(crate::expand::team::host::strip(tokens))
}

fn without_attributes(tokens: TokenStream) -> TokenStream {
    use proc_macro2::{Group, TokenTree};
    let mut kept = Vec::new();
    for token in tokens {
        match (&token, kept.last()) {
            (TokenTree::Group(group), Some(TokenTree::Punct(hash)))
                if hash.as_char() == '#'
                    && syn::parse2::<syn::MetaList>(group.stream()).is_ok_and(|list| {
                        list.path
                            .segments
                            .last()
                            .is_some_and(|last| last.ident == "omp")
                    }) =>
            {
                kept.pop();
            }
            // A group that is made afresh has one span for both of its delimiters.
            (TokenTree::Group(group), _) if mentions(group.stream(), "omp") => {
                let mut inner = Group::new(group.delimiter(), without_attributes(group.stream()));
                inner.set_span(group.span());
                kept.push(inner.into());
            }
            _ => kept.push(token),
        }
    }
    kept.into_iter().collect()
}

/// A function that has the attribute itself, so that whatever a device can't run in it is an error.
fn of_function(function: &ItemFn, tokens: TokenStream) -> TokenStream {
    let signature = &function.sig;
    let is_method = signature.receiver().is_some() || mentions(signature.to_token_stream(), "Self");
    let outer = is_method
        .then(|| generic_host::surroundings(signature))
        .flatten();
    let owner = Owner {
        generics: outer.as_ref().map(|own| &own.generics),
        ..Owner::default()
    };
    let (sibling, visibility) = match is_method {
        true => (
            Sibling::method(signature, Some(&function.block), owner),
            function.vis.clone(),
        ),
        false => (
            Sibling::function(signature, Some(&function.block)),
            parse_quote!(pub),
        ),
    };
    // With a sibling all the same, its callers get no errors of their own.
    let (error, sibling) = match sibling.expand(&visibility) {
        Ok(sibling) => (None, sibling),
        Err(error) => (
            Some(error.into_compile_error()),
            sibling
                .refusing("has an error")
                .expand(&visibility)
                .unwrap_or_default(),
        ),
    };
    let (host, sibling) = match is_method {
        true => (for_host(tokens), sibling),
        false => (
            registered(function, tokens),
            twin(&signature.ident, &function.vis, &sibling),
        ),
    };
    quote!(#error #host #sibling)
}

/// The host's copy of a free function, with its registration if it needs one.
fn registered(function: &ItemFn, tokens: TokenStream) -> TokenStream {
    let mut own = function.clone();
    let Some(registration) = pointers::register(&own.sig, &own.vis, None, &mut own.block) else {
        return for_host(tokens);
    };
    let host = for_host(own.into_token_stream());
    quote!(#host #registration)
}

/// The sibling of a function that a region may call, or else why no device can run it.
fn translated(
    sibling: &Sibling<'_>,
    obstacle: Option<&str>,
    visibility: &syn::Visibility,
) -> std::result::Result<TokenStream, String> {
    obstacle.map_or(Ok(()), |reason| Err(reason.to_owned()))?;
    sibling.expand(visibility).map_err(|error| {
        format!(
            "has what a device lacks at line {}; {error}",
            error.span().start().line
        )
    })
}

/// The sibling of a function that no device can run, whose every call in device code is an error that
/// gives the reason. `beside` gets what that needs.
fn refused(
    mut sibling: Sibling<'_>,
    name: &Ident,
    reason: &str,
    visibility: &syn::Visibility,
    beside: &mut TokenStream,
) -> TokenStream {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let (private, key) = (
        private(),
        format_ident!("HostOnly{}", COUNT.fetch_add(1, Ordering::Relaxed)),
    );
    let message = format!("device code can't call `{}`: it {reason}", name_of(name))
        .replace('{', "{{")
        .replace('}', "}}");
    beside.extend(quote! {
        #[doc(hidden)]
        #[allow(warnings, unreachable_pub, clippy::all, clippy::pedantic)]
        pub struct #key;
        const _: () = {
            #[diagnostic::on_unimplemented(message = #message, label = "only the host can run this", note = "call it before the region, or move that part out of it")]
            #[allow(dead_code)]
            trait OnDevice {}
            impl #private::Callable for #key where for<'a> &'a #key: OnDevice {}
        };
    });
    sibling.origin = quote!(Refused<#key>);
    sibling
        .refusing(reason)
        .expand(visibility)
        .unwrap_or_default()
}

/// A free function that a module's attribute covers.
fn covered_function(function: &ItemFn, verdicts: &Verdicts) -> TokenStream {
    let (name, visibility) = (&function.sig.ident, parse_quote!(pub));
    let (sibling, mut beside) = (
        Sibling::function(&function.sig, Some(&function.block)),
        TokenStream::new(),
    );
    let obstacle = verdicts.of(name).flatten();
    let translation = translated(&sibling, obstacle, &visibility);
    let host = match (obstacle, &translation) {
        (None, Ok(_)) => registered(function, function.to_token_stream()),
        (None, Err(_)) => for_host(function.to_token_stream()),
        (Some(_), _) => function.to_token_stream(),
    };
    let sibling = translation
        .unwrap_or_else(|reason| refused(sibling, name, &reason, &visibility, &mut beside));
    let twin = twin(name, &function.vis, &sibling);
    quote!(#host #twin #beside)
}

/// The type that has a free function's name, so that every `use` of one brings the other.
fn twin(name: &Ident, visibility: &syn::Visibility, sibling: &TokenStream) -> TokenStream {
    quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code, missing_copy_implementations, missing_debug_implementations)]
        #visibility struct #name {}

        impl #name { #sibling }
    }
}

/// What goes beside an impl, if its trait is one of `std`'s or of another crate that is known.
fn of_std_trait(block: &ItemImpl) -> Result<Option<TokenStream>> {
    let mut block = block.clone();
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item {
            take_attribute(&mut method.attrs, "declare_target");
        }
    }
    // The type's derive must be able to meet the bounds of these.
    let name = block
        .trait_
        .as_ref()
        .and_then(|(_, path, _)| path.segments.last());
    if name.is_some_and(|own| {
        !["PartialEq", "PartialOrd", "Ord", "Clone"]
            .iter()
            .any(|name| own.ident == name)
    }) {
        let predicates = Bounds::of([&block.generics]).predicates(&block.to_token_stream(), true);
        block
            .generics
            .make_where_clause()
            .predicates
            .extend(predicates);
    }
    foreign_traits::expand(&block)
}

/// The host's copy of a method. One that holds a region keeps its directives for `#[offload]`.
fn method_for_host(method: TokenStream, is_device_code: bool, is_offloaded: bool) -> TokenStream {
    let keeps_directives = || {
        is_offloaded
            || has_word(method.clone(), &|word| {
                ["offload", "target", "target_data"].contains(&word)
            })
    };
    match () {
        () if is_device_code => for_host(method),
        () if may_mention(&method, "omp") && !keeps_directives() => without_directives(method),
        () => method,
    }
}

/// The `cfg`s of a function, which its sibling needs too.
fn conditions(attributes: &[syn::Attribute]) -> TokenStream {
    attributes
        .iter()
        .filter(|own| own.path().is_ident("cfg"))
        .flat_map(ToTokens::to_token_stream)
        .collect()
}

const UNCALLED: &str =
    "seemed to have no caller in device code: put `#[declare_target]` on the method itself";

fn of_impl(mut block: ItemImpl, verdicts: &Verdicts) -> TokenStream {
    let (mut items, mut beside) = (std::mem::take(&mut block.items), TokenStream::new());
    let types = Vec::from_iter(items.iter().filter_map(|item| match item {
        ImplItem::Type(own) => Some(name_of(&own.ident)),
        _ => None,
    }));
    let owner = Owner {
        self_type: Some(&block.self_ty),
        trait_path: block.trait_.as_ref().map(|(_, path, _)| path),
        generics: Some(&block.generics),
        associated_types: &types,
        ..Owner::default()
    };
    let is_offloaded = block.attrs.iter().any(|own| is_named(own, "offload"));
    for item in &mut items {
        let ImplItem::Fn(method) = item else { continue };
        let (name, verdict) = (method.sig.ident.clone(), verdicts.of(&method.sig.ident));
        let is_strict =
            take_attribute(&mut method.attrs, "declare_target").is_some() && verdict == Some(None);
        if verdict == Some(None)
            && let Some(variant) = take_attribute(&mut method.attrs, "declare_variant")
        {
            let message = "devices would miss this variant: move the method to an `impl` \
                           without `#[declare_target]`, and put that on the method";
            beside.extend(Error::new_spanned(variant.path(), message).into_compile_error());
        }
        let hidden_by = verdict.and_then(|_| inherent::hiding(&block, &method.sig, &mut beside));
        let sibling = Sibling::method(
            &method.sig,
            Some(&method.block),
            Owner {
                hidden_by: hidden_by.as_ref(),
                ..owner
            },
        );
        if is_strict {
            beside.extend(
                sibling
                    .expand(&method.vis)
                    .err()
                    .map(Error::into_compile_error),
            );
        }
        // A trait's impl has each sibling, or the trait's own would describe the method.
        let translation = verdict.map(|obstacle| translated(&sibling, obstacle, &method.vis));
        let is_translated = matches!(translation, Some(Ok(_)));
        let sibling = match translation {
            Some(Ok(sibling)) => sibling,
            None if block.trait_.is_none() => TokenStream::new(),
            Some(Err(reason)) if block.trait_.is_none() && !is_strict => {
                refused(sibling, &name, &reason, &method.vis, &mut beside)
            }
            other => sibling
                .refusing(
                    other
                        .and_then(std::result::Result::err)
                        .as_deref()
                        .unwrap_or(UNCALLED),
                )
                .expand(&method.vis)
                .unwrap_or_default(),
        };
        let conditions = (!sibling.is_empty()).then(|| conditions(&method.attrs));
        if is_translated
            && let Some(registration) =
                pointers::register(&method.sig, &method.vis, Some(&block), &mut method.block)
        {
            beside.extend(quote!(#conditions #registration));
        }
        let host = method_for_host(
            method.to_token_stream(),
            verdict == Some(None),
            is_offloaded,
        );
        *item = ImplItem::Verbatim(quote!(#host #conditions #sibling));
    }
    if block.trait_.is_some() {
        items.push(parse_quote!(
            fn declare_target() -> bool {
                true
            }
        ));
    }
    if let Some((item, registration)) = objects::of_impl(&block) {
        items.push(ImplItem::Verbatim(item));
        beside.extend(registration);
    }
    block.items = items;
    quote!(#block #beside)
}

fn of_trait(mut definition: ItemTrait, verdicts: &Verdicts) -> TokenStream {
    let written = definition.clone();
    let (name, (_, arguments, _)) = (&written.ident, written.generics.split_for_impl());
    let path = parse_quote!(#name #arguments);
    let owner = Owner {
        trait_path: Some(&path),
        is_trait: true,
        definition: Some(&written),
        ..Owner::default()
    };
    let (is_offloaded, visibility) = (
        written.attrs.iter().any(|own| is_named(own, "offload")),
        syn::Visibility::Inherited,
    );
    for item in &mut definition.items {
        let TraitItem::Fn(method) = item else {
            continue;
        };
        take_attribute(&mut method.attrs, "declare_target");
        let verdict = verdicts.of(&method.sig.ident);
        let sibling = Sibling::method(&method.sig, method.default.as_ref(), owner);
        let sibling = match verdict.map(|obstacle| translated(&sibling, obstacle, &visibility)) {
            Some(Ok(sibling)) => sibling,
            other => sibling
                .refusing(
                    other
                        .and_then(std::result::Result::err)
                        .as_deref()
                        .unwrap_or(UNCALLED),
                )
                .expand(&visibility)
                .unwrap_or_default(),
        };
        let conditions = (!sibling.is_empty()).then(|| conditions(&method.attrs));
        let host = method_for_host(
            method.to_token_stream(),
            verdict == Some(None),
            is_offloaded,
        );
        *item = TraitItem::Verbatim(quote!(#host #conditions #sibling));
    }
    definition.items.push(parse_quote! {
        /// Whether this impl has `#[declare_target]`. One without it may replace a provided method unseen.
        #[doc(hidden)]
        fn declare_target() -> bool where Self: Sized { false }
    });
    let (items, beside) = objects::of_trait(&written, owner);
    definition.items.push(TraitItem::Verbatim(items));
    definition.supertraits.extend(bounds::supertraits(&written));
    quote!(#definition #beside)
}
