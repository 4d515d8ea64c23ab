//! Reads the source of the crate that rustc is compiling, once.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use proc_macro2::{Span, TokenStream, TokenTree};
use syn::{
    Attribute, Expr, GenericArgument, ImplItem, Item, Lit, Meta, PathArguments, TraitItem, Type,
    UseTree, Visibility,
};

use super::lower::Lowerer;
use super::{Function, Program, Scope, ScopeId};
use crate::parse::syntax::{is_named, member_name, name_of};
use crate::resolve::survey::{Invocation, is_rustc, with_own_lexer};

pub(super) const POINTERS: &[&str] = &["Box", "Rc", "Arc"];

/// With no source to read, as in an editor or a doctest, no callee can be followed.
pub fn with_program<T>(ask: impl FnOnce(&mut Program) -> T) -> T {
    static PROGRAM: OnceLock<Option<Mutex<Program>>> = OnceLock::new();
    match PROGRAM.get_or_init(|| load().map(Mutex::new)) {
        Some(program) => {
            let mut program = program.lock().unwrap_or_else(PoisonError::into_inner);
            program.add_generated();
            ask(&mut program)
        }
        None => ask(&mut Program::default()),
    }
}

/// Items that a `macro_rules!` has made, each with the file of that macro, and not yet read.
static GENERATED: Mutex<Vec<(PathBuf, String)>> = Mutex::new(Vec::new());

/// Keeps an `#[offload]` item that is not in the source, for the directives that are expanded later.
pub fn note_offloaded(item: &TokenStream) {
    let site = Span::call_site();
    let is_generated = |token: TokenTree| {
        // Stable Rust shows hygiene only in a span's debug text.
        matches!(&token, TokenTree::Ident(word) if !format!("{:?}", word.span()).starts_with("#0 "))
    };
    if item.clone().into_iter().any(is_generated)
        && is_rustc()
        && let Some(file) = site.local_file()
    {
        let mut items = GENERATED.lock().unwrap_or_else(PoisonError::into_inner);
        items.push((file, item.to_string()));
    }
}

fn load() -> Option<Program> {
    let invocation = Invocation::read()?;
    let mut program = Program {
        is_library: invocation.is_library,
        ..Program::default()
    };
    (program.foreign_crates).extend(["std", "core", "alloc"].map(String::from));
    for (name, root) in invocation.dependencies {
        match root {
            Some(root) => program.add_crate(&name, &root),
            None => drop(program.foreign_crates.insert(name)),
        }
    }
    program.add_crate("crate", &invocation.root);
    Some(program)
}

/// Where some items are.
#[derive(Clone)]
pub(super) struct Place {
    pub scope: ScopeId,
    pub file: usize,
    /// The folder of the files of its modules, and the one that a `#[path]` starts from.
    pub folders: [PathBuf; 2],
}

impl Program {
    fn add_crate(&mut self, name: &str, root: &Path) {
        let scope = self.add_scope(name, None, true);
        with_own_lexer(|| _ = self.add_file(root, root.parent().unwrap_or(root).to_owned(), scope));
    }

    /// The scope of a file, which is read now if a macro has declared its module.
    fn scope_of_file(&mut self, path: &Path) -> Option<ScopeId> {
        if !self.scopes_by_file.contains_key(path) {
            self.add_crate("", path);
            self.sites = None;
        }
        self.scopes_by_file.get(path).copied()
    }

    fn add_generated(&mut self) {
        (Span::call_site().local_file()).inspect(|path| _ = self.scope_of_file(path));
        let items = std::mem::take(&mut *GENERATED.lock().unwrap_or_else(PoisonError::into_inner));
        for (path, text) in items {
            let Some(scope) = self.scope_of_file(&path) else {
                continue;
            };
            // Its tokens have no place in any file.
            self.files.push(String::new());
            let place = Place {
                scope,
                file: self.files.len() - 1,
                folders: Default::default(),
            };
            with_own_lexer(|| _ = syn::parse_str(&text).map(|item| self.add_item(&item, &place)));
            // Callers of it were taken to use the host.
            (self.sites, self.summaries) = Default::default();
        }
    }

    fn add_file(&mut self, path: &Path, folder: PathBuf, scope: ScopeId) -> Option<()> {
        let text = fs::read_to_string(path).ok()?;
        let name = path.to_str()?.to_owned();
        if self.scopes_by_file.contains_key(path) {
            return Some(());
        }
        self.scopes_by_file.insert(path.to_owned(), scope);
        self.files.push(name);
        self.names_mapped |= text.contains("Mapped");
        let place = Place {
            scope,
            file: self.files.len() - 1,
            folders: [folder, path.parent()?.to_owned()],
        };
        let items = syn::parse_file(&text).ok()?.items;
        items.iter().for_each(|item| self.add_item(item, &place));
        Some(())
    }

