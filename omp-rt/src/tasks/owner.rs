//! The thread that started a task. It waits for its tasks before it ends.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Owner(u64);

thread_local! {
    static CURRENT: Cell<Option<Owner>> = const { Cell::new(None) };
    static FAREWELL: Farewell = const { Farewell };
}

impl Owner {
    pub fn current() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        CURRENT.get().unwrap_or_else(|| {
            let owner = Self(NEXT.fetch_add(1, Ordering::Relaxed));
            CURRENT.set(Some(owner));
            let _ = FAREWELL.try_with(|_| ());
            owner
        })
    }
}

struct Farewell;

impl Drop for Farewell {
    fn drop(&mut self) {
        let owner = Owner::current();
        // On another thread, because a driver's thread-locals may be gone from this one.
        if super::any()
            && crate::device::may_enter_drivers()
            && let Ok(waiter) = thread::Builder::new().spawn(move || super::abandon(Some(owner)))
        {
            let _ = waiter.join();
        }
    }
}
