//! Follows the written types of a generic function's parameters to its variables and their fields.
//!
//! A type here stands for anything with the same elements, so `a.iter()` has the type of `a`. What
//! the syntax doesn't show has no type.

use std::collections::HashMap;

use proc_macro2::Ident;
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{
    Data, DeriveInput, Expr, FnArg, GenericArgument, Generics, Member, Pat, PathArguments,
    Signature, Token, Type, parse_quote,
};

use crate::parse::syntax::{as_ident, has_word, name_of, unwrapped};
use crate::parse::visitors::visit::Visit;
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::survey::{Kind, survey};

/// The methods whose results have the elements of their receivers. `par_` may come first, and `_mut` last.
const KEEPING: &str = "and array_windows as_slice as_mut_slice axis_iter chain chunks chunks_exact \
    clone cloned collect concat copied enumerate expect filter first flatten get into_iter \
    into_par_iter iter last outer_iter rev rows skip slice split_at step_by take to_owned to_vec \
    unwrap view windows zip";

pub fn keeps_elements(method: &Ident) -> bool {
    let name = name_of(method);
    let name = name.trim_start_matches("par_").trim_end_matches("_mut");
    KEEPING.split(' ').any(|own| own == name)
}

/// Whether it is a variable, or a field of one.
pub fn is_place(expr: &Expr) -> bool {
    match unwrapped(expr) {
        Expr::Field(own) => is_place(&own.base),
        other => as_ident(other).is_some(),
    }
}

/// The arguments of a macro that takes a list, or the item and the length of `vec![item; length]`.
pub fn macro_arguments(call: &syn::Macro) -> Vec<Expr> {
    let list = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
    let pair = |_| call.parse_body_with(Punctuated::<Expr, Token![;]>::parse_terminated);
    (list.map(Vec::from_iter))
        .or_else(|error| pair(error).map(Vec::from_iter))
        .unwrap_or_default()
}

fn types_among(arguments: &syn::AngleBracketedGenericArguments) -> impl Iterator<Item = &Type> {
    arguments.args.iter().filter_map(|own| match own {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    })
}

pub fn turbofish(call: &syn::ExprMethodCall) -> impl Iterator<Item = &Type> {
    call.turbofish.iter().flat_map(types_among)
}

fn arguments_of(segment: &syn::PathSegment) -> Vec<Type> {
    match &segment.arguments {
        PathArguments::AngleBracketed(own) => types_among(own).cloned().collect(),
        _ => Vec::new(),
    }
}

/// A generic struct or enum of the source, with the types that a path gives it.
struct Instance {
    is_device_copy: bool,
    fields: Vec<(Member, Type)>,
}

impl Instance {
    fn of(segment: &syn::PathSegment) -> Option<Self> {
        struct Substitution(HashMap<Ident, Type>);
        impl VisitMut for Substitution {
            fn visit_type_mut(&mut self, ty: &mut Type) {
                match ty {
                    Type::Path(own)
                        if let Some(given) = self.0.get(&own.path.segments[0].ident) =>
                    {
                        let rest = own.path.segments.iter().skip(1);
                        let whole = syn::parse2(quote::quote!(#given #(::#rest)*));
                        *ty = whole.unwrap_or(parse_quote!(()));
                    }
                    _ => visit_mut::visit_type_mut(self, ty),
                }
            }
        }
        // A type of the user's that has one of these names is in scope in few places.
        if ["Box", "Option", "Result", "Vec"]
            .iter()
            .any(|own| segment.ident == own)
        {
            return None;
        }
        let mut all = survey().nearest(&name_of(&segment.ident), Kind::Type);
        // Of two types with one name, that which asks less of its parameters does less harm.
        all.sort_by_key(|own| own.is_device_copy);
        let arguments = arguments_of(segment);
        let (own, item) = all.iter().find_map(|own| {
            let item = syn::parse_str::<DeriveInput>(&own.source).ok()?;
            (item.generics.type_params().count() >= arguments.len()).then_some((own, item))
        })?;
        let names = item.generics.type_params().map(|own| own.ident.clone());
        let given = arguments
            .into_iter()
            .chain(std::iter::repeat(parse_quote!(())));
        let mut substitution = Substitution(names.zip(given).collect());
        let variants = match &item.data {
            Data::Struct(own) => vec![&own.fields],
            Data::Enum(own) => own.variants.iter().map(|own| &own.fields).collect(),
            Data::Union(_) => Vec::new(),
        };
        let each = variants.into_iter().flat_map(|own| own.members().zip(own));
        // A type may hold itself.
        let is_own = |word: &str| item.ident == word || word == "Self";
        let each = each.filter(|(_, own)| !has_word(own.ty.to_token_stream(), &is_own));
        let mut fields = Vec::from_iter(each.map(|(member, own)| (member, own.ty.clone())));
        (fields.iter_mut()).for_each(|(_, ty)| substitution.visit_type_mut(ty));
        Some(Self {
            is_device_copy: own.is_device_copy,
            fields,
        })
    }
}

struct Variable {
    name: String,
    types: Vec<Type>,
    is_mutable: bool,
}

pub struct Variables<'a> {
    parameters: Vec<String>,
    self_type: Option<&'a Type>,
    in_scope: Vec<Variable>,
}

impl<'a> Variables<'a> {
    pub fn new(generics: &[&Generics], self_type: Option<&'a Type>, signature: &Signature) -> Self {
        let parameters = generics.iter().flat_map(|own| own.type_params());
        let mut variables = Self {
            parameters: parameters.map(|own| name_of(&own.ident)).collect(),
            self_type,
            in_scope: Vec::new(),
        };
        for input in &signature.inputs {
            match input {
                FnArg::Typed(own) => variables.bind(&own.pat, vec![(*own.ty).clone()]),
                FnArg::Receiver(own) => variables.in_scope.push(Variable {
                    name: "self".to_owned(),
                    types: vec![(*own.ty).clone()],
                    is_mutable: own.mutability.is_some(),
                }),
            }
        }
        variables
    }

