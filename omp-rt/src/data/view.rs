//! Borrows of the user's data with the type erased. Host bytes move only through one of these.

use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;

use omp_compiler::data_type::DataType;
use omp_compiler::parts::Behaviour;

use super::{Axes, Capturable, Concrete, DeviceValue, Lattice, Parts, Scatter, Shape};
use crate::base::error::{Error, Result};

/// The most device bytes that are encoded or decoded at once, unless one element is larger.
const CHUNK_BYTES: usize = 4 << 20;
/// A value is small unless it has more scalars than this, or holds a longer array.
const MAX_VALUE_SCALARS: usize = 256;
const MAX_VALUE_ARRAY: usize = 32;

/// What a region or a data directive can name. Macros call these as methods, so that autoderef
/// reaches the value or the slice behind any reference or owner.
pub trait Viewable {
    /// Its bound is on the methods, so that a bad element gets `DeviceValue`'s own message.
    type Element;
    /// The same for an array's type of dimension.
    type Rank;

    fn omp_view(&self) -> View<'_>
    where
        Self::Element: DeviceValue,
        Self::Rank: FixedRank;

    fn omp_view_mut(&mut self) -> View<'_>
    where
        Self::Element: DeviceValue,
        Self::Rank: FixedRank;
}

#[diagnostic::on_unimplemented(
    message = "a kernel is built for one number of axes, which `{Self}` doesn't give",
    label = "not an array of `Ix0` to `Ix6`",
    note = "take a view with a fixed number, as in `a.view().into_dimensionality::<Ix3>()`"
)]
pub trait FixedRank {}

impl FixedRank for () {}

impl<T: Capturable> Viewable for T {
    type Element = T;
    type Rank = ();

    #[inline]
    fn omp_view(&self) -> View<'_> {
        View::new(NonNull::from(self), None, false)
    }

    #[inline]
    fn omp_view_mut(&mut self) -> View<'_> {
        View::new(NonNull::from(self), None, true)
    }
}

/// No type has this. For a reference, rustc gives the message of an unmet bound only if a method
/// that takes `&mut self` has that bound.
pub trait Unviewable {
    fn omp_view(&mut self) {}
}

impl<T: Capturable<std::convert::Infallible>> Unviewable for T {}

impl<T> Viewable for [T] {
    type Element = T;
    type Rank = ();

    #[inline]
    fn omp_view(&self) -> View<'_>
    where
        T: DeviceValue,
    {
        View::new(NonNull::from(self).cast::<T>(), Some(self.len()), false)
    }

    #[inline]
    fn omp_view_mut(&mut self) -> View<'_>
    where
        T: DeviceValue,
    {
        let length = self.len();
        View::new(NonNull::from(self).cast::<T>(), Some(length), true)
    }
}

/// It is not `Capturable`, since it has the methods of an iterator in place of those of data.
impl<T: DeviceValue> Viewable for Range<T> {
    type Element = T;
    type Rank = ();

    fn omp_view(&self) -> View<'_> {
        View::new(NonNull::from(self), None, false)
    }

    fn omp_view_mut(&mut self) -> View<'_> {
        View::new(NonNull::from(self), None, true)
    }
}

impl Viewable for str {
    type Element = u8;
    type Rank = ();

    #[inline]
    fn omp_view(&self) -> View<'_> {
        self.as_bytes().omp_view()
    }

    /// Text is never written, so that it stays valid.
    fn omp_view_mut(&mut self) -> View<'_> {
        self.as_bytes().omp_view()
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

