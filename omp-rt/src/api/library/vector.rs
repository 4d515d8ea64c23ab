//! `Vec`s that device code makes, and the methods that change a `Vec`'s length.

use std::ops::Range;
use std::slice::SliceIndex;
use std::vec::Drain;

use omp_macros::device_library;

use super::iterator::Yielding;
use super::range::Indexing;
use crate::data::DeviceValue;
use crate::witness::operators::{self, Operator};
use crate::witness::{DeviceOperator, Type};

/// One with `length` elements that are not written yet, and room for `wanted` if the launch shows that.
#[device_library]
#[giving(Type<T>)]
fn omp_vector<T: DeviceValue>(length: usize, wanted: usize) -> Vec<T>;

/// What `vec![item; length]` stands for.
pub fn omp_filled<T: Clone>(item: T, length: usize) -> Vec<T> {
    vec![item; length]
}

#[device_library]
fn omp_filled<T: Clone + DeviceValue>(item: T, length: usize) -> Vec<T> {
    let mut all = omp_vector::<T>(length, length);
    all.fill(item);
    all
}

/// What `vec![first, second]` stands for.
pub fn omp_listed<T, const N: usize>(items: [T; N]) -> Vec<T> {
    items.into()
}

#[device_library]
fn omp_listed<T: DeviceValue, const N: usize>(items: [T; N]) -> Vec<T> {
    items.omp_copied()
}

#[device_library]
impl<T: DeviceValue, const N: usize> DeviceOperator<operators::From, [T; N]> for Vec<T> {
    fn from(items: [T; N]) -> Vec<T> {
        items.omp_copied()
    }
}

