//! What some items define, and the names that each definition mentions.

use std::collections::HashSet;

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{Attribute, Block, Expr, Generics, Item, Pat, Signature, Type, UseTree, Visibility};

use crate::parse::syntax::{
    arguments_of, has_word, initialises_static, is_named, member_name, name_of, unwrapped,
};
use crate::parse::visitors::visit::{self, Visit};

/// The qualifier of a path whose type may be any.
pub const ANY_TYPE: &str = "_";

/// How a definition comes to be device code.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Marking {
    #[default]
    None,
    /// It is in an `#[offload]` module, `impl` or function, and is declared if a region uses it.
    Implied,
    /// Its `impl`, trait or module has `#[declare_target]`, so other crates may use it too.
    Covered,
    /// It has the attribute itself.
    Own,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    #[default]
    Function,
    Method,
    Constant,
    /// A tuple struct or a variant.
    Constructor,
    Type,
    Alias,
    Field,
    Trait,
    /// Its name is the trait's.
    Impl,
    Macro,
    Module,
    /// Its owner is the name that it has where it comes from.
    Import,
}

#[derive(Clone, Default)]
pub struct Definition {
    pub name: String,
    pub kind: Kind,
    /// The type that it is part of.
    pub owner: Option<String>,
    pub of_trait: Option<String>,
    pub marking: Marking,
    pub is_public: bool,
    pub line: usize,
    pub mentions: Vec<Mention>,
    /// How many of those are in its signature.
    pub in_signature: usize,
    /// Whether it is inside a function.
    pub is_nested: bool,
    /// A macro's rules, a trait without its functions, an `impl` without its items for each of its
    /// functions, a field's type, or the first segment of an import.
    pub text: String,
    /// For a generic function: its signature.
    pub signature: String,
    /// For a generic type or function, or one of a generic `impl`: all of it.
    pub source: String,
    pub holds_region: bool,
    /// Whether it returns `Self`, and whether what it returns has a type's parameter in it.
    pub gives_self: bool,
    pub gives_generic: bool,
    /// For a type: whether a derive may give it a `Deref`.
    pub may_deref: bool,
    /// For a type: whether it has `derive(Copy)` and no lifetime, and whether it has `derive(DeviceCopy)`.
    pub is_copy: bool,
    pub is_device_copy: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Method,
    Call,
    /// A path that is not called.
    Value,
    Type,
    Field,
    Macro,
    /// A word in a macro, which may be any of those.
    Word,
    /// What only the host can run. The name says what the function does.
    HostOnly,
}

#[derive(Clone)]
pub struct Mention {
    pub role: Role,
    pub name: String,
    /// The segment before it, or the type of `self`.
    pub qualifier: Option<String>,
    pub line: usize,
}

#[derive(Default)]
pub struct Outline {
    pub definitions: Vec<Definition>,
    /// What regions mention.
    pub in_regions: Vec<Mention>,
    /// What the functions round those mention, which shows the types that may be captured.
    pub near_regions: Vec<Mention>,
    /// Each function that is called, with a path that it is given.
    pub passed: Vec<(String, Mention)>,
    /// The names of the functions that hold regions.
    pub holders: HashSet<String>,
    /// The macros that are defined or called in place of items, each with its words.
    pub macros: Vec<(String, Vec<Mention>)>,
    /// The names of the functions and types of other crates that it describes.
    pub remote: HashSet<String>,
    /// The paths of its glob imports.
    pub globs: Vec<Vec<String>>,
}

fn has_any(attributes: &[Attribute], names: &[&str]) -> bool {
    let is_wanted = |word: &str| names.contains(&word);
    attributes
        .iter()
        .any(|own| match own.path().is_ident("cfg_attr") {
            true => has_word(own.meta.to_token_stream(), &is_wanted),
            false => names.iter().any(|name| is_named(own, name)),
        })
}

fn derives(attributes: &[Attribute], name: &str) -> bool {
    let mut lists = attributes
        .iter()
        .filter(|own| is_named(own, "derive") || is_named(own, "cfg_attr"));
    lists.any(|own| has_word(own.meta.to_token_stream(), &|word| word == name))
}

