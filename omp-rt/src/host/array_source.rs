//! Parallel loops over the elements of an array or a matrix.

use std::marker::PhantomData;
use std::ops::Range;

use super::array_window::ArrayWindow;
use super::histogram::Copies;
use super::source::{IntoSource, Items, Source};
use crate::data::strided::{Strided, StridedMut};
use crate::data::{Axes, MAX_RANK};

/// Finds elements by their positions in the order of the crate's `iter`.
pub(super) struct Walk<T> {
    origin: *mut T,
    /// Lengths and strides, fastest first. Axes that go on where the one before ends are merged.
    axes: [(usize, isize); MAX_RANK],
    rank: usize,
}

impl<T> Clone for Walk<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Walk<T> {}

impl<T> Walk<T> {
    pub fn new(origin: *mut T, axes: Axes) -> Self {
        let numbering = axes.numbering(None);
        let mut order = Vec::from_iter(0..axes.rank);
        order.sort_unstable_by_key(|axis| numbering[*axis]);
        Self::along(
            origin,
            order
                .iter()
                .map(|axis| (axes.lengths[*axis], axes.strides[*axis])),
        )
    }

    /// `axes` has lengths and strides, fastest first.
    pub fn along(origin: *mut T, axes: impl Iterator<Item = (usize, isize)>) -> Self {
        let mut walk = Self {
            origin,
            axes: [(1, 1); MAX_RANK],
            rank: 0,
        };
        for (length, stride) in axes.filter(|(length, _)| *length > 1) {
            match walk.axes[..walk.rank].last_mut() {
                Some(last) if last.0.cast_signed().checked_mul(last.1) == Some(stride) => {
                    last.0 *= length
                }
                _ => (walk.axes[walk.rank], walk.rank) = ((length, stride), walk.rank + 1),
            }
        }
        walk
    }

    #[inline]
    pub fn at(&self, position: usize) -> *mut T {
        self.origin.wrapping_offset(match self.rank {
            0 | 1 => position.cast_signed().wrapping_mul(self.axes[0].1),
            rank => offset(&self.axes[..rank], position),
        })
    }
}

#[inline(never)]
fn offset(axes: &[(usize, isize)], mut position: usize) -> isize {
    let ((_, slowest), faster) = axes.split_last().expect("there are several axes");
    let mut offset = 0;
    for (length, stride) in faster {
        offset += (position % length).cast_signed() * stride;
        position /= length;
    }
    offset + position.cast_signed() * slowest
}

/// A `&T`, a `&mut T`, or a view that starts at a `T`.
pub trait Borrowed: Send {
    type Element;
    /// What all the views of one source have in common.
    type Form: Copy + Send;

    /// # Safety
    /// The elements that `form` leads to from `first` can be borrowed in this way.
    unsafe fn of(first: *mut Self::Element, form: &Self::Form) -> Self;
}

impl<T: Sync> Borrowed for &T {
    type Element = T;
    type Form = ();

    #[inline]
    unsafe fn of(element: *mut T, (): &()) -> Self {
        // SAFETY: the caller's promise.
        unsafe { &*element }
    }
}

impl<T: Send> Borrowed for &mut T {
    type Element = T;
    type Form = ();

    #[inline]
    unsafe fn of(element: *mut T, (): &()) -> Self {
        // SAFETY: the caller's promise.
        unsafe { &mut *element }
    }
}

/// A `B` at each of these positions.
pub struct Cells<B: Borrowed> {
    walk: Walk<B::Element>,
    form: B::Form,
    positions: Range<usize>,
    borrow: PhantomData<B>,
}

// SAFETY: it stands for values of `B`, which can be sent.
unsafe impl<B: Borrowed> Send for Cells<B> {}

impl<B: Borrowed + Copy> Clone for Cells<B> {
    fn clone(&self) -> Self {
        Self {
            positions: self.positions.clone(),
            ..*self
        }
    }
}

impl<B: Borrowed> Cells<B> {
    /// # Safety
    /// A `B` can be made at each of the first `count` positions of `walk`, all at once.
    pub(super) unsafe fn along(walk: Walk<B::Element>, count: usize, form: B::Form) -> Self {
        Self {
            walk,
            form,
            positions: 0..count,
            borrow: PhantomData,
        }
    }
}

