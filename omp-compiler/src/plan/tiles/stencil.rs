//! Nests in which neighbouring rows read the same elements: a thread takes several rows, and loads
//! what they share once.

use super::{Cut, Shape};
use crate::analysis::{Facts, Interval};
use crate::ir::Label;
use crate::plan::Problem;
use crate::plan::lanes::floor_power;
use crate::transform::parameters::tiles::Side;

/// The widest boundary that is tried is as long as the longest inner loop, within these limits.
const MARGINS: [u64; 2] = [8, 1024];
/// The thread at each end of a row runs its lanes one by one, so short rows get no vectors.
const LEAST_VECTOR_TRIPS: u64 = 120;
const LONGEST_RUN: u32 = 8;
/// A stencil with more points is limited by its loads from the cache, and gains from more rows.
const MANY_LOADS: u64 = 16;

/// The narrowest margin on each axis inside which the most is settled, and the facts there.
pub(super) fn interior(problem: &Problem, axes: &[Label]) -> (Vec<(Label, u64)>, Facts) {
    let trips = |label: &Label| problem.facts.loops[label].most_trips;
    let inside = |margins: Vec<(Label, u64)>| {
        let limits = margins.iter().map(|(label, margin)| {
            let last = trips(label) - 1 - margin;
            (*label, Interval::new((*margin).into(), last.into()))
        });
        let facts = problem.facts_within(&Vec::from_iter(limits));
        (margins, facts)
    };
    let all = |margin: u64| {
        let each = axes
            .iter()
            .map(|label| (*label, margin.min(trips(label) / 8)));
        inside(each.collect())
    };
    // Code that the interior never reaches has nothing left to settle.
    let doubts = |(_, facts): &(_, Facts)| facts.doubts;
    let loops = problem.facts.loops.iter();
    let inner = loops.filter(|(label, own)| !axes.contains(label) && own.has_fixed_trips);
    let longest = inner.map(|(_, own)| own.most_trips).max().unwrap_or(0);
    let limit = longest.clamp(MARGINS[0], MARGINS[1]).next_power_of_two();
    let (whole, widest) = (all(0), all(limit));
    let fewest = doubts(&widest);
    if doubts(&whole) <= fewest {
        return whole;
    }
    let narrower = (0..limit.ilog2())
        .map(|power| all(1 << power))
        .find(|one| doubts(one) <= fewest);
    (0..axes.len()).fold(narrower.unwrap_or(widest), |best, at| {
        let mut margins = best.0.clone();
        margins[at].1 = 0;
        let without = inside(margins);
        if doubts(&without) <= fewest {
            without
        } else {
            best
        }
    })
}

pub(super) fn cut(shape: &Shape) -> Option<Cut> {
    let streams = shape.stretch.streams();
    let shares_rows = |label: &Label| {
        let counter = shape.facts.loops[label].counter;
        streams.iter().any(|stream| {
            let stride = stream.first.form.coefficient(counter).abs();
            !stream.first.writes() && (1..=stream.offsets.span()).contains(&stride)
        })
    };
    let axes = shape.request.axes;
    let shared: Vec<_> = (1..axes.len())
        .filter(|at| shares_rows(&axes[*at]))
        .collect();
    if shared.is_empty() || shape.problem.facts.reports() {
        return None;
    }
    let mut sides = vec![Side::ONE; axes.len()];
    if shape.trips(axes[0]) >= LEAST_VECTOR_TRIPS {
        sides[0].run = shape.stretch.run().min(LONGEST_RUN).min(shape.most_lanes());
    }
    let rows: &[u32] = match (shared.len(), sides[0].run) {
        (1, 1) if shape.stretch.loads() > MANY_LOADS => &[16],
        (1, 1) => &[8],
        (1, _) => &[4],
        (_, 1) => &[2, 4],
        _ => &[2, 2],
    };
    let mut left = shape.most_lanes() / sides[0].run;
    for (at, rows) in shared.into_iter().zip(rows).rev() {
        sides[at].run = (*rows)
            .min(left)
            .min(floor_power(shape.trips(axes[at]) / 4));
        left /= sides[at].run;
    }
    Some(shape.cut("stencil", sides))
}
