//! `Mapped`: a buffer that can stay on a device for as long as it lives.

#![warn(missing_docs)]

use std::borrow::{Borrow, BorrowMut};
use std::ops::{Deref, DerefMut};
use std::{cell, fmt, mem, rc, slice, sync, vec};

use crate::mapping;

/// An owned buffer of fixed length, for `target_enter_data!` and `target_exit_data!`.
///
/// It derefs to a slice of the host's copy. Dropping it removes it from every device, so that no
/// later allocation at its address is taken for it. A clone has the host's elements, and is on no
/// device.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mapped<T>(Vec<T>);

impl<T> Mapped<T> {
    /// Removes the buffer from every device, without copying back, and returns the host's copy.
    pub fn into_vec(mut self) -> Vec<T> {
        mapping::check_taken_back(self.addresses());
        self.leave_devices();
        mem::take(&mut self.0)
    }

    fn leave_devices(&self) {
        mapping::forget(self.addresses());
    }

    fn addresses(&self) -> std::ops::Range<usize> {
        let elements = self.0.as_ptr_range();
        elements.start.addr()..elements.end.addr()
    }
}

impl<T> Drop for Mapped<T> {
    fn drop(&mut self) {
        self.leave_devices();
    }
}

impl<T> Default for Mapped<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: fmt::Debug> fmt::Debug for Mapped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T> Deref for Mapped<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for Mapped<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

macro_rules! as_slice {
    ($($shared:ident::$get:ident, $exclusive:ident::$get_mut:ident;)*) => {$(
        impl<T> $shared<[T]> for Mapped<T> {
            fn $get(&self) -> &[T] {
                self
            }
        }

        impl<T> $exclusive<[T]> for Mapped<T> {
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
                Self(elements.into())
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
    fn from(mapped: Mapped<T>) -> Self {
        mapped.into_vec()
    }
}

macro_rules! compare {
    ($([$($generics:tt)*] $left:ty, $right:ty;)*) => {$(
        impl<T: PartialEq, $($generics)*> PartialEq<$right> for $left {
            fn eq(&self, other: &$right) -> bool {
                self[..] == other[..]
            }
        }
    )*};
}

compare! {
    [] Mapped<T>, Vec<T>;
    [] Mapped<T>, [T];
    [] Mapped<T>, &[T];
    [const N: usize] Mapped<T>, [T; N];
    [] Vec<T>, Mapped<T>;
}

impl<T> FromIterator<T> for Mapped<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Self(Vec::from_iter(elements))
    }
}

impl<T> IntoIterator for Mapped<T> {
    type Item = T;
    type IntoIter = vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.into_vec().into_iter()
    }
}

impl<'a, T> IntoIterator for &'a Mapped<T> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T> IntoIterator for &'a mut Mapped<T> {
    type Item = &'a mut T;
    type IntoIter = slice::IterMut<'a, T>;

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

impl<T> IsMapped for Mapped<T> {}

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
