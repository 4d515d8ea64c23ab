//! Constructs on code that they can't run.

use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{Error, Expr, Result, Stmt, parse_quote};

use crate::parse::syntax::unwrapped;
use crate::resolve::blocks::NO_JUMPS;

/// Each thread of a team runs the block, so it can't have one value.
pub fn refuse_value(code: &mut Expr, construct: &syn::Ident) -> Result<()> {
    let Expr::Block(block) = code else {
        return Ok(());
    };
    let Some(last @ Stmt::Expr(_, None)) = block.block.stmts.last_mut() else {
        return Ok(());
    };
    let Stmt::Expr(tail, _) = &*last else {
        return Ok(());
    };
    let is_value = match unwrapped(tail) {
        Expr::Call(_) | Expr::MethodCall(_) => {
            *last = parse_quote!(let () = #tail;);
            false
        }
        Expr::Binary(binary) => !crate::parse::operators::is_update(&binary.op),
        Expr::Tuple(tuple) => !tuple.elems.is_empty(),
        Expr::Array(_) | Expr::Cast(_) | Expr::Field(_) | Expr::Index(_) | Expr::Lit(_) => true,
        Expr::Path(_) | Expr::Struct(_) | Expr::Unary(_) => true,
        _ => false,
    };
    if is_value {
        let message = format!(
            "a `{construct}` block has no value: keep the result in a variable from outside it"
        );
        return Err(Error::new_spanned(last, message));
    }
    Ok(())
}

/// Refuses a `break` or a `return` out of a loop that the host's threads share.
pub fn refuse_exits(shared: &syn::ExprForLoop) -> Result<()> {
    struct Finder {
        /// The labels, and the number of loops, between the body and here.
        labels: Vec<syn::Lifetime>,
        loops: usize,
        exit: Option<Span>,
    }
    impl crate::parse::visitors::visit::Visit for Finder {
        fn visit_label(&mut self, label: &syn::Label) {
            self.labels.push(label.name.clone());
        }

        fn visit_expr(&mut self, expr: &Expr) {
            let is_loop = matches!(expr, Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_));
            let leaves = match expr {
                Expr::Closure(_) | Expr::Async(_) => return,
                Expr::Break(jump) => {
                    (jump.label.as_ref()).map_or(self.loops == 0, |to| !self.labels.contains(to))
                }
                _ => matches!(expr, Expr::Return(_) | Expr::Try(_)),
            };
            self.exit = self.exit.or(leaves.then(|| expr.span()));
            self.loops += usize::from(is_loop);
            crate::parse::visitors::visit::visit_expr(self, expr);
            self.loops -= usize::from(is_loop);
        }

        fn visit_item(&mut self, _: &syn::Item) {}
    }
    let mut finder = Finder {
        labels: Vec::new(),
        loops: 0,
        exit: None,
    };
    crate::parse::visitors::visit::Visit::visit_block(&mut finder, &shared.body);
    finder
        .exit
        .map_or(Ok(()), |jump| Err(Error::new(jump, NO_JUMPS)))
}
