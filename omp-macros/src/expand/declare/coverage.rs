//! Which functions of an `impl`, a trait or a module become device code.
//!
//! One attribute covers them all, but only those that a region may call are translated. So the
//! others can be any Rust, and cost no build time.

use std::collections::HashMap;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Item, LitStr, Result, Token, parse_quote};

use super::{foreign_traits, value_type};
use crate::parse::paths::root_at;
use crate::parse::syntax::{arguments_of, has_word, is_named, name_of};
use crate::resolve::survey::{
    Context, Definition, Kind, Marking, Outline, Reach, Role, Survey, survey,
};

/// The argument with which a module hands its verdicts to the attribute on each of its items.
const KEYWORD: &str = "covered";

/// The functions that a region may call, each with what keeps it from a device, if anything does.
#[derive(Default)]
pub struct Verdicts(HashMap<String, Option<String>>);

impl Verdicts {
    /// `None` if no region calls the function.
    pub fn of(&self, function: &Ident) -> Option<Option<&str>> {
        self.0.get(&name_of(function)).map(Option::as_deref)
    }

    /// For an item that has the attribute itself.
    pub fn surveyed(item: &Item) -> Self {
        let survey = survey();
        let judge = Judge {
            survey: &survey,
            reach: survey.reach(),
        };
        judge.verdicts(&Outline::of_items(
            [item],
            &Context::marked(Marking::Covered),
        ))
    }

    /// Reads the attribute's arguments, if a module has written them.
    pub fn given(arguments: &TokenStream) -> Option<Self> {
        let parse = |input: ParseStream<'_>| -> Result<Self> {
            let (mut verdicts, keyword) = (Self::default(), input.parse::<Ident>()?);
            while keyword == KEYWORD && input.parse::<Option<Token![,]>>()?.is_some() {
                let name = name_of(&Ident::parse_any(input)?);
                let reason = input
                    .parse::<Option<Token![=]>>()?
                    .map(|_| input.parse::<LitStr>());
                verdicts
                    .0
                    .insert(name, reason.transpose()?.map(|own| own.value()));
            }
            (keyword == KEYWORD)
                .then_some(verdicts)
                .ok_or_else(|| input.error(KEYWORD))
        };
        parse.parse2(arguments.clone()).ok()
    }

    fn attribute(&self) -> Attribute {
        let (root, keyword) = (
            root_at(Span::call_site()),
            Ident::new(KEYWORD, Span::call_site()),
        );
        let mut all = Vec::from_iter(&self.0);
        all.sort();
        let each = all.into_iter().map(|(name, reason)| {
            let (name, reason) = (Ident::new_raw(name, Span::call_site()), reason.iter());
            quote!(#name #(= #reason)*)
        });
        parse_quote!(#[#root::declare_target(#keyword #(, #each)*)])
    }
}

/// Whether `#[declare_target]` among these attributes takes the function, directives and all.
pub fn is_device_code(attributes: &[Attribute], function: &Ident) -> bool {
    let attribute = attributes
        .iter()
        .find(|own| is_named(own, "declare_target"));
    attribute.is_some_and(|own| match Verdicts::given(&arguments_of(own)) {
        Some(verdicts) => verdicts.of(function) == Some(None),
        None => !crate::resolve::survey::is_for_host(own),
    })
}

struct Judge<'a> {
    survey: &'a Survey,
    reach: &'a Reach,
}

