//! Runs a region that is an iterator chain: adds the buffers for its result, launches it as often as
//! that takes, and leaves the rest to [`crate::host::chain`].

mod consumers;
mod store;

use std::any::TypeId;
use std::sync::Arc;

use omp_compiler::Refusal;
use omp_compiler::chain::{Chain, Found, Output, Request, SCRATCH_BYTES};

pub use self::consumers::{
    Sink, Wave, Waves, dispatch, is_rayons, parallel, partition, stopped, tried,
};
pub use self::store::Store;
use super::arguments::Arguments;
use super::instance::{Form, Instance};
use super::owners::Owners;
use super::{Captured, Clauses, RegionSite};
use crate::base::error::{Error, Result};
use crate::base::fork::{self, State};
use crate::base::log::{self, Info};
use crate::data::{View, Viewable};
use crate::device::{Device, Placement};
use crate::host::Host;
use crate::host::chain::{Merging, Placed};
use crate::launch::{Explain, Failure};
use crate::mapping::host::newer_device;
use crate::mapping::{Item, Map, MapKind, current_bytes};
use crate::witness::{Describe, Table};

/// The positions of a search's first launch, unless its data is larger. Each next one has
/// [`GROWTH`] times as many, up to the most.
const FIRST_WAVE: usize = 1 << 16;
const GROWTH: usize = 4;
const LARGEST_WAVE: usize = 1 << 30;

/// What a chain's consumer does with the items.
#[derive(Clone, Copy, PartialEq)]
pub enum Consumer {
    /// Takes all of them, or stops at the first `None` or `Err`.
    Items {
        stops: bool,
    },
    First,
    /// Ends a `for` loop at the first.
    Exit,
    /// Makes one item of them.
    Pick,
    Total,
}

/// What the macro can tell of a chain.
#[derive(Clone, Copy)]
pub struct Outline {
    pub consumer: Consumer,
    pub is_rayons: bool,
    /// Whether the host can cut the source, and so make the items of any position again.
    pub can_replay: bool,
    /// Whether an adaptor has a closure, and whether one that only filters does.
    pub has_closures: bool,
    pub has_filters: bool,
    /// Whether the consumer's own closure captures anything.
    pub consumer_captures: bool,
    /// Whether the consumer's closure takes a NaN for equal to everything, which is no order.
    pub is_lenient: bool,
}

/// Gives the store for a type that can be copied back.
pub type Storer<T> = fn(&mut Vec<T>) -> Option<&mut dyn Store>;

/// Where a job has left the result.
enum Ending {
    Host(Host, Merging),
    Result,
    Items,
    Positions,
}

struct Job<'a, 'b> {
    site: &'static RegionSite,
    /// One instance for each request.
    ids: [TypeId; 5],
    describe: &'a (dyn Fn(&mut Table) + Sync),
    clauses: Clauses<'a>,
    captures: &'a mut [Captured<'b>],
    outline: Outline,
    wave: Option<&'a mut Wave>,
    items: Option<&'a mut dyn Store>,
    total: Option<&'a mut dyn Store>,
    positions: &'a mut Vec<usize>,
    window: [usize; 3],
    header: Vec<usize>,
    counts: Vec<u32>,
    /// Its elements have numbers of two sizes, so that a kernel may store any there.
    scratch: Vec<(u64, u32)>,
    output_kind: MapKind,
}

