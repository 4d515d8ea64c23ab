//! Mappings that routines make and ask about. No directive removes one that a routine made.

use std::sync::Arc;

use omp_compiler::Location;

use super::item::Item;
use super::table::{Mapping, Resident, Role, Table, forget};
use crate::base::error::{Error, Result};
use crate::data::View;
use crate::device::{Buffer, Device};

/// Makes `buffer`, from byte `offset`, the device's copy of `view`, which is not empty.
pub(crate) fn pin(
    view: View<'_>,
    buffer: &Arc<Buffer>,
    offset: usize,
    role: Role,
    location: Location,
) -> Result<()> {
    let name = match role {
        Role::Associated => "omp_target_associate_ptr",
        _ => "omp_target_alloc",
    };
    let request = Item::implicit(name, view).request(location)?;
    if role == Role::Allocated {
        // The memory is new, so any mapping of it has outlived its variable.
        forget(request.extent.host());
    }
    let mut entries = Table::of(buffer.device()).write();
    if let Some(other) = entries.touching(request.extent.host()).next() {
        let is_same = other.role == role
            && other.offset == offset
            && other.buffer().is_ok_and(|own| Arc::ptr_eq(own, buffer));
        return is_same.then_some(()).ok_or_else(|| {
            Error::new(format!(
                "the data is already on {} as {other}: unmap or disassociate it first",
                buffer.device()
            ))
        });
    }
    let new = entries.insert_as(role, offset, &request, location);
    new.mapping.arrival.get_or_init(|| Ok(Arc::clone(buffer)));
    Ok(())
}

/// Undoes an association, and says whether there was one.
pub(crate) fn unpin(device: &'static Device, view: View<'_>) -> bool {
    let found = find(device, view).filter(|found| found.mapping.role == Role::Associated);
    found.is_some_and(|found| {
        Table::of(device).write().remove(&found.mapping);
        found.mapping.outlast_tasks();
        true
    })
}

/// The buffer that holds all of `view` on the device, and the offset of its first byte.
pub(crate) fn locate(device: &'static Device, view: View<'_>) -> Option<(Arc<Buffer>, usize)> {
    let Resident { mapping, overlap } = find(device, view)?;
    Some((Arc::clone(mapping.buffer().ok()?), overlap.offset))
}

fn find(device: &'static Device, view: View<'_>) -> Option<Resident> {
    let nowhere = Location {
        file: "",
        line: 0,
        column: 0,
    };
    let request = Item::implicit("data", view).request(nowhere).ok()?;
    Table::of(device).read().find_whole(&request).ok()?
}

/// Fails unless a region on `device`, or on the host, can use the item's memory where it is.
pub(crate) fn check_device_pointer(device: Option<&'static Device>, item: &Item<'_>) -> Result<()> {
    let (name, host) = (item.name, super::extent::Extent::of(&item.view).host());
    let holds = |table: &Table, is_wanted: &dyn Fn(&Mapping) -> bool| {
        let entries = table.read();
        let mut touching = entries.touching(host.clone());
        touching.any(|mapping| is_wanted(mapping))
    };
    if host.is_empty() || device.is_some_and(|device| holds(Table::of(device), &|_| true)) {
        return Ok(());
    }
    let is_private = |mapping: &Mapping| {
        mapping.role == Role::Allocated && (device.is_some() || !mapping.is_unified())
    };
    let place = device.map_or("the host".to_owned(), ToString::to_string);
    match Table::all().find(|table| holds(table, &is_private)) {
        Some(table) => Err(Error::new(format!(
            "`{name}` is memory of {}, but the construct runs on {place}: \
             give it `device({})`, or copy with `omp_target_memcpy`",
            table.device,
            table.device.number()
        ))),
        None if device.is_some() => Err(Error::new(format!(
            "`is_device_ptr` names `{name}`, which is the host's memory, but the construct runs on \
             {place}: allocate it there with `omp_target_alloc`, or use a `map` clause"
        ))),
        None => Ok(()),
    }
}
