//! The host's copy of a region with teams, which run one after another with one thread each.

use omp_syntax::team::{Construct, Split, Worksharing};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Expr, parse_quote};

use crate::parse::directive::Directive;
use crate::parse::paths::local;
use crate::parse::syntax::{arguments_of, take_attribute};
use crate::parse::syntax::{has_word, leading_attributes};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::known::Known;
use crate::resolve::private;
use crate::resolve::scope::{Scoped, Scopes};
use crate::resolve::{Meaning, Names};

/// How the runtime is to deal a loop out.
fn deal(split: Split, chunk: &Expr) -> TokenStream {
    let runtime = crate::parse::paths::team_runtime();
    match split {
        Split::Any | Split::Blocks => quote!(#runtime::Deal::Blocks),
        _ => quote!(#runtime::Deal::Chunks(#chunk)),
    }
}

/// How the region's own loop is dealt out to its teams, if an iteration can tell.
pub fn dealt(directive: &Directive, code: &Expr) -> Option<TokenStream> {
    let is_asked = directive.word("num_teams").is_some()
        || has_word(code.to_token_stream(), &|word| word.starts_with("omp_get_"));
    let split = directive.worksharing(true, directive.among_teams()).teams?;
    (is_asked && !directive.team.is_block).then(|| deal(split, &directive.chunks()[1]))
}

/// What the region's own loop runs over, so that each iteration knows its team.
pub fn numbered(directive: &Directive, code: &Expr, source: TokenStream) -> TokenStream {
    let host = local("host");
    if directive.team.is_block && directive.word("teams").is_some() {
        return quote!(#host.teams());
    }
    match dealt(directive, code) {
        Some(deal) => quote!(#host.numbered(#source, #deal)),
        None => source,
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
            let (runtime, source, deal) = (
                crate::parse::paths::team_runtime(),
                &inner.expr,
                deal(*split, &chunk),
            );
            *inner.expr = parse_quote!(#runtime::distribute(#source, #deal));
        }
    }
}

/// A statement that enters the directive's `parallel`, if it has one, for the rest of its block.
pub fn opened(directive: &Directive) -> Option<TokenStream> {
    let (runtime, guard, is_loop) = (
        crate::parse::paths::team_runtime(),
        local("opened"),
        directive.opens_parallel()?,
    );
    Some(quote!(let #guard = #runtime::open(#is_loop);))
}

#[derive(Default)]
struct Strip(Scopes);

impl Scoped for Strip {
    fn scopes(&mut self) -> &mut Scopes {
        &mut self.0
    }
}

impl VisitMut for Strip {
    fn visit_signature_mut(&mut self, signature: &mut syn::Signature) {
        self.bind_parameters(signature, Known::Unknown);
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.walk_block(block);
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        self.walk_local(local);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Some(Ok(())) = private::privatise_inner(expr, &mut self.0) {
            return self.visit_expr_mut(expr);
        }
        let attributes = leading_attributes(expr);
        let attribute = attributes.and_then(|all| {
            take_attribute(all, private::LAST);
            take_attribute(all, "omp")
        });
        self.walk_expr(expr);
        let parse = |own| Directive::parse_inner(arguments_of(&own), Span::call_site()).ok();
        let Some(directive) = attribute.and_then(parse) else {
            return;
        };
        let (runtime, opened) = (crate::parse::paths::team_runtime(), opened(&directive));
        if opened.is_some() {
            *expr = parse_quote!({ #opened #expr; });
        } else if (directive.first_of(&["for", "single", "master", "sections"])).is_some() {
            *expr = parse_quote!({ #runtime::require_alone(); #expr; });
        }
    }
}

/// A `simd` loop outside a region, which is left to rustc's vectoriser.
pub fn in_order(mut code: Expr) -> Expr {
    struct Last;
    impl VisitMut for Last {
        fn visit_attributes_mut(&mut self, attributes: &mut Vec<syn::Attribute>) {
            take_attribute(attributes, private::LAST);
        }
    }
    Last.visit_expr_mut(&mut code);
    code
}

/// Replaces the directives of declared functions with what the host's one thread makes of them.
pub fn strip(tokens: TokenStream) -> TokenStream {
    let has_directive = has_word(tokens.clone(), &|word| word == "omp");
    let Some(Ok(mut file)) = has_directive.then(|| syn::parse2::<syn::File>(tokens.clone())) else {
        return tokens;
    };
    Strip::default().visit_file_mut(&mut file);
    file.into_token_stream()
}
