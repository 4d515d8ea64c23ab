//! A clean end to the process.
//!
//! Drivers tear themselves down in exit handlers, and crash if a thread is still inside them. Our
//! handler runs first. It shuts the door on other threads, lets submitted work finish, and then
//! prints the profile. It frees nothing: the operating system does that better.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{PoisonError, RwLock, mpsc};
use std::time::Duration;
use std::{mem, process, thread};

use super::registry;
use crate::profile::recorder;

/// How long a kernel that another thread started may hold up the exit.
const PATIENCE: Duration = Duration::from_secs(5);

/// Shared by threads inside a driver, and taken for good at exit.
static DOOR: RwLock<()> = RwLock::new(());
/// The process that may have drivers. A forked child inherits our handlers, but no driver.
static OWNER: AtomicU32 = AtomicU32::new(0);

thread_local!(static IS_EXITING: Cell<bool> = const { Cell::new(false) });

/// Runs `calls`, or blocks for good if another thread is ending the process. It must not be nested.
pub fn in_driver<T>(calls: impl FnOnce() -> T) -> T {
    // The exiting thread may still run regions, in the program's own exit handlers.
    let _inside = (!IS_EXITING.get()).then(|| DOOR.read().unwrap_or_else(PoisonError::into_inner));
    calls()
}

/// Puts our handler ahead of all that are registered by now.
///
/// Drivers add handlers as they load their parts, so this follows every step that may load one.
pub fn go_first() {
    become_owner();
    // SAFETY: the handler lasts as long as the code that registers it, and does not unwind.
    unsafe { libc::atexit(at_exit) };
}

extern "C" fn at_exit() {
    if is_owner() {
        quiet_the_drivers();
        recorder::finish();
    }
}

/// While another thread is loading a driver or building its first kernel, the driver has handlers
/// that are newer than ours. But `exit` drops its caller's thread-locals before it runs any handler,
/// and the main thread's are dropped only then.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod main_thread {
    use super::{become_owner, is_owner, quiet_the_drivers};

    struct Sentinel;

    impl Drop for Sentinel {
        fn drop(&mut self) {
            if is_owner() {
                quiet_the_drivers();
            }
        }
    }

    thread_local!(static SENTINEL: Sentinel = const { Sentinel });

    // SAFETY: the loader calls each entry of this section as a C function, and this one needs nothing set up.
    #[unsafe(link_section = ".init_array")]
    #[used]
    static ON_LOAD: extern "C" fn() = on_load;

    extern "C" fn on_load() {
        // SAFETY: the call has no arguments and cannot fail.
        let thread = unsafe { libc::syscall(libc::SYS_gettid) };
        // Any thread may load a shared library.
        if thread as u32 == std::process::id() {
            become_owner();
            SENTINEL.with(|_| ());
        }
    }
}

fn become_owner() {
    OWNER.store(process::id(), Ordering::Relaxed);
}

fn is_owner() -> bool {
    OWNER.load(Ordering::Relaxed) == process::id()
}

/// Whether a new thread could still get into a driver.
pub fn may_enter_drivers() -> bool {
    is_owner() && !IS_EXITING.get()
}

fn quiet_the_drivers() {
    if IS_EXITING.replace(true) {
        return;
    }
    if let Ok(shut) = DOOR.try_write()
        && registry::discovered().is_empty()
    {
        return mem::forget(shut);
    }
    // On another thread, because neither a lock nor a queue can be waited for with a time limit.
    let (done, is_done) = mpsc::channel::<()>();
    let _ = thread::Builder::new().spawn(move || {
        crate::tasks::abandon(None);
        mem::forget(DOOR.write());
        for device in registry::discovered() {
            if let Some(Ok(open)) = device.open.get() {
                let _ = open.queue.wait();
            }
        }
        drop(done);
    });
    let _ = is_done.recv_timeout(PATIENCE);
}
