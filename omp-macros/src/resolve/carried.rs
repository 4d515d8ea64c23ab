//! A `mut` variable in a loop's private clauses keeps its serial meaning.
//!
//! The code is left as it is written, and the compiler proves whether iterations may have copies.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Expr, Pat, Result};

use super::blocks::SECTION;
use super::private::descend;
use crate::parse::directive::Directive;
use crate::parse::operators::is_update;
use crate::parse::paths::local;
use crate::parse::private_clauses::refuse_conflicts;
use crate::parse::reduction::{Combiner, PRIVATE, Reduction};
use crate::parse::syntax::{as_ident, ident_expr, name_of, unwrapped};
use crate::parse::visitors::visit::{self, Visit};
use crate::resolve::scope::Scopes;

/// Moves those variables to the directive's reductions, and gives the same as clauses.
pub fn leave_to_compiler(
    directive: &mut Directive,
    code: &mut Expr,
    scopes: &Scopes,
) -> Result<Vec<TokenStream>> {
    if directive.has_no_construct() {
        refuse_conflicts(directive)?;
        let is_mutable = |variable| scopes.find(variable).is_some_and(|own| own.is_mutable);
        let kept = directive
            .privates
            .list
            .iter()
            .filter(|own| !is_mutable(&own.0));
        directive.privates.list = kept.cloned().collect();
    }
    let (Expr::ForLoop(outermost), Some(_)) = (code, directive.loop_construct()) else {
        return Ok(Vec::new());
    };
    // The loop that stands for `sections` means what OpenMP says.
    if matches!(&*outermost.pat, Pat::Ident(own) if own.ident == local(SECTION)) {
        return Ok(Vec::new());
    }
    refuse_conflicts(directive)?;
    let named = directive.privates.list.clone();
    let mut variables = Vec::from_iter(named.iter().map(|(variable, _)| variable));
    let (depth, privates) = (directive.depth(), &directive.privates);
    let body = &descend(outermost, depth, privates, &mut variables)?.body;
    let mut clauses = Vec::new();
    for variable in variables {
        let Some(binding) = scopes.find(variable).filter(|own| own.is_mutable) else {
            continue;
        };
        let (name, list) = (name_of(variable), &mut directive.privates.list);
        let in_clauses = list.extract_if(.., |(own, _)| own == variable).count();
        let mut writes = Writes {
            variable,
            is_number: binding.known.is_primitive(),
            found: false,
        };
        writes.visit_block(body);
        if in_clauses == 0 || !writes.found {
            continue;
        }
        // The one more is its declaration.
        let accounted = count(body.to_token_stream(), &name) + in_clauses + 1;
        let function = scopes.function.clone();
        let is_read_later = function.is_none_or(|all| count(all, &name) != accounted);
        let word = Ident::new(PRIVATE[usize::from(is_read_later)], variable.span());
        clauses.push(quote!(reduction(#word: #variable)));
        directive.reductions.push(Reduction {
            name,
            combiner: Combiner::Private { is_read_later },
            identity: None,
            place: ident_expr(variable.clone()),
            section: None,
        });
    }
    Ok(clauses)
}

/// How many tokens may name the variable, format strings among them.
fn count(tokens: TokenStream, name: &str) -> usize {
    let each = tokens.into_iter().map(|token| match token {
        TokenTree::Ident(ident) => usize::from(name_of(&ident) == name),
        TokenTree::Group(group) => count(group.stream(), name),
        TokenTree::Literal(text) => {
            let text = text.to_string();
            let mut words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            usize::from(text.contains('{') && words.any(|word| word == name))
        }
        TokenTree::Punct(_) => 0,
    });
    each.sum()
}

/// Looks for changes to a variable. One that it misses leaves an ordinary shared variable.
struct Writes<'a> {
    variable: &'a Ident,
    is_number: bool,
    found: bool,
}

impl Writes<'_> {
    fn is_place(&self, expr: &Expr) -> bool {
        match unwrapped(expr) {
            Expr::Field(field) => self.is_place(&field.base),
            Expr::Index(index) => self.is_place(&index.expr),
            Expr::Unary(unary) => self.is_place(&unary.expr),
            Expr::Tuple(tuple) => tuple.elems.iter().any(|own| self.is_place(own)),
            Expr::Array(array) => array.elems.iter().any(|own| self.is_place(own)),
            Expr::Call(call) => call.args.iter().any(|own| self.is_place(own)),
            Expr::Struct(record) => record.fields.iter().any(|own| self.is_place(&own.expr)),
            other => as_ident(other) == Some(self.variable),
        }
    }
}

impl Visit for Writes<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        self.found |= match expr {
            Expr::Assign(plain) => self.is_place(&plain.left),
            Expr::Binary(update) => is_update(&update.op) && self.is_place(&update.left),
            Expr::Reference(borrow) => borrow.mutability.is_some() && self.is_place(&borrow.expr),
            Expr::MethodCall(call) => !self.is_number && self.is_place(&call.receiver),
            _ => false,
        };
        visit::visit_expr(self, expr);
    }
}
