//! What such a loop counts over, or tests before each iteration.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Expr, ExprForLoop, Pat, RangeLimits, parse_quote};

use super::places::Kind;
use super::{Describer, Nesting, plain_name};
use crate::parse::paths::local;
use crate::parse::syntax::{unwrapped, unwrapped_mut};

/// Has the runtime see the bound and the step. Gives whether the counter descends, and whether it
/// reaches that bound.
fn watch_range(
    repeat: &Ident,
    source: &mut Expr,
    descends: bool,
    has_step: bool,
) -> Option<[bool; 2]> {
    match unwrapped_mut(source) {
        Expr::Range(range) => {
            let is_inclusive = descends || matches!(range.limits, RangeLimits::Closed(_));
            if let Some(bound) = if descends {
                &mut range.start
            } else {
                &mut range.end
            } {
                **bound = parse_quote!(#repeat.bound(#bound));
            }
            Some([descends, is_inclusive])
        }
        Expr::MethodCall(call) if call.method == "rev" && call.args.is_empty() => {
            watch_range(repeat, &mut call.receiver, !descends, has_step)
        }
        Expr::MethodCall(call) if call.method == "step_by" && !has_step => {
            let step = call.args.first_mut()?;
            *step = parse_quote!(#repeat.step(#step));
            watch_range(repeat, &mut call.receiver, descends, true)
        }
        _ => None,
    }
}

/// Gives a name to a counter that has none.
fn counter_name(pattern: &mut Pat) -> Option<Ident> {
    if let Pat::Wild(_) = pattern {
        let name = local("counter");
        *pattern = parse_quote!(#name);
    }
    plain_name(pattern).cloned()
}

fn counter_tokens(variable: usize, descends: bool, is_inclusive: bool) -> TokenStream {
    quote!(Counter { variable: #variable, descends: #descends, is_inclusive: #is_inclusive })
}

impl Describer {
    /// The loop's counter and its steps, if its header can be described.
    pub(super) fn whole(&mut self, whole: &mut Expr) -> Option<(TokenStream, Vec<TokenStream>)> {
        let (repeat, mut counter, mut steps) = (
            self.repeat(),
            quote!(::core::option::Option::None),
            Vec::new(),
        );
        let (body, first) = match whole {
            Expr::ForLoop(own) => {
                let [descends, is_inclusive] = watch_range(&repeat, &mut own.expr, false, false)?;
                let name = counter_name(&mut own.pat)?;
                let variable = self.variables.add(Kind::Outer);
                self.locals.push((name.clone(), variable));
                let own_counter = counter_tokens(variable, descends, is_inclusive);
                counter = quote!(::core::option::Option::Some(#own_counter));
                (&mut own.body, Some(parse_quote!(#repeat.iterate(&#name);)))
            }
            Expr::While(own) => {
                let condition =
                    self.condition(&mut own.cond, Some(parse_quote!(#repeat.iterate(&());)))?;
                steps.push(quote!(Step::If(#condition, &[], &[Step::Stop])));
                (&mut own.body, None)
            }
            Expr::Loop(own) => (&mut own.body, Some(parse_quote!(#repeat.iterate(&());))),
            _ => return None,
        };
        let inside = self.block(body, Nesting::Top);
        body.stmts.splice(..0, first);
        steps.extend(inside);
        Some((counter, steps))
    }

    /// A counted loop inside the one that is described.
    pub(super) fn inner_loop(
        &mut self,
        inner: &mut ExprForLoop,
        nesting: Nesting,
    ) -> Option<TokenStream> {
        let (source, descends) = match unwrapped(&inner.expr) {
            Expr::MethodCall(call) if call.method == "rev" && call.args.is_empty() => {
                (unwrapped(&call.receiver), true)
            }
            other => (other, false),
        };
        let Expr::Range(range) = source else {
            return None;
        };
        let (start, end) = (
            self.term(range.start.as_ref()?)?,
            self.term(range.end.as_ref()?)?,
        );
        let is_inclusive = matches!(range.limits, RangeLimits::Closed(_));
        let (name, variable) = (
            counter_name(&mut inner.pat)?,
            self.variables.add(Kind::Local),
        );
        let (repeat, counter) = (
            self.repeat(),
            counter_tokens(variable, descends, is_inclusive),
        );
        let before = std::mem::replace(
            &mut self.probes,
            vec![quote!(#repeat.see(#variable, &#name);)],
        );
        let first = self.watching();
        self.locals.push((name, variable));
        let body = self.block(&mut inner.body, nesting.max(Nesting::InLoop));
        self.locals.pop();
        inner.body.stmts.splice(..0, first);
        self.probes = before;
        Some(quote!(Step::For(#counter, [#start, #end], &[#(#body),*])))
    }
}
