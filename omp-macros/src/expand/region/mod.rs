//! `#[target]`: outlines a loop or a block, and writes the code that runs it.

mod chain;
mod device_pointers;
mod exits;
mod forms;
mod header;
mod host;

use omp_syntax::Receiver;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Result};

pub use chain::expand_chain;
pub use forms::{OnHost, expand, expand_on_host, move_into_body};
pub use header::visit_hoisted;

use self::host::HostCopy;
use crate::check::{races, undeclared};
use crate::expand::host_loop::Member;
use crate::expand::translate::{Translation, Translator, allow_all, imports};
use crate::parse::directive::Directive;
use crate::parse::exits::first_exit;
use crate::parse::paths::{local, location, private, private_at};
use crate::parse::syntax::unwrapped;
use crate::parse::visitors::visit_mut::VisitMut;
use crate::resolve::captures::Captures;
use crate::resolve::carried::leave_to_compiler;
use crate::resolve::private::{privatise, require_copies};
use crate::resolve::scope::Scopes;
use crate::resolve::{Access, Names, Resolver};

/// The function that a region is in.
pub struct Context<'a> {
    pub function: &'a str,
    pub scopes: &'a mut Scopes,
    /// Set if it is in a host loop that a device may run.
    pub member: Option<&'a Member>,
}

impl Context<'_> {
    fn reborrow(&mut self) -> Context<'_> {
        Context {
            scopes: self.scopes,
            ..*self
        }
    }
}

struct Region {
    directive: Directive,
    /// A `for` loop if the directive shares work, and any code otherwise.
    code: Expr,
    /// Statements that run on the host first.
    prologue: TokenStream,
    /// A variable that the code sets to its value.
    result: Option<syn::Ident>,
    stays_on_host: bool,
    /// The binding whose length ends the loop.
    bounding_slice: Option<u32>,
    /// The variables for the parts of the loop's header that the host works out.
    hoisted: Vec<syn::Ident>,
    /// Set if the loop stands for an iterator chain and its consumer.
    chain: Option<chain::Ending>,
}

impl Region {
    fn new(directive: Directive, code: Expr) -> Self {
        Self {
            directive,
            code,
            prologue: TokenStream::new(),
            result: None,
            stays_on_host: false,
            bounding_slice: None,
            hoisted: Vec::new(),
            chain: None,
        }
    }

