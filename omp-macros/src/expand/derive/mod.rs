//! `#[derive(DeviceCopy)]`.
//!
//! The impls are `unsafe`, so that nobody writes a wrong one by accident. They have this macro's
//! spans, which `#![forbid(unsafe_code)]` lets pass.

mod listed;

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Data, DataEnum, DeriveInput, Error, Fields, Generics, Ident, Member, Result, Type, parse_quote,
};

use crate::parse::paths::{local, private, private_at};

/// The bodies of the items of the two impls.
struct Bodies {
    data_type: TokenStream,
    shape: TokenStream,
    encode: TokenStream,
    decode: TokenStream,
}

pub fn expand(item: &DeriveInput) -> Result<TokenStream> {
    let (bodies, types) = match &item.data {
        Data::Struct(data) => (of_struct(item, &data.fields), types_of([&data.fields])),
        Data::Enum(data) => {
            let fields = data.variants.iter().map(|variant| &variant.fields);
            (of_enum(item, data)?, types_of(fields))
        }
        Data::Union(data) => {
            let message = "a union can't be `DeviceCopy`: use an enum";
            return Err(Error::new_spanned(data.union_token, message));
        }
    };
    if let Some(lifetime) = item.generics.lifetimes().next() {
        let message = "a type that borrows can't be `DeviceCopy`: remove the derive, and name its \
                       fields in the region one by one, as in `grid.u`. If device code makes its \
                       values, put `#[declare_target]` on it";
        return Err(Error::new_spanned(lifetime, message));
    }
    Ok(impls(item, &types, bodies))
}

fn types_of<'a>(fields: impl IntoIterator<Item = &'a Fields>) -> Vec<&'a Type> {
    fields
        .into_iter()
        .flatten()
        .map(|field| &field.ty)
        .collect()
}

