//! Impls of `std`'s traits, which have no room for siblings.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{
    Error, FnArg, GenericArgument, ImplItem, ImplItemFn, ItemImpl, PathArguments, Result, Type,
    parse_quote,
};

use super::sibling::{Owner, Sibling};
use crate::expand::translate::{allow_all, imports};
use crate::parse::paths::{local, private};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::flow::with_program;

const BINARY: &[&str] = &[
    "Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr",
];
/// Device code calls no method of theirs.
const NOTHING_TO_ADD: &[&str] = &["Copy", "Eq", "FusedIterator"];
/// The traits that the lowering finds from a value's type, with the methods that it may call.
const FOUND_BY_TYPE: &[(&str, &[&str])] = &[
    ("PartialEq", &["eq", "ne"]),
    ("PartialOrd", &["partial_cmp", "lt", "le", "gt", "ge"]),
    ("Ord", &["cmp", "min", "max"]),
    ("Clone", &["clone"]),
    ("Default", &["default"]),
    ("IndexMut", &["index_mut"]),
    ("Deref", &["deref"]),
    ("DerefMut", &["deref_mut"]),
    ("Iterator", &["next"]),
    ("DoubleEndedIterator", &["next_back"]),
    ("IntoIterator", &["into_iter"]),
];
const UNSUPPORTED: &[&str] = &["Drop", "Display", "Debug", "TryFrom", "Into", "AsRef"];

