//! The factors of a result's products at one `k`, and the conditions under which it adds them.

use super::super::Job;
use super::Replica;
use crate::analysis::Anchor;
use crate::ir::cloner::Cloner;
use crate::ir::structure::find_loop;
use crate::ir::{BinaryOp, Builder, CompareOp, Label, Scalar, UnaryOp, Value};
use crate::transform::parameters::contraction::Condition;

impl<'a> Job<'a> {
    /// What each operand holds for a result at a `k`.
    pub fn load_operands(&self, builder: &mut Builder, within: [Value; 2], k: Value) -> Vec<Value> {
        let each = self.plan.operands.iter().enumerate().map(|(at, operand)| {
            let index = self.operand_index(builder, at, [within[operand.side], k]);
            builder.load(operand.stream.scalar, operand.stream.memory, index)
        });
        each.collect()
    }

    /// A result at this place along a side, which has come as far as its products at `k`, as if every
    /// gate let it pass. Any result of that row or column has the same factors and conditions on that
    /// side, and all else that it computes is dead code.
    pub fn probe(
        &'a self,
        builder: &mut Builder,
        side: usize,
        [place, k]: [Value; 2],
    ) -> Replica<'a> {
        let mut within = [builder.number(Scalar::U32, 0); 2];
        within[side] = place;
        let mut result = self.begin(builder, within);
        result.operands = self.load_operands(builder, within, k);
        result.move_to(builder, k);
        result.follow(builder, &self.way);
        result
    }
}

impl Replica<'_> {
    /// Adds the products at `k` whatever their gates say.
    pub fn step_past_gates(&mut self, builder: &mut Builder, k: Value, operands: Vec<Value>) {
        let (way, passes) = (&self.job.way, self.passes);
        self.operands = operands;
        self.move_to(builder, k);
        self.follow(builder, way);
        self.passes = passes;
        self.statements(builder, &way.step);
    }

    /// Whether all of the conditions hold.
    pub fn meets(&self, builder: &mut Builder, conditions: &[Condition]) -> Value {
        let all = builder.boolean(true);
        conditions.iter().fold(all, |all, condition| {
            let holds = match *condition {
                Condition::Is(value, true) => self.value(value),
                Condition::Is(value, false) => builder.unary(UnaryOp::Not, self.value(value)),
                Condition::FromStart(label) => self.against(builder, CompareOp::Ge, label, 0),
                Condition::BeforeEnd(label) => self.against(builder, CompareOp::Lt, label, 1),
                Condition::Within(label) => {
                    let is_reached = self.locate(builder, label, self.bounds(label)).1;
                    is_reached.expect("its bounds vary")
                }
            };
            builder.binary(BinaryOp::And, all, holds)
        })
    }

    fn bounds(&self, label: Label) -> [Value; 2] {
        let range = find_loop(&self.job.parts.step, label);
        [range.start, range.end].map(|bound| self.value(bound))
    }

    /// Compares the loop's index with a bound, in a type in which the index can't wrap.
    fn against(&self, builder: &mut Builder, op: CompareOp, label: Label, bound: usize) -> Value {
        let Some(Anchor::Index(first)) = self.extent(label).and_then(|own| own.anchor) else {
            unreachable!("only such a loop has its bounds apart");
        };
        let bound = self.bounds(label)[bound];
        let wide = match builder.scalar_of(bound).is_signed() {
            true => Scalar::I64,
            false => Scalar::U64,
        };
        let first = self.job.context.extra(builder, first, wide);
        let [iteration, bound] =
            [self.iterations[&label], bound].map(|own| builder.cast(own, wide));
        let index = builder.binary(BinaryOp::Add, first, iteration);
        builder.compare(op, index, bound)
    }
}
