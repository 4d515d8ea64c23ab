//! Witnesses of types, lengths and constants.

use std::marker::PhantomData;
use std::sync::Arc;

use omp_compiler::data_type::DataType;
use omp_compiler::lower::Witness;

use super::table::Witnessed;
use super::{Slot, conjure, never};
use crate::data::{DeviceCopy, DeviceValue, encode};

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
    note = "for a struct or enum of your own, add `#[derive(Clone, Copy, DeviceCopy)]`",
    note = "to pass a function or a variant's constructor, write a closure that calls it"
)]
pub trait Bake {
    fn witness(&self) -> Witness;
}

impl<T: DeviceCopy> Bake for T {
    fn witness(&self) -> Witness {
        Witness::Constant {
            ty: T::data_type(),
            bytes: encode(self),
        }
    }
}

impl<T: DeviceCopy> Bake for &[T] {
    fn witness(&self) -> Witness {
        let array = DataType::Array(Arc::new(T::data_type()), self.len());
        Witness::Constant {
            ty: DataType::Reference(Arc::new(array)),
            bytes: self.iter().flat_map(encode).collect(),
        }
    }
}

impl<T: DeviceCopy, const N: usize> Bake for &[T; N] {
    fn witness(&self) -> Witness {
        Bake::witness(&self.as_slice())
    }
}

/// The constant of an enum that is not `DeviceCopy`. `name` is `None` if it has fields.
pub fn unit_variant<T: DeviceValue>(name: Option<&'static str>) -> Witness {
    match name {
        Some(name) => Witness::Variant(T::data_type(), name),
        None => Witness::Unavailable(format!(
            "a constant of type `{}` can't hold fields, since that is not `DeviceCopy`: write its value out",
            std::any::type_name::<T>()
        )),
    }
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
