//! The part of a written array that one task owns, indexed as the whole array is.
//!
//! Strides keep such parts from being slices. So the elements are numbered, each window owns a range
//! of the numbers, and every access is checked against that range, whatever the analysis has proved.

use std::marker::PhantomData;
use std::ops::{Deref, Index, IndexMut, Range};

use super::array_source::Walk;
use super::histogram::Copies;
use super::window::{Unpacks, Windows, steps, update};
use crate::data::strided::{Coordinates, StridedMut};
use crate::data::{Axes, DeviceCopy, MAX_RANK};
use crate::witness::{Describe, DeviceOperator, Table, operators};
use omp_compiler::plan::HostPlan;

/// It derefs to the array's outline, which answers questions of shape.
pub struct ArrayWindow<'a, A: StridedMut + ?Sized> {
    /// From here, `axes` lead to the elements whose numbers are `owned`, and nothing else uses those.
    origin: *mut A::Element,
    axes: Axes,
    numbering: [usize; MAX_RANK],
    owned: Range<usize>,
    block: Block,
    outline: A::Outline,
    capture: usize,
    /// Where to make the tasks' copies of a histogram, and then those of this window's tasks.
    store: Option<&'a mut Copies<A::Element>>,
    copies: &'a mut [Vec<A::Element>],
    borrow: PhantomData<&'a mut A::Element>,
}

/// The indices that a window may own, as a range on each axis. The optimiser can count a loop's steps
/// up to such a bound, and so vectorise the loop.
#[derive(Clone, Copy)]
struct Block {
    firsts: [usize; MAX_RANK],
    lengths: [usize; MAX_RANK],
    /// Whether it owns only some of them.
    is_ragged: bool,
}

impl Block {
    fn of(axes: &Axes, numbering: &[usize; MAX_RANK], owned: &Range<usize>) -> Self {
        let (firsts, lengths, is_ragged) =
            ([0; MAX_RANK], axes.lengths, *owned != (0..axes.count()));
        let mut block = Self {
            firsts,
            lengths,
            is_ragged,
        };
        let slowest = (0..axes.rank)
            .filter(|axis| lengths[*axis] > 1)
            .max_by_key(|axis| numbering[*axis]);
        if let Some(axis) = slowest.filter(|_| is_ragged)
            && let step @ 1.. = numbering[axis]
            && owned.start.is_multiple_of(step)
            && owned.end.is_multiple_of(step)
        {
            (block.firsts[axis], block.lengths[axis]) = (owned.start / step, owned.len() / step);
            block.is_ragged = false;
        }
        block
    }
}

// SAFETY: it stands for a `&mut` to each of its elements.
unsafe impl<A: StridedMut<Element: Send> + ?Sized> Send for ArrayWindow<'_, A> {}

impl<'a, A: StridedMut + ?Sized> ArrayWindow<'a, A> {
    pub(super) fn new(array: &'a mut A, capture: usize, store: &'a mut Copies<A::Element>) -> Self {
        let (axes, outline) = (array.omp_axes(), array.omp_outline());
        let (numbering, owned) = (axes.numbering(None), 0..axes.count());
        Self {
            origin: array.omp_origin_mut(),
            axes,
            numbering,
            block: Block::of(&axes, &numbering, &owned),
            owned,
            outline,
            capture,
            store: Some(store),
            copies: &mut [],
            borrow: PhantomData,
        }
    }

    /// Panics unless the element is this window's.
    #[track_caller]
    #[inline]
    fn element<I: Coordinates<A::Outline>>(&self, index: I) -> *mut A::Element
    where
        A::Outline: Index<I>,
    {
        let (mut number, mut offset) = (0, 0);
        for axis in 0..A::RANK {
            let coordinate = index.omp_coordinate(&self.outline, axis);
            if coordinate.wrapping_sub(self.block.firsts[axis]) >= self.block.lengths[axis] {
                outside(self.outline.clone(), index);
            }
            number += coordinate * self.numbering[axis];
            offset += coordinate.cast_signed() * self.axes.strides[axis];
        }
        if self.block.is_ragged && !self.owned.contains(&number) {
            outside(self.outline.clone(), index);
        }
        self.origin.wrapping_offset(offset)
    }
}

/// Panics in the crate's own words if `index` is out of range. A reference to the window's outline
/// would keep the window out of registers.
#[cold]
#[track_caller]
fn outside<I>(outline: impl Index<I>, index: I) -> ! {
    let _ = &outline[index];
    unreachable!("the analysis proved that each iteration stays in its own part of the array")
}

impl<A: StridedMut + ?Sized> Deref for ArrayWindow<'_, A> {
    type Target = A::Outline;

    fn deref(&self) -> &A::Outline {
        &self.outline
    }
}

