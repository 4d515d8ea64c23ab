//! Borrows of the user's data with the type erased. Host bytes move only through one of these.

use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::ptr::NonNull;
use std::slice;

use omp_compiler::data_type::DataType;

use super::{DeviceCopy, Shape};
use crate::error::Result;

/// The most device bytes that are encoded or decoded at once, unless one element is larger.
const CHUNK_BYTES: usize = 4 << 20;

/// What a region or a data directive can name. Macros call these as methods, so that autoderef
/// reaches the value or the slice behind any reference or owner.
pub trait Viewable {
    /// Its bound is on the methods, so that a bad element gets `DeviceCopy`'s own message.
    type Element;

    fn omp_view(&self) -> View<'_>
    where
        Self::Element: DeviceCopy;

    fn omp_view_mut(&mut self) -> View<'_>
    where
        Self::Element: DeviceCopy;
}

impl<T: DeviceCopy> Viewable for T {
    type Element = T;

    #[inline]
    fn omp_view(&self) -> View<'_> {
        View::new(NonNull::from(self), None, false)
    }

    #[inline]
    fn omp_view_mut(&mut self) -> View<'_> {
        View::new(NonNull::from(self), None, true)
    }
}

impl<T> Viewable for [T] {
    type Element = T;

    #[inline]
    fn omp_view(&self) -> View<'_>
    where
        T: DeviceCopy,
    {
        View::new(NonNull::from(self).cast::<T>(), Some(self.len()), false)
    }

    #[inline]
    fn omp_view_mut(&mut self) -> View<'_>
    where
        T: DeviceCopy,
    {
        let length = self.len();
        View::new(NonNull::from(self).cast::<T>(), Some(length), true)
    }
}

/// Gives a `String` the message of `DeviceCopy`, whose bound it never meets.
impl Viewable for str {
    type Element = String;

    fn omp_view(&self) -> View<'_>
    where
        for<'never> String: DeviceCopy,
    {
        unreachable!("a `String` is not `DeviceCopy`")
    }

    fn omp_view_mut(&mut self) -> View<'_>
    where
        for<'never> String: DeviceCopy,
    {
        self.omp_view()
    }
}

/// The `lo..hi` of `a[lo..hi]`, not yet checked against `a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Section {
    pub(crate) start: usize,
    pub(crate) end: Option<usize>,
}

impl Section {
    pub fn new(range: impl RangeBounds<usize>) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => Some(last.saturating_add(1)),
            Bound::Excluded(&end) => Some(end),
            Bound::Unbounded => None,
        };
        Self { start, end }
    }
}

/// A borrow of one value or of a slice.
///
/// Its "bytes" are those of the whole value or slice as a device lays it out.
pub struct View<'a> {
    first: NonNull<u8>,
    shape: &'static Shape,
    slice_length: Option<usize>,
    mutable: bool,
    borrow: PhantomData<&'a mut [u8]>,
}

