//! Does lane by lane what the target can't do to a whole vector.

use super::rewrite::{Original, Rule, replace_values};
use super::wide::involves_wide;
use crate::ir::vectors::{from_lanes, lane_of};
use crate::ir::{Builder, Kernel, MathFn, Operation, Value};
use crate::{Language, Target};

pub fn run(kernel: &mut Kernel, target: &Target) -> bool {
    let has_vector_arithmetic = target.language != Language::CudaC;
    replace_values(
        kernel,
        &Scalarize {
            has_vector_arithmetic,
            splits_signed: target.quirks.drops_negations_in_extremes,
            splits_trigonometry: target.quirks.miscomputes_vector_trigonometry,
        },
    )
}

struct Scalarize {
    has_vector_arithmetic: bool,
    /// `signs` mends only scalars.
    splits_signed: bool,
    splits_trigonometry: bool,
}

impl Rule for Scalarize {
    fn wants(&self, old: &Kernel, value: Value) -> bool {
        let is_vector = old.type_of(value).lanes > 1;
        match old.operation(value) {
            Operation::Get(_)
            | Operation::Load { .. }
            | Operation::Compose(_)
            | Operation::Bitcast(_) => false,
            Operation::Math(MathFn::Sin | MathFn::Cos | MathFn::Tan, _)
                if self.splits_trigonometry =>
            {
                is_vector
            }
            Operation::Unary(..) | Operation::Binary(..)
                if self.splits_signed && old.type_of(value).scalar.is_signed() =>
            {
                is_vector
            }
            Operation::ShuffleXor { .. } => is_vector,
            _ => is_vector && (!self.has_vector_arithmetic || involves_wide(old, value)),
        }
    }

    fn replace(&self, builder: &mut Builder, _: &Kernel, original: Original) -> Value {
        from_lanes(builder, original.ty.lanes, |builder, lane| {
            let mut operation = original.operation.clone();
            operation.for_each_operand(|operand| *operand = lane_of(builder, *operand, lane));
            builder.compute(original.ty.scalar, operation)
        })
    }
}
