//! A `parallel` block outside a region: any Rust code, on the host's threads.
//!
//! The block becomes a closure that the threads share, so rustc refuses any race in it. A variable
//! from outside that the block changes goes behind a lock.

mod constructs;
mod locks;
mod survey;

use std::collections::BTreeSet;

use proc_macro2::Ident;
use quote::{ToTokens, quote};
use syn::{Error, Expr, Result, parse_quote};

use self::survey::Shared;
use crate::parse::directive::Directive;
use crate::parse::paths::{local, private};
use crate::parse::syntax::has_word;
use crate::resolve::blocks::once;
use crate::resolve::private::privatise;
use crate::resolve::scope::Scopes;

/// What a loop needs real threads for, and a region on the host can't give it.
const NEED_THREADS: &[&str] = &[
    "omp_get_thread_num",
    "omp_get_num_threads",
    "omp_get_team_size",
    "omp_in_parallel",
];

struct Rewriter<'a> {
    scopes: &'a mut Scopes,
    shared: Vec<Shared>,
    /// The positions of those that the code in hand may use with no more locking.
    held: Vec<usize>,
    needs: Needs,
    /// Whether each reduction around the code in hand gives the same bits in any order.
    exact: Vec<Ident>,
    /// Whether it is in a `parallel` inside the block, which has one thread.
    is_nested: bool,
    error: Option<Error>,
}

/// What some code takes locks for.
#[derive(Default)]
struct Needs {
    variables: BTreeSet<usize>,
    criticals: BTreeSet<String>,
    /// Whether it borrows a variable, so that a lock must last as long as the code.
    borrows: bool,
}

/// Whether the directive, on the host, is for this module and not for a region.
pub fn is_wanted(directive: &Directive, code: &Expr) -> bool {
    struct Finder(bool);
    impl crate::parse::visitors::visit::Visit for Finder {
        fn visit_attribute(&mut self, attribute: &syn::Attribute) {
            self.0 |= locks::is_for_offload(attribute);
        }
    }
    let mut finder = Finder(false);
    crate::parse::visitors::visit::Visit::visit_expr(&mut finder, code);
    let asks = has_word(code.to_token_stream(), &|word| NEED_THREADS.contains(&word));
    directive.block_construct().is_some() || directive.among_threads() && (asks || finder.0)
}

/// The result may still have regions and data directives in it.
pub fn expand(directive: &Directive, mut code: Expr, scopes: &mut Scopes) -> Result<Expr> {
    let mut reductions = &directive.reductions[..];
    if let Some(word) = directive.loop_construct() {
        let word = Ident::new("for", word.span());
        let clauses = directive.written(constructs::FOR_CLAUSES);
        (code, reductions) = (parse_quote!({ #[omp(#word #(, #clauses)*)] #code }), &[]);
    } else {
        once(&code, directive.span)?;
        if let Some(word) = directive.word("sections") {
            code = parse_quote!({ #[omp(#word)] #code });
        }
        code = parse_quote!({ #code; });
        privatise(directive, &mut code, scopes)?;
    }
    let mut rewriter = Rewriter {
        shared: survey::shared_variables(&mut code, reductions, scopes)?,
        scopes,
        held: Vec::new(),
        needs: Needs::default(),
        exact: Vec::new(),
        is_nested: false,
        error: None,
    };
    let code = rewriter.reducing(reductions, |this| Ok(this.unit(code)))?;
    rewriter.error.map_or(Ok(()), Err)?;
    let code = crate::expand::polls::in_code(code.into_token_stream());

    let (runtime, private) = (crate::parse::paths::team_runtime(), private());
    let locks = (rewriter.shared.iter().enumerate()).map(|(number, Shared { place, .. })| {
        let (lender, locked) = (numbered("lender", number), numbered("locked", number));
        quote! {
            let #lender = (&#private::slot_of(&#place)).omp_lender();
            let #locked = #runtime::Locked::new(#place.omp_borrow());
        }
    });
    let (wanted, threads) = (local("threads"), directive.thread_count());
    Ok(parse_quote!({
        #[allow(unused_imports, unused_parens, unused_mut, unused_braces, unreachable_code, clippy::style, clippy::complexity, clippy::pedantic, clippy::nursery)]
        let () = {
            use #private::host::{reduce::methods::*, team::Borrow as _};
            let #wanted = #threads;
            #(#locks)*
            #runtime::parallel(#wanted, || { #code; });
        };
    }))
}

/// One of the names that go with a shared variable.
fn numbered(name: &str, number: usize) -> Ident {
    local(&format!("{name}_{number}"))
}
