//! Witnesses of functions.

use std::any::type_name;
use std::marker::PhantomData;

use omp_compiler::ir::Scalar;

use super::{Slot, Table, conjure, never};

/// Adds one function's witness to the table.
pub trait Describe: Fn(&mut Table) + Copy {}

impl<F: Fn(&mut Table) + Copy> Describe for F {}

/// What a slot that holds a function stands for.
pub trait Callee {
    fn describer() -> impl Describe;

    /// For an operator, the type of an operand that is a built-in number.
    fn number() -> Option<Scalar> {
        None
    }
}

/// What a sibling returns: the function's result, and its description.
pub struct Call<R, D>(pub R, PhantomData<D>);

impl<R, D: Fn(&mut Table)> Call<R, D> {
    pub fn new(_: D) -> Self {
        never()
    }

    pub fn like(result: R, _: D) -> Self {
        Self(result, PhantomData)
    }
}

/// What a free function's sibling returns if the function returns `impl Trait`, which no other
/// signature can name.
pub struct Opaque<D>(pub D);

/// A sibling's result that goes with the function's result `R`.
pub trait Describes<R, D> {}

impl<R, D> Describes<R, D> for Call<R, D> {}
impl<R, D> Describes<R, D> for Opaque<D> {}

pub struct Function<D>(PhantomData<D>);

impl<D: Describe> Callee for Function<D> {
    fn describer() -> impl Describe {
        conjure::<D>()
    }
}

pub fn call<R, D>(_: Slot<Function<D>>, _: Call<R, D>) -> R {
    never()
}

pub fn yielding<Item, I: Iterator<Item = Item>>(_: impl FnOnce() -> I) {}

/// The function `F`, which has the name of one of `std`'s.
pub struct Named<F, D>(PhantomData<(F, D)>);

impl<F, D: Describe> Callee for Named<F, D> {
    fn describer() -> impl Describe {
        |table: &mut Table| {
            // A bare `min` or `swap` with no sibling gets the library's, which is only right if it is `std`'s.
            let stands_for_std = type_name::<D>().starts_with(crate::library::functions::PATH);
            match type_name::<F>() {
                name if stands_for_std && !name.starts_with("core::") => table.unavailable(
                    format!("device code calls `{name}`: put `#[declare_target]` on it"),
                ),
                _ => conjure::<D>()(table),
            }
        }
    }
}

/// A function and its sibling, which take `Arguments`.
#[diagnostic::on_unimplemented(
    message = "device code calls a function that has no `#[declare_target]`",
    label = "not available on a device",
    note = "put `#[declare_target]` on the function, or call it before the region"
)]
pub trait Siblings<Arguments, D> {}

macro_rules! arities {
    ($($first:ident $($argument:ident)*)?) => {
        #[diagnostic::do_not_recommend]
        impl<F, S, R, C: Describes<R, D>, D, $($first, $($argument),*)?> Siblings<($($first, $($argument),*)?), D> for (F, S)
        where
            F: Fn($($first, $($argument),*)?) -> R,
            S: Fn($($first, $($argument),*)?) -> C,
        {}

        $(arities!($($argument)*);)?
    };
}

arities!(A1 A2 A3 A4 A5 A6 A7 A8 A9 A10 A11 A12 A13 A14 A15 A16 A17 A18 A19 A20);

pub fn function<Arguments, F, S, D>(_: Slot<Function<D>>, function: F, _: S) -> F
where
    (F, S): Siblings<Arguments, D>,
{
    function
}

pub fn std_function<Arguments, F, S, D>(_: Slot<Named<F, D>>, function: F, _: S) -> F
where
    (F, S): Siblings<Arguments, D>,
{
    function
}

/// Stands in for the twin type of a function that has none, so that the error is `Siblings`'s.
pub struct Undeclared {}

impl Undeclared {
    #[allow(non_upper_case_globals)]
    pub const declare_target: () = ();
}

/// Nothing implements it. It is the bound on the stand-ins for methods that have no sibling.
#[diagnostic::on_unimplemented(
    message = "device code can't call this method of `{Self}`",
    label = "not available on a device",
    note = "for a method of your own, put `#[declare_target]` on its `impl`",
    note = "`docs/language.md` lists the methods of `std` that a device has; for `Ord::max` on a type of your own, call `std::cmp::max`"
)]
pub trait Declared {}
