//! Has rustc confirm that a method call means the method that its sibling describes.
//!
//! Method lookup tries a row of types: the receiver's, a reference to that, a `&mut`, and then the
//! same for what it derefs to. A method with no sibling may be met earlier in that row than the one
//! with a sibling. So the copy calls the method by its own name too, with a *probe* of that name
//! placed just before `std`'s. Unless the call gives [`Reached`], something else comes first.

use std::borrow::Cow;
use std::cell::{Ref, RefMut};
use std::marker::PhantomData;
use std::ops::{Add, Deref, Div, Mul, Rem, Sub};
use std::rc::Rc;
use std::sync::{Arc, LazyLock, MutexGuard, RwLockReadGuard, RwLockWriteGuard};

use super::callee::{Call, Function};
use super::{Slot, never};
use crate::data::{Capturable, DeviceValue};
use crate::mapping::Mapped;

/// What a probe gives.
pub struct Reached;

/// What the stand-in gives that each body has for the methods that it calls.
pub struct Unasked;

/// Whose method a sibling describes. `Local` is the type that has a body's stand-ins.
pub trait Origin {
    type Receiver<R: ?Sized, Local>;
}

/// The user's.
pub struct Own;
/// The library's, with no probe: the bounds of generic code find it, or it is another crate's.
pub struct Unprobed;
/// The library's, with a probe.
pub struct Probed;
/// The library's, for a trait that is not in the prelude. It is that trait's if that is in scope.
pub struct Imported;

impl Origin for Own {
    type Receiver<R: ?Sized, Local> = Local;
}

impl Origin for Unprobed {
    type Receiver<R: ?Sized, Local> = Local;
}

impl Origin for Probed {
    type Receiver<R: ?Sized, Local> = Approach<R>;
}

impl Origin for Imported {
    type Receiver<R: ?Sized, Local> = Sentinel<Local>;
}

pub trait Primitive {}

macro_rules! primitives {
    ($($ty:ty)*) => { $(impl Primitive for $ty {})* };
}

primitives!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);

/// Something whose type has a call's [`Origin`].
pub trait HasOrigin {
    type Origin: Origin;
}

impl HasOrigin for Probed {
    type Origin = Self;
}

impl<D, O: Origin> HasOrigin for Slot<Function<D, O>> {
    type Origin = O;
}

impl<R, D, O: Origin> HasOrigin for Call<R, D, O> {
    type Origin = O;
}

/// Derefs to a receiver, so that there is always a place for a probe before it.
pub struct Approach<R: ?Sized>(PhantomData<R>);

impl<R: ?Sized> Deref for Approach<R> {
    type Target = R;

    fn deref(&self) -> &R {
        never()
    }
}

impl<R: ?Sized> Approach<R> {
    /// `TryInto` applies to every type, so it comes before any other trait's.
    pub fn try_into(self) -> Reached {
        Reached
    }
}

/// Has the methods of the [`Imported`] traits, and derefs to the stand-ins.
pub struct Sentinel<Local>(Local);

impl<Local> Deref for Sentinel<Local> {
    type Target = Local;

    fn deref(&self) -> &Local {
        &self.0
    }
}

macro_rules! sentinel_operators {
    ($($name:ident::$method:ident($right:ty) -> $output:ty;)*) => {$(
        impl<Local> $name<$right> for Sentinel<Local> {
            type Output = $output;

            fn $method(self, _: $right) -> $output {
                never()
            }
        }
    )*};
}

sentinel_operators! {
    Add::add(Self) -> Self;
    Add::add(()) -> Reached;
    Sub::sub(()) -> Reached;
    Mul::mul(()) -> Reached;
    Div::div(()) -> Reached;
    Rem::rem(()) -> Reached;
}

impl<Local> num_traits::Zero for Sentinel<Local> {
    fn zero() -> Self {
        never()
    }

    fn is_zero(&self) -> bool {
        never()
    }
}

impl<Local> num_traits::ToPrimitive for Sentinel<Local> {
    fn to_i64(&self) -> Option<i64> {
        never()
    }

    fn to_u64(&self) -> Option<u64> {
        never()
    }
}

/// Gives the place back, and its type to the slot. A field of a packed struct has no reference.
pub fn place<'a, R: ?Sized>(_: Slot<R>, _: *const R) -> &'a R {
    never()
}

pub fn probe<W: HasOrigin, R: ?Sized, Local>(
    _: &W,
    _: Slot<R>,
    _: Local,
) -> <W::Origin as Origin>::Receiver<R, Local> {
    never()
}