fn source_if_generic(generics: &Generics, item: &Item) -> String {
    let first = generics.type_params().next();
    first.map_or_else(String::new, |_| item.to_token_stream().to_string())
}

/// The name that an `impl` knows its type by.
fn owner_name(ty: &Type, generics: &Generics) -> String {
    match ty {
        Type::Group(inner) => owner_name(&inner.elem, generics),
        Type::Reference(inner) => owner_name(&inner.elem, generics),
        Type::Path(path)
            if let Some(last) = path.path.segments.last()
                && !generics.type_params().any(|own| own.ident == last.ident) =>
        {
            name_of(&last.ident)
        }
        _ => ANY_TYPE.to_owned(),
    }
}

fn mention(role: Role, name: &Ident, qualifier: Option<String>) -> Mention {
    Mention {
        role,
        name: name_of(name),
        qualifier,
        line: name.span().start().line,
    }
}

fn words(tokens: TokenStream, found: &mut Vec<Mention>) {
    for token in tokens {
        match token {
            TokenTree::Ident(word) => found.push(mention(Role::Word, &word, None)),
            TokenTree::Group(group) => words(group.stream(), found),
            _ => {}
        }
    }
}

/// What surrounds an item.
#[derive(Clone, Default)]
pub struct Context {
    pub marking: Marking,
    owner: Option<String>,
    of_trait: Option<String>,
    parameters: Vec<String>,
    header: String,
}

impl Context {
    pub fn marked(marking: Marking) -> Self {
        Self {
            marking,
            ..Self::default()
        }
    }

    fn with_generics(&self, generics: &Generics) -> Self {
        let mut inner = self.clone();
        inner
            .parameters
            .extend(generics.type_params().map(|own| name_of(&own.ident)));
        inner
    }

    fn definition(&self, name: &Ident, kind: Kind, attributes: &[Attribute]) -> Definition {
        Definition {
            name: name_of(name),
            kind,
            owner: self.owner.clone(),
            of_trait: self.of_trait.clone(),
            marking: if has_any(attributes, &["declare_target"]) {
                Marking::Own
            } else {
                self.marking
            },
            line: name.span().start().line,
            ..Definition::default()
        }
    }

    /// For the items of an `impl`, a trait or a module with these attributes.
    fn inside(&self, attributes: &[Attribute], is_module: bool) -> Self {
        Self::marked(match () {
            () if has_any(attributes, &["declare_target"]) => Marking::Covered,
            () if is_module
                && self.marking == Marking::None
                && has_any(attributes, &["offload"]) =>
            {
                Marking::Implied
            }
            () => self.marking,
        })
    }
}

