//! A `parallel` block outside a region, on threads of its own.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::panic;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use super::locks::{holds_any, lock};
use super::polls::{Abandoned, Construct, Position};
use super::team::place;
use crate::base::choices::Choices;

/// More threads than this only exhaust the system, so `num_threads` is lowered to it.
pub(crate) const MAX_THREADS: usize = 1024;

struct Team {
    threads: usize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: usize,
    barriers_passed: u64,
    /// The thread that merges its reductions next.
    turn: usize,
    /// For each thread, the counters of the loops that others have reached first.
    counters: Vec<VecDeque<Arc<AtomicUsize>>>,
    has_finished: bool,
    has_panicked: bool,
}

thread_local! {
    /// The thread's number and team in each `parallel` around it, outermost first.
    static TEAMS: RefCell<Vec<(usize, Arc<Team>)>> = const { RefCell::new(Vec::new()) };
}

/// The team at a level of nesting, which `choose` picks by their number. A region starts afresh,
/// whichever thread runs it.
fn member(choose: impl Fn(usize) -> Option<usize>) -> Option<(usize, Arc<Team>)> {
    TEAMS.with_borrow(|teams| {
        teams
            .get(choose(teams.len())?)
            .filter(|_| place().is_none())
            .cloned()
    })
}

fn innermost() -> Option<(usize, Arc<Team>)> {
    member(|levels| levels.checked_sub(1))
}

/// This thread's number in the innermost `parallel`, and how many threads that has.
pub(crate) fn position() -> (usize, usize) {
    innermost().map_or((0, 1), |(thread, team)| (thread, team.threads))
}

/// The threads of the `parallel` that is inside `outer` others, if there is one.
pub(crate) fn threads_inside(outer: usize) -> Option<usize> {
    member(|_| Some(outer)).map(|(_, team)| team.threads)
}

/// The thread is in a team until this is dropped.
pub struct Joined(());

impl Drop for Joined {
    fn drop(&mut self) {
        TEAMS.with_borrow_mut(Vec::pop);
    }
}

impl Team {
    fn new(threads: usize) -> Arc<Self> {
        Arc::new(Self {
            threads,
            state: Mutex::new(State {
                counters: vec![VecDeque::new(); threads],
                ..State::default()
            }),
            changed: Condvar::new(),
        })
    }

    fn join(self: &Arc<Self>, thread: usize) -> Joined {
        TEAMS.with_borrow_mut(|teams| teams.push((thread, Arc::clone(self))));
        Joined(())
    }

    fn wait_while<'a>(
        &self,
        state: MutexGuard<'a, State>,
        waits: impl FnMut(&mut State) -> bool,
    ) -> MutexGuard<'a, State> {
        (self.changed.wait_while(state, waits)).unwrap_or_else(PoisonError::into_inner)
    }

    fn leave(&self, has_panicked: bool) {
        let mut state = lock(&self.state);
        state.has_finished = true;
        state.has_panicked |= has_panicked;
        self.changed.notify_all();
    }
}

/// Runs `body` on `wanted` threads, or on the usual number if that is 0.
pub fn parallel(wanted: usize, body: impl Fn() + Sync) {
    let threads = match wanted {
        _ if innermost().is_some() => 1,
        0 => super::max_threads(),
        _ => wanted.min(MAX_THREADS),
    };
    let (construct, choices) = (Construct::new(), Choices::of_this_thread());
    // It is formed once the threads have started, since they may be fewer than were wanted.
    let team = OnceLock::<Option<Arc<Team>>>::new();
    let run = |thread| {
        let team = team.wait().as_ref()?;
        choices.adopt();
        let _joined = team.join(thread);
        let outcome = construct.run(Position::START, &body);
        team.leave(outcome.is_err());
        outcome.err().flatten()
    };
    let panics = std::thread::scope(|scope| {
        let mut others = Vec::new();
        for thread in 1..threads {
            match std::thread::Builder::new().spawn_scoped(scope, move || run(thread)) {
                Ok(handle) => others.push(handle),
                Err(_) if wanted == 0 => break,
                Err(error) => {
                    team.get_or_init(|| None);
                    panic!("can't start {threads} threads: {error}. Lower `num_threads`")
                }
            }
        }
        team.get_or_init(|| Some(Team::new(1 + others.len())));
        let mut panics = vec![run(0)];
        panics.extend(
            others
                .into_iter()
                .map(|other| other.join().expect("it catches panics")),
        );
        panics
    });
    // What a thread chooses inside the block ends with it.
    choices.adopt();
    if let Some((_, cause)) = panics
        .into_iter()
        .flatten()
        .min_by_key(|(position, _)| *position)
    {
        panic::resume_unwind(cause);
    }
}

/// A `parallel` inside another has only the thread that meets it, until this is dropped.
pub fn nested() -> Joined {
    Team::new(1).join(0)
}

/// The count of iterations taken, for the next `dynamic` loop that this thread meets.
pub(super) fn loop_counter() -> Arc<AtomicUsize> {
    let Some((thread, team)) = innermost() else {
        return Arc::default();
    };
    let waiting = &mut lock(&team.state).counters;
    waiting[thread].pop_front().unwrap_or_else(|| {
        let counter = Arc::default();
        let others = (0..team.threads).filter(|other| *other != thread);
        others.for_each(|other| waiting[other].push_back(Arc::clone(&counter)));
        counter
    })
}

/// Once all threads are here, each runs `merge` after those with lower numbers.
#[track_caller]
pub fn in_turn(merge: impl FnOnce()) {
    barrier();
    let Some((thread, team)) = innermost() else {
        return merge();
    };
    if team
        .wait_while(lock(&team.state), |state| {
            state.turn != thread && !state.has_panicked
        })
        .has_panicked
    {
        panic::resume_unwind(Box::new(Abandoned));
    }
    merge();
    lock(&team.state).turn = (thread + 1) % team.threads;
    team.changed.notify_all();
}

/// Waits for the other threads of the innermost `parallel`.
#[track_caller]
pub fn barrier() {
    let Some((_, team)) = innermost().filter(|(_, team)| team.threads > 1) else {
        return;
    };
    assert!(
        !holds_any(),
        "only one thread can reach this barrier: move it out of the `critical`, or of the code that borrows a variable which the threads change"
    );
    Position::START.make_current();
    let mut state = lock(&team.state);
    let passed = state.barriers_passed;
    state.waiting += 1;
    if state.waiting == team.threads {
        (state.waiting, state.barriers_passed) = (0, passed + 1);
        return team.changed.notify_all();
    }
    let waits = |state: &mut State| state.barriers_passed == passed && !state.has_finished;
    let state = team.wait_while(state, waits);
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

/// Guards a declared function's directives, which the host follows only for a team of one.
#[track_caller]
pub fn require_alone() {
    assert!(
        position().1 == 1,
        "the host's threads can't share the directives in a declared function: move them into the `parallel` block"
    );
}
