//! Ranges, and the other things that index a slice.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use omp_macros::device_library;

use super::number::DeviceFloat;

/// A range with both ends.
pub trait Bounded<T> {
    const IS_INCLUSIVE: bool;
}

impl<T> Bounded<T> for Range<T> {
    const IS_INCLUSIVE: bool = false;
}

impl<T> Bounded<T> for RangeInclusive<T> {
    const IS_INCLUSIVE: bool = true;
}

#[device_library]
impl<T: PartialOrd, R: Bounded<T>> RangeMethods<T, R> for R {
    fn contains(&self, item: &T) -> bool {
        let Range { start, end }: Range<T> = assume!(*self);
        start <= *item
            && if R::IS_INCLUSIVE {
                *item <= end
            } else {
                *item < end
            }
    }

    fn is_empty(&self) -> bool {
        let Range { start, .. }: Range<T> = assume!(*self);
        !self.contains(&start)
    }
}

// A range of integers is cloned as the iterator that it is.
#[device_library]
impl<T: DeviceFloat, R: Bounded<T> + Clone> FloatRangeMethods<T, R> for R {
    fn clone(&self) -> R {
        *self
    }
}

/// Which fields an index has. A number has none.
pub trait Indexing {
    const IS_NUMBER: bool = false;
    const HAS_START: bool = false;
    const HAS_END: bool = false;
    const HOLDS_END: bool = false;
}

macro_rules! indexing {
    ($($ty:ty: $($fact:ident)*;)*) => {$(
        impl Indexing for $ty {
            $(const $fact: bool = true;)*
        }
    )*};
}

indexing! {
    usize: IS_NUMBER;
    Range<usize>: HAS_START HAS_END;
    RangeInclusive<usize>: HAS_START HAS_END HOLDS_END;
    RangeFrom<usize>: HAS_START;
    RangeTo<usize>: HAS_END;
    RangeToInclusive<usize>: HAS_END HOLDS_END;
    RangeFull:;
}

#[device_library]
impl<I: Indexing> IndexingMethods<I> for I {
    /// Whether it can index a slice of this length.
    fn omp_is_within(&self, length: usize) -> bool {
        if I::IS_NUMBER {
            let index: usize = assume!(*self);
            return index < length;
        }
        let range: Range<usize> = assume!(*self);
        let start = if I::HAS_START { range.start } else { 0 };
        let end = if I::HAS_END { range.end } else { length };
        if I::HOLDS_END {
            end < length && start <= end + 1
        } else {
            end <= length && start <= end
        }
    }
}