#[device_library]
impl<T: DeviceValue + Clone> DeviceOperator<operators::From, &[T]> for Vec<T> {
    fn from(items: &[T]) -> Vec<T> {
        items.to_vec()
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceValue> CopyingMethods<T> for [T] {
    fn omp_copied(&self) -> Vec<T> {
        let mut all = omp_vector::<T>(self.len(), self.len());
        for at in 0..self.len() {
            all[at] = self[at];
        }
        all
    }

    fn to_vec(&self) -> Vec<T>
    where
        T: Clone,
    {
        self.omp_require_plain_clone();
        self.omp_copied()
    }

    fn to_owned(&self) -> Vec<T>
    where
        T: Clone,
    {
        self.to_vec()
    }
}

// These are inherent in `std`, or those of the prelude's traits.
#[device_library]
impl<T: DeviceValue> VectorMethods<T> for Vec<T> {
    fn omp_set_len(&mut self, length: usize);

    fn new() -> Vec<T> {
        omp_vector::<T>(0, 0)
    }

    fn with_capacity(wanted: usize) -> Vec<T> {
        omp_vector::<T>(0, wanted)
    }

    fn clone(&self) -> Vec<T>
    where
        T: Clone,
    {
        self.to_vec()
    }

    fn reserve(&mut self, more: usize) {}

    fn push(&mut self, item: T) {
        let length = self.len();
        self.omp_set_len(length + 1);
        self[length] = item;
    }

    fn pop(&mut self) -> Option<T> {
        let last = *self.last()?;
        self.omp_set_len(self.len() - 1);
        Some(last)
    }

    fn clear(&mut self) {
        self.omp_set_len(0);
    }

    fn truncate(&mut self, length: usize) {
        self.omp_set_len(self.len().min(length));
    }

    fn resize(&mut self, length: usize, item: T)
    where
        T: Clone,
    {
        item.omp_require_plain_clone();
        self.resize_with(length, || item);
    }

    fn resize_with<F: FnMut() -> T>(&mut self, length: usize, make: F) {
        let before = self.len();
        self.omp_set_len(length);
        for at in before..length {
            self[at] = make();
        }
    }

    fn insert(&mut self, index: usize, item: T) {
        let length = self.len();
        assert!(
            index <= length,
            "insertion index (is {index}) should be <= len (is {length})"
        );
        self.omp_set_len(length + 1);
        for at in (index..length).rev() {
            self[at + 1] = self[at];
        }
        self[index] = item;
    }

    fn remove(&mut self, index: usize) -> T {
        let length = self.len();
        assert!(
            index < length,
            "removal index (is {index}) should be < len (is {length})"
        );
        let item = self[index];
        for at in index..length - 1 {
            self[at] = self[at + 1];
        }
        self.omp_set_len(length - 1);
        item
    }

    fn swap_remove(&mut self, index: usize) -> T {
        let length = self.len();
        assert!(
            index < length,
            "swap_remove index (is {index}) should be < len (is {length})"
        );
        let item = self[index];
        self[index] = self[length - 1];
        self.omp_set_len(length - 1);
        item
    }

    fn extend<I: IntoIterator>(&mut self, items: I)
    where
        Self: Extend<I::Item>,
    {
        for item in items {
            // Assigning a reference to an element copies what it points at.
            self.push(assume!(item));
        }
    }

    fn extend_from_slice(&mut self, items: &[T])
    where
        T: Clone,
    {
        items.omp_require_plain_clone();
        for at in 0..items.len() {
            self.push(items[at]);
        }
    }

    fn append(&mut self, other: &mut Vec<T>) {
        for at in 0..other.len() {
            self.push(other[at]);
        }
        other.clear();
    }

    fn split_off(&mut self, at: usize) -> Vec<T> {
        let length = self.len();
        assert!(
            at <= length,
            "`at` split index (is {at}) should be <= len (is {length})"
        );
        let rest = self[at..].omp_copied();
        self.omp_set_len(at);
        rest
    }

    fn drain<R: SliceIndex<[T], Output = [T]> + Indexing>(&mut self, range: R) -> Drain<'_, T> {
        let (taken, bounds): (_, Range<usize>) = (self[range].omp_copied(), assume!(range));
        let (start, kept) = (
            if R::HAS_START { bounds.start } else { 0 },
            self.len() - taken.len(),
        );
        for at in start..kept {
            self[at] = self[at + taken.len()];
        }
        self.omp_set_len(kept);
        assume!(taken.into_iter())
    }

    fn retain<F: FnMut(&T) -> bool>(&mut self, is_wanted: F) {
        let mut kept = 0;
        for at in 0..self.len() {
            if is_wanted(&self[at]) {
                self[kept] = self[at];
                kept += 1;
            }
        }
        self.omp_set_len(kept);
    }

    fn dedup(&mut self)
    where
        T: PartialEq,
    {
        let mut kept = self.len().min(1);
        for at in 1..self.len() {
            if !(self[at] == self[kept - 1]) {
                self[kept] = self[at];
                kept += 1;
            }
        }
        self.omp_set_len(kept);
    }
}

#[diagnostic::on_unimplemented(
    message = "device code can't collect into a `{Self}`",
    note = "collect into a `Vec`, or use `fold`"
)]
pub trait Collection<Item>: DeviceOperator<operators::Collect, Yielding<Item>> + Sized {}

#[diagnostic::do_not_recommend]
impl<T: DeviceValue> Collection<T> for Vec<T> {}

#[device_library]
impl<T: DeviceValue> DeviceOperator<operators::Collect, Yielding<T>> for Vec<T> {
    fn collect(items: Yielding<T>) -> Vec<T> {
        let (is_known, length) = items.omp_known_len();
        let mut all = omp_vector::<T>(length, length);
        if is_known {
            items.enumerate().for_each(|(at, item)| all[at] = item);
        } else {
            all.extend(items);
        }
        all
    }
}

#[device_library]
impl<I: Iterator> CollectMethods<I> for I {
    #[same_as(Operator<operators::Collect, B, Yielding<I::Item>>)]
    fn collect<B: FromIterator<I::Item> + Collection<I::Item>>(self) -> B;
}
