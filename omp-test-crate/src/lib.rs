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