impl Outline {
    pub fn of_items<'a>(items: impl IntoIterator<Item = &'a Item>, context: &Context) -> Self {
        let mut outline = Self::default();
        items
            .into_iter()
            .for_each(|item| outline.add(item, context));
        outline
    }

    /// The functions that are inside no other.
    pub fn functions_of_items(&self) -> impl Iterator<Item = &Definition> {
        (self.definitions.iter())
            .filter(|own| matches!(own.kind, Kind::Function | Kind::Method) && !own.is_nested)
    }

    fn add(&mut self, item: &Item, context: &Context) {
        let is_public = |visibility: &Visibility| matches!(visibility, Visibility::Public(_));
        let plain = |name, kind, attributes| context.definition(name, kind, attributes);
        self.remote.extend(remote_name(item));
        match item {
            Item::Fn(own) => self.add_function(
                &own.attrs,
                &own.sig,
                Some(&own.block),
                is_public(&own.vis),
                context,
            ),
            Item::Const(own) => {
                self.definitions
                    .push(plain(&own.ident, Kind::Constant, &own.attrs))
            }
            Item::Static(own) => self.definitions.push(Definition {
                mentions: Finder::in_type(&own.ty, context),
                ..plain(&own.ident, Kind::Constant, &own.attrs)
            }),
            Item::Type(own) => {
                let mentions = Finder::in_type(&own.ty, context);
                self.definitions.push(Definition {
                    mentions,
                    ..plain(&own.ident, Kind::Alias, &own.attrs)
                });
            }
            Item::Struct(own) => {
                let constructor =
                    (!matches!(own.fields, syn::Fields::Named(_))).then_some(&own.ident);
                let ty = Definition {
                    is_public: is_public(&own.vis),
                    source: source_if_generic(&own.generics, item),
                    ..plain(&own.ident, Kind::Type, &own.attrs)
                };
                self.add_type(ty, &own.attrs, &own.generics, [(constructor, &own.fields)]);
            }
            Item::Enum(own) => {
                let variants = own
                    .variants
                    .iter()
                    .map(|own| (Some(&own.ident), &own.fields));
                let ty = Definition {
                    is_public: is_public(&own.vis),
                    source: source_if_generic(&own.generics, item),
                    ..plain(&own.ident, Kind::Type, &own.attrs)
                };
                self.add_type(ty, &own.attrs, &own.generics, variants);
            }
            Item::Impl(block) => self.add_impl(block, context),
            Item::Trait(own) => self.add_trait(own, context),
            Item::Mod(own) => {
                self.definitions.push(plain(&own.ident, Kind::Module, &[]));
                let inner = context.inside(&own.attrs, true);
                own.content
                    .iter()
                    .flat_map(|(_, items)| items)
                    .for_each(|item| self.add(item, &inner));
            }
            Item::Macro(own) => {
                let called = own.mac.path.segments.last().map(|last| &last.ident);
                let mut mentions = Vec::new();
                words(own.mac.tokens.clone(), &mut mentions);
                let name = own
                    .ident
                    .as_ref()
                    .or(called)
                    .map(name_of)
                    .unwrap_or_default();
                self.macros.push((name, mentions.clone()));
                self.definitions
                    .extend(own.ident.iter().map(|name| Definition {
                        text: own.mac.tokens.to_string(),
                        mentions: mentions.clone(),
                        is_public: has_any(&own.attrs, &["macro_export"]),
                        ..plain(name, Kind::Macro, &own.attrs)
                    }));
            }
            Item::Use(own) => self.add_import(&own.tree, &[]),
            _ => {}
        }
    }

    fn add_import(&mut self, tree: &UseTree, path: &[String]) {
        let (original, name) = match tree {
            UseTree::Path(own) => {
                return self.add_import(&own.tree, &[path, &[name_of(&own.ident)]].concat());
            }
            UseTree::Group(own) => {
                return own.items.iter().for_each(|own| self.add_import(own, path));
            }
            UseTree::Glob(_) => return self.globs.push(path.to_vec()),
            UseTree::Name(own) => (&own.ident, &own.ident),
            UseTree::Rename(own) => (&own.ident, &own.rename),
        };
        self.definitions.push(Definition {
            owner: Some(name_of(original)),
            text: path.first().cloned().unwrap_or_default(),
            ..Context::default().definition(name, Kind::Import, &[])
        });
    }

    fn add_type<'a>(
        &mut self,
        mut ty: Definition,
        attributes: &[Attribute],
        generics: &Generics,
        variants: impl IntoIterator<Item = (Option<&'a Ident>, &'a syn::Fields)>,
    ) {
        let context = Context {
            owner: Some(ty.name.clone()),
            ..Context::default()
        }
        .with_generics(generics);
        for (constructor, fields) in variants {
            (self.definitions)
                .extend(constructor.map(|name| context.definition(name, Kind::Constructor, &[])));
            for (field, member) in fields.iter().zip(fields.members()) {
                let mentions = Finder::in_type(&field.ty, &context);
                ty.mentions.extend(mentions.clone());
                let (name, owner) = (member_name(&member), context.owner.clone());
                self.definitions.push(Definition {
                    name,
                    kind: Kind::Field,
                    text: field.ty.to_token_stream().to_string(),
                    owner,
                    mentions,
                    ..Definition::default()
                });
            }
        }
        ty.is_copy = derives(attributes, "Copy") && generics.lifetimes().next().is_none();
        ty.is_device_copy = derives(attributes, "DeviceCopy");
        ty.may_deref = derives(attributes, "Deref");
        if ty.is_device_copy {
            ty.marking = Marking::Own;
        }
        self.definitions.push(ty);
    }

    fn add_impl(&mut self, block: &syn::ItemImpl, context: &Context) {
        let path = block.trait_.as_ref().map(|(_, path, _)| path);
        let last = path.and_then(|path| path.segments.last());
        let context = Context {
            owner: Some(owner_name(&block.self_ty, &block.generics)),
            of_trait: last.map(|last| name_of(&last.ident)),
            header: match block.generics.params.is_empty() {
                true => String::new(),
                false => {
                    let (generics, ty, bounds) = (
                        &block.generics,
                        &block.self_ty,
                        &block.generics.where_clause,
                    );
                    quote::quote!(impl #generics #ty #bounds {}).to_string()
                }
            },
            ..context
                .inside(&block.attrs, false)
                .with_generics(&block.generics)
        };
        if let Some(last) = last {
            let mut finder = Finder::new(&context);
            finder.visit_path_arguments(&last.arguments);
            let mentions = finder.mentions;
            self.definitions.push(Definition {
                mentions,
                ..context.definition(&last.ident, Kind::Impl, &block.attrs)
            });
        }
        let (first, first_in_regions) = (self.definitions.len(), self.in_regions.len());
        for item in &block.items {
            match item {
                syn::ImplItem::Fn(own) => {
                    let is_public = last.is_some() || matches!(own.vis, Visibility::Public(_));
                    self.add_function(&own.attrs, &own.sig, Some(&own.block), is_public, &context);
                }
                syn::ImplItem::Const(own) => {
                    self.definitions
                        .push(context.definition(&own.ident, Kind::Constant, &[]))
                }
                syn::ImplItem::Macro(own) => self.add_call_of_macro(&own.mac),
                _ => {}
            }
        }
        if last.is_none() && has_any(&block.attrs, &["offload"]) {
            let calls = self.in_regions[first_in_regions..].to_vec();
            imply_called(&mut self.definitions[first..], calls);
        }
    }

    fn add_trait(&mut self, own: &syn::ItemTrait, context: &Context) {
        let is_public = matches!(own.vis, Visibility::Public(_));
        let header = syn::ItemTrait {
            attrs: Vec::new(),
            items: own
                .items
                .iter()
                .filter(|own| matches!(own, syn::TraitItem::Type(_)))
                .cloned()
                .collect(),
            ..own.clone()
        };
        let mut finder = Finder::new(context);
        finder.visit_item_trait(&header);
        self.definitions.push(Definition {
            is_public,
            text: header.into_token_stream().to_string(),
            mentions: finder.mentions,
            ..context.definition(&own.ident, Kind::Trait, &own.attrs)
        });
        let context = Context {
            owner: Some(ANY_TYPE.to_owned()),
            of_trait: Some(name_of(&own.ident)),
            ..context
                .inside(&own.attrs, false)
                .with_generics(&own.generics)
        };
        for item in &own.items {
            match item {
                syn::TraitItem::Fn(own) => self.add_function(
                    &own.attrs,
                    &own.sig,
                    own.default.as_ref(),
                    is_public,
                    &context,
                ),
                syn::TraitItem::Const(own) => {
                    self.definitions
                        .push(context.definition(&own.ident, Kind::Constant, &[]))
                }
                _ => {}
            }
        }
    }

    fn add_call_of_macro(&mut self, call: &syn::Macro) {
        let mut mentions = Vec::new();
        words(call.tokens.clone(), &mut mentions);
        let name = call.path.segments.last().map(|last| name_of(&last.ident));
        self.macros.push((name.unwrap_or_default(), mentions));
    }

    fn add_function(
        &mut self,
        attributes: &[Attribute],
        signature: &Signature,
        body: Option<&Block>,
        is_public: bool,
        context: &Context,
    ) {
        let kind = if signature.receiver().is_some() {
            Kind::Method
        } else {
            Kind::Function
        };
        let mut own = Definition {
            is_public,
            text: context.header.clone(),
            ..context.definition(&signature.ident, kind, attributes)
        };
        if !signature.generics.params.is_empty()
            || has_word(signature.inputs.to_token_stream(), &|word| word == "impl")
        {
            own.signature = signature.to_token_stream().to_string();
        }
        let context = context.with_generics(&signature.generics);
        if !(own.signature.is_empty() && own.text.is_empty()) {
            let directive = attributes.iter().filter(|own| is_named(own, "target"));
            own.source = quote::quote!(#(#directive)* #signature #body).to_string();
        }
        if let syn::ReturnType::Type(_, ty) = &signature.output {
            let is_self = |name: &str| name == "Self" || context.owner.as_deref() == Some(name);
            own.gives_self =
                matches!(&**ty, Type::Path(_)) && is_self(&owner_name(ty, &signature.generics));
            own.gives_generic = has_word(ty.to_token_stream(), &|word| {
                (word == "Self" && !own.text.is_empty())
                    || context.parameters.iter().any(|own| own == word)
            });
        }
        let mut finder = Finder::new(&context);
        finder
            .mentions
            .extend(context.owner.iter().map(|name| Mention {
                role: Role::Type,
                name: name.clone(),
                qualifier: None,
                line: own.line,
            }));
        finder.visit_signature(signature);
        own.in_signature = finder.mentions.len();
        let host_only = [
            (signature.asyncness.is_some(), "is `async`"),
            (signature.unsafety.is_some(), "is `unsafe`"),
            (
                attributes.iter().any(is_for_host),
                "has `device_type(host)`",
            ),
        ];
        for (_, reason) in host_only.iter().filter(|(holds, _)| *holds) {
            finder.note_host_only(reason, own.line);
        }
        finder.marked(attributes, |finder| {
            body.into_iter().for_each(|body| finder.visit_block(body))
        });
        let Finder {
            mentions,
            in_regions,
            variables,
            closures,
            items,
            passed,
            calls_of_macros,
            maps_data,
            ..
        } = finder;
        let is_variable = |own: &Mention| {
            matches!(own.role, Role::Value | Role::Call) && own.qualifier.is_none() && variables.contains(&own.name)
                // A function may have the name of the variable that its result is put in.
                && (own.role == Role::Value || signature.inputs.iter().any(|input| has_word(input.to_token_stream(), &|word| word == own.name)))
        };
        let kept =
            |all: &[Mention]| Vec::from_iter(all.iter().filter(|own| !is_variable(own)).cloned());
        own.mentions = kept(&mentions);
        if maps_data || !in_regions.is_empty() {
            self.near_regions.extend(own.mentions.clone());
        }
        if !in_regions.is_empty() {
            self.in_regions.extend(
                in_regions
                    .into_iter()
                    .flat_map(|range| kept(&mentions[range])),
            );
            self.holders.insert(own.name.clone());
            own.holds_region = true;
        }
        self.passed
            .extend(passed.into_iter().filter(|(_, path)| !is_variable(path)));
        self.definitions
            .extend(closures.into_iter().map(|(name, range)| Definition {
                name,
                marking: Marking::Implied,
                is_nested: true,
                mentions: kept(&mentions[range]),
                ..Definition::default()
            }));
        self.definitions.push(own);
        calls_of_macros
            .iter()
            .for_each(|call| self.add_call_of_macro(call));
        let first = self.definitions.len();
        for item in &items {
            let marking = if matches!(item, Item::Fn(_) | Item::Macro(_)) {
                Marking::Implied
            } else {
                Marking::None
            };
            self.add(item, &Context::marked(marking));
        }
        self.definitions[first..]
            .iter_mut()
            .for_each(|own| own.is_nested = true);
    }
}

/// Marks the functions of an `#[offload] impl` to which these calls lead. The others are host code, whatever
/// the regions elsewhere call by their names.
fn imply_called(functions: &mut [Definition], mut calls: Vec<Mention>) {
    while let Some(call) = calls.pop() {
        let is_meant = |own: &&mut Definition| match (&call.qualifier, call.role) {
            _ if own.name != call.name || own.is_nested || own.marking != Marking::None => false,
            (None, Role::Method) => {
                own.kind == Kind::Method && super::is_in_library(&call.name) != Some(true)
            }
            (owner, Role::Method | Role::Call | Role::Value) => {
                *owner == own.owner && own.kind != Kind::Constant
            }
            _ => false,
        };
        if let Some(own) = functions.iter_mut().find(is_meant) {
            own.marking = Marking::Implied;
            calls.extend(own.mentions.iter().cloned());
        }
    }
}

/// The name of what an item with `#[declare_target(remote ..)]` describes.
fn remote_name(item: &Item) -> Option<String> {
    let (Item::Fn(syn::ItemFn { attrs, .. })
    | Item::Struct(syn::ItemStruct { attrs, .. })
    | Item::Impl(syn::ItemImpl { attrs, .. })) = item
    else {
        return None;
    };
    let attribute = attrs.iter().find(|own| is_named(own, "declare_target"))?;
    let mut arguments = arguments_of(attribute).into_iter();
    arguments
        .next()
        .filter(|word| word.to_string() == "remote")?;
    Some(match item {
        Item::Impl(own) => owner_name(&own.self_ty, &own.generics),
        _ => owner_name(
            &syn::parse2(arguments.skip(1).collect()).ok()?,
            &Generics::default(),
        ),
    })
}

/// `#[declare_target(device_type(host))]`.
pub fn is_for_host(attribute: &Attribute) -> bool {
    is_named(attribute, "declare_target")
        && arguments_of(attribute).to_string().replace(' ', "") == "device_type(host)"
}

/// Whether some closure in a chain of calls has `#[target]`, which makes the chain a region.
pub fn is_target_chain(expr: &Expr) -> bool {
    let Expr::MethodCall(call) = unwrapped(expr) else {
        return false;
    };
    let is_target = |own: &Expr| matches!(unwrapped(own), Expr::Closure(own) if has_any(&own.attrs, &["target"]));
    call.args.iter().any(is_target) || is_target_chain(&call.receiver)
}

struct Finder<'a> {
    context: &'a Context,
    mentions: Vec<Mention>,
    /// Parts of `mentions`.
    in_regions: Vec<std::ops::Range<usize>>,
    closures: Vec<(String, std::ops::Range<usize>)>,
    variables: HashSet<String>,
    items: Vec<Item>,
    passed: Vec<(String, Mention)>,
    calls_of_macros: Vec<syn::Macro>,
    /// Whether it has met a data directive.
    maps_data: bool,
}

