//! `#[declare_target]`.

mod closure;
pub mod inherent;
pub mod library;
mod sibling;
mod std_traits;
mod value_type;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{Error, ImplItem, Item, ItemFn, ItemImpl, ItemTrait, Result, TraitItem, parse_quote};

pub use closure::declare_closure;

use self::sibling::{Owner, Sibling};
use crate::parse::syntax::{is_capitalised, may_mention, name_of, take_attribute};

/// The name of the method that describes `method`. rustc's error for a missing one names the cure.
pub fn sibling_name(method: &Ident) -> Ident {
    format_ident!("declare_target_{}", name_of(method), span = method.span())
}

pub fn expand(arguments: TokenStream, tokens: TokenStream) -> Result<TokenStream> {
    if !arguments.is_empty() {
        return Err(Error::new_spanned(
            arguments,
            "`#[declare_target]` takes no arguments",
        ));
    }
    let tokens = crate::resolve::scan::without_scans(tokens);
    let has_directives = may_mention(&tokens, "omp");
    let for_host = |tokens| match has_directives {
        true => crate::expand::team::host::strip(without_directives(tokens)),
        false => tokens,
    };
    let host = for_host(tokens.clone());
    const PLACES: &str = "`#[declare_target]` goes on a function, an `impl`, a trait, a type or a `static`; on a `let` closure it needs `#[offload]` on the enclosing function";
    match syn::parse2(tokens.clone()).map_err(|_| Error::new_spanned(&tokens, PLACES))? {
        Item::Fn(function)
            if function.sig.receiver().is_some()
                || mentions(function.sig.to_token_stream(), "Self") =>
        {
            let sibling = Sibling::method(&function.sig, Some(&function.block), Owner::default())
                .expand(&function.vis)?;
            Ok(quote!(#host #sibling))
        }
        Item::Fn(function) => free_function(&function).map(|twin| quote!(#host #twin)),
        Item::Impl(block) => of_impl(block).map(for_host),
        Item::Trait(definition) => of_trait(definition).map(for_host),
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
            Ok(quote!(#tokens #value_impl))
        }
        _ => Err(Error::new(proc_macro2::Span::call_site(), PLACES)),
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

fn free_function(function: &ItemFn) -> Result<TokenStream> {
    let name = &function.sig.ident;
    if is_capitalised(name) {
        return Err(Error::new(
            name.span(),
            "device code would take this name for a struct's: start it in lower case",
        ));
    }
    let sibling =
        Sibling::function(&function.sig, Some(&function.block)).expand(&parse_quote!(pub))?;
    Ok(twin(name, &function.vis, &sibling))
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

fn of_impl(mut block: ItemImpl) -> Result<TokenStream> {
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item {
            take_attribute(&mut method.attrs, "declare_target");
            if let Some(variant) = take_attribute(&mut method.attrs, "declare_variant") {
                let message = "devices would miss this variant: move the method to an `impl` \
                               without `#[declare_target]`, and put that on the method";
                return Err(Error::new_spanned(variant.path(), message));
            }
        }
    }
    if let Some(beside) = std_traits::expand(&block)? {
        return Ok(quote!(#block #beside));
    }
    let owner = Owner {
        self_type: Some(&block.self_ty),
        trait_path: block.trait_.as_ref().map(|(_, path, _)| path),
        ..Owner::default()
    };
    let (mut siblings, mut beside) = (Vec::new(), TokenStream::new());
    for item in &block.items {
        if let ImplItem::Fn(method) = item {
            let conditions = method
                .attrs
                .iter()
                .filter(|attribute| attribute.path().is_ident("cfg"));
            let hidden_by = inherent::hiding(&block, &method.sig, &mut beside);
            let owner = Owner {
                hidden_by: hidden_by.as_ref(),
                ..owner
            };
            let sibling =
                Sibling::method(&method.sig, Some(&method.block), owner).expand(&method.vis)?;
            siblings.push(ImplItem::Verbatim(quote!(#(#conditions)* #sibling)));
        }
    }
    if block.trait_.is_some() {
        siblings.push(parse_quote!(
            fn declare_target() -> bool {
                true
            }
        ));
    }
    block.items.extend(siblings);
    Ok(quote!(#block #beside))
}

fn of_trait(mut definition: ItemTrait) -> Result<TokenStream> {
    let (name, (_, arguments, _)) = (&definition.ident, definition.generics.split_for_impl());
    let path = parse_quote!(#name #arguments);
    let owner = Owner {
        trait_path: Some(&path),
        is_trait: true,
        ..Owner::default()
    };
    let mut siblings = vec![parse_quote! {
        /// Whether this impl has `#[declare_target]`. One without it may replace a provided method unseen.
        #[doc(hidden)]
        fn declare_target() -> bool where Self: Sized { false }
    }];
    for item in &definition.items {
        if let TraitItem::Fn(method) = item {
            siblings.push(TraitItem::Verbatim(
                Sibling::method(&method.sig, method.default.as_ref(), owner)
                    .expand(&syn::Visibility::Inherited)?,
            ));
        }
    }
    definition.items.extend(siblings);
    Ok(definition.into_token_stream())
}
