//! Runs a region that is an iterator chain: adds the buffers for its result, launches it as often as
//! that takes, and leaves the rest to [`crate::host::chain`].

mod consumers;
mod gather;
mod store;

use std::any::TypeId;
pub use std::format as omp_format;
use std::sync::Arc;

use omp_compiler::Refusal;
use omp_compiler::chain::{Chain, Found, Output, Request, SCRATCH_BYTES};

pub use self::consumers::{
    Sink, Wave, Waves, dispatch, is_rayons, parallel, partition, stopped, tried,
};
use self::store::{Holder, Holding, Rows, Store};
use super::arguments::Arguments;
use super::instance::{Form, Instance};
use super::owners::Owners;
use super::{Captured, Clauses, RegionSite};
use crate::base::error::{Error, Result};
use crate::base::fork::{self, State};
use crate::base::log::{self, Info};
use crate::data::{View, Viewable, take_turn};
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

impl Consumer {
    /// The host adds up `Option`s and `Result`s, once a device has looked for a failure.
    pub fn total(stops: bool) -> Self {
        if stops {
            Self::Items { stops }
        } else {
            Self::Total
        }
    }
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
    /// Whether making an item again calls a closure again.
    pub replays_closures: bool,
    /// Whether the consumer's own closure captures anything.
    pub consumer_captures: bool,
    /// Whether the consumer's closure takes a NaN for equal to everything, which is no order.
    pub is_lenient: bool,
}

/// The store for a type that can be copied back.
pub type Storer<T> = Option<Box<dyn Holder<T>>>;

/// Where a job has left the result.
enum Ending {
    Host(Host, Merging),
    Result,
    Items(Rows),
    Positions,
    Failure(usize),
    Picked(Request),
}

