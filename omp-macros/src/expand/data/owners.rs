//! Which variables are borrowed mutably at an exit.
//!
//! One that comes back always is. After a swap any other may own a buffer that comes back, but a
//! macro can't tell whether it is mutable, and so follows what the block itself does to it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Block, Expr, parse_quote};

use super::operand::Declared;
use crate::parse::map_clause::{MapItem, MapList, holds, place_name, view_tokens};
use crate::parse::paths::{local, private};
use crate::parse::visitors::visit::{self, Visit};

/// Statements that offer each place to the `Exit`.
pub fn offers(maps: &MapList, places: &[Expr], block: Option<&Block>) -> TokenStream {
    let returning = maps.items.iter().filter(|item| item.kind.copies_out());
    let returning: Vec<_> = returning.map(|item| item.name()).collect();
    let mut uses = Uses::default();
    if let Some(block) = block.filter(|_| !returning.is_empty()) {
        uses.visit_block(block);
    }
    let (private, exit) = (private(), local("exit"));
    let offer = |(item, place): (&MapItem, &Expr)| {
        let name = item.name();
        let view = view_tokens(place, item.kind.copies_out());
        let owner = uses.writable(&name, place, &returning);
        let again = owner.filter(|_| !item.kind.copies_out()).map(|owner| {
            let owner = parse_quote!(#private::mapping::Writable(&mut #owner).omp_owner());
            let view = view_tokens(&owner, true);
            quote!({
                #[allow(unused_imports)]
                use #private::mapping::WritableOwner as _;
                #exit.offer(#name, #view);
            })
        });
        quote!(#exit.offer(#name, #view); #again)
    };
    maps.items.iter().zip(places).map(offer).collect()
}

/// The arguments of a call to `mem::swap`.
pub fn swapped(call: &syn::ExprCall) -> Option<[&Expr; 2]> {
    let callee = place_name(&call.func)?;
    let is_swap = callee == "swap" || callee.ends_with("mem::swap");
    (is_swap && call.args.len() == 2).then(|| [&call.args[0], &call.args[1]])
}

#[derive(Default)]
struct Uses {
    /// The places that are assigned or borrowed with `&mut`, and whether through a `*`.
    written: Vec<(String, bool)>,
    /// The places that are receivers or arguments, which a callee may change.
    passed: Vec<String>,
}

impl Uses {
    /// The expression that can be borrowed mutably, if the block may give `place` another buffer.
    fn writable(&self, name: &str, place: &Expr, returning: &[String]) -> Option<Expr> {
        // `self.step()` may swap `self.u` and `self.v`, and `self` is mutable if `self.v` comes back.
        let may_swap = |passed: &String| {
            holds(passed, name) && returning.iter().any(|other| holds(passed, other))
        };
        match self
            .written
            .iter()
            .find(|(written, _)| holds(written, name))
        {
            Some((written, true)) if written == name && !matches!(place, Expr::Unary(_)) => {
                Some(parse_quote!(*#place))
            }
            Some(_) => Some(place.clone()),
            None => self.passed.iter().any(may_swap).then(|| place.clone()),
        }
    }

    fn write(&mut self, place: &Expr, behind_reference: bool) {
        if let Expr::Tuple(tuple) = place {
            tuple
                .elems
                .iter()
                .for_each(|place| self.write(place, false));
        }
        let through = behind_reference || matches!(place, Expr::Unary(_));
        self.written
            .extend(place_name(place).map(|name| (name, through)));
    }
}

impl Visit for Uses {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Assign(assign) => self.write(&assign.left, false),
            Expr::Reference(borrow) if borrow.mutability.is_some() => {
                self.write(&borrow.expr, false)
            }
            Expr::MethodCall(call) => {
                let operands = call.args.iter().chain([&*call.receiver]);
                self.passed.extend(operands.filter_map(place_name));
            }
            Expr::Call(call) => {
                self.passed.extend(call.args.iter().filter_map(place_name));
                for operand in swapped(call).into_iter().flatten() {
                    self.write(operand, true);
                }
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    /// A variable of the block's own says nothing about the mapped one that it shadows.
    fn visit_block(&mut self, block: &Block) {
        let mut shadowed = Declared::default();
        for statement in &block.stmts {
            let mut inner = Self::default();
            inner.visit_stmt(statement);
            let is_outer = |name: &str| !shadowed.names.iter().any(|own| holds(own, name));
            self.written
                .extend(inner.written.into_iter().filter(|(name, _)| is_outer(name)));
            self.passed
                .extend(inner.passed.into_iter().filter(|name| is_outer(name)));
            if let syn::Stmt::Local(local) = statement {
                shadowed.visit_pat(&local.pat);
            }
        }
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}
