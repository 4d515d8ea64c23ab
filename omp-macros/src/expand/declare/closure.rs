//! `#[declare_target] let f = |x| ..;`
//!
//! A region inlines a copy of the closure. The copy must see the variables that the closure saw,
//! whatever is shadowed or assigned later, so each gets a name of its own at the `let`.

use std::rc::Rc;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Attribute, Error, Expr, ExprClosure, Local, Pat, Result, Stmt, parse_quote};

use super::escaping;
use super::helpers::{ESCAPES, ONLY};
use crate::parse::paths::{local, private};
use crate::parse::syntax::{arguments_of, has_word, unwrapped};
use crate::parse::visitors::visit_mut::VisitMut;
use crate::resolve::known::Known;
use crate::resolve::scope::{DeclaredClosure, Scopes};
use crate::resolve::{Access, Meaning, Resolver, Use};

/// Binds the closure's name in `scopes`, and gives the statements that replace the `let`.
pub fn declare_closure(
    attribute: &Attribute,
    statement: &Local,
    scopes: &mut Scopes,
) -> Result<Vec<Stmt>> {
    let (Pat::Ident(name), Some(Expr::Closure(closure))) = (
        &statement.pat,
        statement.init.as_ref().map(|init| unwrapped(&init.expr)),
    ) else {
        return Err(Error::new_spanned(
            statement.let_token,
            "`#[declare_target]` on a `let` takes a closure: write `let name = |x| ..;`",
        ));
    };
    let (words, mut host) = (arguments_of(attribute), statement.clone());
    let has = |wanted: &str| has_word(words.clone(), &|word| word == wanted);
    if has(ESCAPES) {
        let init = host.init.as_mut().expect("it has a closure");
        *init.expr = escaping::expand(closure, scopes, !has(ONLY), false)?;
        if has(ONLY) {
            scopes.bind(&name.ident, Known::Function);
            return Ok(vec![Stmt::Local(host)]);
        }
    }
    let (mut copy, mut resolver) = (Expr::Closure(closure.clone()), Resolver::capturing(scopes));
    resolver.leaves_closures = true;
    resolver.visit_expr_mut(&mut copy);
    let names = resolver.finish()?;

    let (mut statements, mut replacements, private) = (Vec::<Stmt>::new(), Vec::new(), private());
    for found in &names.uses {
        let (place, name) = (
            &found.original,
            local(&format!("seen_{}", scopes.next_id())),
        );
        refuse_write(found)?;
        replacements.push(match &found.meaning {
            Meaning::Captured(_) => {
                let is_moved = closure.capture.is_some();
                statements.push(if is_moved {
                    parse_quote!(let #name = #private::moved(&#place);)
                } else {
                    parse_quote!(let #name = &#place;)
                });
                scopes.bind(&name, found.known.clone()).shown_as =
                    Some(place.to_string().replace(' ', ""));
                Some(if is_moved {
                    quote!(#name)
                } else {
                    quote!((*#name))
                })
            }
            Meaning::Closure(inner, _) => Some(inner.alias.to_token_stream()),
            Meaning::Atomic(_, attribute) => Some(attribute.to_token_stream()),
            _ => None,
        });
    }
    let copy = syn::parse2(
        names.restore(copy.into_token_stream(), &|position, _: Span| {
            replacements[position].clone()
        }),
    )?;
    let alias = local(&format!("closure_{}", scopes.next_id()));
    let declared = Rc::new(DeclaredClosure {
        alias: alias.clone(),
        arity: closure.inputs.len(),
        copy,
    });
    for ident in [&alias, &name.ident] {
        scopes.bind(ident, Known::Unknown).closure = Some(Rc::clone(&declared));
    }
    let name = &name.ident;
    statements.extend([
        match has(ESCAPES) {
            true => Stmt::Local(host),
            false => syn::parse2(for_host(statement.to_token_stream()))?,
        },
        parse_quote!(let #alias = &#name;),
    ]);
    Ok(statements)
}

/// `#[declare_target]` on a closure that has no `let`.
pub fn declare_argument(closure: &ExprClosure, scopes: &mut Scopes) -> Result<Expr> {
    let mut resolver = Resolver::capturing(scopes);
    resolver.leaves_closures = true;
    resolver.visit_expr_mut(&mut Expr::Closure(closure.clone()));
    crate::check::undeclared::refuse_captures(&resolver.finish()?, |_, fields| fields.is_empty())?;
    escaping::expand(closure, scopes, false, true)
}

pub(super) fn for_host(closure: TokenStream) -> TokenStream {
    crate::expand::polls::in_code(super::without_directives(closure))
}

pub(super) fn refuse_write(found: &Use) -> Result<()> {
    match &found.meaning {
        Meaning::Captured(captured) if captured.access == Access::Write => Err(Error::new_spanned(
            &found.original,
            "a `#[declare_target]` closure can't write what it captures: pass this as a `&mut` argument",
        )),
        _ => Ok(()),
    }
}