    pub fn depth(&self) -> usize {
        self.in_scope.len()
    }

    pub fn truncate(&mut self, depth: usize) {
        self.in_scope.truncate(depth);
    }

    /// Whether it is a parameter, a type of one such as `K::Input`, or an `impl Trait`.
    pub fn is_generic(&self, ty: &Type) -> bool {
        match ty {
            Type::Path(own) if let Some(inner) = &own.qself => self.is_generic(&inner.ty),
            Type::Path(own) => (self.parameters).contains(&name_of(&own.path.segments[0].ident)),
            other => matches!(other, Type::ImplTrait(_)),
        }
    }

    /// The types directly inside `ty`, and whether they must be plain data, if `ty` settles that.
    pub fn contents(&self, ty: &Type) -> (Vec<Type>, Option<bool>) {
        match ty {
            Type::Reference(own) => (vec![(*own.elem).clone()], Some(false)),
            Type::Array(syn::TypeArray { elem, .. })
            | Type::Slice(syn::TypeSlice { elem, .. })
            | Type::Group(syn::TypeGroup { elem, .. })
            | Type::Paren(syn::TypeParen { elem, .. }) => (vec![(**elem).clone()], None),
            Type::Tuple(own) => (own.elems.iter().cloned().collect(), None),
            Type::Path(own) if own.path.is_ident("Self") => {
                (Vec::from_iter(self.self_type.cloned()), None)
            }
            Type::Path(own) if let Some(last) = own.path.segments.last() => {
                let mut arguments = arguments_of(last);
                if arguments.is_empty() || last.ident == "PhantomData" {
                    return (Vec::new(), None);
                }
                match Instance::of(last) {
                    // The derive bounds its fields, and the attribute its parameters.
                    Some(own) if own.is_device_copy => (
                        own.fields.into_iter().map(|own| own.1).collect(),
                        Some(true),
                    ),
                    Some(_) => (arguments, Some(false)),
                    None => {
                        // Another crate's array has its dimensions after its element.
                        arguments.truncate(if last.ident == "Result" { 2 } else { 1 });
                        (arguments, None)
                    }
                }
            }
            _ => (Vec::new(), None),
        }
    }

    fn field(&self, ty: &Type, member: &Member) -> Vec<Type> {
        match (ty, member) {
            (Type::Tuple(own), Member::Unnamed(at)) => {
                Vec::from_iter(own.elems.iter().nth(at.index as usize).cloned())
            }
            (Type::Path(own), _)
                if let Some(own) = own.path.segments.last().and_then(Instance::of) =>
            {
                let named = own.fields.into_iter().filter(|own| own.0 == *member);
                named.map(|own| own.1).collect()
            }
            _ => (self
                .contents(ty)
                .0
                .iter()
                .flat_map(|own| self.field(own, member)))
            .collect(),
        }
    }

    fn find(&self, name: &Ident) -> Option<&Variable> {
        let name = name_of(name);
        self.in_scope.iter().rfind(|own| own.name == name)
    }

    /// Whether the variable that a place is in may be written.
    pub fn is_mutable(&self, place: &Expr) -> bool {
        let is_exclusive =
            |ty: &Type| matches!(ty, Type::Reference(own) if own.mutability.is_some());
        match unwrapped(place) {
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Index(syn::ExprIndex { expr: inner, .. })
            | Expr::Reference(syn::ExprReference { expr: inner, .. }) => self.is_mutable(inner),
            other => (as_ident(other).and_then(|name| self.find(name)))
                .is_some_and(|own| own.is_mutable || own.types.iter().any(is_exclusive)),
        }
    }

