//! One variable in a `map` clause, or one capture of a region.

use std::fmt;

use omp_compiler::Location;

use super::extent::{Extent, Overlap};
use crate::base::error::{Error, Result};
use crate::data::{Section, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapKind {
    To,
    From,
    ToFrom,
    Alloc,
    Release,
    Delete,
    /// A buffer of a chain's own, which starts as zeros and is never copied in.
    Output,
    /// The same, of which only as many elements come back as the capture before it says.
    Prefix,
}

/// A map type with its modifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Map {
    pub kind: MapKind,
    /// `always`, for each direction: `map(always, to = a), map(from = a)` has it for only one.
    pub always_to: bool,
    pub always_from: bool,
    pub present: bool,
    /// Whether a new mapping is a separate copy, which only clauses and updates bring up to date.
    pub close: bool,
}

impl Map {
    pub const fn plain(kind: MapKind) -> Self {
        Self {
            kind,
            always_to: false,
            always_from: false,
            present: false,
            close: false,
        }
    }

    pub(super) fn copies_in(self) -> bool {
        matches!(self.kind, MapKind::To | MapKind::ToFrom)
    }

    pub(super) fn copies_out(self) -> bool {
        use MapKind::{From, Output, Prefix, ToFrom};
        matches!(self.kind, From | ToFrom | Output | Prefix)
    }
}

pub struct Item<'a> {
    /// The variable or field path, as the user wrote it.
    pub name: &'static str,
    /// All of the variable, even with a section.
    pub view: View<'a>,
    pub section: Option<Section>,
    /// With no clause, a mutable view is `tofrom` and any other is `to`.
    pub map: Option<Map>,
}

/// A checked item without its borrow.
#[derive(Clone)]
pub(super) struct Request {
    pub label: Label,
    pub map: Map,
    /// The section, or else the whole.
    pub extent: Extent,
    /// Where `extent` starts among the device bytes of the whole.
    pub start: usize,
    pub is_in_owner: bool,
}

/// Names an item in messages.
#[derive(Clone, Copy)]
pub(super) struct Label {
    pub name: &'static str,
    section: Option<(usize, usize)>,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.section {
            Some((start, end)) => write!(f, "`{}[{start}..{end}]`", self.name),
            None => write!(f, "`{}`", self.name),
        }
    }
}

impl<'a> Item<'a> {
    /// A capture that no clause names.
    #[inline]
    pub fn implicit(name: &'static str, view: View<'a>) -> Self {
        Self {
            name,
            view,
            section: None,
            map: None,
        }
    }

    /// The same item, for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> Item<'_> {
        Item {
            view: self.view.reborrow(),
            ..*self
        }
    }

    pub(super) fn shared(&self) -> Item<'_> {
        Item {
            view: self.view.shared(),
            ..*self
        }
    }

    /// What a data directive maps for it.
    pub(super) fn into_buffers(self, location: Location) -> Result<Vec<Self>> {
        if !self.view.has_parts() {
            return Ok(vec![self]);
        }
        self.check(location)?;
        let Self {
            name,
            view,
            section,
            map,
        } = self;
        let view = match section {
            Some(section) => view.narrowed(section).expect("it has been checked"),
            None => view,
        };
        let item = |view| Self {
            name,
            view,
            section: None,
            map,
        };
        Ok(view.into_buffers().into_iter().map(item).collect())
    }

    /// Fails on a bad section. The host path calls this, so that it refuses what a device does.
    pub fn check(&self, location: Location) -> Result<()> {
        self.request(location).map(drop)
    }

    pub(super) fn request(&self, location: Location) -> Result<Request> {
        let implicit = match self.view.is_mutable() {
            true => MapKind::ToFrom,
            false => MapKind::To,
        };
        let mut request = Request {
            label: Label {
                name: self.name,
                section: None,
            },
            map: self.map.unwrap_or(Map::plain(implicit)),
            extent: Extent::of(&self.view),
            start: 0,
            is_in_owner: self.view.is_in_owner(),
        };
        if let Some(section) = self.section {
            request
                .narrow(&self.view, section)
                .map_err(|error| error.context(location))?;
        }
        Ok(request)
    }
}

impl Request {
    fn narrow(&mut self, view: &View<'_>, section: Section) -> Result<()> {
        let name = self.label.name;
        let Some((element, length)) = view.elements() else {
            if view.axes().is_some() {
                return Err(Error::new(format!(
                    "`{name}` doesn't lie as a slice does, so it has no sections: take a view of the part, and map that"
                )));
            }
            return Err(Error::new(format!(
                "`{name}` is not a slice or an array, so it has no sections: map all of `{name}`"
            )));
        };
        let (start, end) = (section.start, section.end.unwrap_or(length));
        self.label.section = Some((start, end));
        let label = self.label;
        if start.max(end) > length {
            return Err(Error::new(format!(
                "the section {label} is out of range for `{name}`, which has length {length}"
            )));
        }
        if start > end {
            return Err(Error::new(format!(
                "the section {label} starts after its end: a section is `start..end`, not a start and a length"
            )));
        }
        self.extent.address += start * element.host_size;
        self.extent.leaves = (end - start).saturating_mul(element.leaves());
        self.start = start.saturating_mul(element.layout.size);
        Ok(())
    }

    /// Its place in a buffer that was made for it.
    pub fn all(&self) -> Overlap {
        Overlap {
            bytes: 0..self.extent.bytes(),
            offset: 0,
            spread: None,
        }
    }

    /// Such an item has no address of its own, so it is never in a table.
    pub fn is_empty(&self) -> bool {
        self.extent.host().is_empty()
    }
}
