//! `#[declare_target]` on a struct or an enum. Unlike a `DeviceCopy` type, it may own or borrow data,
//! and may have fields that a device can't hold.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Generics, Result, parse_quote};

use crate::expand::derive::listed::Derives;
use crate::expand::derive::{FieldTypes, is_packed, value_impls};
use crate::parse::paths::private;
use crate::parse::syntax::name_of;

pub fn expand(item: &DeriveInput) -> Result<TokenStream> {
    // That derive gives it all of this, and more.
    if Derives::of(item).names("DeviceCopy") {
        return Ok(TokenStream::new());
    }
    let (private, mut generics) = (private(), item.generics.clone());
    for parameter in generics.type_params_mut() {
        parameter
            .bounds
            .push(parse_quote!(#private::data::DeviceValue));
    }
    // Nothing can point into it, so it must be plain.
    let types = match is_packed(item) {
        true => FieldTypes::DeviceCopy,
        false => FieldTypes::Any,
    };
    let value_impls = value_impls(item, &generics, types)?;
    let unit_variants = unit_variants(item, &generics);
    Ok(quote!(#value_impls #unit_variants))
}

/// A value of each variant with no fields, against which the host tests a path to a variant.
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
        impl #parameters #private::optional::UnitVariants for #name #arguments #bounds {
            fn unit_variants() -> ::std::vec::Vec<(&'static ::core::primitive::str, Self)> {
                ::std::vec![#((#names, Self::#units {})),*]
            }
        }
    })
}
