//! `#[declare_target]` on a struct or an enum whose values device code makes, and which never
//! cross to or from the host. Unlike a `DeviceCopy` type, it may borrow and need not be `Copy`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Generics, Result, parse_quote};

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
    let value_impl = value_impl(&item.ident, &generics, &checked);
    let unit_variants = unit_variants(item, &generics);
    Ok(quote!(#value_impl #unit_variants))
}

/// A variant with no fields is written as a constant is, so it reaches the device as one.
fn unit_variants(item: &DeriveInput, generics: &Generics) -> Option<TokenStream> {
    let Data::Enum(data) = &item.data else {
        return None;
    };
    let units = data
        .variants
        .iter()
        .filter(|variant| variant.fields.is_empty());
    let units = Vec::from_iter(units.map(|variant| &variant.ident));
    let (private, name, names) = (
        private(),
        &item.ident,
        units.iter().map(|unit| name_of(unit)),
    );
    let (parameters, arguments, bounds) = generics.split_for_impl();
    Some(quote! {
        #[automatically_derived]
        #[allow(unreachable_patterns)]
        impl #parameters #private::Bake for #name #arguments #bounds {
            fn witness(&self) -> #private::Witness {
                #private::unit_variant::<Self>(match self {
                    #(Self::#units { .. } => ::core::option::Option::Some(#names),)*
                    _ => ::core::option::Option::None,
                })
            }
        }
    })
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