    fn expand(mut self, context: Context<'_>) -> Result<TokenStream> {
        let (mut uses, mut exit) = (TokenStream::new(), None);
        if let (Expr::ForLoop(outermost), true) = (&mut self.code, self.directive.shares_work()) {
            chain::spell_out(&mut outermost.expr, &mut uses)?;
            exit = first_exit(outermost);
        }
        let code = match exit {
            Some(exit) => exits::expand(self, exit, context)?,
            None => self.expand_to_its_end(context)?,
        };
        Ok(match uses.is_empty() {
            true => code,
            false => quote!({ #uses #code }),
        })
    }

    fn expand_to_its_end(mut self, context: Context<'_>) -> Result<TokenStream> {
        let (mut names, mapped, in_construct) = self.resolve(context.scopes)?;
        let mut captures = Captures::collect(&names, &self.directive, &mapped)?;
        undeclared::refuse_captures(&names, |position, _| {
            (captures.by_use.get(&position)).is_some_and(|(_, below)| below.is_empty())
        })?;
        (self.chain.iter()).try_for_each(|own| own.refuse_writes(&captures))?;
        let (slices, pointers) =
            device_pointers::expand(&self.directive, &mut captures, &mut names)?;
        let may_race = !self.directive.team.is_block && !self.directive.is_only_simd();
        if let Some(outermost) = self.shared_loop().filter(|_| may_race) {
            races::refuse_visible(outermost, &self.directive, &names, &captures)?;
        }

        let mut copy = syn::Block {
            brace_token: Default::default(),
            stmts: vec![syn::Stmt::Expr(in_construct, None)],
        };
        let host_copy = HostCopy::new(&self, &names, &captures);
        let mut translator = Translator::new(&names, &captures.by_use, false);
        translator.is_replaced = host_copy.is_split().then_some(header::is_replaced);
        let tree = translator.block(&mut copy)?;
        let Translation {
            slots,
            dead,
            ties,
            description,
        } = translator.finish(
            context.function.to_owned(),
            self.directive.span,
            Receiver::Value,
            Vec::new(),
            tree,
        );
        let copy = names.restore(copy.into_token_stream(), &|position, span| {
            host_copy.window_at(position, span)
        });

        let (private, allow, imports, table) = (private(), allow_all(), imports(), local("table"));
        let (describe, placed, outcome, host) = (
            local("describe"),
            local("placed"),
            local("outcome"),
            local("host"),
        );
        let (site, clauses, prologue) =
            (self.site(context.function), self.clauses(), &self.prologue);
        let in_loop = (context.member).map(|own| own.clause(&captures.list, &self.hoisted));
        let (sections, items) = captures.items();
        let (windows, clauses) = (host_copy.windows(), quote!(#clauses #pointers #in_loop));
        let (offload, ending) = match &self.chain {
            Some(chain) => {
                let (facts, ending) = chain.code(&self, &host_copy, &captures);
                (
                    quote!(offload_chain(#describe, #clauses, &mut [#(#items),*], #facts)),
                    ending,
                )
            }
            None => {
                let (on_host, gather) = (host_copy.code(), host_copy.gather());
                let conclusion = self.conclusion(&outcome);
                let ending = quote! {
                    #windows
                    let #outcome = #private::Host::finish(#placed, |#host| #on_host);
                    #gather
                    #conclusion
                };
                (
                    quote!(offload(#describe, #clauses, &mut [#(#items),*])),
                    ending,
                )
            }
        };
        Ok(quote!({
            #prologue
            #slices
            #allow
            let #describe = {
                #imports
                #slots
                if false { __omp::never(); #dead #windows #copy; #ties }
                move |#table: &mut __omp::Table| { #description }
            };
            #allow
            let #placed = {
                use #private::{ReferenceKind as _, ValueKind as _, data::{Unviewable as _, Viewable as _}};
                #site
                #sections
                __OMP_SITE.#offload
            };
            #ending
        }))
    }

    fn shared_loop(&self) -> Option<&syn::ExprForLoop> {
        match &self.code {
            Expr::ForLoop(outermost) if self.directive.shares_work() => Some(outermost),
            _ => None,
        }
    }

    /// Whether the shared loop, which has been resolved, runs over a plain range.
    fn is_over_range(&self) -> bool {
        let source = self.shared_loop().map(|own| &*own.expr);
        matches!(source, Some(Expr::Call(wrapper)) if matches!(unwrapped(&wrapper.args[0]), Expr::Range(_)))
    }

    /// Also gives the marker of each item of the `map` clauses, and the code inside its construct.
    fn resolve(&mut self, scopes: &mut Scopes) -> Result<(Names, Vec<Expr>, Expr)> {
        if let Some(result) = &self.result {
            scopes.bind(result, Default::default());
        }
        if let (Expr::ForLoop(outermost), true) = (&mut self.code, self.directive.shares_work()) {
            self.bounding_slice = header::bounding_slice(&outermost.expr, scopes);
            let statements;
            (statements, self.hoisted) = header::hoist(&mut outermost.expr, scopes);
            self.prologue.extend(statements);
        }
        self.prologue
            .extend(require_copies(&self.directive, scopes));
        leave_to_compiler(&mut self.directive, &mut self.code, scopes)?;
        self.prologue
            .extend(privatise(&self.directive, &mut self.code, scopes)?);
        self.prologue.extend(self.directive.hoist_chunks(scopes));
        self.directive.open_block(&mut self.code)?;
        let mut resolver = Resolver::capturing(scopes);
        let in_construct = match &mut self.code {
            Expr::ForLoop(outermost) if self.directive.shares_work() => {
                resolver.visit_region_loop(outermost, &self.directive)
            }
            code => {
                resolver.visit_expr_mut(code);
                code.clone()
            }
        };
        let mapped = self
            .directive
            .maps
            .items
            .iter()
            .map(|item| resolver.mention(&item.place, Access::Read))
            .collect();
        Ok((resolver.finish()?, mapped, in_construct))
    }

    fn site(&self, function: &str) -> TokenStream {
        let (private, location) = (private(), location(self.directive.span));
        let model = self
            .directive
            .fp_model
            .as_ref()
            .map_or(quote!(Standard), ToTokens::to_token_stream);
        quote! {
            static __OMP_SITE: #private::RegionSite = #private::RegionSite::new(#location, ::core::module_path!(), #function, #private::FpModel::#model);
        }
    }

    fn clauses(&self) -> TokenStream {
        let Directive {
            num_teams,
            thread_limit,
            num_threads,
            device,
            condition,
            ..
        } = &self.directive;
        let private = private();
        let given = [
            ("num_teams", num_teams),
            ("thread_limit", thread_limit),
            ("num_threads", num_threads),
            ("device", device),
            ("only_if", condition),
        ];
        let calls = given.into_iter().filter_map(|(name, value)| {
            let (value, name) = (value.as_ref()?, quote::format_ident!("{name}"));
            Some(quote!(.#name(#value)))
        });
        let start = if self.stays_on_host {
            quote!(on_host)
        } else {
            quote!(default)
        };
        let ordered = self.directive.task.ordered();
        quote!(#private::Clauses::#start() #(#calls)* #ordered)
    }

    fn conclusion(&self, outcome: &syn::Ident) -> TokenStream {
        let value = self
            .result
            .as_ref()
            .map(|result| quote!(#result.expect("the region has run to its end")));
        match (self.directive.word("fallible"), value) {
            (Some(_), None) => quote!(#outcome),
            (Some(_), Some(value)) => quote!(#outcome.map(|()| #value)),
            (None, value) => {
                let (span, private) = (self.directive.span, private_at(self.directive.span));
                quote_spanned!(span=> #private::mapping::raise(#outcome); #value)
            }
        }
    }
}
