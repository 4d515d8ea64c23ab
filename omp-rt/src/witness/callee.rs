//! Witnesses of functions.

use std::any::type_name;
use std::marker::PhantomData;

use omp_compiler::ir::Scalar;
use omp_compiler::lower::Witness;

use super::lookup::{Confirms, Imported, Origin, Own, Probed, Unasked, Unprobed};
use super::{Bake, Slot, Table, conjure, names, never};
use crate::data::DeviceValue;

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

    /// What takes the place of the description, if anything does.
    fn replacement() -> Option<Witness> {
        None
    }

    /// The name under which the lowering may have it built in.
    fn name() -> Option<&'static str> {
        None
    }
}

/// What a sibling returns: the function's result, its description, and whose it is.
pub struct Call<R, D, O = Own>(pub R, PhantomData<(D, O)>);

impl<R, D: Fn(&mut Table), O> Call<R, D, O> {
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
pub trait Describes<R, D, O> {}

impl<R, D, O> Describes<R, D, O> for Call<R, D, O> {}
impl<R, D> Describes<R, D, Own> for Opaque<D> {}
impl<R> Describes<R, (), ByHost<R>> for ByHost<R> {}
impl<R> Describes<R, (), ByType<R>> for ByType<R> {}

/// The sibling's result for a constant that is spelt as a call, which the host works out.
pub struct ByHost<R>(R);
/// The same for `default()`, which the lowering finds from the type.
pub struct ByType<R>(R);

pub fn by_host<R>() -> ByHost<R> {
    never()
}

pub fn by_type<R>() -> ByType<R> {
    never()
}

/// The origin of a function that device code may call.
pub trait Callable {}

/// The origin of one that no device can run. `Key` is not [`Callable`], and rustc's error says why.
pub struct Refused<Key>(PhantomData<Key>);

/// The origin of a function of another crate that the user has described.
pub struct Remote;

impl Origin for Remote {
    type Receiver<R: ?Sized, Local> = Local;
}

#[diagnostic::do_not_recommend]
impl<R: ?Sized> Confirms<Unasked, R> for Remote {}

impl<F, D: Describe> Callee for Named<F, D, Remote> {
    fn describer() -> impl Describe {
        conjure::<D>()
    }

    fn name() -> Option<&'static str> {
        Some(type_name::<F>())
    }
}

impl Callable for Remote {}
impl Callable for Own {}
impl Callable for Unprobed {}
impl Callable for Probed {}
impl Callable for Imported {}
impl<Key: Callable> Callable for Refused<Key> {}

impl<Key> Origin for Refused<Key> {
    type Receiver<R: ?Sized, Local> = Local;
}

#[diagnostic::do_not_recommend]
impl<Key, R: ?Sized> Confirms<Unasked, R> for Refused<Key> {}

impl<F, D: Describe, Key: Callable> Callee for Named<F, D, Refused<Key>> {
    fn describer() -> impl Describe {
        conjure::<D>()
    }
}

pub struct Function<D, O>(PhantomData<(D, O)>);

impl<D: Describe, O: Callable> Callee for Function<D, O> {
    fn describer() -> impl Describe {
        conjure::<D>()
    }
}

pub fn call<R, D, O>(_: Slot<Function<D, O>>, _: Call<R, D, O>) -> R {
    never()
}

pub fn yielding<Item, I: Iterator<Item = Item>>(_: impl FnOnce() -> I) {}

/// The function `F` that a path names, and the sibling that the same path leads to. That may be
/// another function's, if `F` has none.
pub struct Named<F, D, O>(PhantomData<(F, D, O)>);

fn undeclared(function: &str) -> String {
    format!(
        "device code calls `{}`: put `#[declare_target]` on it",
        function
    )
}

impl<F, D: Describe> Callee for Named<F, D, Own> {
    fn describer() -> impl Describe {
        conjure::<D>()
    }

    fn replacement() -> Option<Witness> {
        unless_sibling(type_name::<F>(), type_name::<D>())
    }
}

