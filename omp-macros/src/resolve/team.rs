//! Resolves `#[omp(..)]` in device code. Each construct becomes `marker((arguments), code)`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use omp_syntax::team::{Construct, Placement, Threads, Worksharing};
use proc_macro2::{Ident, Span};
use quote::quote;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, Result, Stmt, parse_quote};

use super::{Access, Meaning, Part, Resolver};
use crate::parse::directive::Directive;
use crate::parse::map_clause::place_name;
use crate::parse::paths::generated_at;
use crate::parse::reduction::Reduction;
use crate::parse::syntax::{arguments_of, take_attribute};
use crate::parse::team_clauses::count;
use crate::parse::visitors::visit::Visit;
use crate::parse::visitors::visit_mut::VisitMut;
use crate::resolve::known::Known;
use crate::resolve::scope::Scoped;

/// The constructs around the code in hand, as far as its own text shows.
#[derive(Clone, Default)]
pub struct Nesting {
    /// If it is directly in a `teams` block, the variables that the teams reduce.
    teams: Option<Vec<String>>,
    /// The construct inside which each thread runs by itself.
    apart: Option<String>,
}

impl Nesting {
    fn inside(directive: &Directive) -> Self {
        let is_teams = directive.team.is_block && directive.word("teams").is_some();
        let reduced = directive
            .reductions
            .iter()
            .filter_map(|reduction| place_name(&reduction.place));
        let apart = [
            "parallel_for",
            "for",
            "loop",
            "single",
            "master",
            "sections",
            "critical",
            "simd",
        ];
        Self {
            teams: is_teams.then(|| reduced.collect()),
            // The block of a `parallel, sections` has the `sections` inside it.
            apart: (directive
                .first_of(&apart)
                .filter(|_| !directive.team.is_block))
            .map(Ident::to_string),
        }
    }
}

