//! Works out what each name in device code refers to.
//!
//! Every variable is replaced by a marker that points into a table of [`Use`]s. Later steps then
//! need no scopes, and each copy of the code puts back what it needs with [`Names::restore`].
//!
//! This layer also has scopes, captures, private copies and the flow of borrows.
//!
//! May import: `parse`.

pub mod atomic_forms;
pub mod blocks;
mod by_name;
pub mod captures;
pub mod carried;
pub mod flow;
mod items;
pub mod known;
pub mod macros;
mod names;
pub mod private;
pub mod region;
pub mod scan;
pub mod scope;
mod statements;
pub mod std_macros;
pub mod survey;
mod team;
pub mod type_flow;
pub mod written;

use std::rc::Rc;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, Ident, Result, Stmt, UnOp};

pub use items::imported;
pub use names::{Access, Captured, Meaning, Names, Part, Use};

use self::flow::{is_of_library, with_program};
use self::names::MARKER;
use crate::parse::directive::Directive;
use crate::parse::syntax::{
    as_ident, attributes_mut, has_ref_mut, ident_expr, initialises_static, is_capitalised,
    is_named, name_of, take_attribute, unwrapped, unwrapped_mut,
};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::known::Known;
use crate::resolve::scope::{Scoped, Scopes};

/// The methods of `std` that take `&mut self`.
const MUTATING_METHODS: &[&str] = &[
    "fill",
    "fill_with",
    "swap",
    "swap_with_slice",
    "copy_within",
    "select_nth_unstable",
    "select_nth_unstable_by",
    "get_or_insert",
    "get_or_insert_with",
    "copy_from_slice",
    "clone_from_slice",
    "as_mut_slice",
    "reverse",
    "sort",
    "sort_by",
    "sort_by_key",
    "sort_unstable",
    "sort_unstable_by",
    "sort_unstable_by_key",
];
/// Those of a `Vec`, an `Option`, an array and a random generator.
const CHANGING_METHODS: &str = "push pop clear truncate resize resize_with extend extend_from_slice \
    swap_remove retain dedup random random_range random_bool random_ratio next_u32 next_u64 \
    append insert remove replace split_off assign scaled_add set advance fill_bytes fork shuffle";

/// Whether a method of this name changes a slice.
pub fn is_mutating(method: &str) -> bool {
    method.ends_with("_mut") || MUTATING_METHODS.contains(&method)
}

/// The methods that can't change their receiver, whatever its type.
const READING_METHODS: &[&str] = &[
    "len",
    "is_empty",
    "iter",
    "clone",
    "chunks",
    "chunks_exact",
    "windows",
];

/// What the last argument of an atomic's `swap` is, unlike that of a slice's.
const ORDERINGS: &[&str] = &["Relaxed", "Release", "Acquire", "AcqRel", "SeqCst"];

/// The methods of `ndarray` and `nalgebra` that a task's part of an array can answer.
const SHAPE_METHODS: &[&str] = &["nrows", "ncols", "dim", "shape", "len_of", "ndim"];

pub struct Resolver<'a> {
    scopes: &'a mut Scopes,
    /// Bindings before this one are outside. `None` in a function, which captures nothing.
    first_inner: Option<u32>,
    names: Names,
    error: Option<Error>,
    /// How the place expression that is visited next is used.
    access: Access,
    is_indexed: bool,
    part: Part,
    /// Whether to leave declared closures for a later pass to inline.
    pub leaves_closures: bool,
    is_library: bool,
    nesting: team::Nesting,
    items: items::Items,
    in_move_closure: bool,
}

impl<'a> Resolver<'a> {
    /// For code inside a function whose variables are `scopes`.
    pub fn capturing(scopes: &'a mut Scopes) -> Self {
        Self {
            first_inner: Some(scopes.next_id()),
            ..Self::of_function(scopes, false)
        }
    }

    pub fn of_function(scopes: &'a mut Scopes, is_library: bool) -> Self {
        Self {
            scopes,
            first_inner: None,
            names: Names::default(),
            error: None,
            access: Access::Read,
            is_indexed: false,
            part: Part::Body,
            leaves_closures: false,
            is_library,
            nesting: team::Nesting::default(),
            items: items::Items::default(),
            in_move_closure: false,
        }
    }

