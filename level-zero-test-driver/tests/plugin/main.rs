//! What only the test driver can show of the Level Zero plugin. Run it under
//! `scripts/with-device level0`.

mod cards;
mod failures;
mod headers;
mod quirks;
mod replay;
mod spills;
mod strictness;

use std::process::{Command, Output};
use std::{env, thread};

use level_zero_test_driver::Controls;
use libloading::Library;
use omp_offload::Error;
use omp_offload::prelude::*;

const CASE: &str = "LEVEL_ZERO_TEST_CASE";

fn controls() -> &'static Controls {
    let path = env::var_os("ZE_ENABLE_ALT_DRIVERS").expect("use scripts/with-device level0");
    // SAFETY: the library is the test driver, whose symbol has this type. It is never closed.
    unsafe {
        let library = Box::leak(Box::new(Library::new(path).unwrap()));
        &**library.get::<*const Controls>("CONTROLS").unwrap()
    }
}

/// In a child process, its case.
fn case() -> Option<String> {
    env::var(CASE).ok()
}

/// The current test, as a child process with this case.
fn child(case: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
    command.env(CASE, case);
    // It is safe here, since one thread makes all the calls.
    command.env("ZE_ENABLE_HANDLE_LIFETIME", "1");
    command
}

/// All that a child printed, if it ends with this status.
#[track_caller]
fn printed(child: &mut Command, status: i32) -> String {
    let output: Output = child.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{child:?}\n{text}");
    assert!(text.contains("running 1 test"), "{text}");
    text
}

/// Runs `test` once on each card, in a process of its own.
fn on_cards(cards: &[&str], test: impl Fn(&str)) {
    match case() {
        Some(card) => test(&card),
        None => {
            for card in cards {
                printed(child(card).env("OMPX_TEST_CARD", card), 0);
            }
        }
    }
}

#[offload]
fn increment(a: &mut [u32]) -> Result<(), Error> {
    #[target(teams, distribute, parallel_for, fallible)]
    for i in 0..a.len() {
        a[i] = a[i].checked_add(1).unwrap();
    }
}

#[offload]
fn increment_later(a: &mut [u32]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..a.len() {
        a[i] += 1;
    }
}

/// Two of these don't commute, unless `factor` is 1.
#[offload]
fn scale_later(a: &mut [u32], factor: u32, term: u32) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..a.len() {
        a[i] = a[i].wrapping_mul(factor).wrapping_add(term);
    }
}
