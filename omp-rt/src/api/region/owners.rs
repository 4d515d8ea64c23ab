//! Captures that own or borrow data. Each piece of one becomes a capture by itself.

use std::hash::Hash;
use std::ops::Range;

use omp_compiler::parts;

use super::Captured;
use super::warm::Key;
use crate::base::error::{Error, Result};
use crate::data::{Parts, View};
use crate::mapping::{Item, Map, MapKind};

/// What the compiler is told of one.
pub struct Owner {
    pub parts: parts::Parts,
    /// The name of each piece, and its position among the captures.
    pub names: Vec<String>,
    pub positions: Vec<usize>,
}

/// A region's captures, with each owner taken apart.
pub struct Owners<'a>(Vec<(Captured<'a>, Option<Parts<'a>>)>);

impl<'a> Owners<'a> {
    pub fn of(captures: &'a mut [Captured<'_>]) -> Self {
        let each = captures.iter_mut().map(|captured| {
            let mut item = captured.item.reborrow();
            let whole =
                (item.view.has_parts()).then(|| std::mem::replace(&mut item.view, View::nothing()));
            let is_reference = captured.is_reference;
            (Captured { is_reference, item }, whole.map(Parts::of))
        });
        Self(each.collect())
    }

    /// All that their types leave open of [`Self::describe`].
    pub fn layout(&self) -> Key {
        let mut key = Key::default();
        (self.0.iter()).for_each(|(_, parts)| parts.hash(&mut key));
        key
    }

    pub fn describe(&self) -> Vec<Owner> {
        let (mut owners, mut next) = (Vec::new(), self.0.len());
        for (position, (Captured { item, .. }, parts)) in self.0.iter().enumerate() {
            let Some(parts) = parts else { continue };
            let (count, first) = (parts.piece_count(), next);
            next += count - 1;
            owners.push(Owner {
                parts: parts.describe(item.name),
                names: Vec::from_iter((0..count).map(|own| parts.name_of_piece(item.name, own))),
                positions: [position].into_iter().chain(first..next).collect(),
            });
        }
        owners
    }

    /// The addresses of all the atomics, in order, each with its capture.
    fn atomics(&self) -> Vec<(Range<usize>, &str)> {
        let owners =
            (self.0.iter()).filter_map(|(own, parts)| Some((own.item.name, parts.as_ref()?)));
        let mut all = Vec::from_iter(
            owners.flat_map(|(name, parts)| parts.atomics().map(move |run| (run, name))),
        );
        all.sort_unstable_by_key(|(run, _)| run.start);
        all
    }

    pub fn has_atomics(&self) -> bool {
        (self.0.iter().flat_map(|own| &own.1)).any(|parts| parts.atomics().next().is_some())
    }

    /// Why no device can have them, if it would get two copies of one atomic.
    pub fn obstacle(&self) -> Option<String> {
        let all = self.atomics();
        let pair = all
            .windows(2)
            .find(|pair| pair[1].0.start < pair[0].0.end)?;
        Some(format!(
            "it reaches one atomic in two ways, through `{}` and `{}`: use only one of them",
            pair[0].1, pair[1].1
        ))
    }

    /// Gives the host's atomics what a device has made of their copies.
    pub fn commit(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        for (Captured { item, .. }, parts) in &mut self.0 {
            if parts.as_mut().is_some_and(|parts| !parts.commit()) {
                outcome = Err(Error::new(format!(
                    "an atomic in `{}` was changed by another thread while a device changed its copy: give the region atomics of its own, and add them up afterwards",
                    item.name
                )));
            }
        }
        outcome
    }

    /// The first piece of an owner takes its place, and the rest come after all that the region names.
    pub fn captures(&mut self) -> Vec<Captured<'_>> {
        let (mut named, mut rest) = (Vec::new(), Vec::new());
        for (Captured { is_reference, item }, parts) in &mut self.0 {
            let (is_reference, name, map) = (*is_reference, item.name, item.map);
            let Some(parts) = parts else {
                let item = item.reborrow();
                named.push(Captured { is_reference, item });
                continue;
            };
            let mut pieces = parts.pieces().map(|view| {
                // A small value or a table is never resident, and always has the host's contents.
                let is_buffer = view.is_in_owner() && view.bytes() > 0 && !view.is_small();
                let map =
                    map.filter(|own| is_buffer || (own.kind == MapKind::To && view.is_mutable()));
                let map = map.map(|own| {
                    if is_buffer {
                        own
                    } else {
                        Map::plain(MapKind::To)
                    }
                });
                let item = Item {
                    name,
                    view,
                    section: None,
                    map,
                };
                Captured { is_reference, item }
            });
            named.extend(pieces.next());
            rest.extend(pieces);
        }
        named.append(&mut rest);
        named
    }
}
