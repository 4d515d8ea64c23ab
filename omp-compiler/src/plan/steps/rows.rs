//! The launches of a nest whose threads share its inner loops.

use super::LoopNest;
use crate::plan::Draft;
use crate::plan::obstacle::{Obstacle, require};
use crate::plan::plain::Shared;
use crate::plan::unroll::{self, floor_power};
use crate::transform::parameters::Purpose;
use crate::transform::parameters::plain::Division;
use crate::transform::parameters::rows::{Pass, RowPhase, RowThreads, Rows, Split};

/// With so few for each thread, a compute unit holds all the threads that it can.
const LIGHT_REGISTERS: u32 = 32;

pub fn finish(nest: &LoopNest, draft: &mut Draft) -> Result<Shared, Obstacle> {
    let (problem, rows, parts) = (nest.problem, nest.request.iterations, nest.teams);
    let row_threads = RowThreads {
        members: nest.side(nest.shared[0].label).threads,
        is_across: nest.is_across(),
    };
    let adders = RowThreads {
        members: 1 << (floor_power(parts / 4).min(nest.team_size()).ilog2() / 2 * 2),
        is_across: false,
    };
    let finishers = if nest.has_scan() { row_threads } else { adders };
    let groups_of =
        |row_threads: RowThreads| rows.div_ceil((nest.team_size() / row_threads.members).into());
    let groups = groups_of(row_threads) * parts;
    require(
        groups.max(groups_of(finishers)) <= problem.max_groups(),
        "it needs more teams than it may have",
    )?;
    let counter = unroll::counter_type(problem);
    let split = (parts > 1).then(|| Split {
        parts: draft.extra(parts),
        row_threads: finishers,
    });
    let mut launches = Vec::new();
    let passes = Vec::from_iter(nest.shared.iter().enumerate().map(|(at, own)| {
        let scalars = own
            .fold
            .scalars(&problem.region.kernel, counter)
            .into_iter();
        let bytes = 8 * rows * (parts + 1);
        let scratch = Vec::from_iter(
            (scalars.filter(|_| parts > 1))
                .map(|own| draft.scratch("parts", Some(own.in_memory()), bytes)),
        );
        let has_end =
            !scratch.is_empty() || at + 1 == nest.shared.len() && nest.has_other_effects();
        let chain = nest.chain(own, draft);
        let totals = chain.filter(|own| !own.looks_back);
        launches.extend(totals.map(|_| (Purpose::Row(RowPhase::Totals(at)), groups)));
        launches.push((Purpose::Row(RowPhase::Part(at)), groups));
        launches
            .extend(has_end.then(|| (Purpose::Row(RowPhase::Finish(at)), groups_of(finishers))));
        let side = nest.side(own.label);
        Pass {
            outermost: own.outermost,
            shared: own.label,
            fold: own.fold.clone(),
            side,
            shortcuts: nest.stretch_of(own.label).shortcuts(side.run, 0),
            scratch,
            chain,
        }
    }));
    let lengths = nest.request.axes.iter();
    let sharers = match (row_threads.members, parts) {
        (1, 1) => "a thread runs the inner loops of an iteration".into(),
        (members, 1) => format!("{members} threads share the inner loops of an iteration"),
        _ => format!("{parts} teams share the inner loop of an iteration"),
    };
    let scans = if nest.has_scan() {
        ", and scan its running totals"
    } else {
        ""
    };
    let group_size = [nest.team_size(), 1, 1];
    for (purpose, groups) in split.map_or(vec![(Purpose::Main, groups)], |_| launches) {
        draft.launch(purpose, groups, group_size);
    }
    Ok(Shared {
        explanation: format!("row schedule: {sharers}, several steps at a time{scans}"),
        group_size,
        groups,
        division: Division::Rows(Rows {
            axes: Vec::from_iter(lengths.map(|own| (*own, draft.trips(problem, &[*own])))),
            outer: nest.outer(),
            count: draft.trips(problem, nest.request.axes),
            passes,
            row_threads,
            split,
            shares_memory: nest.shares_memory(),
            speculates: nest.speculates(),
            hopes_for_low_bounds: nest.speculates()
                && nest.has_bounds_from_data(&problem.facts.loops[&nest.shared[0].label])
                && unroll::has_short_buffers(problem),
            groups_per_unit: (problem.target.registers_per_unit)
                .filter(|_| nest.has_light_sparse_row())
                .map(|all| all / LIGHT_REGISTERS / nest.team_size())
                .filter(|groups| *groups > 1),
            counter,
        }),
    })
}
