//! Impls of the traits of `num_traits`, and of other crates that have no attributes.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, ImplItem, ItemImpl, Result};

use super::sibling::Owner;
use super::{inherent, std_traits};
use crate::parse::paths::private;
use crate::parse::syntax::name_of;
use crate::resolve::survey::{Kind, survey};

/// They only give constants, which the host works out.
const OF_CONSTANTS: &[&str] = &["One", "Bounded", "ConstZero", "ConstOne", "FloatConst"];

/// Whether it is a crate whose traits are sure to have no `#[declare_target]`.
pub fn is_foreign(root: &str) -> bool {
    ["std", "core", "num", "num_traits", "rand", "rand_core"].contains(&root)
}

/// The name of a trait, if the source shows it to be from such a crate.
fn foreign_name(path: &syn::Path) -> Option<String> {
    let (survey, path) = (survey(), &path.segments);
    let (first, name) = (name_of(&path[0].ident), name_of(&path.last()?.ident));
    let is_imported = || {
        let outline = survey.file(&Span::call_site().local_file()?)?.outline();
        let mut named = (outline.definitions.iter())
            .filter(|own| own.name == first && own.kind != Kind::Impl)
            .peekable();
        Some(
            named.peek().is_some()
                && named.all(|own| own.kind == Kind::Import && is_foreign(&own.text)),
        )
    };
    let is_known = name == "Zero" || OF_CONSTANTS.contains(&name.as_str());
    let is_foreign = (path.len() > 1 && is_foreign(&first))
        || (is_known && survey.is_complete && !survey.has(&name, Kind::Trait))
        || (!survey.has(&name, Kind::Trait) && is_imported() == Some(true));
    is_foreign.then_some(name)
}

/// What goes beside the impl, or `None` if its trait may have siblings.
pub fn expand(block: &ItemImpl) -> Result<Option<TokenStream>> {
    let Some((_, path, _)) = &block.trait_ else {
        return Ok(None);
    };
    if let Some(beside) = std_traits::expand(block)? {
        return Ok(Some(beside));
    }
    match foreign_name(path).as_deref() {
        None => Ok(None),
        Some("Zero") => of_zero(block, path).map(Some),
        Some(name) if OF_CONSTANTS.contains(&name) || block.items.is_empty() => {
            Ok(Some(TokenStream::new()))
        }
        Some(name) => {
            let message = format!(
                "device code can't use an impl of `{name}`: remove the attribute, and give the type a `#[declare_target]` method for what device code needs"
            );
            Err(Error::new_spanned(path, message))
        }
    }
}

fn of_zero(block: &ItemImpl, path: &syn::Path) -> Result<TokenStream> {
    let test = block.items.iter().find_map(|item| match item {
        ImplItem::Fn(own) if own.sig.ident == "is_zero" => Some(own),
        _ => None,
    });
    // rustc reports the missing method.
    let Some(test) = test else {
        return Ok(TokenStream::new());
    };
    let (own, (parameters, _, bounds)) = (&block.self_ty, block.generics.split_for_impl());
    let mut beside = TokenStream::new();
    let hidden_by = inherent::hiding(block, &test.sig, &mut beside);
    let owner = Owner {
        hidden_by: hidden_by.as_ref(),
        self_type: Some(own),
        trait_path: Some(path),
        ..Owner::default()
    };
    let (private, describer) = (private(), std_traits::describer(test, owner)?);
    // A trait of another crate may have the same name.
    let is_same = quote_spanned! {path.span()=>
        #private::lookup::same(<#own as #path>::is_zero, <#own as #private::lookup::std_traits::Zero>::is_zero)
    };
    Ok(quote! {
        impl #parameters #private::DeviceOperator<#private::operators::Zero, ()> for #own #bounds { #describer }

        #beside
        const _: () = {
            #[allow(dead_code)]
            fn is_same #parameters () #bounds { #is_same; }
        };
    })
}
