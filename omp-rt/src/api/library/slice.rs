//! The methods of slices and arrays.

use std::cmp::Ordering;
use std::ops::Range;
use std::slice::{
    ArrayWindows, ChunkBy, Chunks, ChunksExact, ChunksExactMut, ChunksMut, Iter, IterMut, RChunks,
    SliceIndex, Split, SplitInclusive, Windows,
};

use omp_macros::device_library;

use super::iterator::Yielding;
use super::range::Indexing;
use crate::data::DeviceValue;
use crate::witness::Length;

#[device_library]
impl<T> SliceMethods<T> for [T] {
    fn len(&self) -> usize;
    fn iter(&self) -> Iter<'_, T>;
    fn iter_mut(&mut self) -> IterMut<'_, T>;
    fn chunks(&self, size: usize) -> Chunks<'_, T>;
    fn chunks_mut(&mut self, size: usize) -> ChunksMut<'_, T>;
    fn chunks_exact(&self, size: usize) -> ChunksExact<'_, T>;
    fn chunks_exact_mut(&mut self, size: usize) -> ChunksExactMut<'_, T>;
    fn windows(&self, size: usize) -> Windows<'_, T>;

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn as_slice(&self) -> &[T] {
        &self[..]
    }

    fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self[..]
    }

    fn get<I>(&self, index: I) -> Option<&I::Output>
    where
        I: SliceIndex<[T], Output: DeviceValue> + Indexing,
    {
        if index.omp_is_within(self.len()) {
            Some(&self[index])
        } else {
            None
        }
    }

    fn get_mut<I>(&mut self, index: I) -> Option<&mut I::Output>
    where
        I: SliceIndex<[T], Output: DeviceValue> + Indexing,
    {
        if index.omp_is_within(self.len()) {
            Some(&mut self[index])
        } else {
            None
        }
    }

    fn first(&self) -> Option<&T>
    where
        T: DeviceValue,
    {
        self.get(0)
    }

    fn first_mut(&mut self) -> Option<&mut T>
    where
        T: DeviceValue,
    {
        self.get_mut(0)
    }

    fn last(&self) -> Option<&T>
    where
        T: DeviceValue,
    {
        self.get(self.len().saturating_sub(1))
    }

    fn last_mut(&mut self) -> Option<&mut T>
    where
        T: DeviceValue,
    {
        self.get_mut(self.len().saturating_sub(1))
    }

    fn split_at(&self, middle: usize) -> (&[T], &[T]) {
        assert!(middle <= self.len(), "mid > len");
        (&self[..middle], &self[middle..])
    }

    fn split_at_mut(&mut self, middle: usize) -> (&mut [T], &mut [T]) {
        assert!(middle <= self.len(), "mid > len");
        (&mut self[..middle], &mut self[middle..])
    }

    fn split_first(&self) -> Option<(&T, &[T])>
    where
        T: DeviceValue,
    {
        if let [first, rest @ ..] = self {
            Some((first, rest))
        } else {
            None
        }
    }

    fn split_last(&self) -> Option<(&T, &[T])>
    where
        T: DeviceValue,
    {
        if let [rest @ .., last] = self {
            Some((last, rest))
        } else {
            None
        }
    }

    fn split_first_mut(&mut self) -> Option<(&mut T, &mut [T])>
    where
        T: DeviceValue,
    {
        if let [first, rest @ ..] = self {
            Some((first, rest))
        } else {
            None
        }
    }

    fn split_last_mut(&mut self) -> Option<(&mut T, &mut [T])>
    where
        T: DeviceValue,
    {
        if let [rest @ .., last] = self {
            Some((last, rest))
        } else {
            None
        }
    }

    fn split_at_checked(&self, middle: usize) -> Option<(&[T], &[T])>
    where
        T: DeviceValue,
    {
        (middle <= self.len()).then(|| self.split_at(middle))
    }

    fn swap(&mut self, first: usize, second: usize) {
        (self[first], self[second]) = {
            let (old_first, old_second) = (self[first], self[second]);
            (old_second, old_first)
        };
    }

    fn fill(&mut self, value: T) {
        value.omp_require_plain_clone();
        for element in self {
            *element = value;
        }
    }

    fn fill_with<F: FnMut() -> T>(&mut self, make: F) {
        for element in self {
            *element = make();
        }
    }

    fn swap_with_slice(&mut self, other: &mut [T]) {
        assert!(
            self.len() == other.len(),
            "destination and source slices have different lengths"
        );
        for (left, right) in self.iter_mut().zip(other) {
            std::mem::swap(left, right);
        }
    }

    fn copy_within<R>(&mut self, source: R, destination: usize)
    where
        R: SliceIndex<[T], Output = [T]> + Indexing,
    {
        let (count, range): (usize, Range<usize>) = (self[source].len(), assume!(source));
        let start = if R::HAS_START { range.start } else { 0 };
        assert!(destination <= self.len() - count, "dest is out of bounds");
        for step in 0..count {
            let offset = if destination <= start {
                step
            } else {
                count - 1 - step
            };
            self[destination + offset] = self[start + offset];
        }
    }

    fn copy_from_slice(&mut self, source: &[T]) {
        let (wanted, given) = (self.len(), source.len());
        assert!(
            wanted == given,
            "copy_from_slice: source slice length ({given}) does not match destination slice length ({wanted})"
        );
        for (element, value) in self.iter_mut().zip(source) {
            *element = *value;
        }
    }

    fn clone_from_slice(&mut self, source: &[T]) {
        assert!(
            self.len() == source.len(),
            "destination and source slices have different lengths"
        );
        source.omp_require_plain_clone();
        self.copy_from_slice(source);
    }

    fn reverse(&mut self) {
        for index in 0..self.len() / 2 {
            self.swap(index, self.len() - 1 - index);
        }
    }

    fn rotate_left(&mut self, mid: usize) {
        assert!(mid <= self.len());
        self[..mid].reverse();
        self[mid..].reverse();
        self.reverse();
    }

    fn rotate_right(&mut self, k: usize) {
        assert!(k <= self.len());
        self.rotate_left(self.len() - k);
    }

    fn ends_with(&self, end: &[T]) -> bool
    where
        T: PartialEq,
    {
        end.len() <= self.len() && *end == self[self.len() - end.len()..]
    }

    fn is_sorted(&self) -> bool
    where
        T: PartialOrd,
    {
        self.windows(2).all(|pair| pair[0] <= pair[1])
    }

    fn is_sorted_by<F: FnMut(&T, &T) -> bool>(&self, in_order: F) -> bool {
        self.windows(2).all(|pair| in_order(&pair[0], &pair[1]))
    }

    /// Among equal elements it finds the last, as `std` does today.
    fn binary_search_by<F: FnMut(&T) -> Ordering>(&self, compare: F) -> Result<usize, usize> {
        let after = self.partition_point(|element| compare(element).is_le());
        if after > 0 && compare(&self[after - 1]).is_eq() {
            Ok(after - 1)
        } else {
            Err(after)
        }
    }

    fn binary_search(&self, wanted: &T) -> Result<usize, usize>
    where
        T: Ord,
    {
        self.binary_search_by(|element| element.cmp(wanted))
    }

    fn binary_search_by_key<K: Ord, F: FnMut(&T) -> K>(
        &self,
        wanted: &K,
        key: F,
    ) -> Result<usize, usize> {
        self.binary_search_by(|element| key(element).cmp(wanted))
    }

    fn contains(&self, wanted: &T) -> bool
    where
        T: PartialEq,
    {
        self.iter().any(|element| *element == *wanted)
    }

    fn starts_with(&self, start: &[T]) -> bool
    where
        T: PartialEq,
    {
        start.len() <= self.len() && *start == self[..start.len()]
    }

    fn partition_point<P: FnMut(&T) -> bool>(&self, is_before: P) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low + (high - low) / 2;
            if is_before(&self[middle]) {
                low = middle + 1
            } else {
                high = middle
            }
        }
        low
    }

    /// An insertion sort, which is stable, and quick on the few elements that one thread has.
    fn omp_sort<F: FnMut(&T, &T) -> bool>(&mut self, is_less: F) {
        for unsorted in 1..self.len() {
            let (moving, mut hole) = (self[unsorted], unsorted);
            while hole > 0 && is_less(&moving, &self[hole - 1]) {
                self[hole] = self[hole - 1];
                hole -= 1;
            }
            self[hole] = moving;
        }
    }

    fn sort_by<F: FnMut(&T, &T) -> Ordering>(&mut self, compare: F) {
        self.omp_sort(|left, right| compare(left, right).is_lt());
    }

    fn sort_unstable_by<F: FnMut(&T, &T) -> Ordering>(&mut self, compare: F) {
        self.sort_by(compare);
    }

    fn sort_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, key: F) {
        self.omp_sort(|left, right| key(left) < key(right));
    }

    fn sort_unstable_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, key: F) {
        self.sort_by_key(key);
    }

    fn sort(&mut self)
    where
        T: Ord,
    {
        self.omp_sort(|left, right| *left < *right);
    }

    fn sort_unstable(&mut self)
    where
        T: Ord,
    {
        self.sort();
    }

    fn select_nth_unstable_by<F: FnMut(&T, &T) -> Ordering>(
        &mut self,
        index: usize,
        compare: F,
    ) -> (&mut [T], &mut T, &mut [T]) {
        let length = self.len();
        assert!(
            index < length,
            "partition_at_index index {index} greater than length of slice {length}"
        );
        self.sort_by(compare);
        (&mut self[..index], &mut self[index], &mut self[index + 1..])
    }

    fn select_nth_unstable(&mut self, index: usize) -> (&mut [T], &mut T, &mut [T])
    where
        T: Ord,
    {
        self.select_nth_unstable_by(index, |left, right| {
            if *left < *right {
                Ordering::Less
            } else {
                Ordering::Equal
            }
        })
    }
}

