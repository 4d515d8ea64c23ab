//! Conditions, loops and closures.

use syn::Expr;

use super::lower::{Binding, Lowerer, UnitKind, address};
use super::updates::Repeat;
use super::{Function, Origin, Step, Value};
use crate::parse::syntax::has_let;

impl Lowerer<'_> {
    pub fn condition(&mut self, condition: &Expr) {
        match has_let(condition) {
            true => self.plain(condition),
            false => self.read(condition),
        };
    }

    /// One that is not evaluated at the start of its unit.
    pub fn later_condition(&mut self, condition: &Expr) {
        match condition {
            Expr::Let(own) if !super::patterns::is_place(&own.expr) => {
                let value = self.unit(UnitKind::Scrutinee, address(&*own.expr), |this| {
                    this.edit_unit(|unit| unit.binding = Binding::Let);
                    this.value(&own.expr)
                });
                self.bind(&own.pat, value);
            }
            _ if has_let(condition) => self.nested(|this| this.condition(condition)),
            _ => drop(self.unit(UnitKind::Expression, address(condition), |this| {
                this.read(condition)
            })),
        }
    }

    pub fn control(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Block(syn::ExprBlock { block, .. })
            | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => self.block(block),
            Expr::Async(own) => self.nested(|this| this.block(&own.block)),
            Expr::If(own) if is_announcement(own) => Value::default(),
            Expr::If(own) => {
                let value = self.scoped(|this| {
                    this.condition(&own.cond);
                    this.branch(|this| this.block(&own.then_branch))
                });
                let otherwise = own.else_branch.as_ref();
                let other = otherwise.map(|(_, own)| self.branch(|this| this.expression_unit(own)));
                value.and(other.unwrap_or_default())
            }
            Expr::Let(own) => {
                let value = self.matched(&own.expr, [&*own.pat]);
                self.bind(&own.pat, value);
                Value::default()
            }
            Expr::Match(own) => {
                let matched = self.matched(&own.expr, own.arms.iter().map(|arm| &arm.pat));
                own.arms.iter().fold(Value::default(), |all, arm| {
                    all.and(self.branch(|this| {
                        this.bind(&arm.pat, matched.clone());
                        if let Some((_, guard)) = &arm.guard {
                            this.nested(|this| this.condition(guard));
                        }
                        this.expression_unit(&arm.body)
                    }))
                })
            }
            Expr::ForLoop(own) => self.scoped(|this| {
                let items = this.value(&own.expr).project(Step::Each);
                this.in_header = false;
                let depth = this.bind_items(&own.pat, &own.expr, items);
                let value = this.repeated(UnitKind::Loop, false, |this| this.block(&own.body));
                this.counters.truncate(depth);
                value
            }),
            Expr::While(own) => self.scoped(|this| {
                this.repeated(UnitKind::Loop, false, |this| {
                    this.later_condition(&own.cond);
                    let (depth, counter) = (this.counters.len(), this.counter_of(own));
                    this.counters.extend(counter);
                    let value = this.block(&own.body);
                    this.counters.truncate(depth);
                    value
                })
            }),
            Expr::Loop(own) => self.repeated(UnitKind::Loop, false, |this| this.block(&own.body)),
            _ => Value::default(),
        }
    }

    fn repeated(
        &mut self,
        kind: UnitKind,
        is_deferred: bool,
        lower: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let (id, outer) = (self.program.repeats.len(), self.repeat);
        let times = self.program.clock + 1..usize::MAX;
        self.program.repeats.push(Repeat {
            times,
            outer,
            is_deferred,
        });
        self.repeat = Some(id);
        let value = self.unit(kind, 0, lower);
        (self.program.repeats[id].times.end, self.repeat) = (self.program.clock + 1, outer);
        value
    }

    pub fn closure(&mut self, closure: &syn::ExprClosure) -> Value {
        let id = self.program.functions.len();
        self.program.functions.push(Function::default());
        let outer = self.function.replace(id);
        let value = self.closure_body(closure, true, |this| {
            for input in &closure.inputs {
                let (pattern, ty) = match input {
                    syn::Pat::Type(own) => (&*own.pat, Some(&*own.ty)),
                    other => (other, None),
                };
                let variable = this.parameter(id, ty);
                this.name_parameter(pattern, variable);
            }
        });
        self.leave(value);
        self.function = outer;
        let variable = self.program.add_variable(Origin::Closure(id));
        self.mention(variable)
    }

    pub fn closure_body(
        &mut self,
        closure: &syn::ExprClosure,
        is_deferred: bool,
        bind: impl FnOnce(&mut Self),
    ) -> Value {
        let (first, in_header) = (
            self.program.mentions.len(),
            std::mem::take(&mut self.in_header),
        );
        let value = self.branch(|this| {
            bind(this);
            this.repeated(UnitKind::Closure, is_deferred, |this| {
                this.expression_unit(&closure.body)
            })
        });
        for mention in &mut self.program.mentions[first..] {
            (mention.spent_at, mention.is_captured) = (None, true);
        }
        self.in_header = in_header;
        value
    }
}

/// The variable that says whether anything is resident. With nothing, host code only tests it.
pub const RESIDENT_FLAG: &str = "is_resident";

/// Whether this is what an outer `target_data` block has put in.
fn is_announcement(branch: &syn::ExprIf) -> bool {
    crate::parse::syntax::as_ident(&branch.cond)
        .is_some_and(|name| name.to_string().strip_prefix("__omp_") == Some(RESIDENT_FLAG))
}
