//! Fetches all the items of a chain. Where only a run shows how much room they take, it runs again with more.

use omp_compiler::chain::{Chain, Output, Request};

use super::store::{Rows, Store};
use super::{Ending, Job, Outcome, ending, length, unsupported};
use crate::data::{View, decode};
use crate::device::Device;
use crate::launch::Failure;
use crate::mapping::MapKind;

/// Every position gets the room of the largest. Past this many items, most of that must be used.
const MOST_SPARSE_ITEMS: usize = 1 << 28;

/// Whether none of these `u32`s is over `room`.
pub(super) fn all_fit(counts: &View<'_>, room: usize) -> bool {
    let mut bytes = vec![0; counts.bytes()];
    counts.encode(&mut bytes);
    let mut counts = bytes.as_chunks().0.iter();
    counts.all(|count| u32::from_ne_bytes(*count) as usize <= room)
}

impl Job<'_, '_> {
    pub(super) fn gather(&mut self, device: &'static Device, request: Request) -> Outcome<Ending> {
        let (chain, scalars) = (
            self.lowered(device, request)?,
            self.scalars(device, request)?,
        );
        self.require_repeatable(&chain)?;
        self.store(request).reset(0)?;
        let count = match &chain.count {
            Some(count) => length(count, &scalars),
            None => self.ask_for_count(device, request)?,
        };
        if let Some(wave) = &mut self.wave {
            wave.count = count;
        }
        let mut room = match &chain.output {
            Output::Dense(widths) => (widths.iter()).fold(1_usize, |all, own| {
                all.saturating_mul(length(own, &scalars))
            }),
            _ => 1,
        };
        let is_counted = matches!(chain.output, Output::Counted { .. });
        loop {
            self.window[2] = room.max(1);
            self.store(request).reset(count.saturating_mul(room))?;
            match chain.output {
                Output::Packed => (self.header, self.output_kind) = (vec![0], MapKind::Prefix),
                Output::Counted { .. } | Output::Rows => self.counts.reset(count)?,
                _ => {}
            }
            let wanted = match self.launch_if_fitting(device, request, is_counted.then_some(room)) {
                Err(Failure::Exit(length)) if request == Request::Rows => decode(&length),
                Err(Failure::Exit(failure)) => return self.failed(request, &failure),
                Err(other) => return Err(other),
                Ok(()) if is_counted => self.counts.iter().max().map_or(0, |most| *most as usize),
                Ok(()) => 0,
            };
            if wanted <= room {
                return Ok(self.gathered(request, &chain.output, room));
            }
            // An exit shows only the first row that is too long, and atomics may differ in the next run.
            room = wanted.max(2 * room);
            let used: usize = self.counts.iter().map(|own| *own as usize).sum();
            let most = MOST_SPARSE_ITEMS.max(if is_counted { 2 * used } else { 0 });
            if count.saturating_mul(room) > most {
                return unsupported(&format!(
                    "each of its {count} positions would need room for {room} values: run it on parts of the source"
                ));
            }
        }
    }

    /// A launch changes only copies of `std`'s atomics, so it can be thrown away if it does nothing else.
    fn require_repeatable(&self, chain: &Chain) -> Outcome<()> {
        let may_repeat = matches!(
            chain.output,
            Output::Counted { may_overflow: true } | Output::Rows
        );
        let writes_data =
            chain.writes && self.captures.iter().any(|own| own.item.view.is_mutable());
        match may_repeat && (writes_data || chain.prints) {
            true => unsupported(
                "it takes a second run once the first has shown how many values it gives, and its closures write or print: do that in a `for_each` of its own",
            ),
            false => Ok(()),
        }
    }

    /// For a source whose length is in memory.
    fn ask_for_count(&mut self, device: &'static Device, request: Request) -> Outcome<usize> {
        self.window[2] = 0;
        match self.launch(device, request) {
            Err(Failure::Exit(count)) => Ok(decode(&count)),
            other => other.map(|()| 0),
        }
    }

    /// `exit` has the first failure, or its position.
    fn failed(&mut self, request: Request, exit: &[u8]) -> Outcome<Ending> {
        if request == Request::Successes {
            self.require_fresh()?;
            return Ok(Ending::Failure(decode(exit)));
        }
        self.store(request).reset(0)?;
        self.store(request).push_numbers(exit);
        Ok(ending(request))
    }

    fn gathered(&mut self, request: Request, output: &Output, room: usize) -> Ending {
        let counts = std::mem::take(&mut self.counts);
        match output {
            Output::Rows => return Ending::Items(Rows { counts, room }),
            Output::Counted { .. } => self.store(request).compact(&counts, room),
            Output::Packed => {
                let kept = self.header[0];
                self.store(request).truncate(kept);
            }
            _ => {}
        }
        self.positions.dedup();
        ending(request)
    }
}