/// A borrow of one value, of a slice, of an array with strides, or of a pool.
///
/// Its "bytes" are those of the whole value or slice as a device lays it out. An array counts as the
/// slice of its elements, packed. What lies between them on the host is not borrowed.
pub struct View<'a> {
    first: NonNull<u8>,
    shape: &'static Shape,
    slice_length: Option<usize>,
    axes: Option<Axes>,
    scatter: Option<Arc<Scatter>>,
    /// For a trait object or a function.
    behaviour: Option<Behaviour>,
    mutable: bool,
    in_mapped: bool,
    /// Whether it is a piece of a value, which may have others by the end of a data directive.
    in_owner: bool,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> View<'a> {
    #[inline]
    fn new<T: DeviceValue>(first: NonNull<T>, slice_length: Option<usize>, mutable: bool) -> Self {
        // SAFETY: each caller has such a borrow.
        unsafe { Self::from_raw(first.cast(), T::OMP_SHAPE, slice_length, mutable) }
    }

    /// # Safety
    /// `first` points to one value of this shape, or to `slice_length`. They stay borrowed, and
    /// exclusively if `mutable`.
    #[inline]
    pub unsafe fn from_raw(
        first: NonNull<u8>,
        shape: &'static Shape,
        slice_length: Option<usize>,
        mutable: bool,
    ) -> Self {
        Self {
            first,
            shape,
            slice_length,
            axes: None,
            scatter: None,
            behaviour: None,
            mutable,
            in_mapped: false,
            in_owner: false,
            borrow: PhantomData,
        }
    }

    /// # Safety
    /// The same as for [`Self::from_raw`] holds of each run, whose address has been exposed.
    pub(super) unsafe fn scattered(self, scatter: Arc<Scatter>) -> Self {
        let scatter = Some(scatter);
        Self { scatter, ..self }
    }

    /// # Safety
    /// The data stay borrowed while the result is used.
    pub(crate) unsafe fn detached(self) -> View<'static> {
        View {
            borrow: PhantomData,
            ..self
        }
    }

    pub(crate) fn nothing() -> Self {
        ().omp_view()
    }

    /// The same value as a trait object or a function.
    pub fn behaving(self, behaviour: Behaviour) -> Self {
        let behaviour = Some(behaviour);
        Self { behaviour, ..self }
    }

    pub(super) fn concrete(&self) -> Option<Concrete> {
        let (shape, behaviour) = (self.shape, self.behaviour?);
        Some(Concrete { shape, behaviour })
    }

    pub(super) fn without_concrete(self) -> Self {
        Self {
            behaviour: None,
            ..self
        }
    }

    /// Whether it must be taken apart before a device can have it.
    #[inline]
    pub fn has_parts(&self) -> bool {
        !(self.shape.is_plain || self.in_owner) || self.behaviour.is_some()
    }

    /// What a data directive maps of it.
    pub(crate) fn into_buffers(self) -> Vec<Self> {
        match self.has_parts() {
            true => Parts::of(self).into_buffers().collect(),
            false => vec![self],
        }
    }

    pub(crate) fn of_owner(self) -> Self {
        Self {
            in_owner: true,
            ..self
        }
    }

    #[inline]
    pub(crate) fn is_in_owner(&self) -> bool {
        self.in_owner
    }

    /// Some of the elements of a slice or an array, if it has them.
    pub(crate) fn narrowed(self, Section { start, end }: Section) -> Option<Self> {
        let (element, length) = self.elements()?;
        let end = end.unwrap_or(length);
        (start <= end && end <= length && self.scatter.is_none()).then(|| Self {
            // SAFETY: it is at most one past the last element.
            first: unsafe { self.first.add(start * element.host_size) },
            shape: element,
            slice_length: Some(end - start),
            axes: None,
            ..self
        })
    }

    /// Whether it is one value that can go as kernel arguments, where the analysis can see it.
    pub(crate) fn is_small(&self) -> bool {
        let is_large = |ty: DataType| {
            let mut is_long = |ty: &DataType| {
                matches!(ty, DataType::Array(..)) && ty.scalar_count() > MAX_VALUE_ARRAY
            };
            ty.scalar_count() > MAX_VALUE_SCALARS || ty.contains(&mut is_long)
        };
        self.slice_length.is_none()
            && (self.bytes() <= MAX_VALUE_ARRAY || !is_large(self.element_type()))
    }

    pub(super) fn first(&self) -> NonNull<u8> {
        self.first
    }

    pub(super) fn shape(&self) -> &'static Shape {
        self.shape
    }

    #[inline]
    pub(crate) fn scatter(&self) -> Option<&Arc<Scatter>> {
        self.scatter.as_ref()
    }

    /// # Safety
    /// From `origin`, every index of `axes` leads to an element that stays borrowed, and borrowed
    /// exclusively if `mutable`.
    pub unsafe fn of_array<T: DeviceValue>(origin: *const T, axes: Axes, mutable: bool) -> Self {
        let lowest = origin.cast_mut().wrapping_sub(axes.origin(&axes.strides));
        let first = NonNull::new(lowest).unwrap_or(NonNull::dangling());
        Self {
            axes: Some(axes),
            ..Self::new(first, Some(axes.pack().0.count()), mutable)
        }
    }

    #[inline]
    pub(crate) fn axes(&self) -> Option<&Axes> {
        self.axes.as_ref()
    }

    /// Where the leaves are on the host, if they are not end to end.
    #[inline]
    pub(crate) fn gaps(&self) -> Option<Lattice> {
        let elements = self.axes()?.pack().0;
        (elements.has_gaps() && self.shape.host_size > 0)
            .then(|| elements.divided(self.element_leaves()))
    }

    pub(crate) fn element_leaves(&self) -> usize {
        self.shape.leaves()
    }

    /// The same view, for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> View<'_> {
        View {
            scatter: self.scatter.clone(),
            ..*self
        }
    }

    #[inline]
    pub(crate) fn shared(&self) -> View<'_> {
        View {
            scatter: self.scatter.clone(),
            mutable: false,
            ..*self
        }
    }

    pub(crate) fn into_shared(self) -> Self {
        Self {
            mutable: false,
            ..self
        }
    }

    /// The type of the one value, or of the slice's elements.
    pub fn element_type(&self) -> DataType {
        self.shape.stored_type()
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

    pub(crate) fn of_mapped(self) -> Self {
        Self {
            in_mapped: true,
            ..self
        }
    }

    /// Whether it is all of a `Mapped`, which sees for itself what the host does with it.
    #[inline]
    pub(crate) fn is_in_mapped(&self) -> bool {
        self.in_mapped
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

    /// With its address, tells it from the other views that start there.
    #[inline]
    pub(crate) fn signature(&self) -> usize {
        match self.has_parts() {
            true => !(self.shape.host_size * self.length()),
            false => self.bytes(),
        }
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
        (slice.or(self.shape.array)).filter(|_| self.axes().is_none_or(Axes::is_like_slice))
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

    /// Whether `bytes` of the host's copy are all zeros, as a device lays them out.
    pub(crate) fn is_zero(&self, bytes: Range<usize>) -> bool {
        const ZEROS: &[u8] = &[0; 4096];
        let is_zero = |piece: &[u8]| {
            piece
                .chunks(ZEROS.len())
                .all(|own| *own == ZEROS[..own.len()])
        };
        let stop_at_other = |_, piece: &[u8]| is_zero(piece).then_some(()).ok_or(Error::new(""));
        self.export(bytes, stop_at_other).is_ok()
    }

    /// Replaces `bytes` of the host's copy with what `source` puts in each piece.
    pub(crate) fn import(
        &mut self,
        bytes: Range<usize>,
        mut source: impl FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        assert!(self.mutable, "only a mutable borrow is copied back to");
        if self.is_raw() {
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
            let leaf = self.leaf();
            for (first, count, bytes) in self.runs(chunk.leaves) {
                let bytes = &staging[bytes];
                // SAFETY: the borrow is exclusive, and holds these leaves. Any bytes make raw ones.
                unsafe {
                    match leaf.raw {
                        true => first.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()),
                        false => (leaf.decode)(first, count, bytes),
                    }
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn length(&self) -> usize {
        self.slice_length.unwrap_or(1)
    }

    /// Whether the host has all of the device's bytes, as they are and in one piece.
    #[inline]
    fn is_raw(&self) -> bool {
        self.shape.raw && self.scatter.is_none() && self.gaps().is_none()
    }

    fn raw_bytes(&self) -> Option<&[u8]> {
        // SAFETY: a raw type has no padding, and the same size on the host as on a device.
        let raw = || unsafe { slice::from_raw_parts(self.first.as_ptr(), self.bytes()) };
        self.is_raw().then(raw)
    }

    fn encode_leaves(&self, leaves: Range<usize>, bytes: &mut [u8]) {
        bytes.fill(0);
        let leaf = self.leaf();
        for (first, count, own) in self.runs(leaves) {
            let bytes = &mut bytes[own];
            // SAFETY: the borrow holds these leaves, and raw ones have no padding.
            unsafe {
                match leaf.raw {
                    true => first.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()),
                    false => (leaf.encode)(first, count, bytes),
                }
            }
        }
    }

    /// The pieces of `leaves` that are end to end on the host: where each starts, how many leaves
    /// it has, and its share of their device bytes. Panics unless the borrow holds them all.
    fn runs(&self, leaves: Range<usize>) -> impl Iterator<Item = (*mut u8, usize, Range<usize>)> {
        assert!(leaves.start <= leaves.end && leaves.end <= self.leaves());
        let (leaf, lattice) = (
            self.leaf(),
            self.gaps().unwrap_or(Lattice::run(self.leaves())),
        );
        let byte = move |position: usize| (position - leaves.start) * leaf.layout.size;
        let in_place = self.scatter.is_none().then(|| lattice.runs(leaves.clone()));
        let in_place = (in_place.into_iter().flatten()).map(move |(offset, run)| {
            (
                self.first.as_ptr().wrapping_add(offset * leaf.host_size),
                run,
            )
        });
        let scattered =
            (self.scatter.iter()).flat_map(move |own| own.holding(leaves.start..leaves.end));
        let scattered = scattered.map(|run| {
            let first = std::ptr::with_exposed_provenance_mut(run.address);
            (first, run.start..run.start + run.leaves)
        });
        (in_place.chain(scattered))
            .map(move |(first, run)| (first, run.len(), byte(run.start)..byte(run.end)))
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
