//! `Mapped`: a buffer that can stay on a device for as long as it lives.

#![warn(missing_docs)]

use std::borrow::{Borrow, BorrowMut};
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut, Index, IndexMut};
use std::{cell, cmp, fmt, mem, rc, slice, sync, vec};

use super::watch::{Span, Watch};
use omp_compiler::data_type::DataType;

use crate::data::{DeviceCopy, DeviceValue, Link, Shape, View, Viewable};
use crate::mapping;

/// An owned buffer of fixed length, for `target_enter_data!` and `target_exit_data!`.
///
/// It derefs to a slice of current elements, which are copied from a device if they are newer there.
/// Dropping it removes it from every device, so that no later allocation at its address is taken
/// for it. A clone is on no device.
pub struct Mapped<T> {
    elements: Vec<T>,
    watch: Watch<T>,
}

impl<T> Mapped<T> {
    /// Removes the buffer from every device, and returns its current elements.
    #[track_caller]
    pub fn into_vec(mut self) -> Vec<T> {
        self.watch.take_back(&mut self.elements);
        mapping::check_taken_back(self.addresses());
        self.leave_devices();
        mem::take(&mut self.elements)
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.elements.len()
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.elements.is_empty()
    }

    /// The elements as the host has them, for constructs, which do their own copying.
    #[inline]
    pub(crate) fn unwatched(&self) -> &[T] {
        &self.elements
    }

    #[inline]
    pub(crate) fn unwatched_mut(&mut self) -> &mut [T] {
        &mut self.elements
    }

    #[inline]
    fn leave_devices(&self) {
        mapping::forget(self.addresses());
    }

    #[inline]
    fn addresses(&self) -> std::ops::Range<usize> {
        let elements = self.elements.as_ptr_range();
        elements.start.addr()..elements.end.addr()
    }
}

impl<T> Drop for Mapped<T> {
    #[inline]
    fn drop(&mut self) {
        self.leave_devices();
    }
}

// SAFETY: it has no bytes on a device, and the link's view is of its own elements.
unsafe impl<T: DeviceCopy> DeviceValue for Mapped<T> {
    const OMP_SHAPE: &'static Shape = &Shape::of_link::<Self>(Link {
        // SAFETY: the caller's promise.
        follow: |mapped, mutable| unsafe {
            match mutable {
                true => mapped.cast::<Self>().as_mut().omp_view_mut().detached(),
                false => mapped.cast::<Self>().as_ref().omp_view().detached(),
            }
        },
        ..Link::exclusive::<Vec<T>>(None)
    });

    fn data_type() -> DataType {
        <Box<[T]>>::data_type()
    }
}

impl<T: DeviceCopy> Viewable for Mapped<T> {
    type Element = T;
    type Rank = ();

    #[inline]
    fn omp_view(&self) -> View<'_> {
        self.watch.view(&self.elements)
    }

    #[inline]
    fn omp_view_mut(&mut self) -> View<'_> {
        self.watch.view_mut(&mut self.elements)
    }
}

impl<T> Default for Mapped<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T: Clone> Clone for Mapped<T> {
    #[track_caller]
    fn clone(&self) -> Self {
        self.to_vec().into()
    }
}

impl<T: fmt::Debug> fmt::Debug for Mapped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}

impl<T: Eq> Eq for Mapped<T> {}

impl<T: PartialOrd> PartialOrd for Mapped<T> {
    #[track_caller]
    fn partial_cmp(&self, other: &Self) -> Option<cmp::Ordering> {
        self[..].partial_cmp(&other[..])
    }
}

impl<T: Ord> Ord for Mapped<T> {
    #[track_caller]
    fn cmp(&self, other: &Self) -> cmp::Ordering {
        self[..].cmp(&other[..])
    }
}

impl<T: Hash> Hash for Mapped<T> {
    #[track_caller]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self[..].hash(state);
    }
}

impl<T> Deref for Mapped<T> {
    type Target = [T];

    #[inline]
    #[track_caller]
    fn deref(&self) -> &[T] {
        self.watch.get(&self.elements, ..)
    }
}

