//! The small generators and the distributions of `rand` and `rand_pcg` as a region's data. Each is
//! a record of its state.

use std::convert::Infallible;

use num_traits::ToBytes;
use omp_compiler::data_type::DataType;
use rand::distr::uniform::Error;
use rand::distr::{
    Bernoulli, BernoulliError, Distribution, Open01, OpenClosed01, StandardUniform, Uniform,
};
use rand::rngs::{SmallRng, Xoshiro128PlusPlus, Xoshiro256PlusPlus};
use rand::{SeedableRng, TryRng};

use super::unit_enum::unit_enum;
use super::value::device_copy;
use super::{DeviceValue, Member, Shape, decode_at, encode_all, record};

const OTHER_RELEASE: &str = "this release of `rand` keeps its state in another way";

/// `$words` gives the state as an array, and `$build` makes a value from any such array.
macro_rules! records {
    ($($ty:ident $(<$number:ty>)? { $($field:ident)*: $word:ty }, |$own:ident| $words:expr, $build:expr;)*) => {$(
        // SAFETY: the members are the words of the state, which only the encoding reads and writes.
        unsafe impl DeviceValue for $ty $(<$number>)? {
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
        assert!(Self::of_words(words) == *self, "{OTHER_RELEASE}");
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

        records!($ty { a b c d: $word }, |own| own.words(), Self::of_words([a, b, c, d]););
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

unit_enum!(Error { EmptyRange NonFinite });
unit_enum!(BernoulliError { InvalidProbability });

records! {
    Bernoulli { p: f64 }, |own| [own.p()], Self::new(p).expect("it was a probability");
}
device_copy!([] Bernoulli;);

/// A generator that always gives one word. The second field is the turn to its next half.
struct Repeating(u128, u32);

impl TryRng for Repeating {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.0 as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.0 = self.0.rotate_right(std::mem::replace(&mut self.1, 64));
        Ok(self.0 as u64)
    }

    fn try_fill_bytes(&mut self, _: &mut [u8]) -> Result<(), Infallible> {
        Ok(())
    }
}

macro_rules! uniform_integers {
    ($($ty:ty)*) => {$(
        records! {
            Uniform<$ty> { low high: $ty },
            // The words 1 and -1 draw the ends, unless every word is a draw of its own.
            |own| {
                let drawn = [1, u128::MAX].map(|word| own.sample(&mut Repeating(word, 0)));
                let is_right = |[low, high]: &[$ty; 2]| Self::new_inclusive(low, high).is_ok_and(|made| made == *own);
                [drawn, [0, drawn[1]], [<$ty>::MIN, <$ty>::MAX]].into_iter().find(is_right).expect(OTHER_RELEASE)
            },
            Self::new_inclusive(low, high).expect("it was a range");
        }
        device_copy!([] Uniform<$ty>;);
    )*};
}

uniform_integers!(i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 usize);

/// `rand` has no other way to read or to set these two, so its debug text confirms them.
macro_rules! uniform_floats {
    ($($ty:ty)*) => {$(
        const _: () = {
            fn checked(own: Uniform<$ty>, [low, scale]: [$ty; 2]) -> (Uniform<$ty>, [$ty; 2]) {
                let fields = format!("{{ low: {low:?}, scale: {scale:?} }}");
                assert!(format!("{own:?}").contains(&fields), "{OTHER_RELEASE}");
                (own, [low, scale])
            }

            records! {
                Uniform<$ty> { low scale: $ty },
                // SAFETY: it is two floats, whose bytes are all initialised.
                |own| checked(*own, unsafe { std::mem::transmute::<Self, [$ty; 2]>(*own) }).1,
                // SAFETY: any two floats are a valid one.
                checked(unsafe { std::mem::transmute::<[$ty; 2], Self>([low, scale]) }, [low, scale]).0;
            }
        };
        device_copy!([] Uniform<$ty>;);
    )*};
}

uniform_floats!(f32 f64);

#[cfg(feature = "rand_pcg")]
mod pcg {
    use rand_pcg::{Pcg32, Pcg64, Pcg64Dxsm, Pcg64Mcg};

    use super::*;

    records! {
        Pcg32 { state increment: u64 }, |own| [own.state(), own.stream() << 1 | 1], Self::from_state(state, increment >> 1);
        Pcg64 { state increment: u128 }, |own| [own.state(), own.stream() << 1 | 1], Self::from_state(state, increment >> 1);
        Pcg64Dxsm { state increment: u128 }, |own| [own.state(), own.stream() << 1 | 1], Self::from_state(state, increment >> 1);
        Pcg64Mcg { state: u128 }, |own| [own.state()], Self::new(state);
    }
}
