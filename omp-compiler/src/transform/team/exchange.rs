//! How a team's threads tell each other things: broadcasts, votes, faults and reductions.
//!
//! Each exchange ends with a barrier, so the next one may use the same local memory.

use std::collections::HashMap;

use super::Writer;
use super::form::shared::{from_stored, to_stored};
use super::work::Party;
use crate::ir::{
    AtomicOp, BinaryOp, CompareOp, Constant, Memory, Operation, Reduction, Scalar, Statement,
    Value, Variable,
};

/// The values of one type that a broadcast carries at once.
const BOARD_SLOTS: u32 = 8;
/// The flag and a board for each type, with room to align them and the trees.
pub const BROADCAST_BYTES: u64 = 2048;
/// With no shuffles, this many threads each combine a part of the team's results.
const GATHERERS: u32 = 16;

/// The local memory that has been made so far.
#[derive(Default)]
pub struct Exchange {
    /// Set once a thread has faulted.
    flag: Option<Memory>,
    boards: HashMap<Scalar, Memory>,
    /// Each has a place for every thread.
    trees: HashMap<Scalar, Memory>,
}

/// The type of partial results, which can be stored and computed with.
pub fn carrier(scalar: Scalar) -> Scalar {
    if scalar.is_half() {
        Scalar::F32
    } else {
        scalar.in_memory()
    }
}

