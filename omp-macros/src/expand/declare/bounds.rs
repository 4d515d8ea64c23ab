//! What a generic bound means on a device.
//!
//! `T: Float` or `T: Add` says nothing of how a device computes with a `T`. So the sibling gets a
//! bound that does, such as `T: DeviceFloat`, and rustc checks it where a region picks the type.

use std::collections::{BTreeMap, HashMap};

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{
    GenericArgument, Generics, ItemTrait, PathArguments, TraitBound, TraitBoundModifier, Type,
    TypeParamBound, WherePredicate, parse_quote,
};

use super::foreign_traits::is_foreign;
use crate::parse::paths::private;
use crate::parse::syntax::{has_word, name_of};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::known::primitive_named;
use crate::resolve::macros::identifiers;
use crate::resolve::survey::{ANY_TYPE, Kind, Marking, survey};

/// Each operator's trait, with its first sign.
const OPERATORS: &[(&str, char)] = &[
    ("Add", '+'),
    ("Sub", '-'),
    ("Mul", '*'),
    ("Div", '/'),
    ("Rem", '%'),
    ("BitAnd", '&'),
    ("BitOr", '|'),
    ("BitXor", '^'),
    ("Shl", '<'),
    ("Shr", '>'),
    ("Neg", '-'),
    ("Not", '!'),
];

/// The supertraits that matter here, of traits of `std`, `num_traits`, `rand` and this crate.
const SUPERTRAITS: &[(&str, &[&str])] = &[
    ("Float", &["Num", "NumCast", "Neg", "Copy"]),
    ("PrimInt", &["Num", "NumCast", "Ord", "Copy"]),
    ("NumAssign", &["Num", "NumAssignOps"]),
    (
        "NumAssignOps",
        &[
            "AddAssign",
            "SubAssign",
            "MulAssign",
            "DivAssign",
            "RemAssign",
        ],
    ),
    ("Signed", &["Num", "Neg"]),
    ("Unsigned", &["Num"]),
    ("Num", &["NumOps", "Zero"]),
    ("NumOps", &["Add", "Sub", "Mul", "Div", "Rem"]),
    ("NumCast", &["ToPrimitive"]),
    ("Zero", &["Add"]),
    ("One", &["Mul"]),
    ("Copy", &["Clone"]),
    ("RngExt", &["Rng"]),
    ("DeviceFloat", &["DeviceNum", "Float"]),
    ("DeviceInt", &["DeviceNum", "PrimInt"]),
    ("DeviceNum", &["DeviceCopy", "NumAssign"]),
    (
        "DeviceCopy",
        &["Copy", "Send", "Sync", "Capturable", "DeviceValue"],
    ),
];

/// Only the built-in numbers have these on a device.
const OF_NUMBERS: &[&str] = &[
    "NumCast",
    "ToPrimitive",
    "FromPrimitive",
    "AsPrimitive",
    "FloatConst",
    "Signed",
    "Unsigned",
];

/// A trait, the bound that gives its methods siblings, and those methods. Every type that gets this
/// far meets the bound, so only a body that names one of them needs it.
const METHODS: &[(&str, &str, &[&str])] = &[
    (
        "FromPrimitive",
        "FromPrimitiveMethods",
        &[
            "from_f32",
            "from_f64",
            "from_i32",
            "from_i64",
            "from_isize",
            "from_u8",
            "from_u32",
            "from_u64",
            "from_usize",
        ],
    ),
    (
        "ToPrimitive",
        "ToPrimitiveMethods",
        &["to_i64", "to_isize", "to_u8", "to_u32", "to_u64"],
    ),
    (
        "Signed",
        "SignMethods",
        &["abs", "abs_sub", "signum", "is_positive", "is_negative"],
    ),
    ("Zero", "GenericZeroMethods", &["is_zero"]),
    ("Ord", "OrdMethods", &["min", "max", "clamp"]),
    ("Clone", "CloneMethods", &["clone"]),
];

/// A type with one of these is no data itself, or a device sees only what it leads to.
const NOT_OF_DATA: &[&str] = &[
    "Data",
    "Deref",
    "Dim",
    "Distribution",
    "Fn",
    "Iterator",
    "RangeBounds",
    "RemoveAxis",
    "Rng",
    "SliceIndex",
    "Storage",
];

