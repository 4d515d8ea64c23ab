//! Puts what the watcher finds into words.

use std::collections::BTreeSet;

use super::{MAX_PARTIES, Trace, Watcher};
use crate::interpret::Warning;
use crate::interpret::memory::{Access, Action};
use crate::ir::{Constant, SiteId};

impl Watcher<'_> {
    fn access(&self, [_, access]: Trace) -> &Access {
        &self.program.accesses[access as usize]
    }

    /// Such as "iteration 3".
    fn who(&self, party: u32) -> String {
        let (party, kernel) = (self.parties[party as usize], &self.program.kernel);
        let loops = self.program.nests[party.nest as usize].iter();
        let types = loops.map(|shared| kernel.type_of(shared.index).scalar);
        let indices = (types.zip(&self.indices[party.first_index..]))
            .map(|(scalar, bits)| Constant::from_bits(scalar, (*bits).into()).as_integer());
        let iteration = match &*Vec::from_iter(indices.map(|index| index.to_string())) {
            [] => None,
            [index] => Some(format!("iteration {index}")),
            indices => Some(format!("iteration ({})", indices.join(", "))),
        };
        let thread = format!("thread {} of team {}", party.thread, party.group);
        match iteration {
            Some(iteration) if self.is_threaded => format!("{iteration}, in {thread},"),
            Some(iteration) => iteration,
            None if self.is_threaded => thread,
            None => "the region".into(),
        }
    }

    /// Such as "iteration 3 writes it at src/main.rs:7:9".
    pub(super) fn describe(&self, trace: Trace) -> String {
        let access = self.access(trace);
        let verb = match access.action {
            Action::Load => "reads it",
            Action::Store => "writes it",
            Action::Atomic(..) => "uses it atomically",
        };
        let place = self.program.kernel.notes.place(access.site);
        let words = [Some(self.who(trace[0])), Some(verb.into()), place];
        Vec::from_iter(words.into_iter().flatten()).join(" ")
    }

    fn subject(&self, trace: Trace) -> String {
        let (memory, kernel) = (self.access(trace).memory, &self.program.kernel);
        match kernel.notes.captures.contains(&memory) {
            true => format!("`{}`", kernel.memories[memory].name),
            false => "a variable that is declared outside the parallel code".into(),
        }
    }

    /// Accesses on the same lines make the same mistake, as the load and the store of `+=` do.
    fn warn(&mut self, problem: String, traces: &[Trace], advice: &str) {
        let kernel = &self.program.kernel;
        let title = format!("{problem}, in {}", kernel.name);
        let places = (traces.iter()).flat_map(|own| kernel.notes.location(self.access(*own).site));
        let lines = BTreeSet::from_iter(places.map(|place| (place.file, place.line)));
        let deeds = traces.iter().map(|own| self.describe(*own) + "\n  ");
        self.warnings.push(Warning {
            topic: format!("{title} {lines:?}"),
            text: format!("{title}\n  {}{advice}", deeds.collect::<String>()),
        });
    }

    pub(super) fn report_race(&mut self, earlier: Trace, own: Trace) {
        let problem = format!("data race on {}", self.subject(own));
        let advice = "Nothing orders the two, so a GPU panics or gives an unspecified value. Give each its own \
                      element, or have one thread run both";
        self.warn(problem, &[earlier, own], advice);
    }

    pub(super) fn report_stale(&mut self, own: Trace) {
        let problem = format!("read of a stale device copy of {}", self.subject(own));
        let advice = "The host's copy has another value there, which never went to the device. Map \
                      it `to`, and use `target_update!(to = ..)` after the host changes it";
        self.warn(problem, &[own], advice);
    }

    pub(super) fn report_divergence(&mut self, party: u32, site: SiteId) {
        let place = self.program.kernel.notes.place(Some(site));
        let problem = format!("divergent barrier {}", place.unwrap_or_default());
        let (who, team) = (self.who(party), self.group);
        let account = format!("{who} and thread 0 of team {team} do not both reach it");
        self.warn(problem, &[], &account);
    }

    pub(super) fn give_up(&mut self) {
        if self.reported.insert((usize::MAX, usize::MAX)) {
            let problem = format!("only the first {MAX_PARTIES} iterations were checked");
            self.warn(problem, &[], "Check the program on a smaller input");
        }
    }
}
