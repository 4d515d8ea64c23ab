//! The methods of iterators and ranges. Each consumer is the plain loop that it stands for.

mod chain;
#[cfg(feature = "itertools")]
mod itertools;
#[cfg(feature = "rayon")]
mod rayon;

use std::cmp::Ordering;
use std::iter::{
    self, Chain, Cloned, Copied, Cycle, Enumerate, Filter, FilterMap, FlatMap, Flatten, Inspect,
    Map, MapWhile, Peekable, Product, Rev, Scan, Skip, SkipWhile, StepBy, Sum, Take, TakeWhile,
    Zip,
};
use std::ops::{Add, Mul};

use omp_macros::device_library;

use crate::api::library::number::DeviceNum;
use crate::api::library::outcome::{Outcome, omp_as_result, omp_of_result};
use crate::api::library::vector::Collection;
use crate::data::{DeviceCopy, DeviceValue};
use crate::witness::DeviceOperator;
use crate::witness::operators::{self, Operator};

pub mod methods {
    pub use super::chain::SinkMethods as _;
    #[cfg(feature = "itertools")]
    pub use super::itertools::{ExtremesMethods as _, ItertoolsMethods as _};
    #[cfg(feature = "rayon")]
    pub use super::rayon::{ParallelMethods as _, ParallelSliceMethods as _};
    pub use super::{IntoIteratorMethods as _, IteratorMethods as _, PeekableMethods as _};
}

/// Stands for an iterator whose own type the library can't name.
pub type Yielding<T> = iter::Empty<T>;

/// A type whose `Sum` and `Product` are folds of its operators.
pub trait Total:
    DeviceCopy
    + Add<Output = Self>
    + Mul<Output = Self>
    + DeviceOperator<operators::Add, Self>
    + DeviceOperator<operators::Mul, Self>
{
}

impl<T: DeviceNum> Total for T {}

#[device_library]
#[diagnostic::do_not_recommend]
impl<T: Total + Sum<I::Item>, I: Iterator> DeviceOperator<operators::Sum, I> for T {
    #[inherit_overflow_checks]
    fn sum(items: I) -> T {
        items.fold(host!(T::sum(iter::empty())), |total, item| {
            let term: T = assume!(item);
            total + term
        })
    }
}

#[device_library]
#[diagnostic::do_not_recommend]
impl<T: Total + Product<I::Item>, I: Iterator> DeviceOperator<operators::Product, I> for T {
    #[inherit_overflow_checks]
    fn product(items: I) -> T {
        items.fold(host!(T::product(iter::empty())), |total, item| {
            let factor: T = assume!(item);
            total * factor
        })
    }
}

#[device_library]
#[origin(Unprobed)]
impl<C: IntoIterator> IntoIteratorMethods<C> for C {
    fn into_iter(self) -> C::IntoIter;

    /// Marks the source of a chain that is a region, which `waves` cuts to a window.
    fn omp_chain_source(self) -> C::IntoIter;
    fn omp_chain_waves(self) -> C::IntoIter;
    /// The one item of that region's `for`.
    fn omp_chain_whole(self) -> iter::Once<C::IntoIter>;

    /// Whether the number of items is known before any is made, and that number.
    fn omp_known_len(self) -> (bool, usize);
    /// A `take_while` whose next use goes on after the item that has ended this one.
    fn omp_take_each_while<P: FnMut(&C::Item) -> bool>(self, test: P) -> Yielding<C::Item>;
    /// Once: whether a `Peekable` has a next item, and its place.
    fn omp_peeked<'a>(self) -> Yielding<(bool, &'a mut C::Item)>;
    /// Each item with each of `other`'s.
    fn omp_product<U: IntoIterator>(self, other: U) -> Yielding<(C::Item, U::Item)>;

    fn omp_zip_eq<U: IntoIterator>(self, other: U) -> Zip<C::IntoIter, U::IntoIter> {
        let (own, other) = (self.into_iter(), other.into_iter());
        assert!(
            own.len() == other.len(),
            "iterators must have the same length"
        );
        own.zip(other)
    }
}

#[device_library]
impl<I: Iterator> IteratorMethods<I> for I {
    fn map<B, F: FnMut(I::Item) -> B>(self, change: F) -> Map<I, F>;
    fn filter<P: FnMut(&I::Item) -> bool>(self, test: P) -> Filter<I, P>;
    fn take_while<P: FnMut(&I::Item) -> bool>(self, test: P) -> TakeWhile<I, P>;
    fn skip_while<P: FnMut(&I::Item) -> bool>(self, test: P) -> SkipWhile<I, P>;
    fn zip<U: IntoIterator>(self, other: U) -> Zip<I, U::IntoIter>;
    fn chain<U: IntoIterator<Item = I::Item>>(self, other: U) -> Chain<I, U::IntoIter>;
    fn enumerate(self) -> Enumerate<I>;
    fn rev(self) -> Rev<I>;
    fn take(self, count: usize) -> Take<I>;
    fn skip(self, count: usize) -> Skip<I>;
    fn step_by(self, step: usize) -> StepBy<I>;
    fn copied(self) -> Copied<I>;
    fn cloned(self) -> Cloned<I>;
    fn cycle(self) -> Cycle<I>
    where
        I: Clone;
    fn flatten(self) -> Flatten<I>
    where
        I::Item: IntoIterator;
    fn len(&self) -> usize;
    fn peekable(self) -> Peekable<I>;

