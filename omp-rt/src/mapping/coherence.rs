//! Which copy of resident data is the newest, and the copies that keep a stale one from being read.
//!
//! A mapping's sets count bytes of its buffer. Copies on different devices are compared through a
//! request, in the bytes of its view.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use omp_compiler::Location;

use super::item::Request;
use super::ranges::Ranges;
use super::receipt::Changes;
use super::table::{Mapping, Resident, Table};
use super::transfer::Transfer;
use crate::base::error::Result;
use crate::base::log;
use crate::data::{Lattice, View};
use crate::device::{Buffer, Device};

/// After a mapping has been copied this much for code that can't be followed, the user is told.
const WARNING_BYTES: usize = 1 << 30;

static MAPPINGS: AtomicUsize = AtomicUsize::new(0);
/// How many of them have exposed or trusted bytes.
static LENT: AtomicUsize = AtomicUsize::new(0);
static EPOCH: AtomicU64 = AtomicU64::new(0);

/// Whether any coherent mapping exists. It is all that a program with none pays.
#[inline]
pub fn is_any_resident() -> bool {
    MAPPINGS.load(Ordering::Acquire) > 0
}

/// Whether host code has any bytes exposed or trusted, so that there may be a loan to end.
#[inline]
pub(super) fn is_any_lent() -> bool {
    LENT.load(Ordering::Acquire) > 0
}

/// Changes whenever a host copy may have become stale, or bytes are no longer exposed.
#[inline]
pub(super) fn epoch() -> u64 {
    EPOCH.load(Ordering::Acquire)
}

pub(super) fn next_epoch() {
    EPOCH.fetch_add(1, Ordering::AcqRel);
}

/// What a mapping without `close` knows of its bytes.
pub(super) struct Coherence(Mutex<State>);

#[derive(Default)]
pub(super) struct State {
    /// Newer than the host's copy.
    newer: Ranges,
    /// Older than the host's copy, or than another device's.
    stale: Ranges,
    /// Host code may use these at any time. They stay `stale`, and regions copy them both ways.
    exposed: Ranges,
    pub exposed_at: Option<Location>,
    /// Host code asks for its own updates of these, so an update shows that it has written them.
    trusted: Ranges,
    /// How many parts the host has fetched, and how many it has written, since a region wrote.
    pub fetches: usize,
    pub writes: usize,
    /// A strided view that is all `newer`, which saves a walk along its runs at each launch.
    last_written: Option<(usize, (Arc<Lattice>, usize))>,
    copied_through: usize,
    pub changes: Changes,
}

impl Coherence {
    pub fn new() -> Self {
        MAPPINGS.fetch_add(1, Ordering::AcqRel);
        Self(Mutex::default())
    }
}

impl Mapping {
    fn state(&self) -> Option<MutexGuard<'_, State>> {
        let state = self.coherence.as_ref()?.0.lock();
        Some(state.unwrap_or_else(PoisonError::into_inner))
    }

    /// Whether the device may have bytes that the host lacks.
    pub(super) fn has_newer(&self) -> bool {
        self.state().is_none_or(|state| !state.newer.is_empty())
    }

    pub(super) fn outdate(&self) {
        if let Some(mut state) = self.state() {
            state.outdate(0..self.extent.bytes());
        }
    }
}

impl Drop for Coherence {
    fn drop(&mut self) {
        MAPPINGS.fetch_sub(1, Ordering::AcqRel);
    }
}

impl Drop for State {
    fn drop(&mut self) {
        LENT.fetch_sub(self.is_lent().into(), Ordering::AcqRel);
    }
}

impl State {
    pub fn is_lent(&self) -> bool {
        !(self.exposed.is_empty() && self.trusted.is_empty())
    }

    /// The exposed bytes, and the trusted ones.
    pub fn loans(&self) -> [&Ranges; 2] {
        [&self.exposed, &self.trusted]
    }

