//! The methods that make no new matrix, and so work on any size and on views.

use nalgebra::iter::{ColumnIter, ColumnIterMut, MatrixIter, MatrixIterMut, RowIter, RowIterMut};
use nalgebra::{Const, Dim, Dyn, IsContiguous, Matrix, MatrixView, MatrixViewMut};
use nalgebra::{RawStorage, RawStorageMut, U1};
use omp_macros::device_library;

use crate::api::library::number::{DeviceFloat, DeviceNum};
use crate::api::library::strided::omp_array_fold;
use crate::data::DeviceValue;

type Pair = (usize, usize);

#[device_library]
#[origin(Unprobed)]
impl<T, R: Dim, C: Dim, S: RawStorage<T, R, C>> MatrixMethods<T, R, C, S> for Matrix<T, R, C, S> {
    fn shape(&self) -> Pair {
        self.omp_array_dim()
    }

    fn nrows(&self) -> usize {
        self.shape().0
    }

    fn ncols(&self) -> usize {
        self.shape().1
    }

    fn len(&self) -> usize {
        self.omp_array_len()
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn is_square(&self) -> bool {
        self.nrows() == self.ncols()
    }

    fn get(&self, index: Pair) -> Option<&T>
    where
        T: DeviceValue,
    {
        self.omp_array_holds(index).then(|| &self[index])
    }

    fn as_slice(&self) -> &[T]
    where
        S: IsContiguous,
    {
        self.omp_array_slice()
    }

    fn iter(&self) -> MatrixIter<'_, T, R, C, S> {
        assume!((0..self.len()).map(|position| self.omp_array_item(position)))
    }

    fn fold<B, F: FnMut(B, T) -> B>(&self, first: B, step: F) -> B {
        omp_array_fold(self.ncols(), first, |total, column| {
            omp_array_fold(self.nrows(), total, |total, row| {
                step(total, self[(row, column)])
            })
        })
    }

    fn omp_check_block(&self, start: Pair, shape: Pair) {
        // With no sum, nothing can wrap.
        let (rows, columns) = self.shape();
        assert!(shape.0 <= rows, "Matrix slicing out of bounds.");
        assert!(start.0 <= rows - shape.0, "Matrix slicing out of bounds.");
        assert!(shape.1 <= columns, "Matrix slicing out of bounds.");
        assert!(
            start.1 <= columns - shape.1,
            "Matrix slicing out of bounds."
        );
    }

    fn omp_block<V>(&self, start: Pair, shape: Pair) -> V {
        self.omp_check_block(start, shape);
        self.omp_array_block(start, shape)
    }