    fn clone(&self) -> I {
        self.omp_clone()
    }

    fn by_ref(&mut self) -> &mut I {
        self
    }

    fn flat_map<U: IntoIterator, F: FnMut(I::Item) -> U>(self, expand: F) -> FlatMap<I, U, F> {
        assume!(self.map(expand).flatten())
    }

    fn filter_map<B, F: FnMut(I::Item) -> Option<B>>(self, change: F) -> FilterMap<I, F> {
        assume!(self.flat_map(change))
    }

    fn map_while<B, P: FnMut(I::Item) -> Option<B>>(self, change: P) -> MapWhile<I, P> {
        assume!(
            self.map(change)
                .omp_take_each_while(|item| matches!(item, Some(_)))
                .flatten()
        )
    }

    fn scan<St, B, F: FnMut(&mut St, I::Item) -> Option<B>>(
        self,
        mut state: St,
        step: F,
    ) -> Scan<I, St, F> {
        assume!(self.map_while(|item| step(&mut state, item)))
    }

    fn inspect<F: FnMut(&I::Item)>(self, look: F) -> Inspect<I, F> {
        assume!(self.filter(|item| {
            look(item);
            true
        }))
    }

    fn for_each<F: FnMut(I::Item)>(self, body: F) {
        for item in self {
            body(item);
        }
    }

    fn fold<B, F: FnMut(B, I::Item) -> B>(self, mut total: B, step: F) -> B {
        for item in self {
            total = step(total, item);
        }
        total
    }

    fn count(self) -> usize {
        self.fold(0, |count, _| count + 1)
    }

    /// The lowering goes by the real iterator. One type stands for all, so that one bound on a generic
    /// type can.
    #[same_as(Operator<operators::Sum, S, Yielding<I::Item>>)]
    fn sum<S: Sum<I::Item> + DeviceOperator<operators::Sum, Yielding<I::Item>>>(self) -> S;

    #[same_as(Operator<operators::Product, P, Yielding<I::Item>>)]
    fn product<P: Product<I::Item> + DeviceOperator<operators::Product, Yielding<I::Item>>>(
        self,
    ) -> P;

    fn any<F: FnMut(I::Item) -> bool>(&mut self, test: F) -> bool {
        for item in self {
            if test(item) {
                return true;
            }
        }
        false
    }

    fn all<F: FnMut(I::Item) -> bool>(&mut self, test: F) -> bool {
        !self.any(|item| !test(item))
    }

    fn next(&mut self) -> Option<I::Item>
    where
        I::Item: DeviceValue,
    {
        for item in self {
            return Some(item);
        }
        None
    }

    fn next_back(&mut self) -> Option<I::Item>
    where
        I: DoubleEndedIterator<Item: DeviceValue>,
    {
        self.rev().next()
    }

    fn nth(&mut self, position: usize) -> Option<I::Item>
    where
        I::Item: DeviceValue,
    {
        self.skip(position).next()
    }

    fn find<P: FnMut(&I::Item) -> bool>(&mut self, test: P) -> Option<I::Item>
    where
        I::Item: DeviceValue,
    {
        self.filter(test).next()
    }

    fn find_map<B: DeviceValue, F: FnMut(I::Item) -> Option<B>>(&mut self, change: F) -> Option<B> {
        self.filter_map(change).next()
    }

    fn position<P: FnMut(I::Item) -> bool>(&mut self, test: P) -> Option<usize> {
        self.enumerate()
            .find_map(|(position, item)| test(item).then_some(position))
    }

    fn rposition<P: FnMut(I::Item) -> bool>(&mut self, test: P) -> Option<usize>
    where
        I: ExactSizeIterator + DoubleEndedIterator,
    {
        self.enumerate()
            .rev()
            .find_map(|(position, item)| test(item).then_some(position))
    }

    fn rfind<P: FnMut(&I::Item) -> bool>(&mut self, test: P) -> Option<I::Item>
    where
        I: DoubleEndedIterator<Item: DeviceValue>,
    {
        self.rev().find(test)
    }

    fn rfold<B, F: FnMut(B, I::Item) -> B>(self, total: B, step: F) -> B
    where
        I: DoubleEndedIterator,
    {
        self.rev().fold(total, step)
    }

    fn try_fold<B: DeviceValue, F: FnMut(B, I::Item) -> R, R: Outcome<Value = B>>(
        &mut self,
        mut total: B,
        step: F,
    ) -> R {
        for item in self {
            match omp_as_result::<R>(step(total, item)) {
                Ok(next) => total = next,
                Err(error) => return omp_of_result::<R>(Err(error)),
            }
        }
        omp_of_result::<R>(Ok(total))
    }

    fn try_for_each<F: FnMut(I::Item) -> R, R: Outcome<Value = ()>>(&mut self, body: F) -> R {
        self.try_fold((), |_, item| body(item))
    }

