//! Operators, indexing and conversions. rustc checks on the host's copy which of them exist.

use std::marker::PhantomData;

use glam::*;
use omp_macros::device_library;

use super::kinds::{Affine, Columns, Lanes, Matrix, Quaternion, Real, Row, Vector};
use crate::api::library::parts::{omp_part, omp_reshaped, omp_zipped};
use crate::data::DeviceValue;
use crate::witness::operators::{self, Arithmetic, Mul, MulAssign};
use crate::witness::{Describe, DeviceOperator};

/// An operand, whose kind is the same behind a reference.
pub trait Operand {
    type Kind;
}

impl<T: Operand> Operand for &T {
    type Kind = T::Kind;
}

/// Also the kind of a unary operator's missing operand.
pub struct Number;
pub struct OfRow<V>(PhantomData<V>);
pub struct OfQuaternion<Q>(PhantomData<Q>);
pub struct OfMatrix<M>(PhantomData<M>);
pub struct OfAffine<A>(PhantomData<A>);

/// Has the operators between two kinds. The bodies see through references.
pub struct Between<Left, Right>(PhantomData<(Left, Right)>);
/// Has those that work lane by lane and give a `V`.
pub struct Each<V>(PhantomData<V>);

macro_rules! delegate {
    ([$($generics:tt)*] $own:ty, $other:ty => $to:ty) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> DeviceOperator<Op, $other> for $own
        where
            $to: DeviceOperator<Op, ()>,
        {
            fn describer() -> impl Describe {
                <$to as DeviceOperator<Op, ()>>::describer()
            }
        }
    };
}

macro_rules! operands {
    ($($kind:ident: $($ty:ty)*;)*) => {$($(
        impl Operand for $ty {
            type Kind = $kind<$ty>;
        }

        delegate!([Op: Arithmetic, R: Operand] $ty, R => Between<$kind<$ty>, R::Kind>);
        delegate!([Op: Arithmetic, R: Operand] &$ty, R => Between<$kind<$ty>, R::Kind>);
        delegate!([Op: Arithmetic, L: operators::Operand] L, $ty => Each<$ty>);
        delegate!([Op: Arithmetic, L: operators::Operand] L, &$ty => Each<$ty>);
    )*)*};
}

operands! {
    OfRow: Vec2 Vec3 Vec3A Vec4 DVec2 DVec3 DVec4 IVec2 IVec3 IVec4 UVec2 UVec3 UVec4
        BVec2 BVec3 BVec3A BVec4 BVec4A;
    OfQuaternion: Quat DQuat;
    OfMatrix: Mat2 Mat3 Mat3A Mat4 DMat2 DMat3 DMat4;
    OfAffine: Affine2 DAffine2 Affine3 Affine3A DAffine3;
}

macro_rules! numbers {
    ($($ty:ty)*) => { $(impl Operand for $ty { type Kind = Number; })* };
}

numbers!(() bool f32 f64 i8 i16 i32 i64 u8 u16 u32 u64);

/// The operators that work lane by lane even on two quaternions or matrices.
pub trait Additive: Arithmetic {}

impl Additive for operators::Add {}
impl Additive for operators::Sub {}
impl Additive for operators::AddAssign {}
impl Additive for operators::SubAssign {}

delegate!([Op: Arithmetic, V, R] Between<OfRow<V>, R>, () => Each<V>);
delegate!([Op: Arithmetic, Q] Between<OfQuaternion<Q>, Number>, () => Each<Q>);
delegate!([Op: Arithmetic, M] Between<OfMatrix<M>, Number>, () => Each<M>);
delegate!([Op: Additive, Q] Between<OfQuaternion<Q>, OfQuaternion<Q>>, () => Each<Q>);
delegate!([Op: Additive, M] Between<OfMatrix<M>, OfMatrix<M>>, () => Each<M>);

