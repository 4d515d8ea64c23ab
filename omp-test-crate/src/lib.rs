//! Device code that the tests call from another crate.

#![forbid(unsafe_code)]
#![deny(warnings, missing_docs)]

use omp_offload::prelude::*;

/// The numbers between two bounds.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Interval<T> {
    low: T,
    high: T,
}

#[declare_target]
impl<T: DeviceFloat> Interval<T> {
    /// From `low` to `high`.
    pub fn new(low: T, high: T) -> Self {
        Self { low, high }
    }

    fn nearest(&self, value: T) -> T {
        value.max(self.low).min(self.high)
    }
}

#[declare_target]
impl<T: DeviceFloat> std::ops::Add<T> for Interval<T> {
    type Output = Self;

    fn add(self, shift: T) -> Self {
        Self::new(self.low + shift, self.high + shift)
    }
}

/// The number in `bounds` that is nearest to the sum.
#[declare_target]
pub fn clamped_sum<T: DeviceFloat>(values: &[T], bounds: Interval<T>) -> T {
    bounds.nearest(values.iter().fold(T::zero(), |sum, &value| sum + value))
}

/// Clamps each value.
#[target(teams, distribute, parallel_for)]
pub fn clamp_all(values: &mut [f32], bounds: Interval<f32>) {
    for i in 0..values.len() {
        values[i] = bounds.nearest(values[i]);
    }
}

/// Code that knows nothing of devices, as another crate's would.
#[allow(missing_docs)]
pub mod plain {
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct Interval {
        pub open: bool,
        pub low: i64,
        pub high: i32,
    }

    impl Interval {
        pub fn up_to(high: i32) -> Self {
            Self {
                open: true,
                low: 0,
                high,
            }
        }

        pub fn width(&self) -> i64 {
            i64::from(self.high) - self.low
        }

        pub fn shift(&mut self, by: i32) {
            self.low += i64::from(by);
            self.high += by;
        }
    }

    pub fn triangle(n: i64) -> i64 {
        (1..=n).sum()
    }
}

/// One attribute for other crates' regions, with functions that only the host can run.
#[declare_target]
#[allow(missing_docs)]
pub mod units {
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct Grams(pub u32);

    impl Grams {
        pub fn parse(text: &str) -> Option<Self> {
            text.trim_end_matches('g').parse().ok().map(Self)
        }

        pub fn label(self) -> String {
            format!("{}g", self.0)
        }

        pub fn save(self, path: &std::path::Path) -> std::io::Result<()> {
            std::fs::write(path, self.label())
        }

        pub fn rounded(self) -> Self {
            Self(nearest(self.0, 10))
        }
    }

    fn nearest(value: u32, step: u32) -> u32 {
        (value + step / 2) / step * step
    }
}

/// A macro that names its own crate.
#[declare_target]
#[macro_export]
macro_rules! in_grams {
    ($kilograms:expr) => {
        $crate::units::Grams($kilograms * 1000 + 7)
    };
}
