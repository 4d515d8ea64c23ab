//! A host loop that holds only regions, arithmetic on numbers, swaps and tests.
//!
//! The host always runs the loop as it is written. It watches a few iterations, has a device run the
//! next ones in one launch, and then goes through those with their regions' logged results. Where
//! that doesn't pay, the regions only stop waiting for each other.
//!
//! A device adds in another order then. So that each run has the same bits, which iterations it gets
//! never depends on how an earlier run went.

mod kept;
mod launch;
mod numbers;
mod trace;
mod verdicts;

use std::cell::{Cell, RefCell};
use std::sync::Mutex;

use omp_compiler::Location;
use omp_compiler::host_loop::LEAST_ITERATIONS;
pub use omp_compiler::host_loop::{Counter, HostLoop, Kind, Step, Term};
use omp_compiler::ir::Constant;

pub use self::kept::KeptLoop;
use self::launch::{Compositions, Log};
pub use self::numbers::{HasLength, LacksLength, Measured};
pub(super) use self::trace::Run;
use self::trace::Trace;
use super::{Captured, RegionSite};
use crate::base::error::Result;
use crate::device::tasks::{self, Access};
use crate::device::{Device, profile};
use crate::launch::Explain;
use crate::mapping::raise;

/// After each attempt that has come to nothing, the wait for the next doubles so many times.
const MOST_DOUBLINGS: u32 = 12;

const NO_NUMBER: &str = "it uses a value that is no primitive number";
const NO_SLICE: &str = "it uses a collection that is no slice or `Vec` of numbers";

/// One such loop in the user's source.
pub struct LoopSite {
    location: Location,
    code: HostLoop,
    /// Whether any of its regions has `nowait`.
    has_nowait: bool,
    compositions: Mutex<Compositions>,
}

impl LoopSite {
    pub const fn new(location: Location, code: HostLoop, has_nowait: bool) -> Self {
        Self {
            location,
            code,
            has_nowait,
            compositions: Mutex::new(Vec::new()),
        }
    }
}

/// What a region's capture is to the loop.
#[derive(Clone, Copy, Debug)]
pub enum Link {
    None,
    Variable(usize),
    Swapped,
    /// It overlaps a variable without being one, and one of the two changes.
    Entangled,
}

enum Mode {
    Plain,
    Watching(Box<Trace>),
    Replaying(Box<Log>),
    /// Some of its code is not what it looked like, or its regions run on the host.
    Unsuited,
}

/// One run of the loop.
pub struct Repeat {
    site: &'static LoopSite,
    mode: RefCell<Mode>,
    iterations: Cell<u64>,
    /// The attempts in a row that have come to nothing, and the iteration that the next waits for.
    failures: Cell<u32>,
    next_attempt: Cell<u64>,
    /// The counter's bound and its step.
    range: Cell<(Option<Constant>, u64)>,
    /// What the regions that have not been waited for use.
    unfinished: RefCell<Vec<Access>>,
}

/// One of its regions.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub repeat: &'a Repeat,
    pub number: usize,
    pub links: &'static [Link],
}

impl Repeat {
    pub fn new(site: &'static LoopSite) -> Self {
        Self {
            site,
            mode: RefCell::new(Mode::Plain),
            iterations: Cell::new(0),
            failures: Cell::new(0),
            // With no counter, only time shows that the loop is long.
            next_attempt: Cell::new(if site.code.counter.is_some() {
                0
            } else {
                LEAST_ITERATIONS / 2
            }),
            range: Cell::new((None, 1)),
            unfinished: RefCell::default(),
        }
    }

    pub fn bound<T>(&self, bound: T) -> T {
        self.range.set((numbers::value(&bound), self.range.get().1));
        bound
    }

    pub fn step(&self, step: usize) -> usize {
        self.range.set((self.range.get().0, step as u64));
        step
    }

