//! Mathematical functions that `std` lacks. They work on the host and in regions.

#![warn(missing_docs)]

use omp_macros::device_library;

use crate::api::library::number::DeviceFloat;

fn in_f64<T: DeviceFloat>(x: T, function: fn(f64) -> f64) -> T {
    x.to_f64()
        .map(function)
        .and_then(T::from)
        .expect("floats convert to one another")
}

/// The error function.
pub fn erf<T: DeviceFloat>(x: T) -> T {
    in_f64(x, libm::erf)
}

#[device_library]
fn erf<T: DeviceFloat>(x: T) -> T;

/// `1 - erf(x)`, without the loss of digits for large `x`.
pub fn erfc<T: DeviceFloat>(x: T) -> T {
    in_f64(x, libm::erfc)
}

#[device_library]
fn erfc<T: DeviceFloat>(x: T) -> T;

/// `1 / sqrt(x)`. A device may be 2 units in the last place off.
pub fn rsqrt<T: DeviceFloat>(x: T) -> T {
    x.sqrt().recip()
}

#[device_library]
fn rsqrt<T: DeviceFloat>(x: T) -> T;
