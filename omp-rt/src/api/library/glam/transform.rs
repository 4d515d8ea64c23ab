//! Rotations, scalings and translations, as matrices and as affine transforms.

use glam::{EulerRot, Mat3A, Vec3A};
use omp_macros::device_library;

use super::kinds::{AlignedTransform, FloatVector, Lanes, Real, Rotation3, Transform2, Transform3};
use crate::api::library::parts::omp_reshaped;

#[device_library]
#[origin(Unprobed)]
impl<T: Real, M: Rotation3<Lane = T>> Rotation3Methods<T, M> for M {
    /// From the nine numbers of `linear`. A 3 by 3 matrix has no room for `offset`.
    fn omp_placed<L>(linear: L, offset: T::Vec3) -> M {
        let (x, y, z): (T::Vec3, T::Vec3, T::Vec3) = omp_reshaped(linear);
        if M::Column::COUNT == 4 {
            omp_reshaped((x, T::zero(), y, T::zero(), z, T::zero(), offset, T::one()))
        } else {
            omp_reshaped((x, y, z, offset))
        }
    }

    fn omp_linear<L>(linear: L) -> M {
        M::omp_placed(linear, T::Vec3::splat(T::zero()))
    }

    fn from_quat(rotation: T::Quat) -> M {
        let ((x, y, z, w), one) = (rotation.omp_lanes(), T::one());
        let twice = |left: T, right: T| left * (right + right);
        M::omp_linear((
            (
                one - (twice(y, y) + twice(z, z)),
                twice(x, y) + twice(w, z),
                twice(x, z) - twice(w, y),
            ),
            (
                twice(x, y) - twice(w, z),
                one - (twice(x, x) + twice(z, z)),
                twice(y, z) + twice(w, x),
            ),
            (
                twice(x, z) + twice(w, y),
                twice(y, z) - twice(w, x),
                one - (twice(x, x) + twice(y, y)),
            ),
        ))
    }

    fn from_euler(order: EulerRot, first: T, second: T, third: T) -> M {
        M::from_quat(T::Quat::from_euler(order, first, second, third))
    }

    /// Rodrigues' formula.
    fn from_axis_angle(axis: T::Vec3, angle: T) -> M {
        let ((x, y, z, _), (sin, cos)) = (axis.omp_lanes(), angle.sin_cos());
        let outer = |left: T, right: T| left * right * (T::one() - cos);
        M::omp_linear((
            (
                outer(x, x) + cos,
                outer(x, y) + z * sin,
                outer(x, z) - y * sin,
            ),
            (
                outer(x, y) - z * sin,
                outer(y, y) + cos,
                outer(y, z) + x * sin,
            ),
            (
                outer(x, z) + y * sin,
                outer(y, z) - x * sin,
                outer(z, z) + cos,
            ),
        ))
    }

    fn from_rotation_x(angle: T) -> M {
        let ((sin, cos), zero) = (angle.sin_cos(), T::zero());
        M::omp_linear(((T::one(), zero, zero), (zero, cos, sin), (zero, -sin, cos)))
    }

    fn from_rotation_y(angle: T) -> M {
        let ((sin, cos), zero) = (angle.sin_cos(), T::zero());
        M::omp_linear(((cos, zero, -sin), (zero, T::one(), zero), (sin, zero, cos)))
    }

