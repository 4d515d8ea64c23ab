//! Brings each consumer to one of the few that a device has, and writes what the host then makes of
//! that one's result.

mod messages;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Error, Expr, ExprClosure, ExprMethodCall, Pat, Result, Stmt, parse_quote, parse_quote_spanned,
};

use super::{Before, Consumer, Ending, Finish, compare, concluded, hidden, sources};
use crate::expand::region::forms::{self, MISPLACED};
use crate::expand::region::{Region, header};
use crate::parse::chain::{PER_ITEM, SPLITTABLE, calls, is_consumer, serial_name};
use crate::parse::directive::Directive;
use crate::parse::operators::is_update;
use crate::parse::paths::{local, private, private_at};
use crate::parse::syntax::{as_ident, has_word, ident_expr, unwrapped};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::known::Known;

fn closure_of(argument: Option<&Expr>, inputs: usize) -> Option<&ExprClosure> {
    match unwrapped(argument?) {
        Expr::Closure(closure) if closure.inputs.len() == inputs => Some(closure),
        _ => None,
    }
}

/// What calling a closure or a function with no arguments gives.
fn called(function: &Expr) -> Expr {
    match unwrapped(function) {
        Expr::Closure(closure) if matches!(closure.output, syn::ReturnType::Default) => {
            (*closure.body).clone()
        }
        Expr::Closure(closure) => parse_quote!((#closure)()),
        path => parse_quote!(#path()),
    }
}

/// `last` is the chain's last call, and `finish` what the host makes of a consumer's value.
pub fn expand(
    mut last: ExprMethodCall,
    directive: Directive,
    before: &mut Before<'_, '_>,
    finish: Finish<'_>,
) -> Result<TokenStream> {
    let (private, span) = (private(), last.method.span());
    let (is_fallible, at) = (directive.word("fallible").is_some(), directive.span);
    // `rayon`'s `fold` gives an iterator of few totals, which the host takes on from.
    if let Some(inner) = calls(&last.receiver)
        .pop()
        .filter(|own| serial_name(&own.method.to_string()) == "fold")
    {
        let rest = |groups| {
            let receiver = Box::new(Expr::Verbatim(groups));
            finish(
                ExprMethodCall {
                    receiver,
                    ..last.clone()
                }
                .into_token_stream(),
            )
        };
        return expand(inner.clone(), directive, before, &rest);
    }
    if !is_consumer(&last) && last.method != "partition" {
        return unconsumed(Expr::MethodCall(last), directive, before);
    }
    before.prepare(&mut last.receiver)?;
    let (written, is_rayons) = (last.method.to_string(), before.is_rayons);
    if is_rayons {
        sources::rename(&mut last)?;
    }
    let ExprMethodCall {
        receiver: items,
        method,
        turbofish,
        args,
        ..
    } = &last;
    let (name, item, whole) = (method.to_string(), local("item"), local("whole"));
    if ["any", "all", "find", "find_map", "position", "rfind"].contains(&name.as_str())
        && !is_rayons
    {
        // These take `&mut self`, so a trait of the user's could come first.
        let private = private_at(span);
        before.confirm(quote_spanned! {span=>
            use #private::{library::probes::*, lookup::{Probed, confirm, probe}};
            let __omp_items = #private::slot::<::core::iter::Empty<()>>();
            confirm(&Probed, __omp_items, probe(&Probed, __omp_items, ()).#method())
        });
    }
    let mut region =
        |items: Expr, consumer, call: TokenStream, is_lenient, directive, then: Finish<'_>| {
            let ending = Ending {
                is_lenient,
                ..Ending::new(before.context.scopes, consumer, is_rayons)
            };
            let outcome = Region::of_chain(directive, items, ending, call)?
                .expand(before.context.reborrow())?;
            Ok::<_, Error>(concluded(outcome, is_fallible, at, &|value| {
                finish(then(value))
            }))
        };
    let device = |name: &str, arguments: TokenStream| {
        let name = format_ident!("omp_chain_{name}", span = span);
        quote_spanned!(span=> #name(#whole, #arguments))
    };
    let (same, items) = (&|value| value, (**items).clone());
    let searched = |items,
                    then: Finish<'_>,
                    directive,
                    region: &mut dyn FnMut(_, _, _, _, _, Finish<'_>) -> _| {
        region(
            items,
            Consumer::First,
            device("first", quote!()),
            false,
            directive,
            then,
        )
    };
    match (name.as_str(), &Vec::from_iter(args)[..]) {
        ("for_each", [body]) => {
            let wrapped = parse_quote!(|#item| (#body)(#item));
            let closure = closure_of(Some(body), 1).unwrap_or(&wrapped);
            let region = forms::region(directive, forms::for_each(&items, closure, span))?;
            region.expand(before.context.reborrow()).map(finish)
        }
        ("collect" | "try_for_each", _) => {
            let (collect, all) = (local("collect"), local("all"));
            let (mut items, collected) = match args.first() {
                Some(step) => (
                    parse_quote_spanned!(span=> #items.map(#step)),
                    quote!(#private::chain::tried(#all)),
                ),
                None => (
                    items,
                    quote_spanned!(span=> ::core::iter::IntoIterator::into_iter(#all).#method #turbofish()),
                ),
            };
            messages::leave_to_host(&mut items);
            let consumer = Consumer::Items(Some(collect.clone()));
            let code = region(
                items,
                consumer,
                device("items", quote!()),
                false,
                directive,
                &|all| quote!(#collect(#all)),
            )?;
            // The type that is expected may be all that settles the items', which the region needs first.
            let expected = finish(quote!(#collect(#private::any())));
            let code = match is_fallible {
                true => code,
                false => quote!(if false { #expected } else { #code }),
            };
            Ok(quote!({ let #collect = |#all: ::std::vec::Vec<_>| #collected; #code }))
        }
        ("unzip", []) => {
            let unzip = |all| quote_spanned!(span=> ::core::iter::IntoIterator::into_iter(#all).#method #turbofish());
            region(
                items,
                Consumer::Items(None),
                device("items", quote!()),
                false,
                directive,
                &unzip,
            )
        }
        ("partition", [test]) if let Some(test) = closure_of(Some(test), 1) => {
            let verdict = super::zip::inlined(test, vec![quote!(&#item)]);
            let items = parse_quote_spanned!(span=> #items.map(|#item| (#verdict, #item)));
            // `std`'s has one type for both parts, and each ends with that of its closure.
            let types = Vec::from_iter(turbofish.iter().flat_map(|own| &own.args));
            let types = (types.first().zip(types.iter().nth_back(1)))
                .map(|(chosen, others)| quote!(::<_, #chosen, #others>));
            let partition = |all| quote!(#private::chain::partition #types(#all));
            region(
                items,
                Consumer::Items(None),
                device("items", quote!()),
                false,
                directive,
                &partition,
            )
        }
        ("any", [test]) => {
            let items =
                parse_quote_spanned!(span=> #items.map(#test).filter(|#item: &bool| *#item));
            searched(
                items,
                &|found| quote!(#found.is_some()),
                directive,
                &mut region,
            )
        }
        ("all", [test]) => {
            let items =
                parse_quote_spanned!(span=> #items.map(#test).filter(|#item: &bool| !*#item));
            searched(
                items,
                &|found| quote!(#found.is_none()),
                directive,
                &mut region,
            )
        }
        ("find", [test]) => searched(
            parse_quote_spanned!(span=> #items.filter(#test)),
            same,
            directive,
            &mut region,
        ),
        ("find_map", [test]) => searched(
            parse_quote_spanned!(span=> #items.filter_map(#test)),
            same,
            directive,
            &mut region,
        ),
        ("position", [test]) => {
            let items = parse_quote_spanned!(span=> #items.map(#test).enumerate().filter(|#item: &(usize, bool)| #item.1));
            searched(
                items,
                &|found| quote!(#found.map(|(position, _)| position)),
                directive,
                &mut region,
            )
        }
        ("rfind", [test]) if !is_rayons => searched(
            parse_quote_spanned!(span=> #items.rev().filter(#test)),
            same,
            directive,
            &mut region,
        ),
        // The last of the items that all have the greatest key.
        ("rfind", [test]) => {
            let (items, pick) = (
                parse_quote_spanned!(span=> #items.filter(#test)),
                Consumer::Pick(Ident::new("last", span), 0),
            );
            region(
                items,
                pick,
                device("by_key", quote!(true, false, |_| 0_u8)),
                false,
                directive,
                same,
            )
        }
        ("min" | "max", []) | ("min_by_key" | "max_by_key", [_]) => {
            let (is_max, key) = (
                name.starts_with("max"),
                args.first()
                    .map_or(compare::itself(), ToTokens::to_token_stream),
            );
            let pick = Consumer::Pick(method.clone(), args.len());
            region(
                items,
                pick,
                device("by_key", quote!(#is_max, false, #key)),
                false,
                directive,
                same,
            )
        }
        ("min_by" | "max_by", [compare]) => {
            let (is_max, pick) = (name == "max_by", Consumer::Pick(method.clone(), 1));
            let found = compare::by_key(compare).unwrap_or_else(|| compare::ByKey {
                method: if is_rayons { "any_order" } else { "no_order" }.to_owned(),
                key: compare::itself(),
                is_reversed: false,
                is_lenient: false,
            });
            let compare::ByKey {
                method,
                key,
                is_reversed,
                is_lenient,
            } = found;
            let call = device(
                &format!("by_{method}"),
                quote!(#is_max, #is_reversed, #key, #compare),
            );
            region(items, pick, call, is_lenient, directive, same)
        }
        ("sum" | "product" | "count", []) => {
            let call = device(
                "total",
                quote_spanned!(span=> |#item| #item.#method #turbofish()),
            );
            region(items, Consumer::Total, call, false, directive, same)
        }
        ("reduce", [step]) => region(
            items,
            Consumer::Pick(method.clone(), 1),
            device("reduce", quote!(#step)),
            false,
            directive,
            same,
        ),
        // `rayon`'s, whose groups each start from the identity.
        ("reduce", [identity, step]) => {
            let (first, all) = (called(identity), local("all"));
            let merge = |groups| {
                quote_spanned!(span=> {
                    let mut #all = ::core::iter::IntoIterator::into_iter(#groups);
                    let #item = #all.next().expect("there is a group");
                    #all.fold(#item, #step)
                })
            };
            region(
                items,
                Consumer::Fold(true),
                device("fold", quote!(#first, #step)),
                false,
                directive,
                &merge,
            )
        }
        ("fold", [first, step]) => {
            let first = if is_rayons && written == "fold" {
                called(first)
            } else {
                (*first).clone()
            };
            let grouped = |all| {
                if is_rayons {
                    quote!(#private::chain::parallel(#all))
                } else {
                    all
                }
            };
            if let Some((total, each)) =
                closure_of(Some(step), 2).and_then(|own| histogram(own, before))
            {
                before
                    .steps
                    .push((Some(total.clone()), typed_like(&first, step)));
                let region = forms::region(directive, forms::for_each(&items, &each, span))?;
                let outcome = region.expand(before.context.reborrow())?;
                let value = finish(grouped(if is_rayons {
                    quote!(::std::vec![#total])
                } else {
                    quote!(#total)
                }));
                return Ok(if is_fallible {
                    quote!((#outcome).map(|()| #value))
                } else {
                    quote!({ #outcome; #value })
                });
            }
            let ending = Ending::new(before.context.scopes, Consumer::Fold(is_rayons), is_rayons);
            let region = Region::of_chain(
                directive,
                items,
                ending,
                device("fold", quote!(#first, #step)),
            )?;
            let outcome = region.expand(before.context.reborrow())?;
            Ok(concluded(outcome, is_fallible, at, &|value| {
                finish(grouped(value))
            }))
        }
        _ => Err(Error::new(
            span,
            format!(
                "a region can't take these arguments of `{written}`: write its closure out here"
            ),
        )),
    }
}

/// `first`, with the type that `step` gives its first parameter.
fn typed_like(first: &Expr, step: &Expr) -> TokenStream {
    match closure_of(Some(step), 2).map(|own| &own.inputs[0]) {
        Some(Pat::Type(syn::PatType { ty, .. })) => {
            quote!(::core::convert::identity::<#ty>(#first))
        }
        _ => first.to_token_stream(),
    }
}

/// For `|mut bins, x| { bins[..] += ..; bins }`: a variable for the bins, and the closure that updates
/// it in place. As a value, the array would be copied for each item.
fn histogram(step: &ExprClosure, before: &mut Before<'_, '_>) -> Option<(Ident, ExprClosure)> {
    struct Updates<'a>(&'a Ident, &'a Ident, Vec<String>);
    impl VisitMut for Updates<'_> {
        fn visit_expr_binary_mut(&mut self, update: &mut syn::ExprBinary) {
            visit_mut::visit_expr_binary_mut(self, update);
            let (mut place, mut is_indexed) = (&mut *update.left, false);
            while let Expr::Index(syn::ExprIndex { expr: base, .. })
            | Expr::Field(syn::ExprField { base, .. }) = place
            {
                (place, is_indexed) = (base, true);
            }
            if is_update(&update.op) && is_indexed && as_ident(place) == Some(self.0) {
                *place = ident_expr(self.1.clone());
                self.2
                    .push(update.op.to_token_stream().to_string().replace('-', "+"));
            }
        }
    }
    let (Pat::Ident(own), Expr::Block(body)) = (untyped(&step.inputs[0]), unwrapped(&step.body))
    else {
        return None;
    };
    let mut body = body.block.clone();
    let is_given = matches!(body.stmts.pop(), Some(Stmt::Expr(last, None)) if as_ident(&last) == Some(&own.ident));
    (is_given && body.to_token_stream().to_string().contains('[')).then_some(())?;
    let total = hidden(
        before.context.scopes,
        &own.ident.to_string(),
        Known::Sequence(Box::default()),
    );
    let mut updates = Updates(&own.ident, &total, Vec::new());
    updates.visit_block_mut(&mut body);
    updates.2.dedup();
    let is_only_updated = updates.2.len() == 1
        && !has_word(body.to_token_stream(), &|word| {
            own.ident == word || word == "return"
        });
    let item = &step.inputs[1];
    is_only_updated.then(|| (total, parse_quote!(|#item| #body)))
}

fn untyped(pattern: &Pat) -> &Pat {
    match pattern {
        Pat::Type(typed) => &typed.pat,
        other => other,
    }
}

/// A chain whose items go on to code that is no part of the region. `rayon`'s are all made at once.
/// Those of `std`'s are made in waves as they are wanted, since there may be no end of them.
fn unconsumed(
    mut items: Expr,
    directive: Directive,
    before: &mut Before<'_, '_>,
) -> Result<TokenStream> {
    let (private, span, whole) = (private(), directive.span, local("whole"));
    let is_adaptor = |call: &ExprMethodCall| {
        let name = call.method.to_string();
        [PER_ITEM, SPLITTABLE, crate::parse::chain::HINTS]
            .concat()
            .contains(&serial_name(&name))
    };
    if !calls(&items).pop().is_some_and(is_adaptor) {
        return Err(Error::new(span, MISPLACED));
    }
    if let Some(word) = directive.word("fallible") {
        return Err(Error::new(
            word.span(),
            "a `fallible` chain must end in a consumer, such as `collect`",
        ));
    }
    before.prepare(&mut items)?;
    let call = quote!(omp_chain_items(#whole));
    if before.is_rayons {
        let ending = Ending::new(before.context.scopes, Consumer::Items(None), true);
        let outcome =
            Region::of_chain(directive, items, ending, call)?.expand(before.context.reborrow())?;
        return Ok(concluded(
            outcome,
            false,
            span,
            &|all| quote!(#private::chain::parallel(#all)),
        ));
    }
    if header::source_in(&mut items).is_none() {
        let message = "threads can't share the items before this closure, so the chain must end in a consumer: collect them first, or put `collect` straight after the closure";
        return Err(Error::new(span, message));
    }
    let (statements, counts) = header::hoist(&mut items, before.context.scopes);
    let ending = Ending::new(before.context.scopes, Consumer::Wave, false);
    let outcome =
        Region::of_chain(directive, items, ending, call)?.expand(before.context.reborrow())?;
    // The data is made once, however many waves there are.
    let (parts, values): (Vec<_>, Vec<_>) =
        (before.steps.extract_if(.., |step| step.0.is_some())).unzip();
    let (outcome, wave) = (before.around(outcome), local("wave"));
    let (counts, allow) = (quote!((#(#counts,)*)), quote!(#[allow(unused_mut)]));
    let counted = match statements.is_empty() {
        true => counts.clone(),
        false => quote!({ #statements #counts }),
    };
    Ok(quote!(#private::chain::Waves::new(
        (#(#values,)* #counted,),
        |#allow (#(mut #parts,)* #counts,), #wave| (#outcome, (#(#parts,)* #counts,)),
    )))
}
