//! Copies between a view and a device buffer.

use std::ops::Range;
use std::sync::Arc;

use omp_compiler::Location;

use super::extent::Overlap;
use super::item::{Label, Request};
use super::ranges::Ranges;
use crate::base::error::Result;
use crate::base::log::{self, Info};
use crate::data::{Lattice, View};
use crate::device::profile::Activity;
use crate::device::profile::recorder::{self, Sample};
use crate::device::{Buffer, Device};

/// A driver's call takes about as long as copying this many bytes, so a read goes on over shorter gaps.
const SHORT_GAP_BYTES: usize = 32 << 10;
const MOST_READ_AHEAD: usize = 4 << 20;

/// Some of a view's device bytes, and their place in a buffer.
#[derive(Clone)]
pub(super) struct Transfer<'a> {
    pub device: &'a Device,
    pub label: Label,
    pub bytes: Range<usize>,
    pub buffer: &'a Buffer,
    pub offset: usize,
    /// Where each leaf is from `offset` on, and its size, if they are not end to end.
    pub spread: Option<(Arc<Lattice>, usize)>,
    /// The code that needs the copy, if no clause asks for it.
    pub cause: Option<Location>,
}

impl<'a> Transfer<'a> {
    pub fn new(
        device: &'a Device,
        request: &Request,
        overlap: &Overlap,
        buffer: &'a Buffer,
    ) -> Self {
        Self {
            device,
            label: request.label,
            bytes: request.start + overlap.bytes.start..request.start + overlap.bytes.end,
            buffer,
            offset: overlap.offset,
            spread: (overlap.spread.clone())
                .map(|spread| (spread, request.extent.leaf.layout.size)),
            cause: None,
        }
    }

    pub fn because_of(&self, location: Location) -> Self {
        Self {
            cause: Some(location),
            ..self.clone()
        }
    }

    /// Its bytes of the buffer.
    pub fn offsets(&self) -> impl Iterator<Item = Range<usize>> {
        (self.runs()).map(|(bytes, offset)| offset..offset + bytes.len())
    }

    /// The view's bytes whose places in the buffer are among `offsets`.
    pub fn select(&self, offsets: &Ranges) -> Ranges {
        if offsets.is_empty() {
            return Ranges::default();
        }
        let parts = self.runs().flat_map(|(bytes, offset)| {
            let byte = move |place| bytes.start + place - offset;
            (offsets.within(offset..offset + bytes.len()))
                .map(move |part| byte(part.start)..byte(part.end))
        });
        parts.collect()
    }

    /// Transfers of only those of the view's bytes that are among `wanted`.
    pub fn pieces(&self, wanted: &Ranges) -> Vec<Self> {
        if wanted.is_empty() {
            return Vec::new();
        }
        if wanted.contains(self.bytes.clone()) {
            return vec![self.clone()];
        }
        let pieces = self.runs().flat_map(|(bytes, offset)| {
            wanted.within(bytes.clone()).map(move |part| Self {
                offset: offset + part.start - bytes.start,
                bytes: part,
                spread: None,
                ..*self
            })
        });
        pieces.collect()
    }

    /// The pieces that are end to end in the buffer: the view's bytes, and their offset. What lies
    /// between may be another view's, so it is never written.
    pub fn runs(&self) -> impl Iterator<Item = (Range<usize>, usize)> {
        let is_one = self.spread.is_none() && !self.bytes.is_empty();
        let several = self.spread.iter().flat_map(move |(lattice, size)| {
            let byte = move |position| self.bytes.start + position * size;
            (lattice.runs(0..lattice.count())).map(move |(offset, run)| {
                (byte(run.start)..byte(run.end), self.offset + offset * size)
            })
        });
        (is_one
            .then(|| (self.bytes.clone(), self.offset))
            .into_iter())
        .chain(several)
    }

    pub fn copy_in(&self, view: &View<'_>) -> Result<()> {
        self.logged("from host to device", self.bytes.len(), || {
            self.runs().try_for_each(|(bytes, offset)| {
                view.export(bytes, |distance, piece| {
                    self.device.write(self.buffer, offset + distance, piece)
                })
            })
        })
        .map(|()| self.note_copy())
    }

    pub fn copy_out(&self, view: &mut View<'_>) -> Result<()> {
        self.read(view).map(|()| self.note_copy())
    }

    /// Copies out, to a view that need not be of the mapped memory.
    pub fn read(&self, view: &mut View<'_>) -> Result<()> {
        self.logged("from device to host", self.bytes.len(), || {
            match &self.spread {
                Some((lattice, size)) => self.gather(view, **lattice, *size),
                None => view.import(self.bytes.clone(), |distance, piece| {
                    self.device.read(self.buffer, self.offset + distance, piece)
                }),
            }
        })
    }

