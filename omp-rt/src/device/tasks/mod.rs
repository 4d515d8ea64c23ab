//! `nowait` work that is still running, and faults that nobody has collected yet.
//!
//! A task owns the device memory that it uses and borrows nothing, so forgetting about one is safe.
//! Two pieces of work keep their order if their [`Access`]es conflict, with or without `depend`.

mod access;
mod owner;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

pub use access::Access;

use self::access::conflict;
use self::owner::Owner;
use crate::base::error::{Error, Result};
use crate::base::log;
use crate::device::{ASYNC_QUEUES, Device, Flight};

/// With this many tasks, a new one first clears away those that have ended.
const TIDY_FROM: usize = 64;
/// With this many, it waits for the oldest, so that the host can't run ahead without bound.
const MOST_RUNNING: usize = 1024;

/// Frees what a task holds, prints what it printed, and gives its fault.
pub(crate) type Conclusion = Box<dyn FnOnce() -> Result<()> + Send>;

struct Task {
    number: u64,
    owner: Owner,
    accesses: Vec<Access>,
    flight: Flight,
    conclusion: Mutex<Option<Conclusion>>,
}

struct Fault {
    owner: Owner,
    /// Those of the task, and of every later one that depended on it.
    accesses: Vec<Access>,
    error: Error,
    is_reported: bool,
}

struct Ledger {
    /// Oldest first.
    running: Vec<Arc<Task>>,
    faults: Vec<Fault>,
    started: u64,
}

/// Never held across a call of a driver.
static LEDGER: Mutex<Ledger> = Mutex::new(Ledger {
    running: Vec::new(),
    faults: Vec::new(),
    started: 0,
});
static IS_IN_USE: AtomicBool = AtomicBool::new(false);
/// Keeps the ledger in the order of each async queue, and a task from starting beside a command
/// that it must follow.
static STARTING: RwLock<()> = RwLock::new(());
/// Makes tasks conclude in order.
static RETIRING: Mutex<()> = Mutex::new(());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn change<T>(edit: impl FnOnce(&mut Ledger) -> T) -> T {
    let mut ledger = lock(&LEDGER);
    let value = edit(&mut ledger);
    let is_in_use = !ledger.running.is_empty() || !ledger.faults.is_empty();
    IS_IN_USE.store(is_in_use, Ordering::Release);
    value
}

/// Whether there is any task or fault. It is all that a program without `nowait` pays.
#[inline]
pub(crate) fn any() -> bool {
    IS_IN_USE.load(Ordering::Acquire)
}

/// Waits for the tasks that must come before `accesses`, and collects their faults.
#[inline]
pub fn wait_for(accesses: &[Access]) -> Result<()> {
    if !any() {
        return Ok(());
    }
    outlast(accesses);
    collect(|fault| conflict(&fault.accesses, accesses))
}

/// Runs `submit`, which puts commands in a device's queue, after the tasks that conflict with them.
/// It is for bytes that no borrow keeps from other threads' tasks: a kernel whose constant memory
/// changed could skip a check.
pub(crate) fn submit_alone(accesses: &[Access], submit: impl FnOnce() -> Result<()>) -> Result<()> {
    wait_for(accesses)?;
    let _none_starts = STARTING.read().unwrap_or_else(PoisonError::into_inner);
    wait_for(accesses)?;
    submit()
}

/// Waits as [`wait_for`] does, but leaves the faults.
pub(crate) fn outlast(accesses: &[Access]) {
    settle(|task| conflict(&task.accesses, accesses));
}

/// `taskwait!()`.
pub fn taskwait() -> Result<()> {
    if !any() {
        return Ok(());
    }
    let owner = Owner::current();
    settle(|task| task.owner == owner);
    collect(|fault| fault.owner == owner)
}

