//! Partial results in memory. Across a launch, one kernel stores them and a later one combines them.

use super::{Combiner, from_stored, get, set};
use crate::ir::BinaryOp::{Add, Div, Min, Mul, Sub};
use crate::ir::loops::strided;
use crate::ir::{Builder, CompareOp, Kernel, Memory, Scalar, Value};

/// How many results a thread loads at once in [`Partials::fold_in_batches`].
const BATCH: u32 = 16;

/// An array of states, with a memory for each scalar of a state.
pub struct Partials(pub(super) Vec<(Memory, Scalar)>);

impl Partials {
    pub fn new(memories: &[Memory], scalars: impl IntoIterator<Item = Scalar>) -> Self {
        Self(memories.iter().copied().zip(scalars).collect())
    }

    /// Of states whose scalars are the memories' own.
    pub fn stored_in(kernel: &Kernel, memories: &[Memory]) -> Self {
        let scalar = |own: &Memory| kernel.memories[*own].element.expect("it has one type");
        Self::new(memories, memories.iter().map(scalar))
    }

    pub fn store(&self, builder: &mut Builder, index: Value, values: &[Value]) {
        for ((memory, scalar), value) in self.0.iter().zip(values) {
            let stored = builder.cast(*value, scalar.in_memory());
            builder.store(*memory, index, stored);
        }
    }

    pub fn load(&self, builder: &mut Builder, index: Value) -> Vec<Value> {
        Vec::from_iter(self.0.iter().map(|&(memory, scalar)| {
            let stored = builder.load(scalar.in_memory(), memory, index);
            from_stored(builder, stored, scalar)
        }))
    }

    /// The total of `count` results, `stride` apart from `first` on, with no loop.
    pub(super) fn combine(
        &self,
        builder: &mut Builder,
        by: &dyn Combiner,
        first: Value,
        [count, stride]: [u32; 2],
    ) -> Vec<Value> {
        let start = self.load(builder, first);
        (1..count).fold(start, |total, nth| {
            let index = builder.binary_with(Add, first, nth * stride);
            let next = self.load(builder, index);
            by.combine(builder, &total, &next)
        })
    }

    /// Combines `start` with results `first`, `first + step` and so on below `end`, in that order.
    /// `index` says where each is. From 0 to a thread's own number, this is an exclusive scan.
    pub fn fold(
        &self,
        builder: &mut Builder,
        (by, start): (&dyn Combiner, Vec<Value>),
        range: [Value; 3],
        index: impl FnOnce(&mut Builder, Value) -> Value,
    ) -> Vec<Value> {
        if start.is_empty() {
            return start;
        }
        let totals = Vec::from_iter(start.into_iter().map(|value| builder.variable(value)));
        strided(builder, range, |builder, nth| {
            let index = index(builder, nth);
            let (old, next) = (get(builder, &totals), self.load(builder, index));
            let new = by.combine(builder, &old, &next);
            set(builder, &totals, &new);
        });
        get(builder, &totals)
    }

    /// The total of the first `count` results, which are at least one, with several loads in flight.
    pub fn fold_in_batches(
        &self,
        builder: &mut Builder,
        (by, identity): (&dyn Combiner, Vec<Value>),
        count: Value,
        index: impl Fn(&mut Builder, Value) -> Value,
    ) -> Vec<Value> {
        let last = builder.binary_with(Sub, count, 1);
        let totals = Vec::from_iter(identity.iter().map(|value| builder.variable(*value)));
        let padded = builder.binary_with(Add, count, BATCH - 1);
        let (zero, batches) = (
            builder.number(Scalar::U32, 0),
            builder.binary_with(Div, padded, BATCH),
        );
        builder.for_range(zero, batches, |builder, batch| {
            let first = builder.binary_with(Mul, batch, BATCH);
            for offset in 0..BATCH {
                let nth = builder.binary_with(Add, first, offset);
                let loaded = builder.binary(Min, nth, last);
                let index = index(builder, loaded);
                let found = self.load(builder, index).into_iter().zip(&identity);
                let exists = builder.compare(CompareOp::Le, nth, last);
                let next = Vec::from_iter(
                    found.map(|(own, nothing)| builder.select(exists, own, *nothing)),
                );
                let old = get(builder, &totals);
                let new = by.combine(builder, &old, &next);
                set(builder, &totals, &new);
            }
        });
        get(builder, &totals)
    }
}
