//! Host code's uses of resident data, which `#[target_data]` and `Mapped` announce.

use std::cell::Cell;
use std::ops::{
    Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

use omp_compiler::Location;

use super::coherence::{Replicas, epoch, is_any_lent, is_any_resident, next_epoch};
use super::item::{Item, Request};
use super::table::{Table, is_in_any_table};
use crate::base::error::{Error, Result};
use crate::data::{Parts, Section, View};
use crate::device::Device;
use crate::mapping::IsMapped;

/// After this many parts have been fetched one by one, the rest comes in one copy.
pub(crate) const MOST_FETCHES: usize = 8;
/// After this many parts have been written one by one, and at least 1 in 64 of the elements, noting
/// each costs more than copying all of them.
const MOST_WRITES: usize = 1 << 16;

/// What is about to happen to some data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Only constructs use it. Whatever borrowed it mutably before has finished.
    Constructs,
    /// The same, but there is also host code that asks for its own updates.
    Trusted,
    Read,
    /// Host code may read and write it, between any regions, until the next `Constructs` or `Trusted`.
    Exposed,
    /// The host replaces every element.
    Overwritten,
}

thread_local! {
    /// The host bytes that lately needed nothing more for a use, and the epoch then. Loops over
    /// elements end up here.
    static SETTLED: [Cell<(usize, usize, Use, u64)>; 4] =
        const { [const { Cell::new((0, 0, Use::Constructs, 0)) }; 4] };
}

#[inline]
pub(crate) fn is_settled(view: &View<'_>, usage: Use) -> bool {
    let covers = |entry: &Cell<_>| {
        let (address, bytes, settled, then) = entry.get();
        (address, bytes, then) == (view.address(), view.signature(), epoch())
            && match usage {
                Use::Read => true,
                Use::Exposed | Use::Overwritten => settled == Use::Exposed,
                Use::Constructs | Use::Trusted => false,
            }
    };
    view.axes().is_none()
        && view.scatter().is_none()
        && SETTLED.with(|entries| entries.iter().any(covers))
}

fn settle(view: &View<'_>, usage: Use, then: u64) {
    if view.axes().is_none() && view.scatter().is_none() {
        SETTLED.with(|entries| {
            let new = (view.address(), view.signature(), usage, then);
            entries
                .iter()
                .fold(new, |newer, entry| entry.replace(newer));
        });
    }
}

/// For a variable of a `target_data` block. With no `part`, all of it is used. A stale copy is
/// replaced only through a mutable view.
#[inline]
pub fn announce(
    usage: Use,
    name: &'static str,
    view: View<'_>,
    part: Option<Section>,
    location: Location,
) -> Result<()> {
    match view.is_in_mapped() {
        true => Ok(()),
        false if view.has_parts() => announce_parts(usage, name, view, part, location),
        false => prepare(usage, name, view, part, location),
    }
}

#[inline(never)]
fn announce_parts(
    usage: Use,
    name: &'static str,
    mut view: View<'_>,
    part: Option<Section>,
    location: Location,
) -> Result<()> {
    let then = epoch();
    let has_no_loan_to_end = usage == Use::Constructs && !is_any_lent();
    if !is_any_resident() || has_no_loan_to_end {
        return Ok(());
    }
    // A use of one element is a use of all that it owns.
    let view = match part {
        Some(part) => view.reborrow().narrowed(part),
        None => Some(view.reborrow()),
    };
    // With no such element, the program's own index is about to panic.
    let Some(mut view) = view.filter(|view| usage != Use::Read || !is_settled(view, usage)) else {
        return Ok(());
    };
    for buffer in view.reborrow().into_buffers() {
        announce(usage, name, buffer, None, location)?;
    }
    if usage == Use::Read {
        settle(&view, usage, then);
    }
    Ok(())
}

/// A way into a value, and its uses, each with whether that is a move. `[]` is each element, and
/// an empty name is any field that has no row.
pub type FieldUses = (&'static [&'static str], &'static [(Use, bool)]);

/// For a value that owns its data. Each buffer gets the uses of the longest path that leads to it.
#[inline(never)]
pub fn announce_fields(
    table: &[FieldUses],
    name: &'static str,
    view: View<'_>,
    location: Location,
) -> Result<()> {
    let mut uses = table.iter().flat_map(|row| row.1);
    if !is_any_resident() || (!is_any_lent() && uses.all(|own| own.0 == Use::Constructs)) {
        return Ok(());
    }
    for (path, mut buffer) in Parts::of(view).into_buffers_with_paths() {
        let mut row = &table[0];
        for (depth, step) in path.iter().enumerate() {
            let find = |step: &str| {
                (table.iter()).find(|own| own.0.split_last() == Some((&step, &row.0[..depth])))
            };
            match find(step).or_else(|| find("").filter(|_| *step != "[]")) {
                Some(inner) => row = inner,
                None => break,
            }
        }
        for &(usage, is_move) in row.1 {
            match is_move {
                true => announce_move(usage, name, buffer.reborrow(), location),
                false => announce(usage, name, buffer.reborrow(), None, location),
            }?;
        }
    }
    Ok(())
}

