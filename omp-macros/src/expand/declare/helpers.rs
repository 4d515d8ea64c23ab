//! Puts `#[declare_target]` on a function's own closures and nested functions, where its device code
//! uses them.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, Span};
use quote::format_ident;
use syn::{Attribute, Block, Expr, Local, Pat, Signature, parse_quote};

use crate::parse::paths::root_at;
use crate::parse::syntax::{
    as_ident, attributes_mut, initialises_static, is_named, name_of, take_attribute, unwrapped,
};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::flow::with_program;
use crate::resolve::known::Known;
use crate::resolve::scope::{Scoped, Scopes};
use crate::resolve::std_macros;
use crate::resolve::survey::is_target_chain;

/// What a closure's attribute is given if the host passes the closure on, and if nothing else uses it.
pub const ESCAPES: &str = "escapes";
pub const ONLY: &str = "only";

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
    escaping: HashSet<Helper>,
    /// The closures round the code, and for each what it uses. `None` has what the host passes on.
    enclosing: Vec<Helper>,
    passes: HashMap<Option<Helper>, HashSet<Helper>>,
    /// The closures that have the attribute from the user.
    declared: HashSet<Helper>,
    has_marked: bool,
}

/// With `is_device_code`, all of the body is. Says whether it has marked any.
pub fn declare_helpers(signature: &Signature, body: &mut Block, is_device_code: bool) -> bool {
    let mut walk = |needed, escaping| {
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
            escaping,
            enclosing: Vec::new(),
            passes: HashMap::new(),
            declared: HashSet::new(),
            has_marked: false,
        };
        finder.bind_parameters(&mut signature.clone(), Known::Unknown);
        finder.visit_block_mut(body);
        finder
    };
    let Finder {
        mut uses,
        mut passes,
        declared,
        ..
    } = walk(HashSet::new(), HashSet::new());
    let (mut needed, mut escaping) = (HashSet::new(), HashSet::new());
    let passed = passes.remove(&None).unwrap_or_default();
    let mut waiting = Vec::from_iter(passed.intersection(&declared).cloned());
    while let Some(helper) = waiting.pop() {
        waiting.extend(passes.remove(&Some(helper.clone())).unwrap_or_default());
        escaping.insert(helper);
    }
    let mut waiting = vec![User::Device];
    while let Some(user) = waiting.pop() {
        let used = uses.remove(&user).unwrap_or_default();
        waiting.extend(used.iter().cloned().map(User::Helper));
        needed.extend(used);
    }
    walk(needed, escaping).has_marked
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

    /// `is_passed` says that the host would hand a closure to code that may hold a region.
    fn note(&mut self, name: &Ident, is_passed: bool) {
        let helper = match self.scopes.find(name) {
            Some(binding) => Helper::Closure(binding.id),
            None => Helper::Function(name_of(name)),
        };
        let holder = match self.enclosing.last() {
            Some(closure) => Some(Some(closure.clone())),
            None => (is_passed && self.user == User::Host).then_some(None),
        };
        if let Some(holder) = holder {
            self.passes
                .entry(holder)
                .or_default()
                .insert(helper.clone());
        }
        self.uses
            .entry(self.user.clone())
            .or_default()
            .insert(helper);
    }

    fn visit_closure(&mut self, closure: Helper, user: User, visit: impl FnOnce(&mut Self)) {
        self.enclosing.push(closure);
        self.visit_as(user, visit);
        self.enclosing.pop();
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
            _ if initialises_static(expr) => {}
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
                    passed.iter().for_each(|name| this.note(name, false))
                });
                self.walk_expr(expr);
            }
            Expr::Call(call) if let Some(name) = as_ident(&call.func) => {
                self.note(name, false);
                (call.args.iter_mut()).for_each(|own| self.visit_expr_mut(own));
            }
            Expr::MethodCall(call)
                if self.user == User::Host
                    && !with_program(|own| own.has_method(&name_of(&call.method))) =>
            {
                self.visit_expr_mut(&mut call.receiver);
                for argument in &mut call.args {
                    match as_ident(argument) {
                        Some(name) => self.note(name, false),
                        None => self.visit_expr_mut(argument),
                    }
                }
            }
            Expr::Closure(own) if is_declared(&own.attrs) && self.user != User::Device => {
                let id = Helper::Closure(self.scopes.reserve_id());
                self.declared.insert(id.clone());
                self.passes.entry(None).or_default().insert(id.clone());
                self.visit_closure(id, User::Device, |this| this.walk_expr(expr));
            }
            Expr::Path(_) => as_ident(expr)
                .into_iter()
                .for_each(|name| self.note(name, true)),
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
        let helper = Helper::Closure(id);
        self.declared
            .extend(is_declared(&local.attrs).then(|| helper.clone()));
        let user = self.enter(helper.clone(), &mut local.attrs);
        if self.escaping.contains(&helper) {
            let only = (!self.needed.contains(&helper)).then_some(ONLY);
            let words = [ESCAPES]
                .into_iter()
                .chain(only)
                .map(|own| format_ident!("{own}"));
            take_attribute(&mut local.attrs, "declare_target");
            local
                .attrs
                .push(parse_quote!(#[declare_target(#(#words),*)]));
        }
        self.visit_closure(helper, user, |this| this.visit_expr_mut(&mut init.expr));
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
