//! Rust's scoping rules, for visitors that need to know what a name refers to.

use std::collections::HashMap;
use std::rc::Rc;

use syn::{Block, Expr, FnArg, Ident, Local, Pat, Signature, Type};

use crate::parse::syntax::{as_ident, hygiene, name_of};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::known::{Known, is_callable};
use crate::resolve::survey::cases;
use crate::resolve::written;

#[derive(Clone)]
pub struct Binding {
    pub ident: Ident,
    hygiene: String,
    /// Unique in the function.
    pub id: u32,
    pub known: Known,
    pub written: Option<Type>,
    pub is_mutable: bool,
    /// The user's name for a variable that a macro made.
    pub shown_as: Option<String>,
    /// For a `#[declare_target]` closure, the copy that regions inline.
    pub closure: Option<Rc<DeclaredClosure>>,
}

#[derive(Default)]
pub struct Scopes {
    by_name: HashMap<String, Vec<Binding>>,
    order: Vec<String>,
    next_id: u32,
    /// The whole function as it is written, if it is known.
    pub function: Option<proc_macro2::TokenStream>,
}

/// Whether the name stands in the source, where only `macro_rules!` can have changed its hygiene. One
/// that another macro has made may see variables of any hygiene.
fn is_written(ident: &Ident) -> bool {
    let text = ident.span().source_text().unwrap_or_default();
    *ident == text || text.ends_with('"')
}

impl Scopes {
    /// The id of the next binding.
    pub fn next_id(&self) -> u32 {
        self.next_id
    }

    /// An id that no binding gets by itself.
    pub fn reserve_id(&mut self) -> u32 {
        self.next_id += 1;
        self.next_id - 1
    }

    pub fn bind(&mut self, ident: &Ident, known: Known) -> &mut Binding {
        let name = name_of(ident);
        self.order.push(name.clone());
        self.next_id += 1;
        let binding = Binding {
            ident: ident.clone(),
            hygiene: hygiene(ident),
            id: self.next_id - 1,
            known,
            written: None,
            is_mutable: false,
            shown_as: None,
            closure: None,
        };
        self.by_name.entry(name).or_default().push_mut(binding)
    }

    pub fn find(&self, ident: &Ident) -> Option<&Binding> {
        let candidates = self.by_name.get(&name_of(ident))?;
        let context = hygiene(ident);
        let is_same = |binding: &&Binding| binding.hygiene == context;
        let may_be_same = |binding: &&Binding| !is_written(ident) || !is_written(&binding.ident);
        (candidates.iter().rfind(is_same)).or_else(|| candidates.iter().rfind(may_be_same))
    }

    /// Gives the latest variable of this name the type that the user has written for it.
    pub fn set_written(&mut self, name: &Ident, ty: Option<Type>) {
        let all = self.by_name.get_mut(&name_of(name));
        if let Some(binding) = all.and_then(|all| all.last_mut()) {
            binding.written = ty;
        }
    }

    pub fn known(&self, ident: &Ident) -> Known {
        self.find(ident)
            .map(|binding| binding.known.clone())
            .unwrap_or_default()
    }

    pub fn written(&self, expr: &Expr) -> Option<Type> {
        let is_integer =
            |index: &Expr| Known::of_expr(index, &|ident| self.known(ident)) == Known::Integer;
        written::of_expr(
            expr,
            &|ident| self.find(ident)?.written.clone(),
            &is_integer,
        )
    }

    fn truncate(&mut self, depth: usize) {
        for name in self.order.drain(depth..) {
            self.by_name.entry(name).or_default().pop();
        }
    }
}

/// A visitor that sends its blocks, `let`s and expressions through the `walk_` methods.
pub trait Scoped: VisitMut + Sized {
    fn scopes(&mut self) -> &mut Scopes;

    /// What is known of an expression that has not been visited yet.
    fn known(&mut self, expr: &Expr) -> Known {
        let scopes = self.scopes();
        Known::of_expr(expr, &|ident| scopes.known(ident))
    }

    /// Called on a pattern's variable once it is in scope.
    fn bound(&mut self, _variable: &mut Ident) {}

    fn scoped(&mut self, inside: impl FnOnce(&mut Self)) {
        let depth = self.scopes().order.len();
        inside(self);
        self.scopes().truncate(depth);
    }

    fn bind_parameters(&mut self, signature: &mut Signature, receiver: Known) {
        for input in &mut signature.inputs {
            match input {
                FnArg::Receiver(own) => drop(
                    self.scopes()
                        .bind(&Ident::new("self", own.self_token.span), receiver.clone()),
                ),
                FnArg::Typed(typed) => {
                    let known = match is_callable(&typed.ty, &signature.generics) {
                        true => Known::Function,
                        false => Known::of_type(&typed.ty),
                    };
                    self.bind_written(&mut typed.pat, known, Some((*typed.ty).clone()));
                }
            }
        }
    }

    /// In a `refutable` pattern, a name may be a constant or a variant.
    fn bind_pattern(&mut self, pattern: &mut Pat, known: Known, refutable: bool) {
        let first_id = self.scopes().next_id;
        Binder {
            visitor: self,
            first_id,
            refutable,
            known,
        }
        .visit_pat_mut(pattern);
    }

    /// The same for a pattern that can't fail, of a value whose type may be written out.
    fn bind_written(&mut self, pattern: &mut Pat, known: Known, ty: Option<Type>) {
        let variable = written::of_pattern(pattern, ty);
        self.bind_pattern(pattern, known, false);
        if let Some((name, ty)) = variable {
            self.scopes().set_written(&name, Some(ty));
        }
    }

