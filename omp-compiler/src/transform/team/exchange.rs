//! How a team's threads tell each other things: broadcasts, votes, faults and reductions.
//!
//! Each exchange ends with a barrier, so the next one may use the same local memory.

use std::slice;

use super::Writer;
use crate::collective::{self, Clauses, Combiner, Partials};
use crate::ir::{BinaryOp, CompareOp, Operation, Reduction, Scalar, Statement, Value, Variable};

impl Writer<'_> {
    pub(super) fn lower_flag(&mut self) {
        self.flag = Some(self.group.open_vote(&mut self.builder, "faulted", 1));
        self.is_synced = true;
    }

    pub(super) fn raise_flag(&mut self) {
        let flag = self.flag.expect("a kernel that may fault has a flag");
        let one = self.builder.number(Scalar::U32, 1);
        flag.bid(&mut self.builder, &[one]);
    }

    /// Ends the whole team if one of its threads has faulted.
    pub(super) fn leave_after_fault(&mut self) {
        let flag = self.flag.expect("a kernel that may fault has a flag");
        let raised = self.group.count(&mut self.builder, flag)[0];
        self.is_synced = true;
        let has_faulted = self.builder.compare_with(CompareOp::Ne, raised, 0);
        let leave = Statement::Break(self.exit);
        self.builder
            .if_then(has_faulted, |builder| builder.push(leave));
    }

    /// The first thread's `values`, in every thread.
    fn leader_values(&mut self, values: &[Value]) -> Vec<Value> {
        self.is_synced |= !values.is_empty();
        self.group.broadcast(&mut self.builder, values)
    }

    /// Gives every thread what the first has in `variables`.
    pub(super) fn broadcast(&mut self, variables: &[Variable]) {
        let own = collective::get(&mut self.builder, variables);
        let told = self.leader_values(&own);
        collective::set(&mut self.builder, variables, &told);
    }

    /// `values` as all threads hold them, to steer around a barrier by.
    pub(super) fn agree<const N: usize>(&mut self, values: [Value; N]) -> [Value; N] {
        let may_diverge = |value: &Value| {
            let has_idle = self.parallel.is_some_and(|own| own.is_active.is_some());
            self.form.varying.contains(value)
                || has_idle && self.builder.kernel.as_constant(*value).is_none()
        };
        let needs_vote = self.parallel.is_some() && values.iter().any(may_diverge);
        let values = values.map(|value| self.current(value));
        if needs_vote {
            self.vote(values)
        } else {
            values
        }
    }

    /// The first thread's `values`. A thread with others would miss a barrier, so it faults.
    pub(super) fn vote<const N: usize>(&mut self, values: [Value; N]) -> [Value; N] {
        let told = self.leader_values(&values);
        let parallel = self
            .parallel
            .expect("only a `parallel` has several opinions");
        if let Some(site) = parallel
            .barrier
            .filter(|_| self.flag.is_some() && self.context.report.is_some())
        {
            let one = self.builder.number(Scalar::U64, 1);
            self.tick(one);
            let builder = &mut self.builder;
            let mut condition = builder.boolean(true);
            for (own, told) in values.iter().zip(&told) {
                let is_same = builder.compare(CompareOp::Eq, *own, *told);
                condition = builder.binary(BinaryOp::And, condition, is_same);
            }
            let is_active = parallel.is_active.unwrap_or_else(|| builder.boolean(true));
            let operands = Vec::new();
            self.when(is_active, |this| {
                // A value of its own, so that the interpreter sees which thread disagrees.
                let condition = this.builder.kernel.values.push(crate::ir::Definition {
                    ty: Scalar::Bool.into(),
                    operation: Operation::Binary(BinaryOp::And, condition, condition),
                });
                this.builder.push(Statement::Let(condition));
                this.builder.kernel.notes.votes.insert(condition, site);
                this.watched(Statement::Check {
                    condition,
                    site,
                    operands,
                })
            });
            self.leave_after_fault();
        }
        std::array::from_fn(|position| told[position])
    }

    /// Has each thread accumulate alone in `body`, and then gives all of them the totals.
    pub(super) fn reducing(&mut self, reductions: &[Reduction], body: impl FnOnce(&mut Self)) {
        let initial = Clauses(reductions).get(&mut self.builder);
        Clauses(reductions).start(&mut self.builder);
        body(self);
        // One at a time, so that those of one type share their local memory.
        for (reduction, initial) in reductions.iter().zip(initial) {
            let (clause, builder) = (Clauses(slice::from_ref(reduction)), &mut self.builder);
            let own = clause.get(builder);
            let total = (self.group).reduce_segments(builder, &clause, own, self.group.whole());
            let total = clause.combine(builder, &[initial], &total);
            clause.set(builder, &total);
            self.is_synced = true;
        }
    }

    /// Adds this thread's share of the teams' results to its own.
    pub(super) fn gather_partials(&mut self, reductions: &[Reduction]) {
        let (clauses, builder) = (Clauses(reductions), &mut self.builder);
        let threads = builder.number(Scalar::U32, self.plan.threads);
        let (own, share) = (clauses.get(builder), [self.thread, self.teams, threads]);
        let partials = Partials::stored_in(&builder.kernel, &self.plan.partials);
        let totals = partials.fold(builder, (&clauses, own), share, |_, team| team);
        clauses.set(builder, &totals);
    }
}
