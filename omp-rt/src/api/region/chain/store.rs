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
