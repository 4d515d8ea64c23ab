//! Registers a declared function that may reach a region as a value.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Block, FnArg, GenericParam, ItemImpl, Signature, Visibility, parse_quote};

use super::{bounds, sibling_name};
use crate::expand::translate::allow_all;
use crate::parse::paths::private;
use crate::parse::syntax::{has_word, name_of};
use crate::resolve::survey::survey;

/// `block` is the inherent `impl` that the function is in, if any.
pub fn register(
    signature: &Signature,
    visibility: &Visibility,
    block: Option<&ItemImpl>,
    body: &mut Block,
) -> Option<TokenStream> {
    let (name, survey) = (&signature.ident, survey());
    let is_lifetime = |own: &GenericParam| matches!(own, GenericParam::Lifetime(_));
    let types = Vec::from_iter(signature.inputs.iter().map(|input| match input {
        FnArg::Receiver(syn::Receiver { ty, .. }) | FnArg::Typed(syn::PatType { ty, .. }) => &**ty,
    }));
    let (lifetimes, output) = (&signature.generics.params, &signature.output);
    let pointer = quote!(for<#lifetimes> fn(#(#types),*) #output);
    let has_one_type = lifetimes.iter().all(is_lifetime)
        && !signature
            .generics
            .lifetimes()
            .any(|own| own.colon_token.is_some())
        && signature.generics.where_clause.is_none()
        && block.is_none_or(|own| own.generics.params.is_empty() && own.trait_.is_none())
        && !has_word(pointer.clone(), &|word| word == "impl")
        && signature.abi.is_none()
        && types.len() <= crate::expand::translate::MAX_TIED_ARITY;
    let is_exported = matches!(visibility, Visibility::Public(_)) && survey.is_library();
    let is_value = survey.may_be_value(&name_of(name), block.is_some());
    (has_one_type && (is_value || (is_exported && block.is_none()))).then_some(())?;

    let (private, allow) = (private(), allow_all());
    let (path, sibling, pointer) = match block.map(|own| &own.self_ty) {
        // An elided lifetime would mean another thing in a pointer's type.
        Some(own) if own.to_token_stream().to_string().contains('\'') => return None,
        Some(own) => {
            let sibling = sibling_name(name);
            let pointer = bounds::without_self(pointer, own, None, &[]);
            (quote!(<#own>::#name), quote!(<#own>::#sibling), pointer)
        }
        None => (quote!(#name), quote!(#name::declare_target), pointer),
    };
    if is_value && survey.has_text("fn(") && signature.constness.is_none() {
        (body.stmts).insert(0, parse_quote!((#private::functions::ONE_ADDRESS)();));
    }
    Some(quote! {
        #allow
        const _: () = {
            fn __omp_function() -> #private::functions::Function {
                let slot = #private::slot();
                if false { #private::function(slot, #path, #sibling); }
                #private::functions::function(#path, #path as #pointer, slot)
            }
            #private::inventory::submit!(#private::functions::Registration(__omp_function));
        };
    })
}