#[device_library]
impl<T: DeviceValue> PieceMethods<T> for [T] {
    #[giving(Length<N>)]
    fn omp_grouped<const N: usize>(&self) -> &[[T; N]];

    #[giving(Length<N>)]
    fn omp_grouped_mut<const N: usize>(&mut self) -> &mut [[T; N]];

    fn as_chunks<const N: usize>(&self) -> (&[[T; N]], &[T]) {
        (self.omp_grouped::<N>(), &self[self.len() / N * N..])
    }

    fn as_chunks_mut<const N: usize>(&mut self) -> (&mut [[T; N]], &mut [T]) {
        let whole = self.len() / N * N;
        (self.omp_grouped_mut::<N>(), &mut self[whole..])
    }

    fn first_chunk<const N: usize>(&self) -> Option<&[T; N]> {
        self.omp_grouped::<N>().first()
    }

    fn first_chunk_mut<const N: usize>(&mut self) -> Option<&mut [T; N]> {
        self.omp_grouped_mut::<N>().first_mut()
    }

    fn last_chunk<const N: usize>(&self) -> Option<&[T; N]> {
        self[self.len().saturating_sub(N)..].first_chunk::<N>()
    }

    fn split_first_chunk<const N: usize>(&self) -> Option<(&[T; N], &[T])> {
        Some((self.first_chunk::<N>()?, &self[N..]))
    }

