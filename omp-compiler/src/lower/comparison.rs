//! `==` and `<` on numbers, and on everything built from them.

use omp_syntax::{Comparison, Expr, Position, Slot};

use super::object::{Enum, Object};
use super::storage::SMALL_ARRAY;
use super::strided::is_view;
use super::{Flow, Lowerer};
use crate::ir::{BinaryOp, CompareOp, Statement, UnaryOp, Value};
use crate::source::Witness;
use crate::source::data_type::{DataType, Methods, Trait};

/// Whether the left side is less, equal or greater. With NaN it is none of them.
type Verdict = [Value; 3];

#[derive(Clone, Copy, PartialEq)]
enum Question {
    /// Only the verdict's middle counts.
    Equality,
    PartialOrder,
    TotalOrder,
    /// Equality as patterns see it, whatever the type's `PartialEq` does.
    Identity,
}

impl Question {
    /// The trait that answers it, the method that each impl has, and those that one may add.
    fn methods(self) -> Option<(Trait, &'static str, &'static [&'static str])> {
        match self {
            Self::Equality => Some((Trait::PartialEq, "eq", &["ne"])),
            Self::PartialOrder => {
                Some((Trait::PartialOrd, "partial_cmp", &["lt", "le", "gt", "ge"]))
            }
            Self::TotalOrder => Some((Trait::Ord, "cmp", &[])),
            Self::Identity => None,
        }
    }
}

/// The question that an operator asks, and the name of its method.
fn meaning(comparison: Comparison) -> (Question, &'static str) {
    match comparison {
        Comparison::Eq => (Question::Equality, "eq"),
        Comparison::Ne => (Question::Equality, "ne"),
        Comparison::Lt => (Question::PartialOrder, "lt"),
        Comparison::Le => (Question::PartialOrder, "le"),
        Comparison::Gt => (Question::PartialOrder, "gt"),
        Comparison::Ge => (Question::PartialOrder, "ge"),
    }
}

impl Lowerer {
    pub(super) fn compare_expr(
        &mut self,
        comparison: Comparison,
        [left, right]: [&Expr; 2],
        overload: Option<Slot>,
        at: Position,
    ) -> Flow<Value> {
        let Some(Witness::Comparison(methods, number)) = self.overload(overload) else {
            let (left, right) = self.peers(left, right)?;
            self.move_to(at);
            return self.compare(comparison, &left, &right);
        };
        let mut operand = |expr: &Expr| match (expr, number) {
            (Expr::Number(literal), Some(scalar)) => {
                Ok(Object::Value(self.literal(&literal.digits, scalar)))
            }
            _ => self.value(expr).and_then(|value| self.peel(&value)),
        };
        let (left, right) = (operand(left)?, operand(right)?);
        self.move_to(at);
        self.compare_declared(comparison, methods, left, right)
    }

    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        left: &Object,
        right: &Object,
    ) -> Flow<Value> {
        if self.scalar_type(left).is_ok() && self.scalar_type(right).is_ok() {
            let op = match comparison {
                Comparison::Eq => CompareOp::Eq,
                Comparison::Ne => CompareOp::Ne,
                Comparison::Lt => CompareOp::Lt,
                Comparison::Le => CompareOp::Le,
                Comparison::Gt => CompareOp::Gt,
                Comparison::Ge => CompareOp::Ge,
            };
            let (left, right) = (self.scalar(left)?, self.scalar(right)?);
            return self.compare_scalars(op, left, right);
        }
        let (question, _) = meaning(comparison);
        let (left, right) = (self.peel(left)?, self.peel(right)?);
        if let Some(methods) = self.comparator(question, &left, &right)? {
            return self.compare_declared(comparison, methods, left, right);
        }
        let verdict = self.judge_parts(question, &left, &right)?;
        Ok(self.conclude(comparison, verdict))
    }

    fn compare_declared(
        &mut self,
        comparison: Comparison,
        methods: Methods,
        left: Object,
        right: Object,
    ) -> Flow<Value> {
        let (question, name) = meaning(comparison);
        let operands = vec![left.borrowed(false), right.borrowed(false)];
        if let Some(own) = methods(name) {
            let answer = self.call_function(name, &own, operands)?;
            return self.scalar(&answer);
        }
        let verdict = self.ask(question, methods, operands)?;
        Ok(self.conclude(comparison, verdict))
    }

    /// `partial_cmp` or `cmp`, as a tuple of whether the left side is less, equal or greater.
    pub(super) fn order(&mut self, is_total: bool, left: &Object, right: &Object) -> Flow<Object> {
        let question = match is_total {
            true => Question::TotalOrder,
            false => Question::PartialOrder,
        };
        let (left, right) = (self.peel(left)?, self.peel(right)?);
        let verdict = match self.comparator(question, &left, &right)? {
            Some(methods) => {
                let operands = vec![left.borrowed(false), right.borrowed(false)];
                self.ask(question, methods, operands)?
            }
            None => self.judge_parts(question, &left, &right)?,
        };
        Ok(Object::tuple(verdict.map(Object::Value)))
    }

