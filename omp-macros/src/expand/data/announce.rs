//! Tells the runtime what each statement of a `target_data` block is about to do with its variables.

use std::collections::HashMap;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Block, Expr, Stmt, parse_quote};

use super::clauses::Clauses;
use super::fields;
use super::hooks::{Hook, Usage, Watched, plan};
use crate::parse::map_clause::view_tokens;
use crate::parse::paths::{local, location, private};
use crate::parse::syntax::leading_attributes;
use crate::parse::syntax::{as_ident, is_named, member_name, name_of, start_of, unwrapped};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::flow::{
    Fate, Lowered, MentionId, Program, RESIDENT_FLAG, Reach, Step, UnitKind, Writes, address,
};

/// Guards the calls that lend the host's code nothing to write.
const READING_FLAG: &str = "resident_for_reading";

/// Whether a statement is such a call, and no code of the user's.
pub fn only_announces_reads(statement: &Stmt) -> bool {
    matches!(statement, Stmt::Expr(Expr::If(own), _) if as_ident(&own.cond) == Some(&local(READING_FLAG)))
}

/// Whether it is such a call, for any use.
pub fn announces(statement: &Stmt) -> bool {
    only_announces_reads(statement)
        || matches!(statement, Stmt::Expr(Expr::If(own), _) if as_ident(&own.cond) == Some(&local(RESIDENT_FLAG)))
}

/// What must come before the block's closure, and after its exit.
#[derive(Default)]
pub struct Announced {
    pub before: TokenStream,
    pub after: TokenStream,
}

pub fn announce(program: &mut Program, block: &mut Block, clauses: &Clauses) -> Announced {
    let items = clauses.maps.items.iter().zip(&clauses.places);
    let items = items.filter(|(item, _)| !item.close);
    let items =
        Vec::from_iter(items.filter_map(|(item, place)| Some((item, place, path_of(place)?))));
    let is_mapped = |name: &str| items.iter().any(|(.., (root, _))| root == name);
    let lowered = program.lower_block(block, clauses.span, &is_mapped);
    let mut all: Vec<Watched<'_>> = Vec::new();
    for (item, place, (root, path)) in &items {
        let (name, comes_back) = (item.name(), item.kind.copies_out());
        if let Some(same) = all.iter_mut().find(|own| own.name == name) {
            same.comes_back |= comes_back;
        } else if let Some(&variable) = lowered.outer.get(root) {
            all.push(Watched {
                name,
                place,
                variable,
                path: path.clone(),
                comes_back,
                fates: Vec::new(),
                is_writable: false,
                fields: Vec::new(),
            });
        }
    }
    find_fates(program, &lowered, &mut all);
    let by_node = plan(program, &lowered, &all)
        .into_iter()
        .map(|(unit, hooks)| {
            let unit = &lowered.units[unit];
            (
                (unit.node, unit.kind == UnitKind::Statement),
                (unit.kind, hooks),
            )
        });
    let hooks = by_node.collect();
    Inserter { all: &all, hooks }.visit_block_mut(block);
    around(&all, clauses.span)
}

/// The variable of a place, and the way from it.
fn path_of(place: &Expr) -> Option<(String, Vec<Step>)> {
    let (inner, step) = match unwrapped(place) {
        Expr::Field(own) => (&own.base, Some(Step::Field(member_name(&own.member)))),
        Expr::Index(own) => (&own.expr, Some(Step::Each)),
        Expr::Unary(own) => (&own.expr, None),
        other => return Some((name_of(as_ident(other)?), Vec::new())),
    };
    let (root, mut path) = path_of(inner)?;
    path.extend(step);
    Some((root, path))
}

