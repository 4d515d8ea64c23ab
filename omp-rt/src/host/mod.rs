//! The host path: rustc's own build of a region, on rayon's threads.
//!
//! The analysis says where to cut each written buffer, and each task gets its part as a plain `&mut`,
//! or as a checked window on an array with strides. Where nothing is proved, one thread runs the loop.
//!
//! May import: `base`, `data`, `mapping`, `witness`.

#[cfg(any(feature = "nalgebra", feature = "ndarray"))]
mod array_source;
#[cfg(any(feature = "nalgebra", feature = "ndarray"))]
mod array_window;
pub mod chain;
mod fault;
mod histogram;
mod locks;
mod nest;
mod own_view;
pub mod polls;
mod pool;
pub mod reduce;
mod search;
mod share;
mod source;
pub mod team;
pub mod threads;
mod whole;
mod window;
#[cfg(feature = "ndarray")]
pub mod zip;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use omp_compiler::Location;
use rayon::Scope;

pub use histogram::Copies;
pub use nest::Nest;
pub use source::{Source, collected, indices_below, lent, runs, source};
pub use whole::Undivided;
pub use window::{Unpacks, Window};

/// The traits through which method lookup finds a capture's source or window.
pub mod sources {
    #[cfg(any(feature = "nalgebra", feature = "ndarray"))]
    pub use super::array_source::ArraySources as _;
    #[cfg(feature = "ndarray")]
    pub use super::array_source::of_ndarray::IndexedSources as _;
    pub use super::own_view::{OfArray as _, OfOther as _};
    pub use super::source::{Products as _, SliceSources as _};
    pub use super::whole::Undivided as _;
}

use self::polls::{Construct, Position};
use self::pool::Pool;
use self::reduce::Partials;
use self::window::Windows;
use crate::base::error::Result;
use omp_compiler::plan::HostPlan;

/// Fewer operations than this don't pay for waking a thread.
const LEAST_TASK_WORK: u64 = 150_000;
/// A count of operations says little of vector code. So a loop with fewer than these times its first
/// task, and wakes other threads only if the rest will take long enough.
const BRIEF_WORK: u64 = 5_000_000;
const BRIEF_TASKS_PER_THREAD: usize = 3;
const BRIEF_TIME: Duration = Duration::from_micros(60);
/// Sleeping and waking takes tens of microseconds, so the caller waits this long for helpers awake.
const WAKEFUL_TIME: Duration = Duration::from_micros(300);
/// Several tasks a thread even out iterations of unequal length.
const TASKS_PER_THREAD: usize = 32;
/// A long task starts at a multiple of this, so its vectors are as well aligned as the serial loop's.
const ALIGNED_ITERATIONS: usize = 64;
const LONG_TASK_ITERATIONS: usize = 16 * ALIGNED_ITERATIONS;
/// Tasks that share an inner loop each take a piece of every row, so there are fewer unless a piece
/// has this much work.
const INNER_TASKS_PER_THREAD: usize = 4;
const LONG_PIECE_WORK: u64 = 50_000;
/// But where each of its iterations writes this far from the next, as in a transpose, a task that
/// has few of them keeps their lines in the cache.
const FAR_BYTES: usize = 1024;
const FAR_ITERATIONS: usize = 16;
/// One thread merges the copies of histograms and reductions, so past this many elements a thread
/// has few.
const QUICKLY_MERGED: usize = 1 << 14;
const FEWEST_TASKS_PER_THREAD: usize = 2;
/// What copying and merging one element of a histogram costs.
const HISTOGRAM_WORK: u64 = 128;
/// The most elements that the tasks' copies of histograms have together.
const MOST_COPIED: usize = 1 << 24;
/// A task that has started runs to its end after an earlier one's fault, so where there may be one, it
/// has no more iterations than this. A loop that would take more tasks than that can only end in a fault.
const MOST_ITERATIONS_AFTER_FAULT: u64 = 1 << 28;
const MOST_TASKS: u64 = 1 << 18;

/// One run of a region on the host.
pub struct Host {
    location: Location,
    plan: Option<Arc<HostPlan>>,
    thread_limit: Option<usize>,
    teams: usize,
}