impl<'a> Finder<'a> {
    fn new(context: &'a Context) -> Self {
        Self {
            context,
            mentions: Vec::new(),
            in_regions: Vec::new(),
            closures: Vec::new(),
            variables: HashSet::new(),
            items: Vec::new(),
            passed: Vec::new(),
            calls_of_macros: Vec::new(),
            maps_data: false,
        }
    }

    fn in_type(ty: &Type, context: &'a Context) -> Vec<Mention> {
        let mut finder = Self::new(context);
        finder.visit_type(ty);
        // It is then no plain data.
        if ty.to_token_stream().to_string().contains(['&', '*', '!'])
            || has_word(ty.to_token_stream(), &|word| word == "fn")
        {
            finder.note_host_only("holds a pointer", 0);
        }
        finder.mentions
    }

    fn note_host_only(&mut self, reason: &str, line: usize) {
        self.mentions.push(Mention {
            role: Role::HostOnly,
            name: reason.to_owned(),
            qualifier: None,
            line,
        });
    }

    /// Visits code that is device code if it has a directive.
    fn marked(&mut self, attributes: &[Attribute], visit: impl FnOnce(&mut Self)) {
        let first = self.mentions.len();
        let directives = attributes
            .iter()
            .filter(|own| has_any(std::slice::from_ref(own), &["target", "omp"]));
        // A `reduction` may name a function.
        directives
            .clone()
            .for_each(|own| words(own.meta.to_token_stream(), &mut self.mentions));
        let clauses = self.mentions.split_off(first).into_iter();
        self.mentions.extend(
            clauses
                .map(|own| Mention {
                    role: Role::Value,
                    qualifier: None,
                    ..own
                })
                .flat_map(|own| {
                    [
                        Mention {
                            qualifier: Some(ANY_TYPE.to_owned()),
                            ..own.clone()
                        },
                        own,
                    ]
                }),
        );
        if let Some(region) = attributes
            .iter()
            .find(|own| is_named(own, "target") || is_named(own, "target_data"))
        {
            self.note_host_only("holds a region", region.pound_token.span.start().line);
        }
        self.maps_data |= has_any(attributes, &["target_data"]);
        visit(self);
        if directives.count() > 0 {
            self.in_regions.push(first..self.mentions.len());
        }
    }

