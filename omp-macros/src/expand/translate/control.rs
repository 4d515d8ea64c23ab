//! Branches, loops, and the jumps out of them.

use omp_syntax::{Arm, Directive, Expr as Tree, Label, Pattern, Statement};
use proc_macro2::{Ident, Span};
use quote::quote_spanned;
use syn::{Error, Expr, Lifetime, Result};

use super::Translator;
use super::slots::Holds;
use crate::parse::syntax::{has_let, hygiene, position, unwrapped_mut};
use crate::resolve::Meaning;

/// Something that a jump can go to, or must not cross.
pub struct Target {
    kind: Kind,
    name: Option<Ident>,
    label: Label,
    is_used: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Function,
    Block,
    Loop,
    ParallelLoop,
    Construct,
}

fn labelled(label: Label, value: Tree) -> Tree {
    Tree::Block {
        label: Some(label),
        statements: Vec::new(),
        value: Box::new(value),
    }
}

fn matching(scrutinee: Tree, pattern: Pattern, then: Tree, otherwise: Tree) -> Tree {
    let arms = vec![
        Arm {
            pattern,
            guard: None,
            body: then,
        },
        Arm {
            pattern: Pattern::Wild,
            guard: None,
            body: otherwise,
        },
    ];
    Tree::Match {
        scrutinee: Box::new(scrutinee),
        arms,
    }
}