    pub fn change_loans(&mut self, change: impl FnOnce([&mut Ranges; 2])) {
        self.changes.note();
        let was_lent = self.is_lent();
        change([&mut self.exposed, &mut self.trusted]);
        match (was_lent, self.is_lent()) {
            (false, true) => drop(LENT.fetch_add(1, Ordering::AcqRel)),
            (true, false) => drop(LENT.fetch_sub(1, Ordering::AcqRel)),
            _ => {}
        }
    }

    fn host_has(&mut self, range: Range<usize>) {
        self.changes.note();
        self.newer.remove(range);
        self.last_written = None;
    }

    fn device_has(&mut self, range: Range<usize>) {
        self.changes.note();
        self.stale.remove(range.clone());
        (self.exposed.within(range)).for_each(|part| self.stale.insert(part));
    }

    fn outdate(&mut self, range: Range<usize>) {
        self.host_has(range.clone());
        self.stale.insert(range);
    }
}

/// One device's coherent copy of some of a request.
pub(super) struct Replica<'a> {
    pub transfer: Transfer<'a>,
    mapping: &'a Arc<Mapping>,
    coherence: &'a Coherence,
    request: &'a Request,
}

impl Resident {
    /// `None` if the copies are separate, or the bytes never arrived.
    pub(super) fn replica<'a>(
        &'a self,
        device: &'a Device,
        request: &'a Request,
    ) -> Option<Replica<'a>> {
        Some(Replica {
            coherence: self.mapping.coherence.as_ref()?,
            transfer: self.transfer(device, request).ok()?,
            mapping: &self.mapping,
            request,
        })
    }

    /// A copy to the device that a clause asks for.
    pub(super) fn copy_in(
        &self,
        device: &Device,
        request: &Request,
        view: &View<'_>,
    ) -> Result<()> {
        match self.replica(device, request) {
            Some(replica) => replica.update_device(view),
            None => self.transfer(device, request)?.copy_in(view),
        }
    }

    /// A copy to the host that a clause asks for.
    pub(super) fn copy_out(
        &self,
        device: &Device,
        request: &Request,
        view: &mut View<'_>,
        location: Location,
    ) -> Result<()> {
        match self.replica(device, request) {
            Some(replica) => replica.update_host(view, location),
            None => self.transfer(device, request)?.copy_out(view),
        }
    }
}

/// Every device's coherent copies of a request.
pub(super) struct Replicas<'a> {
    request: &'a Request,
    found: Vec<(&'static Device, Resident)>,
}

impl<'a> Replicas<'a> {
    pub fn of(request: &'a Request) -> Self {
        Self::in_tables(request, |_| true)
    }

    pub fn in_tables(request: &'a Request, is_wanted: impl Fn(&Table) -> bool) -> Self {
        let mut found = Vec::new();
        let tables = is_any_resident().then(Table::all).into_iter().flatten();
        for table in tables.filter(|table| is_wanted(table)) {
            found.extend((table.read().coherent_parts(request)).map(|part| (table.device, part)));
        }
        Self { request, found }
    }

