//! Plans the schedules in which a group takes a tile of the parallel loops, and each of its threads
//! several iterations, so that enough loads are in flight to keep a GPU's memory busy.

mod map;
mod records;
mod stencil;
mod strips;
mod transpose;

use super::lanes::{self, LEAST_THREADS, Stretch, floor_power};
use super::plain::{self, Request, Shared, group_shape};
use super::{Draft, Problem};
use crate::analysis::{Access, Facts};
use crate::ir::structure::{any, find_loop, walk};
use crate::ir::{For, Label, Statement};
use crate::transform::parameters::plain::Division;
use crate::transform::parameters::tiles::{Axis, Side, Staging, Tiling};

/// The most statements that the lanes of a thread have together.
const MOST_STATEMENTS: f64 = 8192.0;
/// Those of each load that only check and compute its index, and so don't last.
const INDEXING: f64 = 6.0;
/// With fewer groups for each compute unit, more threads do better than more lanes.
const LEAST_GROUPS: u64 = 2;

/// What a class of nests decides.
struct Cut {
    name: &'static str,
    axes: Vec<Label>,
    sides: Vec<Side>,
    staging: Option<Staging>,
    records: records::Placed,
}

/// The nest, as its interior looks.
struct Shape<'a> {
    problem: &'a Problem<'a>,
    request: &'a Request<'a>,
    facts: &'a Facts,
    innermost: &'a For,
    stretch: Stretch<'a>,
    threads: u32,
}

impl Shape<'_> {
    fn trips(&self, label: Label) -> u64 {
        self.problem.facts.loops[&label].most_trips
    }

    fn most_lanes(&self) -> u32 {
        let work = |label: &Label| self.facts.loops[label].work;
        let strips = self.stretch.strips.iter();
        let strips = strips.map(|(label, length)| (work(label), *length));
        let own = match strips.clone().map(|own| own.0).reduce(f64::min) {
            // A loop around other strips has their whole work in its own, so it is left out.
            Some(lightest) => (strips.filter(|own| own.1 > 1))
                .map(|(work, length)| work * f64::from(length))
                .sum::<f64>()
                .max(lightest),
            None => {
                let whole = work(&self.innermost.label);
                (whole - INDEXING * self.stretch.loads() as f64).max(whole / 2.0)
            }
        };
        floor_power((MOST_STATEMENTS / own.max(1.0)) as u64)
    }

    /// A cut along the request's axes, with the group's threads shared out among `sides`.
    fn cut(&self, name: &'static str, mut sides: Vec<Side>) -> Cut {
        let axes = self.request.axes.to_vec();
        sides.resize(axes.len(), Side::ONE);
        let each = axes.iter().zip(&sides);
        let needed = each.map(|(label, side)| self.trips(*label).div_ceil(side.lanes().into()));
        let shape = group_shape(&Vec::from_iter(needed), self.threads);
        for (side, threads) in sides.iter_mut().zip(shape) {
            side.threads = threads;
        }
        Cut {
            name,
            axes,
            sides,
            staging: None,
            records: Vec::new(),
        }
    }
}

/// Which nests to take.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    /// Only those with long inner loops whose loads neighbouring iterations share.
    SharedStrips,
    Any,
}

pub(super) fn plan(
    problem: &Problem,
    request: &Request,
    wanted: Wanted,
    draft: &mut Draft,
) -> Option<Shared> {
    let innermost = find_loop(&problem.region.kernel.body, request.levels.last()?.label);
    let threads = floor_power(problem.max_group_size().min(request.group_size).into());
    let units = u64::from(problem.target.compute_units);
    let fills =
        |lanes: u32| request.iterations >= LEAST_GROUPS * units * u64::from(lanes * threads);
    let along = request.axes[0];
    let body = (
        problem.facts.loops.get(&innermost.label)?,
        &innermost.body[..],
    );
    let whole = Stretch::new(problem, problem.facts, body, along, &[]);
    let is_candidate = match (wanted, whole.long_loops.is_empty()) {
        (Wanted::SharedStrips, is_short) => !is_short && fills(1),
        (Wanted::Any, is_short) => !is_short || fills(2),
    };
    if threads < LEAST_THREADS || !is_candidate || !is_tileable(problem, request, innermost) {
        return None;
    }
    let (margins, facts) = stencil::interior(problem, request.axes);
    let range = facts.loops.get(&innermost.label)?;
    facts.loops.get(&along)?;
    let mut stretch = Stretch::new(problem, &facts, (range, &innermost.body), along, &[]);
    let has_strips = !stretch.long_loops.is_empty();
    if has_strips {
        strips::divide((problem, &facts), request, innermost, &mut stretch)?;
    }
    let shape = Shape {
        problem,
        request,
        facts: &facts,
        innermost,
        stretch,
        // Small groups spread few iterations over every compute unit.
        threads: if fills(1) { threads } else { LEAST_THREADS },
    };
    let cut = match (wanted, has_strips) {
        (Wanted::SharedStrips, _) => strips::shared(&shape, fills)?,
        (Wanted::Any, true) => strips::alone(&shape)?,
        (Wanted::Any, false) => transpose::cut(&shape)
            .or_else(|| records::cut(&shape))
            .or_else(|| stencil::cut(&shape))
            .or_else(|| map::cut(&shape))
            .filter(|cut| fills(cut.sides.iter().map(|side| side.lanes()).product()))?,
    };
    let margin = |label: Label| {
        margins
            .iter()
            .find(|own| own.0 == label)
            .map_or(0, |own| own.1)
    };
    finish(&shape, cut, margin, draft)
}

