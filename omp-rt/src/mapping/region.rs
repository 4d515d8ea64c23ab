//! A region's data on its device.
//!
//! A region never changes the table. Its borrows keep resident data from being unmapped with a copy
//! back, so it needs no count. What is not resident gets a buffer that only this region knows, so
//! regions on any threads may read overlapping memory.

use std::sync::Arc;

use omp_compiler::Location;

use super::coherence::{Replicas, fill_private};
use super::extent::{Extent, Overlap};
use super::item::{Item, MapKind, Request};
use super::receipt::Receipt;
use super::table::{Resident, Role, Table, is_in_any_table, mismatch};
use super::transfer::{Transfer, log_arguments, new_buffer};
use crate::base::error::{Error, Result};
use crate::data::{Placement, View};
use crate::device::tasks::Access;
use crate::device::{Buffer, Device};

/// The captures of one run of a region. Dropping it copies nothing back.
pub struct RegionData<'a> {
    device: &'static Device,
    location: Location,
    captures: Vec<Capture<'a>>,
    receipt: Option<Receipt>,
}

struct Capture<'a> {
    view: View<'a>,
    request: Request,
    overlap: Overlap,
    storage: Storage,
    /// Whether host code may read what the region writes, with no warning.
    is_exposed: bool,
}

enum Storage {
    Resident(Resident),
    Own(Arc<Buffer>),
    /// The buffer of this earlier capture, which reads the same memory.
    Twin(usize),
}

/// The bytes of a capture that are on the device, counted from the start of the whole capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub start: usize,
    pub end: usize,
    /// What to add to a byte's offset in the capture, wrapping, for its offset in the buffer.
    pub shift: usize,
}

impl<'a> RegionData<'a> {
    /// Puts the items on the device. They are then known by their positions.
    pub fn map(
        device: &'static Device,
        location: Location,
        items: impl IntoIterator<Item = Item<'a>>,
    ) -> Result<Self> {
        Self::map_with(device, location, items, None)
    }

    /// The same, and has the receipt cover the items.
    pub(crate) fn map_with(
        device: &'static Device,
        location: Location,
        items: impl IntoIterator<Item = Item<'a>>,
        receipt: Option<Receipt>,
    ) -> Result<Self> {
        let items = items.into_iter();
        let (least, most) = items.size_hint();
        let mut data = Self {
            device,
            location,
            captures: Vec::with_capacity(most.unwrap_or(least)),
            receipt,
        };
        let table = Table::of(device);
        for item in items {
            let request = item.request(location)?;
            data.add(table, item, request)
                .map_err(|error| error.context(location))?;
        }
        let requests = data.captures.iter().map(|capture| &capture.request);
        log_arguments(device, "Entering OpenMP kernel", location, requests);
        Ok(data)
    }

    pub fn buffer(&self, capture: usize) -> &Buffer {
        self.shared_buffer(capture)
    }

    pub(crate) fn shared_buffer(&self, capture: usize) -> &Arc<Buffer> {
        match &self.captures[capture].storage {
            Storage::Resident(found) => {
                (found.mapping.buffer()).expect("`map` saw the bytes arrive")
            }
            Storage::Own(buffer) => buffer,
            Storage::Twin(earlier) => self.shared_buffer(*earlier),
        }
    }

    /// `None` if all of the capture is on the device, from the start of its buffer.
    pub fn window(&self, capture: usize) -> Option<Window> {
        let capture = &self.captures[capture];
        let window = capture.window();
        let is_all = capture.overlap.bytes.len() == capture.view.bytes();
        (!is_all || window.shift != 0).then_some(window)
    }

    /// For an array, where its elements are.
    pub(crate) fn placement(&self, capture: usize) -> Option<Placement> {
        let Capture { view, overlap, .. } = &self.captures[capture];
        Some((view.axes()?).placement(overlap.spread.as_deref(), view.element_leaves()))
    }

    /// Whether a data construct keeps the capture on the device.
    pub fn is_resident(&self, capture: usize) -> bool {
        matches!(self.captures[capture].storage, Storage::Resident(_))
    }

    pub(crate) fn is_all_resident(&self) -> bool {
        (0..self.captures.len()).all(|capture| self.is_resident(capture))
    }

    /// The buffer of a resident capture of which each run of the region copies nothing.
    pub(crate) fn resident_buffer(&self, position: usize) -> Option<&Arc<Buffer>> {
        let capture = &self.captures[position];
        let is_copied = capture.comes_back() || capture.is_exposed || capture.request.map.always_to;
        (self.is_resident(position) && !is_copied).then(|| self.shared_buffer(position))
    }

    /// `None` unless mapping the items has found all of them in place, and has changed nothing.
    pub(crate) fn take_receipt(&mut self) -> Option<Receipt> {
        let is_in_place = (0..self.captures.len()).all(|at| self.resident_buffer(at).is_some());
        (self.receipt.take()).filter(|own| is_in_place && own.holds() && !self.device.is_checked())
    }

