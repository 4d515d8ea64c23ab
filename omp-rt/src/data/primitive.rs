//! `DeviceCopy` for scalars.

use half::{bf16, f16};
use omp_compiler::data_type::DataType;
use omp_compiler::ir::Scalar;

use super::value::device_copy;
use super::{DeviceValue, Shape};

const USIZE: Scalar = match usize::BITS {
    64 => Scalar::U64,
    32 => Scalar::U32,
    _ => Scalar::U16,
};

macro_rules! scalar {
    ($ty:ty, $scalar:expr, raw: $raw:expr, $to_bytes:expr, $from_bytes:expr) => {
        // SAFETY: only numbers are raw, and they have no padding and no invalid bit pattern.
        unsafe impl DeviceValue for $ty {
            fn data_type() -> DataType {
                DataType::Scalar($scalar)
            }

            const OMP_SHAPE: &'static Shape = &Shape::scalar::<Self>($raw);

            #[inline]
            fn omp_encode(value: &Self, bytes: &mut [u8]) {
                bytes[..size_of::<Self>()].copy_from_slice(&$to_bytes(*value));
            }

            #[inline]
            fn omp_decode(bytes: &[u8]) -> Self {
                $from_bytes(*bytes.first_chunk().expect("the bytes hold the whole value"))
            }
        }

        device_copy!([] $ty;);
    };
}

macro_rules! numbers {
    ($($ty:ty: $scalar:expr),*) => {
        $(scalar!($ty, $scalar, raw: true, <$ty>::to_ne_bytes, <$ty>::from_ne_bytes);)*
    };
}

numbers!(i8: Scalar::I8, i16: Scalar::I16, i32: Scalar::I32, i64: Scalar::I64, i128: Scalar::I128);
numbers!(u8: Scalar::U8, u16: Scalar::U16, u32: Scalar::U32, u64: Scalar::U64, u128: Scalar::U128);
numbers!(isize: USIZE.signed(), usize: USIZE);
numbers!(f16: Scalar::F16, bf16: Scalar::BF16, f32: Scalar::F32, f64: Scalar::F64);

scalar!(bool, Scalar::Bool, raw: false, |value| [u8::from(value)], |[byte]: [u8; 1]| byte != 0);
scalar!(char, Scalar::U32, raw: false, |value| u32::from(value).to_ne_bytes(), |bytes| {
    char::from_u32(u32::from_ne_bytes(bytes)).unwrap_or(char::REPLACEMENT_CHARACTER)
});
