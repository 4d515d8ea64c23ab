//! `#[omp(scan, inclusive(x))]`, and the `reduction(inscan, ..)` that it goes with.
//!
//! A loop computes what it would with neither, and the compiler finds a running total by itself. So
//! the two are only checked against each other, and then dropped.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Result, Stmt, Token, parenthesized};

use crate::parse::directive::Directive;
use crate::parse::map_clause::place_name;
use crate::parse::syntax::{
    arguments_of, attributes_mut, is_named, leading_attributes, may_mention,
};
use crate::parse::visitors::visit_mut::{self, VisitMut};

/// The item without each `scan` that is where it belongs. Any other is refused when it is parsed.
pub fn without_scans(tokens: TokenStream) -> TokenStream {
    match may_mention(&tokens, "inscan").then(|| syn::parse2(tokens.clone())) {
        Some(Ok(mut item)) => {
            Scans::default().visit_item_mut(&mut item);
            item.into_token_stream()
        }
        _ => tokens,
    }
}

#[derive(Default)]
struct Scans {
    /// The `inscan` variables of the directives around the code in hand.
    variables: Vec<String>,
}

/// The variables of `scan, inclusive(..)` or `scan, exclusive(..)`.
fn scanned(arguments: TokenStream) -> Option<Vec<String>> {
    let parse = |input: ParseStream<'_>| -> Result<_> {
        let (construct, _, clause) = (
            input.parse::<Ident>()?,
            input.parse::<Token![,]>()?,
            input.parse::<Ident>()?,
        );
        let content;
        parenthesized!(content in input);
        let places = Punctuated::<Expr, Token![,]>::parse_separated_nonempty(&content)?;
        let is_scan = construct == "scan" && (clause == "inclusive" || clause == "exclusive");
        Ok(is_scan.then_some(places))
    };
    parse
        .parse2(arguments)
        .ok()??
        .iter()
        .map(place_name)
        .collect()
}

impl Scans {
    fn enter(&mut self, attributes: &[Attribute]) {
        let directives = attributes
            .iter()
            .filter(|own| is_named(own, "target") || is_named(own, "omp"));
        for attribute in directives {
            let (arguments, span) = (arguments_of(attribute), proc_macro2::Span::call_site());
            let directive = match is_named(attribute, "target") {
                true => Directive::parse_target(arguments, span),
                false => Directive::parse_inner(arguments, span),
            };
            (self.variables).extend(directive.into_iter().flat_map(|own| own.scanned));
        }
    }
}

impl VisitMut for Scans {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let outer = self.variables.len();
        attributes_mut(expr).inspect(|own| self.enter(own));
        visit_mut::visit_expr_mut(self, expr);
        self.variables.truncate(outer);
    }

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        let attributes = match statement {
            Stmt::Expr(expr, _) => leading_attributes(expr),
            Stmt::Local(local) => Some(&mut local.attrs),
            Stmt::Macro(call) => Some(&mut call.attrs),
            Stmt::Item(_) => None,
        };
        let is_in_place = |attribute: &Attribute| {
            is_named(attribute, "omp")
                && scanned(arguments_of(attribute))
                    .is_some_and(|names| names.iter().all(|own| self.variables.contains(own)))
        };
        if let Some(attributes) = attributes {
            attributes.retain(|own| !is_in_place(own));
        }
        visit_mut::visit_stmt_mut(self, statement);
    }
}
