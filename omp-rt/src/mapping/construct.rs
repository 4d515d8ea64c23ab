//! The data directives: `target data`, `target enter data`, `target exit data` and `target update`.

use std::cmp::Reverse;
use std::sync::Arc;

use omp_compiler::Location;

use super::coherence::Replica;
use super::exit::{Departure, Exit, reallocated};
use super::extent::Extent;
use super::item::{Item, MapKind, Request};
use super::table::{Entries, Mapping, Resident, Table};
use super::transfer::{Transfer, log_arguments, new_buffer};
use crate::base::error::{Error, Result};
use crate::data::View;
use crate::device::tasks::{self, Access};
use crate::device::{Buffer, Device, Placement, select};

/// One run of a data directive.
#[derive(Clone, Copy)]
pub struct Construct {
    /// `None` on the host, where nothing is mapped but bad use is still refused.
    pub(super) table: Option<&'static Table>,
    pub(super) location: Location,
    nowait: bool,
}

/// One item's place on the device.
struct Hold {
    request: Request,
    /// `None` on the host, for an empty item, and at an exit for an absent one.
    resident: Option<Resident>,
    /// Whether other mappings were in its way, so that it holds no reference.
    is_unmapped: bool,
}

/// The references that one directive holds. Dropping it gives them up and copies nothing back.
pub struct Scope {
    construct: Construct,
    holds: Vec<Hold>,
}

impl Construct {
    /// From the values of the `device` and `if` clauses.
    pub fn new(location: Location, device: Option<usize>, condition: bool) -> Result<Self> {
        let placement = match condition {
            true => select(device).map_err(|error| error.context(location))?,
            false => Placement::Host,
        };
        Ok(Self::on(placement.device(), location))
    }

    pub(super) fn on(device: Option<&'static Device>, location: Location) -> Self {
        Self {
            table: device.map(Table::of),
            location,
            nowait: false,
        }
    }

    /// The `depend` and `nowait` clauses. Copies borrow the host's memory, so they are never put off.
    pub fn ordered(self, depend: &[Access], nowait: bool) -> Result<Self> {
        tasks::wait_for(depend).map(|()| Self { nowait, ..self })
    }