    pub fn finish(mut self) -> Result<Names> {
        let key = |own: &Use| match &own.meaning {
            Meaning::Captured(captured) => Some((captured.binding, own.original.to_string())),
            _ => None,
        };
        let called = self
            .names
            .uses
            .iter()
            .filter(|own| own.known == Known::Function);
        let called = Vec::from_iter(called.filter_map(key));
        for own in self.names.uses.iter_mut().filter(|_| !called.is_empty()) {
            if key(own).is_some_and(|key| called.contains(&key)) {
                own.known = Known::Function;
            }
        }
        self.error.map_or(Ok(self.names), Err)
    }

    fn record<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome
            .map_err(|error| self.error.get_or_insert(error).span())
            .ok()
    }

    fn mark(&mut self, original: TokenStream, span: Span, known: Known, meaning: Meaning) -> Ident {
        self.names.uses.push(Use {
            original,
            known,
            meaning,
            written: None,
        });
        Ident::new(&format!("{MARKER}{}", self.names.uses.len() - 1), span)
    }

    fn visit_place(&mut self, place: &mut Expr, access: Access) {
        self.access = access;
        self.visit_expr_mut(place);
    }

    /// The marker of a variable that a clause names. It asks nothing of the host's copy of the code.
    pub fn mention(&mut self, mut place: &Expr, access: Access) -> Expr {
        while let Expr::Unary(dereference) = unwrapped(place) {
            place = &dereference.expr;
        }
        let mut place = unwrapped(place).clone();
        let outer = std::mem::replace(&mut self.part, Part::Elsewhere);
        self.visit_place(&mut place, access);
        self.part = outer;
        place
    }

    /// The loop that a region's own directive is on.
    fn visit_shared_loop(&mut self, outermost: &mut syn::ExprForLoop, directive: &Directive) {
        let (item, written) = (
            self.known(&outermost.expr).element(),
            self.written_item(&outermost.expr),
        );
        self.part = Part::Header;
        self.visit_place(&mut outermost.expr, Access::Unseen);
        self.part = Part::Body;
        self.scoped(|this| {
            this.bind_written(&mut outermost.pat, item, written);
            this.visit_block_mut(&mut outermost.body);
        });
        self.attach(directive, &mut outermost.expr);
    }

    /// Resolves a directive's variables, and wraps the loop's source in a marker for it.
    fn attach(&mut self, directive: &Directive, source: &mut Expr) {
        let reductions = directive
            .reductions
            .iter()
            .map(|reduction| self.resolve_reduction(reduction))
            .collect();
        let places = directive
            .independent
            .iter()
            .map(|place| self.mention(place, Access::Read))
            .collect();
        if directive.shares_work() {
            let syntax = omp_syntax::Directive {
                among_teams: directive.among_teams(),
                among_threads: directive.among_threads(),
                collapse: directive.depth(),
                reductions: Vec::new(),
                independent: Vec::new(),
            };
            let marker = self.mark(
                TokenStream::new(),
                directive.span,
                Known::Unknown,
                Meaning::Directive(Box::new(syntax), reductions, places),
            );
            let arguments = [std::mem::replace(source, Expr::PLACEHOLDER)]
                .into_iter()
                .collect();
            *source = Expr::Call(syn::ExprCall {
                attrs: Vec::new(),
                func: Box::new(ident_expr(marker)),
                paren_token: syn::token::Paren(directive.span),
                args: arguments,
            });
        }
    }

    fn refuse_attributes(&mut self, attributes: &[Attribute]) {
        let refusal = attributes.iter().find_map(|attribute| {
            let message = match () {
                () if is_named(attribute, "target") => "this is already device code, so it can't hold a region: use `#[omp(parallel_for)]` for an inner loop",
                () if is_named(attribute, "target_data") => "a data directive runs on the host: move it out of the region",
                () if is_named(attribute, "omp") => "a loop takes one directive, and a `let` only `allocate` or `atomic`",
                () if is_named(attribute, "cfg") => "device code can't see through `#[cfg]` inside a macro: write `if cfg!(..)`",
                () => return None,
            };
            Some(Error::new_spanned(attribute, message))
        });
        self.record(refusal.map_or(Ok(()), Err));
    }

    /// Marks `expr` if it is a variable, or a field path of one from outside.
    fn resolve_variable(
        &mut self,
        expr: &mut Expr,
        access: Access,
        is_indexed: bool,
        may_be_function: bool,
    ) -> bool {
        let (mut root, mut fields) = (&*expr, Vec::new());
        while let Expr::Field(field) = unwrapped(root) {
            fields.insert(0, field.member.clone());
            root = &field.base;
        }
        let Some(root) = as_ident(root).cloned() else {
            return false;
        };
        let binding = self.scopes.find(&root).cloned();
        if self.items.has_value(&root, binding.as_ref()) {
            return false;
        }
        let known = binding
            .as_ref()
            .filter(|_| fields.is_empty())
            .map(|binding| binding.known.clone())
            .unwrap_or_default();
        let written = binding
            .as_ref()
            .and_then(|own| written::of_fields(own.written.as_ref()?, &fields));
        let meaning = match &binding {
            Some(binding) if self.first_inner.is_none_or(|first| binding.id >= first) => {
                if !fields.is_empty() {
                    return false;
                }
                Meaning::Local(binding.id)
            }
            Some(binding) if let Some(closure) = &binding.closure => {
                let (mut copy, outer) = (
                    closure.copy.clone(),
                    std::mem::replace(&mut self.part, Part::Elsewhere),
                );
                if !self.leaves_closures {
                    self.visit_expr_mut(&mut copy);
                }
                self.part = outer;
                Meaning::Closure(Rc::clone(closure), Box::new(copy))
            }
            None if self.first_inner.is_none()
                || ((is_capitalised(&root) || survey::cases::is_constant(&root))
                    && !survey::cases::is_atomic(&root))
                || (fields.is_empty() && survey::cases::is_function(&root))
                || (may_be_function && fields.is_empty()) =>
            {
                return false;
            }
            _ => {
                let root_name = binding
                    .as_ref()
                    .and_then(|binding| binding.shown_as.clone())
                    .unwrap_or_else(|| name_of(&root));
                // A range is an iterator, which any method or function may advance.
                let is_advanced = known.may_be_range()
                    && access == Access::Unseen
                    && binding.as_ref().is_some_and(|binding| binding.is_mutable);
                let binding = binding.map(|binding| binding.id);
                Meaning::Captured(Captured {
                    root: root.clone(),
                    root_name,
                    binding,
                    fields,
                    access: if is_advanced { Access::Write } else { access },
                    // A `move` closure may index a copy of its own.
                    is_indexed: is_indexed && !self.in_move_closure,
                    asks_length: false,
                    part: self.part,
                })
            }
        };
        *expr = ident_expr(self.mark(expr.to_token_stream(), root.span(), known, meaning));
        self.names
            .uses
            .last_mut()
            .expect("it has just been added")
            .written = written;
        true
    }

    /// A name that no variable has may be a function here.
    fn visit_operand(&mut self, operand: &mut Expr) {
        if as_ident(operand).is_none() {
            self.visit_expr_mut(operand);
        } else {
            self.resolve_variable(operand, Access::Unseen, false, true);
        }
    }

    /// Whether the place is in a variable from outside.
    fn is_captured(&self, place: &Expr) -> bool {
        match unwrapped(place) {
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Index(syn::ExprIndex { expr: inner, .. })
            | Expr::Unary(syn::ExprUnary { expr: inner, .. }) => self.is_captured(inner),
            other => (as_ident(other).and_then(|own| self.scopes.find(own)))
                .is_some_and(|own| self.first_inner.is_some_and(|first| own.id < first)),
        }
    }

    fn changes_receiver(&mut self, call: &syn::ExprMethodCall) -> bool {
        let (name, places) = (name_of(&call.method), [0, call.args.len() + 1]);
        // A slice has no method of the user's, unless a trait adds one.
        let may_be_own = !self.known(&call.receiver).may_be_sequence();
        self.is_captured(&call.receiver)
            && with_program(|program| match program.has_method(&name) {
                true if may_be_own => {
                    !is_of_library(&name) && program.borrows_mutably(&name, true, places)
                }
                _ if name == "take" => call.args.is_empty(),
                _ => CHANGING_METHODS.split(' ').any(|own| own == name),
            })
    }

    /// Marks as written each captured `&mut` that the callee takes as one.
    fn note_lent(&mut self, name: &Ident, is_method: bool, arguments: &[&Expr]) {
        let first = usize::from(is_method);
        for (position, argument) in arguments.iter().enumerate() {
            let places = [first + position, first + arguments.len()];
            if let Some(at) = as_ident(argument).and_then(Names::position)
                && let Meaning::Captured(captured) = &mut self.names.uses[at].meaning
                && !(is_method && is_of_library(&name_of(name)))
                && with_program(|program| {
                    program.borrows_mutably(&name_of(name), is_method, places)
                })
            {
                captured.access = Access::Write;
            }
        }
    }

    fn visit_method_call(&mut self, call: &mut syn::ExprMethodCall) {
        let name = call.method.to_string();
        // Integers have a `rotate_left` too, which changes nothing.
        let rotates = name.starts_with("rotate_") && self.known(&call.receiver).may_be_sequence();
        let is_ordered = matches!(call.args.last().map(unwrapped), Some(Expr::Path(last))
            if last.path.segments.iter().any(|own| ORDERINGS.iter().any(|name| own.ident == name)));
        let access = if rotates || (is_mutating(&name) && !is_ordered) {
            Access::Write
        } else if READING_METHODS.contains(&name.as_str())
            || self.known(&call.receiver).is_primitive()
        {
            Access::Read
        } else if self.changes_receiver(call) {
            Access::Write
        } else {
            Access::Unseen
        };
        self.is_indexed = name == "len"
            || (SHAPE_METHODS.contains(&name.as_str())
                && !self.known(&call.receiver).may_be_sequence());
        self.visit_place(&mut call.receiver, access);
        if let Some(position) = as_ident(&call.receiver).and_then(Names::position)
            && let Meaning::Captured(captured) = &mut self.names.uses[position].meaning
        {
            captured.asks_length = name == "len";
        }
        self.visit_arguments(&mut call.args);
        self.note_lent(&call.method, true, &Vec::from_iter(&call.args));
    }

    fn visit_macro_call(&mut self, expr: &mut Expr) -> Result<()> {
        let Expr::Macro(syn::ExprMacro { mac: call, .. }) = expr else {
            unreachable!()
        };
        let name = std_macros::macro_name(call).to_string();
        let is_own = self.is_library && (name == "host" || name == "assume");
        let plain = if is_own {
            None
        } else {
            std_macros::desugar(call)?
        };
        if let Some(bare) = call.path.get_ident().filter(|_| !self.is_library) {
            self.items.require_std_macro(bare)?;
            self.names.macros.push(bare.clone());
        }
        if let Some(plain) = plain {
            *expr = plain;
            self.visit_expr_mut(expr);
        } else if std_macros::OUTPUTS.contains(&name.as_str()) || name == "assume" {
            let mut arguments = std_macros::arguments(call)?;
            std_macros::name_captured_arguments(&mut arguments);
            arguments
                .iter_mut()
                .for_each(|argument| self.visit_expr_mut(std_macros::argument_value(argument)));
            call.tokens = quote!(#(#arguments),*);
        }
        Ok(())
    }

    /// The left side of `=`, which may take a tuple, an array or a struct apart.
    fn visit_assignee(&mut self, assignee: &mut Expr) {
        match unwrapped_mut(assignee) {
            Expr::Tuple(syn::ExprTuple { elems, .. })
            | Expr::Array(syn::ExprArray { elems, .. })
            | Expr::Call(syn::ExprCall { args: elems, .. }) => {
                elems.iter_mut().for_each(|part| self.visit_assignee(part));
            }
            Expr::Struct(record) => record.fields.iter_mut().for_each(|field| {
                field.colon_token.get_or_insert_default();
                self.visit_assignee(&mut field.expr);
            }),
            place => self.visit_place(place, Access::Write),
        }
    }
}

