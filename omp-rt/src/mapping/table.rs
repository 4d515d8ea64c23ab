//! One device's mappings and their reference counts.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::thread::{self, ThreadId};

use omp_compiler::Location;

use super::coherence::Coherence;
use super::extent::{Extent, Overlap};
use super::item::{Label, Map, MapKind, Request};
use super::receipt::note_table_change;
use super::transfer::Transfer;
use crate::base::error::{Error, Result};
use crate::base::log::{self, Info};
use crate::data::View;
use crate::device::tasks::{self, Access};
use crate::device::{Buffer, Device};

/// A list that only grows, so that finding a table takes no lock and opens no driver.
static FIRST_TABLE: OnceLock<&'static Table> = OnceLock::new();

pub(super) struct Table {
    pub device: &'static Device,
    /// Never held across an allocation or a copy.
    entries: RwLock<Entries>,
    next: OnceLock<&'static Table>,
}

/// By host address. No two share a byte, and none is empty. One may lie in the gaps of another.
pub(super) struct Entries {
    device: usize,
    by_address: BTreeMap<usize, Entry>,
    /// How many have holes.
    with_gaps: usize,
    in_owners: usize,
}

struct Entry {
    mapping: Arc<Mapping>,
    count: usize,
}

/// A device's copy of some host memory. Whoever is using it keeps it alive after it has left the table.
pub(super) struct Mapping {
    pub extent: Extent,
    pub label: Label,
    pub location: Location,
    /// Set once the bytes have arrived, or have failed to.
    pub arrival: OnceLock<Result<Arc<Buffer>>>,
    /// Where in the buffer it starts.
    pub offset: usize,
    pub role: Role,
    pub is_in_owner: bool,
    /// `None` if its copy is separate from the host's: it is `close`, or a routine made it.
    pub coherence: Option<Coherence>,
    thread: ThreadId,
}

/// What made a mapping. Only a directive's has a count that can reach zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Directive,
    Associated,
    Allocated,
}

/// The part of a request that one mapping holds.
#[derive(Clone)]
pub(super) struct Resident {
    pub mapping: Arc<Mapping>,
    pub overlap: Overlap,
}

