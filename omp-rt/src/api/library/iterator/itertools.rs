//! The methods of `itertools` that need no allocation. None names a type of that crate's, so they suit
//! each of its versions.

use std::cmp::Ordering;

use omp_macros::device_library;

use super::Yielding;
use crate::data::DeviceValue;

#[diagnostic::on_unimplemented(
    message = "device code can't have `{Self}` as a group of items: use 2, 3 or 4 of one type"
)]
pub trait Homogeneous {
    type Item;
    const WIDTH: usize;
}

macro_rules! homogeneous {
    ($($width:literal $tuple:ty;)*) => {$(
        impl<T> Homogeneous for $tuple {
            type Item = T;
            const WIDTH: usize = $width;
        }

        impl<T> Homogeneous for [T; $width] {
            type Item = T;
            const WIDTH: usize = $width;
        }
    )*};
}

homogeneous!(2 (T, T); 3 (T, T, T); 4 (T, T, T, T););

/// What `minmax` has found.
pub struct Extremes<T>(Option<(T, T)>);

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceValue> ExtremesMethods<T> for Extremes<T> {
    fn into_option(self) -> Option<(T, T)> {
        assume!(self)
    }
}

#[device_library]
#[origin(Unprobed)]
impl<I: Iterator> ItertoolsMethods<I> for I {
    fn omp_tuple_windows<T>(self, width: usize) -> Yielding<T>;
    fn omp_tuples<T>(self, width: usize) -> Yielding<T>;

    fn tuple_windows<T: Homogeneous<Item = I::Item>>(self) -> Yielding<T> {
        self.omp_tuple_windows(T::WIDTH)
    }

    fn tuples<T: Homogeneous<Item = I::Item>>(self) -> Yielding<T> {
        self.omp_tuples(T::WIDTH)
    }

    fn circular_tuple_windows<T: Homogeneous<Item = I::Item>>(self) -> Yielding<T>
    where
        I: Clone,
    {
        let count = self.len();
        assume!(self.cycle().omp_tuple_windows::<T>(T::WIDTH).take(count))
    }

    fn cartesian_product<U: IntoIterator>(self, other: U) -> Yielding<(I::Item, U::Item)> {
        self.omp_product(other)
    }

    /// Each item, with the items after it.
    fn omp_tails(self) -> Yielding<(I::Item, Yielding<I::Item>)> {
        // It refuses an iterator that a device can't repeat.
        [()].omp_product(self);
        assume!(self.enumerate().map(|(at, item)| (item, self.skip(at + 1))))
    }

    fn tuple_combinations<T: Homogeneous<Item = I::Item>>(self) -> Yielding<T> {
        let pairs = |items: Yielding<I::Item>| {
            items
                .omp_tails()
                .flat_map(|(a, rest)| rest.map(move |b| (a, b)))
        };
        let triples = |items: Yielding<I::Item>| {
            (items.omp_tails()).flat_map(|(a, rest)| pairs(rest).map(move |(b, c)| (a, b, c)))
        };
        match T::WIDTH {
            2 => assume!(pairs(assume!(self))),
            3 => assume!(triples(assume!(self))),
            _ => assume!(
                (self.omp_tails())
                    .flat_map(|(a, rest)| triples(rest).map(move |(b, c, d)| (a, b, c, d)))
            ),
        }
    }

    fn array_combinations<const K: usize>(self) -> Yielding<[I::Item; K]>
    where
        [I::Item; K]: Homogeneous,
    {
        match K {
            2 => assume!((self.tuple_combinations::<(I::Item, I::Item)>()).map(|(a, b)| [a, b])),
            3 => assume!(
                (self.tuple_combinations::<(I::Item, I::Item, I::Item)>())
                    .map(|(a, b, c)| [a, b, c])
            ),
            _ => assume!(
                (self.tuple_combinations::<(I::Item, I::Item, I::Item, I::Item)>())
                    .map(|(a, b, c, d)| [a, b, c, d])
            ),
        }
    }

    fn zip_eq<U: IntoIterator>(self, other: U) -> Yielding<(I::Item, U::Item)> {
        assume!(self.omp_zip_eq(other))
    }

    fn positions<P: FnMut(I::Item) -> bool>(self, test: P) -> Yielding<usize> {
        assume!(
            self.enumerate()
                .filter_map(|(at, item)| test(item).then_some(at))
        )
    }

    fn dedup(self) -> Yielding<I::Item>
    where
        I::Item: DeviceValue + PartialEq,
    {
        let mut kept: Option<I::Item> = None;
        assume!(self.filter(|item| {
            let is_new = kept.is_none_or(|kept| kept != *item);
            if is_new {
                kept = Some(*item);
            }
            is_new
        }))
    }

    fn all_equal(&mut self) -> bool
    where
        I::Item: DeviceValue + PartialEq,
    {
        let mut first: Option<I::Item> = None;
        self.all(|item| {
            let is_equal = first.is_none_or(|first| first == item);
            first = first.or(Some(item));
            is_equal
        })
    }

    fn find_position<P: FnMut(&I::Item) -> bool>(&mut self, test: P) -> Option<(usize, I::Item)>
    where
        I::Item: DeviceValue,
    {
        self.enumerate().find(|own| test(&own.1))
    }

    fn collect_vec(self) -> Vec<I::Item>
    where
        I::Item: DeviceValue,
    {
        self.collect()
    }

    fn position_max_by<F: FnMut(&I::Item, &I::Item) -> Ordering>(self, compare: F) -> Option<usize>
    where
        I::Item: DeviceValue,
    {
        let best = self
            .enumerate()
            .max_by(|left, right| compare(&left.1, &right.1));
        best.map(|own| own.0)
    }

    fn position_min_by<F: FnMut(&I::Item, &I::Item) -> Ordering>(self, compare: F) -> Option<usize>
    where
        I::Item: DeviceValue,
    {
        let best = self
            .enumerate()
            .min_by(|left, right| compare(&left.1, &right.1));
        best.map(|own| own.0)
    }

    fn position_max(self) -> Option<usize>
    where
        I::Item: DeviceValue + Ord,
    {
        self.position_max_by(|left, right| left.cmp(right))
    }

    fn position_min(self) -> Option<usize>
    where
        I::Item: DeviceValue + Ord,
    {
        self.position_min_by(|left, right| left.cmp(right))
    }

    fn position_max_by_key<K: DeviceValue + Ord, F: FnMut(&I::Item) -> K>(
        self,
        key: F,
    ) -> Option<usize> {
        self.map(|item| key(&item)).position_max()
    }

    fn position_min_by_key<K: DeviceValue + Ord, F: FnMut(&I::Item) -> K>(
        self,
        key: F,
    ) -> Option<usize> {
        self.map(|item| key(&item)).position_min()
    }

    /// It takes the items in pairs as `itertools` does, which decides what becomes of a NaN.
    fn minmax(self) -> Extremes<I::Item>
    where
        I::Item: DeviceValue + PartialOrd,
    {
        let (mut items, mut found): (_, Option<(I::Item, I::Item)>) = (self, None);
        while let Some(first) = items.next() {
            let second = items.next();
            let is_alone = second.is_none();
            let second = second.unwrap_or(first);
            let (low, high) = if second < first {
                (second, first)
            } else {
                (first, second)
            };
            found = Some(found.map_or((low, high), |(least, most)| {
                let is_lower = low < least;
                let stays = high < most || (is_alone && is_lower);
                (
                    if is_lower { low } else { least },
                    if stays { most } else { high },
                )
            }));
        }
        assume!(found)
    }
}