    /// `left.cmp(right).is_gt()`.
    pub(super) fn follows(&mut self, left: &Object, right: &Object) -> Flow<Value> {
        if self.scalar_type(left).is_ok() {
            return self.compare(Comparison::Lt, right, left);
        }
        let verdict = self.order(true, left, right)?;
        Ok(self.unpack(&verdict)?[2])
    }

    /// `Ord::min` or `Ord::max`.
    pub(super) fn extreme(&mut self, name: &str, left: &Object, right: &Object) -> Flow<Object> {
        if let Some(methods) = self.declared_impl(left.impls(), Trait::Ord)?
            && let Some(own) = methods(name)
        {
            return self.call_function(name, &own, vec![left.clone(), right.clone()]);
        }
        let (if_less, otherwise) = match name {
            "min" => (right, left),
            _ => (left, right),
        };
        let right_is_less = self.compare(Comparison::Lt, right, left)?;
        self.branch(
            right_is_less,
            |_| Ok(if_less.clone()),
            |_| Ok(otherwise.clone()),
        )
    }

    fn conclude(&mut self, comparison: Comparison, [less, equal, greater]: Verdict) -> Value {
        match comparison {
            Comparison::Eq => equal,
            Comparison::Ne => self.ir.unary(UnaryOp::Not, equal),
            Comparison::Lt => less,
            Comparison::Le => self.ir.binary(BinaryOp::Or, less, equal),
            Comparison::Gt => greater,
            Comparison::Ge => self.ir.binary(BinaryOp::Or, greater, equal),
        }
    }

    pub(super) fn structurally_equal(&mut self, left: &Object, right: &Object) -> Flow<Value> {
        Ok(self.judge(Question::Identity, left, right)?[1])
    }

    fn compare_scalars(&mut self, op: CompareOp, left: Value, right: Value) -> Flow<Value> {
        self.require_same_type(left, right)?;
        let operands = [left, right].map(|operand| {
            self.ir
                .cast(operand, self.ir.scalar_of(operand).in_memory())
        });
        self.widened(&operands, |this, operands| {
            Ok(this.ir.compare(op, operands[0], operands[1]))
        })
    }

    fn judge_scalars(&mut self, question: Question, left: Value, right: Value) -> Flow<Verdict> {
        let equal = self.compare_scalars(CompareOp::Eq, left, right)?;
        if matches!(question, Question::Equality | Question::Identity) {
            return Ok(self.only_equality(equal));
        }
        Ok([
            self.compare_scalars(CompareOp::Lt, left, right)?,
            equal,
            self.compare_scalars(CompareOp::Gt, left, right)?,
        ])
    }

    fn only_equality(&mut self, equal: Value) -> Verdict {
        [self.ir.boolean(false), equal, self.ir.boolean(false)]
    }

    /// The declared impl that compares the two, or `None` if they compare part by part.
    fn comparator(
        &self,
        question: Question,
        left: &Object,
        right: &Object,
    ) -> Flow<Option<Methods>> {
        if is_view(left) || is_view(right) {
            return self.unsupported(
                "a device can't compare whole arrays or views: compare their elements",
            );
        }
        let Some((wanted, ..)) = question.methods() else {
            return Ok(None);
        };
        let id = |side: &Object| side.impls().and_then(|(_, impls)| impls.ids);
        if id(left) != id(right) {
            return self.unsupported(format!(
                "this compares {} with {}, which is another type: put `#[declare_target]` on that impl of `{wanted:?}`, and compare the two by themselves",
                left.description(),
                right.description()
            ));
        }
        self.declared_impl(left.impls(), wanted)
    }

    /// Compares two parts of larger values.
    fn judge(&mut self, question: Question, left: &Object, right: &Object) -> Flow<Verdict> {
        let (left, right) = (self.peel(left)?, self.peel(right)?);
        let Some(methods) = self.comparator(question, &left, &right)? else {
            return self.judge_parts(question, &left, &right);
        };
        // `std` doesn't promise which of these a tuple, an array or an `Option` calls.
        let optional = question
            .methods()
            .map_or(&[][..], |(.., optional)| optional);
        if let Some(name) = optional.iter().find(|name| methods(name).is_some()) {
            return self.unsupported(format!(
                "{} has its own `{name}`, so a device compares it only by itself: remove that method, or compare part by part",
                left.description()
            ));
        }
        self.ask(
            question,
            methods,
            vec![left.borrowed(false), right.borrowed(false)],
        )
    }

