//! A task's own view of an array that it only reads, which the optimiser can keep in registers.
//!
//! Method lookup on two references tries [`OfArray`] first, and passes over it for any other type.

use std::ops::Deref;

use crate::witness::Slot;

pub trait Viewer {
    type View<'a>
    where
        Self: 'a;

    fn omp_own_view(&self) -> Self::View<'_>;
}

macro_rules! viewers {
    ($([$($generics:tt)*] $ty:ty => $view:ty = |$array:ident| $make:expr;)*) => {$(
        impl<$($generics)*> Viewer for $ty {
            type View<'a> = $view where Self: 'a;

            #[inline]
            fn omp_own_view(&self) -> Self::View<'_> {
                let $array = self;
                $make
            }
        }
    )*};
}

viewers! {
    [A: Viewer + ?Sized] &A => A::View<'a> = |array| (**array).omp_own_view();
    [A: Viewer + ?Sized] &mut A => A::View<'a> = |array| (**array).omp_own_view();
}

#[cfg(feature = "ndarray")]
viewers! {
    [T, D: ndarray::Dimension] ndarray::ArrayRef<T, D> => ndarray::ArrayView<'a, T, D> = |array| array.view();
    [T, S: ndarray::Data<Elem = T>, D: ndarray::Dimension] ndarray::ArrayBase<S, D, T> => ndarray::ArrayView<'a, T, D> =
        |array| array.view();
}

pub struct OwnView<V>(V);

impl<V> Deref for OwnView<V> {
    type Target = V;

    #[inline]
    fn deref(&self) -> &V {
        &self.0
    }
}

pub trait OfArray<A: Viewer + ?Sized> {
    #[inline]
    fn omp_view_of<'a>(&self, array: &'a A) -> OwnView<A::View<'a>> {
        OwnView(array.omp_own_view())
    }
}

impl<A: Viewer + ?Sized> OfArray<A> for &Slot<A> {}

pub trait OfOther<A: ?Sized> {
    #[inline]
    fn omp_view_of<'a>(&self, other: &'a A) -> &'a A {
        other
    }
}

impl<A: ?Sized> OfOther<A> for Slot<A> {}
