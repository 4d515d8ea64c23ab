//! `#[derive(DeviceCopy)]`, and the impls that `#[declare_target]` gives a struct or an enum.
//!
//! The impls are `unsafe`, so that nobody writes a wrong one by accident. They have this macro's
//! spans, which `#![forbid(unsafe_code)]` lets pass.

pub mod listed;

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Data, DataEnum, DeriveInput, Error, Fields, Generics, Ident, Member, Result, Type, parse_quote,
};

use crate::parse::paths::{local, private, private_at};
use crate::parse::syntax::take_attribute;

/// The bodies of the items of `DeviceValue`.
struct Bodies {
    data_type: TokenStream,
    shape: TokenStream,
    encode: TokenStream,
    decode: TokenStream,
    /// The items that only a type with more than plain data needs.
    in_place: TokenStream,
}

/// What the fields of a type may be.
#[derive(Clone, Copy, PartialEq)]
pub enum FieldTypes {
    DeviceCopy,
    Any,
}

impl FieldTypes {
    /// The type whose items handle a field. Every use has the same span, so that a field that isn't
    /// `DeviceCopy` gets one error.
    fn of(self, ty: &Type) -> TokenStream {
        let private = private_at(ty.span());
        match self {
            _ if let Type::Verbatim(mirrored) = ty => quote!(<#mirrored>),
            Self::DeviceCopy => quote_spanned!(ty.span()=> <#ty as #private::data::DeviceCopy>),
            Self::Any => quote!(<#private::data::Field<#ty>>),
        }
    }
}

pub fn expand(item: &DeriveInput) -> Result<TokenStream> {
    if let Some(lifetime) = item.generics.lifetimes().next() {
        let message = "a type that borrows can't be `DeviceCopy`: put `#[declare_target]` on it in place of this derive";
        return Err(Error::new_spanned(lifetime, message));
    }
    let mirrored = with_mirrors(item, FieldTypes::DeviceCopy)?;
    let types = match &mirrored.data {
        Data::Struct(data) => types_of([&data.fields]),
        Data::Enum(data) => types_of(data.variants.iter().map(|variant| &variant.fields)),
        Data::Union(data) => {
            let message = "a union can't be `DeviceCopy`: use an enum";
            return Err(Error::new_spanned(data.union_token, message));
        }
    };
    let private = private();
    let mut generics = item.generics.clone();
    // Bounds on the fields, not the parameters, admit `PhantomData<Unit>` and `T::Real`.
    if generics.type_params().next().is_some() {
        let predicates = &mut generics.make_where_clause().predicates;
        predicates.push(parse_quote! {
            Self: ::core::marker::Copy + ::core::marker::Send + ::core::marker::Sync + 'static
        });
        for ty in types.iter().filter(|ty| !matches!(ty, Type::Verbatim(_))) {
            predicates.push(parse_quote!(#ty: #private::data::DeviceCopy));
        }
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let (name, value) = (&item.ident, local("value"));
    let value_impls = value_impls(item, &generics, FieldTypes::DeviceCopy)?;
    Ok(quote! {
        #value_impls

        #[automatically_derived]
        impl #parameters #private::host::reduce::methods::Reducible for #name #arguments #bounds {
            type Element = Self;

            fn omp_flatten(#value: &mut [Self]) -> &mut [Self] { #value }
        }

        #[automatically_derived]
        unsafe impl #parameters #private::data::DeviceCopy for #name #arguments #bounds {}
    })
}

fn types_of<'a>(fields: impl IntoIterator<Item = &'a Fields>) -> Vec<&'a Type> {
    fields
        .into_iter()
        .flatten()
        .map(|field| &field.ty)
        .collect()
}

/// The item with the runtime's handler in place of the type of each field that has `#[remote(Mirror)]`.
fn with_mirrors(item: &DeriveInput, types: FieldTypes) -> Result<DeriveInput> {
    let (mut item, is_plain) = (item.clone(), types == FieldTypes::DeviceCopy);
    let fields = match &mut item.data {
        Data::Struct(data) => Vec::from_iter(&mut data.fields),
        Data::Enum(data) => data
            .variants
            .iter_mut()
            .flat_map(|own| &mut own.fields)
            .collect(),
        Data::Union(_) => Vec::new(),
    };
    for field in fields {
        if let Some(attribute) = take_attribute(&mut field.attrs, "remote") {
            let (mirror, ty, private) = (attribute.parse_args::<Type>()?, &field.ty, private());
            field.ty = Type::Verbatim(quote!(#private::data::Mirrored<#ty, #mirror, #is_plain>));
        }
    }
    Ok(item)
}

/// Only a derive can leave an attribute of its own on a field.
pub fn remove_field_attributes(item: &mut syn::Item) {
    struct Remover;
    impl crate::parse::visitors::visit_mut::VisitMut for Remover {
        fn visit_field_mut(&mut self, field: &mut syn::Field) {
            take_attribute(&mut field.attrs, "remote");
        }
    }
    crate::parse::visitors::visit_mut::VisitMut::visit_item_mut(&mut Remover, item);
}

/// The impls that let a region capture the type, and make its values.
pub fn value_impls(
    item: &DeriveInput,
    generics: &Generics,
    types: FieldTypes,
) -> Result<TokenStream> {
    let item = &with_mirrors(item, types)?;
    let Bodies {
        mut data_type,
        shape,
        encode,
        decode,
        mut in_place,
    } = match &item.data {
        Data::Struct(data) => of_struct(item, &data.fields, types),
        Data::Enum(data) => of_enum(item, data, types)?,
        Data::Union(_) => unreachable!("the caller matched the kind"),
    };
    let (private, (parameters, arguments, bounds)) = (private(), generics.split_for_impl());
    let (name, value, bytes) = (&item.ident, local("value"), local("bytes"));
    let mut import = TokenStream::new();
    if types == FieldTypes::Any {
        data_type = quote!(#private::data::once_inside::<Self>(|| #data_type));
        import = quote!(use #private::data::OpaqueField as _;);
    } else {
        in_place = TokenStream::new();
    }
    let impls = impls(item);
    Ok(quote! {
        #[allow(unused_imports, unused_variables, unreachable_patterns, deprecated)]
        const _: () = {
            #import

            #[automatically_derived]
            unsafe impl #parameters #private::data::DeviceValue for #name #arguments #bounds {
                const OMP_SHAPE: &'static #private::data::Shape = &#shape;

                fn data_type() -> #private::DataType {
                    #private::DataType::with_impls(#data_type, #impls)
                }

                #[inline]
                fn omp_encode(#value: &Self, #bytes: &mut [::core::primitive::u8]) { #encode }

                #[inline]
                fn omp_decode(#bytes: &[::core::primitive::u8]) -> Self { #decode }

                #in_place
            }

            #[automatically_derived]
            impl #parameters #private::data::Capturable for #name #arguments #bounds {}

            #[automatically_derived]
            impl #parameters #private::host::Undivided for #name #arguments #bounds {}
        };
    })
}

fn impls(item: &DeriveInput) -> TokenStream {
    let private = private();
    let (name, derives) = (&item.ident, listed::Derives::of(item));
    let traits = ["PartialEq", "PartialOrd", "Ord", "Clone", "Default", "Deref", "DerefMut"].map(|wanted| {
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
    quote!({
        use #private::impls::{self as __omp, Derefs as _, Drops as _, Found as _, NotFound as _};
        __omp::Impls {
            ids: __omp::ids::<Self>(),
            traits: [#(#traits),*],
            default_variant: #default_variant,
            derefs: (&&__omp::Probe::<Self, ()>::NEW).omp_derefs(),
            drops: (&&__omp::Probe::<Self, ()>::NEW).omp_drops(),
            hidden: [#(#hidden),*],
            iteration: __omp::Iteration {
                next: (&&__omp::Probe::<Self, __omp::Iterator>::NEW).omp_declared(),
                next_back: (&&__omp::Probe::<Self, __omp::DoubleEndedIterator>::NEW).omp_declared(),
                into_iter: [
                    (&&__omp::Probe::<Self, __omp::IntoIterator>::NEW).omp_declared(),
                    (&&__omp::Probe::<&Self, __omp::IntoIterator>::NEW).omp_declared(),
                    (&&__omp::Probe::<&mut Self, __omp::IntoIterator>::NEW).omp_declared(),
                ],
            },
        }
    })
}

pub fn is_packed(item: &DeriveInput) -> bool {
    representations(item).any(|word| word == "packed")
}

fn of_struct(item: &DeriveInput, fields: &Fields, types: FieldTypes) -> Bodies {
    let (private, value, bytes, own) = (private(), local("value"), local("bytes"), own_shape());
    let (name, names) = (item.ident.unraw().to_string(), field_names(fields));
    let members = fields.iter().zip(fields.members()).map(|(field, member)| {
        let ty = types.of(&field.ty);
        quote!(#private::data::Member::field(#ty::OMP_FIELD, ::core::mem::offset_of!(Self, #member)))
    });
    let Codec {
        pattern,
        mut encode,
        decode,
        mut update,
        ..
    } = Codec::new(&quote!(Self), fields, 0, types);
    // A field of a packed struct can't be borrowed, so it is copied.
    if is_packed(item) {
        let (members, copies) = (fields.members(), (0..fields.len()).map(field_variable));
        encode = quote!(#(let #copies = &{ #value.#members };)* #encode);
        update = TokenStream::new();
    } else {
        [encode, update] = [encode, update].map(|code| quote!(let #pattern = #value; #code));
    }
    Bodies {
        data_type: quote!(#own.describe_struct(#name, #names)),
        shape: quote!(#private::data::Shape::of_struct::<Self>([#(#members),*])),
        encode,
        decode,
        in_place: quote! {
            #[inline]
            fn omp_update_fields(#value: &mut Self, #bytes: &[::core::primitive::u8]) { #update }
        },
    }
}

fn tag_type(item: &DeriveInput, data: &DataEnum) -> Result<Type> {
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

fn of_enum(item: &DeriveInput, data: &DataEnum, types: FieldTypes) -> Result<Bodies> {
    let tag = tag_type(item, data)?;
    let (private, own) = (private(), own_shape());
    let (value, bytes, tag_codec) = (
        local("value"),
        local("bytes"),
        FieldTypes::DeviceCopy.of(&tag),
    );
    let (mut update, mut shown, field) = (Vec::new(), Vec::new(), local("field"));
    let (mut members, mut encode, mut decode) = (vec![&tag], Vec::new(), Vec::new());
    for (position, variant) in data.variants.iter().enumerate() {
        let name = &variant.ident;
        let codec = Codec::new(&quote!(Self::#name), &variant.fields, members.len(), types);
        members.extend(types_of([&variant.fields]));
        let (pattern, payload, built) = (codec.pattern, codec.encode, codec.decode);
        let number = Literal::usize_unsuffixed(position);
        encode.push(quote!(#pattern => { #tag_codec::omp_put(&#number, #bytes); #payload }));
        let (updates, shows) = (codec.update, codec.show);
        update.push(quote!(#pattern => { #updates }));
        shown.push(quote!(#pattern => { #shows #number }));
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
    let members = members.into_iter().map(|ty| types.of(ty));
    Ok(Bodies {
        data_type: quote!(#own.describe_enum(#name, &[#(#variants),*])),
        shape: quote! {
            #private::data::Shape::of_enum::<Self>([
                #(#private::data::Member::of_enum(#members::OMP_FIELD)),*
            ])
        },
        encode: quote!(match #value { #(#encode)* }),
        decode: quote!(match #tag_codec::omp_get(#bytes) { #(#decode),* }),
        in_place: quote! {
            fn omp_update_fields(#value: &mut Self, #bytes: &[::core::primitive::u8]) {
                match #value { #(#update)* }
            }

            fn omp_variant(
                #value: &Self,
                #field: &mut dyn ::core::ops::FnMut(::core::primitive::usize, *const ::core::primitive::u8),
            ) -> ::core::primitive::usize {
                match #value { #(#shown)* }
            }
        },
    })
}

/// Each variant's name, discriminant and entry of `fields`.
fn describe_variants(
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

/// The words of its `repr` attributes.
fn representations(item: &DeriveInput) -> impl Iterator<Item = Ident> {
    let attributes = item
        .attrs
        .iter()
        .filter(|attr| attr.path().is_ident("repr"));
    let lists = attributes.filter_map(|attr| attr.meta.require_list().ok());
    let words = lists.flat_map(|list| list.tokens.clone());
    words.filter_map(|word| syn::parse2::<Ident>(word.into()).ok())
}

/// The integer type of an enum's discriminants.
fn representation(item: &DeriveInput) -> Ident {
    let integer = representations(item).find(|word| word.to_string().starts_with(['i', 'u']));
    integer.unwrap_or_else(|| parse_quote!(isize))
}

/// The code for the fields of a struct or of one variant.
struct Codec {
    /// Binds a reference to each field, which the rest use.
    pattern: TokenStream,
    encode: TokenStream,
    decode: TokenStream,
    update: TokenStream,
    show: TokenStream,
}

fn field_variable(member: usize) -> Ident {
    local(&format!("field_{member}"))
}

impl Codec {
    /// `first` is the position of the first field among the shape's members.
    fn new(path: &TokenStream, fields: &Fields, first: usize, types: FieldTypes) -> Self {
        let (own, bytes, field) = (own_shape(), local("bytes"), local("field"));
        let members: Vec<_> = fields.members().collect();
        let types: Vec<_> = fields.iter().map(|field| types.of(&field.ty)).collect();
        let positions: Vec<_> = (first..first + fields.len()).collect();
        let names: Vec<_> = positions.iter().copied().map(field_variable).collect();
        Self {
            pattern: quote!(#path { #(#members: #names),* }),
            encode: quote!(#(#types::omp_put(#names, &mut #bytes[#own.offset(#positions)..]);)*),
            decode: quote!(#path { #(#members: #types::omp_get(&#bytes[#own.offset(#positions)..])),* }),
            update: quote!(#(#types::omp_update(#names, &#bytes[#own.offset(#positions)..]);)*),
            show: quote!(#(#field(#positions, ::core::ptr::from_ref(#names).cast());)*),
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
    quote!(<Self as #private::data::DeviceValue>::OMP_SHAPE)
}
