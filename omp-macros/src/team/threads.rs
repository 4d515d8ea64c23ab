//! A `parallel` block outside a region: any Rust code, on the host's threads.
//!
//! The block becomes a closure that the threads share, so rustc refuses any race in it. A variable
//! from outside that the block assigns goes behind a lock.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Error, Expr, Result, Stmt, parse_quote};

use super::{count, leading_attributes, once, runtime, sections};
use crate::directive::Directive;
use crate::map_clause::place_name;
use crate::paths::{local, private};
use crate::scope::Scopes;
use crate::syntax::{arguments_of, as_ident, attributes_mut, is_named, take_attribute, unwrapped};
use crate::translate::is_update;

pub fn expand(directive: &Directive, mut code: Expr, scopes: &mut Scopes) -> Result<TokenStream> {
    once(&code, directive.span)?;
    if let Some(word) = directive.word("sections") {
        code = parse_quote!({ #[omp(#word)] #code });
    }
    let mut assigned = Assigned::default();
    assigned.visit_expr(&code);
    let reduced = Vec::from_iter(
        directive
            .reductions
            .iter()
            .filter_map(|reduction| place_name(&reduction.place)),
    );
    let mut shared = assigned.targets;
    shared.retain(|(name, _)| {
        scopes.find(name).is_some()
            && !assigned.bound.contains(name)
            && !reduced.contains(&name.to_string())
    });
    let mut rewriter = Rewriter {
        shared: shared.iter().map(|(name, _)| name.clone()).collect(),
        held: Vec::new(),
        error: None,
    };
    rewriter.visit_expr_mut(&mut code);
    rewriter.error.map_or(Ok(()), Err)?;

    let (runtime, private) = (runtime(), private());
    let locks = shared.iter().map(|(name, is_indexed)| {
        let whole = is_indexed.then(|| quote!([..]));
        quote!(let #name = #runtime::Locked::new(&mut #name #whole);)
    });
    let (mut totals, mut partials) = (quote!(()), quote!(()));
    let (mut taken, mut given) = (Vec::new(), Vec::new());
    for (number, reduction) in directive.reductions.iter().enumerate() {
        let name = as_ident(&reduction.place).filter(|_| reduction.section.is_none());
        let name = name.ok_or_else(|| {
            Error::new_spanned(
                &reduction.place,
                "in a `parallel` block on the host, a `reduction` takes a whole `mut` variable",
            )
        })?;
        let (total, partial) = (
            reduction.total(&reduction.place),
            local(&format!("partial_{number}")),
        );
        (totals, partials) = (quote!((#total, #totals)), quote!((#partial, #partials)));
        taken.push(quote!(let mut #partial = #partial; let mut #name = *#partial.whole();));
        given.push(quote!(*#partial.whole() = #name;));
    }
    let threads = count(directive.num_threads.as_ref());
    Ok(quote!({
        #[allow(unused_imports, unused_parens, unused_mut, unused_braces, clippy::unnecessary_cast, clippy::unused_unit)]
        let () = {
            #(#locks)*
            use #private::host::reduce::methods::*;
            #runtime::parallel(#threads, #totals, |#partials| { #(#taken)* #code; #(#given)* #partials });
        };
    }))
}

/// The variable that a statement assigns, and whether it assigns only an element.
fn target(expr: &Expr) -> Option<(&Ident, bool)> {
    let mut place = match expr {
        Expr::Assign(plain) => unwrapped(&plain.left),
        Expr::Binary(update) if is_update(&update.op) => unwrapped(&update.left),
        _ => return None,
    };
    let mut is_indexed = false;
    loop {
        (place, is_indexed) = match place {
            Expr::Index(index) => (unwrapped(&index.expr), true),
            Expr::Field(field) => (unwrapped(&field.base), false),
            root => {
                return as_ident(root)
                    .filter(|name| *name != "self")
                    .zip(Some(is_indexed));
            }
        };
    }
}

#[derive(Default)]
struct Assigned {
    targets: Vec<(Ident, bool)>,
    bound: Vec<Ident>,
}

impl Visit<'_> for Assigned {
    fn visit_expr(&mut self, expr: &Expr) {
        if let Some((name, is_indexed)) = target(expr)
            && self.targets.iter().all(|(known, _)| known != name)
        {
            self.targets.push((name.clone(), is_indexed));
        }
        visit::visit_expr(self, expr);
    }

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.bound.push(pattern.ident.clone());
    }
}

fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    super::has_word(tokens, &|word| name == word)
}

struct Rewriter {
    /// The variables that are behind a lock, in the order that they are taken.
    shared: Vec<Ident>,
    held: Vec<Ident>,
    error: Option<Error>,
}

fn guard(name: &Ident) -> Ident {
    local(&format!("locked_{}", crate::syntax::name_of(name)))
}

impl Rewriter {
    /// `code` with the locks of all the variables that it names.
    fn locking(&mut self, mut code: Expr) -> Expr {
        let mut needed = self.shared.clone();
        needed.retain(|name| !self.held.contains(name) && mentions(code.to_token_stream(), name));
        self.held.extend(needed.iter().cloned());
        match target(&code) {
            Some(_) => visit_mut::visit_expr_mut(self, &mut code),
            None => self.visit_expr_mut(&mut code),
        }
        self.held.truncate(self.held.len() - needed.len());
        let guards = needed.iter().map(guard);
        parse_quote!({ #(let mut #guards = #needed.lock();)* #code; })
    }

    /// An assignment, whose value is worked out before any lock is taken if it needs none.
    fn assignment(&mut self, mut code: Expr) -> Expr {
        let (Expr::Assign(syn::ExprAssign { right, .. })
        | Expr::Binary(syn::ExprBinary { right, .. })) = &mut code
        else {
            unreachable!("it has a target")
        };
        if self
            .shared
            .iter()
            .any(|name| mentions(right.to_token_stream(), name))
        {
            return self.locking(code);
        }
        let name = local("assigned");
        let mut value = std::mem::replace(&mut **right, parse_quote!(#name));
        self.visit_expr_mut(&mut value);
        let code = self.locking(code);
        parse_quote!({ let #name = #value; #code })
    }

    fn directed(&mut self, attribute: &Attribute, mut code: Expr) -> Result<Expr> {
        let (runtime, arguments) = (runtime(), arguments_of(attribute));
        let directive = match arguments.to_string().starts_with("atomic") {
            true => Directive::parse_inner(quote!(critical), attribute.span())?,
            false => Directive::parse_inner(arguments, attribute.path().span())?,
        };
        directive.check_constructs()?;
        let refuse = |word: &Ident, cure: &str| {
            Err(Error::new(
                word.span(),
                format!("on the host's threads, `{word}` {cure}"),
            ))
        };
        if let Some(word) =
            directive.first_of(&["reduction", "private", "firstprivate", "lastprivate"])
        {
            return refuse(
                word,
                "doesn't go on an inner directive: put it on the `parallel`, or use a `let`",
            );
        }
        if let Some(word) = directive.first_of(&[
            "teams",
            "distribute",
            "parallel",
            "parallel_for",
            "allocate",
            "section",
        ]) {
            return refuse(
                word,
                "doesn't go here: use `for`, `sections`, `single`, `master` or `critical`",
            );
        }
        let wait = directive
            .word("nowait")
            .is_none()
            .then(|| quote!(#runtime::barrier();));
        let Some(word) =
            directive.first_of(&["for", "loop", "single", "sections", "master", "critical"])
        else {
            self.visit_expr_mut(&mut code);
            return Ok(code);
        };
        let (shared, turns) = match (word.to_string().as_str(), &mut code) {
            ("for" | "loop", Expr::ForLoop(inner)) => {
                let [chunk, _] = directive.chunks();
                let (source, deal) = (
                    &inner.expr,
                    super::host::deal(directive.worksharing(false, false).schedule, &chunk),
                );
                *inner.expr = parse_quote!(#runtime::share(#source, #deal));
                self.visit_expr_mut(&mut code);
                return Ok(parse_quote!({ #code #wait }));
            }
            ("for" | "loop", _) => return refuse(word, "goes on a `for` loop"),
            ("critical", _) => {
                let (lock, code) = (local("critical"), self.locking(code));
                return Ok(parse_quote!({ let #lock = #runtime::critical(); #code }));
            }
            ("sections", _) => sections(&code, word)?,
            _ => (Vec::new(), vec![code]),
        };
        let turns = Vec::from_iter((0usize..).zip(turns).map(|(turn, code)| {
            let code = self.locking(code);
            quote!(if #runtime::has_turn(#turn) #code)
        }));
        let wait = wait.filter(|_| word != "master");
        Ok(parse_quote!({ #(#shared)* #(#turns)* #wait }))
    }

    fn rewrite(&mut self, expr: &mut Expr) -> Result<()> {
        let is_region = |attribute: &Attribute| {
            is_named(attribute, "target") || is_named(attribute, "target_data")
        };
        if let Some(attribute) = attributes_mut(expr)
            .into_iter()
            .flatten()
            .find(|own| is_region(own))
        {
            return Err(Error::new_spanned(
                attribute,
                "move this into a function with `#[offload]`, and call that from the `parallel` block",
            ));
        }
        let is_free = |name: &Ident| self.shared.contains(name) && !self.held.contains(name);
        if let Some(attribute) = leading_attributes(expr).and_then(|all| take_attribute(all, "omp"))
        {
            *expr = self.directed(&attribute, expr.clone())?;
        } else if target(expr).is_some_and(|(name, _)| is_free(name)) {
            *expr = self.assignment(expr.clone());
        } else if let Some(name) = as_ident(expr).filter(|name| self.shared.contains(name)) {
            if is_free(name) {
                let message = format!(
                    "other threads assign `{name}`, so read it inside `#[omp(critical)]`, `single` or `master`"
                );
                return Err(Error::new(name.span(), message));
            }
            let guard = guard(name);
            *expr = parse_quote!((**#guard));
        } else {
            visit_mut::visit_expr_mut(self, expr);
        }
        Ok(())
    }
}

impl VisitMut for Rewriter {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Err(error) = self.rewrite(expr) {
            self.error.get_or_insert(error);
        }
    }

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        super::macro_as_expression(statement);
        visit_mut::visit_stmt_mut(self, statement);
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        field.colon_token.get_or_insert_default();
        self.visit_expr_mut(&mut field.expr);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}
