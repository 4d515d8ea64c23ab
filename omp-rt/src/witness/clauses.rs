//! What directives and clauses ask of their variables' types.

use std::marker::PhantomData;

use omp_compiler::lower::Witness;

use super::operators::Operator;
use super::table::Witnessed;
use super::value::Bake;
use super::{Operand, Slot, Type};
use crate::data::DeviceCopy;

#[diagnostic::on_unimplemented(
    message = "`atomic` can't work on a `{Self}`",
    note = "it takes an integer, a float or a `bool`, and any other type only in an update such as `x += y`"
)]
pub trait Atomic {}

#[diagnostic::do_not_recommend]
impl<T: Operand> Atomic for T {}

pub fn atomic<T: Atomic>(_: &T) {}

#[diagnostic::on_unimplemented(
    message = "each thread can't have its own copy of a `{Self}`",
    note = "a private variable is a `Copy` value or a `Vec`: use one, or give each iteration its own part of the buffer"
)]
pub trait Private<Kind> {}

#[diagnostic::do_not_recommend]
impl<T: Copy> Private<()> for T {}
#[diagnostic::do_not_recommend]
impl<T: Copy> Private<((),)> for Vec<T> {}

#[inline(always)]
pub fn private<T: Private<Kind>, Kind>(_: &T) {}

/// An operator, or its assigning form.
pub trait Form {
    /// The marker of the operator's trait.
    type Operator;
}

pub fn reduces<E, F: Form>(_: Slot<Operator<F::Operator, E, E>>, _: Slot<Type<E>>, _: F) {}

pub fn merges<E>(_: Slot<Type<E>>, _: impl Fn(E, E) -> E) {}

#[diagnostic::on_unimplemented(
    message = "`min` and `max` can't reduce a `{Self}`",
    note = "they take numbers: for any other type, name a function, as in `reduction(larger, identity = LEAST: x)`"
)]
pub trait Ordered {}

#[diagnostic::do_not_recommend]
impl<T: Operand> Ordered for T {}

pub fn ordered<E: Ordered>(_: Slot<Type<E>>) {}

#[diagnostic::on_unimplemented(
    message = "`reduction` doesn't know which `{Self}` leaves a product unchanged",
    note = "name it, as in `reduction(*, identity = ONE: x)`, or implement `num_traits::One`"
)]
pub trait Unit: DeviceCopy {
    fn unit() -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: DeviceCopy + num_traits::One> Unit for E {
    fn unit() -> E {
        E::one()
    }
}

/// The identity of a product.
pub struct One<E>(PhantomData<E>);

impl<E: Unit> Witnessed for One<E> {
    fn witness() -> Witness {
        Bake::witness(&E::unit())
    }
}

pub fn one<E: Unit>(_: Slot<One<E>>, _: Slot<Type<E>>) {}
