//! `#[omp(dispatch)]` and `#[omp(target_variant_dispatch)]`, on a call.

use proc_macro2::{Ident, Span};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, Result, Token, parse_quote};

use super::parse::{in_parentheses, unknown};
use crate::parse::paths::{local, location, private};
use crate::parse::syntax::{arguments_of, is_named, name_of, unwrapped_mut};
use crate::parse::task_clauses::TaskClauses;
use crate::parse::visitors::visit::{self, Visit};

const CONSTRUCTS: &[&str] = &["dispatch", "target_variant_dispatch"];
const CLAUSES: &[&str] = &["device", "novariants", "nocontext", "nowait", "depend"];

#[derive(Default)]
struct Clauses {
    device: Option<Expr>,
    /// Of `novariants` and `nocontext`. Either keeps the variants that need a dispatch from matching.
    objections: Vec<Expr>,
    task: TaskClauses,
}

/// Rewrites `expr` in place, if it has one of the directives.
pub fn expand_dispatch(expr: &mut Expr) -> Result<()> {
    let Some(attribute) = take_dispatch(expr) else {
        return Ok(());
    };
    let span = attribute.path().span();
    let clauses = Clauses::parse.parse2(arguments_of(&attribute))?;
    let call = find_call(expr);
    let callee = guard_arguments(call, span)?;
    *call = clauses.around(call, &callee, span);
    Ok(())
}

fn take_dispatch(expr: &mut Expr) -> Option<Attribute> {
    let attributes = crate::parse::syntax::leading_attributes(expr)?;
    let is_dispatch = |attribute: &Attribute| {
        let first = arguments_of(attribute).into_iter().next();
        is_named(attribute, "omp")
            && first.is_some_and(|word| CONSTRUCTS.contains(&word.to_string().as_str()))
    };
    Some(attributes.remove(attributes.iter().position(is_dispatch)?))
}

/// The call in `f()`, `f()?`, `x = f()` or `x += f()`.
fn find_call(expr: &mut Expr) -> &mut Expr {
    let expr = unwrapped_mut(expr);
    if matches!(expr, Expr::Binary(binary) if !crate::parse::operators::is_update(&binary.op)) {
        return expr;
    }
    match expr {
        Expr::Assign(assign) => find_call(&mut assign.right),
        Expr::Binary(update) => find_call(&mut update.right),
        Expr::Try(inner) => find_call(&mut inner.expr),
        other => other,
    }
}

/// Keeps the dispatch from the calls in the arguments, and gives the callee's name.
fn guard_arguments(call: &mut Expr, span: Span) -> Result<String> {
    let misplaced = || {
        Error::new(
            span,
            "`dispatch` goes on a call, as in `f(a)` or `x = f(a)`",
        )
    };
    let (name, operands) = match call {
        Expr::MethodCall(call) => (&call.method, &mut call.args),
        Expr::Call(syn::ExprCall { func, args, .. }) => match &**func {
            Expr::Path(path) => (
                &path.path.segments.last().ok_or_else(misplaced)?.ident,
                args,
            ),
            _ => return Err(misplaced()),
        },
        _ => return Err(misplaced()),
    };
    let dispatch = local("dispatch");
    for operand in operands.iter_mut().filter(|operand| makes_a_call(operand)) {
        // A tuple, unlike a block, lets the operand's temporaries live until the call.
        *operand = parse_quote!((#dispatch.pause(), #operand, #dispatch.resume()).1);
    }
    Ok(name_of(name))
}

fn makes_a_call(expr: &Expr) -> bool {
    struct Finder(bool);
    impl Visit for Finder {
        fn visit_expr(&mut self, expr: &Expr) {
            match expr {
                Expr::Call(_) | Expr::MethodCall(_) | Expr::Macro(_) => self.0 = true,
                Expr::Closure(_) => {}
                _ => visit::visit_expr(self, expr),
            }
        }
    }
    let mut finder = Finder(false);
    finder.visit_expr(expr);
    finder.0
}

impl Clauses {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut clauses = Self::default();
        input.parse::<Ident>()?;
        while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
            if !clauses.task.parse_next(input)? {
                clauses.parse_clause(&input.parse()?, input)?;
            }
        }
        Ok(clauses)
    }

    fn parse_clause(&mut self, word: &Ident, input: ParseStream<'_>) -> Result<()> {
        let value = || in_parentheses(input, |input| input.parse());
        let refuse = |message| Err(Error::new(word.span(), message));
        match word.to_string().as_str() {
            "device" if self.device.is_some() => {
                return refuse("`device` is given twice: remove one");
            }
            "device" => self.device = Some(value()?),
            "novariants" | "nocontext" => self.objections.push(value()?),
            "use_device_ptr" | "is_device_ptr" => {
                return refuse(
                    "a variant's parameters have types of their own, so it says which are on the \
                     device: put `adjust_args(need_device_ptr: ..)` in its `#[declare_variant]`",
                );
            }
            _ => return Err(unknown(word, CLAUSES)),
        }
        Ok(())
    }

    fn around(&self, call: &Expr, callee: &str, span: Span) -> Expr {
        let (private, dispatch, location) = (private(), local("dispatch"), location(span));
        let device = match &self.device {
            Some(device) => quote!(::core::option::Option::Some(#device)),
            None => quote!(::core::option::Option::None),
        };
        let (objections, depend) = (&self.objections, self.task.depend_tokens());
        let (value, nowait) = (local("value"), self.task.nowait.is_some());
        parse_quote!({
            let #dispatch = #private::mapping::raise(#private::routines::dispatch::Dispatch::new(
                #location, #callee, #device, &[#(#objections),*], #depend,
            ));
            let #value = #call;
            #private::mapping::raise(#dispatch.finish(#nowait));
            #value
        })
    }
}
