//! What a parallel loop runs over, in a form that can be cut in two.
//!
//! Each part becomes one of `std`'s own iterators, so a task's loop compiles as the serial loop does.

use std::ops::{Range, RangeFrom, RangeInclusive};

use num_traits::{AsPrimitive, PrimInt, WrappingAdd};

use super::histogram::Copies;
use super::window::Window;
use crate::mapping::Mapped;

pub trait Items<T>: DoubleEndedIterator<Item = T> + ExactSizeIterator {}

impl<I: DoubleEndedIterator + ExactSizeIterator> Items<I::Item> for I {}

/// The macro writes each of `std`'s methods with a prefix, so that no name of the user's is hidden.
pub trait Source: Sized + Send {
    type Item;

    fn omp_len(&self) -> usize;

    /// `count` is at most the length.
    fn omp_split_at(self, count: usize) -> (Self, Self);

    fn omp_items(self) -> impl Items<Self::Item>;

    /// From now on, stands for the `count` iterations of the loop inside, if it can.
    fn omp_turn_inwards(&mut self, _count: usize) -> bool {
        false
    }

    fn omp_take(self, count: usize) -> Self {
        let count = count.min(self.omp_len());
        self.omp_split_at(count).0
    }

    fn omp_skip(self, count: usize) -> Self {
        let count = count.min(self.omp_len());
        self.omp_split_at(count).1
    }

    fn omp_zip<Other: Source>(self, other: Other) -> Zip<Self, Other> {
        let count = self.omp_len().min(other.omp_len());
        Zip(self.omp_take(count), other.omp_take(count))
    }

    fn omp_enumerate(self) -> Zip<Counted<usize>, Self> {
        Zip(
            Counted {
                start: 0,
                count: self.omp_len(),
            },
            self,
        )
    }

    fn omp_rev(self) -> Rev<Self> {
        Rev(self)
    }

    #[track_caller]
    fn omp_step_by(self, step: usize) -> StepBy<Self> {
        assert!(step != 0);
        StepBy(self, step)
    }

    fn omp_map<New, F: Fn(Self::Item) -> New + Clone + Send>(self, change: F) -> Map<Self, F> {
        Map(self, change)
    }

    fn omp_copied<'a, T: Copy + 'a>(self) -> impl Source<Item = T>
    where
        Self: Source<Item = &'a T>,
    {
        self.omp_map(|item| *item)
    }

    fn omp_cloned<'a, T: Clone + 'a>(self) -> impl Source<Item = T>
    where
        Self: Source<Item = &'a T>,
    {
        self.omp_map(T::clone)
    }
}

#[derive(Clone, Copy)]
pub struct Counted<T> {
    start: T,
    count: usize,
}

pub trait Counter: PrimInt + WrappingAdd + AsPrimitive<i128> + Send {
    fn ahead(self, steps: usize) -> Self;
}

impl<T: PrimInt + WrappingAdd + AsPrimitive<i128> + Send> Counter for T
where
    usize: AsPrimitive<T>,
{
    #[inline]
    fn ahead(self, steps: usize) -> Self {
        self.wrapping_add(&steps.as_())
    }
}

fn counted<T: Counter>(start: T, last: T, is_empty: bool, extra: usize) -> Counted<T> {
    let distance =
        usize::try_from(last.as_().wrapping_sub(start.as_()) as u128).unwrap_or(usize::MAX);
    Counted {
        start,
        count: if is_empty {
            0
        } else {
            distance.saturating_add(extra)
        },
    }
}

/// A task's part of `start..slice.len()`. The optimiser sees, as in the serial loop, that these index the slice.
#[inline]
pub fn indices_below(part: impl Source<Item = usize>, length: usize) -> Range<usize> {
    let mut indices = part.omp_items();
    let count = indices.len();
    let start = indices.next().unwrap_or(0);
    let end = start + count;
    assert!(end <= length, "a clause has shortened the loop's slice");
    start..end
}

pub struct Elements<S>(S);
pub struct Chunks<S, const EXACT: bool>(S, usize);
pub struct Windows<'a, T>(&'a [T], usize);
pub struct Zip<A, B>(A, B);
pub struct Rev<S>(S);
pub struct StepBy<S>(S, usize);
pub struct Map<S, F>(S, F);