fn find_fates(program: &mut Program, lowered: &Lowered, all: &mut [Watched<'_>]) {
    let places = Vec::from_iter(all.iter().map(|own| (own.variable, own.path.clone())));
    let is_watched =
        |variable, path: &[Step]| places.iter().any(|own| own.0 == variable && own.1 == path);
    let is_used =
        |fate: &Fate| fate.is_on_host() || fate.constructs || fate.is_copied || fate.is_swapped;
    for watched in all.iter_mut() {
        let mentions = program.variables[watched.variable].mentions.clone();
        let fates = mentions
            .into_iter()
            .map(|own| (own, program.fate(own, &watched.path, &is_watched)));
        watched.fates = fates.filter(|(_, fate)| is_used(fate)).collect();
        let all = (watched.fates.iter()).fold(Fate::default(), |all, own| all.or(own.1));
        if all.is_on_host() && all.device_writes != Writes::No || all.writes != Reach::None {
            let mentions = Vec::from_iter(watched.fates.iter().map(|own| own.0));
            watched.fields = fields::find(program, &mentions, &watched.path, &is_watched);
        }
        watched.is_writable = watched
            .fates
            .iter()
            .any(|(_, fate)| match watched.comes_back {
                true => fate.device_writes != Writes::No,
                false => fate.device_writes == Writes::Yes && fate.is_mutable,
            });
    }
    // Buffers that one statement swaps may each meet what any of them does, also after more swaps.
    let home = |mention: &MentionId| lowered.homes[mention].0;
    for _ in 1..all.len() {
        let swaps = all.iter().flat_map(|own| {
            let swaps = own.fates.iter().filter(|(_, fate)| fate.is_swapped);
            swaps.map(|(mention, fate)| (home(mention), *fate, own.is_writable))
        });
        for (unit, other, is_writable) in Vec::from_iter(swaps) {
            for watched in all.iter_mut() {
                let fates = watched.fates.iter_mut();
                for (_, fate) in fates.filter(|(own, fate)| fate.is_swapped && home(own) == unit) {
                    watched.is_writable |= is_writable && fate.is_mutable;
                    *fate = fate.or(other);
                }
            }
        }
    }
}

/// A callee's block must leave its variables as the caller has lent them.
fn around(all: &[Watched<'_>], span: Span) -> Announced {
    let (private, flag, location) = (private(), local(RESIDENT_FLAG), location(span));
    let mut announced = Announced::default();
    for (number, watched) in all
        .iter()
        .enumerate()
        .filter(|(_, own)| !own.fates.is_empty())
    {
        let (name, usage) = (&watched.name, local(&format!("use_{number}")));
        let [view, writable] =
            [false, watched.is_writable].map(|own| view_tokens(watched.place, own));
        announced.before.extend(quote! {
            let #usage = #private::mapping::host::outer_use(#view, #location);
        });
        announced.after.extend(quote! {
            if let ::core::option::Option::Some(#usage) = #usage {
                #private::mapping::raise(#private::mapping::host::announce(
                    #usage, #name, #writable, ::core::option::Option::None, #location,
                ));
            }
        });
    }
    let reading = local(READING_FLAG);
    (announced.before).extend(quote! {
        let #flag = #private::mapping::is_any_resident();
        let #reading = #flag;
    });
    announced
}

struct Inserter<'a> {
    all: &'a [Watched<'a>],
    /// By the address of a node, and whether that is a statement.
    hooks: HashMap<(usize, bool), (UnitKind, Vec<Hook>)>,
}