    /// Maps all of the items, or none of them.
    pub fn enter(self, variables: &[Item<'_>]) -> Result<Scope> {
        let items = &self.buffers(variables)?;
        let mut scope = self.scope("Entering OpenMP data region", items)?;
        if let Some(table) = self.table {
            scope
                .acquire(table, items)
                .map_err(|error| error.context(self.location))?;
            table.read().log(self.location);
            // Each `Mapped` in an owner learns of its mapping as it is viewed.
            if items.iter().any(|item| item.view.is_in_owner()) {
                self.buffers(variables)?;
            }
        }
        Ok(scope)
    }

    fn buffers<'a>(self, variables: &'a [Item<'_>]) -> Result<Vec<Item<'a>>> {
        let mut buffers = Vec::with_capacity(variables.len());
        for item in variables {
            match self.table {
                None if item.view.has_parts() => item.check(self.location)?,
                _ => buffers.extend(item.shared().into_buffers(self.location)?),
            }
        }
        Ok(buffers)
    }

    /// `target exit data`. After an error, no count has changed.
    pub fn exit(self, items: &[Item<'_>]) -> Result<Exit> {
        let scope = self.scope("Exiting OpenMP data region", items)?;
        if let Some(table) = self.table {
            let entries = table.read();
            for hold in &scope.holds {
                entries
                    .find_whole(&hold.request)
                    .map_err(|error| error.context(self.location))?;
            }
        }
        Ok(scope.exit())
    }

    /// `target update`, for one item. It copies whichever parts of the item are resident.
    pub fn update(self, mut item: Item<'_>) -> Result<()> {
        if item.view.has_parts() {
            let mut buffers = item.into_buffers(self.location)?.into_iter();
            return buffers.try_for_each(|buffer| self.update(buffer));
        }
        let request = item.request(self.location)?;
        let Some(table) = self.table else {
            return Ok(());
        };
        let (device, location) = (table.device, self.location);
        log_arguments(
            device,
            "Updating OpenMP data",
            location,
            [&request].into_iter(),
        );
        let mut copy = || {
            if request.map.present {
                table.read().find_whole(&request)?;
            }
            let parts = table.read().parts(&request)?;
            parts.iter().try_for_each(|part| {
                if !request.map.copies_out() {
                    return part.copy_in(device, &request, &item.view);
                }
                let transfer = part.transfer(device, &request)?;
                part.check_fresh(&transfer, &item.view, location, "the update");
                part.copy_out(device, &request, &mut item.view, location)
            })
        };
        copy().map_err(|error| error.context(location))
    }

    /// A scope that holds nothing yet.
    fn scope(self, doing: &str, items: &[Item<'_>]) -> Result<Scope> {
        let hold = |item: &Item<'_>| {
            Ok(Hold {
                request: item.request(self.location)?,
                resident: None,
                is_unmapped: false,
            })
        };
        let holds = items.iter().map(hold).collect::<Result<Vec<_>>>()?;
        if let Some(table) = self.table {
            let requests = holds.iter().map(|hold| &hold.request);
            log_arguments(table.device, doing, self.location, requests);
        }
        Ok(Scope {
            construct: self,
            holds,
        })
    }
}

impl Hold {
    fn mapping(&self) -> Option<&Arc<Mapping>> {
        self.resident.as_ref().map(|resident| &resident.mapping)
    }

    fn is_in(&self, mapping: &Arc<Mapping>) -> bool {
        self.mapping().is_some_and(|own| Arc::ptr_eq(own, mapping))
    }
}

/// Mappings that other threads may be waiting for. Any that is dropped unfilled fails them.
struct Unfilled(Vec<(usize, Arc<Mapping>)>);

impl Drop for Unfilled {
    fn drop(&mut self) {
        for (_, mapping) in &self.0 {
            let failure = || Err(Error::new(format!("{mapping} never reached the device")));
            mapping.arrival.get_or_init(failure);
        }
    }
}

impl Scope {
    /// Leaves the references in the table, for `target exit data` to give up.
    pub fn keep(mut self) {
        self.holds.clear();
    }

    /// Fails unless the variable `name`, which was just given a value, holds mapped memory.
    pub fn check_owner(&self, name: &str, view: &View<'_>) -> Result<()> {
        let buffers = Vec::from_iter(view.shared().into_buffers().iter().map(Extent::of));
        let mut requests = self.holds.iter().map(|hold| &hold.request);
        let is_held = |request: &Request| {
            request.is_empty()
                || buffers
                    .iter()
                    .any(|own| own.find(&request.extent).is_some())
        };
        if requests.clone().any(is_held) {
            return Ok(());
        }
        let lost = requests.find(|request| request.label.name == name);
        lost.map_or(Ok(()), |request| {
            Err(reallocated(request.label).context(self.construct.location))
        })
    }

    /// Gives up the references. What comes back is copied as the variables are offered.
    pub fn exit(mut self) -> Exit {
        let mut entries = self.construct.table.map(Table::write);
        if let Some(entries) = &mut entries {
            self.find_again(entries);
            self.release(entries);
            entries.log(self.construct.location);
        }
        let endings = self.endings(entries.as_deref());
        let unreturned = self.unreturned(entries.as_deref());
        let departure = |Hold {
                             request, resident, ..
                         }| {
            let is_leaving = |resident: &Resident| {
                let is_last = entries
                    .as_ref()
                    .is_some_and(|entries| !entries.contains(&resident.mapping));
                is_last || request.map.always_from
            };
            let leaving = resident.filter(is_leaving);
            Departure::new(request, leaving)
        };
        let departures = self.holds.drain(..).map(departure).collect();
        drop(entries);
        Exit::new(
            self.construct,
            departures,
            unreturned,
            tasks::wait_for(&endings),
        )
    }

    /// The `to` mappings that have left the table, and of which nothing is copied back.
    fn unreturned(&self, entries: Option<&Entries>) -> Vec<Arc<Mapping>> {
        let is_kept = |mapping: &Arc<Mapping>| {
            entries.is_none_or(|entries| entries.contains(mapping))
                || (self.holds.iter())
                    .any(|hold| hold.is_in(mapping) && hold.request.map.kind != MapKind::To)
        };
        let mappings = self.holds.iter().filter_map(Hold::mapping);
        mappings.filter(|own| !is_kept(own)).cloned().collect()
    }

    /// What the exit must wait for: every use of the mappings that have left the table.
    fn endings(&self, entries: Option<&Entries>) -> Vec<Access> {
        let Some(entries) = entries.filter(|_| tasks::any() && !self.construct.nowait) else {
            return Vec::new();
        };
        let mappings = self.holds.iter().filter_map(Hold::mapping);
        let gone = mappings.filter(|mapping| !entries.contains(mapping));
        gone.filter_map(|mapping| mapping.ending()).collect()
    }

    fn acquire(&mut self, table: &Table, items: &[Item<'_>]) -> Result<()> {
        // A thread reserves everything at once and fills its own mappings before it waits for any
        // other's, so no two threads wait for each other.
        let mut created = Unfilled(Vec::new());
        self.reserve(&mut table.write(), &mut created)?;
        for (creator, mapping) in &created.0 {
            let buffer = self.fill(table.device, items, *creator, mapping)?;
            mapping.arrival.get_or_init(|| Ok(Arc::new(buffer)));
        }
        for (hold, item) in self.holds.iter().zip(items) {
            let Some(resident) = &hold.resident else {
                continue;
            };
            resident.mapping.buffer()?;
            if created.0.iter().any(|(_, mapping)| hold.is_in(mapping)) {
                (resident.replica(table.device, &hold.request)).inspect(Replica::begin);
            } else if hold.request.map.always_to {
                resident.copy_in(table.device, &hold.request, &item.view)?;
            }
        }
        Ok(())
    }

    /// Counts each mapping once, however many items lie in it.
    fn reserve(&mut self, entries: &mut Entries, created: &mut Unfilled) -> Result<()> {
        // The largest go first, so that a section never comes before the item that holds it.
        let mut order: Vec<_> = (0..self.holds.len()).collect();
        order.sort_by_key(|&index| Reverse(self.holds[index].request.extent.host().len()));
        for hold in self.holds.iter().filter(|hold| hold.request.map.present) {
            entries.find_whole(&hold.request)?;
        }
        for index in order {
            let request = self.holds[index].request.clone();
            if entries.is_shared_with_threads(&request) || entries.has_owner_in_the_way(&request) {
                self.holds[index].is_unmapped = true;
                continue;
            }
            let found = entries.find_whole(&request)?;
            if let Some(Resident { mapping, .. }) = &found
                && !self.holds.iter().any(|hold| hold.is_in(mapping))
            {
                entries.retain(mapping);
            }
            self.holds[index].resident = found.or_else(|| {
                let new = (!request.is_empty())
                    .then(|| entries.insert(&request, self.construct.location))?;
                created.0.push((index, Arc::clone(&new.mapping)));
                Some(new)
            });
        }
        Ok(())
    }

    /// The buffer of a new mapping, with the bytes of every item in it that needs them.
    fn fill(
        &self,
        device: &'static Device,
        items: &[Item<'_>],
        creator: usize,
        mapping: &Arc<Mapping>,
    ) -> Result<Buffer> {
        let request = &self.holds[creator].request;
        // `from` keeps the elements that nothing writes. A new buffer's zeros need no copy.
        let copies_in = |request: &Request, view: &View<'_>| {
            let keeps = request.map.kind == MapKind::From && mapping.coherence.is_some();
            let bytes = request.start..request.start + request.extent.bytes();
            request.map.copies_in() || (keeps && !view.is_zero(bytes))
        };
        if copies_in(request, &items[creator].view) {
            return new_buffer(device, request, Some(&items[creator].view));
        }
        let buffer = new_buffer(device, request, None)?;
        for (hold, item) in self.holds.iter().zip(items) {
            if let Some(resident) = &hold.resident
                && hold.is_in(mapping)
                && !std::ptr::eq(&hold.request, request)
                && copies_in(&hold.request, &item.view)
            {
                Transfer::new(device, &hold.request, &resident.overlap, &buffer)
                    .copy_in(&item.view)?;
            }
        }
        Ok(buffer)
    }

    /// An exit acts on whatever is mapped at that time, which after a `delete` is not what was entered.
    fn find_again(&mut self, entries: &Entries) {
        for hold in self.holds.iter_mut().filter(|hold| !hold.is_unmapped) {
            if !hold.mapping().is_some_and(|held| entries.contains(held)) {
                hold.resident = entries.find_whole(&hold.request).ok().flatten();
            }
        }
    }

    fn release(&self, entries: &mut Entries) {
        for (index, hold) in self.holds.iter().enumerate() {
            let Some(mapping) = hold.mapping() else {
                continue;
            };
            if hold.request.map.kind == MapKind::Delete {
                entries.release(mapping, usize::MAX);
            } else if !self.holds[..index].iter().any(|hold| hold.is_in(mapping)) {
                entries.release(mapping, 1);
            }
        }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        if let Some(table) = self.construct.table
            && !self.holds.is_empty()
        {
            self.release(&mut table.write());
        }
    }
}
