//! Uses of captures. A device has only what a capture derefs to, so rustc must confirm that the
//! capture's own type has no say in what a use means.

use std::collections::BTreeMap;

use omp_syntax::{Expr as Tree, Slot};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, UnOp};

use super::Translator;
use super::slots::Holds;
use crate::parse::syntax::{as_ident, start_of, unwrapped};
use crate::parse::visitors::visit::Visit;
use crate::resolve::{Access, Captured, Meaning, Names, Part, Use};

/// A capture under any `&` and `*`.
pub struct Chain<'a> {
    pub original: TokenStream,
    /// The same for every chain of the same type.
    pub key: String,
    position: usize,
    captured: &'a Captured,
    /// Whether its syntax leaves its type open.
    is_open: bool,
}

/// A pointer to the captured variable, or to the field at this depth in it.
fn pointer(captured: &Captured, depth: usize) -> TokenStream {
    let (root, fields) = (&captured.root, &captured.fields[..depth]);
    match captured.binding {
        Some(_) => quote!(&raw const #root #(.#fields)*),
        None => quote!(&#root #(.#fields)*),
    }
}

impl<'a> Translator<'a> {
    pub(super) fn captured_chain(&self, expr: &Expr) -> Option<Chain<'a>> {
        let mut core = unwrapped(expr);
        while let Expr::Reference(syn::ExprReference { expr: inner, .. })
        | Expr::Unary(syn::ExprUnary {
            op: UnOp::Deref(_),
            expr: inner,
            ..
        }) = core
        {
            core = unwrapped(inner);
        }
        let position = Names::position(as_ident(core)?)?;
        let found = &self.names.uses[position];
        let Meaning::Captured(captured) = &found.meaning else {
            return None;
        };
        let original = self.names.restore(expr.to_token_stream(), &|_, _| None);
        Some(Chain {
            key: format!("{:?} {original}", captured.binding),
            original,
            position,
            captured,
            is_open: found.known.is_open(),
        })
    }

    /// Whether it is a capture of which the iterations have no copies of their own.
    pub(super) fn is_shared_capture(&self, found: &Use) -> bool {
        let Meaning::Captured(captured) = &found.meaning else {
            return false;
        };
        let is_in_clause = |other: &Use| {
            matches!(&other.meaning, Meaning::Captured(own)
                if own.binding == captured.binding && own.part == Part::Elsewhere && own.access == Access::Write)
        };
        !self.names.uses.iter().any(is_in_clause)
    }

    /// How many of the use's fields are part of the capture itself.
    fn depth(&self, position: usize, captured: &Captured) -> usize {
        captured.fields.len() - self.captures[&position].1.len()
    }

    fn tree_of_chain(&mut self, expr: &Expr, chain: &Chain<'_>) -> Tree {
        match unwrapped(expr) {
            Expr::Reference(reference) => Tree::Borrow {
                mutable: reference.mutability.is_some(),
                place: Box::new(self.tree_of_chain(&reference.expr, chain)),
            },
            Expr::Unary(unary) => Tree::Deref(Box::new(self.tree_of_chain(&unary.expr, chain))),
            _ => {
                let (capture, fields) = &self.captures[&chain.position];
                if !fields.is_empty() && self.is_unchecked(format!("fields {capture}")) {
                    let span = chain.captured.root.span();
                    let whole = pointer(chain.captured, self.depth(chain.position, chain.captured));
                    let slot = self.confirmation(span);
                    self.hoist(quote_spanned!(span=> __omp::optional::whole(#slot, #whole)));
                }
                (fields.iter()).fold(Tree::Capture(*capture), |base, name| Tree::Field {
                    base: Box::new(base),
                    name: name.clone(),
                })
            }
        }
    }

    /// A capture that is used whole. With `may_coerce`, its type counts only after any coercion.
    pub(super) fn whole_use(
        &mut self,
        expr: &mut Expr,
        chain: &Chain<'_>,
        may_coerce: bool,
    ) -> Tree {
        let (tree, span) = (self.tree_of_chain(expr, chain), start_of(expr));
        let is_in_clause = chain.captured.part == Part::Elsewhere && self.closure_locals.is_empty();
        if !chain.is_open || is_in_clause {
            return tree;
        }
        if may_coerce || matches!(unwrapped(expr), Expr::Reference(_)) {
            let slot = self.confirmation(span);
            *expr = Expr::Verbatim(quote_spanned!(span=> __omp::optional::passed(#slot, #expr)));
        } else if self.is_unchecked(format!("whole {}", chain.key)) {
            let (slot, address, original) = (
                self.confirmation(span),
                self.address_of(expr),
                &chain.original,
            );
            self.hoist(quote_spanned!(span=> __omp::optional::whole(#slot, #address (#original))));
        }
        tree
    }

    /// An operand of something whose own witness has the operand's type.
    pub(super) fn operand(&mut self, expr: &mut Expr) -> syn::Result<Tree> {
        match self.captured_chain(expr) {
            Some(chain) => Ok(self.tree_of_chain(expr, &chain)),
            None => self.expr(expr),
        }
    }

    /// Has rustc confirm that no wrapper round a captured receiver has this method itself.
    pub(super) fn probe_wrapper(&mut self, receiver: &Expr, method: &Ident, arity: usize) {
        let Some(chain) = self.captured_chain(receiver).filter(|chain| chain.is_open) else {
            return;
        };
        if self.is_unchecked(format!("wrapper {}.{method}", chain.key)) {
            let (address, original) = (self.address_of(receiver), chain.original);
            // A wrapper's own method takes these too, so that rustc has only our error to give.
            let parameters = (0..arity).map(|_| quote!(_: ()));
            let arguments = (0..arity).map(|_| quote!(__omp::any()));
            self.hoist(quote_spanned! {method.span()=> {
                use __omp::lookup::Approaches as _;
                trait __OmpProbe<Depth> {
                    fn #method(&mut self #(, #parameters)*) -> __omp::lookup::Reached { __omp::lookup::Reached }
                }
                impl<Depth, Q: ::core::ops::Deref<Target: __omp::lookup::Plain<Depth>>> __OmpProbe<Depth> for Q {}
                let __omp_wrapper = __omp::slot();
                __omp::lookup::place(__omp_wrapper, #address (#original));
                __omp::lookup::passes_wrapper(__omp_wrapper, (&&&&&__omp_wrapper).omp_approach().#method(#(#arguments),*));
            }});
        }
    }

    /// The same for `[]` on a capture that is written, where the copy may index a window instead.
    pub(super) fn probe_indexed(&mut self, base: &Expr) {
        if let Some(chain) = self.captured_chain(base)
            && chain.is_open
            && chain.captured.is_indexed
            && chain.captured.access == Access::Write
            && self.is_unchecked(format!("indexed {}", chain.key))
        {
            let original = chain.original;
            self.hoist(quote_spanned! {start_of(base)=> {
                use __omp::lookup::{FirstIndexed as _, LastIndexed as _};
                __omp::lookup::indexes_plainly((#original).omp_indexed());
            }});
        }
    }

    /// The captures that may change and that a `move` closure uses, each with the slots that say
    /// whether the closure has a copy: it must be `Copy`, and be reached through no pointer.
    pub(super) fn moved_captures(&mut self, closure: &syn::ExprClosure) -> Vec<(u32, Vec<Slot>)> {
        struct Finder(Vec<usize>);
        impl Visit for Finder {
            fn visit_ident(&mut self, ident: &Ident) {
                self.0.extend(Names::position(ident));
            }

            fn visit_macro(&mut self, call: &syn::Macro) {
                let arguments = crate::resolve::std_macros::arguments(call).unwrap_or_default();
                arguments
                    .iter()
                    .for_each(|argument| self.visit_expr(argument));
            }
        }
        let (names, captures, mut finder) = (self.names, self.captures, Finder(Vec::new()));
        let captured = |position: usize| match &names.uses[position].meaning {
            Meaning::Captured(captured) => Some((captures.get(&position)?.0, (position, captured))),
            _ => None,
        };
        if closure.capture.is_some() {
            finder.visit_expr(&closure.body);
        }
        let mut used = BTreeMap::from_iter(finder.0.into_iter().filter_map(captured));
        used.retain(|capture, _| {
            let mut all = captures.keys().filter_map(|position| captured(*position));
            all.any(|(other, (_, captured))| other == *capture && captured.access != Access::Read)
        });
        let mut moved = Vec::new();
        for (capture, (position, captured)) in used {
            let (depth, span) = (self.depth(position, captured), captured.root.span());
            let slots = (0..=depth).map(|outer| {
                let (slot, ident) = self.slots.push(span, Holds::Optional);
                let tie = Ident::new(if outer == depth { "moves" } else { "holds" }, span);
                let pointer = pointer(captured, outer);
                self.hoist(quote_spanned!(span=> __omp::optional::#tie(#ident, #pointer)));
                slot
            });
            moved.push((capture, slots.collect()));
        }
        moved
    }
}