/// For data that is moved or copied as a value. A slice's elements stay where they are.
pub fn announce_move(
    usage: Use,
    name: &'static str,
    view: View<'_>,
    location: Location,
) -> Result<()> {
    match view.slice_length() {
        Some(_) => Ok(()),
        None if view.has_parts() => (view.into_buffers().into_iter())
            .try_for_each(|buffer| announce_move(usage, name, buffer, location)),
        None => announce(usage, name, view, None, location),
    }
}

#[inline]
pub(crate) fn prepare(
    usage: Use,
    name: &'static str,
    view: View<'_>,
    part: Option<Section>,
    location: Location,
) -> Result<()> {
    let has_no_loan_to_end = || usage == Use::Constructs && !is_any_lent();
    if !is_any_resident() || has_no_loan_to_end() || is_settled(&view, usage) {
        return Ok(());
    }
    prepare_resident(usage, Item::implicit(name, view), part, location)
        .map_err(|error| error.context(location))
}

fn prepare_resident(
    usage: Use,
    mut item: Item<'_>,
    part: Option<Section>,
    location: Location,
) -> Result<()> {
    let (whole, then) = (item.request(location)?, epoch());
    let all = Replicas::of(&whole);
    if let Use::Constructs | Use::Trusted = usage {
        end_exposure(&all, usage == Use::Trusted);
        return Ok(());
    }
    let is_stale = all.newer_device().is_some();
    if all.iter().next().is_none() || (usage == Use::Read && !is_stale) {
        let has_copies = all.iter().next().is_some();
        settle(
            &item.view,
            if has_copies { usage } else { Use::Exposed },
            then,
        );
        return Ok(());
    }
    let is_many = |(fetches, writes)| {
        fetches >= MOST_FETCHES || writes >= MOST_WRITES.max(whole.extent.leaves / 64)
    };
    let widens = (item.view.is_mutable() || !is_stale)
        && part.is_some()
        && all.iter().any(|own| {
            let state = own.state();
            is_many((state.fetches, state.writes))
        });
    item.section = part.filter(|_| !widens);
    // The program's own index is about to panic.
    let Ok(request) = item.request(location) else {
        return Ok(());
    };
    let replicas = Replicas::of(&request);
    let usage = if widens && usage == Use::Overwritten {
        Use::Exposed
    } else {
        usage
    };
    if usage != Use::Overwritten
        && let Some(device) = replicas.newer_device()
    {
        if !item.view.is_mutable() {
            return Err(unreachable_copy(&request, device));
        }
        replicas.fetch(&mut item.view, location)?;
        replicas.iter().for_each(|own| own.state().fetches += 1);
    }
    if usage == Use::Read {
        return Ok(());
    }
    replicas.note_host_write();
    for replica in replicas.iter() {
        let mut state = replica.state();
        state.writes += 1;
        if usage == Use::Exposed {
            let offsets = replica.transfer.offsets();
            state.change_loans(|[exposed, _]| offsets.for_each(|range| exposed.insert(range)));
            state.exposed_at = Some(location);
        }
    }
    if usage == Use::Exposed && item.section.is_none() {
        settle(&item.view, usage, then);
    }
    Ok(())
}

fn end_exposure(replicas: &Replicas<'_>, is_trusted: bool) {
    for replica in replicas.iter() {
        let mut state = replica.state();
        if !state.is_lent() && !is_trusted {
            continue;
        }
        state.change_loans(|[exposed, trusted]| {
            for range in replica.transfer.offsets() {
                exposed.remove(range.clone());
                match is_trusted {
                    true => trusted.insert(range),
                    false => trusted.remove(range),
                }
            }
        });
        next_epoch();
    }
}

fn unreachable_copy(request: &Request, device: &Device) -> Error {
    let (label, name) = (request.label, request.label.name);
    Error::new(format!(
        "the host is about to use {label}, which is newer on {device}, but can't borrow it mutably \
         here to copy it back: map it `tofrom`, and put `target_update!(from = {name})` before \
         the first borrow of it"
    ))
}

/// How the code around a `target_data` block has borrowed a variable, for the block to restore.
pub fn outer_use(view: View<'_>, location: Location) -> Option<Use> {
    if view.has_parts() {
        let buffers = is_any_lent().then(|| view.into_buffers())?;
        return (buffers.into_iter()).find_map(|buffer| outer_use(buffer, location));
    }
    let request = Item::implicit("", view).request(location).ok()?;
    Replicas::of(&request).iter().find_map(|replica| {
        let (state, transfer) = (replica.state(), &replica.transfer);
        let mut found = state.loans().into_iter().zip([Use::Exposed, Use::Trusted]);
        let (_, usage) = found.find(|(set, _)| !transfer.select(set).is_empty())?;
        Some(usage)
    })
}

/// Announces [`Use::Constructs`], and gives whether any device has a coherent copy of some of the view.
pub(crate) fn lend_to_constructs(view: View<'_>, location: Location) -> bool {
    let is_mapped = is_in_any_table(&view, |mapping| mapping.coherence.is_some());
    if is_mapped {
        end_loans(view, location);
    }
    is_mapped
}

