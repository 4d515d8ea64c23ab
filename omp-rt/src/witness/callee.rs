//! Witnesses of functions.

use std::any::type_name;
use std::marker::PhantomData;

use super::{Slot, Table, conjure, never};

/// Adds one function's witness to the table.
pub trait Describe: Fn(&mut Table) + Copy {}

impl<F: Fn(&mut Table) + Copy> Describe for F {}

/// What a slot that holds a function stands for.
pub trait Callee {
    fn describer() -> impl Describe;
}

/// What a sibling returns: the function's result, and its description.
pub struct Call<R, D>(PhantomData<(R, D)>);

impl<R, D: Fn(&mut Table)> Call<R, D> {
    pub fn new(_: D) -> Self {
        Self(PhantomData)
    }

    pub fn like(_: R, describe: D) -> Self {
        Self::new(describe)
    }
}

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

/// The function `F`, which was passed by name.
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
pub trait Siblings<Arguments, D> {}

pub fn function<Arguments, F, S, D>(_: Slot<Named<F, D>>, function: F, _: S) -> F
where
    (F, S): Siblings<Arguments, D>,
{
    function
}

#[diagnostic::on_unimplemented(
    message = "device code calls a function that has no `#[declare_target]`",
    label = "not available on a device",
    note = "put `#[declare_target]` on the function, or call it before the region"
)]
pub trait Declared {}

macro_rules! arities {
    ($($stand_in:ident($($argument:ident)*))*) => {
        $(impl<F, S, R, D, $($argument),*> Siblings<($($argument,)*), D> for (F, S)
        where
            F: Fn($($argument),*) -> R,
            S: Fn($($argument),*) -> Call<R, D>,
        {})*

        /// Each stands in for the sibling of a function that has none, to give a clear error.
        pub mod undeclared {
            use super::*;

            $(pub struct $stand_in {}

            impl $stand_in {
                #[allow(clippy::too_many_arguments)]
                pub fn declare_target<R, $($argument),*>($(_: $argument),*) -> Call<R, fn(&mut Table)>
                where
                    Slot<R>: Declared,
                {
                    never()
                }
            })*
        }
    };
}

arities! {
    Undeclared0() Undeclared1(A) Undeclared2(A B) Undeclared3(A B C) Undeclared4(A B C E) Undeclared5(A B C E G)
    Undeclared6(A B C E G H) Undeclared7(A B C E G H I) Undeclared8(A B C E G H I J) Undeclared9(A B C E G H I J K)
    Undeclared10(A B C E G H I J K L) Undeclared11(A B C E G H I J K L M) Undeclared12(A B C E G H I J K L M N)
}
