//! The methods of matrices, and what affine transforms share with them.

use glam::*;
use omp_macros::device_library;

use super::kinds::{
    Affine, Arrays, Columns, Columns2, Columns3, Columns4, FloatVector, Lanes, Matrix, Real,
};
use crate::api::library::parts::{omp_part, omp_part_mut, omp_reshaped};

#[device_library]
#[origin(Unprobed)]
impl<T: Real, M: Columns<Lane = T> + Arrays> ColumnsArrayMethods<T, M> for M {
    fn from_cols_array(numbers: &M::Flat) -> M {
        omp_reshaped(numbers)
    }

    fn to_cols_array(&self) -> M::Flat {
        omp_reshaped(self)
    }

    fn from_cols_array_2d(columns: &M::Nested) -> M {
        omp_reshaped(columns)
    }

    fn to_cols_array_2d(&self) -> M::Nested {
        omp_reshaped(self)
    }

    fn from_cols_slice(slice: &[T]) -> M {
        M::omp_each(|column| M::Column::omp_each(|row| slice[column * M::Column::COUNT + row]))
    }

    fn is_finite(&self) -> bool {
        self.omp_all(*self, |column, _| column.is_finite())
    }

    fn is_nan(&self) -> bool {
        !self.omp_all(*self, |column, _| !column.is_nan())
    }