#[diagnostic::on_unimplemented(
    message = "for `{R}`, this is not the method of `std` that a device has",
    label = "a method of your own, or of another crate, has this name",
    note = "put `#[declare_target]` on that method's `impl`, and on its trait if it has one",
    note = "if the type only derefs to a device's data, call the method before the region instead"
)]
pub trait Confirms<Answer, R: ?Sized> {}

macro_rules! confirms {
    ($([$($generics:tt)*] $origin:ty: $answer:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<R: ?Sized, $($generics)*> Confirms<$answer, R> for $origin {}
    )*};
}

confirms! {
    [] Own: Unasked;
    [] Unprobed: Unasked;
    [] Probed: Reached;
    // With one impl, rustc would report a mismatched type in place of the message above.
    [] Probed: std::convert::Infallible;
    [] Imported: Reached;
    [] Imported: bool;
    [T] Imported: Option<T>;
}

pub fn confirm<W: HasOrigin<Origin: Confirms<Answer, R>>, R: ?Sized, Answer>(
    _: &W,
    _: Slot<R>,
    _: Answer,
) {
}

/// The host's threads split a loop by the names of `std`'s methods.
#[diagnostic::on_unimplemented(
    message = "a parallel loop can't run over a method of your own that has the name of one of `std`'s",
    note = "rename the method, or loop over a range of indices"
)]
pub trait Splittable {}

impl Splittable for Unprobed {}
impl Splittable for Probed {}

pub fn splittable<W: HasOrigin<Origin: Splittable>>(_: &W) {}

/// Data that a device has, or one of `std`'s pointers to that. Any other capture is a *wrapper*,
/// of which a device sees only what it derefs to. `Depth` keeps the impls apart.
pub trait Plain<Depth> {}

impl<T: Capturable> Plain<()> for T {}

macro_rules! plain {
    (data: $([$($generics:tt)*] $data:ty),*; pointers: $($pointer:ty),*) => {
        $(impl<$($generics)*> Plain<()> for $data {})*
        $(impl<T: Plain<Depth> + ?Sized, Depth> Plain<(Depth,)> for $pointer {})*
    };
}

plain! {
    data: [T] [T], [T] Vec<T>, [T] Mapped<T>, [T] std::ops::Range<T>, [] str, [] String,
        [T: Clone] Cow<'_, [T]>;
    pointers: &T, &mut T, Box<T>, Rc<T>, Arc<T>, Ref<'_, T>, RefMut<'_, T>, MutexGuard<'_, T>,
        RwLockReadGuard<'_, T>, RwLockWriteGuard<'_, T>
}

impl<T: Plain<Depth>, F, Depth> Plain<(Depth,)> for LazyLock<T, F> {}

#[cfg(feature = "ndarray")]
plain! {
    data: [T, D] ndarray::ArrayRef<T, D>, [S: ndarray::RawData, D] ndarray::ArrayBase<S, D>;
    pointers:
}

#[cfg(feature = "nalgebra")]
plain! {
    data: [T, R: nalgebra::Dim, C: nalgebra::Dim] crate::data::nalgebra::Owned<T, R, C>,
        [T, R: nalgebra::Dim, C: nalgebra::Dim, A: nalgebra::Dim, B: nalgebra::Dim] nalgebra::MatrixView<'_, T, R, C, A, B>,
        [T, R: nalgebra::Dim, C: nalgebra::Dim, A: nalgebra::Dim, B: nalgebra::Dim] nalgebra::MatrixViewMut<'_, T, R, C, A, B>;
    pointers:
}

#[diagnostic::on_unimplemented(
    message = "device code can't call this method of `{W}`",
    label = "a device sees only the data that this type derefs to",
    note = "call the method before the region, and use its result in the region"
)]
pub trait NotOwnMethod<W: ?Sized> {}

#[diagnostic::do_not_recommend]
impl<W: ?Sized> NotOwnMethod<W> for Reached {}

/// Gives the way to a capture if that may be a wrapper, and else to `()`, which passes every probe.
/// Method lookup tries the impl with the most references first.
pub trait Approaches {
    type Probed: ?Sized;

    fn omp_approach(&self) -> Approach<Self::Probed> {
        never()
    }
}

macro_rules! approaches {
    ($([$($bound:tt)*] $slot:ty => $probed:ty;)*) => {$(
        impl<'a, W: ?Sized + $($bound)*> Approaches for $slot {
            type Probed = $probed;
        }
    )*};
}

