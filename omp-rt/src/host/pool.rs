//! The threads that help with a loop on the host: rayon's, fewer if those can't start, or none.

use std::error::Error;
use std::sync::{Mutex, OnceLock};

use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use super::locks::lock;
use crate::base::fork::{self, State};
use crate::base::settings::settings;

#[derive(Clone, Copy)]
pub(super) enum Pool {
    /// Rayon's global one, or the one that the calling thread is in.
    Rayon,
    Own(&'static ThreadPool),
    /// Only the calling thread.
    Alone,
}

impl Pool {
    /// Regions share rayon's own pool, unless `omp_set_num_threads` or `OMP_NUM_THREADS` asks for another.
    pub fn current() -> Self {
        static IS_GLOBAL_USABLE: OnceLock<bool> = OnceLock::new();
        let (is_worker, is_forked) = (
            rayon::current_thread_index().is_some(),
            fork::has_lost(State::Threads),
        );
        if fork::has_lost(State::Runtime) || is_forked && is_worker {
            return Self::Alone;
        }
        match crate::base::choices::chosen_threads().or_else(|| settings().ok()?.num_threads) {
            Some(threads) => Self::own(threads),
            None if is_worker || !is_forked && *IS_GLOBAL_USABLE.get_or_init(start_global) => {
                Self::Rayon
            }
            None => Self::own(usual_threads()),
        }
    }

    fn own(wanted: usize) -> Self {
        static POOLS: Mutex<Vec<(usize, Pool)>> = Mutex::new(Vec::new());
        fork::will_start(State::Runtime);
        let mut pools = lock(&POOLS);
        if let Some((_, pool)) = pools.iter().find(|(threads, _)| *threads == wanted) {
            return *pool;
        }
        // Far fewer each time, so that the program is not left at the edge of a limit.
        let counts =
            std::iter::successors(Some(wanted.min(most_threads())), |count| Some(count / 4));
        let built = (counts.take_while(|count| *count > 1))
            .find_map(|count| ThreadPoolBuilder::new().num_threads(count).build().ok());
        let pool = built.map_or(Self::Alone, |pool| Self::Own(Box::leak(Box::new(pool))));
        pools.push((wanted, pool));
        pool
    }

    pub fn threads(self) -> usize {
        match self {
            Self::Rayon => rayon::current_num_threads(),
            Self::Own(pool) => pool.current_num_threads(),
            Self::Alone => 1,
        }
    }

    /// Runs `work` on this thread, with a scope to start helpers in if there are any.
    pub fn scope<'a>(self, work: impl FnOnce(Option<&Scope<'a>>)) {
        match self {
            Self::Rayon => rayon::in_place_scope(|scope| work(Some(scope))),
            Self::Own(pool) => pool.in_place_scope(|scope| work(Some(scope))),
            Self::Alone => work(None),
        }
    }
}

/// Rayon would panic if it had to start its pool unasked, and could not.
fn start_global() -> bool {
    fork::will_start(State::Runtime);
    // Only the system's refusal has a source. The other error is that the pool is running already.
    let start = || ThreadPoolBuilder::new().build_global().err();
    usual_threads() <= most_threads() && start().is_none_or(|error| error.source().is_none())
}

/// How many threads rayon's pool has by default.
fn usual_threads() -> usize {
    static USUAL: OnceLock<usize> = OnceLock::new();
    *USUAL.get_or_init(|| {
        let asked = std::env::var("RAYON_NUM_THREADS")
            .ok()
            .and_then(|text| text.parse().ok());
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        asked.filter(|threads| *threads > 0).unwrap_or_else(cores)
    })
}

/// How many threads leave the program half of its address space.
fn most_threads() -> usize {
    /// A stack, and the heap that glibc reserves for a thread.
    const THREAD_BYTES: usize = 66 << 20;
    (address_space() / 2 / THREAD_BYTES).min(rayon::max_num_threads())
}

#[cfg(unix)]
fn address_space() -> usize {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: it only writes the limit.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &raw mut limit) };
    limit.rlim_cur.try_into().unwrap_or(usize::MAX)
}

#[cfg(not(unix))]
fn address_space() -> usize {
    usize::MAX
}
