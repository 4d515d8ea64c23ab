//! Collectives: code by which threads combine values, or tell them to each other.
//!
//! | Among | Where |
//! |---|---|
//! | A sub-group or a group | [`Group`]: reductions, scans, broadcasts, and a [`Vote`] |
//! | The groups of a launch | [`Partials`], which one kernel stores and a later one folds, and a [`LookBack`] within one kernel |
//! | Copies of an array or a struct | [`copies`] |
//!
//! Each takes any [`Combiner`]. The order depends only on the launch's geometry, so every run gives
//! the same bits.
//!
//! May import: `ir`, `target`.

mod clauses;
pub mod copies;
mod grid;
mod group;
mod look_back;

pub use self::clauses::Clauses;
pub use self::grid::Partials;
pub use self::group::{BROADCAST_BYTES, Group, Segments, Vote, local_memory};
pub use self::look_back::LookBack;
use crate::ir::{BinaryOp, Builder, CompareOp, Scalar, Value, Variable};

/// Combines two states, each a list of scalars. It must be associative.
pub trait Combiner {
    fn combine(&self, builder: &mut Builder, one: &[Value], other: &[Value]) -> Vec<Value>;

    /// Only a scan takes one that does not. It then gets the earlier state first.
    fn commutes(&self) -> bool {
        true
    }
}

/// An operator for each scalar.
impl Combiner for Vec<BinaryOp> {
    fn combine(&self, builder: &mut Builder, one: &[Value], other: &[Value]) -> Vec<Value> {
        let pairs = self.iter().zip(one.iter().zip(other));
        Vec::from_iter(pairs.map(|(op, (one, other))| builder.binary(*op, *one, *other)))
    }
}

pub fn get(builder: &mut Builder, variables: &[Variable]) -> Vec<Value> {
    Vec::from_iter(variables.iter().map(|variable| builder.get(*variable)))
}

pub fn set(builder: &mut Builder, variables: &[Variable], values: &[Value]) {
    for (variable, value) in variables.iter().zip(values) {
        builder.set(*variable, *value);
    }
}

pub fn select(
    builder: &mut Builder,
    condition: Value,
    [then, otherwise]: [&[Value]; 2],
) -> Vec<Value> {
    let pairs = then.iter().zip(otherwise);
    Vec::from_iter(pairs.map(|(then, otherwise)| builder.select(condition, *then, *otherwise)))
}

/// The type of partial results, which can be stored and computed with.
pub fn carrier(scalar: Scalar) -> Scalar {
    if scalar.is_half() {
        Scalar::F32
    } else {
        scalar.in_memory()
    }
}

/// A `scalar`, from the type that stood for it.
pub fn from_stored(builder: &mut Builder, stored: Value, scalar: Scalar) -> Value {
    match scalar {
        Scalar::Bool => builder.compare_with(CompareOp::Ne, stored, 0),
        _ => builder.cast(stored, scalar),
    }
}
