//! Many slots as one, which is how a long body's slots leave its dead copy. A group is constant
//! data, so rustc generates no code for it.

use std::marker::PhantomData;

use super::operators::{DeviceOperator, Operator};
use super::table::Witnessed;
use super::{Slot, Table, slot};

pub trait Member {
    fn add_to(table: &mut Table);
}

impl<W: Witnessed> Member for W {
    fn add_to(table: &mut Table) {
        table.add(slot::<W>());
    }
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
        impl<$($member: Member),*> Group for PhantomData<($($member),*)> {
            const MEMBERS: &'static Members = &Members::Each(&[$($member::add_to),*]);
        }

        /// The bounds are checked here alone, so an unmet one gives one error, at its slot.
        #[allow(clippy::too_many_arguments)]
        pub fn group<$($member: Member),*>($(_: Slot<$member>),*) -> impl Group {
            PhantomData::<($($member),*)>
        }
    };
}

group!(A B C D E F G H I J K L M N O P);

pub fn tie<G>(_: Slot<G>, _: G) {}
