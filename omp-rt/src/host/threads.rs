//! A `parallel` block outside a region, on threads of its own.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::reduce::Partials;
use super::team::{Deal, place};

/// More threads than this only exhaust the system, so `num_threads` is lowered to it.
pub(crate) const MAX_THREADS: usize = 1024;

struct Crew {
    threads: usize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: usize,
    barriers_passed: u64,
    has_finished: bool,
    has_panicked: bool,
}

/// What unwinds a thread that waits for one that has panicked.
struct Abandoned;

thread_local! {
    /// The thread's number and crew in each `parallel` around it, outermost first.
    static CREWS: RefCell<Vec<(usize, Arc<Crew>)>> = const { RefCell::new(Vec::new()) };
    static IN_CRITICAL: Cell<bool> = const { Cell::new(false) };
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A region starts afresh, whichever thread runs it.
fn member(
    choose: impl Fn(&[(usize, Arc<Crew>)]) -> Option<&(usize, Arc<Crew>)>,
) -> Option<(usize, Arc<Crew>)> {
    CREWS.with_borrow(|crews| choose(crews).filter(|_| place().is_none()).cloned())
}

/// This thread's number in the innermost `parallel`, and how many threads that has.
pub(crate) fn position() -> (usize, usize) {
    member(<[_]>::last).map_or((0, 1), |(thread, crew)| (thread, crew.threads))
}

pub(crate) fn outermost_threads() -> usize {
    member(<[_]>::first).map_or(1, |(_, crew)| crew.threads)
}

impl Crew {
    fn run<T>(self: &Arc<Self>, thread: usize, body: impl FnOnce() -> T) -> std::thread::Result<T> {
        CREWS.with_borrow_mut(|crews| crews.push((thread, Arc::clone(self))));
        let outcome = panic::catch_unwind(AssertUnwindSafe(body));
        CREWS.with_borrow_mut(Vec::pop);
        self.leave(outcome.is_err());
        outcome
    }

    fn leave(&self, has_panicked: bool) {
        let mut state = lock(&self.state);
        state.has_finished = true;
        state.has_panicked |= has_panicked;
        self.changed.notify_all();
    }
}

/// Runs `body` on `wanted` threads, or on the usual number if that is 0. The reductions'
/// results are merged in the order of the threads.
pub fn parallel<P: Partials>(wanted: usize, mut totals: P, body: impl Fn(P) -> P + Sync) {
    let threads = match wanted {
        _ if member(<[_]>::last).is_some() => 1,
        0 => super::max_threads(),
        _ => wanted.min(MAX_THREADS),
    };
    let crew = &Arc::new(Crew {
        threads,
        state: Mutex::default(),
        changed: Condvar::new(),
    });
    let body = &body;
    let outcomes = std::thread::scope(|scope| {
        let start = |thread| {
            let own = totals.identity();
            let run = move || crew.run(thread, || body(own));
            let handle = std::thread::Builder::new().spawn_scoped(scope, run);
            handle.unwrap_or_else(|error| {
                crew.leave(true);
                panic!("can't start {threads} threads: {error}. Lower `num_threads`")
            })
        };
        let others = Vec::from_iter((1..threads).map(start));
        let mut outcomes = vec![crew.run(0, || body(totals))];
        outcomes.extend(others.into_iter().map(|other| other.join().flatten()));
        outcomes
    });
    let causes = outcomes
        .into_iter()
        .filter(|outcome| !outcome.as_ref().is_err_and(|panic| panic.is::<Abandoned>()));
    let results = causes.map(|outcome| outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)));
    results.reduce(P::merge);
}

/// Waits for the other threads of the innermost `parallel`.
#[track_caller]
pub fn barrier() {
    let Some((_, crew)) = member(<[_]>::last).filter(|(_, crew)| crew.threads > 1) else {
        return;
    };
    assert!(
        !IN_CRITICAL.get(),
        "only one thread can reach this barrier: move it out of the `critical`"
    );
    let mut state = lock(&crew.state);
    let passed = state.barriers_passed;
    state.waiting += 1;
    if state.waiting == crew.threads {
        (state.waiting, state.barriers_passed) = (0, passed + 1);
        return crew.changed.notify_all();
    }
    let waits = |state: &mut State| state.barriers_passed == passed && !state.has_finished;
    let state = crew
        .changed
        .wait_while(state, waits)
        .unwrap_or_else(PoisonError::into_inner);
    let (is_open, has_panicked) = (state.barriers_passed != passed, state.has_panicked);
    drop(state);
    if !is_open && has_panicked {
        panic::resume_unwind(Box::new(Abandoned));
    }
    assert!(is_open, "{}", omp_compiler::lower::DIVERGED);
}

/// Whether this thread runs the `single`, the `master` or the section with this number.
pub fn has_turn(turn: usize) -> bool {
    let (thread, threads) = position();
    turn % threads == thread
}

/// This thread's iterations of a `for` loop.
pub fn share<I: IntoIterator>(items: I, deal: Deal) -> impl Iterator<Item = I::Item> {
    let (thread, threads) = position();
    deal.own(items.into_iter(), thread, threads)
}

/// Guards a declared function's directives, which the host follows only for a team of one.
#[track_caller]
pub fn require_alone() {
    assert!(
        position().1 == 1,
        "the host's threads can't share the directives in a declared function: move them into the `parallel` block"
    );
}

/// Holds the lock that every `critical` shares, unless the thread already did.
pub struct Critical(Option<MutexGuard<'static, ()>>);

pub fn critical() -> Critical {
    static LOCK: Mutex<()> = Mutex::new(());
    Critical((!IN_CRITICAL.replace(true)).then(|| lock(&LOCK)))
}

impl Drop for Critical {
    fn drop(&mut self) {
        IN_CRITICAL.set(self.0.is_none());
    }
}

/// A variable that the threads assign.
pub struct Locked<'a, T: ?Sized>(Mutex<&'a mut T>);

impl<'a, T: ?Sized> Locked<'a, T> {
    pub fn new(variable: &'a mut T) -> Self {
        Self(Mutex::new(variable))
    }

    pub fn lock(&self) -> MutexGuard<'_, &'a mut T> {
        lock(&self.0)
    }
}
