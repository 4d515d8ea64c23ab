//! Turns a panic in a region on the host into the same error that a device gives.
//!
//! Several threads may panic, and a `fallible` region must not report at all, so the panic hook
//! stays quiet inside a region and only notes where the panic was.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use omp_compiler::Location;

use super::polls::Abandoned;
use crate::base::error::{Error, Result};

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static PANICKED_AT: RefCell<Option<String>> = const { RefCell::new(None) };
}

fn install_hook() {
    static INSTALLED: Once = Once::new();
    // The hook can't change during a panic, and must speak if a panic aborts.
    if !cfg!(panic = "unwind") || std::thread::panicking() {
        return;
    }
    INSTALLED.call_once(|| {
        let outer = panic::take_hook();
        panic::set_hook(Box::new(move |info| match CATCHING.get() {
            true => PANICKED_AT.set(info.location().map(ToString::to_string)),
            false => outer(info),
        }));
    });
}

fn with_catching<T>(catching: bool, run: impl FnOnce() -> T) -> std::thread::Result<T> {
    let outer = CATCHING.replace(catching);
    let outcome = panic::catch_unwind(AssertUnwindSafe(run));
    CATCHING.set(outer);
    outcome
}

pub fn catch<T>(region: Location, run: impl FnOnce() -> T) -> Result<T> {
    install_hook();
    let _region = super::team::enter_region();
    with_catching(true, run).map_err(|payload| describe(payload, region))
}

#[cold]
fn describe(payload: Box<dyn std::any::Any + Send>, region: Location) -> Error {
    if payload.is::<Abandoned>() {
        panic::resume_unwind(payload);
    }
    if let Some(error) = payload.downcast_ref::<Error>() {
        return error.clone();
    }
    let message = payload
        .downcast_ref::<&str>()
        .copied()
        .or(payload.downcast_ref::<String>().map(String::as_str));
    let place = match PANICKED_AT.take() {
        Some(at) => format!("at {at}, in the region at line {}", region.line),
        None => format!("in the region at {region}"),
    };
    Error::new(format!(
        "{}\n  {place}, on the host",
        message.unwrap_or("the region panicked")
    ))
}

/// While a thread waits for tasks it may run other work of rayon's, whose panics are not ours.
pub fn not_catching<T>(run: impl FnOnce() -> T) -> T {
    with_catching(false, run).unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Carries a task's fault out to the region's own [`catch`].
pub fn resume<T>(outcome: Result<T>) -> T {
    outcome.unwrap_or_else(|error| panic::resume_unwind(Box::new(error)))
}
