//! `rand`'s traits and small generators. Each function draws the words that the host's does, so a
//! seed gives the same numbers everywhere.

mod distributions;
#[cfg(feature = "rand_pcg")]
mod pcg;
mod sequences;
mod uniform;
mod xoshiro;

use omp_macros::device_library;
use rand::SeedableRng;

use super::number::DeviceInt;
use crate::witness::DeviceOperator;
use crate::witness::operators::Operator;

pub mod methods {
    pub use super::distributions::{DistributionMethods as _, RngExtMethods as _};
    #[cfg(feature = "rand_pcg")]
    pub use super::pcg::{LcgMethods as _, McgMethods as _, PcgMethods as _};
    pub use super::sequences::RandomSliceMethods as _;
    pub use super::uniform::{BernoulliMethods as _, UniformMethods as _};
    pub use super::{RngMethods as _, SeedMethods as _};
}

/// The operators of a generator's algorithm: one step, and its state from words or from one `u64`.
pub struct Step;
pub struct FromWords;
pub struct FromNumber;

/// A generator that a device has. Generic code's bound `Rng` stands for it.
#[diagnostic::on_unimplemented(
    message = "a device doesn't have the generator `{Self}`",
    note = "it has `SmallRng` and the Xoshiro generators, and with the feature `rand_pcg` those of that crate"
)]
pub trait DeviceRng {
    /// What one step gives.
    type Word: DeviceInt;
    type Algorithm: DeviceOperator<Step, ()>;
    /// Whether `next_u32` takes the upper half of a `u64`.
    const PREFERS_HIGH_BITS: bool = false;
}

#[diagnostic::do_not_recommend]
impl<R: DeviceRng + ?Sized> DeviceRng for &mut R {
    type Word = R::Word;
    type Algorithm = R::Algorithm;
    const PREFERS_HIGH_BITS: bool = R::PREFERS_HIGH_BITS;
}

/// The same for the bound `SeedableRng`.
#[diagnostic::on_unimplemented(
    message = "a device doesn't have the generator `{Self}`",
    note = "it has `SmallRng` and the Xoshiro generators, and with the feature `rand_pcg` those of that crate"
)]
pub trait DeviceSeedableRng: DeviceRng + SeedableRng + crate::data::Capturable {
    type Seeder: DeviceOperator<FromWords, ()> + DeviceOperator<FromNumber, ()>;
}

/// The bodies only take fields of the generator, and so see through references.
#[device_library]
#[same_as(Operator<Step, R::Algorithm, ()>)]
fn omp_step<R: DeviceRng + ?Sized>(generator: &mut R) -> R::Word;

/// From a seed's first 32 bytes, as little-endian words.
#[device_library]
#[same_as(Operator<FromWords, R::Seeder, ()>)]
fn omp_from_words<R: DeviceSeedableRng>(words: [u64; 4]) -> R;

#[device_library]
#[origin(Unprobed)]
impl<R: DeviceRng + ?Sized> RngMethods<R> for R {
    fn next_u32(&mut self) -> u32 {
        let word = omp_step(self);
        if R::PREFERS_HIGH_BITS {
            (word.omp_cast::<u64>() >> 32) as u32
        } else {
            word.omp_cast()
        }
    }

    fn next_u64(&mut self) -> u64 {
        let low: u64 = omp_step(self).omp_cast();
        if size_of::<R::Word>() == 8 {
            low
        } else {
            low | omp_step(self).omp_cast::<u64>() << 32
        }
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        for piece in bytes.chunks_mut(size_of::<R::Word>()) {
            let word: u64 = omp_step(self).omp_cast();
            for (at, byte) in piece.iter_mut().enumerate() {
                *byte = (word >> (8 * at)) as u8;
            }
        }
    }
}

#[device_library]
#[origin(Unprobed)]
impl<R: DeviceSeedableRng> SeedMethods<R> for R {
    #[same_as(Operator<FromNumber, R::Seeder, ()>)]
    fn seed_from_u64(seed: u64) -> R;

    fn from_seed(seed: R::Seed) -> R {
        let bytes: [u8; 32] = assume!(seed);
        let byte = |at: usize| {
            if at < size_of::<R::Seed>() {
                bytes[at]
            } else {
                0
            }
        };
        omp_from_words(std::array::from_fn(|word| {
            u64::from_le_bytes(std::array::from_fn(|at| byte(8 * word + at)))
        }))
    }

    fn from_rng<S: DeviceRng + ?Sized>(source: &mut S) -> R {
        omp_from_words(std::array::from_fn(|word| {
            if 8 * word < size_of::<R::Seed>() {
                source.next_u64()
            } else {
                0
            }
        }))
    }

    fn fork(&mut self) -> R {
        R::from_rng(self)
    }
}

/// `$algorithm` has the three operators.
macro_rules! generator {
    ($ty:ty, $word:ty, $algorithm:ty $(, $prefers_high_bits:expr)?) => {
        impl $crate::api::library::rand::DeviceRng for $ty {
            type Word = $word;
            type Algorithm = $algorithm;
            $(const PREFERS_HIGH_BITS: bool = $prefers_high_bits;)?
        }

        impl $crate::api::library::rand::DeviceSeedableRng for $ty {
            type Seeder = $algorithm;
        }

        impl $crate::data::Capturable for $ty {}
    };
}

use generator;
