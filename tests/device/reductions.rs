//! `reduction` over arrays, slices, structs and users' functions.

use std::ops::{AddAssign, Mul};

use omp_offload::prelude::*;

use crate::data_support::{by_memory, is_checked, panic_of};

const N: usize = 300_000;

fn keys() -> Vec<u32> {
    Vec::from_iter((0..N as u32).map(|i| i.wrapping_mul(2_654_435_761) >> 7))
}

#[offload]
fn histogram<T: DeviceNum>(keys: &[u32], bins: &mut [T]) {
    #[target(teams, distribute, parallel_for, reduction(+: bins))]
    for key in keys {
        bins[*key as usize % bins.len()] += T::one();
    }
}

fn check_histogram<T: DeviceNum + From<u8>>(count: usize) {
    let (keys, mut bins) = (keys(), vec![T::from(3); count]);
    let mut expected = bins.clone();
    keys.iter()
        .for_each(|key| expected[*key as usize % count] += T::one());
    histogram(&keys, &mut bins);
    assert!(bins == expected, "{count} bins");
}

#[test]
fn histograms_of_any_size() {
    for count in [4, 256, 100_000] {
        check_histogram::<u32>(count);
        check_histogram::<f32>(count);
    }
}

#[declare_target]
fn raise(peaks: &mut [i64], key: u32) {
    let peak = &mut peaks[key as usize % 100];
    *peak = (*peak).max(-i64::from(key));
}

