//! Integer overflow does what the same code does with no directive, in a debug or a release build.

use std::fmt::Debug;
use std::hint::black_box;
use std::num::Wrapping;
use std::panic::{AssertUnwindSafe, catch_unwind};

use nalgebra::Vector2;
use omp_offload::prelude::*;

/// The result, or the first line of the panic.
fn outcome<T>(run: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(run)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        text.unwrap().lines().next().unwrap().to_owned()
    })
}

/// `overflows` says whether the serial code is meant to, so that no case goes stale.
#[track_caller]
fn agree<T: Debug + PartialEq>(
    overflows: bool,
    serial: impl FnOnce() -> T,
    region: impl FnOnce() -> T,
) {
    let is_checked = outcome(|| black_box(u8::MAX) + 1).is_err();
    let expected = outcome(serial);
    let has_overflowed = (expected.as_ref()).is_err_and(|text| text.ends_with("with overflow"));
    assert_eq!(has_overflowed, overflows && is_checked, "{expected:?}");
    assert!(outcome(region) == expected, "expected {:?}", expected.err());
}

#[declare_target]
fn square<T: DeviceNum>(x: T) -> T {
    x * x
}

/// Each case has an input that just fits, and one that overflows.
macro_rules! operations {
    ($name:ident($x:ident: $ty:ty) $([$fits:expr, $overflows:expr] $body:expr;)*) => {
        #[test]
        #[offload]
        #[allow(clippy::op_ref)]
        fn $name() {
            let cases = [$([$fits, $overflows]),*];
            let all: [fn($ty) -> $ty; _] = [$(|$x| $body),*];
            let region = |case: usize, input: $ty| {
                let mut data = [(case, input)];
                #[target(teams, distribute, parallel_for)]
                for (left, $x) in &mut data {
                    $(if *left == 0 {
                        *$x = { let $x = *$x; $body };
                    }
                    *left = left.wrapping_sub(1);)*
                }
                data[0].1
            };
            for (case, inputs) in cases.into_iter().enumerate() {
                for (input, overflows) in inputs.into_iter().zip([false, true]) {
                    println!("case {case} of {input}");
                    agree(overflows, || all[case](input), || region(case, input));
                }
            }
        }
    };
}

operations! { signed_operations(x: i8)
    [27, 28] x + 100;
    [-28, -29] &x + -100;
    [-28, -29] x - 100;
    [-1, 0] x - i8::MIN;
    [-32, 32] x * 4;
    [-127, -128] -x;
    [124, 125] (x..).take(3).fold(0, |_, last| last);
    [-127, -128] x.abs();
    [7, 8] 1 << x;
    [0, -1] 64 >> x;
    [-2, 2] x.pow(7);
    [4, 5] (-3_i8).pow(x as u32);
    [11, 12] square(x);
    [27, 28] [100, x, -100].iter().sum();
    [4, 5] (1..=x + 1).product();
    [7, 8] Vector2::new(x, 8).dot(&Vector2::new(x, 8));
    [63, 64] { let mut y = x; y += &x; y };
}

operations! { unsigned_operations(x: u64)
    [1, 2] x + (u64::MAX - 1);
    [1, 0] x - 1;
    [u64::from(u32::MAX), 1 << 32] x * x;
    [63, 1 << 32] 1 << x;
    [1 << 63, (1 << 63) + 1] x.next_power_of_two();
    [u64::MAX - 5, u64::MAX - 4] x.next_multiple_of(10);
    [1, 2] (u128::from(x) * (1 << 127) / 3) as u64;
    [1 << 62, (1 << 62) + 1] (i128::from(x) * -(1 << 65) / 5) as u64;
}

#[test]
#[offload]
fn methods_that_wrap_never_panic() {
    let (least, mut out) = (vec![i32::MIN], [(0, 0, None, 0, 0, None)]);
    #[target]
    {
        let x = least[0];
        let wrapped = (Wrapping(x) - Wrapping(1))
            .0
            .wrapping_mul(3)
            .wrapping_pow(2);
        let power = (x as u32 + 1).checked_next_power_of_two();
        out[0] = (
            x.wrapping_abs(),
            x.unsigned_abs(),
            x.checked_abs(),
            wrapped,
            -(128_i8),
            power,
        );
    }
    assert_eq!(out, [(i32::MIN, 1 << 31, None, 9, -128, None)]);
}

/// Long enough for every device to share.
const LENGTH: usize = 1 << 12;

/// Zeros, but for these terms at even distances.
fn spread<T: Copy + Default>(terms: &[T]) -> Vec<T> {
    let mut all = vec![T::default(); LENGTH];
    for (at, term) in terms.iter().enumerate() {
        all[at * (LENGTH / terms.len()) + at] = *term;
    }
    all
}

/// Defines a function that runs the loop, with the directive if its first argument says so.
macro_rules! both_ways {
    (fn $name:ident($($parameter:tt)*) -> $result:ty {
        $(let $pattern:pat = $value:expr;)* #[$($clause:tt)*] for $i:ident in ($range:expr) $body:block $end:expr
    }) => {
        #[offload]
        fn $name(offloads: bool, $($parameter)*) -> $result {
            $(let $pattern = $value;)*
            if offloads {
                #[target(teams, distribute, parallel_for, $($clause)*)]
                for $i in $range $body
            } else {
                for $i in $range $body
            }
            $end
        }
    };
}