    /// Comes first in each iteration. A loop with no counter gives `()`.
    #[inline]
    pub fn iterate<T>(&self, counter: &T) {
        self.iterations.set(self.iterations.get() + 1);
        let mode = &mut *self.mode.borrow_mut();
        let stays = match &mut *mode {
            Mode::Replaying(log) => log.advance(),
            other => matches!(other, Mode::Unsuited),
        };
        if !stays {
            *mode = self.next_mode(
                std::mem::replace(mode, Mode::Plain),
                numbers::value(counter),
            );
        }
    }

    /// The iterations that are left, this one too, unless the loop ends early.
    fn remaining(&self, counter: Option<Constant>) -> u64 {
        let (Some(own), Some(now)) = (self.site.code.counter, counter) else {
            return u64::MAX;
        };
        let (bound, step) = self.range.get();
        let bound = bound.unwrap_or(Constant::max(now.scalar()));
        let distance = (bound.as_integer() - now.as_integer()).abs() + i128::from(own.is_inclusive);
        (distance.min(u64::MAX.into()) as u64).div_ceil(step.max(1))
    }

    fn note_failure(&self) {
        let failures = self
            .failures
            .replace(self.failures.get() + 1)
            .min(MOST_DOUBLINGS);
        (self.next_attempt).set(self.iterations.get() + (LEAST_ITERATIONS << failures));
    }

    fn unsuited(&self, reason: &str) -> Mode {
        kept::explain(self.site.location, None, reason);
        Mode::Unsuited
    }

    fn next_mode(&self, mode: Mode, counter: Option<Constant>) -> Mode {
        let (site, remaining) = (self.site, self.remaining(counter));
        let mut trace = match mode {
            Mode::Watching(trace) => trace,
            _ if site.code.counter.is_some() && counter.is_none() => {
                return self.unsuited(NO_NUMBER);
            }
            _ if remaining < LEAST_ITERATIONS => return Mode::Plain,
            _ if self.iterations.get() < self.next_attempt.get() => return Mode::Plain,
            _ => Box::new(Trace::new(&site.code)),
        };
        if let Some((own, value)) = site.code.counter.zip(counter) {
            trace.values[own.variable] = Some(value);
        }
        if trace.advance(&site.code) {
            return Mode::Watching(trace);
        }
        if remaining < site.code.period as u64 {
            return Mode::Plain;
        }
        let device = trace.device;
        match self.launch(&trace, remaining) {
            Ok(log) => {
                match log.iterations < LEAST_ITERATIONS / 4 {
                    true => self.note_failure(),
                    false => self.failures.set(0),
                }
                Mode::Replaying(Box::new(log))
            }
            Err(reason) => {
                self.note_failure();
                if device.is_some() {
                    kept::explain(site.location, device, &reason);
                }
                Mode::Plain
            }
        }
    }

    /// Whether the calls of [`Self::see`] and its kin matter.
    #[inline]
    pub fn is_watching(&self) -> bool {
        matches!(*self.mode.borrow(), Mode::Watching(_))
    }

    fn note(&self, variable: usize, value: Option<Constant>) {
        let mut mode = self.mode.borrow_mut();
        match (&mut *mode, value) {
            (Mode::Watching(trace), Some(value)) => trace.see(&self.site.code, variable, value),
            (Mode::Watching(_), None) => *mode = self.unsuited(NO_NUMBER),
            _ => {}
        }
    }

    /// Notes a variable's value. If it is no number, its operators are the user's own code.
    pub fn see<T: ?Sized>(&self, variable: usize, value: &T) {
        self.note(variable, numbers::value(value));
    }

    pub fn see_type<T: ?Sized>(&self, variable: usize) {
        self.note(
            variable,
            numbers::scalar::<T>().map(|own| Constant::from_bits(own, 0)),
        );
    }

    /// Whether its `len` is that of a slice.
    pub fn is_slice<T: ?Sized>(&self, _: &T) -> bool {
        self.require(numbers::is_slice::<T>(), NO_SLICE)
    }

    pub fn see_elements<T: ?Sized>(&self, _: &T) {
        self.require(
            numbers::is_slice::<T>() && numbers::has_numbers::<T>(),
            NO_SLICE,
        );
    }

