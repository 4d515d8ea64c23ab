//! Statements in a `target_data` block that give a mapped variable another buffer.
//!
//! After `u = next` in a loop, the allocator often hands the mapped address out again, and the exit
//! would find nothing wrong. So the variable is checked straight after each such statement.

use quote::quote;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprAssign, Ident, parse_quote};

use super::clauses::Clauses;
use super::jumps::is_barrier;
use super::operand::Declared;
use super::owners::swapped;
use crate::map_clause::{holds, import_views, place_name, view_tokens};
use crate::paths::private;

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
            && let Some([first, second]) = exchanged(assign)
        {
            // As written it moves both variables, which would take them into the block's closure.
            *expr = parse_quote!(::core::mem::swap(&mut #first, &mut #second));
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

/// The variables of `(a, b) = (b, a)`.
fn exchanged(assign: &ExprAssign) -> Option<[Ident; 2]> {
    let pair = |side: &Expr| {
        let Expr::Tuple(tuple) = side else {
            return None;
        };
        let names = tuple.elems.iter().map(|element| match element {
            Expr::Path(path) => path.path.get_ident().cloned(),
            _ => None,
        });
        <[Ident; 2]>::try_from(names.collect::<Option<Vec<_>>>()?).ok()
    };
    let ([a, b], [c, d]) = (pair(&assign.left)?, pair(&assign.right)?);
    (a == d && b == c && a != b).then_some([a, b])
}
