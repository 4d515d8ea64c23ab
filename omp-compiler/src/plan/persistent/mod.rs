//! Plans the persistent schedule: one kernel runs a region's parallel loops in turn, with barriers
//! between them. It has one team, or as many as can be resident at once.

mod cost;

use std::collections::HashSet;
use std::slice;

use super::obstacle::{Obstacle, require};
use super::unroll::floor_power;
use super::{Draft, Launch, Problem, faults, polls};
use crate::DeviceClass;
use crate::analysis::nest::Level;
use crate::analysis::phases;
use crate::collective::carrier;
use crate::ir::structure::walk;
use crate::ir::{For, Scalar, Statement};
use crate::transform::parameters::persistent::{Persistent, Phase};
use crate::transform::parameters::{Purpose, Schedule};
use cost::Cost;

/// What the schedule has to beat.
#[derive(Clone, Copy)]
pub enum Rival {
    /// A launch for each phase. They cost the host so many microseconds in an iteration of its loop.
    Launches(f64),
    OneTeam,
}

pub fn plan(problem: &Problem, rival: Rival) -> Result<Launch, Obstacle> {
    let (kernel, facts, target) = (&problem.region.kernel, problem.facts, problem.target);
    require(target.class == DeviceClass::Gpu, Obstacle::Unsuited)?;
    require(!facts.prints, "it prints")?;
    let mut nests = Vec::new();
    phases::find(kernel, facts, &kernel.body, &mut nests)?;
    let (teams, threads) = size(problem, &nests, rival)?;
    let mut draft = Draft::new(kernel);
    let arrivals = (teams > 1).then(|| draft.scratch("arrivals", Some(Scalar::U32), 4));
    (draft.program.scratch.values_mut()).for_each(|own| own.is_zeroed = true);
    let each = nests
        .iter()
        .map(|levels| phase(problem, levels, (teams, threads), &mut draft));
    let persistent = Persistent {
        threads,
        phases: each.collect::<Result<_, _>>()?,
        arrivals,
    };
    draft.launch(Purpose::Main, teams, [threads, 1, 1]);
    draft.explanation = match teams {
        1 => format!("persistent schedule: one team of {threads} threads runs every loop"),
        _ => format!("persistent schedule: {teams} teams of {threads} threads run every loop"),
    };
    let mut launch = Launch::new(problem, facts, Schedule::Persistent(persistent), draft);
    // A sum outside the phases may be the host's own, whose bits it must have.
    let mut inside = HashSet::new();
    for levels in &nests {
        walk(&levels[0].body, |statement| {
            if let Statement::Let(value) = statement {
                inside.insert(*value);
            }
        });
    }
    launch.plan.fused.retain(|own| inside.contains(&own[0]));
    Ok(launch)
}

/// The teams, and the threads of each.
fn size(problem: &Problem, nests: &[Vec<&For>], rival: Rival) -> Result<(u64, u32), Obstacle> {
    let costs = Vec::from_iter(nests.iter().map(|levels| Cost::of(problem, levels)));
    let widest = costs.iter().map(|own| own.iterations as u64).max();
    let (widest, target) = (widest.ok_or("it has no parallel loop")?, problem.target);
    let (units, tuning) = (u64::from(target.compute_units), &target.tuning);
    let threads = |wanted: u64| {
        let most = tuning.large_group_size.min(problem.max_group_size());
        floor_power(wanted.max(tuning.lockstep_threads.into()).min(most.into()))
    };
    // The barriers of the largest team cost more than a few more turns of each thread.
    let alone = (
        1,
        threads(
            widest
                .min((tuning.large_group_size / 2).into())
                .max(widest / 8),
        ),
    );
    let each = threads((2 * widest / units).max(tuning.group_size.into()));
    let teams = widest
        .div_ceil(each.into())
        .min(units)
        .min(problem.max_groups());
    let may_meet = target.has_grid_barriers && target.sub_group_size.is_some_and(|own| own <= each);
    let total =
        |time: &dyn Fn(&Cost) -> f64| costs.iter().map(|own| own.runs * time(own)).sum::<f64>();
    let time = |size| total(&|own| own.persistent(problem, size));
    let best = Some((teams, each)).filter(|own| may_meet && time(*own) < time(alone));
    match rival {
        Rival::OneTeam => best.filter(|own| own.0 > 1).ok_or(Obstacle::Unsuited),
        Rival::Launches(overhead) => {
            let (best, runs) = (best.unwrap_or(alone), costs.iter().map(|own| own.runs));
            let launches =
                overhead * runs.fold(f64::INFINITY, f64::min) + total(&|own| own.alone(problem));
            require(time(best) < launches, "a launch for each region is faster").map(|()| best)
        }
    }
}

fn phase(
    problem: &Problem,
    levels: &[&For],
    (teams, threads): (u64, u32),
    draft: &mut Draft,
) -> Result<Phase, Obstacle> {
    let (kernel, facts) = (&problem.region.kernel, problem.facts);
    let code = &Statement::For(levels[0].clone());
    let (code, labels) = (
        slice::from_ref(code),
        Vec::from_iter(levels.iter().map(|own| own.label)),
    );
    let may_fault = facts.may_fault(code);
    if may_fault {
        let shared = Vec::from_iter(labels.iter().map(|&label| Level {
            label,
            is_parallel: true,
            is_directed: true,
        }));
        require(
            polls::in_nest(kernel, code, facts, &shared).is_empty(),
            "it has a check that is not proved, and a loop that could run long after that has failed",
        )?;
        faults::number(problem, code, &labels, draft);
    }
    let (mut left, lockstep) = (
        teams * u64::from(threads),
        problem.target.tuning.lockstep_threads.into(),
    );
    let mut widths = Vec::from_iter(labels.iter().enumerate().rev().map(|(depth, label)| {
        let wanted = match facts.loops[label].most_trips {
            _ if depth == 0 => left,
            trips if trips > lockstep => trips.checked_next_multiple_of(lockstep).unwrap_or(trips),
            trips => trips,
        };
        let width = wanted.min(left);
        left /= width;
        (*label, draft.extra(width))
    }));
    widths.reverse();
    let reductions = levels[0].sharing.iter().flat_map(|own| &own.reductions);
    let scalars = reductions.map(|own| carrier(kernel.variables[own.variable].scalar));
    let scalars = scalars
        .chain(may_fault.then_some(Scalar::U32))
        .filter(|_| teams > 1);
    Ok(Phase {
        levels: widths,
        may_fault,
        partials: Vec::from_iter(
            scalars.map(|own| draft.scratch("partials", Some(own), 2 * teams * 8)),
        ),
    })
}
