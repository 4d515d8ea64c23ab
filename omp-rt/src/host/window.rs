//! The part of a written buffer that one task owns, indexed as the whole buffer is.

use std::ops::{
    Bound, Index, IndexMut, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo,
    RangeToInclusive,
};

use crate::data::DeviceCopy;
use crate::execute::HostPlan;

pub struct Window<'a, T> {
    elements: &'a mut [T],
    /// The index of `elements[0]` in the whole.
    first: usize,
    whole_length: usize,
    capture: usize,
}

impl<'a, T> Window<'a, T> {
    pub(super) fn new(elements: &'a mut [T], capture: usize) -> Self {
        Self {
            first: 0,
            whole_length: elements.len(),
            elements,
            capture,
        }
    }

    #[allow(clippy::len_without_is_empty)]
    #[inline]
    pub fn len(&self) -> usize {
        self.whole_length
    }

    #[inline]
    fn own(&self, range: &impl RangeBounds<usize>) -> Range<usize> {
        let start = if let Bound::Included(start) = range.start_bound() {
            *start
        } else {
            0
        };
        let end = match range.end_bound() {
            Bound::Included(last) => last + 1,
            Bound::Excluded(end) => *end,
            Bound::Unbounded => self.whole_length,
        };
        if start == end {
            0..0
        } else {
            start.wrapping_sub(self.first)..end.wrapping_sub(self.first)
        }
    }
}

/// Panics with Rust's own message if `index` is out of range for a slice of this length.
#[track_caller]
#[inline]
fn check<I: std::slice::SliceIndex<[()]>>(index: I, length: usize) {
    let _ = &[(); usize::MAX][..length][index];
}

#[cold]
#[track_caller]
fn outside(index: usize, length: usize) -> ! {
    check(index, length);
    unreachable!("the analysis proved that each iteration stays in its own part of the buffer")
}

impl<T> Index<usize> for Window<'_, T> {
    type Output = T;

    #[track_caller]
    #[inline]
    fn index(&self, index: usize) -> &T {
        let Some(element) = self.elements.get(index.wrapping_sub(self.first)) else {
            outside(index, self.whole_length)
        };
        element
    }
}

impl<T> IndexMut<usize> for Window<'_, T> {
    #[track_caller]
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        let Some(element) = self.elements.get_mut(index.wrapping_sub(self.first)) else {
            outside(index, self.whole_length)
        };
        element
    }
}

macro_rules! by_range {
    ($($range:ty),*) => {$(
        impl<T> Index<$range> for Window<'_, T> {
            type Output = [T];

            #[track_caller]
            #[inline]
            fn index(&self, range: $range) -> &[T] {
                check(range.clone(), self.whole_length);
                &self.elements[self.own(&range)]
            }
        }

        impl<T> IndexMut<$range> for Window<'_, T> {
            #[track_caller]
            #[inline]
            fn index_mut(&mut self, range: $range) -> &mut [T] {
                check(range.clone(), self.whole_length);
                let own = self.own(&range);
                &mut self.elements[own]
            }
        }
    )*};
}

by_range!(
    Range<usize>,
    RangeInclusive<usize>,
    RangeFrom<usize>,
    RangeTo<usize>,
    RangeToInclusive<usize>,
    RangeFull
);

/// A list of windows, as `(a, (b, ()))`.
pub trait Windows: Sized + Send {
    fn can_split(&self, plan: &HostPlan) -> bool;

    /// What the iterations before `iteration` may touch, and what the rest may.
    fn split_at(self, plan: &HostPlan, iteration: usize) -> (Self, Self);
}

impl Windows for () {
    fn can_split(&self, _: &HostPlan) -> bool {
        true
    }

    fn split_at(self, _: &HostPlan, _: usize) -> ((), ()) {
        ((), ())
    }
}

impl<T: DeviceCopy> Window<'_, T> {
    /// The first iteration's first element, and how many elements each iteration owns.
    fn steps(&self, plan: &HostPlan) -> Option<(usize, usize)> {
        let bytes = plan
            .windows
            .iter()
            .find(|(capture, _)| *capture == self.capture)?
            .1?;
        let size = T::OMP_SHAPE.layout.size;
        (size > 0 && bytes.first % size == 0 && bytes.stride % size == 0)
            .then(|| (bytes.first / size, bytes.stride / size))
    }
}

impl<T: DeviceCopy, Rest: Windows> Windows for (Window<'_, T>, Rest) {
    fn can_split(&self, plan: &HostPlan) -> bool {
        self.0.steps(plan).is_some() && self.1.can_split(plan)
    }

    fn split_at(self, plan: &HostPlan, iteration: usize) -> (Self, Self) {
        let (window, rest) = (self.0, self.1.split_at(plan, iteration));
        let (first, stride) = window.steps(plan).expect("`can_split` holds");
        let cut = stride
            .saturating_mul(iteration)
            .saturating_add(first)
            .saturating_sub(window.first)
            .min(window.elements.len());
        let (early, late) = window.elements.split_at_mut(cut);
        (
            (
                Window {
                    elements: early,
                    ..window
                },
                rest.0,
            ),
            (
                Window {
                    elements: late,
                    first: window.first + cut,
                    ..window
                },
                rest.1,
            ),
        )
    }
}