    fn is_sorted(self) -> bool
    where
        I::Item: DeviceValue + PartialOrd,
    {
        let mut previous: Option<I::Item> = None;
        self.all(|item| {
            previous
                .replace(item)
                .is_none_or(|previous| previous <= item)
        })
    }

    fn eq<U: IntoIterator<Item: DeviceValue>>(self, other: U) -> bool
    where
        I::Item: PartialEq<U::Item>,
    {
        let mut others = other.into_iter();
        for item in self {
            let Some(partner) = others.next() else {
                return false;
            };
            if item != partner {
                return false;
            }
        }
        others.next().is_none()
    }

    fn ne<U: IntoIterator<Item: DeviceValue>>(self, other: U) -> bool
    where
        I::Item: PartialEq<U::Item>,
    {
        !self.eq(other)
    }

    fn cmp<U: IntoIterator<Item = I::Item>>(self, other: U) -> Ordering
    where
        I::Item: DeviceValue + Ord,
    {
        let mut others = other.into_iter();
        for item in self {
            let order = others
                .next()
                .map_or(Ordering::Greater, |partner| item.cmp(&partner));
            if order.is_ne() {
                return order;
            }
        }
        others.next().map_or(Ordering::Equal, |_| Ordering::Less)
    }

    fn unzip<A: DeviceValue, B: DeviceValue, X: Collection<A>, Y: Collection<B>>(self) -> (X, Y)
    where
        I: Iterator<Item = (A, B)>,
    {
        let (mut left, mut right) = (Vec::<A>::new(), Vec::<B>::new());
        for (first, second) in self {
            left.push(first);
            right.push(second);
        }
        assume!((left, right))
    }

    fn nth_back(&mut self, position: usize) -> Option<I::Item>
    where
        I: DoubleEndedIterator<Item: DeviceValue>,
    {
        self.rev().nth(position)
    }

    fn is_sorted_by_key<K: DeviceValue + PartialOrd, F: FnMut(I::Item) -> K>(self, key: F) -> bool {
        self.map(key).is_sorted()
    }

    fn last(self) -> Option<I::Item>
    where
        I::Item: DeviceValue,
    {
        self.fold(None, |_, item| Some(item))
    }

    fn reduce<F: FnMut(I::Item, I::Item) -> I::Item>(self, step: F) -> Option<I::Item>
    where
        I::Item: DeviceValue,
    {
        self.fold(None, |total, item| {
            Some(if let Some(total) = total {
                step(total, item)
            } else {
                item
            })
        })
    }

    fn min_by<F: FnMut(&I::Item, &I::Item) -> Ordering>(self, compare: F) -> Option<I::Item>
    where
        I::Item: DeviceValue,
    {
        self.reduce(|best, item| {
            if compare(&best, &item).is_gt() {
                item
            } else {
                best
            }
        })
    }

    fn max_by<F: FnMut(&I::Item, &I::Item) -> Ordering>(self, compare: F) -> Option<I::Item>
    where
        I::Item: DeviceValue,
    {
        self.reduce(|best, item| {
            if compare(&best, &item).is_gt() {
                best
            } else {
                item
            }
        })
    }

    fn min(self) -> Option<I::Item>
    where
        I::Item: DeviceValue + Ord,
    {
        self.reduce(|best, item| if best.omp_follows(&item) { item } else { best })
    }

    fn max(self) -> Option<I::Item>
    where
        I::Item: DeviceValue + Ord,
    {
        self.reduce(|best, item| if best.omp_follows(&item) { best } else { item })
    }

    fn min_by_key<K: DeviceValue + Ord, F: FnMut(&I::Item) -> K>(self, key: F) -> Option<I::Item>
    where
        I::Item: DeviceValue,
    {
        self.map(|item| (key(&item), item))
            .min_by(|left, right| left.0.cmp(&right.0))
            .map(|best| best.1)
    }

    fn max_by_key<K: DeviceValue + Ord, F: FnMut(&I::Item) -> K>(self, key: F) -> Option<I::Item>
    where
        I::Item: DeviceValue,
    {
        self.map(|item| (key(&item), item))
            .max_by(|left, right| left.0.cmp(&right.0))
            .map(|best| best.1)
    }
}

#[device_library]
impl<I: Iterator<Item: DeviceValue>> PeekableMethods<I> for Peekable<I> {
    fn peek(&mut self) -> Option<&I::Item> {
        self.peek_mut().map(|item| &*item)
    }

    fn peek_mut(&mut self) -> Option<&mut I::Item> {
        self.by_ref()
            .omp_peeked()
            .find_map(|(has_item, item)| has_item.then_some(item))
    }

    fn next_if(&mut self, test: impl FnOnce(&I::Item) -> bool) -> Option<I::Item> {
        self.peek().is_some_and(test).then(|| self.next())?
    }

    fn next_if_eq<T: ?Sized>(&mut self, wanted: &T) -> Option<I::Item>
    where
        I::Item: PartialEq<T>,
    {
        self.next_if(|item| *item == *wanted)
    }
}