/// The name under which [`Traits`] has any trait of the user's.
const OWN: &str = "OwnTrait";

/// The traits that one type is said to have, with their supertraits.
#[derive(Default)]
struct Traits(Vec<(String, TraitBound)>);

/// The bounds of some generics, by the type that each is on.
#[derive(Default)]
pub struct Bounds {
    by_subject: BTreeMap<String, (Type, Traits)>,
}

fn substituted(tokens: TokenStream, by_name: &HashMap<String, TokenStream>) -> TokenStream {
    let each = tokens.into_iter().map(|token| match token {
        TokenTree::Ident(word) if let Some(given) = by_name.get(&word.to_string()) => given.clone(),
        TokenTree::Group(group) => {
            let mut inner = Group::new(group.delimiter(), substituted(group.stream(), by_name));
            inner.set_span(group.span());
            inner.into_token_stream()
        }
        other => other.into(),
    });
    each.collect()
}

fn has_sign(tokens: TokenStream, sign: char) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Punct(own) => own.as_char() == sign,
        TokenTree::Group(group) => has_sign(group.stream(), sign),
        _ => false,
    })
}

fn type_arguments(bound: &TraitBound) -> Vec<&Type> {
    let arguments = bound
        .path
        .segments
        .last()
        .into_iter()
        .flat_map(|last| match &last.arguments {
            PathArguments::AngleBracketed(own) => Vec::from_iter(&own.args),
            _ => Vec::new(),
        });
    arguments
        .filter_map(|own| {
            if let GenericArgument::Type(ty) = own {
                Some(ty)
            } else {
                None
            }
        })
        .collect()
}

/// The definition of a trait of the user's own, without its functions.
fn own_trait(bound: &TraitBound, name: &str) -> Option<Option<ItemTrait>> {
    let (survey, path) = (survey(), &bound.path.segments);
    let mut all = survey.defined(name, Kind::Trait);
    if all.is_empty() || (path.len() > 1 && is_foreign(&path[0].ident.to_string())) {
        return None;
    }
    let here = Span::call_site()
        .local_file()
        .and_then(|path| survey.file(&path).map(|file| file.outline().clone()));
    let named = Vec::from_iter(
        here.iter()
            .flat_map(|own| &own.definitions)
            .filter(|own| own.name == name),
    );
    if named.iter().any(|own| own.kind == Kind::Trait) {
        all = named
            .into_iter()
            .filter(|own| own.kind == Kind::Trait)
            .cloned()
            .collect();
    } else if named
        .iter()
        .any(|own| own.kind == Kind::Import && is_foreign(&own.text))
    {
        return None;
    }
    Some(
        all.iter()
            .all(|own| own.text == all[0].text)
            .then(|| syn::parse_str(&all[0].text).ok())
            .flatten(),
    )
}

/// Whether some type with an operator has `#[declare_target]` in place of `DeviceCopy`.
fn has_operand_that_is_not_copied() -> bool {
    let survey = survey();
    let impls = ["Add", "Mul"]
        .into_iter()
        .flat_map(|name| survey.impls(name).0);
    let mut types =
        impls.flat_map(|own| survey.defined(&own.owner.unwrap_or_default(), Kind::Type));
    types.any(|own| own.marking == Marking::Own && !own.is_device_copy)
}

