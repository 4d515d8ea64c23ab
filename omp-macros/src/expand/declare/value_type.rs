//! `#[declare_target]` on a struct or an enum. Unlike a `DeviceCopy` type, it may own or borrow data,
//! and may have fields that a device can't hold.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Generics, Ident, Result, Type, parse_quote};

use crate::expand::derive::listed::Derives;
use crate::expand::derive::{FieldTypes, is_packed, value_impls};
use crate::parse::paths::private;
use crate::parse::syntax::name_of;
use crate::parse::visitors::visit_mut::VisitMut;
use crate::resolve::known::is_callable;
use crate::resolve::survey::survey;

pub fn expand(item: &DeriveInput) -> Result<TokenStream> {
    // That derive gives it all of this, and more.
    if Derives::of(item).names("DeviceCopy") {
        return Ok(TokenStream::new());
    }
    let (private, mut generics) = (private(), item.generics.clone());
    let called = called_parameters(item);
    let mut item = item.clone();
    Called(&called).visit_data_mut(&mut item.data);
    let item = &item;
    for parameter in generics
        .type_params_mut()
        .filter(|own| !called.contains(&own.ident))
    {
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

/// The type's parameters that have a bound such as `Fn()`, in its definition or in an `impl`.
fn called_parameters(item: &DeriveInput) -> Vec<Ident> {
    let (survey, name) = (survey(), name_of(&item.ident));
    let outlines = survey
        .mentioning(&name)
        .filter(|_| !item.generics.params.is_empty());
    let methods = outlines.flat_map(|own| &own.definitions);
    let headers =
        methods.filter(|own| own.owner.as_ref() == Some(&name) && own.text.contains("Fn"));
    let blocks = headers.filter_map(|own| syn::parse_str::<syn::ItemImpl>(&own.text).ok());
    let all = Vec::from_iter(
        blocks
            .map(|own| own.generics)
            .chain([item.generics.clone()]),
    );
    let names = item.generics.type_params().map(|own| own.ident.clone());
    (names.filter(|own| {
        all.iter()
            .any(|generics| is_callable(&parse_quote!(#own), generics))
    }))
    .collect()
}

/// Marks the fields that have those types, or refer to them.
struct Called<'a>(&'a [Ident]);

impl VisitMut for Called<'_> {
    fn visit_field_mut(&mut self, field: &mut syn::Field) {
        let (private, ty) = (private(), &field.ty);
        let target = if let Type::Reference(own) = ty {
            &own.elem
        } else {
            ty
        };
        if matches!(target, Type::Path(own) if self.0.iter().any(|name| own.path.is_ident(name))) {
            field.ty = parse_quote!(#private::functions::Called<#ty>);
        }
    }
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
