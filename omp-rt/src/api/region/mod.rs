//! A region's way from its call site: choose the device, map, launch, and copy back.

mod arguments;
pub mod chain;
mod clauses;
pub mod host_loop;
mod instance;
mod owners;
mod warm;

use std::any::TypeId;
use std::sync::{Arc, PoisonError, RwLock};

use omp_compiler::{BufferSource, FpModel, Location, Refusal};
use smallvec::SmallVec;

pub use clauses::Clauses;

use self::arguments::Arguments;
use self::host_loop::Run;
use self::instance::{Form, Instance};
use self::owners::{Owner, Owners};
use self::warm::{Key, Warm};
use crate::base::error::{Error, Result};
use crate::base::fork::{self, State};
use crate::base::log;
use crate::base::settings::{Offload, settings};
use crate::data::take_turn;
use crate::device::tasks::{self, Accesses};
use crate::device::{Device, Placement, omp_get_num_devices};
use crate::host::Host;
use crate::launch::{Bound, Explain, Failure};
use crate::mapping::host::{lend_to_host, newer_device};
use crate::mapping::{
    Item, Receipt, RegionData, check_device_pointer, check_host_read, current_bytes,
    is_any_resident, resident_device,
};
use crate::witness::{Describe, Slot, Table};

/// One `#[target]` in the user's source.
pub struct RegionSite {
    location: Location,
    module: &'static str,
    function: &'static str,
    fp_model: FpModel,
    /// One for each instance of a generic function, by the type of its describing closure, and
    /// for each layout of its owners.
    instances: RwLock<Vec<(TypeId, Key, Arc<Instance>)>>,
}

/// The closure that describes a region, and its type.
type Code<'a> = (TypeId, &'a (dyn Fn(&mut Table) + Sync));

pub struct Captured<'a> {
    /// Whether the variable holds a reference to the data.
    pub is_reference: bool,
    pub item: Item<'a>,
}

/// A device gets one buffer for a capture, so reads and writes must reach the same one.
#[inline]
#[track_caller]
pub fn require_one_target(name: &str, written: usize, read: usize) {
    assert!(
        written == read,
        "the `Deref` and `DerefMut` of `{name}` give different data: borrow each before the region, and use the borrows"
    );
}

/// Method lookup finds this before [`ValueKind`] on a `&Slot<T>`.
pub trait ReferenceKind {
    fn is_reference(&self) -> bool {
        true
    }
}

impl<T: ?Sized> ReferenceKind for Slot<&T> {}
impl<T: ?Sized> ReferenceKind for Slot<&mut T> {}

pub trait ValueKind {
    fn is_reference(&self) -> bool {
        false
    }
}

impl<T: ?Sized> ValueKind for &Slot<T> {}

fn find(all: &[(TypeId, Key, Arc<Instance>)], id: TypeId, layout: &Key) -> Option<Arc<Instance>> {
    let found = all.iter().find(|own| own.0 == id && own.1 == *layout);
    found.map(|own| Arc::clone(&own.2))
}

impl RegionSite {
    pub const fn new(
        location: Location,
        module: &'static str,
        function: &'static str,
        fp_model: FpModel,
    ) -> Self {
        Self {
            location,
            module,
            function,
            fp_model,
            instances: RwLock::new(Vec::new()),
        }
    }