    pub(super) fn add_scope(
        &mut self,
        name: &str,
        parent: Option<ScopeId>,
        is_module: bool,
    ) -> ScopeId {
        self.scopes.push(Scope {
            name: name.to_owned(),
            parent,
            is_module,
            ..Scope::default()
        });
        self.scopes.len() - 1
    }

    pub(super) fn add_item(&mut self, item: &Item, place: &Place) {
        match item {
            Item::Fn(own) => {
                let function = Function {
                    is_public: !matches!(own.vis, Visibility::Inherited),
                    ..Function::default()
                };
                Lowerer::function(self, place, function, &own.attrs, &own.sig, &own.block);
            }
            Item::Impl(block) => {
                let of_trait = block.trait_.as_ref().and_then(|own| own.1.segments.last());
                for item in &block.items {
                    if let ImplItem::Const(own) = item {
                        self.add_initializer(&own.expr, place);
                    }
                    let ImplItem::Fn(own) = item else { continue };
                    let function = Function {
                        is_public: matches!(own.vis, Visibility::Public(_)),
                        self_type: Some(type_name(&block.self_ty).unwrap_or_default()),
                        of_trait: of_trait.map(|last| name_of(&last.ident)),
                        ..Function::default()
                    };
                    Lowerer::function(self, place, function, &own.attrs, &own.sig, &own.block);
                }
            }
            Item::Trait(block) => {
                *self.traits.entry(name_of(&block.ident)).or_default() |=
                    matches!(block.vis, Visibility::Public(_));
                for item in &block.items {
                    if let TraitItem::Const(own) = item
                        && let Some((_, value)) = &own.default
                    {
                        self.add_initializer(value, place);
                    }
                    if let TraitItem::Fn(own) = item
                        && let Some(body) = &own.default
                    {
                        let function = Function {
                            of_trait: Some(name_of(&block.ident)),
                            ..Function::default()
                        };
                        Lowerer::function(self, place, function, &own.attrs, &own.sig, body);
                    }
                }
            }
            Item::Enum(syn::ItemEnum { ident, .. }) | Item::Type(syn::ItemType { ident, .. }) => {
                self.types.insert(name_of(ident));
            }
            Item::Struct(own) => {
                self.types.insert(name_of(&own.ident));
                let names = own.fields.members().map(|own| member_name(&own));
                let fields = names.zip(own.fields.iter().map(|own| type_name(&own.ty)));
                (self
                    .fields_by_struct
                    .entry(name_of(&own.ident))
                    .or_default())
                .extend(fields);
            }
            Item::Macro(own) if let Some(name) = &own.ident => {
                let text = own.mac.tokens.to_string();
                let words = Vec::from_iter(
                    text.split(|own: char| !own.is_alphanumeric() && own != '_' && own != '$')
                        .filter(|own| !own.is_empty()),
                );
                // An `#[offload]` item is read when it is expanded.
                for at in (1..words.len())
                    .filter(|at| words[at - 1] == "fn" && !words.contains(&"offload"))
                {
                    let takes_self = words[at..].iter().take(4).any(|own| *own == "self");
                    self.generated.insert((words[at].to_owned(), takes_self));
                }
                self.values
                    .extend(words.iter().map(|own| (*own).to_owned()));
                let is_local = !self.scopes[place.scope].is_module;
                self.add_macro(name, Some(&own.mac).filter(|_| is_local));
            }
            Item::Const(syn::ItemConst { expr, .. })
            | Item::Static(syn::ItemStatic { expr, .. }) => {
                self.add_initializer(expr, place);
            }
            Item::Use(own) => self.add_imports(&own.tree, Vec::new(), place.scope),
            Item::Mod(own) => self.add_module(own, place),
            _ => {}
        }
    }

    /// A table of functions or closures holds calls, and hands functions to callers that can't be seen.
    fn add_initializer(&mut self, value: &syn::Expr, place: &Place) {
        let span = proc_macro2::Span::call_site();
        let own: syn::ItemFn = syn::parse_quote_spanned!(span=> fn __omp_initializer() {});
        let body = syn::Block {
            stmts: vec![syn::Stmt::Expr(value.clone(), None)],
            ..*own.block
        };
        Lowerer::function(self, place, Function::default(), &[], &own.sig, &body);
    }

