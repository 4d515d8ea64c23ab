//! Assertions, prints and stores of numbers. The host does those when it goes through the log.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, ExprIndex, ExprMethodCall, Lit, Macro};

use super::Describer;
use super::places::{Kind, Place};
use crate::parse::paths::private;
use crate::parse::syntax::unwrapped;
use crate::resolve::flow::with_program;
use crate::resolve::std_macros::{argument_value, arguments, name_captured_arguments};

fn stop_unless(condition: TokenStream) -> TokenStream {
    quote!(Step::If(#condition, &[], &[Step::Stop]))
}

impl Describer {
    pub(super) fn macro_call(&mut self, call: &Macro) -> Option<TokenStream> {
        let name = match Vec::from_iter(&call.path.segments)[..] {
            [only] => only.ident.to_string(),
            [root, last] if root.ident == "std" || root.ident == "core" => last.ident.to_string(),
            _ => return None,
        };
        let mut given = arguments(call).ok()?;
        let step = match (name.strip_prefix("debug_").unwrap_or(&name), &given[..]) {
            ("assert", [holds, ..]) => stop_unless(self.term(holds)?),
            ("assert_eq", [one, other, ..]) => stop_unless(self.call("==", [one, other])?),
            ("assert_ne", [one, other, ..]) => stop_unless(self.call("!=", [one, other])?),
            _ if matches!(&name[..], "print" | "println" | "eprint" | "eprintln") => {
                name_captured_arguments(&mut given);
                self.uses(given.iter_mut().map(|own| &*argument_value(own)))?
            }
            _ => return None,
        };
        (!with_program(|program| program.defines_macro(&name))).then_some(step)
    }

    /// `record[index] = value`.
    pub(super) fn store(&mut self, element: &ExprIndex, value: &Expr) -> Option<[TokenStream; 2]> {
        let (record, index) = (&element.expr, self.term(&element.index)?);
        let (uses, length) = (self.uses([value])?, self.variables.add(Kind::Length));
        self.record(record, false)?;
        let (private, repeat) = (private(), self.repeat());
        self.probes.push(quote!({
            #[allow(unused_imports)]
            use #private::host_loop::{HasLength as _, LacksLength as _};
            #repeat.see_length(#length, (&#private::host_loop::Measured(&#record)).omp_length());
        }));
        Some([
            uses,
            stop_unless(quote!(Term::Call("<", &[#index, Term::Variable(#length)]))),
        ])
    }

    /// `record.push(value)`.
    pub(super) fn push(&mut self, call: &ExprMethodCall) -> Option<TokenStream> {
        (call.method == "push" && call.args.len() == 1).then_some(())?;
        let (record, uses, repeat) = (&call.receiver, self.uses(&call.args)?, self.repeat());
        self.record(record, true)?;
        self.probes.push(quote!(#repeat.see_vec(&#record);));
        Some(uses)
    }

    fn record(&mut self, record: &Expr, grows: bool) -> Option<()> {
        let place = Place::of(record).filter(|own| own.local(&self.locals).is_none())?;
        self.variables.record(place, grows);
        Some(())
    }

    /// Each value is a number, a tuple or an array of them, or a text.
    fn uses<'a>(&mut self, values: impl IntoIterator<Item = &'a Expr>) -> Option<TokenStream> {
        let (mut left, mut terms) = (Vec::from_iter(values), Vec::new());
        while let Some(value) = left.pop() {
            match unwrapped(value) {
                Expr::Tuple(own) => left.extend(&own.elems),
                Expr::Array(own) => left.extend(&own.elems),
                Expr::Lit(own) if matches!(own.lit, Lit::Str(_)) => {}
                other => terms.push(self.term(other)?),
            }
        }
        Some(quote!(Step::Use(&[#(#terms),*])))
    }
}
