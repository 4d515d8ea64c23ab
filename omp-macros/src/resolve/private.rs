//! `private`, `firstprivate` and `lastprivate`, which become a `let` in each iteration or thread.
//!
//! A loop's `mut` variables have a serial meaning too, so [`carried`](super::carried) takes them first.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, Error, Expr, ExprForLoop, Lifetime, Meta, Result, Stmt, parse_quote};

use super::carried::leave_to_compiler;
use crate::parse::directive::Directive;
use crate::parse::paths::{generated_at, local, private_at, root_at};
use crate::parse::private_clauses::{CLAUSES, Privates, refuse_conflicts};
use crate::parse::syntax::leading_attributes;
use crate::parse::syntax::{arguments_of, as_for_loop, is_named, name_of, unwrapped_mut};
use crate::parse::visitors::visit::Visit;
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::blocks::sections_as_loop;
use crate::resolve::known::Known;
use crate::resolve::scope::Scopes;

/// The attribute on what only a loop's last iteration needs to do.
pub const LAST: &str = "__omp_last";

/// Replaces an inner directive's private clauses, if it has any.
pub fn privatise_inner(expr: &mut Expr, scopes: &mut Scopes) -> Option<Result<()>> {
    replace_inner(expr, scopes, true)
}

/// The same in code that the compiler never sees.
pub fn copy_inner(expr: &mut Expr, scopes: &mut Scopes) -> Option<Result<()>> {
    replace_inner(expr, scopes, false)
}

