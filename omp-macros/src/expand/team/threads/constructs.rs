//! The directives inside a block on the host's threads.

use omp_syntax::team::Split;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, Result, parse_quote};

use super::{Rewriter, locks, numbered};
use crate::check::misplaced::refuse_exits;
use crate::parse::directive::Directive;
use crate::parse::paths::local;
use crate::parse::reduction::Reduction;
use crate::parse::syntax::arguments_of;
use crate::parse::syntax::has_word;
use crate::parse::visitors::visit_mut::VisitMut;
use crate::resolve::blocks::{once, sections};
use crate::resolve::private;
use crate::resolve::scope::Scoped;

/// The clauses of `parallel_for` that belong to its `for`.
pub const FOR_CLAUSES: &[&str] = &[
    "collapse",
    "schedule",
    "reduction",
    "private",
    "firstprivate",
    "lastprivate",
];

impl Rewriter<'_> {
    pub(super) fn directed(&mut self, attribute: &Attribute, code: Expr) -> Result<Expr> {
        let directive = Directive::parse_inner(arguments_of(attribute), attribute.path().span())?;
        directive.check_constructs()?;
        if let Some(word) = directive.first_of(&["teams", "distribute", "allocate", "section"]) {
            let message = format!(
                "on the host's threads, `{word}` doesn't go here: use `for`, `sections`, `single`, `master` or `critical`"
            );
            return Err(Error::new(word.span(), message));
        }
        if directive.first_of(&["parallel", "parallel_for"]).is_none() {
            return self.construct(&directive, code);
        }
        let outer = std::mem::replace(&mut self.is_nested, true);
        let code = self.construct(&directive, code);
        self.is_nested = outer;
        let (runtime, guard, code) = (crate::parse::paths::team_runtime(), local("nested"), code?);
        Ok(parse_quote!({ let #guard = #runtime::nested(); #code; }))
    }

    fn construct(&mut self, directive: &Directive, mut code: Expr) -> Result<Expr> {
        let runtime = crate::parse::paths::team_runtime();
        let waits = directive.word("nowait").is_none() || !directive.reductions.is_empty();
        let wait = waits.then(|| quote!(#runtime::barrier();));
        if let Some(word) = directive.loop_construct() {
            let Expr::ForLoop(inner) = code else {
                return Err(Error::new(
                    word.span(),
                    format!("`{word}` goes on a `for` loop"),
                ));
            };
            directive.check_nest(&inner)?;
            if !directive.among_threads() {
                let (is_last, code) = (local("is_last"), self.unit(inner.into()));
                return Ok(parse_quote!({ let #is_last = true; #code; }));
            }
            let code = self.reducing(&directive.reductions, |this| {
                this.shared_loop(directive, inner)
            })?;
            return Ok(parse_quote!({ #code; #wait }));
        }
        let Some(word) = directive.first_of(&["single", "sections", "master", "critical"]) else {
            return Ok(self.unit(code));
        };
        once(&code, word.span())?;
        if word == "critical" {
            code = parse_quote!({ #code; });
            let mut needs = self.attempt(&mut code, Self::visit_expr_mut);
            needs.criticals.insert(directive.team.name.clone());
            self.needs.criticals.insert(directive.team.name.clone());
            let locks = locks::critical(&needs);
            return Ok(parse_quote!({ #locks #code }));
        }
        let turns = self.turns(word, code)?;
        let wait = wait.filter(|_| word != "master");
        Ok(parse_quote!({ #turns #wait }))
    }

    fn turns(&mut self, word: &Ident, code: Expr) -> Result<TokenStream> {
        let (mut shared, turns) = match word == "sections" {
            true => sections(&code, word)?,
            false => (Vec::new(), vec![code]),
        };
        let (runtime, mut all) = (crate::parse::paths::team_runtime(), TokenStream::new());
        self.scoped(|this| {
            (shared.iter_mut()).for_each(|statement| this.visit_stmt_mut(statement));
            all.extend(quote!(#(#shared)*));
            for (turn, code) in (0usize..).zip(turns) {
                let code = this.unit(code);
                all.extend(quote!(if #runtime::has_turn(#turn) { #code; }));
            }
        });
        Ok(all)
    }

    fn shared_loop(&mut self, directive: &Directive, mut inner: syn::ExprForLoop) -> Result<Expr> {
        refuse_exits(&inner)?;
        let (runtime, [chunk, _]) = (crate::parse::paths::team_runtime(), directive.chunks());
        let has_last = has_word(inner.body.to_token_stream(), &|word| word == private::LAST);
        let exact = &self.exact;
        let schedule = match directive.worksharing(false, false).schedule {
            // Only the outermost loop is shared, and its last iteration may have no inner ones.
            _ if has_last && directive.depth() > 1 => quote!(Chunks(usize::MAX)),
            Split::Any | Split::Blocks => quote!(Blocks),
            Split::Chunks => quote!(Chunks(#chunk)),
            Split::Dynamic => quote!(Dynamic(#chunk).provided(true #(&& #exact)*)),
            Split::Guided => quote!(Guided(#chunk).provided(true #(&& #exact)*)),
        };
        let (source, item, is_last) = (&inner.expr, &inner.pat, local("is_last"));
        *inner.expr = parse_quote!(#runtime::share(#source, #runtime::Schedule::#schedule));
        if !has_last {
            return Ok(self.unit(inner.into()));
        }
        let source = &inner.expr;
        (*inner.pat, *inner.expr) = (
            parse_quote!((#is_last, #item)),
            parse_quote!(#source.marking_last()),
        );
        Ok(self.unit(inner.into()))
    }

    /// Has each thread run `body` on copies of the variables, and then merges those in order.
    pub(super) fn reducing(
        &mut self,
        reductions: &[Reduction],
        body: impl FnOnce(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let (mut before, mut merges) = (Vec::new(), Vec::new());
        let outer = (self.held.len(), self.exact.len());
        for reduction in reductions
            .iter()
            .filter(|_| !self.is_nested)
            .collect::<Vec<_>>()
        {
            let number = self.reduced(reduction)?;
            if self.held.contains(&number) {
                continue;
            }
            let [held, lender, copy, whole, exact] =
                ["held", "lender", "copy", "whole", "exact"].map(|name| numbered(name, number));
            let (lock, total) = (self.lock(number), reduction.total(&parse_quote!((*#held))));
            before.push(quote! {
                let mut #copy = { #lock let #copy = #total.detached(); #copy };
                let #exact = #copy.is_exact();
                let mut #whole = #copy.whole();
                let #held = #lender.lend(&mut #whole);
            });
            merges.push(quote!({ #lock #total.absorb(#copy.whole()); }));
            self.held.push(number);
            self.exact.push(exact);
        }
        let code = body(self);
        self.held.truncate(outer.0);
        self.exact.truncate(outer.1);
        let (runtime, code) = (crate::parse::paths::team_runtime(), code?);
        Ok(match merges.is_empty() {
            true => code,
            false => parse_quote!({ #(#before)* #code; #runtime::in_turn(|| { #(#merges)* }); }),
        })
    }

    fn reduced(&self, Reduction { place, section, .. }: &Reduction) -> Result<usize> {
        let message = match self.find(place) {
            Some((number, path)) if section.is_none() && path.holds(&self.shared[number].path) => {
                return Ok(number);
            }
            Some(_) => {
                "on the host's threads, a `reduction` takes a whole variable, or a field of a struct that the block doesn't use whole"
            }
            None => {
                "a `reduction` takes a variable that the threads share: declare it before the `parallel`"
            }
        };
        Err(Error::new_spanned(place, message))
    }
}
