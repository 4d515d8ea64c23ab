//! The `String`s that a chain makes for its errors. A device stops where it would make one, and the
//! host goes on from that item.

use quote::quote_spanned;
use syn::{Expr, Lit};

use crate::parse::paths::private_at;
use crate::parse::syntax::{start_of, unwrapped, unwrapped_mut};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::std_macros::macro_name;

/// Spells each such `String` in the chain as an `omp_format!`.
pub fn leave_to_host(chain: &mut Expr) {
    Errors { is_in_error: false }.visit_expr_mut(chain);
}

struct Errors {
    is_in_error: bool,
}

fn is_path(function: &Expr, wanted: &str) -> bool {
    super::super::text_of(function) == wanted
}

fn is_text(expr: &Expr) -> bool {
    matches!(unwrapped(expr), Expr::Lit(own) if matches!(own.lit, Lit::Str(_)))
}

/// The arguments of the `format!` that gives the same `String`.
fn format_of(expr: &Expr) -> Option<proc_macro2::TokenStream> {
    let shown = match expr {
        Expr::Macro(call) if macro_name(&call.mac) == "format" => {
            return Some(call.mac.tokens.clone());
        }
        Expr::MethodCall(call) if call.method == "to_string" && call.args.is_empty() => {
            &*call.receiver
        }
        Expr::MethodCall(call) if call.method == "to_owned" && is_text(&call.receiver) => {
            &*call.receiver
        }
        Expr::Call(call) if is_path(&call.func, "String::from") => {
            call.args.first().filter(|own| is_text(own))?
        }
        _ => return None,
    };
    Some(quote_spanned!(start_of(shown)=> "{}", #shown))
}

impl VisitMut for Errors {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Some(arguments) = format_of(expr).filter(|_| self.is_in_error) {
            let (span, private) = (start_of(expr), private_at(start_of(expr)));
            return *expr =
                syn::parse_quote_spanned!(span=> #private::chain::omp_format!(#arguments));
        }
        let errors = match unwrapped_mut(expr) {
            Expr::Call(call) if is_path(&call.func, "Err") => &mut call.args,
            Expr::MethodCall(call) if call.method == "map_err" || call.method == "ok_or_else" => {
                self.visit_expr_mut(&mut call.receiver);
                &mut call.args
            }
            _ => return visit_mut::visit_expr_mut(self, expr),
        };
        (errors.iter_mut()).for_each(|error| Self { is_in_error: true }.visit_expr_mut(error));
    }
}
