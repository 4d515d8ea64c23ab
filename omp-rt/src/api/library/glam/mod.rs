//! `glam`'s vectors, quaternions and matrices. Each function rounds in the order that the host's
//! does, which for the types that the host keeps in SIMD registers is that of SSE2.

mod float_vector;
pub mod functions;
mod kinds;
mod matrix;
mod operators;
mod quaternion;
mod swizzles;
mod transform;
mod vector;

pub mod methods {
    pub use super::float_vector::{FloatVector2Methods as _, FloatVector3Methods as _};
    pub use super::float_vector::{
        FloatVector4Methods as _, FloatVectorMethods as _, RealMethods as _,
    };
    pub use super::kinds::{ColumnsMethods as _, LanesMethods as _};
    pub use super::matrix::{AffineMethods as _, ColumnsArrayMethods as _, MatrixMethods as _};
    pub use super::matrix::{Columns2Methods as _, Columns3Methods as _, Columns4Methods as _};
    pub use super::matrix::{Matrix2Methods as _, Matrix3Methods as _, Matrix4Methods as _};
    pub use super::quaternion::{QuatMethods as _, QuaternionMethods as _};
    pub use super::swizzles::{Replacements as _, Swizzles as _};
    pub use super::transform::{AlignedTransformMethods as _, Rotation3Methods as _};
    pub use super::transform::{Transform2Methods as _, Transform3Methods as _};
    pub use super::vector::{IntVector3Methods as _, IntVectorMethods as _, MaskMethods as _};
    pub use super::vector::{Row2Methods as _, Row3Methods as _, Row4Methods as _};
    pub use super::vector::{RowArrayMethods as _, RowMethods as _, VectorMethods as _};
    pub use super::vector::{
        SignedIntVectorMethods as _, SignedVector2Methods as _, SignedVectorMethods as _,
    };
    pub use super::vector::{Vector2Methods as _, Vector3Methods as _, Vector4Methods as _};
}
