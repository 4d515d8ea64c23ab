//! The launch of a nest in which a team takes a tile of the parallel loops.

use super::{LoopNest, cover};
use crate::analysis::Access;
use crate::ir::Label;
use crate::plan::Draft;
use crate::plan::obstacle::{Obstacle, require};
use crate::plan::plain::{self, Shared};
use crate::plan::unroll::{self, floor_power};
use crate::transform::parameters::Purpose;
use crate::transform::parameters::plain::Division;
use crate::transform::parameters::tiles::{Axis, Side, Staging, Tiling};

/// The one whose alignment matters most.
fn main_access<'a>(nest: &LoopNest<'a>) -> Option<&'a Access> {
    let (facts, along) = (nest.facts(), nest.order[0]);
    let is_dense = |access: &&Access| facts.stride(access, &facts.loops[&along]) == Some(1);
    let dense = nest.stretch().accesses.iter().filter(is_dense);
    dense.min_by_key(|access| !access.writes())
}

/// Vectors of two do not always pay for a skew.
pub const LEAST_SKEWED_RUN: u32 = 4;

/// Those that give the main access the same alignment in every row.
pub fn skews(nest: &LoopNest) -> Option<Vec<(Label, u32)>> {
    let (main, loops) = (main_access(nest)?, &nest.facts().loops);
    let longest = i128::from(nest.problem.target.vector_bytes / main.scalar.bytes()).max(1);
    let skew = |label: &Label| (-main.form.coefficient(loops[label].counter)).rem_euclid(longest);
    let each = nest.order[1..].iter().map(|own| (*own, skew(own) as u32));
    nest.is_rectangular().then(|| each.collect())
}

/// By how many iterations the tiles must start early, for the main access to start each aligned.
fn shift(nest: &LoopNest) -> u32 {
    let along = nest.order[0];
    let main = main_access(nest).filter(|_| nest.records.is_empty());
    let shift = main.map_or(0, |access| {
        let line = i128::from(nest.tuning().line_bytes / access.scalar.bytes());
        let longest = i128::from(floor_power(nest.trips(along) / 8));
        access.form.constant.rem_euclid(line.min(longest)) as u32
    });
    // A thread's first row may start almost a run late, and its others as much again.
    let run = nest.side(along).run;
    let latest = if nest.skews.is_empty() {
        0
    } else {
        2 * (run - 1)
    };
    shift + latest.saturating_sub(shift).next_multiple_of(run)
}

pub fn finish(nest: &LoopNest, name: &str, draft: &mut Draft) -> Result<Shared, Obstacle> {
    let (problem, shift) = (nest.problem, shift(nest));
    let sides = Vec::from_iter(nest.order.iter().map(|label| nest.side(*label)));
    let shift_of = |label: Label| u64::from(if label == nest.order[0] { shift } else { 0 });
    let tiles = |label: Label| {
        (nest.trips(label) + shift_of(label)).div_ceil(nest.side(label).extent().into())
    };
    let total = (nest.order.iter().copied().map(tiles)).fold(1, u64::saturating_mul);
    let threads: u32 = sides.iter().map(|side| side.threads).product();
    let most = nest.request.most_groups(problem, threads);
    require(total < 1 << 31, "it is too long")?;
    require(
        most > 0,
        "too few threads can have a copy of its `reduction`",
    )?;
    let shortcuts = nest.stretch().shortcuts(sides[0].run, shift);
    let margins = &nest.interior().margins;
    let axes =
        Vec::from_iter(
            nest.order.iter().map(|&label| Axis {
                label,
                tiles: draft.extra(tiles(label)),
                trips: match nest.is_rectangular() {
                    true => draft.trips(problem, &[label]),
                    false => draft.extra(nest.trips(label)),
                },
                margin: draft
                    .extra((margins.iter().find(|own| own.0 == label)).map_or(0, |own| own.1)),
                shift: draft.extra(shift_of(label)),
                skew: (nest.skews.iter().find(|own| own.0 == label))
                    .map_or(0, |own| own.1 % sides[0].run),
            }),
        );
    let staging = (!nest.staged.is_empty()).then(|| {
        let [fast, slow] = cover([sides[1].extent(), sides[0].extent()], threads);
        Staging {
            loads: nest.staged.clone(),
            sides: [&[slow, fast], &sides[2..]].concat(),
        }
    });
    let records = nest.records.iter().cloned();
    let takes_several = nest.request.is_persistent || total > most;
    draft.launch(Purpose::Main, total.min(most), [threads, 1, 1]);
    Ok(Shared {
        explanation: match nest.copies() == 1 && !shortcuts.strips.is_empty() {
            true => plain::explain(problem, sides.len(), name),
            false => explain(name, &sides, !shortcuts.alignments.is_empty()),
        },
        group_size: [threads, 1, 1],
        groups: total.min(most),
        division: Division::Tiles(Tiling {
            axes,
            shortcuts,
            counter: unroll::counter_type(problem),
            tiles: takes_several.then(|| draft.extra(total)),
            innermost: nest.innermost.label,
            is_rectangular: nest.is_rectangular(),
            sides,
            staging,
            records: Vec::from_iter(records.map(|(own, start)| (own, draft.extra(start)))),
        }),
    })
}

fn explain(name: &str, sides: &[Side], has_vectors: bool) -> String {
    let list = |measure: fn(Side) -> u32| {
        Vec::from_iter(sides.iter().rev().map(|side| measure(*side).to_string())).join("×")
    };
    let vectors = if has_vectors {
        ", with vector accesses"
    } else {
        ""
    };
    format!(
        "{name} schedule: a team takes {} iterations at a time and a thread {}{vectors}",
        list(Side::extent),
        list(Side::copies),
    )
}