impl Translator<'_> {
    fn new_label(&mut self) -> Label {
        self.labels += 1;
        self.labels
    }

    /// Translates the inside of a target. Also gives its label, and whether anything jumps to it.
    pub(super) fn inside<T>(
        &mut self,
        kind: Kind,
        name: Option<&syn::Label>,
        inside: impl FnOnce(&mut Self, Label) -> Result<T>,
    ) -> Result<(T, Label, bool)> {
        let label = self.new_label();
        self.targets.push(Target {
            kind,
            name: name.map(|name| name.name.ident.clone()),
            label,
            is_used: false,
        });
        let result = inside(self, label);
        let target = self.targets.pop().expect("it was pushed above");
        Ok((result?, label, target.is_used))
    }

    /// The body of a function or a closure, which `return` leaves.
    pub fn function_body(&mut self, body: impl FnOnce(&mut Self) -> Result<Tree>) -> Result<Tree> {
        let (body, label, returns) = self.inside(Kind::Function, None, |this, _| body(this))?;
        Ok(if returns { labelled(label, body) } else { body })
    }

    pub(super) fn control(&mut self, expr: &mut Expr) -> Result<Tree> {
        match expr {
            Expr::Block(syn::ExprBlock {
                label: None, block, ..
            }) => self.block(block),
            Expr::Block(syn::ExprBlock { label, block, .. }) => {
                let (body, label, _) =
                    self.inside(Kind::Block, label.as_ref(), |this, _| this.block(block))?;
                Ok(labelled(label, body))
            }
            Expr::If(branch) => {
                let then = self.block(&mut branch.then_branch)?;
                let otherwise = branch
                    .else_branch
                    .as_mut()
                    .map_or(Ok(Tree::unit()), |(_, otherwise)| self.expr(otherwise))?;
                self.conditional(&mut branch.cond, then, otherwise)
            }
            Expr::Match(choice) => {
                let patterns = choice.arms.iter().map(|arm| &arm.pat);
                let scrutinee = Box::new(self.scrutinee(&mut choice.expr, patterns)?);
                let mut arms = Vec::new();
                for arm in &mut choice.arms {
                    arm.comma.get_or_insert_default();
                    let pattern = self.refutable_pattern(&mut arm.pat)?;
                    let guard = arm
                        .guard
                        .as_mut()
                        .map(|(_, guard)| self.expr(guard))
                        .transpose()?;
                    let body = self.expr(&mut arm.body)?;
                    // A guard that fails is tried again with what the next alternative binds.
                    let mut patterns = if guard.is_some() {
                        pattern.alternatives()
                    } else {
                        vec![pattern]
                    };
                    let pattern = patterns.pop().expect("a pattern has an alternative");
                    arms.extend(patterns.into_iter().map(|pattern| Arm {
                        pattern,
                        guard: guard.clone(),
                        body: body.clone(),
                    }));
                    arms.push(Arm {
                        pattern,
                        guard,
                        body,
                    });
                }
                Ok(Tree::Match { scrutinee, arms })
            }
            Expr::Loop(syn::ExprLoop { label, body, .. }) => {
                let (body, label, _) =
                    self.inside(Kind::Loop, label.as_ref(), |this, _| this.block(body))?;
                Ok(Tree::Loop {
                    label,
                    body: Box::new(body),
                })
            }
            Expr::While(syn::ExprWhile {
                label, cond, body, ..
            }) => {
                let (body, label, _) = self.inside(Kind::Loop, label.as_ref(), |this, label| {
                    let body = this.block(body)?;
                    this.conditional(
                        cond,
                        body,
                        Tree::Break {
                            label,
                            value: Box::new(Tree::unit()),
                        },
                    )
                })?;
                Ok(Tree::Loop {
                    label,
                    body: Box::new(body),
                })
            }
            Expr::ForLoop(inner) => self.for_loop(inner),
            _ => unreachable!("the caller matched the kind"),
        }
    }

    fn conditional(&mut self, condition: &mut Expr, then: Tree, otherwise: Tree) -> Result<Tree> {
        match condition {
            Expr::Let(test) => Ok(matching(
                self.scrutinee(&mut test.expr, [&*test.pat])?,
                self.refutable_pattern(&mut test.pat)?,
                then,
                otherwise,
            )),
            // Every link of a chain can fail, and all go on to the one `else`.
            Expr::Binary(_) if has_let(condition) => {
                let label = self.new_label();
                let attempt = self.chain(
                    condition,
                    Tree::Break {
                        label,
                        value: Box::new(then),
                    },
                )?;
                let statement = Statement::Expr {
                    value: attempt,
                    at: position(crate::parse::syntax::start_of(condition)),
                };
                Ok(Tree::Block {
                    label: Some(label),
                    statements: vec![statement],
                    value: Box::new(otherwise),
                })
            }
            _ => Ok(Tree::If {
                condition: self.boxed(condition)?,
                then: Box::new(then),
                otherwise: Box::new(otherwise),
            }),
        }
    }

    fn chain(&mut self, condition: &mut Expr, then: Tree) -> Result<Tree> {
        let is_chain = has_let(condition);
        match condition {
            Expr::Binary(links) if is_chain => {
                let rest = self.chain(&mut links.right, then)?;
                self.chain(&mut links.left, rest)
            }
            _ => self.conditional(condition, then, Tree::unit()),
        }
    }

    fn for_loop(&mut self, inner: &mut syn::ExprForLoop) -> Result<Tree> {
        let names = self.names;
        let mut directive = None;
        let source = match &mut *inner.expr {
            Expr::Call(wrapper)
                if let Some(Meaning::Directive(syntax, reductions, places)) =
                    names.find(&wrapper.func).map(|found| &found.meaning) =>
            {
                let mut witnesses = proc_macro2::TokenStream::new();
                let reductions = reductions
                    .iter()
                    .map(|clause| self.reduction(clause, &mut witnesses));
                directive = Some(Directive {
                    reductions: reductions.collect::<Result<_>>()?,
                    independent: self.exprs(&mut places.clone())?,
                    ..**syntax
                });
                let source = &mut wrapper.args[0];
                let tree = self.boxed(source)?;
                self.is_replaced = None;
                if !witnesses.is_empty() {
                    *source = Expr::Verbatim(quote::quote!({ #witnesses; (#source) }));
                }
                tree
            }
            source => self.boxed(source)?,
        };
        let item = Box::new(self.pattern(&mut inner.pat)?);
        let kind = if directive.is_some() {
            Kind::ParallelLoop
        } else {
            Kind::Loop
        };
        let (body, label, _) = self.inside(kind, inner.label.as_ref(), |this, _| {
            this.block(&mut inner.body)
        })?;
        Ok(Tree::For {
            label,
            item,
            source,
            body: Box::new(body),
            directive,
            at: position(inner.for_token.span),
        })
    }

    /// The label that `keyword` at `span` jumps to.
    fn target(&mut self, keyword: &str, name: Option<&Lifetime>, span: Span) -> Result<Label> {
        // A macro's label and its caller's may have one name.
        let named = self.targets.iter().filter_map(|target| {
            let (own, wanted) = (target.name.as_ref()?, &name?.ident);
            (own == wanted).then(|| (hygiene(own) == hygiene(wanted), target.label))
        });
        let named = named.max().map(|(_, label)| label);
        for target in self.targets.iter_mut().rev() {
            let is_goal = match (keyword, &name) {
                ("return" | "?", _) => target.kind == Kind::Function,
                (_, Some(_)) => Some(target.label) == named,
                (_, None) => matches!(target.kind, Kind::Loop | Kind::ParallelLoop),
            };
            if target.kind == Kind::ParallelLoop && !(is_goal && keyword == "continue") {
                let message = format!(
                    "`{keyword}` can't leave a parallel loop, whose iterations run at once: `continue` ends one iteration, and a `reduction` can carry a result out"
                );
                return Err(Error::new(span, message));
            }
            if target.kind == Kind::Construct {
                return Err(Error::new(span, crate::resolve::blocks::NO_JUMPS));
            }
            if is_goal {
                target.is_used = true;
                return Ok(target.label);
            }
        }
        Err(Error::new(
            span,
            format!(
                "`{keyword}` can't leave a region: set a variable, and test it after the region"
            ),
        ))
    }

    pub(super) fn jump(&mut self, expr: &mut Expr) -> Result<Tree> {
        let (label, value) = match unwrapped_mut(expr) {
            Expr::Continue(jump) => {
                return Ok(Tree::Continue(self.target(
                    "continue",
                    jump.label.as_ref(),
                    jump.continue_token.span,
                )?));
            }
            Expr::Break(jump) => (
                self.target("break", jump.label.as_ref(), jump.break_token.span)?,
                &mut jump.expr,
            ),
            Expr::Return(jump) => (
                self.target("return", None, jump.return_token.span)?,
                &mut jump.expr,
            ),
            Expr::Try(attempt) => {
                let span = attempt.question_token.span;
                let (label, operand) = (
                    self.target("?", None, span)?,
                    self.boxed(&mut attempt.expr)?,
                );
                let (return_type, slot) = self.slots.push(span, Holds::Fact);
                *expr = Expr::Verbatim(
                    quote_spanned!(span=> (if false { return __omp::typed(#slot, __omp::any()) } else { #attempt })),
                );
                return Ok(Tree::Try {
                    operand,
                    label,
                    return_type,
                });
            }
            _ => unreachable!("the caller matched the kind"),
        };
        let value = value
            .as_mut()
            .map_or(Ok(Tree::unit()), |value| self.expr(value))?;
        Ok(Tree::Break {
            label,
            value: Box::new(value),
        })
    }
}