/// The lowering goes by the lanes' real types, so `i32` stands for any.
macro_rules! lanewise {
    ($($operator:ident $assigning:ident $symbol:tt)*) => {$(
        #[device_library]
        impl<V: Lanes> DeviceOperator<operators::$operator, ()> for Each<V> {
            #[inherit_overflow_checks]
            fn operator(left: V, right: V) -> V {
                omp_zipped(left, right, |left: i32, right: i32| left $symbol right)
            }
        }

        #[device_library]
        impl<V: Lanes> DeviceOperator<operators::$assigning, ()> for Each<V> {
            #[inherit_overflow_checks]
            fn operator(left: &mut V, right: V) {
                *left = omp_zipped(*left, right, |left: i32, right: i32| left $symbol right);
            }
        }
    )*};
}

lanewise! {
    Add AddAssign + Sub SubAssign - Mul MulAssign * Div DivAssign /
    BitAnd BitAndAssign & BitOr BitOrAssign | BitXor BitXorAssign ^ Shl ShlAssign << Shr ShrAssign >>
}

/// In SIMD registers the quotient is rounded down, and not toward zero.
#[device_library]
fn omp_remainder<V: Lanes>(left: V, right: V) -> V {
    omp_zipped(left, right, |left: f32, right: f32| {
        if V::IS_SIMD {
            left - ((left / right).floor() + 0.0) * right
        } else {
            left % right
        }
    })
}

#[device_library]
impl<V: Lanes> DeviceOperator<operators::Rem, ()> for Each<V> {
    fn operator(left: V, right: V) -> V {
        omp_remainder(left, right)
    }
}

#[device_library]
impl<V: Lanes> DeviceOperator<operators::RemAssign, ()> for Each<V> {
    fn operator(left: &mut V, right: V) {
        *left = omp_remainder(*left, right);
    }
}

#[device_library]
impl<V: Lanes> DeviceOperator<operators::Neg, ()> for Each<V> {
    #[inherit_overflow_checks]
    fn operator(own: V) -> V {
        omp_zipped(own, own, |own: i32, _| -own)
    }
}

#[device_library]
impl<V: Lanes> DeviceOperator<operators::Not, ()> for Each<V> {
    fn operator(own: V) -> V {
        omp_zipped(own, own, |own: i32, _| !own)
    }
}

macro_rules! products {
    ($([$($generics:tt)*] $left_kind:ident $left:ident: $own:ty, $right_kind:ident $right:ident: $other:ty => $result:ty $product:block)*) => {$(
        #[device_library]
        impl<T: Real, $($generics)*> DeviceOperator<Mul, ()> for Between<$left_kind<$own>, $right_kind<$other>> {
            fn operator(left: $own, right: $other) -> $result {
                let ($left, $right) = (left.omp_as::<$own>(), right.omp_as::<$other>());
                $product
            }
        }
    )*};
}

products! {
    [Q: Quaternion<Lane = T>] OfQuaternion left: Q, OfQuaternion right: Q => Q { left.mul_quat(right) }
    [Q: Quaternion<Lane = T>, V: Lanes] OfQuaternion left: Q, OfRow right: V => V {
        left.mul_vec3(omp_reshaped(right)).omp_as()
    }
    [M: Matrix<Lane = T>, V: Lanes] OfMatrix left: M, OfRow right: V => V {
        left.omp_times(omp_reshaped(right)).omp_as()
    }
    [M: Matrix<Lane = T>] OfMatrix left: M, OfMatrix right: M => M {
        M::omp_each(|column| left.omp_times(right.col(column)))
    }
    [M: Matrix<Lane = T>, A: Affine<Lane = T>] OfMatrix left: M, OfAffine right: A => M {
        left * right.omp_homogeneous::<M>()
    }
    [A: Affine<Lane = T>, M: Matrix<Lane = T>] OfAffine left: A, OfMatrix right: M => M {
        left.omp_homogeneous::<M>() * right
    }
    [A: Affine<Lane = T>] OfAffine left: A, OfAffine right: A => A {
        let ((linear, offset), (inner, inner_offset)) = (left.omp_split(), right.omp_split());
        omp_reshaped((linear * inner, linear.omp_times(inner_offset) + offset))
    }
}