struct Job<'a, 'b> {
    site: &'static RegionSite,
    /// One instance for each request.
    ids: [TypeId; 7],
    describe: &'a (dyn Fn(&mut Table) + Sync),
    clauses: Clauses<'a>,
    captures: &'a mut [Captured<'b>],
    outline: Outline,
    wave: Option<&'a mut Wave>,
    items: Option<&'a mut dyn Store>,
    holding: Option<Holding>,
    has_atomics: bool,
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
        (mut items, mut total): (Storer<T>, Storer<R>),
    ) -> Result<Placed<T, R>> {
        let mut positions = Vec::new();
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
                typeid::of::<[D; 5]>(),
                typeid::of::<[D; 6]>(),
            ],
            describe: &describe,
            clauses,
            captures,
            outline,
            wave,
            holding: items.as_ref().map(|own| own.holding()),
            has_atomics: false,
            items: items.as_deref_mut().map(|own| own as _),
            total: total.as_deref_mut().map(|own| own as _),
            positions: &mut positions,
            window: [0, usize::MAX, 1],
            header: Vec::new(),
            counts: Vec::new(),
            scratch: Vec::new(),
            output_kind: MapKind::Output,
        };
        let stored = |items: Storer<T>, rows: &Rows| {
            Placed::Items(items.expect("they are stored").into_items(rows))
        };
        Ok(match job.run()? {
            Ending::Host(host, merging) => Placed::Host(host, merging),
            Ending::Result => {
                let total = total.and_then(|own| own.into_items(&Rows::default()).pop());
                Placed::Result(total.expect("it has been stored"))
            }
            Ending::Items(rows) => stored(items, &rows),
            Ending::Picked(request) => Placed::Picked(Box::new(match request.is_for_positions() {
                true => Placed::Positions(positions, self.location),
                false => stored(items, &Rows::default()),
            })),
            Ending::Failure(position) => Placed::Failure(position, self.location),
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
            if wave.is_in_order {
                let host = Host::new(site.location, None, None, 1);
                return Ok(Ending::Host(host, Merging::Never));
            }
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
        match (self.outline.consumer, self.holding) {
            (Consumer::Total, _) | (Consumer::First | Consumer::Pick, Some(Holding::Whole)) => {
                Request::Result
            }
            (Consumer::First | Consumer::Pick | Consumer::Exit, _) => Request::ResultPosition,
            (Consumer::Items { stops: true }, Some(Holding::Whole)) => Request::ItemsUntilFailure,
            (Consumer::Items { stops: true }, Some(Holding::Success)) => Request::Successes,
            _ => self.request_for_items(),
        }
    }

    fn request_for_items(&self) -> Request {
        match self.holding {
            Some(Holding::Whole) => Request::Items,
            Some(Holding::Elements) => Request::Rows,
            _ => Request::Positions,
        }
    }

    fn may_end_early(&self) -> bool {
        use Consumer::{Exit, First, Items};
        matches!(self.outline.consumer, First | Exit | Items { stops: true }) || self.wave.is_some()
    }

    fn on_host(mut self, placement: Placement) -> Result<Ending> {
        let mut request = match self.outline.consumer {
            // The host can stop at a failure of any type.
            Consumer::Items { stops: true } => Request::ItemsUntilFailure,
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
        // Only a plan shows that running items past the end has no effect.
        if self.outline.is_rayons && !self.may_end_early() {
            host.trust();
        }
        if let Some(wave) = self.wave.filter(|_| host.is_in_order()) {
            wave.keep_in_order();
        }
        Ok(Ending::Host(host, merging))
    }

    fn on_device(&mut self, device: &'static Device) -> Outcome<Ending> {
        let owners = Owners::of(self.captures);
        self.has_atomics = owners.has_atomics();
        if let Some(reason) = owners.obstacle() {
            return unsupported(&reason);
        }
        drop(owners);
        let _turn = self.has_atomics.then(take_turn);
        let request = self.request();
        let chain = self.lowered(device, request)?;
        if request.is_for_positions() || request == Request::Successes {
            self.require_replay(&chain)?;
        }
        if request.is_for_positions() {
            self.require_fresh()?;
        }
        match (self.outline.consumer, &chain.output) {
            (Consumer::Items { stops }, _)
                if request == Request::Positions && (stops || !self.outline.has_filters) =>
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
            ) if self.holding == Some(Holding::Whole)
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
                Ok(Ending::Picked(request))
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
            let chain = self.lowered(device, request)?;
            self.require_replay(&chain)?;
            self.require_fresh()?;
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

    /// For a result of which the host makes items again.
    fn require_replay(&self, chain: &Chain) -> Outcome<()> {
        if !self.outline.can_replay && self.outline.consumer != Consumer::Exit {
            return unsupported(UNCOPIED);
        }
        if self.outline.replays_closures && (chain.writes || chain.prints) {
            return unsupported(
                "its items can't be copied back from a device, and making them again would repeat what its closures write or print: have its last `map` give a `DeviceCopy` value",
            );
        }
        Ok(())
    }

    fn require_fresh(&mut self) -> Outcome<()> {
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
            // Such a kernel has no code, and so doesn't show which pieces its closures need.
            let declines = |own: &Chain| matches!(own.output, Output::Declined);
            match instance.variant(&Form::WHOLE) {
                Ok(whole) if whole.region().chain.as_ref().is_some_and(declines) => Ok(whole),
                _ => instance.narrowed(&Form::WHOLE).supported_by(device),
            }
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
        self.launch_if_fitting(device, request, None)
    }

    /// The host's atomics get their changes unless a position has more items than `room`, or the
    /// kernel exits. So a launch that is to be repeated leaves them as they were.
    fn launch_if_fitting(
        &mut self,
        device: &'static Device,
        request: Request,
        room: Option<usize>,
    ) -> Outcome<()> {
        let (site, clauses) = (self.site, self.clauses);
        let (room, counts) = (
            room.filter(|_| self.has_atomics),
            self.captures.len() + COUNTS,
        );
        self.with_owners(request, |instance, owners| {
            let (instance, mut all) = (instance.narrowed(&Form::WHOLE), owners.captures());
            site.run_on(device, (instance, None), &clauses, &mut all)?;
            let fits = room.is_none_or(|room| gather::all_fit(&all[counts].item.view, room));
            drop(all);
            if fits {
                owners
                    .commit()
                    .map_err(|error| error.context(site.location))?;
            }
            Ok(())
        })
    }

    /// `run` gets the user's captures and the chain's own.
    fn with_instance<R>(
        &mut self,
        request: Request,
        run: impl FnOnce(&Arc<Instance>, &mut [Captured<'_>]) -> R,
    ) -> R {
        self.with_owners(request, |instance, owners| {
            run(instance, &mut owners.captures())
        })
    }

    fn with_owners<R>(
        &mut self,
        request: Request,
        run: impl FnOnce(&Arc<Instance>, &mut Owners<'_>) -> R,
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
        let instance = self
            .site
            .known_instance(code.0, &layout)
            .unwrap_or_else(|| {
                let described = owners.describe();
                self.site
                    .instance(code, (&layout, described), &owners.captures())
            });
        run(&instance, &mut owners)
    }
}

/// Where the counts are among the captures that a chain adds.
const COUNTS: usize = 3;

const UNCOPIED: &str = "its items can't be copied back from a device: have its last `map` give a `DeviceCopy` value or a `Vec` of those, or write the results to a slice with `for_each`";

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
        false => Ending::Items(Rows::default()),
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
