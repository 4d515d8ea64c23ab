//! What such a loop counts over, or tests before each iteration.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, Pat, RangeLimits, parse_quote};

use super::places::Kind;
use super::{Describer, plain_name};
use crate::parse::paths::local;
use crate::parse::syntax::unwrapped_mut;

/// Has the runtime see the bound and the step. Gives whether the counter descends, and whether it
/// reaches that bound.
fn watch_range(source: &mut Expr, descends: bool, has_step: bool) -> Option<[bool; 2]> {
    let repeat = local("repeat");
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
            watch_range(&mut call.receiver, !descends, has_step)
        }
        Expr::MethodCall(call) if call.method == "step_by" && !has_step => {
            let step = call.args.first_mut()?;
            *step = parse_quote!(#repeat.step(#step));
            watch_range(&mut call.receiver, descends, true)
        }
        _ => None,
    }
}

impl Describer {
    /// The loop's counter and its steps, if all of its body can be described.
    pub(super) fn whole(&mut self, whole: &mut Expr) -> Option<(TokenStream, Vec<TokenStream>)> {
        let (repeat, mut counter, mut steps) = (
            local("repeat"),
            quote!(::core::option::Option::None),
            Vec::new(),
        );
        let (body, first) = match whole {
            Expr::ForLoop(own) => {
                let [descends, is_inclusive] = watch_range(&mut own.expr, false, false)?;
                let name = match &*own.pat {
                    Pat::Wild(_) => local("counter"),
                    other => plain_name(other)?.clone(),
                };
                if let Pat::Wild(_) = *own.pat {
                    *own.pat = parse_quote!(#name);
                }
                let variable = self.variables.add(Kind::Outer);
                self.locals.push((name.clone(), variable));
                counter = quote!(::core::option::Option::Some(Counter {
                    variable: #variable,
                    descends: #descends,
                    is_inclusive: #is_inclusive,
                }));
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
        let (inside, is_whole) = self.block(body, false);
        body.stmts.splice(..0, first);
        steps.extend(inside);
        is_whole.then_some((counter, steps))
    }
}