    fn type_named(&self, name: &Ident) -> Option<String> {
        match name_of(name) {
            name if name == "Self" => self.context.owner.clone().or(Some(ANY_TYPE.to_owned())),
            name if self.context.parameters.contains(&name) => Some(ANY_TYPE.to_owned()),
            name => Some(name),
        }
    }

    fn of_path(&self, role: Role, path: &syn::ExprPath) -> Mention {
        let mut segments = path.path.segments.iter().map(|own| &own.ident);
        let (name, parent) = (
            segments.next_back().expect("a path has a segment"),
            segments.next_back(),
        );
        let qualifier = match path.qself {
            Some(_) => Some(ANY_TYPE.to_owned()),
            None => parent.and_then(|parent| self.type_named(parent)),
        };
        mention(role, name, qualifier)
    }

    fn add_path(&mut self, role: Role, path: &syn::ExprPath) {
        self.mentions.push(self.of_path(role, path));
        path.qself.iter().for_each(|own| self.visit_type(&own.ty));
        for (at, segment) in path.path.segments.iter().enumerate() {
            match at + 1 < path.path.segments.len() {
                // The host works out a constant, whatever type it is from.
                true if role == Role::Value => {
                    self.mentions
                        .push(mention(role, &segment.ident, Some(ANY_TYPE.to_owned())))
                }
                true => self.visit_path_segment(segment),
                false => self.visit_path_arguments(&segment.arguments),
            }
        }
    }

