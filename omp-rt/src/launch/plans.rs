//! The plans of a region's launches: one for each set of integers, until some are seen to keep
//! changing, and then one for each range of those.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use omp_compiler::ir::Memory;
use omp_compiler::plan::{Domain, HostPlan, Launch, LaunchProgram, Planner, Repeats};
use omp_compiler::{BufferSource, Refusal};
use smallvec::SmallVec;

use super::{Executable, Failure, Limits, REMEMBERED, Variant, upload};
use crate::base::error::Error;
use crate::base::log;
use crate::base::memo::Memo;
use crate::device::stack::with_room;
use crate::device::{Buffer, Device};

/// So many launches with plans of their own show how the integers move.
const RECENT: usize = 4;
/// After ranges have failed, at most this many launches are planned before the next try.
const LONGEST_PAUSE: u32 = 256;

type Key = SmallVec<[u64; 24]>;
type HostOutcome = Result<Arc<HostPlan>, Refusal>;

/// A launch that needs only its data.
pub(super) struct Prepared {
    pub variant: Arc<Variant>,
    pub tables: Arc<Vec<Buffer>>,
    pub program: LaunchProgram,
    pub microseconds: f64,
    pub explanation: String,
    pub declined: Vec<String>,
    pub repeats: Repeats,
    pub sharing: Option<Memory>,
    /// Whether a run has shown that none with these integers has a race, and what then replaces it.
    pub is_race_free: AtomicBool,
    unchecked: OnceLock<Arc<Prepared>>,
}

pub(super) struct Plans {
    /// By everything that planning depends on.
    exact: Memo<Key, Prepared>,
    /// By all of that but the integers.
    families: Memo<Key, Mutex<Family<Prepared>>>,
    on_host: Memo<Key, HostOutcome>,
    host_family: Mutex<Family<HostOutcome>>,
}

/// Launches that differ only in their integers.
struct Family<T> {
    /// The oldest that holds is taken, so that a launch that comes again adds in the same order.
    ranges: Vec<(Domain, Arc<T>)>,
    /// The parameters of the latest launches that had to be planned.
    recent: Vec<Vec<u64>>,
    failures: u32,
    pause: u32,
}

impl Plans {
    pub fn new() -> Self {
        Self {
            exact: Memo::new(REMEMBERED),
            families: Memo::new(REMEMBERED),
            on_host: Memo::new(REMEMBERED),
            host_family: Mutex::default(),
        }
    }
}

impl<T> Default for Family<T> {
    fn default() -> Self {
        Self {
            ranges: Vec::new(),
            recent: Vec::new(),
            failures: 0,
            pause: 0,
        }
    }
}

impl<T> Family<T> {
    fn find(&self, scalars: &[u64]) -> Option<Arc<T>> {
        let range = self.ranges.iter().find(|own| own.0.contains(scalars))?;
        Some(Arc::clone(&range.1))
    }

    /// Notes a launch that has no plan, and says whether to look for a range.
    fn misses(&mut self, scalars: &[u64]) -> bool {
        if self.recent.len() == RECENT {
            self.recent.remove(0);
        }
        self.recent.push(scalars.to_vec());
        self.pause = self.pause.saturating_sub(1);
        self.recent.len() == RECENT && self.pause == 0
    }

    fn add(&mut self, range: Option<(Domain, Arc<T>)>) {
        self.failures = if range.is_some() {
            0
        } else {
            self.failures + 1
        };
        self.pause = 2u32.saturating_pow(self.failures / 2).min(LONGEST_PAUSE);
        if self.ranges.len() == REMEMBERED {
            self.ranges.remove(0);
        }
        self.ranges.extend(range);
    }
}

/// What a launch is planned from.
struct Request<'a> {
    device: &'static Device,
    scalars: &'a [u64],
    limits: Limits,
    tables: Arc<Vec<Buffer>>,
    sizes: Vec<usize>,
}

impl Executable {
    /// How host threads can share the region's loop. `scalars` has the bits of each parameter.
    /// With `may_guess`, a refusal only costs speed, and so may stand for a range too.
    pub fn host_plan(&self, scalars: &[u64], may_guess: bool) -> HostOutcome {
        let (key, exact) = (Key::from_iter(self.steering(scalars)), &self.plans.on_host);
        if let Some(outcome) = exact.get(&key[..]) {
            return (*outcome).clone();
        }
        let family = &mut *self
            .plans
            .host_family
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(outcome) = exact.get(&key[..]).or_else(|| family.find(scalars)) {
            return (*outcome).clone();
        }
        let plan = || {
            let outcome = log::timed(self.name(), "analyse", || self.planner.host_plan(scalars));
            (outcome.iter().flat_map(|own| &own.warnings)).for_each(|own| log::warn_once(own));
            if (may_guess || outcome.is_ok()) && family.misses(scalars) {
                let earlier = family.ranges.last().map(|own| &own.0);
                let range = self
                    .planner
                    .host_plan_range((&family.recent, &outcome), earlier);
                family.add(range.map(|(domain, own)| (domain, Arc::new(own.map(Arc::new)))));
            }
            outcome.map(Arc::new)
        };
        (*exact.get_or_make(key, || with_room(self.stack_bytes, plan))?).clone()
    }