/// Waits for the tasks of a thread that is ending, or of all threads, and prints their faults.
pub(crate) fn abandon(owner: Option<Owner>) {
    let is_abandoned = |other| owner.is_none_or(|owner| owner == other);
    settle(|task| is_abandoned(task.owner));
    lock(&LEDGER).report(is_abandoned);
}

/// Prints the faults that nobody has collected, and gives whether there are any. It calls no driver.
pub(crate) fn report_at_exit() -> bool {
    // Windows has killed the other threads by now, and one may have held the lock.
    let ledger = match cfg!(windows) {
        true => LEDGER.try_lock().ok(),
        false => any().then(|| lock(&LEDGER)),
    };
    ledger.is_some_and(|mut ledger| ledger.close())
}

impl Ledger {
    fn report(&mut self, is_abandoned: impl Fn(Owner) -> bool) {
        for fault in &mut self.faults {
            if is_abandoned(fault.owner) && !std::mem::replace(&mut fault.is_reported, true) {
                log::print(&format!(
                    "omptarget error: a `nowait` region failed, and no `taskwait!()` followed it: {}\n",
                    fault.error
                ));
            }
        }
    }

    fn close(&mut self) -> bool {
        self.report(|_| true);
        if !self.running.is_empty() {
            log::warn_once(
                "the process ends during a `nowait` region, so any fault in that goes unseen. Call \
                 `taskwait!()` first",
            );
        }
        !self.faults.is_empty()
    }
}

/// Starts a task. `launch` gets an async queue of `device`, and the flights that it must follow.
pub(crate) fn start(
    device: &'static Device,
    accesses: Vec<Access>,
    conclusion: Conclusion,
    launch: impl FnOnce(usize, &[&Flight]) -> Result<Flight>,
) -> Result<()> {
    make_room();
    let is_here = |task: &Task| std::ptr::eq(task.flight.device, device);
    // A device can't wait for another's events.
    settle(|task| !is_here(task) && conflict(&task.accesses, &accesses));
    let _in_order = STARTING.write().unwrap_or_else(PoisonError::into_inner);
    let (async_queue, earlier) = choose_async_queue(&lock(&LEDGER).running, &accesses, is_here);
    let flight = launch(
        async_queue,
        &Vec::from_iter(earlier.iter().map(|task| &task.flight)),
    )?;
    let owner = Owner::current();
    change(|ledger| {
        ledger.started += 1;
        ledger.running.push(Arc::new(Task {
            number: ledger.started,
            owner,
            accesses,
            flight,
            conclusion: Mutex::new(Some(conclusion)),
        }));
    });
    Ok(())
}

/// The async queue for a new task, and the last task of each async queue that it must follow.
fn choose_async_queue(
    running: &[Arc<Task>],
    accesses: &[Access],
    is_here: impl Fn(&Task) -> bool,
) -> (usize, Vec<Arc<Task>>) {
    let (mut newest, mut earlier) = ([0; ASYNC_QUEUES], [None; ASYNC_QUEUES]);
    for task in running.iter().rev().filter(|task| is_here(task)) {
        if let Some(async_queue) = task.flight.async_queue {
            newest[async_queue] = newest[async_queue].max(task.number);
            if earlier[async_queue].is_none() && conflict(&task.accesses, accesses) {
                earlier[async_queue] = Some(task);
            }
        }
    }
    // Behind a task that it must follow anyway, or else in the async queue that has rested longest.
    let cost = |async_queue: &usize| match earlier[*async_queue] {
        Some(task) if task.number == newest[*async_queue] => None,
        _ => Some(newest[*async_queue]),
    };
    let async_queue = (0..ASYNC_QUEUES).min_by_key(cost).unwrap_or(0);
    earlier[async_queue] = None;
    (
        async_queue,
        earlier.into_iter().flatten().cloned().collect(),
    )
}

fn make_room() {
    let (count, oldest) = {
        let running = &lock(&LEDGER).running;
        (running.len(), running.first().map(|task| task.number))
    };
    if count >= MOST_RUNNING {
        settle(|task| Some(task.number) == oldest);
    } else if count > 0 && count.is_multiple_of(TIDY_FROM) {
        retire_ended();
    }
}

