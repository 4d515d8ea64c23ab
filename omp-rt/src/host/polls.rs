//! Stops a thread of the host once an earlier iteration has panicked on another.
//!
//! The macros put a call of [`poll`] in each loop that might never end. It reads one flag, which is
//! set only between a panic and the end of its construct.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// Code outside the shared loops has no serial order, and may be waiting for the thread that panicked.
/// It stops this long after the panic.
const PATIENCE: Duration = Duration::from_secs(1);
const ITERATION_BITS: u32 = 48;
const BETWEEN_LOOPS: u64 = (1 << ITERATION_BITS) - 1;

/// How many constructs are ending after a panic.
static ENDING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static CONSTRUCT: RefCell<Option<Arc<Construct>>> = const { RefCell::new(None) };
    static POSITION: Cell<Position> = const { Cell::new(Position::START) };
}

/// A place in the serial order: how many shared loops have begun since the last barrier, and then an iteration.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position(u64);

impl Position {
    pub const START: Self = Self(BETWEEN_LOOPS);

    pub fn current() -> Self {
        POSITION.get()
    }

    pub fn make_current(self) {
        POSITION.set(self);
    }

    pub fn next_loop(self) -> Self {
        Self((self.0 | BETWEEN_LOOPS).saturating_add(1))
    }

    pub fn at(self, iteration: usize) -> Self {
        Self(self.0 & !BETWEEN_LOOPS | (iteration as u64).min(BETWEEN_LOOPS - 1))
    }

    pub fn after_loop(self) -> Self {
        Self(self.0 | BETWEEN_LOOPS)
    }
}

/// What unwinds a thread whose work is no longer wanted, because another has panicked.
pub(super) struct Abandoned;

type Panic = (Position, Box<dyn std::any::Any + Send>);

/// One run of a construct that several threads work on.
pub(super) struct Construct {
    first_panic: AtomicU64,
    panicked_at: OnceLock<Instant>,
}

impl Construct {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            first_panic: AtomicU64::new(u64::MAX),
            panicked_at: OnceLock::new(),
        })
    }

    /// Runs a part of it from `start`. A panic comes with its position, and one that only stopped the part has none.
    pub fn run<T>(
        self: &Arc<Self>,
        start: Position,
        part: impl FnOnce() -> T,
    ) -> Result<T, Option<Panic>> {
        // A region may run while its thread's own variables are being dropped.
        let enter = |construct| {
            CONSTRUCT
                .try_with(|own| own.replace(construct))
                .ok()
                .flatten()
        };
        let outer = (enter(Some(Arc::clone(self))), POSITION.replace(start));
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            poll();
            part()
        }));
        enter(outer.0);
        let position = POSITION.replace(outer.1);
        outcome.map_err(|payload| {
            (!payload.is::<Abandoned>()).then(|| {
                self.end_at(position);
                (position, payload)
            })
        })
    }

    /// Has the polls stop every part that comes after `position`.
    pub fn end_at(&self, position: Position) {
        self.first_panic.fetch_min(position.0, Relaxed);
        self.panicked_at.get_or_init(|| {
            ENDING.fetch_add(1, Relaxed);
            Instant::now()
        });
    }

    fn has_overtaken(&self, position: Position) -> bool {
        let has_waited = || {
            self.panicked_at
                .get()
                .is_some_and(|at| at.elapsed() > PATIENCE)
        };
        self.first_panic.load(Relaxed) < position.0
            || position == position.after_loop() && has_waited()
    }
}

impl Drop for Construct {
    fn drop(&mut self) {
        if self.panicked_at.get().is_some() {
            ENDING.fetch_sub(1, Relaxed);
        }
    }
}

/// Unwinds, if this thread runs an iteration that the serial loop would never have started.
#[inline(always)]
pub fn poll() {
    if ENDING.load(Relaxed) != 0 {
        stop_if_overtaken();
    }
}

#[cold]
#[inline(never)]
fn stop_if_overtaken() {
    let is_overtaken = CONSTRUCT.try_with(|own| {
        (own.borrow().as_ref()).is_some_and(|construct| construct.has_overtaken(POSITION.get()))
    });
    if is_overtaken == Ok(true) && !std::thread::panicking() {
        panic::resume_unwind(Box::new(Abandoned));
    }
}

/// The items of a `for` loop, which polls if they have no known end. The optimiser sees that a slice's have.
#[inline(always)]
pub fn unless_bounded<I: IntoIterator>(items: I) -> Polled<I::IntoIter> {
    Polled::new(items.into_iter(), usize::MAX)
}

/// The items of a `for` loop, which polls if they are many.
#[inline(always)]
pub fn unless_short<I: IntoIterator>(items: I) -> Polled<I::IntoIter> {
    Polled::new(items.into_iter(), 1 << 16)
}

pub struct Polled<I> {
    items: I,
    may_be_endless: bool,
}

impl<I: Iterator> Polled<I> {
    #[inline(always)]
    fn new(items: I, most_unpolled: usize) -> Self {
        Self {
            may_be_endless: items.size_hint().1.is_none_or(|most| most > most_unpolled),
            items,
        }
    }
}

impl<I: Iterator> Iterator for Polled<I> {
    type Item = I::Item;

    #[inline(always)]
    fn next(&mut self) -> Option<I::Item> {
        if self.may_be_endless {
            poll();
        }
        self.items.next()
    }
}
