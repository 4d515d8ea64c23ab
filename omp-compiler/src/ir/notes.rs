//! What the interpreter must know of a kernel's source, to find races and say where they are.

use std::collections::HashMap;

use super::{Handle, Memory, SiteId, Value};
use crate::Location;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Notes {
    /// The index of each loop that a directive covers. With it is whether the iterations may run at
    /// once, although this kernel gives them all to one thread.
    pub indices: HashMap<Value, bool>,
    /// The memories that have the names of the user's variables.
    pub captures: Vec<Memory>,
    /// The memories on which a race is harmless.
    pub excused: Vec<Memory>,
    /// The sites of the loads and atomics that have one.
    pub reads: HashMap<Value, SiteId>,
    /// Whether a thread goes the same way round a barrier as its team's first, and that barrier.
    pub votes: HashMap<Value, SiteId>,
    /// By site.
    pub locations: Vec<Location>,
    /// The first directive, for an access with no site.
    pub directive: Option<SiteId>,
}

impl Notes {
    pub fn location(&self, site: Option<SiteId>) -> Option<Location> {
        self.locations
            .get(site.or(self.directive)?.index())
            .copied()
    }

    /// Such as "at src/main.rs:7:9".
    pub fn place(&self, site: Option<SiteId>) -> Option<String> {
        let location = self.location(site)?;
        let preposition = site.map_or("under the directive at", |_| "at");
        Some(format!("{preposition} {location}"))
    }
}
