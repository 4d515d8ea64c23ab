//! Which of `glam`'s types have which functions. A function is written once, for a kind.

use std::ops::{Add, Div, Mul, Sub};

use glam::*;
use omp_macros::device_library;

use crate::api::library::iterator::Total;
use crate::api::library::number::DeviceFloat;
use crate::api::library::parts::{omp_reshaped, omp_zipped};
use crate::data::{DeviceCopy, DeviceValue};
use crate::host::Undivided;
use crate::host::reduce::methods::Reducible;
use crate::witness::{DeviceOperator, operators};

/// Any of the types.
pub trait Lanes: DeviceCopy {
    type Lane: DeviceCopy;
    /// Its lanes, or its columns if it has those.
    const COUNT: usize;
    /// Whether the host computes it in SIMD registers.
    const IS_SIMD: bool;
}

/// It has the arithmetic operators, with itself and with a number.
pub trait Linear<T>:
    Sized
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Mul<T, Output = Self>
    + Div<T, Output = Self>
    + DeviceOperator<operators::Add, Self>
    + DeviceOperator<operators::Sub, Self>
    + DeviceOperator<operators::Mul, Self>
    + DeviceOperator<operators::Mul, T>
    + DeviceOperator<operators::Div, T>
{
}

/// A vector or a mask.
pub trait Row: Lanes {}
pub trait Row2: Row {}
pub trait Row3: Row {}
pub trait Row4: Row {}
pub trait Mask: Row<Lane = bool> {}

pub trait Vector: Row + Linear<<Self as Lanes>::Lane> {
    type Mask: Mask;
    /// What its swizzles give.
    type Two: Lanes;
    type Three: Lanes;
    type Four: Lanes;
}

pub trait FloatVector: SignedVector {}
pub trait IntVector: Vector {}
pub trait SignedIntVector: IntVector<Lane = i32> {}
/// A vector of floats or of signed integers.
pub trait SignedVector: Vector {}

pub trait Quaternion: Lanes + Linear<<Self as Lanes>::Lane> {}

/// A matrix or an affine transform.
pub trait Columns: Lanes {
    type Column: FloatVector<Lane = Self::Lane>;
}

pub trait Columns2: Columns {}
pub trait Columns3: Columns {}
pub trait Columns4: Columns {}
pub trait Matrix: Columns + Linear<<Self as Lanes>::Lane> {}

pub trait Affine: Columns {
    type Linear: Matrix<Lane = Self::Lane, Column = Self::Column>;
}

/// It can rotate space.
pub trait Rotation3: Columns {}
/// It can move the plane, or space.
pub trait Transform2: Columns {}
pub trait Transform3: Rotation3 {}
/// It also takes a `Vec3A`.
pub trait AlignedTransform: Transform3<Lane = f32> {}

/// The arrays that it converts to and from.
pub trait Arrays: Lanes {
    type Flat: DeviceCopy;
    type Nested: DeviceCopy;
}

/// A precision, with its types.
pub trait Real: DeviceFloat {
    const IS_SINGLE: bool;
    type Vec2: FloatVector<Lane = Self> + Row2;
    type Vec3: FloatVector<Lane = Self> + Row3;
    type Vec4: FloatVector<Lane = Self> + Row4;
    type Quat: Quaternion<Lane = Self>;
    type Mat2: DeviceCopy;
    type Mat3: Matrix<Lane = Self, Column = Self::Vec3> + Columns3 + Rotation3;
    type Mat4: DeviceCopy;
}

macro_rules! reals {
    ($($real:ty: $two:ty, $three:ty, $four:ty, $quat:ty, $mat2:ty, $mat3:ty, $mat4:ty;)*) => {$(
        impl Real for $real {
            const IS_SINGLE: bool = size_of::<Self>() == 4;
            type Vec2 = $two;
            type Vec3 = $three;
            type Vec4 = $four;
            type Quat = $quat;
            type Mat2 = $mat2;
            type Mat3 = $mat3;
            type Mat4 = $mat4;
        }
    )*};
}

reals! {
    f32: Vec2, Vec3, Vec4, Quat, Mat2, Mat3, Mat4;
    f64: DVec2, DVec3, DVec4, DQuat, DMat2, DMat3, DMat4;
}