macro_rules! assigned_products {
    ($($left:ident $right:ident)*) => {$(
        #[device_library]
        impl<L, R> DeviceOperator<MulAssign, ()> for Between<$left<L>, $right<R>>
        where
            L: Lanes + std::ops::Mul<R, Output = L> + DeviceOperator<Mul, R>,
        {
            fn operator(left: &mut L, right: R) {
                *left = *left * right;
            }
        }
    )*};
}

assigned_products!(OfQuaternion OfQuaternion OfMatrix OfMatrix OfMatrix OfAffine OfAffine OfAffine);

#[device_library]
impl<V: Vector> DeviceOperator<operators::Index, ()> for Each<V> {
    fn index(own: &V, position: usize) -> &V::Lane {
        V::omp_require_position(position);
        omp_part(own, position)
    }
}

/// What converts to and from `glam`'s types by keeping its numbers in order.
pub trait Flat {}

macro_rules! flat {
    ($($ty:ty)*) => { $(impl Flat for $ty {})* };
}

flat!(bool f32 f64 i32 u32 Quat DQuat Mat3 Mat3A Affine3 Affine3A);
impl<V: Row> Flat for V {}
impl<T: Flat, const N: usize> Flat for [T; N] {}
impl<A: Flat, B: Flat> Flat for (A, B) {}
impl<A: Flat, B: Flat, C: Flat> Flat for (A, B, C) {}
impl<A: Flat, B: Flat, C: Flat, D: Flat> Flat for (A, B, C, D) {}

#[device_library]
impl<W: DeviceValue> DeviceOperator<operators::From, ()> for Each<W> {
    fn from(value: W) -> W {
        omp_reshaped(value)
    }
}

#[device_library]
impl<T: Real, A: Affine<Lane = T>, M: Columns<Lane = T>> DeviceOperator<operators::From, ()>
    for Between<M, A>
{
    fn from(transform: A) -> M {
        transform.omp_homogeneous()
    }
}

macro_rules! using {
    ($operator:ident [$($generics:tt)*] $own:ty, $other:ty => $to:ty) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> DeviceOperator<operators::$operator, $other> for $own {
            fn describer() -> impl Describe {
                <$to as DeviceOperator<operators::$operator, ()>>::describer()
            }
        }
    };
}

/// The conversions of types that are rows of `$lane`s.
macro_rules! conversions {
    ($($lane:ty: $($ty:ty)*;)*) => {$($(
        using!(From [Old: Flat] $ty, Old => Each<$ty>);
        using!(From [const N: usize] [$lane; N], $ty => Each<Self>);
    )*)*};
}

conversions! {
    f32: Vec2 Vec3 Vec3A Vec4 Quat;
    f64: DVec2 DVec3 DVec4 DQuat;
    i32: IVec2 IVec3 IVec4;
    u32: UVec2 UVec3 UVec4;
    bool: BVec2 BVec3 BVec3A BVec4 BVec4A;
}

using!(From [T: DeviceValue, V: Lanes<Lane = T>] (T, T), V => Each<Self>);
using!(From [T: DeviceValue, V: Lanes<Lane = T>] (T, T, T), V => Each<Self>);
using!(From [T: DeviceValue, V: Lanes<Lane = T>] (T, T, T, T), V => Each<Self>);

macro_rules! between {
    (same: [$($new:ty, $old:ty;)*] homogeneous: [$($matrix:ty, $affine:ty;)*]) => {
        $(using!(From [] $new, $old => Each<$new>);)*
        $(using!(From [] $matrix, $affine => Between<$matrix, $affine>);)*
    };
}

between! {
    same: [Mat3, Mat3A; Mat3A, Mat3; Affine3, Affine3A; Affine3A, Affine3;]
    homogeneous: [Mat3, Affine2; Mat3A, Affine2; DMat3, DAffine2; Mat4, Affine3; Mat4, Affine3A; DMat4, DAffine3;]
}

macro_rules! indexed {
    ($($ty:ty)*) => { $(using!(Index [I] $ty, I => Each<$ty>);)* };
}

indexed!(Vec2 Vec3 Vec3A Vec4 DVec2 DVec3 DVec4 IVec2 IVec3 IVec4 UVec2 UVec3 UVec4);
