//! `nowait` work that is still running, and faults that nobody has collected yet.
//!
//! A task owns the device memory that it uses and borrows nothing, so forgetting about one is safe.
//! Two pieces of work keep their order if their [`Access`]es conflict, with or without `depend`.

mod access;
mod batch;
mod owner;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockWriteGuard};

pub use access::Access;

pub(crate) use access::{Accesses, merge};

use self::access::conflict;
use self::batch::Batch;
use self::owner::Owner;
use crate::base::error::{Error, Result};
use crate::base::log;
use crate::device::async_queues::watches_launches;
use crate::device::replay::Journal;
use crate::device::{ASYNC_QUEUES, Chain, Device, Flight};

/// With each multiple of this many tasks, a new one clears away those that have ended.
const TIDY_FROM: usize = 8;
/// With this many, it waits for the oldest, so that the host can't run ahead without bound.
const MOST_RUNNING: usize = 128;

/// One region's run.
///
/// # Safety
/// It keeps alive all that its launches use, and they are as [`Device::launch`] requires.
pub(crate) unsafe trait Job: Send + Sync {
    /// A rough guess at how long it runs.
    fn microseconds(&self) -> f64;
    fn accesses(&self) -> &[Access];
    fn record<'a>(&'a self, chain: &mut Chain<'a>);
    /// Prints what it printed, and gives its fault.
    fn conclude(&self) -> Result<()>;
}

/// A job may be in several tasks at once.
type Part = Arc<dyn Job>;

struct Task {
    number: u64,
    owner: Owner,
    /// Those of all its parts.
    accesses: Vec<Access>,
    flight: Flight,
    parts: Mutex<Vec<Part>>,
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
    has_batch: bool,
}

/// Never held across a call of a driver.
static LEDGER: Mutex<Ledger> = Mutex::new(Ledger {
    running: Vec::new(),
    faults: Vec::new(),
    started: 0,
    has_batch: false,
});
static IS_IN_USE: AtomicBool = AtomicBool::new(false);
/// Keeps the ledger in the order of each async queue, and a task from starting beside a command
/// that it must follow. It holds the regions that have not started yet.
static STARTING: RwLock<Option<Batch>> = RwLock::new(None);
/// Makes tasks conclude in order.
static RETIRING: Mutex<()> = Mutex::new(());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn change<T>(edit: impl FnOnce(&mut Ledger) -> T) -> T {
    let mut ledger = lock(&LEDGER);
    let value = edit(&mut ledger);
    let is_in_use = ledger.has_batch || !ledger.running.is_empty() || !ledger.faults.is_empty();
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
    loop {
        wait_for(accesses)?;
        let batch = STARTING.read().unwrap_or_else(PoisonError::into_inner);
        let is_clear = || {
            let ledger = lock(&LEDGER);
            let running = ledger.running.iter().map(|task| &task.accesses);
            let failed = ledger.faults.iter().map(|fault| &fault.accesses);
            let mut all = running
                .chain(failed)
                .chain(batch.iter().map(|own| &own.accesses));
            !all.any(|own| conflict(own, accesses))
        };
        if !any() || is_clear() {
            return submit();
        }
    }
}

/// Waits as [`wait_for`] does, but leaves the faults.
pub(crate) fn outlast(accesses: &[Access]) {
    finish(|_, own| conflict(own, accesses));
}

/// `taskwait!()`.
pub fn taskwait() -> Result<()> {
    if !any() {
        return Ok(());
    }
    let owner = Owner::current();
    finish(|own, _| own == owner);
    collect(|fault| fault.owner == owner)
}

/// Waits for the tasks of a thread that is ending, or of all threads, and prints their faults.
pub(crate) fn abandon(owner: Option<Owner>) {
    let is_abandoned = |other| owner.is_none_or(|owner| owner == other);
    finish(|own, _| is_abandoned(own));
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
    fn add(&mut self, owner: Owner, accesses: Vec<Access>, flight: Flight, parts: Vec<Part>) {
        self.started += 1;
        self.running.push(Arc::new(Task {
            number: self.started,
            owner,
            accesses,
            flight,
            parts: Mutex::new(parts),
        }));
    }

    /// Notes how some work has ended.
    fn note(&mut self, owner: Owner, accesses: &[Access], outcome: Result<()>) {
        let mut faults = self.faults.iter_mut();
        let cause =
            faults.find(|fault| fault.owner == owner && conflict(&fault.accesses, accesses));
        match (cause, outcome) {
            // The serial program would have stopped at the earlier fault.
            (Some(cause), _) => merge(&mut cause.accesses, accesses),
            (None, Err(error)) => self.faults.push(Fault {
                owner,
                accesses: accesses.to_vec(),
                error,
                is_reported: false,
            }),
            (None, Ok(())) => {}
        }
    }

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
        if self.has_batch || !self.running.is_empty() {
            log::warn_once(
                "the process ends during a `nowait` region, so any fault in that goes unseen. Call \
                 `taskwait!()` first",
            );
        }
        !self.faults.is_empty()
    }
}