impl Traits {
    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(own, _)| own == name)
    }

    /// The bound for the kind of number that it is, if it is one and has no such bound yet.
    fn number(&self) -> Option<&'static str> {
        match () {
            () if self.has("DeviceNum") => None,
            () if self.has("Float") => Some("DeviceFloat"),
            () if self.has("PrimInt") => Some("DeviceInt"),
            () => OF_NUMBERS
                .iter()
                .any(|name| self.has(name))
                .then_some("DeviceNum"),
        }
    }

    /// The device's bounds on `subject`, each with its `for<..>`. `code` is what will rely on them.
    fn needs(&self, subject: &Type, code: &TokenStream) -> Vec<TokenStream> {
        let (private, mut needs) = (private(), Vec::new());
        let names = |wanted: &str| {
            survey().leads_to(
                identifiers(code.clone()).iter().map(name_of).collect(),
                &|name| name == wanted,
            )
        };
        let number = self.number();
        let is_number = number.is_some() || self.has("DeviceNum");
        let mut plain = Vec::from_iter(number);
        for (name, bound) in &self.0 {
            let sign = OPERATORS
                .iter()
                .find(|(own, _)| *own == name.trim_end_matches("Assign"))
                .map(|(_, sign)| *sign);
            let (given, lifetimes, marker) = (
                type_arguments(bound).first().copied(),
                &bound.lifetimes,
                format_ident!("{name}"),
            );
            let other = given.unwrap_or(subject);
            let right = match name.as_str() {
                _ if is_number && given.is_none() => continue,
                _ if sign.is_some_and(|sign| {
                    !has_sign(code.clone(), sign) && survey().has_undeclared_impl(name)
                }) =>
                {
                    continue;
                }
                "Neg" | "Not" => quote!(()),
                _ if sign.is_some() => quote!(#other),
                "Sum" | "Product"
                    if !is_number
                        && (names(&name.to_lowercase()) || !survey().has_undeclared_impl(name)) =>
                {
                    quote!(#private::library::bounds::Yielding<#other>)
                }
                "Zero" if names("is_zero") => quote!(()),
                "From" if names("from") || names("into") => quote!(#other),
                _ => continue,
            };
            needs.push(
                quote!(#lifetimes #private::DeviceOperator<#private::operators::#marker, #right>),
            );
        }
        let is_reference = matches!(subject, Type::Reference(_));
        if !is_number
            && !self.has("DeviceCopy")
            && !is_reference
            && (!needs.is_empty() || (self.has("Default") && names("default")))
        {
            let is_copied =
                (self.has("Copy") || !needs.is_empty()) && !has_operand_that_is_not_copied();
            plain.push(if is_copied {
                "DeviceCopy"
            } else {
                "Capturable"
            });
        }
        if !is_number && !needs.is_empty() && names("reduction") {
            needs.push(quote!(#private::host::reduce::methods::Reducible<Element = #subject>));
        }
        needs.extend(self.dispatch().filter(|_| {
            survey().leads_to(
                identifiers(code.clone()).iter().map(name_of).collect(),
                &|name| survey().is_of_object(name),
            )
        }));
        let generators = [("Rng", "DeviceRng"), ("SeedableRng", "DeviceSeedableRng")];
        plain.extend(
            generators
                .iter()
                .filter(|(own, _)| cfg!(feature = "rand") && self.has(own))
                .map(|(_, bound)| bound),
        );
        needs.extend(
            plain
                .iter()
                .map(|name| format_ident!("{name}"))
                .map(|name| quote!(#private::library::bounds::#name)),
        );
        needs
    }

    /// For `P: Trait + ?Sized`, the bound through which device code calls the trait's methods.
    fn dispatch(&self) -> Option<TokenStream> {
        let is_unsized =
            |(_, own): &(_, TraitBound)| matches!(own.modifier, TraitBoundModifier::Maybe(_));
        let (_, own) = self
            .0
            .iter()
            .find(|(name, _)| name == OWN)
            .filter(|_| self.0.iter().any(is_unsized))?;
        let (survey, private, last) = (survey(), private(), own.path.segments.last()?);
        let (name, path) = (name_of(&last.ident), &own.path);
        let is_declared = survey
            .defined(&name, Kind::Trait)
            .iter()
            .any(|own| own.marking != Marking::None);
        // An object must name each of the trait's types.
        let given = last.arguments.to_token_stream();
        let is_given = |item: &syn::TraitItem| matches!(item, syn::TraitItem::Type(own) if has_word(given.clone(), &|word| own.ident == word));
        (is_declared
            && survey.is_object(&name)
            && own_trait(own, &name)??.items.iter().all(is_given))
        .then(|| quote!(#private::routes::Dispatches<dyn #path>))
    }

    /// The bounds that only bring in methods.
    fn methods(&self, subject: &Type, code: &TokenStream) -> Vec<TokenStream> {
        let is_covered = |name: &str| match name {
            "Clone" => self.has("DeviceCopy") || self.has("Float") || self.has("PrimInt"),
            "Zero" => self.has("DeviceNum") || self.number().is_some(),
            "Ord" | "Signed" => self.has("Float") || (name == "Ord" && self.has("PrimInt")),
            _ => false,
        };
        let wanted = METHODS.iter().filter(|(name, _, methods)| {
            self.has(name)
                && !is_covered(name)
                && has_word(code.clone(), &|word| methods.contains(&word))
        });
        let private = private();
        wanted
            .map(|(_, bound, _)| format_ident!("{bound}"))
            .map(|bound| quote!(#private::library::bounds::#bound<#subject>))
            .collect()
    }
}

impl Bounds {
    pub fn of<'a>(all: impl IntoIterator<Item = &'a Generics>) -> Self {
        let mut bounds = Self::default();
        all.into_iter()
            .for_each(|generics| bounds.add_generics(generics, 0));
        bounds
    }

    /// Those of a trait's own parameters and of `Self`.
    pub fn of_trait(definition: &ItemTrait) -> Self {
        let mut bounds = Self::default();
        bounds.add_definition(&parse_quote!(Self), definition, 0);
        bounds
    }

    pub fn add_generics(&mut self, generics: &Generics, depth: usize) {
        for parameter in generics.type_params() {
            let name = &parameter.ident;
            self.add_all(&parse_quote!(#name), &parameter.bounds, None, depth);
        }
        for predicate in generics.where_clause.iter().flat_map(|own| &own.predicates) {
            if let WherePredicate::Type(own) = predicate {
                self.add_all(&own.bounded_ty, &own.bounds, own.lifetimes.as_ref(), depth);
            }
        }
    }

    fn add_all<'a>(
        &mut self,
        subject: &Type,
        bounds: impl IntoIterator<Item = &'a TypeParamBound>,
        lifetimes: Option<&syn::BoundLifetimes>,
        depth: usize,
    ) {
        for bound in bounds {
            if let TypeParamBound::Trait(bound) = bound {
                self.add(
                    subject,
                    TraitBound {
                        lifetimes: bound.lifetimes.clone().or(lifetimes.cloned()),
                        ..bound.clone()
                    },
                    depth,
                );
            }
        }
    }

    fn add_definition(&mut self, subject: &Type, definition: &ItemTrait, depth: usize) {
        self.add_all(subject, &definition.supertraits, None, depth);
        self.add_generics(&definition.generics, depth);
        for item in &definition.items {
            // Two traits may have a type of one name, but only the shorthand is sure to be in scope.
            if let syn::TraitItem::Type(own) = item
                && own.generics.params.is_empty()
                && matches!(subject, Type::Path(path) if path.path.get_ident().is_some())
            {
                let name = &own.ident;
                self.add_all(&parse_quote!(#subject::#name), &own.bounds, None, depth);
            }
        }
    }

    fn add(&mut self, subject: &Type, bound: TraitBound, depth: usize) {
        let Some(name) = bound
            .path
            .segments
            .last()
            .map(|last| name_of(&last.ident))
            .filter(|_| depth < 16)
        else {
            return;
        };
        let arguments = type_arguments(&bound);
        if let Some(definition) = own_trait(&bound, &name) {
            self.push(subject, OWN.to_owned(), bound.clone());
            let Some(definition) = definition else { return };
            let parameters = definition
                .generics
                .type_params()
                .enumerate()
                .map(|(at, own)| {
                    let given = arguments
                        .get(at)
                        .map_or_else(|| subject.to_token_stream(), ToTokens::to_token_stream);
                    (own.ident.to_string(), given)
                });
            let by_name = HashMap::from_iter(
                parameters.chain([("Self".to_owned(), subject.to_token_stream())]),
            );
            let mut inner = Self::default();
            inner.add_definition(&parse_quote!(Self), &definition, depth + 1);
            // Another type that the trait names may not be in scope here.
            let is_portable = |ty: &Type| {
                !has_word(ty.to_token_stream(), &|word| {
                    word.len() > 1
                        && !by_name.contains_key(word)
                        && primitive_named(word).is_none()
                        && !definition.items.iter().any(
                            |own| matches!(own, syn::TraitItem::Type(own) if own.ident == word),
                        )
                })
            };
            for (own, traits) in inner
                .by_subject
                .into_values()
                .filter(|(own, _)| is_portable(own))
            {
                for (name, bound) in traits
                    .0
                    .into_iter()
                    .filter(|(_, own)| type_arguments(own).into_iter().all(is_portable))
                {
                    let [own, bound] = [own.to_token_stream(), bound.to_token_stream()]
                        .map(|own| substituted(own, &by_name));
                    if let (Ok(own), Ok(bound)) = (syn::parse2(own), syn::parse2(bound)) {
                        self.push(&own, name, bound);
                    }
                }
            }
            return;
        }
        for supertrait in SUPERTRAITS
            .iter()
            .filter(|(own, _)| *own == name)
            .flat_map(|(_, all)| *all)
        {
            let supertrait = format_ident!("{supertrait}");
            self.add(
                subject,
                TraitBound {
                    path: parse_quote!(num_traits::#supertrait),
                    ..bound.clone()
                },
                depth + 1,
            );
        }
        match (name.as_str(), arguments.first().copied()) {
            ("AsPrimitive", Some(other)) => {
                self.push(other, "ToPrimitive".to_owned(), parse_quote!(ToPrimitive))
            }
            ("Into", Some(other)) => {
                self.push(other, "From".to_owned(), parse_quote!(From<#subject>))
            }
            _ => {}
        }
        self.push(subject, name, bound);
    }

    fn push(&mut self, subject: &Type, name: String, bound: TraitBound) {
        let entry = self.by_subject.entry(subject.to_token_stream().to_string());
        let traits = &mut entry
            .or_insert_with(|| (subject.clone(), Traits::default()))
            .1;
        let key = |own: &TraitBound| {
            type_arguments(own)
                .first()
                .map(|ty| ty.to_token_stream().to_string())
        };
        if !traits
            .0
            .iter()
            .any(|(own, known)| *own == name && key(known) == key(&bound))
        {
            traits.0.push((name, bound));
        }
    }

    /// Asks about the traits of a type, which may be an `impl Trait`.
    fn ask(&self, subject: &Type, question: impl Fn(&Traits) -> bool) -> bool {
        let (mut unnamed, mut key) = (Self::default(), subject.to_token_stream().to_string());
        let mut all = self;
        if let Type::ImplTrait(own) = subject {
            unnamed.add_all(&parse_quote!(__OmpUnnamed), &own.bounds, None, 0);
            (all, key) = (&unnamed, "__OmpUnnamed".to_owned());
        }
        question(
            all.by_subject
                .get(&key)
                .map_or(&Traits::default(), |own| &own.1),
        )
    }

    /// Whether `subject` is data with no such bound. A number gets all that it needs from [`Self::predicates`].
    pub fn lacks(&self, subject: &Type, bound: &str) -> bool {
        self.ask(subject, |traits| {
            let is_other = |(name, _): &(String, _)| {
                (NOT_OF_DATA.iter()).any(|own| name.starts_with(own) || name.ends_with(own))
            };
            !traits.has(bound) && traits.number().is_none() && !traits.0.iter().any(is_other)
        })
    }

    pub fn has_own_trait(&self, subject: &Type) -> bool {
        self.ask(subject, |traits| traits.has(OWN))
    }

    /// Keeps the bounds on the types that pass `test`.
    pub fn retain(&mut self, test: impl Fn(&Type, bool) -> bool) {
        self.by_subject.retain(|_, (subject, traits)| {
            test(subject, traits.has("Rng") || traits.has("SeedableRng"))
        });
    }

    /// What `code` needs on a device. With `adds_methods`, also the bounds that every caller meets.
    pub fn predicates(&self, code: &TokenStream, adds_methods: bool) -> Vec<WherePredicate> {
        let each = self.by_subject.values().flat_map(|(subject, traits)| {
            let mut needs = traits.needs(subject, code);
            needs.extend(
                adds_methods
                    .then(|| traits.methods(subject, code))
                    .into_iter()
                    .flatten(),
            );
            needs.into_iter().filter_map(move |need| {
                let mut bound: TraitBound = syn::parse2(need).ok()?;
                let lifetimes = bound.lifetimes.take();
                Some(parse_quote!(#lifetimes #subject: #bound))
            })
        });
        each.collect()
    }

    /// The one parameter that is a `Float` with no bound of ours, if there is just one.
    pub fn only_float(&self) -> Option<Ident> {
        let mut floats = self
            .by_subject
            .values()
            .filter(|(_, traits)| traits.number() == Some("DeviceFloat"));
        let (only, _) = floats.next().filter(|_| floats.next().is_none())?;
        syn::parse2(only.to_token_stream()).ok()
    }
}

/// `&mut impl A + B` needs parentheses.
pub fn parenthesise(ty: &mut Type) {
    if let Type::Reference(reference) = ty
        && let Type::ImplTrait(inner) = &*reference.elem
        && inner.bounds.len() > 1
    {
        reference.elem = parse_quote!((#inner));
    }
}

/// Adds the device's bounds to each `impl Trait` in a parameter's type.
pub fn add_to_parameter(input: &mut syn::FnArg, code: &TokenStream) {
    struct Adder<'a>(&'a TokenStream);
    impl VisitMut for Adder<'_> {
        fn visit_type_impl_trait_mut(&mut self, ty: &mut syn::TypeImplTrait) {
            let (mut bounds, unnamed) = (Bounds::default(), parse_quote!(__OmpUnnamed));
            bounds.add_all(&unnamed, &ty.bounds, None, 0);
            for predicate in bounds.predicates(self.0, false) {
                let WherePredicate::Type(own) = predicate else {
                    continue;
                };
                let is_unnamed = |tokens| has_word(tokens, &|word| word == "__OmpUnnamed");
                if matches!(&own.bounded_ty, Type::Path(own) if own.path.is_ident("__OmpUnnamed"))
                    && !is_unnamed(own.bounds.to_token_stream())
                {
                    ty.bounds.extend(own.bounds);
                }
            }
        }

        fn visit_type_mut(&mut self, ty: &mut Type) {
            visit_mut::visit_type_mut(self, ty);
            parenthesise(ty);
        }
    }
    Adder(code).visit_fn_arg_mut(input);
}

/// The device's bounds that can be supertraits, since every impl of the trait meets them. Generic
/// code then has them wherever it has the trait.
pub fn supertraits(definition: &ItemTrait) -> Vec<TypeParamBound> {
    let (survey, name) = (survey(), name_of(&definition.ident));
    let mut bounds = Bounds::of_trait(definition);
    bounds.retain(|subject, is_generator| {
        !is_generator && subject.to_token_stream().to_string() == "Self"
    });
    let predicates = bounds.predicates(&TokenStream::new(), false);
    if predicates.is_empty() || !survey.is_complete || !definition.generics.params.is_empty() {
        return Vec::new();
    }
    let (impls, may_have_others) = survey.impls(&name);
    let is_exported = survey.is_library() && matches!(definition.vis, syn::Visibility::Public(_));
    let is_for_device = |ty: &String| {
        primitive_named(ty).is_some()
            || survey
                .defined(ty, Kind::Type)
                .iter()
                .any(|own| own.is_device_copy)
    };
    let is_met = |own: &crate::resolve::survey::Definition| {
        own.marking != Marking::None
            && own
                .owner
                .iter()
                .all(|ty| ty != ANY_TYPE && is_for_device(ty))
    };
    if is_exported || may_have_others || impls.is_empty() || !impls.iter().all(is_met) {
        return Vec::new();
    }
    let each = predicates.into_iter().filter_map(|own| match own {
        WherePredicate::Type(own) if own.lifetimes.is_none() => Some(own.bounds),
        _ => None,
    });
    each.flatten().collect()
}

/// `tokens` with `Self` written out as `own`, for a place where it means nothing. `types` are those
/// of the trait at `path`.
pub fn without_self(
    tokens: TokenStream,
    own: &Type,
    path: Option<&syn::Path>,
    types: &[String],
) -> TokenStream {
    let tokens = Vec::from_iter(tokens);
    let each = tokens.iter().enumerate().map(|(at, token)| match token {
        TokenTree::Ident(word) if word == "Self" => match tokens.get(at + 3) {
            Some(TokenTree::Ident(next)) if types.contains(&name_of(next)) => {
                quote!(<#own as #path>)
            }
            _ => own.to_token_stream(),
        },
        TokenTree::Group(group) => {
            let mut inner = Group::new(
                group.delimiter(),
                without_self(group.stream(), own, path, types),
            );
            inner.set_span(group.span());
            inner.into_token_stream()
        }
        other => other.to_token_stream(),
    });
    each.collect()
}