// These take names, so that a user's build does not compile them again for each call.

#[inline(never)]
fn unless_sibling(function: &'static str, describer: &'static str) -> Option<Witness> {
    (!names::is_sibling(function, describer)).then(|| Witness::HostOnly(undeclared(function)))
}

#[inline(never)]
fn unless_in_library(function: &'static str, describer: &'static str) -> Option<Witness> {
    if !names::is_of_known_crate(function) {
        return Some(Witness::HostOnly(undeclared(function)));
    }
    let taken_for = names::of_twin(describer)?;
    (names::plain(function).rsplit("::").next() != Some(taken_for)).then(|| {
        Witness::HostOnly(format!(
            "device code takes `{function}` for `{taken_for}`: call it by its own name"
        ))
    })
}

macro_rules! in_library {
    ($($origin:ty),*) => {$(
        impl<F, D: Describe> Callee for Named<F, D, $origin> {
            fn describer() -> impl Describe {
                conjure::<D>()
            }

            fn replacement() -> Option<Witness> {
                unless_in_library(type_name::<F>(), type_name::<D>())
            }

            fn name() -> Option<&'static str> {
                names::of_twin(type_name::<D>())
            }
        }
    )*};
}

in_library!(Unprobed, Probed, Imported);

impl<F: Fn() -> R + Copy, R: Bake + DeviceValue> Callee for Named<F, (), ByHost<R>> {
    fn describer() -> impl Describe {
        Table::builtin
    }

    /// Only `Zero` and `One` promise that the user's impls give the same value at all times.
    fn replacement() -> Option<Witness> {
        let name = type_name::<F>();
        let is_own =
            R::data_type().contains(&mut |ty| ty.impls().is_some_and(|own| own.1.ids.is_some()));
        let is_constant = match is_own {
            true => names::plain(name).starts_with("num_traits::identities::"),
            false => names::is_of_known_crate(name),
        };
        Some(match is_constant {
            true => conjure::<F>()().witness(),
            false => Witness::HostOnly(format!(
                "`{name}` may give another value each time: call it before the region, or put `#[declare_target]` on it and call it through its type"
            )),
        })
    }
}

impl<F: Fn() -> R, R: DeviceValue> Callee for Named<F, (), ByType<R>> {
    fn describer() -> impl Describe {
        Table::builtin_giving::<super::Type<R>>
    }

    fn replacement() -> Option<Witness> {
        (names::plain(type_name::<F>()) != "core::default::Default::default")
            .then(|| Witness::HostOnly(undeclared(type_name::<F>())))
    }
}

/// A function that takes `Arguments` and gives an `R`.
pub trait Gives<Arguments, R> {}

/// A function and its sibling, which take `Arguments`.
#[diagnostic::on_unimplemented(
    message = "device code calls a function that has no `#[declare_target]`",
    label = "not available on a device",
    note = "put `#[declare_target]` on the function, or call it before the region"
)]
pub trait Siblings<Arguments, D, O> {}

macro_rules! arities {
    ($($first:ident $($argument:ident)*)?) => {
        #[diagnostic::do_not_recommend]
        impl<F, S, R, C: Describes<R, D, O>, D, O, $($first, $($argument),*)?> Siblings<($($first, $($argument),*)?), D, O> for (F, S)
        where
            F: Fn($($first, $($argument),*)?) -> R,
            S: Fn($($first, $($argument),*)?) -> C,
        {}

        impl<F, R, $($first, $($argument),*)?> Gives<($($first, $($argument),*)?), R> for F
        where
            F: Fn($($first, $($argument),*)?) -> R,
        {}

        $(arities!($($argument)*);)?
    };
}

arities!(A1 A2 A3 A4 A5 A6 A7 A8 A9 A10 A11 A12 A13 A14 A15 A16 A17 A18 A19 A20);

pub fn function<Arguments, F, S, D, O>(_: Slot<Named<F, D, O>>, function: F, _: S) -> F
where
    (F, S): Siblings<Arguments, D, O>,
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