const SIMD: bool = !Vec4::USES_SCALAR_MATH;

macro_rules! lanes {
    ($($ty:ty: $lane:ty, $count:literal, $simd:expr, $($kind:ident)*;)*) => {$(
        impl Lanes for $ty {
            type Lane = $lane;
            const COUNT: usize = $count;
            const IS_SIMD: bool = $simd;
        }

        impl Reducible for $ty {
            type Element = Self;

            fn omp_flatten(items: &mut [Self]) -> &mut [Self] {
                items
            }
        }

        impl Undivided for $ty {}
        $(impl $kind for $ty {})*
    )*};
}

lanes! {
    Vec2: f32, 2, false, Row Row2 FloatVector SignedVector Total;
    Vec3: f32, 3, false, Row Row3 FloatVector SignedVector Total;
    Vec3A: f32, 3, SIMD, Row Row3 FloatVector SignedVector Total;
    Vec4: f32, 4, SIMD, Row Row4 FloatVector SignedVector Total;
    DVec2: f64, 2, false, Row Row2 FloatVector SignedVector Total;
    DVec3: f64, 3, false, Row Row3 FloatVector SignedVector Total;
    DVec4: f64, 4, false, Row Row4 FloatVector SignedVector Total;
    IVec2: i32, 2, false, Row Row2 IntVector SignedIntVector SignedVector Total;
    IVec3: i32, 3, false, Row Row3 IntVector SignedIntVector SignedVector Total;
    IVec4: i32, 4, false, Row Row4 IntVector SignedIntVector SignedVector Total;
    UVec2: u32, 2, false, Row Row2 IntVector Total;
    UVec3: u32, 3, false, Row Row3 IntVector Total;
    UVec4: u32, 4, false, Row Row4 IntVector Total;
    BVec2: bool, 2, false, Row Row2 Mask;
    BVec3: bool, 3, false, Row Row3 Mask;
    BVec3A: bool, 3, false, Row Row3 Mask;
    BVec4: bool, 4, false, Row Row4 Mask;
    BVec4A: bool, 4, false, Row Row4 Mask;
    Quat: f32, 4, SIMD, Quaternion Total;
    DQuat: f64, 4, false, Quaternion Total;
    Mat2: f32, 2, SIMD, Columns2 Matrix Total;
    Mat3: f32, 3, false, Columns3 Matrix Rotation3 Transform2 Total;
    Mat3A: f32, 3, SIMD, Columns3 Matrix Rotation3 Transform2 Total;
    Mat4: f32, 4, SIMD, Columns4 Matrix Rotation3 Transform3 AlignedTransform Total;
    DMat2: f64, 2, false, Columns2 Matrix Total;
    DMat3: f64, 3, false, Columns3 Matrix Rotation3 Transform2 Total;
    DMat4: f64, 4, false, Columns4 Matrix Rotation3 Transform3 Total;
    Affine2: f32, 3, false, Columns3 Transform2;
    DAffine2: f64, 3, false, Columns3 Transform2;
    Affine3: f32, 4, false, Columns4 Rotation3 Transform3;
    Affine3A: f32, 4, SIMD, Columns4 Rotation3 Transform3 AlignedTransform;
    DAffine3: f64, 4, false, Columns4 Rotation3 Transform3;
}

macro_rules! linear {
    ($($ty:ty)*) => { $(impl Linear<<$ty as Lanes>::Lane> for $ty {})* };
}

linear!(Quat DQuat Mat2 Mat3 Mat3A Mat4 DMat2 DMat3 DMat4);

macro_rules! vectors {
    ($([$two:ty, $three:ty, $four:ty] $($ty:ty: $mask:ty),*;)*) => {$($(
        linear!($ty);

        impl Vector for $ty {
            type Mask = $mask;
            type Two = $two;
            type Three = $three;
            type Four = $four;
        }
    )*)*};
}

