//! Which of a function's host uses its own `target_update!`s provide for.

use std::ops::Range;

use super::{Fate, Program, Reach, Writes};

/// One use of some data in a function.
pub(super) struct Event {
    pub fate: Fate,
    pub time: usize,
    pub branch: Option<usize>,
    pub repeat: Option<usize>,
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
}

/// The fate of the data, less the host uses that need nothing more than the updates.
pub(super) fn combine(program: &Program, events: &[Event]) -> Fate {
    let timeline = Timeline { program, events };
    let uses_host = events.iter().any(|own| own.fate.is_on_host());
    let mut all = Fate::default();
    for event in events {
        let mut fate = event.fate;
        if !fate.launches {
            if timeline.is_pulled(event, fate.reads) {
                fate.reads = Reach::None;
            }
            if events.iter().any(|update| timeline.pushes(update, event)) {
                (fate.writes, fate.fills, fate.is_trusted) = (Reach::None, false, true);
            }
        }
        if uses_host || event.branch.is_some() {
            fate.has_stray_push |= fate.pushes != Reach::None
                && !timeline.is_pulled(event, fate.pushes)
                && !events.iter().any(|write| timeline.pushes(event, write));
            (fate.pulls, fate.pushes) = (Reach::None, Reach::None);
        } else if timeline.has(event.time + 1..usize::MAX, outdates_host) {
            fate.pulls = Reach::None;
        }
        all = all.or(fate);
    }
    // The runtime would believe that update too, and copy stale elements.
    if all.is_trusted && (all.has_stray_push || all.pushes != Reach::None) {
        (all.writes, all.fills) = (Reach::Whole, false);
    }
    all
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

    fn is_pulled(&self, usage: &Event, reach: Reach) -> bool {
        self.events.iter().any(|update| {
            update.fate.pulls >= reach.max(Reach::Piece)
                && update.time < usage.time
                && (self.between(update, usage))
                    .is_some_and(|times| !self.has(times, outdates_host))
        })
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
            && (is_all_written || self.is_pulled(write, pushed))
    }
}
