//! The atomics of `std`, and `atomic` on an operator of the user's.

use std::ops::AddAssign;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, AtomicUsize, Ordering};

use omp_offload::prelude::*;

use crate::data_support::assert_refused_on_device;

#[test]
#[offload]
fn each_fetch_gives_the_serial_total() {
    let [sum, low, high] = [5, 0, 0].map(AtomicI32::new);
    let [all, any, odd] = [u32::MAX, 0, 0].map(AtomicU32::new);
    let left = AtomicU64::new(1 << 40);
    #[target(teams, distribute, parallel_for)]
    for i in 0..5000 {
        sum.fetch_add(i, Relaxed);
        low.fetch_min(100 - i, Ordering::Relaxed);
        high.fetch_max(i % 777, AcqRel);
        all.fetch_and(!(1 << (i % 9)), Release);
        any.fetch_or(1 << (i % 20), Acquire);
        odd.fetch_xor(i as u32 * 7, SeqCst);
        left.fetch_sub(3, Relaxed);
    }
    let signed = [sum, low, high].map(AtomicI32::into_inner);
    assert_eq!(signed, [5 + 4999 * 2500, -4899, 776]);
    let xor = (0..5000).fold(0, |all, i| all ^ (i * 7));
    let masks = [all, any, odd].map(AtomicU32::into_inner);
    assert_eq!(masks, [!511, (1 << 20) - 1, xor]);
    assert_eq!(left.into_inner(), (1 << 40) - 15_000);
}

#[test]
#[offload]
fn a_counter_hands_out_each_place_once() {
    let next = Arc::new(AtomicUsize::new(0));
    let places = Vec::from_iter((0..1000).map(|_| AtomicU32::new(u32::MAX)));
    let was_seen = AtomicBool::new(false);
    #[target(teams, distribute, parallel_for)]
    for i in 0..3000u32 {
        if i % 3 == 0 {
            places[next.fetch_add(1, Relaxed)].store(i, Release);
        }
        if i == 2999 {
            was_seen.store(true, SeqCst);
        }
    }
    let mut taken = Vec::from_iter(places.into_iter().map(AtomicU32::into_inner));
    taken.sort_unstable();
    assert_eq!(taken, Vec::from_iter((0..3000).step_by(3)));
    assert_eq!((next.load(SeqCst), was_seen.into_inner()), (1000, true));
}

#[test]
#[offload]
fn loops_of_compare_and_exchange_lose_no_update() {
    let (bits, capped, owner) = (AtomicU32::new(0), AtomicU32::new(0), AtomicI32::new(-1));
    let (winners, last) = (AtomicU32::new(0), AtomicU32::new(0));
    let mut earlier = vec![0; 500];
    #[target(teams, distribute, parallel_for)]
    for i in 0..500 {
        let mut old = bits.load(Relaxed);
        while let Err(found) =
            bits.compare_exchange_weak(old, (f32::from_bits(old) + 0.5).to_bits(), AcqRel, Relaxed)
        {
            old = found;
        }
        let _ = capped.fetch_update(SeqCst, SeqCst, |own| (own < 123).then_some(own + 1));
        if owner.compare_exchange(-1, i as i32, SeqCst, SeqCst).is_ok() {
            winners.fetch_add(1, Relaxed);
        }
        earlier[i] = last.swap(i as u32 + 1, SeqCst);
    }
    assert_eq!(f32::from_bits(bits.into_inner()), 250.0);
    assert_eq!((capped.into_inner(), winners.into_inner()), (123, 1));
    earlier.push(last.into_inner());
    earlier.sort_unstable();
    assert_eq!(earlier, Vec::from_iter(0..=500));
}

#[declare_target]
struct Histogram {
    bins: Vec<AtomicU32>,
    total: AtomicU64,
}

#[declare_target]
impl Histogram {
    fn add(&self, value: usize) {
        self.bins[value % self.bins.len()].fetch_add(1, Relaxed);
        self.total.fetch_add(value as u64, Relaxed);
    }
}