impl RegionSite {
    /// Runs the chain on a device, or else says how the host is to run it.
    pub fn offload_chain<D: Describe + Sync, T, R>(
        &'static self,
        describe: D,
        mut clauses: Clauses,
        captures: &mut [Captured<'_>],
        (outline, wave): (Outline, Option<&mut Wave>),
        (items_storer, total_storer): (Storer<T>, Storer<R>),
    ) -> Result<Placed<T, R>> {
        let (mut items, mut total, mut positions) = (Vec::new(), Vec::new(), Vec::new());
        // The result is wanted at once.
        clauses.nowait = false;
        let job = Job {
            site: self,
            ids: [
                typeid::of::<[D; 0]>(),
                typeid::of::<[D; 1]>(),
                typeid::of::<[D; 2]>(),
                typeid::of::<[D; 3]>(),
                typeid::of::<[D; 4]>(),
            ],
            describe: &describe,
            clauses,
            captures,
            outline,
            wave,
            items: items_storer(&mut items),
            total: total_storer(&mut total),
            positions: &mut positions,
            window: [0, usize::MAX, 1],
            header: Vec::new(),
            counts: Vec::new(),
            scratch: Vec::new(),
            output_kind: MapKind::Output,
        };
        Ok(match job.run()? {
            Ending::Host(host, merging) => Placed::Host(host, merging),
            Ending::Result => Placed::Result(total.pop().expect("it has been stored")),
            Ending::Items => Placed::Items(items),
            Ending::Positions => Placed::Positions(positions, self.location),
        })
    }
}

type Outcome<T> = std::result::Result<T, Failure>;

fn unsupported<T>(reason: &str) -> Outcome<T> {
    Err(Refusal::Unsupported(reason.to_owned()).into())
}

impl Job<'_, '_> {
    fn run(mut self) -> Result<Ending> {
        let site = self.site;
        if let Some(wave) = &mut self.wave {
            let (first, size) = wave.start(first_wave(self.captures));
            self.window = [first, first.saturating_add(size), 1];
        }
        (self.captures.iter()).try_for_each(|own| own.item.check(site.location))?;
        let placement = site.placement(&self.clauses, &Owners::of(self.captures).captures())?;
        if let Placement::Device(device) = placement {
            let window = self.window;
            match self.on_device(device) {
                Ok(ending) => return Ok(ending),
                Err(Failure::Refused(Refusal::Unsupported(reason))) => {
                    site.allow_fallback(device, &reason, &Owners::of(self.captures).captures())?
                }
                Err(failure) => return Err(site.explain(failure, device)),
            }
            self.window = window;
        } else if fork::has_lost(State::Runtime) {
            let host = site.after_fork(&self.clauses, &Owners::of(self.captures).captures())?;
            return Ok(Ending::Host(host, Merging::Never));
        }
        self.on_host(placement)
    }

    /// What is asked of the kernel first.
    fn request(&self) -> Request {
        let writes = || self.captures.iter().any(|own| own.item.view.is_mutable());
        match (self.outline.consumer, self.items.is_some()) {
            (Consumer::Total, _) | (Consumer::First | Consumer::Pick, true) => Request::Result,
            (Consumer::First | Consumer::Pick | Consumer::Exit, _) => Request::ResultPosition,
            // `rayon` may run any items after a failure, so it may run all.
            (Consumer::Items { stops: true }, true) if !(self.outline.is_rayons && writes()) => {
                Request::ItemsUntilFailure
            }
            _ => self.request_for_items(),
        }
    }

    fn request_for_items(&self) -> Request {
        match self.items {
            Some(_) => Request::Items,
            None => Request::Positions,
        }
    }

    fn on_host(mut self, placement: Placement) -> Result<Ending> {
        let mut request = match self.outline.consumer {
            // The host can stop at a failure of any type.
            Consumer::Items { stops: true } if !self.outline.is_rayons => {
                Request::ItemsUntilFailure
            }
            _ => self.request(),
        };
        let lowered = self.with_instance(request, |instance, _| instance.variant(&Form::Host));
        let output =
            (lowered.ok()).and_then(|own| Some(own.region().chain.as_ref()?.output.clone()));
        let merging = match output {
            Some(Output::Total {
                folds: Some(folds),
                is_parallel: true,
            }) => Merging::ByFolds(folds),
            Some(Output::Item) if !self.outline.is_lenient => Merging::ByConsumer,
            _ if !matches!(self.outline.consumer, Consumer::Pick | Consumer::Total) => {
                Merging::Never
            }
            // Only the adaptors can run on threads, unless `rayon`'s contract lets the consumer.
            _ => {
                request = self.request_for_items();
                match self.outline.is_rayons {
                    true => Merging::ByConsumer,
                    false => Merging::Never,
                }
            }
        };
        let (site, clauses) = (self.site, self.clauses);
        let mut host = self.with_instance(request, |instance, all| {
            site.on_host(placement, instance, &clauses, all)
        })?;
        if self.outline.is_rayons {
            host.trust();
        }
        Ok(Ending::Host(host, merging))
    }

    fn on_device(&mut self, device: &'static Device) -> Outcome<Ending> {
        let request = self.request();
        if request.is_for_positions() {
            self.require_replay()?;
        }
        let chain = self.lowered(device, request)?;
        match (self.outline.consumer, &chain.output) {
            (Consumer::Items { .. }, _)
                if request == Request::Positions && !self.outline.has_filters =>
            {
                unsupported(UNCOPIED)
            }
            (Consumer::Items { .. }, _) => self.gather(device, request),
            (Consumer::First | Consumer::Exit, _) => self.search(device, request, &chain),
            (
                _,
                Output::Total {
                    is_parallel: false, ..
                },
            ) if self.items.is_some()
                && (self.outline.has_closures || self.outline.is_rayons)
                && self.may_consume() =>
            {
                self.leave_to_host(device)
            }
            (Consumer::Total, _) => {
                self.store(request).reset(1)?;
                self.launch(device, request).map(|()| Ending::Result)
            }
            (_, Output::Item) => {
                self.store(request).reset(1)?;
                (self.header, self.scratch) = (vec![0], vec![(0, 0); SCRATCH_BYTES / 16]);
                self.launch(device, request)?;
                match self.header[0] {
                    found if found < Found::Doubt as usize => self.store(request).truncate(found),
                    _ => return self.leave_to_host(device),
                }
                Ok(ending(request))
            }
            _ => self.leave_to_host(device),
        }
    }

