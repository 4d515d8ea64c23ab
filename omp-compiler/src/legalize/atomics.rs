//! Lowers the atomics that devices lack: those on private memory, those under 32 bits, and most of
//! those on floats.

use super::rewrite::{Original, Rule, replace_values};
use crate::Target;
use crate::ir::BinaryOp::{And, Mul, Shl, Shr, Xor};
use crate::ir::{
    AtomicOp, Builder, CompareOp, Constant, Kernel, MathFn, Memory, Operation, Scalar, Space,
    Statement, Value,
};

/// CUDA's sum of `f32`s in a buffer flushes subnormal numbers. With a term of 2^-100 or more, a subnormal is
/// lost in the rounding anyway, and the sum is never one.
const LEAST_NATIVE_TERM: f32 = f32::from_bits((127 - 100) << 23);

pub fn run(kernel: &mut Kernel, target: &Target) -> bool {
    let adds_floats = target.has_float_atomic_add();
    replace_values(kernel, &LowerAtomics { adds_floats })
}

struct LowerAtomics {
    adds_floats: bool,
}

fn is_private(kernel: &Kernel, memory: Memory) -> bool {
    matches!(kernel.memories[memory].space, Space::Private { .. })
}

impl Rule for LowerAtomics {
    fn wants(&self, old: &Kernel, value: Value) -> bool {
        let scalar = old.type_of(value).scalar;
        matches!(*old.operation(value), Operation::Atomic { memory, .. }
            if is_private(old, memory) || scalar.bytes() < 4 || scalar.is_float())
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
        let is_local = matches!(builder.kernel.memories[memory].space, Space::Local { .. });
        match original.ty.scalar {
            _ if is_private(&builder.kernel, memory) => update.in_place(builder),
            Scalar::F64 if self.adds_floats => builder.compute(original.ty, original.operation),
            Scalar::F32 if self.adds_floats && is_local => {
                builder.compute(original.ty, original.operation)
            }
            Scalar::F32 if self.adds_floats => update.natively_unless_tiny(builder, original),
            Scalar::F32 | Scalar::F64 => update.through_bits(builder),
            _ => update.within_word(builder),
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

    fn natively_unless_tiny(&self, builder: &mut Builder, original: Original) -> Value {
        let size = builder.math(MathFn::Abs, &[self.value]);
        let least = builder.constant(Constant::from_float(Scalar::F32, LEAST_NATIVE_TERM.into()));
        let is_tiny = builder.compare(CompareOp::Lt, size, least);
        let old = builder.variable(least);
        let keep = |builder: &mut Builder, found: Value| builder.set(old, found);
        builder.if_else(
            is_tiny,
            |builder| {
                let found = self.through_bits(builder);
                keep(builder, found);
            },
            |builder| {
                let found = builder.compute(original.ty, original.operation);
                keep(builder, found);
            },
        );
        builder.get(old)
    }

    /// It compares bits and not numbers, so a NaN can't keep it going.
    fn through_bits(&self, builder: &mut Builder) -> Value {
        let scalar = builder.scalar_of(self.value);
        let seen = builder.load(scalar, self.memory, self.index);
        let first_guess = builder.bitcast(seen, scalar.unsigned());
        let found = self.swap_until_alone(builder, self.index, first_guess, |builder, guess| {
            let old = builder.bitcast(guess, scalar);
            let new = self.applied_to(builder, old);
            builder.bitcast(new, scalar.unsigned())
        });
        builder.bitcast(found, scalar)
    }

    /// Replaces the word at `index` by what `change` makes of it, and gives the word it replaced.
    fn swap_until_alone(
        &self,
        builder: &mut Builder,
        index: Value,
        first_guess: Value,
        change: impl FnOnce(&mut Builder, Value) -> Value,
    ) -> Value {
        let (word, label) = (builder.variable(first_guess), builder.label());
        let body = builder.block(|builder| {
            let guess = builder.get(word);
            let swap = Operation::Atomic {
                op: AtomicOp::CompareExchange(guess),
                memory: self.memory,
                index,
                value: change(builder, guess),
            };
            let found = builder.compute(builder.scalar_of(guess), swap);
            builder.set(word, found);
            let swapped = builder.compare(CompareOp::Eq, found, guess);
            builder.if_then(swapped, |builder| builder.push(Statement::Break(label)));
        });
        builder.push(Statement::Loop { label, body });
        builder.get(word)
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
        let found = self.swap_until_alone(builder, word_index, first_guess, |builder, guess| {
            let old = field_of(builder, guess);
            let new = self.applied_to(builder, old);
            let change = builder.binary(Xor, old, new);
            let change = builder.cast(change, scalar.unsigned());
            let change = builder.cast(change, Scalar::U32);
            let change = builder.binary(Shl, change, shift);
            builder.binary(Xor, guess, change)
        });
        field_of(builder, found)
    }
}
