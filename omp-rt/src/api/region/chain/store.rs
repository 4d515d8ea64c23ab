//! The vector that a device's items come back to, with its type erased.

use std::alloc::{self, Layout};

use super::no_room;
use crate::base::error::Result;
use crate::data::{DeviceCopy, View, Viewable, decode};

pub trait Store {
    /// Makes it `count` zeros.
    fn reset(&mut self, count: usize) -> Result<()>;
    fn view(&mut self) -> View<'_>;
    fn truncate(&mut self, count: usize);
    /// Adds the item whose numbers lie end to end in `bytes`.
    fn push_numbers(&mut self, bytes: &[u8]);
    /// Keeps as many of each `room` items as `counts` says.
    fn compact(&mut self, counts: &[u32], room: usize);
}

/// What a store has of each item.
#[derive(Clone, Copy, PartialEq)]
pub enum Holding {
    Whole,
    /// The elements of a `Vec`.
    Elements,
    /// The value in an `Ok`.
    Success,
}

/// Where a store has its rows: for each `room` elements, one more than their row's length, or 0.
#[derive(Default)]
pub struct Rows {
    pub counts: Vec<u32>,
    pub room: usize,
}

/// A store from which items of type `T` can be made.
pub trait Holder<T>: Store {
    fn holding(&self) -> Holding;
    fn into_items(self: Box<Self>, rows: &Rows) -> Vec<T>;
}

impl<T: DeviceCopy> Holder<T> for Vec<T> {
    fn holding(&self) -> Holding {
        Holding::Whole
    }

    fn into_items(self: Box<Self>, _: &Rows) -> Vec<T> {
        *self
    }
}

impl<T: DeviceCopy> Holder<Vec<T>> for Vec<T> {
    fn holding(&self) -> Holding {
        Holding::Elements
    }

    fn into_items(self: Box<Self>, rows: &Rows) -> Vec<Vec<T>> {
        let rooms = self.chunks(rows.room.max(1)).zip(&rows.counts);
        let row =
            |(room, count): (&[T], &u32)| Some(room[..count.checked_sub(1)? as usize].to_vec());
        rooms.filter_map(row).collect()
    }
}

impl<T: DeviceCopy, E> Holder<std::result::Result<T, E>> for Vec<T> {
    fn holding(&self) -> Holding {
        Holding::Success
    }

    fn into_items(self: Box<Self>, _: &Rows) -> Vec<std::result::Result<T, E>> {
        self.into_iter().map(Ok).collect()
    }
}

impl<T: DeviceCopy> Store for Vec<T> {
    fn reset(&mut self, count: usize) -> Result<()> {
        let layout = Layout::array::<T>(count).map_err(|_| no_room(count))?;
        *self = Vec::new();
        if !T::OMP_SHAPE.raw || layout.size() == 0 {
            self.try_reserve_exact(count).map_err(|_| no_room(count))?;
            self.resize(count, decode(&vec![0; T::OMP_SHAPE.layout.size]));
            return Ok(());
        }
        // Fresh pages are zeros already, so those that no item reaches cost nothing.
        // SAFETY: the size is not zero.
        let first = unsafe { alloc::alloc_zeroed(layout) };
        if first.is_null() {
            return Err(no_room(count));
        }
        // SAFETY: it is the layout of a `Vec` of this capacity, and any bytes make values of a raw type.
        *self = unsafe { Vec::from_raw_parts(first.cast(), count, count) };
        Ok(())
    }

    fn view(&mut self) -> View<'_> {
        self[..].omp_view_mut()
    }

    fn truncate(&mut self, count: usize) {
        Vec::truncate(self, count);
        self.shrink_to_fit();
    }

    fn push_numbers(&mut self, mut bytes: &[u8]) {
        let mut laid_out = vec![0; T::OMP_SHAPE.layout.size];
        for (offset, scalar) in T::data_type().scalars() {
            let own;
            (own, bytes) = bytes.split_at(scalar.bytes() as usize);
            laid_out[offset..][..own.len()].copy_from_slice(own);
        }
        self.push(decode(&laid_out));
    }

    fn compact(&mut self, counts: &[u32], room: usize) {
        let mut kept = 0;
        for (position, count) in counts.iter().enumerate() {
            let (first, count) = (position * room, *count as usize);
            match room {
                1 => self[kept] = self[first],
                _ => self.copy_within(first..first + count, kept),
            }
            kept += count;
        }
        Store::truncate(self, kept);
    }
}
