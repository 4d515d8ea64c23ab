//! `ParseIntError`, which on a device is one byte.

use std::fmt;
use std::num::{NonZeroI8, ParseIntError};

use omp_compiler::data_type::DataType;

use super::value::device_copy;
use super::{DeviceValue, Member, Shape};

/// The same byte as a type that is `Copy`, so that a panic can show it.
#[derive(Clone, Copy)]
pub struct ParseFailure(u8);

/// `std` has no other way to make each kind than to parse a text.
const FAILING_TEXTS: [&str; 5] = ["", "x", "999", "-999", "0"];

impl ParseFailure {
    pub const EMPTY: Self = Self(0);
    pub const INVALID_DIGIT: Self = Self(1);
    pub const TOO_LARGE: Self = Self(2);
    pub const TOO_SMALL: Self = Self(3);

    fn of(error: &ParseIntError) -> Self {
        let mut codes = 0..FAILING_TEXTS.len() as u8;
        Self(codes.find(|own| Self(*own).error() == *error).unwrap_or(0))
    }

    fn error(self) -> ParseIntError {
        let text = FAILING_TEXTS[usize::from(self.0) % FAILING_TEXTS.len()];
        text.parse::<NonZeroI8>().expect_err("it is no such number")
    }
}

impl fmt::Debug for ParseFailure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error().fmt(formatter)
    }
}

macro_rules! bytes {
    ($($ty:ty: $encode:expr, $decode:expr;)*) => {$(
        // SAFETY: it is one byte, and any byte gives a value.
        unsafe impl DeviceValue for $ty {
            const OMP_SHAPE: &'static Shape = &Shape::encoded::<Self>([Member::of_enum(u8::OMP_SHAPE)]);

            fn data_type() -> DataType {
                u8::data_type()
            }

            fn omp_encode(value: &Self, bytes: &mut [u8]) {
                bytes[0] = $encode(value).0;
            }

            fn omp_decode(bytes: &[u8]) -> Self {
                $decode(ParseFailure(bytes[0]))
            }
        }
    )*};
}

bytes! {
    ParseFailure: Clone::clone, std::convert::identity;
    ParseIntError: ParseFailure::of, ParseFailure::error;
}

device_copy!([] ParseFailure;);