/// Returns once the chosen tasks, of those that are running now, have been retired.
fn settle(is_chosen: impl Fn(&Task) -> bool) {
    let mut limit = u64::MAX;
    loop {
        let ledger = lock(&LEDGER);
        limit = limit.min(ledger.started);
        let mut running = ledger.running.iter().rev();
        let Some(task) = running.find(|task| task.number <= limit && is_chosen(task)) else {
            return;
        };
        let task = Arc::clone(task);
        drop(ledger);
        // A failure shows again when the task is retired.
        let _ = task.flight.wait();
        retire_ended();
    }
}

fn retire_ended() {
    let _in_order = lock(&RETIRING);
    let running = lock(&LEDGER).running.clone();
    let (mut left, mut busy_async_queues) = (Vec::<&Task>::new(), Vec::new());
    for task in &running {
        let async_queue = (task.flight.device.number(), task.flight.async_queue);
        // One that it follows may have ended since it was asked, and must be retired first.
        if !busy_async_queues.contains(&async_queue)
            && task.flight.has_ended()
            && !left
                .iter()
                .any(|earlier| conflict(&earlier.accesses, &task.accesses))
        {
            retire(task);
        } else {
            left.push(task);
            if !busy_async_queues.contains(&async_queue) {
                busy_async_queues.push(async_queue);
            }
        }
    }
}

fn retire(task: &Task) {
    let conclusion = lock(&task.conclusion).take();
    let ended = task.flight.wait().and_then(|()| task.flight.record());
    let ended = ended.map_err(|error| task.flight.blame(error));
    let outcome = ended.and_then(|()| conclusion.map_or(Ok(()), |conclude| conclude()));
    change(|ledger| {
        ledger.running.retain(|other| other.number != task.number);
        let mut faults = ledger.faults.iter_mut();
        let cause = faults
            .find(|fault| fault.owner == task.owner && conflict(&fault.accesses, &task.accesses));
        match (cause, outcome) {
            // The serial program would have stopped at the earlier fault.
            (Some(cause), _) => {
                let new = task
                    .accesses
                    .iter()
                    .filter(|own| !cause.accesses.contains(own));
                let new = Vec::from_iter(new.cloned());
                cause.accesses.extend(new);
            }
            (None, Err(error)) => ledger.faults.push(Fault {
                owner: task.owner,
                accesses: task.accesses.clone(),
                error,
                is_reported: false,
            }),
            (None, Ok(())) => {}
        }
    });
}

/// The chosen faults, as one error. Those of other threads stay, for them to learn of too.
fn collect(is_chosen: impl Fn(&Fault) -> bool) -> Result<()> {
    let (owner, mut errors) = (Owner::current(), Vec::new());
    change(|ledger| {
        ledger.faults.retain(|fault| {
            let is_chosen = is_chosen(fault);
            errors.extend(is_chosen.then(|| fault.error.to_string()));
            !is_chosen || (fault.owner != owner && !fault.is_reported)
        });
    });
    match errors.is_empty() {
        true => Ok(()),
        false => Err(Error::new(
            errors.join("\nanother `nowait` region failed too: "),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// All that Windows' last callback can do, since the drivers' threads are gone by then.
    #[test]
    fn a_known_fault_fails_the_process_without_a_driver() {
        let mut ledger = Ledger {
            running: Vec::new(),
            faults: Vec::new(),
            started: 0,
        };
        assert!(!ledger.close());
        ledger.faults.push(Fault {
            owner: Owner::current(),
            accesses: Vec::new(),
            error: Error::new("a test's own"),
            is_reported: false,
        });
        assert!(ledger.close() && ledger.faults[0].is_reported);
        assert!(ledger.close(), "the status fails after the message too");
    }
}
