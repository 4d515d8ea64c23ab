//! Makes each of a program's calls to the driver fail in turn, each time in a new process.

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};

use level_zero_sys::*;
use level_zero_test_driver::Live;
use omp_offload::prelude::*;
use omp_offload::{Error, profile};

use crate::{case, child, controls, increment, increment_later, printed, scale_later};

/// Large enough for the copy engine.
const LENGTH: usize = 16 << 10;

type Step = fn(&mut Mapped<u32>) -> Result<(), Error>;

/// Each adds one to every element.
const STEPS: [Step; 4] = [
    |a| increment(a),
    |a| {
        target_enter_data!(map(close, to = *a));
        // A chain is launched, then recorded, and then submitted again.
        for _ in 0..3 {
            scale_later(a, 1, 1);
            scale_later(a, 1, u32::MAX);
            taskwait!();
        }
        scale_later(a, 1, 1);
        taskwait!();
        target_exit_data!(map(from = *a));
        Ok(())
    },
    |a| {
        profile::enable();
        let _interop = Interop::init(0)?;
        target_enter_data!(map(close, to = *a));
        increment_later(a);
        taskwait!();
        target_exit_data!(map(from = *a));
        Ok(())
    },
    |a| {
        let mut shared = omp_target_alloc_shared(LENGTH, 0)?;
        shared.copy_from_slice(a);
        increment_later(&mut shared);
        a.copy_from_slice(&shared);
        Ok(())
    },
];

/// Runs every step, and gives the messages of those that fail, which must leave the data alone.
fn program() -> Vec<String> {
    let attempts = STEPS.into_iter().map(|step| {
        let mut a = Mapped::from(vec![7; LENGTH]);
        let message = match panic::catch_unwind(AssertUnwindSafe(|| step(&mut a))) {
            Ok(outcome) => outcome.err().map(|error| error.to_string()),
            Err(panic) => Some(*panic.downcast().unwrap()),
        };
        let expected = if message.is_some() { 7 } else { 8 };
        assert!(a[..] == [expected; LENGTH], "{}: {message:?}", a[0]);
        message
    });
    attempts.flatten().collect()
}

/// The child. It prints the call that failed, if the program made that many, and what is then live.
fn survive(calls: u64, result: ze_result_t) {
    (controls().fail_after)(calls, result);
    let messages = program();
    let census = (controls().census)();
    let Some(call) = census.tally.failed_call else {
        assert_eq!(messages, [""; 0]);
        return println!("\nafter none: {:?}", census.live);
    };
    let name = result_name(result).unwrap();
    let is_absent = omp_get_num_devices() == 0;
    // The loader answers for a driver that fails to start.
    if call != "zeInit" && call != "zeDriverGet" {
        let is_clear = |message: &String| message.contains(&format!(" failed with {name}"));
        assert!(messages.iter().all(is_clear), "{call}: {messages:?}");
    }
    let again = program();
    let mut live = (controls().census)().live;
    if is_absent || live.contexts == 0 {
        assert_eq!((again.len(), live), (STEPS.len(), Live::default()));
    } else if result == ZE_RESULT_ERROR_DEVICE_LOST {
        assert_eq!((again.len(), live.logs), (STEPS.len(), 0));
        assert!(again[0].contains("the GPU hung"), "{again:?}");
        // They went with the device, and their addresses must not be used.
        live.allocations = 0;
    } else {
        assert!(messages.iter().all(|message| message.contains(call)));
        assert_eq!((messages.len() <= 1, again.len()), (true, 0), "{again:?}");
    }
    println!("\nafter {call}: {live:?}");
}

/// Gives the name of each call that was made to fail.
fn fail_each_call(result: ze_result_t) -> Option<BTreeSet<String>> {
    if let Some(calls) = case() {
        survive(calls.parse().unwrap(), result);
        return None;
    }
    let run = |calls: u64| {
        let text = printed(&mut child(&calls.to_string()), 0);
        let report = text.lines().find_map(|line| line.strip_prefix("after "));
        let (call, live) = report.unwrap().split_once(": ").unwrap();
        let counts = live.split(|c: char| !c.is_ascii_digit());
        let counts: Vec<usize> = counts.filter_map(|count| count.parse().ok()).collect();
        (call.to_owned(), counts)
    };
    // This also fills the cache, so that every other run makes the same calls.
    let (_, usual) = run(u64::MAX);
    let reports = (0..).map(run).take_while(|(call, _)| call != "none");
    let check = |(call, live): (String, Vec<usize>)| {
        let has_leak = live.iter().zip(&usual).any(|(live, usual)| live > usual);
        assert!(!has_leak, "after {call}: {live:?}, not {usual:?}");
        call
    };
    Some(reports.map(check).collect())
}

#[test]
fn running_out_of_memory_at_any_call_is_survived() {
    if let Some(failed) = fail_each_call(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY) {
        let all = FUNCTIONS.iter().map(|(name, _)| *name);
        let spared = Vec::from_iter(all.filter(|name| !failed.contains(*name)));
        // The kernels are cached, and nothing is given back before exit.
        let is_expected = |name: &&str| name.ends_with("Destroy") || name.ends_with("NativeBinary");
        assert!(spared.iter().all(is_expected), "{spared:?}");
    }
}

#[test]
fn losing_the_device_at_any_call_is_a_clear_error() {
    if let Some(failed) = fail_each_call(ZE_RESULT_ERROR_DEVICE_LOST) {
        assert!(failed.contains("zeEventHostSynchronize"), "{failed:?}");
    }
}