#[test]
#[offload]
fn a_struct_holds_atomics() {
    let histogram = Histogram {
        bins: Vec::from_iter((0..10).map(AtomicU32::new)),
        total: AtomicU64::new(0),
    };
    for _ in 0..2 {
        #[target(teams, distribute, parallel_for)]
        for value in 0..1000 {
            histogram.add(value);
        }
    }
    let bins = histogram.bins.into_iter().map(AtomicU32::into_inner);
    assert_eq!(Vec::from_iter(bins), Vec::from_iter(200..210));
    assert_eq!(histogram.total.into_inner(), 999_000);
}

#[test]
#[offload]
fn two_names_of_one_atomic_keep_the_region_on_the_host() {
    let count = Arc::new(AtomicU32::new(0));
    let other = Arc::clone(&count);
    assert_refused_on_device(&["one atomic in two ways", "`other`"], || {
        #[target(teams, distribute, parallel_for)]
        for _ in 0..1000 {
            count.fetch_add(1, Relaxed);
            other.fetch_add(2, Relaxed);
        }
        assert_eq!(count.load(SeqCst), 3000);
    });
}

#[test]
#[offload]
fn a_region_updates_a_static() {
    static HITS: AtomicUsize = AtomicUsize::new(7);
    for _ in 0..2 {
        #[target(teams, distribute, parallel_for)]
        for i in 0..1000 {
            HITS.fetch_add(i % 2, Relaxed);
        }
    }
    assert_eq!(HITS.load(SeqCst), 1007);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceCopy)]
struct Moments {
    count: u32,
    sums: [f64; 2],
    highest: i32,
}

#[declare_target]
impl AddAssign<i32> for Moments {
    fn add_assign(&mut self, value: i32) {
        self.count += 1;
        self.sums[0] += f64::from(value);
        self.sums[1] += f64::from(value * value);
        self.highest = self.highest.max(value);
    }
}

#[test]
#[offload]
fn atomic_updates_each_field_of_a_struct() {
    let (mut moments, mut expected) = (vec![Moments::default(); 7], vec![Moments::default(); 7]);
    #[target(teams, distribute, parallel_for)]
    for i in 0..3000 {
        #[omp(atomic)]
        moments[i as usize % 7] += i % 101;
    }
    (0..3000).for_each(|i| expected[i as usize % 7] += i % 101);
    assert_eq!(moments, expected);
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Mean(f64, f64);

#[declare_target]
impl AddAssign<f64> for Mean {
    fn add_assign(&mut self, value: f64) {
        self.1 += 1.0;
        self.0 += (value - self.0) / self.1;
    }
}

#[test]
fn atomic_refuses_an_operator_whose_fields_depend_on_each_other() {
    #[offload]
    fn run() {
        let mut mean = vec![Mean(0.0, 0.0)];
        #[target(teams, distribute, parallel_for)]
        for _ in 0..100 {
            #[omp(atomic)]
            mean[0] += 2.0;
        }
        assert_eq!(mean, [Mean(2.0, 100.0)]);
    }
    assert_refused_on_device(&["updates each field by itself"], run);
}

#[test]
#[offload]
fn atomic_takes_one_statement_in_braces() {
    #[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
    struct Pair(u32, u32);

    #[declare_target]
    impl AddAssign for Pair {
        fn add_assign(&mut self, other: Self) {
            self.0 += other.0;
            self.1 += other.1;
        }
    }

    let (mut pairs, mut counts) = (vec![Pair(0, 0); 2], vec![0_u32; 2]);
    #[target(teams, distribute, parallel_for)]
    for i in 0..10 {
        #[omp(atomic)]
        {
            pairs[i % 2] += Pair(1, i as u32);
        }
        #[omp(atomic)]
        {
            counts[i % 2] += 2;
        }
    }
    assert_eq!(
        (pairs, counts),
        (vec![Pair(5, 20), Pair(5, 25)], vec![10, 10])
    );
}