macro_rules! sources {
    ($([$($generics:tt)*] $ty:ty => $item:ty { |$this:ident, $count:ident| len: $len:expr, split: $split:expr, items: $items:expr })*) => {$(
        impl<$($generics)*> Source for $ty {
            type Item = $item;

            #[inline]
            fn omp_len(&self) -> usize {
                let $this = self;
                $len
            }

            fn omp_split_at(self, $count: usize) -> (Self, Self) {
                let $this = self;
                $split
            }

            #[inline]
            fn omp_items(self) -> impl Items<$item> {
                let $this = self;
                $items
            }
        }
    )*};
}

fn both<S, T>((early, late): (S, S), wrap: impl Fn(S) -> T) -> (T, T) {
    (wrap(early), wrap(late))
}

sources! {
    [T: Counter] Counted<T> => T { |this, count|
        len: this.count,
        split: (Self { count, ..this }, Self { start: this.start.ahead(count), count: this.count - count }),
        items: (0..this.count).map(move |steps| this.start.ahead(steps))
    }
    ['a, T: Sync] Elements<&'a [T]> => &'a T { |this, count|
        len: this.0.len(), split: both(this.0.split_at(count), Self), items: this.0.iter()
    }
    ['a, T: Send] Elements<&'a mut [T]> => &'a mut T { |this, count|
        len: this.0.len(), split: both(this.0.split_at_mut(count), Self), items: this.0.iter_mut()
    }
    [T: Send] Elements<Vec<T>> => T { |this, count|
        len: this.0.len(),
        split: {
            let mut early = this.0;
            let late = early.split_off(count);
            (Self(early), Self(late))
        },
        items: this.0.into_iter()
    }
    ['a, T: Sync] Chunks<&'a [T], false> => &'a [T] { |this, count|
        len: this.0.len().div_ceil(this.1),
        split: both(this.0.split_at(this.0.len().min(count * this.1)), |part| Self(part, this.1)),
        items: this.0.chunks(this.1)
    }
    ['a, T: Send] Chunks<&'a mut [T], false> => &'a mut [T] { |this, count|
        len: this.0.len().div_ceil(this.1),
        split: both(this.0.split_at_mut(this.0.len().min(count * this.1)), |part| Self(part, this.1)),
        items: this.0.chunks_mut(this.1)
    }
    ['a, T: Sync] Chunks<&'a [T], true> => &'a [T] { |this, count|
        len: this.0.len() / this.1,
        split: both(this.0.split_at(count * this.1), |part| Self(part, this.1)),
        items: this.0.chunks_exact(this.1)
    }
    ['a, T: Send] Chunks<&'a mut [T], true> => &'a mut [T] { |this, count|
        len: this.0.len() / this.1,
        split: both(this.0.split_at_mut(count * this.1), |part| Self(part, this.1)),
        items: this.0.chunks_exact_mut(this.1)
    }
    ['a, T: Sync] Windows<'a, T> => &'a [T] { |this, count|
        len: this.0.len().saturating_sub(this.1 - 1),
        split: (Self(&this.0[..this.0.len().min(count.saturating_add(this.1 - 1))], this.1), Self(&this.0[count..], this.1)),
        items: this.0.windows(this.1)
    }
    [A: Source, B: Source] Zip<A, B> => (A::Item, B::Item) { |this, count|
        len: this.0.omp_len(),
        split: {
            let (left, right) = (this.0.omp_split_at(count), this.1.omp_split_at(count));
            (Self(left.0, right.0), Self(left.1, right.1))
        },
        items: this.0.omp_items().zip(this.1.omp_items())
    }
    [S: Source] Rev<S> => S::Item { |this, count|
        len: this.0.omp_len(),
        split: {
            let cut = this.0.omp_len() - count;
            let (late, early) = this.0.omp_split_at(cut);
            (Self(early), Self(late))
        },
        items: this.0.omp_items().rev()
    }
    [S: Source] StepBy<S> => S::Item { |this, count|
        len: this.0.omp_len().div_ceil(this.1),
        split: {
            let cut = this.0.omp_len().min(count.saturating_mul(this.1));
            both(this.0.omp_split_at(cut), |part| Self(part, this.1))
        },
        items: this.0.omp_items().step_by(this.1)
    }
    [S: Source, New, F: Fn(S::Item) -> New + Clone + Send] Map<S, F> => New { |this, count|
        len: this.0.omp_len(),
        split: both(this.0.omp_split_at(count), |part| Self(part, this.1.clone())),
        items: this.0.omp_items().map(this.1)
    }
}

