//! Barriers and totals among all the threads of a launch whose teams are resident at once.

use crate::Target;
use crate::collective::{Combiner, Group, Partials, Segments, local_memory};
use crate::ir::BinaryOp::{Add, Div, Mul, Rem, Sub, Xor};
use crate::ir::CompareOp::{Eq, Ge};
use crate::ir::loops::advanced;
use crate::ir::{
    AtomicOp, Builder, Builtin, Memory, Operation, Scalar, Statement, Value, Variable,
};
use crate::transform::parameters::persistent::Persistent;
use crate::transform::plain::builtin;

pub struct League<'a> {
    plan: &'a Persistent,
    target: &'a Target,
    thread: Value,
    /// This thread's number among all.
    pub number: Value,
    /// The arrivals that there are after the latest barrier.
    expected: Variable,
    /// Totals go through two places in turn, so that one barrier is enough for each.
    parity: Variable,
}

impl<'a> League<'a> {
    pub fn new(builder: &mut Builder, plan: &'a Persistent, target: &'a Target) -> Self {
        let [zero, threads] = [0, plan.threads].map(|own| builder.number(Scalar::U32, own));
        let thread = builtin(builder, Builtin::ThreadInGroup(0));
        let team = plan
            .arrivals
            .map_or(zero, |_| builtin(builder, Builtin::Group(0)));
        Self {
            plan,
            target,
            thread,
            number: advanced(builder, thread, team, threads),
            expected: builder.variable(zero),
            parity: builder.variable(zero),
        }
    }

    pub fn barrier(&self, builder: &mut Builder) {
        builder.push(Statement::Barrier);
        self.meet_teams(builder);
    }

    /// It follows a barrier of the team.
    fn meet_teams(&self, builder: &mut Builder) {
        let Some(memory) = self.plan.arrivals else {
            return;
        };
        let (earlier, teams) = (
            builder.get(self.expected),
            builtin(builder, Builtin::GroupCount(0)),
        );
        let expected = builder.binary(Add, earlier, teams);
        builder.set(self.expected, expected);
        let atomic = |builder: &mut Builder, op, value: u32| {
            let [index, value] = [0, value].map(|own| builder.number(Scalar::U32, own));
            builder.compute(
                Scalar::U32,
                Operation::Atomic {
                    op,
                    memory,
                    index,
                    value,
                },
            )
        };
        let is_first = builder.compare_with(Eq, self.thread, 0);
        builder.if_then(is_first, |builder| {
            builder.push(Statement::Fence);
            atomic(builder, AtomicOp::Add, 1);
            let label = builder.label();
            let body = builder.block(|builder| {
                // The count may wrap.
                let arrived = atomic(builder, AtomicOp::Or, 0);
                let ahead = builder.binary(Sub, arrived, expected);
                let ahead = builder.cast(ahead, Scalar::I32);
                let are_all_here = builder.compare_with(Ge, ahead, 0);
                builder.if_then(are_all_here, |builder| {
                    builder.push(Statement::Break(label))
                });
            });
            builder.push(Statement::Loop { label, body });
            builder.push(Statement::Fence);
        });
        builder.push(Statement::Barrier);
    }

    /// Gives every thread the same total of all their `values`. It is a barrier too.
    pub fn reduce(
        &self,
        builder: &mut Builder,
        (by, identity): (&dyn Combiner, Vec<Value>),
        values: Vec<Value>,
        partials: &[Memory],
    ) -> Vec<Value> {
        let (threads, mut group) = (
            self.plan.threads,
            Group::new(self.thread, self.plan.threads, self.target),
        );
        let Some(lanes) =
            (self.target.sub_group_size).filter(|own| (*own..=own * own).contains(&threads))
        else {
            assert!(self.plan.arrivals.is_none(), "teams have sub-groups");
            let whole = group.whole();
            let totals = group
                .reusing_memory()
                .reduce_segments(builder, by, values, whole);
            return totals;
        };
        let mut among = |builder: &mut Builder, values, members| {
            group.reduce_segments(builder, by, values, Segments { members, stride: 1 })
        };
        let earlier = builder.get(self.parity);
        let parity = builder.binary_with(Xor, earlier, 1);
        builder.set(self.parity, parity);
        let scalars = Vec::from_iter(values.iter().map(|own| builder.scalar_of(*own)));
        let leave =
            |builder: &mut Builder, place: Value, board: &Partials, index, values: &[Value]| {
                let leads = builder.compare_with(Eq, place, 0);
                builder.if_then(leads, |builder| board.store(builder, index, values));
            };

        let parts = threads / lanes;
        let boards = Vec::from_iter(
            scalars
                .iter()
                .map(|own| local_memory(builder, "totals", *own, 2 * parts)),
        );
        let (board, first) = (
            Partials::new(&boards, scalars.clone()),
            builder.binary_with(Mul, parity, parts),
        );
        let [part, lane] = [Div, Rem].map(|op| builder.binary_with(op, self.thread, lanes));
        let (own, index) = (
            among(builder, values, lanes),
            builder.binary(Add, first, part),
        );
        leave(builder, lane, &board, index, &own);
        builder.push(Statement::Barrier);
        let read = builder.binary_with(Rem, lane, parts);
        let index = builder.binary(Add, first, read);
        let own = board.load(builder, index);
        let totals = among(builder, own, parts);
        if self.plan.arrivals.is_none() {
            return totals;
        }

        let [team, teams] =
            [Builtin::Group(0), Builtin::GroupCount(0)].map(|own| builtin(builder, own));
        let (board, first) = (
            Partials::new(partials, scalars),
            builder.binary(Mul, parity, teams),
        );
        let index = builder.binary(Add, first, team);
        leave(builder, self.thread, &board, index, &totals);
        self.meet_teams(builder);
        let mut own = identity.clone();
        let last = builder.binary_with(Sub, teams, 1);
        // With no loop, all of a thread's loads are in flight together.
        for turn in 0..self.target.compute_units.div_ceil(lanes) {
            let wanted = builder.binary_with(Add, lane, turn * lanes);
            let exists = builder.compare(Ge, last, wanted);
            let read = builder.select(exists, wanted, last);
            let index = builder.binary(Add, first, read);
            let found = board.load(builder, index).into_iter().zip(&identity);
            let next =
                Vec::from_iter(found.map(|(own, nothing)| builder.select(exists, own, *nothing)));
            own = by.combine(builder, &own, &next);
        }
        among(builder, own, lanes)
    }
}