impl Writer<'_> {
    fn flag(&mut self) -> (Memory, Value) {
        let flag = self
            .exchange
            .flag
            .expect("a kernel that may fault has a flag");
        (flag, self.builder.number(Scalar::U32, 0))
    }

    pub(super) fn lower_flag(&mut self) {
        self.exchange.flag = Some(self.local_memory("faulted", Scalar::U32, 1));
        let ((flag, zero), is_leader) = (self.flag(), self.is_leader());
        self.when(is_leader, |this| this.builder.store(flag, zero, zero));
        self.sync();
    }

    pub(super) fn raise_flag(&mut self) {
        let ((memory, index), value) = (self.flag(), self.builder.number(Scalar::U32, 1));
        let op = AtomicOp::Or;
        let raise = Operation::Atomic {
            op,
            memory,
            index,
            value,
        };
        self.builder.compute(Scalar::U32, raise);
    }

    /// Ends the whole team if one of its threads has faulted.
    pub(super) fn leave_after_fault(&mut self) {
        let (flag, zero) = self.flag();
        self.barrier();
        let raised = self.builder.load(Scalar::U32, flag, zero);
        self.barrier();
        let has_faulted = self.builder.compare_with(CompareOp::Ne, raised, 0);
        let leave = Statement::Break(self.exit);
        self.builder
            .if_then(has_faulted, |builder| builder.push(leave));
    }

    fn barrier(&mut self) {
        self.is_synced = false;
        self.sync();
    }

    /// The first thread's `values`, in every thread.
    fn leader_values(&mut self, values: &[Value]) -> Vec<Value> {
        let mut told = Vec::new();
        for values in values.chunks(BOARD_SLOTS as usize) {
            let slots = Vec::from_iter(
                (0..)
                    .zip(values)
                    .map(|(slot, value)| self.slot(slot, *value)),
            );
            let is_leader = self.is_leader();
            self.when(is_leader, |this| {
                for ((board, slot), value) in slots.iter().zip(values) {
                    let stored = to_stored(&mut this.builder, *value);
                    this.builder.store(*board, *slot, stored);
                }
            });
            self.barrier();
            for ((board, slot), value) in slots.into_iter().zip(values) {
                let scalar = self.builder.scalar_of(*value);
                let stored = self.builder.load(scalar.in_memory(), board, slot);
                told.push(from_stored(&mut self.builder, stored, scalar));
            }
            self.barrier();
        }
        told
    }

    fn slot(&mut self, slot: u32, value: Value) -> (Memory, Value) {
        let scalar = self.builder.scalar_of(value).in_memory();
        let known = self.exchange.boards.get(&scalar).copied();
        let board = known.unwrap_or_else(|| self.local_memory("board", scalar, BOARD_SLOTS));
        self.exchange.boards.insert(scalar, board);
        (board, self.builder.number(Scalar::U32, slot))
    }

    /// Gives every thread what the first has in `variables`.
    pub(super) fn broadcast(&mut self, variables: &[Variable]) {
        let own = Vec::from_iter(variables.iter().map(|variable| self.builder.get(*variable)));
        for (variable, value) in variables.iter().zip(self.leader_values(&own)) {
            self.builder.set(*variable, value);
        }
    }

    /// `values` as all threads hold them, to steer around a barrier by.
    pub(super) fn agree<const N: usize>(&mut self, values: [Value; N]) -> [Value; N] {
        let is_doubtful = |value: &Value| {
            let has_idle = self.parallel.is_some_and(|own| own.is_active.is_some());
            self.form.varying.contains(value)
                || has_idle && self.builder.kernel.as_constant(*value).is_none()
        };
        let needs_vote = self.parallel.is_some() && values.iter().any(is_doubtful);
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
            .filter(|_| self.exchange.flag.is_some() && self.context.report.is_some())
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

    pub(super) fn start_reductions(&mut self, reductions: &[Reduction]) {
        for reduction in reductions {
            let scalar = self.builder.kernel.variables[reduction.variable].scalar;
            // Their identity is NaN, which `if x > m { m = x }` never leaves.
            if scalar.is_float() && matches!(reduction.op, BinaryOp::Min | BinaryOp::Max) {
                continue;
            }
            let identity = self
                .builder
                .constant(Constant::identity(reduction.op, scalar));
            self.builder.set(reduction.variable, identity);
        }
    }

    /// This thread's result so far.
    pub(super) fn partial(&mut self, reduction: &Reduction) -> Value {
        let value = self.builder.get(reduction.variable);
        self.builder
            .cast(value, carrier(self.builder.scalar_of(value)))
    }

    fn set_partial(&mut self, reduction: &Reduction, value: Value) {
        let scalar = self.builder.kernel.variables[reduction.variable].scalar;
        let value = from_stored(&mut self.builder, value, scalar);
        self.builder.set(reduction.variable, value);
    }

    /// Has each thread accumulate alone in `body`, and then gives all of them the totals.
    pub(super) fn reducing(&mut self, reductions: &[Reduction], body: impl FnOnce(&mut Self)) {
        let initial = Vec::from_iter(reductions.iter().map(|own| self.partial(own)));
        self.start_reductions(reductions);
        body(self);
        for (reduction, initial) in reductions.iter().zip(initial) {
            let own = self.partial(reduction);
            let total = self.combine(own, reduction.op);
            let total = self.builder.binary(reduction.op, initial, total);
            self.set_partial(reduction, total);
        }
    }

    /// Adds this thread's share of the teams' results to its own.
    pub(super) fn gather_partials(&mut self, reductions: &[Reduction]) {
        let (party, label) = (self.whole_team(), self.builder.label());
        self.cyclic(self.teams, party, label, &mut |this, team| {
            for (reduction, partials) in reductions.iter().zip(&this.plan.partials) {
                let own = this.partial(reduction);
                let next = (this.builder).load(this.builder.scalar_of(own), *partials, team);
                let sum = this.builder.binary(reduction.op, own, next);
                this.set_partial(reduction, sum);
            }
        });
    }

    /// Every thread's `value` combined, in an order that depends only on the team's size.
    fn combine(&mut self, mut value: Value, op: BinaryOp) -> Value {
        let (threads, scalar) = (self.plan.threads, self.builder.scalar_of(value));
        if threads == 1 {
            return value;
        }
        let known = self.exchange.trees.get(&scalar).copied();
        let tree = known.unwrap_or_else(|| self.local_memory("tree", scalar, threads));
        self.exchange.trees.insert(scalar, tree);
        let width = self.context.target.sub_group_size;
        let parts =
            match width.filter(|width| threads.is_multiple_of(*width) && scalar.bits() <= 64) {
                Some(width) => {
                    for mask in (0..width.ilog2()).map(|power| 1 << power) {
                        let other = self
                            .builder
                            .compute(scalar, Operation::ShuffleXor { value, mask });
                        value = self.builder.binary(op, value, other);
                    }
                    let lane = self.builder.binary_with(BinaryOp::Rem, self.thread, width);
                    let part = self.builder.binary_with(BinaryOp::Div, self.thread, width);
                    let is_first = self.builder.compare_with(CompareOp::Eq, lane, 0);
                    self.when(is_first, |this| this.builder.store(tree, part, value));
                    threads / width
                }
                None => {
                    self.builder.store(tree, self.thread, value);
                    self.gather(tree, op, scalar)
                }
            };
        self.barrier();
        let [place, count] = [0, 1].map(|number| self.builder.number(Scalar::U32, number));
        let total = self.fold(tree, op, scalar, parts, Party { place, count });
        self.barrier();
        total
    }

    /// Leaves a few partial results at the start of `tree`, and says how many.
    fn gather(&mut self, tree: Memory, op: BinaryOp, scalar: Scalar) -> u32 {
        if self.plan.threads <= GATHERERS {
            return self.plan.threads;
        }
        self.barrier();
        let party = Party {
            place: self.thread,
            count: self.builder.number(Scalar::U32, GATHERERS),
        };
        let gathers = self
            .builder
            .compare(CompareOp::Lt, party.place, party.count);
        self.when(gathers, |this| {
            let part = this.fold(tree, op, scalar, this.plan.threads, party);
            this.builder.store(tree, party.place, part);
        });
        GATHERERS
    }

    /// Combines the party's share of the first `count` places of `tree`.
    fn fold(
        &mut self,
        tree: Memory,
        op: BinaryOp,
        scalar: Scalar,
        count: u32,
        party: Party,
    ) -> Value {
        let nothing = self.builder.constant(Constant::identity(op, scalar));
        let total = self.builder.variable(nothing);
        let (count, label) = (
            self.builder.number(Scalar::U32, count),
            self.builder.label(),
        );
        self.cyclic(count, party, label, &mut |this, place| {
            let (sum, next) = (
                this.builder.get(total),
                this.builder.load(scalar, tree, place),
            );
            let sum = this.builder.binary(op, sum, next);
            this.builder.set(total, sum);
        });
        self.builder.get(total)
    }
}
