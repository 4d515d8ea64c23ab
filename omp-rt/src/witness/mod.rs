//! How rustc's type inference reaches the compiler.
//!
//! Beside each region and declared function, the macros write a copy that is type-checked but never
//! run. The functions here tie the types in that copy to [`Slot`]s, which are empty. Code that does
//! run then reads each slot's type into a [`Table`].
//!
//! May import: `base`, `data`, `mapping`.

mod callee;
mod clauses;
mod format;
pub mod functions;
mod group;
pub mod impls;
pub mod lookup;
mod names;
pub mod objects;
pub mod operators;
pub mod optional;
pub mod routes;
mod table;
mod value;

use std::marker::PhantomData;

pub use callee::{
    ByHost, ByType, Call, Callable, Declared, Describe, Opaque, Refused, Remote, Undeclared,
    by_host, by_type, call, function, yielding,
};
pub use clauses::{Form, Unit, atomic, merges, one, ordered, private, reduces};
pub use format::{Shown, formatter};
pub use group::check;
pub use omp_compiler::lower::Witness;
pub use operators::{
    DeviceOperator, Operand, applied, applied_in_place, convert_from, convert_into,
};
pub use table::Table;
pub use value::{Bake, Length, Type, bake, constant, length, moved, typed};

pub struct Slot<W: ?Sized>(PhantomData<fn() -> Box<W>>);

impl<W: ?Sized> Clone for Slot<W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<W: ?Sized> Copy for Slot<W> {}

#[inline(always)]
pub const fn slot<W: ?Sized>() -> Slot<W> {
    Slot(PhantomData)
}

#[inline(always)]
pub const fn slot_of<T: ?Sized>(_: &T) -> Slot<T> {
    slot()
}

/// Starts a copy, so that rustc neither borrow-checks it nor generates code for it.
pub fn never() -> ! {
    unreachable!("code that witnesses types never runs")
}

pub fn any<T>() -> T {
    never()
}

pub fn value_of<T>(_: Slot<T>) -> T {
    never()
}

/// The witness of a struct of another crate is its mirror.
pub fn mirrored<T: crate::data::Remote<Mirror>, Mirror: crate::data::DeviceValue>(
    _: Slot<Type<Mirror>>,
    value: T,
) -> T {
    value
}

pub fn same_field<Mirror, Real: lookup::Same<Mirror>>(_: *const Real) {}

pub fn is_same<T: ?Sized, U: ?Sized>() -> bool {
    typeid::of::<T>() == typeid::of::<U>()
}

/// The same object under another type, for the device library.
pub fn assume<T, U>(_: T) -> U {
    never()
}

/// The closure of this type. It can have captured nothing but slots.
fn conjure<F: Copy>() -> F {
    const {
        assert!(
            size_of::<F>() == 0,
            "device code took a variable for a constant: start the variable's name in lower case"
        )
    };
    // SAFETY: the value has no bytes. Only the macros' closures get here, and a slot has no invariant.
    unsafe { std::mem::zeroed() }
}