impl<T> DerefMut for Mapped<T> {
    #[inline]
    #[track_caller]
    fn deref_mut(&mut self) -> &mut [T] {
        self.watch.get_mut(&mut self.elements, ..)
    }
}

impl<T, I: Span<T>> Index<I> for Mapped<T> {
    type Output = I::Output;

    #[inline]
    #[track_caller]
    fn index(&self, index: I) -> &I::Output {
        self.watch.get(&self.elements, index)
    }
}

impl<T, I: Span<T>> IndexMut<I> for Mapped<T> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut I::Output {
        self.watch.get_mut(&mut self.elements, index)
    }
}

macro_rules! as_slice {
    ($($shared:ident::$get:ident, $exclusive:ident::$get_mut:ident;)*) => {$(
        impl<T> $shared<[T]> for Mapped<T> {
            #[track_caller]
            fn $get(&self) -> &[T] {
                self
            }
        }

        impl<T> $exclusive<[T]> for Mapped<T> {
            #[track_caller]
            fn $get_mut(&mut self) -> &mut [T] {
                self
            }
        }
    )*};
}

as_slice! {
    AsRef::as_ref, AsMut::as_mut;
    Borrow::borrow, BorrowMut::borrow_mut;
}

macro_rules! from {
    ($([$($generics:tt)*] $source:ty;)*) => {$(
        impl<$($generics)*> From<$source> for Mapped<T> {
            fn from(elements: $source) -> Self {
                Self {
                    elements: elements.into(),
                    watch: Watch::new(),
                }
            }
        }
    )*};
}

from! {
    [T] Vec<T>;
    [T] Box<[T]>;
    [T, const N: usize] [T; N];
    [T: Clone] &[T];
}

impl<T> From<Mapped<T>> for Vec<T> {
    #[track_caller]
    fn from(mapped: Mapped<T>) -> Self {
        mapped.into_vec()
    }
}

macro_rules! compare {
    ($([$($generics:tt)*] $left:ty, $right:ty;)*) => {$(
        impl<T: PartialEq, $($generics)*> PartialEq<$right> for $left {
            #[track_caller]
            fn eq(&self, other: &$right) -> bool {
                self[..] == other[..]
            }
        }
    )*};
}

compare! {
    [] Mapped<T>, Mapped<T>;
    [] Mapped<T>, Vec<T>;
    [] Mapped<T>, [T];
    [] Mapped<T>, &[T];
    [const N: usize] Mapped<T>, [T; N];
    [] Vec<T>, Mapped<T>;
}

impl<T> FromIterator<T> for Mapped<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Vec::from_iter(elements).into()
    }
}

impl<T> IntoIterator for Mapped<T> {
    type Item = T;
    type IntoIter = vec::IntoIter<T>;

    #[track_caller]
    fn into_iter(self) -> Self::IntoIter {
        self.into_vec().into_iter()
    }
}

impl<'a, T> IntoIterator for &'a Mapped<T> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    #[track_caller]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T> IntoIterator for &'a mut Mapped<T> {
    type Item = &'a mut T;
    type IntoIter = slice::IterMut<'a, T>;

    #[track_caller]
    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

/// A [`Mapped`], or a pointer to one.
#[diagnostic::on_unimplemented(
    message = "`target_enter_data!` and `target_exit_data!` take a `Mapped`, not `{Self}`",
    label = "this could be freed while it is on the device",
    note = "wrap the buffer with `Mapped::from(vec)`, or use a `#[target_data(map(..))]` block"
)]
pub trait IsMapped {}

impl<T: DeviceCopy> IsMapped for Mapped<T> {}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<M: IsMapped> IsMapped for $pointer {}
    )*};
}

pointers!(&M, &mut M, Box<M>, rc::Rc<M>, sync::Arc<M>);
pointers!(
    cell::Ref<'_, M>,
    cell::RefMut<'_, M>,
    sync::MutexGuard<'_, M>
);
pointers!(sync::RwLockReadGuard<'_, M>, sync::RwLockWriteGuard<'_, M>);

/// Refuses any other buffer, at compile time.
pub fn require_mapped<M: IsMapped + ?Sized>(_: &M) {}
