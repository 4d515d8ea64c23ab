//! `rand` and `rand_pcg`. Every number is the host's.

use omp_offload::prelude::*;
use rand::distr::{Bernoulli, Distribution, Open01, OpenClosed01, StandardUniform, Uniform};
use rand::prelude::*;
use rand::rngs::{Xoshiro128PlusPlus, Xoshiro256PlusPlus};
use rand_pcg::{Pcg32, Pcg64, Pcg64Dxsm, Pcg64Mcg};

fn seeds() -> impl Iterator<Item = u64> {
    (0..200_u64).map(|at| at.wrapping_mul(0x1234_5678_9abc_def1) >> (at % 60))
}

macro_rules! generators {
    ($($name:ident: $generator:ident, $bytes:literal;)*) => {$(
        agree! {
            fn $name(seed in seeds()) {
                let mut own = $generator::seed_from_u64(seed);
                let (mut bytes, mut whole) = ([0; 11], [0; $bytes]);
                own.fill_bytes(&mut bytes);
                whole[$bytes - 1] = seed as u8;
                let mut twin = own.clone();
                (
                    [own.next_u32(), own.next_u32(), twin.next_u32()],
                    [own.next_u64(), $generator::from_seed(whole).next_u64(), own.fork().next_u64()],
                    $generator::from_rng(&mut Pcg32::new(seed, 3)).next_u64(),
                    (bytes, own.random::<f32>(), own.random::<f64>(), own.random_range(1..=6), own == twin),
                )
            }
        }
    )*};
}

generators! {
    small: SmallRng, 32;
    xoshiro_128: Xoshiro128PlusPlus, 16;
    xoshiro_256: Xoshiro256PlusPlus, 32;
    pcg_32: Pcg32, 16;
    pcg_64: Pcg64, 32;
    pcg_64_dxsm: Pcg64Dxsm, 32;
    pcg_64_mcg: Pcg64Mcg, 16;
}

agree! {
    fn streams_and_jumps(seed in seeds()) {
        let (mut narrow, mut wide) = (Pcg32::new(seed, seed ^ 5), Pcg64::from_state(seed as u128, 7));
        let mut plain = Pcg64Mcg::new(seed as u128 * 77);
        narrow.advance(seed);
        wide.advance(seed as u128 * 3);
        plain.advance(1000);
        (narrow.state(), narrow.stream(), wide.next_u64(), plain.state(), Pcg64Dxsm::new(9, seed as u128).next_u32())
    }

    fn values_of_each_type(seed in seeds()) {
        let mut own = SmallRng::seed_from_u64(seed);
        let inferred: f32 = own.random();
        let open: (f32, f64) = (own.sample(Open01), Open01.sample(&mut own));
        let closed: (f32, f64) = (own.sample(OpenClosed01), own.sample(&OpenClosed01));
        (
            own.random::<(u8, i16, i32, u64)>(),
            own.random::<(i128, bool)>(),
            own.random::<[f64; 3]>(),
            own.sample::<i8, _>(StandardUniform),
            (inferred, open, closed),
            [own.random_bool(0.3), own.random_bool(1.0), own.random_bool(0.0), own.random_ratio(2, 3), own.random_ratio(4, 4)],
            own.next_u32(),
        )
    }

    fn ranges(seed in seeds()) {
        let mut own = Pcg32::seed_from_u64(seed);
        let (size, wide) = (seed as usize | 1, 3_000_000_000_u32);
        (
            [own.random_range(-100..100_i8), own.random_range(i8::MIN..=i8::MAX), own.random_range(5..=5)],
            [own.random_range(0..wide), own.random_range(7..=wide), own.random_range(..=u32::MAX), own.random_range(..10)],
            [own.random_range(i64::MIN..i64::MAX / 2), own.random_range(i64::MIN..=i64::MAX), own.random_range(-3..3)],
            [own.random_range(0..size), own.random_range(..1_usize << 32), own.random_range(0..=u32::MAX as usize)],
            (own.random_range(1..u128::MAX / 3 * 2), own.random_range(100..60_000_u16), own.random_range(-5..5)),
            [own.random_range(-1.0..1.0_f32), own.random_range(0.1..=0.7)],
            own.random_range(-1e9..seed as f64),
        )
    }

    fn uniform_integers(seed in seeds()) {
        let mut own = Pcg32::seed_from_u64(seed);
        let (die, wide) = (Uniform::new_inclusive(1, 6).unwrap(), Uniform::new(7, 3_000_000_000_u32).unwrap());
        let (whole, size) = (Uniform::new_inclusive(i8::MIN, i8::MAX).unwrap(), Uniform::new(0, &(seed as usize | 1)).unwrap());
        let (long, longest) = (Uniform::new(i64::MIN, 1 << 40).unwrap(), Uniform::new(5, u128::MAX / 3 * 2).unwrap());
        (
            [own.sample(die), own.sample(&die), die.sample(&mut own)],
            (own.sample(wide), own.sample(whole), own.sample(size), own.sample(long), own.sample(longest)),
            (die, whole, size, longest, Uniform::new(seed % 4, 2), own.next_u32()),
        )
    }

    fn uniform_floats((seed, end) in seeds().zip([0.1, 1e30, -2.0, 0.3, 1.0000001, f64::NAN, f64::INFINITY].into_iter().cycle())) {
        let mut own = SmallRng::seed_from_u64(seed);
        let (single, double) = (Uniform::new_inclusive(0.1, end as f32), Uniform::new(0.1, end));
        let closed = Uniform::new_inclusive(-1.0, end);
        (single.map(|it| own.sample(it)), double.map(|it| it.sample(&mut own)), single, double, closed)
    }

    fn coins_and_filled_slices(seed in seeds()) {
        let mut own = SmallRng::seed_from_u64(seed);
        let (coin, ratio) = (Bernoulli::new((seed % 13) as f64 / 11.0), Bernoulli::from_ratio(seed as u32 % 5, seed as u32 % 7));
        let (mut bytes, mut halves, mut longs) = ([0_u8; 3], [0_i16; 7], [0_u128; 2]);
        own.fill(&mut bytes);
        own.fill(&mut halves[1..]);
        Pcg32::new(seed, 1).fill(&mut longs);
        (coin, ratio, coin.map(|it| own.sample(it)), ratio.map(|it| it.sample(&mut own)), bytes, halves, longs, own.next_u64())
    }

    fn distributions_from_the_host((seed, die, whole, size, unit, coin) in seeds().map(|seed| (
        seed,
        Uniform::new_inclusive(seed as i32 % 9, 9).unwrap(),
        Uniform::new_inclusive(seed as u128 % 3, u128::MAX).unwrap(),
        Uniform::new_inclusive(seed as usize % 2, if seed % 3 == 0 { u32::MAX as usize } else { seed as usize | 1 }).unwrap(),
        Uniform::new(-1.0, seed as f32).unwrap(),
        Bernoulli::new(1.0 / (1.0 + (seed % 5) as f64)).unwrap(),
    ))) {
        let mut own = Pcg64::seed_from_u64(seed);
        (own.sample(die), own.sample(whole), own.sample(size), own.sample(unit), own.sample(coin), own.next_u32())
    }

    fn slices(seed in seeds()) {
        let mut own = Pcg64Mcg::seed_from_u64(seed);
        let mut cards: [u8; 30] = std::array::from_fn(|at| at as u8);
        cards[..seed as usize % 31].shuffle(&mut own);
        (cards, cards[..seed as usize % 5].choose(&mut own).copied(), own.next_u32())
    }
}

