//! The jumps that leave a `for` loop early.

use proc_macro2::Span;
use syn::{Block, Expr, ExprForLoop, Label, Lifetime};

use crate::parse::visitors::visit::{self, Visit};

/// Where in a loop's body a visitor is.
#[derive(Clone)]
pub struct Surroundings {
    /// The loop's own label.
    own: Option<Lifetime>,
    /// The loops and the labels inside it that are round the code in hand.
    loops: usize,
    labels: Vec<Lifetime>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Jump {
    /// It stays in the iteration.
    Inner,
    /// It goes to the loop's next iteration.
    Next,
    Exit,
}

impl Surroundings {
    pub fn of(outermost: &ExprForLoop) -> Self {
        Self {
            own: outermost.label.as_ref().map(|own| own.name.clone()),
            loops: 0,
            labels: Vec::new(),
        }
    }

    /// Those of the body of `expr`, if it has one that a jump can leave.
    pub fn inside(&self, expr: &Expr) -> Option<Self> {
        let (label, loops): (&Option<Label>, _) = match expr {
            Expr::Block(own) if own.label.is_some() => (&own.label, 0),
            Expr::ForLoop(own) => (&own.label, 1),
            Expr::Loop(own) => (&own.label, 1),
            Expr::While(own) => (&own.label, 1),
            _ => return None,
        };
        let mut inner = self.clone();
        inner.loops += loops;
        inner
            .labels
            .extend(label.iter().map(|own| own.name.clone()));
        Some(inner)
    }

    /// What kind of jump `expr` is, and its keyword.
    pub fn jump(&self, expr: &Expr) -> Option<(Jump, Span)> {
        let is_inner = |label: &Option<Lifetime>| match label {
            Some(label) => self.labels.contains(label),
            None => self.loops > 0,
        };
        Some(match expr {
            Expr::Return(own) => (Jump::Exit, own.return_token.span),
            Expr::Try(own) => (Jump::Exit, own.question_token.span),
            Expr::Break(own) if is_inner(&own.label) => (Jump::Inner, own.break_token.span),
            Expr::Break(own) => (Jump::Exit, own.break_token.span),
            Expr::Continue(own) => {
                let jump = match () {
                    () if is_inner(&own.label) => Jump::Inner,
                    () if own.label.is_none() || own.label == self.own => Jump::Next,
                    () => Jump::Exit,
                };
                (jump, own.continue_token.span)
            }
            _ => return None,
        })
    }

    /// The jumps in `block`, apart from those in its closures.
    pub fn jumps_in(&self, block: &Block) -> Vec<(Jump, Span)> {
        struct Finder(Surroundings, Vec<(Jump, Span)>);
        impl Visit for Finder {
            fn visit_expr(&mut self, expr: &Expr) {
                if matches!(expr, Expr::Closure(_) | Expr::Async(_) | Expr::Const(_)) {
                    return;
                }
                self.1.extend(self.0.jump(expr));
                let outer = self
                    .0
                    .inside(expr)
                    .map(|own| std::mem::replace(&mut self.0, own));
                visit::visit_expr(self, expr);
                if let Some(outer) = outer {
                    self.0 = outer;
                }
            }

            fn visit_item(&mut self, _: &syn::Item) {}
        }
        let mut finder = Finder(self.clone(), Vec::new());
        finder.visit_block(block);
        finder.1
    }
}

/// The keyword of the first `return`, `break` or `?` that leaves the loop.
pub fn first_exit(outermost: &ExprForLoop) -> Option<Span> {
    let jumps = Surroundings::of(outermost).jumps_in(&outermost.body);
    jumps
        .into_iter()
        .find(|(jump, _)| *jump == Jump::Exit)
        .map(|(_, span)| span)
}