fn impls(item: &DeriveInput, types: &[&Type], bodies: Bodies) -> TokenStream {
    let private = private();
    let mut generics = item.generics.clone();
    // Bounds on the fields, not the parameters, admit `PhantomData<Unit>` and `T::Real`.
    if generics.type_params().next().is_some() {
        let predicates = &mut generics.make_where_clause().predicates;
        predicates.push(parse_quote! {
            Self: ::core::marker::Copy + ::core::marker::Send + ::core::marker::Sync + 'static
        });
        for ty in types {
            predicates.push(parse_quote!(#ty: #private::data::DeviceCopy));
        }
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let (name, value, bytes) = (&item.ident, local("value"), local("bytes"));
    let Bodies {
        data_type,
        shape,
        encode,
        decode,
    } = bodies;
    let value_impl = value_impl(item, &generics, &data_type);
    quote! {
        #value_impl

        #[automatically_derived]
        impl #parameters #private::host::reduce::methods::Reducible for #name #arguments #bounds {
            type Element = Self;

            fn omp_flatten(#value: &mut [Self]) -> &mut [Self] { #value }
        }

        #[automatically_derived]
        impl #parameters #private::host::Undivided for #name #arguments #bounds {}

        #[automatically_derived]
        unsafe impl #parameters #private::data::DeviceCopy for #name #arguments #bounds {
            const OMP_SHAPE: &'static #private::data::Shape = &#shape;

            #[inline]
            fn omp_encode(#value: &Self, #bytes: &mut [::core::primitive::u8]) { #encode }

            #[inline]
            fn omp_decode(#bytes: &[::core::primitive::u8]) -> Self { #decode }
        }
    }
}

pub fn value_impl(item: &DeriveInput, generics: &Generics, data_type: &TokenStream) -> TokenStream {
    let (private, (parameters, arguments, bounds)) = (private(), generics.split_for_impl());
    let (name, derives) = (&item.ident, listed::Derives::of(item));
    let traits = ["PartialEq", "PartialOrd", "Ord", "Clone", "Default"].map(|wanted| {
        let (marker, is_derived) = (format_ident!("{wanted}"), derives.has(wanted));
        let right = wanted.starts_with("Partial").then(|| quote!(Self));
        quote!(__omp::choose((&&__omp::Probe::<Self, #private::operators::#marker, #right>::NEW).omp_declared(), #is_derived))
    });
    let is_default = |variant: &syn::Variant| {
        variant
            .attrs
            .iter()
            .any(|own| own.path().is_ident("default"))
    };
    let default_variant = match &item.data {
        Data::Enum(data) => data.variants.iter().position(is_default).unwrap_or(0),
        _ => 0,
    };
    let hidden =
        ["clone", "cmp", "partial_cmp"].map(|method| match item.generics.params.is_empty() {
            true => {
                let inherent =
                    crate::expand::declare::inherent::undeclared(name, &format_ident!("{method}"));
                quote!(#inherent.map(|_| #method))
            }
            false => quote!(::core::option::Option::None),
        });
    quote! {
        #[automatically_derived]
        unsafe impl #parameters #private::data::DeviceValue for #name #arguments #bounds {
            fn data_type() -> #private::DataType {
                use #private::impls::{self as __omp, Derefs as _, Found as _, NotFound as _};
                #private::DataType::with_impls(#data_type, __omp::Impls {
                    ids: __omp::ids::<Self>(),
                    traits: [#(#traits),*],
                    default_variant: #default_variant,
                    derefs: (&&__omp::Probe::<Self, ()>::NEW).omp_derefs(),
                    hidden: [#(#hidden),*],
                })
            }
        }
    }
}

fn of_struct(item: &DeriveInput, fields: &Fields) -> Bodies {
    let (private, value, own) = (private(), local("value"), own_shape());
    let (name, names) = (item.ident.unraw().to_string(), field_names(fields));
    let members = fields.iter().zip(fields.members()).map(|(field, member)| {
        let ty = device_copy(&field.ty);
        quote!(#private::data::Member::field(#ty::OMP_SHAPE, ::core::mem::offset_of!(Self, #member)))
    });
    let Codec {
        pattern,
        encode,
        decode,
    } = Codec::new(&quote!(Self), fields, 0);
    Bodies {
        data_type: quote!(#own.describe_struct(#name, #names)),
        shape: quote!(#private::data::Shape::of_struct::<Self>([#(#members),*])),
        encode: quote!(let #pattern = *#value; #encode),
        decode,
    }
}

pub fn tag_type(item: &DeriveInput, data: &DataEnum) -> Result<Type> {
    Ok(match data.variants.len() {
        0 => {
            let message = "an enum with no variants has no value to copy: remove the derive";
            return Err(Error::new_spanned(&item.ident, message));
        }
        1..=0x100 => parse_quote!(::core::primitive::u8),
        0x101..=0x1_0000 => parse_quote!(::core::primitive::u16),
        _ => parse_quote!(::core::primitive::u32),
    })
}

fn of_enum(item: &DeriveInput, data: &DataEnum) -> Result<Bodies> {
    let tag = tag_type(item, data)?;
    let (private, own) = (private(), own_shape());
    let (value, bytes, tag_codec) = (local("value"), local("bytes"), device_copy(&tag));
    let (mut members, mut encode, mut decode) = (vec![&tag], Vec::new(), Vec::new());
    for (position, variant) in data.variants.iter().enumerate() {
        let name = &variant.ident;
        let codec = Codec::new(&quote!(Self::#name), &variant.fields, members.len());
        members.extend(types_of([&variant.fields]));
        let (pattern, payload, built) = (codec.pattern, codec.encode, codec.decode);
        let number = Literal::usize_unsuffixed(position);
        encode.push(quote!(#pattern => { #tag_codec::omp_encode(&#number, #bytes); #payload }));
        // A tag that a race left out of range gives the last variant.
        decode.push(match position + 1 == data.variants.len() {
            true => quote!(_ => #built),
            false => quote!(#number => #built),
        });
    }
    let name = item.ident.unraw().to_string();
    let fields = data
        .variants
        .iter()
        .map(|variant| field_names(&variant.fields));
    let variants = describe_variants(item, data, fields.collect());
    let members = members.into_iter().map(device_copy);
    Ok(Bodies {
        data_type: quote!(#own.describe_enum(#name, &[#(#variants),*])),
        shape: quote! {
            #private::data::Shape::encoded::<Self>([
                #(#private::data::Member::of_enum(#members::OMP_SHAPE)),*
            ])
        },
        encode: quote!(match *#value { #(#encode)* }),
        decode: quote!(match #tag_codec::omp_decode(#bytes) { #(#decode),* }),
    })
}

/// Each variant's name, discriminant and entry of `fields`.
pub fn describe_variants(
    item: &DeriveInput,
    data: &DataEnum,
    fields: Vec<TokenStream>,
) -> Vec<TokenStream> {
    let representation = representation(item);
    let (mut written, mut since) = (quote!(0), 0_i128);
    let describe = |(variant, fields): (&syn::Variant, TokenStream)| {
        if let Some((_, expression)) = &variant.discriminant {
            (written, since) = (expression.to_token_stream(), 0);
        }
        let name = variant.ident.unraw().to_string();
        let discriminant = quote! {
            (::core::convert::identity::<::core::primitive::#representation>(#written)
                as ::core::primitive::i128).wrapping_add(#since)
        };
        since += 1;
        quote!((#name, #discriminant, #fields))
    };
    data.variants.iter().zip(fields).map(describe).collect()
}

/// The integer type of an enum's discriminants.
fn representation(item: &DeriveInput) -> Ident {
    let attributes = item
        .attrs
        .iter()
        .filter(|attr| attr.path().is_ident("repr"));
    let lists = attributes.filter_map(|attr| attr.meta.require_list().ok());
    let words = lists.flat_map(|list| list.tokens.clone());
    let mut words = words.filter_map(|word| syn::parse2::<Ident>(word.into()).ok());
    let integer = words.find(|word| word.to_string().starts_with(['i', 'u']));
    integer.unwrap_or_else(|| parse_quote!(isize))
}

/// The code for the fields of a struct or of one variant.
struct Codec {
    /// Binds copies, because a field of a packed struct can't be borrowed.
    pattern: TokenStream,
    encode: TokenStream,
    decode: TokenStream,
}

impl Codec {
    /// `first` is the position of the first field among the shape's members.
    fn new(path: &TokenStream, fields: &Fields, first: usize) -> Self {
        let (own, bytes) = (own_shape(), local("bytes"));
        let members: Vec<_> = fields.members().collect();
        let types: Vec<_> = fields.iter().map(|field| device_copy(&field.ty)).collect();
        let positions: Vec<_> = (first..first + fields.len()).collect();
        let copies: Vec<_> = positions
            .iter()
            .map(|n| local(&format!("field_{n}")))
            .collect();
        Self {
            pattern: quote!(#path { #(#members: #copies),* }),
            encode: quote!(#(#types::omp_encode(&#copies, &mut #bytes[#own.offset(#positions)..]);)*),
            decode: quote!(#path { #(#members: #types::omp_decode(&#bytes[#own.offset(#positions)..])),* }),
        }
    }
}

fn field_names(fields: &Fields) -> TokenStream {
    let names = fields.members().map(|member| match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    });
    quote!(&[#(#names),*])
}

fn own_shape() -> TokenStream {
    let private = private();
    quote!(<Self as #private::data::DeviceCopy>::OMP_SHAPE)
}

/// Every use has the same span, so that a field that isn't `DeviceCopy` gets one error.
fn device_copy(ty: &Type) -> TokenStream {
    let private = private_at(ty.span());
    quote_spanned!(ty.span()=> <#ty as #private::data::DeviceCopy>)
}
