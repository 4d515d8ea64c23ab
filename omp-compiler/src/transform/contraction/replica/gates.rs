//! How a result goes through the nest's loops and gates.

use super::super::provided;
use super::{Outcome, Replica, declare};
use crate::analysis::Anchor;
use crate::analysis::parts::Parts;
use crate::collective::carrier;
use crate::ir::cloner::Cloner;
use crate::ir::structure::{any, find_loop, may_trap};
use crate::ir::{
    BinaryOp, Builder, CompareOp, For, Label, Operation, Scalar, Statement, UnaryOp, Value,
};
use crate::transform::parameters::contraction::{Carried, Extent, REDUCTION};
use crate::transform::plain::{distance, index_at};

impl Replica<'_> {
    /// Runs all that comes before the reduction loop, and notes whether it passes the gates on the
    /// way.
    pub fn approach(&mut self, builder: &mut Builder) {
        self.follow(builder, &self.job.parts);
        if let Some(passes) = self.passes_inner_gates(builder) {
            self.pass(builder, passes);
        }
    }

    pub(super) fn follow(&mut self, builder: &mut Builder, parts: &Parts) {
        for position in 0..=parts.before.len() {
            for gate in parts.gates.iter().filter(|gate| gate.position == position) {
                let mut passes = self.value(gate.condition);
                if !gate.must_hold {
                    passes = builder.unary(UnaryOp::Not, passes);
                }
                self.pass(builder, passes);
            }
            if let Some(statement) = parts.before.get(position) {
                self.statement(builder, statement);
            }
        }
    }

    fn passes_inner_gates(&self, builder: &mut Builder) -> Option<Value> {
        let each = self.job.plan.inner_gates.iter().filter_map(|label| {
            let range = find_loop(&self.job.parts.step, *label);
            let bounds = [range.start, range.end].map(|bound| self.early(builder, bound));
            self.locate(builder, *label, bounds).1
        });
        let each = Vec::from_iter(each).into_iter();
        each.reduce(|all, one| builder.binary(BinaryOp::And, all, one))
    }

    /// Computes before the reduction loop a value that does not change in it.
    fn early(&self, builder: &mut Builder, value: Value) -> Value {
        if !any(&self.job.parts.step, |one| *one == Statement::Let(value)) {
            return self.value(value);
        }
        let mut operation = self.job.source.operation(value).clone();
        operation.for_each_operand(|operand| *operand = self.early(builder, *operand));
        builder.compute(self.job.source.type_of(value), operation)
    }

    fn pass(&mut self, builder: &mut Builder, passes: Value) {
        let both = self
            .passes
            .map(|earlier| builder.binary(BinaryOp::And, earlier, passes));
        self.passes = both.or(Some(passes));
    }

    /// The first `k` that it runs, and how many.
    pub fn reduction_span(&self, builder: &mut Builder) -> [Value; 2] {
        let Some(extent) = self.job.plan.ranged_reduction() else {
            return [builder.number(Scalar::U32, 0), self.job.counts[REDUCTION]];
        };
        let range = find_loop(&self.job.parts.step, extent.label);
        self.span(
            builder,
            extent,
            [range.start, range.end].map(|bound| self.value(bound)),
        )
    }

    /// The first iteration of `extent` that a loop with these bounds runs, and how many.
    fn span(&self, builder: &mut Builder, extent: &Extent, [start, end]: [Value; 2]) -> [Value; 2] {
        let end = builder.binary(BinaryOp::Max, start, end);
        let trips = distance(builder, start, end);
        let trips = builder.cast(trips, Scalar::U32);
        let [own, first] = match extent.anchor {
            Some(Anchor::Index(first)) => [
                builder.cast(start, Scalar::U32),
                self.job.count(builder, first),
            ],
            Some(Anchor::Outer(outer, first)) => {
                let index = self.value(find_loop(&self.job.parts.whole, outer).index);
                [
                    builder.cast(index, Scalar::U32),
                    self.job.count(builder, first),
                ]
            }
            _ => [self.job.count(builder, extent.count), trips],
        };
        [builder.binary(BinaryOp::Sub, own, first), trips]
    }

    /// Its index in a loop of the nest that has these bounds, and whether the loop reaches that,
    /// unless it is sure to or a gate has seen to that.
    pub fn enter(
        &self,
        builder: &mut Builder,
        label: Label,
        bounds: [Value; 2],
    ) -> (Value, Option<Value>) {
        let (plan, (index, is_reached)) = (self.job.plan, self.locate(builder, label, bounds));
        let is_in_range = self.is_in_range
            && plan
                .ranged_reduction()
                .is_some_and(|one| one.label == label);
        (
            index,
            is_reached.filter(|_| !is_in_range && !plan.inner_gates.contains(&label)),
        )
    }

    /// That of a loop of the nest, or of the one whose twin it is.
    pub(super) fn extent(&self, label: Label) -> Option<&Extent> {
        let mut twins = self.job.context.plan.twins.iter();
        let twin = twins.find(|twin| twin.0 == label);
        self.job.plan.extent(twin.map_or(label, |twin| twin.1))
    }

    pub(super) fn locate(
        &self,
        builder: &mut Builder,
        label: Label,
        bounds: [Value; 2],
    ) -> (Value, Option<Value>) {
        let iteration = self.iterations[&label];
        let Some(extent) = self.extent(label).filter(|own| own.anchor.is_some()) else {
            return (index_at(builder, bounds[0], iteration), None);
        };
        let [first, trips] = self.span(builder, extent, bounds);
        let own = builder.binary(BinaryOp::Sub, iteration, first);
        let is_reached = builder.compare(CompareOp::Lt, own, trips);
        let index = match extent.anchor {
            // It is then right even where only other results reach it.
            Some(Anchor::Index(first)) => {
                let first = (self.job.context).extra(builder, first, builder.scalar_of(bounds[0]));
                index_at(builder, first, iteration)
            }
            _ => index_at(builder, bounds[0], own),
        };
        (index, Some(is_reached))
    }

    /// Whether a result that a gate has stopped must not run the statement.
    fn is_unsafe(&self, statement: &Statement) -> bool {
        match *statement {
            Statement::Let(value) => match *self.job.source.operation(value) {
                Operation::Load { memory, index, .. } => self.role(memory, index, value).is_none(),
                _ => may_trap(self.job.source, value),
            },
            Statement::Store {
                memory,
                index,
                value,
                ..
            } => self.role(memory, index, value).is_none(),
            Statement::For(ref range) => !self.iterations.contains_key(&range.label),
            _ => matches!(statement, Statement::Loop { .. }),
        }
    }

    pub(super) fn gated(&mut self, builder: &mut Builder, statement: &Statement) {
        let Some(passes) = self.passes.filter(|_| self.is_unsafe(statement)) else {
            return self.unguarded(builder, statement);
        };
        let result = match *statement {
            Statement::Let(value) => {
                Some((value, declare(builder, self.job.source.type_of(value))))
            }
            _ => None,
        };
        self.passes = None;
        builder.if_then(passes, |builder| {
            self.unguarded(builder, statement);
            if let Some((value, variable)) = result {
                builder.set(variable, self.value(value));
            }
        });
        self.passes = Some(passes);
        if let Some((value, variable)) = result {
            self.names.values.insert(value, builder.get(variable));
        }
    }

    /// Whether it runs one iteration of the loop, or an outcome in its place.
    pub(super) fn is_of_nest(&self, range: &For) -> bool {
        let is_reduction = range.label == self.job.plan.axes[REDUCTION].loops[0].label;
        self.iterations.contains_key(&range.label) || (is_reduction && self.outcome.is_some())
    }

    pub(super) fn counted_loop(&mut self, builder: &mut Builder, range: &For) {
        let bounds = [range.start, range.end].map(|bound| self.value(bound));
        if range.label == self.job.plan.axes[REDUCTION].loops[0].label
            && let Some(outcome) = &self.outcome
        {
            // With no terms, a sum keeps even the sign of its zero.
            let has_terms = (self.job.plan.ranged_reduction())
                .map(|_| builder.compare(CompareOp::Lt, bounds[0], bounds[1]));
            let all = [self.passes_inner_gates(builder), has_terms]
                .into_iter()
                .flatten();
            let passes = all.reduce(|all, one| builder.binary(BinaryOp::And, all, one));
            return provided(builder, passes, |builder| self.take_in(builder, outcome));
        }
        let (index, is_reached) = self.enter(builder, range.label, bounds);
        self.names.values.insert(range.index, index);
        match is_reached {
            Some(is_reached) if range.body.is_empty() => self.pass(builder, is_reached),
            _ => provided(builder, is_reached, |builder| {
                self.iteration(builder, range)
            }),
        }
    }

    fn iteration(&mut self, builder: &mut Builder, range: &For) {
        let next = Statement::Continue(range.label);
        if !any(&range.body, |statement| *statement == next) {
            self.statements(builder, &range.body);
            return;
        }
        let label = self.names.labels.insert(range.label, builder.label());
        self.names.iterations.insert(range.label, label);
        let body = self.nested(builder, &range.body);
        builder.push(Statement::Scope { label, body });
    }

    fn take_in(&self, builder: &mut Builder, outcome: &Outcome) {
        for ((carried, scalar), (op, value)) in self.job.plan.carried.iter().zip(outcome) {
            let in_memory = match *carried {
                Carried::Cell(at) => Some(&self.job.plan.cells[at]).filter(|cell| cell.is_aliased),
                Carried::Variable(_) => None,
            };
            let place = in_memory.map(|cell| (cell.stream.memory, self.cell_index(builder, cell)));
            let value = op.map_or(*value, |op| {
                let old = match place {
                    Some((memory, index)) => builder.load(*scalar, memory, index),
                    None => builder.get(self.holder(*carried)),
                };
                let [old, total] = [old, *value].map(|one| builder.cast(one, carrier(*scalar)));
                let new = builder.binary(op, old, total);
                builder.cast(new, *scalar)
            });
            match place {
                Some((memory, index)) => builder.store(memory, index, value),
                None => self.set(builder, *carried, value),
            }
        }
    }
}
