//! A parallel loop that `return`, `break` or `?` may leave.
//!
//! The region only searches for the first iteration that leaves. The host then runs the loop as it is
//! written from there, so the code on the way out can be any Rust.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Block, Expr, Lifetime, Result, Stmt, parse_quote};

use super::chain::{Consumer, Ending, concluded, hidden};
use super::{Context, Region, header};
use crate::expand::translate::allow_all;
use crate::parse::exits::{Jump, Surroundings};
use crate::parse::paths::{local, private};
use crate::parse::syntax::{is_named, unwrapped};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::known::Known;
use crate::resolve::scope::{Scoped, Scopes};

/// Rewrites the ways out of one copy of the loop's body.
struct Exits<'a> {
    /// The loop's own variables.
    scopes: Scopes,
    surroundings: Surroundings,
    /// Set for the copy that searches.
    sink: Option<&'a Ident>,
    /// For each way out, what gives the variables that it uses one type in both copies. Only the code
    /// on the way out may settle those.
    ties: &'a mut dyn FnMut(usize) -> Ident,
    met: usize,
    /// How many `?`s have a label, since one may be inside another.
    tries: usize,
}

impl Exits<'_> {
    /// Whether `expr` always leaves the loop.
    fn leaves(&self, expr: &Expr) -> bool {
        let ends = |block: &Block| matches!(block.stmts.last(), Some(Stmt::Expr(last, _)) if self.leaves(last));
        match unwrapped(expr) {
            Expr::Try(_) => false,
            Expr::Block(own) => own.label.is_none() && ends(&own.block),
            Expr::If(own) => {
                ends(&own.then_branch)
                    && own
                        .else_branch
                        .as_ref()
                        .is_some_and(|own| self.leaves(&own.1))
            }
            Expr::Match(own) => {
                !own.arms.is_empty() && own.arms.iter().all(|arm| self.leaves(&arm.body))
            }
            other => self
                .surroundings
                .jump(other)
                .is_some_and(|(jump, _)| jump == Jump::Exit),
        }
    }

    /// Whether nothing in the statement goes on with the loop. Its own inner loops may do as they like.
    fn never_stays(&self, statement: &Stmt) -> bool {
        let block: Block = parse_quote!({ #statement });
        let alone = Surroundings::of(&parse_quote!(for _ in _ {})).jumps_in(&block);
        let here = self.surroundings.jumps_in(&block);
        alone
            .iter()
            .zip(here)
            .all(|(alone, (jump, _))| alone.0 == Jump::Inner || jump == Jump::Exit)
    }

    /// What stands for `code`, which always leaves the loop.
    fn way_out(&mut self, code: TokenStream) -> TokenStream {
        let mut used = Vec::new();
        mentions(code.clone(), &mut |name| {
            let known = self.scopes.find(name).map(|own| own.ident.clone());
            used.extend(known.filter(|own| !used.contains(own)));
        });
        let (private, allow, tie) = (private(), allow_all(), (self.ties)(self.met));
        self.met += 1;
        let tie = quote!(#tie.omp_chain_tie((#(&#used,)*)));
        match self.sink {
            Some(sink) => quote!({ #sink.omp_chain_exit(); return true; #tie; return true }),
            None => quote!({ #allow if false { #private::never(); #tie; }; #code }),
        }
    }
}

/// Visits the names in `code` that may be variables, those in format strings among them.
fn mentions(code: TokenStream, visit: &mut dyn FnMut(&Ident)) {
    for token in code {
        match token {
            proc_macro2::TokenTree::Ident(name) => visit(&name),
            proc_macro2::TokenTree::Group(group) => mentions(group.stream(), visit),
            _ => {}
        }
    }
}

impl Scoped for Exits<'_> {
    fn scopes(&mut self) -> &mut Scopes {
        &mut self.scopes
    }
}

impl VisitMut for Exits<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if matches!(expr, Expr::Closure(_) | Expr::Async(_) | Expr::Const(_)) {
            return;
        }
        let jump = self.surroundings.jump(expr);
        if matches!(
            (jump, &*expr),
            (
                Some((Jump::Exit, _)),
                Expr::Return(_) | Expr::Break(_) | Expr::Continue(_)
            )
        ) {
            let code = self.way_out(expr.to_token_stream());
            return *expr = parse_quote!(#code);
        }
        let outer = self
            .surroundings
            .inside(expr)
            .map(|own| std::mem::replace(&mut self.surroundings, own));
        self.walk_expr(expr);
        if let Some(outer) = outer {
            self.surroundings = outer;
        }
        match (jump, &*expr, self.sink) {
            (Some((Jump::Next, _)), ..) if self.sink.is_some() => {
                *expr = parse_quote!(return false)
            }
            (Some((_, span)), Expr::Try(attempt), Some(sink)) => {
                self.tries += 1;
                let (label, value, operand) = (
                    Lifetime::new(&format!("'__omp_try_{}", self.tries), Span::mixed_site()),
                    local("value"),
                    &attempt.expr,
                );
                let keyword = syn::Token![for](span);
                *expr = parse_quote!((#label: {
                    #keyword #value in (#operand) { break #label #value; }
                    #sink.omp_chain_exit();
                    return true
                }));
            }
            _ => {}
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        let always_leaves =
            matches!(block.stmts.last(), Some(Stmt::Expr(last, _)) if self.leaves(last));
        let is_last = |own: &&Stmt| always_leaves && self.never_stays(own);
        let last = block
            .stmts
            .split_off(block.stmts.len() - block.stmts.iter().rev().take_while(is_last).count());
        self.scoped(|this| {
            visit_mut::visit_block_mut(this, block);
            if !last.is_empty() {
                let code = this.way_out(quote!(#(#last)*));
                block.stmts.push(Stmt::Expr(parse_quote!(#code), None));
            }
        });
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        self.walk_local(local);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

/// The host runs its iterations on one thread, with no constructs.
struct Plain;

impl VisitMut for Plain {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<syn::Attribute>) {
        attributes.retain(|own| !is_named(own, "omp"));
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        local.attrs.retain(|own| !is_named(own, "declare_target"));
        visit_mut::visit_local_mut(self, local);
    }
}

/// `exit` is the keyword of the loop's first way out.
pub fn expand(region: Region, exit: Span, mut context: Context<'_>) -> Result<TokenStream> {
    let Region {
        directive,
        code: Expr::ForLoop(mut outermost),
        stays_on_host,
        ..
    } = region
    else {
        unreachable!("it is a loop")
    };
    let (private, span, is_fallible) = (
        private(),
        directive.span,
        directive.word("fallible").is_some(),
    );
    let (counts, _) = header::hoist(&mut outermost.expr, context.scopes);
    let (ending, mut ties) = (
        Ending::new(context.scopes, Consumer::Exit(exit), false),
        Vec::new(),
    );
    let mut rewritten = |sink| {
        let mut tie = |number| {
            if number == ties.len() {
                ties.push(hidden(
                    context.scopes,
                    "a way out of the loop",
                    Known::OtherPrimitive,
                ));
            }
            Ident::clone(&ties[number])
        };
        let (scopes, surroundings) = (Scopes::default(), Surroundings::of(&outermost));
        let (mut exits, mut body) = (
            Exits {
                scopes,
                surroundings,
                sink,
                ties: &mut tie,
                met: 0,
                tries: 0,
            },
            outermost.body.clone(),
        );
        exits.bind_pattern(&mut outermost.pat.clone(), Known::Unknown, false);
        exits.visit_block_mut(&mut body);
        body
    };
    let (searching, mut leaving) = (rewritten(Some(&ending.sink)), rewritten(None));
    Plain.visit_block_mut(&mut leaving);

    let (source, pattern, leaves, whole) = (
        &outermost.expr,
        &outermost.pat,
        local("leaves"),
        local("whole"),
    );
    let items = quote_spanned!(outermost.for_token.span=> (#source).into_iter().map(|#pattern| { #searching; false }));
    let items = parse_quote!(#items.filter(|#leaves: &bool| *#leaves));
    let search = Region::of_chain(
        directive,
        items,
        ending,
        quote!(omp_chain_until_exit(#whole)),
    )?;
    let search = Region {
        stays_on_host,
        ..search
    }
    .expand(context.reborrow())?;

    let (first, found, allow) = (local("first"), local("found"), allow_all());
    *outermost.expr = Expr::Verbatim(match header::split(source, &|_| false) {
        Some((source, adaptors)) => quote!(#source.omp_skip(#first).omp_items() #(#adaptors)*),
        None => quote!({ let _ = #first; #source }),
    });
    outermost.body = leaving;
    let rest = |found| {
        quote!(if let ::core::option::Option::Some(#first) = #found {
            #[allow(unused_imports)]
            use #private::host::{Source as _, sources::*};
            #outermost
        })
    };
    let rest = concluded(found.to_token_stream(), is_fallible, span, &rest);
    Ok(quote!({
        #counts
        #(let #ties = #private::chain::Sink::<_, ()>::NEW;)*
        #allow
        let #found = #search;
        #rest
    }))
}
