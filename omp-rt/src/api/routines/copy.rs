//! `omp_target_memcpy` and `omp_target_memcpy_rect`.

#![warn(missing_docs)]

use std::ops::Range;

use super::{DeviceBuffer, DeviceSlice};
use crate::base::error::caller;
use crate::base::error::{Error, Result};
use crate::data::{DeviceCopy, Viewable};
use crate::device::Buffer;

/// The most of a copy between two device buffers that is on the host at once.
const RELAY_BYTES: usize = 16 << 20;

/// A slice, anything that lends one, or a [`DeviceBuffer`].
pub trait Source<T> {
    /// The elements, and the buffer that holds them if the host doesn't.
    fn omp_source(&self) -> (&[T], Option<&Buffer>);
}

/// A mutable slice, anything that lends one, or a [`DeviceBuffer`].
pub trait Destination<T> {
    fn omp_destination(&mut self) -> Place<'_, T>;
}

pub enum Place<'a, T> {
    Host(&'a mut [T]),
    Device(&'a Buffer),
}

impl<T, M: AsRef<[T]> + ?Sized> Source<T> for M {
    fn omp_source(&self) -> (&[T], Option<&Buffer>) {
        (self.as_ref(), None)
    }
}

impl<T> Source<T> for DeviceBuffer<T> {
    fn omp_source(&self) -> (&[T], Option<&Buffer>) {
        (self.omp_device_slice(), self.buffer().map(AsRef::as_ref))
    }
}

impl<T, M: AsMut<[T]> + ?Sized> Destination<T> for M {
    fn omp_destination(&mut self) -> Place<'_, T> {
        Place::Host(self.as_mut())
    }
}

impl<T> Destination<T> for DeviceBuffer<T> {
    fn omp_destination(&mut self) -> Place<'_, T> {
        match self.buffer().is_some() {
            true => Place::Device(self.buffer().expect("it was just seen")),
            false => Place::Host(self.omp_device_slice_mut()),
        }
    }
}

/// Copies `length` elements. Each side is a slice or a [`DeviceBuffer`], which knows its device.
/// Offsets count elements. If either range is out of bounds, nothing is copied.
#[track_caller]
pub fn omp_target_memcpy<T: DeviceCopy>(
    destination: &mut (impl Destination<T> + ?Sized),
    source: &(impl Source<T> + ?Sized),
    length: usize,
    destination_offset: usize,
    source_offset: usize,
) -> Result<()> {
    let (mut to, from) = (destination.omp_destination(), source.omp_source());
    let location = caller();
    check_range("destination", destination_offset, length, to.len())
        .and_then(|()| check_range("source", source_offset, length, from.0.len()))
        .and_then(|()| {
            to.fill(
                destination_offset,
                from,
                source_offset..source_offset + length,
            )
        })
        .map_err(|error| error.context(format_args!("{location}: omp_target_memcpy")))
}

/// Copies a box of `volume` elements between two row-major arrays of `N` dimensions. Each side is a
/// slice or a [`DeviceBuffer`]. If the box is out of bounds on either, nothing is copied.
#[track_caller]
pub fn omp_target_memcpy_rect<T: DeviceCopy, const N: usize>(
    destination: &mut (impl Destination<T> + ?Sized),
    source: &(impl Source<T> + ?Sized),
    volume: [usize; N],
    destination_offsets: [usize; N],
    source_offsets: [usize; N],
    destination_dimensions: [usize; N],
    source_dimensions: [usize; N],
) -> Result<()> {
    let (mut to, from) = (destination.omp_destination(), source.omp_source());
    let location = caller();
    let into = Corner(destination_offsets, destination_dimensions);
    let out_of = Corner(source_offsets, source_dimensions);
    let mut copy = || {
        into.check("destination", volume, to.len())?;
        out_of.check("source", volume, from.0.len())?;
        if volume.contains(&0) {
            return Ok(());
        }
        // The axes after the last that is cut short lie end to end on both sides.
        let is_cut = |&axis: &usize| [into.1[axis], out_of.1[axis]] != [volume[axis]; 2];
        let (outer, inner) = volume.split_at((0..N).rfind(is_cut).unwrap_or(0));
        let run: usize = inner.iter().product();
        (0..outer.iter().product()).try_for_each(|number| {
            let start = out_of.start(outer, number);
            to.fill(into.start(outer, number), from, start..start + run)
        })
    };
    copy().map_err(|error| error.context(format_args!("{location}: omp_target_memcpy_rect")))
}

/// A box's offsets in an array, and the array's dimensions.
struct Corner<const N: usize>([usize; N], [usize; N]);

impl<const N: usize> Corner<N> {
    fn check(&self, side: &str, volume: [usize; N], length: usize) -> Result<()> {
        let Self(offsets, dimensions) = self;
        let elements = dimensions
            .iter()
            .try_fold(1usize, |all, size| all.checked_mul(*size));
        if elements.is_none_or(|elements| elements > length) {
            return Err(Error::new(format!(
                "the {side} has {length} elements, too few for the dimensions {dimensions:?}"
            )));
        }
        (0..N).try_for_each(|axis| {
            check_range(side, offsets[axis], volume[axis], dimensions[axis])
                .map_err(|error| error.context(format_args!("dimension {axis}")))
        })
    }

    /// The first element of a run, of those that the `outer` axes count.
    fn start(&self, outer: &[usize], mut number: usize) -> usize {
        let (mut start, mut stride) = (0, 1);
        for axis in (0..N).rev() {
            let count = outer.get(axis).copied().unwrap_or(1);
            start += (self.0[axis] + number % count) * stride;
            (number, stride) = (number / count, stride * self.1[axis]);
        }
        start
    }
}

pub(super) fn check_range(side: &str, offset: usize, count: usize, length: usize) -> Result<()> {
    match offset.checked_add(count) {
        Some(end) if end <= length => Ok(()),
        _ => Err(Error::new(format!(
            "{count} elements at offset {offset} are out of range for the {side}, which has {length}"
        ))),
    }
}

impl<T: DeviceCopy> Place<'_, T> {
    fn len(&self) -> usize {
        match self {
            Self::Host(elements) => elements.len(),
            Self::Device(buffer) => buffer.bytes() / size_of::<T>(),
        }
    }

    /// Puts `range` of the source at `offset`. What is in a buffer has the same bytes on the host.
    fn fill(
        &mut self,
        offset: usize,
        source: (&[T], Option<&Buffer>),
        range: Range<usize>,
    ) -> Result<()> {
        let size = size_of::<T>();
        let (to, from, bytes) = (offset * size, range.start * size, range.len() * size);
        match (self, source) {
            (Self::Host(into), (elements, None)) => {
                into[offset..][..range.len()].copy_from_slice(&elements[range]);
                Ok(())
            }
            (Self::Host(into), (_, Some(buffer))) => {
                into.omp_view_mut().import(to..to + bytes, |_, piece| {
                    buffer.device().read(buffer, from, piece)
                })
            }
            (Self::Device(into), (elements, None)) => {
                elements.omp_view().export(from..from + bytes, |_, piece| {
                    into.device().write(into, to, piece)
                })
            }
            (Self::Device(into), (_, Some(buffer))) => {
                let mut relay = vec![0; bytes.min(RELAY_BYTES)];
                (0..bytes).step_by(RELAY_BYTES).try_for_each(|done| {
                    let piece = &mut relay[..RELAY_BYTES.min(bytes - done)];
                    buffer.device().read(buffer, from + done, piece)?;
                    into.device().write(into, to + done, piece)
                })
            }
        }
    }
}
