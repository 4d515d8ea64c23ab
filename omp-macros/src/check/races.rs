//! The races that syntax alone shows. The analysis finds the rest when the region first runs.

use syn::{BinOp, Error, Expr, ExprForLoop, Lit, Pat, Result, Stmt};

use crate::parse::directive::Directive;
use crate::parse::map_clause::place_name;
use crate::parse::operators::is_update;
use crate::parse::syntax::{as_for_loop, unwrapped};
use crate::parse::visitors::visit::Visit;
use crate::resolve::captures::Captures;
use crate::resolve::known::Known;
use crate::resolve::{Meaning, Names};

pub fn refuse_visible(
    outermost: &ExprForLoop,
    directive: &Directive,
    names: &Names,
    captures: &Captures,
) -> Result<()> {
    let is_excused = |name: &str| {
        let mut named = directive
            .reductions
            .iter()
            .map(|reduction| &reduction.place)
            .chain(&directive.independent);
        named.any(|place| place_name(place).is_some_and(|named| named == name))
    };
    let updates = unconditional_assignments(&outermost.body.stmts);
    for (number, capture) in captures.list.iter().enumerate() {
        let is_own = |expr: &Expr| {
            captures
                .whole(expr)
                .is_some_and(|own| own.name == capture.name)
        };
        let own = Vec::from_iter(updates.iter().filter(|update| is_own(update.0)));
        let folds = own.iter().map(|(place, value, op)| {
            // Only the compiler can tell whether the clause suits any other type.
            let known = names.known(place);
            let is_number = matches!(known, Known::Integer | Known::Float);
            fold_symbol(*op, value, &is_own, is_number).filter(|_| known.is_primitive())
        });
        // Any other mention makes it a running value, which the compiler judges.
        let mentions = (captures.by_use.values()).filter(|own| own.0 as usize == number);
        let in_folds: usize = own.iter().map(|own| 2 - usize::from(own.2.is_some())).sum();
        if let Some(symbols) = folds.collect::<Option<Vec<_>>>()
            && let [symbol, others @ ..] = &symbols[..]
            && others.iter().all(|other| other == symbol)
            && mentions.count() == in_folds
            && !is_excused(&capture.name)
        {
            let name = &capture.name;
            let message = format!(
                "every iteration updates `{name}`, so they can't run at once: add `reduction({symbol}: {name})`"
            );
            return Err(Error::new_spanned(own[0].0, message));
        }
    }
    let Some(counter) = plain_counter(outermost, names).filter(|_| directive.depth() == 1) else {
        return Ok(());
    };
    for statement in &outermost.body.stmts {
        if let Some((Expr::Index(written), value, _)) = assignment(statement)
            && let Some(capture) = captures
                .whole(&written.expr)
                .filter(|capture| !is_excused(&capture.name))
            && local_of(&written.index, names) == Some(counter)
            && !may_skip(&outermost.body.stmts)
        {
            let reads_neighbour = |expr: &Expr| matches!(expr, Expr::Index(read) if captures.whole(&read.expr).is_some_and(|other| other.name == capture.name) && is_next_to(&read.index, counter, names));
            if any_expr(value, &reads_neighbour) {
                let name = &capture.name;
                let message = format!(
                    "each iteration uses an element of `{name}` that another one writes, so they can't run at once: remove the directive"
                );
                return Err(Error::new_spanned(written, message));
            }
        }
    }
    Ok(())
}

fn assignment(statement: &Stmt) -> Option<(&Expr, &Expr, Option<&BinOp>)> {
    match statement {
        Stmt::Expr(Expr::Assign(plain), _) => Some((unwrapped(&plain.left), &plain.right, None)),
        Stmt::Expr(Expr::Binary(update), _) if is_update(&update.op) => {
            Some((unwrapped(&update.left), &update.right, Some(&update.op)))
        }
        _ => None,
    }
}

