//! Prints and panics. The device records the arguments, and the host formats them.

use omp_syntax::{Callee, Expr as Tree, Format, Output};
use quote::{quote, quote_spanned};
use syn::{Expr, Lit, Result};

use super::Translator;
use super::slots::Holds;
use crate::parse::paths::local;
use crate::parse::syntax::{is_capitalised, position, start_of, unwrapped};
use crate::resolve::std_macros::{self, CONSTANTS, argument_value, macro_name};

/// Whether the host can work the argument out by itself, whatever its type.
fn is_constant(argument: &Expr) -> bool {
    match unwrapped(argument) {
        Expr::Lit(literal) => matches!(literal.lit, Lit::Str(_)),
        Expr::Macro(call) => CONSTANTS.iter().any(|name| macro_name(&call.mac) == name),
        Expr::Path(path) => path
            .path
            .segments
            .last()
            .is_some_and(|last| is_capitalised(&last.ident)),
        _ => false,
    }
}

impl Translator<'_> {
    /// A `String` that only the host makes. A device still works out the arguments, so their effects are seen.
    fn host_text(&mut self, expr: &mut Expr) -> Result<Tree> {
        let Expr::Macro(syn::ExprMacro { mac: call, .. }) = expr else {
            unreachable!()
        };
        let span = macro_name(call).span();
        let (mut written, mut arguments) = (std_macros::arguments(call)?, Vec::new());
        let values = written.iter_mut().skip(1).map(argument_value);
        for value in values.filter(|own| !is_constant(own)) {
            *value = syn::parse_quote_spanned!(start_of(value)=> &(#value));
            arguments.push(self.expr(value)?);
        }
        *expr = Expr::Verbatim(quote_spanned!(span=> ::std::format!(#(#written),*)));
        let callee = Tree::Function(Callee {
            name: "omp_chain_text".to_owned(),
            witness: None,
        });
        Ok(Tree::Call {
            callee: Box::new(callee),
            arguments,
            at: position(span),
        })
    }

    pub(super) fn macro_call(&mut self, expr: &mut Expr) -> Result<Tree> {
        let Expr::Macro(syn::ExprMacro { mac: call, .. }) = expr else {
            unreachable!()
        };
        let (name, span) = (macro_name(call).to_string(), macro_name(call).span());
        let to = match name.as_str() {
            "panic" => Output::Panic,
            "print" | "println" => Output::Stdout,
            "eprint" | "eprintln" => Output::Stderr,
            "omp_format" => return self.host_text(expr),
            // The library's own: a value under any type, and a value that the host makes.
            "assume" => {
                let mut value = call.parse_body()?;
                let tree = self.expr(&mut value)?;
                *expr = Expr::Verbatim(quote_spanned!(span=> __omp::assume(#value)));
                return Ok(tree);
            }
            "host" => {
                *expr = call.parse_body()?;
                return Ok(self.constant(expr, span));
            }
            _ => return Ok(self.constant(expr, span)),
        };
        let mut written = std_macros::arguments(call)?;
        let (reader, mut arguments, mut witnesses) = (local("reader"), Vec::new(), Vec::new());
        for argument in written
            .iter_mut()
            .skip(1)
            .map(argument_value)
            .filter(|argument| !is_constant(argument))
        {
            let span = start_of(argument);
            let tree = self.expr(argument)?;
            let (slot, ident) = self.slots.push(span, Holds::Fact);
            arguments.push((slot, tree));
            witnesses.push(quote_spanned!(span=> __omp::typed(#ident, (#argument).omp_shown());));
            *argument = Expr::Verbatim(quote_spanned!(span=> #reader.next(#ident)));
        }
        let text = match (&written[..], to) {
            ([], Output::Panic) => quote!(::std::string::String::from("explicit panic")),
            ([], _) => quote!(::std::string::String::new()),
            _ => quote_spanned!(span=> ::std::format!(#(#written),*)),
        };
        let newline = name.ends_with("ln").then(|| quote!(+ "\n"));
        let diverges = (to == Output::Panic).then(|| quote!(__omp::never()));
        let (formatter, ident) = self.slots.push(span, Holds::Fact);
        *expr = Expr::Verbatim(quote_spanned!(span=> ({
            #(#witnesses)*
            __omp::formatter(#ident, move |#reader| #text #newline);
            #diverges
        })));
        Ok(Tree::Output {
            to,
            format: Format {
                formatter,
                arguments,
            },
            at: position(span),
        })
    }
}