impl Table {
    pub fn of(device: &'static Device) -> &'static Self {
        let new = || -> &'static Self {
            Box::leak(Box::new(Self {
                device,
                entries: RwLock::new(Entries {
                    device: device.number(),
                    by_address: BTreeMap::new(),
                    with_gaps: 0,
                    in_owners: 0,
                }),
                next: OnceLock::new(),
            }))
        };
        let mut table = *FIRST_TABLE.get_or_init(new);
        while !std::ptr::eq(table.device, device) {
            table = table.next.get_or_init(new);
        }
        table
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        let first = FIRST_TABLE.get().copied();
        std::iter::successors(first, |table| table.next.get().copied())
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Entries> {
        self.entries.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, Entries> {
        self.entries.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether a mapping that is `is_wanted` touches the view, on any device.
pub(super) fn is_in_any_table(view: &View<'_>, is_wanted: impl Fn(&Mapping) -> bool) -> bool {
    let host = Extent::of(view).host();
    Table::all().any(|table| (table.read().touching(host.clone())).any(|own| is_wanted(own)))
}

/// Removes every mapping of this host memory from every device, whatever its count.
pub(crate) fn forget(host: Range<usize>) {
    for table in Table::all() {
        let doomed: Vec<_> = table.read().touching(host.clone()).cloned().collect();
        for mapping in doomed {
            table.write().remove(&mapping);
            mapping.outlast_tasks();
        }
    }
}

impl Mapping {
    /// Waits for the thread that is filling the buffer.
    pub fn buffer(&self) -> Result<&Arc<Buffer>> {
        self.arrival.wait().as_ref().map_err(Error::clone)
    }

    /// Whether the device's copy is the host's.
    pub fn is_unified(&self) -> bool {
        matches!(self.arrival.get(), Some(Ok(buffer)) if buffer.is_unified())
    }

    /// What the mapping's end does to its part of the buffer. Until that has arrived, no task uses it.
    pub fn ending(&self) -> Option<Access> {
        let buffer = self.arrival.get()?.as_ref().ok()?;
        Some(Access::of(
            buffer,
            self.offset..self.offset + self.extent.bytes(),
            true,
        ))
    }

    pub fn outlast_tasks(&self) {
        if tasks::any() {
            tasks::outlast(self.ending().as_slice());
        }
    }
}

impl fmt::Display for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (mapped at {})", self.label, self.location)
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { mapping, count } = self;
        let (address, bytes) = (mapping.extent.address, mapping.extent.bytes());
        write!(
            f,
            "HstPtrBegin={address:#x}, Size={bytes}, RefCount={count}, Name={mapping}"
        )
    }
}

impl Resident {
    fn new(request: &Request, mapping: &Arc<Mapping>) -> Result<Self> {
        let overlap = request.extent.overlap(&mapping.extent);
        let mut overlap = overlap.ok_or_else(|| mismatch(request, mapping))?;
        overlap.offset += mapping.offset;
        Ok(Self {
            overlap,
            mapping: Arc::clone(mapping),
        })
    }

    /// Each part of the request that the mapping holds end to end. `None` if their layouts differ.
    pub fn all(
        request: &Request,
        mapping: &Arc<Mapping>,
    ) -> Option<impl Iterator<Item = Self> + use<>> {
        let (overlaps, mapping) = (
            request.extent.overlaps(&mapping.extent)?,
            Arc::clone(mapping),
        );
        Some(overlaps.into_iter().map(move |mut overlap| {
            overlap.offset += mapping.offset;
            let mapping = Arc::clone(&mapping);
            Self { mapping, overlap }
        }))
    }

    /// Waits until the mapping's bytes have arrived.
    pub fn transfer<'a>(&'a self, device: &'a Device, request: &Request) -> Result<Transfer<'a>> {
        let buffer = self.mapping.buffer()?;
        Ok(Transfer::new(device, request, &self.overlap, buffer))
    }

    pub fn holds_all_of(&self, request: &Request) -> bool {
        self.overlap.bytes.len() == request.extent.bytes()
    }
}

pub(super) fn mismatch(request: &Request, mapping: &Mapping) -> Error {
    if request.extent.gaps.is_some() || mapping.extent.gaps.is_some() {
        return Error::new(format!(
            "{} shares elements with {mapping}, but doesn't lie inside it: \
             map the array that both are part of",
            request.label
        ));
    }
    Error::new(format!(
        "{} shares host memory with {mapping}, but not its layout on the device: \
         use the variable that was mapped, or map this one instead of it",
        request.label
    ))
}

impl Entries {
    /// The mappings that share a byte with `host`, or have it in a gap, from the highest address down.
    pub fn touching(&self, host: Range<usize>) -> impl Iterator<Item = &Arc<Mapping>> {
        let Range { start, end } = host;
        let below = self.by_address.range(..end).rev();
        let reaches =
            move |mapping: &&Arc<Mapping>| start < end && mapping.extent.host().end > start;
        below
            .map(|(_, entry)| &entry.mapping)
            .take_while(move |mapping| self.with_gaps > 0 || reaches(mapping))
            .filter(move |mapping| reaches(mapping) && mapping.extent.meets(start..end))
    }

    /// The mappings that share a byte with `extent`.
    pub fn sharing(&self, extent: &Extent) -> impl Iterator<Item = &Arc<Mapping>> {
        // One that holds it all is found without a walk along the runs.
        let holds = |mapping: &&Arc<Mapping>| {
            (extent.overlap(&mapping.extent)).is_some_and(|part| part.bytes.len() == extent.bytes())
        };
        let has_gaps = self.with_gaps > 0 || extent.has_holes();
        let holder = has_gaps.then(|| self.touching(extent.host()).find(holds));
        self.touching(extent.host())
            .filter(move |mapping| match holder {
                None => true,
                Some(None) => extent.shares_with(&mapping.extent),
                Some(Some(holder)) => Arc::ptr_eq(holder, mapping),
            })
    }

    /// Every resident part of the request.
    pub fn parts(&self, request: &Request) -> Result<Vec<Resident>> {
        let mut parts = Vec::new();
        for mapping in self.sharing(&request.extent) {
            match Resident::all(request, mapping) {
                Some(all) => parts.extend(all),
                None if mapping.is_in_owner && !mapping.has_newer() => {}
                None => return Err(mismatch(request, mapping)),
            }
        }
        Ok(parts)
    }

    /// Those of coherent mappings. One of another layout has lost its memory to the request.
    pub fn coherent_parts(&self, request: &Request) -> impl Iterator<Item = Resident> {
        self.sharing(&request.extent)
            .filter(|mapping| mapping.coherence.is_some())
            .filter_map(|mapping| Resident::all(request, mapping))
            .flatten()
    }

    /// Whether the request meets mappings but lies in none, and either side is a piece of an owner.
    /// Host code may have moved, freed or borrowed those pieces, so that is no mistake of the user's.
    /// The request then gets a copy of its own.
    pub fn has_owner_in_the_way(&self, request: &Request) -> bool {
        if !request.is_in_owner && self.in_owners == 0 {
            return false;
        }
        let sharing = Vec::from_iter(self.sharing(&request.extent));
        let holds = |mapping: &&Arc<Mapping>| {
            (request.extent.overlap(&mapping.extent))
                .is_some_and(|own| own.bytes.len() == request.extent.bytes())
        };
        if sharing.iter().any(holds)
            || !sharing
                .iter()
                .any(|own| request.is_in_owner || own.is_in_owner)
        {
            return false;
        }
        // One of another layout can't say what it has of the request.
        let others = sharing
            .iter()
            .filter(|own| Resident::all(request, own).is_none());
        let can_yield = others
            .clone()
            .all(|own| own.is_in_owner && !own.has_newer());
        others.filter(|_| can_yield).for_each(|own| own.outdate());
        can_yield
    }

    /// Whether all that keeps the request from being mapped is that other threads have mapped parts
    /// of it. Regions that only read it then use copies of their own.
    pub fn is_shared_with_threads(&self, request: &Request) -> bool {
        let is_foreign_part = |mapping: &Arc<Mapping>| {
            mapping.coherence.is_some()
                && !Resident::new(request, mapping).is_ok_and(|part| part.holds_all_of(request))
                && mapping.thread != thread::current().id()
        };
        let mut sharing = self.sharing(&request.extent).peekable();
        request.map == Map::plain(MapKind::To)
            && sharing.peek().is_some()
            && sharing.all(is_foreign_part)
    }

    /// The mapping that holds all of the request, if any holds some of it.
    pub fn find_whole(&self, request: &Request) -> Result<Option<Resident>> {
        let label = request.label;
        match self.find_part(request)? {
            Some(found) if !found.holds_all_of(request) => Err(Error::new(format!(
                "{label} extends {}, and a mapping can't grow: \
                 map all of it from the start, or name only the part that is mapped",
                found.mapping
            ))),
            None if request.map.present && !request.is_empty() => Err(Error::new(format!(
                "{label} is not on device {}, but `present` requires it: \
                 map it first, with `#[target_data]` or `target_enter_data!`",
                self.device
            ))),
            found => Ok(found),
        }
    }

    /// The only mapping that holds any of the request.
    pub fn find_part(&self, request: &Request) -> Result<Option<Resident>> {
        let mut touching = self.sharing(&request.extent);
        let Some(mapping) = touching.next() else {
            return Ok(None);
        };
        if let Some(other) = touching.next() {
            return Err(Error::new(format!(
                "{} extends over both {other} and {mapping}, which are apart on the device: \
                 map all of it from the start, or name only one of the parts",
                request.label
            )));
        }
        log::info(Info::MappingExists, self.device, || {
            let entry = &self.by_address[&mapping.extent.address];
            format!("Mapping exists for {} with {entry}", request.label)
        });
        Resident::new(request, mapping).map(Some)
    }

    /// Adds a mapping with one reference. The caller has found the request absent, and must set
    /// the mapping's `arrival`.
    pub fn insert(&mut self, request: &Request, location: Location) -> Resident {
        self.insert_as(Role::Directive, 0, request, location)
    }

    pub fn insert_as(
        &mut self,
        role: Role,
        offset: usize,
        request: &Request,
        location: Location,
    ) -> Resident {
        let mapping = Arc::new(Mapping {
            extent: request.extent.clone(),
            label: request.label,
            location,
            arrival: OnceLock::new(),
            offset,
            role,
            is_in_owner: request.is_in_owner,
            coherence: (role == Role::Directive && !request.map.close).then(Coherence::new),
            thread: thread::current().id(),
        });
        let entry = Entry {
            mapping: Arc::clone(&mapping),
            count: 1,
        };
        log::info(Info::MappingChanged, self.device, || {
            format!("Creating new map entry with {entry}")
        });
        note_table_change();
        self.with_gaps += usize::from(request.extent.has_holes());
        self.in_owners += usize::from(request.is_in_owner);
        self.by_address.insert(request.extent.address, entry);
        let overlap = request.all();
        Resident { mapping, overlap }
    }

    pub fn retain(&mut self, mapping: &Arc<Mapping>) {
        if let Some(entry) = self
            .entry(mapping)
            .filter(|_| mapping.role == Role::Directive)
        {
            entry.count += 1;
        }
    }

    /// Takes away up to `references`, and removes the mapping if none is left.
    pub fn release(&mut self, mapping: &Arc<Mapping>, references: usize) {
        if mapping.role == Role::Directive {
            self.take_away(mapping, references);
        }
    }

    /// Whatever its count and role.
    pub fn remove(&mut self, mapping: &Arc<Mapping>) {
        self.take_away(mapping, usize::MAX);
    }

    fn take_away(&mut self, mapping: &Arc<Mapping>, references: usize) {
        let device = self.device;
        let Some(entry) = self.entry(mapping) else {
            return;
        };
        entry.count = entry.count.saturating_sub(references);
        if entry.count == 0 {
            log::info(Info::MappingChanged, device, || {
                format!("Removing map entry with {entry}")
            });
            note_table_change();
            self.with_gaps -= usize::from(mapping.extent.has_holes());
            self.in_owners -= usize::from(mapping.is_in_owner);
            self.by_address.remove(&mapping.extent.address);
        }
    }

    /// A later mapping at the same address is another mapping.
    pub fn contains(&self, mapping: &Arc<Mapping>) -> bool {
        let entry = self.by_address.get(&mapping.extent.address);
        entry.is_some_and(|entry| Arc::ptr_eq(&entry.mapping, mapping))
    }

    fn entry(&mut self, mapping: &Arc<Mapping>) -> Option<&mut Entry> {
        let contained = self.contains(mapping);
        let entry = self.by_address.get_mut(&mapping.extent.address);
        entry.filter(|_| contained)
    }

    pub fn log(&self, location: Location) {
        log::info(Info::MappingTable, self.device, || {
            let rows = self.by_address.values().map(|entry| format!("\n  {entry}"));
            let rows: String = rows.collect();
            format!("OpenMP Host-Device pointer mappings after block at {location}:{rows}")
        });
    }
}