    fn from_rotation_z(angle: T) -> M {
        let ((sin, cos), zero) = (angle.sin_cos(), T::zero());
        M::omp_linear(((cos, sin, zero), (-sin, cos, zero), (zero, zero, T::one())))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: Real, C: FloatVector<Lane = T>, M: Transform3<Lane = T, Column = C>>
    Transform3Methods<T, C, M> for M
{
    fn from_scale(scale: T::Vec3) -> M {
        M::omp_linear(T::Mat3::omp_diagonal(scale))
    }

    fn from_translation(offset: T::Vec3) -> M {
        M::omp_placed(T::Mat3::omp_diagonal(T::Vec3::splat(T::one())), offset)
    }

    fn from_mat3(linear: T::Mat3) -> M {
        M::omp_linear(linear)
    }

    fn from_mat3_translation(linear: T::Mat3, offset: T::Vec3) -> M {
        M::omp_placed(linear, offset)
    }

    fn from_rotation_translation(rotation: T::Quat, offset: T::Vec3) -> M {
        M::omp_placed(T::Mat3::from_quat(rotation), offset)
    }

    fn from_scale_rotation_translation(scale: T::Vec3, rotation: T::Quat, offset: T::Vec3) -> M {
        let ((x, y, z, w), scale) = (
            M::from_rotation_translation(rotation, offset).omp_columns(),
            scale.omp_lanes(),
        );
        omp_reshaped((x * scale.0, y * scale.1, z * scale.2, w))
    }

    fn to_scale_rotation_translation(&self) -> (T::Vec3, T::Quat, T::Vec3) {
        let (x, y, z, w) = self.omp_columns();
        let (x, y, z) = (
            x.omp_as::<T::Vec3>(),
            y.omp_as::<T::Vec3>(),
            z.omp_as::<T::Vec3>(),
        );
        let sign = x.dot(y.omp_cross(z, M::IS_SIMD)).signum();
        let scale = (x.length() * sign, y.length(), z.length());
        let rotation = T::Quat::from_rotation_axes(
            x * scale.0.recip(),
            y * scale.1.recip(),
            z * scale.2.recip(),
        );
        omp_reshaped((scale, rotation, w))
    }

    fn transform_vector3(&self, vector: T::Vec3) -> T::Vec3 {
        let ((x, y, z, _), vector) = (self.omp_columns(), vector.omp_lanes());
        (x * vector.0 + y * vector.1 + z * vector.2).omp_as()
    }

    fn transform_point3(&self, point: T::Vec3) -> T::Vec3 {
        self.transform_vector3(point) + self.omp_columns().3.omp_as::<T::Vec3>()
    }
}

#[device_library]
#[origin(Unprobed)]
impl<M: AlignedTransform> AlignedTransformMethods<M> for M {
    fn from_mat3a(linear: Mat3A) -> M {
        M::omp_linear(linear)
    }

    fn transform_vector3a(&self, vector: Vec3A) -> Vec3A {
        self.transform_vector3(vector.omp_as()).omp_as()
    }

    fn transform_point3a(&self, point: Vec3A) -> Vec3A {
        self.transform_point3(point.omp_as()).omp_as()
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: Real, C: FloatVector<Lane = T>, M: Transform2<Lane = T, Column = C>>
    Transform2Methods<T, C, M> for M
{
    /// From the six numbers of two axes and an offset.
    fn omp_in_plane<L>(columns: L) -> M {
        let (x, y, offset): (T::Vec2, T::Vec2, T::Vec2) = omp_reshaped(columns);
        if C::COUNT == 3 {
            omp_reshaped((x, T::zero(), y, T::zero(), offset, T::one()))
        } else {
            omp_reshaped((x, y, offset))
        }
    }

    fn from_scale(scale: T::Vec2) -> M {
        let ((x, y, ..), zero) = (scale.omp_lanes(), T::zero());
        M::omp_in_plane((x, zero, zero, y, zero, zero))
    }

    fn from_translation(offset: T::Vec2) -> M {
        M::omp_in_plane((T::one(), T::zero(), T::zero(), T::one(), offset))
    }

    fn from_scale_angle_translation(scale: T::Vec2, angle: T, offset: T::Vec2) -> M {
        let (x, scale) = (T::Vec2::from_angle(angle), scale.omp_lanes());
        M::omp_in_plane((x * scale.0, x.perp() * scale.1, offset))
    }

    fn from_angle(angle: T) -> M {
        let x = T::Vec2::from_angle(angle);
        M::omp_in_plane((x, x.perp(), T::zero(), T::zero()))
    }

    fn from_mat2(linear: T::Mat2) -> M {
        M::omp_in_plane((linear, T::zero(), T::zero()))
    }

    fn transform_vector2(&self, vector: T::Vec2) -> T::Vec2 {
        let ((x, y, ..), vector) = (self.omp_columns(), vector.omp_lanes());
        (x * vector.0 + y * vector.1).omp_as()
    }

    fn transform_point2(&self, point: T::Vec2) -> T::Vec2 {
        self.transform_vector2(point) + self.omp_columns().2.omp_as::<T::Vec2>()
    }
}
