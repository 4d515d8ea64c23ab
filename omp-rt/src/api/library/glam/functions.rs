//! The free functions that make each type. `omp-macros` lists their names in `translate/foreign.rs`.

use glam::{
    BVec2, BVec3, BVec4, DMat2, DMat3, DMat4, DQuat, DVec2, DVec3, DVec4, IVec2, IVec3, IVec4,
};
use glam::{Mat2, Mat3, Mat3A, Mat4, Quat, UVec2, UVec3, UVec4, Vec2, Vec3, Vec3A, Vec4};
use omp_macros::device_library;

use crate::api::library::parts::omp_reshaped;

macro_rules! constructors {
    ($parts:tt: $($name:ident $ty:ident of $part:ty),*) => {
        $(constructors!(@one $parts $name $ty $part);)*
    };
    (@one [$($own:ident)*] $name:ident $ty:ident $part:ty) => {
        #[device_library]
        fn $name($($own: $part),*) -> $ty {
            omp_reshaped(($($own),*))
        }
    };
}

constructors!([x y]: vec2 Vec2 of f32, dvec2 DVec2 of f64, ivec2 IVec2 of i32, uvec2 UVec2 of u32,
    bvec2 BVec2 of bool, mat2 Mat2 of Vec2, dmat2 DMat2 of DVec2);
constructors!([x y z]: vec3 Vec3 of f32, vec3a Vec3A of f32, dvec3 DVec3 of f64, ivec3 IVec3 of i32,
    uvec3 UVec3 of u32, bvec3 BVec3 of bool, mat3 Mat3 of Vec3, mat3a Mat3A of Vec3A, dmat3 DMat3 of DVec3);
constructors!([x y z w]: vec4 Vec4 of f32, dvec4 DVec4 of f64, ivec4 IVec4 of i32, uvec4 UVec4 of u32,
    bvec4 BVec4 of bool, quat Quat of f32, dquat DQuat of f64, mat4 Mat4 of Vec4, dmat4 DMat4 of DVec4);
