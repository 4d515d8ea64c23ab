//! The part of a written buffer that one task owns, indexed as the whole buffer is.

use std::ops::{
    Bound, Index, IndexMut, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo,
    RangeToInclusive,
};

use omp_compiler::ir::{BinaryOp, Scalar};

use super::histogram::Copies;
use super::source::SliceSources;
use crate::data::DeviceValue;
use crate::witness::{Call, Describe, DeviceOperator, Table, operators};
use omp_compiler::plan::HostPlan;

pub struct Window<'a, T> {
    elements: &'a mut [T],
    /// The index of `elements[0]` in the whole.
    first: usize,
    whole_length: usize,
    capture: usize,
    /// Where to make the tasks' copies of a histogram, and then those of this window's tasks.
    store: Option<&'a mut Copies<T>>,
    copies: &'a mut [Vec<T>],
}

impl<'a, T> Window<'a, T> {
    pub(super) fn new(elements: &'a mut [T], capture: usize, store: &'a mut Copies<T>) -> Self {
        Self {
            first: 0,
            whole_length: elements.len(),
            elements,
            capture,
            store: Some(store),
            copies: &mut [],
        }
    }

    #[allow(clippy::len_without_is_empty)]
    #[inline]
    pub fn len(&self) -> usize {
        self.whole_length
    }

    pub fn declare_target_len(&self) -> Call<usize, impl Describe> {
        Call::new(Table::builtin)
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

#[diagnostic::on_unimplemented(
    message = "the type `[{T}]` cannot be indexed by `{Self}`",
    label = "slice indices are of type `usize` or ranges of `usize`"
)]
pub trait WindowIndex<T> {
    type Output: ?Sized;

    fn of<'a>(self, window: &'a Window<'_, T>) -> &'a Self::Output;
    fn of_mut<'a>(self, window: &'a mut Window<'_, T>) -> &'a mut Self::Output;
}

impl<T> WindowIndex<T> for usize {
    type Output = T;

    #[track_caller]
    #[inline]
    fn of<'a>(self, window: &'a Window<'_, T>) -> &'a T {
        let Some(element) = window.elements.get(self.wrapping_sub(window.first)) else {
            outside(self, window.whole_length)
        };
        element
    }

    #[track_caller]
    #[inline]
    fn of_mut<'a>(self, window: &'a mut Window<'_, T>) -> &'a mut T {
        let Some(element) = window.elements.get_mut(self.wrapping_sub(window.first)) else {
            outside(self, window.whole_length)
        };
        element
    }
}

