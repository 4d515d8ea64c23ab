//! Finds the key in a closure such as `|a, b| a.cost.total_cmp(&b.cost)`. Threads may search by a key
//! in any order. The lowering checks that its type is one whose method this can only be `std`'s.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Expr, Stmt};

use crate::parse::paths::local;
use crate::parse::syntax::{has_word, unwrapped};

pub struct ByKey {
    /// `cmp`, `partial_cmp` or `total_cmp`.
    pub method: String,
    /// A closure from a reference to an item.
    pub key: TokenStream,
    pub is_reversed: bool,
    /// Whether keys with no order count as equal or the like, where `unwrap` would panic.
    pub is_lenient: bool,
}

/// The tokens, with each group's inside between two marks.
fn flat(tokens: TokenStream, all: &mut Vec<TokenTree>) {
    for token in tokens {
        match &token {
            TokenTree::Group(group) => {
                let mark = TokenTree::Literal(proc_macro2::Literal::string(&format!(
                    "{:?}",
                    group.delimiter()
                )));
                all.push(mark.clone());
                flat(group.stream(), all);
                all.push(mark);
            }
            _ => all.push(token),
        }
    }
}

fn words(code: &impl ToTokens) -> Vec<TokenTree> {
    let mut all = Vec::new();
    flat(code.to_token_stream(), &mut all);
    all
}

/// The variables of two patterns, in pairs, if the patterns differ in nothing else.
fn paired(first: &syn::Pat, second: &syn::Pat) -> Option<Vec<(Ident, Ident)>> {
    let (first, second) = (words(first), words(second));
    (first.len() == second.len()).then_some(())?;
    let differing = first
        .into_iter()
        .zip(second)
        .filter(|(one, other)| one.to_string() != other.to_string());
    let each = differing.map(|pair| match pair {
        (TokenTree::Ident(one), TokenTree::Ident(other)) => Some((one, other)),
        _ => None,
    });
    each.collect()
}

/// Whether `second` is `first` with the other variable of each pair, and `first` has only its own.
fn is_alike(first: &Expr, second: &Expr, pairs: &[(&Ident, &Ident)]) -> bool {
    let (first, second) = (words(first), words(second));
    let is_field = |at: usize| {
        let is_dot = |back| {
            at.checked_sub(back)
                .is_some_and(|at: usize| first[at].to_string() == ".")
        };
        is_dot(1) && !is_dot(2)
    };
    first.len() == second.len()
        && (0..first.len()).all(|at| {
            let (one, other) = (first[at].to_string(), second[at].to_string());
            match pairs
                .iter()
                .find(|(own, partner)| **own == one || **partner == one)
            {
                Some((own, partner)) if !is_field(at) => **own == one && **partner == other,
                _ => one == other,
            }
        })
}

/// Without the `&`s and the `*`s that only suit a method's signature.
fn bare(expr: &Expr) -> &Expr {
    match unwrapped(expr) {
        Expr::Reference(own) => bare(&own.expr),
        Expr::Unary(own) if matches!(own.op, syn::UnOp::Deref(_)) => bare(&own.expr),
        Expr::Block(own) if let [Stmt::Expr(only, None)] = &own.block.stmts[..] => bare(only),
        other => other,
    }
}

fn is_total_cmp(function: &Expr) -> bool {
    matches!(unwrapped(function), Expr::Path(path) if ["f32::total_cmp", "f64::total_cmp"].contains(&super::text_of(path).as_str()))
}

pub fn by_key(compare: &Expr) -> Option<ByKey> {
    let mut found = ByKey {
        method: "total_cmp".to_owned(),
        key: itself(),
        is_reversed: false,
        is_lenient: false,
    };
    let closure = match unwrapped(compare) {
        Expr::Closure(closure) if closure.inputs.len() == 2 => closure,
        other => return is_total_cmp(other).then_some(found),
    };
    let (mut body, mut is_unwrapped) = (bare(&closure.body), false);
    let (left, right) = loop {
        let call = match body {
            Expr::Call(call) if is_total_cmp(&call.func) && call.args.len() == 2 => {
                break (&call.args[0], &call.args[1]);
            }
            Expr::MethodCall(call) => call,
            _ => return None,
        };
        match (call.method.to_string().as_str(), call.args.first()) {
            ("reverse", None) if !is_unwrapped => found.is_reversed ^= true,
            ("unwrap" | "expect", _) if !is_unwrapped => is_unwrapped = true,
            ("unwrap_or", Some(Expr::Path(_))) if !is_unwrapped => {
                (is_unwrapped, found.is_lenient) = (true, true)
            }
            (method @ ("cmp" | "partial_cmp" | "total_cmp"), Some(other))
                if is_unwrapped == (method == "partial_cmp") =>
            {
                found.method = method.to_owned();
                break (&*call.receiver, other);
            }
            _ => return None,
        }
        body = unwrapped(&call.receiver);
    };
    let (left, right) = (bare(left), bare(right));
    let pairs = paired(&closure.inputs[0], &closure.inputs[1])?;
    let pairs = Vec::from_iter(pairs.iter().map(|(first, second)| (first, second)));
    let (key, is_swapped) = match () {
        () if is_alike(left, right, &pairs) => (left, false),
        () if is_alike(right, left, &pairs) => (right, true),
        () => return None,
    };
    // The serial code works a key out twice for each comparison, so it may have no effect.
    let may_act = words(key)
        .iter()
        .any(|own| ["!", "=", "|"].contains(&own.to_string().as_str()))
        || has_word(key.to_token_stream(), &|word| word == "mut");
    let pattern = &closure.inputs[0];
    (found.key, found.is_reversed) = (quote!(|#pattern| &(#key)), found.is_reversed ^ is_swapped);
    (!may_act).then_some(found)
}

/// The key of an item that is its own.
pub fn itself() -> TokenStream {
    let item = local("item");
    quote!(|#item| #item)
}