    fn view(
        &self,
        start: Pair,
        shape: Pair,
    ) -> MatrixView<'_, T, Dyn, Dyn, S::RStride, S::CStride> {
        self.omp_block(start, shape)
    }

    fn fixed_view<const M: usize, const N: usize>(
        &self,
        row: usize,
        column: usize,
    ) -> MatrixView<'_, T, Const<M>, Const<N>, S::RStride, S::CStride> {
        self.omp_block((row, column), (M, N))
    }

    fn row(&self, row: usize) -> MatrixView<'_, T, U1, C, S::RStride, S::CStride> {
        self.fixed_rows::<1>(row)
    }

    fn rows(
        &self,
        first: usize,
        count: usize,
    ) -> MatrixView<'_, T, Dyn, C, S::RStride, S::CStride> {
        self.omp_block((first, 0), (count, self.ncols()))
    }

    fn fixed_rows<const M: usize>(
        &self,
        first: usize,
    ) -> MatrixView<'_, T, Const<M>, C, S::RStride, S::CStride> {
        assume!(self.rows(first, M))
    }

    fn column(&self, column: usize) -> MatrixView<'_, T, R, U1, S::RStride, S::CStride> {
        self.fixed_columns::<1>(column)
    }

    fn columns(
        &self,
        first: usize,
        count: usize,
    ) -> MatrixView<'_, T, R, Dyn, S::RStride, S::CStride> {
        self.omp_block((0, first), (self.nrows(), count))
    }

    fn fixed_columns<const N: usize>(
        &self,
        first: usize,
    ) -> MatrixView<'_, T, R, Const<N>, S::RStride, S::CStride> {
        assume!(self.columns(first, N))
    }

    fn row_iter(&self) -> RowIter<'_, T, R, C, S> {
        assume!((0..self.nrows()).map(|row| self.row(row)))
    }

    fn column_iter(&self) -> ColumnIter<'_, T, R, C, S> {
        assume!((0..self.ncols()).map(|column| self.column(column)))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T, R: Dim, C: Dim, S: RawStorageMut<T, R, C>> MutableMatrixMethods<T, R, C, S>
    for Matrix<T, R, C, S>
{
    fn as_mut_slice(&mut self) -> &mut [T]
    where
        S: IsContiguous,
    {
        self.omp_array_slice_mut()
    }

    fn iter_mut(&mut self) -> MatrixIterMut<'_, T, R, C, S> {
        assume!((0..self.len()).map(|position| self.omp_array_item_mut(position)))
    }

    fn omp_update<F: FnMut(&mut T, Pair)>(&mut self, change: F) {
        omp_array_fold(self.ncols(), (), |(), column| {
            omp_array_fold(self.nrows(), (), |(), row| {
                change(&mut self[(row, column)], (row, column))
            })
        })
    }

    fn apply<F: FnMut(&mut T)>(&mut self, change: F) {
        self.omp_update(|element, _| change(element));
    }

    fn fill(&mut self, value: T) {
        self.apply(|element| *element = value);
    }

    fn copy_from<R2: Dim, C2: Dim, S2: RawStorage<T, R2, C2>>(
        &mut self,
        other: &Matrix<T, R2, C2, S2>,
    ) {
        assert!(
            self.nrows() == other.nrows() && self.ncols() == other.ncols(),
            "Unable to copy from a matrix with a different shape."
        );
        self.omp_update(|element, index| *element = other[index]);
    }

    fn set_row<C2: Dim, S2: RawStorage<T, U1, C2>>(
        &mut self,
        row: usize,
        values: &Matrix<T, U1, C2, S2>,
    ) {
        self.row_mut(row).copy_from(values);
    }

    fn set_column<R2: Dim, S2: RawStorage<T, R2, U1>>(
        &mut self,
        column: usize,
        values: &Matrix<T, R2, U1, S2>,
    ) {
        self.column_mut(column).copy_from(values);
    }

    fn scale_mut(&mut self, factor: T)
    where
        T: DeviceFloat,
    {
        self.apply(|element| *element *= factor);
    }

    fn unscale_mut(&mut self, divisor: T)
    where
        T: DeviceFloat,
    {
        self.apply(|element| *element /= divisor);
    }

    fn normalize_mut(&mut self) -> T
    where
        T: DeviceFloat,
    {
        let norm = self.norm();
        self.unscale_mut(norm);
        norm
    }

    fn omp_block_mut<V>(&mut self, start: Pair, shape: Pair) -> V {
        self.omp_check_block(start, shape);
        self.omp_array_block_mut(start, shape)
    }

    fn view_mut(
        &mut self,
        start: Pair,
        shape: Pair,
    ) -> MatrixViewMut<'_, T, Dyn, Dyn, S::RStride, S::CStride> {
        self.omp_block_mut(start, shape)
    }

    fn fixed_view_mut<const M: usize, const N: usize>(
        &mut self,
        row: usize,
        column: usize,
    ) -> MatrixViewMut<'_, T, Const<M>, Const<N>, S::RStride, S::CStride> {
        self.omp_block_mut((row, column), (M, N))
    }

    fn row_mut(&mut self, row: usize) -> MatrixViewMut<'_, T, U1, C, S::RStride, S::CStride> {
        self.fixed_rows_mut::<1>(row)
    }

    fn fixed_rows_mut<const M: usize>(
        &mut self,
        first: usize,
    ) -> MatrixViewMut<'_, T, Const<M>, C, S::RStride, S::CStride> {
        self.omp_block_mut((first, 0), (M, self.ncols()))
    }

    fn column_mut(&mut self, column: usize) -> MatrixViewMut<'_, T, R, U1, S::RStride, S::CStride> {
        self.omp_block_mut((0, column), (self.nrows(), 1))
    }

    fn row_iter_mut(&mut self) -> RowIterMut<'_, T, R, C, S> {
        assume!((0..self.nrows()).map(|row| self.row_mut(row)))
    }

    fn column_iter_mut(&mut self) -> ColumnIterMut<'_, T, R, C, S> {
        assume!((0..self.ncols()).map(|column| self.column_mut(column)))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum, R: Dim, C: Dim, S: RawStorage<T, R, C>> NumberMatrixMethods<T, R, C, S>
    for Matrix<T, R, C, S>
{
    #[inherit_overflow_checks]
    fn sum(&self) -> T {
        self.fold(T::zero(), |sum, term| sum + term)
    }

    #[inherit_overflow_checks]
    fn product(&self) -> T {
        self.fold(T::one(), |product, factor| product * factor)
    }

    #[inherit_overflow_checks]
    fn trace(&self) -> T {
        assert!(
            self.is_square(),
            "Cannot compute the trace of non-square matrix."
        );
        omp_array_fold(self.nrows(), T::zero(), |sum, at| sum + self[(at, at)])
    }

    /// The first of the values that `measure` gives, replaced by each that it does not `beat`.
    fn omp_best<M: Fn(T) -> T, B: Fn(T, T) -> bool>(&self, measure: M, beats: B) -> T {
        if self.is_empty() {
            return T::zero();
        }
        self.fold(measure(self[(0, 0)]), |best, element| {
            let next = measure(element);
            if beats(best, next) { best } else { next }
        })
    }

    fn max(&self) -> T
    where
        T: PartialOrd,
    {
        self.omp_best(|element| element, |best, next| best >= next)
    }

    fn min(&self) -> T
    where
        T: PartialOrd,
    {
        self.omp_best(|element| element, |best, next| best <= next)
    }

    /// `nalgebra` has an order of its own for vectors of 2 to 4, and eight sums for long columns.
    #[inherit_overflow_checks]
    fn dot<R2: Dim, C2: Dim, S2: RawStorage<T, R2, C2>>(&self, other: &Matrix<T, R2, C2, S2>) -> T {
        let (own, given) = (self.shape(), other.shape());
        assert!(
            own.0 == given.0,
            "Dot product dimensions mismatch for shapes {own:?} and {given:?}: left rows != right rows."
        );
        assert!(
            own.1 == given.1,
            "Dot product dimensions mismatch for shapes {own:?} and {given:?}: left cols != right cols."
        );
        let term = |row: usize, column: usize| self[(row, column)] * other[(row, column)];
        let vector = host!(fixed_length::<R, R2>());
        let vector = vector * usize::from(host!(fixed_length::<C, C2>()) == 1);
        let add_column = |sum: T, column: usize| {
            let add_row = |sum: T, row: usize| sum + term(row, column);
            if self.omp_array_keeps_order() && own.0 >= 8 {
                let lane = |first: usize| {
                    (0..own.0 / 8)
                        .map(|block| 8 * block + first)
                        .fold(T::zero(), add_row)
                };
                let sum =
                    omp_array_fold(4, sum, |sum, first| sum + (lane(first) + lane(first + 4)));
                (own.0 / 8 * 8..own.0).fold(sum, add_row)
            } else {
                omp_array_fold(own.0, sum, add_row)
            }
        };
        if vector == 2 {
            term(0, 0) + term(1, 0)
        } else if vector == 3 {
            term(0, 0) + term(1, 0) + term(2, 0)
        } else if vector == 4 {
            (term(0, 0) + term(2, 0)) + (term(1, 0) + term(3, 0))
        } else {
            omp_array_fold(own.1, T::zero(), add_column)
        }
    }
}

