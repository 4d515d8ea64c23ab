//! Lets a jump out of a `target_data` block move an outer variable, as in `return Ok((u, step))`.
//!
//! Moved inside the closure, `u` would be gone on every path, and before its data came back. So only
//! `step` is evaluated there, and the operand is put together after the exit.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::{Expr, Ident, parse_quote};

use crate::parse::paths::local;
use crate::parse::visitors::visit::{self, Visit};

/// Statement macros that are known to declare no variable.
const PLAIN_MACROS: &[&str] = &[
    "assert",
    "dbg",
    "debug_assert",
    "eprint",
    "panic",
    "print",
    "target_",
    "taskwait",
];

/// Every name that some code may declare.
#[derive(Default)]
pub struct Declared {
    pub names: Vec<String>,
    has_items: bool,
}

impl Visit for Declared {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.names.push(pattern.ident.to_string());
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_item(&mut self, _: &syn::Item) {
        self.has_items = true;
    }

    fn visit_stmt_macro(&mut self, statement: &syn::StmtMacro) {
        let name = statement
            .mac
            .path
            .segments
            .last()
            .map(|last| last.ident.to_string());
        if !name.is_some_and(|name| PLAIN_MACROS.iter().any(|plain| name.starts_with(plain))) {
            self.add_words(statement.mac.tokens.clone());
        }
    }
}

impl Declared {
    fn add_words(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Group(group) => self.add_words(group.stream()),
                TokenTree::Ident(word) => self.names.push(word.to_string()),
                _ => {}
            }
        }
    }

    /// Whether `expr` is a variable from outside, or a field of one.
    fn is_outer_place(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Field(field) => self.is_outer_place(&field.base),
            Expr::Path(path) => path.path.get_ident().is_some_and(|name| {
                !is_capitalised(name) && !self.names.contains(&name.to_string())
            }),
            _ => false,
        }
    }
}

/// The operand of a jump, in two steps.
pub struct Operand {
    /// What the closure returns.
    pub carried: TokenStream,
    /// What takes that apart after the exit.
    pub pattern: TokenStream,
    /// The operand, from the pattern's variables.
    pub rebuilt: TokenStream,
}

impl Operand {
    pub fn none() -> Self {
        Self {
            carried: quote!(()),
            pattern: quote!(()),
            rebuilt: quote!(),
        }
    }

    /// All of it is evaluated in the closure.
    pub fn whole(carried: TokenStream) -> Self {
        let value = local("value");
        Self {
            carried,
            pattern: quote!(#value),
            rebuilt: quote!(#value),
        }
    }

    /// `None` if `operand` holds no outer variable, or if the order of evaluation could matter.
    pub fn split(operand: &Expr, declared: &Declared) -> Option<Self> {
        let mut rebuilt = operand.clone();
        let mut parts = Vec::new();
        collect_parts(&mut rebuilt, declared, &mut parts);
        let (outer, inner): (Vec<_>, Vec<_>) = parts
            .into_iter()
            .partition(|part| declared.is_outer_place(part));
        if outer.is_empty() || declared.has_items || !inner.iter().all(|part| has_no_effect(part)) {
            return None;
        }
        let names: Vec<_> = (0..inner.len())
            .map(|n| local(&format!("part_{n}")))
            .collect();
        let carried = inner.into_iter().zip(&names);
        let carried = carried.map(|(part, name)| std::mem::replace(part, parse_quote!(#name)));
        Some(Self {
            carried: quote!((#(#carried,)*)),
            pattern: quote!((#(#names,)*)),
            rebuilt: quote!(#rebuilt),
        })
    }
}

/// What is left when tuples, structs and constructors such as `Ok(..)` are taken apart.
fn collect_parts<'a>(expr: &'a mut Expr, declared: &Declared, parts: &mut Vec<&'a mut Expr>) {
    let is_constructor = |callee: &Expr| matches!(callee, Expr::Path(path) if path.path.segments.last().is_some_and(|last| is_capitalised(&last.ident)));
    let is_composite = match &*expr {
        Expr::Call(call) => is_constructor(&call.func),
        Expr::Struct(literal) => literal.rest.is_none(),
        other => matches!(other, Expr::Tuple(_)),
    };
    if !is_composite {
        return parts.push(expr);
    }
    match expr {
        Expr::Call(syn::ExprCall { args: elems, .. })
        | Expr::Tuple(syn::ExprTuple { elems, .. }) => {
            elems
                .iter_mut()
                .for_each(|part| collect_parts(part, declared, parts));
        }
        Expr::Struct(literal) => {
            for field in &mut literal.fields {
                if !declared.is_outer_place(&field.expr) {
                    // It gets another name, so it can't stay in shorthand.
                    field.colon_token = Some(Default::default());
                }
                collect_parts(&mut field.expr, declared, parts);
            }
        }
        _ => {}
    }
}

fn has_no_effect(expr: &Expr) -> bool {
    use syn::BinOp::{Add, Div, Eq, Ge, Gt, Le, Lt, Mul, Ne, Sub};
    match expr {
        Expr::Lit(_) | Expr::Path(_) => true,
        Expr::Cast(cast) => has_no_effect(&cast.expr),
        Expr::Field(field) => has_no_effect(&field.base),
        Expr::Paren(paren) => has_no_effect(&paren.expr),
        Expr::Index(index) => has_no_effect(&index.expr) && has_no_effect(&index.index),
        Expr::Unary(unary) => has_no_effect(&unary.expr),
        Expr::Binary(binary) => {
            matches!(
                binary.op,
                Add(_) | Sub(_) | Mul(_) | Div(_) | Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_)
            ) && has_no_effect(&binary.left)
                && has_no_effect(&binary.right)
        }
        _ => false,
    }
}

fn is_capitalised(name: &Ident) -> bool {
    name.to_string().starts_with(char::is_uppercase)
}
