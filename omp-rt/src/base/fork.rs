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
    }
    on_load
};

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