#[test]
#[offload]
fn every_operator_works_on_arrays() {
    let keys = keys();
    let start = (
        [[1u32; 3]; 2],
        [u8::MAX; 70],
        [false; 3],
        vec![5u64; 40],
        [f32::NAN; 2],
        [i64::MIN; 100],
        7,
    );
    let (mut product, mut all, mut any, mut parity, mut least, mut peaks, mut count) =
        start.clone();
    #[target(teams, distribute, parallel_for, reduction(*: product), reduction(&: all), reduction(||: any), reduction(^: parity), reduction(min: least), reduction(max: peaks), reduction(+: count))]
    for i in 0..N {
        let key = keys[i];
        product[i % 2][i % 3] = product[i % 2][i % 3].wrapping_mul(key | 1);
        all[i % 70] &= key as u8 | 0x35;
        any[i % 3] |= i == 1000;
        parity[i % 40] ^= u64::from(key) << 20;
        least[0] = least[0].min(key as f32 + 1.0);
        raise(&mut peaks, key);
        count += 1;
    }
    let mut serial = start;
    for (i, key) in keys.into_iter().enumerate() {
        serial.0[i % 2][i % 3] = serial.0[i % 2][i % 3].wrapping_mul(key | 1);
        serial.1[i % 70] &= key as u8 | 0x35;
        serial.2[i % 3] |= i == 1000;
        serial.3[i % 40] ^= u64::from(key) << 20;
        serial.4[0] = serial.4[0].min(key as f32 + 1.0);
        raise(&mut serial.5, key);
        serial.6 += 1;
    }
    let results = (product, all, any, parity, least, peaks, count);
    assert_eq!(format!("{results:?}"), format!("{serial:?}"));
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Moments {
    count: u16,
    sums: [f64; 2],
}

#[declare_target]
impl AddAssign for Moments {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.wrapping_add(other.count);
        for power in 0..2 {
            self.sums[power] += other.sums[power];
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Signs(i32, i8);

#[declare_target]
impl Mul for Signs {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0, self.1 * other.1)
    }
}

#[test]
#[offload]
fn structs_use_their_declared_operators() {
    let one = Moments {
        count: 1,
        sums: [2.0, 3.0],
    };
    let (mut total, mut by_class, mut signs) = (one, vec![one; 3], Signs(5, 2));
    let total = &mut total;
    #[target(teams, distribute, parallel_for, reduction(+: *total, by_class), reduction(*, identity = Signs(1, 1): signs))]
    for i in 0..N {
        *total += one;
        by_class[i % 3].sums[1] += 1.0;
        signs = signs * Signs(if i < 3 { -2 } else { 1 }, -1);
    }
    let count = (N + 1) as f64;
    assert_eq!(
        *total,
        Moments {
            count: (N + 1) as u16,
            sums: [2.0 * count, 3.0 * count]
        }
    );
    assert_eq!(
        by_class,
        [Moments {
            count: 1,
            sums: [2.0, 100_003.0]
        }; 3]
    );
    assert_eq!(signs, Signs(-40, 2));
}

#[test]
#[offload]
fn complex_numbers_add_and_multiply() {
    use num_complex::Complex;
    let (mut sum, mut product) = (Complex::new(1.0f32, 1.0), Complex::new(2.0f32, 0.0));
    #[target(teams, distribute, parallel_for, reduction(+: sum), reduction(*: product))]
    for _ in 0..=N {
        sum += Complex::new(1.0, -2.0);
        product *= Complex::new(0.0, 1.0);
    }
    assert_eq!(sum, Complex::new(N as f32 + 2.0, -2.0 * N as f32 - 1.0));
    assert_eq!(product, Complex::new(0.0, 2.0));
}

const NONE: Option<(u32, usize)> = None;

#[declare_target]
fn larger(a: Option<(u32, usize)>, b: Option<(u32, usize)>) -> Option<(u32, usize)> {
    if b > a { b } else { a }
}

#[declare_target]
fn hull(a: [u32; 2], b: [u32; 2]) -> [u32; 2] {
    [a[0].min(b[0]), a[1].max(b[1])]
}

#[declare_target]
fn gcd(mut a: u32, mut b: u32) -> u32 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

#[test]
#[offload]
fn a_users_function_merges() {
    let keys = keys();
    let (mut best, mut best_of, mut range, mut divisor) = (NONE, [NONE; 5], [50, 50], 84);
    #[target(teams, distribute, parallel_for, reduction(larger, identity = NONE: best, best_of), reduction(hull, identity = [u32::MAX, 0]: range), reduction(gcd, identity = 0: divisor))]
    for (i, key) in keys.iter().enumerate() {
        best = larger(best, Some((*key, i)));
        best_of[i % 4] = larger(best_of[i % 4], Some((*key, i)));
        range = hull(range, [key + 100; 2]);
        divisor = gcd(divisor, key % 1000 * 30);
    }
    let largest = |first, step| {
        keys.iter()
            .copied()
            .zip(0..)
            .skip(first)
            .step_by(step)
            .max()
    };
    assert_eq!(best, largest(0, 1));
    assert_eq!(
        best_of,
        [
            largest(0, 4),
            largest(1, 4),
            largest(2, 4),
            largest(3, 4),
            None
        ]
    );
    assert_eq!((range, divisor), ([50, best.unwrap().0 + 100], 6));
}

#[offload]
fn column_sums(matrix: &[f32], sums: &mut [f32]) {
    #[target(teams, distribute, parallel_for, reduction(+: sums))]
    for row in matrix.chunks(sums.len()) {
        for (sum, value) in sums.iter_mut().zip(row) {
            *sum += value;
        }
    }
}

#[test]
fn floats_give_the_same_bits_on_every_run() {
    let matrix = Vec::from_iter(keys().into_iter().map(|key| 1.0 / (key % 1000 + 1) as f32));
    let run = || {
        let mut sums = [0.0; 30];
        column_sums(&matrix, &mut sums);
        sums
    };
    let first = run();
    for (column, sum) in first.into_iter().enumerate() {
        let exact: f64 = matrix[column..]
            .iter()
            .step_by(30)
            .copied()
            .map(f64::from)
            .sum();
        assert!((f64::from(sum) / exact - 1.0).abs() < 1e-4);
    }
    assert!((0..5).all(|_| run() == first));
    let mut untouched = [-1.5; 30];
    column_sums(&[], &mut untouched);
    assert_eq!(untouched, [-1.5; 30]);
}

#[offload]
fn double_section(values: &mut [f32], low: usize, touched: usize) {
    #[target(teams, distribute, parallel_for, map(tofrom = values[1..]), reduction(*: values[low..6]))]
    for i in 0..N {
        values[touched + i % 2] *= if i < 6 { 2.0 } else { 1.0 };
    }
}

#[test]
fn a_section_is_reduced_alone() {
    let mut values = [3.0; 8];
    double_section(&mut values, 3, 4);
    assert_eq!(values, [3.0, 3.0, 3.0, 3.0, 24.0, 24.0, 3.0, 3.0]);
    let outside = panic_of(|| double_section(&mut values, 3, 2));
    let is_named = outside.map(|message| {
        message.contains("element 2 of `values` is outside the section that is reduced")
    });
    assert_eq!(is_named, by_memory(Some(true), None));
}

#[test]
#[offload]
fn an_inner_loop_reduces_arrays_and_structs() {
    let (mut out, mut bins) = (vec![([0; 20], 0); 50], [0; 3]);
    #[target(teams, distribute, reduction(+: bins))]
    for row in 0..out.len() {
        let (mut counts, mut divisor) = ([1; 20], 0);
        #[omp(parallel_for, reduction(+: counts, bins), reduction(gcd, identity = 0: divisor))]
        for j in 0..600 {
            counts[j % 20] += row;
            bins[j % 3] += 1;
            divisor = gcd(divisor, (row * j) as u32);
        }
        out[row] = (counts, divisor);
    }
    assert_eq!(
        out,
        Vec::from_iter((0..50).map(|row| ([1 + 30 * row; 20], row as u32)))
    );
    assert_eq!(bins, [10_000; 3]);
}

/// One thread alone could not count past 2 to the 24th in `f32`.
#[test]
#[offload]
fn threads_have_copies_of_their_own() {
    const STUCK: f32 = 16_777_216.0;
    let mut counts = [STUCK; 2];
    #[target(teams, distribute, parallel_for, reduction(+: counts))]
    for i in 0..N {
        counts[i % 2] += 1.0;
    }
    let has_threads = std::thread::available_parallelism().is_ok_and(|count| count.get() > 1);
    assert_eq!(counts[0] > STUCK, by_memory(!is_checked(), has_threads));
}

struct Survey<'a> {
    by_age: Mapped<u64>,
    by_town: &'a mut Vec<i16>,
    weights: Box<[f64]>,
    people: usize,
}

