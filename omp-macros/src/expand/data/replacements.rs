//! Statements in a `target_data` block that give a mapped variable another buffer.
//!
//! After `u = next` in a loop, the allocator often hands the mapped address out again, and the exit
//! would find nothing wrong. So the variable is checked straight after each such statement.

use quote::quote;
use syn::{Block, Expr, ExprAssign, ExprTuple, Ident, parse_quote};

use super::clauses::Clauses;
use super::jumps::is_barrier;
use super::operand::Declared;
use super::owners::swapped;
use crate::parse::map_clause::{holds, import_views, place_name, view_tokens};
use crate::parse::paths::private;
use crate::parse::visitors::visit::Visit;
use crate::parse::visitors::visit_mut::{self, VisitMut};

/// `scope` is the variable that holds the runtime's `Scope`.
pub fn watch(block: &mut Block, clauses: &Clauses, scope: &Ident) {
    let mut declared = Declared::default();
    declared.visit_block(block);
    Watcher {
        clauses,
        scope,
        declared,
    }
    .visit_block_mut(block);
}

struct Watcher<'a> {
    clauses: &'a Clauses,
    scope: &'a Ident,
    declared: Declared,
}

impl Watcher<'_> {
    fn is_inner(&self, name: &str) -> bool {
        self.declared.names.iter().any(|own| holds(own, name))
    }

    /// Another field may be of a packed struct, which can't lend it.
    fn may_swap(&self, place: &Expr) -> bool {
        let mut items = self.clauses.maps.items.iter();
        let field = place_name(place).filter(|name| !name.contains('['));
        matches!(place, Expr::Path(_))
            || field.is_some_and(|name| items.any(|own| holds(&name, &own.name())))
    }

    /// The place that `expr` assigns, or swaps with a variable that dies with the block.
    fn replaced(&self, expr: &Expr) -> Option<String> {
        let name = match expr {
            Expr::Assign(assign) => place_name(&assign.left)?,
            Expr::Call(call) => {
                let [first, second] = swapped(call)?.map(|operand| match operand {
                    Expr::Reference(borrow) => place_name(&borrow.expr),
                    other => place_name(other),
                });
                match (first?, second?) {
                    (inner, outer) | (outer, inner) if self.is_inner(&inner) => outer,
                    _ => return None,
                }
            }
            _ => return None,
        };
        (!self.is_inner(&name)).then_some(name)
    }
}

impl VisitMut for Watcher<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if is_barrier(expr) {
            return;
        }
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Assign(assign) = expr
            && let Some(swaps) =
                swaps(assign).filter(|own| own.iter().flatten().all(|own| self.may_swap(own)))
        {
            // As written it moves the variables, which would take them into the block's closure.
            let calls = swaps.iter().map(|[first, second]| {
                let mut call = parse_quote!(::core::mem::swap(&mut #first, &mut #second));
                self.visit_expr_mut(&mut call);
                call
            });
            let calls = Vec::from_iter(calls);
            *expr = parse_quote!({ #(#calls;)* });
        }
        let Some(replaced) = self.replaced(expr) else {
            return;
        };
        let (private, scope) = (private(), self.scope);
        let items = self.clauses.maps.items.iter().zip(&self.clauses.places);
        let checks = items.filter_map(|(item, place)| {
            let (name, view) = (item.name(), view_tokens(place, false));
            holds(&replaced, &name)
                .then(|| quote!(#private::mapping::raise(#scope.check_owner(#name, &#view));))
        });
        let checks: Vec<_> = checks.collect();
        if !checks.is_empty() {
            let views = import_views();
            *expr = parse_quote!({ #expr; { #views #(#checks)* } });
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

/// The swaps that do what `(a, b) = (b, a)` or `(a, b, c) = (b, c, a)` does.
fn swaps(assign: &ExprAssign) -> Option<Vec<[&Expr; 2]>> {
    let (Expr::Tuple(left), Expr::Tuple(right)) = (&*assign.left, &*assign.right) else {
        return None;
    };
    let names = |side: &ExprTuple| {
        side.elems
            .iter()
            .map(place_name)
            .collect::<Option<Vec<_>>>()
    };
    // Whose first value each place holds, after the swaps so far.
    let (mut held, wanted) = (names(left)?, names(right)?);
    let is_distinct = |(at, name)| !held[..at].contains(name);
    (held.len() == wanted.len() && held.iter().enumerate().all(is_distinct)).then_some(())?;
    let mut swaps = Vec::new();
    for (at, name) in wanted.iter().enumerate() {
        let from = at + held[at..].iter().position(|own| own == name)?;
        held.swap(at, from);
        swaps.extend((from != at).then(|| [&left.elems[at], &left.elems[from]]));
    }
    Some(swaps)
}
