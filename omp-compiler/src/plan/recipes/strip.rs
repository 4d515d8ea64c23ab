//! Nests with long inner loops that a thread runs itself, in strips of several iterations.
//!
//! Where neighbouring iterations of the nest read the same elements, as under a long filter, a
//! thread takes each strip for several of them. A recurrence has one, and gains its vectors.

use super::Outcome;
use crate::analysis::{Access, LoopFacts};
use crate::ir::Label;
use crate::plan::obstacle::Obstacle::Unsuited;
use crate::plan::obstacle::require;
use crate::plan::steps::LoopNest;
use crate::plan::steps::Step::{self, Split, Unroll, Vectorize};
use crate::plan::unroll::floor_power;

const LONGEST: u32 = 32;
/// The statements of one iteration's strip.
const STATEMENTS: f64 = 512.0;
/// A loop inside a long one is unrolled up to here, if it reads the same again each time.
const MOST_KEPT: u64 = 128;
/// What a thread's iterations may keep in registers.
const KEPT_BYTES: u32 = 576;
/// The iterations of a thread that slide over the same elements, and of one that only shares a table.
const SLIDING_COPIES: u32 = 16;
const SHARING_COPIES: u32 = 4;

fn moves(access: &Access, range: &LoopFacts) -> bool {
    access.form.coefficient(range.counter) != 0
}

fn is_inside(inner: &LoopFacts, outer: &LoopFacts) -> bool {
    inner.depth > outer.depth
        && outer.accesses.start <= inner.accesses.start
        && inner.accesses.end <= outer.accesses.end
}

/// A step for each long inner loop.
fn inner_steps(nest: &LoopNest) -> Vec<Step<'static>> {
    let (facts, long) = (nest.facts(), nest.stretch().long_loops);
    let of = |label: &Label| &facts.loops[label];
    let along = of(&nest.request.axes[0]);
    let is_kept = |own: &LoopFacts| {
        let mut around = long.iter().map(of).filter(|outer| is_inside(own, outer));
        own.most_trips <= MOST_KEPT
            && own.work * own.most_trips as f64 <= 4.0 * STATEMENTS
            && around.any(|outer| {
                let mut inside = facts.accesses[own.accesses.clone()].iter();
                inside.any(|one| moves(one, own) && moves(one, along) && !moves(one, outer))
            })
    };
    let step = |label: &Label| {
        let own = of(label);
        let fitting = floor_power(((STATEMENTS / own.work.max(1.0)) as u64).min(own.most_trips));
        let has_strips = |inner| is_inside(inner, own) && !is_kept(inner);
        match long.iter().map(of).any(has_strips) {
            _ if is_kept(own) => Unroll(*label, own.most_trips as u32),
            true => Split(*label, 1),
            false => Split(*label, fitting.min(LONGEST)),
        }
    };
    long.iter().map(step).collect()
}

/// Each access inside a loop that `steps` cut into strips, with that loop, if it moves with it.
fn streamed<'a>(nest: &LoopNest<'a>, steps: &[Step]) -> Vec<(&'a Access, &'a LoopFacts)> {
    let facts = nest.facts();
    let loops = steps.iter().filter_map(|step| match step {
        Split(label, _) => Some(&facts.loops[label]),
        _ => None,
    });
    let inside = |own: &'a LoopFacts| {
        (facts.accesses[own.accesses.clone()].iter()).map(move |one| (one, own))
    };
    let moving = |(access, range): &(&Access, &LoopFacts)| facts.stride(access, range) != Some(0);
    loops.flat_map(inside).filter(moving).collect()
}

/// If neighbours share all that the long loops read, the axes along which they slide over it.
fn sliding_axes(nest: &LoopNest, steps: &[Step]) -> Option<Vec<usize>> {
    let (facts, axes) = (nest.facts(), nest.request.axes);
    let stride = |access, label: &Label| Some(facts.stride(access, &facts.loops[label])?.abs());
    let streamed = Some(streamed(nest, steps)).filter(|all| !all.is_empty())?;
    let own = streamed
        .into_iter()
        .filter(|own| stride(own.0, &axes[0]) != Some(0));
    let axis = |(access, range)| {
        let step = facts.stride(access, range)?.abs();
        axes.iter()
            .position(|label| stride(access, label) == Some(step))
    };
    own.map(axis).collect()
}

pub fn shared_strips(nest: &mut LoopNest) -> Outcome {
    let axes = nest.request.axes;
    // With fewer iterations, threads had better share the inner loop.
    require(nest.has_long_loops() && nest.fills(1), Unsuited)?;
    let steps = inner_steps(nest);
    let sliding = sliding_axes(nest, &steps).ok_or(Unsuited)?;
    require(
        nest.trips(axes[0]) >= nest.tuning().lockstep_threads.into(),
        "its rows are too short",
    )?;
    steps.into_iter().try_for_each(|step| nest.apply(step))?;
    let wanted = match sliding.is_empty() {
        true => (KEPT_BYTES / nest.stretch().bytes().max(1)).min(SHARING_COPIES),
        false => SLIDING_COPIES,
    };
    let most = floor_power(wanted.into()).min(nest.most_copies());
    let mut copies = (0..=most.ilog2()).map(|power| most >> power);
    let copies = copies.find(|copies| nest.fills(*copies)).unwrap_or(1);
    let run = Some(nest.stretch().run())
        .filter(|run| *run <= copies)
        .unwrap_or(1);
    nest.apply(Vectorize(axes[0], run))?;
    let more = copies / run;
    let has_room = |at: &usize| nest.trips(axes[*at]) >= u64::from(4 * more);
    match sliding.into_iter().filter(has_room).max() {
        // Along a row with no vectors, only adjacent iterations save loads.
        Some(at) if at > 0 || run == 1 => nest.apply(Unroll(axes[at], more))?,
        _ if nest.trips(axes[0]) >= u64::from(8 * copies * nest.threads()) => {
            nest.apply(Split(axes[0], more))?;
        }
        _ => {}
    }
    nest.bind_threads()
}

pub fn own_strips(nest: &mut LoopNest) -> Outcome {
    let steps = inner_steps(nest);
    let streamed = streamed(nest, &steps);
    let is_linear = |(access, _): &(&Access, _)| {
        let mut own = streamed.iter().filter(|own| std::ptr::eq(own.0, *access));
        own.all(|(_, range)| nest.facts().stride(access, range).is_some())
    };
    let has_lengths = steps.iter().any(|step| matches!(step, Split(_, 2..)));
    require(has_lengths && streamed.iter().any(is_linear), Unsuited)?;
    steps.into_iter().try_for_each(|step| nest.apply(step))?;
    nest.bind_threads()
}
