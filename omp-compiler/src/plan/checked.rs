//! Plans the interpreter's schedule: one thread takes every iteration, and all are watched.
//!
//! A race then shows whichever threads a GPU would have given its two iterations to.

use super::{Draft, Problem};
use crate::analysis::teams::{covered_loops, parallel_depth, shared_loops};
use crate::transform::parameters::Purpose;
use crate::transform::parameters::Schedule;
use crate::{DeviceClass, Language, Target};

pub fn is_checking(target: &Target) -> bool {
    (target.language, target.class) == (Language::Ir, DeviceClass::Cpu)
}

/// `None` for any other device, and for an interpreter that passes for a GPU.
pub fn plan(problem: &Problem, draft: &mut Draft) -> Option<Schedule> {
    if !is_checking(problem.target) {
        return None;
    }
    let kernel = &problem.region.kernel;
    let levels = problem.nest.levels.iter();
    let parallel = levels.filter(|level| level.is_parallel && level.is_directed);
    let mut labels = Vec::from_iter(parallel.map(|level| level.label));
    let mut shared = shared_loops(&kernel.body);
    shared.retain(|range| !problem.nest.ordered.contains(&range.label));
    for directed in shared {
        let depth = parallel_depth(kernel, problem.facts, directed);
        let covered = covered_loops(directed).into_iter();
        labels.extend(covered.take(depth).map(|range| range.label));
    }
    labels.sort_unstable();
    labels.dedup();
    draft.launch(Purpose::Main, 1, [1; 3]);
    draft.explanation = format!(
        "checked schedule: one thread runs the region, and watches for races in {} of its loops",
        labels.len()
    );
    Some(Schedule::Checked(labels))
}