vectors! {
    [Vec2, Vec3, Vec4] Vec2: BVec2, Vec3: BVec3, Vec4: BVec4A;
    [Vec2, Vec3A, Vec4] Vec3A: BVec3A;
    [DVec2, DVec3, DVec4] DVec2: BVec2, DVec3: BVec3, DVec4: BVec4;
    [IVec2, IVec3, IVec4] IVec2: BVec2, IVec3: BVec3, IVec4: BVec4;
    [UVec2, UVec3, UVec4] UVec2: BVec2, UVec3: BVec3, UVec4: BVec4;
}

macro_rules! arrays {
    ($($count:literal: $($ty:ty)*;)*) => {$($(
        impl Arrays for $ty {
            type Flat = [Self::Lane; $count];
            type Nested = ();
        }
    )*)*};
}

arrays! {
    2: Vec2 DVec2 IVec2 UVec2 BVec2;
    3: Vec3 Vec3A DVec3 IVec3 UVec3 BVec3 BVec3A;
    4: Vec4 DVec4 IVec4 UVec4 BVec4 BVec4A;
}

macro_rules! columns {
    ($($ty:ty: $column:ty $(, $linear:ty)?;)*) => {$(
        impl Columns for $ty {
            type Column = $column;
        }

        impl Arrays for $ty {
            type Flat = [Self::Lane; <$ty>::COUNT * <$column>::COUNT];
            type Nested = [[Self::Lane; <$column>::COUNT]; <$ty>::COUNT];
        }

        $(impl Affine for $ty {
            type Linear = $linear;
        })?
    )*};
}

columns! {
    Mat2: Vec2;
    Mat3: Vec3;
    Mat3A: Vec3A;
    Mat4: Vec4;
    DMat2: DVec2;
    DMat3: DVec3;
    DMat4: DVec4;
    Affine2: Vec2, Mat2;
    DAffine2: DVec2, DMat2;
    Affine3: Vec3, Mat3;
    Affine3A: Vec3A, Mat3A;
    DAffine3: DVec3, DMat3;
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceCopy, V: Lanes<Lane = T>> LanesMethods<T, V> for V {
    /// The same numbers in another type, which may take only the first few.
    fn omp_as<W: DeviceValue>(self) -> W {
        omp_reshaped(self)
    }

    /// A shorter vector's lanes repeat.
    fn omp_lanes(self) -> (T, T, T, T) {
        omp_reshaped(self)
    }

    fn omp_map<F: FnMut(T) -> T>(self, change: F) -> V {
        omp_zipped(self, self, |own: T, _| change(own))
    }

    /// `other` may be one number.
    fn omp_zip<R, F: FnMut(T, T) -> T>(self, other: R, combine: F) -> V {
        omp_zipped(self, other, combine)
    }

    /// Makes each lane, or each column, from its position.
    fn omp_each<P, F: FnMut(usize) -> P>(make: F) -> V {
        let (first, second) = (make(0_usize), make(1_usize));
        if V::COUNT == 2 {
            omp_reshaped((first, second))
        } else if V::COUNT == 3 {
            omp_reshaped((first, second, make(2_usize)))
        } else {
            omp_reshaped((first, second, make(2_usize), make(3_usize)))
        }
    }

    /// Combines a row's lanes from the left.
    fn omp_reduce<F: FnMut(T, T) -> T>(self, combine: F) -> T {
        let (x, y, z, w) = self.omp_lanes();
        let two = combine(x, y);
        let three = if V::COUNT > 2 { combine(two, z) } else { two };
        if V::COUNT > 3 {
            combine(three, w)
        } else {
            three
        }
    }

    fn omp_require_position(position: usize) {
        assert!(position < V::COUNT, "index out of bounds");
    }
}

#[device_library]
#[origin(Unprobed)]
impl<C: DeviceCopy, M: Columns<Column = C>> ColumnsMethods<C, M> for M {
    /// Fewer columns repeat.
    fn omp_columns(self) -> (C, C, C, C) {
        omp_reshaped(self)
    }

    fn omp_all<F: FnMut(C, C) -> bool>(self, other: M, test: F) -> bool {
        let (own, other) = (self.omp_columns(), other.omp_columns());
        test(own.0, other.0)
            & test(own.1, other.1)
            & (M::COUNT < 3 || test(own.2, other.2))
            & (M::COUNT < 4 || test(own.3, other.3))
    }
}
