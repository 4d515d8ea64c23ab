//! The methods of `ndarray`'s arrays and views, with its own panics.

mod slicing;

use ndarray::iter::{
    AxisIter, AxisIterMut, IndexedIter, IndexedIterMut, Iter, IterMut, Lanes, LanesMut,
};
use ndarray::{
    ArrayBase, ArrayRef, ArrayView, ArrayView1, ArrayViewMut, ArrayViewMut1, Axis, Data, DataMut,
    Dimension, Ix1, Ix2, NdIndex, RemoveAxis, SliceArg,
};
use omp_macros::device_library;

use super::iterator::Yielding;
use crate::api::library::number::{DeviceFloat, DeviceNum};
use crate::data::DeviceValue;
use crate::host::zip::{Kind, Operand, PerAxis, Shape, Viewed, rank};
use crate::witness::{Describe, DeviceOperator, Table, operators};

pub mod methods {
    pub use super::slicing::functions::*;
    pub use super::{
        ArrayMethods as _, LineMethods as _, OperandMethods as _, ShapeMethods as _,
        TableMethods as _,
    };
}

#[diagnostic::do_not_recommend]
impl<T, D, I> DeviceOperator<operators::Index, I> for ArrayRef<T, D> {
    fn describer() -> impl Describe {
        Table::builtin
    }
}

#[diagnostic::do_not_recommend]
impl<S: Data, D, I> DeviceOperator<operators::Index, I> for ArrayBase<S, D> {
    fn describer() -> impl Describe {
        Table::builtin
    }
}

macro_rules! assigning {
    ($($operator:ident $symbol:tt)*) => {$(
        #[device_library]
        impl<T: DeviceNum, S: DataMut<Elem = T>, D: Dimension + 'static>
            DeviceOperator<operators::$operator, T> for ArrayBase<S, D, T>
        {
            #[inherit_overflow_checks]
            fn operator(array: &mut ArrayBase<S, D, T>, number: T) {
                array.map_inplace(|element| *element $symbol number);
            }
        }

        #[device_library]
        impl<T: DeviceNum, S: DataMut<Elem = T>, S2: Data<Elem = T>, D: Dimension + 'static>
            DeviceOperator<operators::$operator, &ArrayBase<S2, D, T>> for ArrayBase<S, D, T>
        {
            #[inherit_overflow_checks]
            fn operator(array: &mut ArrayBase<S, D, T>, other: &ArrayBase<S2, D, T>) {
                array.zip_mut_with(other, |element, given| *element $symbol *given);
            }
        }
    )*};
}

assigning!(AddAssign += SubAssign -= MulAssign *= DivAssign /=);

