//! `rayon`'s sources inside device code, where one thread runs them as `std`'s.

use std::slice::{Chunks, ChunksExact, ChunksExactMut, ChunksMut, Iter, IterMut, Windows};

use omp_macros::device_library;
use rayon::iter::IntoParallelIterator;

#[device_library]
#[origin(Unprobed)]
impl<C: IntoParallelIterator + IntoIterator> ParallelMethods<C> for C {
    fn into_par_iter(self) -> <C as IntoIterator>::IntoIter {
        self.into_iter()
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T> ParallelSliceMethods<T> for [T] {
    fn par_iter(&self) -> Iter<'_, T> {
        self.iter()
    }

    fn par_iter_mut(&mut self) -> IterMut<'_, T> {
        self.iter_mut()
    }

    fn par_chunks(&self, size: usize) -> Chunks<'_, T> {
        self.chunks(size)
    }

    fn par_chunks_mut(&mut self, size: usize) -> ChunksMut<'_, T> {
        self.chunks_mut(size)
    }

    fn par_chunks_exact(&self, size: usize) -> ChunksExact<'_, T> {
        self.chunks_exact(size)
    }

    fn par_chunks_exact_mut(&mut self, size: usize) -> ChunksExactMut<'_, T> {
        self.chunks_exact_mut(size)
    }

    fn par_windows(&self, size: usize) -> Windows<'_, T> {
        self.windows(size)
    }
}
