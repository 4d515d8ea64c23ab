//! `#[target]` on a closure of an iterator chain.
//!
//! The chain is first spelt as one of `std`'s. A `for_each` is then the loop that it stands for. Any
//! other becomes a loop of one iteration, whose item is the chain and whose body is the consumer.

mod compare;
mod consumer;
mod ending;
mod sources;
mod zip;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Error, Expr, Result, parse_quote};

pub use self::ending::{Consumer, Ending, unmarked};
pub use self::sources::spell_out;
use super::forms::{self, MISPLACED};
use super::{Context, Region};
use crate::expand::translate::allow_all;
use crate::parse::chain::{directive, is_region};
use crate::parse::directive::Directive;
use crate::parse::paths::{local, private};
use crate::parse::syntax::{ident_expr, take_attribute};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::known::Known;
use crate::resolve::scope::Scopes;

/// What the host does before a chain's region.
struct Before<'a, 'b> {
    context: &'a mut Context<'b>,
    /// Variables with their values, or with none for a statement.
    steps: Vec<(Option<Ident>, TokenStream)>,
    is_rayons: bool,
}

impl Before<'_, '_> {
    /// A variable for a value that the host works out. Messages call it `shown`.
    fn hoist(&mut self, value: impl ToTokens, shown: &dyn ToTokens, known: Known) -> Expr {
        let name = hidden(self.context.scopes, &text_of(shown), known);
        self.steps
            .push((Some(name.clone()), value.into_token_stream()));
        ident_expr(name)
    }

    /// The user's expression, with any regions in it expanded.
    fn expanded(&mut self, expr: &Expr) -> Result<Expr> {
        struct Inner<'a, 'b>(&'a mut Context<'b>, Result<()>);
        impl VisitMut for Inner<'_, '_> {
            fn visit_expr_mut(&mut self, expr: &mut Expr) {
                if !is_region(expr) {
                    return visit_mut::visit_expr_mut(self, expr);
                }
                match expand_chain(expr, self.0.reborrow()) {
                    Ok(tokens) => *expr = Expr::Verbatim(tokens),
                    Err(error) => self.1 = Err(error),
                }
            }
        }
        let (mut expr, mut inner) = (expr.clone(), Inner(self.context, Ok(())));
        inner.visit_expr_mut(&mut expr);
        inner.1.map(|()| expr)
    }

    fn run(&mut self, statement: TokenStream) {
        self.steps.push((None, statement));
    }

