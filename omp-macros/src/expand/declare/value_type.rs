//! `#[declare_target]` on a struct or an enum whose values device code makes, and which never
//! cross to or from the host. Unlike a `DeviceCopy` type, it may borrow and need not be `Copy`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Generics, Result, Type, WherePredicate, parse_quote};

use super::mentions;
use crate::expand::derive::{describe_variants, tag_type, value_impl};
use crate::parse::paths::{private, private_at};
use crate::parse::syntax::{member_name, name_of};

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
    let value_impl = value_impl(item, &generics, &checked);
    let unit_variants = unit_variants(item, &generics);
    let (constants, clone) = (struct_constants(item, &generics), clone(item));
    Ok(quote!(#value_impl #unit_variants #constants #clone))
}

/// `generics` with `bound` on each of `types`. With a `for`, a bound that can never hold is no error.
fn bounded<'a>(
    generics: &Generics,
    types: impl IntoIterator<Item = &'a Type>,
    bound: &TokenStream,
) -> Generics {
    let mut generics = generics.clone();
    let each = types
        .into_iter()
        .map(|ty| -> WherePredicate { parse_quote!(for<'__omp> #ty: #bound) });
    generics.make_where_clause().predicates.extend(each);
    generics
}

/// A constant of a struct, as `default()` is, reaches the device field by field.
fn struct_constants(item: &DeriveInput, generics: &Generics) -> Option<TokenStream> {
    let Data::Struct(data) = &item.data else {
        return None;
    };
    // A field of a packed struct can't be borrowed.
    (!has_word(item, "repr", "packed")).then_some(())?;
    let (private, name, members) = (private(), &item.ident, data.fields.members());
    let types = data.fields.iter().map(|field| &field.ty);
    let generics = bounded(generics, types, &quote!(#private::Bake));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    Some(quote! {
        #[automatically_derived]
        impl #parameters #private::Bake for #name #arguments #bounds {
            fn witness(&self) -> #private::Witness {
                #private::Witness::Fields(
                    <Self as #private::data::DeviceValue>::data_type(),
                    ::std::vec![#(#private::Bake::witness(&self.#members)),*],
                )
            }
        }
    })
}

/// `clone` only copies if the type is `Copy`, or if it is derived and each field is.
fn clone(item: &DeriveInput) -> TokenStream {
    let own = [parse_quote!(Self)];
    let types = match &item.data {
        _ if !has_word(item, "derive", "Clone") => Vec::from_iter(&own),
        Data::Struct(data) => data.fields.iter().map(|field| &field.ty).collect(),
        Data::Enum(data) => {
            let fields = data.variants.iter().flat_map(|variant| &variant.fields);
            fields.map(|field| &field.ty).collect()
        }
        Data::Union(_) => unreachable!("the caller matched the kind"),
    };
    let generics = bounded(&item.generics, types, &quote!(::core::marker::Copy));
    let (private, name, (parameters, arguments, bounds)) =
        (private(), &item.ident, generics.split_for_impl());
    quote! {
        #[automatically_derived]
        impl #parameters #private::library::ClonesByCopy for #name #arguments #bounds {}
    }
}

fn has_word(item: &DeriveInput, attribute: &str, word: &str) -> bool {
    let mut named = item
        .attrs
        .iter()
        .filter(|own| own.path().is_ident(attribute));
    named.any(|own| mentions(own.meta.to_token_stream(), word))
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
    let ((parameters, arguments, bounds), listed) = (generics.split_for_impl(), names.clone());
    Some(quote! {
        #[automatically_derived]
        impl #parameters #private::optional::UnitVariants for #name #arguments #bounds {
            fn unit_variants() -> ::std::vec::Vec<(&'static ::core::primitive::str, Self)> {
                ::std::vec![#((#listed, Self::#units {})),*]
            }
        }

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