    /// What the region does to resident data.
    pub(crate) fn accesses(&self) -> impl Iterator<Item = Access> {
        self.captures.iter().filter_map(Capture::access)
    }

    /// Those of its accesses whose bytes another variable may be associated with.
    pub(crate) fn aliased_accesses(&self) -> impl Iterator<Item = Access> {
        let may_have_alias = |capture: &&Capture<'_>| match &capture.storage {
            Storage::Resident(found) => found.mapping.role != Role::Directive,
            _ => false,
        };
        (self.captures.iter().filter(may_have_alias)).filter_map(Capture::access)
    }

    /// Whether a task can run it: it needs the host's memory no longer.
    pub(crate) fn may_detach(&self) -> bool {
        self.captures.iter().enumerate().all(|(position, capture)| {
            !capture.comes_back() && !capture.is_exposed && !self.buffer(position).is_unified()
        })
    }

    /// Copies back what the clauses ask for, after everything that was submitted to the device.
    pub fn finish(mut self) -> Result<()> {
        for at in 0..self.captures.len() {
            if self.captures[at].request.map.kind == MapKind::Prefix {
                let mut length = [0; size_of::<usize>()];
                self.captures[at - 1].view.encode(&mut length);
                let Capture { view, overlap, .. } = &mut self.captures[at];
                let bytes =
                    usize::from_le_bytes(length).saturating_mul(view.element_type().layout().size);
                overlap.bytes.end = overlap.bytes.end.min(bytes);
            }
            (self.captures[at].finish(self.device, self.location))
                .map_err(|error| error.context(self.location))?;
        }
        Ok(())
    }

    fn add(&mut self, table: &Table, item: Item<'a>, request: Request) -> Result<()> {
        let (mut view, entries) = (item.view, table.read());
        let mut found = match item.map {
            Some(_) => entries.find_whole(&request),
            None => entries.find_part(&request),
        };
        let is_whole = |own: &Resident| own.holds_all_of(&request);
        if !(found.as_ref()).is_ok_and(|found| found.as_ref().is_none_or(is_whole))
            && ((!view.is_mutable() && entries.is_shared_with_threads(&request))
                || entries.has_owner_in_the_way(&request))
        {
            found = Ok(None);
        }
        drop(entries);
        let (overlap, storage) = match found? {
            Some(found) => (found.overlap.clone(), Storage::Resident(found)),
            None => (request.all(), self.private_storage(&mut view, &request)?),
        };
        let mut capture = Capture {
            view,
            request,
            overlap,
            storage,
            is_exposed: false,
        };
        if let Storage::Resident(found) = &capture.storage {
            let (mapping, request) = (&found.mapping, &capture.request);
            let (spread, leaves) = (
                capture.overlap.spread.as_ref(),
                capture.view.element_leaves(),
            );
            if !(capture.window().shift).is_multiple_of(request.extent.leaf.layout.align)
                || spread.is_some_and(|spread| !spread.is_aligned_to(leaves))
            {
                return Err(mismatch(request, mapping));
            }
            let buffer = mapping.buffer()?;
            if mapping.role != Role::Directive {
                self.refuse_alias(&capture)?;
            }
            if request.map.always_to {
                found.copy_in(self.device, request, &capture.view)?;
            }
            if let Some(replica) = found.replica(self.device, request) {
                if let Some(receipt) = &mut self.receipt {
                    receipt.cover(&replica.state().changes);
                }
                capture.is_exposed = replica.lend_to_device(&capture.view, self.location)?;
            }
            if mapping.role == Role::Directive {
                Transfer::new(self.device, request, &capture.overlap, buffer)
                    .observe(&capture.view);
            }
        }
        self.captures.push(capture);
        Ok(())
    }

    /// Borrows keep variables apart on the host, but two may be associated with one buffer.
    fn refuse_alias(&self, capture: &Capture<'_>) -> Result<()> {
        let is_alias = |other: &&Capture<'_>| {
            let both = capture.access().zip(other.access());
            let is_same_mapping = matches!((&capture.storage, &other.storage),
                (Storage::Resident(own), Storage::Resident(other)) if Arc::ptr_eq(&own.mapping, &other.mapping));
            !is_same_mapping && both.is_some_and(|(own, other)| own.conflicts_with(&other))
        };
        self.captures.iter().find(is_alias).map_or(Ok(()), |other| {
            Err(Error::new(format!(
                "{} and {} are the same memory on the device, and the region writes it: \
                 use only one of them",
                other.request.label, capture.request.label
            )))
        })
    }

    fn private_storage(&self, view: &mut View<'_>, request: &Request) -> Result<Storage> {
        let only_reads =
            |view: &View<'_>, request: &Request| !view.is_mutable() && request.map.copies_in();
        let is_twin = |other: &Capture<'_>| {
            other.request.extent.host() == request.extent.host()
                && other.request.extent.bytes() == request.extent.bytes()
                && other.request.extent.gaps == request.extent.gaps
                && other.request.extent.scatter == request.extent.scatter
                && other.request.extent.has_leaf(request.extent.leaf)
                && only_reads(&other.view, &other.request)
                && matches!(other.storage, Storage::Own(_))
        };
        if only_reads(view, request)
            && let Some(earlier) = self.captures.iter().position(is_twin)
        {
            return Ok(Storage::Twin(earlier));
        }
        // `from` copies in too, so that the elements that the region doesn't write are kept.
        let buffer = match request.map.kind {
            MapKind::Alloc | MapKind::Output | MapKind::Prefix => {
                new_buffer(self.device, request, None)
            }
            _ => fill_private(request, view, self.location, |view| {
                new_buffer(self.device, request, Some(view))
            }),
        };
        buffer.map(|buffer| Storage::Own(Arc::new(buffer)))
    }
}

