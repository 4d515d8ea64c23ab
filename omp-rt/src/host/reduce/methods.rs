//! The traits through which method lookup finds a reduction variable's parts, behind any references.

use std::slice;

use super::operators::{ByValue, Forms, InPlace};
use super::{AsReference, AsValue};
use crate::data::DeviceCopy;
use crate::witness::{DeviceOperator, Operand, Slot};

/// What a task can have a copy of.
pub trait Whole {
    type Item: Clone;

    #[inline]
    fn omp_whole(&mut self) -> &mut Self {
        self
    }

    fn omp_as_items(&self) -> &[Self::Item];
    fn omp_from_items(items: &mut [Self::Item]) -> &mut Self;
}

impl<T: Clone> Whole for T {
    type Item = T;

    fn omp_as_items(&self) -> &[T] {
        slice::from_ref(self)
    }

    #[inline]
    fn omp_from_items(items: &mut [T]) -> &mut T {
        &mut items[0]
    }
}

impl<T: Clone> Whole for [T] {
    type Item = T;

    fn omp_as_items(&self) -> &[T] {
        self
    }

    #[inline]
    fn omp_from_items(items: &mut [T]) -> &mut [T] {
        items
    }
}

/// A type that operators combine, or arrays of one.
#[diagnostic::on_unimplemented(
    message = "an operator can't reduce a `{Self}`",
    note = "it takes numbers, `bool`s, `#[derive(DeviceCopy)]` types, and arrays and slices of those",
    note = "for any other type, name a function: `reduction(merge, identity = ZERO: x)`"
)]
pub trait Reducible: Sized {
    type Element;

    fn omp_flatten(items: &mut [Self]) -> &mut [Self::Element];
}

impl<T: Operand> Reducible for T {
    type Element = T;

    fn omp_flatten(items: &mut [T]) -> &mut [T] {
        items
    }
}

impl<T: Reducible, const N: usize> Reducible for [T; N] {
    type Element = T::Element;

    fn omp_flatten(items: &mut [Self]) -> &mut [T::Element] {
        T::omp_flatten(items.as_flattened_mut())
    }
}

#[cfg(feature = "num-complex")]
impl<T> Reducible for num_complex::Complex<T> {
    type Element = Self;

    fn omp_flatten(items: &mut [Self]) -> &mut [Self] {
        items
    }
}

#[cfg(feature = "nalgebra")]
impl<T, const R: usize, const C: usize> Reducible for nalgebra::SMatrix<T, R, C> {
    type Element = Self;

    fn omp_flatten(items: &mut [Self]) -> &mut [Self] {
        items
    }
}

pub trait Elements {
    type Element;

    fn omp_elements(&mut self) -> &mut [Self::Element];
}

impl<T: Reducible> Elements for T {
    type Element = T::Element;

    fn omp_elements(&mut self) -> &mut [T::Element] {
        T::omp_flatten(slice::from_mut(self))
    }
}

impl<T: Reducible> Elements for [T] {
    type Element = T::Element;

    fn omp_elements(&mut self) -> &mut [T::Element] {
        T::omp_flatten(self)
    }
}

#[cfg(feature = "ndarray")]
impl<T: Reducible, D: ndarray::Dimension> Elements for ndarray::Array<T, D> {
    type Element = T::Element;

    fn omp_elements(&mut self) -> &mut [T::Element] {
        const GAPS: &str = "a `reduction` can't take an array with gaps: copy it with `to_owned()`";
        T::omp_flatten(self.as_slice_memory_order_mut().expect(GAPS))
    }
}

#[cfg(feature = "nalgebra")]
impl<T: Reducible, C: nalgebra::Dim> Elements
    for nalgebra::Matrix<T, nalgebra::Dyn, C, nalgebra::VecStorage<T, nalgebra::Dyn, C>>
{
    type Element = T::Element;

    fn omp_elements(&mut self) -> &mut [T::Element] {
        T::omp_flatten(self.data.as_mut_slice())
    }
}

/// What a user's function combines may itself be an array, so its type says where to stop.
#[diagnostic::on_unimplemented(
    message = "a `reduction`'s function and identity are for `{E}`, but its variable is a `{Self}`",
    note = "the variable must be a `{E}`, or an array or a slice of them"
)]
pub trait Holding<E> {
    fn omp_holding(&mut self) -> &mut [E];
}

impl<E: DeviceCopy> Holding<E> for E {
    fn omp_holding(&mut self) -> &mut [E] {
        slice::from_mut(self)
    }
}

impl<E: DeviceCopy, const N: usize> Holding<E> for [E; N] {
    fn omp_holding(&mut self) -> &mut [E] {
        self
    }
}

impl<E: DeviceCopy> Holding<E> for [E] {
    fn omp_holding(&mut self) -> &mut [E] {
        self
    }
}

/// Method lookup finds this before [`HasNoOperator`] on a `&Forms`.
pub trait HasOperator<Op> {
    fn omp_form(&self) -> ByValue<Op> {
        ByValue::NEW
    }
}

impl<Op, E: DeviceOperator<Op, E>> HasOperator<Op> for Forms<Op, E> {}

pub trait HasNoOperator<Op> {
    fn omp_form(&self) -> InPlace<Op> {
        InPlace::NEW
    }
}

impl<Op, E> HasNoOperator<Op> for &Forms<Op, E> {}

/// Method lookup finds this before [`LendsValue`] on a `&Slot<T>`.
pub trait LendsReference {
    fn omp_lender(&self) -> AsReference {
        AsReference
    }
}

impl<T: ?Sized> LendsReference for Slot<&mut T> {}

pub trait LendsValue {
    fn omp_lender(&self) -> AsValue {
        AsValue
    }
}

impl<T: ?Sized> LendsValue for &Slot<T> {}
