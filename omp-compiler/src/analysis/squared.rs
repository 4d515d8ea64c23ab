//! Sees loops whose bounds vary, as a triangle's do, as parts of loops whose bounds are fixed.

use std::collections::HashMap;

use super::{Facts, Linear};
use crate::ir::Label;

/// Where a loop's own iterations lie among those of the fixed loop around them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Anchor<T> {
    /// The fixed loop counts the same index, from this number.
    Index(T),
    /// It starts as far in as the index of this loop around it is from this number.
    Outer(Label, T),
    /// The two end together.
    End,
}

/// Every combination of anchors is tried, so more loops than this are given up.
const MAX_VARYING: usize = 4;

/// One way to fix a loop's bounds.
struct Way {
    label: Label,
    anchor: Anchor<i128>,
    trips: i128,
    /// The loop's own counter is the fixed loop's plus this.
    shift: Linear,
}

impl Facts {
    /// The facts as if each of these loops ran over all that it ever does, and the anchor of each
    /// whose bounds vary. Only the loops `outer` serve as anchors.
    pub fn squared(
        &self,
        labels: &[Label],
        outer: &[Label],
    ) -> Option<(Self, HashMap<Label, Anchor<i128>>)> {
        let mut varying = labels.to_vec();
        varying.retain(|label| !self.loops[label].is_uniform);
        if varying.len() > MAX_VARYING {
            return None;
        }
        // An inner loop's bounds bring in the counters of those around it.
        varying.sort_by_key(|label| std::cmp::Reverse(self.loops[label].depth));
        let ways = varying.iter().map(|label| self.ways(*label, outer));
        let ways: Vec<_> = ways.collect::<Option<_>>()?;
        let forms = self.accesses.iter().map(|access| access.form.clone());
        let (forms, chosen) = self.simplest(forms.collect(), &ways)?;
        let mut facts = self.clone();
        for (access, form) in facts.accesses.iter_mut().zip(forms) {
            access.form = form;
        }
        for way in &chosen {
            facts.loops.get_mut(&way.label)?.most_trips = way.trips.max(1).try_into().ok()?;
        }
        Some((
            facts,
            chosen.iter().map(|way| (way.label, way.anchor)).collect(),
        ))
    }

    fn ways(&self, label: Label, outer: &[Label]) -> Option<Vec<Way>> {
        let range = &self.loops[&label];
        let [start, end] = &range.bounds;
        let (length, most) = (end.minus(start)?, range.most_trips.into());
        let starting_at = |index: &Linear, anchor: &dyn Fn(i128) -> Anchor<i128>| {
            let first = self.symbols.lower(index)?;
            Some(Way {
                label,
                anchor: anchor(first),
                trips: self.symbols.upper(&index.plus_times(&length, 1)?)? - first,
                shift: Linear::number(first).minus(index)?,
            })
        };
        let mut ways = Vec::from_iter(starting_at(start, &Anchor::Index));
        ways.push(Way {
            label,
            anchor: Anchor::End,
            trips: most,
            shift: length.clone().plus(-most)?,
        });
        ways.extend(outer.iter().filter_map(|outer| {
            let around = Some(&self.loops[outer]).filter(|one| one.depth < range.depth)?;
            let index = around.bounds[0].plus_times(&Linear::symbol(around.counter), 1)?;
            starting_at(&index, &|first| Anchor::Outer(*outer, first))
        }));
        Some(ways)
    }

    /// Takes for each loop the way that in the end leaves the fewest terms in the indices.
    fn simplest<'a>(
        &self,
        forms: Vec<Linear>,
        ways: &'a [Vec<Way>],
    ) -> Option<(Vec<Linear>, Vec<&'a Way>)> {
        let Some((own, others)) = ways.split_first() else {
            return Some((forms, Vec::new()));
        };
        let outcomes = own.iter().filter_map(|way| {
            let counter = self.loops[&way.label].counter;
            let shifted =
                (forms.iter()).map(|form| form.plus_times(&way.shift, form.coefficient(counter)));
            let (forms, mut chosen) = self.simplest(shifted.collect::<Option<_>>()?, others)?;
            chosen.push(way);
            Some((forms, chosen))
        });
        outcomes.min_by_key(|(forms, _)| forms.iter().map(|form| form.terms.len()).sum::<usize>())
    }
}
