//! The atomics on a report's header.
//!
//! Where a device has no 64-bit ones, the words are the same, but a thread writes their halves under a lock.

use super::{FAULT_START, Layout};
use crate::ir::BinaryOp::{Add, And, Min, Mul, Or, Shl, Shr, Sub};
use crate::ir::CompareOp::{Eq, Ge, Gt, Le, Lt, Ne};
use crate::ir::Scalar::{U32, U64};
use crate::ir::{
    AtomicOp, Builder, Builtin, Memory, Operation, Statement, UnaryOp, Value, Variable,
};
use crate::transform::plain::builtin;

/// No rank and no alarm is ever this.
const IMPOSSIBLE: u8 = 1;
/// The halves of the fault's first word.
const LOW: usize = 2 * FAULT_START;
const HIGH: usize = LOW + 1;

#[derive(Clone, Copy)]
pub struct Record {
    pub layout: Layout,
    pub memory: Memory,
}

/// The higher, the earlier. It leaves room for a byte.
fn rank(builder: &mut Builder, ordinal: Value) -> Value {
    let inverted = builder.unary(UnaryOp::Not, ordinal);
    builder.binary_with(Shl, inverted, 8)
}

/// A rank in 32 bits, which tells only the first four billion ordinals apart.
fn alarm(builder: &mut Builder, ordinal: Value) -> Value {
    let capped = builder.binary_with(Min, ordinal, u32::MAX - 2);
    let capped = builder.cast(capped, U32);
    builder.unary(UnaryOp::Not, capped)
}

fn joined(builder: &mut Builder, halves: [Value; 2]) -> Value {
    let [low, high] = halves.map(|half| builder.cast(half, U64));
    let high = builder.binary_with(Shl, high, 32);
    builder.binary(Or, high, low)
}

/// `index`, once the atomic that gave `result` is done. These devices may have no fence either.
fn after(builder: &mut Builder, result: Value, index: usize) -> Value {
    let one = builtin(builder, Builtin::GroupCount(2));
    let unforeseen_zero = builder.binary_with(Sub, one, 1);
    let zero = builder.binary(And, result, unforeseen_zero);
    builder.binary_with(Add, zero, index as u64)
}

impl Record {
    /// The place of the lock, in halves. The alarm follows it.
    fn lock(self) -> usize {
        self.layout.header_bytes() / 4 - 2
    }

    /// `index` counts numbers of `value`'s type.
    fn atomic(self, builder: &mut Builder, op: AtomicOp, index: Value, value: Value) -> Value {
        let operation = Operation::Atomic {
            op,
            memory: self.memory,
            index,
            value,
        };
        builder.compute(builder.scalar_of(value), operation)
    }

    fn atomic_at(self, builder: &mut Builder, op: AtomicOp, index: usize, value: Value) -> Value {
        let index = builder.number(U32, index as u64);
        self.atomic(builder, op, index, value)
    }

    /// Whether an earlier kernel has faulted.
    pub fn has_fault(self, builder: &mut Builder) -> Value {
        let word = self.peek(builder);
        builder.compare_with(Ne, word, 0)
    }

    /// The fault's first word, by a plain load.
    pub fn peek(self, builder: &mut Builder) -> Value {
        let mut load = |scalar, index: usize| {
            let index = builder.number(U32, index as u64);
            builder.load(scalar, self.memory, index)
        };
        match self.layout.has_lock {
            true => {
                let halves = [LOW, HIGH].map(|half| load(U32, half));
                joined(builder, halves)
            }
            false => load(U64, FAULT_START),
        }
    }

    /// The first word of the best fault so far, or a lower one.
    pub fn best(self, builder: &mut Builder) -> Value {
        if !self.layout.has_lock {
            let zero = builder.number(U64, 0);
            return self.atomic_at(builder, AtomicOp::Or, FAULT_START, zero);
        }
        // The high half is written last and read first, so it is never the newer of the two.
        let zero = builder.number(U32, 0);
        let high = self.atomic_at(builder, AtomicOp::Or, HIGH, zero);
        let index = after(builder, high, LOW);
        let low = self.atomic(builder, AtomicOp::Or, index, zero);
        joined(builder, [low, high])
    }

    /// Whether a running thread has faulted before `ordinal`, and whether any has.
    pub fn poll(self, builder: &mut Builder, best: Value, ordinal: Value) -> [Value; 2] {
        let own = rank(builder, ordinal);
        let highest = builder.binary_with(Or, own, 0xff);
        let is_overtaken = builder.compare(Gt, best, highest);
        if !self.layout.has_lock {
            return [is_overtaken, builder.compare_with(Ne, best, 0)];
        }
        let (zero, own) = (builder.number(U32, 0), alarm(builder, ordinal));
        let raised = self.atomic_at(builder, AtomicOp::Or, self.lock() + 1, zero);
        let is_earlier = builder.compare(Gt, raised, own);
        [
            builder.binary(Or, is_overtaken, is_earlier),
            builder.compare(Ne, raised, zero),
        ]
    }

