//! The consumers of a chain that is a region. The macros write the calls, and the lowering's
//! `chain` has each.

use std::cmp::Ordering;

use omp_macros::device_library;

use crate::api::region::chain::Sink;

macro_rules! sink {
    ($($by_order:ident)*) => {
        #[device_library]
        #[origin(Unprobed)]
        impl<T, R> SinkMethods<T, R> for Sink<T, R> {
            fn omp_chain_items<I: Iterator<Item = T>>(&self, items: I);
            fn omp_chain_first<I: Iterator<Item = T>>(&self, items: I);
            fn omp_chain_until_exit<I: Iterator<Item = T>>(&self, items: I);
            fn omp_chain_exit(&self);
            fn omp_chain_tie(&self, variables: T);
            fn omp_chain_total<I: Iterator<Item = T>, F: FnOnce(I) -> R>(&self, items: I, consume: F);
            fn omp_chain_fold<I: Iterator<Item = T>, F: FnMut(R, T) -> R>(&self, items: I, first: R, step: F);
            fn omp_chain_reduce<I: Iterator<Item = T>, F: FnMut(T, T) -> T>(&self, items: I, step: F);
            fn omp_chain_by_key<I: Iterator<Item = T>, K, F: FnMut(&T) -> K>(
                &self,
                items: I,
                is_max: bool,
                is_reversed: bool,
                key: F,
            );

            $(fn $by_order<I: Iterator<Item = T>, K, F: FnMut(&T) -> K, C: FnMut(&T, &T) -> Ordering>(
                &self,
                items: I,
                is_max: bool,
                is_reversed: bool,
                key: F,
                compare: C,
            );)*
        }
    };
}

sink!(omp_chain_by_cmp omp_chain_by_partial_cmp omp_chain_by_total_cmp omp_chain_by_any_order omp_chain_by_no_order);
