//! Copies between a view and a device buffer.

use std::ops::Range;

use omp_compiler::Location;

use super::extent::Overlap;
use super::item::{Label, Request};
use crate::data::View;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::log::{self, Info};

/// Some of a view's device bytes, and their place in a buffer.
pub(super) struct Transfer<'a> {
    pub device: &'a Device,
    pub label: Label,
    pub bytes: Range<usize>,
    pub buffer: &'a Buffer,
    pub offset: usize,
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
        }
    }

    pub fn copy_in(&self, view: &View<'_>) -> Result<()> {
        self.logged("from host to device", || {
            view.export(self.bytes.clone(), |distance, piece| {
                self.device
                    .write(self.buffer, self.offset + distance, piece)
            })
        })
        .map(|()| self.note_copy())
    }

    pub fn copy_out(&self, view: &mut View<'_>) -> Result<()> {
        self.logged("from device to host", || {
            view.import(self.bytes.clone(), |distance, piece| {
                self.device.read(self.buffer, self.offset + distance, piece)
            })
        })
        .map(|()| self.note_copy())
    }

    /// Copies into `whole`, which stands for all of the view's device bytes.
    pub fn peek(&self, whole: &mut [u8]) -> Result<()> {
        self.logged("from device to host", || {
            let piece = &mut whole[self.bytes.clone()];
            self.device.read(self.buffer, self.offset, piece)
        })
    }

    fn logged(&self, direction: &str, copy: impl FnOnce() -> Result<()>) -> Result<()> {
        let (label, bytes) = (self.label, self.bytes.len());
        // Unified memory is the host's own copy.
        if bytes == 0 || self.buffer.is_unified() {
            return Ok(());
        }
        log::info(Info::Transfer, self.device.number(), || {
            format!("Copying data {direction}, Size={bytes}, Name={label}")
        });
        copy().map_err(|error| error.context(format_args!("cannot copy {label} {direction}")))
    }
}

/// A buffer for all of the request, holding the bytes of `source` or else zeros.
pub(super) fn new_buffer(
    device: &'static Device,
    request: &Request,
    source: Option<&View<'_>>,
) -> Result<Buffer> {
    let bytes = request.extent.bytes();
    let failed = |error: crate::Error| error.context(format_args!("cannot map {}", request.label));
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
