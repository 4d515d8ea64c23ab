//! Many slots as one, which is how a long body's slots leave its dead copy. A group is constant
//! data, so rustc generates no code for it.

use super::callee::{Call, Callable, Describe, Function};
use super::clauses::One;
use super::format::Formatter;
use super::operators::{Called, DeviceOperator, Held, Operator};
use super::table::Witnessed;
use super::value::{Constant, Length, Type};
use super::{Slot, Table, slot};

/// A slot, or a value whose type is a witness as `Marker` reads it.
pub trait Member<Marker> {
    fn add_to(table: &mut Table);
}

macro_rules! members {
    ($([$($generics:tt)*] $member:ty as $marker:ty => $method:ident::<$witness:ty>;)*) => {$(
        impl<$($generics)*> Member<$marker> for $member {
            fn add_to(table: &mut Table) {
                table.$method(slot::<$witness>());
            }
        }
    )*};
}

members! {
    [Op, L: DeviceOperator<Op, R>, R] (L, R) as Op => add_callee::<Operator<Op, L, R>>;
    [Op, L: DeviceOperator<Op, R> + ?Sized, R] (&L, R, ()) as Op => add_callee::<Operator<Op, L, R>>;
    [Op, L: DeviceOperator<Op, R> + ?Sized, R, O] Slot<Operator<Op, L, R, O>> as Held => add_callee::<Operator<Op, L, R>>;
    [R, D: Describe, O: Callable] Call<R, D, O> as Called => add_callee::<Function<D, O>>;
}

/// With a blanket impl, rustc would name `Member` in its errors, and not the bound that is unmet.
macro_rules! facts {
    ($([$($generics:tt)*] $fact:ty;)*) => {$(
        impl<$($generics)*> Member<Held> for Slot<$fact> where $fact: Witnessed {
            fn add_to(table: &mut Table) {
                table.add(slot::<$fact>());
            }
        }
    )*};
}

facts! {
    [T] Type<T>;
    [const N: usize] Length<N>;
    [F] Constant<F>;
    [F] Formatter<F>;
    [E] One<E>;
}

pub enum Members {
    Each(&'static [fn(&mut Table)]),
    Both(&'static Members, &'static Members),
}

impl Members {
    pub(super) fn add_to(&self, table: &mut Table) {
        match self {
            Self::Each(members) => members.iter().for_each(|add| add(table)),
            Self::Both(first, second) => {
                first.add_to(table);
                second.add_to(table);
            }
        }
    }
}

pub trait Group {
    const MEMBERS: &'static Members;
}

impl<First: Group, Second: Group> Group for (First, Second, ()) {
    const MEMBERS: &'static Members = &Members::Both(First::MEMBERS, Second::MEMBERS);
}

macro_rules! groups {
    () => {
        impl Group for () {
            const MEMBERS: &'static Members = &Members::Each(&[]);
        }
    };
    ($first:ident $($member:ident)*) => {
        impl<Marker, $first: Member<Marker>, $($member: Member<Marker>),*> Group for (Marker, ($first, $($member),*)) {
            const MEMBERS: &'static Members = &Members::Each(&[$first::add_to, $($member::add_to),*]);
        }

        groups!($($member)*);
    };
}

groups!(A B C D E F G H I J K L M N O P);

/// Here an unmet bound gives an error on the member that it is about.
pub fn check<G: Group>(_: G) -> Checked<G> {
    Checked(slot())
}

pub struct Checked<G>(Slot<G>);

impl<G: Group> Checked<G> {
    pub fn tie(self, _: Slot<G>) {}
}

/// Method lookup ends here if the check has failed, so the group gives no second error.
impl<G> std::ops::Deref for Checked<G> {
    type Target = Failed;

    fn deref(&self) -> &Failed {
        &Failed
    }
}

pub struct Failed;

impl Failed {
    pub fn tie(&self, _: Slot<()>) {}
}
