//! Regions and data directives.

use std::collections::HashSet;

use proc_macro2::{TokenStream, TokenTree};
use syn::{Attribute, Block, Expr, UnOp};

use super::lower::Lowerer;
use super::source::add_words;
use super::{Access, Borrow, Kind, Otherwise, Surroundings, Value, VariableId, Writes};
use crate::parse::chain;
use crate::parse::exits::first_exit;
use crate::parse::syntax::{arguments_of, is_named, unwrapped};

/// Clauses whose expressions the host evaluates.
const HOST_CLAUSES: &[&str] = &[
    "if",
    "device",
    "num_teams",
    "thread_limit",
    "num_threads",
    "schedule",
    "dist_schedule",
    "novariants",
    "nocontext",
    "lastprivate",
];
const LOOPS: &[&str] = &["parallel_for", "for", "distribute", "loop", "simd"];

/// What a use becomes inside a region.
pub(super) fn in_region(kind: &Kind, borrow: &Borrow) -> Kind {
    Kind::Construct(match (kind, borrow.access) {
        (Kind::Construct(writes), _) => *writes,
        (_, Access::Mutable) => Writes::Yes,
        (Kind::Argument(call, 0), Access::Unknown) if call.otherwise == Otherwise::Anything => {
            match call.callee {
                super::Callee::Method(..) => Writes::Perhaps,
                _ => Writes::No,
            }
        }
        _ => Writes::No,
    })
}

fn attributes(expr: &Expr) -> &[Attribute] {
    match expr {
        Expr::Block(own) => &own.attrs,
        Expr::Closure(own) => &own.attrs,
        Expr::ForLoop(own) => &own.attrs,
        Expr::Loop(own) => &own.attrs,
        Expr::While(own) => &own.attrs,
        Expr::Call(own) => &own.attrs,
        Expr::MethodCall(own) => &own.attrs,
        Expr::Try(own) => &own.attrs,
        Expr::Path(own) => &own.attrs,
        Expr::Field(own) => &own.attrs,
        Expr::Index(own) => &own.attrs,
        Expr::Unary(own) => &own.attrs,
        // syn gives one that is before `x = f()` to `x`.
        Expr::Assign(syn::ExprAssign { left, attrs, .. })
        | Expr::Binary(syn::ExprBinary { left, attrs, .. }) => {
            if attrs.is_empty() {
                attributes(left)
            } else {
                attrs
            }
        }
        _ => &[],
    }
}

fn find<'a>(expr: &'a Expr, name: &str) -> Option<&'a Attribute> {
    attributes(expr).iter().find(|own| is_named(own, name))
}

/// The `#[target]` that makes this chain a region.
fn chain_directive(expr: &Expr) -> Option<&Attribute> {
    chain::directive(expr).filter(|_| chain::is_region(expr))
}

/// The tokens between commas.
fn split(tokens: TokenStream) -> Vec<Vec<TokenTree>> {
    let tokens = Vec::from_iter(tokens);
    let is_comma =
        |token: &TokenTree| matches!(token, TokenTree::Punct(own) if own.as_char() == ',');
    tokens.split(is_comma).map(<[_]>::to_vec).collect()
}

fn parse(tokens: &[TokenTree]) -> Option<Expr> {
    syn::parse2(tokens.iter().cloned().collect()).ok()
}

/// A variable or a field, which a region captures even as a bound.
fn is_plain(expr: &Expr) -> bool {
    match unwrapped(expr) {
        Expr::Field(field) => is_plain(&field.base),
        Expr::Unary(own) if !matches!(own.op, UnOp::Deref(_)) => matches!(*own.expr, Expr::Lit(_)),
        other => matches!(other, Expr::Lit(_) | Expr::Path(_)),
    }
}