impl Inserter<'_> {
    /// The statements for before some code, and for after it.
    fn statements(&self, mut hooks: Vec<Hook>, span: Span) -> [Option<TokenStream>; 2] {
        hooks.sort_by_key(|hook| (hook.watched, hook.usage));
        let lends = |hook: &Hook| {
            matches!(
                hook.usage,
                Usage::Trusted | Usage::Exposed | Usage::Overwritten
            )
        };
        let (private, flag, location, part) = (
            private(),
            local(if hooks.iter().any(lends) {
                RESIDENT_FLAG
            } else {
                READING_FLAG
            }),
            location(span),
            local("part"),
        );
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (at, hook) in hooks.iter().enumerate() {
            let Watched {
                name,
                place,
                is_writable,
                ..
            } = &self.all[hook.watched];
            let host = quote!(#private::mapping::host);
            let view = view_tokens(place, hook.may_fetch && *is_writable);
            let find_part = match &hook.index {
                Some(index) => {
                    quote!(let #part = (&#host::Indexed(&#place, &(#index))).omp_part();)
                }
                None => quote!(let #part = ::core::option::Option::None;),
            };
            let call = |usage: &str| {
                let usage = format_ident!("{usage}");
                quote!(#private::mapping::raise(#host::announce(#host::Use::#usage, #name, #view, #part, #location));)
            };
            let moved = |usage| quote!(#private::mapping::raise(#host::announce_move(#host::Use::#usage, #name, #view, #location)););
            let guarded =
                |calls| quote!(if !(&#host::Indexed(&#place, &())).omp_is_mapped() { #calls });
            let calls = match hook.usage {
                Usage::Copied => moved(quote!(Read)),
                Usage::Moved => moved(quote!(Exposed)),
                Usage::Overwritten => {
                    let (exposed, overwritten) = (call("Exposed"), call("Overwritten"));
                    after.push(guarded(
                        quote!(#find_part if #part.is_some() { #overwritten }),
                    ));
                    // What a replaced element owns is freed, so the host must have it first.
                    quote!(#find_part if #part.is_none() || #view.has_parts() { #exposed })
                }
                usage => {
                    let call = call(&format!("{usage:?}"));
                    quote!(#find_part #call)
                }
            };
            let Some(table) = &hook.table else {
                before.push(guarded(calls));
                continue;
            };
            let is_fellow = |own: &&Hook| own.watched == hook.watched && own.table.is_some();
            let may_fetch = hooks.iter().filter(is_fellow).any(|own| own.may_fetch);
            let [shared, view] =
                [false, may_fetch && *is_writable].map(|own| view_tokens(place, own));
            let by_field = hooks[..at].iter().find(is_fellow).is_none().then(|| {
                quote!(#private::mapping::raise(#host::announce_fields(#table, #name, #view, #location));)
            });
            before.push(guarded(
                quote!(if #shared.has_parts() { #by_field } else { #calls }),
            ));
        }
        [before, after].map(|calls| {
            (!calls.is_empty())
                .then(|| quote!(#[allow(unused_parens, clippy::all)] if #flag { #(#calls)* }))
        })
    }
}

impl VisitMut for Inserter<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let hooks = self.hooks.remove(&(address(expr), false));
        let span = hooks.as_ref().map(|_| start_of(expr));
        visit_mut::visit_expr_mut(self, expr);
        if let Some(((kind, hooks), span)) = hooks.zip(span) {
            *expr = match (kind, self.statements(hooks, span)) {
                (UnitKind::Scrutinee, [before, _]) => parse_quote!(({ #before }, #expr).1),
                (_, [before, None]) => parse_quote!({ #before #expr }),
                (_, [before, after]) => parse_quote!({ #before #expr; #after }),
            };
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        let hooks = block
            .stmts
            .iter()
            .map(|own| self.hooks.remove(&(address(own), true)));
        let hooks = Vec::from_iter(hooks);
        visit_mut::visit_block_mut(self, block);
        for (mut statement, hooks) in std::mem::take(&mut block.stmts).into_iter().zip(hooks) {
            let Some((_, hooks)) = hooks else {
                block.stmts.push(statement);
                continue;
            };
            let (span, attributes) = match &mut statement {
                Stmt::Expr(expr, _) => (start_of(expr), leading_attributes(expr).cloned()),
                Stmt::Local(own) => (own.let_token.span, Some(own.attrs.clone())),
                Stmt::Macro(own) => (own.mac.bang_token.span, Some(own.attrs.clone())),
                Stmt::Item(_) => (Span::call_site(), None),
            };
            let conditions = Vec::from_iter(
                attributes
                    .iter()
                    .flatten()
                    .filter(|own| is_named(own, "cfg")),
            );
            let [before, after] = (self.statements(hooks, span))
                .map(|own| own.map(|own| -> Stmt { parse_quote!(#(#conditions)* #own;) }));
            if let (Stmt::Expr(_, semicolon), Some(_)) = (&mut statement, &after) {
                semicolon.get_or_insert_default();
            }
            block
                .stmts
                .extend([before, Some(statement), after].into_iter().flatten());
        }
    }
}