    /// Notes the length of what the loop stores in, if that is a slice.
    pub fn see_length(&self, variable: usize, length: Option<usize>) {
        self.require(length.is_some(), NO_SLICE);
        length.inspect(|own| self.see(variable, own));
    }

    /// For what the loop calls `push` on.
    pub fn see_vec<T: ?Sized>(&self, _: &T) {
        self.require(numbers::is_vec::<T>(), NO_SLICE);
    }

    /// Gives back a function that the loop calls as `swap`.
    #[inline]
    pub fn swap<F>(&self, function: F) -> F {
        if self.is_watching() {
            self.require(
                numbers::is_swap::<F>(),
                "it calls a `swap` that is not `std`'s",
            );
        }
        function
    }

    fn require(&self, holds: bool, reason: &str) -> bool {
        if !holds {
            self.leave();
            *self.mode.borrow_mut() = self.unsuited(reason);
        }
        holds
    }

    /// Comes before any other code, which may change anything or look at the clock.
    #[track_caller]
    pub fn leave(&self) {
        let mut mode = self.mode.borrow_mut();
        if !matches!(*mode, Mode::Unsuited) {
            *mode = Mode::Plain;
        }
        raise(self.finish());
    }

    fn finish(&self) -> Result<()> {
        tasks::wait_for(&self.unfinished.take())
    }
}

impl Drop for Repeat {
    fn drop(&mut self) {
        let outcome = self.finish();
        if !std::thread::panicking() {
            raise(outcome);
        }
    }
}

impl Member<'_> {
    /// Which of two nested loops the region runs for. A long inner loop is watched, and has it for good.
    pub(super) fn or_inner(self, inner: Self) -> Self {
        let (mut own, mut inners) = (
            self.repeat.mode.borrow_mut(),
            inner.repeat.mode.borrow_mut(),
        );
        match (&*own, &*inners) {
            (Mode::Replaying(_), Mode::Watching(_)) => *inners = Mode::Plain,
            (Mode::Unsuited, _) => return inner,
            (_, Mode::Watching(_) | Mode::Replaying(_)) => {
                *own = self
                    .repeat
                    .unsuited("an inner loop is long enough to run by itself");
                return inner;
            }
            _ => {}
        }
        self
    }

    /// If a device has run the region already, gives its results to the captures.
    #[inline]
    pub(super) fn replay(
        self,
        site: &RegionSite,
        captures: &mut [Captured<'_>],
    ) -> Option<Result<()>> {
        let mut mode = self.repeat.mode.borrow_mut();
        let Mode::Replaying(log) = &mut *mode else {
            return None;
        };
        if log.has_run() {
            return Some(log.restore(self.number, site.location, captures));
        }
        let (failure, device) = (log.take_failure(), log.device);
        *mode = Mode::Plain;
        failure.map(|failure| Err(site.explain(failure, device)))
    }

    /// Whether the region need not be waited for until the loop ends. The first iteration has raised
    /// the faults of earlier work.
    pub(super) fn may_go_on(self) -> bool {
        let Repeat {
            site,
            mode,
            iterations,
            ..
        } = self.repeat;
        !site.has_nowait
            && iterations.get() > 1
            && !matches!(*mode.borrow(), Mode::Unsuited)
            && !profile::recorder::is_enabled()
    }

    pub(super) fn has_nowait(self) -> bool {
        self.repeat.site.has_nowait
    }

    pub(super) fn wait_later(self, accesses: &[Access]) {
        tasks::merge(&mut self.repeat.unfinished.borrow_mut(), accesses);
    }

    pub(super) fn is_watched(self) -> bool {
        self.repeat.is_watching()
    }

    /// Follows a run of the region, on `device` or on the host.
    pub(super) fn observe(self, run: Option<(&'static Device, Run)>, captures: &[Captured<'_>]) {
        let mut mode = self.repeat.mode.borrow_mut();
        match (&mut *mode, run) {
            (Mode::Watching(trace), Some(run)) => {
                trace.add(&self.repeat.site.code, self, run, captures)
            }
            (Mode::Watching(_), None) => *mode = Mode::Unsuited,
            _ => {}
        }
    }
}
