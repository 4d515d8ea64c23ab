//! A set of bytes, as ranges.

use std::collections::BTreeMap;
use std::ops::Range;

/// Each start and its end. No two ranges touch, and none is empty.
#[derive(Clone, Default)]
pub(super) struct Ranges(BTreeMap<usize, usize>);

impl Ranges {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().map(|(start, end)| *start..*end)
    }

    /// The parts of `range` that are in the set.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let Range { start, end } = range;
        let before = self.0.range(..start).next_back();
        (before.into_iter().chain(self.0.range(start..end)))
            .map(move |(low, high)| start.max(*low)..end.min(*high))
            .filter(|part| !part.is_empty())
    }

    pub fn contains(&self, range: Range<usize>) -> bool {
        let before = self.0.range(..=range.start).next_back();
        range.is_empty() || before.is_some_and(|(_, end)| range.end <= *end)
    }

    pub fn insert(&mut self, range: Range<usize>) {
        if self.contains(range.clone()) {
            return;
        }
        let Range { mut start, mut end } = range;
        while let Some((&low, &high)) = self.0.range(..=end).next_back()
            && high >= start
        {
            self.0.remove(&low);
            (start, end) = (start.min(low), end.max(high));
        }
        self.0.insert(start, end);
    }

    pub fn remove(&mut self, range: Range<usize>) {
        while let Some((&low, &high)) = self.0.range(..range.end).next_back()
            && high > range.start
            && !range.is_empty()
        {
            self.0.remove(&low);
            let rests = [low..range.start, range.end..high].into_iter();
            (self.0).extend(
                rests
                    .filter(|rest| !rest.is_empty())
                    .map(|rest| (rest.start, rest.end)),
            );
        }
    }

    pub fn without(mut self, other: &Self) -> Self {
        other.iter().for_each(|range| self.remove(range));
        self
    }
}

impl From<Range<usize>> for Ranges {
    fn from(range: Range<usize>) -> Self {
        Self::from_iter([range])
    }
}

impl FromIterator<Range<usize>> for Ranges {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let mut set = Self::default();
        ranges.into_iter().for_each(|range| set.insert(range));
        set
    }
}
