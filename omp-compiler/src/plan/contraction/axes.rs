//! Sorts a nest's loops into rows, columns, reduction loops and batches.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::slice;

use crate::analysis::{Access, Anchor, LoopFacts};
use crate::ir::structure::{self, any, find_loop, outer_assignments, walk};
use crate::ir::{For, Label, Operation, Statement};
use crate::plan::{Draft, Problem};
use crate::transform::parameters::contraction::{Axis, Extent, Stride};

pub type Loop<'a> = (Label, &'a LoopFacts);

/// The loops of one axis, outermost first.
#[derive(Clone, Default)]
pub struct Loops<'a>(pub Vec<Loop<'a>>);

fn stride(access: &Access, (_, range): &Loop) -> i128 {
    access.form.coefficient(range.counter)
}

impl<'a> Loops<'a> {
    pub fn new(problem: &Problem<'a>, labels: &[Label]) -> Self {
        let loops = &problem.facts.loops;
        Self(labels.iter().map(|label| (*label, &loops[label])).collect())
    }

    pub fn trips(&self) -> u64 {
        let each = self.0.iter().map(|(_, range)| range.most_trips);
        each.fold(1, u64::saturating_mul)
    }

    pub fn moves(&self, access: &Access) -> bool {
        self.0.iter().any(|range| stride(access, range) != 0)
    }

    /// How far the access moves from one place along the axis to the next, at most places.
    pub fn step(&self, access: &Access) -> i128 {
        let mut moving = self.0.iter().filter(|(_, range)| range.most_trips > 1);
        moving.next_back().map_or(0, |range| stride(access, range))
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

/// The parallel loops, and the loop that does most of a result's work with those that it is made of.
pub fn parallel_and_ordered(problem: &Problem) -> Option<[Vec<Label>; 2]> {
    let (body, loops) = (&problem.region.kernel.body, &problem.facts.loops);
    let levels = |is_parallel: bool| {
        let levels = problem.nest.levels.iter();
        let chosen = levels.filter(|level| level.is_parallel == is_parallel);
        Vec::from_iter(chosen.map(|level| level.label))
    };
    let (parallel, ordered) = (levels(true), levels(false));
    if parallel.len() < 2 || ordered.len() > 1 {
        return None;
    }
    if !ordered.is_empty() {
        return Some([parallel, ordered]);
    }
    let heaviest_in = |label: Label| {
        let mut inner = Vec::new();
        walk(&find_loop(body, label).body, |statement| {
            if let Statement::For(range) = statement
                && let Some(facts) = loops.get(&range.label)
                && facts.depth == loops[&label].depth + 1
            {
                inner.push(((facts.work * facts.most_trips as f64) as u128, range));
            }
        });
        inner.into_iter().max_by_key(|one| one.0).map(|one| one.1)
    };
    let outermost = heaviest_in(*parallel.last()?)?;
    let chain = std::iter::successors(Some(outermost), |outer| {
        heaviest_in(outer.label).filter(|inner| is_only_work(problem, outer, inner))
    });
    let ordered = chain.map(|range| range.label).collect();
    Some([parallel, ordered])
}

/// Whether the rest of `outer` could run again for each iteration of `inner`, to the same effect.
fn is_only_work(problem: &Problem, outer: &For, inner: &For) -> bool {
    let kernel = &problem.region.kernel;
    let (assigned, outlasting) = (
        outer_assignments(&inner.body),
        outer_assignments(&outer.body),
    );
    let mut inside = BTreeSet::new();
    walk(&inner.body, |statement| {
        inside.insert(std::ptr::from_ref(statement));
    });
    let interferes = |statement: &Statement| match statement {
        _ if inside.contains(&std::ptr::from_ref(statement)) => false,
        Statement::For(range) => range.label != inner.label,
        Statement::Set(variable, _) => outlasting.contains(variable),
        Statement::Let(value) => match *kernel.operation(*value) {
            Operation::Get(variable) => outlasting.contains(&variable),
            Operation::Load { memory, .. } => problem.analyser.is_written(memory),
            ref operation => matches!(operation, Operation::Atomic { .. }),
        },
        _ => structure::is_loop(statement) || structure::writes(kernel, statement).is_some(),
    };
    assigned.is_subset(&outlasting)
        && !structure::breaks_out(inner)
        && !structure::writes_outer_private(kernel, &inner.body)
        && !any(&outer.body, interferes)
}

/// Rows, columns and batches. Loops that move the same streams go together, the two such sets with
/// the most reuse are the sides, and columns lie closest together in the output.
pub fn sides<'a>(
    problem: &Problem,
    parallel: &Loops<'a>,
    streams: &[Vec<&Access>],
) -> Option<[Loops<'a>; 3]> {
    let output_stride = |range: &Loop| {
        let inside = &problem.facts.accesses[parallel.0[0].1.accesses.clone()];
        let stores = inside.iter().filter(|one| one.writes());
        stores.map(|store| stride(store, range).abs()).min()
    };
    let moved = |range: &Loop| Vec::from_iter(streams.iter().map(|one| stride(one[0], range) != 0));
    let mut loops = parallel.0.clone();
    loops.sort_by_key(|range| Reverse(output_stride(range)));
    let like = |one: &Loop<'a>| {
        let same = loops.iter().filter(|other| moved(other) == moved(one));
        let all = Loops(same.copied().collect());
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
    let is_side = |label| rows.0.iter().chain(&columns.0).any(|side| side.0 == label);
    let batches = loops.iter().filter(|range| !is_side(range.0));
    let batches = Loops(batches.copied().collect());
    Some([rows, columns, batches])
}
