//! A written value with an `Index` of its own. Nothing is known of its parts, so one task has it all.

use std::ops::{Deref, DerefMut, Index, IndexMut};

use super::histogram::Copies;
use super::window::{Unpacks, Windows};
use crate::witness::{Describe, DeviceOperator, operators};
use omp_compiler::plan::HostPlan;

pub struct Whole<'a, T>(&'a mut T);

/// `#[derive(DeviceCopy)]` implements it.
pub trait Undivided: Sized {
    fn omp_window(&mut self, _: usize, _: &mut Copies<()>) -> Whole<'_, Self> {
        Whole(self)
    }

    fn omp_gather(&mut self, _: Copies<()>) {}
}

#[cfg(feature = "nalgebra")]
impl<T: nalgebra::Scalar, const D: usize> Undivided for nalgebra::Point<T, D> {}

/// The length of a slice is asked once, before the loop. One of the user's own could change in it.
#[diagnostic::on_unimplemented(
    message = "a parallel loop that writes a `{Self}` by index can't call its `len`",
    note = "call it before the region"
)]
pub trait HasFixedLength {}

impl<T> Whole<'_, T> {
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize
    where
        T: HasFixedLength,
    {
        unreachable!("nothing meets the bound")
    }
}

impl<T> Deref for Whole<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0
    }
}

impl<T> DerefMut for Whole<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0
    }
}

impl<T: Index<I>, I> Index<I> for Whole<'_, T> {
    type Output = T::Output;

    #[track_caller]
    fn index(&self, index: I) -> &T::Output {
        &self.0[index]
    }
}

impl<T: IndexMut<I>, I> IndexMut<I> for Whole<'_, T> {
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut T::Output {
        &mut self.0[index]
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeviceOperator<operators::Index, I>, I> DeviceOperator<operators::Index, I>
    for Whole<'_, T>
{
    fn describer() -> impl Describe {
        T::describer()
    }
}

impl<T> Unpacks for Whole<'_, T> {
    type Elements = ();

    fn unpack(&mut self) {}

    #[inline]
    fn repack(self, (): ()) -> Self {
        self
    }
}

impl<T: Send, Rest: Windows> Windows for (Whole<'_, T>, Rest) {
    fn can_split(&self, _: &HostPlan) -> bool {
        false
    }

    fn binned(&self, _: &HostPlan) -> usize {
        0
    }

    fn make_copies(&mut self, _: &HostPlan, _: usize) {}

    fn split_at(self, _: &HostPlan, _: usize, _: usize) -> (Self, Self) {
        unreachable!("it said that it can't be split")
    }
}