impl Resolver<'_> {
    fn construct(
        &mut self,
        construct: Construct,
        span: Span,
        arguments: &[Expr],
        code: &Expr,
    ) -> Expr {
        let runtime = crate::parse::paths::team_runtime();
        let on_host = match construct {
            Construct::Parallel
            | Construct::Loop(Worksharing {
                threads: Threads::Own,
                ..
            }) => {
                quote!(#runtime::opening(false))
            }
            Construct::Loop(Worksharing {
                threads: Threads::Either,
                ..
            }) => quote!(#runtime::opening(true)),
            _ => quote!(#runtime::construct),
        };
        let marker = self.mark(on_host, span, Known::Unknown, Meaning::Team(construct));
        syn::parse_quote_spanned!(generated_at(span)=> { #marker((#(#arguments,)*), #code) })
    }

    fn resolved(&mut self, mut expr: Expr) -> Expr {
        self.visit_expr_mut(&mut expr);
        expr
    }

    fn inside<T>(&mut self, directive: &Directive, visit: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.nesting, Nesting::inside(directive));
        let result = visit(self);
        self.nesting = outer;
        result
    }

    /// Resolves the loop that a region's own directive is on. Gives it inside its construct.
    pub fn visit_region_loop(
        &mut self,
        code: &mut syn::ExprForLoop,
        directive: &Directive,
    ) -> Expr {
        self.inside(directive, |this| this.visit_shared_loop(code, directive));
        let mut arguments = vec![count(None)];
        let construct = match directive.block_construct() {
            Some(word) if word == "teams" => Construct::Teams,
            Some(_) => Construct::Parallel,
            None => {
                self.part = Part::Elsewhere;
                arguments.extend(directive.numbers().map(|number| self.resolved(number)));
                self.part = Part::Body;
                let mut clauses =
                    directive.worksharing(directive.among_teams(), directive.among_teams());
                clauses.nowait = false;
                Construct::Loop(clauses)
            }
        };
        self.construct(
            construct,
            directive.span,
            &arguments,
            &Expr::ForLoop(code.clone()),
        )
    }

    /// Resolves `expr` and wraps it in a marker, if it has a directive or is a barrier.
    pub(super) fn visit_construct(&mut self, expr: &mut Expr) -> bool {
        let attribute = crate::parse::syntax::leading_attributes(expr)
            .and_then(|all| take_attribute(all, "omp"));
        let outcome = match (attribute, &*expr) {
            (Some(attribute), _) => self.directed(&attribute, expr.clone()),
            (None, Expr::Macro(call)) if super::std_macros::macro_name(&call.mac) == "barrier" => {
                match call.mac.tokens.is_empty() {
                    true => self.barrier(
                        super::std_macros::macro_name(&call.mac).span(),
                        "barrier!()",
                    ),
                    false => Err(Error::new_spanned(
                        &call.mac.tokens,
                        "`barrier!()` takes no arguments",
                    )),
                }
            }
            _ => return false,
        };
        if let Some(resolved) = self.record(outcome) {
            *expr = resolved;
        }
        true
    }

    fn barrier(&mut self, span: Span, what: &str) -> Result<Expr> {
        self.require_all_threads(span, what)?;
        Ok(self.construct(Construct::Barrier, span, &[], &parse_quote!(())))
    }

    fn require_all_threads(&self, span: Span, what: &str) -> Result<()> {
        self.nesting.apart.as_ref().map_or(Ok(()), |construct| {
            let message = format!(
                "only some of the team's threads would reach this `{what}`, because it is inside a `{construct}`: move it out, directly into a `parallel` block"
            );
            Err(Error::new(span, message))
        })
    }

    fn directed(&mut self, attribute: &Attribute, mut code: Expr) -> Result<Expr> {
        let mut directive =
            Directive::parse_inner(arguments_of(attribute), attribute.path().span())?;
        directive.check_constructs()?;
        check_inner(&directive)?;
        directive.check_repeats(&code)?;
        let span = directive.span;
        if directive.loop_construct().is_some() {
            return self.shared_loop(&directive, code);
        }
        if directive.word("parallel").is_some() {
            let wanted = self.resolved(directive.thread_count());
            directive.open_block(&mut code)?;
            self.inside(&directive, |this| this.walk_expr(&mut code));
            if let Expr::ForLoop(once) = &mut code {
                self.attach(&directive, &mut once.expr);
            }
            return Ok(self.construct(Construct::Parallel, span, &[wanted], &code));
        }
        let Some(word) = directive
            .solitary_construct()
            .or(directive.word("sections"))
        else {
            return Err(Error::new_spanned(
                attribute,
                "expected a construct, as in `#[omp(parallel_for)]`",
            ));
        };
        let refuse = |message| Err(Error::new(word.span(), message));
        let construct = match (word.to_string().as_str(), &code) {
            ("single" | "sections", _) => return self.turns(&directive, word, code),
            ("master", _) => Construct::Turn(0),
            ("critical", _) => Construct::Critical(hash(&directive.team.name)),
            ("unroll", Expr::ForLoop(_)) => {
                let code = self.resolved(code);
                return Ok(self.construct(Construct::Unroll, span, &[], &code));
            }
            ("unroll", _) => return refuse("`unroll` goes on a `for` loop"),
            ("allocate", _) => return refuse("`allocate` goes on a `let`"),
            _ => return refuse("a `section` goes directly inside a block with `#[omp(sections)]`"),
        };
        let code = self.inside(&directive, |this| this.resolved(parse_quote!({ #code; })));
        Ok(self.construct(construct, span, &[], &code))
    }

    /// `single` or `sections`.
    fn turns(&mut self, directive: &Directive, word: &Ident, code: Expr) -> Result<Expr> {
        self.require_all_threads(word.span(), &word.to_string())?;
        let (mut statements, turns) = match word == "single" {
            true => (Vec::new(), vec![parse_quote!({ #code; })]),
            false => crate::resolve::blocks::sections(&code, word)?,
        };
        self.scoped(|this| {
            statements
                .iter_mut()
                .for_each(|statement| this.visit_stmt_mut(statement));
            for (turn, code) in (0..).zip(turns) {
                let code = this.inside(directive, |this| this.resolved(code));
                statements.push(Stmt::Expr(
                    this.construct(Construct::Turn(turn), word.span(), &[], &code),
                    None,
                ));
            }
        });
        if directive.word("nowait").is_none() {
            statements.push(Stmt::Expr(self.barrier(word.span(), "barrier")?, None));
        }
        Ok(parse_quote!({ #(#statements)* }))
    }

    fn shared_loop(&mut self, directive: &Directive, mut code: Expr) -> Result<Expr> {
        let word = directive.loop_construct().expect("the caller found one");
        let Expr::ForLoop(inner) = &code else {
            return Err(Error::new(
                word.span(),
                format!("`{word}` goes on a `for` loop"),
            ));
        };
        directive.check_nest(inner)?;
        self.refuse_attributes(&inner.attrs);
        if let (Some(word), None) = (directive.word("for"), directive.word("parallel")) {
            self.require_all_threads(word.span(), "for")?;
        }
        if let (Some(word), None) = (directive.word("distribute"), self.first_inner) {
            let message = "`distribute` belongs in the region's own code: move the loop there, and call this function for each iteration";
            return Err(Error::new(word.span(), message));
        }
        let distributes = directive.among_teams() && self.nesting.teams.is_some();
        if distributes {
            self.check_team_reductions(directive)?;
        }
        let [chunk, team_chunk, lanes] = directive.numbers();
        let arguments = [directive.thread_count(), chunk, team_chunk, lanes]
            .map(|number| self.resolved(number));
        self.inside(directive, |this| {
            this.access = Access::Read;
            if matches!(&code, Expr::ForLoop(inner) if crate::parse::syntax::as_ident(&inner.expr).is_some()) {
                this.access = Access::Unseen;
            }
            this.walk_expr(&mut code);
        });
        if let Expr::ForLoop(inner) = &mut code {
            self.attach(directive, &mut inner.expr);
        }
        let construct = Construct::Loop(directive.worksharing(false, distributes));
        Ok(self.construct(construct, directive.span, &arguments, &code))
    }

    /// A variable from outside the region is shared by all teams, so they must reduce it too.
    fn check_team_reductions(&mut self, directive: &Directive) -> Result<()> {
        for Reduction { place, .. } in directive.reductions.iter().filter(|own| !own.is_private()) {
            let (marker, name) = (
                self.mention(place, Access::Write),
                place_name(place).unwrap_or_default(),
            );
            let is_captured = self
                .names
                .find(&marker)
                .is_some_and(|found| matches!(found.meaning, Meaning::Captured(_)));
            if is_captured
                && !self
                    .nesting
                    .teams
                    .iter()
                    .flatten()
                    .any(|reduced| *reduced == name)
            {
                let message = format!(
                    "each team has only a part of `{name}`: give the `teams` the same `reduction`"
                );
                return Err(Error::new_spanned(place, message));
            }
        }
        Ok(())
    }

    /// Follows each `#[omp(allocate(..))] let` with a statement that places its variables.
    pub(super) fn place_allocations(&mut self, block: &mut syn::Block) {
        for mut statement in std::mem::take(&mut block.stmts) {
            let mut placing = None;
            if let Stmt::Local(local) = &mut statement
                && let Some(position) = local.attrs.iter().position(is_allocate)
            {
                let outcome = self.allocation(&local.attrs.remove(position), local);
                placing = self.record(outcome);
            }
            block.stmts.push(statement);
            block
                .stmts
                .extend(placing.map(|placing| Stmt::Expr(placing, Some(Default::default()))));
        }
    }

    fn allocation(&mut self, attribute: &Attribute, local: &syn::Local) -> Result<Expr> {
        struct Bound(Vec<Ident>);
        impl Visit for Bound {
            fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
                self.0.push(pattern.ident.clone());
            }
        }
        let directive = Directive::parse_inner(arguments_of(attribute), attribute.path().span())?;
        directive.check_constructs()?;
        if local.init.is_none() {
            return Err(Error::new_spanned(
                &local.pat,
                "`allocate` needs a first value for this: give it one",
            ));
        }
        let mut bound = Bound(Vec::new());
        bound.visit_pat(&local.pat);
        let named = &directive.team.allocated;
        if let Some(stranger) = named.iter().find(|name| !bound.0.contains(name)) {
            let message = "expected a variable of the `let` that follows, or an allocator: `omp_pteam_mem_alloc` for local memory, or `omp_large_cap_mem_alloc` for global memory";
            return Err(Error::new(stranger.span(), message));
        }
        let variables = if named.is_empty() { &bound.0 } else { named };
        let placement = directive.team.placement.unwrap_or(Placement::Any);
        Ok(self.construct(
            Construct::Allocate(placement),
            directive.span,
            &Vec::from_iter(variables.iter().map(|name| parse_quote!(&#name))),
            &parse_quote!(()),
        ))
    }
}

/// Two names of `critical` with one hash only share a lock.
fn hash(name: &str) -> u32 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(name) as u32
}

fn is_allocate(attribute: &Attribute) -> bool {
    crate::parse::syntax::is_named(attribute, "omp")
        && arguments_of(attribute)
            .into_iter()
            .next()
            .is_some_and(|word| word.to_string() == "allocate")
}

/// Refuses the clauses that mean nothing on an inner directive.
fn check_inner(directive: &Directive) -> Result<()> {
    let refuse =
        |word: &Ident, message: &str| Err(Error::new(word.span(), format!("`{word}` {message}")));
    if let Some(word) = directive.first_of(&["teams", "num_teams", "thread_limit"]) {
        return refuse(
            word,
            "applies to the whole region: move it to `#[target(..)]`",
        );
    }
    let opens = directive
        .first_of(&["parallel", "parallel_for", "loop"])
        .is_some();
    let waits = !opens && directive.first_of(&["for", "single", "sections"]).is_some();
    match (
        directive.first_of(&["num_threads", "if"]),
        directive.word("nowait"),
    ) {
        (Some(word), _) if !opens => refuse(word, "is a clause of `parallel`: move it there"),
        (_, Some(word)) if !waits => refuse(
            word,
            "goes on a `for`, a `single` or a `sections` inside a `parallel` block: remove it",
        ),
        _ => Ok(()),
    }
}
