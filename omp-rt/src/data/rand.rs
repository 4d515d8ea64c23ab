//! The small generators of `rand` and `rand_pcg` as a region's data. Each is a record of its state.

use num_traits::ToBytes;
use omp_compiler::data_type::DataType;
use rand::SeedableRng;
use rand::distr::{Open01, OpenClosed01, StandardUniform};
use rand::rngs::{SmallRng, Xoshiro128PlusPlus, Xoshiro256PlusPlus};

use super::value::device_copy;
use super::{DeviceValue, Member, Shape, decode_at, encode_all, record};

/// `$words` gives the state as an array, and `$build` makes a generator from any such array.
macro_rules! generators {
    ($($ty:ident { $($field:ident)*: $word:ty }, |$own:ident| $words:expr, $build:expr;)*) => {$(
        // SAFETY: the members are the words of the state, which only the encoding reads and writes.
        unsafe impl DeviceValue for $ty {
            fn data_type() -> DataType {
                Self::OMP_SHAPE.describe_struct(stringify!($ty), &[$(stringify!($field)),*])
            }

            const OMP_SHAPE: &'static Shape =
                &Shape::encoded::<Self>([Member::of_enum(<$word>::OMP_SHAPE); [$(stringify!($field)),*].len()]);

            fn omp_encode($own: &Self, bytes: &mut [u8]) {
                encode_all::<$word>(&$words, bytes);
            }

            fn omp_decode(bytes: &[u8]) -> Self {
                let [$($field),*] = std::array::from_fn(|at| decode_at::<$word>(bytes, at));
                $build
            }
        }
    )*};
}

/// A generator whose only field is its four words.
///
/// # Safety
/// It has no padding.
unsafe trait FourWords: SeedableRng + PartialEq {
    type Word: Copy + ToBytes;

    /// `rand` has no other way to read them, so the result is checked.
    fn words(&self) -> [Self::Word; 4] {
        const { assert!(size_of::<Self>() == size_of::<[Self::Word; 4]>()) };
        // SAFETY: the sizes are the same, all of its bytes are initialised, and any bytes are integers.
        let words = unsafe { std::mem::transmute_copy(self) };
        assert!(
            Self::of_words(words) == *self,
            "this release of `rand` keeps a generator's state in another way"
        );
        words
    }

    fn of_words(words: [Self::Word; 4]) -> Self {
        let mut seed = Self::Seed::default();
        for (word, bytes) in words
            .iter()
            .zip(seed.as_mut().chunks_mut(size_of::<Self::Word>()))
        {
            bytes.copy_from_slice(word.to_le_bytes().as_ref());
        }
        Self::from_seed(seed)
    }
}

macro_rules! xoshiro {
    ($($ty:ident: $word:ty),*) => {$(
        // SAFETY: it is one array of integers.
        unsafe impl FourWords for $ty {
            type Word = $word;
        }

        generators!($ty { a b c d: $word }, |own| own.words(), Self::of_words([a, b, c, d]););
    )*};
}

xoshiro!(Xoshiro128PlusPlus: u32, Xoshiro256PlusPlus: u64, SmallRng: usize);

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
        Pcg32 { state increment: u64 }, |own| [own.state(), own.stream() << 1 | 1], Self::from_state(state, increment >> 1);
        Pcg64 { state increment: u128 }, |own| [own.state(), own.stream() << 1 | 1], Self::from_state(state, increment >> 1);
        Pcg64Dxsm { state increment: u128 }, |own| [own.state(), own.stream() << 1 | 1], Self::from_state(state, increment >> 1);
        Pcg64Mcg { state: u128 }, |own| [own.state()], Self::new(state);
    }
}