    /// Copies to the same bytes of the view in another buffer, by way of the host.
    pub fn relay(&self, target: &Transfer<'_>) -> Result<()> {
        for (bytes, offset) in self.runs() {
            let mut staging = vec![0; bytes.len()];
            self.logged("from device to host", bytes.len(), || {
                self.device.read(self.buffer, offset, &mut staging)
            })?;
            for piece in target.pieces(&bytes.clone().into()) {
                piece.logged("from host to device", piece.bytes.len(), || {
                    piece.runs().try_for_each(|(own, offset)| {
                        let data = &staging[own.start - bytes.start..][..own.len()];
                        piece.device.write(piece.buffer, offset, data)
                    })
                })?;
            }
        }
        Ok(())
    }

    /// Copies out leaves that are apart in the buffer, with one read for those that are near.
    fn gather(&self, view: &mut View<'_>, lattice: Lattice, size: usize) -> Result<()> {
        let mut staging = Vec::new();
        view.import(self.bytes.clone(), |distance, mut piece| {
            let positions = distance / size..(distance + piece.len()) / size;
            let place =
                |(offset, run): (usize, Range<usize>)| offset * size..(offset + run.len()) * size;
            let (mut runs, mut near) = (lattice.runs(positions).map(place).peekable(), Vec::new());
            while let Some(mut reach) = runs.next() {
                near.push(reach.clone());
                while let Some(run) = runs.next_if(|run| {
                    (reach.end..reach.end + SHORT_GAP_BYTES).contains(&run.start)
                        && reach.len() < MOST_READ_AHEAD
                }) {
                    reach.end = near.push_mut(run).end;
                }
                staging.resize(reach.len(), 0);
                (self.device).read(self.buffer, self.offset + reach.start, &mut staging)?;
                for run in near.drain(..) {
                    let own = piece.split_off_mut(..run.len()).expect("the runs fill it");
                    own.copy_from_slice(&staging[run.start - reach.start..][..run.len()]);
                }
            }
            Ok(())
        })
    }

    /// Copies into `whole`, which stands for all of the view's device bytes.
    pub fn peek(&self, whole: &mut [u8]) -> Result<()> {
        self.logged("from device to host", self.bytes.len(), || {
            let piece = &mut whole[self.bytes.clone()];
            self.device.read(self.buffer, self.offset, piece)
        })
    }

    fn logged(
        &self,
        direction: &str,
        bytes: usize,
        copy: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let label = self.label;
        // Unified memory is the host's own copy.
        if bytes == 0 || self.buffer.is_unified() {
            return Ok(());
        }
        log::info(Info::Transfer, self.device.number(), || {
            let cause = self.cause.map(|at| format!(", for coherence at {at}"));
            let cause = cause.unwrap_or_default();
            format!("Copying data {direction}, Size={bytes}, Name={label}{cause}")
        });
        let name = (self.cause.filter(|_| recorder::is_enabled()))
            .map(|at| format!("`{}` {direction} at {at}", label.name));
        let sample = (name.as_ref()).map(|name| Sample::start(Activity::Coherence, name, bytes));
        copy().map_err(|error| error.context(format_args!("cannot copy {label} {direction}")))?;
        sample.into_iter().for_each(|own| own.finish(self.device));
        Ok(())
    }
}

/// A buffer for all of the request, holding the bytes of `source` or else zeros.
pub(super) fn new_buffer(
    device: &'static Device,
    request: &Request,
    source: Option<&View<'_>>,
) -> Result<Buffer> {
    let bytes = request.extent.bytes();
    let failed = |error: crate::base::error::Error| {
        error.context(format_args!("cannot map {}", request.label))
    };
    let buffer = device.allocate(bytes).map_err(failed)?;
    match source {
        Some(view) => {
            Transfer::new(device, request, &request.all(), &buffer).copy_in(view)?;
        }
        None => device.zero(&buffer, 0, bytes).map_err(failed)?,
    }
    Ok(buffer)
}

/// The `LIBOMPTARGET_INFO` lines that open a construct.
pub(super) fn log_arguments<'a>(
    device: &Device,
    doing: &str,
    location: Location,
    requests: impl Iterator<Item = &'a Request>,
) {
    log::info(Info::Arguments, device.number(), || {
        let row = |request: &Request| {
            let kind = format!("{:?}", request.map.kind).to_lowercase();
            format!("\n  {kind}({})[{}]", request.label, request.extent.bytes())
        };
        let rows: String = requests.map(row).collect();
        format!("{doing} at {location} with arguments:{rows}")
    });
}
