//! Finds the margin inside which a nest's boundary conditions all go one way.

use crate::analysis::{Facts, Interval};
use crate::ir::Label;
use crate::plan::Problem;

/// The widest boundary that is tried is as long as the longest inner loop, within these limits.
const MARGINS: [u64; 2] = [8, 1024];

#[derive(Default)]
pub struct Interior {
    pub(super) margins: Vec<(Label, u64)>,
    /// `None` if nothing more is known there than in the whole nest.
    pub(super) facts: Option<Facts>,
}

impl Interior {
    pub(super) fn find(problem: &Problem, axes: &[Label]) -> Self {
        let (margins, facts) = narrowest(problem, axes);
        match axes.iter().all(|label| facts.loops.contains_key(label)) {
            true => Self {
                margins,
                facts: Some(facts),
            },
            // Only the edges run the nest.
            false => Self::default(),
        }
    }
}

/// The narrowest margin on each axis inside which the most is settled, and the facts there.
fn narrowest(problem: &Problem, axes: &[Label]) -> (Vec<(Label, u64)>, Facts) {
    let trips = |label: &Label| problem.facts.loops[label].most_trips;
    let shortest = |label: &Label| match problem.is_rectangular(axes) {
        true => problem.least_trips(*label),
        false => trips(label),
    };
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
            .map(|label| (*label, margin.min(shortest(label) / 8)));
        inside(each.collect())
    };
    // Code that the interior never reaches has nothing left to settle.
    let unsettled = |(_, facts): &(_, Facts)| facts.unsettled;
    let loops = problem.facts.loops.iter();
    let inner = loops.filter(|(label, own)| !axes.contains(label) && own.has_fixed_trips);
    let longest = inner.map(|(_, own)| own.most_trips).max().unwrap_or(0);
    let limit = longest.clamp(MARGINS[0], MARGINS[1]).next_power_of_two();
    let (whole, widest) = (all(0), all(limit));
    let fewest = unsettled(&widest);
    if unsettled(&whole) <= fewest {
        return whole;
    }
    let narrower = (0..limit.ilog2())
        .map(|power| all(1 << power))
        .find(|one| unsettled(one) <= fewest);
    (0..axes.len()).fold(narrower.unwrap_or(widest), |best, at| {
        let mut margins = best.0.clone();
        margins[at].1 = 0;
        let without = inside(margins);
        if unsettled(&without) <= fewest {
            without
        } else {
            best
        }
    })
}
