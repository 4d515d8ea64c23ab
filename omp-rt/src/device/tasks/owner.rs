//! The thread that started a task. It waits for its tasks before it ends.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        if !super::any() || !crate::device::exit::may_enter_drivers() {
            return;
        }
        let owner = Owner::current();
        let wait = move || super::abandon(Some(owner));
        // A driver's thread-locals may be gone from this thread. But Windows starts no other until
        // this one has ended.
        if cfg!(windows) {
            wait();
        } else if let Ok(waiter) = thread::Builder::new().spawn(wait) {
            let _ = waiter.join();
        } else {
            wait();
        }
    }
}
