//! Two loops over ranges, one directly inside the other. Tasks may share out either.

use std::ops::Range;

use super::source::{Items, Source};

#[derive(Clone, Copy)]
pub struct Nest<S> {
    outer: S,
    inner: Inner,
}

/// The iterations of the inner loop that a task runs.
#[derive(Clone, Copy)]
pub struct Inner {
    skipped: usize,
    /// `None` for all of them.
    count: Option<usize>,
}

impl<S> Nest<S> {
    pub fn new(outer: S) -> Self {
        let (skipped, count) = (0, None);
        Self {
            outer,
            inner: Inner { skipped, count },
        }
    }

    #[inline]
    pub fn inner(&self) -> Inner {
        self.inner
    }
}

impl Inner {
    #[inline]
    pub fn of<T>(self, mut range: Range<T>) -> Range<T>
    where
        Range<T>: Iterator<Item = T> + Clone,
    {
        if let Some(count) = self.count {
            if let Some(last_skipped) = self.skipped.checked_sub(1) {
                range.nth(last_skipped);
            }
            range.end = range.clone().nth(count).unwrap_or(range.end);
        }
        range
    }
}

impl<S: Source + Copy> Source for Nest<S> {
    type Item = S::Item;

    fn omp_len(&self) -> usize {
        self.inner.count.unwrap_or_else(|| self.outer.omp_len())
    }

    fn omp_split_at(self, at: usize) -> (Self, Self) {
        let Some(count) = self.inner.count else {
            let (early, late) = self.outer.omp_split_at(at);
            return (Self::new(early), Self::new(late));
        };
        let part = |skipped, count| Self {
            inner: Inner {
                skipped,
                count: Some(count),
            },
            ..self
        };
        let skipped = self.inner.skipped;
        (part(skipped, at), part(skipped + at, count - at))
    }

    #[inline]
    fn omp_items(self) -> impl Items<S::Item> {
        self.outer.omp_items()
    }

    fn omp_turn_inwards(&mut self, count: usize) -> bool {
        self.inner.count = Some(count);
        true
    }
}
