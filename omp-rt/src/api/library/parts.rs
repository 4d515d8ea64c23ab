//! A value as the row of its numbers, in the order of declaration, whatever its type.

use omp_macros::device_library;

use crate::data::DeviceValue;
use crate::witness::Type;

/// The `W` with the numbers of `value`, each converted as by `as`. They repeat if there are too few.
#[device_library]
#[giving(Type<W>)]
fn omp_reshaped<W: DeviceValue, X>(value: X) -> W;

/// The `W` whose numbers are `combine` of those of two values, which repeat in the same way.
#[device_library]
#[giving(Type<W>)]
fn omp_zipped<W: DeviceValue, A, B, L, U, F: FnMut(L, L) -> U>(left: A, right: B, combine: F) -> W;

/// The field at this position, which is not checked.
#[device_library]
fn omp_part<P, X>(whole: &X, position: usize) -> &P;

#[device_library]
fn omp_part_mut<P, X>(whole: &mut X, position: usize) -> &mut P;