macro_rules! assert_agrees {
    ($overflows:expr, $function:ident($($argument:expr),*)) => {
        agree($overflows, || $function(false, $($argument),*), || $function(true, $($argument),*))
    };
}

both_ways! {
    fn total(first: i32, terms: &[i32], divisors: &[i32]) -> (i32, Vec<i32>) {
        let (mut sum, mut out) = (first, terms.to_vec());
        #[reduction(+: sum)]
        for i in (0..out.len()) {
            out[i] /= 1 - divisors[i];
            sum += out[i];
        }
        (sum, out)
    }
}

#[test]
fn a_reduction_overflows_just_where_a_prefix_does() {
    let (most, none) = (i32::MAX, spread(&[0]));
    assert_agrees!(
        false,
        total(-most, &spread(&[most, most, -most, -most]), &none)
    );
    assert_agrees!(
        false,
        total(-most, &[&[most, most][..], &none[2..]].concat(), &none)
    );
    assert_agrees!(true, total(0, &spread(&[most, 1, -1, -most]), &none));
    assert_agrees!(true, total(-2, &spread(&[-most, most]), &none));
    // The earlier of two faults is the one to report.
    assert_agrees!(true, total(1, &spread(&[0, most, 0]), &spread(&[0, 0, 1])));
    assert_agrees!(false, total(1, &spread(&[0, 0, most]), &spread(&[0, 1, 0])));
}

both_ways! {
    fn count(first: u32, length: usize) -> u32 {
        let mut count = first;
        #[reduction(+: count)]
        for i in (0..length) {
            count += u32::from(i % 3 != 0);
        }
        count
    }
}

/// The host's threads share it too.
#[test]
fn a_count_overflows_although_no_part_of_it_does() {
    assert_agrees!(false, count(u32::MAX - 60_000, 90_000));
    assert_agrees!(true, count(u32::MAX - 59_999, 90_000));
}

both_ways! {
    fn spend(stock: u8, costs: &[u8]) -> (u8, u64) {
        let (mut left, mut product) = (stock, 3_u64);
        #[reduction(+: left), reduction(*: product)]
        for i in (0..costs.len()) {
            left -= costs[i];
            product *= 1 + (u64::from(costs[i] / 100) << 40);
        }
        (left, product)
    }
}

#[test]
fn differences_and_products_are_reduced_exactly() {
    assert_agrees!(false, spend(200, &spread(&[100, 60, 40])));
    assert_agrees!(true, spend(199, &spread(&[100, 60, 40])));
    assert_agrees!(true, spend(200, &spread(&[100, 100])));
}

macro_rules! tallies {
    ($($name:ident: $ty:ty, $bins:expr;)*) => {$(
        both_ways! {
            fn $name(first: $ty, terms: &[$ty]) -> Vec<$ty> {
                let mut bins = vec![first; $bins];
                #[reduction(+: bins)]
                for i in (0..terms.len()) {
                    bins[i / LENGTH] += terms[i];
                }
                bins
            }
        }
    )*};
}

tallies! {
    few_bins: u32, 2;
    many_bins: u32, 5000;
    signed_bins: i32, 2;
}

#[test]
fn an_array_is_reduced_exactly() {
    let terms = spread(&[u32::MAX / 3; 3]);
    for first in [0, 1] {
        assert_agrees!(first == 1, few_bins(first, &terms));
        assert_agrees!(first == 1, many_bins(first, &terms));
    }
    let most = i32::MAX;
    assert_agrees!(false, signed_bins(-most, &spread(&[most, most, -most])));
    assert_agrees!(true, signed_bins(1, &spread(&[most, -most])));
}

both_ways! {
    fn row_sums(first: i32, terms: &[i32]) -> Vec<i32> {
        let mut sums = vec![0; 4];
        #[]
        for i in (0..4) {
            let mut sum = first;
            for term in &terms[i * (LENGTH / 4)..][..LENGTH / 4] {
                sum += term;
            }
            sums[i] = sum;
        }
        sums
    }
}

#[test]
fn a_shared_row_overflows_just_where_a_prefix_does() {
    let most = i32::MAX;
    assert_agrees!(false, row_sums(5, &spread(&[3, -7, 11, 1, 2, -9, 4, 8, 6])));
    assert_agrees!(false, row_sums(-most, &spread(&[most; 8])));
    assert_agrees!(true, row_sums(1, &spread(&[most, -most].repeat(4))));
    assert_agrees!(true, row_sums(0, &[most / 1000; LENGTH]));
    assert_agrees!(true, row_sums(most, &spread(&[0, 1, -1, 0].repeat(4))));
}

both_ways! {
    fn byte_sums(width: usize, bytes: &[u8]) -> Vec<u16> {
        let mut sums = vec![0; 4];
        #[]
        for i in (0..4) {
            sums[i] = (0..width).map(|j| u16::from(bytes[i * width + j])).sum();
        }
        sums
    }
}

#[test]
fn a_sum_is_proved_only_while_it_is_short_enough() {
    assert_agrees!(false, byte_sums(257, &[255; LENGTH]));
    assert_agrees!(true, byte_sums(258, &[255; LENGTH]));
}
