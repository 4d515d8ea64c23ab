//! What each host thread has set for itself.

use std::cell::Cell;

thread_local! {
    pub static DEVICE: Cell<Option<usize>> = const { Cell::new(None) };
    pub static THREADS: Cell<Option<usize>> = const { Cell::new(None) };
}

/// What this thread gave to `omp_set_default_device`.
pub fn chosen_device() -> Option<usize> {
    DEVICE.get()
}

/// What this thread gave to `omp_set_num_threads`.
pub fn chosen_threads() -> Option<usize> {
    THREADS.get()
}

/// All that a thread has set, which the threads of its `parallel` blocks start with.
#[derive(Clone, Copy)]
pub struct Choices(Option<usize>, Option<usize>);

impl Choices {
    pub fn of_this_thread() -> Self {
        Self(DEVICE.get(), THREADS.get())
    }

    pub fn adopt(self) {
        DEVICE.set(self.0);
        THREADS.set(self.1);
    }
}
