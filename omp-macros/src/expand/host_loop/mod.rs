//! Describes a host loop that holds only regions, arithmetic, swaps and tests, so that a device can run it.
//!
//! The loop stays as it is written, with calls that let the runtime watch it. Those take any type, so
//! they never keep a program from compiling, and the runtime finds out what each name is.

mod header;
mod kept;
mod places;
mod reports;
mod terms;

use std::rc::Rc;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Attribute, Block, Expr, Pat, Stmt, parse_quote};

use self::kept::{Obstacle, has_region};
use self::places::{Kind, Place, Variables};
use crate::expand::data::only_announces_reads;
use crate::expand::region::visit_hoisted;
use crate::parse::directive::{CONSTRUCTS, Directive};
use crate::parse::operators::is_update;
use crate::parse::paths::{local, location, private};
use crate::parse::syntax::{
    arguments_of, as_ident, attributes_mut, is_named, leading_attributes, start_of, take_attribute,
    unwrapped,
};
use crate::resolve::captures::Capture;
use crate::resolve::scope::Scopes;

/// Marks a region of such a loop with its position in the function's list of them.
const MARK: &str = "__omp_member";
/// The clauses that have no expression for the host to work out.
const PLAIN_CLAUSES: &[&str] = &[
    "collapse",
    "reduction",
    "independent",
    "nowait",
    "map",
    "fp_model",
];
/// A longer one would make the device's code too long.
const LONGEST_PERIOD: usize = 6;

/// How the names of the variables that watch the loops start.
const REPEAT: &str = "repeat_";

/// A region of such a loop.
#[derive(Clone)]
pub struct Member {
    repeat: Ident,
    /// The same region, in the loop round this one.
    outer: Option<Box<Self>>,
    number: usize,
    /// The loop's variables that it can see, innermost last.
    locals: Locals,
    /// The variable for each part of its header that the host works out.
    counts: Vec<usize>,
    variables: Rc<Variables>,
}

impl Member {
    pub fn take<'a>(attributes: &mut Vec<Attribute>, all: &'a [Self]) -> Option<&'a Self> {
        all.get(Self::position(attributes)?)
    }

    fn position(attributes: &mut Vec<Attribute>) -> Option<usize> {
        let position: syn::LitInt = take_attribute(attributes, MARK)?.parse_args().ok()?;
        position.base10_parse().ok()
    }

    /// The call on the region's clauses. `hoisted` has the names that its header's parts have got.
    pub fn clause(&self, captures: &[Capture], hoisted: &[Ident]) -> TokenStream {
        let (private, repeat, number) = (private(), &self.repeat, self.number);
        let outer = self.outer.as_ref().map(|own| own.clause(captures, hoisted));
        let counts = hoisted.iter().cloned().zip(self.counts.iter().copied());
        let locals = Vec::from_iter(self.locals.iter().cloned().chain(counts));
        let links = captures.iter().map(|own| self.variables.link(own, &locals));
        quote!(#outer .in_loop(#private::host_loop::Member {
            repeat: &#repeat,
            number: #number,
            links: &[#(#private::host_loop::Link::#links),*],
        }))
    }
}

/// Names, with their positions among the loop's variables.
type Locals = Vec<(Ident, usize)>;

/// Where a statement is in the loop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Nesting {
    Top,
    InLoop,
    Conditional,
}

#[derive(Default)]
struct Describer {
    variables: Variables,
    locals: Locals,
    /// The calls that must come before the statement in hand.
    probes: Vec<TokenStream>,
    /// With their locals, their counts, and their positions as members of an outer loop.
    regions: Vec<(Locals, Vec<usize>, Option<usize>)>,
    /// The first code that every iteration runs, and only the host can.
    obstacle: Option<Obstacle>,
    first_member: usize,
    has_nowait: bool,
    /// The names of functions in scope that are variables.
    shadows_swap: bool,
}

fn body_of(expr: &mut Expr) -> Option<&mut Block> {
    match expr {
        Expr::ForLoop(own) if own.attrs.is_empty() => Some(&mut own.body),
        Expr::While(own) if own.attrs.is_empty() => Some(&mut own.body),
        Expr::Loop(own) if own.attrs.is_empty() => Some(&mut own.body),
        _ => None,
    }
}

/// Rewrites `expr` if it is a loop of regions, and adds those that a device may run to `members`.
pub fn describe(expr: &mut Expr, scopes: &Scopes, members: &mut Vec<Member>) {
    let span = start_of(expr);
    if !is_watched(expr)
        && body_of(expr).is_some_and(has_region)
        && let Err(obstacle) = watch(expr, scopes, members)
        && let Some(body) = body_of(expr)
    {
        obstacle.tell(body, span);
    }
}

