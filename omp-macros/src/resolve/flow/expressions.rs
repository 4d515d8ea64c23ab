//! Places and operators.

use proc_macro2::Span;
use syn::{BinOp, Expr, Type, UnOp};

use super::lower::{Lowerer, access_of};
use super::sections::Section;
use super::{Access, Borrow, Kind, MentionId, Step, Value};
use crate::parse::syntax::{as_ident, has_let, member_name, name_of, unwrapped};

/// Whether it is the value of a call, or what that points to.
fn is_call(expr: &Expr) -> bool {
    match unwrapped(expr) {
        Expr::Unary(own) => is_call(&own.expr),
        other => matches!(other, Expr::Call(_) | Expr::MethodCall(_)),
    }
}

impl Lowerer<'_> {
    /// The value of `expr`. A place is copied, unless it is a variable that only refers to data.
    pub fn value(&mut self, expr: &Expr) -> Value {
        let value = self.place(expr);
        let is_outer = |own: &Borrow| !self.is_local(self.program.mentions[own.mention].variable);
        let is_copied = match unwrapped(expr) {
            Expr::Path(_) => value.0.iter().any(is_outer),
            Expr::Unary(own) => matches!(own.op, UnOp::Deref(_)),
            other => matches!(other, Expr::Field(_) | Expr::Index(_)),
        };
        match (is_copied, self.region) {
            (true, None) => value.project(Step::Value),
            _ => value,
        }
    }

    /// The mention that `expr` is, if it is a place in a variable.
    pub fn mention_of(&self, expr: &Expr, value: &Value) -> Option<MentionId> {
        match unwrapped(expr) {
            Expr::Path(_) => value.0.first().map(|own| own.mention),
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Index(syn::ExprIndex { expr: inner, .. })
            | Expr::Unary(syn::ExprUnary {
                expr: inner,
                op: UnOp::Deref(_),
                ..
            }) => self.mention_of(inner, value),
            _ => None,
        }
    }

    pub fn add_point(&mut self, expr: &Expr, value: &Value, span: Span, is_bracket: bool) {
        let result = value
            .0
            .last()
            .filter(|_| is_call(expr))
            .map(|own| own.mention);
        if let Some(mention) = self
            .mention_of(expr, value)
            .or(result)
            .filter(|_| self.place.is_some())
        {
            let (own, start) = (&mut self.program.mentions[mention], span.start());
            let points = if is_bracket {
                &mut own.brackets
            } else {
                &mut own.points
            };
            points.push((start.line, start.column + 1));
        }
    }

    fn step(&mut self, base: &Expr, value: Value, step: Step, section: Option<Section>) -> Value {
        if let Some(mention) = self.mention_of(base, &value) {
            self.program.mentions[mention].steps.push(step.clone());
        }
        value.select(step, section)
    }

    fn index(&mut self, index: &syn::ExprIndex) -> Value {
        let (value, first) = (self.place(&index.expr), self.program.mentions.len());
        self.read(&index.index);
        self.add_point(&index.expr, &value, index.bracket_token.span.open(), true);
        if let Some(mention) = self.mention_of(&index.expr, &value)
            && let Some(block) = &mut self.block
        {
            let key = (mention, self.program.mentions[mention].steps.len());
            let inner = first..self.program.mentions.len();
            block.indices.insert(key, ((*index.index).clone(), inner));
        }
        let is_range = matches!(unwrapped(&index.index), Expr::Range(_));
        self.step(
            &index.expr,
            value,
            if is_range { Step::Part } else { Step::Element },
            self.section(self.bounds(&index.index)),
        )
    }

    /// What `expr` is or borrows, with nothing copied.
    pub fn place(&mut self, expr: &Expr) -> Value {
        if let Some(value) = self.directive(expr) {
            return value;
        }
        let value = self.plain(expr);
        if let Expr::Return(_) | Expr::Break(_) | Expr::Continue(_) = expr {
            self.program.jumps.push(self.program.clock);
        }
        value
    }

    /// The same, whatever attributes it has.
    pub fn plain(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Path(path) => {
                let variable = as_ident(expr).and_then(|name| self.variable(&name_of(name)));
                let variable = variable.unwrap_or_else(|| self.item_variable(&path.path));
                let value = self.mention(variable);
                self.add_point(expr, &value, crate::parse::syntax::start_of(expr), false);
                value
            }
            Expr::Field(field) => {
                let value = self.place(&field.base);
                self.step(
                    &field.base,
                    value,
                    Step::Field(member_name(&field.member)),
                    None,
                )
            }
            Expr::Index(index) => self.index(index),
            Expr::Group(own) => self.place(&own.expr),
            Expr::Paren(own) => self.prefixed(&own.expr, own.paren_token.span.open()),
            Expr::Unary(own) if let UnOp::Deref(star) = own.op => {
                self.prefixed(&own.expr, star.span)
            }
            Expr::Reference(own) => (self.prefixed(&own.expr, own.and_token.span))
                .through(access_of(own.mutability.is_some())),
            Expr::RawAddr(own) => {
                let value = self.place(&own.expr);
                self.record(value, Kind::Write);
                Value::default()
            }
            Expr::Unary(syn::ExprUnary { expr, .. }) => self.operand(expr),
            Expr::Cast(own) => match &*own.ty {
                Type::Reference(_) | Type::BareFn(_) => self.value(&own.expr),
                Type::Ptr(_) => self.escape(&own.expr),
                _ => self.read(&own.expr),
            },
            Expr::Range(range) => {
                (range.start.iter().chain(&range.end)).for_each(|bound| drop(self.count(bound)));
                Value::default()
            }
            Expr::Binary(own) => self.binary(own),
            Expr::Assign(own) => {
                let value = self.value(&own.right);
                self.assign(&own.left, value, Some(expr));
                Value::default()
            }
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method_call(call, expr),
            Expr::Macro(own) => self.macro_call(&own.mac),
            Expr::Closure(closure) => self.closure(closure),
            Expr::Try(syn::ExprTry { expr, .. })
            | Expr::Await(syn::ExprAwait { base: expr, .. }) => self.value(expr),
            Expr::Tuple(own) => (own.elems.iter().enumerate())
                .fold(Value::default(), |all, (at, own)| {
                    all.and(self.value(own).field(at))
                }),
            Expr::Array(own) => self.elements(&own.elems),
            Expr::Repeat(own) => self.elements([&*own.expr]),
            Expr::Struct(literal) => self.struct_literal(literal),
            Expr::Return(own) => {
                let value = own.expr.as_ref().map(|value| self.value(value));
                self.leave(value.unwrap_or_default());
                Value::default()
            }
            Expr::Break(syn::ExprBreak {
                expr: Some(value), ..
            }) => self.escape(value),
            _ => self.control(expr),
        }
    }

    fn prefixed(&mut self, inner: &Expr, prefix: Span) -> Value {
        let value = self.place(inner);
        self.add_point(inner, &value, prefix, false);
        value
    }

    pub fn elements<'e>(&mut self, elements: impl IntoIterator<Item = &'e Expr>) -> Value {
        let each = elements.into_iter();
        (each.fold(Value::default(), |all, own| all.and(self.value(own)))).wrap(Step::Each)
    }

    /// For a value that goes where it can't be followed.
    pub fn escape(&mut self, expr: &Expr) -> Value {
        let value = self.value(expr);
        self.record(value, Kind::Write);
        Value::default()
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Value {
        let (left, right) = (&*binary.left, &*binary.right);
        match binary.op {
            BinOp::And(_) if has_let(left) || has_let(right) => {
                self.condition(left);
                self.later_condition(right);
                Value::default()
            }
            BinOp::And(_) | BinOp::Or(_) => self.spend(|this| {
                this.read(left);
                this.later_condition(right);
            }),
            op if crate::parse::operators::is_update(&op) => self.spend(|this| {
                this.read(right);
                let target = this.place(left).through(Access::Mutable);
                this.record(target.clone(), Kind::Read);
                this.record(target, Kind::Write);
            }),
            _ => self.operand(left).and(self.operand(right)),
        }
    }

    /// An operator that is given a mutable borrow may write through it.
    fn operand(&mut self, expr: &Expr) -> Value {
        self.spend(|this| {
            let mut value = this.value(expr);
            this.record(value.clone(), Kind::Read);
            (value.0)
                .retain(|own| own.access == Access::Mutable && !own.steps.contains(&Step::Value));
            this.record(value, Kind::Write);
        })
    }
}