macro_rules! by_range {
    ($($range:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> WindowIndex<T> for $range {
            type Output = [T];

            #[track_caller]
            #[inline]
            fn of<'a>(self, window: &'a Window<'_, T>) -> &'a [T] {
                check(self.clone(), window.whole_length);
                &window.elements[window.own(&self)]
            }

            #[track_caller]
            #[inline]
            fn of_mut<'a>(self, window: &'a mut Window<'_, T>) -> &'a mut [T] {
                check(self.clone(), window.whole_length);
                let own = window.own(&self);
                &mut window.elements[own]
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

impl<T, I: WindowIndex<T>> Index<I> for Window<'_, T> {
    type Output = I::Output;

    #[track_caller]
    #[inline]
    fn index(&self, index: I) -> &I::Output {
        index.of(self)
    }
}

impl<T, I: WindowIndex<T>> IndexMut<I> for Window<'_, T> {
    #[track_caller]
    #[inline]
    fn index_mut(&mut self, index: I) -> &mut I::Output {
        index.of_mut(self)
    }
}

/// The copy that witnesses types indexes the same window, so that its errors are the same too.
#[diagnostic::do_not_recommend]
impl<T, I> DeviceOperator<operators::Index, I> for Window<'_, T> {
    fn describer() -> impl Describe {
        Table::builtin
    }
}

/// A task's loop takes a window's slice as an argument of its own. Only then does the optimiser know
/// that stores to it change nothing else.
pub trait Unpacks: Sized {
    type Elements;

    fn unpack(&mut self) -> Self::Elements;

    fn repack(self, elements: Self::Elements) -> Self;

    /// Runs `task` on what may be a copy of a histogram.
    #[inline(always)]
    fn with_histogram(self, task: impl FnOnce(Self)) {
        task(self);
    }
}

impl<'a, T> Unpacks for Window<'a, T> {
    type Elements = &'a mut [T];

    #[inline]
    fn unpack(&mut self) -> &'a mut [T] {
        std::mem::take(&mut self.elements)
    }

    #[inline]
    fn repack(self, elements: &'a mut [T]) -> Self {
        Self { elements, ..self }
    }

    /// A copy is whole, and gets a loop of its own that need not subtract `first` from each index.
    #[inline(always)]
    fn with_histogram(self, task: impl FnOnce(Self)) {
        match self.first {
            0 => task(Self { first: 0, ..self }),
            _ => task(self),
        }
    }
}

/// A list of windows, as `(a, (b, ()))`.
pub trait Windows: Sized + Send {
    fn can_split(&self, plan: &HostPlan) -> bool;

    /// How many elements each task copies.
    fn binned(&self, plan: &HostPlan) -> usize;

    fn make_copies(&mut self, plan: &HostPlan, tasks: usize);

    /// What the iterations before `iteration` may touch, and what the rest may. The first side
    /// has this many `tasks`.
    fn split_at(self, plan: &HostPlan, iteration: usize, tasks: usize) -> (Self, Self);
}

impl Windows for () {
    fn can_split(&self, _: &HostPlan) -> bool {
        true
    }

    fn binned(&self, _: &HostPlan) -> usize {
        0
    }

    fn make_copies(&mut self, _: &HostPlan, _: usize) {}

    fn split_at(self, _: &HostPlan, _: usize, _: usize) -> ((), ()) {
        ((), ())
    }
}

/// The first iteration's first element of a capture, and how many elements each iteration owns.
pub(super) fn steps<T: DeviceValue>(plan: &HostPlan, capture: usize) -> Option<(usize, usize)> {
    let bytes = plan.windows.iter().find(|own| own.0 == capture)?.1?;
    // The plan has at least a byte of each element that owns data.
    let size = (T::OMP_SHAPE.layout.size).max((!T::OMP_SHAPE.is_plain).into());
    (size > 0 && bytes.first % size == 0 && bytes.stride % size == 0)
        .then(|| (bytes.first / size, bytes.stride / size))
}

/// How the tasks update their copies of a capture. One that can be cut needs none.
pub(super) fn update<T: DeviceValue>(
    plan: &HostPlan,
    capture: usize,
) -> Option<(BinaryOp, Scalar)> {
    let histogram = plan.histograms.iter().find(|own| own.0 == capture)?;
    (T::OMP_SHAPE.is_plain && steps::<T>(plan, capture).is_none()).then_some(histogram.1)
}

impl<T: DeviceValue> Window<'_, T> {
    fn split_at(self, plan: &HostPlan, iteration: usize, tasks: usize) -> [Self; 2] {
        let part = |elements, first, copies| Self {
            elements,
            first,
            whole_length: self.whole_length,
            capture: self.capture,
            store: None,
            copies,
        };
        let Some((first, stride)) = steps::<T>(plan, self.capture) else {
            let sides: [_; 2] = self.copies.split_at_mut(tasks).into();
            return sides.map(|copies| match copies.len() {
                1 => part(&mut copies[0][..], 0, &mut [][..]),
                _ => part(&mut [], 0, copies),
            });
        };
        let cut = stride
            .saturating_mul(iteration)
            .saturating_add(first)
            .saturating_sub(self.first)
            .min(self.elements.len());
        let (early, late) = self.elements.split_at_mut(cut);
        [
            part(early, self.first, &mut []),
            part(late, self.first + cut, &mut []),
        ]
    }
}

impl<T: DeviceValue + Send, Rest: Windows> Windows for (Window<'_, T>, Rest) {
    fn can_split(&self, plan: &HostPlan) -> bool {
        (steps::<T>(plan, self.0.capture).is_some() || update::<T>(plan, self.0.capture).is_some())
            && self.1.can_split(plan)
    }

    fn binned(&self, plan: &HostPlan) -> usize {
        let own = update::<T>(plan, self.0.capture)
            .map(|(_, scalar)| size_of_val(self.0.elements) / scalar.bytes() as usize);
        own.unwrap_or(0) + self.1.binned(plan)
    }

    fn make_copies(&mut self, plan: &HostPlan, tasks: usize) {
        if let (Some(update), Some(store)) =
            (update::<T>(plan, self.0.capture), self.0.store.take())
        {
            self.0.copies = store.make(self.0.elements, update, tasks);
        }
        self.1.make_copies(plan, tasks);
    }

    fn split_at(self, plan: &HostPlan, iteration: usize, tasks: usize) -> (Self, Self) {
        let [early, late] = self.0.split_at(plan, iteration, tasks);
        let rest = self.1.split_at(plan, iteration, tasks);
        ((early, rest.0), (late, rest.1))
    }
}

impl<T> crate::mapping::Mapped<T> {
    /// A region makes its window wherever it runs, and has fetched the elements if that is the host.
    #[doc(hidden)]
    #[inline]
    pub fn omp_window<'a>(
        &'a mut self,
        capture: usize,
        copies: &'a mut Copies<T>,
    ) -> Window<'a, T> {
        self.unwatched_mut().omp_window(capture, copies)
    }

    #[doc(hidden)]
    #[inline]
    pub fn omp_gather(&mut self, copies: Copies<T>) {
        self.unwatched_mut().omp_gather(copies);
    }
}