    fn types_of_all<'e>(&self, values: impl IntoIterator<Item = &'e Expr>) -> Vec<Type> {
        (values.into_iter().flat_map(|own| self.types_of(own))).collect()
    }

    pub fn types_of(&self, value: &Expr) -> Vec<Type> {
        let gives_its_types = |name: &Ident| {
            let (survey, name) = (survey(), name_of(name));
            let mut all = survey.functions(&name);
            all.any(|own| own.gives_generic)
        };
        match unwrapped(value) {
            other if let Some(name) = as_ident(other) => {
                (self.find(name).map(|own| own.types.clone())).unwrap_or_default()
            }
            Expr::Field(own) => (self.types_of(&own.base).iter())
                .flat_map(|ty| self.field(ty, &own.member))
                .collect(),
            Expr::Index(syn::ExprIndex { expr, .. })
            | Expr::Reference(syn::ExprReference { expr, .. })
            | Expr::Repeat(syn::ExprRepeat { expr, .. })
            | Expr::Try(syn::ExprTry { expr, .. })
            | Expr::Unary(syn::ExprUnary { expr, .. }) => self.types_of(expr),
            Expr::Array(syn::ExprArray { elems, .. })
            | Expr::Tuple(syn::ExprTuple { elems, .. }) => self.types_of_all(elems),
            Expr::Macro(own) if own.mac.path.is_ident("vec") => {
                self.types_of_all(macro_arguments(&own.mac).first())
            }
            Expr::Struct(own) if own.path.is_ident("Self") => vec![parse_quote!(Self)],
            Expr::Struct(own) => self.types_of_all(own.fields.iter().map(|own| &own.expr)),
            Expr::MethodCall(own) if own.turbofish.is_some() => turbofish(own).cloned().collect(),
            Expr::MethodCall(own)
                if keeps_elements(&own.method) || gives_its_types(&own.method) =>
            {
                self.types_of_all([&*own.receiver].into_iter().chain(&own.args))
            }
            Expr::Call(own) if let Expr::Path(path) = &*own.func => {
                let mut segments = path.path.segments.iter().rev();
                let name = &segments.next().expect("a path has a segment").ident;
                let is_among = |names: &[&str]| names.iter().any(|own| name == own);
                let mut types = Vec::new();
                if let Some(parent) = segments.next()
                    && (is_among(&["default", "new", "with_capacity"]) || gives_its_types(name))
                {
                    types.push(parse_quote!(#parent));
                }
                if is_among(&["Some", "from", "from_elem", "zip"]) || gives_its_types(name) {
                    types.extend(self.types_of_all(&own.args));
                }
                types
            }
            _ => Vec::new(),
        }
    }

    fn bind(&mut self, pattern: &Pat, types: Vec<Type>) {
        struct Binder<'v>(&'v mut Vec<Variable>, Vec<Type>);
        impl Visit for Binder<'_> {
            fn visit_pat_ident(&mut self, name: &syn::PatIdent) {
                self.0.push(Variable {
                    name: name_of(&name.ident),
                    types: self.1.clone(),
                    is_mutable: name.mutability.is_some(),
                });
            }
        }
        match pattern {
            Pat::Type(own) if !has_word(own.ty.to_token_stream(), &|word| word == "_") => {
                self.bind(&own.pat, vec![(*own.ty).clone()]);
            }
            Pat::Struct(own) => {
                for field in &own.fields {
                    let own = types.iter().flat_map(|ty| self.field(ty, &field.member));
                    self.bind(&field.pat, own.collect());
                }
            }
            _ => Binder(&mut self.in_scope, types).visit_pat(pattern),
        }
    }

    pub fn bind_to(&mut self, pattern: &Pat, value: Option<&Expr>) {
        let pairs = match (pattern, value.map(unwrapped)) {
            (Pat::Tuple(names), Some(Expr::Tuple(values))) => {
                Vec::from_iter(names.elems.iter().zip(values.elems.iter().map(Some)))
            }
            _ => vec![(pattern, value)],
        };
        let types = Vec::from_iter(pairs.iter().map(|own| self.types_of_all(own.1)));
        for ((pattern, value), types) in pairs.into_iter().zip(types) {
            let first = self.depth();
            self.bind(pattern, types);
            let is_exclusive =
                matches!(value, Some(Expr::Reference(own)) if own.mutability.is_some());
            (self.in_scope[first..].iter_mut()).for_each(|own| own.is_mutable |= is_exclusive);
        }
    }
}
