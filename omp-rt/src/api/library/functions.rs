//! `std`'s free functions.

use std::iter::{Once, Repeat, RepeatN, RepeatWith, Successors, Zip};

use omp_macros::device_library;

use crate::data::{DeviceCopy, DeviceValue};
use crate::witness::Length;

#[device_library]
fn min<T: Ord>(left: T, right: T) -> T;

#[device_library]
fn max<T: Ord>(left: T, right: T) -> T;

#[device_library]
fn swap<T>(left: &mut T, right: &mut T) {
    (*left, *right) = (*right, *left);
}

#[device_library]
fn replace<T>(place: &mut T, value: T) -> T {
    let old = *place;
    *place = value;
    old
}

#[device_library]
#[giving(Length<N>)]
fn from_fn<T, const N: usize, F: FnMut(usize) -> T>(make: F) -> [T; N];

#[device_library]
fn zip<A: IntoIterator, B: IntoIterator>(left: A, right: B) -> Zip<A::IntoIter, B::IntoIter>;

#[device_library]
fn size_of<T>() -> usize {
    host!(std::mem::size_of::<T>())
}

#[device_library]
fn align_of<T>() -> usize {
    host!(std::mem::align_of::<T>())
}

#[device_library]
fn identity<T>(value: T) -> T {
    value
}

#[device_library]
fn drop<T>(value: T) {}

#[device_library]
fn take<T: DeviceCopy + Default>(place: &mut T) -> T {
    std::mem::replace(place, T::default())
}

#[device_library]
fn once<T>(item: T) -> Once<T> {
    assume!([item].into_iter())
}

#[device_library]
fn repeat<T: Clone>(item: T) -> Repeat<T> {
    item.omp_require_plain_clone();
    assume!((0_usize..).map(|_| item))
}

#[device_library]
fn repeat_n<T: Clone>(item: T, count: usize) -> RepeatN<T> {
    item.omp_require_plain_clone();
    assume!((0..count).map(|_| item))
}

#[device_library]
fn repeat_with<T, F: FnMut() -> T>(make: F) -> RepeatWith<F> {
    assume!((0_usize..).map(|_| make()))
}

#[device_library]
fn successors<T: DeviceValue, F: FnMut(&T) -> Option<T>>(
    first: Option<T>,
    next: F,
) -> Successors<T, F> {
    assume!((0_usize..).scan(first, |waiting, _| {
        let item = waiting.take()?;
        *waiting = next(&item);
        Some(item)
    }))
}

/// Those that have the name of another module's.
pub mod iter {
    use super::*;

    #[device_library]
    fn from_fn<T: DeviceValue, F: FnMut() -> Option<T>>(next: F) -> std::iter::FromFn<F> {
        assume!((0_usize..).map_while(|_| next()))
    }
}
