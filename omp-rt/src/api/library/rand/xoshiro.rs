//! Blackman and Vigna's xoshiro++, with 128 or 256 bits of state. `SmallRng` is the one whose words
//! are as wide as a pointer.

use std::marker::PhantomData;

use omp_macros::device_library;
use rand::rngs::{SmallRng, Xoshiro128PlusPlus, Xoshiro256PlusPlus};

use super::{FromNumber, FromWords, Step, generator};
use crate::api::library::number::DeviceInt;
use crate::api::library::parts::omp_reshaped;
use crate::data::DeviceValue;
use crate::witness::DeviceOperator;

/// The fields that a device gives the generator `R`.
pub struct Xoshiro<R, W> {
    pub a: W,
    pub b: W,
    pub c: W,
    pub d: W,
    generator: PhantomData<R>,
}

generator!(Xoshiro128PlusPlus, u32, Xoshiro<Self, u32>);
generator!(Xoshiro256PlusPlus, u64, Xoshiro<Self, u64>, true);
generator!(SmallRng, usize, Xoshiro<Self, usize>, usize::BITS == 64);

#[device_library]
impl<R, W: DeviceInt> DeviceOperator<Step, ()> for Xoshiro<R, W> {
    fn step(own: &mut Self) -> W {
        let (mix, shift, turn): (u32, usize, u32) = if size_of::<W>() == 8 {
            (23, 17, 45)
        } else {
            (7, 9, 11)
        };
        let (a, b, c, d) = (own.a, own.b, own.c ^ own.a, own.d ^ own.b);
        let word = (a + own.d).rotate_left(mix) + a;
        (own.a, own.b, own.c, own.d) = (a ^ d, b ^ c, c ^ (b << shift), d.rotate_left(turn));
        word
    }
}

#[device_library]
fn omp_xoshiro<R: DeviceValue, W>(words: [u64; 4]) -> R {
    if size_of::<W>() == 8 {
        omp_reshaped(words)
    } else {
        omp_reshaped((words[0], words[0] >> 32, words[1], words[1] >> 32))
    }
}

/// The first outputs of SplitMix64.
#[device_library]
fn omp_split_mix(seed: u64) -> [u64; 4] {
    std::array::from_fn(|at| {
        let count = seed + (at as u64 + 1) * 0x9e37_79b9_7f4a_7c15;
        let once = (count ^ (count >> 30)) * 0xbf58_476d_1ce4_e5b9;
        let twice = (once ^ (once >> 27)) * 0x94d0_49bb_1331_11eb;
        twice ^ (twice >> 31)
    })
}

#[device_library]
impl<R: DeviceValue, W> DeviceOperator<FromNumber, ()> for Xoshiro<R, W> {
    fn seed_from_u64(seed: u64) -> R {
        omp_xoshiro::<R, W>(omp_split_mix(seed))
    }
}

/// A state of zeros would never change.
#[device_library]
impl<R: DeviceValue, W> DeviceOperator<FromWords, ()> for Xoshiro<R, W> {
    fn from_seed(words: [u64; 4]) -> R {
        let upper = if size_of::<W>() == 8 {
            words[2] | words[3]
        } else {
            0
        };
        omp_xoshiro::<R, W>(if words[0] | words[1] | upper == 0 {
            omp_split_mix(0)
        } else {
            words
        })
    }
}
