//! Impls of `std`'s traits, which have no room for siblings.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Error, FnArg, GenericArgument, ImplItem, ImplItemFn, ItemImpl, PathArguments, Result, Type,
    parse_quote,
};

use super::sibling::{Owner, Sibling};
use crate::paths::private;
use crate::translate::{allow_all, imports};

const BINARY: &[&str] = &[
    "Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr",
];
/// Device code reaches these through another trait, or has the host run them.
const NOTHING_TO_ADD: &[&str] = &["IndexMut", "Default", "Clone", "Copy", "Eq"];
const UNSUPPORTED: &[&str] = &[
    "Iterator",
    "IntoIterator",
    "Deref",
    "DerefMut",
    "Drop",
    "Display",
    "Debug",
    "TryFrom",
    "Into",
    "AsRef",
];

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
    let (method, mut right) = match name.as_str() {
        _ if NOTHING_TO_ADD.contains(&name.as_str()) => return Ok(Some(TokenStream::new())),
        _ if UNSUPPORTED.contains(&name.as_str()) => {
            let message = format!(
                "device code can't use an impl of `{name}`: remove the attribute, and give the type a `#[declare_target]` method for what device code needs"
            );
            return Err(Error::new_spanned(path, message));
        }
        _ if BINARY.contains(&name.trim_end_matches("Assign")) => (None, argument),
        "Index" | "From" => (None, argument),
        "Sum" | "Product" => (None, argument),
        "Neg" | "Not" => (None, parse_quote!(())),
        "PartialEq" => (Some("eq"), argument),
        "PartialOrd" => (Some("partial_cmp"), argument),
        "Ord" => (Some("cmp"), argument),
        _ => return Ok(None),
    };
    let found = block.items.iter().find_map(|item| match item {
        ImplItem::Fn(function) if method.is_none_or(|method| function.sig.ident == method) => {
            Some(function.clone())
        }
        _ => None,
    });
    // rustc reports the missing method.
    let Some(mut function) = found else {
        return Ok(Some(TokenStream::new()));
    };
    QualifyOutput(path).visit_impl_item_fn_mut(&mut function);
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
    if name == "Ord" {
        let sibling = Sibling::method(&function.sig, Some(&function.block), owner)
            .expand(&parse_quote!(pub))?;
        return Ok(Some(quote!(impl #parameters #own #bounds { #sibling })));
    }
    let (private, marker, body) = (
        private(),
        format_ident!("{name}"),
        describer(&function, owner)?,
    );
    Ok(Some(
        quote!(impl #parameters #private::DeviceOperator<#private::operators::#marker, #right> for #own #bounds { #body }),
    ))
}

pub fn describer(function: &ImplItemFn, owner: Owner<'_>) -> Result<TokenStream> {
    let describe = Sibling::method(&function.sig, Some(&function.block), owner).describer(|position| {
        let (FnArg::Receiver(syn::Receiver { ty, .. }) | FnArg::Typed(syn::PatType { ty, .. })) = &function.sig.inputs[position];
        quote!(__omp::any::<#ty>())
    })?;
    let (private, allow, imports) = (private(), allow_all(), imports());
    Ok(quote!(#allow fn describer() -> impl #private::Describe { #imports #describe }))
}

/// `Self::Output` means nothing outside the impl that defines it.
struct QualifyOutput<'a>(&'a syn::Path);

impl VisitMut for QualifyOutput<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if matches!(ty, Type::Path(own) if own.path.segments.iter().map(|segment| segment.ident.to_string()).eq(["Self", "Output"]))
        {
            let path = self.0;
            *ty = parse_quote!(<Self as #path>::Output);
        }
        visit_mut::visit_type_mut(self, ty);
    }
}