impl<B: Borrowed<Form = ()>> Cells<B> {
    /// # Safety
    /// Every element that `axes` lead to from `origin` can be borrowed as a `B`, all at once.
    unsafe fn new(origin: *const B::Element, axes: Axes) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::along(Walk::new(origin.cast_mut(), axes), axes.count(), ()) }
    }
}

impl<B: Borrowed> Source for Cells<B> {
    type Item = B;

    #[inline]
    fn omp_len(&self) -> usize {
        self.positions.len()
    }

    #[inline]
    fn omp_split_at(self, count: usize) -> (Self, Self) {
        let Range { start, end } = self.positions;
        let cut = start + count.min(self.omp_len());
        let part = |positions| Self { positions, ..self };
        (part(start..cut), part(cut..end))
    }

    #[inline]
    fn omp_items(self) -> impl Items<B> {
        let (walk, form) = (self.walk, self.form);
        // SAFETY: no other source has these positions, and each comes once.
        (self.positions).map(move |position| unsafe { B::of(walk.at(position), &form) })
    }

    #[inline]
    fn omp_run_length(&self) -> usize {
        match self.walk.rank {
            0 | 1 => usize::MAX,
            _ => self.walk.axes[0].0 - self.positions.start % self.walk.axes[0].0,
        }
    }

    #[inline]
    fn omp_run(self) -> impl Items<B> {
        assert!(self.omp_len() <= self.omp_run_length());
        let (first, stride) = (self.walk.at(self.positions.start), self.walk.axes[0].1);
        let (count, form) = (self.omp_len(), self.form);
        // SAFETY: as in `omp_items`, and the positions of a run are one stride apart.
        (0..count)
            .map(move |steps| unsafe { B::of(first.offset(steps.cast_signed() * stride), &form) })
    }
}

/// What `SliceSources` is to slices.
pub trait ArraySources: Strided {
    fn omp_iter(&self) -> Cells<&Self::Element>
    where
        Self::Element: Sync,
    {
        // SAFETY: the promise of `Strided`.
        unsafe { Cells::new(self.omp_origin(), self.omp_axes()) }
    }

    fn omp_iter_mut(&mut self) -> Cells<&mut Self::Element>
    where
        Self: StridedMut<Element: Send>,
    {
        let axes = self.omp_axes();
        // SAFETY: the promise of `StridedMut`.
        unsafe { Cells::new(self.omp_origin_mut(), axes) }
    }

    fn omp_window<'a>(
        &'a mut self,
        capture: usize,
        copies: &'a mut Copies<Self::Element>,
    ) -> ArrayWindow<'a, Self>
    where
        Self: StridedMut,
    {
        ArrayWindow::new(self, capture, copies)
    }

    fn omp_gather(&mut self, copies: Copies<Self::Element>)
    where
        Self: StridedMut<Element: Copy + Send>,
    {
        if !copies.is_empty() {
            let mut whole = Vec::from_iter(self.omp_iter_mut().omp_items().map(|cell| *cell));
            copies.add_to(&mut whole);
            (self.omp_iter_mut().omp_items().zip(whole)).for_each(|(cell, total)| *cell = total);
        }
    }
}

impl<A: Strided + ?Sized> ArraySources for A {}

macro_rules! into_sources {
    ($([$($generics:tt)*] $ty:ty => $item:ty = |$array:pat_param| $source:expr;)*) => {$(
        impl<'a, $($generics)*> IntoSource for $ty {
            type Source = Cells<$item>;

            fn into_source(self) -> Cells<$item> {
                let $array = self;
                $source
            }
        }
    )*};
}

#[cfg(feature = "nalgebra")]
mod of_nalgebra {
    use nalgebra::{Dim, Matrix, RawStorage, RawStorageMut};

    use super::*;

    into_sources! {
        [T: Sync, R: Dim, C: Dim, S: RawStorage<T, R, C>] &'a Matrix<T, R, C, S> => &'a T =
            |matrix| matrix.omp_iter();
        [T: Send, R: Dim, C: Dim, S: RawStorageMut<T, R, C>] &'a mut Matrix<T, R, C, S> => &'a mut T =
            |matrix| matrix.omp_iter_mut();
    }
}

