//! What a region's own directive says about teams.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Expr, Result, parse_quote};

use crate::parse::directive::Directive;
use crate::parse::paths::local;
use crate::resolve::blocks::once;
use crate::resolve::known::Known;
use crate::resolve::scope::Scopes;

impl Directive {
    /// Whether `inner`, on the only statement of this region, means the same as a part of this.
    pub fn combines_with(&self, inner: &Directive) -> bool {
        let has = |directive: &Directive, words: &[&str]| directive.first_of(words).is_some();
        let is_repeated = inner.team.written.iter().any(|clause| {
            let word = clause.clone().into_iter().next();
            word.is_some_and(|word| self.word(&word.to_string()).is_some())
        });
        let fits = match (self.word("teams"), self.word("parallel")) {
            (None, None) => has(inner, &["teams", "parallel"]) || inner.loop_construct().is_some(),
            (Some(_), None) => inner.among_teams(),
            (None, Some(_)) => has(inner, &["for", "loop"]),
            (Some(_), Some(_)) => false,
        };
        let has_own_copies =
            self.block_construct().is_some() && has(self, &["private", "firstprivate"]);
        fits && !is_repeated && !has_own_copies && !has(inner, &["nowait", "if"])
    }

    /// Turns a `teams` or `parallel` block into a loop with this directive.
    pub fn open_block(&mut self, code: &mut Expr) -> Result<()> {
        if self.block_construct().is_none() {
            return match self.word("sections") {
                Some(word) => Err(Error::new(
                    word.span(),
                    "`sections` needs threads: add `parallel`",
                )),
                None => Ok(()),
            };
        }
        if let Some(word) = self.word("sections") {
            *code = parse_quote!({ #[omp(#word)] #code });
        }
        if let (Some(_), Some(word)) = (self.word("teams"), self.word("parallel")) {
            let clauses = self.written(&["reduction", "private", "firstprivate"]);
            *code = parse_quote!({ #[omp(#word #(, #clauses)*)] { #code; } });
        }
        *code = once(code, self.span)?;
        self.team.is_block = true;
        Ok(())
    }

    /// Has the host work out the chunk sizes. Gives the statements that do so.
    pub fn hoist_chunks(&mut self, scopes: &mut Scopes) -> TokenStream {
        let mut statements = TokenStream::new();
        for chunk in [&mut self.team.schedule, &mut self.team.dist_schedule]
            .into_iter()
            .flatten()
            .flatten()
        {
            let (name, value) = (
                local(&format!("chunk_{}", scopes.next_id())),
                crate::parse::team_clauses::count(Some(chunk)),
            );
            statements.extend(
                quote!(#[allow(unused_parens, clippy::unnecessary_cast)] let #name = #value;),
            );
            scopes.bind(&name, Known::Integer).shown_as = Some("the chunk size".to_owned());
            *chunk = parse_quote!(#name);
        }
        statements
    }
}