fn is_tileable(problem: &Problem, request: &Request, innermost: &For) -> bool {
    let (facts, kernel) = (problem.facts, &problem.region.kernel);
    let is_regular = request.levels.iter().all(|level| {
        let range = &facts.loops[&level.label];
        level.is_parallel && range.is_known && range.most_trips < 1 << 48
    });
    // A thread stops at its first fault, so it must meet its iterations in their serial order.
    let serial = request.levels.iter().rev().map(|level| &level.label);
    let is_rectangular = request.axes.iter().all(|own| facts.loops[own].is_uniform);
    let keeps_order =
        !facts.reports() || !facts.prints && is_rectangular && serial.eq(request.axes);
    // Lanes take turns, so a loop that waits for another iteration would wait for ever.
    let waits = any(&innermost.body, |statement| {
        matches!(statement, Statement::Loop { .. } | Statement::Fence)
    });
    let mut statements = 0.0;
    walk(&kernel.body, |_| statements += 1.0);
    is_regular
        && keeps_order
        && !waits
        && problem.nest.twins.is_empty()
        && statements < MOST_STATEMENTS / 2.0
}

/// By how many iterations the tiles must start early, for the main access to start each aligned.
fn shift(shape: &Shape, along: Label) -> u32 {
    const LINE_BYTES: i128 = 128;
    let range = &shape.facts.loops[&along];
    let is_dense = |access: &&Access| shape.facts.stride(access, range) == Some(1);
    let main = shape.stretch.accesses.iter().filter(is_dense);
    let main = main.min_by_key(|access| !access.writes());
    // A lane before the first iteration has no place in the order of faults.
    main.filter(|_| !shape.problem.facts.reports())
        .map_or(0, |access| {
            let line = LINE_BYTES / i128::from(access.scalar.bytes());
            let longest = i128::from(floor_power(shape.trips(along) / 8));
            access.form.constant.rem_euclid(line.min(longest)) as u32
        })
}

fn finish(
    shape: &Shape,
    cut: Cut,
    margin: impl Fn(Label) -> u64,
    draft: &mut Draft,
) -> Option<Shared> {
    let (problem, along) = (shape.problem, cut.axes[0]);
    let shift = match cut.records.is_empty() {
        true => shift(shape, along),
        false => 0,
    };
    let shift_of = |label: Label| u64::from(if label == along { shift } else { 0 });
    let tiles = |(label, side): (&Label, &Side)| {
        (shape.trips(*label) + shift_of(*label)).div_ceil(side.extent().into())
    };
    let counts: Vec<u64> = cut.axes.iter().zip(&cut.sides).map(tiles).collect();
    let total = counts.iter().copied().fold(1, u64::saturating_mul);
    let threads: u32 = cut.sides.iter().map(|side| side.threads).product();
    let most = shape.request.most_groups(problem, threads);
    if total >= 1 << 31 || most == 0 {
        return None;
    }
    let mut stretch = shape.stretch.clone();
    stretch.along = along;
    let shortcuts = stretch.shortcuts(cut.sides[0].run, shift);
    let axes = cut.axes.iter().zip(counts).map(|(label, tiles)| Axis {
        label: *label,
        tiles: draft.extra(tiles),
        trips: draft.extra(shape.trips(*label)),
        margin: draft.extra(margin(*label)),
        shift: draft.extra(shift_of(*label)),
    });
    let axes = axes.collect();
    let records = cut.records.iter().cloned();
    let is_uniform = |label: &Label| problem.facts.loops[label].is_uniform;
    let takes_several = shape.request.is_persistent || total > most;
    let is_alone = cut.sides.iter().all(|side| side.lanes() == 1);
    Some(Shared {
        explanation: match is_alone && !shortcuts.strips.is_empty() {
            true => plain::explain(problem, cut.axes.len(), cut.name),
            false => explain(&cut, !shortcuts.phases.is_empty()),
        },
        group_size: [threads, 1, 1],
        launches: vec![(crate::transform::parameters::Purpose::Main, total.min(most))],
        division: Division::Tiles(Tiling {
            axes,
            shortcuts,
            counter: lanes::counter_type(problem),
            tiles: takes_several.then(|| draft.extra(total)),
            innermost: shape.innermost.label,
            is_rectangular: cut.axes.iter().all(is_uniform),
            sides: cut.sides,
            staging: cut.staging,
            records: Vec::from_iter(records.map(|(own, start)| (own, draft.extra(start)))),
        }),
    })
}

fn explain(cut: &Cut, has_vectors: bool) -> String {
    let list = |measure: fn(Side) -> u32| {
        let sides = cut.sides.iter().rev();
        Vec::from_iter(sides.map(|side| measure(*side).to_string())).join("×")
    };
    format!(
        "{} schedule: a team takes {} iterations at a time and a thread {}{}",
        cut.name,
        list(Side::extent),
        list(Side::lanes),
        if has_vectors {
            ", with vector accesses"
        } else {
            ""
        }
    )
}
