//! `#[device_library]`, with which `omp-offload` writes `std`'s functions for devices.
//!
//! Only siblings are emitted, since the host has the real functions. A function with no body is
//! built into the lowering, and `#[giving(W)]` hands it the witness `W`. With `#[same_as(C)]` it
//! is the callee `C` instead.
//!
//! An impl also gets the probes that the runtime's `lookup` describes, unless `#[origin(..)]` names
//! another kind. A method with `#[inherent]` has one only on primitive types, since the bounds of a
//! generic number lack it.
//!
//! Integer operators wrap here. In a method with `#[inherit_overflow_checks]` they panic if those
//! of the user's code that calls it do.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{
    Attribute, FnArg, ImplItem, ImplItemFn, ItemImpl, Result, Signature, TraitItemFn, Type,
    parse_quote,
};

use super::sibling::{Owner, Sibling};
use crate::parse::paths::private;
use crate::parse::syntax::{arguments_of, is_named, take_attribute};

/// The call of a method of `Table` that describes a function with no body.
fn take_description(attributes: &mut Vec<Attribute>) -> Option<TokenStream> {
    let mut take = |name| take_attribute(attributes, name).as_ref().map(arguments_of);
    let giving = take("giving").map(|witness| quote!(builtin_giving::<#witness>()));
    giving.or(take("same_as").map(|callee| quote!(same_as::<#callee>())))
}

pub fn expand(tokens: TokenStream) -> Result<TokenStream> {
    if let Ok(block) = syn::parse2::<ItemImpl>(tokens.clone()) {
        return of_impl(block, true);
    }
    let mut function: TraitItemFn = syn::parse2(tokens)?;
    let description = take_description(&mut function.attrs);
    let mut sibling = Sibling::function(&function.sig, function.default.as_ref());
    (sibling.is_library, sibling.description) = (true, description);
    sibling.origin = quote!(lookup::Unprobed);
    Ok(super::twin(
        &function.sig.ident,
        &parse_quote!(pub),
        &sibling.expand(&parse_quote!(pub))?,
    ))
}

/// An impl of a trait that this also defines, with the impl's generics. An impl of
/// `DeviceOperator` has one method instead, which is the operator. Without `is_library` it is the
/// user's, for a type of another crate.
pub fn of_impl(mut block: ItemImpl, is_library: bool) -> Result<TokenStream> {
    let items = std::mem::take(&mut block.items);
    let origin = take_attribute(&mut block.attrs, "origin");
    let usual = if is_library { "Probed" } else { "Remote" };
    let origin: syn::Ident = origin.map_or(Ok(format_ident!("{usual}")), |own| own.parse_args())?;
    let (_, path, _) = block
        .trait_
        .as_ref()
        .expect("the library extends types through traits");
    let name = &path.segments[0].ident;
    let owner = Owner {
        self_type: Some(&block.self_ty),
        is_library,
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
        // rustc would list the library's other impls in each of the user's errors.
        block.attrs.retain(|own| !is_named(own, "do_not_recommend"));
        return Ok(quote!(#[diagnostic::do_not_recommend] #block));
    }
    let (mut declarations, mut siblings) = (Vec::new(), Vec::new());
    let (mut probed, mut inherent) = (Vec::new(), Vec::new());
    for mut item in items {
        if let ImplItem::Fn(own) = &mut item {
            own.vis = syn::Visibility::Inherited;
        }
        let mut function: TraitItemFn = syn::parse2(item.into_token_stream())?;
        let description = take_description(&mut function.attrs);
        let owner = owner_of(&mut function.attrs);
        let is_inherent = take_attribute(&mut function.attrs, "inherent").is_some();
        let mut sibling = Sibling::method(&function.sig, function.default.as_ref(), owner);
        (sibling.description, sibling.origin) = (
            description,
            if is_library {
                quote!(lookup::#origin)
            } else {
                quote!(#origin)
            },
        );
        if !is_library {
            let check = sibling.check_of_original();
            declarations.push(syn::parse2::<ImplItemFn>(check.clone())?.sig);
            siblings.push(ImplItem::Verbatim(check));
        }
        if is_inherent {
            inherent.push(function.sig.clone());
        } else if origin == "Probed" && !function.sig.ident.to_string().starts_with("omp_") {
            probed.push(function.sig.clone());
        }
        declarations.push(sibling.signature());
        siblings.push(ImplItem::Verbatim(
            sibling.expand(&syn::Visibility::Inherited)?,
        ));
    }
    for declaration in &mut declarations {
        if let Some(FnArg::Receiver(own)) = declaration.inputs.first_mut() {
            own.mutability = own.mutability.filter(|_| own.reference.is_some());
        }
    }
    let (parameters, _, bounds) = block.generics.split_for_impl();
    let takes_value =
        |own: &syn::Signature| own.receiver().is_some_and(|own| own.reference.is_none());
    let sized = (!is_library || declarations.iter().any(takes_value)).then(|| quote!(: Sized));
    let definition = quote! {
        #[allow(clippy::all, dead_code, missing_docs, private_interfaces, unreachable_pub)]
        pub trait #name #parameters #sized #bounds { #(#declarations;)* }
    };
    let (private, own) = (private(), &block.self_ty);
    let of_primitives = quote!(#own: #private::lookup::Primitive);
    let inherent = probes(
        &block,
        &format_ident!("{name}Inherent"),
        None,
        &inherent,
        &of_primitives,
    );
    let probes = [None, Some(false), Some(true)]
        .map(|borrow| probes(&block, name, borrow, &probed, &quote!()));
    block.items = siblings;
    Ok(quote!(#definition #block #inherent #(#probes)*))
}

/// The probes for those of `methods` that take `self` by value, or by a reference that is mutable
/// or not. Each is on the last type that method lookup tries before it gets to the method.
fn probes(
    block: &ItemImpl,
    name: &syn::Ident,
    borrow: Option<bool>,
    methods: &[Signature],
    bound: &TokenStream,
) -> TokenStream {
    let takes = |own: &syn::Receiver| own.reference.as_ref().map(|_| own.mutability.is_some());
    let methods = methods
        .iter()
        .filter(|own| own.receiver().map(takes) == Some(borrow));
    let methods = Vec::from_iter(methods.map(|own| &own.ident));
    if methods.is_empty() {
        return TokenStream::new();
    }
    let (private, own) = (private(), &*block.self_ty);
    let deref_to = |target| {
        (
            quote!(Q: ::core::ops::Deref<Target = #target>),
            quote!(&'__omp mut Q),
        )
    };
    let (name, places) = match (borrow, own) {
        (None, _) => (format_ident!("{name}Taking"), vec![deref_to(quote!(#own))]),
        (Some(true), _) => (
            format_ident!("{name}Changing"),
            vec![
                deref_to(quote!(&'__omp mut #own)),
                (quote!(), quote!(&'__omp #own)),
            ],
        ),
        (Some(false), _) => {
            let mut places = vec![deref_to(quote!(&'__omp #own))];
            places.extend(match own {
                Type::Slice(syn::TypeSlice { elem, .. }) => vec![
                    deref_to(quote!(#own)),
                    (
                        quote!(const LENGTH: usize),
                        quote!(&'__omp mut [#elem; LENGTH]),
                    ),
                ],
                Type::Path(text) if text.path.is_ident("str") => vec![deref_to(quote!(#own))],
                _ => vec![(quote!(), quote!(#own))],
            });
            (format_ident!("{name}Borrowing"), places)
        }
    };
    let (parameters, bounds) = (block.generics.params.iter(), &block.generics.where_clause);
    let parameters = quote!(#(#parameters,)*);
    let arguments = &block.trait_.as_ref().expect("it has a trait").1.segments[0].arguments;
    let arguments = match arguments {
        syn::PathArguments::AngleBracketed(arguments) => Vec::from_iter(&arguments.args),
        _ => Vec::new(),
    };
    let impls = places.iter().enumerate().map(|(which, (extra, place))| {
        quote!(impl<'__omp, #parameters #extra> #name<#(#arguments,)* #which> for #place where #own: '__omp, #bound {})
    });
    debug_assert!(
        bounds.is_none(),
        "a probed impl has its bounds on its parameters"
    );
    quote! {
        #[allow(clippy::all)]
        pub trait #name<#parameters const WHICH: usize>: Sized {
            #(fn #methods(self) -> #private::lookup::Reached { #private::lookup::Reached })*
        }
        #(#impls)*
    }
}