    fn written_item(&mut self, source: &Expr) -> Option<Type> {
        let scopes = &*self.scopes();
        written::of_items(source, &|expr| scopes.written(expr))
    }

    fn walk_block(&mut self, block: &mut Block) {
        self.scoped(|this| visit_mut::visit_block_mut(this, block));
    }

    fn walk_local(&mut self, local: &mut Local) {
        let (mut known, mut refutable) = (Known::Unknown, false);
        let written = local
            .init
            .as_ref()
            .and_then(|init| self.scopes().written(&init.expr));
        if let Some(init) = &mut local.init {
            (known, refutable) = (self.known(&init.expr), init.diverge.is_some());
            self.visit_local_init_mut(init);
        }
        match refutable {
            true => self.bind_pattern(&mut local.pat, known, true),
            false => self.bind_written(&mut local.pat, known, written),
        }
    }

    fn walk_expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Closure(closure) => self.scoped(|this| {
                closure
                    .inputs
                    .iter_mut()
                    .for_each(|input| this.bind_pattern(input, Known::Unknown, false));
                this.visit_expr_mut(&mut closure.body);
            }),
            Expr::ForLoop(inner) => {
                let (item, written) = (
                    self.known(&inner.expr).element(),
                    self.written_item(&inner.expr),
                );
                self.visit_expr_mut(&mut inner.expr);
                self.scoped(|this| {
                    this.bind_written(&mut inner.pat, item, written);
                    this.visit_block_mut(&mut inner.body);
                });
            }
            Expr::If(inner) => {
                self.scoped(|this| {
                    this.visit_expr_mut(&mut inner.cond);
                    this.visit_block_mut(&mut inner.then_branch);
                });
                inner
                    .else_branch
                    .iter_mut()
                    .for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
            }
            Expr::While(inner) => self.scoped(|this| visit_mut::visit_expr_while_mut(this, inner)),
            Expr::Let(inner) => {
                self.visit_expr_mut(&mut inner.expr);
                self.bind_pattern(&mut inner.pat, Known::Unknown, true);
            }
            Expr::Match(inner) => {
                let known = self.known(&inner.expr);
                self.visit_expr_mut(&mut inner.expr);
                for arm in &mut inner.arms {
                    self.scoped(|this| {
                        this.bind_pattern(&mut arm.pat, known.clone(), true);
                        arm.guard
                            .iter_mut()
                            .for_each(|(_, guard)| this.visit_expr_mut(guard));
                        this.visit_expr_mut(&mut arm.body);
                    });
                }
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

struct Binder<'a, V> {
    visitor: &'a mut V,
    /// A name that is already bound from here on belongs to another alternative of this pattern.
    first_id: u32,
    refutable: bool,
    known: Known,
}

impl<V: Scoped> VisitMut for Binder<'_, V> {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        let known = std::mem::take(&mut self.known);
        match (&mut *pattern, known) {
            (Pat::Ident(name), _)
                if self.refutable && name.subpat.is_none() && cases::is_matched(&name.ident) => {}
            (Pat::Ident(name), known) => {
                let scopes = self.visitor.scopes();
                if scopes.find(&name.ident).is_none_or(|earlier| {
                    earlier.id < self.first_id || earlier.hygiene != hygiene(&name.ident)
                }) {
                    scopes.bind(&name.ident, known).is_mutable = name.mutability.is_some();
                }
                self.visitor.bound(&mut name.ident);
                name.subpat
                    .iter_mut()
                    .for_each(|(_, inner)| self.visit_pat_mut(inner));
            }
            (Pat::Type(typed), _) => {
                self.known = Known::of_type(&typed.ty);
                self.visit_pat_mut(&mut typed.pat);
            }
            (Pat::Reference(reference), known) => {
                self.known = known;
                self.visit_pat_mut(&mut reference.pat);
            }
            (Pat::Tuple(tuple), Known::Tuple(parts)) if parts.len() == tuple.elems.len() => {
                for (inner, known) in tuple.elems.iter_mut().zip(parts) {
                    self.known = known;
                    self.visit_pat_mut(inner);
                }
            }
            _ => visit_mut::visit_pat_mut(self, pattern),
        }
    }

    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        let before = field.pat.clone();
        self.visit_pat_mut(&mut field.pat);
        // `Point { x }` stops being shorthand once `x` is renamed.
        if let (Pat::Ident(old), Pat::Ident(new)) = (&*before, &*field.pat)
            && old.ident != new.ident
        {
            field.colon_token.get_or_insert_default();
        }
    }

    fn visit_expr_mut(&mut self, _: &mut Expr) {}
}

pub struct DeclaredClosure {
    /// A reference to the closure itself.
    pub alias: Ident,
    pub arity: usize,
    pub copy: Expr,
}

/// The first variable of `scopes` that host code names outside its macros.
pub fn first_variable(code: &Expr, scopes: &mut Scopes) -> Option<Ident> {
    struct Finder<'a>(&'a mut Scopes, u32, Option<Ident>);
    impl Scoped for Finder<'_> {
        fn scopes(&mut self) -> &mut Scopes {
            self.0
        }
    }
    impl VisitMut for Finder<'_> {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            match as_ident(expr) {
                Some(name) if self.0.find(name).is_some_and(|own| own.id < self.1) => {
                    self.2.get_or_insert_with(|| name.clone());
                }
                _ => self.walk_expr(expr),
            }
        }

        fn visit_block_mut(&mut self, block: &mut Block) {
            self.walk_block(block);
        }

        fn visit_local_mut(&mut self, local: &mut Local) {
            self.walk_local(local);
        }
    }
    let first_inner = scopes.next_id();
    let mut finder = Finder(scopes, first_inner, None);
    finder.visit_expr_mut(&mut code.clone());
    finder.2
}
