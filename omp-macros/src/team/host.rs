//! The host's copy of a region with teams, which run one after another with one thread each.

use omp_syntax::team::{Construct, Split, Worksharing};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Item, Stmt, parse_quote};

use super::{has_word, runtime};
use crate::directive::Directive;
use crate::paths::local;
use crate::resolve::{Meaning, Names};
use crate::syntax::is_named;

/// How the runtime is to deal a loop out.
pub fn deal(split: Split, chunk: &Expr) -> TokenStream {
    let runtime = runtime();
    match split {
        Split::Any | Split::Blocks => quote!(#runtime::Deal::Blocks),
        Split::Chunks => quote!(#runtime::Deal::Chunks(#chunk)),
    }
}

/// What the region's own loop runs over, so that each iteration knows its team.
pub fn numbered(directive: &Directive, code: &Expr, source: TokenStream) -> TokenStream {
    let (host, [_, chunk]) = (local("host"), directive.chunks());
    if directive.team.is_block && directive.word("teams").is_some() {
        return quote!(#host.teams());
    }
    let is_asked = directive.word("num_teams").is_some()
        || has_word(code.to_token_stream(), &|word| word.starts_with("omp_get_"));
    match directive.worksharing(true, directive.among_teams()).teams {
        Some(split) if is_asked && !directive.team.is_block => {
            let deal = deal(split, &chunk);
            quote!(#host.numbered(#source, #deal))
        }
        _ => source,
    }
}

/// The region's code for one host thread.
pub fn serial(directive: &Directive, code: &Expr, names: &Names) -> Expr {
    let mut copy = code.clone();
    if let (Expr::ForLoop(outermost), true) = (&mut copy, directive.shares_work()) {
        *outermost.expr =
            Expr::Verbatim(numbered(directive, code, outermost.expr.to_token_stream()));
        Distributor(names).visit_block_mut(&mut outermost.body);
    }
    copy
}

/// Leaves each team only its own iterations of a `distribute` loop.
struct Distributor<'a>(&'a Names);

impl VisitMut for Distributor<'_> {
    fn visit_expr_call_mut(&mut self, call: &mut syn::ExprCall) {
        visit_mut::visit_expr_call_mut(self, call);
        let meaning = self.0.find(&call.func).map(|found| &found.meaning);
        if let Some(Meaning::Team(Construct::Loop(Worksharing {
            teams: Some(split), ..
        }))) = meaning
            && let [Expr::Tuple(numbers), Expr::ForLoop(inner)] =
                &mut Vec::from_iter(&mut call.args)[..]
        {
            let chunk = std::mem::replace(&mut numbers.elems[2], parse_quote!(0usize));
            let (runtime, source, deal) = (runtime(), &inner.expr, deal(*split, &chunk));
            *inner.expr = parse_quote!(#runtime::distribute(#source, #deal));
        }
    }
}

/// Removes the directives from a declared function, for the host's one thread.
pub fn strip(tokens: TokenStream) -> TokenStream {
    struct Strip(bool);
    impl VisitMut for Strip {
        fn visit_attributes_mut(&mut self, attributes: &mut Vec<syn::Attribute>) {
            self.0 |= attributes
                .extract_if(.., |own| is_named(own, "omp"))
                .count()
                > 0;
        }

        fn visit_block_mut(&mut self, block: &mut syn::Block) {
            let outer = std::mem::take(&mut self.0);
            visit_mut::visit_block_mut(self, block);
            if std::mem::replace(&mut self.0, outer) {
                let runtime = runtime();
                let guard: Stmt = parse_quote!(#runtime::require_alone(););
                block.stmts.insert(0, guard);
            }
        }
    }
    let has_directive = has_word(tokens.clone(), &|word| word == "omp");
    let Some(Ok(mut file)) = has_directive.then(|| syn::parse2::<syn::File>(tokens.clone())) else {
        return tokens;
    };
    file.items
        .iter_mut()
        .for_each(|item: &mut Item| Strip(false).visit_item_mut(item));
    file.into_token_stream()
}
