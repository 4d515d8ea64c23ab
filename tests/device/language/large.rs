//! A kernel long enough to be cut into functions, and a body long enough to group its slots.

use std::ops::{Index, Mul};

use omp_offload::prelude::*;

#[derive(Clone, Copy, Debug, DeviceCopy)]
struct Walk {
    place: [u32; 4],
    weight: f16,
    is_odd: bool,
}

#[declare_target]
impl Mul<&[u32]> for Walk {
    type Output = u32;

    fn mul(self, factors: &[u32]) -> u32 {
        self.place[0].wrapping_mul(factors[1])
    }
}

#[declare_target]
impl Index<i8> for Walk {
    type Output = u32;

    fn index(&self, position: i8) -> &u32 {
        &self.place[(position & 3) as usize]
    }
}

#[declare_target]
fn step(walk: &mut Walk, table: &[u32]) -> Option<u32> {
    let old = *walk;
    let mut mixed = old.place[0] ^ old.place[1] >> 3 ^ old.place[2] >> 5 ^ !old.place[3] >> 7;
    mixed ^= old * &[1, 2_654_435_761] ^ old[-1] >> 11 ^ old[2] >> 13 ^ old[1] >> 17;
    mixed ^= old.place.map(|place| place % 7 + old.place[0] % 5)[(mixed % 4) as usize];
    for round in 0..mixed % 3 {
        walk.place[round as usize] ^= mixed.rotate_left(round + 1) ^ old.place[3] / 9;
    }
    walk.place[(mixed >> 30) as usize] = mixed ^ table[(table[0] + mixed % 4096) as usize];
    walk.weight = f16::from_f32((old.weight.to_f32() - (mixed % 8) as f32).abs());
    walk.is_odd ^= mixed & 1 == 1 && old.place[1] & 2 == old.place[2] & 2;
    (mixed % 211 != 0 || old.is_odd != walk.is_odd).then_some(mixed ^ old.place[0] ^ old.place[1])
}

#[declare_target]
fn four_times(walk: &mut Walk, step: impl Fn(&mut Walk) -> Option<u32>) -> Option<u32> {
    Some(step(walk)? ^ step(walk)? ^ step(walk)? ^ step(walk)?)
}

#[declare_target]
fn journey(seed: u32, table: &[u32]) -> (Option<u32>, Walk) {
    let mut walk = Walk {
        place: [seed, 1, 2, 3],
        weight: f16::ONE,
        is_odd: false,
    };
    let leg = |walk: &mut Walk| four_times(walk, |walk| step(walk, table));
    let digest = four_times(&mut walk, |walk| Some(leg(walk)? ^ four_times(walk, leg)?));
    (digest, walk)
}

#[offload]
fn journeys(
    table: &[u32],
    ends: &mut [Option<(Option<u32>, Walk)>],
) -> Result<(), omp_offload::Error> {
    #[target(teams, distribute, parallel_for, fp_model(precise), fallible)]
    for seed in 0..ends.len() {
        ends[seed] = Some(journey(seed as u32, table));
    }
}

#[test]
fn a_kernel_in_many_functions_returns_early_and_faults() {
    let table = Vec::from_iter((0..4096_u32).map(|entry| entry.wrapping_mul(40_503)));
    let (seeds, mut ends) = (Vec::from_iter(0..64), vec![None; 64]);
    let expected = Vec::from_iter(seeds.iter().map(|seed| Some(journey(*seed, &table))));
    let finished = expected
        .iter()
        .flatten()
        .filter(|(digest, _)| digest.is_some());
    assert!((1..64).contains(&finished.count()));
    journeys(&table[..], &mut ends).unwrap();
    super::assert_same(&seeds, &ends, &expected);

    let short = &table[..4090];
    let serial = std::panic::catch_unwind(|| {
        seeds
            .iter()
            .map(|seed| journey(*seed, short))
            .max_by_key(|end| end.0)
    });
    let message = serial.unwrap_err().downcast::<String>().unwrap();
    let error = journeys(short, &mut ends).unwrap_err().to_string();
    assert!(error.starts_with(&*message), "{error}");
}