impl<A: StridedMut<Outline: Index<I>> + ?Sized, I: Coordinates<A::Outline>> Index<I>
    for ArrayWindow<'_, A>
{
    type Output = A::Element;

    #[track_caller]
    #[inline]
    fn index(&self, index: I) -> &A::Element {
        // SAFETY: the window owns the element.
        unsafe { &*self.element(index) }
    }
}

impl<A: StridedMut<Outline: Index<I>> + ?Sized, I: Coordinates<A::Outline>> IndexMut<I>
    for ArrayWindow<'_, A>
{
    #[track_caller]
    #[inline]
    fn index_mut(&mut self, index: I) -> &mut A::Element {
        // SAFETY: the window owns the element, and is borrowed exclusively.
        unsafe { &mut *self.element(index) }
    }
}

#[diagnostic::do_not_recommend]
impl<A: StridedMut + ?Sized, I> DeviceOperator<operators::Index, I> for ArrayWindow<'_, A> {
    fn describer() -> impl Describe {
        Table::builtin
    }
}

impl<A: StridedMut + ?Sized> Unpacks for ArrayWindow<'_, A> {
    type Elements = ();

    fn unpack(&mut self) {}

    #[inline]
    fn repack(self, (): ()) -> Self {
        self
    }
}

impl<'a, A: StridedMut<Element: DeviceCopy> + ?Sized> ArrayWindow<'a, A> {
    /// Only a window that is still whole has a `store`, so no two parts number differently.
    fn prepare(&mut self, plan: &HostPlan, tasks: usize) {
        let Some(store) = self.store.take() else {
            return;
        };
        let slowest = plan.slowest_axes.iter().find(|own| own.0 == self.capture);
        self.numbering = self.axes.numbering(slowest.map(|own| own.1));
        if let Some(update) = update::<A::Element>(plan, self.capture) {
            let walk = Walk::new(self.origin, self.axes);
            // SAFETY: the window owns every element.
            let elements = (0..self.axes.count()).map(|position| unsafe { *walk.at(position) });
            self.copies = store.make(&Vec::from_iter(elements), update, tasks);
        }
    }

    fn part(&self, owned: Range<usize>, copies: &'a mut [Vec<A::Element>]) -> Self {
        Self {
            block: Block::of(&self.axes, &self.numbering, &owned),
            owned,
            outline: self.outline.clone(),
            store: None,
            copies,
            ..*self
        }
    }

    fn split_at(mut self, plan: &HostPlan, iteration: usize, tasks: usize) -> [Self; 2] {
        let copies = std::mem::take(&mut self.copies);
        let part = |owned, copies| self.part(owned, copies);
        let Some((first, stride)) = steps::<A::Element>(plan, self.capture) else {
            let sides: [_; 2] = copies.split_at_mut(tasks).into();
            return sides.map(|copies| match copies {
                [own] if own.len() == self.axes.count() => {
                    let mut window = part(0..own.len(), &mut [][..]);
                    window.origin = own.as_mut_ptr();
                    window.axes.strides = self.axes.numbered(None).strides;
                    window
                }
                _ => part(0..0, copies),
            });
        };
        let Range { start, end } = self.owned;
        let cut = stride.saturating_mul(iteration).saturating_add(first);
        let cut = cut.clamp(start, end);
        [part(start..cut, &mut []), part(cut..end, &mut [])]
    }
}

impl<A: StridedMut<Element: DeviceCopy> + ?Sized, Rest: Windows> Windows
    for (ArrayWindow<'_, A>, Rest)
{
    fn can_split(&self, plan: &HostPlan) -> bool {
        (steps::<A::Element>(plan, self.0.capture).is_some()
            || update::<A::Element>(plan, self.0.capture).is_some())
            && self.1.can_split(plan)
    }

    fn binned(&self, plan: &HostPlan) -> usize {
        let bytes = self.0.axes.count() * size_of::<A::Element>();
        let own = update::<A::Element>(plan, self.0.capture)
            .map(|(_, scalar)| bytes / scalar.bytes() as usize);
        own.unwrap_or(0) + self.1.binned(plan)
    }

    fn make_copies(&mut self, plan: &HostPlan, tasks: usize) {
        self.0.prepare(plan, tasks);
        self.1.make_copies(plan, tasks);
    }

    fn split_at(self, plan: &HostPlan, iteration: usize, tasks: usize) -> (Self, Self) {
        let [early, late] = self.0.split_at(plan, iteration, tasks);
        let rest = self.1.split_at(plan, iteration, tasks);
        ((early, rest.0), (late, rest.1))
    }
}
