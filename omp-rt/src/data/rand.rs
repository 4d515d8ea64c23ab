//! The small generators of `rand` and `rand_pcg` as values in a region. Each is a record of its state.

use omp_compiler::data_type::DataType;
use rand::distr::{Open01, OpenClosed01, StandardUniform};
use rand::rngs::{SmallRng, Xoshiro128PlusPlus, Xoshiro256PlusPlus};

use super::value::device_copy;
use super::{DeviceValue, Shape, record};

macro_rules! generators {
    ($($ty:ident { $($field:ident)*: $word:ty })*) => {$(
        // SAFETY: the type is made from its parts' types, which keep the same promise.
        unsafe impl DeviceValue for $ty {
            fn data_type() -> DataType {
                record(stringify!($ty), vec![$((stringify!($field), <$word>::data_type())),*])
            }
        }
    )*};
}

generators! {
    Xoshiro128PlusPlus { a b c d: u32 }
    Xoshiro256PlusPlus { a b c d: u64 }
    SmallRng { a b c d: usize }
}

macro_rules! distributions {
    ($($ty:ident)*) => {$(
        // SAFETY: it has no bytes.
        unsafe impl DeviceValue for $ty {
            fn data_type() -> DataType {
                record(stringify!($ty), Vec::new())
            }

            const OMP_SHAPE: &'static Shape = &Shape::of_struct::<Self>([]);

            fn omp_encode(_: &Self, _: &mut [u8]) {}

            fn omp_decode(_: &[u8]) -> Self {
                Self
            }
        }

        device_copy!([] $ty;);
    )*};
}

distributions!(StandardUniform Open01 OpenClosed01);

#[cfg(feature = "rand_pcg")]
mod pcg {
    use rand_pcg::{Pcg32, Pcg64, Pcg64Dxsm, Pcg64Mcg};

    use super::*;

    generators! {
        Pcg32 { state increment: u64 }
        Pcg64 { state increment: u128 }
        Pcg64Dxsm { state increment: u128 }
        Pcg64Mcg { state: u128 }
    }
}