    /// Lets polls see a fault that is yet to be offered. Gives true, which no compiler can foresee.
    pub fn announce(self, builder: &mut Builder, ordinal: Value) -> Value {
        let (index, value) = match self.layout.has_lock {
            true => (self.lock() + 1, alarm(builder, ordinal)),
            false => (FAULT_START, rank(builder, ordinal)),
        };
        let before = self.atomic_at(builder, AtomicOp::Max, index, value);
        builder.compare_with(Ne, before, IMPOSSIBLE)
    }

    /// Records the fault with these words, unless there is an earlier one.
    pub fn offer(self, builder: &mut Builder, ordinal: Value, fault: &[Variable]) {
        let rank = rank(builder, ordinal);
        if self.layout.has_lock {
            return self.offer_under_lock(builder, rank, fault);
        }
        // One atomic tells most threads that they are too late.
        let best = self.atomic_at(builder, AtomicOp::Max, FAULT_START, rank);
        let highest = builder.binary_with(Or, rank, 0xff);
        let leads = builder.compare(Le, best, highest);
        builder.if_then(leads, |builder| {
            each_piece(builder, rank, fault, |builder, index, piece| {
                self.atomic(builder, AtomicOp::Max, index, piece);
            });
        });
    }

    /// Every thread goes to the end of each round, so in lockstep the holder never waits for the others.
    fn offer_under_lock(self, builder: &mut Builder, rank: Value, fault: &[Variable]) {
        let label = builder.label();
        let body = builder.block(|builder| {
            let best = self.best(builder);
            let is_done = builder.compare(Ge, best, rank);
            builder.if_then(is_done, |builder| builder.push(Statement::Break(label)));
            let one = builder.number(U32, 1);
            let was_locked = self.atomic_at(builder, AtomicOp::Or, self.lock(), one);
            let (results, holds) = (
                builder.variable(was_locked),
                builder.compare_with(Eq, was_locked, 0),
            );
            builder.if_then(holds, |builder| {
                let best = self.best(builder);
                let leads = builder.compare(Lt, best, rank);
                builder.if_then(leads, |builder| {
                    self.write_halves(builder, rank, fault, results)
                });
            });
            let done = builder.get(results);
            let lock = after(builder, done, self.lock());
            self.atomic(builder, AtomicOp::And, lock, was_locked);
        });
        builder.push(Statement::Loop { label, body });
    }

    /// `results` comes to depend on every write. The host reads a rank from the first word alone.
    fn write_halves(
        self,
        builder: &mut Builder,
        rank: Value,
        fault: &[Variable],
        results: Variable,
    ) {
        each_piece(builder, rank, fault, |builder, index, piece| {
            let index = builder.binary_with(Mul, index, 2);
            let (low, before) = (builder.cast(piece, U32), builder.get(results));
            let result = self.atomic(builder, AtomicOp::Exchange, index, low);
            let all = builder.binary(Or, before, result);
            builder.set(results, all);
        });
        let (high, done) = (builder.binary_with(Shr, rank, 32), builder.get(results));
        let (index, high) = (after(builder, done, HIGH), builder.cast(high, U32));
        let result = self.atomic(builder, AtomicOp::Exchange, index, high);
        builder.set(results, result);
    }

    /// Counts a print, and gives its place among them.
    pub fn count_print(self, builder: &mut Builder) -> Value {
        let one = builder.number(if self.layout.has_lock { U32 } else { U64 }, 1);
        let place = self.atomic_at(builder, AtomicOp::Add, 0, one);
        if self.layout.has_lock {
            let carries = builder.compare_with(Eq, place, u32::MAX);
            builder.if_then(carries, |builder| {
                self.atomic_at(builder, AtomicOp::Add, 1, one);
            });
        }
        builder.cast(place, U64)
    }
}

/// Calls `write` with the index of the word for each byte of the fault, and that byte under `rank`.
fn each_piece(
    builder: &mut Builder,
    rank: Value,
    fault: &[Variable],
    write: impl Fn(&mut Builder, Value, Value),
) {
    let [zero, eight] = [0, 8].map(|number| builder.number(U64, number));
    builder.for_range(zero, eight, |builder, byte| {
        let shift = builder.binary_with(Mul, byte, 8);
        for (at, variable) in fault.iter().enumerate() {
            let word = builder.get(*variable);
            let shifted = builder.binary(Shr, word, shift);
            let piece = builder.binary_with(And, shifted, 0xff);
            let piece = builder.binary(Or, rank, piece);
            let index = builder.binary_with(Add, byte, (FAULT_START + 8 * at) as u64);
            write(builder, index, piece);
        }
    });
}
