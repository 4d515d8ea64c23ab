//! Which of a function's host uses its own `target_update!`s provide for.

use std::collections::BTreeSet;
use std::ops::Range;

use super::sections::{Atom, Section};
use super::{Fate, Program, Reach, Writes};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Read,
    Write,
    Pull,
    Push,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Pull, Self::Push];

    pub fn reach(self, fate: &Fate) -> Reach {
        match self {
            Self::Read => fate.reads,
            Self::Write => fate.writes,
            Self::Pull => fate.pulls,
            Self::Push => fate.pushes,
        }
    }
}

/// What is done with some elements, and which they are if indices show that.
pub(super) type Part = (Role, Option<Section>);

/// One use of some data in a function.
pub(super) struct Event {
    pub fate: Fate,
    pub parts: Vec<Part>,
    pub time: usize,
    pub branch: Option<usize>,
    pub repeat: Option<usize>,
}

impl Event {
    fn sections(&self, role: Role) -> impl Iterator<Item = &Option<Section>> {
        let own = self.parts.iter().filter(move |own| own.0 == role);
        own.map(|own| &own.1)
    }
}

/// A loop or a closure.
pub(super) struct Repeat {
    pub times: Range<usize>,
    pub outer: Option<usize>,
    /// Whether it may also run after the code that follows it.
    pub is_deferred: bool,
}

struct Timeline<'a> {
    program: &'a Program,
    events: &'a [Event],
    /// What is taken to be large: the data's length, and the parameters and fields that place updates.
    sizes: BTreeSet<Atom>,
}

/// The fate of the data, less the host uses that need nothing more than the updates.
pub(super) fn combine(program: &Program, events: &[Event]) -> (Fate, Vec<Part>) {
    let updates =
        (events.iter()).flat_map(|own| own.sections(Role::Pull).chain(own.sections(Role::Push)));
    let atoms = updates.flatten().flat_map(Section::atoms).cloned();
    let sizes = atoms.filter(|own| !matches!(own, Atom::Variable(_)));
    let timeline = Timeline {
        program,
        events,
        sizes: sizes.chain([Atom::Length]).collect(),
    };
    let uses_host = events.iter().any(|own| own.fate.is_on_host());
    let (mut all, mut parts) = (Fate::default(), Vec::new());
    for event in events {
        let mut fate = event.fate;
        if !fate.launches {
            if timeline.covers(timeline.pulled(event, fate.reads), event, Role::Read) {
                fate.reads = Reach::None;
            }
            let pushes = events.iter().filter(|own| timeline.pushes(own, event));
            let pushed = pushes.flat_map(|own| own.sections(Role::Push));
            if timeline.covers(pushed, event, Role::Write) {
                (fate.writes, fate.fills, fate.is_trusted) = (Reach::None, false, true);
            }
        }
        if uses_host || event.branch.is_some() {
            let writes = events.iter().filter(|own| timeline.pushes(event, own));
            let written = writes.flat_map(|own| own.sections(Role::Write));
            let current = timeline.pulled(event, fate.pushes).chain(written);
            fate.has_stray_push |=
                fate.pushes != Reach::None && !timeline.covers(current, event, Role::Push);
            (fate.pulls, fate.pushes) = (Reach::None, Reach::None);
        } else if timeline.has(event.time + 1..usize::MAX, outdates_host) {
            fate.pulls = Reach::None;
        }
        all = all.or(fate);
        let left = (event.parts.iter()).filter(|own| own.0.reach(&fate) != Reach::None);
        parts.extend(left.cloned());
    }
    // The runtime would believe that update too, and copy stale elements.
    if all.is_trusted && (all.has_stray_push || all.pushes != Reach::None) {
        (all.writes, all.fills) = (Reach::Whole, false);
    }
    (all, parts)
}

fn outdates_host(fate: &Fate) -> bool {
    fate.device_writes != Writes::No || fate.is_swapped
}

impl Timeline<'_> {
    fn has(&self, times: Range<usize>, test: impl Fn(&Fate) -> bool) -> bool {
        (self.events.iter()).any(|own| times.contains(&own.time) && test(&own.fate))
    }

    /// The times of all that may run between an update and a use, if the update runs whenever the use does.
    fn between(&self, update: &Event, usage: &Event) -> Option<Range<usize>> {
        let branch = update.branch.map(|own| &self.program.branches[own]);
        branch
            .is_none_or(|own| own.contains(&usage.time))
            .then_some(())?;
        let mut times = update.time.min(usage.time) + 1..update.time.max(usage.time);
        let repeats = &self.program.repeats;
        let around = std::iter::successors(usage.repeat, |own| repeats[*own].outer);
        for repeat in around
            .map(|own| &repeats[own])
            .filter(|own| !own.times.contains(&update.time))
        {
            let end = if repeat.is_deferred {
                usize::MAX
            } else {
                repeat.times.end
            };
            times = times.start.min(repeat.times.start)..times.end.max(end);
        }
        Some(times)
    }

    /// Whether there are `sections`, and the indices don't show that `usage` goes outside them.
    fn covers<'s>(
        &self,
        sections: impl Iterator<Item = &'s Option<Section>>,
        usage: &Event,
        role: Role,
    ) -> bool {
        let Some(sections) = sections.cloned().collect::<Option<Vec<_>>>() else {
            return true;
        };
        let mut used = usage.sections(role).flatten();
        !sections.is_empty() && !used.any(|own| own.leaves(&sections, &self.sizes))
    }

    /// The sections that are current on the host at `usage`.
    fn pulled(&self, usage: &Event, reach: Reach) -> impl Iterator<Item = &Option<Section>> {
        let updates = self.events.iter().filter(move |update| {
            update.fate.pulls >= reach.max(Reach::Piece)
                && update.time < usage.time
                && (self.between(update, usage))
                    .is_some_and(|times| !self.has(times, outdates_host))
        });
        updates.flat_map(|own| own.sections(Role::Pull))
    }

    fn pushes(&self, update: &Event, write: &Event) -> bool {
        let (pushed, written) = (update.fate.pushes, write.fate.writes);
        let is_clear = |times: Range<usize>| {
            let jumps = &self.program.jumps;
            let next_jump = jumps.get(jumps.partition_point(|own| *own < write.time));
            next_jump.is_none_or(|own| *own >= update.time)
                && !self.has(times, |fate| fate.launches || fate.is_swapped)
        };
        // An update of more than was written must not copy stale elements.
        let is_all_written = pushed == written && (written != Reach::Whole || write.fate.fills);
        written != Reach::None
            && pushed >= written
            && update.time > write.time
            && self.between(update, write).is_some_and(is_clear)
            && (is_all_written || self.pulled(write, pushed).next().is_some())
    }
}
