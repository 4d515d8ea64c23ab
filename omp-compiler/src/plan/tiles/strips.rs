//! Nests with long inner loops that a thread runs itself, in strips of several iterations.
//!
//! Where neighbouring iterations of the nest read the same elements, as under a long filter, a
//! thread's lanes take each strip together. A recurrence has one lane, and gains its vectors.

use super::{Cut, Shape};
use crate::analysis::{Access, Facts, LoopFacts};
use crate::ir::structure::{breaks_out, walk};
use crate::ir::{For, Label, Statement};
use crate::plan::Problem;
use crate::plan::lanes::{LEAST_THREADS, Stretch, floor_power};
use crate::plan::plain::Request;
use crate::transform::parameters::tiles::Side;

const LONGEST: u32 = 32;
/// The statements of one lane's strip.
const STATEMENTS: f64 = 512.0;
/// A loop inside a long one is unrolled up to here, if it reads the same again each time.
const MOST_KEPT: u64 = 128;
/// What a thread's lanes may keep in registers.
const KEPT_BYTES: u32 = 576;
/// The lanes of a thread that slide over the same elements, and of one that only shares a table.
const SLIDING_LANES: u32 = 16;
const SHARING_LANES: u32 = 4;

fn moves(access: &Access, range: &LoopFacts) -> bool {
    access.form.coefficient(range.counter) != 0
}

fn is_inside(inner: &LoopFacts, outer: &LoopFacts) -> bool {
    inner.depth > outer.depth
        && outer.accesses.start <= inner.accesses.start
        && inner.accesses.end <= outer.accesses.end
}

/// Gives each long loop of the stretch its strips. `None` if one can't have any.
pub(super) fn divide(
    (problem, facts): (&Problem, &Facts),
    request: &Request,
    innermost: &For,
    stretch: &mut Stretch,
) -> Option<()> {
    (!request.is_persistent && !problem.facts.reports()).then_some(())?;
    let mut long = Vec::new();
    walk(&innermost.body, |statement| match statement {
        Statement::For(range) if stretch.long_loops.contains(&range.label) => long.push(range),
        _ => {}
    });
    let of = |range: &For| &facts.loops[&range.label];
    let is_regular = |range: &&For| {
        of(range).has_fixed_trips && of(range).most_trips < 1 << 31 && !breaks_out(range)
    };
    long.iter().all(is_regular).then_some(())?;
    let along = &facts.loops[&request.axes[0]];
    let is_kept = |own: &LoopFacts| {
        let mut around = long.iter().filter(|outer| is_inside(own, of(outer)));
        own.most_trips <= MOST_KEPT
            && own.work * own.most_trips as f64 <= 4.0 * STATEMENTS
            && around.any(|outer| {
                let mut inside = facts.accesses[own.accesses.clone()].iter();
                inside.any(|one| moves(one, own) && moves(one, along) && !moves(one, of(outer)))
            })
    };
    let (kept, cut): (Vec<&For>, Vec<_>) = long.iter().partition(|own| is_kept(of(own)));
    let whole = |own: &&For| (own.label, of(own).most_trips as u32);
    stretch.unrolled.extend(kept.iter().map(whole));
    let length = |range: &&For| {
        let own = of(range);
        let fitting = floor_power(((STATEMENTS / own.work.max(1.0)) as u64).min(own.most_trips));
        let has_strips = cut.iter().any(|inner| is_inside(of(inner), own));
        (
            range.label,
            if has_strips { 1 } else { fitting.min(LONGEST) },
        )
    };
    stretch.strips = cut.iter().map(length).collect();
    Some(())
}

/// Each access that moves with a long loop, and those loops.
fn streamed<'a>(shape: &Shape<'a>) -> Vec<(&'a Access, Vec<&'a LoopFacts>)> {
    let loops = shape.stretch.strips.iter();
    let loops = loops.map(|own| &shape.facts.loops[&own.0]);
    let with = |access: &'a Access| {
        let moving = |range: &&LoopFacts| {
            shape.facts.accesses[range.accesses.clone()]
                .as_ptr_range()
                .contains(&std::ptr::from_ref(access))
                && shape.facts.stride(access, range) != Some(0)
        };
        (access, Vec::from_iter(loops.clone().filter(moving)))
    };
    let all = shape.stretch.accesses.iter().map(with);
    all.filter(|own| !own.1.is_empty()).collect()
}

/// If neighbours share all that the long loops read, the axes along which they slide over it.
fn sliding_axes(shape: &Shape) -> Option<Vec<usize>> {
    let (facts, axes) = (shape.facts, shape.request.axes);
    let stride = |access, label: &Label| Some(facts.stride(access, &facts.loops[label])?.abs());
    let mut sliding = Vec::new();
    for (access, loops) in streamed(shape) {
        if stride(access, &axes[0]) != Some(0) {
            for range in loops {
                let step = facts.stride(access, range)?.abs();
                let is_alike = |label| stride(access, label) == Some(step);
                sliding.push(axes.iter().position(is_alike)?);
            }
        }
    }
    Some(sliding)
}

/// `fills` tells whether the device has enough threads if each has so many lanes.
pub(super) fn shared(shape: &Shape, fills: impl Fn(u32) -> bool) -> Option<Cut> {
    let sliding = sliding_axes(shape).filter(|_| !streamed(shape).is_empty())?;
    (shape.trips(shape.request.axes[0]) >= LEAST_THREADS.into()).then_some(())?;
    let wanted = match sliding.is_empty() {
        true => (KEPT_BYTES / shape.stretch.bytes().max(1)).min(SHARING_LANES),
        false => SLIDING_LANES,
    };
    let most = floor_power(wanted.into()).min(shape.most_lanes());
    let mut lanes = (0..=most.ilog2()).map(|power| most >> power);
    let lanes = lanes.find(|lanes| fills(*lanes))?;
    let run = Some(shape.stretch.run()).filter(|run| *run <= lanes);
    let mut sides = vec![Side::ONE; shape.request.axes.len()];
    sides[0].run = run.unwrap_or(1);
    let more = lanes / sides[0].run;
    let has_room = |at: &usize| shape.trips(shape.request.axes[*at]) >= u64::from(4 * more);
    match sliding.into_iter().filter(has_room).max() {
        Some(at @ 1..) => sides[at].run = more,
        // Without vectors, only adjacent lanes save loads.
        Some(_) if sides[0].run == 1 => sides[0].run = more,
        _ if shape.trips(shape.request.axes[0]) >= u64::from(8 * lanes * shape.threads) => {
            sides[0].repeats = more;
        }
        _ => {}
    }
    Some(shape.cut("strip", sides))
}

pub(super) fn alone(shape: &Shape) -> Option<Cut> {
    let has_lengths = shape.stretch.strips.iter().any(|own| own.1 > 1);
    let is_linear = |(access, loops): &(&Access, Vec<&LoopFacts>)| {
        (loops.iter()).all(|range| shape.facts.stride(access, range).is_some())
    };
    (has_lengths && streamed(shape).iter().any(is_linear)).then(|| shape.cut("strip", Vec::new()))
}
