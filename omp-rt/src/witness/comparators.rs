//! Finds out, in `#[derive(DeviceCopy)]`, how a type compares.
//!
//! Method lookup tries the impl with the most references first, and passes over one whose bounds
//! don't hold. So a declared impl wins over a plain one, and that over none.

use std::cmp::Ordering;
use std::marker::PhantomData;

use omp_compiler::data_type::{Comparator, Comparisons, DataType};
use omp_compiler::lower::Witness;

use super::Table;
use super::callee::Callee;
use super::operators::{self, DeviceOperator, Operator};
use crate::data::{DeviceCopy, decode};

pub struct Probe<T>(PhantomData<T>);

impl<T> Probe<T> {
    pub const NEW: Self = Self(PhantomData);
}

pub fn compared(ty: DataType, equality: Comparator, order: Comparator) -> DataType {
    ty.compared_by(Comparisons { equality, order })
}

fn declared<C: Callee>() -> Witness {
    Table::describe(typeid::of::<C>(), C::describer())
}

macro_rules! probes {
    ($($name:ident::$method:ident for $probe:ty where [$($bound:tt)*] = $comparator:expr;)*) => {$(
        pub trait $name {
            fn $method(&self) -> Comparator;
        }

        impl<T: $($bound)*> $name for $probe {
            fn $method(&self) -> Comparator {
                $comparator
            }
        }
    )*};
}

probes! {
    DeclaredEquality::equality for &&Probe<T> where [DeviceOperator<operators::PartialEq, T>] =
        Comparator::Declared(declared::<Operator<operators::PartialEq, T, T>>);
    DeclaredOrder::order for &&Probe<T> where [DeviceOperator<operators::PartialOrd, T>] =
        Comparator::Declared(declared::<Operator<operators::PartialOrd, T, T>>);
    HostEquality::equality for &Probe<T> where [DeviceCopy + PartialEq] =
        Comparator::Host(|left, right| (decode::<T>(left) == decode(right)).then_some(Ordering::Equal));
    HostOrder::order for &Probe<T> where [DeviceCopy + PartialOrd] =
        Comparator::Host(|left, right| decode::<T>(left).partial_cmp(&decode(right)));
}

pub trait NoComparison {
    fn equality(&self) -> Comparator {
        Comparator::Unknown
    }

    fn order(&self) -> Comparator {
        Comparator::Unknown
    }
}

impl<T> NoComparison for Probe<T> {}