    fn note_passed<'e>(&mut self, callee: &Ident, arguments: impl IntoIterator<Item = &'e Expr>) {
        for argument in arguments {
            if let Expr::Path(path) = unwrapped(argument) {
                self.passed
                    .push((name_of(callee), self.of_path(Role::Value, path)));
            }
        }
    }

    fn own_type(&self, receiver: &Expr) -> Option<String> {
        let is_self = matches!(unwrapped(receiver), Expr::Path(own) if own.path.is_ident("self"));
        self.context.owner.clone().filter(|_| is_self)
    }
}

impl Visit for Finder<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        let first = self.mentions.len();
        match expr {
            // The host works these out.
            Expr::Const(_) => {}
            _ if initialises_static(expr) => {}
            Expr::Repeat(own) => self.visit_expr(&own.expr),
            Expr::Path(path) => self.add_path(Role::Value, path),
            Expr::Call(call) if let Expr::Path(path) = unwrapped(&call.func) => {
                self.add_path(Role::Call, path);
                path.path
                    .segments
                    .last()
                    .inspect(|last| self.note_passed(&last.ident, &call.args));
                call.args.iter().for_each(|own| self.visit_expr(own));
            }
            Expr::MethodCall(call) => {
                self.mentions.push(mention(
                    Role::Method,
                    &call.method,
                    self.own_type(&call.receiver),
                ));
                self.note_passed(&call.method, &call.args);
                visit::visit_expr_method_call(self, call);
                self.in_regions
                    .extend(is_target_chain(expr).then_some(first..self.mentions.len()));
            }
            Expr::Field(field) => {
                let (name, qualifier) = (member_name(&field.member), self.own_type(&field.base));
                self.mentions.push(Mention {
                    role: Role::Field,
                    name,
                    qualifier,
                    line: field.dot_token.span.start().line,
                });
                self.visit_expr(&field.base);
            }
            Expr::Struct(literal) => {
                let qualifier = literal
                    .path
                    .segments
                    .last()
                    .and_then(|last| self.type_named(&last.ident));
                for field in &literal.fields {
                    if let syn::Member::Named(name) = &field.member {
                        self.mentions
                            .push(mention(Role::Field, name, qualifier.clone()));
                    }
                }
                visit::visit_expr_struct(self, literal);
            }
            // The host works out the bounds of a region's own range.
            Expr::ForLoop(own)
                if matches!(unwrapped(&own.expr), Expr::Range(_))
                    && has_any(&own.attrs, &["target"]) =>
            {
                self.visit_expr(&own.expr);
                self.visit_pat(&own.pat);
                self.marked(&own.attrs, |this| this.visit_block(&own.body));
            }
            Expr::Closure(own) => {
                self.marked(&own.attrs, |this| visit::visit_expr_closure(this, own));
                self.in_regions.extend(
                    has_any(&own.attrs, &["declare_target"]).then_some(first..self.mentions.len()),
                );
            }
            Expr::Block(syn::ExprBlock { attrs, .. })
            | Expr::ForLoop(syn::ExprForLoop { attrs, .. })
            | Expr::Loop(syn::ExprLoop { attrs, .. })
            | Expr::While(syn::ExprWhile { attrs, .. })
            | Expr::If(syn::ExprIf { attrs, .. })
            | Expr::Match(syn::ExprMatch { attrs, .. }) => {
                self.marked(attrs, |this| visit::visit_expr(this, expr))
            }
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_local(&mut self, local: &syn::Local) {
        let first = self.mentions.len();
        match (
            &local.pat,
            local.init.as_ref().map(|init| unwrapped(&init.expr)),
        ) {
            (Pat::Ident(name), Some(closure @ Expr::Closure(_))) => {
                self.visit_expr(closure);
                self.closures
                    .push((name_of(&name.ident), first..self.mentions.len()));
                self.in_regions.extend(
                    has_any(&local.attrs, &["declare_target"])
                        .then_some(first..self.mentions.len()),
                );
            }
            _ => visit::visit_local(self, local),
        }
    }

    fn visit_pat_ident(&mut self, name: &syn::PatIdent) {
        self.variables.insert(name_of(&name.ident));
        visit::visit_pat_ident(self, name);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        call.path
            .segments
            .last()
            .inspect(|last| self.mentions.push(mention(Role::Macro, &last.ident, None)));
        self.maps_data |=
            (call.path.segments.last()).is_some_and(|own| own.ident == "target_update");
        self.calls_of_macros.push(call.clone());
        match call.parse_body_with(Punctuated::<Expr, syn::Token![,]>::parse_terminated) {
            Ok(arguments) => arguments.iter().for_each(|own| self.visit_expr(own)),
            Err(_) => words(call.tokens.clone(), &mut self.mentions),
        }
    }

    fn visit_path_segment(&mut self, segment: &syn::PathSegment) {
        let name = self
            .type_named(&segment.ident)
            .filter(|name| name != ANY_TYPE);
        self.mentions.extend(name.map(|name| Mention {
            name,
            ..mention(Role::Type, &segment.ident, None)
        }));
        self.visit_path_arguments(&segment.arguments);
    }

    fn visit_type_array(&mut self, array: &syn::TypeArray) {
        self.visit_type(&array.elem);
    }

    fn visit_item(&mut self, item: &Item) {
        self.items.push(item.clone());
    }

    fn visit_attribute(&mut self, _: &Attribute) {}
}
