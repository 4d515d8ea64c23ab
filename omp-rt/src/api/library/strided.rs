//! What the lowering knows of arrays and matrices. None of these checks its arguments.

use omp_macros::device_library;

use super::iterator::Yielding;
use crate::data::strided::Strided;

/// `V` is a view and `P` an index, of whichever type the crate gives.
#[device_library]
#[origin(Unprobed)]
impl<A: Strided + ?Sized> StridedMethods<A> for A {
    fn omp_array_len(&self) -> usize;
    fn omp_array_dim<P>(&self) -> P;
    fn omp_array_shape(&self) -> &[usize];
    fn omp_array_holds<P>(&self, index: P) -> bool;

    /// Positions count in the order of the crate's `iter`.
    fn omp_array_index<P>(&self, position: usize) -> P;
    fn omp_array_item(&self, position: usize) -> &A::Element;
    fn omp_array_item_mut(&mut self, position: usize) -> &mut A::Element;

    /// The elements must lie in that order, with no gaps.
    fn omp_array_slice(&self) -> &[A::Element];
    fn omp_array_slice_mut(&mut self) -> &mut [A::Element];

    fn omp_array_view<V>(&self) -> V;
    fn omp_array_view_mut<V>(&mut self) -> V;
    fn omp_array_transposed<V>(&self) -> V;
    fn omp_array_block<V>(&self, start: (usize, usize), shape: (usize, usize)) -> V;
    fn omp_array_block_mut<V>(&mut self, start: (usize, usize), shape: (usize, usize)) -> V;
    fn omp_array_without<V>(&self, axis: usize, index: usize) -> V;
    fn omp_array_without_mut<V>(&mut self, axis: usize, index: usize) -> V;

    fn omp_array_sliced<C, V>(&self, cuts: C) -> V;
    fn omp_array_sliced_mut<C, V>(&mut self, cuts: C) -> V;
    /// Repeats each axis of length 1 to fit the shape, and panics if another doesn't fit.
    fn omp_array_stretched<P, V>(&self, shape: P) -> V;
    fn omp_array_each(&self) -> Yielding<&A::Element>;

    /// Whether sums must have the host's bits.
    fn omp_array_keeps_order(&self) -> bool;
    /// Refuses the region if they must, and the elements are floats.
    fn omp_array_may_reorder(&self);
}

/// `(0..count).fold(first, step)`, written out if `count` is a small constant.
#[device_library]
fn omp_array_fold<B, F: FnMut(B, usize) -> B>(count: usize, first: B, step: F) -> B;
