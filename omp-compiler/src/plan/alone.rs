//! Warns of the loops that were asked to be parallel, and that one thread of a device runs.

use super::Problem;
use super::checked::is_checking;
use crate::analysis::nest::root_position;
use crate::analysis::teams::{covered_loops, shared_loops};
use crate::ir::For;
use crate::transform::parameters::Schedule;

/// `obstacle` is what keeps the region's first such loop on one thread, if anything does.
pub fn warnings(problem: &Problem, schedule: &Schedule, obstacle: Option<&str>) -> Vec<String> {
    let (region, nest) = (problem.region, problem.nest);
    let is_one_nest = matches!(schedule, Schedule::Plain(_));
    if is_checking(problem.target) || is_one_nest && !nest.has_epilogue {
        return Vec::new();
    }
    let mut body = region.kernel.body.clone();
    region.teamwork.restore(&mut body, &|_| true);
    let root = root_position(&region.kernel).unwrap_or(0);
    let (block, mut reason) = match schedule {
        Schedule::Serial => (&body[..], obstacle),
        Schedule::Team(_) => (&body[..], None),
        _ => (&body[root + 1..], None),
    };
    let otherwise = match schedule {
        Schedule::Team(_) => "its iterations are not proved independent",
        _ => "it follows another parallel loop in its region: give each loop a region of its own",
    };
    let is_shared = |range: &For| match schedule {
        Schedule::Team(team) => (team.depths.iter()).any(|own| own.0 == range.label && own.1 > 0),
        _ => false,
    };
    let (mut warnings, mut inner) = (Vec::new(), Vec::new());
    for range in shared_loops(block) {
        let Some(sharing) = range.sharing.as_ref().filter(|own| !own.is_simd()) else {
            continue;
        };
        if inner.contains(&range.label) {
            continue;
        }
        let directed = [vec![range], shared_loops(&range.body)].concat();
        inner.extend(directed.iter().map(|own| own.label));
        let repeats = |own: &&For| {
            (problem.facts.loops.get(&own.label)).is_some_and(|own| own.most_trips > 1)
        };
        let at = region.sites[sharing.site].location.to_string();
        let is_told = |warning: &String| warning.contains(&at);
        let own = nest.reasons.iter().find(|own| own.0 == range.label);
        let because = reason.take().or(own.map(|own| own.1)).unwrap_or(otherwise);
        if covered_loops(range).iter().any(repeats)
            && !directed.into_iter().any(is_shared)
            && !nest.warnings.iter().any(is_told)
        {
            warnings.push(format!(
                "the loop at {at} runs in order, on one thread of the device, because {because}"
            ));
        }
    }
    // Its clauses have cost the only such loop its directive.
    if let (Schedule::Serial, Some(because)) = (schedule, region.teamwork.obstacle)
        && inner.is_empty()
        && nest.warnings.is_empty()
    {
        let name = &region.kernel.name;
        warnings.push(format!(
            "the loop in {name} runs in order, on one thread of the device, because {because}"
        ));
    }
    warnings
}
