//! `critical`, and the variables that the threads of a block outside a region change.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

thread_local! {
    /// The address of each lock that the thread holds, oldest first.
    static HELD: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn holds_any() -> bool {
    HELD.with_borrow(|held| !held.is_empty())
}

pub struct Guard<'a, T>(MutexGuard<'a, T>);

impl<'a, T> Guard<'a, T> {
    /// `None` if this thread has the lock already.
    fn take(mutex: &'a Mutex<T>) -> Option<Self> {
        let address = std::ptr::from_ref(mutex).addr();
        HELD.with_borrow_mut(|held| (!held.contains(&address)).then(|| held.push(address)))?;
        Some(Self(lock(mutex)))
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        HELD.with_borrow_mut(Vec::pop);
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

/// Takes the locks with these names, which are sorted: a `critical`'s own and those inside it.
pub fn critical(names: &[&'static str]) -> Vec<Guard<'static, ()>> {
    static LOCKS: Mutex<Vec<(&str, &Mutex<()>)>> = Mutex::new(Vec::new());
    let find = |name: &&'static str| {
        let mut locks = lock(&LOCKS);
        let known = locks
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, own)| *own);
        known.unwrap_or_else(|| locks.push_mut((name, Box::leak(Box::default()))).1)
    };
    names.iter().map(find).filter_map(Guard::take).collect()
}

/// Method lookup finds the data behind a variable, whether or not that is a `&mut`.
pub trait Borrow {
    fn omp_borrow(&mut self) -> &mut Self {
        self
    }
}

impl<T: ?Sized> Borrow for T {}

/// A variable that the threads change.
pub struct Locked<'a, T: ?Sized>(Mutex<&'a mut T>);

impl<'a, T: ?Sized> Locked<'a, T> {
    pub fn new(variable: &'a mut T) -> Self {
        Self(Mutex::new(variable))
    }

    #[track_caller]
    pub fn lock(&self) -> Guard<'_, &'a mut T> {
        Guard::take(&self.0).expect(
            "a closure uses a variable of the threads while its caller borrows it: call the closure in a statement of its own",
        )
    }
}