    /// The device makes the items, and the host consumes them in order.
    fn leave_to_host(&mut self, device: &'static Device) -> Outcome<Ending> {
        let request = self.request_for_items();
        if !self.may_consume() {
            return unsupported(
                "its last closure must see the items in order, on the host, where what it captures is stale: compare by a key, as `max_by_key` does, or add a `target_update!`",
            );
        }
        let message = format!(
            "the host consumes the items of the chain at {} in order, because its last closure could give another result in parallel",
            self.site.location
        );
        if request.is_for_positions() {
            self.require_replay()?;
            log::warn_once(&message);
        }
        log::info(Info::Kernel, device.number(), || message);
        (self.header, self.scratch) = (Vec::new(), Vec::new());
        self.gather(device, request)
    }

    /// A capture of which the host has a stale copy that it can't replace.
    fn stale(&mut self) -> Option<&'static str> {
        let mut owners = Owners::of(self.captures);
        let pieces = owners.captures();
        let mut items = pieces.iter().map(|own| &own.item);
        let is_stale = |item: &&Item<'_>| {
            !item.view.is_in_mapped() && newer_device(item, self.site.location).is_some()
        };
        items.find(is_stale).map(|item| item.name)
    }

    fn may_consume(&mut self) -> bool {
        !self.outline.consumer_captures || self.stale().is_none()
    }

    fn require_replay(&mut self) -> Outcome<()> {
        if !self.outline.can_replay && self.outline.consumer != Consumer::Exit {
            return unsupported(UNCOPIED);
        }
        self.stale().map_or(Ok(()), |name| {
            Err(Refusal::Invalid(format!(
                "the host makes its result again from `{name}`, which is newer on a device: put `target_update!(from = {name})` first, or have the chain give values and no references"
            ))
            .into())
        })
    }

    /// Launches ever larger windows, until one exits.
    fn search(
        &mut self,
        device: &'static Device,
        request: Request,
        chain: &Chain,
    ) -> Outcome<Ending> {
        let count = chain.count.as_ref().filter(|_| chain.has_window);
        let (mut first, mut size) = (
            0_usize,
            count.map_or(usize::MAX, |_| first_wave(self.captures)),
        );
        loop {
            self.window = [first, first.saturating_add(size), 1];
            match self.launch(device, request) {
                Err(Failure::Exit(found)) => break self.store(request).push_numbers(&found),
                other => other?,
            }
            let scalars = self.scalars(device, request)?;
            if count.is_none_or(|own| length(own, &scalars) < size) {
                break;
            }
            (first, size) = (
                self.window[1],
                size.max(size.saturating_mul(GROWTH).min(LARGEST_WAVE)),
            );
        }
        Ok(ending(request))
    }

    fn gather(&mut self, device: &'static Device, request: Request) -> Outcome<Ending> {
        let (chain, scalars) = (
            self.lowered(device, request)?,
            self.scalars(device, request)?,
        );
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
        loop {
            self.window[2] = room.max(1);
            self.store(request).reset(count.saturating_mul(room))?;
            match chain.output {
                Output::Packed => (self.header, self.output_kind) = (vec![0], MapKind::Prefix),
                Output::Counted { .. } => self.counts.reset(count)?,
                _ => {}
            }
            match self.launch(device, request) {
                Err(Failure::Exit(failure)) => {
                    self.store(request).reset(0)?;
                    self.store(request).push_numbers(&failure);
                    return Ok(Ending::Items);
                }
                other => other?,
            }
            let most = self.counts.iter().max().map_or(0, |most| *most as usize);
            match chain.output {
                Output::Packed => {
                    let kept = self.header[0];
                    self.store(request).truncate(kept);
                }
                Output::Counted { may_repeat: true } if most > room => {
                    room = most;
                    continue;
                }
                Output::Counted { .. } if most > room => {
                    let problem = "its `flat_map` gives a varying number of items, which takes a second run, and its closures write or print: do that in a `for_each` of its own";
                    return Err(Refusal::Invalid(problem.to_owned()).into());
                }
                Output::Counted { .. } => {
                    let counts = std::mem::take(&mut self.counts);
                    self.store(request).compact(&counts, room);
                }
                _ => {}
            }
            self.positions.dedup();
            return Ok(ending(request));
        }
    }

    /// For a source whose length is in memory.
    fn ask_for_count(&mut self, device: &'static Device, request: Request) -> Outcome<usize> {
        self.window[2] = 0;
        match self.launch(device, request) {
            Err(Failure::Exit(count)) => Ok(crate::data::decode(&count)),
            other => other.map(|()| 0),
        }
    }

    fn store(&mut self, request: Request) -> &mut dyn Store {
        let own = match (request, self.outline.consumer) {
            (Request::ResultPosition | Request::Positions, _) => None,
            (Request::Result, Consumer::Total) => self.total.as_deref_mut(),
            _ => self.items.as_deref_mut(),
        };
        own.unwrap_or(self.positions)
    }

    fn lowered(&mut self, device: &'static Device, request: Request) -> Outcome<Chain> {
        let variant = self.with_instance(request, |instance, _| {
            instance.narrowed(&Form::WHOLE).supported_by(device)
        })?;
        Ok(variant
            .region()
            .chain
            .clone()
            .expect("it has a chain's captures"))
    }

    fn scalars(&mut self, device: &'static Device, request: Request) -> Outcome<Vec<u64>> {
        let location = self.site.location;
        self.with_instance(request, |instance, all| {
            let read =
                |item: &Item<'_>, bytes: &mut [u8]| current_bytes(device, location, item, bytes);
            let instance = instance.narrowed(&Form::WHOLE);
            let arguments = Arguments::new(instance, all, device.number(), read)?;
            Ok(arguments
                .scalars(instance.supported_by(device)?.region())
                .to_vec())
        })
    }

    fn launch(&mut self, device: &'static Device, request: Request) -> Outcome<()> {
        let (site, clauses) = (self.site, self.clauses);
        self.with_instance(request, |instance, all| {
            site.run_on(
                device,
                (instance.narrowed(&Form::WHOLE), None),
                &clauses,
                all,
            )
            .map(drop)
        })
    }

    /// `run` gets the user's captures and the chain's own.
    fn with_instance<R>(
        &mut self,
        request: Request,
        run: impl FnOnce(&Arc<Instance>, &mut [Captured<'_>]) -> R,
    ) -> R {
        let output = match (request, self.outline.consumer) {
            (Request::ResultPosition | Request::Positions, _) => None,
            (Request::Result, Consumer::Total) => self.total.as_deref_mut(),
            _ => self.items.as_deref_mut(),
        };
        let output = output.unwrap_or(self.positions).view();
        let added = [
            added("the window", self.window.omp_view(), MapKind::To),
            added(
                "the header",
                self.header[..].omp_view_mut(),
                MapKind::ToFrom,
            ),
            added(request.name(), output, self.output_kind),
            added(
                "the counts",
                self.counts[..].omp_view_mut(),
                MapKind::Output,
            ),
            added(
                "the scratch",
                self.scratch[..].omp_view_mut(),
                MapKind::Alloc,
            ),
        ];
        let own = self.captures.iter_mut().map(|own| Captured {
            item: own.item.reborrow(),
            ..*own
        });
        let (mut all, code) = (
            Vec::from_iter(own.chain(added)),
            (self.ids[request as usize], self.describe),
        );
        let mut owners = Owners::of(&mut all);
        let layout = owners.layout();
        let known = self.site.known_instance(code.0, &layout);
        let described = known
            .as_ref()
            .map_or_else(|| owners.describe(), |_| Vec::new());
        let mut all = owners.captures();
        let instance =
            known.unwrap_or_else(|| self.site.instance(code, (&layout, described), &all));
        run(&instance, &mut all)
    }
}

const UNCOPIED: &str = "its items can't be copied back from a device: have its last `map` give a `DeviceCopy` value, or write the results to a slice with `for_each`";

fn added<'a>(name: &'static str, view: View<'a>, kind: MapKind) -> Captured<'a> {
    let map = Some(Map::plain(kind));
    Captured {
        is_reference: false,
        item: Item {
            map,
            ..Item::implicit(name, view)
        },
    }
}

fn ending(request: Request) -> Ending {
    match request.is_for_positions() {
        true => Ending::Positions,
        false => Ending::Items,
    }
}

/// A division by zero gives none, and the kernel then reports it.
fn length(formula: &omp_compiler::ir::formula::Formula, scalars: &[u64]) -> usize {
    formula
        .value(scalars)
        .map_or(0, |length| length.bits() as usize)
}

/// Each launch may copy the captures in, so it has enough positions to be worth that.
fn first_wave(captures: &mut [Captured<'_>]) -> usize {
    let mut owners = Owners::of(captures);
    let pieces = owners.captures();
    let bytes = pieces.iter().map(|own| own.item.view.bytes());
    bytes.fold(FIRST_WAVE, usize::saturating_add)
}

fn no_room(count: usize) -> Error {
    Error::new(format!("there is no room for {count} items of a chain"))
}
