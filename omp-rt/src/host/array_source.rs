//! Parallel loops over the elements of an array or a matrix.

use std::marker::PhantomData;
use std::ops::Range;

use super::array_window::ArrayWindow;
use super::histogram::Copies;
use super::source::{IntoSource, Items, Source};
use crate::data::Axes;
use crate::data::strided::{Strided, StridedMut};

/// Finds elements by their positions in the order of the crate's `iter`.
pub(super) struct Walk<T> {
    origin: *mut T,
    /// Lengths and strides, fastest first. `None` if that is also the order in memory, with no gaps.
    /// They are apart from `origin`, so that a loop can keep that in a register.
    axes: Option<Box<[(usize, isize)]>>,
}

impl<T> Clone for Walk<T> {
    fn clone(&self) -> Self {
        Self {
            origin: self.origin,
            axes: self.axes.clone(),
        }
    }
}

impl<T> Walk<T> {
    pub fn new(origin: *mut T, axes: Axes) -> Self {
        let numbering = axes.numbering(None);
        let moving = (0..axes.rank).filter(|axis| axes.lengths[*axis] > 1);
        let agrees = |axis: usize| axes.strides[axis] == numbering[axis].cast_signed();
        let listed = || {
            let mut order = Vec::from_iter(moving.clone());
            order.sort_unstable_by_key(|axis| numbering[*axis]);
            Box::from_iter((order.iter()).map(|axis| (axes.lengths[*axis], axes.strides[*axis])))
        };
        Self {
            origin,
            axes: (!moving.clone().all(agrees)).then(listed),
        }
    }

    #[inline]
    pub fn at(&self, position: usize) -> *mut T {
        match &self.axes {
            None => self.origin.wrapping_add(position),
            Some(axes) => self.origin.wrapping_offset(offset(axes, position)),
        }
    }
}

#[inline(never)]
fn offset(axes: &[(usize, isize)], mut position: usize) -> isize {
    let ((_, slowest), faster) = axes.split_last().expect("one axis is out of order");
    let mut offset = 0;
    for (length, stride) in faster {
        offset += (position % length).cast_signed() * stride;
        position /= length;
    }
    offset + position.cast_signed() * slowest
}

/// `&T` or `&mut T`.
pub trait Borrowed: Send {
    type Element;

    /// # Safety
    /// The element can be borrowed in this way.
    unsafe fn of(element: *mut Self::Element) -> Self;
}

impl<T: Sync> Borrowed for &T {
    type Element = T;

    #[inline]
    unsafe fn of(element: *mut T) -> Self {
        // SAFETY: the caller's promise.
        unsafe { &*element }
    }
}

impl<T: Send> Borrowed for &mut T {
    type Element = T;

    #[inline]
    unsafe fn of(element: *mut T) -> Self {
        // SAFETY: the caller's promise.
        unsafe { &mut *element }
    }
}

/// A `B` to each element at these positions.
pub struct Cells<B: Borrowed> {
    walk: Walk<B::Element>,
    positions: Range<usize>,
    borrow: PhantomData<B>,
}

// SAFETY: it stands for values of `B`, which can be sent.
unsafe impl<B: Borrowed> Send for Cells<B> {}

impl<B: Borrowed> Cells<B> {
    /// # Safety
    /// Every element that `axes` lead to from `origin` can be borrowed as a `B`, all at once.
    unsafe fn new(origin: *const B::Element, axes: Axes) -> Self {
        Self {
            walk: Walk::new(origin.cast_mut(), axes),
            positions: 0..axes.count(),
            borrow: PhantomData,
        }
    }
}

impl<B: Borrowed> Source for Cells<B> {
    type Item = B;

    #[inline]
    fn omp_len(&self) -> usize {
        self.positions.len()
    }

    fn omp_split_at(self, count: usize) -> (Self, Self) {
        let Range { start, end } = self.positions;
        let part = |positions| Self {
            walk: self.walk.clone(),
            positions,
            borrow: PhantomData,
        };
        let cut = start + count.min(self.omp_len());
        (part(start..cut), part(cut..end))
    }

    #[inline]
    fn omp_items(self) -> impl Items<B> {
        // SAFETY: no other source has these positions, and each comes once.
        (self.positions).map(move |position| unsafe { B::of(self.walk.at(position)) })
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
    use crate::host::source;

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

    /// The index of each element, in order.
    fn indices<D: Dimension + 'static>(shape: D) -> impl Source<Item = D::Pattern> + use<D> {
        source(0..shape.size()).omp_map(move |mut position: usize| {
            let mut index = shape.clone();
            for axis in (0..shape.ndim()).rev() {
                (index[axis], position) = match axis {
                    0 => (position, 0),
                    _ => (position % shape[axis], position / shape[axis]),
                };
            }
            index.into_pattern()
        })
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
