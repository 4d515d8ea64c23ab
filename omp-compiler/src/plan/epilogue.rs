//! Plans the kernel that follows a nest: it combines the reductions, and runs the rest of the region.

use super::{Draft, Problem};
use crate::analysis::nest::root_reductions;
use crate::collective::carrier;
use crate::transform::parameters::{Epilogue, Purpose};

/// The local memory that a schedule must leave to the reductions.
pub fn local_bytes(problem: &Problem) -> u32 {
    u32::from(problem.nest.has_epilogue) * (16 << 10)
}

/// Whatever the nest's schedule, each group of its last kernel leaves a partial result.
pub fn plan(problem: &Problem, draft: &mut Draft) {
    let purposes = draft
        .program
        .launches()
        .map(|(at, own)| (draft.kernels[at].purpose, *own));
    let last = purposes
        .filter(|own| !matches!(own.0, Purpose::Merge(_)))
        .last();
    let Some((follows, geometry)) = last.filter(|_| problem.nest.has_epilogue) else {
        return;
    };
    let (kernel, groups) = (&problem.region.kernel, u64::from(geometry.groups[0]));
    let partials = Vec::from_iter(root_reductions(kernel).iter().map(|own| {
        let scalar = carrier(kernel.variables[own.variable].scalar);
        draft.scratch("partials", Some(scalar), groups * u64::from(scalar.bytes()))
    }));
    let threads = if partials.is_empty() {
        1
    } else {
        geometry.group_size.iter().product()
    };
    draft.launch(Purpose::Epilogue, 1, [threads, 1, 1]);
    draft.epilogue = Some(Epilogue {
        follows,
        partials,
        groups: draft.extra(groups),
        threads,
    });
}