impl Scoped for Resolver<'_> {
    fn scopes(&mut self) -> &mut Scopes {
        self.scopes
    }

    fn bound(&mut self, variable: &mut Ident) {
        let id = self
            .scopes
            .find(variable)
            .expect("it has just been bound")
            .id;
        *variable = self.mark(
            variable.to_token_stream(),
            variable.span(),
            Known::Unknown,
            Meaning::Local(id),
        );
    }
}

impl VisitMut for Resolver<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let (access, is_indexed) = (
            std::mem::replace(&mut self.access, Access::Read),
            std::mem::take(&mut self.is_indexed),
        );
        if self.visit_special(expr) || self.visit_construct(expr) {
            return;
        }
        if let Some(attributes) = attributes_mut(expr) {
            self.refuse_attributes(attributes);
        }
        if matches!(expr, Expr::Path(_) | Expr::Field(_))
            && self.resolve_variable(expr, access, is_indexed, false)
        {
            return;
        }
        if initialises_static(expr) {
            let message = "the host runs this `get_or_init`, so it can't use a variable: call it before the region, and call `get` here";
            let variable = scope::first_variable(expr, self.scopes);
            self.record(variable.map_or(Ok(()), |own| Err(Error::new(own.span(), message))));
            return;
        }
        match expr {
            Expr::Paren(syn::ExprParen { expr: inner, .. })
            | Expr::Group(syn::ExprGroup { expr: inner, .. }) => {
                self.is_indexed = is_indexed;
                self.visit_place(inner, access);
            }
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Unary(syn::ExprUnary {
                op: UnOp::Deref(_),
                expr: inner,
                ..
            }) => self.visit_place(inner, access),
            Expr::Index(index) => {
                self.is_indexed = true;
                self.visit_place(&mut index.expr, access);
                self.visit_expr_mut(&mut index.index);
            }
            Expr::Reference(reference) => self.visit_place(
                &mut reference.expr,
                if reference.mutability.is_some() {
                    Access::Write
                } else {
                    Access::Read
                },
            ),
            Expr::Assign(assignment) => {
                self.visit_assignee(&mut assignment.left);
                self.visit_expr_mut(&mut assignment.right);
            }
            Expr::Binary(binary) if crate::parse::operators::is_update(&binary.op) => {
                self.visit_place(&mut binary.left, Access::Write);
                self.visit_expr_mut(&mut binary.right);
            }
            Expr::MethodCall(call) => self.visit_method_call(call),
            Expr::Call(call) => {
                self.visit_operand(&mut call.func);
                if let Some(at) = as_ident(&call.func).and_then(Names::position) {
                    self.names.uses[at].known = Known::Function;
                }
                self.visit_arguments(&mut call.args);
                if let Expr::Path(path) = &*call.func
                    && let Some(last) = path.path.segments.last()
                {
                    self.note_lent(&last.ident, false, &Vec::from_iter(&call.args));
                }
            }
            Expr::Repeat(repeat) => self.visit_expr_mut(&mut repeat.expr),
            Expr::Const(_) => {}
            Expr::Closure(closure) if closure.capture.is_some() => {
                let outer = std::mem::replace(&mut self.in_move_closure, true);
                self.walk_expr(expr);
                self.in_move_closure = outer;
            }
            Expr::Macro(_) => {
                let outcome = self.visit_macro_call(expr);
                self.record(outcome);
            }
            _ => {
                // `for x in c` and `let r = c` can move a `&mut`, and `match` can take one.
                if let Expr::ForLoop(syn::ExprForLoop { expr: inner, .. })
                | Expr::Match(syn::ExprMatch { expr: inner, .. })
                | Expr::Let(syn::ExprLet { expr: inner, .. }) = expr
                    && as_ident(inner).is_some()
                {
                    self.access = Access::Unseen;
                }
                match expr {
                    Expr::Match(own) if own.arms.iter().any(|arm| has_ref_mut(&arm.pat)) => {
                        self.access = Access::Write
                    }
                    Expr::Let(own) if has_ref_mut(&own.pat) => self.access = Access::Write,
                    _ => {}
                }
                self.walk_expr(expr);
            }
        }
    }

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        crate::parse::syntax::macro_as_expression(statement);
        visit_mut::visit_stmt_mut(self, statement);
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.place_allocations(block);
        let outer = self.items.enter(block, self.scopes.next_id());
        self.walk_block(block);
        self.items.leave(outer);
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        // A closure that is made in device code is already usable there.
        take_attribute(&mut local.attrs, "declare_target");
        self.visit_atomic_let(local);
        self.refuse_attributes(&local.attrs);
        if local
            .init
            .as_ref()
            .is_some_and(|init| as_ident(&init.expr).is_some())
        {
            self.access = Access::Unseen;
        }
        if local.init.is_some() && has_ref_mut(&local.pat) {
            self.access = Access::Write;
        }
        self.walk_local(local);
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        field.colon_token.get_or_insert_default();
        self.visit_expr_mut(&mut field.expr);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    fn visit_path_mut(&mut self, _: &mut syn::Path) {}

    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        if is_named(attribute, "cfg") {
            self.refuse_attributes(std::slice::from_ref(attribute));
        }
    }
}
