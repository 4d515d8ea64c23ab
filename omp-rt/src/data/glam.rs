//! `glam`'s types as a region's data. Each is a record with the fields that its users see, also
//! where the host keeps them in a SIMD register.

use glam::*;
use omp_compiler::data_type::{DataType, Impl, Impls, Trait};
use omp_compiler::lower::Witness;

use super::unit_enum::unit_enum;
use super::value::device_copy;
use super::{DeviceCopy, DeviceValue, Member, Shape, encode};

/// The default of a quaternion or a matrix is not all zeros.
fn described<T: DeviceCopy + Default>(name: &'static str, fields: &[&'static str]) -> DataType {
    let mut impls = Impls::default();
    impls.traits[Trait::Default as usize] = Impl::Declared(|_| {
        let (ty, bytes) = (T::data_type(), encode(&T::default()));
        Some(Witness::Constant { ty, bytes })
    });
    T::OMP_SHAPE.describe_struct(name, fields).with_impls(impls)
}

/// `N` parts that lie end to end on the host.
const fn in_a_row<T: DeviceCopy, Part: DeviceCopy, const N: usize>() -> Shape<[Member; N]> {
    let (mut members, mut position) = ([Member::of_enum(Part::OMP_SHAPE); N], 0);
    while position < N {
        members[position] = Member::field(Part::OMP_SHAPE, position * size_of::<Part>());
        position += 1;
    }
    Shape::of_struct::<T>(members)
}

macro_rules! record {
    ($ty:ident [$($field:ident)*], $shape:expr, |$value:ident| $parts:expr, $build:expr) => {
        // SAFETY: `glam` gives each type C's layout of its fields in order, or a register's of its
        // lanes. A shape is raw only if they fill the type, and is otherwise encoded field by field.
        unsafe impl DeviceValue for $ty {
            fn data_type() -> DataType {
                described::<Self>(stringify!($ty), &[$(stringify!($field)),*])
            }

            const OMP_SHAPE: &'static Shape = $shape;

            #[inline]
            fn omp_encode($value: &Self, bytes: &mut [u8]) {
                let (($($field),*), mut members) = ($parts, Self::OMP_SHAPE.members.iter());
                $(DeviceValue::omp_encode(&$field, &mut bytes[members.next().unwrap().offset..]);)*
            }

            #[inline]
            fn omp_decode(bytes: &[u8]) -> Self {
                let mut members = Self::OMP_SHAPE.members.iter();
                $(let $field = DeviceValue::omp_decode(&bytes[members.next().unwrap().offset..]);)*
                $build($($field),*)
            }
        }

        device_copy!([] $ty;);
    };
}

macro_rules! rows {
    ($build:ident $fields:tt $count:literal: $($ty:ident of $part:ty),*) => {
        $(rows!(@one $build $fields $count $ty $part);)*
    };
    (@one $build:ident [$($field:ident)*] $count:literal $ty:ident $part:ty) => {
        record!($ty [$($field)*], &in_a_row::<Self, $part, $count>(), |own| ($(own.$field),*), Self::$build);
    };
}

rows!(new [x y] 2: Vec2 of f32, DVec2 of f64, IVec2 of i32, UVec2 of u32, BVec2 of bool);
rows!(new [x y z] 3: Vec3 of f32, DVec3 of f64, IVec3 of i32, UVec3 of u32, BVec3 of bool);
rows!(new [x y z w] 4: Vec4 of f32, DVec4 of f64, IVec4 of i32, UVec4 of u32, BVec4 of bool);
rows!(from_xyzw [x y z w] 4: Quat of f32, DQuat of f64);
rows!(from_cols [x_axis y_axis] 2: Mat2 of Vec2, DMat2 of DVec2);
rows!(from_cols [x_axis y_axis z_axis] 3: Mat3 of Vec3, Mat3A of Vec3A, DMat3 of DVec3);
rows!(from_cols [x_axis y_axis z_axis w_axis] 4: Mat4 of Vec4, DMat4 of DVec4);

// A register's fourth lane holds a number that `glam` ignores, so it can be copied with the others.
// Without SIMD it is padding.
record!(
    Vec3A [x y z],
    match Vec3A::USES_SCALAR_MATH {
        true => &const { in_a_row::<Self, f32, 3>() } as &Shape,
        false => &const { in_a_row::<Self, f32, 4>() },
    },
    |own| (own.x, own.y, own.z),
    Self::new
);

const TRUTH: Member = Member::of_enum(bool::OMP_SHAPE);

record!(
    BVec3A [x y z],
    &Shape::encoded::<Self>([TRUTH; 3]),
    |own| (own.test(0), own.test(1), own.test(2)),
    Self::new
);
record!(
    BVec4A [x y z w],
    &Shape::encoded::<Self>([TRUTH; 4]),
    |own| (own.test(0), own.test(1), own.test(2), own.test(3)),
    Self::new
);

macro_rules! affine {
    ($($ty:ident { $matrix:ident: $linear:ty, $vector:ty })*) => {$(
        record!(
            $ty [$matrix translation],
            &Shape::of_struct::<Self>([
                Member::field(<$linear>::OMP_SHAPE, std::mem::offset_of!(Self, $matrix)),
                Member::field(<$vector>::OMP_SHAPE, std::mem::offset_of!(Self, translation)),
            ]),
            |own| (own.$matrix, own.translation),
            |$matrix, translation| Self { $matrix, translation }
        );
    )*};
}

affine! {
    Affine2 { matrix2: Mat2, Vec2 }
    DAffine2 { matrix2: DMat2, DVec2 }
    Affine3 { matrix3: Mat3, Vec3 }
    Affine3A { matrix3: Mat3A, Vec3A }
    DAffine3 { matrix3: DMat3, DVec3 }
}

unit_enum!(EulerRot {
    ZYX ZXY YXZ YZX XYZ XZY ZYZ ZXZ YXY YZY XYX XZX
    ZYXEx ZXYEx YXZEx YZXEx XYZEx XZYEx ZYZEx ZXZEx YXYEx YZYEx XYXEx XZXEx
});