#[test]
#[offload]
#[should_panic(expected = "cannot sample empty range")]
fn an_empty_range_panics() {
    let mut out = vec![0; 8];
    #[target(teams, distribute, parallel_for)]
    for i in 0..8 {
        out[i] = SmallRng::seed_from_u64(1).random_range(i..7);
    }
}

#[declare_target]
#[derive(Clone, Debug, PartialEq)]
struct Walker {
    position: i64,
    generator: Pcg32,
}

#[declare_target]
impl Walker {
    fn step(&mut self, noise: &mut impl Rng) {
        self.position += self.generator.random_range(-3..=3) + noise.random_range(0..2);
    }
}

#[test]
#[offload]
fn generators_are_resident_elements_that_go_on_where_they_were() {
    let walker = |seed| Walker {
        position: 0,
        generator: Pcg32::new(seed, seed * 3),
    };
    let (mut walkers, mut small) = (
        Vec::from_iter((0..500).map(walker)),
        Vec::from_iter((0..500).map(SmallRng::seed_from_u64)),
    );
    let mut others = Vec::from_iter((0..500).map(|seed| {
        (
            Pcg64::seed_from_u64(seed),
            Pcg64Mcg::seed_from_u64(seed),
            Xoshiro128PlusPlus::seed_from_u64(seed),
        )
    }));
    let mut expected = (walkers.clone(), small.clone(), others.clone());
    #[target_data(map(tofrom = walkers, small, others))]
    for _ in 0..4 {
        #[target(teams, distribute, parallel_for)]
        for i in 0..walkers.len() {
            walkers[i].step(&mut small[i]);
            walkers[i].step(&mut others[i].0);
            walkers[i].position += (others[i].1.next_u32() ^ others[i].2.random::<u32>()) as i64;
        }
    }
    for i in 0..500 {
        let (walker, small, others) = (&mut expected.0[i], &mut expected.1[i], &mut expected.2[i]);
        for _ in 0..4 {
            walker.step(small);
            walker.step(&mut others.0);
            walker.position += (others.1.next_u32() ^ others.2.random::<u32>()) as i64;
        }
    }
    assert_eq!((walkers, small, others), expected);
}

#[test]
#[offload]
fn each_iteration_may_own_its_generator_or_clone_one() {
    let mut generators = Vec::from_iter((0..300).map(Xoshiro256PlusPlus::seed_from_u64));
    let (mut serial, base) = (generators.clone(), Pcg64Dxsm::seed_from_u64(9));
    let (mut drawn, mut jumped) = (vec![0.0_f32; 300], vec![0; 300]);
    #[target(teams, distribute, parallel_for)]
    for i in 0..300 {
        drawn[i] = generators[i].random();
        let mut own = base.clone();
        own.advance(i as u128);
        jumped[i] = own.next_u64();
    }
    assert_eq!(
        drawn,
        Vec::from_iter(serial.iter_mut().map(|own| own.random::<f32>()))
    );
    assert_eq!(jumped, Vec::from_iter(base.random_iter::<u64>().take(300)));
    assert_eq!(generators, serial);
}