    fn abs_diff_eq(&self, other: M, tolerance: T) -> bool {
        self.omp_all(other, |own, other| own.abs_diff_eq(other, tolerance))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<M: Columns2> Columns2Methods<M> for M {
    fn from_cols(x: M::Column, y: M::Column) -> M {
        omp_reshaped((x, y))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<M: Columns3> Columns3Methods<M> for M {
    fn from_cols(x: M::Column, y: M::Column, z: M::Column) -> M {
        omp_reshaped((x, y, z))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<M: Columns4> Columns4Methods<M> for M {
    fn from_cols(x: M::Column, y: M::Column, z: M::Column, w: M::Column) -> M {
        omp_reshaped((x, y, z, w))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: Real, C: FloatVector<Lane = T>, M: Matrix<Lane = T, Column = C>> MatrixMethods<T, C, M>
    for M
{
    fn col(&self, position: usize) -> C {
        M::omp_require_position(position);
        *omp_part::<C, M>(self, position)
    }

    fn col_mut(&mut self, position: usize) -> &mut C {
        M::omp_require_position(position);
        omp_part_mut(self, position)
    }

    fn row(&self, position: usize) -> C {
        M::omp_require_position(position);
        C::omp_each(|column| self.col(column).omp_lane(position))
    }

    fn transpose(&self) -> M {
        M::omp_each(|row| self.row(row))
    }

    fn diagonal(&self) -> C {
        C::omp_each(|at| self.col(at).omp_lane(at))
    }

    fn omp_diagonal(diagonal: C) -> M {
        M::omp_each(|column| {
            C::omp_each(|row| {
                if row == column {
                    diagonal.omp_lane(row)
                } else {
                    T::zero()
                }
            })
        })
    }

    fn abs(&self) -> M {
        self.omp_map(|number| number.abs())
    }

    fn recip(&self) -> M {
        self.omp_map(|number| number.recip())
    }

    fn mul_scalar(&self, factor: T) -> M {
        *self * factor
    }

    fn div_scalar(&self, divisor: T) -> M {
        *self / divisor
    }

    fn omp_times(&self, vector: C) -> C {
        C::omp_each(|row| (self.row(row) * vector).omp_reduce(|sum, term| sum + term))
    }

    /// The signed determinant of a 4 by 4 matrix without one column and one row.
    fn omp_cofactor(&self, column: usize, row: usize) -> T {
        let skip = |at: usize, gap: usize| at + (at >= gap) as usize;
        let at =
            |across: usize, down: usize| self.col(skip(across, column)).omp_lane(skip(down, row));
        let minor =
            |upper: usize, lower: usize| at(1, upper) * at(2, lower) - at(2, upper) * at(1, lower);
        let size = at(0, 0) * minor(1, 2) - at(0, 1) * minor(0, 2) + at(0, 2) * minor(0, 1);
        if (column + row) % 2 == 0 { size } else { -size }
    }

    /// The determinant times the inverse.
    fn omp_adjugate(&self) -> M {
        if M::COUNT == 2 {
            let (a, b, c, d) = self.omp_lanes();
            omp_reshaped((d, -b, -c, a))
        } else if M::COUNT == 3 {
            let column = |at: usize| self.col(at % 3).omp_as::<T::Vec3>();
            M::omp_each(|at| column(at + 1).omp_cross(column(at + 2), M::IS_SIMD)).transpose()
        } else {
            M::omp_each(|across| C::omp_each(|down| self.omp_cofactor(down, across)))
        }
    }

    fn determinant(&self) -> T {
        self.col(0).dot(self.omp_adjugate().row(0))
    }

    fn inverse(&self) -> M {
        let adjugate = self.omp_adjugate();
        adjugate * self.col(0).dot(adjugate.row(0)).recip()
    }

    fn try_inverse(&self) -> Option<M> {
        let inverse = self.inverse();
        inverse
            .omp_all(inverse, |column, _| column.is_finite())
            .then_some(inverse)
    }

    fn inverse_or_zero(&self) -> M {
        self.try_inverse().unwrap_or(omp_reshaped(T::zero()))
    }

    /// The leading rows and columns of a larger matrix, whose columns have the type `D`.
    fn omp_corner<D: FloatVector, L>(larger: L) -> M {
        M::omp_each(|column| omp_part::<D, L>(&larger, column).omp_as::<C>())
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: Real, M: Matrix<Lane = T> + Columns2> Matrix2Methods<T, M> for M {
    fn from_diagonal(diagonal: T::Vec2) -> M {
        M::omp_diagonal(diagonal.omp_as())
    }

    fn from_angle(angle: T) -> M {
        let (sin, cos) = angle.sin_cos();
        omp_reshaped((cos, sin, -sin, cos))
    }

    fn from_scale_angle(scale: T::Vec2, angle: T) -> M {
        let turn = M::from_angle(angle);
        M::omp_each(|at| turn.col(at) * scale.omp_lane(at))
    }

    fn from_mat3(matrix: T::Mat3) -> M {
        M::omp_corner::<T::Vec3, _>(matrix)
    }

    fn mul_vec2(&self, vector: T::Vec2) -> T::Vec2 {
        self.omp_times(vector.omp_as()).omp_as()
    }

    fn mul_mat2(&self, other: &M) -> M {
        *self * *other
    }

    fn as_mat2(&self) -> Mat2 {
        omp_reshaped(self)
    }

    fn as_dmat2(&self) -> DMat2 {
        omp_reshaped(self)
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: Real, M: Matrix<Lane = T> + Columns3> Matrix3Methods<T, M> for M {
    fn from_diagonal(diagonal: T::Vec3) -> M {
        M::omp_diagonal(diagonal.omp_as())
    }

    fn from_mat4(matrix: T::Mat4) -> M {
        M::omp_corner::<T::Vec4, _>(matrix)
    }

    fn mul_vec3(&self, vector: T::Vec3) -> T::Vec3 {
        self.omp_times(vector.omp_as()).omp_as()
    }

    fn mul_vec3a(&self, vector: Vec3A) -> Vec3A {
        self.omp_times(vector.omp_as()).omp_as()
    }

    fn mul_mat3(&self, other: &M) -> M {
        *self * *other
    }

    fn as_mat3(&self) -> Mat3 {
        omp_reshaped(self)
    }

    fn as_dmat3(&self) -> DMat3 {
        omp_reshaped(self)
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: Real, M: Matrix<Lane = T> + Columns4> Matrix4Methods<T, M> for M {
    fn from_diagonal(diagonal: T::Vec4) -> M {
        M::omp_diagonal(diagonal.omp_as())
    }

    fn mul_vec4(&self, vector: T::Vec4) -> T::Vec4 {
        self.omp_times(vector.omp_as()).omp_as()
    }

    fn mul_mat4(&self, other: &M) -> M {
        *self * *other
    }

    fn project_point3(&self, point: T::Vec3) -> T::Vec3 {
        self.mul_vec4(omp_reshaped((point, T::one()))).project()
    }

    fn project_point3a(&self, point: Vec3A) -> Vec3A {
        self.project_point3(point.omp_as()).omp_as()
    }

    fn as_mat4(&self) -> Mat4 {
        omp_reshaped(self)
    }

    fn as_dmat4(&self) -> DMat4 {
        omp_reshaped(self)
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: Real, A: Affine<Lane = T>> AffineMethods<T, A> for A {
    fn omp_split(self) -> (A::Linear, A::Column) {
        omp_reshaped(self)
    }

    fn omp_homogeneous<M: Columns>(self) -> M {
        let columns = self.omp_columns();
        M::omp_each(|at| {
            (
                *omp_part::<A::Column, _>(&columns, at),
                if at + 1 == A::COUNT {
                    T::one()
                } else {
                    T::zero()
                },
            )
        })
    }

    fn inverse(&self) -> A {
        let (linear, offset) = self.omp_split();
        let inverse = linear.inverse();
        omp_reshaped((inverse, inverse.omp_times(offset).omp_map(|lane| -lane)))
    }
}
