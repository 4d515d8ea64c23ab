//! The driver's objects, and what every call goes through.

use std::collections::{BTreeMap, HashSet};
use std::sync::{LazyLock, Mutex, MutexGuard};

use level_zero_sys::*;

use crate::cards::Clock;
use crate::commands::{Command, List};
use crate::control::{Tally, broken};
use crate::events::{Event, Pool};
use crate::memory::Allocation;
use crate::modules::{Kernel, Module};
use crate::queues::{Fence, Queue};

/// No two objects ever have the same handle.
pub type Handle = usize;
pub type Outcome<T = ()> = Result<T, ze_result_t>;

/// Ends the process unless the program keeps a rule.
macro_rules! require {
    ($condition:expr, $($rule:tt)*) => {
        match $condition {
            true => {}
            false => $crate::control::broken(&format!($($rule)*)),
        }
    };
}
pub(crate) use require;

/// Gives an error that the specification has a name for.
pub fn check(condition: bool, error: ze_result_t) -> Outcome {
    condition.then_some(()).ok_or(error)
}

pub fn check_stype(found: u32, expected: u32) {
    require!(found == expected, "stype {found:#x} is not {expected:#x}");
}

/// The context that an object was made in, and the device that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Home {
    pub context: Handle,
    pub device: Handle,
}

#[derive(Default)]
pub struct Driver {
    pub contexts: Objects<()>,
    pub lists: Objects<List>,
    pub queues: Objects<Queue>,
    pub fences: Objects<Fence>,
    pub pools: Objects<Pool>,
    pub events: Objects<Event>,
    pub modules: Objects<Module>,
    pub logs: Objects<String>,
    pub kernels: Objects<Kernel>,
    /// By the address that the program has.
    pub memory: BTreeMap<usize, Allocation>,
    /// The commands that have not run, in the order of their submission.
    pub pending: BTreeMap<u64, Command>,
    pub submitted: u64,
    pub clock: Clock,
    pub skips_kernels: bool,
    pub tally: Tally,
}

pub struct Objects<T>(pub BTreeMap<Handle, T>);

impl<T> Default for Objects<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Objects<T> {
    pub fn add(&mut self, object: T) -> Handle {
        static LAST: Mutex<Handle> = Mutex::new(1 << 20);
        let mut last = LAST.lock().unwrap();
        *last += 16;
        self.0.insert(*last, object);
        *last
    }

    pub fn get(&mut self, handle: Handle) -> &mut T {
        self.0.get_mut(&handle).unwrap_or_else(|| Self::dead())
    }

    pub fn remove(&mut self, handle: Handle) -> T {
        self.0.remove(&handle).unwrap_or_else(|| Self::dead())
    }

    pub fn any(&self, test: impl Fn(&T) -> bool) -> bool {
        self.0.values().any(test)
    }

    fn dead() -> ! {
        let kind = std::any::type_name::<T>();
        broken(&format!("the handle is not that of a live {kind}"))
    }
}

pub static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);

pub fn driver() -> MutexGuard<'static, Driver> {
    DRIVER.lock().unwrap()
}

/// Runs one call of the API, unless it is to fail.
pub fn enter(call: &'static str, body: impl FnOnce(&mut Driver) -> Outcome) -> ze_result_t {
    let mut driver = driver();
    let outcome = driver.admit(call).and_then(|()| body(&mut driver));
    outcome.err().unwrap_or(ZE_RESULT_SUCCESS)
}

/// Runs a call that two threads must not make on one object at once.
pub fn enter_alone(
    call: &'static str,
    object: Handle,
    body: impl FnOnce(&mut Driver) -> Outcome,
) -> ze_result_t {
    static BUSY: LazyLock<Mutex<HashSet<Handle>>> = LazyLock::new(Mutex::default);
    let is_alone = BUSY.lock().unwrap().insert(object);
    require!(is_alone, "{call} met another thread on the same handle");
    let result = enter(call, body);
    BUSY.lock().unwrap().remove(&object);
    result
}

/// Runs a call that destroys an object. It does so even if it is to fail, since a program could do
/// nothing more.
pub fn release(call: &'static str, body: impl FnOnce(&mut Driver)) -> ze_result_t {
    let mut driver = driver();
    let outcome = driver.admit(call);
    body(&mut driver);
    outcome.err().unwrap_or(ZE_RESULT_SUCCESS)
}

impl Driver {
    pub fn home(&mut self, context: Handle, device: Handle) -> Home {
        self.contexts.get(context);
        crate::cards::tiles_of(device);
        Home { context, device }
    }
}

/// An optional array that a program passes in. Only the loader makes one.
#[repr(transparent)]
pub struct Array<T>(*mut T);

impl<T: Copy> Array<T> {
    /// `count` is what the program gave with the array.
    pub fn items(&mut self, count: usize) -> &mut [T] {
        if self.0.is_null() {
            return &mut [];
        }
        // SAFETY: the API has the program give that many items, for the length of the call.
        unsafe { std::slice::from_raw_parts_mut(self.0, count) }
    }

    /// Answers a call that counts if it is given no room, and otherwise fills.
    pub fn answer(&mut self, room: usize, all: &[T]) -> usize {
        let items = self.items(room);
        if items.is_empty() {
            return all.len();
        }
        let count = items.len().min(all.len());
        items[..count].copy_from_slice(&all[..count]);
        count
    }
}
