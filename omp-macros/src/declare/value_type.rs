//! `#[declare_target]` on a struct or an enum whose values device code makes, and which never
//! cross to or from the host. Unlike a `DeviceCopy` type, it may borrow and need not be `Copy`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Result, parse_quote};

use super::mentions;
use crate::derive::{describe_variants, tag_type, value_impl};
use crate::paths::{private, private_at};
use crate::syntax::{member_name, name_of};

pub fn expand(item: &DeriveInput) -> Result<TokenStream> {
    let (private, name) = (private(), name_of(&item.ident));
    let data_type = match &item.data {
        Data::Struct(data) => {
            let fields = describe_fields(item, &data.fields)?;
            quote!(#private::data::record(#name, #fields))
        }
        Data::Enum(data) => {
            let tag = tag_type(item, data)?;
            let payloads = data.variants.iter();
            let payloads = payloads.map(|variant| describe_fields(item, &variant.fields));
            let variants = describe_variants(item, data, payloads.collect::<Result<_>>()?);
            quote!(#private::data::tagged::<#tag>(#name, [#(#variants),*]))
        }
        Data::Union(_) => unreachable!("the caller matched the kind"),
    };
    let mut generics = item.generics.clone();
    for parameter in generics.type_params_mut() {
        parameter
            .bounds
            .push(parse_quote!(#private::data::DeviceValue));
    }
    let checked = quote_spanned! {item.ident.span()=> {
        const {
            ::core::assert!(
                !::core::mem::needs_drop::<Self>(),
                "device code doesn't run destructors: remove this type's impl of `Drop`"
            )
        };
        #data_type
    }};
    Ok(value_impl(&item.ident, &generics, &checked))
}

fn describe_fields(item: &DeriveInput, fields: &Fields) -> Result<TokenStream> {
    let mut described = Vec::new();
    for (field, member) in fields.iter().zip(fields.members()) {
        let (name, ty) = (member_name(&member), &field.ty);
        let holds = |word: &str| mentions(ty.to_token_stream(), word);
        if holds("Self") || holds(&item.ident.to_string()) {
            let message = "a device can't follow a chain of references: hold an index into a slice";
            return Err(Error::new_spanned(ty, message));
        }
        let private = private_at(ty.span());
        described.push(
            quote_spanned!(ty.span()=> (#name, <#ty as #private::data::DeviceValue>::data_type())),
        );
    }
    Ok(quote!(::std::vec![#(#described),*]))
}
