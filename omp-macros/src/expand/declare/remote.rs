//! `#[declare_target(remote ..)]`: the user's description of an item of another crate.
//!
//! The host keeps the real item, so only siblings are emitted, as for the device library.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Error, Item, ItemFn, ItemStruct, Result, Token, TypePath, parse_quote};

use super::sibling::Sibling;
use super::{library, twin, value_type};
use crate::parse::paths::private;

const FORMS: &str = "write `#[declare_target(remote = other::name)]` on a function or a struct, or `#[declare_target(remote)]` on `impl AnyName for other::Type`";

pub fn expand(arguments: TokenStream, tokens: TokenStream) -> Result<TokenStream> {
    let parse = |input: ParseStream<'_>| {
        input.parse::<syn::Ident>()?;
        input
            .parse::<Option<Token![=]>>()?
            .map(|_| input.parse::<TypePath>())
            .transpose()
    };
    match (parse.parse2(arguments.clone())?, syn::parse2(tokens)?) {
        (Some(path), Item::Fn(function)) => of_function(&path, &function),
        (Some(path), Item::Struct(mirror)) => of_struct(&path, &mirror),
        (None, Item::Impl(block)) if block.trait_.is_some() => library::of_impl(block, false),
        _ => Err(Error::new_spanned(arguments, FORMS)),
    }
}

fn of_function(real: &TypePath, function: &ItemFn) -> Result<TokenStream> {
    let generics = function
        .sig
        .generics
        .params
        .iter()
        .filter_map(|own| match own {
            syn::GenericParam::Type(syn::TypeParam { ident, .. })
            | syn::GenericParam::Const(syn::ConstParam { ident, .. }) => Some(ident),
            syn::GenericParam::Lifetime(_) => None,
        });
    let mut sibling = Sibling::function(&function.sig, Some(&function.block));
    sibling.origin = quote!(Remote);
    sibling.remote = Some(quote!(#real::<#(#generics),*>));
    Ok(twin(
        &function.sig.ident,
        &function.vis,
        &sibling.expand(&parse_quote!(pub))?,
    ))
}

fn of_struct(real: &TypePath, mirror: &ItemStruct) -> Result<TokenStream> {
    let (private, name, members) = (
        private(),
        &mirror.ident,
        Vec::from_iter(mirror.fields.members()),
    );
    let (parameters, arguments, _) = mirror.generics.split_for_impl();
    let mut generics = mirror.generics.clone();
    (generics.make_where_clause().predicates)
        .push(parse_quote!(#name #arguments: #private::data::DeviceValue));
    let (own_bounds, types) = (
        &generics.where_clause,
        mirror.fields.iter().map(|field| &field.ty),
    );
    let value_impls = value_type::expand(&parse_quote!(#mirror))?;
    let message = format!(
        "`{name}` does not lie in memory as the type that it mirrors does: give it the same `repr`, and its fields the same order"
    );
    let is_alike = quote_spanned! {real.span()=>
        ::core::assert!(
            ::core::mem::size_of::<Self>() == ::core::mem::size_of::<#name #arguments>()
                && ::core::mem::align_of::<Self>() == ::core::mem::align_of::<#name #arguments>()
                #(&& ::core::mem::offset_of!(Self, #members) == ::core::mem::offset_of!(#name #arguments, #members))*,
            #message
        )
    };
    // The literal shows that no field is missing or private. It could coerce one, so each type is checked too.
    Ok(quote! {
        #[allow(dead_code)]
        #mirror
        #value_impls

        #[automatically_derived]
        unsafe impl #parameters #private::data::Remote<#name #arguments> for #real #own_bounds {
            const IS_ALIKE: () = #is_alike;

            fn from_mirror(mirror: #name #arguments) -> Self {
                let real = Self { #(#members: mirror.#members),* };
                #(#private::same_field::<#types, _>(&raw const real.#members);)*
                real
            }
        }
    })
}
