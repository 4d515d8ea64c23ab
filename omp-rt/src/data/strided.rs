//! What the arrays of `ndarray` and the matrices of `nalgebra` have in common.

use super::Axes;

/// Elements at even strides.
///
/// # Safety
/// From `omp_origin`, every index of `omp_axes` leads to an element that a borrow of `self` borrows.
/// The axes have the rank `RANK`.
pub unsafe trait Strided {
    type Element;
    /// The crate's own view of elements that have no size.
    type Outline: Clone + Send;
    const RANK: usize;

    fn omp_axes(&self) -> Axes;

    fn omp_origin(&self) -> *const Self::Element;

    /// Something of the same shape, which borrows nothing.
    fn omp_outline(&self) -> Self::Outline;
}

/// # Safety
/// As for [`Strided`], and no two indices lead to one element.
pub unsafe trait StridedMut: Strided {
    fn omp_origin_mut(&mut self) -> *mut Self::Element;
}

/// An index of the arrays that have this outline.
pub trait Coordinates<Outline>: Copy {
    /// The coordinate on `axis`, which is less than the rank. It may be out of range.
    fn omp_coordinate(self, outline: &Outline, axis: usize) -> usize;
}

macro_rules! viewable {
    ($([$($generics:tt)*] $ty:ty, rank $rank:ty, $origin:ident, mutable $mutable:expr;)*) => {$(
        impl<T, $($generics)*> $crate::data::Viewable for $ty {
            type Element = T;
            type Rank = $rank;

            fn omp_view(&self) -> $crate::data::View<'_>
            where
                T: DeviceValue,
                $rank: $crate::data::FixedRank,
            {
                // SAFETY: the promise of `Strided`.
                unsafe { $crate::data::View::of_array(self.omp_origin(), self.omp_axes(), false) }
            }

            fn omp_view_mut(&mut self) -> $crate::data::View<'_>
            where
                T: DeviceValue,
                $rank: $crate::data::FixedRank,
            {
                // SAFETY: the promise of `StridedMut`, or of `Strided` if it is not mutable.
                unsafe { $crate::data::View::of_array(self.$origin(), self.omp_axes(), $mutable) }
            }
        }
    )*};
}

pub(super) use viewable;
