//! What tests can ask of the driver, and its checks at exit.

use std::io::Write;

use level_zero_sys::*;

use crate::state::{DRIVER, Driver, Outcome, driver, require};

/// The exit status of a process that broke a rule or leaked.
pub const BROKEN_RULE: i32 = 86;

/// More events than this at exit, and a program has been making them in place of reusing them.
const MOST_EVENTS: usize = 1024;
/// A queue's two lists, and one for each lane.
const MOST_LISTS: usize = 6;
/// What a queue may keep to replay.
const MOST_REGULAR_LISTS: usize = 32;

/// A test finds these under the symbol `CONTROLS`, in the library that the loader has loaded.
pub struct Controls {
    /// Makes the call after so many more fail. A lost device stays lost.
    pub fail_after: fn(u64, ze_result_t),
    /// Makes every later command take so many ticks.
    pub set_command_ticks: fn(u64),
    /// Makes kernels do nothing, for a test that only wants large ones built.
    pub skip_kernels: fn(),
    pub census: fn() -> Census,
}

#[unsafe(no_mangle)]
static CONTROLS: Controls = Controls {
    fail_after: |calls, result| {
        let tally = &mut driver().tally;
        tally.failure = Some((tally.calls.saturating_add(calls), result));
        tally.failed_call = None;
    },
    set_command_ticks: |ticks| driver().clock.command_ticks = Some(ticks),
    skip_kernels: || driver().skips_kernels = true,
    census: || driver().census(),
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub live: Live,
    pub events: usize,
    pub tally: Tally,
}

/// How many objects there are, but for events, of which a program may keep a stock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Live {
    pub contexts: usize,
    /// The immediate ones.
    pub lists: usize,
    pub regular_lists: usize,
    pub queues: usize,
    pub fences: usize,
    pub modules: usize,
    pub logs: usize,
    pub kernels: usize,
    pub allocations: usize,
}

/// What has happened so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub calls: u64,
    /// The call that `fail_after` has made fail.
    pub failed_call: Option<&'static str>,
    pub copy_engine_bytes: usize,
    /// Modules built for buffers of over 4 GB.
    pub wide_modules: usize,
    /// Modules whose atomics on local memory need a lock.
    pub locking_modules: usize,
    /// The launches on each tile.
    pub launches: [usize; 2],
    /// The regular lists that have been closed, and their submissions.
    pub recordings: usize,
    pub replays: usize,
    failure: Option<(u64, ze_result_t)>,
    is_lost: bool,
}

impl Driver {
    /// Counts a call, and says whether it is to fail.
    pub fn admit(&mut self, call: &'static str) -> Outcome {
        let tally = &mut self.tally;
        let number = tally.calls;
        tally.calls += 1;
        if tally.is_lost {
            return Err(ZE_RESULT_ERROR_DEVICE_LOST);
        }
        let Some((_, result)) = tally.failure.take_if(|(at, _)| *at == number) else {
            return Ok(());
        };
        tally.failed_call = Some(call);
        if result == ZE_RESULT_ERROR_DEVICE_LOST {
            tally.is_lost = true;
            self.pending.clear();
        }
        Err(result)
    }

    fn census(&self) -> Census {
        let regular_lists = (self.lists.0.values().flat_map(|list| &list.recording)).count();
        Census {
            live: Live {
                contexts: self.contexts.0.len(),
                lists: self.lists.0.len() - regular_lists,
                regular_lists,
                queues: self.queues.0.len(),
                fences: self.fences.0.len(),
                modules: self.modules.0.len(),
                logs: self.logs.0.len(),
                kernels: self.kernels.0.len(),
                allocations: self.memory.len(),
            },
            events: self.events.0.len(),
            tally: self.tally,
        }
    }
}

pub fn broken(rule: &str) -> ! {
    let _ = writeln!(std::io::stderr(), "level-zero-test-driver: {rule}");
    // SAFETY: the call has no conditions. Exit handlers would come back into the driver.
    unsafe { libc::_exit(BROKEN_RULE) }
}

/// The runtime leaves its contexts, pools and kernels to the operating system. So a leak is what
/// none of those accounts for.
pub extern "C" fn check_for_leaks() {
    // A thread that is still inside the driver has objects in hand.
    let Ok(driver) = DRIVER.try_lock() else {
        return;
    };
    let Census { live, events, .. } = driver.census();
    require!(
        live.logs == 0
            && live.modules == live.kernels
            && live.lists <= MOST_LISTS * live.contexts
            && live.queues <= live.lists
            && live.regular_lists <= MOST_REGULAR_LISTS * live.queues
            && live.fences == live.regular_lists
            && events <= MOST_EVENTS * live.contexts,
        "a leak: {live:?} and {events} events at exit"
    );
}
