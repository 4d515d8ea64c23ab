//! Witnesses of messages. The host formats them, so they read exactly as Rust's do.

use std::marker::PhantomData;

use omp_compiler::lower::Witness;

use super::table::Witnessed;
use super::{Slot, Type, conjure};
use crate::data::{DeviceCopy, decode};

/// Finds, by autoderef, the value that a message shows.
pub trait Shown: Copy {
    fn omp_shown(&self) -> Self {
        *self
    }
}

impl<T: DeviceCopy> Shown for T {}

/// The scalars that the device recorded, end to end.
pub struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    pub fn next<T: DeviceCopy>(&mut self, _: Slot<Type<T>>) -> T {
        let ty = T::data_type();
        let mut bytes = vec![0; ty.layout().size];
        for (offset, scalar) in ty.scalars() {
            let recorded = self
                .0
                .split_off(..scalar.bytes() as usize)
                .expect("every scalar was recorded");
            bytes[offset..][..recorded.len()].copy_from_slice(recorded);
        }
        decode(&bytes)
    }
}

pub struct Formatter<F>(PhantomData<F>);

impl<F: Fn(&mut Reader<'_>) -> String + Copy> Witnessed for Formatter<F> {
    fn witness() -> Witness {
        Witness::Formatter(|bytes| conjure::<F>()(&mut Reader(bytes)))
    }
}

pub fn formatter<F: Fn(&mut Reader<'_>) -> String>(_: Slot<Formatter<F>>, _: F) {}
