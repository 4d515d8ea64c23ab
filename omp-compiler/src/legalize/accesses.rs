//! Splits the vector accesses that can't be made whole: unaligned ones in CUDA C, and loads that
//! must be volatile.

use std::collections::HashSet;

use super::Volatile;
use super::rewrite::{Original, Place, Rule, rewrite};
use crate::ir::vectors::{from_lanes, lane_of};
use crate::ir::{BinaryOp, Builder, Kernel, Scalar, Type, Value};
use crate::{Language, Target};

pub fn run(kernel: &mut Kernel, target: &Target) -> bool {
    let has_vectors = kernel.values.iter().any(|(_, value)| value.ty.lanes > 1);
    if has_vectors {
        let rule = SplitAccesses {
            has_unaligned: target.language != Language::CudaC,
            read_once: Volatile::of(kernel, target).reads,
        };
        *kernel = rewrite(kernel, &rule);
    }
    has_vectors
}

struct SplitAccesses {
    has_unaligned: bool,
    read_once: HashSet<Value>,
}

/// The index is widened first, since the vector may reach past the end of its type.
fn lane_place(builder: &mut Builder, vector: Place, lane: u32) -> Place {
    let first = builder.cast(vector.index, Scalar::I64);
    Place {
        index: builder.binary_with(BinaryOp::Add, first, lane),
        ..vector
    }
}

impl Rule for SplitAccesses {
    fn wants(&self, old: &Kernel, value: Value) -> bool {
        old.type_of(value).lanes > 1
            && Place::of(old.operation(value)).is_some_and(|place| {
                !(place.aligned || self.has_unaligned) || self.read_once.contains(&value)
            })
    }

    fn replace(&self, builder: &mut Builder, _: &Kernel, original: Original) -> Value {
        let place = Place::of(&original.operation).expect("only loads are wanted");
        from_lanes(builder, original.ty.lanes, |builder, lane| {
            lane_place(builder, place, lane).load(builder, original.ty.scalar)
        })
    }

    fn store(&self, builder: &mut Builder, place: Place, value: Value, ty: Type) {
        if ty.lanes == 1 || place.aligned || self.has_unaligned {
            return place.store(builder, value);
        }
        for lane in 0..ty.lanes {
            let scalar = lane_of(builder, value, lane);
            lane_place(builder, place, lane).store(builder, scalar);
        }
    }
}
