//! What a parallel loop runs over, in a form that can be cut in two.
//!
//! Each part becomes one of `std`'s own iterators, so a task's loop compiles as the serial loop does.

use std::ops::{Range, RangeFrom, RangeInclusive};
use std::vec;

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

    /// How many of the first items lie evenly in memory, as a row of an array does.
    #[inline]
    fn omp_run_length(&self) -> usize {
        usize::MAX
    }

    /// The items of a source that is one such run, in a form that the optimiser can vectorise.
    #[inline]
    fn omp_run(self) -> impl Items<Self::Item> {
        self.omp_items()
    }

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

    #[track_caller]
    fn omp_omp_zip_eq<Other: Source>(self, other: Other) -> Zip<Self, Other> {
        assert!(
            self.omp_len() == other.omp_len(),
            "iterators must have the same length"
        );
        Zip(self, other)
    }

    fn omp_omp_product<Other: Source + Clone>(self, other: Other) -> Product<Self, Other> {
        Product {
            positions: 0..self.omp_len().saturating_mul(other.omp_len()),
            outer: self,
            inner: other,
        }
    }

    fn omp_cartesian_product<Other: Source + Clone>(self, other: Other) -> Product<Self, Other> {
        self.omp_omp_product(other)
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

    fn omp_copied<'a, T: Copy + 'a>(self) -> Map<Self, impl Fn(&'a T) -> T + Clone + Send>
    where
        Self: Source<Item = &'a T>,
    {
        self.omp_map(|item| *item)
    }

    fn omp_cloned<'a, T: Clone + 'a>(self) -> Map<Self, impl Fn(&'a T) -> T + Clone + Send>
    where
        Self: Source<Item = &'a T>,
    {
        self.omp_map(T::clone)
    }
}

/// The source's items, a run at a time.
#[inline]
pub fn runs<S: Source>(source: S) -> impl Iterator<Item = impl Items<S::Item>> {
    let mut rest = Some(source);
    std::iter::from_fn(move || {
        let mut run = rest.take()?;
        let length = run.omp_run_length();
        if length < run.omp_len() {
            let later;
            (run, later) = run.omp_split_at(length);
            rest = Some(later);
        }
        Some(run.omp_run())
    })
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

#[derive(Clone)]
pub struct Elements<S>(pub(super) S);
#[derive(Clone)]
pub struct Chunks<S, const EXACT: bool>(S, usize);
#[derive(Clone)]
pub struct Windows<'a, T>(&'a [T], usize);
#[derive(Clone)]
pub struct Zip<A, B>(pub(super) A, pub(super) B);
#[derive(Clone)]
pub struct Rev<S>(S);
#[derive(Clone)]
pub struct StepBy<S>(S, usize);
#[derive(Clone)]
pub struct Map<S, F>(S, F);

/// Some of the pairs of an outer and an inner item.
#[derive(Clone)]
pub struct Product<A, B> {
    outer: A,
    inner: B,
    positions: Range<usize>,
}

/// The item at `position`, which is less than the length.
#[inline]
fn item_at<S: Source + Clone>(source: &S, position: usize) -> S::Item {
    let mut rest = source.clone().omp_skip(position).omp_items();
    rest.next().expect("the position is in range")
}

macro_rules! sources {
    ($([$($generics:tt)*] $ty:ty => $item:ty {
        |$this:ident, $count:ident| len: $len:expr, split: $split:expr, items: $items:expr
        $(, run_length: $run_length:expr, run: $run:expr)?
    })*) => {$(
        impl<$($generics)*> Source for $ty {
            type Item = $item;

            #[inline]
            fn omp_len(&self) -> usize {
                let $this = self;
                $len
            }

            #[inline]
            fn omp_split_at(self, $count: usize) -> (Self, Self) {
                let $this = self;
                $split
            }

            #[inline]
            fn omp_items(self) -> impl Items<$item> {
                let $this = self;
                $items
            }

            $(#[inline]
            fn omp_run_length(&self) -> usize {
                let $this = self;
                $run_length
            }

            #[inline]
            fn omp_run(self) -> impl Items<$item> {
                let $this = self;
                $run
            })?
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
    [T: Send] Elements<vec::IntoIter<T>> => T { |this, count|
        len: this.0.len(),
        split: {
            let mut late = this.0;
            let early = Vec::from_iter(late.by_ref().take(count));
            (Self(early.into_iter()), Self(late))
        },
        items: this.0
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
        items: this.0.omp_items().zip(this.1.omp_items()),
        run_length: this.0.omp_run_length().min(this.1.omp_run_length()),
        run: this.0.omp_run().zip(this.1.omp_run())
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
        items: this.0.omp_items().map(this.1),
        run_length: this.0.omp_run_length(),
        run: this.0.omp_run().map(this.1)
    }
    [A: Source<Item: Clone> + Clone, B: Source + Clone] Product<A, B> => (A::Item, B::Item) { |this, count|
        len: this.positions.len(),
        split: {
            let Range { start, end } = this.positions;
            (Self { positions: start..start + count, ..this.clone() }, Self { positions: start + count..end, ..this })
        },
        items: {
            let width = this.inner.omp_len();
            (this.positions).map(move |at| (item_at(&this.outer, at / width), item_at(&this.inner, at % width)))
        },
        run_length: this.inner.omp_len() - this.positions.start % this.inner.omp_len().max(1),
        run: {
            let (start, width) = (this.positions.start, this.inner.omp_len().max(1));
            let outer = (!this.positions.is_empty()).then(|| item_at(&this.outer, start / width));
            let inner = this.inner.omp_skip(start % width).omp_take(this.positions.len());
            inner.omp_items().map(move |item| (outer.clone().expect("the run has items"), item))
        }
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
pub fn collected<T: Send>(items: impl IntoIterator<Item = T>) -> Elements<vec::IntoIter<T>> {
    Elements(Vec::from_iter(items).into_iter())
}

/// A variable that a loop takes by value, of which the region has only a borrow.
#[diagnostic::on_unimplemented(
    message = "a parallel loop can't run over a `{Self}`",
    note = "it takes a range of integers, a slice, an array or a `Vec` of `Clone` items, with `std`'s adaptors",
    note = "to write the elements, call `iter_mut()`"
)]
pub trait Lends {
    type Source<'a>: Source
    where
        Self: 'a;

    fn lend(&self) -> Self::Source<'_>;
}

#[diagnostic::do_not_recommend]
impl<S: IntoSource + Clone> Lends for S {
    type Source<'a>
        = S::Source
    where
        S: 'a;

    fn lend(&self) -> S::Source {
        self.clone().into_source()
    }
}

/// Clones of the elements of a slice.
#[derive(Clone)]
pub struct Clones<'a, T>(&'a [T]);

sources! {
    ['a, T: Clone + Sync] Clones<'a, T> => T { |this, count|
        len: this.0.len(), split: both(this.0.split_at(count), Self), items: this.0.iter().cloned()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Clone + Sync> Lends for Vec<T> {
    type Source<'a>
        = Clones<'a, T>
    where
        T: 'a;

    fn lend(&self) -> Clones<'_, T> {
        Clones(self)
    }
}

pub fn lent<S: Lends>(source: &S) -> S::Source<'_> {
    source.lend()
}

/// For one thread, the adaptors that the macros write in place of `rayon`'s and `itertools`'.
pub trait Products: Iterator + Sized {
    #[track_caller]
    fn omp_zip_eq<Other>(self, other: Other) -> std::iter::Zip<Self, Other::IntoIter>
    where
        Self: ExactSizeIterator,
        Other: IntoIterator<IntoIter: ExactSizeIterator>,
    {
        let other = other.into_iter();
        assert!(
            self.len() == other.len(),
            "iterators must have the same length"
        );
        self.zip(other)
    }

    fn omp_product<Other>(self, other: Other) -> impl Iterator<Item = (Self::Item, Other::Item)>
    where
        Self::Item: Clone,
        Other: IntoIterator<IntoIter: Clone>,
    {
        let other = other.into_iter();
        self.flat_map(move |outer| other.clone().map(move |inner| (outer.clone(), inner)))
    }
}

impl<I: Iterator> Products for I {}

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
    [T: Send, const N: usize] [T; N] => Elements<vec::IntoIter<T>> = collected;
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