// What derefs to nothing and is no `DeviceValue` gets its error where it is captured.
approaches! {
    [DeviceValue] &'a &&&Slot<W> => ();
    [Deref] &&&Slot<&'a W> => &'a W;
    [Deref] &&&Slot<&'a mut W> => &'a mut W;
    [] &&Slot<&'a W> => ();
    [] &&Slot<&'a mut W> => ();
    [Deref] &'a Slot<W> => W;
}

impl<W: ?Sized> Approaches for Slot<W> {
    type Probed = ();
}

pub fn passes_wrapper<W: ?Sized, Answer: NotOwnMethod<W>>(_: Slot<W>, _: Answer) {}

/// Finds by autoderef the type that `[]` works on.
pub trait FirstIndexed {
    fn omp_indexed(&self) -> &Self {
        self
    }
}

impl<T: std::ops::Index<usize> + ?Sized> FirstIndexed for T {}

/// Ends that search at an array that takes another kind of index.
pub trait LastIndexed<Depth> {
    fn omp_indexed(&mut self) -> &Self {
        self
    }
}

impl<T: Plain<Depth> + ?Sized, Depth> LastIndexed<Depth> for T {}

#[diagnostic::on_unimplemented(
    message = "a parallel loop can't write through the `IndexMut` of `{Self}`",
    label = "a device sees only the data that this type derefs to",
    note = "borrow that data as a slice before the region, and index the slice"
)]
pub trait IndexesPlainly<Depth> {}

#[diagnostic::do_not_recommend]
impl<T: Plain<Depth> + ?Sized, Depth> IndexesPlainly<Depth> for T {}

pub fn indexes_plainly<T: IndexesPlainly<Depth> + ?Sized, Depth>(_: &T) {}

#[diagnostic::on_unimplemented(
    message = "device code takes this name for `std`'s, but here it is `{Self}`",
    note = "give your own item another name"
)]
pub trait Same<Standard> {}

#[diagnostic::do_not_recommend]
impl<T> Same<T> for T {}

pub fn same_type<T: Same<Standard>, Standard>() {}

/// Each function has a type of its own.
pub fn same<F>(_: F, _: F) {}

/// The probes for the methods that owners of a slice have themselves.
pub mod probes {
    use super::*;

    pub trait Owner {}

    impl<T> Owner for Vec<T> {}
    impl<T> Owner for Mapped<T> {}
    #[cfg(feature = "ndarray")]
    impl<S: ndarray::RawData, D> Owner for ndarray::ArrayBase<S, D> {}
    #[cfg(feature = "ndarray")]
    impl<T, D> Owner for &mut ndarray::ArrayRef<T, D> {}
    #[cfg(feature = "nalgebra")]
    impl<T, R, C, S> Owner for nalgebra::Matrix<T, R, C, S> {}

    pub trait BeforeOwner<Which>: Sized {
        fn len(self) -> Reached {
            Reached
        }

        #[allow(clippy::wrong_self_convention)]
        fn is_empty(self) -> Reached {
            Reached
        }
    }

    impl<T: Owner> BeforeOwner<()> for T {}
    impl<'a, Q: Deref<Target = &'a T>, T: Owner + 'a> BeforeOwner<((),)> for &mut Q {}

    /// An array has these too.
    #[allow(clippy::wrong_self_convention)]
    pub trait BeforeView<Which>: Sized {
        fn as_slice(self) -> Reached {
            Reached
        }

        fn as_mut_slice(self) -> Reached {
            Reached
        }
    }

    impl<R: ?Sized> BeforeView<()> for Approach<R> {}
}

/// The traits that device code knows by name.
pub mod std_traits {
    pub use std::clone::Clone;
    pub use std::cmp::{Ord, PartialEq, PartialOrd};
    pub use std::convert::From;
    pub use std::default::Default;
    pub use std::iter::{DoubleEndedIterator, IntoIterator, Iterator};
    pub use std::ops::*;

    pub use num_traits::{One, Zero};
}

/// The macros that device code knows by name.
pub mod std_macros {
    pub use std::{
        assert, assert_eq, assert_ne, cfg, column, concat, dbg, debug_assert, debug_assert_eq,
        debug_assert_ne, env, eprint, eprintln, file, line, matches, module_path, print, println,
        stringify, todo, unimplemented, unreachable, vec,
    };

    #[cfg(feature = "ndarray")]
    pub use ndarray::s;
}

/// rustc finds a macro's name ambiguous unless it is `std`'s. Its error shows this macro's name.
#[doc(hidden)]
#[macro_export]
macro_rules! write_out_your_own_macro_or_make_it_a_function {
    ($($mention:tt)*) => {{
        use $crate::__private::lookup::std_macros::*;
        $($mention)*;
    }};
}

pub use write_out_your_own_macro_or_make_it_a_function;