impl Judge<'_> {
    fn wants(&self, own: &Definition) -> bool {
        let is_unseen = || !self.survey.is_complete || !self.survey.reach().knows(own);
        (own.marking == Marking::Covered && is_unseen()) || self.reach.wants(self.survey, own)
    }

    /// For the functions of one item.
    fn verdicts(&self, outline: &Outline) -> Verdicts {
        let functions = outline.functions_of_items().filter(|own| self.wants(own));
        let verdict = |own: &Definition| (own.name.clone(), self.reach.obstacle(self.survey, own));
        Verdicts(functions.map(verdict).collect())
    }

    /// Whether all of a type's fields are sure to be `DeviceCopy`.
    fn is_plain(&self, name: &str, depth: usize) -> bool {
        const PLAIN: &[&str] = &[
            "bool", "char", "f16", "bf16", "Option", "Result", "Wrapping", "std", "core", "num",
            "crate", "super", "self",
        ];
        let mut own = [Kind::Type, Kind::Alias]
            .into_iter()
            .flat_map(|kind| {
                let marked = self
                    .reach
                    .definitions(name, kind)
                    .map(|own| (**own).clone());
                marked.chain(self.survey.defined(name, kind))
            })
            .peekable();
        if own.peek().is_none() {
            return PLAIN.contains(&name)
                || crate::resolve::known::primitive_named(name).is_some()
                || crate::expand::translate::foreign::has_type(name)
                || self.survey.has(name, Kind::Module);
        }
        own.all(|own| {
            let is_derived = own.kind == Kind::Alias
                || (own.is_copy && matches!(own.marking, Marking::Implied | Marking::Covered));
            own.is_device_copy
                || (is_derived
                    && depth < 16
                    && own.mentions.iter().all(|field| {
                        field.role == Role::Type && self.is_plain(&field.name, depth + 1)
                    }))
        })
    }

    /// Whether the impls of this trait have siblings.
    fn is_declared_trait(&self, name: &str) -> bool {
        let mut all = self.reach.definitions(name, Kind::Trait).peekable();
        all.peek().is_some() && all.all(|own| own.marking != Marking::None && self.wants(own))
    }

    /// The attribute that a module's item needs.
    fn attribute_for(&self, item: &Item, marking: Marking) -> Option<Attribute> {
        let (outline, root) = (
            Outline::of_items([item], &Context::marked(marking)),
            root_at(Span::call_site()),
        );
        let main = |kind| {
            outline
                .definitions
                .iter()
                .find(|own| own.kind == kind)
                .filter(|own| self.wants(own))
        };
        let mut verdicts = self.verdicts(&outline);
        if marking == Marking::Implied {
            keep_constructs_on_host(item, &mut verdicts);
        }
        let is_needed = match item {
            Item::Fn(_) | Item::Impl(syn::ItemImpl { trait_: None, .. }) => !verdicts.0.is_empty(),
            Item::Trait(own) => self.is_declared_trait(&name_of(&own.ident)),
            Item::Impl(block) => match foreign_traits::expand(block) {
                Ok(None) => self.is_declared_trait(&outline.definitions[0].name),
                Ok(Some(_)) => {
                    main(Kind::Impl).is_some() && verdicts.0.values().all(Option::is_none)
                }
                Err(_) => false,
            },
            Item::Macro(own) if own.ident.is_some() => {
                let is_exported = marking == Marking::Covered && self.survey.is_library();
                return main(Kind::Macro).map(|_| match is_exported {
                    true => parse_quote!(#[#root::declare_target]),
                    false => verdicts.attribute(),
                });
            }
            Item::Struct(_) | Item::Enum(_) => {
                let (ty, input) = (
                    main(Kind::Type).filter(|own| own.marking != Marking::Own)?,
                    syn::parse2(item.to_token_stream()).ok()?,
                );
                let has_destructor = self
                    .survey
                    .impls("Drop")
                    .0
                    .iter()
                    .any(|own| own.owner.as_ref() == Some(&ty.name));
                return match self.is_plain(&ty.name, 0) {
                    true => crate::expand::derive::expand(&input)
                        .ok()
                        .map(|_| parse_quote!(#[derive(#root::DeviceCopy)])),
                    false => value_type::expand(&input)
                        .ok()
                        .filter(|_| !has_destructor)
                        .map(|_| parse_quote!(#[#root::declare_target])),
                };
            }
            _ => false,
        };
        is_needed.then(|| verdicts.attribute())
    }

    fn cover(&self, items: &mut [Item], marking: Marking) {
        let types = Vec::from_iter(
            Outline::of_items(&*items, &Context::default())
                .definitions
                .into_iter()
                .filter(|own| {
                    matches!(
                        own.kind,
                        Kind::Type | Kind::Alias | Kind::Trait | Kind::Module
                    )
                })
                .map(|own| own.name),
        );
        for item in items {
            let is_marked = attributes_of(item)
                .is_some_and(|all| all.iter().any(|own| is_named(own, "declare_target")));
            match item {
                Item::Mod(own) if !is_marked => own
                    .content
                    .iter_mut()
                    .for_each(|(_, items)| self.cover(items, marking)),
                _ if is_marked => self.settle(item),
                // Its hidden type would clash.
                Item::Fn(own) if types.contains(&name_of(&own.sig.ident)) => {}
                _ => {
                    let attribute = self.attribute_for(item, marking);
                    attributes_of(item)
                        .into_iter()
                        .for_each(|all| all.extend(attribute.clone()));
                }
            }
        }
    }

    /// Gives an item's own attribute its verdicts, before its regions are expanded.
    fn settle(&self, item: &mut Item) {
        let is_bare =
            |own: &Attribute| is_named(own, "declare_target") && arguments_of(own).is_empty();
        let Some(position) = attributes_of(item).and_then(|all| all.iter().position(is_bare))
        else {
            return;
        };
        match item {
            Item::Mod(own) => {
                own.attrs.remove(position);
                own.content
                    .iter_mut()
                    .for_each(|(_, items)| self.cover(items, Marking::Covered));
            }
            Item::Impl(block) if !matches!(foreign_traits::expand(block), Ok(None)) => {}
            Item::Impl(_) | Item::Trait(_) => {
                let attribute = self
                    .verdicts(&Outline::of_items([&*item], &Context::default()))
                    .attribute();
                attributes_of(item)
                    .into_iter()
                    .for_each(|all| all[position].meta = attribute.meta.clone());
            }
            _ => {}
        }
    }
}

/// Under `#[offload]` alone, `#[omp(parallel_for)]` means the host's threads, as it always has.
fn keep_constructs_on_host(item: &Item, verdicts: &mut Verdicts) {
    struct Finder<'a>(&'a mut Verdicts, Option<String>);
    impl crate::parse::visitors::visit::Visit for Finder<'_> {
        fn visit_signature(&mut self, signature: &syn::Signature) {
            self.1 = Some(name_of(&signature.ident));
        }

        fn visit_attribute(&mut self, attribute: &Attribute) {
            if is_named(attribute, "omp")
                && !has_word(arguments_of(attribute), &|word| word == "atomic")
                && let Some(verdict) = self.1.as_ref().and_then(|name| self.0.0.get_mut(name))
            {
                let line = attribute.pound_token.span.start().line;
                verdict.get_or_insert(format!(
                    "has a directive at line {line}, and so needs a `#[declare_target]` of its own"
                ));
            }
        }
    }
    crate::parse::visitors::visit::Visit::visit_item(&mut Finder(verdicts, None), item);
}

fn attributes_of(item: &mut Item) -> Option<&mut Vec<Attribute>> {
    macro_rules! of_kinds {
        ($($kind:ident)*) => {
            match item { $(Item::$kind(inner) => Some(&mut inner.attrs),)* _ => None }
        };
    }
    of_kinds!(Enum Fn Impl Macro Mod Struct Trait)
}

/// Declares the functions of an inherent `impl` that its own regions call.
fn cover_offloaded_impl(item: &mut Item) {
    let is_sibling = |own: &syn::ImplItem| matches!(own, syn::ImplItem::Fn(own) if name_of(&own.sig.ident).starts_with("declare_target_"));
    if !matches!(item, Item::Impl(own) if own.trait_.is_none() && !own.items.iter().any(is_sibling))
    {
        return;
    }
    let (survey, outline) = (
        survey(),
        Outline::of_items([&parse_quote!(#[offload] #item)], &Context::default()),
    );
    let implied = Vec::from_iter(
        outline
            .functions_of_items()
            .filter(|own| own.marking == Marking::Implied),
    );
    if implied.is_empty() {
        return;
    }
    let is_in_source = implied.iter().all(|own| survey.reach().knows(own));
    let own_reach = (!is_in_source).then(|| survey.reach_with(Some(&outline)));
    let judge = Judge {
        survey: &survey,
        reach: own_reach.as_ref().unwrap_or_else(|| survey.reach()),
    };
    if implied.iter().any(|own| judge.wants(own)) {
        let mut verdicts = judge.verdicts(&outline);
        let is_marked = |name: &String| {
            outline
                .functions_of_items()
                .any(|own| own.name == *name && own.marking != Marking::None)
        };
        verdicts.0.retain(|name, _| is_marked(name));
        keep_constructs_on_host(item, &mut verdicts);
        attributes_of(item)
            .into_iter()
            .for_each(|all| all.push(verdicts.attribute()));
    }
}

/// Puts an attribute on an inherent `impl`, or on each item of a module, if device code needs it. For
/// an `impl` or a trait that has `#[declare_target]`, it only settles that.
pub fn cover(item: &mut Item, marking: Marking) {
    let (survey, context) = (survey(), Context::marked(marking));
    let is_module = matches!(item, Item::Mod(_));
    let is_marked = attributes_of(item)
        .is_some_and(|all| all.iter().any(|own| is_named(own, "declare_target")));
    if !is_module && !is_marked {
        return cover_offloaded_impl(item);
    }
    let outline = Outline::of_items([&*item], &context);
    let is_in_source = outline
        .functions_of_items()
        .all(|own| survey.reach().knows(own));
    let own_reach = (is_module && !is_in_source).then(|| survey.reach_with(Some(&outline)));
    let judge = Judge {
        survey: &survey,
        reach: own_reach.as_ref().unwrap_or_else(|| survey.reach()),
    };
    judge.cover(std::slice::from_mut(item), marking);
}

/// The attribute that a declared macro puts on each `impl` that it writes. If the macro `is_covered`
/// by a module, only the impls that a region may use are declared.
pub fn attribute_by_macro(is_covered: bool) -> TokenStream {
    let root = root_at(Span::call_site());
    match is_covered && survey().is_complete {
        true => quote!(#[#root::declare_target(__implied)]),
        false => quote!(#[#root::declare_target(__covered)]),
    }
}

/// Reads the argument of that attribute.
pub fn marking_by_macro(argument: &str) -> Option<Marking> {
    match argument {
        "__implied" => Some(Marking::Implied),
        "__covered" => Some(Marking::Covered),
        _ => None,
    }
}

/// Treats an item that a macro has written as a module does its own.
pub fn cover_written(tokens: TokenStream, marking: Marking) -> Result<TokenStream> {
    let (survey, mut items) = (survey(), [syn::parse2(tokens)?]);
    let judge = Judge {
        survey: &survey,
        reach: survey.reach(),
    };
    judge.cover(&mut items, marking);
    Ok(quote!(#(#items)*))
}
