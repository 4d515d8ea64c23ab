//! Typed handles into append-only tables.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A small copyable name for an entry of an [`Arena`].
pub trait Handle: Copy {
    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $crate::ir::Handle for $name {
            fn from_index(index: usize) -> Self {
                Self(u32::try_from(index).expect("a kernel has fewer than 2^32 entries"))
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(crate) use handle;

#[derive(Clone, Debug, PartialEq)]
pub struct Arena<H, T> {
    entries: Vec<T>,
    handle: PhantomData<H>,
}

impl<H: Handle, T> Arena<H, T> {
    pub fn push(&mut self, entry: T) -> H {
        self.entries.push(entry);
        H::from_index(self.entries.len() - 1)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (H, &T)> {
        (0..).map(H::from_index).zip(&self.entries)
    }
}

impl<H, T> Default for Arena<H, T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            handle: PhantomData,
        }
    }
}

impl<H: Handle, T> Index<H> for Arena<H, T> {
    type Output = T;

    fn index(&self, handle: H) -> &T {
        &self.entries[handle.index()]
    }
}

impl<H: Handle, T> IndexMut<H> for Arena<H, T> {
    fn index_mut(&mut self, handle: H) -> &mut T {
        &mut self.entries[handle.index()]
    }
}