/// Announces [`Use::Constructs`].
#[inline]
pub(crate) fn end_loans(view: View<'_>, location: Location) {
    if is_any_lent()
        && let Ok(request) = Item::implicit("", view).request(location)
    {
        end_exposure(&Replicas::of(&request), false);
    }
}

/// Whether the host's copy of `part` is stale. `whole` is the view that it is a part of.
#[inline]
pub(crate) fn is_stale(whole: View<'_>, part: View<'_>, location: Location) -> bool {
    if !is_any_resident() || is_settled(&whole, Use::Read) {
        return false;
    }
    let (mut item, then) = (Item::implicit("", whole), epoch());
    if newer_device(&item.reborrow(), location).is_none() {
        settle(&item.view, Use::Read, then);
        return false;
    }
    newer_device(&Item::implicit("", part), location).is_some()
}

/// A device that has a newer copy of some of the item than the host.
pub(crate) fn newer_device(item: &Item<'_>, location: Location) -> Option<&'static Device> {
    let request = is_any_resident().then(|| item.request(location))?.ok()?;
    Replicas::of(&request).newer_device()
}

/// Brings `copy`, which has the host's elements of `view`, up to date.
pub(crate) fn fetch_aside(view: View<'_>, mut copy: View<'_>, location: Location) -> Result<()> {
    let request = Item::implicit("", view).request(location)?;
    (Replicas::of(&request).fetch_aside(&mut copy, location))
        .map_err(|error| error.context(location))
}

/// Before the host runs a region that captures the item.
pub(crate) fn lend_to_host(item: &mut Item<'_>, location: Location) -> Result<()> {
    if !is_any_resident() || !item.view.is_mutable() {
        return Ok(());
    }
    let request = item.request(location)?;
    let replicas = Replicas::of(&request);
    (replicas.fetch(&mut item.view, location)).map_err(|error| error.context(location))?;
    replicas.note_host_write();
    Ok(())
}

/// When foreign code gets the device's address of the item, and when it has returned.
#[derive(Clone, Copy)]
pub(crate) enum Foreign {
    Call,
    Return,
    /// It keeps the address, and its caller asks for the updates.
    Address,
}

pub(crate) fn lend_to_foreign(
    device: &'static Device,
    stage: Foreign,
    item: &mut Item<'_>,
    location: Location,
) -> Result<()> {
    let request = item.request(location)?;
    if let Foreign::Address = stage {
        end_exposure(&Replicas::of(&request), true);
    }
    let parts = Vec::from_iter(Table::of(device).read().coherent_parts(&request));
    let mut replicas = parts.iter().filter_map(|own| own.replica(device, &request));
    replicas.try_for_each(|replica| match stage {
        Foreign::Return => replica.write_through(&mut item.view, location),
        _ => replica.lend_to_device(&item.view, location).map(drop),
    })
}

/// A variable and what it is indexed with. `(&Indexed(..)).omp_part()` is the section that the index
/// selects, if the types show that it does so as a slice's would.
pub struct Indexed<'a, V: ?Sized, I>(pub &'a V, pub &'a I);

/// Method lookup finds this before [`AnyPart`].
pub trait SlicePart {
    fn omp_part(&self) -> Option<Section>;
}

impl<V: Sliced + ?Sized, I: Selector> SlicePart for Indexed<'_, V, I> {
    #[inline]
    fn omp_part(&self) -> Option<Section> {
        Some(self.1.section())
    }
}

/// The same, for a variable that sees its own uses.
pub trait MappedPart {
    fn omp_is_mapped(&self) -> bool {
        true
    }
}

impl<V: IsMapped + ?Sized, I> MappedPart for Indexed<'_, V, I> {}

pub trait AnyPart {
    fn omp_is_mapped(&self) -> bool {
        false
    }

    fn omp_part(&self) -> Option<Section> {
        None
    }
}

impl<V: ?Sized, I> AnyPart for &Indexed<'_, V, I> {}

/// A type whose indexing, `fill` and `copy_from_slice` are the slice's.
pub trait Sliced {}

impl<T> Sliced for [T] {}
impl<T> Sliced for Vec<T> {}
impl<T, const N: usize> Sliced for [T; N] {}
impl<S: Sliced + ?Sized> Sliced for Box<S> {}
impl<S: Sliced + ?Sized> Sliced for &S {}
impl<S: Sliced + ?Sized> Sliced for &mut S {}

pub trait Selector {
    fn section(&self) -> Section;
}

impl Selector for usize {
    #[inline]
    fn section(&self) -> Section {
        Section::new(*self..=*self)
    }
}

macro_rules! ranges {
    ($($range:ty),*) => {$(
        impl Selector for $range {
            #[inline]
            fn section(&self) -> Section {
                let start = RangeBounds::<usize>::start_bound(self);
                Section::new((start.cloned(), RangeBounds::<usize>::end_bound(self).cloned()))
            }
        }
    )*};
}

ranges!(Range<usize>, RangeInclusive<usize>, RangeFrom<usize>);
ranges!(RangeTo<usize>, RangeToInclusive<usize>, RangeFull);
