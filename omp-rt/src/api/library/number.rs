//! The bounds under which generic code can do arithmetic in a region.

#![warn(missing_docs)]

use half::{bf16, f16};
use num_traits::{Float, NumAssign, PrimInt};

use crate::api::library::value::{GenericNumberMethods, GenericToFloatMethods, GenericZeroMethods};
use crate::data::DeviceCopy;

pub(crate) mod sealed {
    pub trait Sealed:
        super::DeviceCopy + crate::witness::Operand + std::fmt::Debug + super::NumAssign
    {
    }
}

/// An integer or a float. It is sealed, because a device must know what each operator means.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number that a device has",
    note = "`DeviceNum` covers the built-in integers and floats, `f16` and `bf16`; for a type of your own, use the bound `DeviceCopy` and a `#[declare_target]` trait"
)]
pub trait DeviceNum:
    DeviceCopy
    + NumAssign
    + sealed::Sealed
    + GenericNumberMethods<Self>
    + GenericToFloatMethods<Self>
    + GenericZeroMethods<Self>
{
}

/// A built-in integer.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a built-in integer",
    note = "the bound `DeviceNum` admits floats too"
)]
pub trait DeviceInt: DeviceNum + PrimInt {}

/// `f16`, `bf16`, `f32` or `f64`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not `f16`, `bf16`, `f32` or `f64`",
    note = "a generic function that calls one with a region needs `#[offload]`, or the bound `DeviceFloat`",
    note = "the bound `DeviceNum` admits integers too"
)]
pub trait DeviceFloat: DeviceNum + Float {}

macro_rules! numbers {
    ($kind:ident: $($ty:ty)*) => {$(
        impl sealed::Sealed for $ty {}
        impl DeviceNum for $ty {}
        impl $kind for $ty {}
    )*};
}

numbers!(DeviceInt: i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
numbers!(DeviceFloat: f16 bf16 f32 f64);