/// The length that either type gives, or else 0.
fn fixed_length<A: Dim, B: Dim>() -> usize {
    A::try_to_usize().or(B::try_to_usize()).unwrap_or(0)
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceFloat, R: Dim, C: Dim, S: RawStorage<T, R, C>> FloatMatrixMethods<T, R, C, S>
    for Matrix<T, R, C, S>
{
    fn mean(&self) -> T {
        if self.is_empty() {
            T::zero()
        } else {
            self.sum() / self.len().omp_cast::<T>()
        }
    }

    fn amax(&self) -> T {
        self.omp_best(|element| element.abs(), |best, next| best >= next)
    }

    fn amin(&self) -> T {
        self.omp_best(|element| element.abs(), |best, next| best <= next)
    }

    /// A sum of squares is never -0, so a vector's needs no 0 added.
    fn norm_squared(&self) -> T {
        let square = |column: usize| self.column(column).dot(&self.column(column));
        if host!(fixed_length::<C, C>()) == 1 {
            square(0)
        } else {
            omp_array_fold(self.ncols(), T::zero(), |sum, column| sum + square(column))
        }
    }

    fn norm(&self) -> T {
        self.norm_squared().sqrt()
    }

    fn magnitude_squared(&self) -> T {
        self.norm_squared()
    }

    fn magnitude(&self) -> T {
        self.norm()
    }

    fn metric_distance<S2: RawStorage<T, R, C>>(&self, other: &Matrix<T, R, C, S2>) -> T {
        assert!(
            self.nrows() == other.nrows() && self.ncols() == other.ncols(),
            "Matrix simultaneous traversal error: dimension mismatch."
        );
        let sum = omp_array_fold(self.len(), T::zero(), |sum, position| {
            let difference = *self.omp_array_item(position) - *other.omp_array_item(position);
            sum + difference * difference
        });
        sum.sqrt()
    }

    fn angle<S2: RawStorage<T, R, C>>(&self, other: &Matrix<T, R, C, S2>) -> T {
        let (product, own, given) = (self.dot(other), self.norm(), other.norm());
        if own.is_zero() || given.is_zero() {
            T::zero()
        } else {
            (product / (own * given)).clamp(-T::one(), T::one()).acos()
        }
    }
}
