//! Iterator chains by their spelling: where the region ends that a `#[target]` closure makes of one.
//! rustc confirms each name later.

use syn::{Attribute, Expr, ExprMethodCall};

use super::syntax::{is_named, unwrapped};

/// Methods of slices and arrays that start a chain.
pub const SOURCES: &[&str] = &[
    "iter",
    "iter_mut",
    "chunks",
    "chunks_mut",
    "chunks_exact",
    "chunks_exact_mut",
    "windows",
    "indexed_iter",
    "indexed_iter_mut",
    "omp_indices",
    "omp_zipped_mut",
];
/// Methods of arrays and matrices that give their rows or other views, each also with `_mut`.
pub const VIEWS: &[&str] = &["outer_iter", "axis_iter", "row_iter", "column_iter"];
/// The same, if they have no arguments.
pub const LANES: &[&str] = &["rows", "columns"];
/// Adaptors after which the items can still be split among threads.
pub const SPLITTABLE: &[&str] = &[
    "into_iter",
    "zip",
    "enumerate",
    "rev",
    "take",
    "skip",
    "step_by",
    "map",
    "copied",
    "cloned",
    "omp_zip_eq",
    "omp_product",
    "cartesian_product",
];
/// Adaptors that treat each item by itself, so that each thread can apply them to its share.
pub const PER_ITEM: &[&str] = &[
    "filter",
    "filter_map",
    "flat_map",
    "flatten",
    "inspect",
    "map",
    "copied",
    "cloned",
];
/// `rayon`'s adaptors that only say how it is to share the items.
pub const HINTS: &[&str] = &[
    "with_min_len",
    "with_max_len",
    "by_exponential_blocks",
    "by_uniform_blocks",
    "panic_fuse",
];
/// The consumers that give one of the items.
const PICKS: &[&str] = &[
    "min",
    "max",
    "min_by",
    "max_by",
    "min_by_key",
    "max_by_key",
    "find",
    "rfind",
];
/// The others that a region includes, under `std`'s names.
const CONSUMERS: &[&str] = &[
    "for_each",
    "try_for_each",
    "collect",
    "unzip",
    "sum",
    "product",
    "count",
    "fold",
    "reduce",
    "any",
    "all",
    "find_map",
    "position",
];
/// The methods of `ndarray`'s arrays whose closure is a whole region.
pub const ON_ARRAYS: &[&str] = &["mapv", "mapv_inplace", "map_inplace", "zip_mut_with"];

/// The name in `std` or `ndarray` of one of `rayon`'s methods.
pub fn serial_name(method: &str) -> &str {
    match method {
        "into_par_iter" => "into_iter",
        "flat_map_iter" => "flat_map",
        "flatten_iter" => "flatten",
        "map_init" | "map_with" => "map",
        "for_each_init" | "for_each_with" => "for_each",
        "fold_with" => "fold",
        "reduce_with" => "reduce",
        "find_any" | "find_first" => "find",
        "find_last" => "rfind",
        "find_map_any" | "find_map_first" => "find_map",
        "position_any" | "position_first" => "position",
        other => other.strip_prefix("par_").unwrap_or(other),
    }
}

fn is_among(call: &ExprMethodCall, lists: &[&[&str]]) -> bool {
    let name = call.method.to_string();
    lists.iter().any(|list| list.contains(&serial_name(&name)))
}

pub fn is_consumer(call: &ExprMethodCall) -> bool {
    is_among(call, &[PICKS, CONSUMERS])
}

/// Whether the call makes a source of its receiver.
pub fn is_source(call: &ExprMethodCall) -> bool {
    is_among(call, &[SOURCES, &["into_iter"]])
}

/// Whether its receiver is an iterator.
fn is_link(call: &ExprMethodCall) -> bool {
    !is_source(call) && is_among(call, &[SPLITTABLE, PER_ITEM, HINTS, &["chain", "zip_eq"]])
}

/// The calls of a chain, first to last.
pub fn calls(chain: &Expr) -> Vec<&ExprMethodCall> {
    let Expr::MethodCall(call) = unwrapped(chain) else {
        return Vec::new();
    };
    let mut all = calls(&call.receiver);
    all.push(call);
    all
}

fn on_closure<'a>(arguments: impl IntoIterator<Item = &'a Expr>) -> Option<&'a Attribute> {
    arguments
        .into_iter()
        .find_map(|argument| match unwrapped(argument) {
            Expr::Closure(closure) => closure.attrs.iter().find(|own| is_named(own, "target")),
            _ => None,
        })
}

/// The `#[target]` on a closure of this call, or of an iterator that it zips.
fn directive_of(call: &ExprMethodCall) -> Option<&Attribute> {
    let zipped = call.args.first().filter(|_| call.method == "zip");
    on_closure(&call.args).or_else(|| directive(zipped?))
}

