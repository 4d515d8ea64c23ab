//! The walk over expressions and statements.

use omp_syntax::{Callee, Closure, Expr as Tree, NumberType, Statement};
use quote::{format_ident, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, Error, Expr, Pat, RangeLimits, Result, Stmt};

use super::Translator;
use super::literal::is_number;
use super::slots::Holds;
use crate::parse::syntax::{as_ident, member_name, position, start_of};
use crate::resolve::{Meaning, Names};

/// Wraps the operand of a `?` while that is translated.
const TRIED: &str = "__omp_tried";

impl Translator<'_> {
    pub(super) fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e mut Expr>,
    ) -> Result<Vec<Tree>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn boxed(&mut self, expr: &mut Expr) -> Result<Box<Tree>> {
        self.expr(expr).map(Box::new)
    }

    /// Gives the tree, and leaves the copy in `expr`.
    pub fn expr(&mut self, expr: &mut Expr) -> Result<Tree> {
        let refuse = |expr: &Expr, message: &str| Err(Error::new(start_of(expr), message));
        if is_number(expr) {
            return self.literal(expr);
        }
        if let Some(chain) = self.captured_chain(expr) {
            return Ok(self.whole_use(expr, &chain, false));
        }
        match expr {
            Expr::Lit(_) => self.literal(expr),
            Expr::Paren(inner) => self.expr(&mut inner.expr),
            Expr::Group(inner) => self.expr(&mut inner.expr),
            Expr::Path(path) => match path.path.get_ident().and_then(Names::position) {
                Some(position) => self.variable(position, expr),
                None => self.path(expr),
            },
            Expr::Field(field) => Ok(Tree::Field {
                base: self.boxed(&mut field.base)?,
                name: member_name(&field.member),
            }),
            Expr::Index(_) => self.index(expr),
            Expr::Reference(reference) => Ok(Tree::Borrow {
                mutable: reference.mutability.is_some(),
                place: self.boxed(&mut reference.expr)?,
            }),
            Expr::Unary(_) => self.unary(expr),
            Expr::Binary(_) => self.binary(expr),
            Expr::Assign(assignment) => self.assignment(assignment),
            Expr::Cast(_) => self.cast(expr),
            Expr::Tuple(tuple) => Ok(Tree::Tuple(self.exprs(&mut tuple.elems)?)),
            Expr::Array(array) => Ok(Tree::Array(self.exprs(&mut array.elems)?)),
            Expr::Repeat(repeat) => {
                let span = repeat.bracket_token.span.join();
                Ok(Tree::Repeat {
                    element: self.boxed(&mut repeat.expr)?,
                    length: self.witness("length", expr, span),
                })
            }
            Expr::Struct(_) => self.struct_literal(expr),
            Expr::Range(range) => self.range(range),
            Expr::Call(call) if as_ident(&call.func).is_some_and(|name| name == TRIED) => {
                self.tried(expr)
            }
            Expr::Call(call) => match self.names.find(&call.func).map(|found| &found.meaning) {
                Some(Meaning::Atomic(kind, _)) => {
                    self.atomic(*kind, &mut call.args[0], start_of(&call.func))
                }
                Some(Meaning::Team(construct)) => self.team_construct(*construct, call),
                Some(Meaning::InLastIteration) => {
                    self.boxed(&mut call.args[0]).map(Tree::InLastIteration)
                }
                _ => self.call(expr),
            },
            Expr::MethodCall(_) => self.method_call(expr),
            Expr::Closure(closure) => self.closure(closure),
            Expr::Macro(_) => self.macro_call(expr),
            Expr::Const(block) => {
                let span = block.const_token.span;
                Ok(self.constant(expr, span))
            }
            Expr::Block(_)
            | Expr::If(_)
            | Expr::Match(_)
            | Expr::Loop(_)
            | Expr::While(_)
            | Expr::ForLoop(_) => self.control(expr),
            Expr::Try(attempt) if !self.is_library => {
                let (span, operand) = (attempt.question_token.span, &attempt.expr);
                let marker = proc_macro2::Ident::new(TRIED, span);
                attempt.expr = syn::parse_quote_spanned!(span=> #marker(#operand));
                self.jump(expr)
            }
            Expr::Break(_) | Expr::Continue(_) | Expr::Return(_) | Expr::Try(_) => self.jump(expr),
            // All that a device has is safe, whatever it is on the host.
            Expr::Unsafe(own) => self.block(&mut own.block),
            Expr::RawAddr(_) => refuse(expr, "device code has no raw pointers: take a reference"),
            Expr::Async(_) | Expr::Await(_) => refuse(
                expr,
                "device code can't be `async`: await before the region",
            ),
            _ => refuse(expr, "device code doesn't support this kind of expression"),
        }
    }

    fn variable(&mut self, position: usize, expr: &mut Expr) -> Result<Tree> {
        match &self.names.uses[position].meaning {
            Meaning::Local(local) => {
                if let Some((used, _)) = self.closure_locals.last_mut() {
                    used.insert(*local);
                }
                Ok(Tree::Local(*local))
            }
            Meaning::Captured(_) => unreachable!("it is the end of a chain"),
            Meaning::Closure(declared, copy) => {
                let mut copy = (**copy).clone();
                let tree = self.expr(&mut copy)?;
                // The copy must get the types that all of the original's uses give it.
                let (span, original) = (start_of(expr), &declared.alias);
                let inputs: Vec<_> = (0..declared.arity)
                    .map(|input| format_ident!("A{input}"))
                    .collect();
                *expr = Expr::Verbatim(quote_spanned!(span=> ({
                    fn like<#(#inputs,)* R, F: Fn(#(#inputs),*) -> R>(original: F, _: impl Fn(#(#inputs),*) -> R) -> F { original }
                    like(#original, #copy)
                })));
                Ok(tree)
            }
            Meaning::Atomic(..) | Meaning::InLastIteration => unreachable!("it wraps a statement"),
            Meaning::Team(_) | Meaning::Directive(..) => {
                unreachable!("only a loop's source has a directive")
            }
        }
    }

    /// The operand of a `?`, with its error converted to the one that the function returns.
    fn tried(&mut self, expr: &mut Expr) -> Result<Tree> {
        let Expr::Call(call) = expr else {
            unreachable!()
        };
        let (span, operand) = (start_of(&call.func), &mut call.args[0]);
        let (arguments, (slot, ident)) = (
            vec![self.expr(operand)?],
            self.slots.push(span, Holds::Optional),
        );
        *expr = Expr::Verbatim(quote_spanned! {span=>
            __omp::optional::tried(#ident, #operand, if false { return __omp::optional::returned(#ident) })
        });
        let callee = Callee {
            name: "omp_tried".to_owned(),
            witness: Some(slot),
        };
        Ok(Tree::Call {
            callee: Box::new(Tree::Function(callee)),
            arguments,
            at: position(span),
        })
    }

    fn range(&mut self, range: &mut syn::ExprRange) -> Result<Tree> {
        let (start, end) = match (&mut range.start, &mut range.end) {
            (Some(start), Some(end)) => self
                .peers(start, end, Self::expr)
                .map(|(start, end)| (Some(start), Some(end)))?,
            (start, end) => (
                start.as_mut().map(|start| self.boxed(start)).transpose()?,
                end.as_mut().map(|end| self.boxed(end)).transpose()?,
            ),
        };
        Ok(Tree::Range {
            start,
            end,
            inclusive: matches!(range.limits, RangeLimits::Closed(_)),
        })
    }

    fn struct_literal(&mut self, expr: &mut Expr) -> Result<Tree> {
        let Expr::Struct(literal) = expr else {
            unreachable!()
        };
        let mention = (literal.path.clone(), None);
        let fields = literal
            .fields
            .iter_mut()
            .map(|field| Ok((member_name(&field.member), self.expr(&mut field.expr)?)))
            .collect::<Result<_>>()?;
        let rest = literal
            .rest
            .as_mut()
            .map(|rest| self.boxed(rest))
            .transpose()?;
        let (ty, variant) = self.constructed(expr, &mention);
        Ok(Tree::Construct {
            ty,
            variant,
            fields,
            rest,
        })
    }

    fn closure(&mut self, closure: &mut syn::ExprClosure) -> Result<Tree> {
        let moved_captures = self.moved_captures(closure);
        self.closure_locals.push(Default::default());
        let parameters = closure
            .inputs
            .iter_mut()
            .map(|input| self.pattern(input))
            .collect::<Result<_>>()?;
        let body = self.function_body(|this| this.expr(&mut closure.body))?;
        // rustc borrow-checks a closure even in dead code, unless its own body is dead.
        let copy = &closure.body;
        *closure.body =
            Expr::Verbatim(quote_spanned!(closure.or1_token.span=> { __omp::never(); #copy }));
        let (used, bound) = self.closure_locals.pop().expect("it was pushed above");
        let captured: Vec<_> = used.difference(&bound).copied().collect();
        if let Some((outer, _)) = self.closure_locals.last_mut() {
            outer.extend(&captured);
        }
        self.closures.push(Closure {
            parameters,
            body,
            captured,
            moves: closure.capture.is_some(),
            moved_captures,
        });
        Ok(Tree::Closure(self.closures.len() as u32 - 1))
    }

    pub fn block(&mut self, block: &mut Block) -> Result<Tree> {
        // An item in the block may hide one from outside it.
        let outer = block
            .stmts
            .iter()
            .any(|statement| matches!(statement, Stmt::Item(_)))
            .then(|| std::mem::take(&mut self.resolved));
        let (mut statements, mut value) = (Vec::new(), Tree::unit());
        let (count, waiting) = (block.stmts.len(), std::mem::take(&mut self.hoisted));
        for (index, statement) in block.stmts.iter_mut().enumerate() {
            // Code that the resolver has wrapped is parsed afresh, with its macros as statements.
            crate::parse::syntax::macro_as_expression(statement);
            match statement {
                Stmt::Local(local) => statements.push(self.local(local)?),
                Stmt::Expr(expr, None) if index + 1 == count => value = self.expr(expr)?,
                Stmt::Expr(expr, semicolon) => {
                    statements.push(Statement::Expr {
                        at: position(start_of(expr)),
                        value: self.expr(expr)?,
                    });
                    // The copy of a macro with braces is a call, which needs one.
                    if matches!(expr, Expr::Verbatim(_)) {
                        semicolon.get_or_insert_default();
                    }
                }
                Stmt::Item(_) | Stmt::Macro(_) => {}
            }
        }
        block
            .stmts
            .splice(..0, std::mem::replace(&mut self.hoisted, waiting));
        if let Some(outer) = outer {
            self.resolved = outer;
        }
        Ok(Tree::Block {
            label: None,
            statements,
            value: Box::new(value),
        })
    }

    fn local(&mut self, local: &mut syn::Local) -> Result<Statement> {
        let written = match &local.pat {
            Pat::Type(typed)
                if local
                    .init
                    .as_ref()
                    .is_some_and(|init| is_number(&init.expr)) =>
            {
                self.written_primitive(&typed.ty)
            }
            _ => None,
        };
        let (mut value, mut otherwise) = (None, None);
        if let Some(init) = &mut local.init {
            value = Some(match written {
                Some(primitive) => {
                    self.expr_typed(&mut init.expr, NumberType::Written(primitive))?
                }
                None if init.diverge.is_some() => self.scrutinee(&mut init.expr, [&local.pat])?,
                None => self.expr(&mut init.expr)?,
            });
            otherwise = init
                .diverge
                .as_mut()
                .map(|(_, otherwise)| self.expr(otherwise))
                .transpose()?;
        }
        let pattern = if otherwise.is_some() {
            self.refutable_pattern(&mut local.pat)?
        } else {
            self.pattern(&mut local.pat)?
        };
        Ok(Statement::Let {
            pattern,
            value: value.map(Box::new),
            otherwise: otherwise.map(Box::new),
            at: position(local.let_token.span()),
        })
    }
}
