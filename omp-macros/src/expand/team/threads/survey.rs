//! Finds the variables from outside that a block on the host's threads changes.

use proc_macro2::Ident;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Member, Result, UnOp, parse_quote};

use super::locks::{is_for_offload, macro_operands};
use crate::parse::directive::Directive;
use crate::parse::operators::is_update;
use crate::parse::reduction::Reduction;
use crate::parse::syntax::{arguments_of, as_ident, is_named, unwrapped, unwrapped_mut};
use crate::parse::syntax::{leading_attributes, macro_as_expression};
use crate::parse::visitors::visit_mut::VisitMut;
use crate::resolve::is_mutating;
use crate::resolve::private;
use crate::resolve::scope::{Scoped, Scopes};

/// The methods of `std`'s collections that take `&mut self`, beside those of slices.
const COLLECTION_METHODS: &[&str] = &[
    "append",
    "clear",
    "dedup",
    "drain",
    "entry",
    "extend",
    "extend_from_slice",
    "insert",
    "pop",
    "pop_back",
    "pop_front",
    "push",
    "push_back",
    "push_front",
    "push_str",
    "remove",
    "resize",
    "retain",
    "swap_remove",
    "truncate",
];

/// A variable, and fields of it.
#[derive(Clone)]
pub struct Path {
    pub root: Ident,
    pub binding: u32,
    pub fields: Vec<Member>,
}

pub struct Shared {
    pub path: Path,
    pub place: Expr,
    /// Whether it is indexed or has a method that changes it, and so is not one to copy.
    pub is_container: bool,
}

impl Path {
    pub fn of(expr: &Expr, scopes: &Scopes) -> Option<Self> {
        if let Expr::Field(field) = unwrapped(expr) {
            let mut path = Self::of(&field.base, scopes)?;
            path.fields.push(field.member.clone());
            return Some(path);
        }
        let root = as_ident(expr)?.clone();
        Some(Self {
            binding: scopes.find(&root)?.id,
            fields: Vec::new(),
            root,
        })
    }

    pub fn holds(&self, inner: &Self) -> bool {
        self.binding == inner.binding && inner.fields.starts_with(&self.fields)
    }
}

#[derive(Clone, Copy, Default)]
struct Usage {
    changes: bool,
    as_container: bool,
}

struct Survey<'a> {
    scopes: &'a mut Scopes,
    first_inner: u32,
    uses: Vec<(Path, Usage)>,
    is_in_region: bool,
    error: Option<Error>,
}

/// Also turns the private clauses inside `code` into plain code.
pub fn shared_variables(
    code: &mut Expr,
    reductions: &[Reduction],
    scopes: &mut Scopes,
) -> Result<Vec<Shared>> {
    let mut survey = Survey {
        first_inner: scopes.next_id(),
        scopes,
        uses: Vec::new(),
        is_in_region: false,
        error: None,
    };
    survey.reductions(reductions);
    survey.visit_expr_mut(code);
    let Survey { uses, error, .. } = survey;
    error.map_or(Ok(()), Err)?;
    let mut shared = Vec::<Shared>::new();
    for (changed, _) in uses.iter().filter(|(_, usage)| usage.changes) {
        let holders = uses.iter().filter(|(outer, _)| outer.holds(changed));
        let (path, _) =
            (holders.min_by_key(|(outer, _)| outer.fields.len())).expect("a path holds itself");
        if shared.iter().all(|known| !known.path.holds(path)) {
            let Path { root, fields, .. } = path;
            shared.push(Shared {
                path: path.clone(),
                place: parse_quote!(#root #(.#fields)*),
                is_container: (uses.iter())
                    .any(|(own, usage)| path.holds(own) && usage.as_container),
            });
        }
    }
    Ok(shared)
}

impl Survey<'_> {
    fn reductions(&mut self, reductions: &[Reduction]) {
        (reductions.iter()).for_each(|own| self.change(&mut own.place.clone()));
    }

    fn change(&mut self, place: &mut Expr) {
        match unwrapped_mut(place) {
            Expr::Tuple(syn::ExprTuple { elems, .. })
            | Expr::Array(syn::ExprArray { elems, .. }) => {
                elems.iter_mut().for_each(|part| self.change(part))
            }
            place => self.place(
                place,
                Usage {
                    changes: true,
                    as_container: false,
                },
            ),
        }
    }

    fn place(&mut self, place: &mut Expr, usage: Usage) {
        if let Some(path) = Path::of(place, self.scopes) {
            return (self.uses).extend((path.binding < self.first_inner).then_some((path, usage)));
        }
        let contained = Usage {
            as_container: true,
            ..usage
        };
        match unwrapped_mut(place) {
            Expr::Index(index) => {
                self.place(&mut index.expr, contained);
                self.visit_expr_mut(&mut index.index);
            }
            Expr::Field(field) => self.place(&mut field.base, usage),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                self.place(&mut unary.expr, contained)
            }
            other => self.value(other),
        }
    }

    fn value(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Assign(syn::ExprAssign { left, right, .. }) => {
                self.change(left);
                self.visit_expr_mut(right);
            }
            Expr::Binary(update) if is_update(&update.op) => {
                self.change(&mut update.left);
                self.visit_expr_mut(&mut update.right);
            }
            Expr::Reference(reference) if reference.mutability.is_some() => {
                self.change(&mut reference.expr)
            }
            Expr::MethodCall(call) => {
                let name = call.method.to_string();
                let changes = is_mutating(&name) || COLLECTION_METHODS.contains(&name.as_str());
                self.place(
                    &mut call.receiver,
                    Usage {
                        changes,
                        as_container: changes,
                    },
                );
                self.arguments(&mut call.args);
            }
            Expr::Macro(call) => {
                macro_operands(&mut call.mac.clone(), &mut |operand| {
                    self.visit_expr_mut(operand)
                });
            }
            _ => self.walk_expr(expr),
        }
    }

    fn arguments(&mut self, arguments: &mut Punctuated<Expr, syn::Token![,]>) {
        (arguments.iter_mut()).for_each(|argument| self.visit_expr_mut(argument));
    }

    /// Notes what the directives of `expr` reduce. Says whether it has a new form.
    fn directives(&mut self, expr: &mut Expr) -> Result<bool> {
        if let Some(outcome) = private::copy_inner(expr, self.scopes) {
            return outcome.map(|()| true);
        }
        let attributes = leading_attributes(expr).into_iter().flatten();
        for attribute in attributes.filter(|own| is_named(own, "omp")) {
            let directive =
                Directive::parse_inner(arguments_of(attribute), proc_macro2::Span::call_site());
            // The rewriter reports one that is not valid.
            directive
                .iter()
                .for_each(|own| self.reductions(&own.reductions));
        }
        Ok(false)
    }
}

impl Scoped for Survey<'_> {
    fn scopes(&mut self) -> &mut Scopes {
        self.scopes
    }
}

impl VisitMut for Survey<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let opens = leading_attributes(expr).is_some_and(|all| all.iter().any(is_for_offload));
        let outer = self.is_in_region;
        self.is_in_region |= opens;
        match (!self.is_in_region).then(|| self.directives(expr)) {
            Some(Err(error)) => drop(self.error.get_or_insert(error)),
            Some(Ok(true)) => self.visit_expr_mut(expr),
            _ => self.place(expr, Usage::default()),
        }
        self.is_in_region = outer;
    }

    fn visit_stmt_mut(&mut self, statement: &mut syn::Stmt) {
        macro_as_expression(statement);
        crate::parse::visitors::visit_mut::visit_stmt_mut(self, statement);
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.walk_block(block);
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        self.walk_local(local);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}
