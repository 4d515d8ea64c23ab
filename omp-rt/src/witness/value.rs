//! Witnesses of types, lengths and constants.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use omp_compiler::data_type::DataType;
use omp_compiler::lower::Witness;

use super::table::Witnessed;
use super::{Slot, conjure, never};
use crate::data::{DeviceValue, Parts, View};

pub struct Type<T>(PhantomData<T>);

impl<T: DeviceValue> Witnessed for Type<T> {
    fn witness() -> Witness {
        Witness::Type(T::data_type())
    }
}

pub fn typed<T>(_: Slot<Type<T>>, value: T) -> T {
    value
}

pub struct Length<const N: usize>;

impl<const N: usize> Witnessed for Length<N> {
    fn witness() -> Witness {
        Witness::Length(N)
    }
}

pub fn length<T, const N: usize>(_: Slot<Length<N>>, array: [T; N]) -> [T; N] {
    array
}

/// The closure that makes a constant on the host.
pub struct Constant<F>(PhantomData<F>);

pub struct Baked<T>(Witness, PhantomData<T>);

impl<T, F: Fn() -> Baked<T> + Copy> Witnessed for Constant<F> {
    fn witness() -> Witness {
        conjure::<F>()().0
    }
}

pub fn constant<T, F: Fn() -> Baked<T>>(_: Slot<Constant<F>>, _: F) -> T {
    never()
}

#[diagnostic::on_unimplemented(
    message = "device code can't use a constant of type `{Self}`",
    note = "for a struct or enum of your own, put `#[declare_target]` on it",
    note = "to pass a function or a variant's constructor, write a closure that calls it"
)]
pub trait Bake {
    fn witness(&self) -> Witness;
}

#[diagnostic::do_not_recommend]
impl<T: DeviceValue> Bake for T {
    fn witness(&self) -> Witness {
        // SAFETY: the view ends with this borrow.
        baked(unsafe { T::omp_pointee(self.into(), false) })
    }
}

/// Once it is set, it is a constant reference.
impl<T: DeviceValue> Bake for OnceLock<T> {
    fn witness(&self) -> Witness {
        let unset = "this `OnceLock` was empty when the region first ran: set it before that, or call `get_or_init`";
        (self.get()).map_or(Witness::HostOnly(unset.to_owned()), |own| {
            Bake::witness(&own)
        })
    }
}

#[inline(never)]
fn baked(view: View<'_>) -> Witness {
    let constant = |view: &View<'_>, is_pool| {
        let (element, mut bytes) = (view.element_type(), vec![0; view.bytes()]);
        view.encode(&mut bytes);
        let ty = match view.slice_length() {
            Some(length) if is_pool => {
                bytes.splice(..0, length.to_ne_bytes());
                DataType::Slice(element.into())
            }
            Some(length) => DataType::Array(element.into(), length),
            None => element,
        };
        Witness::Constant { ty, bytes }
    };
    if !view.has_parts() {
        return constant(&view, false);
    }
    let mut parts = Parts::of(view);
    let pools = Vec::from_iter((0..parts.piece_count()).map(|piece| parts.is_pool(piece)));
    if parts
        .pieces()
        .any(|piece| piece.axes().is_some() || piece.is_mutable())
    {
        return Witness::HostOnly(
            "a device can't take this static as a constant: borrow it in a variable before the region".to_owned(),
        );
    }
    let pieces = parts
        .pieces()
        .zip(pools)
        .map(|(piece, is_pool)| constant(&piece, is_pool));
    let pieces = pieces.collect();
    Witness::Parts(Arc::new(parts.describe("constant")), pieces)
}

pub fn bake<T: Bake>(value: &T) -> Baked<T> {
    Baked(value.witness(), PhantomData)
}

#[diagnostic::on_unimplemented(
    message = "a `#[declare_target]` closure can't own a `{Self}`",
    note = "remove `move`, or borrow it in a variable before the closure"
)]
pub trait Moved: Copy {}

impl<T: Copy> Moved for T {}

/// What a `move` closure takes of a variable.
pub fn moved<T: Moved>(value: &T) -> T {
    *value
}