/// How many threads the host gives a loop or a block that asks for no number.
pub(crate) fn max_threads() -> usize {
    Pool::current().threads()
}

/// How many tasks each thread gets of an inner loop with `count` iterations in each of `rows`.
fn inner_tasks(plan: &HostPlan, rows: usize, count: usize) -> usize {
    let mut windows = plan.windows.iter().filter_map(|(_, window)| *window);
    let row_work = (plan.work / rows.max(1) as u64).saturating_mul(count as u64);
    let long_pieces =
        (row_work / LONG_PIECE_WORK / max_threads() as u64).min(TASKS_PER_THREAD as u64);
    let wanted = match windows.any(|window| window.stride >= FAR_BYTES) {
        true => count / FAR_ITERATIONS / max_threads(),
        false => long_pieces as usize,
    };
    wanted.max(INNER_TASKS_PER_THREAD)
}

impl Host {
    pub(crate) fn new(
        location: Location,
        plan: Option<Arc<HostPlan>>,
        thread_limit: Option<usize>,
        teams: usize,
    ) -> Self {
        Self {
            location,
            plan,
            thread_limit,
            teams,
        }
    }

    /// Runs `region`, unless a device already has.
    #[inline]
    pub fn finish(placed: Result<Option<Self>>, region: impl FnOnce(&Self)) -> Result<()> {
        placed?.map_or(Ok(()), |host| fault::catch(host.location, || region(&host)))
    }

    /// Runs `task` on parts of the loop, and gives the reductions' results.
    pub fn share<S: Source, W: Windows, P: Partials>(
        &self,
        mut source: S,
        mut windows: W,
        mut totals: P,
        task: impl Fn(S, W, P) -> P + Sync,
    ) -> P {
        let reduced = totals.size();
        let shared = |plan, iterations, for_each_thread| {
            let sizes = [reduced, windows.binned(plan)];
            let tasks = match windows.can_split(plan) {
                true => self.task_count(plan, iterations, sizes, for_each_thread),
                false => 1,
            };
            (plan, tasks)
        };
        let outer = self.plan.as_deref();
        let mut best = outer.map(|plan| shared(plan, source.omp_len(), TASKS_PER_THREAD));
        if let Some((plan, tasks)) = best
            && let Some((inner, count)) = plan.inner.as_deref()
            && let inner = shared(inner, *count, inner_tasks(inner, source.omp_len(), *count))
            && inner.1 >= 2 * tasks
            && source.omp_turn_inwards(*count)
        {
            best = Some(inner);
        }
        let Some((plan, tasks @ 2..)) = best else {
            return task(source, windows, totals);
        };
        let may_be_brief = plan.work.saturating_mul(source.omp_len() as u64) < BRIEF_WORK;
        let tasks = match may_be_brief && outer.is_some_and(|outer| std::ptr::eq(outer, plan)) {
            true => tasks.min(BRIEF_TASKS_PER_THREAD * max_threads()),
            false => tasks,
        };
        windows.make_copies(plan, tasks);
        let whole = Part {
            source,
            windows,
            totals,
            first: 0,
        };
        let mut parts = Vec::with_capacity(tasks);
        whole.cut(plan, tasks, &mut parts);
        let construct = Construct::new();
        let run = |part: Part<S, W, P>| {
            let start = Position::START.next_loop().at(part.first);
            construct.run(start, || {
                fault::resume(fault::catch(self.location, || {
                    task(part.source, part.windows, part.totals)
                }))
            })
        };
        let results = fault::not_catching(|| deal(parts, may_be_brief, run)).into_iter();
        let total = results.reduce(|early, late| Ok(early?.merge(late?, plan.checks_sums)));
        total
            .expect("there are several tasks")
            .unwrap_or_else(|first| {
                let (_, fault) = first.expect("only an earlier task's fault stops one");
                std::panic::resume_unwind(fault)
            })
    }