/// What goes beside the impl, or `None` if its trait is not one of `std`'s.
pub fn expand(block: &ItemImpl) -> Result<Option<TokenStream>> {
    let Some((_, path, _)) = &block.trait_ else {
        return Ok(None);
    };
    let last = path.segments.last().expect("a path has a segment");
    let name = last.ident.to_string();
    let argument = match &last.arguments {
        PathArguments::AngleBracketed(arguments)
            if let Some(GenericArgument::Type(ty)) = arguments.args.first() =>
        {
            ty.clone()
        }
        _ => parse_quote!(Self),
    };
    let mut right = match name.as_str() {
        _ if NOTHING_TO_ADD.contains(&name.as_str()) => return Ok(Some(TokenStream::new())),
        _ if UNSUPPORTED.contains(&name.as_str()) => {
            let message = format!(
                "device code can't use an impl of `{name}`: remove the attribute, and give the type a `#[declare_target]` method for what device code needs"
            );
            return Err(Error::new_spanned(path, message));
        }
        _ if BINARY.contains(&name.trim_end_matches("Assign")) => argument,
        "Index" | "IndexMut" | "From" | "Sum" | "Product" | "PartialEq" | "PartialOrd" => argument,
        "Neg" | "Not" | "Ord" | "Clone" | "Default" | "Deref" | "DerefMut" => parse_quote!(()),
        "Iterator" | "DoubleEndedIterator" | "IntoIterator" => parse_quote!(()),
        _ => return Ok(None),
    };
    let by_type = FOUND_BY_TYPE.iter().find(|(own, _)| *own == name);
    let functions = block.items.iter().filter_map(|item| match item {
        ImplItem::Fn(function) => Some(function.clone()),
        _ => None,
    });
    let mut functions = Vec::from_iter(functions.filter(|function| {
        by_type.is_none_or(|(_, wanted)| wanted.iter().any(|own| function.sig.ident == own))
    }));
    let mut with_output = path.clone();
    if name == "IndexMut" {
        with_output = parse_quote!(::core::ops::Index<#right>);
    } else if name == "DerefMut" {
        with_output = parse_quote!(::core::ops::Deref);
    } else if name == "DoubleEndedIterator" {
        with_output = parse_quote!(::core::iter::Iterator);
    }
    (functions.iter_mut()).for_each(|own| QualifyOutput(&with_output).visit_impl_item_fn_mut(own));
    // rustc reports the missing method.
    let Some(function) = functions.first() else {
        return Ok(Some(TokenStream::new()));
    };
    // The operand of `sum` and `product` is the iterator, whose type the method is generic over.
    let mut generics = block.generics.clone();
    if let Some(iterator) = function.sig.generics.type_params().next() {
        let name = &iterator.ident;
        right = parse_quote!(#name);
        generics.params.push(iterator.clone().into());
        let bounds = function.sig.generics.where_clause.iter();
        let bounds = bounds.flat_map(|clause| clause.predicates.clone());
        generics.make_where_clause().predicates.extend(bounds);
    }
    let (own, (parameters, _, bounds)) = (&block.self_ty, generics.split_for_impl());
    let owner = Owner {
        self_type: Some(own),
        trait_path: Some(path),
        ..Owner::default()
    };
    let (private, allow, imports, marker) =
        (private(), allow_all(), imports(), format_ident!("{name}"));
    let (method, arguments) = (&function.sig.ident, &last.arguments);
    // A trait of the user's may have the same name.
    let is_std = function.sig.generics.params.is_empty().then(|| {
        quote_spanned! {last.ident.span()=>
            __omp::lookup::same(<Self as #path>::#method, <Self as __omp::lookup::std_traits::#marker #arguments>::#method);
        }
    });
    if by_type.is_none() {
        let mut describe = closure(function, owner)?;
        if name == "Index" {
            let (table, shared) = (local("table"), describe);
            describe = quote!(|#table: &mut __omp::Table| {
                use __omp::impls::{Found as _, NotFound as _};
                (#shared)(#table);
                #table.with_index_mut((&&__omp::impls::Probe::<Self, __omp::operators::IndexMut, #right>::NEW).omp_declared());
            });
        }
        return Ok(Some(quote! {
            impl #parameters #private::DeviceOperator<#private::operators::#marker, #right> for #own #bounds {
                #allow fn describer() -> impl #private::Describe { #imports #is_std #describe }
            }
        }));
    }
    let names = functions
        .iter()
        .map(|function| function.sig.ident.to_string());
    let closures = functions.iter().map(|function| closure(function, owner));
    let (closures, wanted) = (closures.collect::<Result<Vec<_>>>()?, local("name"));
    let markers = format_ident!(
        "{}",
        if name.ends_with("Iterator") {
            "impls"
        } else {
            "operators"
        }
    );
    let mut beside = quote! {
        impl #parameters #private::impls::DeviceImpl<#private::#markers::#marker, #right> for #own #bounds {
            #allow
            fn method(#wanted: &::core::primitive::str) -> ::core::option::Option<#private::Witness> {
                #imports
                #is_std
                match #wanted {
                    #(#names => __omp::impls::described(#closures),)*
                    _ => ::core::option::Option::None,
                }
            }
        }
    };
    if name == "Deref" {
        beside.extend(indexing_through(block));
    }
    // A generic type's derive can't see an impl that has bounds of its own, but a call of `cmp` can.
    if let Some(compare) = functions
        .iter()
        .find(|function| function.sig.ident == "cmp")
        && block.generics.type_params().next().is_some()
    {
        let sibling = Sibling::method(&compare.sig, Some(&compare.block), owner)
            .expand(&parse_quote!(pub))?;
        beside.extend(quote!(impl #parameters #own #bounds { #sibling }));
    }
    Ok(Some(beside))
}

/// `[]` on a type with no `Index` of its own is that of what it derefs to.
fn indexing_through(block: &ItemImpl) -> Option<TokenStream> {
    let (own, private, mut generics) = (&block.self_ty, private(), block.generics.clone());
    let Type::Path(path) = &**own else {
        return None;
    };
    let name = path.path.segments.last()?.ident.to_string();
    (!with_program(|program| program.implements(&name, "Index"))).then_some(())?;
    let operator = quote!(#private::DeviceOperator<#private::operators::Index, __OmpIndex>);
    let target = quote!(<#own as ::core::ops::Deref>::Target);
    generics.params.push(parse_quote!(__OmpIndex));
    (generics.make_where_clause().predicates).push(parse_quote!(#target: #operator));
    let (parameters, _, bounds) = generics.split_for_impl();
    Some(quote! {
        impl #parameters #operator for #own #bounds {
            fn describer() -> impl #private::Describe { <#target as #operator>::describer() }
        }
    })
}

fn closure(function: &ImplItemFn, owner: Owner<'_>) -> Result<TokenStream> {
    Sibling::method(&function.sig, Some(&function.block), owner).describer(|position| {
        let (FnArg::Receiver(syn::Receiver { ty, .. }) | FnArg::Typed(syn::PatType { ty, .. })) =
            &function.sig.inputs[position];
        quote!(__omp::slot::<#ty>())
    })
}

pub fn describer(function: &ImplItemFn, owner: Owner<'_>) -> Result<TokenStream> {
    let (private, allow, imports, describe) =
        (private(), allow_all(), imports(), closure(function, owner)?);
    Ok(quote!(#allow fn describer() -> impl #private::Describe { #imports #describe }))
}

/// `Self::Output` or `Self::Item` means nothing outside the impl that defines it.
struct QualifyOutput<'a>(&'a syn::Path);

impl VisitMut for QualifyOutput<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if let Type::Path(own) = ty
            && let [owner, name] = Vec::from_iter(&own.path.segments)[..]
            && owner.ident == "Self"
            && ["Output", "Target", "Item", "IntoIter"]
                .iter()
                .any(|own| name.ident == own)
        {
            let path = self.0;
            *ty = parse_quote!(<Self as #path>::#name);
        }
        visit_mut::visit_type_mut(self, ty);
    }
}
