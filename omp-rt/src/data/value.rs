//! The traits of types that a region can use.

#![warn(missing_docs)]

use std::ptr::NonNull;

use omp_compiler::data_type::DataType;

use super::{Pointee, Shape, View};

/// A type that a value in a region can have. Unlike [`DeviceCopy`], it may own or borrow data.
///
/// It covers every `DeviceCopy` type, each struct or enum with `#[declare_target]`, the objects of declared
/// traits, and `Vec`s, slices, `Box`es and references of such types. `#[offload]` adds this bound to generic
/// code, so write it only where rustc asks for it.
///
/// # Safety
/// Only the macros can implement this trait.
/// Kernels are compiled from `data_type`, so it is always the same, and every field lies aligned
/// inside its layout. The shape is made for `Self`, and agrees with `data_type`.
#[diagnostic::on_unimplemented(
    message = "a region can't use a value of type `{Self}`",
    label = "a device can't hold this",
    note = "for a struct or enum of your own, put `#[declare_target]` on it",
    note = "for a type of another crate, take what the region needs out of it first",
    note = "for a type parameter, put `#[offload]` on the function or its `impl`, or add the bound `DeviceValue`"
)]
pub unsafe trait DeviceValue: GenericView {
    #[doc(hidden)]
    fn data_type() -> DataType;

    /// How it comes from the host. By default it can't. For a slice, it is the element's.
    #[doc(hidden)]
    const OMP_SHAPE: &'static Shape = &Shape::opaque::<Self>(0);

    #[doc(hidden)]
    const OMP_POINTEE: Pointee = Pointee::One;

    /// Writes its plain data at the start of `bytes`. Padding and other variants' payloads are skipped.
    #[doc(hidden)]
    #[inline]
    fn omp_encode(_value: &Self, _bytes: &mut [u8]) {}

    /// Reads a value from the start of `bytes`, if its shape is plain. Every bit pattern gives one.
    #[doc(hidden)]
    fn omp_decode(_bytes: &[u8]) -> Self
    where
        Self: Sized,
    {
        unreachable!("only plain data is decoded")
    }

    /// Replaces the plain fields of a value that has others too.
    #[doc(hidden)]
    #[inline]
    fn omp_update_fields(_value: &mut Self, _bytes: &[u8]) {}

    /// For an enum: shows each field with its position among the shape's members, and gives the
    /// variant's position.
    #[doc(hidden)]
    fn omp_variant(_value: &Self, _field: &mut dyn FnMut(usize, *const u8)) -> usize {
        0
    }

    /// What a pointer to it leads to.
    ///
    /// # Safety
    /// The value stays borrowed while the view is used, and exclusively if it is `mutable`.
    #[doc(hidden)]
    unsafe fn omp_pointee(value: NonNull<Self>, mutable: bool) -> View<'static> {
        // SAFETY: the caller's promise.
        unsafe { View::from_raw(value.cast(), Self::OMP_SHAPE, None, mutable) }
    }
}

/// Gives generic code the methods of `Viewable`. It is never in scope, so only a bound can lead to it.
#[doc(hidden)]
pub trait GenericView {
    fn omp_view(&self) -> View<'_>;
    fn omp_view_mut(&mut self) -> View<'_>;
}

impl<T: DeviceValue + ?Sized> GenericView for T {
    #[inline]
    fn omp_view(&self) -> View<'_> {
        // SAFETY: the view ends with this borrow.
        unsafe { T::omp_pointee(NonNull::from(self), false) }
    }

    #[inline]
    fn omp_view_mut(&mut self) -> View<'_> {
        // SAFETY: the view ends with this borrow.
        unsafe { T::omp_pointee(NonNull::from(self), true) }
    }
}

/// A type that a region captures as it is. Of a pointer or a `Vec`, it captures what that leads to.
#[diagnostic::on_unimplemented(
    message = "a device can't hold a value of type `{Self}`",
    label = "this would go to the device",
    note = "for a struct or enum of your own, put `#[declare_target]` on it",
    note = "for a type of another crate, take what the region needs out of it first",
    note = "for a type parameter, put `#[offload]` on the function or its `impl`, or add the bound `DeviceValue`"
)]
pub trait Capturable<Never = ()>: DeviceValue + Sized {}

/// A type whose values can be stored on a device, and copied there and back.
///
/// It covers the integers, the floats, `bool`, `char`, `()`, `Ordering` and `PhantomData`, and
/// arrays, tuples, `Option`s, `Result`s and `Wrapping`s of such types. `#[derive(DeviceCopy)]` adds a struct or
/// an enum whose fields are all `DeviceCopy`.
///
/// # Safety
/// Only the derive can implement this trait. It needs no `unsafe` in your crate.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not plain data that a device can copy",
    label = "not `DeviceCopy`",
    note = "for a struct or enum of your own, add `#[derive(Clone, Copy, DeviceCopy)]`",
    note = "a type that owns or borrows data takes `#[declare_target]` in place of that derive"
)]
pub unsafe trait DeviceCopy: Capturable + Copy + Send + Sync + 'static {
    // The derive uses these for its fields, so that one that isn't `DeviceCopy` gets the message above.
    #[doc(hidden)]
    const OMP_FIELD: &'static Shape = Self::OMP_SHAPE;

    #[doc(hidden)]
    #[inline]
    fn omp_put(value: &Self, bytes: &mut [u8]) {
        Self::omp_encode(value, bytes);
    }

    #[doc(hidden)]
    #[inline]
    fn omp_get(bytes: &[u8]) -> Self {
        Self::omp_decode(bytes)
    }
}

/// Marks types whose shapes are plain.
macro_rules! device_copy {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        impl<$($generics)*> $crate::data::Capturable for $ty {}

        // SAFETY: its shape is plain.
        unsafe impl<$($generics)*> $crate::data::DeviceCopy for $ty {}
    )*};
}

pub(super) use device_copy;

/// Gives the value the plain data in `bytes`.
#[inline]
pub fn update<T: DeviceValue>(value: &mut T, bytes: &[u8]) {
    match T::OMP_SHAPE.is_plain {
        true => *value = T::omp_decode(bytes),
        false => T::omp_update_fields(value, bytes),
    }
}

/// A field of a `#[declare_target]` type, which may have any type. A path finds the inherent items
/// before those of [`OpaqueField`].
pub struct Field<T>(T);

#[allow(missing_docs)]
impl<T: DeviceValue> Field<T> {
    pub const OMP_FIELD: &'static Shape = T::OMP_SHAPE;

    #[inline]
    pub fn omp_put(value: &T, bytes: &mut [u8]) {
        T::omp_encode(value, bytes);
    }

    #[inline]
    pub fn omp_get(bytes: &[u8]) -> T {
        T::omp_decode(bytes)
    }

    #[inline]
    pub fn omp_update(value: &mut T, bytes: &[u8]) {
        update(value, bytes);
    }
}

/// The same for a field that a device can't hold.
#[allow(missing_docs)]
pub trait OpaqueField<T> {
    const OMP_FIELD: &'static Shape = &Shape::of_foreign::<T>();

    fn omp_put(_: &T, _: &mut [u8]) {}

    fn omp_get(_: &[u8]) -> T {
        unreachable!("only plain data is decoded")
    }

    fn omp_update(_: &mut T, _: &[u8]) {}
}

impl<T> OpaqueField<T> for Field<T> {}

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
