//! Witnesses that depend on whether a type has an impl, where a missing one is no error.
//!
//! The description calls `omp_witness` on three references to the slot. Method lookup tries the impl
//! with the most references first, and passes over one whose bounds don't hold.

use std::any::type_name;
use std::marker::PhantomData;
use std::ops::Deref;

use omp_compiler::data_type::DataType;
use omp_compiler::lower::Witness;

use super::impls::DeviceImpl;
use super::lookup::Plain;
use super::operators::number_among;
use super::{DeviceOperator, Slot, Table, conjure, names, never};
use crate::data::{DeviceCopy, DeviceValue, decode};

pub trait Best<How> {
    fn omp_witness(&self) -> Witness;
}

pub trait Second {
    fn omp_witness(&self) -> Witness;
}

pub trait Last {
    fn omp_witness(&self) -> Witness;
}

macro_rules! witnesses {
    ($([$($generics:tt)*] $level:ident$(<$how:ty>)? for $slot:ty => $witness:expr;)*) => {$(
        impl<$($generics)*> $level$(<$how>)? for $slot {
            fn omp_witness(&self) -> Witness {
                $witness
            }
        }
    )*};
}

/// The operands of a comparison.
pub struct Compared<Op, L: ?Sized, R: ?Sized>(PhantomData<L>, PhantomData<(Op, R)>);

pub fn left<'a, Op, L: ?Sized, R: ?Sized>(
    _: Slot<Compared<Op, L, R>>,
    _: Op,
    _: *const L,
) -> &'a L {
    never()
}

pub fn right<'a, Op, L: ?Sized, R: ?Sized>(
    _: Slot<Compared<Op, L, R>>,
    _: Op,
    _: *const R,
) -> &'a R {
    never()
}

/// The type of a capture where it is used whole, after any coercion.
pub struct Whole<T: ?Sized>(PhantomData<T>);

pub fn whole<T: ?Sized>(_: Slot<Whole<T>>, _: *const T) {}

pub fn passed<T>(_: Slot<Whole<T>>, value: T) -> T {
    value
}

/// The type of a capture that a `move` closure uses, and that of a variable or field that holds it.
pub struct Moved<T: ?Sized>(PhantomData<T>);
pub struct Holder<T: ?Sized>(PhantomData<T>);

pub fn moves<T: ?Sized>(_: Slot<Moved<T>>, _: *const T) {}

pub fn holds<T: ?Sized>(_: Slot<Holder<T>>, _: *const T) {}

/// The function that a path to `from` or `into` names.
pub struct Conversion<F>(PhantomData<F>);

pub fn conversion<F>(_: Slot<Conversion<F>>, function: F) -> F {
    function
}

/// The operand of a `?`, and what its function returns.
pub struct Tried<Operand, Returned>(PhantomData<(Operand, Returned)>);

pub fn tried<Operand, Returned>(
    _: Slot<Tried<Operand, Returned>>,
    operand: Operand,
    _: (),
) -> Operand {
    operand
}

pub fn returned<Operand, Returned>(_: Slot<Tried<Operand, Returned>>) -> Returned {
    never()
}

/// The operator that converts the error of a `Result` as `?` does.
pub struct Widen;

/// The constructor of a tuple variant.
pub struct Constructor<F>(PhantomData<F>);

pub fn constructor<E, F: super::callee::Gives<Arguments, E>, Arguments>(
    _: Slot<Constructor<F>>,
    _: &E,
    _: F,
) {
}

/// The test for any other variant of `E`.
pub struct Test<E, F>(PhantomData<(E, F)>);

pub fn test<E, F: Fn(&E) -> bool>(_: Slot<Test<E, F>>, _: &E, _: F) {}

/// `E` behind any number of references.
pub trait RefersTo<E, Depth> {}

impl<E> RefersTo<E, ()> for E {}
impl<E, T: RefersTo<E, Depth>, Depth> RefersTo<E, (Depth,)> for &T {}
impl<E, T: RefersTo<E, Depth>, Depth> RefersTo<E, (Depth,)> for &mut T {}

pub fn refers_to<E, Depth>(_: impl RefersTo<E, Depth>, _: &E) {}

