//! Atomics, and the clauses that give each thread a copy of a variable.

use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, parse_quote};

use super::{Access, Meaning, Part, Resolver};
use crate::parse::atomic::{self, Kind};
use crate::parse::reduction::Reduction;
use crate::parse::syntax::{attributes_mut, take_attribute};
use crate::parse::visitors::visit_mut::VisitMut;
use crate::resolve::known::Known;
use crate::resolve::private;

impl Resolver<'_> {
    /// Resolves `expr` and wraps it in a marker, if it is such a statement.
    pub(super) fn visit_special(&mut self, expr: &mut Expr) -> bool {
        if let Some(attribute) = atomic::take(expr) {
            let kind = self.record(Kind::parse(&attribute));
            self.wrap_atomic(expr, kind.unwrap_or(Kind::Update), attribute);
            return true;
        }
        if let Some(outcome) = private::privatise_inner(expr, self.scopes) {
            self.record(outcome);
            self.visit_expr_mut(expr);
            return true;
        }
        let last = attributes_mut(expr).and_then(|all| take_attribute(all, private::LAST));
        if last.is_some() {
            self.wrap(expr, Span::call_site(), Meaning::InLastIteration);
        }
        last.is_some()
    }

    pub(super) fn resolve_reduction(&mut self, written: &Reduction) -> Reduction {
        let mut reduction = Reduction {
            place: self.mention(&written.place, Access::Write),
            ..written.clone()
        };
        let outer = std::mem::replace(&mut self.part, Part::Elsewhere);
        for value in [&mut reduction.identity, &mut reduction.section]
            .into_iter()
            .flatten()
        {
            self.visit_expr_mut(value);
        }
        self.part = outer;
        reduction
    }

    /// Hands the directive of `#[omp(atomic, read)] let v = x;` to the value.
    pub(super) fn visit_atomic_let(&mut self, local: &mut syn::Local) {
        let Some(attribute) = atomic::take_from(&mut local.attrs) else {
            return;
        };
        match (self.record(Kind::parse(&attribute)), &mut local.init) {
            (Some(Kind::Read), Some(syn::LocalInit { expr: value, .. })) => {
                **value = parse_quote!(#attribute (#value));
            }
            (Some(kind), _) => {
                self.record::<()>(Err(syn::Error::new(attribute.path().span(), kind.forms())));
            }
            (None, _) => {}
        }
    }

    fn wrap_atomic(&mut self, expr: &mut Expr, kind: Kind, attribute: Attribute) {
        // Braces round one statement change nothing.
        if let Expr::Block(plain) = &*expr
            && let ([syn::Stmt::Expr(only, _)], None) = (&plain.block.stmts[..], &plain.label)
        {
            *expr = only.clone();
        }
        let kind = match crate::parse::syntax::unwrapped(expr) {
            Expr::Assign(_) => kind,
            _ if kind == Kind::Read => Kind::Load,
            _ => kind,
        };
        let span = attribute.path().span();
        self.wrap(expr, span, Meaning::Atomic(kind, Box::new(attribute)));
    }

    fn wrap(&mut self, expr: &mut Expr, span: Span, meaning: Meaning) {
        self.visit_expr_mut(expr);
        let marker = self.mark(Default::default(), span, Known::Unknown, meaning);
        *expr = parse_quote!({ #marker(#expr) });
    }
}