    fn array_windows<const N: usize>(&self) -> ArrayWindows<'_, T, N> {
        assume!(self.windows(N).map(|window| &window.omp_grouped::<N>()[0]))
    }

    /// Each piece ends before the first position at which `ends` holds. That position comes after
    /// at least `least` elements, and the next piece starts `gap` later.
    fn omp_pieces<P: FnMut(usize) -> bool>(
        &self,
        least: usize,
        gap: usize,
        ends: P,
    ) -> Yielding<&[T]> {
        assume!((0_usize..).scan(0, |next: &mut usize, _| {
            let start = *next;
            (start + least <= self.len()).then(|| {
                let mut end = start + least;
                while end < self.len() && !ends(end) {
                    end += 1;
                }
                *next = end + gap;
                &self[start..end]
            })
        }))
    }

    fn split<P: FnMut(&T) -> bool>(&self, is_gap: P) -> Split<'_, T, P> {
        assume!(self.omp_pieces(0, 1, |at| is_gap(&self[at])))
    }

    fn split_inclusive<P: FnMut(&T) -> bool>(&self, is_last: P) -> SplitInclusive<'_, T, P> {
        assume!(self.omp_pieces(1, 0, |at| is_last(&self[at - 1])))
    }

    fn chunk_by<P: FnMut(&T, &T) -> bool>(&self, are_alike: P) -> ChunkBy<'_, T, P> {
        assume!(self.omp_pieces(1, 0, |at| !are_alike(&self[at - 1], &self[at])))
    }

    fn strip_prefix(&self, start: &[T]) -> Option<&[T]>
    where
        T: PartialEq,
    {
        self.starts_with(start).then(|| &self[start.len()..])
    }

    fn strip_suffix(&self, end: &[T]) -> Option<&[T]>
    where
        T: PartialEq,
    {
        self.ends_with(end).then(|| &self[..self.len() - end.len()])
    }

    fn rchunks(&self, size: usize) -> RChunks<'_, T> {
        assume!(self.chunks(size).enumerate().map(|(number, piece)| {
            let end = self.len() - number * size;
            &self[end - piece.len()..end]
        }))
    }
}

#[device_library]
impl<T, const N: usize> NestedSliceMethods<T, N> for [[T; N]] {
    fn as_flattened(&self) -> &[T];
    fn as_flattened_mut(&mut self) -> &mut [T];
}

#[device_library]
impl<T, const N: usize> ArrayMethods<T, N> for [T; N] {
    fn map<F: FnMut(T) -> U, U>(self, change: F) -> [U; N] {
        std::array::from_fn(|index| change(self[index]))
    }
}