#[device_library]
#[origin(Unprobed)]
impl<T, D: Dimension + 'static> ArrayMethods<T, D> for ArrayRef<T, D> {
    fn len(&self) -> usize {
        self.omp_array_len()
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn shape(&self) -> &[usize] {
        self.omp_array_shape()
    }

    fn dim(&self) -> D::Pattern {
        self.omp_array_dim()
    }

    fn ndim(&self) -> usize {
        self.shape().len()
    }

    fn len_of(&self, axis: Axis) -> usize {
        self.shape()[axis.0]
    }

    fn get<I: NdIndex<D> + Copy>(&self, index: I) -> Option<&T>
    where
        T: DeviceValue,
    {
        self.omp_array_holds(index).then(|| &self[index])
    }

    fn get_mut<I: NdIndex<D> + Copy>(&mut self, index: I) -> Option<&mut T>
    where
        T: DeviceValue,
    {
        if self.omp_array_holds(index) {
            Some(&mut self[index])
        } else {
            None
        }
    }

    fn swap<I: NdIndex<D> + Copy>(&mut self, first: I, second: I) {
        assert!(
            self.omp_array_holds(first) && self.omp_array_holds(second),
            "swap: index out of bounds"
        );
        std::mem::swap(&mut self[first], &mut self[second]);
    }

    fn view(&self) -> ArrayView<'_, T, D> {
        self.omp_array_view()
    }

    fn view_mut(&mut self) -> ArrayViewMut<'_, T, D> {
        self.omp_array_view_mut()
    }

    fn t(&self) -> ArrayView<'_, T, D> {
        self.omp_array_transposed()
    }

    fn index_axis(&self, axis: Axis, index: usize) -> ArrayView<'_, T, D::Smaller>
    where
        D: RemoveAxis,
    {
        let dim = self.len_of(axis);
        assert!(index < dim);
        self.omp_array_without(axis.0, index)
    }

    fn index_axis_mut(&mut self, axis: Axis, index: usize) -> ArrayViewMut<'_, T, D::Smaller>
    where
        D: RemoveAxis,
    {
        let dim = self.len_of(axis);
        assert!(index < dim);
        self.omp_array_without_mut(axis.0, index)
    }

    fn iter(&self) -> Iter<'_, T, D> {
        assume!((0..self.len()).map(|position| self.omp_array_item(position)))
    }

    fn iter_mut(&mut self) -> IterMut<'_, T, D> {
        assume!((0..self.len()).map(|position| self.omp_array_item_mut(position)))
    }

    fn indexed_iter(&self) -> IndexedIter<'_, T, D> {
        assume!((0..self.len()).map(|position| {
            let index: D::Pattern = self.omp_array_index(position);
            (index, self.omp_array_item(position))
        }))
    }

    fn indexed_iter_mut(&mut self) -> IndexedIterMut<'_, T, D> {
        assume!((0..self.len()).map(|position| {
            let index: D::Pattern = self.omp_array_index(position);
            (index, self.omp_array_item_mut(position))
        }))
    }

    fn axis_iter(&self, axis: Axis) -> AxisIter<'_, T, D::Smaller>
    where
        D: RemoveAxis,
    {
        assume!((0..self.len_of(axis)).map(|index| self.index_axis(axis, index)))
    }

    fn axis_iter_mut(&mut self, axis: Axis) -> AxisIterMut<'_, T, D::Smaller>
    where
        D: RemoveAxis,
    {
        assume!((0..self.len_of(axis)).map(|index| self.index_axis_mut(axis, index)))
    }

    fn outer_iter(&self) -> AxisIter<'_, T, D::Smaller>
    where
        D: RemoveAxis,
    {
        self.axis_iter(Axis(0))
    }

    fn outer_iter_mut(&mut self) -> AxisIterMut<'_, T, D::Smaller>
    where
        D: RemoveAxis,
    {
        self.axis_iter_mut(Axis(0))
    }

    fn slice<I: SliceArg<D>>(&self, cuts: I) -> ArrayView<'_, T, I::OutDim> {
        self.omp_array_sliced(cuts)
    }

    fn slice_mut<I: SliceArg<D>>(&mut self, cuts: I) -> ArrayViewMut<'_, T, I::OutDim> {
        self.omp_array_sliced_mut(cuts)
    }

    fn fold<'a, B, F: FnMut(B, &'a T) -> B>(&'a self, first: B, step: F) -> B
    where
        T: 'a,
    {
        self.omp_array_each().fold(first, step)
    }

    fn for_each<'a, F: FnMut(&'a T)>(&'a self, look: F)
    where
        T: 'a,
    {
        self.omp_array_each().for_each(look);
    }

    #[inherit_overflow_checks]
    fn sum(&self) -> T
    where
        T: DeviceNum,
    {
        self.omp_array_may_reorder();
        self.fold(T::zero(), |sum, term| sum + *term)
    }

    #[inherit_overflow_checks]
    fn product(&self) -> T
    where
        T: DeviceNum,
    {
        self.omp_array_may_reorder();
        self.fold(T::one(), |product, factor| product * *factor)
    }

    fn mean(&self) -> Option<T>
    where
        T: DeviceFloat,
    {
        (!self.is_empty()).then(|| self.sum() / self.len().omp_cast::<T>())
    }

    fn assign(&mut self, other: &ArrayRef<T, D>) {
        self.zip_mut_with(other, |element, value| *element = *value);
    }

    #[inherit_overflow_checks]
    fn scaled_add(&mut self, factor: T, other: &ArrayRef<T, D>)
    where
        T: DeviceNum,
    {
        self.zip_mut_with(other, |sum, term| *sum = *sum + factor * *term);
    }

    fn zip_mut_with<U, F: FnMut(&mut T, &U)>(&mut self, other: &ArrayRef<U, D>, change: F) {
        let other: ArrayView<'_, U, D> = other.omp_array_stretched(self.dim());
        for position in 0..self.len() {
            change(
                self.omp_array_item_mut(position),
                other.omp_array_item(position),
            );
        }
    }

    fn fill(&mut self, value: T) {
        self.map_inplace(|element| *element = value);
    }

    fn map_inplace<F: FnMut(&mut T)>(&mut self, change: F) {
        for element in self {
            change(element);
        }
    }

    fn mapv_inplace<F: FnMut(T) -> T>(&mut self, change: F) {
        self.map_inplace(|element| *element = change(*element));
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T> TableMethods<T> for ArrayRef<T, Ix2> {
    fn nrows(&self) -> usize {
        self.shape()[0]
    }

    fn ncols(&self) -> usize {
        self.shape()[1]
    }

    fn is_square(&self) -> bool {
        self.nrows() == self.ncols()
    }

    fn row(&self, index: usize) -> ArrayView1<'_, T> {
        self.index_axis(Axis(0), index)
    }

    fn row_mut(&mut self, index: usize) -> ArrayViewMut1<'_, T> {
        self.index_axis_mut(Axis(0), index)
    }

    fn column(&self, index: usize) -> ArrayView1<'_, T> {
        self.index_axis(Axis(1), index)
    }

    fn column_mut(&mut self, index: usize) -> ArrayViewMut1<'_, T> {
        self.index_axis_mut(Axis(1), index)
    }

    fn rows(&self) -> Lanes<'_, T, Ix1> {
        assume!(self.axis_iter(Axis(0)))
    }

    fn rows_mut(&mut self) -> LanesMut<'_, T, Ix1> {
        assume!(self.axis_iter_mut(Axis(0)))
    }

    fn columns(&self) -> Lanes<'_, T, Ix1> {
        assume!(self.axis_iter(Axis(1)))
    }

    fn columns_mut(&mut self) -> LanesMut<'_, T, Ix1> {
        assume!(self.axis_iter_mut(Axis(1)))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T> LineMethods<T> for ArrayRef<T, Ix1> {
    #[inherit_overflow_checks]
    fn dot(&self, rhs: &ArrayRef<T, Ix1>) -> T
    where
        T: DeviceNum,
    {
        assert!(self.len() == rhs.len());
        self.omp_array_may_reorder();
        (0..self.len()).fold(T::zero(), |sum, index| sum + self[index] * rhs[index])
    }
}

#[device_library]
#[origin(Unprobed)]
impl<D: Dimension> ShapeMethods<D> for Shape<D> {
    fn omp_array_indices(&self, rank: usize) -> Yielding<D::Pattern>;

    fn omp_indices(&self) -> Yielding<D::Pattern> {
        self.omp_array_indices(host!(rank::<D>()))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<V: Viewed, D: Dimension, K: Kind<V>> OperandMethods<V, D, K> for Operand<V, D, K> {
    /// `ranks` are those of the shape and of an item.
    fn omp_array_zipped(
        &self,
        shape: Shape<D>,
        ranks: [usize; 2],
        lengths: PerAxis,
        steps: PerAxis,
    ) -> Yielding<K::Item>;

    fn omp_zipped_mut(
        &mut self,
        shape: Shape<D>,
        [lengths, steps]: [PerAxis; 2],
    ) -> Yielding<K::Item> {
        let steps = if K::IS_STEPPED { steps } else { [1; 6] };
        self.omp_array_zipped(shape, [host!(rank::<D>()), K::RANK], lengths, steps)
    }
}
