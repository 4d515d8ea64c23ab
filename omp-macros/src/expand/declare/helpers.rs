//! Puts `#[declare_target]` on a function's own closures and nested functions, where its device code
//! uses them.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, Span};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, Local, Pat, Signature, parse_quote};

use crate::parse::paths::root_at;
use crate::parse::syntax::{as_ident, attributes_mut, is_named, name_of, unwrapped};
use crate::resolve::known::Known;
use crate::resolve::scope::{Scoped, Scopes};
use crate::resolve::std_macros;
use crate::resolve::survey::is_target_chain;

/// A closure by the id of its variable, or a function by its name.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Helper {
    Closure(u32),
    Function(String),
}

/// Whose code is being visited.
#[derive(Clone, PartialEq, Eq, Hash)]
enum User {
    Host,
    /// What a region runs over. The host works that out, but for its closures.
    Header,
    Device,
    Helper(Helper),
}

struct Finder {
    scopes: Scopes,
    user: User,
    uses: HashMap<User, HashSet<Helper>>,
    /// The second walk marks these.
    needed: HashSet<Helper>,
    has_marked: bool,
}

/// With `is_device_code`, all of the body is. Says whether it has marked any.
pub fn declare_helpers(signature: &Signature, body: &mut Block, is_device_code: bool) -> bool {
    let mut walk = |needed| {
        let user = if is_device_code {
            User::Device
        } else {
            User::Host
        };
        let mut finder = Finder {
            scopes: Scopes::default(),
            user,
            uses: HashMap::new(),
            needed,
            has_marked: false,
        };
        finder.bind_parameters(&mut signature.clone(), Known::Unknown);
        finder.visit_block_mut(body);
        finder
    };
    let (mut uses, mut needed) = (walk(HashSet::new()).uses, HashSet::new());
    let mut waiting = vec![User::Device];
    while let Some(user) = waiting.pop() {
        let used = uses.remove(&user).unwrap_or_default();
        waiting.extend(used.iter().cloned().map(User::Helper));
        needed.extend(used);
    }
    walk(needed).has_marked
}

fn is_declared(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|own| is_named(own, "declare_target"))
}

impl Finder {
    fn visit_as(&mut self, user: User, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.user, user);
        visit(self);
        self.user = outer;
    }

    fn note(&mut self, name: &Ident) {
        let helper = match self.scopes.find(name) {
            Some(binding) => Helper::Closure(binding.id),
            None => Helper::Function(name_of(name)),
        };
        self.uses
            .entry(self.user.clone())
            .or_default()
            .insert(helper);
    }

    /// Marks the helper if that is due, and gives the user of its code.
    fn enter(&mut self, helper: Helper, attributes: &mut Vec<Attribute>) -> User {
        if self.needed.contains(&helper) && !is_declared(attributes) {
            self.has_marked = true;
            let root = root_at(Span::call_site());
            attributes.push(parse_quote!(#[#root::declare_target]));
        }
        if is_declared(attributes) {
            User::Device
        } else {
            User::Helper(helper)
        }
    }
}

impl Scoped for Finder {
    fn scopes(&mut self) -> &mut Scopes {
        &mut self.scopes
    }

    fn known(&mut self, _: &Expr) -> Known {
        Known::Unknown
    }
}

impl VisitMut for Finder {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let is_region = self.user != User::Device
            && attributes_mut(expr)
                .is_some_and(|all| all.iter().any(|own| is_named(own, "target")));
        let is_chain = !matches!(self.user, User::Device | User::Header) && is_target_chain(expr);
        match expr {
            Expr::ForLoop(own) if is_region => {
                self.visit_as(User::Header, |this| this.visit_expr_mut(&mut own.expr));
                self.scoped(|this| {
                    this.bind_pattern(&mut own.pat, Known::Unknown, false);
                    this.visit_as(User::Device, |this| this.visit_block_mut(&mut own.body));
                });
            }
            Expr::Closure(_) if self.user == User::Header => {
                self.visit_as(User::Device, |this| this.walk_expr(expr))
            }
            _ if is_region => self.visit_as(User::Device, |this| this.walk_expr(expr)),
            _ if is_chain => self.visit_as(User::Header, |this| this.visit_expr_mut(expr)),
            Expr::MethodCall(call) if self.user == User::Header => {
                let passed = Vec::from_iter(call.args.iter().filter_map(as_ident).cloned());
                self.visit_as(User::Device, |this| {
                    passed.iter().for_each(|name| this.note(name))
                });
                self.walk_expr(expr);
            }
            Expr::Path(_) => as_ident(expr).into_iter().for_each(|name| self.note(name)),
            _ => self.walk_expr(expr),
        }
    }

    fn visit_local_mut(&mut self, local: &mut Local) {
        let is_closure = local
            .init
            .as_ref()
            .is_some_and(|init| matches!(unwrapped(&init.expr), Expr::Closure(_)));
        let (Some(init), Pat::Ident(_), true) = (
            &mut local.init,
            &local.pat,
            is_closure && self.user != User::Device,
        ) else {
            return self.walk_local(local);
        };
        // Its variable is bound after its parameters, but its id must be known now.
        let id = self.scopes.reserve_id();
        let user = self.enter(Helper::Closure(id), &mut local.attrs);
        self.visit_as(user, |this| this.visit_expr_mut(&mut init.expr));
        if let Pat::Ident(name) = &local.pat {
            self.scopes.bind(&name.ident, Known::Unknown).id = id;
        }
    }

    fn visit_item_mut(&mut self, item: &mut syn::Item) {
        if let syn::Item::Fn(own) = item {
            let user = self.enter(Helper::Function(name_of(&own.sig.ident)), &mut own.attrs);
            self.scoped(|this| {
                this.bind_parameters(&mut own.sig, Known::Unknown);
                this.visit_as(user, |this| this.visit_block_mut(&mut own.block));
            });
        }
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let mut arguments = std_macros::arguments(call).unwrap_or_default();
        arguments
            .iter_mut()
            .for_each(|own| self.visit_expr_mut(own));
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.scoped(|this| visit_mut::visit_block_mut(this, block));
    }
}
