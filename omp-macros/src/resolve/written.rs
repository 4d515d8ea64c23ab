//! The type of a place, where the user has written it out. It only serves to word errors.

use syn::{Expr, GenericArgument, Ident, Member, Pat, PathArguments, Type, parse_quote};

use crate::parse::syntax::{member_name, name_of, unwrapped};
use crate::resolve::survey::{Kind, field_type, gives_own_type, survey};

fn peeled(ty: &Type) -> &Type {
    match ty {
        Type::Reference(own) => peeled(&own.elem),
        Type::Group(syn::TypeGroup { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => {
            peeled(elem)
        }
        _ => ty,
    }
}

fn element(ty: &Type) -> Option<Type> {
    match peeled(ty) {
        Type::Array(syn::TypeArray { elem, .. }) | Type::Slice(syn::TypeSlice { elem, .. }) => {
            Some((**elem).clone())
        }
        Type::Path(own)
            if let Some(last) = own
                .path
                .segments
                .last()
                .filter(|last| last.ident == "Vec" || last.ident == "Mapped")
                && let PathArguments::AngleBracketed(arguments) = &last.arguments
                && let Some(GenericArgument::Type(inner)) = arguments.args.first() =>
        {
            Some(inner.clone())
        }
        _ => None,
    }
}

/// The name of the type behind any references, if it is spelt as one word.
pub fn name(ty: &Type) -> Option<String> {
    match peeled(ty) {
        Type::Path(own) if own.qself.is_none() && own.path.segments.len() == 1 => {
            Some(name_of(&own.path.segments[0].ident))
        }
        _ => None,
    }
}

/// The same for the elements of any slices and `Vec`s, which may also be one of `std`'s collections.
pub fn innermost_name(ty: &Type) -> Option<String> {
    match peeled(ty) {
        _ if let Some(inner) = element(ty) => innermost_name(&inner),
        Type::Path(own)
            if let [root, _, last] = Vec::from_iter(&own.path.segments)[..]
                && root.ident == "std" =>
        {
            Some(name_of(&last.ident)).filter(|name| survey().defined(name, Kind::Type).is_empty())
        }
        _ => name(ty),
    }
}

/// The type at the end of some fields of a `ty`.
pub fn of_fields(ty: &Type, fields: &[Member]) -> Option<Type> {
    (fields.iter()).try_fold(ty.clone(), |ty, field| {
        field_type(&name(&ty)?, &member_name(field))
    })
}

/// `is_integer` says whether an index is surely a number, and so no range.
pub fn of_expr(
    expr: &Expr,
    variable: &dyn Fn(&Ident) -> Option<Type>,
    is_integer: &dyn Fn(&Expr) -> bool,
) -> Option<Type> {
    let of = |inner| of_expr(inner, variable, is_integer);
    match unwrapped(expr) {
        Expr::Path(own) => variable(own.path.get_ident()?),
        Expr::Field(own) => of_fields(&of(&own.base)?, std::slice::from_ref(&own.member)),
        Expr::Reference(own) => of(&own.expr),
        Expr::Unary(own) if matches!(own.op, syn::UnOp::Deref(_)) => of(&own.expr)
            .filter(|ty| matches!(ty, Type::Reference(_)))
            .map(|ty| peeled(&ty).clone()),
        Expr::Index(own) if is_integer(&own.index) => element(&of(&own.expr)?),
        Expr::Struct(own) if let Some(name) = own.path.get_ident() => Some(parse_quote!(#name)),
        Expr::Call(own)
            if let Expr::Path(path) = &*own.func
                && let [.., ty, function] = Vec::from_iter(&path.path.segments)[..]
                && gives_own_type(&name_of(&ty.ident), &name_of(&function.ident)) =>
        {
            let name = &ty.ident;
            Some(parse_quote!(#name))
        }
        _ => None,
    }
}

/// A reference to each item of what a `for` runs over.
pub fn of_items(source: &Expr, of: &dyn Fn(&Expr) -> Option<Type>) -> Option<Type> {
    let whole = match unwrapped(source) {
        Expr::MethodCall(own) if own.method == "iter" || own.method == "iter_mut" => &own.receiver,
        other => other,
    };
    element(&of(whole)?).map(|item| parse_quote!(&(#item)))
}

/// The variable that a pattern is, with the type that it gives.
pub fn of_pattern(pattern: &Pat, otherwise: Option<Type>) -> Option<(Ident, Type)> {
    match pattern {
        Pat::Type(own) => of_pattern(&own.pat, Some((*own.ty).clone())),
        Pat::Ident(own) => Some((own.ident.clone(), otherwise?)),
        _ => None,
    }
}
