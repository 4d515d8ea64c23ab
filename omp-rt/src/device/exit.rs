//! A clean end to the process.
//!
//! Drivers tear themselves down in exit handlers, and crash if a thread is still inside them. Our
//! handler runs first. It shuts the door on other threads, lets submitted work finish, and then
//! prints the profile. It frees nothing: the operating system does that better. If a `nowait` region has
//! failed and nobody has learnt of it, the process fails as it would have by that panic.

use std::cell::Cell;
use std::sync::{PoisonError, RwLock, mpsc};
use std::time::Duration;
use std::{mem, thread};

use super::registry;
use crate::base::fork::{self, State};
use crate::device::profile::recorder;
use crate::device::tasks;

/// How long a kernel that another thread started may hold up the exit.
const PATIENCE: Duration = Duration::from_secs(5);
/// The status of a process whose main thread panics.
const PANIC_STATUS: u8 = 101;

/// Shared by threads inside a driver, and taken for good at exit.
static DOOR: RwLock<()> = RwLock::new(());

thread_local!(static IS_EXITING: Cell<bool> = const { Cell::new(false) });

/// Runs `calls`, or blocks for good if another thread is ending the process. It must not be nested.
pub fn in_driver<T>(calls: impl FnOnce() -> T) -> T {
    // The exiting thread may still run regions, in the program's own exit handlers.
    let _inside = (!IS_EXITING.get()).then(|| DOOR.read().unwrap_or_else(PoisonError::into_inner));
    calls()
}

/// Drops a driver's handles, unless they are those of the process that this one was forked from.
pub fn release<T>(handles: T) {
    match fork::has_lost(State::Drivers) {
        true => mem::forget(handles),
        false => in_driver(|| drop(handles)),
    }
}

/// Whether this thread is the one that ends the process.
pub fn is_exiting() -> bool {
    IS_EXITING.get()
}

/// For a thread that works in another's place.
pub fn set_exiting(is_exiting: bool) {
    IS_EXITING.set(is_exiting);
}

/// Puts our handler ahead of all that are registered by now.
///
/// Drivers add handlers as they load their parts, so this follows every step that may load one.
pub fn go_first() {
    system::register();
}

/// Gives whether the process must fail.
fn at_exit() -> bool {
    // A forked child inherits our handlers, but no driver, and the reports are its parent's to make.
    if fork::has_lost(State::Drivers) {
        return false;
    }
    quiet_the_drivers();
    recorder::finish();
    tasks::report_at_exit()
}

/// glibc tells a handler the exit status, and lets it exit again with another.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod system {
    use std::ffi::{c_int, c_void};

    pub fn register() {
        crate::base::linkage::at_exit(handler);
    }

    extern "C" fn handler(_: *mut c_void, status: c_int) {
        if super::at_exit() && status as u8 == 0 {
            // SAFETY: glibc goes on with the handlers that are left.
            unsafe { libc::exit(super::PANIC_STATUS.into()) };
        }
    }
}

/// Other C libraries don't tell the status, so a fault replaces it.
#[cfg(all(not(windows), not(all(target_os = "linux", target_env = "gnu"))))]
mod system {
    pub fn register() {
        // SAFETY: the handler lasts as long as the code that registers it, and does not unwind.
        unsafe { libc::atexit(handler) };
    }

    extern "C" fn handler() {
        if super::at_exit() {
            // SAFETY: a null pointer stands for all streams, and any handler may end the process so.
            unsafe {
                libc::fflush(std::ptr::null_mut());
                libc::_exit(super::PANIC_STATUS.into());
            }
        }
    }
}

/// Rust's `process::exit` calls `ExitProcess`, which skips `atexit`'s handlers but not a TLS callback.
#[cfg(windows)]
mod system {
    use std::ffi::c_void;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    const PROCESS_DETACH: u32 = 0;
    const STILL_ACTIVE: u32 = 259;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetCurrentProcess() -> *mut c_void;
        fn GetExitCodeProcess(process: *mut c_void, status: *mut u32) -> i32;
        fn TerminateProcess(process: *mut c_void, status: u32) -> i32;
    }

    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);

    // SAFETY: the loader calls each entry of these sections with this signature. The name sorts before
    // that of `std`'s callback, which drops the thread's own variables.
    #[unsafe(link_section = ".CRT$XLAO")]
    #[used]
    static CALLBACK: extern "system" fn(*mut c_void, u32, *mut c_void) = callback;

    pub fn register() {
        IS_REGISTERED.store(true, Relaxed);
        // The linker drops an object file that nothing refers to.
        std::hint::black_box(&CALLBACK);
        // SAFETY: the handler lasts as long as the code that registers it, and does not unwind.
        unsafe { libc::atexit(handler) };
    }

    /// After `main` returns, while the drivers still work.
    extern "C" fn handler() {
        super::at_exit();
    }

    /// By now every other thread has been killed, so no driver can be waited for.
    extern "system" fn callback(_: *mut c_void, reason: u32, _: *mut c_void) {
        if reason != PROCESS_DETACH || !IS_REGISTERED.load(Relaxed) {
            return;
        }
        super::set_exiting(true);
        if super::at_exit() {
            let mut status = 0;
            // SAFETY: the handle stands for this process, and only the status is written.
            unsafe {
                GetExitCodeProcess(GetCurrentProcess(), &raw mut status);
                if status == 0 || status == STILL_ACTIVE {
                    TerminateProcess(GetCurrentProcess(), super::PANIC_STATUS.into());
                }
            }
        }
    }
}

/// While another thread is loading a driver or building its first kernel, the driver has handlers
/// that are newer than ours. But `exit` drops its caller's thread-locals before it runs any handler,
/// and the main thread's are dropped only then.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod main_thread {
    use super::{may_enter_drivers, quiet_the_drivers};

    struct Sentinel;

    impl Drop for Sentinel {
        fn drop(&mut self) {
            if may_enter_drivers() {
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
            SENTINEL.with(|_| ());
        }
    }
}

/// Whether a new thread could still get into a driver.
pub fn may_enter_drivers() -> bool {
    !fork::has_lost(State::Drivers) && !IS_EXITING.get()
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
        tasks::abandon(None);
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
