//! The functions that make a matrix, whose size must be fixed since a device can't allocate.

use nalgebra::{Const, Dim, Matrix, Matrix2, Matrix3, RawStorage, SMatrix, SVector, U1, U2, U3};
use nalgebra::{Unit, Vector2, Vector3, Vector4};
use omp_macros::device_library;

use crate::api::library::number::{DeviceFloat, DeviceNum};
use crate::api::library::strided::omp_array_fold;
use crate::data::DeviceCopy;
use crate::witness::Type;

pub mod methods {
    pub use super::{Constructors as _, FixedMethods as _, VectorMethods as _};
    pub use super::{Matrix2Methods as _, Matrix3Methods as _, SquareConstructors as _};
    pub use super::{NewMatrix2 as _, NewMatrix3 as _, NewMatrix4 as _};
    pub use super::{NewRow2 as _, NewRow3 as _, NewRow4 as _};
    pub use super::{NewVector2 as _, NewVector3 as _, NewVector4 as _};
    pub use super::{NewVector5 as _, NewVector6 as _, VectorConstructors as _};
    pub use super::{Vector2Methods as _, Vector3Methods as _};
}

/// A fixed matrix, or a view of that size.
pub type Fixed<T, const R: usize, const C: usize, S> = Matrix<T, Const<R>, Const<C>, S>;

