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
/// The process that loaded the drivers. A forked child inherits the handler, but no driver.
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
    if !IS_EXITING.get() {
        OWNER.store(process::id(), Ordering::Relaxed);
        // SAFETY: the handler lasts as long as the code that registers it, and does not unwind.
        unsafe { libc::atexit(at_exit) };
    }
}

extern "C" fn at_exit() {
    if IS_EXITING.replace(true) || OWNER.load(Ordering::Relaxed) != process::id() {
        return;
    }
    if !registry::discovered().is_empty() {
        quiet_the_drivers();
    }
    recorder::finish();
}

/// Waits on another thread, because neither a lock nor a queue can be waited for with a time limit.
fn quiet_the_drivers() {
    let (done, is_done) = mpsc::channel::<()>();
    let _ = thread::Builder::new().spawn(move || {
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
