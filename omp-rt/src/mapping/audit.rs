//! The `CHECK` plugin's warnings about data: where having two copies changes what a program computes.
//!
//! On any other plugin, each of these returns at once.

use std::ops::Range;

use omp_compiler::Location;

use super::item::Item;
use super::table::{Mapping, Resident, Role, Table};
use super::transfer::Transfer;
use crate::base::log;
use crate::data::View;
use crate::device::Device;
use crate::hal::check::{Ledger, with_ledger};

impl Transfer<'_> {
    fn audit<T>(&self, audit: impl FnOnce(&mut Ledger, &[u8]) -> T) -> Option<T> {
        self.device
            .is_checked()
            .then(|| with_ledger(self.buffer.allocation(), audit))?
    }

    /// After a copy, in either direction.
    pub(super) fn note_copy(&self) {
        self.audit(|ledger, device| self.offsets().for_each(|range| ledger.agree(range, device)));
    }

    /// Looks at the host's copy, and gives whether any of it is newer than the device's.
    pub(super) fn observe(&self, view: &View<'_>) -> bool {
        let is_newer = self.audit(|ledger, device| {
            for (bytes, offset) in self.runs() {
                // The sink never fails.
                let _ = view.export(bytes, |distance, piece| {
                    ledger.observe(offset + distance, piece, device);
                    Ok(())
                });
            }
            self.offsets().any(|range| ledger.is_newer_on_host(range))
        });
        is_newer == Some(true)
    }

    fn newer_on_device(&self, unread: bool) -> Option<String> {
        self.audit(|ledger, device| {
            let writer =
                (self.offsets()).find_map(|range| ledger.newer_on_device(range, device, unread));
            writer.map(str::to_owned)
        })?
    }

    /// At the end of a mapping that copies nothing back. With `unread`, a write that the device has
    /// read since has served its purpose.
    pub(super) fn check_nothing_lost(&self, location: Location, unread: bool) {
        if let Some(writer) = self.newer_on_device(unread) {
            warn(
                format!("a write to {} is lost", self.label),
                format!("its mapping at {location} copies nothing back"),
                &writer,
                "To keep the result, map it `tofrom` or use `target_update!(from = ..)`. For \
                 scratch space, map it `alloc`",
            );
        }
    }
}

impl Resident {
    /// Before the device's copy replaces the host's, or is passed to a region by value.
    pub(super) fn check_fresh(
        &self,
        transfer: &Transfer<'_>,
        view: &View<'_>,
        location: Location,
        reader: &str,
    ) {
        if self.mapping.is_close() && transfer.observe(view) {
            log::warn_once(&format!(
                "read of a stale device copy of {}, by {reader} at {location}\n  The host's copy has \
                 values that never went to the device. Map it `to`, and use \
                 `target_update!(to = ..)` after the host changes it",
                transfer.label
            ));
        }
    }
}

impl Mapping {
    fn is_close(&self) -> bool {
        self.role == Role::Directive && self.coherence.is_none()
    }

    /// As it ends with no copy back.
    pub(super) fn check_nothing_lost(&self, device: &Device) {
        if device.is_checked()
            && self.role == Role::Directive
            && let Ok(buffer) = self.buffer()
        {
            let transfer = Transfer {
                device,
                label: self.label,
                bytes: 0..self.extent.bytes(),
                buffer,
                offset: self.offset,
                spread: None,
                cause: None,
            };
            transfer.check_nothing_lost(self.location, true);
        }
    }
}

fn warn(problem: String, circumstance: String, writer: &str, advice: &str) {
    let title = format!("{problem}: {circumstance}");
    log::warn_once_about(&title, &format!("{title}\n  {writer}\n  {advice}"));
}

/// Before the host runs a region. What the region may write, it may never read.
pub(crate) fn check_host_read(item: &Item<'_>, location: Location) {
    let tables = Table::all().filter(|table| table.device.is_checked());
    for table in tables.filter(|_| !item.view.is_mutable()) {
        let Ok(request) = item.request(location) else {
            return;
        };
        let parts = table.read().parts(&request).unwrap_or_default();
        let parts = parts.iter().filter(|part| part.mapping.is_close());
        for transfer in parts.flat_map(|part| part.transfer(table.device, &request)) {
            transfer.observe(&item.view);
            if let Some(writer) = transfer.newer_on_device(false) {
                warn(
                    format!("read of a stale host copy of {}", request.label),
                    format!("the region at {location} runs on the host, after one on the device"),
                    &writer,
                    "Use `target_update!(from = ..)` first",
                );
            }
        }
    }
}

/// Before the host takes back memory whose mappings then end with no copy.
pub(crate) fn check_taken_back(host: Range<usize>) {
    for table in Table::all().filter(|table| table.device.is_checked()) {
        let mappings = Vec::from_iter(table.read().touching(host.clone()).cloned());
        (mappings.iter()).for_each(|mapping| mapping.check_nothing_lost(table.device));
    }
}
