//! What vectors of any number have, and the methods of masks and of vectors of integers.

use glam::*;
use omp_macros::device_library;

use super::kinds::{
    Arrays, IntVector, Mask, Row, Row2, Row3, Row4, SignedIntVector, SignedVector, Vector,
};
use crate::api::library::number::{DeviceInt, DeviceNum};
use crate::api::library::parts::{omp_part, omp_part_mut, omp_reshaped, omp_zipped};
use crate::data::DeviceCopy;

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceCopy, V: Row<Lane = T>> RowMethods<T, V> for V {
    fn splat(value: T) -> V {
        omp_reshaped(value)
    }

    fn omp_lane(self, position: usize) -> T {
        *omp_part::<T, V>(&self, position)
    }
}

#[device_library]
#[origin(Unprobed)]
impl<V: Row + Arrays> RowArrayMethods<V> for V {
    fn from_array(lanes: V::Flat) -> V {
        omp_reshaped(lanes)
    }

    fn to_array(&self) -> V::Flat
    where
        V: Vector,
    {
        omp_reshaped(self)
    }
}

#[device_library]
#[origin(Unprobed)]
impl<V: Row2> Row2Methods<V> for V {
    fn new(x: V::Lane, y: V::Lane) -> V {
        omp_reshaped((x, y))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<V: Row3> Row3Methods<V> for V {
    fn new(x: V::Lane, y: V::Lane, z: V::Lane) -> V {
        omp_reshaped((x, y, z))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<V: Row4> Row4Methods<V> for V {
    fn new(x: V::Lane, y: V::Lane, z: V::Lane, w: V::Lane) -> V {
        omp_reshaped((x, y, z, w))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<V: Mask> MaskMethods<V> for V {
    fn any(self) -> bool {
        self.omp_reduce(|left: bool, right: bool| left | right)
    }

    fn all(self) -> bool {
        self.omp_reduce(|left: bool, right: bool| left & right)
    }

    fn bitmask(self) -> u32 {
        let (x, y, z, w) = self.omp_lanes();
        (x as u32 | (y as u32) << 1 | (z as u32) << 2 | (w as u32) << 3) & ((1_u32 << V::COUNT) - 1)
    }

    fn test(&self, position: usize) -> bool {
        V::omp_require_position(position);
        self.omp_lane(position)
    }

    fn set(&mut self, position: usize, value: bool) {
        V::omp_require_position(position);
        *omp_part_mut::<bool, V>(self, position) = value;
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum + PartialOrd, V: Vector<Lane = T>> VectorMethods<T, V> for V {
    fn map<F: FnMut(T) -> T>(self, change: F) -> V {
        self.omp_map(change)
    }

    fn select(mask: V::Mask, if_true: V, if_false: V) -> V {
        V::omp_each(|at| {
            if mask.omp_lane(at) {
                if_true.omp_lane(at)
            } else {
                if_false.omp_lane(at)
            }
        })
    }

    fn from_slice(slice: &[T]) -> V {
        assert!(
            slice.len() >= V::COUNT,
            "assertion failed: slice.len() >= {}",
            V::COUNT
        );
        V::omp_each(|at| slice[at])
    }

    fn write_to_slice(self, slice: &mut [T]) {
        let lanes: [T; 4] = omp_reshaped(self);
        slice[..V::COUNT].copy_from_slice(&lanes[..V::COUNT]);
    }

    #[inherit_overflow_checks]
    fn dot(self, other: V) -> T {
        let products = self * other;
        if V::IS_SIMD && V::COUNT == 4 {
            let (x, y, z, w) = products.omp_lanes();
            (x + z) + (y + w)
        } else {
            products.omp_reduce(|sum, term| sum + term)
        }
    }

    fn dot_into_vec(self, other: V) -> V {
        V::splat(self.dot(other))
    }

    fn length_squared(self) -> T {
        self.dot(self)
    }

    fn min(self, other: V) -> V {
        self.omp_zip(other, |own, other| if own < other { own } else { other })
    }

    fn max(self, other: V) -> V {
        self.omp_zip(other, |own, other| if own > other { own } else { other })
    }

    fn clamp(self, min: V, max: V) -> V {
        self.max(min).min(max)
    }

    /// Combines four lanes as two pairs.
    fn omp_reduce_pairs<F: FnMut(T, T) -> T>(self, combine: F) -> T {
        if V::COUNT == 4 {
            let (x, y, z, w) = self.omp_lanes();
            combine(combine(x, y), combine(z, w))
        } else {
            self.omp_reduce(combine)
        }
    }

    fn min_element(self) -> T {
        self.omp_reduce_pairs(|left, right| if left < right { left } else { right })
    }

    fn max_element(self) -> T {
        self.omp_reduce_pairs(|left, right| if left > right { left } else { right })
    }

    /// The position of the first lane that no later one beats.
    fn omp_position<F: FnMut(T, T) -> bool>(self, beats: F) -> usize {
        let (x, y, z, w) = self.omp_lanes();
        let further = |best: (usize, T), at: usize, lane: T| {
            if at < V::COUNT && beats(lane, best.1) {
                (at, lane)
            } else {
                best
            }
        };
        // With two lanes, a NaN makes it the second.
        if V::COUNT == 2 {
            !(beats(x, y) || x == y) as usize
        } else {
            further(further(further((0, x), 1, y), 2, z), 3, w).0
        }
    }

    fn min_position(self) -> usize {
        self.omp_position(|lane, best| lane < best)
    }

    fn max_position(self) -> usize {
        self.omp_position(|lane, best| lane > best)
    }

    #[inherit_overflow_checks]
    fn element_sum(self) -> T {
        if V::IS_SIMD {
            let (x, y, z, w) = self.omp_lanes();
            (x + y) + (z + if V::COUNT == 4 { w } else { T::zero() })
        } else {
            self.omp_reduce(|sum, lane| sum + lane)
        }
    }

    #[inherit_overflow_checks]
    fn element_product(self) -> T {
        if V::IS_SIMD {
            self.omp_reduce_pairs(|left, right| left * right)
        } else {
            self.omp_reduce(|product, lane| product * lane)
        }
    }

    fn omp_test<F: FnMut(T, T) -> bool>(self, other: V, test: F) -> V::Mask {
        omp_zipped(self, other, test)
    }

    fn cmpeq(self, other: V) -> V::Mask {
        self.omp_test(other, |own, other| own == other)
    }

    fn cmpne(self, other: V) -> V::Mask {
        self.omp_test(other, |own, other| own != other)
    }

    fn cmplt(self, other: V) -> V::Mask {
        self.omp_test(other, |own, other| own < other)
    }

    fn cmple(self, other: V) -> V::Mask {
        self.omp_test(other, |own, other| own <= other)
    }

    fn cmpgt(self, other: V) -> V::Mask {
        other.cmplt(self)
    }

    fn cmpge(self, other: V) -> V::Mask {
        other.cmple(self)
    }
}

#[device_library]
#[origin(Unprobed)]
impl<V: Vector + Row2> Vector2Methods<V> for V {
    fn extend(self, z: V::Lane) -> V::Three {
        omp_reshaped((self, z))
    }

    fn as_vec2(&self) -> Vec2 {
        omp_reshaped(self)
    }

    fn as_dvec2(&self) -> DVec2 {
        omp_reshaped(self)
    }

    fn as_ivec2(&self) -> IVec2 {
        omp_reshaped(self)
    }

    fn as_uvec2(&self) -> UVec2 {
        omp_reshaped(self)
    }
}

#[device_library]
#[origin(Unprobed)]
impl<V: Vector + Row3> Vector3Methods<V> for V {
    fn extend(self, w: V::Lane) -> V::Four {
        omp_reshaped((self, w))
    }

    fn truncate(self) -> V::Two {
        omp_reshaped(self)
    }

    fn as_vec3(&self) -> Vec3 {
        omp_reshaped(self)
    }

    fn as_vec3a(&self) -> Vec3A {
        omp_reshaped(self)
    }

    fn as_dvec3(&self) -> DVec3 {
        omp_reshaped(self)
    }

    fn as_ivec3(&self) -> IVec3 {
        omp_reshaped(self)
    }

    fn as_uvec3(&self) -> UVec3 {
        omp_reshaped(self)
    }
}

#[device_library]
#[origin(Unprobed)]
impl<V: Vector + Row4> Vector4Methods<V> for V {
    fn truncate(self) -> V::Three {
        omp_reshaped(self)
    }

    fn as_vec4(&self) -> Vec4 {
        omp_reshaped(self)
    }

    fn as_dvec4(&self) -> DVec4 {
        omp_reshaped(self)
    }

    fn as_ivec4(&self) -> IVec4 {
        omp_reshaped(self)
    }

    fn as_uvec4(&self) -> UVec4 {
        omp_reshaped(self)
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum + PartialOrd, V: SignedVector<Lane = T>> SignedVectorMethods<T, V> for V {
    fn distance_squared(self, other: V) -> T {
        (self - other).length_squared()
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum, V: SignedVector<Lane = T> + Row2> SignedVector2Methods<T, V> for V {
    #[inherit_overflow_checks]
    fn perp(self) -> V {
        // The lowering goes by the lanes' real types.
        let (x, y): (i32, i32) = assume!(self.omp_as::<(T, T)>());
        omp_reshaped((-y, x))
    }

    #[inherit_overflow_checks]
    fn perp_dot(self, other: V) -> T {
        let (own, other) = (self.omp_lanes(), other.omp_lanes());
        own.0 * other.1 - own.1 * other.0
    }

    #[inherit_overflow_checks]
    fn rotate(self, other: V) -> V {
        let ((cos, sin, ..), (x, y, ..)) = (self.omp_lanes(), other.omp_lanes());
        omp_reshaped((cos * x - sin * y, sin * x + cos * y))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<V: SignedIntVector> SignedIntVectorMethods<V> for V {
    fn abs(self) -> V {
        self.omp_map(|lane| lane.abs())
    }

    fn signum(self) -> V {
        self.omp_map(|lane| lane.signum())
    }

    fn div_euclid(self, divisor: V) -> V {
        self.omp_zip(divisor, |own, divisor| own.div_euclid(divisor))
    }

    fn rem_euclid(self, divisor: V) -> V {
        self.omp_zip(divisor, |own, divisor| own.rem_euclid(divisor))
    }

    fn is_negative_mask(self) -> V::Mask {
        self.omp_test(self, |lane, _| lane < 0)
    }

    fn is_negative_bitmask(self) -> u32 {
        self.is_negative_mask().bitmask()
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceInt, V: IntVector<Lane = T>> IntVectorMethods<T, V> for V {
    fn omp_distances(self, other: V) -> (u32, u32, u32, u32) {
        omp_zipped(self, other, |own: T, other: T| {
            own.max(other) - own.min(other)
        })
    }

    #[inherit_overflow_checks]
    fn manhattan_distance(self, other: V) -> u32 {
        let (x, y, z, w) = self.omp_distances(other);
        x + y + if V::COUNT > 2 { z } else { 0 } + if V::COUNT > 3 { w } else { 0 }
    }

    fn chebyshev_distance(self, other: V) -> u32 {
        let (x, y, z, w) = self.omp_distances(other);
        x.max(y).max(z.max(w))
    }

    fn omp_checked<F: FnMut(T, T) -> Option<T>>(self, other: V, compute: F) -> Option<V> {
        let fits = self.omp_test(other, |own, other| compute(own, other).is_some());
        fits.all()
            .then(|| self.omp_zip(other, |own, other| compute(own, other).unwrap_or(own)))
    }

    fn checked_add(self, other: V) -> Option<V> {
        self.omp_checked(other, |own, other| own.checked_add(other))
    }

    fn checked_sub(self, other: V) -> Option<V> {
        self.omp_checked(other, |own, other| own.checked_sub(other))
    }

    fn checked_mul(self, other: V) -> Option<V> {
        self.omp_checked(other, |own, other| own.checked_mul(other))
    }

    fn checked_div(self, other: V) -> Option<V> {
        self.omp_checked(other, |own, other| own.checked_div(other))
    }

    fn wrapping_add(self, other: V) -> V {
        self.omp_zip(other, |own, other| own.wrapping_add(other))
    }

    fn wrapping_sub(self, other: V) -> V {
        self.omp_zip(other, |own, other| own.wrapping_sub(other))
    }

    fn wrapping_mul(self, other: V) -> V {
        self.omp_zip(other, |own, other| own.wrapping_mul(other))
    }

    fn wrapping_div(self, other: V) -> V {
        self.omp_zip(other, |own, other| own.wrapping_div(other))
    }

    fn saturating_add(self, other: V) -> V {
        self.omp_zip(other, |own, other| own.saturating_add(other))
    }

    fn saturating_sub(self, other: V) -> V {
        self.omp_zip(other, |own, other| own.saturating_sub(other))
    }

    fn saturating_mul(self, other: V) -> V {
        self.omp_zip(other, |own, other| own.saturating_mul(other))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceInt, V: IntVector<Lane = T> + Row3> IntVector3Methods<T, V> for V {
    fn cross(self, other: V) -> V {
        let turned = |own: V| -> V { own.yzx().omp_as() };
        turned(self * turned(other) - turned(self) * other)
    }
}