    pub(super) fn prepare(
        &self,
        device: &'static Device,
        scalars: &[u64],
        buffers: &[&Buffer],
        limits: Limits,
    ) -> Result<Arc<Prepared>, Failure> {
        let [teams, threads] = [limits.num_teams, limits.thread_limit]
            .map(|limit| limit.map_or(0, |limit| limit.max(1) as u64));
        let mut key = Key::from_slice(&[device.number() as u64, teams, threads]);
        key.extend(buffers.iter().map(|buffer| buffer.bytes() as u64));
        let shared = key.len();
        key.extend(self.steering(scalars));
        let request = || -> Result<_, Failure> {
            let tables =
                (self.tables).get_or_make(device.number(), || self.upload_tables(device))?;
            let sizes = self.with_tables(buffers.iter().copied(), &tables);
            Ok(Request {
                device,
                scalars,
                limits,
                sizes: sizes.map(Buffer::bytes).collect(),
                tables,
            })
        };
        let Some(prepared) = self.plans.exact.get(&key[..]) else {
            let family = match self.plans.families.get(&key[..shared]) {
                Some(family) => family,
                None => (self.plans.families)
                    .get_or_make(key[..shared].into(), || Ok::<_, Error>(Mutex::default()))?,
            };
            let family = &mut *family.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(range) = family.find(scalars) {
                return Ok(range);
            }
            // Another thread may have planned it meanwhile.
            if let Some(prepared) = self.plans.exact.get(&key[..]) {
                return Ok(prepared);
            }
            let request = request()?;
            return with_room(self.stack_bytes, || self.plan_new(&request, key, family))?;
        };
        if !prepared.is_race_free.load(Relaxed) {
            return Ok(prepared);
        }
        if let Some(unchecked) = prepared.unchecked.get() {
            return Ok(Arc::clone(unchecked));
        }
        let request = request()?;
        let unchecked = with_room(self.stack_bytes, || {
            self.finish(&request, self.plan(&request, false)?)
        })??;
        Ok(Arc::clone(
            prepared.unchecked.get_or_init(|| unchecked.into()),
        ))
    }

    fn plan_new(
        &self,
        request: &Request<'_>,
        key: Key,
        family: &mut Family<Prepared>,
    ) -> Result<Arc<Prepared>, Failure> {
        let exact = self.plan(request, true)?;
        if family.misses(request.scalars) {
            let range = log::timed(self.name(), "analyse", || {
                self.planner.plan_range(
                    request.device.target(),
                    (&family.recent, &exact),
                    &request.sizes,
                    request.limits,
                    family.ranges.last().map(|own| &own.0),
                )
            });
            if let Some((domain, launch)) = range {
                let prepared = Arc::new(self.finish(request, launch)?);
                family.add(Some((domain, Arc::clone(&prepared))));
                return Ok(prepared);
            }
            family.add(None);
        }
        (self.plans.exact).get_or_make(key, || self.finish(request, exact))
    }

    fn plan(&self, request: &Request<'_>, checks_races: bool) -> Result<Launch, Failure> {
        let plan = match checks_races {
            true => Planner::plan,
            false => Planner::plan_unchecked,
        };
        let (target, sizes) = (request.device.target(), &request.sizes);
        let launch = log::timed(self.name(), "analyse", || {
            plan(
                &self.planner,
                target,
                request.scalars,
                sizes,
                request.limits,
            )
        })?;
        launch.warnings.iter().for_each(|own| log::warn_once(own));
        Ok(launch)
    }

    /// Builds the launch's kernels, unless an earlier one had the same plan.
    fn finish(&self, request: &Request<'_>, launch: Launch) -> Result<Prepared, Failure> {
        let variant = if launch.program.body.is_empty() {
            Arc::default()
        } else {
            let key = (request.device.number(), launch.plan.clone());
            (self.variants).get_or_make(key, || self.build(request.device, &launch.plan))?
        };
        Ok(Prepared {
            variant,
            tables: Arc::clone(&request.tables),
            microseconds: launch.microseconds(request.device.target()),
            program: launch.program,
            explanation: launch.explanation,
            declined: launch.declined,
            repeats: launch.repeats,
            sharing: launch.sharing,
            is_race_free: AtomicBool::new(false),
            unchecked: OnceLock::new(),
        })
    }

    fn upload_tables(&self, device: &'static Device) -> Result<Vec<Buffer>, Error> {
        let tables = self.region().buffers.iter();
        let tables = tables.filter_map(|source| match source {
            BufferSource::Table(bytes) => Some(upload(device, bytes)),
            BufferSource::Capture(_) => None,
        });
        tables.collect()
    }
}
