//! Small regions and checks that the data tests share.

use std::panic::{AssertUnwindSafe, catch_unwind};

use omp_offload::prelude::*;

/// The expected value: the host has one copy of the data, and a device has a second.
pub fn by_memory<T>(separate: T, shared: T) -> T {
    if omp_get_num_devices() > 0 {
        separate
    } else {
        shared
    }
}

/// Whether the device is the interpreter, which has one schedule and no driver.
pub fn is_checked() -> bool {
    omp_offload::devices()
        .iter()
        .any(|device| device.plugin == "CHECK")
}

/// An amount of work: the interpreter is some thousands of times slower than a driver's code.
pub fn by_speed<T>(compiled: T, interpreted: T) -> T {
    if is_checked() { interpreted } else { compiled }
}

#[offload]
pub fn add(a: &mut [i32], amount: i32) {
    let n = a.len();
    #[target(teams, distribute, parallel_for)]
    for i in 0..n {
        a[i] = a[i].wrapping_add(amount);
    }
}

/// The elements as a region sees them.
#[offload]
pub fn seen(a: &[i32]) -> Vec<i32> {
    let n = a.len();
    let mut copy = vec![-1; n];
    #[target(teams, distribute, parallel_for, map(to = a), map(from = copy))]
    for i in 0..n {
        copy[i] = a[i];
    }
    copy
}

/// The message of the panic, if there is one.
pub fn panic_of(code: impl FnOnce()) -> Option<String> {
    let payload = catch_unwind(AssertUnwindSafe(code)).err()?;
    let text = payload
        .downcast_ref::<&str>()
        .map(|text| (*text).to_owned());
    text.or_else(|| payload.downcast_ref::<String>().cloned())
}

#[track_caller]
pub fn assert_refused(parts: &[&str], code: impl FnOnce()) {
    let message = panic_of(code).expect("no panic");
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

/// For what is wrong only where there is a mapping table.
#[track_caller]
pub fn assert_refused_on_device(parts: &[&str], code: impl FnOnce()) {
    match omp_get_num_devices() {
        0 => assert_eq!(panic_of(code), None),
        _ => assert_refused(parts, code),
    }
}