/// The variants with no fields, of an enum that is not `DeviceCopy`.
pub trait UnitVariants: Sized {
    fn unit_variants() -> Vec<(&'static str, Self)>;
}

impl<T> UnitVariants for Option<T> {
    fn unit_variants() -> Vec<(&'static str, Self)> {
        vec![("None", None)]
    }
}

/// One value of each variant. A pattern with no fields looks at nothing else.
fn variants<E: DeviceCopy>() -> impl Iterator<Item = (&'static str, E)> {
    let (names, tag_bytes) = match E::data_type() {
        DataType::Enum(ty) => (
            Vec::from_iter(ty.variants.iter().map(|variant| variant.name)),
            ty.tag.bytes() as usize,
        ),
        _ => (Vec::new(), 0),
    };
    let mut bytes = vec![0; E::OMP_SHAPE.layout.size];
    names.into_iter().zip(0_u64..).map(move |(name, position)| {
        bytes[..tag_bytes].copy_from_slice(&position.to_le_bytes()[..tag_bytes]);
        (name, decode(&bytes))
    })
}

fn named(name: Option<&'static str>) -> Witness {
    name.map_or(Witness::Builtin, |name| {
        Witness::Named(name, Box::new(Witness::Builtin))
    })
}

/// It does not depend on the test's type, so that a user's build compiles it once for each `E`.
#[inline(never)]
fn passing<E, I: IntoIterator<Item = (&'static str, E)>>(
    all: fn() -> I,
    test: fn(&E) -> bool,
) -> Witness {
    let found = all().into_iter().find(|(_, value)| test(value));
    named(found.map(|(name, _)| name))
}

const ABSENT: Witness = Witness::HostOnly(String::new());

witnesses! {
    [Op, L: DeviceImpl<Op, R> + ?Sized, R: ?Sized] Best<()> for &&Slot<Compared<Op, L, R>> =>
        Witness::Comparison(L::method, number_among::<L, R>());
    [Op, L: ?Sized, R: ?Sized] Last for Slot<Compared<Op, L, R>> => Witness::Builtin;

    [T: Plain<Depth> + ?Sized, Depth] Best<Depth> for &&Slot<Whole<T>> => Witness::Builtin;
    [T: DeviceValue + ?Sized] Second for &Slot<Whole<T>> => Witness::Builtin;
    [T: ?Sized] Last for Slot<Whole<T>> => Witness::HostOnly(format!(
        "a `{}` is used whole, but a device sees only the data that it derefs to: borrow that data before the region, and use the borrow",
        type_name::<T>()
    ));

    [T: DeviceCopy] Best<()> for &&Slot<Moved<T>> => Witness::Builtin;
    [T: ?Sized] Last for Slot<Moved<T>> => ABSENT;
    [T: Deref + ?Sized] Best<()> for &&Slot<Holder<T>> => ABSENT;
    [T: ?Sized] Last for Slot<Holder<T>> => Witness::Builtin;

    [F] Last for Slot<Conversion<F>> => match names::plain(type_name::<F>()).as_str() {
        "core::convert::From::from" | "core::convert::Into::into" | "num_traits::cast::NumCast::from" =>
            Witness::Builtin,
        other => Witness::HostOnly(format!(
            "device code takes `{other}` for `std`'s conversion: give it another name, and put `#[declare_target]` on it"
        )),
    };

    [Old, New: DeviceOperator<Widen, Old>] Best<()> for &&Slot<Tried<Old, New>> =>
        Table::describe(typeid::of::<(Old, New)>(), New::describer());
    [Old, New] Last for Slot<Tried<Old, New>> => Witness::Builtin;

    [F] Last for Slot<Constructor<F>> => named(names::of_constructor(type_name::<F>()));
    [E: DeviceCopy, F: Fn(&E) -> bool + Copy] Best<()> for &&Slot<Test<E, F>> =>
        passing(variants::<E>, |value| conjure::<F>()(value));
    [E: UnitVariants, F: Fn(&E) -> bool + Copy] Second for &Slot<Test<E, F>> =>
        passing(E::unit_variants, |value| conjure::<F>()(value));
    [E, F] Last for Slot<Test<E, F>> => named(None);
}
