//! Sorts a nest's loops into rows, columns, reduction loops and batches.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::slice;

use crate::analysis::{Access, Anchor, LoopFacts};
use crate::ir::Label;
use crate::plan::{Draft, Problem};
use crate::transform::parameters::contraction::{Axis, Extent, Stride};

pub type Loop = (Label, LoopFacts);

/// The loops of one axis, outermost first.
#[derive(Clone, Default)]
pub struct Loops(pub Vec<Loop>);

fn stride(access: &Access, (_, range): &Loop) -> i128 {
    access.form.coefficient(range.counter)
}

impl Loops {
    pub fn new(problem: &Problem, labels: &[Label]) -> Self {
        let loops = &problem.facts.loops;
        Self(
            labels
                .iter()
                .map(|label| (*label, loops[label].clone()))
                .collect(),
        )
    }

    pub fn has(&self, label: Label) -> bool {
        self.0.iter().any(|own| own.0 == label)
    }

    pub fn trips(&self) -> u64 {
        let each = self.0.iter().map(|(_, range)| range.most_trips);
        each.fold(1, u64::saturating_mul)
    }

    pub fn moves(&self, access: &Access) -> bool {
        self.0.iter().any(|range| stride(access, range) != 0)
    }

    /// The innermost loop that has several iterations.
    pub fn fastest(&self) -> Option<&Loop> {
        self.0.iter().rfind(|(_, range)| range.most_trips > 1)
    }

    /// How far the access moves from one place along the axis to the next, at most places.
    pub fn step(&self, access: &Access) -> i128 {
        self.fastest().map_or(0, |range| stride(access, range))
    }

    /// How many of the innermost loops move the access evenly, and their iterations.
    fn even_part(&self, access: &Access) -> (usize, i128) {
        let (step, mut trips) = (self.step(access), 1);
        let even = self.0.iter().rev().take_while(|range| {
            let is_even =
                range.1.most_trips == 1 || step.checked_mul(trips) == Some(stride(access, range));
            if is_even {
                trips = trips.saturating_mul(range.1.most_trips.into());
            }
            is_even
        });
        (even.count(), trips)
    }

    pub fn strides(&self, access: &Access, draft: &mut Draft) -> Vec<Stride> {
        let strides = match self.even_part(access).0 == self.0.len() {
            true => vec![self.step(access)],
            false => self.0.iter().map(|range| stride(access, range)).collect(),
        };
        let planned = strides.into_iter().map(|stride| match stride {
            0 => Stride::Zero,
            1 => Stride::One,
            _ => Stride::Other(draft.extra(stride as u64)),
        });
        planned.collect()
    }

    /// Whether `width` neighbours along the axis always make an aligned vector.
    pub fn aligns(&self, access: &Access, width: u32) -> bool {
        let divides = |number: i128| number % i128::from(width) == 0;
        let (loops, trips) = self.even_part(access);
        let dense = &self.0[self.0.len() - loops..];
        let mut others = (access.form.terms.iter())
            .filter(|term| dense.iter().all(|(_, range)| range.counter != term.0));
        self.step(access) == 1
            && divides(trips)
            && divides(access.form.constant)
            && others.all(|term| divides(term.1))
    }

    /// There must be fewer than 2^31 iterations.
    pub fn axis(&self, anchors: &HashMap<Label, Anchor<i128>>, draft: &mut Draft) -> Axis {
        let count = draft.extra(self.trips());
        let loops = self.0.iter().enumerate().map(|(at, (label, range))| {
            let shift = range.most_trips.next_power_of_two().ilog2();
            let factor = (1u64 << (31 + shift)).div_ceil(range.most_trips);
            Extent {
                label: *label,
                count: match self.0.len() {
                    1 => count,
                    _ => draft.extra(range.most_trips),
                },
                reciprocal: (at > 0).then(|| [factor, shift.into()].map(|one| draft.extra(one))),
                anchor: anchors.get(label).map(|anchor| match anchor {
                    Anchor::Index(first) => Anchor::Index(draft.extra(*first as u64)),
                    Anchor::Outer(outer, first) => {
                        Anchor::Outer(*outer, draft.extra(*first as u64))
                    }
                    Anchor::End => Anchor::End,
                }),
            }
        });
        Axis {
            loops: loops.collect(),
            count,
        }
    }
}

/// Rows, columns and batches. Loops that move the same streams go together, the two such sets with
/// the most reuse are the sides, and columns lie closest together in the output.
pub fn sides(problem: &Problem, parallel: &Loops, streams: &[Vec<&Access>]) -> Option<[Loops; 3]> {
    let output_stride = |range: &Loop| {
        let inside = &problem.facts.accesses[parallel.0[0].1.accesses.clone()];
        let stores = inside.iter().filter(|one| one.writes());
        stores.map(|store| stride(store, range).abs()).min()
    };
    let moved = |range: &Loop| Vec::from_iter(streams.iter().map(|one| stride(one[0], range) != 0));
    let mut loops = parallel.0.clone();
    loops.sort_by_key(|range| Reverse(output_stride(range)));
    let like = |one: &Loop| {
        let same = loops.iter().filter(|other| moved(other) == moved(one));
        let all = Loops(same.cloned().collect());
        if all.trips() < 1 << 31 {
            all
        } else {
            Loops(slice::from_ref(one).to_vec())
        }
    };
    let has_own = |one: &Loop, other: &Loop| {
        let mut both = moved(one).into_iter().zip(moved(other));
        both.any(|(one, other)| one && !other)
    };
    let pairs = loops
        .iter()
        .flat_map(|one| loops.iter().map(move |other| [one, other]))
        .filter(|[one, other]| has_own(one, other) && has_own(other, one));
    let best = pairs.max_by_key(|[row, column]| {
        let reuse = like(row).trips().min(128) * like(column).trips().min(128);
        (reuse, Reverse(output_stride(column)))
    });
    let [rows, columns] = best?.map(like);
    let batches = (loops.iter()).filter(|range| !rows.has(range.0) && !columns.has(range.0));
    let batches = Loops(batches.cloned().collect());
    Some([rows, columns, batches])
}