/// Leaves `expr` as it is if it fails.
fn watch(expr: &mut Expr, scopes: &Scopes, members: &mut Vec<Member>) -> Result<(), Obstacle> {
    let mut describer = Describer {
        first_member: members.len(),
        shadows_swap: scopes
            .find(&Ident::new("swap", Span::call_site()))
            .is_some(),
        ..Describer::default()
    };
    let (mut watched, plain) = (expr.clone(), |reason| Obstacle(reason, None));
    let header = plain("its header is no range, and no test of numbers");
    let (counter, steps) = describer.whole(&mut watched).ok_or(header)?;
    describer.obstacle.take().map_or(Ok(()), Err)?;
    let (period, regions) = (
        describer.variables.period().map_err(plain)?,
        describer.regions.len(),
    );
    if regions == 0 {
        return Err(plain("its regions follow code that only the host can run"));
    }
    let (private, repeat, location) = (private(), describer.repeat(), location(start_of(expr)));
    let (kinds, has_nowait) = (describer.variables.kinds(), describer.has_nowait);
    *expr = parse_quote!({
        let #repeat = {
            use #private::host_loop::*;
            static __OMP_LOOP: LoopSite = LoopSite::new(
                #location,
                HostLoop { variables: &[#kinds], counter: #counter, regions: #regions, period: #period, body: &[#(#steps),*] },
                #has_nowait,
            );
            Repeat::new(&__OMP_LOOP)
        };
        #watched
    });
    let variables = Rc::new(describer.variables);
    for (number, (locals, counts, outer)) in describer.regions.into_iter().enumerate() {
        members.push(Member {
            repeat: repeat.clone(),
            outer: outer.map(|position| Box::new(members[position].clone())),
            number,
            locals,
            counts,
            variables: Rc::clone(&variables),
        });
    }
    Ok(())
}

/// Whether the loop has been rewritten already.
fn is_watched(expr: &mut Expr) -> bool {
    let first = match expr {
        Expr::While(own) => match &*own.cond {
            Expr::Block(test) => test.block.stmts.first(),
            _ => None,
        },
        other => body_of(other).and_then(|body| body.stmts.first()),
    };
    first.is_some_and(|own| {
        is_watcher(own)
            && matches!(own, Stmt::Expr(Expr::MethodCall(call), _) if call.method == "iterate")
    })
}

/// Whether an outer loop has added the statement, to be watched.
fn is_watcher(statement: &Stmt) -> bool {
    let call = match statement {
        Stmt::Expr(Expr::If(own), _) => &*own.cond,
        Stmt::Expr(other, _) => other,
        _ => return false,
    };
    let is_ours = |name: &Ident| name.to_string().starts_with(&local(REPEAT).to_string());
    matches!(call, Expr::MethodCall(own) if as_ident(&own.receiver).is_some_and(is_ours))
}

impl Describer {
    fn repeat(&self) -> Ident {
        local(&format!("{REPEAT}{}", self.first_member))
    }

    /// The calls for what the statement in hand reads, or `None` if there are none.
    fn watching(&mut self) -> Option<Stmt> {
        let (repeat, probes) = (self.repeat(), std::mem::take(&mut self.probes));
        (!probes.is_empty()).then(|| {
            parse_quote!(#[allow(static_mut_refs, clippy::all)] if #repeat.is_watching() { #(#probes)* })
        })
    }

    /// Its steps, which end with a stop if they don't cover all of it.
    fn block(&mut self, block: &mut Block, nesting: Nesting) -> Vec<TokenStream> {
        let (depth, mut steps) = (self.locals.len(), Vec::new());
        let mut rest = std::mem::take(&mut block.stmts).into_iter();
        while let Some(mut statement) = rest.next() {
            let (mut after, earlier) = (Vec::new(), steps.len());
            if self
                .statement(&mut statement, nesting, (&mut steps, &mut after))
                .is_none()
            {
                let (repeat, mut rest) = (
                    self.repeat(),
                    Vec::from_iter([statement].into_iter().chain(rest)),
                );
                if nesting != Nesting::Conditional {
                    self.obstacle.get_or_insert_with(|| Obstacle::at(&mut rest));
                }
                self.probes.clear();
                steps.truncate(earlier);
                steps.push(quote!(Step::Stop));
                block.stmts.push(parse_quote!(#repeat.leave();));
                block.stmts.extend(rest);
                break;
            }
            block.stmts.extend(self.watching());
            self.probes = after;
            let after = self.watching();
            if let (Stmt::Expr(_, semicolon), Some(_)) = (&mut statement, &after) {
                semicolon.get_or_insert_default();
            }
            block.stmts.extend([statement].into_iter().chain(after));
        }
        self.locals.truncate(depth);
        steps
    }

    /// `None`, with the statement unchanged, if only the host can run it.
    fn statement(
        &mut self,
        statement: &mut Stmt,
        nesting: Nesting,
        (steps, after): (&mut Vec<TokenStream>, &mut Vec<TokenStream>),
    ) -> Option<()> {
        if only_announces_reads(statement) || is_watcher(statement) {
            return Some(());
        }
        // Under a condition, the host takes over for these. It then doesn't matter what their types are.
        let may_report = nesting != Nesting::Conditional;
        let expr = match statement {
            Stmt::Macro(own) if may_report && own.attrs.is_empty() => {
                return self.macro_call(&own.mac).map(|step| steps.push(step));
            }
            Stmt::Local(own) if own.attrs.is_empty() => {
                let init = own.init.as_ref().filter(|init| init.diverge.is_none())?;
                return self.declare(&own.pat, &init.expr, (steps, after));
            }
            Stmt::Expr(expr, _) => expr,
            _ => return None,
        };
        if leading_attributes(expr).is_some_and(|attributes| !attributes.is_empty()) {
            return self.region(expr, steps);
        }
        let (place, value) = match &mut *expr {
            Expr::If(_) => return self.branch(expr).map(|step| steps.push(step)),
            Expr::Block(own) if own.label.is_none() => {
                steps.extend(self.block(&mut own.block, nesting));
                return Some(());
            }
            Expr::ForLoop(own) => {
                return self.inner_loop(own, nesting).map(|step| steps.push(step));
            }
            Expr::Macro(own) if may_report => {
                return self.macro_call(&own.mac).map(|step| steps.push(step));
            }
            Expr::MethodCall(own) if may_report => {
                return self.push(own).map(|step| steps.push(step));
            }
            Expr::Call(call) if nesting == Nesting::Top => return self.swap(call),
            Expr::Assign(own) => match (unwrapped(&own.left), unwrapped(&own.right)) {
                (Expr::Index(element), value) if may_report => {
                    return self.store(element, value).map(|own| steps.extend(own));
                }
                (Expr::Tuple(left), Expr::Tuple(right)) if nesting == Nesting::Top => {
                    return self.permute(Vec::from_iter(&left.elems), Vec::from_iter(&right.elems));
                }
                _ => (&*own.left, self.term(&own.right)?),
            },
            Expr::Binary(own) if is_update(&own.op) => {
                let name = own.op.to_token_stream().to_string();
                (
                    &*own.left,
                    self.call(name.trim_end_matches('='), [&*own.left, &own.right])?,
                )
            }
            _ => return None,
        };
        let (variable, repeat) = (self.variable(place)?, self.repeat());
        self.variables.assign(variable);
        after.push(quote!(#repeat.see(#variable, &#place);));
        steps.push(quote!(Step::Set(#variable, #value)));
        Some(())
    }

    fn declare(
        &mut self,
        pattern: &Pat,
        value: &Expr,
        (steps, after): (&mut Vec<TokenStream>, &mut Vec<TokenStream>),
    ) -> Option<()> {
        let pairs = match (untyped(pattern), unwrapped(value)) {
            (Pat::Tuple(names), Expr::Tuple(values)) if names.elems.len() == values.elems.len() => {
                Vec::from_iter(names.elems.iter().zip(&values.elems))
            }
            (name, _) => vec![(name, value)],
        };
        let each = pairs
            .into_iter()
            .map(|(name, value)| Some((plain_name(name)?, self.term(value)?)));
        for (name, value) in each.collect::<Option<Vec<_>>>()? {
            let (variable, repeat) = (self.variables.add(Kind::Local), self.repeat());
            self.locals.push((name.clone(), variable));
            after.push(quote!(#repeat.see(#variable, &#name);));
            steps.push(quote!(Step::Set(#variable, #value)));
        }
        Some(())
    }

    /// `expr` is an `if`, whose condition's probes go inside that.
    fn branch(&mut self, expr: &mut Expr) -> Option<TokenStream> {
        let Expr::If(own) = expr else { return None };
        let condition = self.condition(&mut own.cond, None)?;
        let then = self.block(&mut own.then_branch, Nesting::Conditional);
        let mut otherwise = Vec::new();
        if let Some((_, other)) = &mut own.else_branch {
            let mut block = match &**other {
                Expr::Block(plain) => plain.block.clone(),
                chained => parse_quote!({ #chained }),
            };
            otherwise = self.block(&mut block, Nesting::Conditional);
            **other = Expr::Block(syn::ExprBlock {
                attrs: Vec::new(),
                label: None,
                block,
            });
        }
        Some(quote!(Step::If(#condition, &[#(#then),*], &[#(#otherwise),*])))
    }

    fn condition(&mut self, condition: &mut Expr, first: Option<Stmt>) -> Option<TokenStream> {
        let (term, probes) = (self.term(condition)?, self.watching());
        *condition = parse_quote!({ #first #probes #condition });
        Some(term)
    }

    fn swap(&mut self, call: &mut syn::ExprCall) -> Option<()> {
        let Expr::Path(function) = unwrapped(&call.func) else {
            return None;
        };
        let is_hidden = self.shadows_swap || self.locals.iter().any(|own| own.0 == "swap");
        (function.path.segments.last()?.ident == "swap" && !is_hidden).then_some(())?;
        let [one, other] = Vec::from_iter(&call.args)[..] else {
            return None;
        };
        self.permute(vec![one, other], vec![other, one])?;
        let (repeat, function) = (self.repeat(), &call.func);
        *call.func = parse_quote!(#repeat.swap(#function));
        Some(())
    }

    fn permute(&mut self, to: Vec<&Expr>, from: Vec<&Expr>) -> Option<()> {
        let places = |all: Vec<&Expr>| {
            let each = all
                .into_iter()
                .map(|own| Place::swapped(own).filter(|own| own.0.local(&self.locals).is_none()));
            each.collect::<Option<Vec<_>>>()
        };
        let (to, from) = (places(to)?, places(from)?);
        self.variables.permute(to, from)
    }

    fn region(&mut self, code: &mut Expr, steps: &mut Vec<TokenStream>) -> Option<()> {
        let mut attributes = attributes_mut(code)?.clone();
        let outer = Member::position(&mut attributes);
        let [attribute] = &attributes[..] else {
            return None;
        };
        is_named(attribute, "target").then_some(())?;
        let directive = Directive::parse_target(arguments_of(attribute), Span::call_site()).ok()?;
        let has_sections = directive.maps.items.iter().any(|own| own.section.is_some());
        (directive.has_only(&[CONSTRUCTS, PLAIN_CLAUSES].concat()) && !has_sections)
            .then_some(())?;
        let mut parts = Vec::new();
        match &*code {
            Expr::ForLoop(own) if crate::parse::exits::first_exit(own).is_some() => return None,
            Expr::ForLoop(own) if directive.shares_work() => {
                visit_hoisted(&mut own.expr.clone(), &mut |part| parts.push(part.clone()));
            }
            // A directive inside could join the region's own.
            _ if crate::parse::syntax::may_mention(&code.to_token_stream(), "omp") => return None,
            Expr::Block(_) | Expr::ForLoop(_) => {}
            _ => return None,
        }
        let mut counts = Vec::new();
        for part in &parts {
            let (value, variable) = (self.term(part)?, self.variables.add(Kind::Local));
            steps.push(quote!(Step::Set(#variable, #value)));
            counts.push(variable);
        }
        for reduction in &directive.reductions {
            let variable = self.variable(&reduction.place)?;
            self.variables.assign(variable);
        }
        let (number, mark) = (self.regions.len(), Ident::new(MARK, Span::call_site()));
        let position = syn::Index::from(self.first_member + number);
        attributes.push(parse_quote!(#[#mark(#position)]));
        *attributes_mut(code)? = attributes;
        self.regions.push((self.locals.clone(), counts, outer));
        self.has_nowait |= directive.word("nowait").is_some();
        steps.push(quote!(Step::Region(#number)));
        Some(())
    }

    fn variable(&mut self, place: &Expr) -> Option<usize> {
        let place = Place::of(place)?;
        match place.local(&self.locals) {
            Some(variable) => place.is_whole().then_some(variable),
            None => Some(self.variables.outer(place)),
        }
    }
}

fn untyped(pattern: &Pat) -> &Pat {
    match pattern {
        Pat::Type(typed) => &typed.pat,
        other => other,
    }
}

fn plain_name(pattern: &Pat) -> Option<&Ident> {
    match untyped(pattern) {
        Pat::Ident(own) if own.by_ref.is_none() && own.subpat.is_none() => Some(&own.ident),
        _ => None,
    }
}