    /// Runs the region on a device, or else says how the host is to run it.
    #[inline]
    pub fn offload<D: Describe + Sync>(
        &'static self,
        describe: D,
        clauses: Clauses,
        captures: &mut [Captured<'_>],
    ) -> Result<Option<Host>> {
        if let Some(replayed) = clauses.member.and_then(|own| own.replay(self, captures)) {
            return replayed.map(|()| None);
        }
        self.take_apart((typeid::of::<D>(), &describe), &clauses, captures)
    }

    fn take_apart(
        &'static self,
        code: Code<'_>,
        clauses: &Clauses,
        captures: &mut [Captured<'_>],
    ) -> Result<Option<Host>> {
        if !captures.iter().any(|own| own.item.view.has_parts()) {
            return self.place(code, (&Key::default(), Vec::new()), None, clauses, captures);
        }
        (captures.iter()).try_for_each(|own| own.item.check(self.location))?;
        // A host loop knows only the variables that its regions name.
        (clauses.member).inspect(|own| own.observe(None, captures));
        let mut owners = Owners::of(captures);
        let layout = owners.layout();
        let is_new = self.known_instance(code.0, &layout).is_none();
        let described = if is_new {
            owners.describe()
        } else {
            Vec::new()
        };
        let _turn = owners.has_atomics().then(take_turn);
        let obstacle = owners.obstacle();
        let placed = self.place(
            code,
            (&layout, described),
            obstacle,
            clauses,
            &mut owners.captures(),
        )?;
        owners
            .commit()
            .map_err(|error| error.context(self.location))?;
        Ok(placed)
    }

    /// `owners` are needed only for a layout that has no instance yet.
    fn place(
        &'static self,
        (id, describe): Code<'_>,
        (layout, owners): (&Key, Vec<Owner>),
        obstacle: Option<String>,
        clauses: &Clauses,
        captures: &mut [Captured<'_>],
    ) -> Result<Option<Host>> {
        let placement = self.placement(clauses, captures)?;
        if matches!(placement, Placement::Host) && fork::has_lost(State::Runtime) {
            return self.after_fork(clauses, captures).map(Some);
        }
        let key = (placement.device().filter(|_| obstacle.is_none()))
            .and_then(|own| Key::of((self, id, layout), own, clauses, captures));
        if let Some((key, device)) = key.as_ref().zip(placement.device()) {
            match Warm::start(key, clauses, captures) {
                Ok(true) => return Ok(None),
                Ok(false) | Err(Failure::Refused(_)) => {}
                Err(failure) => return Err(self.explain(failure, device)),
            }
        }
        let instance = self.instance((id, describe), (layout, owners), captures);
        if let Some((device, reason)) = placement.device().zip(obstacle) {
            self.allow_fallback(device, &reason, captures)?;
        } else if let Placement::Device(device) = placement {
            match self.run_on(
                device,
                (instance.narrowed(&Form::WHOLE), key.as_ref()),
                clauses,
                captures,
            ) {
                Ok(run) => {
                    if let Some((member, run)) = clauses.member.zip(run) {
                        member.observe(Some((device, run)), captures);
                    }
                    return Ok(None);
                }
                Err(Failure::Refused(Refusal::Unsupported(reason))) => {
                    self.allow_fallback(device, &reason, captures)?
                }
                Err(failure) => return Err(self.explain(failure, device)),
            }
        }
        (clauses.member).inspect(|own| own.observe(None, captures));
        self.on_host(placement, &instance, clauses, captures)
            .map(Some)
    }

    #[inline]
    fn placement(&self, clauses: &Clauses, captures: &[Captured<'_>]) -> Result<Placement> {
        let placement = match clauses.placement() {
            Ok(Placement::Host) => self.beside_data(captures),
            other => other.map_err(|error| error.context(self.location))?,
        };
        self.check_device_pointers(placement, clauses, captures)?;
        Ok(placement)
    }

    /// Makes ready for the host to run the region. `placement` is where it was meant to run.
    fn on_host(
        &self,
        placement: Placement,
        instance: &Arc<Instance>,
        clauses: &Clauses,
        captures: &mut [Captured<'_>],
    ) -> Result<Host> {
        clauses.log_host(placement, self.location);
        tasks::wait_for(clauses.depend)?;
        (captures.iter_mut()).try_for_each(|own| lend_to_host(&mut own.item, self.location))?;
        self.plan_for_host(instance.narrowed(&Form::Host), clauses, captures)
    }

    /// The host, unless it has a stale copy that it can't replace, since the region only borrows it to read.
    #[inline]
    fn beside_data(&self, captures: &[Captured<'_>]) -> Placement {
        let can_launch = is_any_resident() && !fork::has_lost(State::Drivers);
        let items = captures.iter().map(|captured| &captured.item);
        (items.take_while(|_| can_launch))
            .filter(|item| !item.view.is_mutable() && !item.view.is_in_mapped())
            .find_map(|item| newer_device(item, self.location))
            .map_or(Placement::Host, Placement::Device)
    }

    /// A forked child runs the region on one thread. It makes no plan, because a thread of its parent
    /// may have held the compiler's locks.
    #[cold]
    fn after_fork(&self, clauses: &Clauses, captures: &[Captured<'_>]) -> Result<Host> {
        tasks::wait_for(clauses.depend)?;
        for Captured { item, .. } in captures {
            item.check(self.location)?;
            if fork::has_lost(State::Drivers) && resident_device(&item.view).is_some() {
                return Err(fork::lost_drivers().context(format_args!(
                    "the region at {} needs `{}`, which is resident on a device",
                    self.location, item.name
                )));
            }
        }
        let teams = clauses.limits()?.num_teams.unwrap_or(1);
        Ok(Host::new(self.location, None, None, teams))
    }

    fn check_device_pointers(
        &self,
        placement: Placement,
        clauses: &Clauses,
        captures: &[Captured<'_>],
    ) -> Result<()> {
        let items = captures.iter().map(|captured| &captured.item);
        items
            .filter(|item| clauses.device_pointers.contains(&item.name))
            .try_for_each(|item| check_device_pointer(placement.device(), item))
            .map_err(|error| error.context(self.location))
    }

    fn known_instance(&self, id: TypeId, layout: &Key) -> Option<Arc<Instance>> {
        let instances = self.instances.read();
        find(
            &instances.unwrap_or_else(PoisonError::into_inner),
            id,
            layout,
        )
    }

    fn instance(
        &self,
        (id, describe): Code<'_>,
        (layout, owners): (&Key, Vec<Owner>),
        captures: &[Captured<'_>],
    ) -> Arc<Instance> {
        if let Some(instance) = self.known_instance(id, layout) {
            return instance;
        }
        let mut instances = self
            .instances
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        find(&instances, id, layout).unwrap_or_else(|| {
            let (name, captures) = (self.kernel_name(), (captures, owners));
            let instance = Instance::new(name, self.fp_model, id, describe, captures);
            Arc::clone(
                &instances
                    .push_mut((id, layout.clone(), Arc::new(instance)))
                    .2,
            )
        })
    }

    fn kernel_name(&self) -> String {
        let package = self.module.split("::").next().unwrap_or_default();
        let name = format!(
            "__omp_offloading_{package}_{}_l{}",
            self.function, self.location.line
        );
        name.replace(|letter: char| !letter.is_alphanumeric(), "_")
    }

    /// Gives what the run used, if a host loop is watching.
    fn run_on(
        &'static self,
        device: &'static Device,
        (instance, key): (&Arc<Instance>, Option<&Key>),
        clauses: &Clauses,
        captures: &mut [Captured<'_>],
    ) -> std::result::Result<Option<Run>, Failure> {
        let receipt = key.map(|_| Receipt::new());
        let (mut variant, count) = (instance.supported_by(device)?, captures.len());
        let mut arguments = Arguments::new(instance, captures, device.number(), |item, bytes| {
            current_bytes(device, self.location, item, bytes)
        })?;
        let in_buffers = captures
            .iter_mut()
            .enumerate()
            .filter(|(capture, _)| instance.buffer_of(*capture).is_some());
        let items = in_buffers.map(|(capture, captured)| {
            let mut item = captured.item.reborrow();
            item.name = instance.name_of(capture);
            if !instance.writes(capture) {
                item.view = item.view.into_shared();
            }
            item
        });
        // With their number, the list of them is no longer than it must be, and so quick to allocate.
        let items = items.take(instance.buffer_count());
        let mut data = RegionData::map_with(device, self.location, items, receipt)?;
        let receipt = data.take_receipt();

        let form = arguments.place(&data);
        if form != Form::WHOLE {
            variant = instance.variant(&form)?;
        }
        variant = arguments.suited(&form, variant)?;
        let buffers = variant
            .region()
            .buffers
            .iter()
            .filter_map(|source| match source {
                BufferSource::Capture(capture) => {
                    Some(data.shared_buffer(instance.buffer_of(*capture)?))
                }
                BufferSource::Table(_) => None,
            });
        let scalars = arguments.scalars(variant.region());
        let accesses =
            || Accesses::from_iter(data.accesses().chain(clauses.depend.iter().cloned()));
        let borrowed = || SmallVec::<[_; 8]>::from_iter(buffers.clone().map(|own| &**own));
        let may_start = |wanted: bool| wanted && data.may_detach() && device.has_async_queues();
        // A fault must come before the loop's next statement.
        let goes_on = clauses.member.filter(|own| {
            let reports = |limits| variant.reports(device, &scalars, &borrowed(), limits);
            may_start(own.may_go_on())
                && data.is_all_resident()
                && clauses
                    .limits()
                    .is_ok_and(|limits| reports(limits) == Ok(false))
        });
        let run = clauses
            .member
            .filter(|own| own.is_watched())
            .map(|own| Run {
                executable: Arc::clone(&variant),
                scalars: scalars.to_vec(),
                buffers: Vec::from_iter(
                    (0..count)
                        .map(|at| Some(data.resident_buffer(instance.buffer_of(at)?).cloned())),
                ),
                waits: !clauses.nowait && own.has_nowait(),
            });
        if goes_on.is_some() || may_start(clauses.nowait) {
            let bound = Arc::new(Bound {
                executable: Arc::clone(&variant),
                device,
                buffers: buffers.cloned().collect(),
                accesses: accesses(),
                limits: clauses.limits()?,
                site: self,
            });
            goes_on.inspect(|own| own.wait_later(&bound.accesses));
            // SAFETY: as below.
            variant.blaming(device, || unsafe { bound.ready(&scalars) }?.start())?;
            drop(data);
            // Other values might need another variant.
            let region = variant.region();
            let is_for_any = region.vector_lengths.is_empty() && region.assumed_lengths.is_empty();
            if let Some(kept) = key.zip(receipt).filter(|_| is_for_any) {
                Warm::keep(kept, (instance, captures), bound, scalars);
            }
            return Ok(run);
        }
        if tasks::any() {
            tasks::flush();
            tasks::wait_for(&accesses())?;
        }
        let buffers = borrowed();
        let (limits, aliased) = (clauses.limits()?, Vec::from_iter(data.aliased_accesses()));
        // SAFETY: the lowering checks each access against its capture's lengths or window, and the
        // scalars give those of these buffers.
        variant.blaming(device, || unsafe {
            variant.run_alone(device, &scalars, &buffers, limits, &aliased)
        })?;
        drop(buffers);
        data.finish()?;
        Ok(run)
    }

    fn allow_fallback(
        &self,
        device: &Device,
        reason: &str,
        captures: &[Captured<'_>],
    ) -> Result<()> {
        let problem = format!(
            "the region at {} can't run on {}: {reason}",
            self.location,
            device.name()
        );
        if settings()?.offload == Offload::Mandatory {
            return Err(Error::new(format!(
                "{problem}. OMP_TARGET_OFFLOAD=MANDATORY forbids running it on the host"
            )));
        }
        if let Some(resident) = captures
            .iter()
            .find(|captured| resident_device(&captured.item.view).is_some())
        {
            return Err(Error::new(format!(
                "{problem}. The host can't run it either, because `{}` is resident on a device",
                resident.item.name
            )));
        }
        log::warn_once(&format!("{problem}. It runs on the host"));
        Ok(())
    }

    fn plan_for_host(
        &self,
        instance: &Instance,
        clauses: &Clauses,
        captures: &[Captured<'_>],
    ) -> Result<Host> {
        captures
            .iter()
            .try_for_each(|captured| captured.item.check(self.location))?;
        (captures.iter()).for_each(|captured| check_host_read(&captured.item, self.location));
        let mut arguments =
            Arguments::new(instance, captures, omp_get_num_devices(), |item, bytes| {
                item.view.encode(bytes);
                Ok(())
            })?;
        let mut plan = |form| arguments.host_plan(form);
        // The host's form shows more accesses than the region makes, so it alone can't refuse it.
        let (plan, whole) = match plan(&Form::Host) {
            Err(Refusal::Invalid(_)) => match plan(&Form::WHOLE) {
                Err(Refusal::Invalid(reason)) => return Err(self.refusal(&reason)),
                whole => (None, whole.ok()),
            },
            outcome => (outcome.ok(), None),
        };
        let has_one_team = plan.iter().chain(&whole).any(|plan| plan.has_one_team);
        let teams = clauses.limits()?.num_teams.filter(|_| !has_one_team);
        Ok(Host::new(
            self.location,
            plan,
            clauses.host_threads(),
            teams.unwrap_or(1),
        ))
    }

    fn refusal(&self, reason: &str) -> Error {
        Error::new(format!(
            "the region at {} is refused: {reason}",
            self.location
        ))
    }

    fn fault(&self, message: &str, location: Location, indices: &[i128], device: &Device) -> Error {
        let iteration = match indices {
            [] => String::new(),
            [index] => format!("iteration {index} of "),
            _ => format!(
                "iteration ({}) of ",
                Vec::from_iter(indices.iter().map(i128::to_string)).join(", ")
            ),
        };
        Error::new(format!(
            "{message}\n  at {location}, in {iteration}the region at line {}, on {}",
            self.location.line,
            device.name()
        ))
    }
}

impl Explain for RegionSite {
    fn explain(&self, failure: Failure, device: &Device) -> Error {
        match failure {
            Failure::Refused(Refusal::Invalid(reason) | Refusal::Unsupported(reason)) => {
                self.refusal(&reason)
            }
            Failure::Driver(error) => error,
            Failure::Exit(_) => unreachable!("a chain waits for its own launches"),
            Failure::Fault {
                location,
                message,
                indices,
            } => self.fault(&message, location, &indices, device),
        }
    }
}
