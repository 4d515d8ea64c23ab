//! Inputs. The mini-apps' peers compute the same numbers.

use omp_offload::prelude::*;
use rayon::prelude::*;

#[inline]
pub fn hash(seed: u64, at: usize) -> u64 {
    let z = ((seed << 48) + at as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB)
}

/// Uniform in `-1..1`.
#[inline]
pub fn random(seed: u64, at: usize) -> f32 {
    (hash(seed, at) >> 40) as f32 / 8_388_608.0 - 1.0
}

/// `make` turns each [`random`] number into an element.
pub fn noise<T: Send>(seed: u64, len: usize, make: impl Fn(f32) -> T + Sync) -> Vec<T> {
    let element = |at| make(random(seed, at));
    (0..len).into_par_iter().map(element).collect()
}

pub fn resident<T: DeviceCopy>(data: Vec<T>) -> Mapped<T> {
    let data = Mapped::from(data);
    target_enter_data!(map(to = data));
    data
}
