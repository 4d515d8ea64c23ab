//! O'Neill's permuted congruential generators.

use std::marker::PhantomData;

use omp_macros::device_library;
use rand_pcg::{Pcg32, Pcg64, Pcg64Dxsm, Pcg64Mcg};

use super::{DeviceRng, FromNumber, FromWords, Step, generator};
use crate::api::library::number::DeviceInt;
use crate::api::library::parts::omp_reshaped;
use crate::data::DeviceValue;
use crate::witness::DeviceOperator;

/// The fields that a device gives the generator `R`. `Pcg64Mcg` has only the first.
pub struct Congruential<R, S> {
    pub state: S,
    pub increment: S,
    generator: PhantomData<R>,
}

pub trait Pcg: DeviceValue + DeviceRng + Sized {
    type State: DeviceInt;
    const MULTIPLIER: Self::State;
    const HAS_STREAMS: bool = true;
}

pub trait HasStreams: Pcg {}

const MULTIPLIER_64: u64 = 0x5851_f42d_4c95_7f2d;
const MULTIPLIER_128: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
const CHEAP_MULTIPLIER: u64 = 0xda94_2042_e4dd_58b5;

macro_rules! generators {
    ($($ty:ty: $state:ty, $word:ty, $multiplier:expr $(, $has_streams:literal)?;)*) => {$(
        generator!($ty, $word, Congruential<Self, $state>);

        impl Pcg for $ty {
            type State = $state;
            const MULTIPLIER: $state = $multiplier;
            $(const HAS_STREAMS: bool = $has_streams;)?
        }
    )*};
}

generators! {
    Pcg32: u64, u32, MULTIPLIER_64;
    Pcg64: u128, u64, MULTIPLIER_128;
    Pcg64Dxsm: u128, u64, CHEAP_MULTIPLIER as u128;
    Pcg64Mcg: u128, u64, MULTIPLIER_128, false;
}

impl HasStreams for Pcg32 {}
impl HasStreams for Pcg64 {}
impl HasStreams for Pcg64Dxsm {}

#[device_library]
#[origin(Unprobed)]
impl<S: DeviceInt, R: Pcg<State = S>> PcgMethods<S, R> for R {
    fn state(&self) -> S {
        let own: &Congruential<R, S> = assume!(self);
        own.state
    }

    fn omp_increment(&self) -> S {
        let own: &Congruential<R, S> = assume!(self);
        if R::HAS_STREAMS {
            own.increment
        } else {
            S::zero()
        }
    }

    /// Replaces the state by `factor * state + addend`, and gives that.
    fn omp_apply(&mut self, factor: S, addend: S) -> S {
        let own: &mut Congruential<R, S> = assume!(self);
        own.state = own.state * factor + addend;
        own.state
    }

    fn omp_next_state(&mut self) -> S {
        self.omp_apply(R::MULTIPLIER, self.omp_increment())
    }

    /// Squares the step for each bit of the count.
    fn advance(&mut self, steps: S) {
        let (mut left, mut factor, mut addend) = (steps, R::MULTIPLIER, self.omp_increment());
        while left != S::zero() {
            if left & S::one() == S::one() {
                self.omp_apply(factor, addend);
            }
            (left, factor, addend) = (left >> 1_usize, factor * factor, addend * factor + addend);
        }
    }

    fn omp_started(state: S, increment: S) -> R {
        let odd = increment | S::one();
        if R::HAS_STREAMS {
            omp_reshaped(((state + odd) * R::MULTIPLIER + odd, odd))
        } else {
            omp_reshaped(state | S::one())
        }
    }

    fn omp_seeded(words: [u64; 4]) -> R {
        let wide = |at: usize| (words[at] as u128 | (words[at + 1] as u128) << 64).omp_cast::<S>();
        if size_of::<S>() == 8 {
            R::omp_started(words[0].omp_cast(), words[1].omp_cast())
        } else {
            R::omp_started(wide(0), wide(2))
        }
    }
}

#[device_library]
#[origin(Unprobed)]
impl<S: DeviceInt, R: HasStreams<State = S>> LcgMethods<S, R> for R {
    fn new(state: S, stream: S) -> R {
        R::omp_started(state, stream << 1_usize)
    }

    fn from_state(state: S, stream: S) -> R {
        omp_reshaped((state, stream << 1_usize | S::one()))
    }

    fn stream(&self) -> S {
        self.omp_increment() >> 1_usize
    }
}

#[device_library]
#[origin(Unprobed)]
impl McgMethods for Pcg64Mcg {
    fn new(state: u128) -> Pcg64Mcg {
        Pcg64Mcg::omp_started(state, 0)
    }
}

/// The output function XSH RR.
#[device_library]
fn omp_shifted_high(state: u64) -> u32 {
    (((state ^ (state >> 18)) >> 27) as u32).rotate_right((state >> 59) as u32)
}

#[device_library]
impl DeviceOperator<Step, ()> for Congruential<Pcg32, u64> {
    fn step(own: &mut Pcg32) -> u32 {
        let word = omp_shifted_high(own.state());
        own.omp_next_state();
        word
    }
}

/// The output function XSL RR.
macro_rules! shifted_low {
    ($($ty:ty)*) => {$(
        #[device_library]
        impl DeviceOperator<Step, ()> for Congruential<$ty, u128> {
            fn step(own: &mut $ty) -> u64 {
                let state: u128 = own.omp_next_state();
                ((state >> 64) as u64 ^ state as u64).rotate_right((state >> 122) as u32)
            }
        }
    )*};
}

shifted_low!(Pcg64 Pcg64Mcg);

#[device_library]
impl DeviceOperator<Step, ()> for Congruential<Pcg64Dxsm, u128> {
    fn step(own: &mut Pcg64Dxsm) -> u64 {
        let state: u128 = own.state();
        own.omp_next_state();
        let high = (state >> 64) as u64;
        let mixed = (high ^ (high >> 32)) * CHEAP_MULTIPLIER;
        (mixed ^ (mixed >> 48)) * (state as u64 | 1)
    }
}

#[device_library]
impl<S: DeviceInt, R: Pcg<State = S>> DeviceOperator<FromWords, ()> for Congruential<R, S> {
    fn from_seed(words: [u64; 4]) -> R {
        R::omp_seeded(words)
    }
}

/// `SeedableRng` stretches the number with a PCG of its own.
#[device_library]
impl<S: DeviceInt, R: Pcg<State = S>> DeviceOperator<FromNumber, ()> for Congruential<R, S> {
    fn seed_from_u64(seed: u64) -> R {
        let mut state = seed;
        let mut next = || {
            state = state * MULTIPLIER_64 + 0xa176_54e4_6fbe_17f3;
            omp_shifted_high(state) as u64
        };
        R::omp_seeded(std::array::from_fn(|_| next() | next() << 32))
    }
}
