//! The methods of vectors of floats.

use std::f32::consts::{FRAC_PI_2, TAU};
use std::f64::consts::PI;

use glam::{Vec3, Vec3A};
use omp_macros::device_library;

use super::kinds::{FloatVector, Real, Row2, Row3, Row4};
use crate::api::library::parts::omp_reshaped;

/// Whether the host's SIMD code rounds a product and a sum once.
const FUSES: bool = cfg!(target_feature = "fma");

#[device_library]
#[origin(Unprobed)]
impl<T: Real> RealMethods<T> for T {
    fn omp_of(constant: f64) -> T {
        omp_reshaped(constant)
    }

    fn omp_times_plus(self, factor: T, addend: T, is_simd: bool) -> T {
        if is_simd && FUSES {
            self.mul_add(factor, addend)
        } else {
            self * factor + addend
        }
    }

    /// For `f32` it is formula 4.4.46 of Abramowitz and Stegun.
    fn omp_acos(self) -> T {
        if !T::IS_SINGLE {
            return self.clamp(-T::one(), T::one()).acos();
        }
        let own: f32 = assume!(self);
        let size: f32 = if own.abs() > 1.0 { 1.0 } else { own.abs() };
        let high =
            ((size * -0.001_262_491_1 + 0.006_670_09) * size - 0.017_088_126) * size + 0.030_891_88;
        let series = (((high * size - 0.050_174_303) * size + 0.088_978_99) * size - 0.214_598_8)
            * size
            + 1.570_796_3;
        let angle = series * (1.0 - size).sqrt();
        assume!(if own >= 0.0 { angle } else { PI as f32 - angle })
    }

