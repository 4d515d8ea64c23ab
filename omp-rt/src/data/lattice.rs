//! Which places of a stretch of memory a strided view holds.

use std::ops::Range;

use super::axes::MAX_RANK;

/// The offsets that some axes reach from 0, counted in leaves. Taken with the first axis fastest,
/// they are the order in which a device packs them.
///
/// The first axis always has stride 1, and is a *run*.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lattice {
    rank: usize,
    /// Lengths and strides. Only the run can have a length under 2.
    axes: [(usize, usize); MAX_RANK + 1],
}

impl Lattice {
    /// One with no gaps.
    pub fn run(length: usize) -> Self {
        let mut axes = [(1, 1); MAX_RANK + 1];
        axes[0].0 = length;
        Self { rank: 1, axes }
    }

    fn axes(&self) -> &[(usize, usize)] {
        &self.axes[..self.rank]
    }

    /// Adds an axis with a stride no less than any so far, and gives its stride when packed.
    pub(super) fn extend(&mut self, length: usize, stride: usize) -> usize {
        let count = self.count();
        if self.rank == 1 && stride <= count {
            self.axes[0].0 += (length - 1) * stride;
            return stride;
        }
        self.axes[self.rank] = (length, stride);
        self.rank += 1;
        count
    }

    /// The same, with each place cut into `parts`.
    pub(super) fn divided(mut self, parts: usize) -> Self {
        self.axes[0].0 *= parts;
        (self.axes[1..self.rank].iter_mut()).for_each(|(_, stride)| *stride *= parts);
        self
    }

    pub fn has_gaps(&self) -> bool {
        self.rank > 1
    }

    pub fn count(&self) -> usize {
        let lengths = self.axes().iter().map(|(length, _)| *length);
        lengths.fold(1, usize::saturating_mul)
    }

    /// One past the last offset.
    pub fn span(&self) -> usize {
        let further = self.axes()[1..].iter();
        further.fold(self.axes[0].0, |span, (length, stride)| {
            span + (length - 1) * stride
        })
    }

    /// Whether each run starts on a multiple of `unit`.
    pub fn is_aligned_to(&self, unit: usize) -> bool {
        (self.axes()[1..].iter()).all(|(_, stride)| stride.is_multiple_of(unit))
    }

    /// The offset of the place that is at `position` when packed.
    pub fn offset(&self, mut position: usize) -> usize {
        let (slowest, faster) = self.axes().split_last().expect("there is a run");
        let mut offset = 0;
        for (length, stride) in faster {
            offset += position % length * stride;
            position /= length;
        }
        offset + position * slowest.1
    }

    /// Cuts packed positions where there is a gap, and gives each piece after its offset.
    pub fn runs(
        self,
        mut positions: Range<usize>,
    ) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
        std::iter::from_fn(move || {
            let (start, run) = (positions.clone().next()?, self.axes[0].0);
            positions.start = positions.end.min(start - start % run + run);
            Some((self.offset(start), start..positions.start))
        })
    }

    /// Whether offsets grow with positions. Only strides that are made by hand can break that.
    pub fn is_ordered(&self) -> bool {
        (1..self.rank).all(|rank| Self { rank, ..*self }.span() <= self.axes[rank].1)
    }

    fn coordinates(&self, mut offset: usize) -> Option<[isize; MAX_RANK + 1]> {
        let mut coordinates = [0; MAX_RANK + 1];
        for (axis, (length, stride)) in self.axes().iter().enumerate().rev() {
            let coordinate = (offset / stride).min(length.checked_sub(1)?);
            offset -= coordinate * stride;
            coordinates[axis] = coordinate.cast_signed();
        }
        (offset == 0).then_some(coordinates)
    }

    /// Where `inner`, which starts at `offset`, lies once this is packed: its first position, and
    /// its axes with their strides there. `None` unless it is all here, at even strides.
    pub fn embed(&self, offset: usize, inner: &Self) -> Option<(usize, Self)> {
        let packed = self.packed();
        let position = |coordinates: &[isize]| {
            let terms = coordinates.iter().zip(packed.axes());
            let position: isize = terms.map(|(at, axis)| at * axis.1.cast_signed()).sum();
            position.cast_unsigned()
        };
        if offset == 0 && inner == self {
            return Some((0, packed));
        }
        let first = self.coordinates(offset)?;
        let (mut least, mut most, mut placed) = (first, first, *inner);
        for (length, stride) in placed.axes[..inner.rank].iter_mut() {
            if *length > 1 {
                let next = self.coordinates(offset + *stride)?;
                for axis in 0..self.rank {
                    let reach = (next[axis] - first[axis]).checked_mul(length.cast_signed() - 1)?;
                    least[axis] = least[axis].checked_add(reach.min(0))?;
                    most[axis] = most[axis].checked_add(reach.max(0))?;
                }
                *stride = position(&next).checked_sub(position(&first))?;
            }
        }
        let is_inside = |axis: usize| least[axis] >= 0 && most[axis] < self.axes[axis].0 as isize;
        ((0..self.rank).all(is_inside) && placed.axes[0].1 == 1).then(|| (position(&first), placed))
    }

    /// The same lengths, with no gaps.
    pub fn packed(mut self) -> Self {
        let mut count = 1;
        for (length, stride) in &mut self.axes[..self.rank] {
            (*stride, count) = (count, length.saturating_mul(count));
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A length, a stride and a first offset for each axis of a dense array.
    type Cut = [(usize, usize, usize); 3];

    fn cut(random: &mut fastrand::Rng, outer: Cut) -> Cut {
        outer.map(|(length, stride, first)| {
            let (skipped, step) = (random.usize(..length), random.usize(1..4));
            let kept = random.usize(1..=(length - skipped).div_ceil(step));
            (kept, stride * step, first + skipped * stride)
        })
    }

    fn lattice_of(mut cut: Cut) -> (usize, Lattice) {
        cut.sort_unstable_by_key(|axis| axis.1);
        let mut lattice = Lattice::run(1);
        for (length, stride, _) in cut.into_iter().filter(|axis| axis.0 > 1) {
            lattice.extend(length, stride);
        }
        (cut.iter().map(|axis| axis.2).sum(), lattice)
    }

    fn offsets((first, lattice): (usize, Lattice)) -> Vec<usize> {
        let runs = lattice.runs(0..lattice.count());
        let each = runs.flat_map(|(offset, run)| offset..offset + run.len());
        each.map(|offset| first + offset).collect()
    }

    #[test]
    fn a_view_is_found_in_the_one_it_was_cut_from_and_in_none_that_lacks_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let [a, b, c] = [0; 3].map(|_| random.usize(1..7));
            let whole = [(a, 1, 0), (b, a, 0), (c, a * b, 0)];
            let (outer, is_inside) = (cut(&mut random, whole), random.bool());
            let inner = cut(&mut random, if is_inside { outer } else { whole });
            let (outer, inner) = (lattice_of(outer), lattice_of(inner));
            let distance = inner.0.checked_sub(outer.0);
            let placed = distance.and_then(|distance| outer.1.embed(distance, &inner.1));
            assert!(outer.1.is_ordered());
            assert!(placed.is_some() || !is_inside, "{inner:?} in {outer:?}");
            if let Some(placed) = placed {
                let packed = offsets(outer);
                let found = offsets(placed).into_iter().map(|position| packed[position]);
                assert_eq!(Vec::from_iter(found), offsets(inner));
            }
        }
    }
}
