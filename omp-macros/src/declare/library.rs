//! `#[device_library]`, with which `omp-offload` writes `std`'s functions for devices.
//!
//! Only siblings are emitted, since the host has the real functions. A function with no body is
//! built into the lowering, and `#[giving(W)]` hands it the witness `W`. With `#[same_as(C)]` it
//! is the callee `C` instead.
//!
//! Integer operators wrap here. In a method with `#[inherit_overflow_checks]` they panic if those
//! of the user's code that calls it do.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, FnArg, ImplItem, ImplItemFn, ItemImpl, Result, TraitItemFn, parse_quote};

use super::sibling::{Owner, Sibling};
use crate::syntax::{arguments_of, take_attribute};

/// The call of a method of `Table` that describes a function with no body.
fn take_description(attributes: &mut Vec<Attribute>) -> Option<TokenStream> {
    let mut take = |name| take_attribute(attributes, name).as_ref().map(arguments_of);
    let giving = take("giving").map(|witness| quote!(builtin_giving::<#witness>()));
    giving.or(take("same_as").map(|callee| quote!(same_as::<#callee>())))
}

pub fn expand(tokens: TokenStream) -> Result<TokenStream> {
    if let Ok(block) = syn::parse2::<ItemImpl>(tokens.clone()) {
        return of_impl(block);
    }
    let mut function: TraitItemFn = syn::parse2(tokens)?;
    let description = take_description(&mut function.attrs);
    let mut sibling = Sibling::function(&function.sig, function.default.as_ref());
    (sibling.is_library, sibling.description) = (true, description);
    Ok(super::twin(
        &function.sig.ident,
        &parse_quote!(pub),
        &sibling.expand(&parse_quote!(pub))?,
    ))
}

/// An impl of a trait that this also defines, with the impl's generics. An impl of
/// `DeviceOperator` has one method instead, which is the operator.
fn of_impl(mut block: ItemImpl) -> Result<TokenStream> {
    let items = std::mem::take(&mut block.items);
    let (_, path, _) = block
        .trait_
        .as_ref()
        .expect("the library extends types through traits");
    let name = &path.segments[0].ident;
    let owner = Owner {
        self_type: Some(&block.self_ty),
        is_library: true,
        ..Owner::default()
    };
    let owner_of = |attributes: &mut Vec<Attribute>| Owner {
        inherits_overflow_checks: take_attribute(attributes, "inherit_overflow_checks").is_some(),
        ..owner
    };
    if name == "DeviceOperator" {
        let mut function: ImplItemFn = syn::parse2(items[0].to_token_stream())?;
        let owner = owner_of(&mut function.attrs);
        let describer = super::std_traits::describer(&function, owner)?;
        block.items = vec![ImplItem::Verbatim(describer)];
        return Ok(block.into_token_stream());
    }
    let (mut declarations, mut siblings) = (Vec::new(), Vec::new());
    for item in items {
        let mut function: TraitItemFn = syn::parse2(item.into_token_stream())?;
        let description = take_description(&mut function.attrs);
        let owner = owner_of(&mut function.attrs);
        let mut sibling = Sibling::method(&function.sig, function.default.as_ref(), owner);
        sibling.description = description;
        let mut declaration = sibling.signature();
        if let Some(FnArg::Receiver(own)) = declaration.inputs.first_mut() {
            own.mutability = own.mutability.filter(|_| own.reference.is_some());
        }
        declarations.push(declaration);
        siblings.push(ImplItem::Verbatim(
            sibling.expand(&syn::Visibility::Inherited)?,
        ));
    }
    let (parameters, _, bounds) = block.generics.split_for_impl();
    let takes_value =
        |own: &syn::Signature| own.receiver().is_some_and(|own| own.reference.is_none());
    let sized = declarations
        .iter()
        .any(takes_value)
        .then(|| quote!(: Sized));
    let definition = quote! {
        #[allow(clippy::all)]
        pub trait #name #parameters #sized #bounds { #(#declarations;)* }
    };
    block.items = siblings;
    Ok(quote!(#definition #block))
}
