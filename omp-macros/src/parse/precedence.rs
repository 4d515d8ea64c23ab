//! Keeps the precedence of a `$name:expr` from a `macro_rules!`.
//!
//! It comes in invisible brackets, which rustc forgets once a procedural macro has written it out
//! again. So they become real ones.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, Item};

use crate::parse::paths::generated_at;
use crate::parse::syntax::start_of;
use crate::parse::visitors::visit_mut::{self, VisitMut};

fn binds_loosely(expr: &Expr) -> bool {
    match expr {
        Expr::Group(group) => binds_loosely(&group.expr),
        Expr::Binary(_) | Expr::Cast(_) | Expr::Range(_) | Expr::Reference(_) | Expr::Unary(_) => {
            true
        }
        _ => matches!(expr, Expr::Closure(_) | Expr::Assign(_)),
    }
}

fn has_invisible_brackets(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| {
        matches!(token, TokenTree::Group(group)
            if group.delimiter() == Delimiter::None || has_invisible_brackets(group.stream()))
    })
}

/// syn doesn't take a `$name:lifetime` for a label while it is in brackets.
fn with_bare_labels(tokens: TokenStream) -> TokenStream {
    let rewrite = |token| match token {
        TokenTree::Group(group)
            if group.delimiter() == Delimiter::None
                && syn::parse2::<syn::Lifetime>(group.stream()).is_ok() =>
        {
            group.stream()
        }
        TokenTree::Group(group) if has_invisible_brackets(group.stream()) => {
            let mut inner = Group::new(group.delimiter(), with_bare_labels(group.stream()));
            inner.set_span(group.span());
            inner.into_token_stream()
        }
        other => other.into(),
    };
    tokens.into_iter().map(rewrite).collect()
}

/// In a macro's arguments nothing says what is an expression, so only operands get brackets.
fn in_arguments(tokens: TokenStream) -> TokenStream {
    let tokens = Vec::from_iter(tokens);
    let mark = |at: usize| match tokens.get(at) {
        Some(TokenTree::Punct(mark)) => mark.as_char(),
        _ => ' ',
    };
    let is_operator = |at: usize, other: usize| match mark(at) {
        '=' => "=!<>".contains(mark(other)) && mark(at + 1) != '>' || mark(at + 1) == '=',
        '>' => mark(at.wrapping_sub(1)) != '=',
        own => !" ,;:".contains(own),
    };
    let rewritten = tokens.iter().enumerate().map(|(at, token)| {
        let TokenTree::Group(group) = token else {
            return token.clone();
        };
        let is_operand = is_operator(at.wrapping_sub(1), at.wrapping_sub(2))
            || is_operator(at + 1, at)
            || matches!(tokens.get(at + 1), Some(TokenTree::Group(_)))
            || matches!(tokens.get(at + 1), Some(TokenTree::Ident(word)) if word == "as");
        let (mut delimiter, mut span) = (group.delimiter(), group.span());
        if delimiter == Delimiter::None
            && is_operand
            && syn::parse2(group.stream()).is_ok_and(|expr| binds_loosely(&expr))
        {
            (delimiter, span) = (Delimiter::Parenthesis, generated_at(span));
        }
        let mut inner = Group::new(delimiter, in_arguments(group.stream()));
        inner.set_span(span);
        inner.into()
    });
    rewritten.collect()
}

pub struct Brackets;

impl VisitMut for Brackets {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Group(group) = expr
            && binds_loosely(&group.expr)
        {
            *expr = Expr::Paren(syn::ExprParen {
                attrs: std::mem::take(&mut group.attrs),
                paren_token: syn::token::Paren(generated_at(start_of(&group.expr))),
                expr: Box::new(std::mem::replace(&mut group.expr, Expr::PLACEHOLDER)),
            });
        }
    }

    fn visit_token_stream_mut(&mut self, tokens: &mut TokenStream) {
        *tokens = in_arguments(std::mem::take(tokens));
    }

    /// A negative literal in a pattern or a generic argument can have no brackets.
    fn visit_pat_mut(&mut self, _: &mut syn::Pat) {}

    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
}

pub fn keep_in_arguments(tokens: TokenStream) -> TokenStream {
    match has_invisible_brackets(tokens.clone()) {
        true => in_arguments(tokens),
        false => tokens,
    }
}

pub fn keep_in_item(tokens: TokenStream) -> TokenStream {
    let item = has_invisible_brackets(tokens.clone())
        .then(|| syn::parse2::<Item>(with_bare_labels(tokens.clone())));
    let Some(Ok(mut item)) = item else {
        return tokens;
    };
    Brackets.visit_item_mut(&mut item);
    item.into_token_stream()
}