fn replace_inner(expr: &mut Expr, scopes: &mut Scopes, is_compiled: bool) -> Option<Result<()>> {
    if let Some(outcome) = sections_as_loop(expr) {
        return Some(outcome);
    }
    let attribute = (leading_attributes(expr)?.iter_mut()).find(|own| is_named(own, "omp"))?;
    let (arguments, span) = (arguments_of(attribute), attribute.path().span());
    let Meta::List(list) = &mut attribute.meta else {
        return None;
    };
    let others = without_clauses(&arguments)?;
    list.tokens = others.clone();
    let replace = |mut directive: Directive| {
        if let Expr::ForLoop(outermost) = expr {
            directive.check_nest(outermost)?;
        }
        if is_compiled {
            let clauses = leave_to_compiler(&mut directive, expr, scopes)?;
            let attributes = leading_attributes(expr).expect("it has the directive");
            if let Some(Meta::List(list)) = (attributes.iter_mut())
                .find_map(|own| is_named(own, "omp").then_some(&mut own.meta))
            {
                list.tokens = quote!(#(#clauses,)* #others);
            }
        }
        // The directive must stay outside the copies.
        let attributes = std::mem::take(leading_attributes(expr).expect("it has the directive"));
        let before = privatise(&directive, expr, scopes)?;
        *leading_attributes(expr).expect("it is a loop or a block") = attributes;
        if !before.is_empty() {
            // Every thread must have read the original before the last iteration assigns it.
            let joins = directive
                .word("for")
                .filter(|_| directive.word("parallel").is_none());
            let wait = joins.map(|word| {
                let root = root_at(word.span());
                quote_spanned!(word.span()=> #root::barrier!();)
            });
            *expr = parse_quote!({ #before #wait #expr });
        }
        Ok(())
    };
    Some(Directive::parse_inner(arguments, span).and_then(replace))
}

/// A directive's arguments less these clauses, if it has any.
fn without_clauses(arguments: &TokenStream) -> Option<TokenStream> {
    let tokens = Vec::from_iter(arguments.clone());
    let is_comma =
        |token: &TokenTree| matches!(token, TokenTree::Punct(comma) if comma.as_char() == ',');
    let (removed, kept): (Vec<_>, Vec<_>) = tokens.split_inclusive(is_comma).partition(|clause| {
        matches!(&clause[0], TokenTree::Ident(word) if CLAUSES.iter().any(|name| word == name))
    });
    (!removed.is_empty()).then(|| kept.concat().into_iter().collect())
}

pub(super) fn mentions(tokens: TokenStream, variable: &Ident) -> bool {
    let mut follows_dot = false;
    let mut dots = 0;
    tokens.into_iter().any(|token| {
        let found = match &token {
            TokenTree::Ident(ident) => ident == variable && !follows_dot,
            TokenTree::Group(group) => mentions(group.stream(), variable),
            _ => false,
        };
        dots = if matches!(&token, TokenTree::Punct(dot) if dot.as_char() == '.') {
            dots + 1
        } else {
            0
        };
        follows_dot = dots == 1;
        found
    })
}

/// Gives each iteration, or each run of a block, its own copy of the directive's private variables.
/// The result is the statements that must come before `code`.
pub fn privatise(
    directive: &Directive,
    code: &mut Expr,
    scopes: &mut Scopes,
) -> Result<TokenStream> {
    let privates = &directive.privates;
    refuse_conflicts(directive)?;
    let mut variables: Vec<&Ident> = Vec::new();
    for (variable, _) in &privates.list {
        if !variables.contains(&variable) {
            variables.push(variable);
        }
    }
    if variables.is_empty() {
        return Ok(TokenStream::new());
    }
    let last = variables
        .iter()
        .copied()
        .find(|variable| privates.is_last(variable));
    let (body, label) = match (code, last) {
        (Expr::ForLoop(outermost), _) if directive.loop_construct().is_some() => {
            let innermost = descend(outermost, directive.depth(), privates, &mut variables)?;
            (
                &mut innermost.body,
                innermost.label.as_ref().map(|label| label.name.clone()),
            )
        }
        (_, Some(variable)) => {
            let message = format!(
                "`lastprivate({variable})` needs a loop construct: without one, `{variable}` needs no clause"
            );
            return Err(Error::new(variable.span(), message));
        }
        (Expr::Block(block), None) => (&mut block.block, None),
        (other, None) => {
            *other = parse_quote!({ #other });
            return privatise(directive, other, scopes);
        }
    };
    let (mut before, mut copies, mut kept) = (TokenStream::new(), Vec::<Stmt>::new(), Vec::new());
    for variable in variables {
        let mut original = variable.clone();
        if privates.is_last(variable) {
            // No iteration may read what the last one writes.
            original = local(&format!("before_{}", scopes.next_id()));
            let known = scopes.known(variable);
            scopes.bind(&original, known).shown_as = Some(name_of(variable));
            before.extend(quote!(let #original = #variable;));
            kept.push(variable);
        }
        let clone = (scopes.known(variable) == Known::LikeVec).then(|| quote!(.clone()));
        copies.push(parse_quote!(#[allow(unused_mut, unused_variables, unused_assignments, clippy::redundant_locals)] let mut #variable = #original #clone;));
    }
    if last.is_some() {
        keep_last(body, label, &copies, &kept, directive.shares_work())?;
    } else {
        body.stmts.splice(..0, copies);
    }
    Ok(before)
}

/// What makes rustc explain that a private variable must be `Copy`, for the host's side of a region.
pub fn require_copies(directive: &Directive, scopes: &Scopes) -> TokenStream {
    let variables = directive.privates.list.iter().map(|(variable, _)| variable);
    let each = variables
        .filter(|variable| scopes.find(variable).is_some())
        .map(|variable| {
            let private = private_at(variable.span());
            quote_spanned!(generated_at(variable.span())=> #private::private(&#variable);)
        });
    each.collect()
}

/// The innermost collapsed loop. Those of `variables` that a loop binds are private already.
pub(super) fn descend<'a>(
    current: &'a mut ExprForLoop,
    depth: u32,
    privates: &Privates,
    variables: &mut Vec<&Ident>,
) -> Result<&'a mut ExprForLoop> {
    let is_bound = |variable: &Ident| mentions(current.pat.to_token_stream(), variable);
    if let Some(variable) = variables
        .iter()
        .find(|variable| is_bound(variable) && privates.is_last(variable))
    {
        let message = format!(
            "`{variable}` belongs to the loop: assign it to a variable from outside, and make that `lastprivate`"
        );
        return Err(Error::new(variable.span(), message));
    }
    variables.retain(|variable| !is_bound(variable));
    if depth == 1 {
        return Ok(current);
    }
    let (mut inner, has_last) = (
        None,
        variables.iter().any(|variable| privates.is_last(variable)),
    );
    for statement in &mut current.body.stmts {
        if as_for_loop(statement).is_some() {
            let Stmt::Expr(found, _) = statement else {
                unreachable!("a loop is an expression")
            };
            inner = Some(unwrapped_mut(found));
        } else if let Some(variable) = variables
            .iter()
            .find(|variable| mentions(statement.to_token_stream(), variable))
        {
            let message = format!(
                "`{variable}` is private to an iteration of the innermost collapsed loop: move this into that loop, or collapse fewer loops"
            );
            return Err(Error::new_spanned(statement, message));
        } else if has_last && skips(statement) {
            let message = "`lastprivate` can't tell which iteration is the last if this skips a collapsed loop: move it into the innermost one";
            return Err(Error::new_spanned(statement, message));
        }
    }
    match inner {
        Some(Expr::ForLoop(inner)) => descend(inner, depth - 1, privates, variables),
        _ => unreachable!("the nest has been checked"),
    }
}

fn skips(statement: &Stmt) -> bool {
    struct Finder(bool);
    impl Visit for Finder {
        fn visit_expr(&mut self, expr: &Expr) {
            self.0 |= matches!(expr, Expr::Continue(_) | Expr::Break(_));
            crate::parse::visitors::visit::visit_expr(self, expr);
        }
    }
    let mut finder = Finder(false);
    finder.visit_stmt(statement);
    finder.0
}

/// Ends each iteration, also one that `continue`s, by assigning the copies in `kept` to their originals.
fn keep_last(
    body: &mut Block,
    label: Option<Lifetime>,
    copies: &[Stmt],
    kept: &[&Ident],
    is_shared: bool,
) -> Result<()> {
    let end = Lifetime::new("'__omp_private", Span::mixed_site());
    let mut jumps = Jumps {
        own: label,
        end: end.clone(),
        inside: Vec::new(),
        loops: 0,
        escape: None,
    };
    jumps.visit_block_mut(body);
    if let Some(span) = jumps.escape {
        let message = format!(
            "`lastprivate({})` needs every iteration to run: use `continue` to end only this one",
            kept[0]
        );
        return Err(Error::new(span, message));
    }
    let values = Vec::from_iter((0..kept.len()).map(|number| local(&format!("last_{number}"))));
    let last = is_shared
        .then(|| Ident::new(LAST, Span::call_site()))
        .into_iter();
    *body = parse_quote!({
        let (#(#values,)*) = { #(#copies)* #end: #body; (#(#kept,)*) };
        #(#[#last])* { #(#kept = #values;)* }
    });
    Ok(())
}

/// Turns a loop's `continue` into a `break` from the block round its body.
struct Jumps {
    own: Option<Lifetime>,
    end: Lifetime,
    /// The labels, and the number of loops, between the body and here.
    inside: Vec<Lifetime>,
    loops: usize,
    /// A jump that skips other iterations.
    escape: Option<Span>,
}

impl Jumps {
    fn leaves(&self, label: Option<&Lifetime>) -> bool {
        label.map_or(self.loops == 0, |label| !self.inside.contains(label))
    }
}

impl VisitMut for Jumps {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let (label, is_loop) = match expr {
            Expr::Continue(jump) if self.leaves(jump.label.as_ref()) => {
                if jump.label.is_some() && jump.label != self.own {
                    self.escape = Some(jump.continue_token.span);
                }
                let end = &self.end;
                return *expr = parse_quote!(break #end);
            }
            Expr::Break(jump) if self.leaves(jump.label.as_ref()) => {
                return self.escape = Some(jump.break_token.span);
            }
            Expr::ForLoop(ExprForLoop { label, .. })
            | Expr::While(syn::ExprWhile { label, .. })
            | Expr::Loop(syn::ExprLoop { label, .. }) => (label.clone(), true),
            Expr::Block(block) => (block.label.clone(), false),
            _ => (None, false),
        };
        let outer = (self.inside.len(), self.loops);
        self.inside.extend(label.map(|label| label.name));
        self.loops += usize::from(is_loop);
        visit_mut::visit_expr_mut(self, expr);
        self.inside.truncate(outer.0);
        self.loops = outer.1;
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}
