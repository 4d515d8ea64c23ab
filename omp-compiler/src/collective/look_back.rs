//! A scan across the groups of one kernel, each of which waits for the totals of earlier ones.
//!
//! Groups form windows of as many as each has members. A group's slot holds the total of the group
//! before it, and that of a window's first the total of all earlier windows. So each member waits for
//! one slot, and the order of combining never depends on timing. A word has 32 bits of a total and a
//! flag, so that no fence is needed.

use super::{Combiner, Group, Segments, from_stored, get, set};
use crate::ir::BinaryOp::{Add, And, Mul, Or, Shl, Shr, Sub};
use crate::ir::CompareOp::{Eq, Le, Ne};
use crate::ir::Scalar::{U32, U64};
use crate::ir::{AtomicOp, Builder, Memory, Operation, Scalar, Statement, UnaryOp, Value};

const READY: u64 = 1 << 32;

/// Numbers are `U32`. Groups must start in the order of their numbers.
pub struct LookBack {
    /// Zeros at first.
    pub board: Memory,
    /// The word at which the first of all slots starts, and the first slot of this scan.
    pub first_word: u32,
    pub first_slot: Value,
    /// This group's number in the scan, and this thread's among its members.
    pub number: Value,
    pub member: Value,
    pub members: Segments,
    /// Whether this thread tells the group's total.
    pub leads: Value,
}

impl LookBack {
    /// Those of a slot.
    pub fn words(scalars: impl IntoIterator<Item = Scalar>) -> u32 {
        scalars.into_iter().map(|own| own.bytes().div_ceil(4)).sum()
    }

    /// The total of all earlier groups, given this one's `own`.
    pub fn run(
        &self,
        builder: &mut Builder,
        group: &mut Group,
        (by, identity): (&dyn Combiner, &[Value]),
        own: &[Value],
    ) -> Vec<Value> {
        let last = self.members.members - 1;
        let place = builder.binary_with(And, self.number, last);
        let ends_window = builder.compare_with(Eq, place, last);
        let is_inside = builder.unary(UnaryOp::Not, ends_window);
        self.tell(builder, is_inside, own);

        let window = builder.binary(Sub, self.number, place);
        let slot = builder.binary(Add, window, self.member);
        let tests = [
            builder.compare(Le, self.member, place),
            builder.compare_with(Ne, slot, 0),
        ];
        let found = Vec::from_iter(identity.iter().map(|own| builder.variable(*own)));
        let waits = builder.binary(And, tests[0], tests[1]);
        builder.if_then(waits, |builder| {
            let label = builder.label();
            let body = builder.block(|builder| {
                let (values, is_ready) = self.read(builder, slot, own);
                set(builder, &found, &values);
                builder.if_then(is_ready, |builder| builder.push(Statement::Break(label)));
            });
            builder.push(Statement::Loop { label, body });
        });
        let found = get(builder, &found);
        let [_, before] = group.scan(builder, (by, identity), found, self.members);
        let through = by.combine(builder, &before, own);
        self.tell(builder, ends_window, &through);
        before
    }

    /// Gives a function that does an atomic on each word of a slot in turn.
    fn words_of(
        &self,
        builder: &mut Builder,
        slot: Value,
        like: &[Value],
    ) -> impl FnMut(&mut Builder, AtomicOp, Value) -> Value + use<> {
        let words = Self::words(like.iter().map(|own| builder.scalar_of(*own)));
        let slot = builder.binary(Add, self.first_slot, slot);
        let (start, memory) = (builder.binary_with(Mul, slot, words), self.board);
        let mut offsets = self.first_word..;
        move |builder, op, value| {
            let index = builder.binary_with(Add, start, offsets.next().expect("they never end"));
            let operation = Operation::Atomic {
                op,
                memory,
                index,
                value,
            };
            builder.compute(U64, operation)
        }
    }

    fn tell(&self, builder: &mut Builder, condition: Value, values: &[Value]) {
        let tells = builder.binary(And, self.leads, condition);
        builder.if_then(tells, |builder| {
            let next = builder.binary_with(Add, self.number, 1);
            let mut atomic = self.words_of(builder, next, values);
            for &value in values {
                let scalar = builder.scalar_of(value).in_memory();
                let stored = builder.cast(value, scalar);
                let bits = builder.bitcast(stored, scalar.unsigned());
                let bits = builder.cast(bits, U64);
                for half in 0..Self::words([scalar]) {
                    let piece = builder.binary_with(Shr, bits, 32 * half);
                    let piece = builder.binary_with(And, piece, u32::MAX);
                    let word = builder.binary_with(Or, piece, READY);
                    atomic(builder, AtomicOp::Exchange, word);
                }
            }
        });
    }

    /// Values of the same types as `like`, and whether all have been told.
    fn read(&self, builder: &mut Builder, slot: Value, like: &[Value]) -> (Vec<Value>, Value) {
        let mut atomic = self.words_of(builder, slot, like);
        let [zero, mut flags] = [0, READY].map(|own| builder.number(U64, own));
        let values = Vec::from_iter(like.iter().map(|own| {
            let (scalar, mut bits) = (builder.scalar_of(*own), zero);
            for half in 0..Self::words([scalar]) {
                let word = atomic(builder, AtomicOp::Or, zero);
                flags = builder.binary(And, flags, word);
                let piece = builder.cast(word, U32);
                let piece = builder.cast(piece, U64);
                let piece = builder.binary_with(Shl, piece, 32 * half);
                bits = builder.binary(Or, bits, piece);
            }
            let bits = builder.cast(bits, scalar.unsigned());
            let stored = builder.bitcast(bits, scalar.in_memory());
            from_stored(builder, stored, scalar)
        }));
        (values, builder.compare_with(Ne, flags, 0))
    }
}
