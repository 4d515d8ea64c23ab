//! Lowers the atomics that devices lack: those on private memory, and those under 32 bits.

use super::rewrite::{Original, Rule, replace_values};
use crate::Target;
use crate::ir::BinaryOp::{And, Mul, Shl, Shr, Xor};
use crate::ir::{
    AtomicOp, Builder, CompareOp, Kernel, Memory, Operation, Scalar, Space, Statement, Value,
};

pub fn run(kernel: &mut Kernel, _: &Target) -> bool {
    replace_values(kernel, &LowerAtomics)
}

struct LowerAtomics;

fn is_private(kernel: &Kernel, memory: Memory) -> bool {
    matches!(kernel.memories[memory].space, Space::Private { .. })
}

impl Rule for LowerAtomics {
    fn wants(&self, old: &Kernel, value: Value) -> bool {
        matches!(*old.operation(value), Operation::Atomic { memory, .. }
            if is_private(old, memory) || old.type_of(value).bytes() < 4)
    }

    fn replace(&self, builder: &mut Builder, _: &Kernel, original: Original) -> Value {
        let Operation::Atomic {
            op,
            memory,
            index,
            value,
        } = original.operation
        else {
            unreachable!("only atomics are wanted")
        };
        let update = Update {
            op,
            memory,
            index,
            value,
        };
        if is_private(&builder.kernel, memory) {
            update.in_place(builder)
        } else {
            update.within_word(builder)
        }
    }
}

struct Update {
    op: AtomicOp,
    memory: Memory,
    index: Value,
    value: Value,
}

impl Update {
    fn applied_to(&self, builder: &mut Builder, old: Value) -> Value {
        match (self.op, self.op.binary()) {
            (_, Some(op)) => builder.binary(op, old, self.value),
            (AtomicOp::CompareExchange(expected), _) => {
                let matches = builder.compare(CompareOp::Eq, old, expected);
                builder.select(matches, self.value, old)
            }
            _ => self.value,
        }
    }

    fn in_place(&self, builder: &mut Builder) -> Value {
        let scalar = builder.scalar_of(self.value);
        let element = builder.kernel.memories[self.memory].element;
        let stored = element.unwrap_or(scalar);
        let old = builder.load(stored, self.memory, self.index);
        let old = builder.bitcast(old, scalar);
        let new = self.applied_to(builder, old);
        let new = builder.bitcast(new, stored);
        builder.store(self.memory, self.index, new);
        old
    }

    /// Swaps the aligned word around the integer until no other thread comes between. The word's
    /// other bytes keep their values. A buffer's allocation always holds its last word whole.
    fn within_word(&self, builder: &mut Builder) -> Value {
        let scalar = builder.scalar_of(self.value);
        let info = &mut builder.kernel.memories[self.memory];
        info.element = None;
        if let Space::Local { bytes } = &mut info.space {
            *bytes = bytes.next_multiple_of(4);
        }
        let per_word = 4 / scalar.bytes();
        let word_index = builder.binary_with(Shr, self.index, per_word.ilog2());
        let position = builder.cast(self.index, Scalar::U32);
        let position = builder.binary_with(And, position, per_word - 1);
        let shift = builder.binary_with(Mul, position, scalar.bits());
        let field_of = |builder: &mut Builder, word| {
            let field = builder.binary(Shr, word, shift);
            builder.cast(field, scalar)
        };

        let first_guess = builder.number(Scalar::U32, 0);
        let (word, label) = (builder.variable(first_guess), builder.label());
        let body = builder.block(|builder| {
            let guess = builder.get(word);
            let old = field_of(builder, guess);
            let new = self.applied_to(builder, old);
            let change = builder.binary(Xor, old, new);
            let change = builder.cast(change, scalar.unsigned());
            let change = builder.cast(change, Scalar::U32);
            let change = builder.binary(Shl, change, shift);
            let swap = Operation::Atomic {
                op: AtomicOp::CompareExchange(guess),
                memory: self.memory,
                index: word_index,
                value: builder.binary(Xor, guess, change),
            };
            let found = builder.compute(Scalar::U32, swap);
            builder.set(word, found);
            let swapped = builder.compare(CompareOp::Eq, found, guess);
            builder.if_then(swapped, |builder| builder.push(Statement::Break(label)));
        });
        builder.push(Statement::Loop { label, body });
        let found = builder.get(word);
        field_of(builder, found)
    }
}
