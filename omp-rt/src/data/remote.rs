//! A struct of another crate, which reaches a device as the user's mirror of it.

use std::marker::PhantomData;

use super::{DeviceValue, Shape};

/// `#[declare_target(remote = ..)]` implements it, where the orphan rule forbids `DeviceValue`.
///
/// # Safety
/// The two have the same fields at the same offsets, and the same size and alignment, once
/// `IS_ALIKE` has been evaluated.
#[diagnostic::on_unimplemented(
    message = "`{Mirror}` is not declared as the mirror of `{Self}`",
    note = "write a struct with the same fields, and put `#[declare_target(remote = {Self})]` on it"
)]
pub unsafe trait Remote<Mirror: DeviceValue>: Sized {
    const IS_ALIKE: ();

    fn from_mirror(mirror: Mirror) -> Self;
}

/// Handles a field that has `#[remote(Mirror)]`. In a `DeviceCopy` type it must be plain data.
pub struct Mirrored<T, Mirror, const IS_PLAIN: bool>(PhantomData<(T, Mirror)>);

impl<T: Remote<Mirror>, Mirror: DeviceValue, const IS_PLAIN: bool> Mirrored<T, Mirror, IS_PLAIN> {
    pub const OMP_FIELD: &'static Shape = {
        let () = T::IS_ALIKE;
        assert!(
            !IS_PLAIN || Mirror::OMP_SHAPE.is_plain,
            "in a `DeviceCopy` type, a mirror must be plain data"
        );
        Mirror::OMP_SHAPE
    };

    #[inline]
    pub fn omp_put(value: &T, bytes: &mut [u8]) {
        let () = T::IS_ALIKE;
        // SAFETY: the two have one layout.
        Mirror::omp_encode(unsafe { &*std::ptr::from_ref(value).cast() }, bytes);
    }

    #[inline]
    pub fn omp_get(bytes: &[u8]) -> T {
        T::from_mirror(Mirror::omp_decode(bytes))
    }

    #[inline]
    pub fn omp_update(value: &mut T, bytes: &[u8]) {
        let () = T::IS_ALIKE;
        // SAFETY: the two have one layout, and safe code may give each field any value of its type.
        super::value::update::<Mirror>(unsafe { &mut *std::ptr::from_mut(value).cast() }, bytes);
    }
}
