//! Rewrites a scheduled kernel into the part of the IR that the target's language says directly.
//!
//! Every pass keeps the kernel's meaning. Afterwards:
//! - each value, variable and label is introduced once, and each value is used;
//! - nothing is wider than 64 bits, and nothing is cast from or compared as `Bool`;
//! - a float that is cast to an integer is in range;
//! - bit counts, high products and atomics have 32 or 64 bits, and shuffles are of one `U32`;
//! - there is no `Fits` or `TrailingZeros`, and no atomic on private memory;
//! - only CUDA C has atomics on floats;
//! - for SPIR-V, there is no `Not` or `Xor` of a `Bool`;
//! - for CUDA C, vectors are only moved, and only by aligned accesses.
//!
//! May import: `ir`, `target`, `interpret`, `analysis`.

mod accesses;
mod atomics;
mod choices;
mod differences;
mod exact;
mod expand;
mod flatten;
mod fuse;
mod jumps;
mod offsets;
mod ordered;
mod outline;
mod overflow;
mod races;
mod rewrite;
mod rings;
mod scalarize;
mod selects;
mod signs;
#[cfg(test)]
mod tests;
mod uniform;
mod wide;

use std::collections::HashSet;

use crate::Target;
use crate::ir::{Kernel, Label, Value, remove_dead_code, verify};
use outline::Name;
pub(crate) use outline::{Lengths, outline};

/// Gives whether it may have changed the kernel.
type Pass = fn(&mut Kernel, &Target) -> bool;

const PASSES: [(&str, Pass); 17] = [
    ("dead code", dead_code),
    ("selects", selects::run),
    ("fuse", fuse::run),
    ("jumps", jumps::run),
    ("flatten", flatten::run),
    ("exact", exact::run),
    ("ordered", ordered::run),
    ("overflow", overflow::run),
    ("scalarize", scalarize::run),
    ("wide", wide::run),
    ("signs", signs::run),
    ("atomics", atomics::run),
    ("expand", expand::run),
    ("accesses", accesses::run),
    ("offsets", offsets::run),
    ("uniform", uniform::run),
    ("dead code", dead_code),
];

fn dead_code(kernel: &mut Kernel, _: &Target) -> bool {
    remove_dead_code(kernel);
    true
}

/// `kernel` must be valid, and have no `Check` or `Print`.
pub fn legalize(kernel: &Kernel, target: &Target) -> Kernel {
    let mut kernel = rewrite::copy(kernel);
    for (name, pass) in PASSES {
        if pass(&mut kernel, target)
            && cfg!(debug_assertions)
            && let Err(error) = verify(&kernel)
        {
            panic!("after the pass `{name}`: {error}");
        }
    }
    kernel
}

/// What a driver must not optimise.
#[derive(Default)]
pub(crate) struct Volatile {
    /// Of memory and of variables.
    pub reads: HashSet<Value>,
    pub counters: HashSet<Label>,
}

impl Volatile {
    /// The kernel must have no functions yet.
    pub fn of(kernel: &Kernel, target: &Target) -> Self {
        let mut reads = races::loads_to_read_once(kernel);
        if target.quirks.misvectorises_circular_buffers {
            reads.extend(rings::loads(kernel));
        }
        if target.quirks.misvectorises_differences {
            reads.extend(differences::reads(kernel));
        }
        let counters = choices::volatile_counters(kernel, target);
        Self { reads, counters }
    }
}
