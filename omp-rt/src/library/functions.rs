//! `std`'s free functions.

use std::iter::Zip;

use omp_macros::device_library;

use crate::witness::Length;

pub(crate) const PATH: &str = module_path!();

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
fn identity<T>(value: T) -> T {
    value
}

#[device_library]
fn drop<T>(value: T) {}
