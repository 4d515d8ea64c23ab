//! Gives the compiler and the drivers the stack that they need, whichever thread runs a region.

use std::{panic, thread};

use omp_compiler::Refusal;

use crate::device::exit;
use crate::device::replay::Journal;

/// What a driver takes to start.
pub(crate) const FOR_A_DRIVER: usize = 1 << 20;
/// What a new thread gets beyond the estimate. Only what it uses is ever committed.
const SPARE_BYTES: usize = 8 << 20;
/// Estimates are generous, and no code that rustc takes comes near this.
const MOST_BYTES: usize = 1 << 30;

/// Runs `work` on this thread if that has `bytes` of stack left, and otherwise on a new one.
pub(crate) fn with_room<T: Send>(
    bytes: usize,
    work: impl FnOnce() -> T + Send,
) -> Result<T, Refusal> {
    if bytes <= bytes_left() {
        return Ok(work());
    }
    let bytes = bytes.min(MOST_BYTES) + SPARE_BYTES;
    let (is_exiting, mut journal) = (exit::is_exiting(), None);
    Journal::swap(&mut journal);
    let in_its_place = || {
        exit::set_exiting(is_exiting);
        Journal::swap(&mut journal);
        let result = work();
        Journal::swap(&mut journal);
        result
    };
    let outcome = thread::scope(|scope| {
        let builder = thread::Builder::new().name("omp-compiler".into());
        let thread = builder.stack_size(bytes).spawn_scoped(scope, in_its_place);
        thread.map(thread::ScopedJoinHandle::join)
    });
    Journal::swap(&mut journal);
    let outcome = outcome.map_err(|error| {
        Refusal::Unsupported(format!(
            "the compiler needs a thread with {} MiB of stack, which the system refused: {error}. \
             Raise the limit on threads or on address space (`ulimit -u`, `ulimit -v`)",
            bytes >> 20
        ))
    })?;
    Ok(outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)))
}

/// The same for work that can't be refused. If no thread can start, this one tries.
pub(crate) fn with_room_if_possible<T: Send>(bytes: usize, work: impl Fn() -> T + Sync) -> T {
    with_room(bytes, &work).unwrap_or_else(|_| work())
}

/// Zero on a stack that the system does not know, such as a coroutine's.
fn bytes_left() -> usize {
    thread_local!(static BOUNDS: Option<(usize, usize)> = bounds());
    let marker = 0u8;
    let here = std::ptr::from_ref(std::hint::black_box(&marker)).addr();
    let bounds = BOUNDS.with(|bounds| bounds.filter(|(low, high)| (*low..*high).contains(&here)));
    bounds.map_or(0, |(low, _)| here - low)
}

#[cfg(target_os = "linux")]
fn bounds() -> Option<(usize, usize)> {
    /// The main thread's stack is mapped as it grows, so address space may run out before its limit.
    const MOST_TRUSTED: usize = 8 << 20;
    let mut attributes = std::mem::MaybeUninit::uninit();
    let (mut low, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the first call fills in the attributes, which are read and freed only if it succeeds.
    let status = unsafe {
        (libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0)
            .then_some(())?;
        let status = libc::pthread_attr_getstack(attributes.as_ptr(), &raw mut low, &raw mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        status
    };
    let high = low.addr() + size;
    (status == 0).then(|| (high - size.min(MOST_TRUSTED), high))
}

#[cfg(target_os = "macos")]
fn bounds() -> Option<(usize, usize)> {
    // SAFETY: both only read this thread's own record.
    let (high, size) = unsafe {
        let thread = libc::pthread_self();
        (
            libc::pthread_get_stackaddr_np(thread).addr(),
            libc::pthread_get_stacksize_np(thread),
        )
    };
    Some((high - size, high))
}

#[cfg(windows)]
fn bounds() -> Option<(usize, usize)> {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetCurrentThreadStackLimits(low: *mut usize, high: *mut usize);
    }
    let (mut low, mut high) = (0, 0);
    // SAFETY: it only writes the two numbers.
    unsafe { GetCurrentThreadStackLimits(&raw mut low, &raw mut high) };
    Some((low, high))
}

#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
fn bounds() -> Option<(usize, usize)> {
    None
}
