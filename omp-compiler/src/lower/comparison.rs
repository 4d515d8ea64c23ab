//! `==` and `<` on numbers, and on everything built from them.

use std::cmp::Ordering;

use omp_syntax::Comparison;

use super::object::{Enum, Object};
use super::sequence::LISTED_ARRAY;
use super::storage::SMALL_ARRAY;
use super::strided::is_view;
use super::{Flow, Lowerer};
use crate::data_type::{Comparator, DataType};
use crate::ir::{BinaryOp, CompareOp, Constant, Scalar, Statement, UnaryOp, Value};

/// The most values on which a host comparison is tried, each against each.
const MAX_SAMPLES: usize = 48;

/// Whether the left side is less, equal or greater. With NaN it is none of them.
type Verdict = [Value; 3];

#[derive(Clone, Copy, PartialEq)]
enum Question {
    /// Only the verdict's middle counts.
    Equality,
    Order,
    /// Equality as patterns see it, whatever the type's `PartialEq` does.
    Identity,
}

impl Lowerer {
    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        left: &Object,
        right: &Object,
    ) -> Flow<Value> {
        if self.scalar_type(left).is_ok() {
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
        let question = if matches!(comparison, Comparison::Eq | Comparison::Ne) {
            Question::Equality
        } else {
            Question::Order
        };
        let [less, equal, greater] = self.judge(question, left, right)?;
        Ok(match comparison {
            Comparison::Eq => equal,
            Comparison::Ne => self.ir.unary(UnaryOp::Not, equal),
            Comparison::Lt => less,
            Comparison::Le => self.ir.binary(BinaryOp::Or, less, equal),
            Comparison::Gt => greater,
            Comparison::Ge => self.ir.binary(BinaryOp::Or, greater, equal),
        })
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
        if question != Question::Order {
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

    fn judge(&mut self, question: Question, left: &Object, right: &Object) -> Flow<Verdict> {
        let (left, right) = (self.peel(left)?, self.peel(right)?);
        if is_view(&left) || is_view(&right) {
            return self.unsupported(
                "a device can't compare whole arrays or views: compare their elements",
            );
        }
        let (name, ty, comparisons) = match &left {
            Object::Record(record) if let Some(ty) = &record.ty => {
                (ty.name, DataType::Record(ty.clone()), ty.comparisons)
            }
            Object::Enum(choice) => (
                choice.ty.name,
                DataType::Enum(choice.ty.clone()),
                choice.ty.comparisons,
            ),
            _ => return self.judge_parts(question, &left, &right),
        };
        let (comparator, trait_name) = match question {
            Question::Equality => (comparisons.equality, "PartialEq"),
            Question::Order => (comparisons.order, "PartialOrd"),
            Question::Identity => (Comparator::Structural, ""),
        };
        match comparator {
            Comparator::Structural => {}
            Comparator::Host(host) if self.behaves_as_derived(question, &ty, host)? => {}
            Comparator::Declared(function) => {
                let answer = self.call_function(
                    trait_name,
                    &function(),
                    vec![left.borrowed(false), right.borrowed(false)],
                )?;
                return self.verdict_of(&answer);
            }
            Comparator::Host(_) => {
                return self.unsupported(format!(
                    "`{name}` has a `{trait_name}` of its own: put `#[declare_target]` on that impl"
                ));
            }
            Comparator::Unknown => {
                return self.unsupported(format!(
                    "a device can't tell how the generic type `{name}` compares: compare its fields"
                ));
            }
        }
        self.judge_parts(question, &left, &right)
    }

    /// From a `bool` or an `Option<Ordering>`.
    fn verdict_of(&mut self, answer: &Object) -> Flow<Verdict> {
        if let Object::Value(equal) = answer {
            return Ok(self.only_equality(*equal));
        }
        let (is_ordered, ordering) = self.success(answer)?;
        let Object::Enum(ordering) = ordering else {
            unreachable!("`partial_cmp` gives an `Ordering`")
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
            (Object::Record(_), _) if let Some(pairs) = left.paired_parts(right) => {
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

    /// No macro can see whether an impl was derived, so this runs it on values that differ in one
    /// scalar each, and checks that it answers as a derived one would.
    fn behaves_as_derived(
        &mut self,
        question: Question,
        ty: &DataType,
        host: fn(&[u8], &[u8]) -> Option<Ordering>,
    ) -> Flow<bool> {
        if ty.scalar_count() > LISTED_ARRAY {
            return Ok(false);
        }
        if !self.probed.insert(host as usize) {
            return Ok(true);
        }
        let samples = samples(ty);
        let samples: Vec<_> = samples
            .iter()
            .step_by(samples.len().div_ceil(MAX_SAMPLES))
            .collect();
        let (_discarded, agrees) = self.block(|this| {
            let objects = samples
                .iter()
                .map(|bytes| this.decode(ty, bytes))
                .collect::<Flow<Vec<_>>>()?;
            for (left, right) in (0..samples.len())
                .flat_map(|left| (0..samples.len()).map(move |right| (left, right)))
            {
                let verdict = this.judge_parts(question, &objects[left], &objects[right])?;
                let answer = host(samples[left], samples[right]);
                let differs = |(part, ordering): (Value, Ordering)| {
                    this.ir
                        .kernel
                        .as_constant(part)
                        .is_some_and(|part| part.as_bool() != (answer == Some(ordering)))
                };
                if verdict
                    .into_iter()
                    .zip([Ordering::Less, Ordering::Equal, Ordering::Greater])
                    .any(differs)
                {
                    return Ok(false);
                }
            }
            Ok(true)
        })?;
        Ok(agrees == Some(true))
    }
}

/// Encoded values of `ty`: zero, and then zero with one scalar or one variant changed.
fn samples(ty: &DataType) -> Vec<Vec<u8>> {
    let zero = vec![0; ty.layout().size];
    let patched = |base: &[u8], offset: usize, part: &[u8]| {
        [&base[..offset], part, &base[offset + part.len()..]].concat()
    };
    let varied = |base: &[u8], offset, ty: &DataType| {
        samples(ty)
            .iter()
            .skip(1)
            .map(|part| patched(base, offset, part))
            .collect::<Vec<_>>()
    };
    let bytes = |constant: Constant| {
        constant.bits().to_le_bytes()[..constant.scalar().bytes() as usize].to_vec()
    };
    let others = match ty {
        DataType::Scalar(Scalar::Bool) => vec![vec![1]],
        DataType::Scalar(scalar) => {
            let far = if scalar.is_unsigned() { 77 } else { -77 };
            vec![
                bytes(Constant::from_bits(*scalar, 1)),
                bytes(Constant::from_integer(*scalar, far)),
            ]
        }
        DataType::Array(element, length) => (0..*length)
            .flat_map(|index| varied(&zero, index * element.layout().size, element))
            .collect(),
        DataType::Record(record) => record
            .fields
            .iter()
            .flat_map(|field| varied(&zero, field.offset, &field.ty))
            .collect(),
        DataType::Enum(choice) => {
            let of_variant = |(position, variant): (usize, &crate::data_type::Variant)| {
                let base = patched(
                    &zero,
                    0,
                    &bytes(Constant::from_bits(choice.tag, position as u128)),
                );
                let payloads = variant
                    .fields
                    .iter()
                    .flat_map(|field| varied(&base, field.offset, &field.ty));
                std::iter::once(base.clone())
                    .chain(payloads)
                    .collect::<Vec<_>>()
            };
            choice
                .variants
                .iter()
                .enumerate()
                .flat_map(of_variant)
                .skip(1)
                .collect()
        }
        DataType::Reference(_) | DataType::Slice(_) => Vec::new(),
    };
    std::iter::once(zero).chain(others).collect()
}
