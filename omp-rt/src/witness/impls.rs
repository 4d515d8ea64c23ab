//! Finds out, in `#[derive(DeviceCopy)]`, which impls of `std`'s traits a type has.
//!
//! Method lookup tries the impl with the most references first, and passes over one whose bounds
//! don't hold. So a declared impl wins over the fallback.

use std::marker::PhantomData;
use std::ops::Deref;

use omp_compiler::data_type::Methods;
pub use omp_compiler::data_type::{Impl, Impls, Iteration};
use omp_compiler::lower::Witness;

use super::{Describe, Table};

/// `#[declare_target]` implements it beside an impl of `std`'s trait `Op` that no bound can ask for,
/// since generic code has only `std`'s own.
pub trait DeviceImpl<Op, Right: ?Sized = ()> {
    fn method(name: &str) -> Option<Witness>;
}

macro_rules! through_references {
    ($($left:ty, $right:ty;)*) => {$(
        impl<Op, L: DeviceImpl<Op, R> + ?Sized, R: ?Sized> DeviceImpl<Op, $right> for $left {
            fn method(name: &str) -> Option<Witness> {
                L::method(name)
            }
        }
    )*};
}

through_references!(&L, &R; &L, &mut R; &mut L, &R; &mut L, &mut R;);

/// What `Op` is for the traits of iteration.
pub struct Iterator;
pub struct DoubleEndedIterator;
pub struct IntoIterator;

pub fn described<D: Describe>(describe: D) -> Option<Witness> {
    Some(Table::describe(typeid::of::<D>(), describe))
}

pub struct Probe<T: ?Sized, Op, Right: ?Sized = ()>(PhantomData<T>, PhantomData<(Op, Right)>);

impl<T: ?Sized, Op, Right: ?Sized> Probe<T, Op, Right> {
    pub const NEW: Self = Self(PhantomData, PhantomData);
}

pub trait Found {
    fn omp_declared(&self) -> Option<Methods>;
}

impl<T: DeviceImpl<Op, Right> + ?Sized, Op, Right: ?Sized> Found for &Probe<T, Op, Right> {
    fn omp_declared(&self) -> Option<Methods> {
        Some(T::method)
    }
}

pub trait Derefs {
    fn omp_derefs(&self) -> bool {
        true
    }
}

impl<T: Deref> Derefs for &Probe<T, ()> {}

pub trait Drops {
    fn omp_drops(&self) -> bool {
        true
    }
}

#[allow(drop_bounds)]
impl<T: Drop> Drops for &Probe<T, ()> {}

pub trait NotFound {
    fn omp_drops(&self) -> bool {
        false
    }

    fn omp_declared(&self) -> Option<Methods> {
        None
    }

    fn omp_derefs(&self) -> bool {
        false
    }
}

impl<T: ?Sized, Op, Right: ?Sized> NotFound for Probe<T, Op, Right> {}

pub fn choose(declared: Option<Methods>, is_derived: bool) -> Impl {
    match declared {
        Some(methods) => Impl::Declared(methods),
        None if is_derived => Impl::Derived,
        None => Impl::Unknown,
    }
}

pub fn ids<T>() -> Option<[std::any::TypeId; 3]> {
    Some([
        typeid::of::<T>(),
        typeid::of::<&T>(),
        typeid::of::<&mut T>(),
    ])
}

/// The name of an inherent function that has no sibling. `()` stands for one that is not there.
pub fn undeclared<F, Sibling>(_: F, _: Sibling) -> Option<&'static str> {
    let unit = typeid::of::<()>();
    (typeid::of::<F>() != unit && typeid::of::<Sibling>() == unit).then(std::any::type_name::<F>)
}
