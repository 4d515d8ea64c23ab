//! What a forked child can't use. It has its parent's memory, but only the thread that forked.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::base::error::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) enum State {
    /// The program's own threads, such as rayon's, which may have started at any time.
    Threads = 1,
    /// Our pools, and the locks that another thread may have held.
    Runtime = 2,
    Drivers = 4,
}

static STARTED: AtomicU8 = AtomicU8::new(0);
static LOST: AtomicU8 = AtomicU8::new(0);

/// Comes before the state is set up.
pub(crate) fn will_start(state: State) {
    if STARTED.fetch_or(state as u8, Relaxed) == 0 {
        #[cfg(unix)]
        // SAFETY: the handler only copies an atomic, and is removed if this library is unloaded.
        unsafe {
            libc::pthread_atfork(None, None, Some(in_child));
        }
    }
}

#[cfg(unix)]
extern "C" fn in_child() {
    LOST.store(STARTED.load(Relaxed) | State::Threads as u8, Relaxed);
}

#[cfg(unix)]
// SAFETY: the loader calls each entry of this section as a C function, and this one needs nothing set up.
#[cfg_attr(
    target_vendor = "apple",
    unsafe(link_section = "__DATA,__mod_init_func")
)]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
#[used]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        will_start(State::Threads);
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        watchdog::register();
    }
    on_load
};

/// Intel's CPU runtime waits for its queues as it is unloaded, and a child lacks the threads that
/// would end them. Draining the queues first would hold up every `fork`, and race with other threads.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod watchdog {
    use std::ffi::{c_int, c_void};
    use std::ptr::{null, null_mut, without_provenance_mut};
    use std::time::Duration;

    /// How long the libraries' destructors may take.
    const PATIENCE: Duration = Duration::from_secs(2);

    /// Handlers run newest first, so one from the time of loading comes after the program's own.
    pub fn register() {
        crate::base::linkage::at_exit(start);
    }

    extern "C" fn start(_: *mut c_void, status: c_int) {
        if super::has_lost(super::State::Drivers) {
            let (mut thread, status) = (0, without_provenance_mut(usize::from(status as u8)));
            // SAFETY: the thread is given only a number. Unlike `std`'s, it takes no lock that a lost
            // thread could hold.
            unsafe { libc::pthread_create(&raw mut thread, null(), end_process, status) };
        }
    }

    extern "C" fn end_process(status: *mut c_void) -> *mut c_void {
        std::thread::sleep(PATIENCE);
        // SAFETY: a null pointer stands for all streams, and the process is ending anyway.
        unsafe {
            libc::fflush(null_mut());
            libc::_exit(status.addr() as c_int)
        }
    }
}

/// Whether this process was forked from one that had the state.
#[inline]
pub(crate) fn has_lost(state: State) -> bool {
    LOST.load(Relaxed) & state as u8 != 0
}

/// Fails if a call of a driver could hang.
#[inline]
pub(crate) fn require_drivers() -> Result<()> {
    match has_lost(State::Drivers) {
        true => Err(lost_drivers()),
        false => Ok(()),
    }
}

#[cold]
pub(crate) fn lost_drivers() -> Error {
    Error::new(
        "this process was made by `fork` after its parent had loaded the drivers, so it can't use a \
         device. Fork before the first region or routine, or start a new program in the child",
    )
}