impl View<'_> {
    #[inline]
    fn new<T: DeviceCopy>(first: NonNull<T>, slice_length: Option<usize>, mutable: bool) -> Self {
        Self {
            first: first.cast(),
            shape: T::OMP_SHAPE,
            slice_length,
            mutable,
            borrow: PhantomData,
        }
    }

    /// The same view, for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> View<'_> {
        View { ..*self }
    }

    /// The type of the one value, or of the slice's elements.
    pub fn element_type(&self) -> DataType {
        (self.shape.data_type)()
    }

    /// Tells element types apart without building them.
    pub fn element_id(&self) -> std::any::TypeId {
        (self.shape.id)()
    }

    /// `None` for one value, which may be an array.
    #[inline]
    pub fn slice_length(&self) -> Option<usize> {
        self.slice_length
    }

    #[inline]
    pub fn is_mutable(&self) -> bool {
        self.mutable
    }

    #[inline]
    pub fn address(&self) -> usize {
        self.first.addr().get()
    }

    /// The address, for foreign code to use.
    pub(crate) fn exposed_address(&self) -> usize {
        self.first.expose_provenance().get()
    }

    /// The size on a device.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.shape.layout.size.saturating_mul(self.length())
    }

    /// Fills `bytes`, which is as long as [`Self::bytes`], from the host's copy.
    pub fn encode(&self, bytes: &mut [u8]) {
        assert_eq!(bytes.len(), self.bytes());
        match self.raw_bytes() {
            Some(raw) => bytes.copy_from_slice(raw),
            None => self.encode_leaves(0..self.leaves(), bytes),
        }
    }

    pub(crate) fn leaf(&self) -> &'static Shape {
        self.shape.leaf()
    }

    pub(crate) fn leaves(&self) -> usize {
        self.shape.leaves().saturating_mul(self.length())
    }

    /// The element and the length that a section counts in, for a slice or an array.
    pub(crate) fn elements(&self) -> Option<(&'static Shape, usize)> {
        let slice = self.slice_length.map(|length| (self.shape, length));
        slice.or(self.shape.array)
    }

    /// Gives `bytes` of the host's copy to `sink`, in pieces, each with its distance from the start.
    pub(crate) fn export(
        &self,
        bytes: Range<usize>,
        mut sink: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        if let Some(raw) = self.raw_bytes() {
            return sink(0, &raw[bytes]);
        }
        let mut staging = Vec::new();
        for chunk in chunks(self.leaf(), bytes) {
            staging.resize(chunk.bytes, 0);
            self.encode_leaves(chunk.leaves, &mut staging);
            sink(chunk.distance, &staging[chunk.wanted])?;
        }
        Ok(())
    }

    /// Replaces `bytes` of the host's copy with what `source` puts in each piece.
    pub(crate) fn import(
        &mut self,
        bytes: Range<usize>,
        mut source: impl FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        assert!(self.mutable, "only a mutable borrow is copied back to");
        if self.shape.raw {
            // SAFETY: the borrow is exclusive, and any bytes make valid values of a raw type.
            let raw = unsafe { slice::from_raw_parts_mut(self.first.as_ptr(), self.bytes()) };
            return source(0, &mut raw[bytes]);
        }
        let mut staging = Vec::new();
        for chunk in chunks(self.leaf(), bytes) {
            staging.resize(chunk.bytes, 0);
            if chunk.wanted.len() < chunk.bytes {
                // Only some fields are on the device, and the others must keep their values.
                self.encode_leaves(chunk.leaves.clone(), &mut staging);
            }
            source(chunk.distance, &mut staging[chunk.wanted])?;
            let first = self.pointer_to(&chunk.leaves);
            // SAFETY: the borrow is exclusive, and holds these leaves.
            unsafe { (self.leaf().decode)(first, chunk.leaves.len(), &staging) };
        }
        Ok(())
    }

    #[inline]
    fn length(&self) -> usize {
        self.slice_length.unwrap_or(1)
    }

    fn raw_bytes(&self) -> Option<&[u8]> {
        // SAFETY: a raw type has no padding, and the same size on the host as on a device.
        let raw = || unsafe { slice::from_raw_parts(self.first.as_ptr(), self.bytes()) };
        self.shape.raw.then(raw)
    }

    fn encode_leaves(&self, leaves: Range<usize>, bytes: &mut [u8]) {
        bytes.fill(0);
        // SAFETY: the borrow holds these leaves.
        unsafe { (self.leaf().encode)(self.pointer_to(&leaves), leaves.len(), bytes) };
    }

    /// Panics unless the borrow holds all of `leaves`.
    fn pointer_to(&self, leaves: &Range<usize>) -> *mut u8 {
        assert!(leaves.start <= leaves.end && leaves.end <= self.leaves());
        let distance = leaves.start * self.leaf().host_size;
        self.first.as_ptr().wrapping_add(distance)
    }
}

/// Whole leaves that are encoded or decoded together.
struct Chunk {
    leaves: Range<usize>,
    bytes: usize,
    /// The part of the chunk's bytes that was asked for.
    wanted: Range<usize>,
    /// How far that part is from the first byte that was asked for.
    distance: usize,
}

fn chunks(leaf: &Shape, bytes: Range<usize>) -> impl Iterator<Item = Chunk> + use<> {
    let size = leaf.layout.size.max(1);
    let step = (CHUNK_BYTES / size).max(1);
    let end = bytes.end.div_ceil(size);
    (bytes.start / size..end).step_by(step).map(move |first| {
        let leaves = first..end.min(first + step);
        let (low, high) = (first * size, leaves.end * size);
        let start = bytes.start.max(low);
        Chunk {
            leaves,
            bytes: high - low,
            wanted: start - low..bytes.end.min(high) - low,
            distance: start - bytes.start,
        }
    })
}