    /// In SIMD registers, `slerp` takes its sines from a polynomial.
    fn omp_sin(self, is_simd: bool) -> T {
        if !is_simd {
            return self.sin();
        }
        let own: f32 = assume!(self);
        let near = (own * 0.159_154_94)
            .round_ties_even()
            .omp_times_plus(-TAU, own, true);
        let angle = if near.abs() <= FRAC_PI_2 {
            near
        } else {
            (PI as f32).copysign(near) - near
        };
        let step =
            |sum: f32, coefficient: f32| sum.omp_times_plus(angle * angle, coefficient, true);
        let high = step(step(-2.388_985_9e-8, 2.752_556_2e-6), -0.000_198_408_74);
        assume!(step(step(step(high, 0.008_333_331), -0.166_666_67), 1.0) * angle)
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: Real, V: FloatVector<Lane = T>> FloatVectorMethods<T, V> for V {
    fn abs(self) -> V {
        self.omp_map(|lane| lane.abs())
    }

    fn signum(self) -> V {
        self.omp_map(|lane| lane.signum())
    }

    fn sqrt(self) -> V {
        self.omp_map(|lane| lane.sqrt())
    }

    fn recip(self) -> V {
        self.omp_map(|lane| lane.recip())
    }

    fn exp(self) -> V {
        self.omp_map(|lane| lane.exp())
    }

    fn exp2(self) -> V {
        self.omp_map(|lane| lane.exp2())
    }

    fn ln(self) -> V {
        self.omp_map(|lane| lane.ln())
    }

    fn log2(self) -> V {
        self.omp_map(|lane| lane.log2())
    }

    fn sin(self) -> V {
        self.omp_map(|lane| lane.sin())
    }

    fn cos(self) -> V {
        self.omp_map(|lane| lane.cos())
    }

    fn copysign(self, other: V) -> V {
        self.omp_zip(other, |own, other| own.copysign(other))
    }

    fn div_euclid(self, other: V) -> V {
        self.omp_zip(other, |own, other| own.div_euclid(other))
    }

    fn rem_euclid(self, other: V) -> V {
        self.omp_zip(other, |own, other| own.rem_euclid(other))
    }

    /// SIMD code rounds through an integer, and so loses the sign of a zero.
    fn omp_whole<F: FnMut(T) -> T>(self, round: F) -> V {
        self.omp_map(|lane| {
            if V::IS_SIMD {
                round(lane) + T::zero()
            } else {
                round(lane)
            }
        })
    }

    fn round(self) -> V {
        self.omp_whole(|lane| lane.round())
    }

    fn floor(self) -> V {
        self.omp_whole(|lane| lane.floor())
    }

    fn ceil(self) -> V {
        self.omp_whole(|lane| lane.ceil())
    }

    fn trunc(self) -> V {
        self.omp_whole(|lane| lane.trunc())
    }

    fn fract(self) -> V {
        self - self.trunc()
    }

    fn fract_gl(self) -> V {
        self - self.floor()
    }

    fn powf(self, exponent: T) -> V {
        self.omp_map(|lane| lane.powf(exponent))
    }

    fn sin_cos(self) -> (V, V) {
        (self.sin(), self.cos())
    }

    fn mul_add(self, factor: V, addend: V) -> V {
        V::omp_each(|at| {
            self.omp_lane(at)
                .mul_add(factor.omp_lane(at), addend.omp_lane(at))
        })
    }

    fn is_negative_mask(self) -> V::Mask {
        self.omp_test(self, |lane, _| lane.is_sign_negative())
    }

    fn is_negative_bitmask(self) -> u32 {
        self.is_negative_mask().bitmask()
    }

    fn is_finite_mask(self) -> V::Mask {
        self.omp_test(self, |lane, _| lane.is_finite())
    }

    fn is_finite(self) -> bool {
        self.is_finite_mask().all()
    }

    fn is_nan_mask(self) -> V::Mask {
        self.cmpne(self)
    }

    fn is_nan(self) -> bool {
        self.is_nan_mask().any()
    }

    fn abs_diff_eq(self, other: V, tolerance: T) -> bool {
        self.omp_test(other, |own, other| (own - other).abs() <= tolerance)
            .all()
    }

    fn length(self) -> T {
        self.length_squared().sqrt()
    }

    fn length_recip(self) -> T {
        self.length().recip()
    }

    fn distance(self, other: V) -> T {
        (self - other).length()
    }

    fn normalize(self) -> V {
        if V::IS_SIMD {
            self / self.length()
        } else {
            self * self.length_recip()
        }
    }

    fn try_normalize(self) -> Option<V> {
        let scale = self.length_recip();
        (scale > T::zero() && scale < T::infinity()).then_some(self * scale)
    }

    fn normalize_or(self, fallback: V) -> V {
        self.try_normalize().unwrap_or(fallback)
    }

    fn normalize_or_zero(self) -> V {
        self.normalize_or(V::splat(T::zero()))
    }

    fn normalize_and_length(self) -> (V, T) {
        match self.try_normalize() {
            Some(unit) => (unit, self.length()),
            None => (V::splat(T::zero()).with_x(T::one()), T::zero()),
        }
    }

    fn is_normalized(self) -> bool {
        (self.length_squared() - T::one()).abs() <= T::omp_of(2e-4)
    }

    fn project_onto(self, other: V) -> V {
        other * (self.dot(other) / other.length_squared())
    }

    fn reject_from(self, other: V) -> V {
        self - self.project_onto(other)
    }

    fn project_onto_normalized(self, unit: V) -> V {
        unit * self.dot(unit)
    }

    fn reject_from_normalized(self, unit: V) -> V {
        self - self.project_onto_normalized(unit)
    }

    fn step(self, other: V) -> V {
        self.omp_zip(
            other,
            |edge, value| if value < edge { T::zero() } else { T::one() },
        )
    }

    fn saturate(self) -> V {
        self.clamp(V::splat(T::zero()), V::splat(T::one()))
    }

    fn smoothstep(self, low: V, high: V) -> V {
        let share = (self - low).omp_zip(high - low, |part, whole| part / whole);
        share
            .saturate()
            .omp_map(|t| t * t * (T::omp_of(3.0) - (t + t)))
    }

    fn lerp(self, other: V, share: T) -> V {
        self * (T::one() - share) + other * share
    }

    fn lerp_monotonic(self, other: V, share: T) -> V {
        self.omp_zip(other, |own, other| {
            (other - own).omp_times_plus(share, own, V::IS_SIMD)
        })
    }

    fn midpoint(self, other: V) -> V {
        (self + other) * T::omp_of(0.5)
    }

    fn move_towards(self, goal: V, step: T) -> V {
        let distance = goal.distance(self);
        if distance <= step || distance <= T::omp_of(1e-4) {
            goal
        } else {
            self + (goal - self) / distance * step
        }
    }

    fn clamp_length(self, min: T, max: T) -> V {
        if self.length_squared() < min * min {
            self / self.length() * min
        } else {
            self.clamp_length_max(max)
        }
    }

    fn clamp_length_max(self, max: T) -> V {
        if self.length_squared() > max * max {
            self / self.length() * max
        } else {
            self
        }
    }

    fn clamp_length_min(self, min: T) -> V {
        if self.length_squared() < min * min {
            self / self.length() * min
        } else {
            self
        }
    }

    fn reflect(self, normal: V) -> V {
        self - normal * (T::omp_of(2.0) * self.dot(normal))
    }

    fn refract(self, normal: V, ratio: T) -> V {
        let cosine = normal.dot(self);
        let square = T::one() - ratio * ratio * (T::one() - cosine * cosine);
        if square >= T::zero() {
            self * ratio - normal * (ratio * cosine + square.sqrt())
        } else {
            V::splat(T::zero())
        }
    }

    fn omp_cosine(self, other: V) -> T {
        self.dot(other) / (self.length() * other.length())
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: Real, V: FloatVector<Lane = T> + Row2> FloatVector2Methods<T, V> for V {
    fn from_angle(angle: T) -> V {
        omp_reshaped((angle.cos(), angle.sin()))
    }

    fn to_angle(self) -> T {
        self.omp_lane(1).atan2(self.omp_lane(0))
    }

    fn angle_to(self, other: V) -> T {
        self.omp_cosine(other).omp_acos() * self.perp_dot(other).signum()
    }

    fn rotate_angle(self, angle: T) -> V {
        self.rotate(V::from_angle(angle))
    }

    fn rotate_towards(self, goal: V, most: T) -> V {
        let angle = self.angle_to(goal);
        let turn = most.clamp(angle.abs() - T::omp_of(PI), angle.abs());
        V::from_angle(turn * angle.signum()).rotate(self)
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: Real, V: FloatVector<Lane = T> + Row3> FloatVector3Methods<T, V> for V {
    fn omp_cross(self, other: V, is_simd: bool) -> V {
        V::omp_each(|at| {
            let (next, last) = ((at + 1) % 3, (at + 2) % 3);
            let product = self.omp_lane(next) * other.omp_lane(last);
            if is_simd && FUSES {
                (-other.omp_lane(next)).mul_add(self.omp_lane(last), product)
            } else {
                product - other.omp_lane(next) * self.omp_lane(last)
            }
        })
    }

    fn cross(self, other: V) -> V {
        self.omp_cross(other, V::IS_SIMD)
    }

    fn to_vec3(self) -> Vec3 {
        omp_reshaped(self)
    }

    fn to_vec3a(self) -> Vec3A {
        omp_reshaped(self)
    }

    fn from_vec4(vector: T::Vec4) -> V {
        omp_reshaped(vector)
    }

    fn to_homogeneous(self) -> V::Four {
        self.extend(T::one())
    }

    fn from_homogeneous(point: T::Vec4) -> V {
        point.omp_as::<V>() / point.omp_lane(3)
    }

    fn angle_between(self, other: V) -> T {
        self.omp_cosine(other).omp_acos()
    }

    fn angle_to(self, other: V, axis: V) -> T {
        self.cross(other).dot(axis).atan2(self.dot(other))
    }

    fn rotate_x(self, angle: T) -> V {
        let (x, y, z, _) = self.omp_lanes();
        omp_reshaped((x, T::Vec2::from_angle(angle).rotate(omp_reshaped((y, z)))))
    }

    fn rotate_y(self, angle: T) -> V {
        let (x, y, z, _) = self.omp_lanes();
        let (z, x, ..) = T::Vec2::from_angle(angle)
            .rotate(omp_reshaped((z, x)))
            .omp_lanes();
        omp_reshaped((x, y, z))
    }

    fn rotate_z(self, angle: T) -> V {
        omp_reshaped((
            T::Vec2::from_angle(angle).rotate(self.omp_as()),
            self.omp_lane(2),
        ))
    }

    fn rotate_axis(self, axis: V, angle: T) -> V {
        T::Quat::from_axis_angle(axis.omp_as(), angle)
            .mul_vec3(self.omp_as())
            .omp_as()
    }

    fn rotate_towards(self, goal: V, most: T) -> V {
        let angle = self.angle_between(goal);
        let axis = self
            .cross(goal)
            .try_normalize()
            .unwrap_or_else(|| self.any_orthogonal_vector().normalize());
        self.rotate_axis(axis, most.clamp(angle - T::omp_of(PI), angle))
    }

    fn any_orthogonal_vector(self) -> V {
        let (x, y, z, _) = self.omp_lanes();
        omp_reshaped(if x.abs() > y.abs() {
            (-z, T::zero(), x)
        } else {
            (T::zero(), z, -y)
        })
    }

    /// The basis of Duff and others, "Building an Orthonormal Basis, Revisited".
    fn any_orthonormal_pair(self) -> (V, V) {
        let (x, y, z, _) = self.omp_lanes();
        let sign = z.signum();
        let scale = -T::one() / (sign + z);
        let mixed = x * y * scale;
        omp_reshaped((
            T::one() + sign * x * x * scale,
            sign * mixed,
            -sign * x,
            mixed,
            sign + y * y * scale,
            -y,
        ))
    }

    fn any_orthonormal_vector(self) -> V {
        self.any_orthonormal_pair().1
    }

    fn slerp(self, other: V, share: T) -> V {
        let (cosine, from, to) = (self.omp_cosine(other), self.length(), other.length());
        let length = from + (to - from) * share;
        if cosine.abs() < T::one() - T::omp_of(3e-7) {
            let sine = |part: T| (cosine.omp_acos() * part).omp_sin(V::IS_SIMD);
            let sum = self * (length / from) * sine(T::one() - share)
                + other * (length / to) * sine(share);
            sum * sine(T::one()).recip()
        } else if cosine < T::zero() {
            let axis = self.any_orthogonal_vector().normalize();
            self.rotate_axis(axis, T::omp_of(PI) * share) * (length / from)
        } else {
            self.lerp(other, share)
        }
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: Real, V: FloatVector<Lane = T> + Row4> FloatVector4Methods<T, V> for V {
    fn project(self) -> T::Vec3 {
        T::Vec3::from_homogeneous(self.omp_as())
    }
}