    /// A task has copies of so many elements of reductions, and of histograms.
    fn task_count(
        &self,
        plan: &HostPlan,
        iterations: usize,
        [reduced, binned]: [usize; 2],
        for_each_thread: usize,
    ) -> usize {
        if !plan.is_parallel || plan.likely_fault || plan.prints {
            return 1;
        }
        let least = LEAST_TASK_WORK + 8 * reduced as u64 + HISTOGRAM_WORK * binned as u64;
        let worthwhile =
            (plan.work.max(1).saturating_mul(iterations as u64) / least).min(iterations as u64);
        if worthwhile < 2 {
            return 1;
        }
        let fewest = u64::from(plan.may_fault) * (iterations as u64 / MOST_ITERATIONS_AFTER_FAULT);
        if fewest > MOST_TASKS {
            return 1;
        }
        let threads = max_threads();
        let most = match self.thread_limit {
            Some(limit) if limit < threads => limit,
            _ if threads == 1 => 1,
            _ => (QUICKLY_MERGED / (reduced + binned).max(1))
                .max(threads * FEWEST_TASKS_PER_THREAD)
                .min(threads * for_each_thread)
                .max(fewest as usize),
        };
        worthwhile.min(most.min(MOST_COPIED / binned.max(1)) as u64) as usize
    }
}

/// The iterations from `first` on, with what they write.
struct Part<S, W, P> {
    source: S,
    windows: W,
    totals: P,
    first: usize,
}

impl<S: Source, W: Windows, P: Partials> Part<S, W, P> {
    /// The cuts depend only on the counts, so a reduction gives the same bits on every run.
    fn cut(mut self, plan: &HostPlan, tasks: usize, parts: &mut Vec<Self>) {
        if tasks == 1 {
            return parts.push(self);
        }
        let count = self.source.omp_len();
        let mut cut = (count as u128 * (tasks / 2) as u128 / tasks as u128) as usize;
        if count / tasks >= LONG_TASK_ITERATIONS {
            cut -= cut % ALIGNED_ITERATIONS;
        }
        let (sources, windows) = (
            self.source.omp_split_at(cut),
            (self.windows).split_at(plan, self.first + cut, tasks / 2),
        );
        let late = Part {
            source: sources.1,
            windows: windows.1,
            totals: self.totals.identity(&plan.starts_as_value),
            first: self.first + cut,
        };
        let early = Part {
            source: sources.0,
            windows: windows.0,
            totals: self.totals,
            first: self.first,
        };
        early.cut(plan, tasks / 2, parts);
        late.cut(plan, tasks - tasks / 2, parts);
    }
}

/// Gives each part's result, in order. The calling thread takes parts too, so a short loop does not
/// wait for one thread to wake and then for another.
fn deal<T: Send, R: Send>(
    parts: Vec<T>,
    may_be_brief: bool,
    run: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let mut count = parts.len();
    let mut results = Vec::from_iter(parts.iter().map(|_| None));
    let left = Mutex::new(parts.into_iter().zip(&mut results));
    let next = || left.lock().unwrap_or_else(PoisonError::into_inner).next();
    let finish = |(part, result): (T, &mut Option<R>)| *result = Some(run(part));
    let work = || std::iter::from_fn(next).for_each(finish);
    let mut is_brief = false;
    // Later iterations may be longer, so each task is timed.
    while may_be_brief && count > 0 {
        let start = Instant::now();
        next().into_iter().for_each(finish);
        count -= 1;
        is_brief = start.elapsed() * (count as u32) < BRIEF_TIME;
        if !is_brief {
            break;
        }
    }
    if !is_brief {
        work_with(max_threads().min(count) - 1, &work);
    }
    results.into_iter().flatten().collect()
}

fn work_with(helpers: usize, work: &(dyn Fn() + Sync)) {
    let busy = AtomicUsize::new(helpers);
    Pool::current().scope(|scope| scope.map_or_else(work, |scope| work_in(scope, &busy, work)));
}

fn work_in<'a>(scope: &Scope<'a>, busy: &'a AtomicUsize, work: &'a (dyn Fn() + Sync)) {
    for _ in 0..busy.load(Ordering::Relaxed) {
        scope.spawn(move |_| {
            work();
            busy.fetch_sub(1, Ordering::Relaxed);
        });
    }
    work();
    // One of rayon's threads finds other work while the scope waits.
    if rayon::current_thread_index().is_none() {
        let start = Instant::now();
        while busy.load(Ordering::Relaxed) > 0 && start.elapsed() < WAKEFUL_TIME {
            std::thread::yield_now();
        }
    }
}
