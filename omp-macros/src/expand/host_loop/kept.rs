//! Has the log say why a loop of regions stays on the host.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Attribute, Block, Expr, Item, Macro, Stmt, parse_quote};

use super::terms::METHODS;
use crate::expand::data::announces;
use crate::parse::paths::{location, private};
use crate::parse::syntax::{is_named, leading_attributes, may_mention, unwrapped};
use crate::parse::visitors::visit_mut::{self, VisitMut};

/// The end of a sentence, which starts with the line if there is one.
pub struct Obstacle(pub &'static str, pub Option<Span>);

/// What some code holds, outside its items.
#[derive(Default)]
struct Contents {
    region: bool,
    call: bool,
    macro_call: bool,
}

impl VisitMut for Contents {
    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        self.region |= is_named(attribute, "target");
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        self.call |= match &*expr {
            Expr::MethodCall(own) => !METHODS.iter().any(|name| own.method == name),
            other => matches!(other, Expr::Call(_)),
        };
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_macro_mut(&mut self, _: &mut Macro) {
        self.macro_call = true;
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

pub fn has_region(block: &mut Block) -> bool {
    let mut contents = Contents::default();
    if may_mention(&block.to_token_stream(), "target") {
        contents.visit_block_mut(block);
    }
    contents.region
}

fn first_span(tokens: TokenStream) -> Option<Span> {
    tokens.into_iter().next().as_ref().map(TokenTree::span)
}

impl Obstacle {
    /// `rest` starts with a statement that only the host can run.
    pub fn at(rest: &mut [Stmt]) -> Self {
        let is_announced = announces(&rest[0]);
        let Some(statement) = rest.iter_mut().find(|own| !announces(own)) else {
            return Self("the host changes mapped data", None);
        };
        let (span, mut contents) = (first_span(statement.to_token_stream()), Contents::default());
        contents.visit_stmt_mut(statement);
        let mut expr = match statement {
            Stmt::Expr(expr, _) => Some(expr),
            _ => None,
        };
        let attributes = expr
            .as_mut()
            .and_then(|own| leading_attributes(own).cloned());
        let reason = match (expr.as_deref().map(unwrapped), attributes.as_deref()) {
            (_, Some([first, ..])) if is_named(first, "target") => {
                "has a region whose clauses or bounds only the host can work out"
            }
            (_, Some([_, ..])) => "has an attribute",
            (Some(Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_)), _) => {
                "has an inner loop that is not over a plain range"
            }
            _ if is_announced => "hands mapped data to host code",
            _ if contents.macro_call => "has a macro",
            _ if contents.call => "has a call",
            _ => "is more than arithmetic on numbers",
        };
        Self(reason, span)
    }

    /// Adds the call that tells of it to the body of the loop at `whole`.
    pub fn tell(self, body: &mut Block, whole: Span) {
        let (private, location, reason) = (private(), location(whole), self.0);
        let line = match self.1 {
            Some(span) => quote_spanned!(span=> Some(::core::line!())),
            None => quote!(None),
        };
        let call = parse_quote!({
            static __OMP_LOOP: #private::host_loop::KeptLoop =
                #private::host_loop::KeptLoop::new(#location, #reason, ::core::option::Option::#line);
            __OMP_LOOP.tell();
        });
        body.stmts.insert(0, call);
    }
}