impl Lowerer<'_> {
    /// Lowers `expr`, if a directive on it changes where it runs.
    pub fn directive(&mut self, expr: &Expr) -> Option<Value> {
        if self.region.is_some() {
            return None;
        }
        if let Some(attribute) = find(expr, "target_data") {
            self.note_surroundings(attribute);
            self.clauses(arguments_of(attribute), false);
            if find(expr, "target").is_some() || find(expr, "omp").is_some() {
                return Some(self.nested(|this| this.construct(expr)));
            }
        }
        let is_construct = ["target", "omp"]
            .iter()
            .any(|name| find(expr, name).is_some());
        (is_construct || chain_directive(expr).is_some()).then(|| self.construct(expr))
    }

    fn construct(&mut self, expr: &Expr) -> Value {
        match find(expr, "target").or_else(|| chain_directive(expr)) {
            Some(attribute) => self.target(attribute, expr),
            // The host's threads run it, or it is a call.
            None => self.nested(|this| {
                let clauses = attributes(expr).iter().filter(|own| is_named(own, "omp"));
                clauses
                    .clone()
                    .for_each(|own| this.clauses(arguments_of(own), false));
                let words = String::from_iter(clauses.map(|own| arguments_of(own).to_string()));
                this.is_dispatched = ["dispatch", "target_variant_dispatch"]
                    .iter()
                    .any(|own| words.starts_with(own))
                    && !["novariants", "nocontext"]
                        .iter()
                        .any(|own| words.contains(own));
                this.plain(expr)
            }),
        }
    }

    fn target(&mut self, attribute: &Attribute, expr: &Expr) -> Value {
        self.clauses(arguments_of(attribute), true);
        // A block round one loop is that loop.
        let mut code = expr;
        while let Expr::Block(own) = code
            && let [syn::Stmt::Expr(only @ (Expr::Block(_) | Expr::ForLoop(_)), _)] =
                &own.block.stmts[..]
        {
            code = only;
        }
        let is_replayed = match code {
            Expr::ForLoop(own) => first_exit(own).is_some(),
            _ => chain::is_region(code) && chain::may_give_references(code),
        };
        // The host runs the last iterations again, so it may read all that they do.
        if is_replayed {
            return self.nested(|this| this.plain(code));
        }
        self.is_before_region = true;
        for part in chain::host_parts(code) {
            self.value(part);
        }
        self.is_before_region = false;
        self.region(|this| {
            this.in_header = matches!(code, Expr::ForLoop(_) | Expr::MethodCall(_));
            this.plain(code)
        })
    }

    /// The body of a function that has `#[target]`.
    pub fn target_function(&mut self, attribute: &Attribute, body: &Block) -> Value {
        let is_loop = |token: TokenTree| LOOPS.contains(&token.to_string().as_str());
        if arguments_of(attribute).into_iter().any(is_loop) {
            return self.block_with(body, |this, expr| match unwrapped(expr) {
                inner @ Expr::ForLoop(_) => this.target(attribute, inner),
                _ => this.value(expr),
            });
        }
        self.clauses(arguments_of(attribute), true);
        self.region(|this| this.block(body))
    }

    pub fn region(&mut self, lower: impl FnOnce(&mut Self) -> Value) -> Value {
        let outer = self.region;
        self.region = outer.or(Some(self.program.variables.len()));
        self.spend(|this| {
            let value = this.sealed(lower);
            this.record(value, Kind::Read);
        });
        (self.region, self.in_header) = (outer, false);
        Value::default()
    }

    /// A bound of a range or the count of an adaptor, which the host works out for a region's loop.
    pub fn count(&mut self, count: &Expr) -> Value {
        if !self.in_header || is_plain(count) {
            return self.read(count);
        }
        let region = self.region.take();
        (self.in_header, self.is_before_region) = (false, true);
        self.read(count);
        (self.region, self.in_header, self.is_before_region) = (region, true, false);
        Value::default()
    }

    /// The parameters that a function's `#[declare_variant]`s pass as device pointers.
    pub fn device_parameters(&mut self, attributes: &[Attribute]) -> Vec<VariableId> {
        let mut words = HashSet::new();
        for attribute in attributes
            .iter()
            .filter(|own| is_named(own, "declare_variant"))
        {
            let clauses = split(arguments_of(attribute));
            let adjusts = clauses.into_iter().filter(|own| {
                own.first()
                    .is_some_and(|word| word.to_string() == "adjust_args")
            });
            adjusts.for_each(|clause| add_words(clause.into_iter().collect(), &mut words));
        }
        words
            .iter()
            .filter_map(|word| self.variable(word))
            .collect()
    }

    fn note_surroundings(&mut self, attribute: &Attribute) {
        let first = arguments_of(attribute).into_iter().next();
        if let (Some(place), Some(first)) = (&self.place, first) {
            let surroundings = Surroundings {
                scope: self.scope,
                names: self.names.clone(),
            };
            (self.program.blocks).insert((place.file, first.span().start().line), surroundings);
        }
    }

    /// Whether `call` is one of our macros, which it then lowers.
    pub fn directive_macro(&mut self, name: &str, call: &syn::Macro) -> bool {
        match name {
            "target_update" => {
                self.clauses(call.tokens.clone(), false);
                self.items(call.tokens.clone(), true, false);
            }
            "target_enter_data" | "target_exit_data" | "taskwait" => {
                self.clauses(call.tokens.clone(), false);
            }
            _ => return false,
        }
        true
    }

    fn clauses(&mut self, tokens: TokenStream, is_region: bool) {
        let tokens = Vec::from_iter(tokens);
        for pair in tokens.windows(2) {
            let [TokenTree::Ident(word), TokenTree::Group(group)] = pair else {
                continue;
            };
            if word == "map" {
                self.items(group.stream(), false, is_region);
            } else if HOST_CLAUSES.iter().any(|name| word == name) {
                self.is_before_region = true;
                for expr in split(group.stream()).iter().filter_map(|own| parse(own)) {
                    self.sealed(|this| this.read(&expr));
                }
                self.is_before_region = false;
            }
        }
    }

    /// The variables of a `map` clause or of an update.
    fn items(&mut self, tokens: TokenStream, is_update: bool, is_region: bool) {
        let (mut kind, mut always) = ("tofrom".to_owned(), is_update);
        for item in split(tokens) {
            let is_sign = |token: &TokenTree| matches!(token, TokenTree::Punct(own) if "=:".contains(own.as_char()));
            let words = item
                .iter()
                .take_while(|own| matches!(own, TokenTree::Ident(_)))
                .count();
            always |= item[..words]
                .iter()
                .any(|word| word.to_string() == "always");
            let has_kind = words > 0
                && item.get(words).is_some_and(is_sign)
                && !item.get(words + 1).is_some_and(is_sign);
            if has_kind {
                kind = item[words - 1].to_string();
            }
            let place = parse(&item[if has_kind { words + 1 } else { 0 }..]);
            let Some(place) = place.filter(super::patterns::is_place) else {
                continue;
            };
            self.is_before_region = true;
            let first = self.program.mentions.len();
            let value = self.sealed(|this| this.place(&place));
            self.is_before_region = false;
            self.spend_from(first);
            let (copies_in, copies_out) = (kind.starts_with("to"), kind.ends_with("from"));
            if always && copies_in {
                self.record(value.clone(), Kind::Push);
            }
            let writes = match (is_region, copies_out) {
                (true, true) => Writes::Yes,
                (true, false) if kind == "alloc" => Writes::Perhaps,
                _ => Writes::No,
            };
            let access = if copies_out {
                Access::Mutable
            } else {
                Access::Unknown
            };
            let kind = if is_region {
                Kind::Construct(writes)
            } else {
                Kind::Directive
            };
            self.record(value.clone().through(access), kind);
            // A region's own code comes after this, and a block's may write it again.
            if is_update && copies_out {
                self.record(value, Kind::Pull);
            }
        }
    }
}
