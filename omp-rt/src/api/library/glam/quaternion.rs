//! The methods of quaternions.

use std::f64::consts::PI;

use glam::{Affine3A, DQuat, EulerRot, Mat3A, Quat, Vec3A};
use omp_macros::device_library;

use super::kinds::{Quaternion, Real};
use crate::api::library::parts::omp_reshaped;

/// The three axes, and whether they stay fixed in space.
#[device_library]
fn omp_axes(order: EulerRot) -> ([usize; 3], bool) {
    match order {
        EulerRot::ZYX | EulerRot::ZYXEx => ([2, 1, 0], order == EulerRot::ZYXEx),
        EulerRot::ZXY | EulerRot::ZXYEx => ([2, 0, 1], order == EulerRot::ZXYEx),
        EulerRot::YXZ | EulerRot::YXZEx => ([1, 0, 2], order == EulerRot::YXZEx),
        EulerRot::YZX | EulerRot::YZXEx => ([1, 2, 0], order == EulerRot::YZXEx),
        EulerRot::XYZ | EulerRot::XYZEx => ([0, 1, 2], order == EulerRot::XYZEx),
        EulerRot::XZY | EulerRot::XZYEx => ([0, 2, 1], order == EulerRot::XZYEx),
        EulerRot::ZYZ | EulerRot::ZYZEx => ([2, 1, 2], order == EulerRot::ZYZEx),
        EulerRot::ZXZ | EulerRot::ZXZEx => ([2, 0, 2], order == EulerRot::ZXZEx),
        EulerRot::YXY | EulerRot::YXYEx => ([1, 0, 1], order == EulerRot::YXYEx),
        EulerRot::YZY | EulerRot::YZYEx => ([1, 2, 1], order == EulerRot::YZYEx),
        EulerRot::XYX | EulerRot::XYXEx => ([0, 1, 0], order == EulerRot::XYXEx),
        EulerRot::XZX | EulerRot::XZXEx => ([0, 2, 0], order == EulerRot::XZXEx),
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: Real, Q: Quaternion<Lane = T>> QuaternionMethods<T, Q> for Q {
    fn from_xyzw(x: T, y: T, z: T, w: T) -> Q {
        omp_reshaped((x, y, z, w))
    }

    fn from_array(lanes: [T; 4]) -> Q {
        omp_reshaped(lanes)
    }

    fn from_vec4(lanes: T::Vec4) -> Q {
        omp_reshaped(lanes)
    }

    fn from_slice(slice: &[T]) -> Q {
        T::Vec4::from_slice(slice).omp_as()
    }

    fn to_array(&self) -> [T; 4] {
        omp_reshaped(self)
    }

    fn xyz(self) -> T::Vec3 {
        omp_reshaped(self)
    }

    fn as_quat(self) -> Quat {
        omp_reshaped(self)
    }

    fn as_dquat(self) -> DQuat {
        omp_reshaped(self)
    }

    fn omp_vector(self) -> T::Vec4 {
        omp_reshaped(self)
    }

    fn omp_identity() -> Q {
        Q::from_xyzw(T::zero(), T::zero(), T::zero(), T::one())
    }

    fn from_axis_angle(axis: T::Vec3, angle: T) -> Q {
        let (sin, cos) = (angle * T::omp_of(0.5)).sin_cos();
        omp_reshaped((axis * sin, cos))
    }

    fn from_scaled_axis(vector: T::Vec3) -> Q {
        let angle = vector.length();
        if angle == T::zero() {
            Q::omp_identity()
        } else {
            Q::from_axis_angle(vector / angle, angle)
        }
    }

    fn omp_about(axis: usize, angle: T) -> Q {
        let (sin, cos) = (angle * T::omp_of(0.5)).sin_cos();
        Q::omp_each(|at| {
            if at == axis {
                sin
            } else if at == 3 {
                cos
            } else {
                T::zero()
            }
        })
    }

    fn from_euler(order: EulerRot, first: T, second: T, third: T) -> Q {
        let ([i, j, k], is_extrinsic) = omp_axes(order);
        let (a, b, c) = (
            Q::omp_about(i, first),
            Q::omp_about(j, second),
            Q::omp_about(k, third),
        );
        if is_extrinsic {
            c.mul_quat(b).mul_quat(a)
        } else {
            a.mul_quat(b).mul_quat(c)
        }
    }

    fn from_rotation_x(angle: T) -> Q {
        Q::omp_about(0, angle)
    }

    fn from_rotation_y(angle: T) -> Q {
        Q::omp_about(1, angle)
    }

    fn from_rotation_z(angle: T) -> Q {
        Q::omp_about(2, angle)
    }

    /// Finds the lanes times four times the largest of them, so that it never divides by a small one.
    fn from_rotation_axes(x_axis: T::Vec3, y_axis: T::Vec3, z_axis: T::Vec3) -> Q {
        let ((xx, xy, xz, _), (yx, yy, yz, _), (zx, zy, zz, _)) =
            (x_axis.omp_lanes(), y_axis.omp_lanes(), z_axis.omp_lanes());
        let (gap, below, above) = (yy - xx, T::one() - zz, T::one() + zz);
        let (square, lanes) = if zz <= T::zero() && gap <= T::zero() {
            (below - gap, (below - gap, xy + yx, xz + zx, yz - zy))
        } else if zz <= T::zero() {
            (below + gap, (xy + yx, below + gap, yz + zy, zx - xz))
        } else if yy + xx <= T::zero() {
            (
                above - (yy + xx),
                (xz + zx, yz + zy, above - (yy + xx), xy - yx),
            )
        } else {
            (
                above + (yy + xx),
                (yz - zy, zx - xz, xy - yx, above + (yy + xx)),
            )
        };
        omp_reshaped::<Q, _>(lanes) * (T::omp_of(0.5) / square.sqrt())
    }

    fn from_mat3(matrix: &T::Mat3) -> Q {
        let (x, y, z, _) = matrix.omp_columns();
        Q::from_rotation_axes(x, y, z)
    }

    fn from_mat4(matrix: &T::Mat4) -> Q {
        Q::from_mat3(&T::Mat3::from_mat4(*matrix))
    }

    fn from_rotation_arc(from: T::Vec3, to: T::Vec3) -> Q {
        let (cosine, limit) = (from.dot(to), T::one() - (T::epsilon() + T::epsilon()));
        if cosine > limit {
            Q::omp_identity()
        } else if cosine < -limit {
            Q::from_axis_angle(from.any_orthonormal_vector(), T::omp_of(PI))
        } else {
            omp_reshaped::<Q, _>((from.cross(to), T::one() + cosine)).normalize()
        }
    }

    fn to_axis_angle(self) -> (T::Vec3, T) {
        let length = self.xyz().length();
        if length >= T::omp_of(1e-8) {
            (
                self.xyz() / length,
                T::omp_of(2.0) * length.atan2(self.omp_lanes().3),
            )
        } else {
            omp_reshaped((T::one(), T::zero(), T::zero(), T::zero()))
        }
    }

    fn to_scaled_axis(self) -> T::Vec3 {
        let (axis, angle) = self.to_axis_angle();
        axis * angle
    }

    fn conjugate(self) -> Q {
        let (x, y, z, w) = self.omp_lanes();
        Q::from_xyzw(-x, -y, -z, w)
    }

    fn inverse(self) -> Q {
        self.conjugate()
    }

    fn dot(self, other: Q) -> T {
        self.omp_vector().dot(other.omp_vector())
    }

    fn length(self) -> T {
        self.omp_vector().length()
    }

    fn length_squared(self) -> T {
        self.dot(self)
    }

    fn length_recip(self) -> T {
        self.length().recip()
    }

    fn normalize(self) -> Q {
        self.omp_vector().normalize().omp_as()
    }

    fn is_finite(self) -> bool {
        self.omp_vector().is_finite()
    }

    fn is_nan(self) -> bool {
        self.omp_vector().is_nan()
    }

    fn is_normalized(self) -> bool {
        self.omp_vector().is_normalized()
    }

    fn abs_diff_eq(self, other: Q, tolerance: T) -> bool {
        self.omp_vector().abs_diff_eq(other.omp_vector(), tolerance)
    }

    fn angle_between(self, other: Q) -> T {
        self.dot(other).abs().omp_acos() * T::omp_of(2.0)
    }

    fn omp_blend(self, other: Q, share: T) -> Q {
        (self * (T::one() - share) + other * share).normalize()
    }

    fn lerp(self, other: Q, share: T) -> Q {
        let cosine = self.dot(other);
        let is_near = if Q::IS_SIMD {
            cosine.is_sign_positive()
        } else {
            cosine >= T::zero()
        };
        self.omp_blend(if is_near { other } else { other * -T::one() }, share)
    }

    fn slerp_long(self, other: Q, share: T) -> Q {
        let cosine = self.dot(other);
        if cosine.abs() > T::one() - T::epsilon() {
            return self.omp_blend(other, share);
        }
        let sine = |part: T| (cosine.omp_acos() * part).omp_sin(Q::IS_SIMD);
        let (weight, whole) = (sine(share), sine(T::one()));
        let start = self * sine(T::one() - share);
        let sum = other.omp_zip(start, |end, start| {
            end.omp_times_plus(weight, start, Q::IS_SIMD)
        });
        if Q::IS_SIMD {
            sum / whole
        } else {
            sum * whole.recip()
        }
    }

    fn slerp(self, other: Q, share: T) -> Q {
        self.slerp_long(
            if self.dot(other) < T::zero() {
                other * -T::one()
            } else {
                other
            },
            share,
        )
    }

    fn mul_vec3(self, vector: T::Vec3) -> T::Vec3 {
        let (axis, w, two) = (self.xyz(), self.omp_lanes().3, T::omp_of(2.0));
        vector * (w * w - axis.dot(axis))
            + axis * (vector.dot(axis) * two)
            + axis.omp_cross(vector, Q::IS_SIMD) * (w * two)
    }

    fn mul_quat(self, other: Q) -> Q {
        let (own, (x, y, z, w)) = (self.omp_lanes(), other.omp_lanes());
        let first = other * own.3 + Q::from_xyzw(w, -z, y, -x) * own.0;
        let (by_y, by_z) = (
            Q::from_xyzw(z, w, -x, -y) * own.1,
            Q::from_xyzw(-y, x, w, -z) * own.2,
        );
        if Q::IS_SIMD {
            first + (by_y + by_z)
        } else {
            first + by_y + by_z
        }
    }
}

#[device_library]
#[origin(Unprobed)]
impl QuatMethods for Quat {
    fn mul_vec3a(self, vector: Vec3A) -> Vec3A {
        self.mul_vec3(vector.omp_as()).omp_as()
    }

    fn from_mat3a(matrix: &Mat3A) -> Quat {
        Quat::from_mat3(&matrix.omp_as())
    }

    fn from_affine3a(transform: &Affine3A) -> Quat {
        Quat::from_mat3(&transform.omp_as())
    }
}