#[diagnostic::on_unimplemented(
    message = "a parallel loop can't run over a `{Self}`",
    note = "it takes a range of integers, a slice or an array, with `std`'s adaptors"
)]
pub trait IntoSource {
    type Source: Source;

    fn into_source(self) -> Self::Source;
}

pub fn source<S: IntoSource>(source: S) -> S::Source {
    source.into_source()
}

/// For the few large items of an iterator that can't be cut, such as the rows of a matrix.
pub fn collected<T: Send>(items: impl IntoIterator<Item = T>) -> Elements<Vec<T>> {
    Elements(Vec::from_iter(items))
}

macro_rules! into_sources {
    ($([$($generics:tt)*] $ty:ty => $source:ty = $make:expr;)*) => {$(
        impl<$($generics)*> IntoSource for $ty {
            type Source = $source;

            fn into_source(self) -> $source {
                ($make)(self)
            }
        }
    )*};
    (slices: $([$($generics:tt)*] $owner:ty),*) => {
        into_sources! {$(
            ['a, T: Sync, $($generics)*] &'a $owner => Elements<&'a [T]> = |all: Self| Elements(&all[..]);
            ['a, T: Send, $($generics)*] &'a mut $owner => Elements<&'a mut [T]> = |all: Self| Elements(&mut all[..]);
        )*}
    };
}

into_sources! {
    [T: Counter] Range<T> => Counted<T> = |range: Self| counted(range.start, range.end, range.is_empty(), 0);
    [T: Counter] RangeInclusive<T> => Counted<T> = |range: Self| counted(*range.start(), *range.end(), range.is_empty(), 1);
    [T: Counter] RangeFrom<T> => Counted<T> = |range: Self| Counted { start: range.start, count: usize::MAX };
    [T: Send, const N: usize] [T; N] => Elements<Vec<T>> = |array: Self| Elements(array.into());
}

into_sources!(slices: [] [T], [const N: usize] [T; N], [] Vec<T>, [] Box<[T]>, [] Mapped<T>);

macro_rules! slice_sources {
    ($($name:ident($($mutable:tt)?) $(size $size:ident $check:ident)? -> $source:ty = $make:path;)*) => {
        pub trait SliceSources<T> {
            $(fn $name<'a>(&'a $($mutable)? self $(, $size: usize)?) -> $source;)*

            fn omp_window<'a>(&'a mut self, capture: usize, copies: &'a mut Copies<T>) -> Window<'a, T>;

            fn omp_gather(&mut self, copies: Copies<T>);
        }

        impl<T> SliceSources<T> for [T] {
            $(#[track_caller]
            fn $name<'a>(&'a $($mutable)? self $(, $size: usize)?) -> $source {
                // `std` refuses a size of zero in its own words.
                $(let _ = self.$check($size);)?
                $make(self $(, $size)?)
            })*

            fn omp_window<'a>(&'a mut self, capture: usize, copies: &'a mut Copies<T>) -> Window<'a, T> {
                Window::new(self, capture, copies)
            }

            #[inline]
            fn omp_gather(&mut self, copies: Copies<T>) {
                copies.add_to(self);
            }
        }
    };
}

slice_sources! {
    omp_iter() -> Elements<&'a [T]> = Elements;
    omp_iter_mut(mut) -> Elements<&'a mut [T]> = Elements;
    omp_chunks() size size chunks -> Chunks<&'a [T], false> = Chunks;
    omp_chunks_mut(mut) size size chunks -> Chunks<&'a mut [T], false> = Chunks;
    omp_chunks_exact() size size chunks -> Chunks<&'a [T], true> = Chunks;
    omp_chunks_exact_mut(mut) size size chunks -> Chunks<&'a mut [T], true> = Chunks;
    omp_windows() size size windows -> Windows<'a, T> = Windows;
}
