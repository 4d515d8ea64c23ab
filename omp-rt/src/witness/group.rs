//! Many slots as one, which is how a long body's slots leave its dead copy. A group is constant
//! data, so rustc generates no code for it.

use super::callee::Function;
use super::clauses::One;
use super::format::Formatter;
use super::operators::{DeviceOperator, Operator};
use super::table::Witnessed;
use super::value::{Constant, Length, Type};
use super::{Slot, Table, slot};

pub trait Member {
    fn add_to(table: &mut Table);
}

/// With a blanket impl, rustc would name `Member` in its errors, and not the bound that is unmet.
macro_rules! facts {
    ($([$($generics:tt)*] $fact:ty;)*) => {$(
        impl<$($generics)*> Member for $fact where Self: Witnessed {
            fn add_to(table: &mut Table) {
                table.add(slot::<Self>());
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

impl<Op, Left: DeviceOperator<Op, Right> + ?Sized, Right> Member for Operator<Op, Left, Right> {
    fn add_to(table: &mut Table) {
        table.open(slot::<Self>())(table);
    }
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

impl<First: Group, Second: Group> Group for (First, Second) {
    const MEMBERS: &'static Members = &Members::Both(First::MEMBERS, Second::MEMBERS);
}

macro_rules! group {
    ($($member:ident)*) => {
        impl<$($member: Member),*> Group for ($(Slot<$member>),*) {
            const MEMBERS: &'static Members = &Members::Each(&[$($member::add_to),*]);
        }
    };
}

group!(A B C D E F G H I J K L M N O P);

/// The closure's type carries the group out without its bounds, so an unmet one gives one error.
pub fn tie<D: Fn(&mut Table)>(_: Slot<Function<D>>, _: D) {}
