//! The methods of `std`'s atomics.

use std::ops::{BitAnd, BitOr, BitXor};
use std::sync::atomic::Ordering;

use omp_macros::device_library;

use super::number::DeviceInt;
use crate::data::AtomicCell;
use crate::witness::Operand;

/// Orders this thread's accesses, unless `order` is relaxed.
#[device_library]
fn omp_order(order: Ordering);

macro_rules! fetches {
    ($($name:ident $operator:tt where $($bound:path)?;)*) => {
        #[device_library]
        #[origin(Unprobed)]
        impl<A: AtomicCell<Value: Operand>> AtomicMethods<A> for A {
            fn load(&self, order: Ordering) -> A::Value {
                let place: &A::Value = assume!(self);
                #[omp(atomic, read)]
                let value = *place;
                omp_order(order);
                value
            }

            fn store(&self, value: A::Value, order: Ordering) {
                self.swap(value, order);
            }

            fn swap(&self, value: A::Value, order: Ordering) -> A::Value {
                let (place, mut old): (&mut A::Value, _) = (assume!(self), value);
                omp_order(order);
                #[omp(atomic, capture)]
                {
                    old = *place;
                    *place = value;
                }
                omp_order(order);
                old
            }

            fn compare_exchange(&self, current: A::Value, new: A::Value, order: Ordering, failure: Ordering) -> Result<A::Value, A::Value> {
                let (place, mut old): (&mut A::Value, _) = (assume!(self), new);
                omp_order(order);
                #[omp(atomic, compare, capture)]
                {
                    old = *place;
                    if *place == current {
                        *place = new;
                    }
                }
                omp_order(order);
                omp_order(failure);
                if old == current { Ok(old) } else { Err(old) }
            }

            fn compare_exchange_weak(&self, current: A::Value, new: A::Value, order: Ordering, failure: Ordering) -> Result<A::Value, A::Value> {
                self.compare_exchange(current, new, order, failure)
            }

            fn fetch_update<F: FnMut(A::Value) -> Option<A::Value>>(&self, order: Ordering, failure: Ordering, change: F) -> Result<A::Value, A::Value> {
                let mut old = self.load(failure);
                loop {
                    let new = change(old).ok_or(old)?;
                    match self.compare_exchange(old, new, order, failure) {
                        Err(found) => old = found,
                        done => return done,
                    }
                }
            }

            fn fetch_max(&self, value: A::Value, order: Ordering) -> A::Value
            where
                A::Value: PartialOrd,
            {
                let (place, mut old): (&mut A::Value, _) = (assume!(self), value);
                omp_order(order);
                #[omp(atomic, compare, capture)]
                {
                    old = *place;
                    if *place < value {
                        *place = value;
                    }
                }
                omp_order(order);
                old
            }

            fn fetch_min(&self, value: A::Value, order: Ordering) -> A::Value
            where
                A::Value: PartialOrd,
            {
                let (place, mut old): (&mut A::Value, _) = (assume!(self), value);
                omp_order(order);
                #[omp(atomic, compare, capture)]
                {
                    old = *place;
                    if *place > value {
                        *place = value;
                    }
                }
                omp_order(order);
                old
            }

            $(fn $name(&self, value: A::Value, order: Ordering) -> A::Value
            where
                A::Value: $($bound)?,
            {
                let (place, mut old): (&mut A::Value, _) = (assume!(self), value);
                omp_order(order);
                #[omp(atomic, capture)]
                {
                    old = *place;
                    *place = *place $operator value;
                }
                omp_order(order);
                old
            })*
        }
    };
}

fetches! {
    fetch_add + where DeviceInt;
    fetch_sub - where DeviceInt;
    fetch_and & where BitAnd<Output = A::Value>;
    fetch_or | where BitOr<Output = A::Value>;
    fetch_xor ^ where BitXor<Output = A::Value>;
}
