//! Whether a type has an inherent method that would hide a trait's.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{ItemImpl, Signature, Type};

use super::sibling::is_generic;
use super::sibling_name;
use crate::parse::paths::private;
use crate::resolve::known::primitive_type;

/// For a method in a trait's impl, adds a function to `beside` that gives [`undeclared`], and gives
/// its name. Inside the impl the trait would be in scope. Only a type of the user's with no generic
/// parameter can be asked.
pub fn hiding(block: &ItemImpl, method: &Signature, beside: &mut TokenStream) -> Option<Ident> {
    let ((_, path, _), ty, method_name) = (block.trait_.as_ref()?, &*block.self_ty, &method.ident);
    let is_concrete = block.generics.params.is_empty()
        && matches!(ty, Type::Path(_) | Type::Group(_))
        && !ty.to_token_stream().to_string().contains(['\'', '&']);
    (is_concrete && primitive_type(ty).is_none() && !is_generic(method)).then_some(())?;
    let key = quote!(#path #ty #method_name).to_string();
    let name = format_ident!(
        "__omp_inherent_{:x}",
        BuildHasherDefault::<DefaultHasher>::new().hash_one(key)
    );
    let body = undeclared(ty, method_name);
    beside.extend(quote! {
        #[allow(dead_code)]
        fn #name() -> ::core::option::Option<&'static ::core::primitive::str> #body
    });
    Some(name)
}

/// An expression for the path of the inherent `method` of `ty`, if it has one with no sibling. In
/// a module of its own, no trait is in scope but one that stands in for a missing method.
pub fn undeclared(ty: &impl ToTokens, method: &Ident) -> TokenStream {
    let (private, sibling) = (private(), sibling_name(method));
    quote!({
        #[no_implicit_prelude]
        #[allow(warnings, unused, unused_qualifications, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
        mod __omp_inherent {
            pub(super) struct Key;
            pub(super) trait Named { type Own: ?::core::marker::Sized; }
            trait Missing { const #method: () = (); const #sibling: () = (); }
            impl<T: ?::core::marker::Sized> Missing for T {}
            pub(super) fn path() -> ::core::option::Option<&'static ::core::primitive::str> {
                #private::impls::undeclared(<<Key as Named>::Own>::#method, <<Key as Named>::Own>::#sibling)
            }
        }
        #[allow(non_local_definitions)]
        impl __omp_inherent::Named for __omp_inherent::Key { type Own = #ty; }
        __omp_inherent::path()
    })
}