    pub fn defines_macro(&self, name: &str) -> bool {
        self.words_by_macro.contains_key(name)
    }

    /// Only a macro that is defined in a function can name its variables.
    pub(super) fn add_macro(&mut self, name: &syn::Ident, local: Option<&syn::Macro>) {
        let words = self.words_by_macro.entry(name_of(name)).or_default();
        local.inspect(|definition| add_words(definition.tokens.clone(), words));
    }

    fn add_module(&mut self, module: &syn::ItemMod, place: &Place) {
        let name = name_of(&module.ident);
        let scope = self.add_scope(&name, Some(place.scope), true);
        let [modules, paths] = &place.folders;
        let (folder, given) = (modules.join(&name), given_path(&module.attrs));
        match (&module.content, given.map(|path| paths.join(path))) {
            (Some((_, items)), given) => {
                let folder = given.unwrap_or(folder);
                let folders = [folder.clone(), folder];
                let inner = Place {
                    scope,
                    folders,
                    ..*place
                };
                items.iter().for_each(|item| self.add_item(item, &inner));
            }
            (None, Some(path)) => {
                self.add_file(&path, path.parent().unwrap_or(paths).to_owned(), scope);
            }
            (None, None) => {
                let paths = [modules.join(format!("{name}.rs")), folder.join("mod.rs")];
                (paths.iter()).find_map(|path| self.add_file(path, folder.clone(), scope));
            }
        }
    }

    fn add_imports(&mut self, tree: &UseTree, mut path: Vec<String>, scope: ScopeId) {
        let (last, name) = match tree {
            UseTree::Path(own) => {
                path.push(name_of(&own.ident));
                return self.add_imports(&own.tree, path, scope);
            }
            UseTree::Group(own) => {
                return (own.items.iter())
                    .for_each(|own| self.add_imports(own, path.clone(), scope));
            }
            UseTree::Glob(_) => return,
            UseTree::Name(own) => (&own.ident, None),
            UseTree::Rename(own) => (&own.ident, Some(name_of(&own.rename))),
        };
        path.extend((last != "self").then(|| name_of(last)));
        if let Some(name) = name.or(path.last().cloned()) {
            self.scopes[scope].imports.insert(name, path);
        }
    }
}

fn given_path(attributes: &[Attribute]) -> Option<String> {
    match &attributes.iter().find(|own| is_named(own, "path"))?.meta {
        Meta::NameValue(own) if let Expr::Lit(literal) = &own.value => match &literal.lit {
            Lit::Str(text) => Some(text.value()),
            _ => None,
        },
        _ => None,
    }
}

/// The name of the type behind any pointers.
pub(super) fn type_name(ty: &Type) -> Option<String> {
    let last = match ty {
        Type::Path(own) => own.path.segments.last()?,
        Type::Reference(own) => return type_name(&own.elem),
        Type::Array(_) | Type::Slice(_) => return Some("[]".to_owned()),
        _ => return None,
    };
    match &last.arguments {
        PathArguments::AngleBracketed(own)
            if POINTERS.iter().any(|name| last.ident == name)
                && let Some(GenericArgument::Type(inner)) = own.args.first() =>
        {
            type_name(inner)
        }
        _ => Some(name_of(&last.ident)),
    }
}

/// Every identifier that may be a variable, also in a format string.
pub(super) fn add_words(tokens: TokenStream, words: &mut HashSet<String>) {
    let mut is_parameter = false;
    for token in tokens {
        match &token {
            TokenTree::Group(group) => add_words(group.stream(), words),
            TokenTree::Ident(word) if !is_parameter => drop(words.insert(name_of(word))),
            TokenTree::Literal(text) => words.extend(format_names(&text.to_string())),
            _ => {}
        }
        is_parameter = matches!(&token, TokenTree::Punct(own) if own.as_char() == '$');
    }
}

/// The words between braces.
pub(super) fn format_names(text: &str) -> Vec<String> {
    let fields = text
        .split('{')
        .skip(1)
        .filter_map(|rest| rest.split_once('}'));
    let is_apart = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let names = fields.flat_map(|(field, _)| {
        let (name, format) = field.split_once(':').unwrap_or((field, ""));
        let counts = format
            .split_inclusive('$')
            .filter_map(|own| own.strip_suffix('$'));
        counts
            .filter_map(move |own| own.rsplit(is_apart).next())
            .chain([name])
    });
    names.map(str::to_owned).collect()
}
