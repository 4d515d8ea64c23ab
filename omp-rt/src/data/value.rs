//! The traits of types that a region can use.

#![warn(missing_docs)]

use omp_compiler::data_type::DataType;

use super::Shape;

/// A type that a value in a region can have. Unlike [`DeviceCopy`], it may hold references.
///
/// # Safety
/// Kernels are compiled from `data_type`, so it is always the same, and every field lies aligned
/// inside its layout.
#[diagnostic::on_unimplemented(
    message = "a region can't use a value of type `{Self}`",
    label = "a device can't hold this",
    note = "for a struct or enum of your own, add `#[derive(Clone, Copy, DeviceCopy)]`, or `#[declare_target]` if it borrows or must not be `Copy`",
    note = "a region can't allocate: use an array, or make the `Vec` or `String` before the region"
)]
pub unsafe trait DeviceValue {
    #[doc(hidden)]
    fn data_type() -> DataType;
}

/// A type whose values can be stored on a device, and copied there and back.
///
/// It covers the integers, the floats, `bool`, `char`, `()`, `Ordering` and `PhantomData`, and
/// arrays, tuples, `Option`s, `Result`s and `Wrapping`s of such types. `#[derive(DeviceCopy)]` adds a struct or
/// an enum whose fields are all `DeviceCopy`.
///
/// # Safety
/// Only the derive can implement this trait. It needs no `unsafe` in your crate.
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't be copied to a device",
    label = "not `DeviceCopy`",
    note = "for a struct or enum of your own, add `#[derive(Clone, Copy, DeviceCopy)]`, or name its fields one by one, as in `grid.u`",
    note = "for a `Vec<Vec<T>>`, use one flat `Vec<T>` indexed by `row * columns + column`, or a `Vec<[T; N]>`",
    note = "for a `String` or `str`, use its bytes: `let bytes = text.as_bytes();`"
)]
pub unsafe trait DeviceCopy: DeviceValue + Copy + Send + Sync + 'static {
    /// Made for `Self`, and agrees with `data_type`.
    #[doc(hidden)]
    const OMP_SHAPE: &'static Shape;

    /// Writes the value at the start of `bytes`. Padding and other variants' payloads are skipped.
    #[doc(hidden)]
    fn omp_encode(value: &Self, bytes: &mut [u8]);

    /// Reads a value from the start of `bytes`. Every bit pattern gives one.
    #[doc(hidden)]
    fn omp_decode(bytes: &[u8]) -> Self;
}

/// The value's bytes in the layout of its `DataType`, with zeros between them.
pub fn encode<T: DeviceCopy>(value: &T) -> Vec<u8> {
    let mut bytes = vec![0; T::OMP_SHAPE.layout.size];
    T::omp_encode(value, &mut bytes);
    bytes
}

/// The value at the start of `bytes`.
///
/// # Panics
/// If `bytes` is shorter than the layout of `T`'s `DataType`.
pub fn decode<T: DeviceCopy>(bytes: &[u8]) -> T {
    T::omp_decode(&bytes[..T::OMP_SHAPE.layout.size])
}