fn starting() -> RwLockWriteGuard<'static, Option<Batch>> {
    STARTING.write().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a job after the work that it conflicts with. A short one may wait for more to join it.
pub(crate) fn start(device: &'static Device, part: Part) -> Result<()> {
    let owner = Owner::current();
    let mut held = starting();
    // A device can't wait for another's events.
    let is_foreign = |task: &Task| {
        !std::ptr::eq(task.flight.device, device) && conflict(&task.accesses, part.accesses())
    };
    loop {
        if (held.as_ref()).is_some_and(|own| !own.accepts(device, owner, &part)) {
            send_or_note(&mut held);
        }
        if !lock(&LEDGER).running.iter().any(|task| is_foreign(task)) {
            break;
        }
        drop(held);
        settle(is_foreign);
        held = starting();
    }
    let batch = held.get_or_insert_with(|| {
        let is_first = change(|ledger| {
            ledger.has_batch = true;
            ledger.running.is_empty()
        });
        Batch::new(device, owner, is_first)
    });
    batch.push(part);
    if !batch.is_full() && !watches_launches() {
        return Ok(());
    }
    match batch.parts.len() {
        1 => send(&mut held).map_err(|(_, error)| {
            change(|ledger| ledger.has_batch = false);
            error
        })?,
        _ => send_or_note(&mut held),
    }
    drop(held);
    make_room();
    Ok(())
}

/// Makes a task of what is in the device's own queue.
pub(crate) fn follow_queue(device: &'static Device, accesses: Vec<Access>) -> Result<()> {
    make_room();
    outlast(&accesses);
    let (_in_order, flight, owner) = (starting(), device.queued()?, Owner::current());
    change(|ledger| ledger.add(owner, accesses, flight, Vec::new()));
    Ok(())
}

/// Starts the regions that are held back, since the host is about to wait for something else.
pub(crate) fn flush() {
    if lock(&LEDGER).has_batch {
        send_or_note(&mut starting());
    }
}

/// Its failure is a fault for the batch's thread to collect.
fn send_or_note(held: &mut Option<Batch>) {
    if let Err((batch, error)) = send(held) {
        let regions = batch.chain().regions().join(" or ");
        let error = Journal::default().blame(batch.device, &regions, error);
        change(|ledger| {
            ledger.has_batch = false;
            ledger.note(batch.owner, &batch.accesses, Err(error));
        });
    }
}

/// After a failure the ledger still counts the batch.
fn send(held: &mut Option<Batch>) -> std::result::Result<(), (Batch, Error)> {
    let Some(batch) = held.take() else {
        return Ok(());
    };
    let is_here = |task: &Task| std::ptr::eq(task.flight.device, batch.device);
    let (async_queue, earlier) =
        choose_async_queue(&lock(&LEDGER).running, &batch.accesses, is_here);
    let earlier = Vec::from_iter(earlier.iter().map(|task| &task.flight));
    // SAFETY: each job vouches for its launches, and the task keeps it until the flight has ended.
    let started = unsafe { batch.device.start(async_queue, &earlier, &batch.chain()) };
    let flight = match started {
        Ok(flight) => flight,
        Err(error) => return Err((batch, error)),
    };
    change(|ledger| {
        ledger.has_batch = false;
        ledger.add(batch.owner, batch.accesses, flight, batch.parts);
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

/// Waits for the work that is chosen by its owner and its accesses, whether or not it has started.
fn finish(is_chosen: impl Fn(Owner, &[Access]) -> bool) {
    let is_held = |held: &Option<Batch>| {
        (held.as_ref()).is_some_and(|own| is_chosen(own.owner, &own.accesses))
    };
    if is_held(&STARTING.read().unwrap_or_else(PoisonError::into_inner)) {
        flush();
    }
    settle(|task| is_chosen(task.owner, &task.accesses));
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
    let parts = std::mem::take(&mut *lock(&task.parts));
    let ended = task.flight.wait().and_then(|()| task.flight.record());
    let ended = ended.map_err(|error| task.flight.blame(error));
    let outcomes = match ended {
        Ok(()) if !parts.is_empty() => {
            Vec::from_iter(parts.iter().map(|part| (part.accesses(), part.conclude())))
        }
        _ => vec![(&task.accesses[..], ended)],
    };
    change(|ledger| {
        ledger.running.retain(|other| other.number != task.number);
        for (accesses, outcome) in outcomes {
            ledger.note(task.owner, accesses, outcome);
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
            has_batch: false,
        };
        assert!(!ledger.close());
        ledger.note(Owner::current(), &[], Err(Error::new("a test's own")));
        assert!(ledger.close() && ledger.faults[0].is_reported);
        assert!(ledger.close(), "the status fails after the message too");
    }
}