    pub fn iter(&self) -> impl Iterator<Item = Replica<'_>> {
        (self.found.iter()).filter_map(|(device, part)| part.replica(device, self.request))
    }

    /// The bytes of which the host's copy is stale.
    pub fn newer(&self) -> Ranges {
        let each = Vec::from_iter(self.iter().map(|replica| replica.newer()));
        each.iter().flat_map(Ranges::iter).collect()
    }

    /// A device that has a newer copy of some of the request than the host.
    pub fn newer_device(&self) -> Option<&'static Device> {
        let is_newer = |(device, part): &&(&'static Device, Resident)| {
            (part.replica(device, self.request)).is_some_and(|own| !own.newer().is_empty())
        };
        self.found.iter().find(is_newer).map(|(device, _)| *device)
    }

    /// Brings the host's copy up to date.
    pub fn fetch(&self, view: &mut View<'_>, location: Location) -> Result<()> {
        self.iter().try_for_each(|own| own.fetch(view, location))
    }

    /// Does so for `copy`, a copy of the view, and leaves the host's as it is.
    pub fn fetch_aside(&self, copy: &mut View<'_>, location: Location) -> Result<()> {
        let mut pieces = (self.iter()).flat_map(|own| own.pieces(&own.newer(), location));
        pieces.try_for_each(|piece| piece.read(copy))
    }

    /// Does so for `whole`, which has the view's device bytes.
    pub fn peek(&self, whole: &mut [u8], location: Location) -> Result<()> {
        let mut pieces = (self.iter()).flat_map(|own| own.pieces(&own.newer(), location));
        pieces.try_for_each(|piece| piece.peek(whole))
    }

    /// Does so for the bytes `wanted` of `target`, on any device.
    pub fn relay(&self, target: &Transfer<'_>, wanted: &Ranges, location: Location) -> Result<()> {
        let target = target.because_of(location);
        for source in self.iter() {
            let newer = source.newer();
            let both = wanted.iter().flat_map(|range| newer.within(range));
            (source.pieces(&both.collect(), location).iter())
                .try_for_each(|piece| piece.relay(&target))?;
        }
        Ok(())
    }

    pub fn note_host_write(&self) {
        for replica in self.iter() {
            let mut state = replica.state();
            (replica.transfer.offsets()).for_each(|range| state.outdate(range));
        }
    }
}

impl<'a> Replica<'a> {
    pub fn state(&self) -> MutexGuard<'a, State> {
        (self.coherence.0.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    fn others(&self) -> Replicas<'a> {
        Replicas::in_tables(self.request, |table| {
            !std::ptr::eq(table.device, self.transfer.device)
        })
    }

    fn newer(&self) -> Ranges {
        self.transfer.select(&self.state().newer)
    }

    fn all(&self) -> Ranges {
        self.transfer.bytes.clone().into()
    }