#[offload]
impl Survey<'_> {
    fn count(&mut self) {
        #[target(teams, distribute, parallel_for, reduction(+: self.by_age, self.by_town, self.weights, self.people))]
        for i in 0..N {
            self.by_age[i % 100] += 1;
            self.by_town[i % 1000] -= 1;
            self.weights[i % 2] += 0.5;
            self.people += 1;
        }
    }
}

#[test]
fn fields_and_owners_of_any_kind_resident_or_not() {
    let mut survey = Survey {
        by_age: Mapped::from(vec![1; 100]),
        by_town: &mut vec![0; 1000],
        weights: Box::new([0.0; 2]),
        people: 0,
    };
    survey.count();
    target_enter_data!(map(to = survey.by_age));
    survey.count();
    target_exit_data!(map(from = survey.by_age));
    assert_eq!(
        (&survey.by_age[..], &survey.by_town[..]),
        (&[6001; 100][..], &[-600; 1000][..])
    );
    assert_eq!(
        (&*survey.weights, survey.people),
        (&[150_000.0; 2][..], 2 * N)
    );
}

#[test]
#[offload]
fn a_loop_in_order_keeps_its_inner_loops_shared() {
    let (mut last, mut sums) = (0, vec![0; 10]);
    #[target(teams, distribute, lastprivate(last))]
    for row in (0..10).filter(|row| row % 2 == 0) {
        let (mut sum, mut counts) = (0, [0; 2]);
        #[omp(parallel_for, num_threads(4), reduction(+: sum))]
        for j in 0..1000 {
            sum += j + usize::from(omp_get_thread_num() >= omp_get_num_threads());
        }
        #[omp(parallel_for, reduction(+: counts))]
        for j in 0..1000 {
            counts[j % 2] += row;
        }
        (last, sums[row]) = (row, sum + counts[1]);
    }
    assert_eq!((last, sums[8], sums[9]), (8, 503_500, 0));
}

#[test]
#[offload]
fn a_teams_threads_take_the_private_clauses() {
    let mut out = [(0, 0); 3];
    #[target(teams, distribute, thread_limit(8))]
    for team in 0..3 {
        let (base, mut last) = (team, 0);
        #[omp(parallel, firstprivate(base))]
        {
            base += 100;
            #[omp(for, lastprivate(last))]
            for j in 0..50 {
                last = base + j;
            }
        }
        out[team] = (base, last);
    }
    assert_eq!(out, [(0, 149), (1, 150), (2, 151)]);
}