impl Capture<'_> {
    fn comes_back(&self) -> bool {
        let map = self.request.map;
        let is_resident = matches!(self.storage, Storage::Resident(_));
        map.copies_out() && self.view.is_mutable() && (map.always_from || !is_resident)
    }

    fn finish(&mut self, device: &Device, location: Location) -> Result<()> {
        let (comes_back, request) = (self.comes_back(), &self.request);
        match &self.storage {
            Storage::Own(buffer) if comes_back => {
                Transfer::new(device, request, &self.overlap, buffer).copy_out(&mut self.view)?;
            }
            Storage::Own(_) => self.check_nothing_lost(device, location),
            Storage::Resident(found) => {
                if comes_back {
                    found.copy_out(device, request, &mut self.view, location)?;
                }
                if self.is_exposed
                    && let Some(replica) = found.replica(device, request)
                {
                    replica.write_through(&mut self.view, location)?;
                }
            }
            Storage::Twin(_) => {}
        }
        Ok(())
    }

    fn check_nothing_lost(&self, device: &Device, location: Location) {
        if let Storage::Own(buffer) = &self.storage
            && self.view.is_mutable()
            && self.request.map.kind == MapKind::To
        {
            Transfer::new(device, &self.request, &self.overlap, buffer)
                .check_nothing_lost(location, false);
        }
    }

    fn access(&self) -> Option<Access> {
        let Storage::Resident(Resident { mapping, .. }) = &self.storage else {
            return None;
        };
        let bytes = self.overlap.reach(self.request.extent.leaf);
        Some(Access::of(
            mapping.buffer().ok()?,
            bytes,
            self.view.is_mutable(),
        ))
    }

    fn window(&self) -> Window {
        let start = self.request.start + self.overlap.bytes.start;
        Window {
            start,
            end: start + self.overlap.reach(self.request.extent.leaf).len(),
            shift: self.overlap.offset.wrapping_sub(start),
        }
    }
}

/// Whether a region sees the host's value of the item, until a table changes.
pub(crate) fn is_hosts_alone(item: &Item<'_>) -> bool {
    let is_plain = item.map.is_none_or(|map| map.copies_in() && !map.present);
    is_plain && item.section.is_none() && !is_in_any_table(&item.view, |_| true)
}

/// Fills `bytes`, which is as long as the item's [`View::bytes`], with the value that a region on
/// `device` sees: the device's copy of what is resident, and the host's of the rest.
///
/// This takes the place of mapping for an item that is only read, and honours its clause.
pub fn current_bytes(
    device: &'static Device,
    location: Location,
    item: &Item<'_>,
    bytes: &mut [u8],
) -> Result<()> {
    if is_hosts_alone(item) {
        item.view.encode(bytes);
        return Ok(());
    }
    let request = item.request(location)?;
    match request.map.kind {
        MapKind::Alloc => bytes.fill(0),
        _ => item.view.encode(bytes),
    }
    let mut overlay = || {
        let entries = Table::of(device).read();
        if item.map.is_some() && !entries.is_shared_with_threads(&request) {
            entries.find_whole(&request)?;
        }
        let parts = entries.parts(&request)?;
        drop(entries);
        parts.iter().try_for_each(|part| {
            if request.map.always_to {
                return part.copy_in(device, &request, &item.view);
            }
            if let Some(replica) = part.replica(device, &request) {
                return replica.peek(bytes);
            }
            let transfer = part.transfer(device, &request)?;
            part.check_fresh(&transfer, &item.view, location, "the region");
            transfer.peek(bytes)
        })?;
        let is_unread =
            |table: &Table| request.map.always_to || !std::ptr::eq(table.device, device);
        Replicas::in_tables(&request, is_unread).peek(bytes, location)
    };
    overlay().map_err(|error| error.context(location))
}

/// A device on which any part of `view` is resident, and out of the host's reach.
pub fn resident_device(view: &View<'_>) -> Option<&'static Device> {
    let extent = Extent::of(view);
    let holds_some = |table: &&Table| {
        table
            .read()
            .sharing(&extent)
            .any(|mapping| !mapping.is_unified())
    };
    Table::all().find(holds_some).map(|table| table.device)
}
