//! Rewrites a region whose dependences are undecided into one that threads may share.

mod claims;
pub(super) mod updates;

use super::parameters::guards::Guard;
use crate::Region;
use crate::ir::{Constant, Kernel, Operation, Scalar};

/// The buffers and the parameters that it adds follow the region's.
pub(crate) fn apply(region: &Region, guard: &Guard) -> Region {
    match guard {
        Guard::Atomics(loads) => updates::guard(region.clone(), loads),
        Guard::Claims(claims) => claims::insert(region.clone(), claims),
    }
}

/// The kernel, or a copy for each of its runs if the claims take two.
pub(super) fn runs(kernel: Kernel, guards: &[Guard]) -> Vec<Kernel> {
    let Some(position) = guards.iter().find_map(Guard::pass) else {
        return vec![kernel];
    };
    let is_pass = |value: &_| *kernel.operation(*value) == Operation::Parameter(position);
    let pass = kernel.values.iter().map(|(value, _)| value).find(is_pass);
    let pass = pass.expect("the claims have added it");
    let run = |(number, suffix)| {
        let mut own = kernel.clone();
        own.values[pass].operation =
            Operation::Constant(Constant::from_integer(Scalar::U64, number));
        own.name += suffix;
        own
    };
    [(0, "_claims"), (1, "")].map(run).into()
}