#[cfg(feature = "ndarray")]
pub mod of_ndarray {
    use ndarray::{ArrayBase, ArrayRef, ArrayView, ArrayViewMut, Data, DataMut, Dimension};

    use super::*;

    into_sources! {
        [T: Sync, D: Dimension + 'static] &'a ArrayRef<T, D> => &'a T = |array| array.omp_iter();
        [T: Send, D: Dimension + 'static] &'a mut ArrayRef<T, D> => &'a mut T =
            |array| array.omp_iter_mut();
        [T: Sync + 'a, S: Data<Elem = T>, D: Dimension + 'static] &'a ArrayBase<S, D, T> => &'a T =
            |array| array.omp_iter();
        [T: Send + 'a, S: DataMut<Elem = T>, D: Dimension + 'static] &'a mut ArrayBase<S, D, T> => &'a mut T =
            |array| array.omp_iter_mut();
        [T: Sync, D: Dimension + 'static] ArrayView<'a, T, D> => &'a T =
            // SAFETY: the view borrows its elements for `'a`.
            |view| unsafe { Cells::new(view.omp_origin(), view.omp_axes()) };
        [T: Send, D: Dimension + 'static] ArrayViewMut<'a, T, D> => &'a mut T =
            // SAFETY: the same, exclusively, and the view is given up.
            |mut view| unsafe { Cells::new(view.omp_origin_mut(), view.omp_axes()) };
    }

    /// The indices at these positions of an array of this shape.
    pub struct Indices<D>(D, Range<usize>);

    pub fn indices<D: Dimension>(shape: D) -> Indices<D> {
        let positions = 0..shape.size();
        Indices(shape, positions)
    }

    #[inline]
    fn index_at<D: Dimension>(shape: &D, mut position: usize) -> D {
        let mut index = shape.clone();
        for axis in (0..shape.ndim()).rev() {
            (index[axis], position) = match axis {
                0 => (position, 0),
                _ => (position % shape[axis].max(1), position / shape[axis].max(1)),
            };
        }
        index
    }

    impl<D: Dimension> Source for Indices<D> {
        type Item = D::Pattern;

        #[inline]
        fn omp_len(&self) -> usize {
            self.1.len()
        }

        #[inline]
        fn omp_split_at(self, count: usize) -> (Self, Self) {
            let Self(shape, Range { start, end }) = self;
            (
                Self(shape.clone(), start..start + count),
                Self(shape, start + count..end),
            )
        }

        #[inline]
        fn omp_items(self) -> impl Items<D::Pattern> {
            (self.1).map(move |position| index_at(&self.0, position).into_pattern())
        }

        #[inline]
        fn omp_run_length(&self) -> usize {
            match self.0.slice() {
                [_, .., width @ (1..)] => width - self.1.start % width,
                _ => usize::MAX,
            }
        }

        #[inline]
        fn omp_run(self) -> impl Items<D::Pattern> {
            let first = index_at(&self.0, self.1.start);
            (0..self.1.len()).map(move |steps| {
                let mut index = first.clone();
                (index.slice_mut().last_mut().into_iter()).for_each(|last| *last += steps);
                index.into_pattern()
            })
        }
    }

    pub trait IndexedSources<T, D: Dimension> {
        fn omp_indexed_iter<'a>(&'a self) -> impl Source<Item = (D::Pattern, &'a T)>
        where
            T: Sync + 'a;

        fn omp_indexed_iter_mut<'a>(&'a mut self) -> impl Source<Item = (D::Pattern, &'a mut T)>
        where
            T: Send + 'a;
    }

    impl<T, D: Dimension + 'static> IndexedSources<T, D> for ArrayRef<T, D> {
        fn omp_indexed_iter<'a>(&'a self) -> impl Source<Item = (D::Pattern, &'a T)>
        where
            T: Sync + 'a,
        {
            indices(self.raw_dim()).omp_zip(self.omp_iter())
        }

        fn omp_indexed_iter_mut<'a>(&'a mut self) -> impl Source<Item = (D::Pattern, &'a mut T)>
        where
            T: Send + 'a,
        {
            indices(self.raw_dim()).omp_zip(self.omp_iter_mut())
        }
    }
}
