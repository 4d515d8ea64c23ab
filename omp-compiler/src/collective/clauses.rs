//! The numbers of `reduction` clauses, as the state of a collective.

use super::{Combiner, carrier, from_stored};
use crate::ir::{BinaryOp, Builder, Constant, Reduction, Value};

/// Their values are in their [`carrier`] types.
#[derive(Clone, Copy)]
pub struct Clauses<'a>(pub &'a [Reduction]);

impl Combiner for Clauses<'_> {
    fn combine(&self, builder: &mut Builder, one: &[Value], other: &[Value]) -> Vec<Value> {
        Vec::from_iter(self.0.iter().map(|own| own.op)).combine(builder, one, other)
    }
}

impl Clauses<'_> {
    pub fn identities(self, builder: &mut Builder) -> Vec<Value> {
        Vec::from_iter(self.0.iter().map(|own| {
            let scalar = carrier(builder.kernel.variables[own.variable].scalar);
            builder.constant(Constant::identity(own.op, scalar))
        }))
    }

    /// Has this thread accumulate from nothing.
    pub fn start(self, builder: &mut Builder) {
        for own in self.0 {
            let scalar = builder.kernel.variables[own.variable].scalar;
            // Their identity is NaN, which `if x > m { m = x }` never leaves.
            if !(scalar.is_float() && matches!(own.op, BinaryOp::Min | BinaryOp::Max)) {
                let identity = builder.constant(Constant::identity(own.op, scalar));
                builder.set(own.variable, identity);
            }
        }
    }

    pub fn get(self, builder: &mut Builder) -> Vec<Value> {
        Vec::from_iter(self.0.iter().map(|own| {
            let value = builder.get(own.variable);
            builder.cast(value, carrier(builder.scalar_of(value)))
        }))
    }

    pub fn set(self, builder: &mut Builder, values: &[Value]) {
        for (own, value) in self.0.iter().zip(values) {
            let value = from_stored(
                builder,
                *value,
                builder.kernel.variables[own.variable].scalar,
            );
            builder.set(own.variable, value);
        }
    }

    /// Combines the variables with `totals`.
    pub fn take_in(self, builder: &mut Builder, totals: &[Value]) {
        let old = self.get(builder);
        let new = self.combine(builder, &old, totals);
        self.set(builder, &new);
    }
}
