//! The expressions of such a loop that are arithmetic, if their names turn out to be numbers.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, Lit, Stmt, Type, UnOp};

use super::places::{Kind, Place};
use super::{Describer, is_watcher};
use crate::parse::operators::is_update;
use crate::parse::syntax::unwrapped;

/// Methods of numbers. The runtime decides which of them a device may compute.
pub const METHODS: &[&str] = &[
    "abs",
    "ceil",
    "cos",
    "div_ceil",
    "exp",
    "floor",
    "is_finite",
    "is_multiple_of",
    "is_nan",
    "ln",
    "max",
    "min",
    "pow",
    "powf",
    "powi",
    "saturating_sub",
    "sin",
    "sqrt",
];

fn only_value(block: &syn::Block) -> Option<&Expr> {
    match Vec::from_iter(block.stmts.iter().filter(|own| !is_watcher(own)))[..] {
        [Stmt::Expr(value, None)] => Some(value),
        _ => None,
    }
}

impl Describer {
    pub(super) fn call<'a>(
        &mut self,
        name: &str,
        operands: impl IntoIterator<Item = &'a Expr>,
    ) -> Option<TokenStream> {
        let operands: Vec<_> = operands
            .into_iter()
            .map(|own| self.term(own))
            .collect::<Option<_>>()?;
        Some(quote!(Term::Call(#name, &[#(#operands),*])))
    }

    /// Adds a probe for each name that it reads.
    pub(super) fn term(&mut self, expr: &Expr) -> Option<TokenStream> {
        let repeat = self.repeat();
        match unwrapped(expr) {
            Expr::Lit(own) => {
                let (digits, suffix) = match &own.lit {
                    Lit::Int(own) => (own.base10_digits(), own.suffix()),
                    Lit::Float(own) => (own.base10_digits(), own.suffix()),
                    Lit::Bool(own) => (if own.value { "true" } else { "false" }, ""),
                    _ => return None,
                };
                (!suffix.ends_with("128")).then(|| quote!(Term::Literal(#digits, #suffix)))
            }
            Expr::Unary(own) if !matches!(own.op, UnOp::Deref(_)) => {
                self.call(&own.op.to_token_stream().to_string(), [&*own.expr])
            }
            Expr::Binary(own) if !is_update(&own.op) => self.call(
                &own.op.to_token_stream().to_string(),
                [&*own.left, &own.right],
            ),
            Expr::If(own) => self.call(
                "if",
                [
                    &*own.cond,
                    only_value(&own.then_branch)?,
                    &own.else_branch.as_ref()?.1,
                ],
            ),
            Expr::Block(own) if own.label.is_none() => self.term(only_value(&own.block)?),
            Expr::Cast(own) => {
                let Type::Path(ty) = &*own.ty else {
                    return None;
                };
                let (ty, value) = (ty.path.get_ident()?, self.term(&own.expr)?);
                let variable = self.variables.add(Kind::Local);
                self.probes
                    .push(quote!(#repeat.see_type::<#ty>(#variable);));
                Some(quote!(Term::Cast(&#value, #variable)))
            }
            Expr::MethodCall(own) if own.method == "len" && own.args.is_empty() => {
                let (slice, variable) = (&own.receiver, self.variables.add(Kind::Length));
                let place = Place::of(slice).filter(|own| own.local(&self.locals).is_none())?;
                self.variables.measure(place);
                self.probes
                    .push(quote!(if #repeat.is_slice(&#slice) { #repeat.see(#variable, &#own); }));
                Some(quote!(Term::Variable(#variable)))
            }
            Expr::MethodCall(own) if METHODS.iter().any(|name| own.method == name) => self.call(
                &own.method.to_string(),
                [&*own.receiver].into_iter().chain(&own.args),
            ),
            Expr::Index(own) => {
                let (slice, index, variable) =
                    (&own.expr, self.term(&own.index)?, self.variable(&own.expr)?);
                self.probes.push(quote!(#repeat.see_elements(&#slice);));
                Some(quote!(Term::Element(#variable, &#index)))
            }
            place => {
                let variable = self.variable(place)?;
                self.probes.push(quote!(#repeat.see(#variable, &#place);));
                Some(quote!(Term::Variable(#variable)))
            }
        }
    }
}