    /// Code that rustc checks and that never runs.
    fn confirm(&mut self, code: TokenStream) {
        let (private, allow) = (private(), allow_all());
        self.run(quote!(#allow if false { #private::never(); #code; };));
    }

    /// Has rustc confirm that no wrapper round `receiver` has this method itself.
    fn confirm_no_wrapper(&mut self, receiver: &Expr, method: &Ident) {
        let private = crate::parse::paths::private_at(method.span());
        self.confirm(quote::quote_spanned! {method.span()=>
            trait __OmpProbe<Depth> {
                fn #method(&mut self) -> #private::lookup::Reached { #private::lookup::Reached }
            }
            impl<Depth, Q: ::core::ops::Deref<Target: #private::lookup::Plain<Depth>>> __OmpProbe<Depth> for Q {}
            let __omp_wrapper = #private::slot_of(&#receiver);
use #private::lookup::Approaches as _;
            #private::lookup::passes_wrapper(__omp_wrapper, (&&&&&__omp_wrapper).omp_approach().#method())
        });
    }

    /// `code` after the steps. A `match` keeps their temporaries, as the chain's own statement would.
    fn around(&mut self, code: TokenStream) -> TokenStream {
        let steps = std::mem::take(&mut self.steps).into_iter();
        steps.rev().fold(code, |code, step| match step {
            (Some(name), value) => {
                quote!(match (#value) { #[allow(unused_mut)] mut #name => #code })
            }
            (None, statement) => quote!({ #statement #code }),
        })
    }
}

/// A new variable that regions may capture.
pub(super) fn hidden(scopes: &mut Scopes, shown: &str, known: Known) -> Ident {
    let name = local(&format!("part_{}", scopes.next_id()));
    let binding = scopes.bind(&name, known);
    (binding.shown_as, binding.is_mutable) = (Some(shown.to_owned()), true);
    name
}

fn text_of(code: &dyn ToTokens) -> String {
    code.to_token_stream().to_string().replace(' ', "")
}

/// Takes the `#[target]` at `span` off its closure.
fn unmark(chain: &mut Expr, span: Span) {
    struct Unmark(Span);
    impl VisitMut for Unmark {
        fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
            let is_own = |own: &syn::Attribute| {
                format!("{:?}", own.pound_token.span) == format!("{:?}", self.0)
            };
            if closure.attrs.iter().any(is_own) {
                take_attribute(&mut closure.attrs, "target");
            }
        }
    }
    Unmark(span).visit_expr_mut(chain);
}

pub fn expand_chain(expr: &Expr, mut context: Context<'_>) -> Result<TokenStream> {
    let attribute = directive(expr).expect("it is a region");
    let (mut chain, mut directive) = (expr.clone(), forms::parse(attribute)?);
    unmark(&mut chain, attribute.pound_token.span);
    if let Some(second) = crate::parse::chain::directive(&chain) {
        let message = "one `#[target]` makes the whole chain a region: remove this one";
        return Err(Error::new_spanned(second, message));
    }
    let mut before = Before {
        context: &mut context,
        steps: Vec::new(),
        is_rayons: false,
    };
    let (chain, finish) = zip::as_chain(chain, &mut before, directive.span)?;
    let Expr::MethodCall(last) = chain else {
        return Err(Error::new(directive.span, MISPLACED));
    };
    if directive.loop_construct().is_none() && directive.has_no_construct() {
        directive.add(quote!(teams, distribute, parallel_for), true)?;
    }
    let code = consumer::expand(last, directive, &mut before, &*finish)?;
    let code = before.around(code);
    Ok(quote!((#code)))
}

/// What the host makes of a region's value.
type Finish<'a> = &'a dyn Fn(TokenStream) -> TokenStream;

/// `finish` of the value of a region that gives a `Result`, or of the one in that `Result`.
pub(super) fn concluded(
    outcome: TokenStream,
    is_fallible: bool,
    span: Span,
    finish: Finish<'_>,
) -> TokenStream {
    let (value, private) = (local("value"), crate::parse::paths::private_at(span));
    let finished = finish(value.to_token_stream());
    if is_fallible {
        return quote!(match (#outcome) {
            ::core::result::Result::Ok(#value) => ::core::result::Result::Ok(#finished),
            ::core::result::Result::Err(#value) => ::core::result::Result::Err(#value),
        });
    }
    let raised = quote::quote_spanned!(span=> #private::mapping::raise(#outcome));
    quote!(match #raised { #value => #finished })
}

impl Region {
    /// The region for `items`, in which `sink` calls `consumer`.
    pub(super) fn of_chain(
        mut directive: Directive,
        mut items: Expr,
        ending: Ending,
        consumer: TokenStream,
    ) -> Result<Self> {
        directive.check_constructs()?;
        if directive.loop_construct().is_none() || directive.block_construct().is_some() {
            let message = "a chain needs a construct that shares a loop: write `teams, distribute, parallel_for`";
            return Err(Error::new(directive.span, message));
        }
        // Its loop has one item, and the compiler shares whatever loops that stands for.
        directive.collapse = None;
        if let Some(source) = super::header::source_in(&mut items) {
            let marker = Ident::new(ending.marker(), directive.span);
            *source = parse_quote!((#source).#marker());
        }
        let (whole, sink, keyword) = (
            local("whole"),
            &ending.sink,
            syn::Token![for](directive.span),
        );
        let code = parse_quote!(#keyword #whole in #items.omp_chain_whole() { #sink.#consumer; });
        let private = private();
        Ok(Self {
            prologue: quote!(let #sink = #private::chain::Sink::NEW;),
            chain: Some(ending),
            ..Self::new(directive, code)
        })
    }
}
