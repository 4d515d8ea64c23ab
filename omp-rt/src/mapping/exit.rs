//! Copying back at the end of a data directive, into whichever variable now owns the memory.

use std::sync::Arc;

use super::construct::Construct;
use super::extent::Extent;
use super::item::{Item, Label, Request};
use super::table::{Mapping, Resident};
use crate::base::error::{Error, Result};
use crate::data::View;

/// The end of a directive. It needs the variables to be borrowed afresh, because a buffer may have
/// moved to another variable, or been freed, since it was mapped.
pub struct Exit {
    construct: Construct,
    departures: Vec<Departure>,
    /// The `to` mappings that have ended.
    unreturned: Vec<Arc<Mapping>>,
    outcome: Result<()>,
}

pub(super) struct Departure {
    request: Request,
    /// Where the device's copy is, if it may come back and has not yet.
    copy: Option<Resident>,
    /// The variable in which the memory was seen again.
    owner: Option<&'static str>,
}

impl Exit {
    pub(super) fn new(
        construct: Construct,
        departures: Vec<Departure>,
        unreturned: Vec<Arc<Mapping>>,
        outcome: Result<()>,
    ) -> Self {
        Self {
            construct,
            departures,
            unreturned,
            outcome,
        }
    }

    /// Shows what one variable holds now. A mutable view receives whatever comes back to it.
    pub fn offer(&mut self, name: &'static str, mut view: View<'_>) {
        if view.has_parts() {
            if !self.departures.is_empty() {
                (view.into_buffers().into_iter()).for_each(|buffer| self.offer(name, buffer));
            }
            return;
        }
        let whole = Extent::of(&view);
        let mut requests = self.departures.iter().map(|departure| &departure.request);
        let wants_data = requests.any(|own| own.label.name == name && own.map.copies_out());
        for departure in &mut self.departures {
            let mut request = departure.request.clone();
            let Some(start) = whole.find(&request.extent) else {
                let fetched = departure.fetch_parts(self.construct, name, &mut view);
                self.outcome = self.outcome.clone().and(fetched);
                continue;
            };
            request.start = start;
            departure.owner = Some(name);
            // A swap can leave the variable with the buffer of one that doesn't come back.
            let is_wanted = request.map.copies_out() || (wants_data && request.label.name != name);
            if let Some(table) = self.construct.table
                && let Some(resident) = departure.copy.take_if(|_| is_wanted && view.is_mutable())
            {
                let (device, location) = (table.device, self.construct.location);
                let copied = if request.map.copies_out() {
                    resident.transfer(device, &request).and_then(|transfer| {
                        resident.check_fresh(&transfer, &view, location, "the copy back");
                        resident.copy_out(device, &request, &mut view, location)
                    })
                } else {
                    let replica = resident.replica(device, &request);
                    replica.map_or(Ok(()), |replica| replica.fetch(&mut view, location))
                };
                self.outcome = self.outcome.clone().and(copied);
            }
        }
    }

    /// Fails if a copy did, or if some mapped memory was in none of the variables.
    pub fn finish(self) -> Result<()> {
        if let Some(table) = self.construct.table {
            (self.unreturned.iter()).for_each(|mapping| mapping.check_nothing_lost(table.device));
        }
        let checked = || self.departures.iter().try_for_each(Departure::check);
        self.outcome
            .and_then(|()| checked())
            .map_err(|error| error.context(self.construct.location))
    }
}

impl Departure {
    pub fn new(request: Request, copy: Option<Resident>) -> Self {
        Self {
            request,
            copy,
            owner: None,
        }
    }

    /// Copies back what a piece of an owner has of a pool whose rows have moved.
    fn fetch_parts(
        &self,
        construct: Construct,
        name: &'static str,
        view: &mut View<'_>,
    ) -> Result<()> {
        let is_wanted =
            self.request.is_in_owner && self.request.map.copies_out() && view.is_mutable();
        let Some((table, copy)) = construct
            .table
            .zip(self.copy.as_ref().filter(|_| is_wanted))
        else {
            return Ok(());
        };
        let request = Item::implicit(name, view.reborrow()).request(construct.location)?;
        let is_shared = request.extent.meets(copy.mapping.extent.host());
        let parts = is_shared.then(|| Resident::all(&request, &copy.mapping));
        for part in parts.flatten().into_iter().flatten() {
            if let Some(replica) = part.replica(table.device, &request) {
                replica.fetch(view, construct.location)?;
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let label = self.request.label;
        // Host code may replace what an owner holds, once it has fetched it.
        let is_lost = |copy: &Resident| {
            self.request.map.copies_out()
                && copy.mapping.has_newer()
                && !(self.request.map.close && self.owner.is_some())
        };
        match self.owner {
            _ if self.request.is_in_owner && !self.copy.as_ref().is_some_and(is_lost) => Ok(()),
            None if !self.request.is_empty() => Err(reallocated(label)),
            Some(owner) if self.request.map.copies_out() && self.copy.is_some() => {
                Err(Error::new(format!(
                    "the buffer of {label} must be copied back, but `{owner}` holds it now and is not \
                 borrowed mutably: map `{owner}` as `tofrom`"
                )))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn reallocated(label: Label) -> Error {
    Error::new(format!(
        "{label} was reallocated, shortened or replaced inside its `target_data` block, so \
         the device's copy has no owner: change its size before or after the block, and \
         swap it only with a variable that the block maps too"
    ))
}