    /// The transfers of `bytes`, which no clause has asked for.
    fn pieces(&self, bytes: &Ranges, location: Location) -> Vec<Transfer<'a>> {
        let mut transfer = self.transfer.because_of(location);
        // A `Mapped` doesn't know its own name.
        if transfer.label.name.is_empty() {
            transfer.label = self.mapping.label;
        }
        transfer.pieces(bytes)
    }

    fn each_offset(&self, bytes: &Ranges, mut note: impl FnMut(&mut State, Range<usize>)) {
        let mut state = self.state();
        for piece in self.transfer.pieces(bytes) {
            piece.offsets().for_each(|range| note(&mut state, range));
        }
    }

    /// For a new mapping, which was filled from the host.
    pub fn begin(&self) {
        self.each_offset(&self.others().newer(), State::outdate);
        next_epoch();
    }

    pub fn fetch(&self, view: &mut View<'_>, location: Location) -> Result<()> {
        let newer = self.newer();
        (self.pieces(&newer, location).iter()).try_for_each(|piece| piece.copy_out(view))?;
        self.each_offset(&newer, State::host_has);
        Ok(())
    }

    /// Brings the device's copy up to date, and notes the write if the view is mutable. Gives
    /// whether [`Self::write_through`] must follow.
    pub fn lend_to_device(&self, view: &View<'_>, location: Location) -> Result<bool> {
        self.refresh(view, location)?;
        if !view.is_mutable() {
            return Ok(false);
        }
        let others = self.others();
        others.note_host_write();
        let mut guard = self.state();
        let state = &mut *guard;
        // Another device may bring its copy up to date with no trace here.
        if !others.found.is_empty() {
            state.changes.note();
        }
        let strided = (self.transfer.spread.clone()).map(|spread| (self.transfer.offset, spread));
        let is_exposed = !self.transfer.select(&state.exposed).is_empty();
        if is_exposed || strided.is_none() || strided != state.last_written {
            self.transfer.offsets().for_each(|range| {
                state.newer.insert(range.clone());
                if is_exposed {
                    (state.exposed.within(range)).for_each(|part| state.newer.remove(part));
                }
            });
            state.last_written = strided.filter(|_| !is_exposed);
        }
        (state.fetches, state.writes) = (0, 0);
        next_epoch();
        Ok(is_exposed)
    }

    fn refresh(&self, view: &View<'_>, location: Location) -> Result<()> {
        let stale = self.transfer.select(&self.state().stale);
        if stale.is_empty() {
            return Ok(());
        }
        // Threads that read the same bytes may both copy them, and write the same values.
        let others = self.others();
        for piece in self.pieces(&stale.clone().without(&others.newer()), location) {
            piece.copy_in(view)?;
        }
        others.relay(&self.transfer, &stale, location)?;
        self.each_offset(&stale, State::device_has);
        self.count_exposed();
        Ok(())
    }

    /// Copies back what a region has written and host code may read at once.
    pub fn write_through(&self, view: &mut View<'_>, location: Location) -> Result<()> {
        let exposed = self.transfer.select(&self.state().exposed);
        (self.pieces(&exposed, location).iter()).try_for_each(|piece| piece.copy_out(view))
    }

    fn count_exposed(&self) {
        let mut state = self.state();
        let exposed = self.transfer.select(&state.exposed);
        state.copied_through += exposed.iter().map(|range| range.len()).sum::<usize>();
        if let Some(place) = state
            .exposed_at
            .filter(|_| state.copied_through > WARNING_BYTES)
        {
            log::warn_once(&format!(
                "{} is copied for each region, because the code that borrows it at {place} may \
                 also use it on the host. Move that use to the caller, or map it `close` and ask \
                 for the updates yourself",
                self.mapping
            ));
        }
    }

    /// Copies in all but the bytes that are stale on the host.
    fn update_device(&self, view: &View<'_>) -> Result<()> {
        let (trusted, others) = (self.transfer.select(&self.state().trusted), self.others());
        self.each_offset(&trusted, State::host_has);
        for other in others.iter() {
            let newer = other.newer();
            other.each_offset(
                &newer.clone().without(&newer.without(&trusted)),
                State::outdate,
            );
        }
        let current = self.all().without(&self.newer()).without(&others.newer());
        (self.transfer.pieces(&current).iter()).try_for_each(|piece| piece.copy_in(view))?;
        self.each_offset(&current, State::device_has);
        Ok(())
    }

    /// Copies out all but the bytes that are stale on this device.
    fn update_host(&self, view: &mut View<'_>, location: Location) -> Result<()> {
        let current = (self.all()).without(&self.transfer.select(&self.state().stale));
        (self.transfer.pieces(&current).iter()).try_for_each(|piece| piece.copy_out(view))?;
        self.each_offset(&current, State::host_has);
        let others = self.others();
        (others.iter()).for_each(|other| other.each_offset(&current, State::host_has));
        others.fetch(view, location)
    }

    /// Fills in the bytes of a value that are not stale on this device.
    pub fn peek(&self, whole: &mut [u8]) -> Result<()> {
        let current = (self.all()).without(&self.transfer.select(&self.state().stale));
        (self.transfer.pieces(&current).iter()).try_for_each(|piece| piece.peek(whole))
    }
}

/// Before a region uses a copy of its own, which `fill` makes from the host's.
pub(super) fn fill_private(
    request: &Request,
    view: &mut View<'_>,
    location: Location,
    fill: impl FnOnce(&View<'_>) -> Result<Buffer>,
) -> Result<Buffer> {
    let replicas = Replicas::of(request);
    if view.is_mutable() {
        replicas.fetch(view, location)?;
        replicas.note_host_write();
    }
    let buffer = fill(view)?;
    if !replicas.found.is_empty() {
        let target = Transfer::new(buffer.device(), request, &request.all(), &buffer);
        replicas.relay(&target, &target.bytes.clone().into(), location)?;
    }
    Ok(buffer)
}