#[device_library]
#[giving(Type<SMatrix<T, R, C>>)]
fn omp_array_of_columns<T: DeviceCopy, const R: usize, const C: usize>(
    columns: [[T; R]; C],
) -> SMatrix<T, R, C>;

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceCopy, const R: usize, const C: usize> Constructors<T, R, C> for SMatrix<T, R, C> {
    fn from_fn<F: FnMut(usize, usize) -> T>(make: F) -> SMatrix<T, R, C> {
        omp_array_of_columns(std::array::from_fn(|column| {
            std::array::from_fn(|row| make(row, column))
        }))
    }

    fn from_element(value: T) -> SMatrix<T, R, C> {
        SMatrix::<T, R, C>::from_fn(|_, _| value)
    }

    fn repeat(value: T) -> SMatrix<T, R, C> {
        SMatrix::<T, R, C>::from_element(value)
    }

    fn zeros() -> SMatrix<T, R, C>
    where
        T: DeviceNum,
    {
        SMatrix::<T, R, C>::from_element(T::zero())
    }

    fn identity() -> SMatrix<T, R, C>
    where
        T: DeviceNum,
    {
        SMatrix::<T, R, C>::from_fn(|row, column| if row == column { T::one() } else { T::zero() })
    }

    fn from_column_slice(elements: &[T]) -> SMatrix<T, R, C> {
        assert!(
            elements.len() == R * C,
            "Matrix init. from iterator: iterator not long enough, or too long."
        );
        SMatrix::<T, R, C>::from_fn(|row, column| elements[column * R + row])
    }

    fn from_row_slice(elements: &[T]) -> SMatrix<T, R, C> {
        assert!(
            elements.len() == R * C,
            "Matrix init. error: the slice did not contain the right number of elements."
        );
        SMatrix::<T, R, C>::from_fn(|row, column| elements[row * C + column])
    }

    fn from_columns<S: RawStorage<T, Const<R>>>(columns: &[Fixed<T, R, 1, S>]) -> SMatrix<T, R, C> {
        assert!(
            columns.len() == C,
            "Invalid number of columns provided to build this matrix."
        );
        SMatrix::<T, R, C>::from_fn(|row, column| columns[column][row])
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum, const N: usize> SquareConstructors<T, N> for SMatrix<T, N, N> {
    fn from_diagonal<S: RawStorage<T, Const<N>>>(diagonal: &Fixed<T, N, 1, S>) -> SMatrix<T, N, N> {
        SMatrix::<T, N, N>::from_fn(|row, column| {
            if row == column {
                diagonal[row]
            } else {
                T::zero()
            }
        })
    }

    fn diagonal(&self) -> SVector<T, N> {
        SVector::<T, N>::from_fn(|at, _| self[(at, at)])
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum, const N: usize> VectorConstructors<T, N> for SVector<T, N> {
    fn ith(axis: usize, value: T) -> SVector<T, N> {
        assert!(axis < N, "Matrix index out of bounds.");
        SVector::<T, N>::from_fn(|row, _| if row == axis { value } else { T::zero() })
    }

    fn x() -> SVector<T, N> {
        SVector::<T, N>::ith(0, T::one())
    }

    fn y() -> SVector<T, N> {
        SVector::<T, N>::ith(1, T::one())
    }

    fn z() -> SVector<T, N> {
        SVector::<T, N>::ith(2, T::one())
    }

    fn x_axis() -> Unit<SVector<T, N>> {
        assume!(SVector::<T, N>::x())
    }

    fn y_axis() -> Unit<SVector<T, N>> {
        assume!(SVector::<T, N>::y())
    }

    fn z_axis() -> Unit<SVector<T, N>> {
        assume!(SVector::<T, N>::z())
    }
}

/// `new` takes its arguments row by row.
macro_rules! constructors {
    ($($name:ident $rows:literal x $columns:literal: $($argument:ident)*;)*) => {$(
        #[device_library]
        #[origin(Unprobed)]
        impl<T: DeviceCopy> $name<T> for SMatrix<T, $rows, $columns> {
            fn new($($argument: T),*) -> SMatrix<T, $rows, $columns> {
                SMatrix::<T, $rows, $columns>::from_row_slice(&[$($argument),*])
            }
        }
    )*};
}

constructors! {
    NewVector2 2 x 1: x y;
    NewVector3 3 x 1: x y z;
    NewVector4 4 x 1: x y z w;
    NewVector5 5 x 1: x y z w a;
    NewVector6 6 x 1: x y z w a b;
    NewRow2 1 x 2: x y;
    NewRow3 1 x 3: x y z;
    NewRow4 1 x 4: x y z w;
    NewMatrix2 2 x 2: m11 m12 m21 m22;
    NewMatrix3 3 x 3: m11 m12 m13 m21 m22 m23 m31 m32 m33;
    NewMatrix4 4 x 4: m11 m12 m13 m14 m21 m22 m23 m24 m31 m32 m33 m34 m41 m42 m43 m44;
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceCopy, const R: usize, const C: usize, S: RawStorage<T, Const<R>, Const<C>>>
    FixedMethods<T, R, C, S> for Fixed<T, R, C, S>
{
    fn map<U: DeviceCopy, F: FnMut(T) -> U>(&self, change: F) -> SMatrix<U, R, C> {
        SMatrix::<U, R, C>::from_fn(|row, column| change(self[(row, column)]))
    }

    fn zip_map<U, V: DeviceCopy, S2: RawStorage<U, Const<R>, Const<C>>, F: FnMut(T, U) -> V>(
        &self,
        other: &Fixed<U, R, C, S2>,
        combine: F,
    ) -> SMatrix<V, R, C> {
        SMatrix::<V, R, C>::from_fn(|row, column| {
            combine(self[(row, column)], other[(row, column)])
        })
    }

    fn clone_owned(&self) -> SMatrix<T, R, C> {
        self.map(|element| element)
    }

    fn into_owned(self) -> SMatrix<T, R, C> {
        self.clone_owned()
    }

    fn transpose(&self) -> SMatrix<T, C, R> {
        SMatrix::<T, C, R>::from_fn(|row, column| self[(column, row)])
    }

    fn cast<U: DeviceFloat>(self) -> SMatrix<U, R, C>
    where
        T: DeviceNum,
    {
        self.map(|element| element.omp_cast::<U>())
    }

    #[inherit_overflow_checks]
    fn component_mul<S2: RawStorage<T, Const<R>, Const<C>>>(
        &self,
        other: &Fixed<T, R, C, S2>,
    ) -> SMatrix<T, R, C>
    where
        T: DeviceNum,
    {
        self.zip_map(other, |left, right| left * right)
    }

    fn component_div<S2: RawStorage<T, Const<R>, Const<C>>>(
        &self,
        other: &Fixed<T, R, C, S2>,
    ) -> SMatrix<T, R, C>
    where
        T: DeviceNum,
    {
        self.zip_map(other, |left, right| left / right)
    }

    #[inherit_overflow_checks]
    fn add_scalar(&self, term: T) -> SMatrix<T, R, C>
    where
        T: DeviceNum,
    {
        self.map(|element| element + term)
    }

    fn inf(&self, other: &Fixed<T, R, C, S>) -> SMatrix<T, R, C>
    where
        T: DeviceNum + PartialOrd,
    {
        self.zip_map(
            other,
            |left, right| if left <= right { left } else { right },
        )
    }

    fn sup(&self, other: &Fixed<T, R, C, S>) -> SMatrix<T, R, C>
    where
        T: DeviceNum + PartialOrd,
    {
        self.zip_map(
            other,
            |left, right| if left >= right { left } else { right },
        )
    }

    fn abs(&self) -> SMatrix<T, R, C>
    where
        T: DeviceFloat,
    {
        self.map(|element| element.abs())
    }

    fn scale(&self, factor: T) -> SMatrix<T, R, C>
    where
        T: DeviceFloat,
    {
        self.map(|element| element * factor)
    }

    fn unscale(&self, divisor: T) -> SMatrix<T, R, C>
    where
        T: DeviceFloat,
    {
        self.map(|element| element / divisor)
    }

    fn normalize(&self) -> SMatrix<T, R, C>
    where
        T: DeviceFloat,
    {
        self.unscale(self.norm())
    }

    fn try_normalize(&self, least: T) -> Option<SMatrix<T, R, C>>
    where
        T: DeviceFloat,
    {
        let norm = self.norm();
        if norm <= least {
            None
        } else {
            Some(self.unscale(norm))
        }
    }

    fn cap_magnitude(&self, most: T) -> SMatrix<T, R, C>
    where
        T: DeviceFloat,
    {
        let norm = self.norm();
        if norm > most {
            self.scale(most / norm)
        } else {
            self.clone_owned()
        }
    }

    fn tr_mul<const N: usize, S2: RawStorage<T, Const<R>, Const<N>>>(
        &self,
        other: &Fixed<T, R, N, S2>,
    ) -> SMatrix<T, C, N>
    where
        T: DeviceNum,
    {
        SMatrix::<T, C, N>::from_fn(|row, column| self.column(row).dot(&other.column(column)))
    }

    /// The first term is taken as it is, and each other is added on its left.
    #[inherit_overflow_checks]
    fn omp_times<const N: usize, S2: RawStorage<T, Const<C>, Const<N>>>(
        &self,
        other: &Fixed<T, C, N, S2>,
    ) -> SMatrix<T, R, N>
    where
        T: DeviceNum,
    {
        SMatrix::<T, R, N>::from_fn(|row, column| {
            let term = |depth: usize| self[(row, depth)] * other[(depth, column)];
            if C == 0 {
                T::zero()
            } else {
                omp_array_fold(C - 1, term(0), |sum, done| term(done + 1) + sum)
            }
        })
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum, const N: usize, S: RawStorage<T, Const<N>>> VectorMethods<T, N, S>
    for Fixed<T, N, 1, S>
{
    fn xy(&self) -> Vector2<T> {
        Vector2::new(self[0], self[1])
    }

    fn xyz(&self) -> Vector3<T> {
        Vector3::new(self[0], self[1], self[2])
    }

    /// At the far end, `self` doesn't count even if it is not finite.
    #[inherit_overflow_checks]
    fn lerp<S2: RawStorage<T, Const<N>>>(&self, other: &Fixed<T, N, 1, S2>, t: T) -> SVector<T, N> {
        let rest = T::one() - t;
        self.zip_map(other, |own, far| {
            if rest.is_zero() {
                t * far
            } else {
                t * far + rest * own
            }
        })
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum, S: RawStorage<T, U2>> Vector2Methods<T, S> for Matrix<T, U2, U1, S> {
    #[inherit_overflow_checks]
    fn perp<S2: RawStorage<T, U2>>(&self, other: &Matrix<T, U2, U1, S2>) -> T {
        self[0] * other[1] - self[1] * other[0]
    }

    fn push(&self, last: T) -> Vector3<T> {
        Vector3::new(self[0], self[1], last)
    }

    fn to_homogeneous(&self) -> Vector3<T> {
        self.push(T::zero())
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum, S: RawStorage<T, U3>> Vector3Methods<T, S> for Matrix<T, U3, U1, S> {
    #[inherit_overflow_checks]
    fn cross<R2: Dim, S2: RawStorage<T, R2>>(&self, other: &Matrix<T, R2, U1, S2>) -> Vector3<T> {
        assert!(other.len() == 3, "Vector cross product dimension mismatch.");
        let part = |i: usize, j: usize| self[i] * other[j] - self[j] * other[i];
        Vector3::new(part(1, 2), part(2, 0), part(0, 1))
    }

    fn push(&self, last: T) -> Vector4<T> {
        Vector4::new(self[0], self[1], self[2], last)
    }

    fn to_homogeneous(&self) -> Vector4<T> {
        self.push(T::zero())
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceFloat, S: RawStorage<T, U2, U2>> Matrix2Methods<T, S> for Matrix<T, U2, U2, S> {
    fn determinant(&self) -> T {
        self[(0, 0)] * self[(1, 1)] - self[(1, 0)] * self[(0, 1)]
    }

    fn try_inverse(self) -> Option<Matrix2<T>> {
        let determinant = self.determinant();
        let adjugate = Matrix2::new(self[(1, 1)], -self[(0, 1)], -self[(1, 0)], self[(0, 0)]);
        (!determinant.is_zero()).then(|| adjugate.unscale(determinant))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceFloat, S: RawStorage<T, U3, U3>> Matrix3Methods<T, S> for Matrix<T, U3, U3, S> {
    fn omp_minor(&self, rows: (usize, usize), columns: (usize, usize)) -> T {
        self[(rows.0, columns.0)] * self[(rows.1, columns.1)]
            - self[(rows.1, columns.0)] * self[(rows.0, columns.1)]
    }

    fn determinant(&self) -> T {
        self[(0, 0)] * self.omp_minor((1, 2), (1, 2))
            - self[(0, 1)] * self.omp_minor((1, 2), (0, 2))
            + self[(0, 2)] * self.omp_minor((1, 2), (0, 1))
    }

    /// `nalgebra` negates one cofactor, where the others subtract the other way round.
    fn try_inverse(self) -> Option<Matrix3<T>> {
        let determinant = self.determinant();
        let adjugate = Matrix3::from_fn(|row, column| {
            let others = |at: usize| ((at + 1) % 3, (at + 2) % 3);
            if row == 1 && column == 0 {
                -self.omp_minor((1, 2), (0, 2))
            } else {
                self.omp_minor(others(column), others(row))
            }
        });
        (!determinant.is_zero()).then(|| adjugate.unscale(determinant))
    }
}