/// Those of the statements, and of the loops among them, that every iteration reaches.
fn unconditional_assignments(statements: &[Stmt]) -> Vec<(&Expr, &Expr, Option<&BinOp>)> {
    if may_skip(statements) {
        return Vec::new();
    }
    let nested = statements
        .iter()
        .filter_map(as_for_loop)
        .flat_map(|inner| unconditional_assignments(&inner.body.stmts));
    statements
        .iter()
        .filter_map(assignment)
        .chain(nested)
        .collect()
}

fn may_skip(statements: &[Stmt]) -> bool {
    statements.iter().any(|statement| {
        let mut finder = Finder {
            test: &|expr| matches!(expr, Expr::Continue(_)),
            found: false,
        };
        finder.visit_stmt(statement);
        finder.found
    })
}

fn symbol_of(op: &BinOp) -> Option<&'static str> {
    let written = quote::quote!(#op).to_string().replace('-', "+");
    let mut symbols = ["+", "*", "&", "|", "^", "&&", "||"].into_iter();
    symbols.find(|symbol| *symbol == written.trim_end_matches('='))
}

/// The `reduction` operator of `x op= value` or `x = value`, if it is spelt as a fold of `x`.
fn fold_symbol(
    op: Option<&BinOp>,
    value: &Expr,
    is_own: &dyn Fn(&Expr) -> bool,
    is_number: bool,
) -> Option<&'static str> {
    let (symbol, rest) = match (op, unwrapped(value)) {
        (Some(op), _) => return symbol_of(op),
        (_, Expr::Binary(binary)) => (symbol_of(&binary.op)?, &binary.left),
        (_, Expr::MethodCall(call)) if is_number => {
            let symbol = ["min", "max"].into_iter().find(|own| call.method == own)?;
            (symbol, &call.receiver)
        }
        _ => return None,
    };
    (is_own(unwrapped(rest)) || fold_symbol(None, rest, is_own, is_number) == Some(symbol))
        .then_some(symbol)
}

fn local_of(expr: &Expr, names: &Names) -> Option<u32> {
    match names.find(expr)?.meaning {
        Meaning::Local(local) => Some(local),
        _ => None,
    }
}

/// The variable of `for i in a..b`.
fn plain_counter(outermost: &ExprForLoop, names: &Names) -> Option<u32> {
    match (&*outermost.pat, &*outermost.expr) {
        (Pat::Ident(counter), Expr::Call(wrapper))
            if matches!(unwrapped(&wrapper.args[0]), Expr::Range(_)) =>
        {
            local_of(
                &crate::parse::syntax::ident_expr(counter.ident.clone()),
                names,
            )
        }
        _ => None,
    }
}

/// Whether `index` is `counter + 1` or `counter - 1`.
fn is_next_to(index: &Expr, counter: u32, names: &Names) -> bool {
    let Expr::Binary(binary) = unwrapped(index) else {
        return false;
    };
    let is_one = matches!(unwrapped(&binary.right), Expr::Lit(literal) if matches!(&literal.lit, Lit::Int(number) if number.base10_digits() == "1"));
    is_one
        && matches!(binary.op, BinOp::Add(_) | BinOp::Sub(_))
        && local_of(&binary.left, names) == Some(counter)
}

struct Finder<'a> {
    test: &'a dyn Fn(&Expr) -> bool,
    found: bool,
}

impl Visit for Finder<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        self.found |= (self.test)(expr);
        crate::parse::visitors::visit::visit_expr(self, expr);
    }
}

/// Whether `test` holds of a part of `expr` that is always worked out.
fn any_expr(expr: &Expr, test: &dyn Fn(&Expr) -> bool) -> bool {
    let finds = |test| {
        let mut finder = Finder { test, found: false };
        finder.visit_expr(expr);
        finder.found
    };
    finds(test) && !finds(&|part| matches!(part, Expr::If(_) | Expr::Match(_)))
}