    /// Calls `eq`, `partial_cmp` or `cmp`.
    fn ask(
        &mut self,
        question: Question,
        methods: Methods,
        operands: Vec<Object>,
    ) -> Flow<Verdict> {
        let (_, name, _) = question.methods().expect("no impl answers a pattern");
        let answer = self.call_declared(methods, name, operands)?;
        let (is_ordered, ordering) = match question {
            Question::PartialOrder => self.success(&answer)?,
            Question::TotalOrder => (self.ir.boolean(true), answer),
            _ => return self.scalar(&answer).map(|equal| self.only_equality(equal)),
        };
        let Object::Enum(ordering) = ordering else {
            unreachable!("it gives an `Ordering`")
        };
        let mut is = |position| {
            self.is_variant(&ordering, position)
                .map(|is| self.ir.binary(BinaryOp::And, is_ordered, is))
        };
        Ok([is(0)?, is(1)?, is(2)?])
    }

    fn judge_parts(&mut self, question: Question, left: &Object, right: &Object) -> Flow<Verdict> {
        match (left, right) {
            (Object::Enum(left), Object::Enum(right)) if left.ty.name == right.ty.name => {
                self.judge_enums(question, left, right)
            }
            (Object::Record(record), _) if let Some(mut pairs) = left.paired_parts(right) => {
                if record.name == "Reverse" && !left.is_own_type() {
                    pairs[0] = (pairs[0].1, pairs[0].0);
                }
                let equal = self.ir.boolean(true);
                pairs
                    .into_iter()
                    .try_fold(self.only_equality(equal), |verdict, (left, right)| {
                        self.unless_decided(verdict, verdict[1], |this| {
                            this.judge(question, left, right)
                        })
                    })
            }
            (Object::Slice(_) | Object::Array(_) | Object::Stored(_, DataType::Array(..)), _) => {
                self.judge_sequences(question, left, right)
            }
            _ => {
                let (left, right) = (self.scalar(left)?, self.scalar(right)?);
                self.judge_scalars(question, left, right)
            }
        }
    }

    fn unless_decided(
        &mut self,
        verdict: Verdict,
        undecided: Value,
        next: impl FnOnce(&mut Self) -> Flow<Verdict>,
    ) -> Flow<Verdict> {
        let pack = |verdict: Verdict| Object::tuple(verdict.map(Object::Value));
        let packed = self.branch(
            undecided,
            |this| next(this).map(pack),
            |_| Ok(pack(verdict)),
        )?;
        self.unpack(&packed)
    }

    fn unpack(&mut self, packed: &Object) -> Flow<Verdict> {
        let parts = packed.parts().expect("it is a tuple");
        Ok([
            self.scalar(parts[0])?,
            self.scalar(parts[1])?,
            self.scalar(parts[2])?,
        ])
    }

    fn judge_enums(&mut self, question: Question, left: &Enum, right: &Enum) -> Flow<Verdict> {
        let discriminants = (self.discriminant(left)?, self.discriminant(right)?);
        let mut verdict = self.judge_scalars(question, discriminants.0, discriminants.1)?;
        let same_variant = verdict[1];
        for (position, _) in left
            .ty
            .variants
            .iter()
            .enumerate()
            .filter(|(_, variant)| !variant.fields.is_empty())
        {
            let is_active = self.is_variant(left, position)?;
            let both_active = self.ir.binary(BinaryOp::And, same_variant, is_active);
            verdict = self.unless_decided(verdict, both_active, |this| {
                this.judge_parts(
                    question,
                    &left.payloads[position],
                    &right.payloads[position],
                )
            })?;
        }
        Ok(verdict)
    }

    fn judge_sequences(
        &mut self,
        question: Question,
        left: &Object,
        right: &Object,
    ) -> Flow<Verdict> {
        let (left, right) = (self.slice(left)?, self.slice(right)?);
        let judge_at = |this: &mut Self, index| {
            let (left, right) = (this.element(&left, index)?, this.element(&right, index)?);
            this.judge(question, &left, &right)
        };
        let shared = self.ir.binary(BinaryOp::Min, left.length, right.length);
        let equal = self.ir.boolean(true);
        let mut verdict = self.only_equality(equal);
        match self
            .ir
            .kernel
            .as_constant(shared)
            .map(|count| count.bits() as usize)
        {
            Some(count @ ..=SMALL_ARRAY) => {
                for index in 0..count {
                    let index = self.usize(index);
                    verdict =
                        self.unless_decided(verdict, verdict[1], |this| judge_at(this, index))?;
                }
            }
            _ => {
                let state = self.mutable(Object::tuple(verdict.map(Object::Value)))?;
                self.scope(|this, exit| {
                    this.count_to(shared, &mut |this, index| {
                        let verdict = judge_at(this, index)?;
                        this.assign(&state, &Object::tuple(verdict.map(Object::Value)))?;
                        let decided = this.ir.unary(UnaryOp::Not, verdict[1]);
                        this.when(decided, |this| this.jump(Statement::Break(exit)))
                    })
                })?;
                verdict = self.unpack(&state)?;
            }
        }
        self.unless_decided(verdict, verdict[1], |this| {
            this.judge_scalars(question, left.length, right.length)
        })
    }
}