/// The last `#[target]` in a chain that no consumer has ended since.
pub fn directive(chain: &Expr) -> Option<&Attribute> {
    match unwrapped(chain) {
        Expr::Call(call) => on_closure(&call.args),
        Expr::MethodCall(call) => directive_of(call).or_else(|| {
            let inner = calls(&call.receiver).pop().filter(|own| !is_consumer(own));
            inner.and_then(|_| directive(&call.receiver))
        }),
        _ => None,
    }
}

/// Whether `expr` is a region: a chain from its source, through a closure with `#[target]`, to its
/// consumer or else to the last adaptor that threads can share.
pub fn is_region(expr: &Expr) -> bool {
    let all = match expr {
        Expr::Call(call) => return on_closure(&call.args).is_some(),
        Expr::MethodCall(_) => calls(expr),
        _ => return false,
    };
    let Some(marked) = all.iter().rposition(|call| directive_of(call).is_some()) else {
        return false;
    };
    let drops_items = |call: &&ExprMethodCall| {
        is_among(
            call,
            &[&["filter", "filter_map", "flat_map", "flatten", "inspect"]],
        )
    };
    (marked + 1..all.len()).all(|at| {
        let is_numbered = is_among(all[at], &[&["zip", "enumerate", "take"]])
            && !all[..at].iter().any(drops_items);
        is_link(all[at - 1])
            && (is_numbered || is_among(all[at], &[PER_ITEM, HINTS, PICKS, CONSUMERS]))
    })
}

/// Whether the result of a region may refer to its data, so that the host has to make it.
pub fn may_give_references(chain: &Expr) -> bool {
    let all = calls(chain);
    let gives_items = all.last().is_some_and(|last| {
        is_link(last) || is_among(last, &[PICKS, &["collect", "unzip", "partition"]])
    });
    let makes_values = |call: &&ExprMethodCall| {
        is_among(
            call,
            &[&["map", "filter_map", "flat_map", "copied", "cloned"]],
        )
    };
    let borrows = |call: &&ExprMethodCall| {
        is_among(call, &[SOURCES, &["zip"]])
            || is_source(call) && !matches!(unwrapped(&call.receiver), Expr::Range(_))
    };
    gives_items && !all.iter().any(makes_values) && all.iter().any(borrows)
}

/// Whether the host works out the receiver of a source, because it makes or finds the data.
pub fn is_made_on_host(receiver: &Expr) -> bool {
    match unwrapped(receiver) {
        Expr::MethodCall(call) => {
            let name = call.method.to_string();
            let stem = name.trim_end_matches("_mut");
            !(is_link(call)
                || is_source(call)
                || VIEWS.contains(&stem)
                || LANES.contains(&stem) && call.args.is_empty())
        }
        Expr::Macro(call) => !["izip", "iproduct"].iter().any(|own| {
            call.mac
                .path
                .segments
                .last()
                .is_some_and(|last| last.ident == own)
        }),
        Expr::Call(_) | Expr::Try(_) | Expr::Block(_) | Expr::If(_) | Expr::Match(_) => true,
        _ => false,
    }
}

/// The operand of `Zip::from` or `Zip::indexed`, if that starts the chain, and the path.
pub fn zip_root(chain: &Expr) -> Option<(&syn::ExprPath, &Expr)> {
    let root = calls(chain).first().map(|call| unwrapped(&call.receiver))?;
    let Expr::Call(call) = root else { return None };
    let Expr::Path(path) = &*call.func else {
        return None;
    };
    let mut names = path.path.segments.iter().rev().map(|own| &own.ident);
    let (name, parent) = (names.next()?, names.next()?);
    (parent == "Zip" && (name == "from" || name == "indexed")).then_some((path, call.args.first()?))
}

/// The parts of a chain that the host works out before the region, apart from bounds and counts.
pub fn host_parts(chain: &Expr) -> Vec<&Expr> {
    if let Expr::Call(call) = chain {
        return Vec::from_iter(call.args.first());
    }
    let mut parts = Vec::from_iter(zip_root(chain).map(|(_, operand)| operand));
    for call in calls(chain) {
        match (serial_name(&call.method.to_string()), call.args.first()) {
            ("and" | "and_broadcast", Some(operand)) => parts.push(operand),
            ("zip" | "chain", Some(other)) => parts.extend(host_parts(other)),
            _ if is_among(call, &[ON_ARRAYS]) => parts.extend(
                [&*call.receiver]
                    .into_iter()
                    .chain(call.args.iter().rev().skip(1)),
            ),
            _ if is_source(call) && is_made_on_host(&call.receiver) => parts.push(&call.receiver),
            _ => {}
        }
    }
    parts
}
